// Binds a region that a claim hook took: finds its inputs and outputs, and has the hook compile it.
#include "graph/planner.h"

static bool is_inside(const struct planner *planner, int32_t region, int32_t node) {
  return node >= 0 && planner->nodes[node].region == region;
}

static bool is_read_outside(const struct planner *planner, int32_t region, tn_value_id value) {
  const struct value_state *state = &planner->values[value];
  for (uint32_t i = 0; i < state->user_count; i++) {
    if (!is_inside(planner, region, (int32_t)state->users[i])) {
      return true;
    }
  }
  return state->is_output;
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
        TN_TRY(planner_update_offered_value(planner, *value));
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

// A region of the same fingerprint, on the same inputs, would be compiled the same way. Never 0.
static uint64_t fingerprint_region(const struct planner *planner, const struct region *region,
                                   const struct step *step) {
  uint64_t fingerprint =
      hash_mix(planner->target.slot->chain_fingerprint, region->instance->backend->serial);
  fingerprint = hash_bytes(hash_mix(fingerprint, region->tag), region->nodes,
                           region->node_count * sizeof *region->nodes);
  for (uint32_t i = 0; i < step->output_count; i++) {
    fingerprint = hash_mix(fingerprint, planner->values[step->outputs[i]].layout->key);
  }
  return hash_bytes(fingerprint, step->outputs, step->output_count * sizeof *step->outputs) | 1;
}

// For traces and messages: its first op that does any work.
static const struct atom *leading_op(const struct planner *planner, const struct region *region) {
  uint32_t i = 0;
  while (i + 1 < region->node_count && (op_flags(planner, region->nodes[i]) & TN_OP_VIEW)) {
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
  const uint64_t fingerprint = fingerprint_region(planner, region, step);
  const struct request request = {.op = leading_op(planner, region),
                                  .setting = planner->plan->setting,
                                  .inputs =
                                      planner_arguments(planner, step->inputs, step->input_count),
                                  .input_count = step->input_count,
                                  .output_count = step->output_count};
  TN_TRY(planner_find_reusable(planner, step->node, &request, fingerprint, &step->binding));
  if (step->binding) {
    binding_retain(step->binding);
  } else {
    TN_TRY(compile(planner, region, step, &request));
    step->binding->choice.candidate_flags =
        region->instance == planner->target.instance ? 0 : TN_CANDIDATE_INHERITED;
  }
  for (uint32_t i = 0; i < region->node_count; i++) {
    planner->plan->nodes[region->nodes[i]] = (struct node_placement){
        binding_retain(step->binding), TN_PLACED_REGION, index, fingerprint, false};
  }
  binding_release(step->binding);
  return TN_OK;
}
