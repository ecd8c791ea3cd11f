// A graph's cache of plans: one for each setting and set of input shapes.
//
// Runs look a plan up without a lock. If there is none, or the registry has changed since it was
// last checked, one thread at a time renews it. A plan that loses its place is freed when the runs
// that hold it have ended, however long other calls take.
#include "graph/plan.h"

#include "base/clock.h"
#include "graph/shared.h"
#include "graph/sizes.h"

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

tn_status check_port(const tn_graph_port *port, const tn_view *view) {
  const bool fits =
      (port->dtype == 0 || port->dtype == view->dtype) && has_declared_shape(port, view);
  return fits ? TN_OK : mismatch(port, view);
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
    TN_TRY(require_tensor_of(context->runtime, inputs[i]));
    TN_TRY(check_port(port, &inputs[i]->layout.view));
  }
  return TN_OK;
}

// What a plan is wanted for.
struct key {
  tn_graph *graph;
  struct setting setting;
  tn_tensor *const *inputs;
  const bool *is_constant; // null if only the presets are
  bool is_for_half_variables;
};

static tn_tensor *constant_of(const struct key *key, size_t index) {
  if (!key->inputs[index]) {
    return key->graph->inputs.items[index].port.preset;
  }
  return key->is_constant && key->is_constant[index] ? key->inputs[index] : NULL;
}

static bool is_same_constant(const struct graph_port *input, const struct plan *plan,
                             const tn_tensor *given) {
  const tn_tensor *own = plan->constants[input->value];
  if (!own) {
    return false;
  }
  return is_same_view(own, given) ||
         ((input->port.flags & TN_GRAPH_PORT_SIZES) && have_same_values(own, given));
}

static bool is_for(const struct plan *plan, const struct key *key) {
  bool same = same_setting(&plan->setting, &key->setting) &&
              plan->is_for_half_variables == key->is_for_half_variables;
  for (size_t i = 0; same && i < key->graph->inputs.count; i++) {
    const tn_tensor *constant = constant_of(key, i);
    same = constant ? is_same_constant(&key->graph->inputs.items[i], plan, constant)
                    : same_type_and_shape(&plan->inputs[i].view, &key->inputs[i]->layout.view);
  }
  return same;
}

// The plan's place, or the first free one, or the limit.
static size_t find(const struct key *key, struct plan **out_plan) {
  size_t place = 0;
  for (; place < key->graph->plan_limit; place++) {
    *out_plan = atomic_load(&key->graph->plans[place]);
    if (!*out_plan || is_for(*out_plan, key)) {
      return place;
    }
  }
  *out_plan = NULL;
  return place;
}

// Holds the plan for these inputs, if there is one. It needs no lock.
static struct plan *look_up(const struct key *key) {
  atomic_uint *lookers = &key->graph->lookers[atomic_load(&key->graph->turn) % 2];
  struct plan *plan = NULL;
  atomic_fetch_add(lookers, 1);
  (void)find(key, &plan);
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

static tn_status is_untouched(const tn_context *context, const struct plan *plan,
                              bool *out_untouched) {
  struct target target;
  TN_TRY(context_target(context, &plan->setting, &target));
  *out_untouched = !plan->is_fleeting && op_set_fingerprint(context->snapshot, target.slot,
                                                            &plan->ops) == plan->fingerprint;
  return TN_OK;
}

static tn_status make(tn_context *context, const struct key *key, const struct plan *previous,
                      struct plan **out_plan) {
  const size_t count = key->graph->inputs.count;
  struct storage *memory = pool_memory(context->workspace.pool, count * sizeof(struct argument));
  if (!memory) {
    return TN_OUT_OF_MEMORY;
  }
  struct argument *inputs = (struct argument *)memory->host;
  for (size_t i = 0; i < count; i++) {
    tn_tensor *constant = constant_of(key, i);
    inputs[i] = (struct argument){constant ? &constant->layout : &key->inputs[i]->layout, constant,
                                  constant != NULL};
  }
  const struct plan_request request = {.setting = key->setting,
                                       .inputs = inputs,
                                       .previous = previous,
                                       .is_for_half_variables = key->is_for_half_variables};
  const tn_status status = plan_create(context, key->graph, &request, out_plan);
  storage_release(memory);
  return status;
}

// Needs the lock.
static tn_status renew(tn_context *context, const struct key *key, struct plan **out_plan) {
  tn_graph *graph = key->graph;
  assert(is_locked(&graph->planning_lock));
  const uint64_t version = context->snapshot->version;
  struct plan *old = NULL;
  size_t place = find(key, &old);
  bool untouched = false;
  *out_plan = old;
  if (old && load_relaxed(&old->version) >= version) {
    return TN_OK;
  }
  if (old) {
    TN_TRY(is_untouched(context, old, &untouched));
  }
  if (untouched) {
    store_release(&old->version, version);
    return TN_OK;
  }
  // For new shapes, the latest plan still has the bindings that do not depend on them.
  const struct plan *previous = old;
  if (!old && graph->latest && same_setting(&graph->latest->setting, &key->setting)) {
    previous = graph->latest;
  }
  TN_TRY(make(context, key, previous, out_plan));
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

static tn_status find_or_make(tn_context *context, const struct key *key, struct plan **out_plan) {
  tn_status status = TN_OK;
  *out_plan = look_up(key);
  if (!*out_plan || load_acquire(&(*out_plan)->version) < context->snapshot->version) {
    plan_release(*out_plan);
    lock(&key->graph->planning_lock);
    status = renew(context, key, out_plan);
    if (status == TN_OK) {
      deferred_retain(&(*out_plan)->ref);
    }
    unlock(&key->graph->planning_lock);
  }
  if (status == TN_OK && !load_relaxed(&(*out_plan)->referenced)) {
    store_relaxed(&(*out_plan)->referenced, true);
  }
  return status;
}

static tn_status find_current(tn_context *context, struct key key, struct plan **out_plan) {
  TN_TRY(find_or_make(context, &key, out_plan));
  // A run uses one state of the registry throughout, so it catches up with a newer plan.
  while (context->nesting == 0 &&
         load_acquire(&(*out_plan)->version) > context->snapshot->version) {
    plan_release(*out_plan);
    context_refresh(context);
    TN_TRY(find_or_make(context, &key, out_plan));
  }
  return TN_OK;
}

static tn_status plan_for_caller(tn_context *context, struct key key, uint32_t input_count,
                                 struct plan **out_plan) {
  TN_TRY(check_inputs(context, key.graph, key.inputs, input_count));
  if (!key.graph->takes_sizes) {
    return find_current(context, key, out_plan);
  }
  struct sizes sizes;
  tn_status status = sizes_take(context, key.graph, key.inputs, &sizes);
  key.inputs = sizes.inputs;
  key.is_constant = sizes.is_copy;
  status = status == TN_OK ? find_current(context, key, out_plan) : status;
  sizes_release(&sizes);
  return status;
}

tn_status plan_for(tn_context *context, tn_graph *graph, tn_tensor *const *inputs,
                   uint32_t input_count, struct plan **out_plan) {
  const struct key key = {graph, context->setting, inputs, NULL, false};
  return plan_for_caller(context, key, input_count, out_plan);
}

tn_status plan_for_variables(tn_context *context, tn_graph *graph, tn_tensor *const *inputs,
                             uint32_t input_count, struct plan **out_plan) {
  const struct key key = {graph, context->setting, inputs, NULL, has_half_variables(graph)};
  return plan_for_caller(context, key, input_count, out_plan);
}

// A run that has begun cannot catch up. It plans for itself, and leaves the newer plan in its
// place.
tn_status plan_for_body(tn_context *context, tn_graph *body, const struct setting *setting,
                        tn_tensor *const *inputs, const bool *is_constant, struct plan **out_plan) {
  const struct key key = {body, *setting, inputs, is_constant, false};
  bool untouched = true;
  TN_TRY(find_or_make(context, &key, out_plan));
  tn_status status = TN_OK;
  if (load_acquire(&(*out_plan)->version) > context->snapshot->version) {
    status = is_untouched(context, *out_plan, &untouched);
  }
  if (status == TN_OK && untouched) {
    return TN_OK;
  }
  plan_release(*out_plan);
  TN_TRY(status);
  lock(&body->planning_lock);
  status = make(context, &key, NULL, out_plan);
  unlock(&body->planning_lock);
  return status;
}
