// A runtime's observers, and what they are told.
#ifndef CALL_OBSERVERS_H
#define CALL_OBSERVERS_H

#include "call/binding.h"

#include <tenon/observe.h>

// It lives as long as its module.
struct observer {
  struct link link;
  tn_observer def;
  struct module *module;
};

struct observers {
  pthread_mutex_t lock;
  struct link all;
};

void observers_init(tn_runtime *runtime);
void observers_add(struct observer *observer);
void observers_remove(struct observer *observer);

// Which node a context is working on. The graph's layer sets one while the context is observed.
struct site {
  tn_graph *graph;
  int32_t node; // -1 between nodes, and in a single call
  const char *name;
  const char *part_of;
  bool is_folding;
  // The rest is for the call of `op` at this nesting, and not for others that it brings about.
  const struct atom *op;
  uint32_t nesting;
  const struct region_calls *region; // see graph/plan.h
  uint32_t node_count;
  const tn_value_id *outputs;      // in the plan; null if they are none of the graph's
  const tn_value_id *graph_values; // by the plan's value; null if the numbers are the same
};

// One observation, from its beginning to its end. It holds the observers that heard it begin, so
// exactly those hear it end. These nest, and lie on the stack.
struct observed {
  tn_observation observation; // its `frame` points back here
  const struct binding *binding;
  const struct setting *setting; // of a call, a step or a run
  const struct site *site;       // of a step, if that site is this very step's
  const tn_observation *outer;
  struct storage *memory;
  struct listener *listeners;
  size_t listener_count;
};

// Fills in what the context's site tells. The caller adds the rest, and then begins it.
void observed_init(struct observed *observed, tn_context *context, uint32_t kind);
// After a success, observed_end must follow. It passes `status` on.
tn_status observed_begin(struct observed *observed);
tn_status observed_end(struct observed *observed, tn_status status, tn_tensor *const *outputs);

// Runs a binding by way of `run`, as the outermost call or the step that it may be.
typedef tn_status binding_runner(tn_context *context, struct binding *binding,
                                 tn_tensor *const *inputs, tn_tensor **outputs);
tn_status observe_binding(tn_context *context, struct binding *binding, tn_tensor *const *inputs,
                          tn_tensor **outputs, binding_runner *run);

#endif
