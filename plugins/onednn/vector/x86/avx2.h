// Vectors of 8 floats, on AVX2 with FMA.
#ifndef ONEDNN_VECTOR_X86_AVX2_H
#define ONEDNN_VECTOR_X86_AVX2_H

#include <immintrin.h>

#define ISA(name) dnn_avx2_##name
#define ISA_NAME "avx2"

#define LANES INT64_C(8)
#define TILE_VECTORS 2 // across a tile of a matrix product
typedef float vec __attribute__((vector_size(32)));
typedef uint32_t vec_bits __attribute__((vector_size(32)));
typedef int32_t vec_ints __attribute__((vector_size(32)));

#define vec_set(...) ((vec)_mm256_set1_ps(__VA_ARGS__))
#define vec_load(...) ((vec)_mm256_loadu_ps(__VA_ARGS__))
#define vec_store _mm256_storeu_ps
#define vec_fma(...) ((vec)_mm256_fmadd_ps(__VA_ARGS__))
#define vec_min(...) ((vec)_mm256_min_ps(__VA_ARGS__))
#define vec_max(...) ((vec)_mm256_max_ps(__VA_ARGS__))
#define vec_sqrt(x) ((vec)_mm256_sqrt_ps(x))
#define vec_round(x) ((vec)_mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC))
#define vec_floor(x) ((vec)_mm256_round_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC))

// Between lanes and narrower elements in memory. What is stored must fit.
#define vec_load_8(x) ((vec_bits)_mm256_cvtepu8_epi32(_mm_loadl_epi64(x)))
#define vec_load_16(x) ((vec_bits)_mm256_cvtepu16_epi32(_mm_loadu_si128(x)))
#define vec_load_halves(x) ((vec)_mm256_cvtph_ps(_mm_loadu_si128(x)))
#define vec_store_halves(y, x) _mm_storeu_si128(y, _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT))

INLINE __m128i as_words(vec_bits bits) {
  return _mm_packus_epi32(_mm256_castsi256_si128((__m256i)bits),
                          _mm256_extracti128_si256((__m256i)bits, 1));
}

INLINE void vec_store_8(void *y, vec_bits bits) {
  _mm_storel_epi64(y, _mm_packus_epi16(as_words(bits), as_words(bits)));
}

INLINE void vec_store_16(void *y, vec_bits bits) {
  _mm_storeu_si128(y, as_words(bits));
}

INLINE float vec_sum(vec x) {
  __m128 half = _mm256_castps256_ps128(x) + _mm256_extractf128_ps(x, 1);
  half += _mm_movehl_ps(half, half);
  return half[0] + half[1];
}

INLINE float vec_largest(vec x) {
  __m128 half = _mm_max_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1));
  half = _mm_max_ps(half, _mm_movehl_ps(half, half));
  return half[0] > half[1] ? half[0] : half[1];
}

INLINE __m256i first_lanes(int64_t count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count),
                            _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

INLINE vec vec_load_part(const float *x, int64_t count, float rest) {
  const __m256i mask = first_lanes(count);
  return _mm256_blendv_ps(vec_set(rest), _mm256_maskload_ps(x, mask), _mm256_castsi256_ps(mask));
}

INLINE void vec_store_part(float *y, vec value, int64_t count) {
  _mm256_maskstore_ps(y, first_lanes(count), value);
}

// a < b ? yes : no
INLINE vec vec_if_less(vec a, vec b, vec yes, vec no) {
  return _mm256_blendv_ps(no, yes, _mm256_cmp_ps(a, b, _CMP_LT_OQ));
}

INLINE vec vec_if_equal(vec a, vec b, vec yes, vec no) {
  return _mm256_blendv_ps(no, yes, _mm256_cmp_ps(a, b, _CMP_EQ_OQ));
}

INLINE vec vec_if_nan(vec a, vec yes, vec no) {
  return _mm256_blendv_ps(no, yes, _mm256_cmp_ps(a, a, _CMP_UNORD_Q));
}

INLINE int vec_count_at_least(vec a, vec b) {
  return __builtin_popcount((unsigned)_mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_GE_OQ)));
}

// (code - zero) * scale, for the low and for the high four bits of a vector's worth of bytes.
INLINE void vec_decode(const uint8_t *bytes, float zero, float scale, vec *low, vec *high) {
  const __m256i pairs = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)bytes));
  *low = (_mm256_cvtepi32_ps(_mm256_and_si256(pairs, _mm256_set1_epi32(15))) - zero) * scale;
  *high = (_mm256_cvtepi32_ps(_mm256_srli_epi32(pairs, 4)) - zero) * scale;
}

// a0 b0 a1 b1 ...
INLINE void vec_interleave(vec a, vec b, vec *low, vec *high) {
  const vec even = _mm256_unpacklo_ps(a, b);
  const vec odd = _mm256_unpackhi_ps(a, b);
  *low = _mm256_permute2f128_ps(even, odd, 0x20);
  *high = _mm256_permute2f128_ps(even, odd, 0x31);
}

#endif
