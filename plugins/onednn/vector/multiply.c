// The innermost loops of every matrix product: a tile of the result, held in registers.
#include "vector/activations.h"

// Which row of the lookahead is being fetched, and how far that moves on with each row of B. Both
// are in fixed point.
enum { POINT = 20 };
typedef struct progress {
  uint64_t row;
  uint64_t step;
} progress;

typedef vec tile_sums[DNN_TILE_ROWS][TILE_VECTORS];

// Runs over the rows `r` and the vectors `v` of a tile.
#define EACH_SUM                                                                                   \
  UNROLLED for (int64_t r = 0; r < rows; r++) UNROLLED for (int64_t v = 0; v < vectors; v++)

INLINE void add_products(tile_sums sums, const dnn_block *block, int64_t row, progress ahead,
                         int rows, int vectors) {
  const float *b = block->b;
  const int64_t depth = block->depth;
  const uintptr_t next = (uintptr_t)(block->next.data ? block->next.data : b);
  const uintptr_t next_stride = block->next.stride * sizeof *b;
  for (int64_t segment = 0; segment < block->segments; segment++) {
    const float *a[DNN_TILE_ROWS];
    UNROLLED for (int r = 0; r < rows; r++) {
      a[r] = block->a + block->row_offsets[row + r] + segment * block->segment_stride;
    }
    for (int64_t k = 0; k < depth; k++, b += vectors * LANES, ahead.row += ahead.step) {
      vec weights[TILE_VECTORS];
      UNROLLED for (int v = 0; v < vectors; v++) {
        weights[v] = vec_load(b + v * LANES);
      }
      UNROLLED for (uint64_t at = 0; at < vectors * sizeof(vec); at += 64) {
        __builtin_prefetch((const void *)(next + (ahead.row >> POINT) * next_stride + at), 0, 2);
      }
      EACH_SUM {
        sums[r][v] = vec_fma(vec_set(a[r][k]), weights[v], sums[r][v]);
      }
    }
  }
}

INLINE void store_tile(tile_sums sums, const dnn_block *block, int64_t row, int rows, int vectors) {
  const int64_t stride = block->c_stride;
  float *c = block->c + row * stride;
  const dnn_epilogue *epilogue = block->epilogue;
  if (block->accumulate) {
    EACH_SUM {
      sums[r][v] += vec_load(c + r * stride + v * LANES);
    }
  }
  if (epilogue && epilogue->scale) {
    EACH_SUM {
      sums[r][v] *= vec_load(epilogue->scale + v * LANES);
    }
  }
  if (epilogue && epilogue->bias) {
    EACH_SUM {
      sums[r][v] += vec_load(epilogue->bias + v * LANES);
    }
  }
  if (epilogue && epilogue->residual) {
    EACH_SUM {
      sums[r][v] += vec_load(epilogue->residual + (row + r) * stride + v * LANES);
    }
  }
  if (epilogue && epilogue->activation.kind == DNN_CLAMP) {
    EACH_SUM {
      sums[r][v] =
          clamp(sums[r][v], vec_set(epilogue->activation.a), vec_set(epilogue->activation.b));
    }
  }
  EACH_SUM {
    vec_store(c + r * stride + v * LANES, sums[r][v]);
  }
}

INLINE void fetch_tile(const float *corner, int64_t stride, int rows, int vectors) {
  UNROLLED for (int r = 0; r < rows; r++) {
    UNROLLED for (int column = 0; column < vectors * LANES; column += 16) {
      __builtin_prefetch(corner + r * stride + column);
    }
  }
}

// A tile that ends inside a vector is rare, and gets its epilogue row by row, out of line.
static void store_ragged(const float *sums, const dnn_block *block, int64_t row) {
  float *c = block->c + row * block->c_stride;
  dnn_epilogue epilogue = {0};
  if (block->epilogue) {
    epilogue = dnn_epilogue_at(block->epilogue, 0, row * block->c_stride);
  }
  for (int64_t i = 0; i < block->columns; i += LANES) {
    const int64_t left = block->columns - i;
    const vec sum = vec_load(sums + i) + (block->accumulate ? vec_read(c + i, left) : vec_set(0));
    vec_write(c + i, apply_short_epilogue(&epilogue, sum, i, i, left), left);
  }
}

INLINE void multiply_tile(const dnn_block *block, int64_t row, progress ahead, int rows,
                          int vectors) {
  fetch_tile(block->c + row * block->c_stride, block->c_stride, rows, vectors);
  if (block->epilogue && block->epilogue->residual) {
    fetch_tile(block->epilogue->residual + row * block->c_stride, block->c_stride, rows, vectors);
  }
  tile_sums sums;
  EACH_SUM {
    sums[r][v] = vec_set(0);
  }
  add_products(sums, block, row, ahead, rows, vectors);
  if (block->columns == vectors * LANES) {
    store_tile(sums, block, row, rows, vectors);
    return;
  }
  float spilled[DNN_TILE_ROWS][TILE_VECTORS * LANES];
  EACH_SUM {
    vec_store(spilled[r] + v * LANES, sums[r][v]);
  }
  for (int r = 0; r < rows; r++) {
    store_ragged(spilled[r], block, row + r);
  }
}

// A function for each size of tile, so that its loops unroll.
#define TILE(rows, vectors)                                                                        \
  static void tile_##rows##_##vectors(const dnn_block *block, int64_t row, progress ahead) {       \
    multiply_tile(block, row, ahead, rows, vectors);                                               \
  }
#define TILE_NAME(rows, vectors) tile_##rows##_##vectors,
#define HEIGHTS(X, vectors)                                                                        \
  X(1, vectors) X(2, vectors) X(3, vectors) X(4, vectors) X(5, vectors) X(6, vectors)
#if TILE_VECTORS == 4
#define SIZES(X) HEIGHTS(X, 1) HEIGHTS(X, 2) HEIGHTS(X, 3) HEIGHTS(X, 4)
#else
#define SIZES(X) HEIGHTS(X, 1) HEIGHTS(X, 2)
#endif

SIZES(TILE)
static void (*const tiles[TILE_VECTORS * DNN_TILE_ROWS])(const dnn_block *, int64_t,
                                                         progress) = {SIZES(TILE_NAME)};

void ISA(multiply)(const dnn_block *block) {
  const int64_t vectors = (block->columns + LANES - 1) / LANES;
  const int64_t count = (block->rows + DNN_TILE_ROWS - 1) / DNN_TILE_ROWS;
  // The fetching is spread over all the tiles, so that memory is kept evenly busy.
  const int64_t depth = block->segments * block->depth;
  progress ahead = {0, (block->next.rows << POINT) / (count * depth)};
  const int64_t short_rows = block->rows / count; // heights differ by one at most
  for (int64_t tile = 0, row = 0; tile < count; tile++) {
    const int64_t end = row + short_rows + (tile < block->rows % count);
    tiles[(vectors - 1) * DNN_TILE_ROWS + end - row - 1](block, row, ahead);
    ahead.row += ahead.step * depth;
    if (block->epilogue && has_long_activation(block->epilogue)) {
      ISA(activate_rows)
      (&block->epilogue->activation, block->c + row * block->c_stride, end - row, block->c_stride,
       block->columns);
    }
    row = end;
  }
}

void ISA(dot_rows)(float *y, const float *x, const float *rows, int64_t stride, int64_t count,
                   int64_t length) {
  for (int64_t row = 0; row < count; row++, rows += stride) {
    vec sum = vec_set(0);
    for (int64_t i = 0; i < length; i += LANES) {
      sum = vec_fma(vec_read(x + i, length - i), vec_read(rows + i, length - i), sum);
    }
    y[row] = vec_sum(sum);
  }
}

INLINE void weigh_vectors(float *y, const float *weights, const float *rows, int64_t stride,
                          int64_t count, int vectors, int64_t left) {
  vec sums[4] = {vec_set(0), vec_set(0), vec_set(0), vec_set(0)};
  for (int64_t row = 0; row < count; row++, rows += stride) {
    UNROLLED for (int v = 0; v < vectors; v++) {
      sums[v] = vec_fma(vec_set(weights[row]), vec_read(rows + v * LANES, left), sums[v]);
    }
  }
  UNROLLED for (int v = 0; v < vectors; v++) {
    vec_write(y + v * LANES, sums[v], left);
  }
}

void ISA(weigh_rows)(float *y, const float *weights, const float *rows, int64_t stride,
                     int64_t count, int64_t length) {
  int64_t i = 0;
  for (; i + 4 * LANES <= length; i += 4 * LANES) {
    weigh_vectors(y + i, weights, rows + i, stride, count, 4, LANES);
  }
  for (; i < length; i += LANES) {
    weigh_vectors(y + i, weights, rows + i, stride, count, 1, length - i);
  }
}
