// Vectors of 4 floats, in the compiler's own vector types, for any processor.
#ifndef ONEDNN_VECTOR_PORTABLE_H
#define ONEDNN_VECTOR_PORTABLE_H

#include <math.h>
#include <string.h>
#include <tenon/sdk/half.h>

#define ISA(name) dnn_portable_##name
#define ISA_NAME "portable"

#define LANES INT64_C(4)
#define TILE_VECTORS 2 // across a tile of a matrix product
typedef float vec __attribute__((vector_size(16)));
typedef uint32_t vec_bits __attribute__((vector_size(16)));
typedef int32_t vec_ints __attribute__((vector_size(16)));

INLINE vec vec_set(float x) {
  return (vec){x, x, x, x};
}

INLINE vec vec_load(const float *x) {
  vec value;
  memcpy(&value, x, sizeof value);
  return value;
}

INLINE void vec_store(float *y, vec value) {
  memcpy(y, &value, sizeof value);
}

INLINE vec vec_load_part(const float *x, int64_t count, float rest) {
  return (vec){count > 0 ? x[0] : rest, count > 1 ? x[1] : rest, count > 2 ? x[2] : rest,
               count > 3 ? x[3] : rest};
}

INLINE void vec_store_part(float *y, vec value, int64_t count) {
  for (int lane = 0; lane < count && lane < LANES; lane++) {
    y[lane] = value[lane];
  }
}

#define EACH_LANE(type, f, x) ((type){f((x)[0]), f((x)[1]), f((x)[2]), f((x)[3])})

// Between lanes and narrower elements in memory. What is stored must fit.
#define vec_load_8(x) EACH_LANE(vec_bits, , (const uint8_t *)(x))
#define vec_load_16(x) EACH_LANE(vec_bits, , (const uint16_t *)(x))
#define vec_load_halves(x) EACH_LANE(vec, tn_float16_to_float, (const uint16_t *)(x))

INLINE void vec_store_8(void *y, vec_bits bits) {
  memcpy(y, EACH_LANE(uint8_t[], (uint8_t), bits), LANES);
}

INLINE void vec_store_16(void *y, vec_bits bits) {
  memcpy(y, EACH_LANE(uint16_t[], (uint16_t), bits), 2 * LANES);
}

INLINE void vec_store_halves(void *y, vec x) {
  vec_store_16(y, EACH_LANE(vec_bits, tn_float16_from_double, x));
}

INLINE vec vec_sqrt(vec x) {
  return EACH_LANE(vec, sqrtf, x);
}

INLINE vec vec_round(vec x) {
  return EACH_LANE(vec, rintf, x);
}

INLINE vec vec_floor(vec x) {
  return EACH_LANE(vec, floorf, x);
}

INLINE vec vec_fma(vec a, vec b, vec c) {
  return a * b + c;
}

INLINE vec vec_blend(vec_ints mask, vec yes, vec no) {
  return (vec)((mask & (vec_ints)yes) | (~mask & (vec_ints)no));
}

// a < b ? yes : no
INLINE vec vec_if_less(vec a, vec b, vec yes, vec no) {
  return vec_blend(a < b, yes, no);
}

INLINE vec vec_if_equal(vec a, vec b, vec yes, vec no) {
  return vec_blend(a == b, yes, no);
}

INLINE vec vec_if_nan(vec a, vec yes, vec no) {
  return vec_blend(((vec_ints)a & 0x7fffffff) > 0x7f800000, yes, no);
}

INLINE int vec_count_at_least(vec a, vec b) {
  const vec_ints mask = a >= b;
  return -(mask[0] + mask[1] + mask[2] + mask[3]);
}

INLINE vec vec_min(vec a, vec b) {
  return vec_if_less(a, b, a, b);
}

INLINE vec vec_max(vec a, vec b) {
  return vec_if_less(b, a, a, b);
}

INLINE float vec_sum(vec x) {
  return (x[0] + x[1]) + (x[2] + x[3]);
}

INLINE float vec_largest(vec x) {
  const vec half = vec_max(x, (vec){x[2], x[3], x[0], x[1]});
  return half[0] > half[1] ? half[0] : half[1];
}

// (code - zero) * scale, for the low and for the high four bits of a vector's worth of bytes.
INLINE void vec_decode(const uint8_t *bytes, float zero, float scale, vec *low, vec *high) {
  const vec_ints pairs = {bytes[0], bytes[1], bytes[2], bytes[3]};
  *low = (__builtin_convertvector(pairs & 15, vec) - zero) * scale;
  *high = (__builtin_convertvector(pairs >> 4, vec) - zero) * scale;
}

// a0 b0 a1 b1 ...
INLINE void vec_interleave(vec a, vec b, vec *low, vec *high) {
  *low = (vec){a[0], b[0], a[1], b[1]};
  *high = (vec){a[2], b[2], a[3], b[3]};
}

#endif
