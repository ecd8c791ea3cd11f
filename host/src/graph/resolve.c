// Finds each node's schema in the registry.
#include "graph/planner.h"

// Names them all at once.
static void report_unknown_ops(const struct planner *planner) {
  const struct snapshot *snapshot = planner->context->snapshot;
  const struct atom *unknown = NULL;
  struct text names;
  text_clear(&names);
  size_t count = 0;
  for (size_t i = 0; i < planner->graph->ops.count; i++) {
    if (!snapshot_op(snapshot, planner->graph->ops.items[i])->schema) {
      unknown = planner->graph->ops.items[i];
      text_add(&names, "%s'%s'", count++ ? ", " : "", unknown->text);
    }
  }
  struct schema *none = NULL;
  if (count == 1) {
    (void)snapshot_require_op(snapshot, unknown->text, &none);
  } else {
    (void)tn_set_error(TN_FAILED, "%zu unknown ops: %s", count, names.data);
  }
}

static tn_status resolve_node(struct planner *planner, uint32_t index) {
  const struct graph_node *node = node_at(planner, index);
  struct schema *schema = snapshot_op(planner->context->snapshot, node->op)->schema;
  if (!schema) {
    report_unknown_ops(planner);
    return TN_NOT_FOUND;
  }
  planner->nodes[index] = (struct node_state){.schema = schema, .region = -1, .next_ordered = -1};
  planner->plan->nodes[index] =
      (struct node_placement){.placement = TN_PLACED_UNUSED, .region = -1};
  const tn_status status =
      signature_check_counts(&schema->def, node->input_count, node->output_count);
  return node_failure(planner->graph, index, prefix_failure(status, "%s", node->op->text));
}

tn_status planner_resolve_ops(struct planner *planner) {
  for (uint32_t index = 0; index < planner->plan->node_count; index++) {
    TN_TRY(resolve_node(planner, index));
  }
  return TN_OK;
}
