// Copies matrices: into panels, and transposed in squares that fit the registers.
#include "vector/vec.h"

void ISA(pack)(float *y, const float *x, int64_t x_stride, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; row++, x += x_stride) {
    UNROLLED for (int64_t at = 0; at < TILE_VECTORS * LANES; at += LANES) {
      if (at < columns) {
        vec_store(y, vec_read(x + at, columns - at));
        y += LANES;
      }
    }
  }
}

INLINE void transpose_square(float *y, int64_t y_stride, const float *x, int64_t x_stride,
                             int64_t rows, int64_t columns) {
  vec square[LANES];
  UNROLLED for (int i = 0; i < LANES; i++) {
    square[i] = i < rows ? vec_read(x + i * x_stride, columns) : vec_set(0);
  }
  // Each round rotates the bits of an element's index by one.
  UNROLLED for (int round = 0; round < __builtin_ctz(LANES); round++) {
    vec next[LANES];
    UNROLLED for (int64_t i = 0; i < LANES / 2; i++) {
      vec_interleave(square[i], square[i + LANES / 2], &next[2 * i], &next[2 * i + 1]);
    }
    UNROLLED for (int i = 0; i < LANES; i++) {
      square[i] = next[i];
    }
  }
  UNROLLED for (int i = 0; i < LANES; i++) {
    if (i < columns) {
      vec_write(y + i * y_stride, square[i], rows);
    }
  }
}

void ISA(transpose)(float *y, int64_t y_stride, const float *x, int64_t x_stride, int64_t rows,
                    int64_t columns) {
  for (int64_t row = 0; row < rows; row += LANES) {
    for (int64_t column = 0; column < columns; column += LANES) {
      float *target = y + column * y_stride + row;
      const float *source = x + row * x_stride + column;
      if (row + LANES <= rows && column + LANES <= columns) {
        transpose_square(target, y_stride, source, x_stride, LANES, LANES);
      } else {
        transpose_square(target, y_stride, source, x_stride, rows - row, columns - column);
      }
    }
  }
}
