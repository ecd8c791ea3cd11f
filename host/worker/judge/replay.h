// One side's runs of a sample.
#ifndef JUDGE_REPLAY_H
#define JUDGE_REPLAY_H

#include "judge/bench.h"

// It has a scope of its side's context open, which owns its tensors. It has its own copy of the
// inputs, so that neither side sees what the other writes.
struct replay {
  struct bench *bench;
  tn_context *context; // null unless it is open
  tn_graph *graph;
  tn_list *nodes;
  bool is_call;
  tn_variables *variables; // if the graph has any
  tn_tensor **inputs;      // by the graph's inputs
  tn_tensor **given;       // the same, as the call or the run takes them
  tn_tensor **outputs;     // of the last run that kept them
  tn_tensor *in_place;     // the input that a call is given as its first output; or null
  uint32_t input_count, given_count, output_count;
};

// Close it after a failure too.
tn_status replay_open(struct replay *replay, struct bench *bench, int side,
                      const struct wire_sample *sample);
void replay_close(struct replay *replay);

// Runs it that often, and says how long one run took. The last run's outputs are kept.
tn_status replay_run(struct replay *replay, uint32_t repeats, uint64_t *out_ns);

// How close to this side's output the other's must come.
tolerance replay_tolerance(const struct replay *replay, const struct wire_sample *sample,
                           tn_dtype output);
tolerance replay_tolerance_of_op(const struct replay *replay, const char *op);

// sample.c and case.c
tn_status judge_sample(struct bench *bench, const struct wire_sample *sample,
                       struct wire_finding *finding);
tn_status write_sample(struct bench *bench, const struct wire_sample *sample, uint32_t output,
                       const char *folder);

#endif
