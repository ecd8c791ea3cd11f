// Judges how far a backend would serve a recipe, without asking any kernel.
#include "graph/builder.h"

static tn_status survey(const struct recipe *recipe, const struct target *target, uint32_t depth,
                        struct service *service);

// What its own decomposition would come to. TN_DECLINED if it has none for this call.
static tn_status survey_within(const struct recipe *recipe, size_t index,
                               const struct target *target, uint32_t depth,
                               struct service *service) {
  const struct piece *piece = &recipe->pieces[index];
  const struct graph_node *node = &recipe->graph->nodes.items[index];
  if (!piece->schema->def.decompose || !piece->signature) {
    return TN_DECLINED;
  }
  if (depth == MAX_REWRITE_DEPTH) {
    return fail(TN_BAD_PLUGIN, "%s lies more than %d decompositions deep: do they go in a circle?",
                node->op->text, MAX_REWRITE_DEPTH);
  }
  const struct request request = {.op = node->op,
                                  .setting = recipe->setting,
                                  .inputs = piece->arguments,
                                  .input_count = node->input_count,
                                  .output_count = node->output_count,
                                  .attrs = node->attrs};
  struct recipe *inner = NULL;
  TN_TRY(recipe_of_call(recipe->context, &request, piece->signature, recipe->consulted_arena,
                        recipe->consulted, &inner));
  const tn_status status = survey(inner, target, depth + 1, service);
  recipe_release(inner);
  return status;
}

static tn_status survey_piece(const struct recipe *recipe, size_t index,
                              const struct target *target, uint32_t depth,
                              struct service *service) {
  const struct piece *piece = &recipe->pieces[index];
  const struct signature *signature = piece->signature;
  if (piece->is_constant || (piece->schema->def.flags & TN_OP_VIEW)) {
    return TN_OK;
  }
  struct candidate first;
  const bool has_kernel = choice_first(snapshot_op(recipe->context->snapshot, piece->schema->name),
                                       target->slot, signature ? signature_type(signature) : 0,
                                       signature ? signature->revision : 0, &first);
  service->gains = service->gains || (has_kernel && !first.is_last_resort);
  if (has_kernel && first.flags != TN_CANDIDATE_FALLBACK) {
    return TN_OK;
  }
  const tn_status status = survey_within(recipe, index, target, depth, service);
  service->lacks = service->lacks || status == TN_DECLINED;
  return status == TN_DECLINED ? TN_OK : status;
}

static tn_status survey(const struct recipe *recipe, const struct target *target, uint32_t depth,
                        struct service *service) {
  for (size_t i = 0; i < recipe->graph->nodes.count; i++) {
    TN_TRY(survey_piece(recipe, i, target, depth, service));
  }
  return TN_OK;
}

tn_status recipe_survey(const struct recipe *recipe, const struct target *target,
                        struct service *service) {
  return survey(recipe, target, 0, service);
}
