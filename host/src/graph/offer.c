// Shows the graph to claim hooks, and notes what they take.
#include "graph/offer.h"

#include "base/ledger.h"
#include "graph/planner.h"

#include <stdlib.h>

struct offering {
  struct planner *planner;
  const struct backend_slot *level;
  struct instance *instance;
  uint32_t candidate_flags;
};

tn_status planner_update_offered_value(struct planner *planner, tn_value_id value) {
  const struct layout *layout = value_at(planner, value)->layout;
  tn_tensor *constant = value_at(planner, value)->constant;
  tn_view *view = &planner->offered_views[value];
  if (!layout) {
    return TN_OK;
  }
  *view = layout->view;
  planner->offered_values[value].view = view;
  view->flags |= constant ? TN_VIEW_CONSTANT : 0;
  return constant && value_at(planner, value)->needed
             ? tensor_host_data(&planner->context->workspace, constant, &view->data)
             : TN_OK;
}

static tn_status describe_node(struct planner *planner, uint32_t index) {
  const struct graph_node *node = node_at(planner, index);
  const struct node_state *state = state_at(planner, index);
  const uint32_t slots = state->signature ? state->signature->input_count : node->input_count;
  int32_t *ports = ARENA_NEW(&planner->scratch, int32_t, (size_t)slots + node->output_count);
  TN_TRY(arena_status(&planner->scratch));
  for (uint32_t i = 0; i < slots; i++) {
    ports[i] = i < node->input_count ? node->inputs[i] : -1;
  }
  for (uint32_t i = 0; i < node->output_count; i++) {
    ports[slots + i] = node->first_output + (int32_t)i;
  }
  planner->offered_nodes[index] =
      (tn_node){.size = sizeof(tn_node),
                .flags = state->schema->def.flags & TN_OP_VIEW ? TN_NODE_VIEW : 0,
                .op = node->op->text,
                .name = state->placed.name,
                .inputs = ports,
                .outputs = ports + slots,
                .attrs = state->signature ? state->signature->attrs : NULL,
                .input_count = slots,
                .output_count = node->output_count,
                .attr_count = state->signature ? state->signature->attr_count : 0,
                .revision = state->signature ? state->signature->revision : 0};
  return TN_OK;
}

static tn_status describe_graph(struct planner *planner) {
  struct arena *scratch = &planner->scratch;
  const uint32_t count = node_count(planner);
  const uint32_t value_count = (uint32_t)planner->values.count;
  const tn_node **nodes = ARENA_NEW(scratch, const tn_node *, count);
  const tn_value **values = ARENA_NEW(scratch, const tn_value *, value_count);
  planner->offered_nodes = ARENA_NEW(scratch, tn_node, count);
  planner->offered_values = ARENA_NEW(scratch, tn_value, value_count);
  planner->offered_views = ARENA_NEW(scratch, tn_view, value_count);
  TN_TRY(arena_status(scratch));
  for (uint32_t i = 0; i < count; i++) {
    nodes[i] = &planner->offered_nodes[i];
    TN_TRY(describe_node(planner, i));
  }
  for (tn_value_id i = 0; i < (tn_value_id)value_count; i++) {
    const struct value_state *state = value_at(planner, i);
    values[i] = &planner->offered_values[i];
    planner->offered_values[i] =
        (tn_value){.size = sizeof(tn_value),
                   .flags = (state->foldable ? TN_VALUE_FOLDABLE : 0U) |
                            (state->is_output ? TN_VALUE_OUTPUT : 0U),
                   .producer = value_at(planner, i)->constant ? -1 : value_at(planner, i)->producer,
                   .user_count = state->user_count,
                   .users = state->users};
    TN_TRY(planner_update_offered_value(planner, i));
  }
  planner->offered = (tn_graph_view){.size = sizeof(tn_graph_view),
                                     .nodes = nodes,
                                     .values = values,
                                     .node_count = count,
                                     .value_count = value_count};
  return TN_OK;
}

static bool first_candidate(const struct planner *planner, uint32_t index,
                            struct candidate *out_first) {
  const struct signature *signature = state_at(planner, index)->signature;
  return choice_first(snapshot_op(planner->context->snapshot, signature->op), planner->target.slot,
                      signature_type(signature), signature->revision, out_first);
}

// Whether the kernel that would be asked first is a patch, which the hook must not fuse away: one
// on a backend that extends the hook's, or another plugin's on the hook's own.
static bool is_overridden(const struct planner *planner, uint32_t index,
                          const struct backend_slot *level) {
  struct candidate first;
  if (!first_candidate(planner, index, &first) || first.is_foreign) {
    return false;
  }
  const struct backend_slot *above = planner->target.slot;
  while (above != level && above != first.backend) {
    above = above->parent;
  }
  return above == first.backend && first.kernel->module->host != level->backend->module->host;
}

static bool is_free(const struct planner *planner, uint32_t index) {
  const struct node_state *state = state_at(planner, index);
  return state->needed && state->signature && !state->ordered && state->region < 0 &&
         !(state->schema->def.flags & TN_OP_DYNAMIC);
}

// Whether the node would fall back to a kernel that came with that backend.
static bool falls_back_to(const struct planner *planner, uint32_t index,
                          const struct backend_slot *backend) {
  const struct node_state *state = state_at(planner, index);
  struct candidate first;
  return !state->foldable && !state->placed.is_conversion &&
         first_candidate(planner, index, &first) && first.backend == backend &&
         first.kernel->module->host == backend->backend->module->host;
}

static bool can_be_offered(const struct offering *offering, uint32_t index) {
  const struct planner *planner = offering->planner;
  if (!is_free(planner, index) || (op_flags(planner, index) & TN_OP_VIEW)) {
    return is_free(planner, index);
  }
  return offering->candidate_flags == TN_CANDIDATE_FALLBACK
             ? falls_back_to(planner, index, offering->level)
             : !is_overridden(planner, index, offering->level);
}

static bool knows_revision(const struct offering *offering, const tn_offer *offer, uint32_t index) {
  const struct backend *backend = offering->level->backend;
  const struct node_state *state = state_at(offering->planner, index);
  const uint32_t needed = state->signature->revision;
  if (has_yielded(snapshot_op(offering->planner->context->snapshot, state->call.op)->yielders,
                  backend->module)) {
    return false;
  }
  return needed <= served_revision(state->schema, 0, backend->hook_first_revision) ||
         (backend->def.claim->op_revision &&
          needed <= backend->def.claim->op_revision(offer, state->call.op->text));
}

static int ascending(const void *a, const void *b) {
  return (*(const uint32_t *)a > *(const uint32_t *)b) -
         (*(const uint32_t *)a < *(const uint32_t *)b);
}

tn_status host_claim_region(const tn_offer *offer, const uint32_t *nodes, uint32_t count,
                            uint64_t tag) {
  REQUIRE(offer && nodes && count != 0);
  const struct offering *offering = offer->frame;
  struct planner *planner = offering->planner;
  uint32_t *sorted = arena_copy(&planner->scratch, nodes, count, sizeof *nodes);
  if (!sorted || !vector_room(&planner->context->runtime->platform, &planner->regions)) {
    return out_of_memory();
  }
  qsort(sorted, count, sizeof *sorted, ascending);
  for (uint32_t i = 0; i < count; i++) {
    if (sorted[i] >= planner->offered.node_count || (i != 0 && sorted[i] == sorted[i - 1]) ||
        !(planner->offered_nodes[sorted[i]].flags & TN_NODE_OFFERED)) {
      return invalid("node %u is not offered, or is claimed twice", sorted[i]);
    }
  }
  for (uint32_t i = 0; i < count; i++) {
    planner->offered_nodes[sorted[i]].flags &= ~(uint32_t)TN_NODE_OFFERED;
    state_at(planner, sorted[i])->region = (int32_t)planner->regions.count;
  }
  planner->regions.items[planner->regions.count++] =
      (struct region){.nodes = sorted,
                      .node_count = count,
                      .tag = tag,
                      .instance = offering->instance,
                      .candidate_flags = offering->candidate_flags};
  return TN_OK;
}

static tn_status offer_to(struct offering offering) {
  struct planner *planner = offering.planner;
  const struct backend_slot *level = offering.level;
  struct instance *instance = offering.instance;
  if (!planner->offered.size) {
    TN_TRY(describe_graph(planner));
  }
  const tn_claim_def *hook = level->backend->def.claim;
  const struct module *module = level->backend->module;
  const tn_offer offer = {.size = sizeof offer,
                          .threads = planner->plan->setting.threads,
                          .host = module->host,
                          .plugin_state = module->state,
                          .backend_state = instance->state,
                          .graph = &planner->offered,
                          .frame = &offering};
  instance_enter(instance);
  for (uint32_t i = 0; i < planner->offered.node_count; i++) {
    tn_node *node = &planner->offered_nodes[i];
    const bool offered = can_be_offered(&offering, i) && knows_revision(&offering, &offer, i);
    node->flags = (node->flags & ~(uint32_t)TN_NODE_OFFERED) | (offered ? TN_NODE_OFFERED : 0);
  }
  const struct actor outer = actor_enter(module, NULL, "claim");
  const tn_status status = plugin_status(hook->claim(&offer));
  (void)actor_swap(outer);
  instance_leave(instance);
  return status == TN_OK || status == TN_DECLINED
             ? TN_OK
             : fail_within(status, "the claim hook of '%s'", level->backend->name->text);
}

static bool offers_claims(const struct planner *planner) {
  return planner->graph->offers_claims && !planner->plan->setting.folding;
}

tn_status planner_offer(struct planner *planner) {
  planner->offered.size = 0;
  planner->regions.count = 0;
  for (uint32_t i = 0; i < node_count(planner); i++) {
    state_at(planner, i)->region = -1;
  }
  struct instance *instance = planner->target.instance;
  for (const struct backend_slot *level = planner->target.slot; level; level = level->parent) {
    if (level->backend->def.claim && offers_claims(planner)) {
      TN_TRY(offer_to((struct offering){
          planner, level, instance, level == planner->target.slot ? 0 : TN_CANDIDATE_INHERITED}));
    }
    instance = instance->parent;
  }
  return TN_OK;
}

static bool has_leftovers_for(const struct planner *planner, const struct backend_slot *backend) {
  for (uint32_t i = 0; i < node_count(planner); i++) {
    if (is_free(planner, i) && falls_back_to(planner, i, backend)) {
      return true;
    }
  }
  return false;
}

tn_status planner_offer_leftovers(struct planner *planner) {
  const struct snapshot *snapshot = planner->context->snapshot;
  const size_t count = offers_claims(planner) ? snapshot->backend_count : 0;
  for (const struct backend_slot *slot = snapshot->backends; slot < snapshot->backends + count;
       slot++) {
    if (!slot->backend->def.claim || is_in_chain(planner->target.slot, slot) ||
        (slot->has_device && !planner->target.slot->has_device) ||
        !has_leftovers_for(planner, slot)) {
      continue;
    }
    struct instance *instance = NULL;
    const tn_status status = backend_start_unnamed(slot, &instance);
    if (status == TN_OUT_OF_MEMORY) {
      return status;
    }
    if (status == TN_OK) {
      TN_TRY(offer_to((struct offering){planner, slot, instance, TN_CANDIDATE_FALLBACK}));
    }
  }
  return TN_OK;
}
