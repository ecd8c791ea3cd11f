// Decides from noisy timings whether a candidate is as fast as a policy requires.
#ifndef TRIAL_SPEED_H
#define TRIAL_SPEED_H

#include <stddef.h>
#include <stdint.h>

enum { KEPT_TIMINGS = 511 };

// Those of one kind of work.
struct timings {
  uint64_t calls; // that the application has made, sampled or not
  uint64_t count;
  double incumbent_ns;           // in all
  double speedup;                // the median
  double doubt;                  // the square of the share by which that may be off
  double speedups[KEPT_TIMINGS]; // the latest
};

enum speed_verdict { SPEED_UNDECIDED, SPEED_ENOUGH, SPEED_TOO_LOW };

struct speed {
  enum speed_verdict verdict;
  double speedup; // 0 without a timing
};

void timings_add(struct timings *timings, uint64_t incumbent_ns, uint64_t candidate_ns);
// Each kind weighs as much as the application spends on it, however often it was sampled.
struct speed speed_of(const struct timings *kinds, size_t count, double required);

#endif
