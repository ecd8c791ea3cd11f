// A trial's worker, as its thread uses it.
#ifndef TRIAL_COURT_H
#define TRIAL_COURT_H

#include "remote/worker.h"
#include "trial/trial.h"

// Each function that asks the worker leaves its exchange open, so that a reply, or what a lost
// worker was at, can be read until the next one is called.
struct court {
  struct trial *trial;
  struct worker *worker; // null unless it is open
  struct exchange exchange;
  bool has_incumbent;           // a plugin of the candidate's name is in service
  uint64_t models[MODEL_SLOTS]; // the serials of the graphs that the worker has
  uint64_t last_used[MODEL_SLOTS], uses;
};

// Starts a worker with the plugins in service. Close it after a failure too.
tn_status court_open(struct court *court);
void court_close(struct court *court);
tn_status court_load_candidate(struct court *court);

tn_status court_judge_new_ops(struct court *court, struct wire_finding *out_finding);
tn_status court_judge(struct court *court, struct sample *sample, struct wire_finding *out_finding);
// Makes a new folder, and gives its path.
tn_status court_write_case(struct court *court, struct sample *sample, uint32_t output,
                           char out_folder[ERROR_SIZE]);

#endif
