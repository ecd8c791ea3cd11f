// The functions of one element, on a vector. Those that give a real number pass NaN on.
#ifndef ONEDNN_VECTOR_ACTIVATIONS_H
#define ONEDNN_VECTOR_ACTIVATIONS_H

#include "vector/vec.h"

#include <math.h>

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

INLINE vec with_sign_of(vec x, vec size) {
  return (vec)((vec_bits)size | ((vec_bits)x & 0x80000000U));
}

// These two give NaN if either is.
INLINE vec larger(vec a, vec b) {
  return vec_if_nan(a, a, vec_max(a, b));
}

INLINE vec smaller(vec a, vec b) {
  return vec_if_nan(a, a, vec_min(a, b));
}

// 2^n, for a whole n from -126 to 127.
INLINE vec whole_power_of_two(vec n) {
  return (vec)((vec_bits)(n + vec_set(12582912.0F + 127.0F)) << 23);
}

INLINE vec exponential(vec x) {
  static const float series[] = {1.0F / 5040, 1.0F / 720, 1.0F / 120, 1.0F / 24,
                                 1.0F / 6,    0.5F,       1,          1};
  x = clamp(x, vec_set(-104), vec_set(89));
  const vec n = vec_round(x * vec_set(1.442695041F));
  // The first part of log(2) has so few bits that its product is exact.
  const vec rest = vec_fma(n, vec_set(2.12194440e-4F), vec_fma(n, vec_set(-0.693359375F), x));
  const vec half = vec_round(n * vec_set(0.5F)); // 2^n itself may be out of range
  return polynomial(rest, series, 8) * whole_power_of_two(half) * whole_power_of_two(n - half);
}

INLINE vec logarithm_of(vec x) {
  // log((1 + s) / (1 - s)) / s, in s^2 up to 0.03.
  static const float fit[] = {2.992863829e-01F, 3.997468489e-01F, 6.666681692e-01F, 2.0F};
  const vec tiny = vec_set(0x1p-126F);
  // The normal form of x is m * 2^n, with m from the root of 1/2 to that of 2.
  const vec_bits bits = (vec_bits)vec_if_less(x, tiny, x * vec_set(0x1p24F), x) - 0x3f3504f3U;
  const vec m = (vec)((bits & 0x7fffffU) + 0x3f3504f3U);
  const vec n = __builtin_convertvector((vec_ints)bits >> 23, vec) -
                vec_if_less(x, tiny, vec_set(24), vec_set(0));
  const vec s = (m - vec_set(1)) / (m + vec_set(1));
  const vec y = vec_fma(n, vec_set(0.693147181F), s * polynomial(s * s, fit, 4));
  const vec others = vec_if_equal(x, vec_set(0), vec_set(-INFINITY), vec_set(NAN));
  return vec_if_less(vec_set(0), x, vec_if_less(x, vec_set(INFINITY), y, x), others);
}

INLINE vec hyperbolic_tangent(vec x) {
  // tanh(x) / x, in x^2 up to 0.39.
  static const float fit[] = {-5.663830226e-03F, 2.059437081e-02F,  -5.372209842e-02F,
                              1.333114016e-01F,  -3.333326106e-01F, 1.0F};
  const vec distance = magnitude(x);
  const vec small = exp_of_negative(distance * vec_set(-2));
  const vec far = with_sign_of(x, (vec_set(1) - small) / (vec_set(1) + small));
  return vec_if_less(distance, vec_set(0.62F), x * polynomial(x * x, fit, 6), far);
}

INLINE vec error_function(vec x) {
  // erf(x) / x, in x^2 up to 1; and log2(1 - erf(x)) from 1 to 4.
  static const float near_fit[] = {7.853860158e-05F,  -8.010193448e-04F, 5.188327691e-03F,
                                   -2.685381196e-02F, 1.128358515e-01F,  -3.761262582e-01F,
                                   1.128379166e+00F};
  static const float far_fit[] = {1.662674827e-04F,  -3.142344695e-03F, 2.665704683e-02F,
                                  -1.378127906e-01F, -9.341069234e-01F, -1.617470369e+00F,
                                  -2.707801366e-03F};
  const vec distance = vec_min(vec_set(4), magnitude(x));
  const vec far = with_sign_of(x, vec_set(1) - power_of_two(polynomial(distance, far_fit, 7)));
  return vec_if_less(distance, vec_set(1), x * polynomial(x * x, near_fit, 7), far);
}

INLINE vec by_lanes(float (*function)(float), vec x) {
  for (int lane = 0; lane < LANES; lane++) {
    x[lane] = function(x[lane]);
  }
  return x;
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
  case DNN_SWISH:
    return x * sigmoid(x * a);
  case DNN_TANH:
    return hyperbolic_tangent(x);
  case DNN_ERF:
    return error_function(x);
  case DNN_EXP:
    return exponential(x);
  case DNN_LOG:
    return logarithm_of(x);
  case DNN_SIN:
    return by_lanes(sinf, x);
  case DNN_COS:
    return by_lanes(cosf, x);
  case DNN_SQRT:
    return vec_sqrt(x);
  case DNN_RECIPROCAL:
    return vec_set(1) / x;
  case DNN_NEGATE:
    return -x;
  case DNN_ABS:
    return magnitude(x);
  case DNN_SIGN:
    return vec_if_less(vec_set(0), magnitude(x), with_sign_of(x, vec_set(1)), x);
  case DNN_ROUND:
    return vec_round(x);
  case DNN_FLOOR:
    return vec_floor(x);
  case DNN_CEIL:
    return -vec_floor(-x);
  case DNN_IS_NAN:
    return vec_if_nan(x, vec_set(1), vec_set(0));
  case DNN_IS_ZERO:
    return vec_if_equal(x, vec_set(0), vec_set(1), vec_set(0));
  case DNN_IS_NONZERO:
    return vec_if_equal(x, vec_set(0), vec_set(0), vec_set(1));
  case DNN_QUANTIZE: // with its arguments in this order, the maximum drops a NaN
    return vec_min(vec_max(vec_round(x / a) + b, vec_set(0)), vec_set(255));
  case DNN_QUANTIZE_SIGNED:
    x = vec_round(x / a) + b;
    return vec_if_nan(x, vec_set(0), clamp(x, vec_set(-128), vec_set(127)));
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
