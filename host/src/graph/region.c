// Binds a region that a claim hook took: finds its inputs and outputs, and has the hook compile it.
#include "graph/planner.h"

static bool is_inside(const struct planner *planner, int32_t region, int32_t node) {
  return node >= 0 && state_at(planner, node)->region == region;
}

static bool is_read_outside(const struct planner *planner, int32_t region, tn_value_id value) {
  const struct value_state *state = value_at(planner, value);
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
      if (*value >= 0 && !is_inside(planner, index, value_at(planner, *value)->producer) &&
          value_at(planner, *value)->mark != (uint32_t)index + 1) {
        value_at(planner, *value)->mark = (uint32_t)index + 1;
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

static uint64_t fingerprint_node(const struct planner *planner, uint64_t fingerprint,
                                 uint32_t index) {
  const struct node_state *state = state_at(planner, index);
  const struct graph_node *node = &state->call;
  fingerprint = hash_mix(hash_mix(fingerprint, state->schema->compatibility_id),
                         (uint64_t)node->first_output);
  fingerprint = hash_bytes(fingerprint, node->inputs, node->input_count * sizeof *node->inputs);
  return state->placed.ordinal == 0 ? fingerprint : attrs_hash(fingerprint, node->attrs);
}

// A region of the same fingerprint, on the same inputs, would be compiled the same way. Never 0.
static uint64_t fingerprint_region(const struct planner *planner, const struct region *region,
                                   const struct step *step) {
  uint64_t fingerprint =
      hash_mix(planner->target.slot->chain_fingerprint, region->instance->backend->serial);
  fingerprint = hash_mix(fingerprint, region->tag);
  for (uint32_t i = 0; i < region->node_count; i++) {
    fingerprint = fingerprint_node(planner, fingerprint, region->nodes[i]);
  }
  for (uint32_t i = 0; i < step->output_count; i++) {
    fingerprint = hash_mix(fingerprint, value_at(planner, step->outputs[i])->layout->key);
  }
  return hash_bytes(fingerprint, step->outputs, step->output_count * sizeof *step->outputs) | 1;
}

// As `updates` in a port, for one of a region's outputs.
static uint32_t updated_input(const struct planner *planner, const struct step *step,
                              tn_value_id output) {
  const struct node_state *state = state_at(planner, (uint32_t)value_at(planner, output)->producer);
  const uint32_t updates = state->signature->outputs[output - state->call.first_output].updates;
  const tn_value_id input = updates ? state->call.inputs[updates - 1] : TN_NO_VALUE;
  if (input < 0 || value_at(planner, input)->user_count != 1) {
    return 0;
  }
  for (uint32_t i = 0; i < step->input_count; i++) {
    if (step->inputs[i] == input) {
      return TN_UPDATES(i);
    }
  }
  return 0;
}

// For observers and messages: its first node that does more than view, unpack or convert a value.
// Failing that, its first that is no view.
static uint32_t leading_node(const struct planner *planner, const struct region *region) {
  uint32_t leader = region->nodes[region->node_count - 1];
  bool prepares = true;
  for (uint32_t i = region->node_count; i-- > 0;) {
    const tn_op_def *op = &state_at(planner, region->nodes[i])->schema->def;
    const bool only_prepares = op->traits & (TN_OP_TRAIT_UNPACKS | TNI_OP_TRAIT_CONVERTS);
    if (!(op->flags & TN_OP_VIEW) && (prepares || !only_prepares)) {
      leader = region->nodes[i];
      prepares = only_prepares;
    }
  }
  return leader;
}

static tn_value_id *renumber(const struct planner *planner, const tn_value_id *values,
                             uint32_t count) {
  tn_value_id *own = ARENA_NEW(&planner->plan->arena, tn_value_id, count);
  for (uint32_t i = 0; own && i < count; i++) {
    own[i] = values[i] < 0 ? TN_NO_VALUE : value_at(planner, values[i])->in_region;
  }
  return own;
}

// An observer may come at any time, and by then the planner's copy of the graph is gone.
static tn_status keep_calls(struct planner *planner, const struct region *region,
                            struct step *step) {
  struct arena *arena = &planner->plan->arena;
  struct region_calls *calls = ARENA_NEW(arena, struct region_calls, 1);
  struct graph_node *nodes = ARENA_NEW(arena, struct graph_node, region->node_count);
  TN_TRY(arena_status(arena));
  tn_value_id next = 0;
  for (uint32_t i = 0; i < step->input_count; i++) {
    value_at(planner, step->inputs[i])->in_region = next++;
  }
  for (uint32_t i = 0; i < region->node_count; i++) {
    const struct node_state *state = state_at(planner, region->nodes[i]);
    nodes[i] = state->call;
    nodes[i].name = state->placed.name;
    nodes[i].inputs = renumber(planner, state->call.inputs, state->call.input_count);
    if (state->placed.ordinal != 0) {
      TN_TRY(attrs_copy(arena, state->call.attrs, &nodes[i].attrs));
    }
    for (uint32_t output = 0; output < state->call.output_count; output++) {
      output_at(planner, region->nodes[i], output)->in_region = next++;
    }
  }
  *calls = (struct region_calls){nodes, renumber(planner, step->outputs, step->output_count),
                                 region->node_count, leading_node(planner, region)};
  step->region = calls;
  return arena_status(arena);
}

static tn_status compile(struct planner *planner, const struct region *region, struct step *step,
                         const struct request *request) {
  struct result *outputs = ARENA_NEW(&planner->scratch, struct result, step->output_count);
  TN_TRY(arena_status(&planner->scratch));
  for (uint32_t i = 0; i < step->output_count; i++) {
    outputs[i].layout = *value_at(planner, step->outputs[i])->layout;
    outputs[i].updates = updated_input(planner, step, step->outputs[i]);
  }
  const tn_region described = {.size = sizeof described,
                               .node_count = region->node_count,
                               .graph = &planner->offered,
                               .nodes = region->nodes,
                               .inputs = step->inputs,
                               .outputs = step->outputs,
                               .tag = region->tag};
  const struct site *outer = planner->context->site;
  const struct site site = planner_site(planner, step->region->leader);
  planner->context->site = &site;
  const tn_status status = binding_create_region(planner->context, request, outputs,
                                                 region->instance, &described, &step->binding);
  planner->context->site = outer;
  if (status == TN_OK || is_passing(status)) {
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
  TN_TRY(keep_calls(planner, region, step));
  TN_TRY(planner_reserve_ports(planner, step->input_count));
  const uint64_t fingerprint = fingerprint_region(planner, region, step);
  uint64_t orderable = 0;
  for (uint32_t i = 0; i < step->output_count && i < 64; i++) {
    orderable |= (uint64_t)planner_may_order(planner, step->outputs[i]) << i;
  }
  const struct request request = {.op = node_at(planner, step->region->leader)->op,
                                  .setting = planner->plan->setting,
                                  .inputs =
                                      planner_arguments(planner, step->inputs, step->input_count),
                                  .input_count = step->input_count,
                                  .output_count = step->output_count,
                                  .orderable = orderable};
  TN_TRY(planner_find_reusable(planner, step->node, &request, fingerprint, &step->binding));
  if (step->binding) {
    binding_retain(step->binding);
  } else {
    TN_TRY(compile(planner, region, step, &request));
    step->binding->choice.candidate_flags = region->candidate_flags;
    step->binding->choice.is_fallback = region->candidate_flags == TN_CANDIDATE_FALLBACK;
    step->binding->choice.rejections = step->binding->choice.is_fallback ? NO_OWN_KERNEL : "";
    warn_of_fallback(planner->context, step->binding, &planner->target);
  }
  for (uint32_t i = 0; i < region->node_count; i++) {
    struct node_placement *placed = &state_at(planner, region->nodes[i])->placed;
    placed->binding = binding_retain(step->binding);
    placed->placement = TN_PLACED_REGION;
    placed->region = index;
    placed->region_fingerprint = fingerprint;
  }
  binding_release(step->binding);
  return TN_OK;
}
