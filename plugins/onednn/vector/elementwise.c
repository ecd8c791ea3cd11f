// Activations and arithmetic on runs of elements.
#include "vector/activations.h"

INLINE void activate_with(dnn_activation_kind kind, const dnn_activation *activation, float *y,
                          const float *x, int64_t rows, int64_t stride, int64_t count) {
  const vec a = vec_set(activation->a);
  const vec b = vec_set(activation->b);
  // Four at once hide the latency of the polynomials. The functions that no layer ends with get
  // less code.
  const int64_t unrolled = kind <= DNN_SWISH ? count - count % (4 * LANES) : 0;
  for (int64_t row = 0; row < rows; row++, x += stride, y += stride) {
    int64_t i = 0;
    for (; i < unrolled; i += 4 * LANES) {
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
}

static void activate(const dnn_activation *activation, float *y, const float *x, int64_t rows,
                     int64_t stride, int64_t count) {
#define CASE(kind)                                                                                 \
  case kind:                                                                                       \
    activate_with(kind, activation, y, x, rows, stride, count);                                    \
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
    CASE(DNN_SWISH);
    CASE(DNN_TANH);
    CASE(DNN_ERF);
    CASE(DNN_EXP);
    CASE(DNN_LOG);
    CASE(DNN_SIN);
    CASE(DNN_COS);
    CASE(DNN_SQRT);
    CASE(DNN_RECIPROCAL);
    CASE(DNN_NEGATE);
    CASE(DNN_ABS);
    CASE(DNN_SIGN);
    CASE(DNN_ROUND);
    CASE(DNN_FLOOR);
    CASE(DNN_CEIL);
    CASE(DNN_IS_NAN);
    CASE(DNN_IS_ZERO);
    CASE(DNN_IS_NONZERO);
    CASE(DNN_QUANTIZE);
    CASE(DNN_QUANTIZE_SIGNED);
  }
#undef CASE
}

void ISA(activate)(const dnn_activation *activation, float *y, const float *x, int64_t count) {
  activate(activation, y, x, 1, 0, count);
}

void ISA(activate_rows)(const dnn_activation *activation, float *y, int64_t rows, int64_t stride,
                        int64_t columns) {
  if (stride == columns) {
    activate(activation, y, y, 1, 0, rows * columns);
  } else {
    activate(activation, y, y, rows, stride, columns);
  }
}

INLINE void finish_row(const dnn_epilogue *epilogue, float *y, const float *x, int64_t at,
                       int64_t count) {
  int64_t i = 0;
  for (; i + LANES <= count; i += LANES) {
    vec_store(y + i, apply_short_epilogue(epilogue, vec_load(x + i), i, at + i, LANES));
  }
  if (i < count) {
    const int64_t left = count - i;
    vec_write(y + i, apply_short_epilogue(epilogue, vec_read(x + i, left), i, at + i, left), left);
  }
  if (has_long_activation(epilogue)) {
    ISA(activate)(&epilogue->activation, y, y, count);
  }
}

void ISA(epilogue)(const dnn_epilogue *epilogue, float *y, const float *x, int64_t count) {
  const dnn_epilogue local = *epilogue; // which the stores cannot change
  finish_row(&local, y, x, 0, count);
}

void ISA(finish)(const dnn_epilogue *epilogue, float *y, int64_t rows, int64_t stride,
                 int64_t columns) {
  const dnn_epilogue local = *epilogue;
  for (int64_t at = 0; at < rows * stride; at += stride) {
    finish_row(&local, y + at, y + at, at, columns);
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
  case DNN_POW:
    for (int lane = 0; lane < LANES; lane++) {
      a[lane] = powf(a[lane], b[lane]);
    }
    return a;
  case DNN_MAX:
    return larger(a, b);
  case DNN_MIN:
    return smaller(a, b);
  case DNN_LESS:
    return vec_if_less(a, b, vec_set(1), vec_set(0));
  case DNN_LESS_OR_EQUAL:
    return vec_if_less(a, b, vec_set(1), vec_if_equal(a, b, vec_set(1), vec_set(0)));
  case DNN_EQUAL:
    return vec_if_equal(a, b, vec_set(1), vec_set(0));
  case DNN_UNEQUAL:
    return vec_if_equal(a, b, vec_set(0), vec_set(1));
  default:
    return apply_activation(DNN_LEAKY, a, b, b);
  }
}

INLINE void combine_with(dnn_operator op, float *y, const float *a, int64_t a_step, const float *b,
                         int64_t b_step, int64_t count) {
  int64_t i = 0;
  if (a_step && b_step) {
    for (; i + LANES <= count; i += LANES) {
      vec_store(y + i, apply_operator(op, vec_load(a + i), vec_load(b + i)));
    }
  } else if (a_step) {
    for (const vec same = vec_set(*b); i + LANES <= count; i += LANES) {
      vec_store(y + i, apply_operator(op, vec_load(a + i), same));
    }
  }
  for (; i < count; i += LANES) {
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
    CASE(DNN_POW);
    CASE(DNN_MAX);
    CASE(DNN_MIN);
    CASE(DNN_LESS);
    CASE(DNN_LESS_OR_EQUAL);
    CASE(DNN_EQUAL);
    CASE(DNN_UNEQUAL);
  }
#undef CASE
}

void ISA(select)(float *y, const float *truth, const float *yes, const float *no, int64_t count) {
  for (int64_t i = 0; i < count; i += LANES) {
    const int64_t left = count - i;
    vec_write(y + i,
              vec_if_equal(vec_read(truth + i, left), vec_set(0), vec_read(no + i, left),
                           vec_read(yes + i, left)),
              left);
  }
}

INLINE void blend(float *y, const float *const *runs, const float *weights, int terms,
                  int64_t count) {
  for (int64_t i = 0; i < count; i += LANES) {
    vec sum = vec_set(-0.0F); // which keeps the sign of a zero
    for (int term = 0; term < terms; term++) {
      sum = vec_fma(vec_read(runs[term] + i, count - i), vec_set(weights[term]), sum);
    }
    vec_write(y + i, sum, count - i);
  }
}

void ISA(blend)(float *y, const float *const *runs, const float *weights, int terms,
                int64_t count) {
  if (terms == 2) { // copies that the stores cannot change
    blend(y, (const float *[]){runs[0], runs[1]}, (float[]){weights[0], weights[1]}, 2, count);
  } else {
    blend(y, runs, weights, terms, count);
  }
}

void ISA(rotate)(float *y, const float *x, const float *cosines, const float *sines,
                 int64_t pairs) {
  for (int64_t i = 0; i < pairs; i += LANES) {
    const int64_t left = pairs - i;
    const vec real = vec_read(x + i, left);
    const vec imaginary = vec_read(x + pairs + i, left);
    const vec cosine = vec_read(cosines + i, left);
    const vec sine = vec_read(sines + i, left);
    vec_write(y + i, real * cosine - imaginary * sine, left);
    vec_write(y + pairs + i, imaginary * cosine + real * sine, left);
  }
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
