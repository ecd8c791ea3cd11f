// Checks a model's ops and attribute names against the runtime's, before any weight is read.
//
// Planning checks the rest, but it needs the inputs, and need not look at nodes that nothing reads.
#include "import/passes.h"

static bool has_attribute(const tn_op_def *schema, const char *name) {
  for (uint32_t i = 0; i < schema->attr_count; i++) {
    if (strcmp(TN_ARRAY_AT(tn_attr_def, schema->attrs, i)->name, name) == 0) {
      return true;
    }
  }
  return false;
}

static tn_status check_attributes(const model_node *node, const tn_op_def *schema) {
  if (!schema) {
    return TN_OK;
  }
  for (uint32_t i = 0; i < node->attr_count; i++) {
    if (!has_attribute(schema, node->attrs[i].name)) {
      return node_blame(node, invalid("it has the unknown attribute '%s'", node->attrs[i].name));
    }
  }
  return TN_OK;
}

tn_status index_schemas(model *m, const tn_list *ops) {
  for (size_t i = 0; i < tn_list_count(ops); i++) {
    const tn_op_info *op = tn_list_at(ops, i);
    TN_TRY(map_put(m->arena, &m->schemas, op->schema->name, op->schema));
  }
  return TN_OK;
}

bool is_in_force(const model *m, const char *op) {
  const tn_op_def *schema = map_get(&m->schemas, op);
  return schema && schema->traits & TN_OP_TRAIT_YIELDS;
}

bool is_taken_over(const model *m, const model_node *node) {
  // Those that yield, of which a pass knows anything.
  static const char ops[] =
      " Attention DFT GridSample GroupNormalization HammingWindow Hardmax "
      "RMSNormalization ReduceL1 ReduceLogSum ReduceLogSumExp ReduceSumSquare RoiAlign "
      "RotaryEmbedding SimplifiedLayerNormalization TensorScatter ";
  const bool yields =
      node_is_any(node, ops) || strncmp(node->op, "com.microsoft.", strlen("com.microsoft.")) == 0;
  return yields && !is_in_force(m, node->op);
}

static void refuse_missing_ops(model *m, const model_graph *graph) {
  for (size_t i = 0; i < graph->node_count; i++) {
    const model_node *node = graph->nodes[i];
    if (!node->control && !map_get(&m->schemas, node->op) && !is_sequence_op(m, node)) {
      refuse_op(m, node->op);
    }
  }
}

tn_status check_schemas(model *m, bool allow_missing) {
  if (!allow_missing) {
    for (const model_graph *graph = &m->main; graph; graph = graph->next) {
      refuse_missing_ops(m, graph);
    }
  }
  TN_TRY(report_refusals(m));
  for (const model_graph *graph = &m->main; graph; graph = graph->next) {
    for (size_t i = 0; i < graph->node_count; i++) {
      TN_TRY(check_attributes(graph->nodes[i], map_get(&m->schemas, graph->nodes[i]->op)));
    }
  }
  return TN_OK;
}
