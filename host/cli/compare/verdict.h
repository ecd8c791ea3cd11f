// Judges one step against the reference, on the step's own inputs.
#ifndef CLI_COMPARE_VERDICT_H
#define CLI_COMPARE_VERDICT_H

#include "compare/oracle.h"

#include <jansson.h>

// What a step should give. It is found before the step runs, since that may reuse its inputs.
typedef struct expectation {
  struct excerpt excerpt;
  tn_tensor **outputs; // the excerpt's; null if the step cannot be judged
  tn_tensor **inputs;  // copies of those that the step must leave alone; null for the others
  json_t *obstacle;    // why it cannot be judged
} expectation;

// In `begin`. `graph` is the step's own.
void expectation_form(expectation *e, const oracle *o, const tn_observation *step,
                      const tn_graph *graph);
void expectation_release(expectation *e);

// In `end`: "verdict", "message" and "error". `out_decisive` gets the output that is wrong, or -1.
json_t *judge_step(expectation *e, const tn_observation *step, int32_t *out_decisive);

// The largest difference, as a share of the largest expected value. It is at least 1 if only one of
// the two is finite somewhere, and negative if they cannot be compared.
double relative_error(tn_tensor *got, tn_tensor *wanted);

#endif
