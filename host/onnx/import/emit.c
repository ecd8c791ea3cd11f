// Adds a sorted model to a graph, reading each weight as it is first needed.
#include "import/passes.h"

static tn_status id_of(model *m, tn_graph *graph, model_value *value, tn_value_id *out_id) {
  if (value && value->id == TN_NO_VALUE) {
    assert(value_has_data(value)); // in a sorted model, any producer has been emitted
    TN_TRY(value_load(m, value));
    TN_TRY(tn_graph_add_constant(graph, value->tensor, &value->id));
  }
  *out_id = value ? value->id : TN_NO_VALUE;
  return TN_OK;
}

static tn_status emit_inputs(model *m, tn_graph *graph, bool with_presets) {
  for (size_t i = 0; i < m->input_count; i++) {
    model_port *input = &m->inputs[i];
    if (value_has_data(input->value) != with_presets) {
      continue;
    }
    if (with_presets) {
      TN_TRY(value_load(m, input->value));
      input->port.preset = input->value->tensor;
    }
    TN_TRY(tn_graph_add_input(graph, &input->port, &input->value->id));
  }
  return TN_OK;
}

static tn_status emit_node(model *m, tn_graph *graph, const model_node *node) {
  assert(!node->is_dead);
  tn_value_id *inputs = ARENA_NEW(m->arena, tn_value_id, node->input_count);
  tn_value_id *outputs = ARENA_NEW(m->arena, tn_value_id, node->output_count);
  TN_TRY(arena_status(m->arena));
  for (uint32_t i = 0; i < node->input_count; i++) {
    TN_TRY(id_of(m, graph, node->inputs[i], &inputs[i]));
  }
  TN_TRY(tn_graph_add_node(graph, node->op, node->name, inputs, node->input_count, node->attrs,
                           node->attr_count, outputs, node->output_count));
  for (uint32_t i = 0; i < node->output_count; i++) {
    node->outputs[i]->id = outputs[i];
  }
  return TN_OK;
}

tn_status emit_graph(model *m, tn_graph *graph) {
  TN_TRY(emit_inputs(m, graph, false));
  TN_TRY(emit_inputs(m, graph, true));
  for (size_t i = 0; i < m->node_count; i++) {
    TN_TRY(emit_node(m, graph, m->nodes[i]));
  }
  for (size_t i = 0; i < m->output_count; i++) {
    tn_value_id id = TN_NO_VALUE;
    TN_TRY(id_of(m, graph, m->outputs[i].value, &id));
    TN_TRY(tn_graph_add_output(graph, &m->outputs[i].port, id));
  }
  return TN_OK;
}
