// Infers every shape that can be known before a run, and marks what could be folded.
#include "graph/planner.h"

// What a node's inputs say of it.
struct traits {
  bool known, foldable, from_shape;
};

static tn_status read_inputs(struct planner *planner, uint32_t index, struct traits *traits) {
  const struct graph_node *node = node_at(planner, index);
  *traits = (struct traits){.known = true, .foldable = !planner->nodes[index].ordered};
  for (uint32_t i = 0; i < node->input_count; i++) {
    const tn_value_id id = node->inputs[i];
    if (id < 0) {
      continue;
    }
    const struct value_state *value = &planner->values[id];
    const uint32_t port = port_flags(planner, index, i);
    if (port & TN_PORT_VALUE) {
      TN_TRY(planner_fold_value(planner, id));
    }
    traits->known =
        traits->known && value->layout && (!(port & TN_PORT_VALUE) || planner->plan->constants[id]);
    traits->foldable = traits->foldable && (value->foldable || (port & TN_PORT_SHAPE_ONLY));
    traits->from_shape = traits->from_shape || value->from_shape || (port & TN_PORT_SHAPE_ONLY);
  }
  traits->foldable = traits->foldable && traits->known;
  return TN_OK;
}

static tn_status infer_outputs(struct planner *planner, uint32_t index) {
  const struct graph_node *node = node_at(planner, index);
  struct node_state *state = &planner->nodes[index];
  const struct request request = planner_request(planner, index);
  state->signature = ARENA_NEW(&planner->scratch, struct signature, 1);
  TN_TRY(arena_status(&planner->scratch));
  TN_TRY(node_failure(planner->graph, index,
                      signature_build(state->signature, &planner->scratch, planner->context,
                                      state->schema, &request)));
  if (op_flags(planner, index) & TN_OP_DYNAMIC) {
    return TN_OK;
  }
  for (uint32_t i = 0; i < node->output_count; i++) {
    planner->values[node->first_output + (int32_t)i].layout = &state->signature->outputs[i].layout;
  }
  return TN_OK;
}

static tn_status infer_node(struct planner *planner, uint32_t index) {
  const struct graph_node *node = node_at(planner, index);
  struct node_state *state = &planner->nodes[index];
  const uint32_t flags = state->schema->def.flags;
  struct traits traits;
  TN_TRY(read_inputs(planner, index, &traits));
  if (traits.known) {
    TN_TRY(infer_outputs(planner, index));
  }
  state->foldable = traits.foldable && planner_pay_for_folding(planner, state->signature);
  for (uint32_t i = 0; i < node->output_count; i++) {
    planner->values[node->first_output + (int32_t)i].foldable = state->foldable;
    planner->values[node->first_output + (int32_t)i].from_shape =
        state->foldable && traits.from_shape;
  }
  // Arithmetic on shapes, and views of constants, hide nothing that a claim hook could want.
  if (state->foldable && (flags & TN_OP_DYNAMIC) && node->output_count != 0) {
    return planner_fold_value(planner, node->first_output);
  }
  return traits.from_shape || (flags & TN_OP_VIEW) ? planner_fold(planner, index) : TN_OK;
}

tn_status planner_infer(struct planner *planner) {
  planner_set_fold_budget(planner);
  for (uint32_t index = 0; index < planner->plan->node_count; index++) {
    if (planner->nodes[index].needed) {
      TN_TRY(stop_check(&planner->context->workspace.stop, false));
      TN_TRY(infer_node(planner, index));
    }
  }
  return TN_OK;
}
