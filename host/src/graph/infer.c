// Infers a node's shapes, if they can be known before a run, and marks what could be folded.
#include "graph/planner.h"

tn_status planner_infer_outputs(struct planner *planner, uint32_t index) {
  struct node_state *state = state_at(planner, index);
  const struct request request = planner_request(planner, index);
  state->signature = ARENA_NEW(&planner->scratch, struct signature, 1);
  TN_TRY(arena_status(&planner->scratch));
  TN_TRY(planner_failure(planner, index,
                         signature_build(state->signature, &planner->scratch, planner->context,
                                         state->schema, &request)));
  if (op_flags(planner, index) & TN_OP_DYNAMIC) {
    return TN_OK;
  }
  for (uint32_t i = 0; i < state->call.output_count; i++) {
    output_at(planner, index, i)->layout = &state->signature->outputs[i].layout;
  }
  return TN_OK;
}

tn_status planner_set_dense(struct planner *planner, uint32_t index, uint32_t output,
                            const tn_view *like) {
  struct layout *layout = ARENA_NEW(&planner->scratch, struct layout, 1);
  int64_t *dims = ARENA_NEW(&planner->scratch, int64_t, 2 * (size_t)like->rank);
  TN_TRY(arena_status(&planner->scratch));
  layout_init_dense(layout, dims, like);
  output_at(planner, index, output)->layout = layout;
  return TN_OK;
}

// An update has the type and shape of what it updates, whatever else only the run knows. But a
// late step may give float32 in place of float16.
static tn_status infer_updates(struct planner *planner, uint32_t index) {
  for (uint32_t i = 0; i < node_at(planner, index)->output_count; i++) {
    const tn_value_id source = update_source(planner, index, i);
    const struct layout *layout = source < 0 ? NULL : value_at(planner, source)->layout;
    if (layout && (layout->view.dtype != TN_FLOAT16 || !planner->conversion)) {
      TN_TRY(planner_set_dense(planner, index, i, &layout->view));
    }
  }
  return TN_OK;
}

tn_status planner_infer(struct planner *planner, uint32_t index) {
  const struct graph_node *node = node_at(planner, index);
  bool known = true;
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (node->inputs[i] < 0) {
      continue;
    }
    const struct value_state *value = value_at(planner, node->inputs[i]);
    if (port_flags(planner, index, i) & TN_PORT_VALUE) {
      TN_TRY(planner_fold_value(planner, node->inputs[i]));
      known = known && value->constant;
    }
    known = known && value->layout;
  }
  return known ? planner_infer_outputs(planner, index) : infer_updates(planner, index);
}

tn_status planner_settle(struct planner *planner, uint32_t index) {
  struct node_state *state = state_at(planner, index);
  const struct graph_node *node = &state->call;
  bool foldable = state->signature && !state->ordered;
  bool from_shape = false;
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (node->inputs[i] >= 0) {
      const bool is_shape = port_flags(planner, index, i) & TN_PORT_SHAPE_ONLY;
      foldable = foldable && (value_at(planner, node->inputs[i])->foldable || is_shape);
      from_shape = from_shape || value_at(planner, node->inputs[i])->from_shape || is_shape;
    }
  }
  state->foldable = foldable && planner_pay_for_folding(planner, index);
  for (uint32_t i = 0; i < node->output_count; i++) {
    output_at(planner, index, i)->foldable = state->foldable;
    output_at(planner, index, i)->from_shape = state->foldable && from_shape;
  }
  // Arithmetic on shapes, and views of constants, hide nothing that a claim hook could want.
  const uint32_t flags = op_flags(planner, index);
  if (state->foldable && (flags & TN_OP_DYNAMIC) && node->output_count != 0) {
    return planner_fold_value(planner, node->first_output);
  }
  return from_shape || (flags & TN_OP_VIEW) ? planner_fold(planner, index) : TN_OK;
}
