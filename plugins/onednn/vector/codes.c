// Weights of 4 bits: dequantised into memory, or in registers as they are multiplied.
#include "vector/vec.h"

#include <stddef.h>

enum { SUMMED_CODES = 2048 }; // in float32, which leaves no lane over DNN_MOST_TERMS
enum { LEAD_BYTES = 2048 };   // of codes are fetched ahead

typedef struct coded_column {
  const uint8_t *bytes;
  const float *scales;
  const uint8_t *zeros;
} coded_column;

INLINE coded_column column_of(const dnn_codes *codes, int64_t column) {
  return (coded_column){codes->bytes + column * (codes->blocks << (codes->block_bits - 1)),
                        codes->scales + column * codes->blocks,
                        codes->zeros ? codes->zeros + column * ((codes->blocks + 1) / 2) : NULL};
}

INLINE void decode_at(coded_column column, int64_t block, int64_t at, int has_zeros, vec *even,
                      vec *odd) {
  const int zero = has_zeros ? column.zeros[block >> 1] >> (block & 1) * 4 & 15 : 8;
  vec_decode(column.bytes + (at >> 1), (float)zero, column.scales[block], even, odd);
}

INLINE vec zeros_of(const dnn_codes *codes, int64_t column, int64_t columns, int64_t block) {
  vec zeros = vec_set(8);
  for (int lane = 0; codes->zeros && lane < columns; lane++) {
    zeros[lane] =
        (float)(column_of(codes, column + lane).zeros[block >> 1] >> (block & 1) * 4 & 15);
  }
  return zeros;
}

// Words of 8 codes are transposed as they are, and so are the scales. Each lane then has a column.
void ISA(decode)(float *y, int64_t width, const dnn_codes *codes, int64_t column, int64_t columns) {
  enum { WORD = 8, RUN_WORDS = DNN_CODE_RUN / WORD, SOME_BLOCKS = 16, SOME_WORDS = 64 };
  const coded_column source = column_of(codes, column);
  const int word_bits = codes->block_bits - 3;
  const int64_t length = codes->blocks << word_bits;
  vec words[SOME_WORDS] = {0};
  vec scales[SOME_BLOCKS] = {0};
  for (int64_t first = 0; first < length; first += SOME_WORDS) {
    const int64_t count = first + SOME_WORDS < length ? SOME_WORDS : length - first;
    const int64_t first_block = first >> word_bits;
    ISA(transpose)
    ((float *)words, LANES, (const float *)(const void *)source.bytes + first, length, columns,
     count);
    ISA(transpose)
    ((float *)scales, LANES, source.scales + first_block, codes->blocks, columns,
     ((first + count - 1) >> word_bits) + 1 - first_block);
    for (int64_t run = 0; run < count; run += RUN_WORDS) {
      const int64_t block = (first + run) >> word_bits;
      const vec zeros = zeros_of(codes, column, columns, block);
      const vec scale = scales[block - first_block];
      for (int64_t word = run; word < run + RUN_WORDS; word++) {
        UNROLLED for (int i = 0; i < WORD; i++, y += width) {
          const vec_ints code = (vec_ints)((vec_bits)words[word] >> 4 * i & 15U);
          vec_store(y, (__builtin_convertvector(code, vec) - zeros) * scale);
        }
      }
    }
  }
}

// The columns that follow lie right behind these, so the fetching goes as fast as all of them.
INLINE void add_products(double *totals, const float *row, const coded_column *columns,
                         int block_bits, int64_t first, int64_t end, int has_zeros) {
  const uintptr_t ahead = (uintptr_t)columns[DNN_CODED_COLUMNS - 1].bytes + LEAD_BYTES;
  const uintptr_t scales_ahead = (uintptr_t)columns[DNN_CODED_COLUMNS - 1].scales + LEAD_BYTES / 4;
  vec sums[DNN_CODED_COLUMNS] = {0};
  for (int64_t at = first; at < end; at += 2 * LANES) {
    __builtin_prefetch((const void *)(ahead + (uintptr_t)at * DNN_CODED_COLUMNS / 2));
    __builtin_prefetch((const void *)(scales_ahead + (uintptr_t)(at >> block_bits) *
                                                         DNN_CODED_COLUMNS * sizeof(float)));
    UNROLLED for (int i = 0; i < DNN_CODED_COLUMNS; i++) {
      vec even;
      vec odd;
      decode_at(columns[i], at >> block_bits, at, has_zeros, &even, &odd);
      sums[i] += vec_fma(odd, vec_load(row + at + LANES), even * vec_load(row + at));
    }
  }
  UNROLLED for (int i = 0; i < DNN_CODED_COLUMNS; i++) {
    totals[i] += vec_sum(sums[i]);
  }
}

INLINE void multiply_columns(float *y, const float *row, const dnn_codes *codes, int64_t column,
                             int64_t columns) {
  const int64_t depth = codes->blocks << codes->block_bits;
  coded_column sources[DNN_CODED_COLUMNS];
  double totals[DNN_CODED_COLUMNS] = {0};
  UNROLLED for (int i = 0; i < DNN_CODED_COLUMNS; i++) {
    sources[i] = column_of(codes, i < columns ? column + i : column);
  }
  for (int64_t first = 0; first < depth; first += SUMMED_CODES) {
    const int64_t end = first + SUMMED_CODES < depth ? first + SUMMED_CODES : depth;
    if (codes->zeros) {
      add_products(totals, row, sources, codes->block_bits, first, end, 1);
    } else {
      add_products(totals, row, sources, codes->block_bits, first, end, 0);
    }
  }
  UNROLLED for (int i = 0; i < DNN_CODED_COLUMNS; i++) {
    if (i < columns) {
      y[i] = (float)totals[i];
    }
  }
}

void ISA(multiply_codes)(float *y, const float *row, const dnn_codes *codes, int64_t column,
                         int64_t columns) {
  for (int64_t done = 0; done < columns; done += DNN_CODED_COLUMNS) {
    multiply_columns(y + done, row, codes, column + done, columns - done);
  }
}

// Each round of interleaving rotates the bits of an element's index by one.
void ISA(split)(float *y, const float *x) {
  vec even = vec_load(x);
  vec odd = vec_load(x + LANES);
  UNROLLED for (int round = 0; round < __builtin_ctz(LANES); round++) {
    vec_interleave(even, odd, &even, &odd);
  }
  vec_store(y, even);
  vec_store(y + LANES, odd);
}
