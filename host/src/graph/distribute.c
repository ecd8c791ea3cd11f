// Decides which nodes go to claim hooks, and which make way for their pieces.
//
// Hooks are offered the whole ops first. A node that they leave, and that the backend has no kernel
// for, is replaced by its pieces, and then all is offered again. What cannot be told from the
// kernels' types, such as one that declines, shows when the node is bound: it then gets a private
// plan.
#include "graph/builder.h"
#include "graph/pieces.h"

static bool may_decompose(const struct planner *planner, uint32_t index) {
  const struct node_state *state = state_at(planner, index);
  return state->needed && state->signature && state->schema->def.decompose && state->region < 0 &&
         !state->ordered && !state->foldable && !state->stays_whole && !state->placed.is_conversion;
}

// Only the hook itself can say whether it would take the pieces that no kernel does.
static tn_status ask_hook(struct planner *planner, uint32_t index, bool *out_serves) {
  const struct request request = planner_request(planner, index);
  const tn_status status =
      pieces_try_wholly(planner->context, &request, state_at(planner, index)->signature,
                        &planner->scratch, &planner->consulted);
  *out_serves = status == TN_OK;
  return status == TN_DECLINED ? TN_OK : status;
}

static tn_status judge(struct planner *planner, uint32_t index, const struct recipe *recipe,
                       const struct candidate *first, bool *out_is_better) {
  struct service service = {0};
  TN_TRY(recipe_survey(recipe, &planner->target, &service));
  *out_is_better = !service.lacks || (planner_may_fall_back(planner) &&
                                      (!first || (first->is_last_resort && service.gains)));
  if (!*out_is_better && planner->target.slot->has_hook && planner->graph->offers_claims) {
    return ask_hook(planner, index, out_is_better);
  }
  return TN_OK;
}

// Gives the node its recipe, if that comes first in the order of choice.
static tn_status consider(struct planner *planner, uint32_t index) {
  struct node_state *state = state_at(planner, index);
  const struct signature *signature = state->signature;
  struct candidate first;
  const bool has_kernel =
      choice_first(snapshot_op(planner->context->snapshot, signature->op), planner->target.slot,
                   signature_type(signature), signature->revision, &first);
  state->stays_whole = true;
  if (has_kernel && !first.is_foreign) {
    return TN_OK;
  }
  struct recipe *recipe = NULL;
  bool is_better = false;
  tn_status status = recipe_of_node(planner, index, state->schema->def.decompose, &recipe);
  if (status == TN_OK && recipe->has_shapes) {
    status = judge(planner, index, recipe, has_kernel ? &first : NULL, &is_better);
  }
  if (status == TN_OK && is_better) {
    state->recipe = recipe;
    return TN_OK;
  }
  recipe_release(recipe);
  return status == TN_DECLINED ? TN_OK : planner_failure(planner, index, status);
}

// A result of pieces may be a view where the op's was dense, and that changes the views after it.
static bool has_new_layouts(const struct planner *planner, uint32_t index) {
  const struct node_state *state = state_at(planner, index);
  bool differs = false;
  for (uint32_t i = 0; i < state->call.input_count; i++) {
    const tn_value_id input = state->call.inputs[i];
    differs = differs || (input >= 0 && !same_layout(value_at(planner, input)->layout,
                                                     &state->signature->inputs[i].layout));
  }
  return differs;
}

static tn_status decompose_if_due(struct planner *planner, uint32_t index) {
  struct node_state *state = state_at(planner, index);
  struct recipe *recipe = state->recipe;
  if (!recipe) {
    return state->needed && state->signature && has_new_layouts(planner, index)
               ? planner_infer_outputs(planner, index)
               : TN_OK;
  }
  state->recipe = NULL;
  for (size_t i = 0; i < recipe->graph->inputs.count; i++) {
    int32_t *source = &recipe->sources[i];
    *source = *source < 0 ? -1 : value_at(planner, *source)->replacement;
  }
  const tn_status status =
      planner_splice(planner, index, recipe->graph, recipe->sources, DECOMPOSED);
  recipe_release(recipe);
  return status;
}

static tn_status offer(struct planner *planner) {
  planner_find_needed(planner);
  TN_TRY(planner_list_users(planner));
  return planner_offer(planner);
}

tn_status planner_distribute(struct planner *planner) {
  TN_TRY(offer(planner));
  // Folding takes any kernel in host memory before a decomposition.
  const int rounds = planner->plan->setting.folding ? 0 : MAX_REWRITE_DEPTH;
  for (int round = 0; round < rounds; round++) {
    bool found = false;
    for (uint32_t index = 0; index < node_count(planner); index++) {
      if (may_decompose(planner, index)) {
        TN_TRY(stop_check(&planner->context->workspace.stop, false));
        TN_TRY(consider(planner, index));
        found = found || state_at(planner, index)->recipe;
      }
    }
    if (!found) {
      break;
    }
    TN_TRY(planner_rewrite(planner, decompose_if_due));
    TN_TRY(offer(planner));
  }
  return planner_may_fall_back(planner) ? planner_offer_leftovers(planner) : TN_OK;
}
