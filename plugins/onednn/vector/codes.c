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

void ISA(decode)(float *y, const dnn_codes *codes, int64_t column, int64_t first, int64_t count) {
  const coded_column source = column_of(codes, column);
  const int block_bits = codes->block_bits;
  for (int64_t at = first; at < first + count; at += 2 * LANES, y += 2 * LANES) {
    vec even;
    vec odd;
    decode_at(source, at >> block_bits, at, source.zeros != NULL, &even, &odd);
    vec_store(y, even);
    vec_store(y + LANES, odd);
  }
}

// The columns that follow lie right behind these, so the fetching goes as fast as all of them.
INLINE void add_products(double *totals, const float *row, const coded_column *columns,
                         int block_bits, int64_t first, int64_t end, int has_zeros) {
  const uintptr_t ahead = (uintptr_t)columns[DNN_CODED_COLUMNS - 1].bytes + LEAD_BYTES;
  vec sums[DNN_CODED_COLUMNS] = {0};
  for (int64_t at = first; at < end; at += 2 * LANES) {
    __builtin_prefetch((const void *)(ahead + (uintptr_t)at * DNN_CODED_COLUMNS / 2));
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

void ISA(multiply_codes)(float *y, const float *row, const dnn_codes *codes, int64_t column,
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
