// Decides from noisy timings whether a candidate is as fast as a policy requires.
#include "trial/speed.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

// Two builds of the same code differ by a percent or so for good, through where their memory
// happens to lie. So a candidate must be clearly above the requirement, or clearly below it.
#define CLEARLY 1.02
// From the median deviation to the standard one, and from a mean's error to a median's.
#define DEVIATION_FACTOR 1.4826
#define MEDIAN_FACTOR 1.2533
// Few timings may lie close together by chance.
#define LEAST_DEVIATION_OF_ONE 0.3
#define MOST_DOUBT 25.0

// Of few timings most may be outliers. So the very few say little, and of the few the furthest
// counts.
enum { VERY_FEW = 3, FEW = 7, FEWEST_TIMINGS = 6 };

static int by_value(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// It sorts them.
static double median_of(double *values, size_t count) {
  qsort(values, count, sizeof *values, by_value);
  return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

static double larger(double a, double b) {
  return a > b ? a : b;
}

// The test is made again after each sample, so its bound is wide, and wider for few.
static double doubt_of(double deviation, double count) {
  const double bound = (3.5 + 24 / count) * MEDIAN_FACTOR;
  const double error = bound * larger(deviation, LEAST_DEVIATION_OF_ONE / count);
  const double doubt = error * error / count;
  return doubt < MOST_DOUBT ? doubt : MOST_DOUBT;
}

void timings_add(struct timings *timings, uint64_t incumbent_ns, uint64_t candidate_ns) {
  const double incumbent = larger((double)incumbent_ns, 1);
  timings->speedups[timings->count++ % KEPT_TIMINGS] = incumbent / larger((double)candidate_ns, 1);
  timings->incumbent_ns += incumbent;
  const size_t count = timings->count < KEPT_TIMINGS ? timings->count : KEPT_TIMINGS;
  double values[KEPT_TIMINGS];
  memcpy(values, timings->speedups, count * sizeof *values);
  timings->speedup = median_of(values, count);
  for (size_t i = 0; i < count; i++) {
    values[i] = larger(values[i] / timings->speedup, timings->speedup / values[i]) - 1;
  }
  const double deviation = DEVIATION_FACTOR * median_of(values, count);
  timings->doubt = count <= VERY_FEW
                       ? MOST_DOUBT
                       : doubt_of(count <= FEW ? values[count - 1] : deviation, (double)count);
}

// That the application has spent on it.
static double time_of(const struct timings *kind) {
  const double count = (double)kind->count;
  return kind->incumbent_ns / count * larger((double)kind->calls, count);
}

static bool exceeds(double a, double b, double doubt) {
  const double excess = a / (b * CLEARLY) - 1;
  return excess > 0 && excess * excess > doubt;
}

struct speed speed_of(const struct timings *kinds, size_t count, double required) {
  uint64_t timed = 0;
  double incumbent = 0;
  double candidate = 0;
  for (const struct timings *kind = kinds; kind < kinds + count; kind++) {
    timed += kind->count;
    incumbent += kind->count ? time_of(kind) : 0;
    candidate += kind->count ? time_of(kind) / kind->speedup : 0;
  }
  if (timed < FEWEST_TIMINGS) {
    return (struct speed){SPEED_UNDECIDED, timed ? incumbent / candidate : 0};
  }
  double doubt = 0;
  for (const struct timings *kind = kinds; kind < kinds + count; kind++) {
    const double share =
        kind->count ? time_of(kind) * larger(1 / incumbent, 1 / (kind->speedup * candidate)) : 0;
    doubt += share * share * kind->doubt;
  }
  const double speedup = incumbent / candidate;
  if (exceeds(speedup, required, doubt)) {
    return (struct speed){SPEED_ENOUGH, speedup};
  }
  return (struct speed){exceeds(required, speedup, doubt) ? SPEED_TOO_LOW : SPEED_UNDECIDED,
                        speedup};
}
