// Gives a node its binding, reusing what the previous plan has.
#include "graph/planner.h"

struct argument planner_argument(const struct planner *planner, tn_value_id value) {
  if (value < 0) {
    return (struct argument){0};
  }
  const struct value_state *state = value_at(planner, value);
  return (struct argument){state->layout, state->constant, state->constant != NULL};
}

const struct argument *planner_arguments(struct planner *planner, const tn_value_id *values,
                                         uint32_t count) {
  assert(count <= planner->port_room);
  for (uint32_t i = 0; i < count; i++) {
    planner->arguments[i] = planner_argument(planner, values[i]);
  }
  return planner->arguments;
}

struct request planner_request(struct planner *planner, uint32_t index) {
  const struct graph_node *node = node_at(planner, index);
  return (struct request){.op = node->op,
                          .setting = planner->plan->setting,
                          .inputs = planner_arguments(planner, node->inputs, node->input_count),
                          .input_count = node->input_count,
                          .output_count = node->output_count,
                          .attrs = node->attrs,
                          .is_planned = true,
                          .stays_own = planner->request->stays_own};
}

const struct node_placement *planner_previous(const struct planner *planner, uint32_t index) {
  const struct plan *previous = planner->request->previous;
  const struct node_placement *placed = &state_at(planner, index)->placed;
  if (!previous) {
    return NULL;
  }
  const uint32_t at = plan_first_node(previous, placed->origin) + placed->ordinal;
  if (at >= plan_first_node(previous, placed->origin + 1)) {
    return NULL;
  }
  return &previous->nodes[previous->by_ordinal ? previous->by_ordinal[at] : at];
}

tn_status planner_find_reusable(struct planner *planner, uint32_t index,
                                const struct request *request, uint64_t region_fingerprint,
                                struct binding **out_binding) {
  const struct node_placement *placed = planner_previous(planner, index);
  enum fit fit = FIT_NOT;
  if (placed && placed->binding && placed->region_fingerprint == region_fingerprint &&
      same_setting(&placed->binding->setting, &request->setting) &&
      placed->binding->signature.given_count == request->input_count &&
      (placed->ordinal == 0 || signature_answers(&placed->binding->signature, request))) {
    TN_TRY(binding_fit(planner->context, placed->binding, request->inputs, &fit));
  }
  *out_binding = fit == FIT_EXACTLY ? placed->binding : NULL;
  return TN_OK;
}

// What leaves the plan or is written stays dense, and so does all on a device.
bool planner_may_order(const struct planner *planner, tn_value_id value) {
  const struct value_state *state = value_at(planner, value);
  return !planner->plan->space && !planner->plan->setting.folding && !state->is_output &&
         !state->is_write_path && !value_at(planner, state->root)->written;
}

static void allow_orders(const struct planner *planner, uint32_t index, struct request *request) {
  const struct graph_node *node = node_at(planner, index);
  for (uint32_t i = 0; i < node->output_count && i < 64; i++) {
    request->orderable |= (uint64_t)planner_may_order(planner, node->first_output + (int32_t)i)
                          << i;
  }
  request->follows_order = node->input_count != 0 && node->inputs[0] >= 0 &&
                           value_at(planner, node->inputs[0])->is_ordered;
}

tn_status planner_bind(struct planner *planner, uint32_t index, bool folding) {
  struct request request = planner_request(planner, index);
  struct node_placement *placed = &state_at(planner, index)->placed;
  struct binding *previous = NULL;
  request.setting.folding |=
      folding || placed->is_conversion || state_at(planner, index)->stays_on_host;
  if (!folding) {
    allow_orders(planner, index, &request);
  }
  TN_TRY(planner_find_reusable(planner, index, &request, 0, &previous));
  if (previous && binding_is_current(planner->context, previous)) {
    placed->binding = binding_retain(previous);
  } else {
    const struct site *outer = planner->context->site;
    const struct site site = planner_site(planner, index);
    planner->context->site = &site;
    const tn_status status = binding_create(planner->context, &request, previous, &placed->binding);
    planner->context->site = outer;
    TN_TRY(status);
  }
  planner->plan->is_fleeting |= placed->binding->choice.is_fleeting;
  op_set_merge(&planner->scratch, &planner->consulted, &placed->binding->choice.consulted);
  return arena_status(&planner->scratch);
}
