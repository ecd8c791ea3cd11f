// Work that reduces a row or a window: softmax, layer normalisation and pooling.
#include "vector/curves.h"

#include <math.h>

float ISA(softmax)(float *y, const float *x, float scale, const float *mask, int64_t count) {
  const int64_t whole = count - count % LANES;
  const int64_t left = count - whole;
  vec most = vec_set(-INFINITY);
  vec last = most; // the partial vector stays in a register, as its stores do not forward
  if (left) {
    float scaled[LANES];
    vec_store(scaled, vec_fma(vec_read(x + whole, left), vec_set(scale),
                              mask ? vec_read(mask + whole, left) : vec_set(0)));
    most = last = vec_load_part(scaled, left, -INFINITY);
  }
  for (int64_t i = 0; i < whole; i += LANES) {
    const vec z = vec_fma(vec_load(x + i), vec_set(scale), mask ? vec_load(mask + i) : vec_set(0));
    vec_store(y + i, z);
    most = vec_max(most, z);
  }
  most = vec_set(vec_largest(most));
  vec sum = vec_set(0);
  for (int64_t i = 0; i < whole; i += LANES) {
    const vec power = exp_of_negative(vec_load(y + i) - most);
    vec_store(y + i, power);
    sum += power;
  }
  if (left) {
    last = exp_of_negative(last - most);
    sum += last;
  }
  const float total = vec_sum(sum);
  const vec factor = vec_set(1 / total);
  for (int64_t i = 0; i < whole; i += LANES) {
    vec_store(y + i, vec_load(y + i) * factor);
  }
  if (left) {
    vec_store_part(y + whole, last * factor, left);
  }
  return total;
}

// The largest comes off before the logarithm does, which would be lost beside a large one.
void ISA(log_softmax)(float *y, const float *x, int64_t count) {
  const int64_t whole = count - count % LANES;
  const vec last =
      count > whole ? vec_load_part(x + whole, count - whole, -INFINITY) : vec_set(-INFINITY);
  vec most = last;
  for (int64_t i = 0; i < whole; i += LANES) {
    most = vec_max(most, vec_load(x + i));
  }
  most = vec_set(vec_largest(most));
  vec sum = exp_of_negative(last - most);
  for (int64_t i = 0; i < whole; i += LANES) {
    sum += exp_of_negative(vec_load(x + i) - most);
  }
  const vec logarithm = vec_set(logf(vec_sum(sum)));
  for (int64_t i = 0; i < count; i += LANES) {
    vec_write(y + i, (vec_read(x + i, count - i) - most) - logarithm, count - i);
  }
}

void ISA(log_softmax_down)(float *y, const float *x, int64_t rows, int64_t stride, int64_t left) {
  const int64_t end = rows * stride;
  vec most = vec_set(-INFINITY);
  for (int64_t at = 0; at < end; at += stride) {
    most = vec_max(most, vec_read(x + at, left));
  }
  vec sum = vec_set(0);
  for (int64_t at = 0; at < end; at += stride) {
    sum += exp_of_negative(vec_read(x + at, left) - most);
  }
  float logarithms[LANES];
  vec_store(logarithms, sum);
  for (int i = 0; i < LANES; i++) {
    logarithms[i] = logf(logarithms[i]);
  }
  for (int64_t at = 0; at < end; at += stride) {
    vec_write(y + at, (vec_read(x + at, left) - most) - vec_load(logarithms), left);
  }
}

// The sum of x - center, or of its square.
INLINE float sum_around(const float *x, int64_t count, float center, int squared) {
  vec sums[4] = {vec_set(0), vec_set(0), vec_set(0), vec_set(0)};
  int64_t i = 0;
  for (; i + 4 * LANES <= count; i += 4 * LANES) {
    UNROLLED for (int j = 0; j < 4; j++) {
      const vec offset = vec_load(x + i + j * LANES) - vec_set(center);
      sums[j] = squared ? vec_fma(offset, offset, sums[j]) : sums[j] + offset;
    }
  }
  for (; i < count; i += LANES) {
    const vec value =
        count - i >= LANES ? vec_load(x + i) : vec_load_part(x + i, count - i, center);
    const vec offset = value - vec_set(center);
    sums[0] = squared ? vec_fma(offset, offset, sums[0]) : sums[0] + offset;
  }
  return vec_sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

void ISA(normalize)(float *y, const float *x, const float *scale, const float *bias, int64_t step,
                    float epsilon, int64_t count) {
  // Summing around the first element keeps the mean of a level row exact.
  const float mean = x[0] + sum_around(x, count, x[0], 0) / (float)count;
  const float variance = sum_around(x, count, mean, 1) / (float)count;
  const vec factor = vec_set(1 / sqrtf(variance + epsilon));
  for (int64_t i = 0; i < count; i += LANES) {
    const int64_t left = count - i;
    const vec normal = (vec_read(x + i, left) - vec_set(mean)) * factor;
    const vec shift = bias ? vec_read_steps(bias, step, i, left) : vec_set(0);
    vec_write(y + i, vec_fma(normal, vec_read_steps(scale, step, i, left), shift), left);
  }
}

INLINE void pool_vectors(float *y, const dnn_pool_window *window, int64_t channel, int vectors,
                         int64_t left, int average) {
  vec results[4];
  UNROLLED for (int j = 0; j < vectors; j++) {
    results[j] = vec_set(average ? 0 : -INFINITY);
  }
  for (int64_t row = 0; row < window->rows; row++) {
    const float *x = window->x + row * window->row_stride + channel;
    for (int64_t column = 0; column < window->columns; column++, x += window->column_stride) {
      UNROLLED for (int j = 0; j < vectors; j++) {
        const vec value = vec_read(x + j * LANES, left);
        results[j] =
            average ? results[j] + value : vec_if_nan(value, value, vec_max(value, results[j]));
      }
    }
  }
  UNROLLED for (int j = 0; j < vectors; j++) {
    vec_write(y + channel + j * LANES, average ? results[j] / vec_set(window->divisor) : results[j],
              left);
  }
}

INLINE void pool_channels(float *y, const dnn_pool_window *window, int average) {
  int64_t channel = 0;
  for (; channel + 4 * LANES <= window->channels; channel += 4 * LANES) {
    pool_vectors(y, window, channel, 4, LANES, average);
  }
  for (; channel < window->channels; channel += LANES) {
    pool_vectors(y, window, channel, 1, window->channels - channel, average);
  }
}

void ISA(pool)(float *y, const dnn_pool_window *window) {
  if (window->divisor != 0) {
    pool_channels(y, window, 1);
  } else {
    pool_channels(y, window, 0);
  }
}
