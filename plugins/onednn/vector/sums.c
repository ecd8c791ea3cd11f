// Sums in double precision, which stay right at any length. The compiler vectorises the plain
// loops.
#include "vector/vec.h"

#include <math.h>
#include <string.h>

typedef double wide __attribute__((vector_size(sizeof(vec))));
typedef float half_vec __attribute__((vector_size(sizeof(vec) / 2)));

INLINE void add_halves(wide *sums, vec x) {
  half_vec halves[2];
  memcpy(halves, &x, sizeof x);
  sums[0] += __builtin_convertvector(halves[0], wide);
  sums[1] += __builtin_convertvector(halves[1], wide);
}

double ISA(sum)(const float *x, int64_t count) {
  wide sums[4] = {{0}};
  int64_t i = 0;
  for (; i + 2 * LANES <= count; i += 2 * LANES) {
    add_halves(sums, vec_load(x + i));
    add_halves(sums + 2, vec_load(x + i + LANES));
  }
  for (; i < count; i += LANES) {
    add_halves(sums, vec_read(x + i, count - i));
  }
  const wide all = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  double total = 0;
  UNROLLED for (int lane = 0; lane < LANES / 2; lane += 2) {
    total += all[lane] + all[lane + 1];
  }
  return total;
}

void ISA(add_rows)(double *restrict totals, const float *restrict x, int64_t rows, int64_t stride,
                   int64_t columns) {
  enum { GROUP = 8 }; // rows that are added in registers
  const int64_t whole = columns - columns % LANES;
  for (int64_t first = 0; first < rows; first += GROUP) {
    const int64_t end = first + GROUP < rows ? first + GROUP : rows;
    for (int64_t i = 0; i < whole; i += LANES) {
      wide sums[2];
      memcpy(&sums[0], totals + i, sizeof(wide));
      memcpy(&sums[1], totals + i + LANES / 2, sizeof(wide));
      for (int64_t row = first; row < end; row++) {
        add_halves(sums, vec_load(x + row * stride + i));
      }
      memcpy(totals + i, &sums[0], sizeof(wide));
      memcpy(totals + i + LANES / 2, &sums[1], sizeof(wide));
    }
    for (int64_t row = first; row < end; row++) {
      for (int64_t i = whole; i < columns; i++) {
        totals[i] += x[row * stride + i];
      }
    }
  }
}

void ISA(local_response)(float *restrict y, const float *restrict x,
                         const dnn_neighbours *neighbours, int64_t count) {
  double sums[DNN_STRIP];
  for (int64_t i = 0; i < count; i++) {
    sums[i] = 0;
  }
  for (int64_t row = 0; row < neighbours->count; row++) {
    const float *restrict other = neighbours->first + row * neighbours->stride;
    for (int64_t i = 0; i < count; i++) {
      sums[i] += (double)other[i] * other[i];
    }
  }
  const double bias = neighbours->bias;
  const double alpha = neighbours->alpha;
  if (neighbours->beta != 0.75) {
    for (int64_t i = 0; i < count; i++) {
      y[i] = (float)(x[i] / pow(bias + alpha * sums[i], neighbours->beta));
    }
    return;
  }
  // The default, which nearly every model has.
  for (int64_t i = 0; i < count; i++) {
    const double root = sqrt(bias + alpha * sums[i]);
    y[i] = (float)(x[i] / (root * sqrt(root)));
  }
}
