// A trial's worker: two runtimes with the plugins in service, one of them with the candidate.
#ifndef JUDGE_BENCH_H
#define JUDGE_BENCH_H

#include "roles.h"

#include <judge/compare.h>

enum { INCUMBENT, CANDIDATE, SIDES };
enum { RIVAL = SIDES }; // a second context on the candidate's side

// The incumbent is known to work, so it is only kept from holding the trial up for ever.
enum { INCUMBENT_GRACE_MS = 600000 };

struct plugin_file {
  int descriptor;
  struct wire_load load;
  struct plugin_file *next;
};

// One thread uses it, for as long as the process lasts.
struct bench {
  struct served *served;
  struct arena arena;
  tn_context *contexts[SIDES + 1];
  tn_graph *models[CALL_SLOT + 1][SIDES];
  struct plugin_file *files; // in the order of their loading
  const struct plugin_file *candidate;
  uint32_t samples;
};

static inline tn_runtime *runtime_at(const struct bench *bench, int side) {
  return tn_context_runtime(bench->contexts[side]);
}

// Tells the application that a stage begins, which may take that much longer than its timeout.
void begin_stage(const struct bench *bench, const char *activity, uint64_t grace_ms);

// Loads into a runtime what that side has.
tn_status load_side(const struct plugin_file *file, tn_runtime *runtime, int side);

// new_ops.c
tn_status judge_new_ops(struct bench *bench, struct wire_finding *finding);

#endif
