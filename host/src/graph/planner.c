// Makes a plan, pass by pass, and frees it.
#include "graph/planner.h"

#include "base/ledger.h"
#include "graph/builder.h"

static void destroy_queued(struct deferred_ref *ref) {
  struct plan *plan = CONTAINER_OF(ref, struct plan, ref);
  tn_runtime *runtime = plan->runtime;
  for (size_t i = 0; i < plan->node_count; i++) {
    binding_release(plan->nodes[i].binding);
  }
  for (size_t i = 0; i < plan->value_count; i++) {
    tensor_release(plan->constants[i]);
  }
  DELETE(runtime, plan->tensor_arenas.items);
  account_add(&runtime->ledger->plans, -(plan->charged != 0), -plan->charged);
  arena_free(&plan->arena);
  runtime_drop(runtime);
}

bool is_plan(const struct deferred_ref *ref) {
  return ref->destroy == destroy_queued;
}

void plan_release(struct plan *plan) {
  if (plan) {
    deferred_release(plan->runtime, &plan->ref);
  }
}

tn_status placement_failure(const tn_graph *graph, const struct node_placement *placed,
                            tn_status status) {
  if (status != TN_OK && placed->depth != 0 && !graph->nodes.items[placed->origin].control) {
    error_prefix("a piece of %s", graph->nodes.items[placed->origin].op->text);
  }
  if (status == TN_INVALID_ARGUMENT && placed->refusal_meaning) {
    error_prefix("%s", placed->refusal_meaning);
  }
  if (status != TN_OK && *placed->name && placed->name != graph->nodes.items[placed->origin].name) {
    error_prefix("node '%s'", placed->name);
  }
  return node_failure(graph, placed->origin, status);
}

static const tn_view *keep_shape(struct arena *arena, const struct value_state *value) {
  if (value->constant || !value->layout) {
    return value->constant ? &value->constant->layout.view : NULL;
  }
  const tn_view *source = &value->layout->view;
  const tn_view view = {.flags = source->flags & TN_VIEW_DENSE,
                        .dtype = source->dtype,
                        .rank = source->rank,
                        .count = source->count,
                        .shape = arena_copy(arena, source->shape, source->rank, sizeof(int64_t))};
  return arena_copy(arena, &view, 1, sizeof view);
}

// The plan takes over the planner's constants.
static tn_status keep_values(struct planner *planner) {
  struct plan *plan = planner->plan;
  const size_t count = planner->values.count;
  plan->constants = ARENA_NEW(&plan->arena, tn_tensor *, count);
  plan->shapes = ARENA_NEW(&plan->arena, const tn_view *, count);
  plan->is_kernel_output = ARENA_NEW(&plan->arena, bool, count);
  plan->is_write_path = ARENA_NEW(&plan->arena, bool, count);
  TN_TRY(arena_status(&plan->arena));
  for (size_t i = 0; i < count; i++) {
    const struct value_state *value = &planner->values.items[i];
    tn_tensor *constant = plan->constants[i] = value->constant;
    plan->shapes[i] = keep_shape(&plan->arena, value);
    plan->is_kernel_output[i] = value->is_kernel_output;
    plan->is_write_path[i] = value->is_write_path;
    if (value->from_shape && constant && constant == &block_of(constant->storage)->tensor) {
      plan->own_bytes += sizeof(struct block) + constant->storage->bytes; // it is no view
    }
  }
  plan->value_count = count;
  planner->values.count = 0;
  return arena_status(&plan->arena);
}

static tn_status keep_graph_values(const struct planner *planner) {
  struct plan *plan = planner->plan;
  if (planner->nodes.count == planner->graph->nodes.count) {
    return TN_OK;
  }
  plan->graph_values = ARENA_NEW(&plan->arena, tn_value_id, planner->values.count);
  TN_TRY(arena_status(&plan->arena));
  memset(plan->graph_values, 0xff, planner->values.count * sizeof *plan->graph_values);
  for (tn_value_id own = (tn_value_id)planner->graph->values.count; own-- > 0;) {
    tn_value_id value = own;
    while (value_at(planner, value)->replacement != value) {
      value = value_at(planner, value)->replacement;
    }
    plan->graph_values[value] = own;
    if (value_at(planner, value)->was_narrowed) {
      plan->graph_values[value_at(planner, value)->wide] = own;
    }
  }
  return TN_OK;
}

static tn_status index_by_origin(const struct planner *planner) {
  struct plan *plan = planner->plan;
  const size_t origins = planner->graph->nodes.count;
  plan->first_nodes = ARENA_NEW(&plan->arena, uint32_t, origins + 1);
  plan->by_ordinal = ARENA_NEW(&plan->arena, uint32_t, node_count(planner));
  TN_TRY(arena_status(&plan->arena));
  for (size_t i = 0; i < origins; i++) {
    plan->first_nodes[i + 1] = plan->first_nodes[i] + planner->offspring[i].nodes;
  }
  for (uint32_t i = 0; i < node_count(planner); i++) {
    const struct node_placement *placed = &state_at(planner, i)->placed;
    assert(i >= plan->first_nodes[placed->origin] && i < plan->first_nodes[placed->origin + 1]);
    plan->by_ordinal[plan->first_nodes[placed->origin] + placed->ordinal] = i;
  }
  return TN_OK;
}

// And its bindings.
static tn_status keep_nodes(struct planner *planner) {
  struct plan *plan = planner->plan;
  const struct binding *last = NULL; // a region's nodes share one
  if (planner->nodes.count != planner->graph->nodes.count) {
    TN_TRY(index_by_origin(planner));
  }
  plan->nodes = ARENA_NEW(&plan->arena, struct node_placement, node_count(planner));
  TN_TRY(arena_status(&plan->arena));
  for (uint32_t i = 0; i < node_count(planner); i++) {
    const struct node_placement *earlier = planner_previous(planner, i);
    const struct binding *binding = (plan->nodes[i] = state_at(planner, i)->placed).binding;
    if (binding && binding != last && !(earlier && earlier->binding == binding)) {
      plan->own_bytes += binding->arena.total;
    }
    last = binding;
  }
  plan->node_count = planner->nodes.count;
  planner->nodes.count = 0;
  return TN_OK;
}

static tn_status keep(struct planner *planner) {
  struct plan *plan = planner->plan;
  const struct op_set *ops = &planner->consulted;
  TN_TRY(arena_status(&planner->scratch));
  plan->ops = (struct op_set){arena_copy(&plan->arena, ops->items, ops->count, sizeof *ops->items),
                              ops->count, ops->count};
  TN_TRY(keep_graph_values(planner));
  TN_TRY(keep_values(planner));
  TN_TRY(keep_nodes(planner));
  plan->fingerprint = op_set_fingerprint(planner->context->snapshot, planner->target.slot, ops);
  plan->own_bytes += plan->arena.total;
  return TN_OK;
}

static tn_status choose_target(struct planner *planner) {
  struct plan *plan = planner->plan;
  TN_TRY(context_target(planner->context, &plan->setting, &planner->target));
  plan->space = plan->setting.folding ? NULL : planner->target.instance->space;
  bool keeps_float16 = plan->space != NULL;
  for (const struct backend_slot *level = planner->target.slot; level; level = level->parent) {
    keeps_float16 = keeps_float16 || (level->backend->def.traits & TN_BACKEND_TRAIT_KEEPS_FLOAT16);
  }
  planner->conversion = keeps_float16 ? NULL : planner->context->snapshot->conversion;
  return TN_OK;
}

// Whoever asks for shapes may want to know a loop's condition too.
static tn_status fold_scalar_outputs(struct planner *planner) {
  for (size_t i = 0; i < planner->graph->outputs.count; i++) {
    const struct layout *layout = value_at(planner, planner->plan->outputs[i])->layout;
    if (layout && layout->view.dtype == TN_BOOL && layout->view.count == 1) {
      TN_TRY(planner_fold_value(planner, planner->plan->outputs[i]));
    }
  }
  return TN_OK;
}

static tn_status run_passes(struct planner *planner) {
  const enum plan_purpose purpose = planner->request->purpose;
  TN_TRY(choose_target(planner));
  TN_TRY(planner_copy_graph(planner));
  planner_find_effects(planner);
  planner_find_needed(planner);
  TN_TRY(planner_widen_variables(planner));
  TN_TRY(planner_lower(planner));
  planner_keep_variables_wide(planner);
  if (purpose == PLAN_FOR_SHAPES) {
    TN_TRY(fold_scalar_outputs(planner));
    return keep(planner);
  }
  TN_TRY(planner_distribute(planner));
  planner_keep_positions_on_host(planner);
  TN_TRY(planner_schedule(planner));
  planner_find_other_forms(planner);
  if (purpose == PLAN_TO_RUN) {
    TN_TRY(planner_pack(planner));
  }
  return keep(planner);
}

static void planner_free(struct planner *planner) {
  tn_runtime *runtime = planner->context->runtime;
  for (uint32_t i = 0; i < node_count(planner); i++) {
    binding_release(state_at(planner, i)->placed.binding);
    recipe_release(state_at(planner, i)->recipe);
  }
  for (size_t i = 0; i < planner->values.count; i++) {
    tensor_release(planner->values.items[i].constant);
  }
  DELETE(runtime, planner->nodes.items);
  DELETE(runtime, planner->values.items);
  DELETE(runtime, planner->fold_stack.items);
  DELETE(runtime, planner->regions.items);
  arena_free(&planner->scratch);
}

tn_status plan_create(tn_context *context, tn_graph *graph, const struct plan_request *request,
                      struct plan **out_plan) {
  tn_runtime *runtime = context->runtime;
  TN_TRY(graph_finish(graph));
  struct arena arena = arena_make(&runtime->platform);
  struct plan *plan = ARENA_NEW(&arena, struct plan, 1);
  if (!plan) {
    return out_of_memory();
  }
  plan->arena = arena;
  plan->runtime = runtime_hold(runtime);
  plan->setting = request->setting;
  plan->is_for_half_variables = request->is_for_half_variables;
  deferred_init(&plan->ref, destroy_queued);
  atomic_init(&plan->version, context->snapshot->version);
  struct planner planner = {.context = context,
                            .graph = graph,
                            .request = request,
                            .plan = plan,
                            .scratch = arena_make(&runtime->platform)};
  tn_status status = run_passes(&planner);
  if (request->consulted && status != TN_OUT_OF_MEMORY) {
    op_set_merge(request->consulted_arena, request->consulted, &planner.consulted);
    status = request->consulted_arena->failed ? out_of_memory() : status;
  }
  planner_free(&planner);
  if (status != TN_OK) {
    plan_release(plan);
    return status;
  }
  plan->serial = request->purpose == PLAN_TO_RUN ? atomic_fetch_add(&runtime->plans, 1) : 0;
  plan->charged = (int64_t)plan->arena.total;
  account_add(&runtime->ledger->plans, 1, plan->charged);
  *out_plan = plan;
  return TN_OK;
}

tn_status plan_create_apart(tn_context *context, tn_graph *graph,
                            const struct plan_request *request, struct plan **out_plan) {
  lock(&graph->planning_lock);
  const tn_status status = plan_create(context, graph, request, out_plan);
  unlock(&graph->planning_lock);
  return status;
}
