// Work that reduces a row or a window: softmax, layer normalisation and pooling.
#include "vector/activations.h"

#include <math.h>
#include <stddef.h>
#include <string.h>

// A lane adds this many terms in float32, and the sums of such runs are added in double precision.
enum { RUN = 128 };

INLINE int64_t end_of_run(int64_t start, int64_t step, int64_t end) {
  return end - start > RUN * step ? start + RUN * step : end;
}

// The sum of e^(x - most), over whole vectors. The powers go to y, unless that is null.
INLINE double sum_powers(float *y, const float *x, vec most, int64_t count) {
  double total = 0;
  for (int64_t i = 0; i < count;) {
    vec sum = vec_set(0);
    for (const int64_t end = end_of_run(i, LANES, count); i < end; i += LANES) {
      const vec power = exp_of_negative(vec_load(x + i) - most);
      if (y) {
        vec_store(y + i, power);
      }
      sum += power;
    }
    total += vec_sum(sum);
  }
  return total;
}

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
  double sum = sum_powers(y, y, most, whole);
  if (left) {
    last = exp_of_negative(last - most);
    sum += vec_sum(last);
  }
  const float total = (float)sum;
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
  const double sum = sum_powers(NULL, x, most, whole) + vec_sum(exp_of_negative(last - most));
  const vec logarithm = vec_set(logf((float)sum));
  for (int64_t i = 0; i < count; i += LANES) {
    vec_write(y + i, (vec_read(x + i, count - i) - most) - logarithm, count - i);
  }
}

// The sum of e^(x - most) down each lane. The powers go to y, unless that is null.
INLINE vec sum_powers_down(float *y, const float *x, vec most, int64_t end, int64_t stride,
                           int64_t left) {
  double totals[LANES] = {0};
  for (int64_t at = 0; at < end;) {
    vec sum = vec_set(0);
    for (const int64_t run_end = end_of_run(at, stride, end); at < run_end; at += stride) {
      const vec power = exp_of_negative(vec_read(x + at, left) - most);
      if (y) {
        vec_write(y + at, power, left);
      }
      sum += power;
    }
    for (int lane = 0; lane < LANES; lane++) {
      totals[lane] += sum[lane];
    }
  }
  vec result = vec_set(0);
  for (int lane = 0; lane < LANES; lane++) {
    result[lane] = (float)totals[lane];
  }
  return result;
}

void ISA(softmax_down)(float *y, const float *x, int64_t rows, int64_t stride, int64_t left,
                       int logarithmic) {
  const int64_t end = rows * stride;
  vec most = vec_set(-INFINITY);
  for (int64_t at = 0; at < end; at += stride) {
    most = vec_max(most, vec_read(x + at, left));
  }
  if (!logarithmic) {
    const vec factor = vec_set(1) / sum_powers_down(y, x, most, end, stride, left);
    for (int64_t at = 0; at < end; at += stride) {
      vec_write(y + at, vec_read(y + at, left) * factor, left);
    }
    return;
  }
  vec logarithm = sum_powers_down(NULL, x, most, end, stride, left);
  for (int lane = 0; lane < LANES; lane++) {
    logarithm[lane] = logf(logarithm[lane]);
  }
  for (int64_t at = 0; at < end; at += stride) {
    vec_write(y + at, (vec_read(x + at, left) - most) - logarithm, left);
  }
}

// The sum of x - center, or of its square.
INLINE float sum_run_around(const float *x, int64_t count, float center, int squared) {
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

INLINE double mean_around(const float *x, int64_t count, float center, int squared) {
  double total = 0;
  for (int64_t i = 0; i < count; i += 4 * LANES * RUN) {
    total += sum_run_around(x + i, end_of_run(i, 4 * LANES, count) - i, center, squared);
  }
  return total / (double)count;
}

// For a row whose squares leave float32's range.
static void normalize_in_double(float *y, const float *x, const float *scale, const float *bias,
                                int64_t step, float epsilon, int64_t count) {
  const double mean = ISA(sum)(x, count) / (double)count;
  double squares = 0;
  for (int64_t i = 0; i < count; i++) {
    squares += (x[i] - mean) * (x[i] - mean);
  }
  const double factor = 1 / sqrt(squares / (double)count + epsilon);
  for (int64_t i = 0; i < count; i++) {
    y[i] = (float)((x[i] - mean) * factor * scale[i * step] + (bias ? bias[i * step] : 0));
  }
}

void ISA(normalize)(float *y, const float *x, const float *scale, const float *bias, int64_t step,
                    float epsilon, int64_t count) {
  // Summing around the first element keeps the mean of a level row exact.
  const double mean = x[0] + mean_around(x, count, x[0], 0);
  // What rounding the mean loses matters where it is far larger than the spread.
  const float center = (float)mean;
  const float rest = (float)(mean - center);
  const float variance = (float)mean_around(x, count, center, 1) - rest * rest + epsilon;
  if (!(variance > 1e-30F && variance < 1e30F)) {
    normalize_in_double(y, x, scale, bias, step, epsilon, count);
    return;
  }
  const vec factor = vec_set(1 / sqrtf(variance));
  const vec correction = vec_set(-rest) * factor;
  for (int64_t i = 0; i < count; i += LANES) {
    const int64_t left = count - i;
    const vec normal = vec_fma(vec_read(x + i, left) - vec_set(center), factor, correction);
    const vec shift = bias ? vec_read_steps(bias, step, i, left) : vec_set(0);
    vec_write(y + i, vec_fma(normal, vec_read_steps(scale, step, i, left), shift), left);
  }
}

void ISA(normalize_rms)(float *y, const float *x, const float *scale, float epsilon,
                        int64_t count) {
  const double mean = mean_around(x, count, 0, 1) + epsilon;
  if (mean > 1e-30 && mean < 1e30) {
    const vec factor = vec_set((float)(1 / sqrt(mean)));
    for (int64_t i = 0; i < count; i += LANES) {
      vec_write(y + i, vec_read(x + i, count - i) * factor * vec_read(scale + i, count - i),
                count - i);
    }
    return;
  }
  double squares = 0; // which leave float32's range
  for (int64_t i = 0; i < count; i++) {
    squares += (double)x[i] * x[i];
  }
  const double factor = 1 / sqrt(squares / (double)count + epsilon);
  for (int64_t i = 0; i < count; i++) {
    y[i] = (float)(x[i] * factor * scale[i]);
  }
}

INLINE void pool_vectors(float *y, const dnn_pool_window *window, int64_t channel, int vectors,
                         int64_t left, int average) {
  vec results[4];
  UNROLLED for (int j = 0; j < vectors; j++) {
    results[j] = vec_set(average ? 0 : -INFINITY);
  }
  for (int64_t row = 0; row < window->rows; row++) {
    const float *x = (const float *)window->x + row * window->row_stride + channel;
    for (int64_t column = 0; column < window->columns; column++, x += window->column_stride) {
      UNROLLED for (int j = 0; j < vectors; j++) {
        const vec value = vec_read(x + j * LANES, left);
        results[j] = average ? results[j] + value : larger(value, results[j]);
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

typedef uint8_t vec_bytes __attribute__((vector_size(sizeof(vec))));

INLINE void pool_some_bytes(uint8_t *y, const dnn_pool_window *window, int64_t channel,
                            size_t count) {
  vec_bytes most = {0};
  for (int64_t row = 0; row < window->rows; row++) {
    const uint8_t *x = (const uint8_t *)window->x + row * window->row_stride + channel;
    for (int64_t column = 0; column < window->columns; column++, x += window->column_stride) {
      vec_bytes value = {0};
      memcpy(&value, x, count);
      const vec_bytes is_more = (vec_bytes)(value > most);
      most = (value & is_more) | (most & ~is_more);
    }
  }
  memcpy(y + channel, &most, count);
}

void ISA(pool_bytes)(uint8_t *y, const dnn_pool_window *window) {
  const int64_t width = sizeof(vec_bytes);
  int64_t channel = 0;
  for (; channel + width <= window->channels; channel += width) {
    pool_some_bytes(y, window, channel, sizeof(vec_bytes));
  }
  if (channel < window->channels) {
    pool_some_bytes(y, window, channel, (size_t)(window->channels - channel));
  }
}
