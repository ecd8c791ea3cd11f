// Shows the graph to claim hooks, and notes what they take.
#include "graph/offer.h"

#include "base/ledger.h"
#include "graph/planner.h"

#include <stdlib.h>

struct offering {
  struct planner *planner;
  struct instance *instance;
};

tn_status planner_update_offered_value(struct planner *planner, tn_value_id value) {
  const struct layout *layout = planner->values[value].layout;
  tn_tensor *constant = planner->plan->constants[value];
  tn_view *view = &planner->offered_views[value];
  if (!layout) {
    return TN_OK;
  }
  *view = layout->view;
  planner->offered_values[value].view = view;
  view->flags |= constant ? TN_VIEW_CONSTANT : 0;
  return constant && planner->values[value].needed
             ? tensor_host_data(&planner->context->workspace, constant, &view->data)
             : TN_OK;
}

static tn_status describe_node(struct planner *planner, uint32_t index) {
  const struct graph_node *node = node_at(planner, index);
  const struct node_state *state = &planner->nodes[index];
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
                .name = node->name,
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
  const uint32_t node_count = (uint32_t)planner->plan->node_count;
  const uint32_t value_count = (uint32_t)planner->plan->value_count;
  const tn_node **nodes = ARENA_NEW(scratch, const tn_node *, node_count);
  const tn_value **values = ARENA_NEW(scratch, const tn_value *, value_count);
  planner->offered_nodes = ARENA_NEW(scratch, tn_node, node_count);
  planner->offered_values = ARENA_NEW(scratch, tn_value, value_count);
  planner->offered_views = ARENA_NEW(scratch, tn_view, value_count);
  TN_TRY(arena_status(scratch));
  for (uint32_t i = 0; i < node_count; i++) {
    nodes[i] = &planner->offered_nodes[i];
    TN_TRY(describe_node(planner, i));
  }
  for (uint32_t i = 0; i < value_count; i++) {
    const struct value_state *state = &planner->values[i];
    values[i] = &planner->offered_values[i];
    planner->offered_values[i] = (tn_value){
        .size = sizeof(tn_value),
        .flags =
            (state->foldable ? TN_VALUE_FOLDABLE : 0U) | (state->is_output ? TN_VALUE_OUTPUT : 0U),
        .producer = planner->plan->constants[i] ? -1 : planner->graph->values.items[i].producer,
        .user_count = state->user_count,
        .users = state->users};
    TN_TRY(planner_update_offered_value(planner, (tn_value_id)i));
  }
  planner->offered = (tn_graph_view){.size = sizeof(tn_graph_view),
                                     .nodes = nodes,
                                     .values = values,
                                     .node_count = node_count,
                                     .value_count = value_count};
  return TN_OK;
}

// Whether the kernel that would be asked first is a patch, which the hook must not fuse away: one
// on a backend that extends the hook's, or another plugin's on the hook's own.
static bool is_overridden(const struct planner *planner, uint32_t index,
                          const struct backend_slot *level) {
  const struct signature *signature = planner->nodes[index].signature;
  struct choice choice =
      choice_begin(snapshot_op(planner->context->snapshot, signature->op), planner->target.slot);
  struct candidate first;
  do {
    if (!choice_next(&choice, &first) || first.flags == TN_CANDIDATE_FALLBACK) {
      return false;
    }
  } while (!kernel_fits(first.kernel, signature_type(signature), signature->revision));
  const struct backend_slot *above = planner->target.slot;
  while (above != level && above != first.backend) {
    above = above->parent;
  }
  return above == first.backend && first.kernel->module->host != level->backend->module->host;
}

static bool knows_revision(const tn_claim_def *hook, const tn_offer *offer, const tn_node *node) {
  return node->revision == 0 ||
         (hook->op_revision && node->revision <= hook->op_revision(offer, node->op));
}

static bool can_be_offered(const struct planner *planner, uint32_t index,
                           const struct backend_slot *level) {
  const struct node_state *state = &planner->nodes[index];
  return state->needed && state->signature && !state->ordered && state->region < 0 &&
         !(state->schema->def.flags & TN_OP_DYNAMIC) &&
         ((state->schema->def.flags & TN_OP_VIEW) || !is_overridden(planner, index, level));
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
    planner->nodes[sorted[i]].region = (int32_t)planner->regions.count;
  }
  planner->regions.items[planner->regions.count++] = (struct region){
      .nodes = sorted, .node_count = count, .tag = tag, .instance = offering->instance};
  return TN_OK;
}

static tn_status offer_to(struct planner *planner, const struct backend_slot *level,
                          struct instance *instance) {
  if (!planner->offered.size) {
    TN_TRY(describe_graph(planner));
  }
  const tn_claim_def *hook = level->backend->def.claim;
  const struct module *module = level->backend->module;
  struct offering offering = {planner, instance};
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
    const bool offered = can_be_offered(planner, i, level) && knows_revision(hook, &offer, node);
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

tn_status planner_offer(struct planner *planner) {
  struct instance *instance = planner->target.instance;
  for (const struct backend_slot *level = planner->target.slot; level; level = level->parent) {
    if (level->backend->def.claim) {
      TN_TRY(offer_to(planner, level, instance));
    }
    instance = instance->parent;
  }
  return TN_OK;
}
