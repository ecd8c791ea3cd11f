// Integer arithmetic for sizes and positions.
#ifndef TENON_SDK_SIZES_H
#define TENON_SDK_SIZES_H

#include <stdint.h>

static inline int64_t tn_min(int64_t a, int64_t b) {
  return a < b ? a : b;
}

static inline int64_t tn_max(int64_t a, int64_t b) {
  return a > b ? a : b;
}

// If the bounds cross, `high` wins.
static inline int64_t tn_clamp(int64_t value, int64_t low, int64_t high) {
  return tn_min(tn_max(value, low), high);
}

// How many units hold `count`, which is not negative. It cannot overflow. The unit is positive.
static inline int64_t tn_divide_up(int64_t count, int64_t unit) {
  return count / unit + (count % unit != 0);
}

// The same, as a multiple of the unit, which must fit in 64 bits.
static inline int64_t tn_round_up(int64_t count, int64_t unit) {
  return tn_divide_up(count, unit) * unit;
}

#endif
