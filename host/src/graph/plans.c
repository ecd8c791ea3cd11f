// A graph's cache of plans: one for each setting and set of input shapes.
//
// Runs look a plan up without a lock. If there is none, or the registry has changed since it was
// last checked, one thread at a time renews it. A plan that loses its place is freed when the runs
// that hold it have ended, however long other calls take.
#include "graph/plan.h"

#include "base/clock.h"
#include "base/ledger.h"

#include <port.h>

static tn_status mismatch(const tn_graph_port *port, const tn_view *view) {
  struct text text;
  text_clear(&text);
  text_add_view(&text, view);
  text_add(&text, ", but the model takes %s", port->dtype ? tn_dtype_name(port->dtype) : "");
  const bool has_rank = port->rank != TN_ANY_RANK;
  text_add(&text, "%s", has_rank ? "[" : "");
  for (int32_t axis = 0; axis < port->rank; axis++) {
    text_add(&text, "%s", axis ? ", " : "");
    if (port->shape[axis] >= 0) {
      text_add(&text, "%lld", (long long)port->shape[axis]);
    } else {
      text_add(&text, "%s", port->size_names[axis] ? port->size_names[axis] : "?");
    }
  }
  const bool wrong_type = port->dtype != 0 && port->dtype != view->dtype;
  return invalid("input '%s' has the wrong %s: it is %s%s", port->name,
                 wrong_type ? "type" : "shape", text.data, has_rank ? "]" : "");
}

static tn_status check_inputs(const tn_context *context, const tn_graph *graph,
                              tn_tensor *const *inputs, uint32_t count) {
  if (graph->runtime != context->runtime) {
    return invalid("the graph belongs to another runtime");
  }
  if (count != graph->inputs.count || (count != 0 && !inputs)) {
    return invalid("the graph has %zu inputs, not %u", graph->inputs.count, inputs ? count : 0);
  }
  for (uint32_t i = 0; i < count; i++) {
    const tn_graph_port *port = &graph->inputs.items[i].port;
    if (!inputs[i]) {
      if (!port->preset) {
        return invalid("input '%s' is missing", port->name);
      }
      continue;
    }
    const tn_view *view = &inputs[i]->layout.view;
    TN_TRY(require_tensor_of(context->runtime, inputs[i]));
    if ((port->dtype != 0 && port->dtype != view->dtype) || !has_declared_shape(port, view)) {
      return mismatch(port, view);
    }
  }
  return TN_OK;
}

static bool is_for(const struct plan *plan, const tn_context *context, const tn_graph *graph,
                   tn_tensor *const *inputs) {
  bool same = same_setting(&plan->setting, &context->setting);
  for (size_t i = 0; same && i < graph->inputs.count; i++) {
    same = inputs[i] ? same_type_and_shape(&plan->inputs[i].view, &inputs[i]->layout.view)
                     : plan->inputs[i].key == 0;
  }
  return same;
}

// The plan's place, or the first free one, or the limit.
static size_t find(const tn_context *context, tn_graph *graph, tn_tensor *const *inputs,
                   struct plan **out_plan) {
  size_t place = 0;
  for (; place < graph->plan_limit; place++) {
    *out_plan = atomic_load(&graph->plans[place]);
    if (!*out_plan || is_for(*out_plan, context, graph, inputs)) {
      return place;
    }
  }
  *out_plan = NULL;
  return place;
}

// Holds the plan for these inputs, if there is one. It needs no lock.
static struct plan *look_up(const tn_context *context, tn_graph *graph, tn_tensor *const *inputs) {
  atomic_uint *lookers = &graph->lookers[atomic_load(&graph->turn) % 2];
  struct plan *plan = NULL;
  atomic_fetch_add(lookers, 1);
  (void)find(context, graph, inputs, &plan);
  if (plan) {
    deferred_retain(&plan->ref);
  }
  if (plan && !load_relaxed(&plan->is_proven)) {
    store_relaxed(&plan->is_proven, true);
  }
  atomic_fetch_sub(lookers, 1);
  return plan;
}

// Afterwards, nobody is looking at a plan that had lost its place before.
static void await_lookers(tn_graph *graph) {
  for (int round = 0; round < 2; round++) {
    atomic_uint *lookers = &graph->lookers[atomic_fetch_add(&graph->turn, 1) % 2];
    for (const uint64_t start = clock_ns(); atomic_load(lookers) != 0;) {
      clock_back_off(start);
    }
  }
}

// A graph no longer changes once it is planned.
static tn_status finish_graph(tn_graph *graph) {
  atomic_store(&graph->finished, true);
  if (graph->folded) {
    return TN_OK;
  }
  graph->folded = ARENA_NEW(&graph->arena, struct folded_node, graph->nodes.count);
  if (!graph->folded) {
    return out_of_memory();
  }
  graph->charged =
      (int64_t)(graph->arena.total + graph->nodes.capacity * sizeof *graph->nodes.items +
                graph->values.capacity * sizeof *graph->values.items);
  account_add(&graph->runtime->ledger->graphs, 0, graph->charged);
  return TN_OK;
}

static tn_status registry_fingerprint(const tn_context *context, const tn_graph *graph,
                                      uint64_t *out_fingerprint) {
  struct target target;
  TN_TRY(context_target(context, &context->setting, &target));
  uint64_t fingerprint = target.slot->chain_fingerprint;
  for (size_t i = 0; i < graph->ops.count; i++) {
    const struct op_slot *op = snapshot_op(context->snapshot, graph->ops.items[i]);
    struct choice choice = choice_begin(op, target.slot);
    fingerprint = hash_mix(fingerprint, op->schema ? op->schema->serial : 0);
    for (struct candidate candidate; choice_next(&choice, &candidate);) {
      fingerprint = candidate_fingerprint(fingerprint, &candidate);
    }
  }
  *out_fingerprint = fingerprint;
  return TN_OK;
}

// Needs the lock.
static tn_status renew(tn_context *context, tn_graph *graph, tn_tensor *const *inputs,
                       struct plan **out_plan) {
  assert(is_locked(&graph->planning_lock));
  const uint64_t version = context->snapshot->version;
  struct plan *old = NULL;
  size_t place = find(context, graph, inputs, &old);
  uint64_t fingerprint = 0;
  *out_plan = old;
  if (old && load_relaxed(&old->version) >= version) {
    return TN_OK;
  }
  TN_TRY(finish_graph(graph));
  TN_TRY(registry_fingerprint(context, graph, &fingerprint));
  if (old && old->fingerprint == fingerprint && !old->folded_nested_calls) {
    store_release(&old->version, version);
    return TN_OK;
  }
  // For new shapes, the latest plan still has the bindings that do not depend on them.
  const struct plan *previous = old;
  if (!old && graph->latest && same_setting(&graph->latest->setting, &context->setting)) {
    previous = graph->latest;
  }
  TN_TRY(plan_create(context, graph, inputs, previous, out_plan));
  (*out_plan)->fingerprint = fingerprint;
  if (old) {
    store_relaxed(&(*out_plan)->is_proven, true);
  } else {
    place = plan_admit(graph, *out_plan, place);
  }
  graph->latest = *out_plan;
  old = atomic_exchange(&graph->plans[place], *out_plan);
  if (old) {
    await_lookers(graph);
    plan_release(old);
  }
  return TN_OK;
}

static tn_status find_or_make(tn_context *context, tn_graph *graph, tn_tensor *const *inputs,
                              struct plan **out_plan) {
  *out_plan = look_up(context, graph, inputs);
  if (*out_plan && load_acquire(&(*out_plan)->version) >= context->snapshot->version) {
    return TN_OK;
  }
  plan_release(*out_plan);
  lock(&graph->planning_lock);
  const tn_status status = renew(context, graph, inputs, out_plan);
  if (status == TN_OK) {
    deferred_retain(&(*out_plan)->ref);
  }
  unlock(&graph->planning_lock);
  return status;
}

tn_status plan_for(tn_context *context, tn_graph *graph, tn_tensor *const *inputs,
                   uint32_t input_count, struct plan **out_plan) {
  TN_TRY(check_inputs(context, graph, inputs, input_count));
  TN_TRY(find_or_make(context, graph, inputs, out_plan));
  // A run uses one state of the registry throughout, so it catches up with a newer plan.
  while (context->nesting == 0 &&
         load_acquire(&(*out_plan)->version) > context->snapshot->version) {
    plan_release(*out_plan);
    context_refresh(context);
    TN_TRY(find_or_make(context, graph, inputs, out_plan));
  }
  if (!load_relaxed(&(*out_plan)->referenced)) {
    store_relaxed(&(*out_plan)->referenced, true);
  }
  return TN_OK;
}
