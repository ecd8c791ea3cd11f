// Finds the inputs that hold sizes: those without which a plan could not tell a node's shapes.
#include "import/passes.h"

// A value's mark. It is KNOWABLE if a plan that had the short inputs would know it.
enum { DATA, KNOWABLE, NEEDED };

static uint32_t flags_of(const tn_op_def *schema, uint32_t input) {
  if (!schema || schema->input_count == 0) {
    return 0;
  }
  const uint32_t port = input < schema->input_count ? input : schema->input_count - 1;
  return TN_ARRAY_AT(tn_port, schema->inputs, port)->flags;
}

static bool is_knowable(const model_value *value) {
  if (value->is_input) {
    return value->rank <= 1;
  }
  return !value->producer || value->mark != DATA;
}

static void mark_knowable(const model *m, const model_node *node) {
  const tn_op_def *schema = map_get(&m->schemas, node->op);
  bool knowable = schema && !(schema->flags & TN_OP_IMPURE) && !may_write(schema);
  for (uint32_t i = 0; knowable && i < node->input_count; i++) {
    knowable = !node->inputs[i] || (flags_of(schema, i) & TN_PORT_SHAPE_ONLY) ||
               is_knowable(node->inputs[i]);
  }
  for (uint32_t i = 0; i < node->output_count; i++) {
    node->outputs[i]->mark = knowable ? KNOWABLE : DATA;
  }
}

static void mark_needed(const model *m, const model_node *node) {
  const tn_op_def *schema = map_get(&m->schemas, node->op);
  bool is_needed = false;
  for (uint32_t i = 0; i < node->output_count; i++) {
    is_needed = is_needed || node->outputs[i]->mark == NEEDED;
  }
  for (uint32_t i = 0; i < node->input_count; i++) {
    const uint32_t flags = flags_of(schema, i);
    const bool is_read = (flags & TN_PORT_VALUE) || (is_needed && !(flags & TN_PORT_SHAPE_ONLY));
    if (is_read && node->inputs[i] && is_knowable(node->inputs[i])) {
      node->inputs[i]->mark = NEEDED;
    }
  }
}

void find_size_inputs(model *m) {
  const model_graph *graph = &m->main;
  for (size_t i = 0; i < graph->input_count; i++) {
    graph->inputs[i].value->mark = DATA;
  }
  for (size_t i = 0; i < graph->node_count; i++) {
    mark_knowable(m, graph->nodes[i]);
  }
  for (size_t i = graph->node_count; i-- > 0;) {
    mark_needed(m, graph->nodes[i]);
  }
  for (model_port *input = graph->inputs; input < graph->inputs + graph->input_count; input++) {
    if (input->value->mark == NEEDED && input->tie == 0) {
      input->port.flags |= TN_GRAPH_PORT_SIZES;
    }
  }
}
