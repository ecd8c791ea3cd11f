// Sees that a model's run leaves its inputs and initialisers alone.
#ifndef CHECK_INPUTS_H
#define CHECK_INPUTS_H

#include "judge/judge.h"

// The values that a model's tensors had before a run. Those that an op of the model is meant to
// write are not among them.
typedef struct kept_inputs {
  struct kept_input *first;
} kept_inputs;

// `inputs` has a slot for each of the graph's. Release `out` even if this fails.
tn_status inputs_keep(const session *s, const tn_graph *graph, tn_tensor *const *inputs,
                      kept_inputs *out);
// Fails the case if one has changed, in host memory or on the group's device.
bool inputs_are_unchanged(session *s, const group *g, tn_context *context, const kept_inputs *kept);
void inputs_release(kept_inputs *kept);

#endif
