// The devices' clock. It keeps real time, unless `kernel_ns` is set: then only kernels move it, by
// that much each, and so does the pause after each execution of lists. That makes times exact.
#include "driver.h"

#include <time.h>

#define SECOND_NS UINT64_C(1000000000)

static uint64_t simulated_now_ns;

uint64_t clock_ns(void) {
  if (control.kernel_ns) {
    return simulated_now_ns;
  }
  struct timespec now = {0};
  (void)clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}

uint64_t clock_next_kernel_ns(void) {
  if (control.slow_at && --control.slow_at == 0) {
    return DRIVER_SLOWDOWN * control.kernel_ns;
  }
  return control.kernel_ns;
}

void clock_advance(uint64_t simulated_ns) {
  simulated_now_ns += simulated_ns;
}

// The specification promises nothing of the bits that are not valid, so they differ each time.
uint64_t clock_counter(uint64_t ns) {
  static uint64_t noise;
  const uint64_t ticks = control.clock_start + ns / SECOND_NS * control.clock_hz +
                         ns % SECOND_NS * control.clock_hz / SECOND_NS;
  if (control.clock_bits >= 64) {
    return ticks;
  }
  return ticks % (UINT64_C(1) << control.clock_bits) | --noise << control.clock_bits;
}

uint64_t clock_resolution(ze_structure_type_t asked_with) {
  if (control.clock_hz == 0) {
    return 0;
  }
  if (asked_with == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2 && !control.old_timer) {
    return control.clock_hz;
  }
  return SECOND_NS / control.clock_hz;
}
