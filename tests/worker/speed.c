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

// How many of so many trials come to each verdict. Its samples are of two very different sizes.
static void hold_trials(double required, double speedup, int counts[3]) {
  for (int trial = 0; trial < 300; trial++) {
    struct speed speed = {.required = required};
    for (int i = 0; i < 3000 && speed_verdict(&speed) == SPEED_UNDECIDED; i++) {
      const double ns = random_share() < 0.5 ? 1e4 : 1e6;
      speed_add(&speed, with_noise(ns), with_noise(ns / speedup));
    }
    counts[speed_verdict(&speed)]++;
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
  cr_assert_eq(slower[SPEED_TOO_LOW], 300);
}

Test(speed, a_gain_on_small_calls_does_not_make_up_for_a_loss_on_large_ones) {
  struct speed speed = {.required = 1};
  for (int i = 0; i < 400; i++) {
    speed_add(&speed, i % 4 ? 3000 : 1000000, i % 4 ? 1000 : 1500000);
    cr_assert_neq(speed_verdict(&speed), SPEED_ENOUGH);
  }
  cr_assert_eq(speed_verdict(&speed), SPEED_TOO_LOW);
}
