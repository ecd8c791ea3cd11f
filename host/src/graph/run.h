// One run of a plan.
#ifndef GRAPH_RUN_H
#define GRAPH_RUN_H

#include "call/execute.h"
#include "graph/undo.h"

struct run_request {
  tn_context *context;
  const tn_graph *graph;
  const struct plan *plan;
  tn_tensor *const *inputs; // one for each of the graph's; null where the plan has no use for it
  tn_tensor **outputs;      // as in call.h, but a new one goes to no scope
  const tn_view *const *promised; // null, or what each output must be like
  bool is_nested;                 // within another plan, which has the arenas
  // Null, or by input: nobody else has it, so it may be updated in place.
  const bool *is_owned;
  struct undo_log *undo; // for what is overwritten in those, if they are variables; else null
  bool may_share;        // a new output may be any tensor at all, such as a view of an input
};

// `values` has a tensor for each value that is alive, from the step that makes it to the last that
// reads it. Nothing here is shared with another run.
struct plan_run {
  struct run_request request;
  tn_context *context;
  const struct plan *plan;
  tn_tensor **values;            // it holds all but the plan's constants
  tn_tensor **ports;             // of the step in hand
  tn_tensor **results;           // the new outputs
  struct buffer **tensor_arenas; // on devices; the host's is the context's
  bool *is_wide;          // by value: a late step left float32 for float16. Null if none may.
  struct ranges supplied; // the caller's outputs
  bool uses_arenas;
  bool owes_homes; // it has put off the copies to its outputs' homes
};

tn_status plan_run(const struct run_request *request);

// observed.c
struct site site_of_step(const struct plan_run *run, const struct step *step);
tn_status plan_run_observed(const struct run_request *request);

// For a run that the application has asked for.
static inline tn_status plan_run_for_caller(const struct run_request *request) {
  const tn_context *context = request->context;
  return context->observed && context->nesting == 0 ? plan_run_observed(request)
                                                    : plan_run(request);
}

// Whether a tensor can be handed out as a new one.
bool is_private(const tn_tensor *tensor);

// late.c: runs a step that has no binding, on `run->ports`.
tn_status run_late_step(struct plan_run *run, const struct step *step, tn_tensor **outputs);
// Gives a value the type that the graph says that it has.
tn_status narrow_value(struct plan_run *run, tn_value_id value);

// halves.c: gives a float16 variable, which the run has taken, each form that is read.
tn_status take_wide_input(struct plan_run *run, uint32_t index);

// loop.c
tn_status run_control(struct plan_run *run, const struct step *step, tn_tensor *const *inputs,
                      tn_tensor **outputs);

#endif
