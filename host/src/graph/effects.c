// Finds which values are written in place, and so which nodes must keep their order.
//
// A view shares the storage of its root, so writing either counts as writing both.
#include "graph/planner.h"

static void note_write(struct planner *planner, tn_value_id value) {
  const tn_value_id root = value_at(planner, value)->root;
  value_at(planner, root)->written = true;
  if (value_at(planner, root)->producer >= 0) {
    return;
  }
  while (value != root && !value_at(planner, value)->is_write_path) {
    value_at(planner, value)->is_write_path = true;
    value = node_at(planner, (uint32_t)value_at(planner, value)->producer)->inputs[0];
  }
}

static void follow_views_and_writes(struct planner *planner, uint32_t index) {
  const struct graph_node *node = node_at(planner, index);
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (node->inputs[i] >= 0 && (port_flags(planner, index, i) & TN_PORT_WRITE)) {
      note_write(planner, node->inputs[i]);
    }
  }
  if (!(op_flags(planner, index) & TN_OP_VIEW) || node->inputs[0] < 0) {
    return;
  }
  for (uint32_t i = 0; i < node->output_count; i++) {
    output_at(planner, index, i)->root = value_at(planner, node->inputs[0])->root;
  }
}

// The caller may pass one storage as two inputs, so writing one counts as writing them all.
static void spread_writes_over_inputs(struct planner *planner) {
  const tn_graph *graph = planner->graph;
  bool written = false;
  for (size_t i = 0; i < graph->inputs.count; i++) {
    planner->plan->written_inputs[i] = value_at(planner, graph->inputs.items[i].value)->written;
    written = written || planner->plan->written_inputs[i];
  }
  if (!written) {
    return;
  }
  for (size_t i = 0; i < graph->inputs.count; i++) {
    value_at(planner, graph->inputs.items[i].value)->written = true;
  }
}

static bool is_written(const struct planner *planner, tn_value_id value) {
  return value >= 0 && value_at(planner, value_at(planner, value)->root)->written;
}

static bool must_keep_its_place(const struct planner *planner, uint32_t index) {
  const struct graph_node *node = node_at(planner, index);
  bool ordered = has_effects(state_at(planner, index)->schema);
  for (uint32_t i = 0; i < node->input_count; i++) {
    ordered = ordered || (is_written(planner, node->inputs[i]) &&
                          !(port_flags(planner, index, i) & TN_PORT_SHAPE_ONLY));
  }
  for (uint32_t i = 0; i < node->output_count; i++) {
    ordered = ordered || is_written(planner, node->first_output + (int32_t)i);
  }
  return ordered;
}

void planner_find_effects(struct planner *planner) {
  for (uint32_t index = 0; index < node_count(planner); index++) {
    follow_views_and_writes(planner, index);
  }
  spread_writes_over_inputs(planner);
  for (uint32_t index = 0; index < node_count(planner); index++) {
    state_at(planner, index)->ordered = must_keep_its_place(planner, index);
  }
}
