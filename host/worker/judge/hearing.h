// The hearing of one sample, and its parts. Each gives TN_DECLINED once there is a finding.
#ifndef JUDGE_HEARING_H
#define JUDGE_HEARING_H

#include "judge/replay.h"

struct hearing {
  struct bench *bench;
  const struct wire_sample *sample;
  struct wire_finding *finding;
  struct replay sides[SIDES];
  bool has_run_plugin[SIDES]; // the candidate, or the plugin whose name it has
  bool is_judged_by_steps;    // see steps.c
  uint64_t grace_ms;
  int side; // whose turn it is
};

tn_status hearing_conclude(const struct hearing *hearing, uint32_t found, const char *what,
                           const char *why);
// A failure is that of the side whose turn it is.
tn_status hearing_check(const struct hearing *hearing, tn_status status);
void hearing_take_turn(struct hearing *hearing, int side);

// `how` begins the reason if they differ.
tn_status hearing_compare_tensors(const struct hearing *hearing, const char *how, const char *what,
                                  uint32_t index, tn_tensor *wanted, tn_tensor *got,
                                  tolerance allowed);
tn_status hearing_compare(struct hearing *hearing, const char *how, const struct replay *wanted,
                          const struct replay *got);

// habits.c. After the candidate's first run, which has agreed.
tn_status judge_habits(struct hearing *hearing);

// steps.c
bool is_quantized(const struct replay *replay);
tn_observer step_judge(struct hearing *hearing);

#endif
