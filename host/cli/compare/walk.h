// The child that runs the model, and judges each of its steps.
#ifndef CLI_COMPARE_WALK_H
#define CLI_COMPARE_WALK_H

#include "compare/child.h"

typedef struct walk_request {
  const char *case_folder; // gets the first step that is wrong or fails
  bool skips_drift;
  // If it is not 0, the walk only writes the step of that number as the case, and never runs it.
  json_int_t fatal_step;
} walk_request;

// Its activities have a "stage": "starting", "drift", "preparing", "judging" or "step". A step also
// has its "number", from 1. The result has "backend", and after a whole run "outputs". With
// "only_it_fails", the run has failed where the reference's did not.
tn_status walk_model(const cli_session *session, const void *request);

// Whether a step's verdict is against it.
bool is_at_fault(const json_t *step);

#endif
