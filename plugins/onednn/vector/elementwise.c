// Activations and arithmetic on runs of elements.
#include "vector/activations.h"

INLINE void activate_with(dnn_activation_kind kind, const dnn_activation *activation, float *y,
                          const float *x, int64_t count) {
  const vec a = vec_set(activation->a);
  const vec b = vec_set(activation->b);
  int64_t i = 0;
  // Four at once hide the latency of the polynomials.
  for (; i + 4 * LANES <= count; i += 4 * LANES) {
    vec results[4];
    UNROLLED for (int j = 0; j < 4; j++) {
      results[j] = apply_activation(kind, vec_load(x + i + j * LANES), a, b);
    }
    UNROLLED for (int j = 0; j < 4; j++) {
      vec_store(y + i + j * LANES, results[j]);
    }
  }
  for (; i < count; i += LANES) {
    vec_write(y + i, apply_activation(kind, vec_read(x + i, count - i), a, b), count - i);
  }
}

void ISA(activate)(const dnn_activation *activation, float *y, const float *x, int64_t count) {
#define CASE(kind)                                                                                 \
  case kind:                                                                                       \
    activate_with(kind, activation, y, x, count);                                                  \
    break
  switch (activation->kind) {
    CASE(DNN_IDENTITY);
    CASE(DNN_CLAMP);
    CASE(DNN_LEAKY);
    CASE(DNN_GELU);
    CASE(DNN_GELU_TANH);
    CASE(DNN_SIGMOID);
    CASE(DNN_HARD_SIGMOID);
    CASE(DNN_HARD_SWISH);
  }
#undef CASE
}

void ISA(epilogue)(const dnn_epilogue *epilogue, float *y, const float *x, int64_t count) {
  const dnn_epilogue local = *epilogue; // which the stores cannot change
  for (int64_t i = 0; i < count; i += LANES) {
    const int64_t left = count - i;
    vec_write(y + i, apply_short_epilogue(&local, vec_read(x + i, left), i, i, left), left);
  }
  if (has_long_activation(&local)) {
    ISA(activate)(&local.activation, y, y, count);
  }
}

INLINE vec apply_operator(dnn_operator op, vec a, vec b) {
  switch (op) {
  case DNN_ADD:
    return a + b;
  case DNN_SUB:
    return a - b;
  case DNN_MUL:
    return a * b;
  case DNN_DIV:
    return a / b;
  default:
    return apply_activation(DNN_LEAKY, a, b, b);
  }
}

INLINE void combine_with(dnn_operator op, float *y, const float *a, int64_t a_step, const float *b,
                         int64_t b_step, int64_t count) {
  for (int64_t i = 0; i < count; i += LANES) {
    const int64_t left = count - i;
    const vec from_a = vec_read_steps(a, a_step, i, left);
    const vec from_b = vec_read_steps(b, b_step, i, left);
    vec_write(y + i, apply_operator(op, from_a, from_b), left);
  }
}

void ISA(combine)(dnn_operator op, float *y, const float *a, int64_t a_step, const float *b,
                  int64_t b_step, int64_t count) {
#define CASE(name)                                                                                 \
  case name:                                                                                       \
    combine_with(name, y, a, a_step, b, b_step, count);                                            \
    break
  switch (op) {
    CASE(DNN_ADD);
    CASE(DNN_SUB);
    CASE(DNN_MUL);
    CASE(DNN_DIV);
    CASE(DNN_PRELU);
  }
#undef CASE
}

int ISA(within)(const float *x, int64_t count, float low, float high) {
  vec_bits changed = {0};
  for (int64_t i = 0; i < count; i += LANES) {
    const vec value = count - i >= LANES ? vec_load(x + i) : vec_load_part(x + i, count - i, low);
    // With its arguments in this order, the clamp also changes a NaN.
    changed |= (vec_bits)value ^ (vec_bits)vec_min(vec_max(value, vec_set(low)), vec_set(high));
  }
  uint32_t any = 0;
  for (int lane = 0; lane < LANES; lane++) {
    any |= changed[lane];
  }
  return any == 0;
}
