// An observed step as an excerpt.
#ifndef CAPTURE_STEP_H
#define CAPTURE_STEP_H

#include "excerpt.h"

// Fills an empty excerpt, of any runtime, with copies of the step's inputs and with `graph`, which
// is the step's own. Its outputs are the step's, and then the inputs that the step writes. In
// `begin`.
tn_status excerpt_add_step(struct excerpt *excerpt, const tn_observation *step,
                           const tn_graph *graph);

// The step's tensors for those outputs, in an array of the excerpt's. In `end`, after a success.
tn_status step_results(struct excerpt *excerpt, const tn_observation *step,
                       tn_tensor ***out_results);

#endif
