// Tells a client what a graph is made of.
#include "base/list.h"
#include "graph/graph.h"

uint32_t tn_graph_input_count(const tn_graph *graph) {
  return graph ? (uint32_t)graph->inputs.count : 0;
}

uint32_t tn_graph_output_count(const tn_graph *graph) {
  return graph ? (uint32_t)graph->outputs.count : 0;
}

const tn_graph_port *tn_graph_input(const tn_graph *graph, uint32_t index) {
  return index < tn_graph_input_count(graph) ? &graph->inputs.items[index].port : NULL;
}

const tn_graph_port *tn_graph_output(const tn_graph *graph, uint32_t index) {
  return index < tn_graph_output_count(graph) ? &graph->outputs.items[index].port : NULL;
}

tn_value_id tn_graph_input_value(const tn_graph *graph, uint32_t index) {
  return index < tn_graph_input_count(graph) ? graph->inputs.items[index].value : TN_NO_VALUE;
}

tn_value_id tn_graph_output_value(const tn_graph *graph, uint32_t index) {
  return index < tn_graph_output_count(graph) ? graph->outputs.items[index].value : TN_NO_VALUE;
}

tn_tensor *tn_graph_constant(const tn_graph *graph, tn_value_id value) {
  return graph && value >= 0 && (size_t)value < graph->values.count
             ? graph->values.items[value].constant
             : NULL;
}

static const tn_control *copy_control(struct arena *arena, const struct control *control) {
  tn_control *copy = control ? arena_copy(arena, &control->def, 1, sizeof *copy) : NULL;
  if (copy && copy->kind == TN_CONTROL_SCAN) {
    const size_t count = (size_t)copy->scanned_count + control->stack_count;
    copy->axes = arena_copy(arena, copy->axes, count, sizeof *copy->axes);
    copy->directions = arena_copy(arena, copy->directions, count, sizeof *copy->directions);
  }
  return copy;
}

static tn_status list_nodes(tn_list *list, const tn_graph *graph) {
  for (size_t i = 0; i < graph->nodes.count; i++) {
    const struct graph_node *node = &graph->nodes.items[i];
    struct attrs attrs;
    TN_TRY(attrs_copy(&list->arena, node->attrs, &attrs));
    list_add(list, &(tn_graph_node){.size = sizeof(tn_graph_node),
                                    .op = list_string(list, node->op->text),
                                    .name = list_string(list, node->name),
                                    .inputs = arena_copy(&list->arena, node->inputs,
                                                         node->input_count, sizeof *node->inputs),
                                    .attrs = attrs.items,
                                    .control = copy_control(&list->arena, node->control),
                                    .input_count = node->input_count,
                                    .attr_count = attrs.count,
                                    .first_output = node->first_output,
                                    .output_count = node->output_count});
  }
  return TN_OK;
}

tn_status tn_graph_list_nodes(const tn_graph *graph, tn_list **out_list) {
  REQUIRE(graph && out_list);
  tn_list *list = NULL;
  TN_TRY(list_create(&graph->runtime->platform, &list));
  return list_finish(list, list_nodes(list, graph), out_list);
}
