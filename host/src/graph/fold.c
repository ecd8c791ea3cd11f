// Constant folding: computes while planning what no run can change.
//
// Shape inference folds only what it needs, so that claim hooks still see how the other constants
// are made. Scheduling folds the rest.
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

static tn_status compute(struct planner *planner, uint32_t index, tn_tensor **outputs) {
  const struct graph_node *node = node_at(planner, index);
  struct binding *binding = planner->plan->nodes[index].binding;
  bool *folded_nested_calls = &planner->plan->nodes[index].folded_nested_calls;
  const struct plan *previous_plan = planner->previous_plan;
  if (previous_plan && previous_plan->nodes[index].binding == binding &&
      (!previous_plan->nodes[index].folded_nested_calls ||
       load_relaxed(&previous_plan->version) == planner->context->snapshot->version)) {
    *folded_nested_calls = previous_plan->nodes[index].folded_nested_calls;
    planner->plan->folded_nested_calls |= *folded_nested_calls;
    for (uint32_t i = 0; i < node->output_count; i++) {
      outputs[i] = tensor_retain(previous_plan->constants[node->first_output + (int32_t)i]);
    }
    return TN_OK;
  }
  for (uint32_t i = 0; i < node->input_count; i++) {
    planner->tensors[i] = node->inputs[i] < 0 ? NULL : planner->plan->constants[node->inputs[i]];
  }
  const uint32_t nested_calls = planner->context->nested_calls;
  TN_TRY(binding_run(planner->context, binding, planner->tensors, outputs));
  *folded_nested_calls = planner->context->nested_calls != nested_calls;
  planner->plan->folded_nested_calls |= *folded_nested_calls;
  for (uint32_t i = 0; i < node->output_count; i++) {
    TN_TRY(tensor_freeze(outputs[i]));
  }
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
  TN_TRY(node_failure(planner->graph, index, compute(planner, index, outputs)));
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
