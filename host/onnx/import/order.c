// Sorts a graph's nodes so that each follows its inputs' producers. Sorted ones keep their order.
#include "import/passes.h"

static tn_status check_defined(const model_value *value) {
  if (value->producer || value->is_input || value_has_data(value)) {
    return TN_OK;
  }
  return invalid("nothing defines the value '%s'", value->name);
}

// Depth first. The stack is a chain through the nodes, so that no graph is too deep.
static tn_status place(model *m, model_node *node) {
  node->visit = VISITING;
  node->waiting = NULL;
  while (node) {
    if (node->next_input == node->input_count) {
      node->visit = VISITED;
      model_append(m, node);
      node = node->waiting;
      continue;
    }
    model_value *input = node->inputs[node->next_input++];
    if (!input) {
      continue;
    }
    TN_TRY(node_blame(node, check_defined(input)));
    input->uses++;
    model_node *producer = input->producer;
    if (producer && producer->visit == VISITING) {
      return node_blame(node, invalid("its input '%s' depends on its output", input->name));
    }
    if (producer && producer->visit == UNVISITED) {
      producer->visit = VISITING;
      producer->waiting = node;
      node = producer;
    }
  }
  return TN_OK;
}

tn_status order_nodes(model *m) {
  model_node **unsorted = m->graph->nodes;
  const size_t count = m->graph->node_count;
  for (size_t i = 0; i < count; i++) {
    unsorted[i]->visit = UNVISITED;
    unsorted[i]->next_input = 0;
    for (uint32_t j = 0; j < unsorted[i]->output_count; j++) {
      unsorted[i]->outputs[j]->uses = 0;
    }
  }
  m->graph->nodes = ARENA_NEW(m->arena, model_node *, count);
  TN_TRY(arena_status(m->arena));
  m->graph->node_capacity = count;
  m->graph->node_count = 0;
  m->node_count -= count;
  for (size_t i = 0; i < count; i++) {
    if (!unsorted[i]->is_dead && unsorted[i]->visit == UNVISITED) {
      TN_TRY(place(m, unsorted[i]));
    }
  }
  for (size_t i = 0; i < m->graph->output_count; i++) {
    TN_TRY(check_defined(m->graph->outputs[i].value));
    m->graph->outputs[i].value->uses++;
  }
  return TN_OK;
}
