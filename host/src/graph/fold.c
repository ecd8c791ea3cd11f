// Constant folding: computes while planning what no run can change.
//
// Shape inference folds only what it needs, so that claim hooks still see how the other constants
// are made. Scheduling folds the rest. The results belong to the graph, so its plans share them.
#include "graph/planner.h"
#include "graph/shared.h"

// A few bytes of a model can describe a constant of any size, and a plan keeps all that it folds.
// So it folds within a budget, which grows with the graph's own constants. The rest is left to the
// run. Small results are free, since later shapes may depend on them.
enum { FOLD_ALLOWANCE = 256 << 20, FOLD_GROWTH = 16, FREE_FOLD_BYTES = 4096 };

void planner_add_to_fold_budget(struct planner *planner, const tn_tensor *constant) {
  planner->fold_budget += FOLD_GROWTH * (uint64_t)(constant->layout.high - constant->layout.low);
}

static uint64_t total_bytes(const tn_view *const *views, uint32_t count) {
  uint64_t bytes = 0;
  for (uint32_t i = 0; i < count; i++) {
    bytes += views[i] ? dense_bytes(views[i]) : 0;
  }
  return bytes;
}

// A view counts as dense, which its reader may make it. Outputs whose size depends on data are
// taken to be as large as the inputs.
bool planner_pay_for_folding(struct planner *planner, uint32_t index) {
  const struct signature *signature = state_at(planner, index)->signature;
  const uint64_t read = total_bytes(signature->input_views, signature->input_count);
  const uint64_t bytes = signature->op_flags & TN_OP_DYNAMIC
                             ? read
                             : total_bytes(signature->output_views, signature->output_count);
  if (bytes <= FREE_FOLD_BYTES) {
    return true;
  }
  if ((state_at(planner, index)->unpacks && bytes > read) ||
      planner->fold_spent + bytes > FOLD_ALLOWANCE + planner->fold_budget) {
    return false;
  }
  planner->fold_spent += bytes;
  return true;
}

static bool has_constant_inputs(const struct planner *planner, uint32_t index) {
  const struct graph_node *node = node_at(planner, index);
  for (uint32_t i = 0; i < node->input_count; i++) {
    const tn_value_id value = node->inputs[i];
    if (value < 0 || value_at(planner, value)->constant) {
      continue;
    }
    if (!(port_flags(planner, index, i) & TN_PORT_SHAPE_ONLY) ||
        !value_at(planner, value)->layout) {
      return false;
    }
  }
  return true;
}

// The graph's results, if the same kernel made them from the same inputs; or else null.
static tn_status find_in_graph(struct planner *planner, uint32_t index,
                               const struct folded_node *folded, tn_tensor ***out_results) {
  struct node_placement *placed = &state_at(planner, index)->placed;
  const struct request request = planner_request(planner, index);
  enum fit fit = FIT_NOT;
  if (folded->binding &&
      (placed->ordinal == 0 || signature_answers(&folded->binding->signature, &request)) &&
      bindings_agree(folded->binding, placed->binding) &&
      (!folded->nested_version || folded->nested_version == planner->context->snapshot->version)) {
    TN_TRY(binding_fit(planner->context, folded->binding, request.inputs, &fit));
  }
  *out_results = fit == FIT_EXACTLY ? folded->outputs : NULL;
  placed->folded_nested_calls = *out_results && folded->nested_version != 0;
  return TN_OK;
}

// The same from the plan that this one renews, which alone has what depends on its shapes.
static tn_tensor **find_in_previous_plan(struct planner *planner, uint32_t index) {
  const struct plan *previous = planner->request->previous;
  const struct node_placement *earlier = planner_previous(planner, index);
  struct node_placement *placed = &state_at(planner, index)->placed;
  if (!earlier || earlier->binding != placed->binding || earlier->placement != TN_PLACED_FOLDED ||
      (earlier->folded_nested_calls &&
       load_relaxed(&previous->version) != planner->context->snapshot->version)) {
    return NULL;
  }
  placed->folded_nested_calls = earlier->folded_nested_calls;
  return previous->constants + earlier->first_output;
}

static tn_status run_at_site(struct planner *planner, uint32_t index, tn_tensor **outputs) {
  tn_context *context = planner->context;
  const struct site *outer = context->site;
  struct site site = planner_site(planner, index);
  site.is_folding = true;
  context->site = &site;
  const tn_status status =
      binding_run(context, state_at(planner, index)->placed.binding, planner->tensors, outputs);
  context->site = outer;
  return status;
}

// `outputs` are the caller's to release, whatever comes of it.
static tn_status compute(struct planner *planner, uint32_t index, struct folded_node *folded,
                         tn_tensor **outputs) {
  const struct graph_node *node = node_at(planner, index);
  struct node_placement *placed = &state_at(planner, index)->placed;
  for (uint32_t i = 0; i < node->input_count; i++) {
    planner->tensors[i] = planner_argument(planner, node->inputs[i]).tensor;
  }
  const uint32_t nested_calls = planner->context->nested_calls;
  TN_TRY(run_at_site(planner, index, outputs));
  placed->folded_nested_calls = planner->context->nested_calls != nested_calls;
  for (uint32_t i = 0; i < node->output_count; i++) {
    TN_TRY(tensor_freeze(outputs[i]));
    store_relaxed(&outputs[i]->in_graph, true);
    folded_share_if_unchanged(folded, i, &outputs[i]);
  }
  TN_TRY(graph_remember_folded(planner->graph, folded, placed->binding, outputs));
  folded->nested_version = placed->folded_nested_calls ? planner->context->snapshot->version : 0;
  return TN_OK;
}

static tn_status find_or_compute(struct planner *planner, uint32_t index, tn_tensor **outputs) {
  const struct node_placement *placed = &state_at(planner, index)->placed;
  struct folded_node *folded = graph_folded(planner->graph, placed->origin, placed->ordinal);
  tn_tensor **known = NULL;
  if (!folded) {
    return out_of_memory();
  }
  // No kernel computes a view, and it costs nothing.
  if (!(op_flags(planner, index) & TN_OP_VIEW)) {
    TN_TRY(find_in_graph(planner, index, folded, &known));
  }
  known = known ? known : find_in_previous_plan(planner, index);
  if (!known) {
    return compute(planner, index, folded, outputs);
  }
  for (uint32_t i = 0; i < placed->output_count; i++) {
    outputs[i] = tensor_retain(known[i]);
  }
  return TN_OK;
}

tn_status planner_fold(struct planner *planner, uint32_t index) {
  struct node_state *state = state_at(planner, index);
  if (!state->foldable || !has_constant_inputs(planner, index)) {
    return TN_OK;
  }
  tn_status status = planner_bind(planner, index, true);
  if (status == TN_UNSUPPORTED) {
    state->foldable = false; // a device may still be able to run it
    return TN_OK;
  }
  TN_TRY(planner_failure(planner, index, status));
  tn_tensor **outputs = planner->tensors + state->call.input_count;
  memset(outputs, 0, state->call.output_count * sizeof *outputs);
  status = find_or_compute(planner, index, outputs);
  for (uint32_t i = 0; i < state->call.output_count; i++) {
    output_at(planner, index, i)->constant = outputs[i];
    output_at(planner, index, i)->layout = outputs[i] ? &outputs[i]->layout : NULL;
  }
  state->placed.placement = TN_PLACED_FOLDED;
  planner->plan->is_fleeting |= state->placed.folded_nested_calls;
  return planner_failure(planner, index, status);
}

// The node to fold before `value` can be had, or -1.
static int32_t to_fold(const struct planner *planner, tn_value_id value) {
  if (value < 0 || value_at(planner, value)->constant || !value_at(planner, value)->foldable) {
    return -1;
  }
  const int32_t producer = value_at(planner, value)->producer;
  return state_at(planner, producer)->foldable ? producer : -1;
}

// A chain may be as long as the graph, so this does not recurse.
tn_status planner_fold_value(struct planner *planner, tn_value_id value) {
  int32_t next = to_fold(planner, value);
  while (next >= 0 || planner->fold_stack.count != 0) {
    if (next >= 0 && !vector_push(planner_platform(planner), &planner->fold_stack,
                                  ((struct fold_visit){(uint32_t)next, 0}))) {
      return out_of_memory();
    }
    struct fold_visit *top = &planner->fold_stack.items[planner->fold_stack.count - 1];
    const struct graph_node *node = node_at(planner, top->node);
    for (next = -1; next < 0 && top->input < node->input_count; top->input++) {
      const bool read = !(port_flags(planner, top->node, top->input) & TN_PORT_SHAPE_ONLY);
      next = read ? to_fold(planner, node->inputs[top->input]) : -1;
    }
    if (next < 0) {
      TN_TRY(planner_fold(planner, top->node));
      state_at(planner, top->node)->foldable = is_folded(planner, top->node);
      planner->fold_stack.count--;
    }
  }
  return TN_OK;
}
