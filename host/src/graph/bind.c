// Gives a node its binding, reusing what the previous plan has.
#include "graph/planner.h"

const struct argument *planner_arguments(struct planner *planner, const tn_value_id *values,
                                         uint32_t count) {
  for (uint32_t i = 0; i < count; i++) {
    tn_tensor *constant = values[i] < 0 ? NULL : planner->plan->constants[values[i]];
    planner->arguments[i] = (struct argument){
        values[i] < 0 ? NULL : planner->values[values[i]].layout, constant, constant != NULL};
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
                          .attrs = node->attrs};
}

tn_status planner_find_reusable(struct planner *planner, uint32_t index,
                                const struct request *request, uint64_t region_fingerprint,
                                struct binding **out_binding) {
  const struct node_placement *placed =
      planner->previous_plan ? &planner->previous_plan->nodes[index] : NULL;
  enum fit fit = FIT_NOT;
  if (placed && placed->binding && placed->region_fingerprint == region_fingerprint &&
      same_setting(&placed->binding->setting, &request->setting) &&
      placed->binding->signature.given_count == request->input_count) {
    TN_TRY(binding_fit(planner->context, placed->binding, request->inputs, &fit));
  }
  *out_binding = fit == FIT_EXACTLY ? placed->binding : NULL;
  return TN_OK;
}

tn_status planner_bind(struct planner *planner, uint32_t index, bool folding) {
  struct request request = planner_request(planner, index);
  struct binding **binding = &planner->plan->nodes[index].binding;
  struct binding *previous = NULL;
  request.setting.folding = folding;
  TN_TRY(planner_find_reusable(planner, index, &request, 0, &previous));
  if (previous && binding_is_current(planner->context, previous)) {
    *binding = binding_retain(previous);
    return TN_OK;
  }
  return binding_create(planner->context, &request, previous, binding);
}
