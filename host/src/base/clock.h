// The system's own clock, for waits. The platform's may be one that a test has stopped.
#ifndef BASE_CLOCK_H
#define BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)

static inline uint64_t clock_ns(void) {
  struct timespec time;
  (void)clock_gettime(CLOCK_MONOTONIC, &time);
  return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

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
