// The arithmetic of the device's clock, over spans that no test could wait for.
#include "level_zero/clock.h"

#include <criterion/criterion.h>

#define SECOND INT64_C(1000000000)

// A tick of 80 ns, and a round of 343.6 s.
enum { HERTZ = 12500000, BITS = 32 };

// The time of a reading since one at 0 s, when they were queued `queued` seconds apart.
static int64_t measured(uint32_t bits, int64_t taken, int64_t queued) {
  const uint64_t start = UINT64_MAX - 5;
  lz_clock clock = lz_clock_make(HERTZ, bits);
  const uint64_t first = lz_clock_convert(&clock, start & clock.mask, 0);
  const uint64_t counter = (start + (uint64_t)(taken * HERTZ)) & clock.mask;
  return (int64_t)(lz_clock_convert(&clock, counter, queued * SECOND) - first);
}

Test(clock, it_goes_on_where_the_counter_wraps_around) {
  cr_assert_eq(measured(BITS, 170, 0), 170 * SECOND);
  cr_assert_eq(measured(64, 170, 0), 170 * SECOND);
}

Test(clock, a_reading_may_be_converted_after_a_later_one) {
  cr_assert_eq(measured(BITS, -170, 0), -170 * SECOND);
  cr_assert_eq(measured(BITS, -5000, -5001), -5000 * SECOND);
}

Test(clock, the_rounds_of_an_idle_day_are_counted) {
  cr_assert_eq(measured(BITS, 86400, 86400 - 100), 86400 * SECOND);
  cr_assert_eq(measured(BITS, 86400, 86400 + 100), 86400 * SECOND);
}
