// Turns readings of a device's counter into nanoseconds.
#include "clock.h"

// Drivers older than Level Zero 1.2 give the nanoseconds of a tick even when asked for the ticks in
// a second. No timer is so slow that the two could be confused.
enum { LOWEST_FREQUENCY = 100000 };

// The time of the first reading to be converted. It leaves room for earlier ones.
#define ORIGIN_NS (INT64_C(1) << 60)

lz_clock lz_clock_make(uint64_t resolution, uint32_t valid_bits) {
  lz_clock clock = {.tick_ns = (double)resolution, .mask = UINT64_MAX};
  if (resolution >= LOWEST_FREQUENCY) {
    clock.tick_ns = 1e9 / (double)resolution;
  }
  if (valid_bits < 64) {
    clock.mask = (UINT64_C(1) << valid_bits) - 1;
  }
  return clock;
}

// The number nearest to zero that has these valid bits.
static int64_t sign_extend(uint64_t value, uint64_t mask) {
  if ((value & mask) > mask / 2) {
    return (int64_t)(value | ~mask);
  }
  return (int64_t)(value & mask);
}

uint64_t lz_clock_convert(lz_clock *clock, uint64_t counter, int64_t queued_ns) {
  if (clock->has_reading) {
    const int64_t expected = (int64_t)((double)(queued_ns - clock->queued_ns) / clock->tick_ns);
    const uint64_t surplus = counter - clock->counter - (uint64_t)expected;
    clock->ticks += expected + sign_extend(surplus, clock->mask);
  }
  clock->has_reading = true;
  clock->counter = counter;
  clock->queued_ns = queued_ns;
  return (uint64_t)(ORIGIN_NS + (int64_t)((double)clock->ticks * clock->tick_ns));
}
