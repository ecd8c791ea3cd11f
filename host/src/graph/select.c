// Copies a graph with only some of its outputs.
#include "graph/graph.h"

// Values are numbered in the order of their making, so the copy's get the same numbers.
static tn_status copy_node(tn_graph *copy, const struct graph_node *node, tn_value_id *outputs) {
  if (node->control) {
    return tn_graph_add_control(copy, &node->control->def, node->name, node->inputs,
                                node->input_count, outputs, node->output_count);
  }
  return graph_add(copy, *node, outputs);
}

// Copies the inputs and constants that come before the value `end`.
static tn_status copy_sources(tn_graph *copy, const tn_graph *graph, size_t end) {
  tn_value_id value = TN_NO_VALUE;
  while (copy->values.count < end) {
    tn_tensor *constant = graph->values.items[copy->values.count].constant;
    if (constant) {
      TN_TRY(tn_graph_add_constant(copy, constant, &value));
    } else {
      TN_TRY(tn_graph_add_input(copy, &graph->inputs.items[copy->inputs.count].port, &value));
    }
  }
  return TN_OK;
}

static tn_status copy_contents(tn_graph *copy, const tn_graph *graph, struct arena *arena) {
  tn_value_id *values = ARENA_NEW(arena, tn_value_id, graph->values.count);
  TN_TRY(arena_status(arena));
  for (size_t i = 0; i < graph->nodes.count; i++) {
    TN_TRY(copy_sources(copy, graph, (size_t)graph->nodes.items[i].first_output));
    TN_TRY(copy_node(copy, &graph->nodes.items[i], values));
  }
  return copy_sources(copy, graph, graph->values.count);
}

static tn_status copy_output(tn_graph *copy, const tn_graph *graph, uint32_t index) {
  if (index >= graph->outputs.count) {
    return invalid("the graph has no output %u", index);
  }
  const struct graph_port *output = &graph->outputs.items[index];
  return tn_graph_add_output(copy, &output->port, output->value);
}

tn_status tn_graph_select(const tn_graph *graph, const uint32_t *outputs, uint32_t count,
                          tn_graph **out_graph) {
  REQUIRE(graph && (outputs || count == 0) && out_graph);
  tn_graph *copy = NULL;
  TN_TRY(tn_graph_create(graph->runtime, &copy));
  struct arena arena = arena_make(&graph->runtime->platform);
  tn_status status = copy_contents(copy, graph, &arena);
  arena_free(&arena);
  for (uint32_t i = 0; status == TN_OK && i < count; i++) {
    status = copy_output(copy, graph, outputs[i]);
  }
  if (status != TN_OK) {
    graph_release(copy);
    return status;
  }
  *out_graph = copy;
  return TN_OK;
}
