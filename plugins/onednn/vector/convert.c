// Moves patches of any type and strides to dense float32 and back, or multiplies them as they lie.
#include "vector/vec.h"

#include <string.h>

INLINE vec decode(dnn_format format, const void *x, vec zero, vec scale) {
  vec_ints words;
  switch (format) {
  case DNN_FLOAT16:
    return vec_load_halves(x);
  case DNN_BFLOAT16:
    return (vec)(vec_load_16(x) << 16);
  case DNN_UINT8:
    return (__builtin_convertvector((vec_ints)vec_load_8(x), vec) - zero) * scale;
  case DNN_INT8:
    return (__builtin_convertvector((vec_ints)(vec_load_8(x) << 24) >> 24, vec) - zero) * scale;
  case DNN_BOOL:
    return vec_min(__builtin_convertvector((vec_ints)vec_load_8(x), vec), vec_set(1));
  case DNN_INT32:
    memcpy(&words, x, sizeof words);
    return __builtin_convertvector(words, vec);
  case DNN_INT64:
    for (int lane = 0; lane < LANES; lane++) {
      zero[lane] = (float)((const int64_t *)x)[lane];
    }
    return zero;
  default:
    return vec_load(x);
  }
}

INLINE void encode(dnn_format format, void *y, vec x, vec zero) {
  const vec_bits bits = (vec_bits)x;
  vec_ints words;
  switch (format) {
  case DNN_FLOAT16:
    vec_store_halves(y, x);
    break;
  case DNN_BFLOAT16: // to the nearest, with ties to even
    x = vec_if_nan(x, (vec)(bits | 0x400000U), (vec)(bits + 0x7fffU + (bits >> 16 & 1)));
    vec_store_16(y, (vec_bits)x >> 16);
    break;
  case DNN_UINT8:
    vec_store_8(y, (vec_bits) __builtin_convertvector(x + zero, vec_ints) & 0xffU);
    break;
  case DNN_INT32: // it saturates, and NaN becomes 0
    x = vec_if_nan(x, vec_set(0), vec_max(x, vec_set(-0x1p31F)));
    words = __builtin_convertvector(vec_min(x, vec_set(0x1.fffffep30F)), vec_ints) |
            ((x >= 0x1p31F) & INT32_MAX);
    memcpy(y, &words, sizeof words);
    break;
  case DNN_INT64:
    x = vec_if_nan(x, vec_set(0), vec_max(x, vec_set(-0x1p63F)));
    for (int lane = 0; lane < LANES; lane++) {
      ((int64_t *)y)[lane] = x[lane] < 0x1p63F ? (int64_t)x[lane] : INT64_MAX;
    }
    break;
  default:
    vec_store(y, x);
  }
}

// A vector's worth of elements of any type.
typedef union staged {
  char bytes[LANES * sizeof(int64_t)];
  int64_t words[LANES];
  uint16_t halves[LANES];
} staged;

INLINE void load_as(dnn_format format, float *y, const dnn_patch *patch) {
  const int64_t size = dnn_format_size(format);
  const int64_t columns = patch->columns;
  const int64_t step = patch->column_step * size;
  const vec zero = vec_set(patch->encoding.zero);
  const vec scale = vec_set(patch->encoding.scale);
  staged some = {{0}};
  for (int64_t row = 0; row < patch->rows; row++, y += columns) {
    const char *x = (const char *)patch->data + row * patch->row_step * size;
    int64_t i = 0;
    for (; step == size && i + LANES <= columns; i += LANES) {
      vec_store(y + i, decode(format, x + i * size, zero, scale));
    }
    for (; i < columns; i += LANES) {
      const int64_t left = columns - i;
      if (format == DNN_FLOAT32 && (step == size || step == 0)) {
        vec_write(y + i, vec_read_steps((const float *)(const void *)x, step, i, left), left);
        continue;
      }
      for (int64_t lane = 0; lane < LANES && lane < left; lane++) {
        memcpy(some.bytes + lane * size, x + (i + lane) * step, (size_t)size);
      }
      vec_write(y + i, decode(format, &some, zero, scale), left);
    }
  }
}

INLINE void store_as(dnn_format format, const dnn_patch *patch, const float *x) {
  const int64_t size = dnn_format_size(format);
  const int64_t columns = patch->columns;
  const int64_t step = patch->column_step * size;
  const vec zero = vec_set(patch->encoding.zero);
  staged some;
  for (int64_t row = 0; row < patch->rows; row++, x += columns) {
    char *y = (char *)patch->data + row * patch->row_step * size;
    int64_t i = 0;
    for (; step == size && i + LANES <= columns; i += LANES) {
      encode(format, y + i * size, vec_load(x + i), zero);
    }
    for (; i < columns; i += LANES) {
      const int64_t left = columns - i;
      if (format == DNN_FLOAT32 && step == size) {
        vec_write((float *)(void *)y + i, vec_read(x + i, left), left);
        continue;
      }
      encode(format, &some, vec_read(x + i, left), zero);
      for (int64_t lane = 0; lane < LANES && lane < left; lane++) {
        memcpy(y + (i + lane) * step, some.bytes + lane * size, (size_t)size);
      }
    }
  }
}

static int is_transposed(const dnn_patch *patch) {
  return patch->encoding.format == DNN_FLOAT32 && patch->row_step == 1 && patch->rows > 1 &&
         patch->column_step > 1;
}

// Rows that follow each other are one long row.
static dnn_patch joined(dnn_patch patch) {
  if (patch.row_step == patch.columns * patch.column_step) {
    patch.columns *= patch.rows;
    patch.rows = 1;
  }
  return patch;
}

// A photograph's three planes would leave most of a square empty.
static void load_three_planes(float *restrict y, const float *restrict x, int64_t step,
                              int64_t count) {
  for (int64_t i = 0; i < count; i++, y += 3) {
    y[0] = x[i];
    y[1] = x[i + step];
    y[2] = x[i + 2 * step];
  }
}

void ISA(load)(float *y, const dnn_patch *patch) {
  if (is_transposed(patch) && patch->columns == 3) {
    load_three_planes(y, patch->data, patch->column_step, patch->rows);
    return;
  }
  if (is_transposed(patch)) {
    ISA(transpose)(y, patch->columns, patch->data, patch->column_step, patch->columns, patch->rows);
    return;
  }
  const dnn_patch whole = joined(*patch);
#define CASE(format)                                                                               \
  case format:                                                                                     \
    load_as(format, y, &whole);                                                                    \
    break
  switch (patch->encoding.format) {
    CASE(DNN_FLOAT32);
    CASE(DNN_FLOAT16);
    CASE(DNN_BFLOAT16);
    CASE(DNN_UINT8);
    CASE(DNN_INT8);
    CASE(DNN_BOOL);
    CASE(DNN_INT32);
    CASE(DNN_INT64);
  }
#undef CASE
}

void ISA(store)(const dnn_patch *patch, const float *x) {
  if (is_transposed(patch)) {
    ISA(transpose)(patch->data, patch->column_step, x, patch->columns, patch->rows, patch->columns);
    return;
  }
  const dnn_patch whole = joined(*patch);
  switch (patch->encoding.format) {
  case DNN_FLOAT32:
    store_as(DNN_FLOAT32, &whole, x);
    break;
  case DNN_FLOAT16:
    store_as(DNN_FLOAT16, &whole, x);
    break;
  case DNN_BFLOAT16:
    store_as(DNN_BFLOAT16, &whole, x);
    break;
  case DNN_INT32:
    store_as(DNN_INT32, &whole, x);
    break;
  case DNN_INT64:
    store_as(DNN_INT64, &whole, x);
    break;
  default: // any byte is the low bits of its value
    store_as(DNN_UINT8, &whole, x);
  }
}

// Several rows are read at once, which keeps as many streams from memory going.
INLINE void dot_some_rows(dnn_format format, int rows, float *y, const float *x,
                          const dnn_patch *patch, int64_t first) {
  const int64_t size = dnn_format_size(format);
  const int64_t stride = patch->row_step * size;
  const char *weights = (const char *)patch->data + first * stride;
  const vec none = vec_set(0);
  vec sums[4] = {none, none, none, none};
  int64_t i = 0;
  for (; i + LANES <= patch->columns; i += LANES) {
    UNROLLED for (int r = 0; r < rows; r++) {
      const char *at = weights + r * stride + i * size;
      __builtin_prefetch((const void *)((uintptr_t)at + rows * stride));
      sums[r] = vec_fma(decode(format, at, none, none), vec_load(x + i), sums[r]);
    }
  }
  UNROLLED for (int r = 0; r < rows; r++) {
    if (i < patch->columns) {
      staged rest = {{0}};
      memcpy(&rest, weights + r * stride + i * size, (size_t)((patch->columns - i) * size));
      sums[r] =
          vec_fma(decode(format, &rest, none, none), vec_read(x + i, patch->columns - i), sums[r]);
    }
    y[first + r] = vec_sum(sums[r]);
  }
}

INLINE void dot_as(dnn_format format, float *y, const float *x, const dnn_patch *patch) {
  int64_t row = 0;
  for (; row + 4 <= patch->rows; row += 4) {
    dot_some_rows(format, 4, y, x, patch, row);
  }
  for (; row < patch->rows; row++) {
    dot_some_rows(format, 1, y, x, patch, row);
  }
}

void ISA(dot_patch)(float *y, const float *x, const dnn_patch *patch) {
  if (patch->encoding.format == DNN_BFLOAT16) {
    dot_as(DNN_BFLOAT16, y, x, patch);
  } else {
    dot_as(DNN_FLOAT32, y, x, patch);
  }
}
