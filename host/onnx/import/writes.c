// Keeps rewrites from moving a read of a value across an op that may write it in place.
#include "import/passes.h"

// An op that no plugin defines yet may turn out to write.
bool may_write(const tn_op_def *schema) {
  if (!schema) {
    return true;
  }
  for (uint32_t i = 0; i < schema->input_count; i++) {
    if (TN_ARRAY_AT(tn_port, schema->inputs, i)->flags & TN_PORT_WRITE) {
      return true;
    }
  }
  return false;
}

void count_writes(model *m) {
  size_t writes = 0;
  for (size_t i = 0; i < m->graph->node_count; i++) {
    model_node *node = m->graph->nodes[i];
    writes += !node->control && may_write(map_get(&m->schemas, node->op)); // no body may write
    node->writes_so_far = writes;
  }
}

bool is_unwritten_until(const model_value *value, const model_node *node) {
  return node->writes_so_far == (value->producer ? value->producer->writes_so_far : 0);
}
