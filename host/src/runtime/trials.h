// A runtime's trials.
#ifndef RUNTIME_TRIALS_H
#define RUNTIME_TRIALS_H

#include "runtime/install.h"
#include "trial/trial.h"

// The `admit_data` of an install whose `admit` is put_on_trial.
struct summons {
  tn_runtime *runtime;
  const tn_trial_policy *policy;
  int news;    // as in a trial, and the caller's
  uint64_t id; // of the trial that it came to
};

tn_status put_on_trial(const struct image *image, struct install *request);

// With a reference, or null if it has been ended.
struct trial *trial_find(tn_runtime *runtime, uint64_t id);
void trials_end(tn_runtime *runtime);

#endif
