// Constant folding: computes while planning what no run can change.
//
// Shape inference folds only what it needs, so that claim hooks still see how the other constants
// are made. Scheduling folds the rest. The results belong to the graph, so its plans share them.
#include "graph/planner.h"

// A few bytes of a model can describe a constant of any size, and a plan keeps all that it folds.
// So it folds within a budget, which grows with the graph's own constants. The rest is left to the
// run. Small results are free, since later shapes may depend on them.
enum { FOLD_ALLOWANCE = 256 << 20, FOLD_GROWTH = 16, FREE_FOLD_BYTES = 4096 };

void planner_set_fold_budget(struct planner *planner) {
  uint64_t bytes = 0;
  for (size_t i = 0; i < planner->plan->value_count; i++) {
    const tn_tensor *constant = planner->plan->constants[i];
    bytes += constant ? (uint64_t)(constant->layout.high - constant->layout.low) : 0;
  }
  planner->fold_budget = FOLD_ALLOWANCE + FOLD_GROWTH * bytes;
}

// A view counts as dense, which its reader may make it. Outputs whose size depends on data are
// taken to be as large as the inputs.
bool planner_pay_for_folding(struct planner *planner, const struct signature *signature) {
  const bool dynamic = signature->op_flags & TN_OP_DYNAMIC;
  const tn_view *const *views = dynamic ? signature->input_views : signature->output_views;
  uint64_t bytes = 0;
  const uint32_t count = dynamic ? signature->input_count : signature->output_count;
  for (uint32_t i = 0; i < count; i++) {
    bytes += views[i] ? dense_bytes(views[i]) : 0;
  }
  bytes = bytes <= FREE_FOLD_BYTES ? 0 : bytes;
  const bool affordable = bytes <= planner->fold_budget;
  planner->fold_budget -= affordable ? bytes : 0;
  return affordable;
}

static bool has_constant_inputs(const struct planner *planner, uint32_t index) {
  const struct graph_node *node = node_at(planner, index);
  for (uint32_t i = 0; i < node->input_count; i++) {
    const tn_value_id value = node->inputs[i];
    if (value < 0 || planner->plan->constants[value]) {
      continue;
    }
    if (!(port_flags(planner, index, i) & TN_PORT_SHAPE_ONLY) || !planner->values[value].layout) {
      return false;
    }
  }
  return true;
}

static void forget(const tn_graph *graph, uint32_t index) {
  struct folded_node *folded = &graph->folded[index];
  if (folded->binding) {
    for (uint32_t i = 0; i < graph->nodes.items[index].output_count; i++) {
      tensor_release(folded->outputs[i]);
    }
    binding_release(folded->binding);
  }
}

void graph_drop_folded(tn_graph *graph) {
  if (graph->folded) {
    for (uint32_t index = 0; index < graph->nodes.count; index++) {
      forget(graph, index);
    }
  }
}

static tn_status remember(struct planner *planner, uint32_t index, tn_tensor *const *outputs) {
  tn_graph *graph = planner->graph;
  struct folded_node *folded = &graph->folded[index];
  const struct node_placement *placed = &planner->plan->nodes[index];
  const uint32_t count = node_at(planner, index)->output_count;
  if (!folded->outputs && !(folded->outputs = ARENA_NEW(&graph->arena, tn_tensor *, count))) {
    return out_of_memory();
  }
  forget(graph, index);
  for (uint32_t i = 0; i < count; i++) {
    folded->outputs[i] = tensor_retain(outputs[i]);
  }
  folded->binding = binding_retain(placed->binding);
  folded->nested_version = placed->folded_nested_calls ? planner->context->snapshot->version : 0;
  return TN_OK;
}

// The graph's results, if the same kernel made them from the same inputs; or else null.
static tn_status find_in_graph(struct planner *planner, uint32_t index, tn_tensor ***out_results) {
  const struct folded_node *folded = &planner->graph->folded[index];
  struct node_placement *placed = &planner->plan->nodes[index];
  enum fit fit = FIT_NOT;
  if (folded->binding && bindings_agree(folded->binding, placed->binding) &&
      (!folded->nested_version || folded->nested_version == planner->context->snapshot->version)) {
    TN_TRY(binding_fit(planner->context, folded->binding, planner_request(planner, index).inputs,
                       &fit));
  }
  *out_results = fit == FIT_EXACTLY ? folded->outputs : NULL;
  placed->folded_nested_calls = *out_results && folded->nested_version != 0;
  return TN_OK;
}

// The same from the plan that this one renews, which alone has what depends on its shapes.
static tn_tensor **find_in_previous_plan(struct planner *planner, uint32_t index) {
  const struct plan *previous = planner->previous_plan;
  struct node_placement *placed = &planner->plan->nodes[index];
  if (!previous || previous->nodes[index].binding != placed->binding ||
      (previous->nodes[index].folded_nested_calls &&
       load_relaxed(&previous->version) != planner->context->snapshot->version)) {
    return NULL;
  }
  placed->folded_nested_calls = previous->nodes[index].folded_nested_calls;
  return previous->constants + node_at(planner, index)->first_output;
}

static bool have_same_values(const tn_tensor *a, const tn_tensor *b) {
  const tn_view *view = &a->layout.view;
  return same_layout(&a->layout, &b->layout) && is_dense(view) &&
         !((tag_of(a) | tag_of(b)) & TAG_NOT_READY_ON_HOST) &&
         same_bytes(view->data, b->layout.view.data, dense_bytes(view));
}

// Constants are told apart by their storage. So a result that has not changed, such as a width that
// was read from a shape, is swapped for the graph's, and all that follows from it is shared too.
static void share_if_unchanged(const struct folded_node *folded, uint32_t index,
                               tn_tensor **output) {
  if (folded->binding && have_same_values(*output, folded->outputs[index])) {
    tensor_release(*output);
    *output = tensor_retain(folded->outputs[index]);
  }
}

static tn_status compute(struct planner *planner, uint32_t index, tn_tensor **outputs) {
  const struct graph_node *node = node_at(planner, index);
  struct node_placement *placed = &planner->plan->nodes[index];
  for (uint32_t i = 0; i < node->input_count; i++) {
    planner->tensors[i] = node->inputs[i] < 0 ? NULL : planner->plan->constants[node->inputs[i]];
  }
  const uint32_t nested_calls = planner->context->nested_calls;
  TN_TRY(binding_run(planner->context, placed->binding, planner->tensors, outputs));
  placed->folded_nested_calls = planner->context->nested_calls != nested_calls;
  for (uint32_t i = 0; i < node->output_count; i++) {
    TN_TRY(tensor_freeze(outputs[i]));
    store_relaxed(&outputs[i]->in_graph, true);
    share_if_unchanged(&planner->graph->folded[index], i, &outputs[i]);
  }
  return remember(planner, index, outputs);
}

static tn_status find_or_compute(struct planner *planner, uint32_t index, tn_tensor **outputs) {
  tn_tensor **known = NULL;
  if (!(op_flags(planner, index) &
        TN_OP_VIEW)) { // which no kernel computes, and which costs nothing
    TN_TRY(find_in_graph(planner, index, &known));
  }
  known = known ? known : find_in_previous_plan(planner, index);
  if (known) {
    for (uint32_t i = 0; i < node_at(planner, index)->output_count; i++) {
      outputs[i] = tensor_retain(known[i]);
    }
  } else {
    TN_TRY(compute(planner, index, outputs));
  }
  planner->plan->folded_nested_calls |= planner->plan->nodes[index].folded_nested_calls;
  return TN_OK;
}

tn_status planner_fold(struct planner *planner, uint32_t index) {
  const struct graph_node *node = node_at(planner, index);
  if (!planner->nodes[index].foldable || !has_constant_inputs(planner, index)) {
    return TN_OK;
  }
  const tn_status status = planner_bind(planner, index, true);
  if (status == TN_UNSUPPORTED) {
    planner->nodes[index].foldable = false; // a device may still be able to run it
    return TN_OK;
  }
  tn_tensor **outputs = planner->plan->constants + node->first_output;
  TN_TRY(node_failure(planner->graph, index, status));
  TN_TRY(node_failure(planner->graph, index, find_or_compute(planner, index, outputs)));
  for (uint32_t i = 0; i < node->output_count; i++) {
    planner->values[node->first_output + (int32_t)i].layout = &outputs[i]->layout;
  }
  planner->plan->nodes[index].placement = TN_PLACED_FOLDED;
  return TN_OK;
}

// The node to fold before `value` can be had, or -1.
static int32_t to_fold(const struct planner *planner, tn_value_id value) {
  if (value < 0 || planner->plan->constants[value] || !planner->values[value].foldable) {
    return -1;
  }
  const int32_t producer = planner->graph->values.items[value].producer;
  return planner->nodes[producer].foldable ? producer : -1;
}

// A chain may be as long as the graph, so this does not recurse.
tn_status planner_fold_value(struct planner *planner, tn_value_id value) {
  struct fold_visit *stack = planner->fold_stack;
  size_t depth = 0;
  int32_t next = to_fold(planner, value);
  while (next >= 0 || depth != 0) {
    if (next >= 0) {
      stack[depth++] = (struct fold_visit){(uint32_t)next, 0};
    }
    struct fold_visit *top = &stack[depth - 1];
    const struct graph_node *node = node_at(planner, top->node);
    for (next = -1; next < 0 && top->input < node->input_count; top->input++) {
      const bool read = !(port_flags(planner, top->node, top->input) & TN_PORT_SHAPE_ONLY);
      next = read ? to_fold(planner, node->inputs[top->input]) : -1;
    }
    if (next < 0) {
      TN_TRY(planner_fold(planner, top->node));
      planner->nodes[top->node].foldable = is_folded(planner, top->node);
      depth--;
    }
  }
  return TN_OK;
}
