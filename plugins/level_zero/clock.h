// A device's counter of ticks, which wraps around, as a clock in nanoseconds that does not.
#ifndef LEVEL_ZERO_CLOCK_H
#define LEVEL_ZERO_CLOCK_H

#include <stdbool.h>
#include <stdint.h>

// A counter of 36 bits at 19.2 MHz comes round in an hour, and a stream may be idle for longer. So
// the host's clock says how many rounds lie between two readings, and the counter says the rest.
// That is exact while the readings' delays in their queues differ by less than half a round.
typedef struct lz_clock {
  double tick_ns;
  uint64_t mask; // of the counter's valid bits
  bool has_reading;
  // The reading that was converted last, which need not be the latest.
  uint64_t counter;
  int64_t ticks; // since the first that was converted
  int64_t queued_ns;
} lz_clock;

// Takes the device's `timerResolution`, in either unit, and `timestampValidBits`. Neither may be 0.
lz_clock lz_clock_make(uint64_t resolution, uint32_t valid_bits);
// The time of a reading that was queued at `queued_ns` by the host's clock. They may come in any
// order, from one thread at a time.
uint64_t lz_clock_convert(lz_clock *clock, uint64_t counter, int64_t queued_ns);

#endif
