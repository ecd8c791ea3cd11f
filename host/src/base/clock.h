// The system's own clock, for waits. The platform's may be one that a test has stopped.
#ifndef BASE_CLOCK_H
#define BASE_CLOCK_H

#include <monotonic.h>

static inline struct timespec clock_span(uint64_t ns) {
  return (struct timespec){(time_t)(ns / SECOND), (long)(ns % SECOND)};
}

// One pause in a wait that began at `start`. They grow, so that a long wait costs next to nothing.
static inline void clock_back_off(uint64_t start) {
  const uint64_t pause = 20 * MICROSECOND + (clock_ns() - start) / 8;
  const struct timespec span = clock_span(pause < 20 * MILLISECOND ? pause : 20 * MILLISECOND);
  (void)nanosleep(&span, NULL);
}

#endif
