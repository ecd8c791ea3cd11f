// Makes a plan, pass by pass, and frees it.
#include "graph/planner.h"

#include "base/ledger.h"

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

void plan_release(struct plan *plan) {
  if (plan) {
    deferred_release(plan->runtime, &plan->ref);
  }
}

static tn_status allocate(struct planner *planner) {
  const tn_graph *graph = planner->graph;
  struct plan *plan = planner->plan;
  struct arena *scratch = &planner->scratch;
  size_t most = graph->values.count; // a region may read any value, once
  for (size_t i = 0; i < graph->nodes.count; i++) {
    const size_t ports =
        (size_t)graph->nodes.items[i].input_count + graph->nodes.items[i].output_count;
    most = ports > most ? ports : most;
  }
  plan->inputs = ARENA_NEW(&plan->arena, struct layout, graph->inputs.count);
  plan->written_inputs = ARENA_NEW(&plan->arena, bool, graph->inputs.count);
  plan->nodes = ARENA_NEW(&plan->arena, struct node_placement, graph->nodes.count);
  plan->steps = ARENA_NEW(&plan->arena, struct step, graph->nodes.count);
  plan->constants = ARENA_NEW(&plan->arena, tn_tensor *, graph->values.count);
  plan->shapes = ARENA_NEW(&plan->arena, const tn_view *, graph->values.count);
  plan->is_kernel_output = ARENA_NEW(&plan->arena, bool, graph->values.count);
  plan->is_write_path = ARENA_NEW(&plan->arena, bool, graph->values.count);
  planner->nodes = ARENA_NEW(scratch, struct node_state, graph->nodes.count);
  planner->values = ARENA_NEW(scratch, struct value_state, graph->values.count);
  planner->fold_stack = ARENA_NEW(scratch, struct fold_visit, graph->nodes.count);
  planner->arguments = ARENA_NEW(scratch, struct argument, most);
  planner->tensors = ARENA_NEW(scratch, tn_tensor *, most);
  TN_TRY(arena_status(&plan->arena));
  TN_TRY(arena_status(scratch));
  plan->node_count = graph->nodes.count;
  plan->value_count = graph->values.count;
  return TN_OK;
}

static void set_constant(struct planner *planner, size_t value, tn_tensor *tensor) {
  planner->plan->constants[value] = tensor_retain(tensor);
  planner->values[value].layout = &tensor->layout;
  planner->values[value].foldable = true;
}

static tn_status seed_values(struct planner *planner, tn_tensor *const *inputs) {
  const tn_graph *graph = planner->graph;
  struct plan *plan = planner->plan;
  for (size_t i = 0; i < graph->values.count; i++) {
    planner->values[i].root = (tn_value_id)i;
    if (graph->values.items[i].constant) {
      set_constant(planner, i, graph->values.items[i].constant);
    }
  }
  for (size_t i = 0; i < graph->inputs.count; i++) {
    const struct graph_port *input = &graph->inputs.items[i];
    if (!inputs[i]) {
      set_constant(planner, (size_t)input->value, input->port.preset);
      continue;
    }
    int64_t *dims = ARENA_NEW(&plan->arena, int64_t, 2 * (size_t)inputs[i]->layout.view.rank);
    TN_TRY(arena_status(&plan->arena));
    layout_init_dense(&plan->inputs[i], dims, &inputs[i]->layout.view);
    planner->values[input->value].layout = &plan->inputs[i];
  }
  for (size_t i = 0; i < graph->outputs.count; i++) {
    planner->values[graph->outputs.items[i].value].is_output = true;
  }
  return TN_OK;
}

static tn_status keep_shapes(struct planner *planner) {
  struct plan *plan = planner->plan;
  for (size_t i = 0; i < plan->value_count; i++) {
    const struct layout *layout = planner->values[i].layout;
    tn_view *view = layout && !plan->constants[i] ? ARENA_NEW(&plan->arena, tn_view, 1) : NULL;
    if (view) {
      view->dtype = layout->view.dtype;
      view->rank = layout->view.rank;
      view->shape = arena_copy(&plan->arena, layout->view.shape, view->rank, sizeof(int64_t));
    }
    plan->shapes[i] = plan->constants[i] ? &plan->constants[i]->layout.view : view;
  }
  return arena_status(&plan->arena);
}

static void weigh(const struct planner *planner) {
  struct plan *plan = planner->plan;
  const struct binding *last = NULL; // a region's nodes share one
  plan->own_bytes = plan->arena.total;
  for (size_t i = 0; i < plan->node_count; i++) {
    const struct binding *binding = plan->nodes[i].binding;
    if (binding && binding != last &&
        !(planner->previous_plan && planner->previous_plan->nodes[i].binding == binding)) {
      plan->own_bytes += binding->arena.total;
    }
    last = binding;
  }
  for (size_t i = 0; i < plan->value_count; i++) {
    const tn_tensor *constant = planner->values[i].from_shape ? plan->constants[i] : NULL;
    if (constant && constant == &block_of(constant->storage)->tensor) { // and not a view
      plan->own_bytes += sizeof(struct block) + constant->storage->bytes;
    }
  }
}

static tn_status run_passes(struct planner *planner, tn_tensor *const *inputs) {
  TN_TRY(context_target(planner->context, &planner->plan->setting, &planner->target));
  planner->plan->space = planner->target.instance->space;
  TN_TRY(allocate(planner));
  TN_TRY(seed_values(planner, inputs));
  TN_TRY(planner_resolve_ops(planner));
  planner_find_effects(planner);
  planner_find_needed(planner);
  TN_TRY(planner_infer(planner));
  planner_find_needed(planner); // again, since inferring has folded some nodes
  TN_TRY(planner_list_users(planner));
  if (planner->graph->offers_claims) {
    TN_TRY(planner_offer(planner));
  }
  TN_TRY(planner_schedule(planner));
  TN_TRY(planner_pack(planner));
  TN_TRY(keep_shapes(planner));
  weigh(planner);
  return TN_OK;
}

tn_status plan_create(tn_context *context, tn_graph *graph, tn_tensor *const *inputs,
                      const struct plan *previous_plan, struct plan **out_plan) {
  tn_runtime *runtime = context->runtime;
  struct arena arena = arena_make(&runtime->platform);
  struct plan *plan = ARENA_NEW(&arena, struct plan, 1);
  if (!plan) {
    return out_of_memory();
  }
  plan->arena = arena;
  plan->runtime = runtime_hold(runtime);
  plan->setting = context->setting;
  deferred_init(&plan->ref, destroy_queued);
  atomic_init(&plan->version, context->snapshot->version);
  struct planner planner = {.context = context,
                            .graph = graph,
                            .plan = plan,
                            .previous_plan = previous_plan,
                            .scratch = arena_make(&runtime->platform)};
  const tn_status status = run_passes(&planner, inputs);
  DELETE(runtime, planner.regions.items);
  arena_free(&planner.scratch);
  if (status != TN_OK) {
    plan_release(plan);
    return status;
  }
  plan->serial = atomic_fetch_add(&runtime->plans, 1);
  plan->charged = (int64_t)plan->arena.total;
  account_add(&runtime->ledger->plans, 1, plan->charged);
  *out_plan = plan;
  return TN_OK;
}
