// Judges one step against the reference, on the step's own inputs.
#ifndef CLI_COMPARE_VERDICT_H
#define CLI_COMPARE_VERDICT_H

#include "compare/allowance.h"

#include <jansson.h>

// What a step should give. It is found before the step runs, since that may reuse its inputs.
typedef struct expectation {
  const oracle *oracle;
  struct excerpt excerpt;
  tn_tensor **outputs; // the excerpt's; null if the step cannot be judged
  tn_tensor **inputs;  // copies of those that the step must leave alone; null for the others
  json_t *obstacle;    // why it cannot be judged
  double known_error;  // once it has been judged: the largest that is not allowed, or 0
} expectation;

// In `begin`. `graph` is the step's own.
void expectation_form(expectation *e, const oracle *o, const tn_observation *step,
                      const tn_graph *graph);
void expectation_release(expectation *e);

// In `end`: "verdict", "message" and "error".
json_t *judge_step(expectation *e, const tn_observation *step);

// The largest difference, as a share of the expected values' scale. It is at least 1 if only one of
// the two is finite somewhere, and negative if they cannot be compared.
double relative_error(tn_tensor *got, tn_tensor *wanted);

#endif
