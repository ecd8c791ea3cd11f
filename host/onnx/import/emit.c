// Adds a sorted model to a graph and its bodies, reading each weight as it is first needed.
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
  for (size_t i = 0; i < m->graph->input_count; i++) {
    model_port *input = &m->graph->inputs[i];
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

// Each body of a node takes all its captures, also those that only the other reads.
static tn_status emit_captures(const model_control *control, const model_graph *body,
                               tn_graph *graph) {
  for (uint32_t i = 0; i < control->def.capture_count; i++) {
    model_value *capture = control->captures[i];
    const tn_graph_port port = {.size = sizeof port, .name = capture->name, .rank = TN_ANY_RANK};
    tn_value_id id = TN_NO_VALUE;
    TN_TRY(tn_graph_add_input(graph, &port, &id));
    if (capture->graph == body) {
      capture->id = id;
    }
  }
  return TN_OK;
}

// The caller releases the graph, even after a failure.
static tn_status emit_body(model *m, model_graph *body, tn_graph **out_graph) {
  model_graph *outer = m->graph;
  TN_TRY(tn_graph_create(tn_context_runtime(m->reader->context), out_graph));
  m->graph = body;
  const tn_status status = emit_graph(m, *out_graph);
  m->graph = outer;
  return status;
}

static tn_status emit_control(model *m, tn_graph *graph, const model_node *node,
                              const tn_value_id *inputs, tn_value_id *outputs) {
  tn_control def = node->control->def;
  tn_status status = emit_body(m, node->control->bodies[0], &def.body);
  if (status == TN_OK && def.kind == TN_CONTROL_IF) {
    status = emit_body(m, node->control->bodies[1], &def.else_body);
  }
  if (status == TN_OK) {
    status = tn_graph_add_control(graph, &def, node->name, inputs, node->input_count, outputs,
                                  node->output_count);
  }
  tn_graph_release(def.else_body);
  tn_graph_release(def.body);
  return status;
}

static tn_status emit_node(model *m, tn_graph *graph, const model_node *node) {
  assert(!node->is_dead);
  tn_value_id *inputs = ARENA_NEW(m->arena, tn_value_id, node->input_count);
  tn_value_id *outputs = ARENA_NEW(m->arena, tn_value_id, node->output_count);
  TN_TRY(arena_status(m->arena));
  for (uint32_t i = 0; i < node->input_count; i++) {
    TN_TRY(id_of(m, graph, node->inputs[i], &inputs[i]));
  }
  if (node->control) {
    TN_TRY(emit_control(m, graph, node, inputs, outputs));
  } else {
    TN_TRY(tn_graph_add_node(graph, node->op, node->name, inputs, node->input_count, node->attrs,
                             node->attr_count, outputs, node->output_count));
  }
  for (uint32_t i = 0; i < node->output_count; i++) {
    node->outputs[i]->id = outputs[i];
  }
  return TN_OK;
}

// Every variable has a preset, and the inputs that have one come last.
static tn_status emit_ties(const model_graph *source, tn_graph *graph) {
  uint32_t index = tn_graph_input_count(graph);
  for (size_t i = source->input_count; i-- > 0;) {
    index -= value_has_data(source->inputs[i].value);
    if (source->inputs[i].tie != 0) {
      TN_TRY(tn_graph_tie(graph, index, (uint32_t)source->inputs[i].tie - 1));
    }
  }
  return TN_OK;
}

tn_status emit_graph(model *m, tn_graph *graph) {
  TN_TRY(emit_inputs(m, graph, false));
  TN_TRY(emit_inputs(m, graph, true));
  if (m->graph->owner) {
    TN_TRY(emit_captures(m->graph->owner->control, m->graph, graph));
  }
  for (size_t i = 0; i < m->graph->node_count; i++) {
    TN_TRY(emit_node(m, graph, m->graph->nodes[i]));
  }
  for (size_t i = 0; i < m->graph->output_count; i++) {
    tn_value_id id = TN_NO_VALUE;
    TN_TRY(id_of(m, graph, m->graph->outputs[i].value, &id));
    TN_TRY(tn_graph_add_output(graph, &m->graph->outputs[i].port, id));
  }
  return emit_ties(m->graph, graph);
}
