// The largest and the smallest of many elements.
#include "vector/activations.h"

INLINE vec read_or(const float *x, int64_t left, float rest) {
  return left >= LANES ? vec_load(x) : vec_load_part(x, left, rest);
}

int ISA(widen_range)(float *range, const float *x, int64_t count) {
  vec low[2] = {vec_set(range[0]), vec_set(range[0])};
  vec high[2] = {vec_set(range[1]), vec_set(range[1])};
  vec nan = vec_set(0);
  int64_t i = 0;
  for (; i + 2 * LANES <= count; i += 2 * LANES) {
    UNROLLED for (int j = 0; j < 2; j++) {
      const vec value = vec_load(x + i + j * LANES);
      low[j] = vec_min(value, low[j]);
      high[j] = vec_max(value, high[j]);
      nan = vec_if_nan(value, vec_set(1), nan);
    }
  }
  for (; i < count; i += LANES) {
    const vec value = read_or(x + i, count - i, x[i]);
    low[0] = vec_min(value, low[0]);
    high[0] = vec_max(value, high[0]);
    nan = vec_if_nan(value, vec_set(1), nan);
  }
  range[0] = -vec_largest(-vec_min(low[0], low[1]));
  range[1] = vec_largest(vec_max(high[0], high[1]));
  return vec_count_at_least(nan, vec_set(1)) != 0;
}

void ISA(largest_of_rows)(float *results, const float *x, int64_t rows, int64_t stride,
                          int64_t columns, float sign) {
  for (int64_t row = 0; row < rows; row++, x += stride) {
    for (int64_t i = 0; i < columns; i += LANES) {
      const int64_t left = columns - i;
      vec_write(results + i, larger(vec_read(x + i, left) * sign, vec_read(results + i, left)),
                left);
    }
  }
}
