// Decides from noisy timings whether a candidate is as fast as a policy requires.
#ifndef TRIAL_SPEED_H
#define TRIAL_SPEED_H

#include <stdint.h>

// Running sums of one difference in time, by sample.
struct margin {
  double mean, squares; // of the deviations from the mean
  uint64_t positive;
};

// Differences of times, and not ratios, so that a sample weighs as much as it lasts. Two builds of
// the same code differ by a percent or so for good, through where their memory happens to lie. So a
// candidate must be clearly above the requirement to pass, and clearly below it to fail.
struct speed {
  double required;
  uint64_t count;
  double incumbent_ns, candidate_ns;
  struct margin above, below;
};

enum speed_verdict { SPEED_UNDECIDED, SPEED_ENOUGH, SPEED_TOO_LOW };

void speed_add(struct speed *speed, uint64_t incumbent_ns, uint64_t candidate_ns);
enum speed_verdict speed_verdict(const struct speed *speed);
// 0 without a timing.
double speed_ratio(const struct speed *speed);

#endif
