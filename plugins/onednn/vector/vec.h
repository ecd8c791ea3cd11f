// The vector type of the instruction set being compiled for, and the functions of its table.
#ifndef ONEDNN_VECTOR_VEC_H
#define ONEDNN_VECTOR_VEC_H

#include "vector/vector.h"

#define INLINE static inline __attribute__((always_inline))
// Unrolled loops let small arrays of vectors live in registers.
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed" // a debugging build need not unroll
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 24")
#endif

// Each defines `vec`, which has C's arithmetic operators, and the same functions. As on x86,
// vec_min and vec_max give their second argument if either is NaN.
#if defined(VECTOR_AVX512)
#include "vector/x86/avx512.h"
#elif defined(VECTOR_AVX2)
#include "vector/x86/avx2.h"
#else
#include "vector/portable.h"
#endif

// These take how many elements are left, and touch at most a vector of them.
INLINE vec vec_read(const float *x, int64_t left) {
  return left >= LANES ? vec_load(x) : vec_load_part(x, left, 0);
}

INLINE vec vec_read_steps(const float *x, int64_t step, int64_t at, int64_t left) {
  return step ? vec_read(x + at, left) : vec_set(*x);
}

INLINE void vec_write(float *y, vec value, int64_t left) {
  if (left >= LANES) {
    vec_store(y, value);
  } else {
    vec_store_part(y, value, left);
  }
}

void ISA(multiply)(const dnn_block *block);
void ISA(pack)(float *y, const float *x, int64_t x_stride, int64_t rows, int64_t columns);
void ISA(decode)(float *y, int64_t width, const dnn_codes *codes, int64_t column, int64_t columns);
void ISA(multiply_codes)(float *y, const float *row, const dnn_codes *codes, int64_t column,
                         int64_t columns);
void ISA(transpose)(float *y, int64_t y_stride, const float *x, int64_t x_stride, int64_t rows,
                    int64_t columns);
void ISA(load)(float *y, const dnn_patch *patch);
void ISA(store)(const dnn_patch *patch, const float *x);
void ISA(dot_patch)(float *y, const float *x, const dnn_patch *patch);
// In place.
void ISA(activate_rows)(const dnn_activation *activation, float *y, int64_t rows, int64_t stride,
                        int64_t columns);
void ISA(activate)(const dnn_activation *activation, float *y, const float *x, int64_t count);
void ISA(epilogue)(const dnn_epilogue *epilogue, float *y, const float *x, int64_t count);
void ISA(finish)(const dnn_epilogue *epilogue, float *y, int64_t rows, int64_t stride,
                 int64_t columns);
void ISA(combine)(dnn_operator op, float *y, const float *a, int64_t a_step, const float *b,
                  int64_t b_step, int64_t count);
void ISA(select)(float *y, const float *truth, const float *yes, const float *no, int64_t count);
void ISA(blend)(float *y, const float *const *runs, const float *weights, int terms, int64_t count);
float ISA(softmax)(float *y, const float *x, float scale, const float *mask, int64_t count);
void ISA(log_softmax)(float *y, const float *x, int64_t count);
void ISA(softmax_down)(float *y, const float *x, int64_t rows, int64_t stride, int64_t left,
                       int logarithmic);
void ISA(normalize)(float *y, const float *x, const float *scale, const float *bias, int64_t step,
                    float epsilon, int64_t count);
int ISA(within)(const float *x, int64_t count, float low, float high);
void ISA(pool)(float *y, const dnn_pool_window *window);
void ISA(pool_bytes)(uint8_t *y, const dnn_pool_window *window);
void ISA(depthwise)(const dnn_depthwise_tile *tile);
double ISA(sum)(const float *x, int64_t count);
void ISA(add_rows)(double *totals, const float *x, int64_t rows, int64_t stride, int64_t columns);
void ISA(largest_of_rows)(float *results, const float *x, int64_t rows, int64_t stride,
                          int64_t columns, float sign);
int ISA(widen_range)(float *range, const float *x, int64_t count);
void ISA(local_response)(float *y, const float *x, const dnn_neighbours *neighbours, int64_t count);
void ISA(normalize_rms)(float *y, const float *x, const float *scale, float epsilon, int64_t count);
void ISA(dot_rows)(float *y, const float *x, const float *rows, int64_t stride, int64_t count,
                   int64_t length);
void ISA(weigh_rows)(float *y, const float *weights, const float *rows, int64_t stride,
                     int64_t count, int64_t length);
void ISA(rotate)(float *y, const float *x, const float *cosines, const float *sines, int64_t pairs);
void ISA(split)(float *y, const float *x);
void ISA(winograd_weights)(int size, float *planes, int64_t plane_stride, const float *taps,
                           int64_t count);
void ISA(winograd_input)(const dnn_winograd_tile *tile, float *planes, const float *image);
int ISA(winograd_output)(const dnn_winograd_tile *tile, float *image, const float *planes,
                         const dnn_epilogue *epilogue);

#endif
