// The exponential and the activations, of one vector. All of them pass NaN on.
#ifndef ONEDNN_VECTOR_ACTIVATIONS_H
#define ONEDNN_VECTOR_ACTIVATIONS_H

#include "vector/vec.h"

// The coefficients come highest first.
INLINE vec polynomial(vec x, const float *coefficients, int count) {
  vec sum = vec_set(coefficients[0]);
  UNROLLED for (int i = 1; i < count; i++) {
    sum = vec_fma(sum, x, vec_set(coefficients[i]));
  }
  return sum;
}

INLINE vec magnitude(vec x) {
  return (vec)((vec_bits)x & 0x7fffffffU);
}

INLINE vec clamp(vec x, vec low, vec high) {
  return vec_min(high, vec_max(low, x));
}

// 2^x, for x from -126 to 127.
INLINE vec power_of_two(vec x) {
  // A minimax fit on [-0.5, 0.5], with a relative error of 1e-7.
  static const float fit[] = {1.326474226e-03F, 9.671517976e-03F, 5.550733757e-02F,
                              2.402224200e-01F, 6.931469776e-01F, 1.0F};
  // Adding this rounds to an integer, and leaves that with the exponent's bias in the low bits.
  const vec rounder = vec_set(12582912.0F + 127.0F);
  const vec rounded = x + rounder;
  return polynomial(x - (rounded - rounder), fit, 6) * (vec)((vec_bits)rounded << 23);
}

// e^x for x <= 0. A result too small to be a normal number is 0.
INLINE vec exp_of_negative(vec x) {
  return vec_if_less(x, vec_set(-87.3F), vec_set(0), power_of_two(x * vec_set(1.442695041F)));
}

INLINE vec sigmoid(vec x) {
  const vec small = exp_of_negative(-magnitude(x));
  return vec_if_less(x, vec_set(0), small, vec_set(1)) / (small + vec_set(1));
}

INLINE vec gelu(vec x) {
  // log2 of the normal distribution's upper tail on [0, 6], which it gives to within 1e-7.
  static const float fit[] = {
      2.938035432e-06F,  -6.277937001e-06F, -5.733889889e-04F, 7.614984211e-03F,
      -5.284922049e-02F, -4.591068859e-01F, -1.151114484e+00F, -1.0F};
  const vec distance = magnitude(x);
  const vec tail =
      vec_if_less(distance, vec_set(6), power_of_two(polynomial(distance, fit, 8)), vec_set(0));
  return x * vec_if_less(x, vec_set(0), tail, vec_set(1) - tail);
}

// `kind` should be a constant, so that the choice folds away.
INLINE vec apply_activation(dnn_activation_kind kind, vec x, vec a, vec b) {
  switch (kind) {
  case DNN_CLAMP:
    return clamp(x, a, b);
  case DNN_LEAKY:
    return vec_if_less(x, vec_set(0), x * a, x);
  case DNN_GELU:
    return gelu(x);
  case DNN_GELU_TANH: // (1 + tanh(u)) / 2 is sigmoid(2u)
    return x * sigmoid(x * vec_fma(x * x, vec_set(0.0713548163F), vec_set(1.595769122F)));
  case DNN_SIGMOID:
    return sigmoid(x);
  case DNN_HARD_SIGMOID:
    return clamp(vec_fma(x, a, b), vec_set(0), vec_set(1));
  case DNN_HARD_SWISH:
    return x * clamp((x + vec_set(3)) * vec_set(1.0F / 6), vec_set(0), vec_set(1));
  default:
    return x;
  }
}

// All of an epilogue but the activations that are too long to inline. `at` is the offset of the
// residual.
INLINE vec apply_short_epilogue(const dnn_epilogue *epilogue, vec x, int64_t column, int64_t at,
                                int64_t left) {
  if (epilogue->scale) {
    x *= vec_read(epilogue->scale + column, left);
  }
  if (epilogue->bias) {
    x += vec_read(epilogue->bias + column, left);
  }
  if (epilogue->residual) {
    x += vec_read(epilogue->residual + at, left);
  }
  if (epilogue->activation.kind == DNN_CLAMP) {
    x = clamp(x, vec_set(epilogue->activation.a), vec_set(epilogue->activation.b));
  }
  return x;
}

INLINE int has_long_activation(const dnn_epilogue *epilogue) {
  return epilogue->activation.kind > DNN_CLAMP;
}

#endif
