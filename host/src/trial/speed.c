// Decides from noisy timings whether a candidate is as fast as a policy requires.
#include "trial/speed.h"

#include <stdbool.h>

#define CLEARLY 1.02

// Noise would put so many in a row on one side once in 65,536 times.
enum { FEWEST_TIMINGS = 6, UNANIMOUS_TIMINGS = 16 };

static void margin_add(struct margin *margin, uint64_t count, double difference) {
  const double deviation = difference - margin->mean;
  margin->mean += deviation / (double)count;
  margin->squares += deviation * (difference - margin->mean);
  margin->positive += difference > 0;
}

void speed_add(struct speed *speed, uint64_t incumbent_ns, uint64_t candidate_ns) {
  const double incumbent = (double)incumbent_ns;
  const double allowed = speed->required * (double)candidate_ns;
  speed->count++;
  speed->incumbent_ns += incumbent;
  speed->candidate_ns += (double)candidate_ns;
  margin_add(&speed->above, speed->count, incumbent - allowed * CLEARLY);
  margin_add(&speed->below, speed->count, allowed / CLEARLY - incumbent);
}

// Student's test. It is made again after each sample, so its bound is wide, and wider for few.
static bool is_positive(const struct margin *margin, uint64_t count) {
  if (count < FEWEST_TIMINGS || margin->mean <= 0) {
    return false;
  }
  const double n = (double)count;
  const double bound = 4 + 24 / (n - 1);
  return (count >= UNANIMOUS_TIMINGS && margin->positive == count) ||
         margin->mean * margin->mean * n * (n - 1) > bound * bound * margin->squares;
}

enum speed_verdict speed_verdict(const struct speed *speed) {
  if (is_positive(&speed->above, speed->count)) {
    return SPEED_ENOUGH;
  }
  return is_positive(&speed->below, speed->count) ? SPEED_TOO_LOW : SPEED_UNDECIDED;
}

double speed_ratio(const struct speed *speed) {
  return speed->candidate_ns > 0 ? speed->incumbent_ns / speed->candidate_ns : 0;
}
