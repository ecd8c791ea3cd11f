// Binds or folds one node or region, reusing what an earlier plan has.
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

// The donor's binding at that node, if the request fits it exactly.
static tn_status donated(struct planner *planner, uint32_t index, const struct request *request,
                         uint64_t region_print, struct binding **out_binding) {
  const struct placed *placed = planner->donor ? &planner->donor->nodes[index] : NULL;
  enum fit fit = FIT_NOT;
  if (placed && placed->binding && placed->region_print == region_print &&
      same_setting(&placed->binding->setting, &request->setting) &&
      placed->binding->signature.given_count == request->input_count) {
    TN_TRY(binding_fit(planner->context, placed->binding, request->inputs, &fit));
  }
  *out_binding = fit == FIT_EXACTLY ? placed->binding : NULL;
  return TN_OK;
}

tn_status planner_bind(struct planner *planner, uint32_t index, bool planning) {
  struct request request = planner_request(planner, index);
  struct binding **binding = &planner->plan->nodes[index].binding;
  struct binding *previous = NULL;
  request.setting.planning = planning;
  TN_TRY(donated(planner, index, &request, 0, &previous));
  if (previous && binding_is_current(planner->context, previous)) {
    *binding = binding_retain(previous);
    return TN_OK;
  }
  return binding_create(planner->context, &request, previous, binding);
}

static bool has_constant_inputs(const struct planner *planner, uint32_t index) {
  const struct graph_node *node = node_at(planner, index);
  bool constant = true;
  for (uint32_t i = 0; constant && i < node->input_count; i++) {
    const tn_value_id value = node->inputs[i];
    constant =
        value < 0 || planner->plan->constants[value] ||
        ((port_flags(planner, index, i) & TN_PORT_SHAPE_ONLY) && planner->values[value].layout);
  }
  return constant;
}

static tn_status compute(struct planner *planner, uint32_t index, tn_tensor **outputs) {
  const struct graph_node *node = node_at(planner, index);
  struct binding *binding = planner->plan->nodes[index].binding;
  bool *called_others = &planner->plan->nodes[index].called_others;
  const struct plan *donor = planner->donor;
  if (donor && donor->nodes[index].binding == binding &&
      (!donor->nodes[index].called_others ||
       load_relaxed(&donor->version) == planner->context->snapshot->version)) {
    *called_others = donor->nodes[index].called_others;
    planner->plan->called_others |= *called_others;
    for (uint32_t i = 0; i < node->output_count; i++) {
      outputs[i] = tensor_retain(planner->donor->constants[node->first_output + (int32_t)i]);
    }
    return TN_OK;
  }
  for (uint32_t i = 0; i < node->input_count; i++) {
    planner->tensors[i] = node->inputs[i] < 0 ? NULL : planner->plan->constants[node->inputs[i]];
  }
  const uint32_t nested_calls = planner->context->nested_calls;
  TN_TRY(binding_run(planner->context, binding, planner->tensors, outputs));
  *called_others = planner->context->nested_calls != nested_calls;
  planner->plan->called_others |= *called_others;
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
  TN_TRY(node_failure(planner->graph, index,
                      status != TN_OK ? status : compute(planner, index, outputs)));
  for (uint32_t i = 0; i < node->output_count; i++) {
    planner->values[node->first_output + (int32_t)i].layout = &outputs[i]->layout;
  }
  planner->plan->nodes[index].placement = TN_PLACED_FOLDED;
  return TN_OK;
}

static bool is_inside(const struct planner *planner, int32_t region, int32_t node) {
  return node >= 0 && planner->nodes[node].region == region;
}

static bool is_read_outside(const struct planner *planner, int32_t region, tn_value_id value) {
  const struct value_state *state = &planner->values[value];
  bool outside = state->is_output;
  for (uint32_t i = 0; !outside && i < state->user_count; i++) {
    outside = !is_inside(planner, region, (int32_t)state->users[i]);
  }
  return outside;
}

// Finds the values that cross the region's border.
static tn_status find_ports(struct planner *planner, int32_t index, struct step *step) {
  const struct region *region = &planner->regions.items[index];
  size_t most_inputs = 0;
  size_t most_outputs = 0;
  for (uint32_t i = 0; i < region->node_count; i++) {
    most_inputs += node_at(planner, region->nodes[i])->input_count;
    most_outputs += node_at(planner, region->nodes[i])->output_count;
  }
  tn_value_id *inputs = ARENA_NEW(&planner->plan->arena, tn_value_id, most_inputs);
  tn_value_id *outputs = ARENA_NEW(&planner->plan->arena, tn_value_id, most_outputs);
  TN_TRY(arena_status(&planner->plan->arena));
  *step = (struct step){.node = region->nodes[0], .inputs = inputs, .outputs = outputs};
  for (uint32_t i = 0; i < region->node_count; i++) {
    const struct graph_node *node = node_at(planner, region->nodes[i]);
    for (const tn_value_id *value = node->inputs; value < node->inputs + node->input_count;
         value++) {
      if (*value >= 0 &&
          !is_inside(planner, index, planner->graph->values.items[*value].producer) &&
          planner->values[*value].mark != (uint32_t)index + 1) {
        planner->values[*value].mark = (uint32_t)index + 1;
        inputs[step->input_count++] = *value;
        TN_TRY(planner_show_value(planner, *value));
      }
    }
    for (tn_value_id value = node->first_output;
         value < node->first_output + (int32_t)node->output_count; value++) {
      if (is_read_outside(planner, index, value)) {
        outputs[step->output_count++] = value;
      }
    }
  }
  return TN_OK;
}

static uint64_t print_of(const struct planner *planner, const struct region *region,
                         const struct step *step) {
  uint64_t print = hash_mix(planner->target.slot->chain, region->instance->backend->serial);
  print = hash_bytes(hash_mix(print, region->tag), region->nodes,
                     region->node_count * sizeof *region->nodes);
  for (uint32_t i = 0; i < step->output_count; i++) {
    print = hash_mix(print, planner->values[step->outputs[i]].layout->key);
  }
  return hash_bytes(print, step->outputs, step->output_count * sizeof *step->outputs) | 1;
}

// For traces and messages: its first op that does any work.
static const struct atom *leading_op(const struct planner *planner, const struct region *region) {
  uint32_t i = 0;
  while (i + 1 < region->node_count &&
         (planner->nodes[region->nodes[i]].schema->def.flags & TN_OP_VIEW)) {
    i++;
  }
  return node_at(planner, region->nodes[i])->op;
}

static tn_status compile(struct planner *planner, const struct region *region, struct step *step,
                         const struct request *request) {
  const struct layout **outputs =
      ARENA_NEW(&planner->scratch, const struct layout *, step->output_count);
  TN_TRY(arena_status(&planner->scratch));
  for (uint32_t i = 0; i < step->output_count; i++) {
    outputs[i] = planner->values[step->outputs[i]].layout;
  }
  const tn_region described = {.size = sizeof described,
                               .node_count = region->node_count,
                               .graph = &planner->offered,
                               .nodes = region->nodes,
                               .inputs = step->inputs,
                               .outputs = step->outputs,
                               .tag = region->tag};
  const tn_status status = binding_create_region(planner->context, request, outputs,
                                                 region->instance, &described, &step->binding);
  if (status == TN_OK || status == TN_OUT_OF_MEMORY) {
    return status;
  }
  log_message(
      planner->context->runtime, status == TN_DECLINED ? TN_LOG_DEBUG : TN_LOG_WARNING,
      "'%s' did not compile the region that it claimed at %s, so its nodes run one by one: %s",
      region->instance->backend->name->text, request->op->text, tn_last_error());
  return TN_DECLINED;
}

tn_status planner_bind_region(struct planner *planner, int32_t index, struct step *step) {
  const struct region *region = &planner->regions.items[index];
  TN_TRY(find_ports(planner, index, step));
  const uint64_t print = print_of(planner, region, step);
  const struct request request = {.op = leading_op(planner, region),
                                  .setting = planner->plan->setting,
                                  .inputs =
                                      planner_arguments(planner, step->inputs, step->input_count),
                                  .input_count = step->input_count,
                                  .output_count = step->output_count};
  TN_TRY(donated(planner, step->node, &request, print, &step->binding));
  if (step->binding) {
    binding_retain(step->binding);
  } else {
    TN_TRY(compile(planner, region, step, &request));
    step->binding->candidate_flags =
        region->instance == planner->target.instance ? 0 : TN_CANDIDATE_INHERITED;
  }
  for (uint32_t i = 0; i < region->node_count; i++) {
    planner->plan->nodes[region->nodes[i]] =
        (struct placed){binding_retain(step->binding), TN_PLACED_REGION, index, print, false};
  }
  binding_release(step->binding);
  return TN_OK;
}
