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

tn_status check_schemas(model *m, bool allow_missing) {
  for (size_t i = 0; i < m->node_count; i++) {
    if (!allow_missing && !map_get(&m->schemas, m->nodes[i]->op)) {
      refuse_op(m, m->nodes[i]->op);
    }
  }
  TN_TRY(report_refusals(m));
  for (size_t i = 0; i < m->node_count; i++) {
    TN_TRY(check_attributes(m->nodes[i], map_get(&m->schemas, m->nodes[i]->op)));
  }
  return TN_OK;
}
