// One way of timing, for Tenon's programs and for the peers', in C and C++.
#ifndef TESTS_BENCH_TIMING_H
#define TESTS_BENCH_TIMING_H

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifndef BATCH_CALLS
#define BATCH_CALLS 20000
#endif
enum { BATCHES = 101 };

__attribute__((noreturn)) static inline void give_up(const char *reason) {
  (void)fprintf(stderr, "bench: %s\n", reason);
  exit(1);
}

static inline double now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static inline int by_time(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static inline double median_of(double *times, size_t count) {
  qsort(times, count, sizeof *times, by_time);
  return times[count / 2];
}

// Sets `result` to the nanoseconds that a statement takes, in the median batch.
#define TIME_CALLS(result, ...)                                                                    \
  do {                                                                                             \
    double times[BATCHES];                                                                         \
    for (int batch = 0; batch < BATCHES; batch++) {                                                \
      const double start = now_ns();                                                               \
      for (int call = 0; call < BATCH_CALLS; call++) {                                             \
        __VA_ARGS__;                                                                               \
      }                                                                                            \
      times[batch] = (now_ns() - start) / (double)BATCH_CALLS;                                     \
    }                                                                                              \
    (result) = median_of(times, BATCHES);                                                          \
  } while (0)

// Every call adds 1.5 to 2.25.
#define FIRST_TERM 1.5F
#define SECOND_TERM 2.25F

static inline void check_sum(float sum) {
  if (sum != FIRST_TERM + SECOND_TERM) {
    give_up("the sum is wrong");
  }
}

#endif
