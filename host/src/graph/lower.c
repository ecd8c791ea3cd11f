// Takes each node to the form that backends see, and puts graphs in the place of nodes.
#include "graph/builder.h"
#include "graph/shared.h"

// A body's constants are its own, and the same in every plan. Those of a recipe are new each time.
static tn_status splice_constant(struct planner *planner, uint32_t index, tn_tensor *constant,
                                 tn_value_id *out_value) {
  const struct node_placement *placed = &state_at(planner, index)->placed;
  if (placed->rewrite != BRANCH_TAKEN) {
    constant = graph_share_literal(planner->graph, placed->origin,
                                   planner->offspring[placed->origin].literals++, constant);
  }
  return constant ? planner_add_value(planner, constant, out_value) : out_of_memory();
}

// The planner's value for one of a graph's that is being spliced. `map` has those that exist.
static tn_status map_value(struct planner *planner, uint32_t index, const tn_graph *graph,
                           tn_value_id *map, tn_value_id value, tn_value_id *out_value) {
  if (value >= 0 && map[value] < 0 && graph->values.items[value].constant) {
    TN_TRY(splice_constant(planner, index, graph->values.items[value].constant, &map[value]));
  }
  *out_value = value < 0 ? TN_NO_VALUE : map[value];
  return TN_OK;
}

static tn_status splice_node(struct planner *planner, uint32_t index, const tn_graph *graph,
                             tn_value_id *map, struct graph_node call) {
  const enum rewrite why = state_at(planner, index)->placed.rewrite;
  tn_value_id *inputs = ARENA_NEW(&planner->plan->arena, tn_value_id, call.input_count);
  TN_TRY(arena_status(&planner->plan->arena));
  for (uint32_t i = 0; i < call.input_count; i++) {
    TN_TRY(map_value(planner, index, graph, map, call.inputs[i], &inputs[i]));
  }
  call.inputs = inputs;
  if (why != BRANCH_TAKEN) { // a recipe goes before the plan does
    call.name = NULL;
    TN_TRY(attrs_copy(&planner->scratch, call.attrs, &call.attrs));
  }
  uint32_t piece = 0;
  TN_TRY(planner_add_node(planner, index, call, &piece));
  struct node_state *state = state_at(planner, piece);
  state->placed.depth += why != RESPELLED;
  state->rewrites += why != BRANCH_TAKEN;
  for (uint32_t i = 0; i < call.output_count; i++) {
    output_at(planner, piece, i)->is_read = true;
  }
  TN_TRY(planner_lower_node(planner, piece));
  for (uint32_t i = 0; i < call.output_count; i++) {
    map[call.first_output + (int32_t)i] = output_at(planner, piece, i)->replacement;
  }
  return TN_OK;
}

// Marks the values that the graph's outputs depend on. It has no effects.
static void find_live(const tn_graph *graph, bool *is_live) {
  for (size_t i = 0; i < graph->outputs.count; i++) {
    is_live[graph->outputs.items[i].value] = true;
  }
  for (size_t i = graph->values.count; i-- > 0;) {
    const int32_t producer = graph->values.items[i].producer;
    if (!is_live[i] || producer < 0) {
      continue;
    }
    const struct graph_node *node = &graph->nodes.items[producer];
    is_live[node->first_output] = true;
    if ((size_t)node->first_output == i) {
      for (uint32_t slot = 0; slot < node->input_count; slot++) {
        is_live[node->inputs[slot] < 0 ? i : (size_t)node->inputs[slot]] = true;
      }
    }
  }
}

tn_status planner_splice(struct planner *planner, uint32_t index, const tn_graph *graph,
                         const tn_value_id *inputs, enum rewrite why) {
  tn_value_id *map = ARENA_NEW(&planner->scratch, tn_value_id, graph->values.count);
  bool *is_live = ARENA_NEW(&planner->scratch, bool, graph->values.count);
  TN_TRY(arena_status(&planner->scratch));
  memset(map, 0xff, graph->values.count * sizeof *map);
  for (size_t i = 0; i < graph->inputs.count; i++) {
    map[graph->inputs.items[i].value] = inputs[i];
  }
  find_live(graph, is_live);
  state_at(planner, index)->placed.rewrite = (uint8_t)why;
  if (graph->refusal_meaning) {
    state_at(planner, index)->placed.refusal_meaning =
        arena_string(&planner->plan->arena, graph->refusal_meaning);
    TN_TRY(arena_status(&planner->plan->arena));
  }
  for (size_t i = 0; i < graph->nodes.count; i++) {
    const struct graph_node *call = &graph->nodes.items[i];
    if (call->output_count != 0 && is_live[call->first_output]) {
      TN_TRY(splice_node(planner, index, graph, map, *call));
    }
  }
  for (uint32_t i = 0; i < graph->outputs.count; i++) {
    tn_value_id result = TN_NO_VALUE;
    TN_TRY(map_value(planner, index, graph, map, graph->outputs.items[i].value, &result));
    struct value_state *output = output_at(planner, index, i);
    output->replacement = result;
    output->layout = output->layout ? output->layout : value_at(planner, result)->layout;
  }
  return TN_OK;
}

static bool has_own_kernel(const struct planner *planner, uint32_t index) {
  const struct signature *signature = state_at(planner, index)->signature;
  struct candidate first;
  return choice_first(snapshot_op(planner->context->snapshot, signature->op), planner->target.slot,
                      signature_type(signature), signature->revision, &first) &&
         !first.is_foreign && !first.is_oracle;
}

static bool saves_work(const struct planner *planner, uint32_t index) {
  return state_at(planner, index)->schema->def.traits & TNI_OP_TRAIT_SIMPLIFY_SAVES_WORK;
}

// A claim hook may know only the spelling that is there, so it must not be left with less. Work
// saved is worth a fallback, where that is allowed.
static bool must_be_served(const struct planner *planner, uint32_t index) {
  return saves_work(planner, index) ? !planner_may_fall_back(planner)
                                    : planner->target.slot->has_hook;
}

static tn_status respell(struct planner *planner, uint32_t index, const struct recipe *recipe) {
  struct service service = {0};
  if (must_be_served(planner, index)) {
    TN_TRY(recipe_survey(recipe, &planner->target, &service));
  }
  if (service.lacks || !recipe->has_shapes) {
    return TN_OK;
  }
  if (state_at(planner, index)->rewrites >= MAX_REWRITE_DEPTH) {
    return fail(TN_BAD_PLUGIN,
                "%s is respelled more than %d times over: do its rules go in a circle?",
                node_at(planner, index)->op->text, MAX_REWRITE_DEPTH);
  }
  return planner_splice(planner, index, recipe->graph, recipe->sources, RESPELLED);
}

static tn_status simplify(struct planner *planner, uint32_t index) {
  const struct node_state *state = state_at(planner, index);
  if (!state->schema->def.simplify || !state->signature ||
      (has_own_kernel(planner, index) && !saves_work(planner, index))) {
    return TN_OK;
  }
  struct recipe *recipe = NULL;
  tn_status status = recipe_of_node(planner, index, state->schema->def.simplify, &recipe);
  if (status == TN_OK) {
    status = respell(planner, index, recipe);
  }
  recipe_release(recipe);
  return status == TN_DECLINED ? TN_OK : status;
}

static bool is_rewritten(const struct planner *planner, uint32_t index) {
  return state_at(planner, index)->placed.rewrite != NOT_REWRITTEN;
}

tn_status planner_lower_node(struct planner *planner, uint32_t index) {
  if (!state_at(planner, index)->needed) {
    return TN_OK;
  }
  TN_TRY(stop_check(&planner->context->workspace.stop, false));
  if (node_at(planner, index)->control) {
    return planner_lower_control(planner, index);
  }
  if (!is_call(planner, index)) {
    return TN_OK;
  }
  TN_TRY(planner_infer(planner, index));
  const bool may_rewrite =
      !state_at(planner, index)->ordered && planner->request->purpose != PLAN_FOR_SHAPES;
  const bool is_view = op_flags(planner, index) & TN_OP_VIEW; // one that goes needs no widening
  if (may_rewrite) {
    TN_TRY((is_view ? simplify : planner_widen)(planner, index));
  }
  if (may_rewrite && !is_rewritten(planner, index)) {
    TN_TRY((is_view ? planner_widen : simplify)(planner, index));
  }
  return is_rewritten(planner, index) ? TN_OK : planner_settle(planner, index);
}

tn_status planner_lower(struct planner *planner) {
  return planner_rewrite(planner, planner_lower_node);
}
