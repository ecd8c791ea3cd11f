// Vectors of 16 floats, on AVX-512.
#ifndef ONEDNN_VECTOR_X86_AVX512_H
#define ONEDNN_VECTOR_X86_AVX512_H

#include <immintrin.h>

#define ISA(name) dnn_avx512_##name
#define ISA_NAME "avx512"

#define LANES INT64_C(16)
#define TILE_VECTORS 4 // across a tile of a matrix product
typedef float vec __attribute__((vector_size(64)));
typedef uint32_t vec_bits __attribute__((vector_size(64)));
typedef int32_t vec_ints __attribute__((vector_size(64)));

#define vec_set(...) ((vec)_mm512_set1_ps(__VA_ARGS__))
#define vec_load(...) ((vec)_mm512_loadu_ps(__VA_ARGS__))
#define vec_store _mm512_storeu_ps
#define vec_fma(...) ((vec)_mm512_fmadd_ps(__VA_ARGS__))
#define vec_min(...) ((vec)_mm512_min_ps(__VA_ARGS__))
#define vec_max(...) ((vec)_mm512_max_ps(__VA_ARGS__))
#define vec_sum _mm512_reduce_add_ps
#define vec_largest _mm512_reduce_max_ps
#define vec_sqrt(x) ((vec)_mm512_sqrt_ps(x))
#define vec_round(x) ((vec)_mm512_roundscale_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC))
#define vec_floor(x) ((vec)_mm512_roundscale_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC))

// Between lanes and narrower elements in memory. What is stored must fit.
#define vec_load_8(x) ((vec_bits)_mm512_cvtepu8_epi32(_mm_loadu_si128(x)))
#define vec_load_16(x) ((vec_bits)_mm512_cvtepu16_epi32(_mm256_loadu_si256(x)))
#define vec_load_halves(x) ((vec)_mm512_cvtph_ps(_mm256_loadu_si256(x)))
#define vec_store_8(y, bits) _mm_storeu_si128(y, _mm512_cvtepi32_epi8((__m512i)(bits)))
#define vec_store_16(y, bits) _mm256_storeu_si256(y, _mm512_cvtepi32_epi16((__m512i)(bits)))
#define vec_store_halves(y, x) _mm256_storeu_si256(y, _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT))

INLINE vec vec_load_part(const float *x, int64_t count, float rest) {
  return _mm512_mask_loadu_ps(vec_set(rest), (__mmask16)((1U << count) - 1), x);
}

INLINE void vec_store_part(float *y, vec value, int64_t count) {
  _mm512_mask_storeu_ps(y, (__mmask16)((1U << count) - 1), value);
}

// a < b ? yes : no
INLINE vec vec_if_less(vec a, vec b, vec yes, vec no) {
  return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ), no, yes);
}

INLINE vec vec_if_equal(vec a, vec b, vec yes, vec no) {
  return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ), no, yes);
}

INLINE vec vec_if_nan(vec a, vec yes, vec no) {
  return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, a, _CMP_UNORD_Q), no, yes);
}

INLINE int vec_count_at_least(vec a, vec b) {
  return __builtin_popcount(_mm512_cmp_ps_mask(a, b, _CMP_GE_OQ));
}

// (code - zero) * scale, for the low and for the high four bits of a vector's worth of bytes.
INLINE void vec_decode(const uint8_t *bytes, float zero, float scale, vec *low, vec *high) {
  const vec values = ((vec){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} - zero) * scale;
  const __m512i pairs = _mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)bytes));
  *low = _mm512_permutexvar_ps(pairs, values);
  *high = _mm512_permutexvar_ps(_mm512_srli_epi32(pairs, 4), values);
}

// a0 b0 a1 b1 ...
INLINE void vec_interleave(vec a, vec b, vec *low, vec *high) {
  const __m512i first = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
  *low = _mm512_permutex2var_ps(a, first, b);
  *high = _mm512_permutex2var_ps(a, _mm512_add_epi32(first, _mm512_set1_epi32(8)), b);
}

#endif
