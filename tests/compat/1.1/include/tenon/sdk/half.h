// Converts float16 and bfloat16, held as uint16_t. Narrowing rounds to nearest, ties to even.
#ifndef TENON_SDK_HALF_H
#define TENON_SDK_HALF_H

#include <stdint.h>
#include <string.h>

static inline uint32_t tni_float_bits(float value) {
  uint32_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static inline float tni_float_from_bits(uint32_t bits) {
  float value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static inline float tn_float16_to_float(uint16_t half) {
  const uint32_t sign = (uint32_t)(half & 0x8000U) << 16;
  const uint32_t magnitude = half & 0x7fffU;
  if (magnitude < 0x400U) { // subnormal: a multiple of 2^-24
    return tni_float_from_bits(sign | tni_float_bits((float)magnitude / 16777216.0F));
  }
  const uint32_t bias = magnitude >= 0x7c00U ? 255 - 31 : 127 - 15;
  return tni_float_from_bits(sign | ((magnitude << 13) + (bias << 23)));
}

static inline float tn_bfloat16_to_float(uint16_t half) {
  return tni_float_from_bits((uint32_t)half << 16);
}

static inline int tni_is_nan(uint64_t double_bits) {
  return double_bits << 1 > (uint64_t)0x7ff << 53;
}

// The exponent and fraction of the nearest value in a narrower format, as if its exponent had no
// upper limit. Going straight from double avoids rounding twice.
static inline uint64_t tni_round_magnitude(uint64_t double_bits, int fraction_bits, int bias) {
  const uint64_t one = (uint64_t)1 << 52;
  const int exponent = (int)(double_bits >> 52 & 0x7ffU) - 1023 + bias;
  const int shift = 52 - fraction_bits + (exponent < 1 ? 1 - exponent : 0);
  if (shift > 53) {
    return 0;
  }
  const uint64_t significand = (double_bits & (one - 1)) | one;
  const uint64_t rounded =
      (significand + ((uint64_t)1 << (shift - 1)) - 1 + (significand >> shift & 1)) >> shift;
  // The leading one, and any carry out of the fraction, add to the exponent.
  return rounded + (exponent < 1 ? 0 : (uint64_t)(exponent - 1) << fraction_bits);
}

static inline uint16_t tni_narrow_to_16_bits(double value, int fraction_bits) {
  uint64_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  const uint64_t sign = bits >> 48 & 0x8000U;
  const uint64_t infinity = 0x7fffU >> fraction_bits << fraction_bits;
  if (tni_is_nan(bits)) {
    return (uint16_t)(sign | infinity | 1U << (fraction_bits - 1));
  }
  const uint64_t result = tni_round_magnitude(bits, fraction_bits, (1 << (14 - fraction_bits)) - 1);
  return (uint16_t)(sign | (result < infinity ? result : infinity));
}

static inline uint16_t tn_float16_from_double(double value) {
  return tni_narrow_to_16_bits(value, 10);
}

static inline uint16_t tn_bfloat16_from_double(double value) {
  return tni_narrow_to_16_bits(value, 7);
}

#endif
