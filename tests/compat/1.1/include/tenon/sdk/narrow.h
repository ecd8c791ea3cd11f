// Reads and writes the narrow types: 8-bit floats, and pairs of 4-bit integers.
#ifndef TENON_SDK_NARROW_H
#define TENON_SDK_NARROW_H

#include <tenon/sdk/access.h>
#include <tenon/sdk/half.h>

static inline int tn_is_4_bit(tn_dtype dtype) {
  return dtype == TN_INT4X2 || dtype == TN_UINT4X2;
}

static inline int tn_is_float8(tn_dtype dtype) {
  return TN_DTYPE_CODE(dtype) >= TN_CODE_E4M3FN && TN_DTYPE_CODE(dtype) <= TN_CODE_E8M0FNU;
}

// Which half of a byte, counted from the first, holds a value of a dense 4-bit tensor. `position`
// counts values, and each row has `length` of them.
static inline int64_t tn_4_bit_index(int64_t length, int64_t position) {
  return position + (length % 2 != 0 ? position / length : 0);
}

static inline int tn_4_bit_at(const tn_view *view, int64_t length, int64_t position) {
  const int64_t index = tn_4_bit_index(length, position);
  const int bits = ((const uint8_t *)view->data)[index / 2] >> (index % 2 * 4) & 15;
  return view->dtype == TN_INT4X2 && bits > 7 ? bits - 16 : bits;
}

// The four formats that have a sign.
typedef struct tni_float8_format {
  int fraction_bits;
  int bias;
  unsigned largest;      // the bits of the largest finite value
  int has_negative_zero; // else those bits are the one NaN
} tni_float8_format;

static inline tni_float8_format tni_float8_format_of(tn_dtype dtype) {
  static const tni_float8_format formats[] = {
      {3, 7, 0x7e, 1}, {3, 8, 0x7f, 0}, {2, 15, 0x7b, 1}, {2, 16, 0x7f, 0}};
  return formats[(TN_DTYPE_CODE(dtype) - TN_CODE_E4M3FN) % 4];
}

static inline float tn_float8_to_float(tn_dtype dtype, uint8_t bits) {
  const uint32_t infinity = 0x7f800000U;
  const uint32_t nan = 0x7fc00000U;
  if (dtype == TN_FLOAT8_E8M0FNU) {
    const uint32_t power = bits == 0 ? 1U << 22 : (uint32_t)bits << 23;
    return tni_float_from_bits(bits == 0xff ? nan : power);
  }
  const tni_float8_format format = tni_float8_format_of(dtype);
  const uint32_t sign = (uint32_t)(bits & 0x80U) << 24;
  const uint32_t magnitude = bits & 0x7fU;
  if (magnitude > format.largest || (bits == 0x80 && !format.has_negative_zero)) {
    return tni_float_from_bits(sign | (magnitude == 0x7c ? infinity : nan));
  }
  if (magnitude >> format.fraction_bits == 0) { // subnormal
    const float unit = (float)(1U << (format.bias - 1 + format.fraction_bits));
    return tni_float_from_bits(sign | tni_float_bits((float)magnitude / unit));
  }
  return tni_float_from_bits(
      sign | ((magnitude << (23 - format.fraction_bits)) + ((uint32_t)(127 - format.bias) << 23)));
}

static inline float tn_float8_largest(tn_dtype dtype) {
  return tn_float8_to_float(
      dtype, (uint8_t)(dtype == TN_FLOAT8_E8M0FNU ? 0xfe : tni_float8_format_of(dtype).largest));
}

// Rounds to nearest, ties to even. What is too large becomes infinity, or NaN in a type without
// one. E8M0 has only powers of two: it rounds down, and gives NaN for all that is out of its range.
static inline uint8_t tn_float8_from_double(tn_dtype dtype, double value) {
  uint64_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  if (dtype == TN_FLOAT8_E8M0FNU) {
    const uint64_t exponent = (bits >> 52) - (1023 - 127);
    return (uint8_t)(exponent < 0xff ? exponent : 0xff);
  }
  const tni_float8_format format = tni_float8_format_of(dtype);
  const uint64_t sign = bits >> 56 & 0x80U;
  const uint64_t magnitude = tni_round_magnitude(bits, format.fraction_bits, format.bias);
  if (magnitude <= format.largest) {
    return (uint8_t)(magnitude != 0 || format.has_negative_zero ? sign | magnitude : 0);
  }
  if (!format.has_negative_zero) {
    return 0x80;
  }
  return (uint8_t)(sign | (dtype == TN_FLOAT8_E5M2 && !tni_is_nan(bits) ? 0x7c : 0x7f));
}

#endif
