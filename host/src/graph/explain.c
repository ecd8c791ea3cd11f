// Says where each node of a plan runs.
#include "graph/plan.h"

static void name_first_candidate(tn_context *context, tn_list *list, const struct atom *op,
                                 tn_node_info *info) {
  const struct op_slot *slot = snapshot_op(context->snapshot, op);
  struct target target;
  struct candidate first;
  if (!slot->schema || context_target(context, &context->setting, &target) != TN_OK) {
    return;
  }
  struct choice choice = choice_begin(slot, target.slot);
  if (slot->schema->def.flags & TN_OP_VIEW) {
    info->placement = TN_PLACED_VIEW;
    info->backend = list_string(list, target.slot->backend->name->text);
  } else if (choice_next(&choice, &first)) {
    info->backend = list_string(list, first.kernel->def.backend);
    info->plugin = list_string(list, first.kernel->module->name);
    info->flags = first.flags;
    info->reason = first.flags == TN_CANDIDATE_FALLBACK ? NO_OWN_KERNEL : "";
  }
}

static void list_node(tn_context *context, tn_list *list, const tn_graph *graph,
                      const struct plan *plan, size_t index) {
  const struct graph_node *node = &graph->nodes.items[index];
  const struct node_placement *placed = &plan->nodes[index];
  const struct binding *binding = placed->binding;
  struct text outputs;
  text_clear(&outputs);
  for (uint32_t i = 0; i < node->output_count; i++) {
    const tn_view *shape = plan->shapes[node->first_output + (int32_t)i];
    text_separate(&outputs, ", ");
    if (shape) {
      text_add_view(&outputs, shape);
    } else {
      text_add(&outputs, "?");
    }
  }
  const bool runs = binding && placed->placement != TN_PLACED_FOLDED;
  tn_node_info info = {.size = sizeof info,
                       .placement = placed->placement,
                       .name = list_string(list, node->name),
                       .op = list_string(list, node->op->text),
                       .backend = list_string(list, binding ? binding->origin.backend : NULL),
                       .plugin = list_string(list, binding ? binding->choice.plugin : NULL),
                       .kernel = list_string(list, binding ? binding->choice.kernel : NULL),
                       .implementation =
                           list_string(list, binding ? binding->choice.implementation : NULL),
                       .reason = list_string(list, runs ? binding->choice.rejections : NULL),
                       .outputs = list_string(list, outputs.data),
                       .region = placed->region,
                       .flags = runs ? binding->choice.candidate_flags : 0};
  if (placed->placement == TN_PLACED_DYNAMIC) {
    name_first_candidate(context, list, node->op, &info);
  }
  list_add(list, &info);
}

static tn_status list_nodes(tn_context *context, tn_list *list, tn_graph *graph,
                            tn_tensor *const *inputs, uint32_t input_count) {
  struct plan *plan = NULL;
  TN_TRY(plan_for(context, graph, inputs, input_count, &plan));
  for (size_t i = 0; i < graph->nodes.count; i++) {
    list_node(context, list, graph, plan, i);
  }
  plan_release(plan);
  return TN_OK;
}

tn_status tn_graph_explain(tn_context *context, tn_graph *graph, tn_tensor *const *inputs,
                           uint32_t input_count, tn_list **out_list) {
  REQUIRE(context && graph && out_list);
  tn_list *list = NULL;
  TN_TRY(list_create(&context->runtime->platform, &list));
  tn_status status = context_begin(context);
  if (status == TN_OK) {
    status = context_end(context, list_nodes(context, list, graph, inputs, input_count));
  }
  return list_finish(list, status, out_list);
}
