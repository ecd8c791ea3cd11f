// Asks the runtime for the types and shapes of the values that a graph computes.
//
// It asks about a copy, since asking finishes a graph. The copy's values have the same ids.
#include "export/saver.h"

#include <tenon/context.h>

// The first is large enough for a window, and is not 1, which Squeeze would remove.
static const int64_t stand_ins[] = {64, 1};

static tn_status copy_source(const saved_graph *graph, tn_value_id id, tn_graph *copy) {
  const saved_value *value = graph->values[id];
  tn_value_id added = TN_NO_VALUE;
  if (!value || (value->tensor && !value->is_input)) {
    tn_tensor *constant = value ? value->tensor : tn_graph_constant(graph->source, id);
    return tn_graph_add_constant(copy, constant, &added);
  }
  const tn_graph_port port = {.size = sizeof port,
                              .dtype = value->dtype,
                              .rank = value->rank,
                              .shape = value->shape,
                              .preset = value->tensor};
  return tn_graph_add_input(copy, &port, &added);
}

static tn_status copy_node(saver *s, const tn_graph_node *node, tn_graph *copy) {
  tn_value_id *outputs = ARENA_NEW(s->arena, tn_value_id, node->output_count);
  TN_TRY(arena_status(s->arena));
  if (node->control) {
    return tn_graph_add_control(copy, node->control, node->name, node->inputs, node->input_count,
                                outputs, node->output_count);
  }
  return tn_graph_add_node(copy, node->op, node->name, node->inputs, node->input_count, node->attrs,
                           node->attr_count, outputs, node->output_count);
}

static tn_status copy_graph(saver *s, const saved_graph *graph, tn_graph *copy) {
  tn_value_id next = 0;
  for (size_t i = 0; i < graph->node_count; i++) {
    const tn_graph_node *node = graph->nodes[i].def;
    for (; next < node->first_output; next++) {
      TN_TRY(copy_source(graph, next, copy));
    }
    TN_TRY(copy_node(s, node, copy));
    next += (tn_value_id)node->output_count;
  }
  // Planning may pass over a node that no output needs.
  const tn_graph_port port = {.size = sizeof port, .rank = TN_ANY_RANK};
  for (uint32_t i = 0; i < tn_graph_output_count(graph->source); i++) {
    const tn_value_id id = tn_graph_output_value(graph->source, i);
    if (id < next) {
      TN_TRY(tn_graph_add_output(copy, &port, id));
    }
  }
  return TN_OK;
}

// A preset may be replaced by other values, and shapes may follow from those.
static bool has_fixed_inputs(const saved_graph *graph) {
  for (uint32_t i = 0; i < tn_graph_input_count(graph->source); i++) {
    const saved_value *input = graph->values[tn_graph_input_value(graph->source, i)];
    if (!input->has_fixed_shape || (input->is_input && input->tensor)) {
      return false;
    }
  }
  return true;
}

static tn_status describe_values(saver *s, saved_graph *graph, const tn_list *views) {
  const bool is_fixed = has_fixed_inputs(graph);
  for (size_t id = 0; id < tn_list_count(views); id++) {
    const tn_view *view = tn_list_at(views, id);
    saved_value *value = graph->values[id];
    if (value && value->computed_in == graph && view->dtype) {
      value->dtype = view->dtype;
      value->rank = (int32_t)view->rank;
      value->shape = arena_copy(s->arena, view->shape, view->rank, sizeof *view->shape);
      value->has_fixed_shape = is_fixed;
    }
  }
  return arena_status(s->arena);
}

// A graph that cannot be planned, say for an op that is not there yet, can still be saved.
static tn_status infer_copy(saver *s, saved_graph *graph, tn_graph *copy) {
  for (size_t i = 0; i < COUNT(stand_ins); i++) {
    tn_list *views = NULL;
    tn_status status = tn_graph_infer(s->context, copy, NULL, 0, stand_ins[i], &views);
    if (status == TN_OK) {
      status = describe_values(s, graph, views);
      tn_list_release(views);
      return status;
    }
    if (status == TN_OUT_OF_MEMORY) {
      return status;
    }
  }
  return TN_OK;
}

tn_status infer_values(saver *s, saved_graph *graph) {
  tn_graph *copy = NULL;
  TN_TRY(tn_graph_create(tn_context_runtime(s->context), &copy));
  tn_status status = copy_graph(s, graph, copy);
  if (status == TN_OK) {
    status = infer_copy(s, graph, copy);
  }
  tn_graph_release(copy);
  return status;
}
