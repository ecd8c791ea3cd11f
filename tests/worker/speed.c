// The rule that decides on speed, on made-up timings.
#include "trial/speed.h"

#include <criterion/criterion.h>

static double random_share(void) {
  static uint64_t state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  return (double)(state >> 11) * 0x1p-53;
}

// Up to a fifth longer, and now and then several times as long.
static uint64_t with_noise(double ns) {
  return (uint64_t)(ns * (1 + 0.2 * random_share()) * (random_share() < 0.05 ? 4 : 1));
}

static struct timings kinds[2];

static enum speed_verdict verdict(double required) {
  return speed_of(kinds, 2, required).verdict;
}

// How many of so many trials come to each verdict. Its samples are of two very different sizes.
static void hold_trials(double required, double speedup, int counts[3]) {
  for (int trial = 0; trial < 300; trial++) {
    kinds[0] = kinds[1] = (struct timings){0};
    for (int i = 0; i < 1200 && verdict(required) == SPEED_UNDECIDED; i++) {
      const int kind = random_share() < 0.5;
      const double ns = kind ? 1e4 : 1e6;
      timings_add(&kinds[kind], with_noise(ns), with_noise(ns / speedup));
    }
    counts[verdict(required)]++;
  }
}

Test(speed, noise_alone_neither_promotes_nor_rejects) {
  int counts[3] = {0};
  hold_trials(1, 1, counts);
  cr_assert_eq(counts[SPEED_UNDECIDED], 300, "%d promoted", counts[SPEED_ENOUGH]);
}

Test(speed, a_real_difference_shows_through_it) {
  int faster[3] = {0};
  int slower[3] = {0};
  hold_trials(1, 1.3, faster);
  hold_trials(1, 1 / 1.3, slower);
  cr_assert_eq(faster[SPEED_ENOUGH], 300);
  cr_assert_eq(slower[SPEED_TOO_LOW], 300, "%d undecided", slower[SPEED_UNDECIDED]);
}

Test(speed, an_equal_build_passes_the_default_through_it) {
  int counts[3] = {0};
  hold_trials(0.95, 1, counts);
  cr_assert_eq(counts[SPEED_ENOUGH], 300, "%d rejected", counts[SPEED_TOO_LOW]);
}

Test(speed, a_kind_weighs_by_the_applications_time_and_not_by_its_samples) {
  kinds[0].calls = 100000;
  kinds[1].calls = 5000;
  for (int i = 0; i < 400; i++) {
    const bool is_large = i % 40 == 0;
    timings_add(&kinds[is_large], is_large ? 1000000 : 30000, is_large ? 3000000 : 1000);
    cr_assert_neq(verdict(1), SPEED_ENOUGH);
  }
  cr_assert_eq(verdict(1), SPEED_TOO_LOW);
  cr_assert_float_eq(speed_of(kinds, 2, 1).speedup, 8 / 15.1, 1e-6);
}
