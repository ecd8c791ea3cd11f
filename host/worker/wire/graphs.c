// Graphs on the wire.
#include "graphs.h"

#include <tenon/variables.h>

enum { DEEPEST_BODY = 32 };

static void require_values(struct wire *wire, const struct wire_graph *graph,
                           const tn_value_id *values, uint32_t count, tn_value_id least) {
  for (uint32_t i = 0; i < count && !wire->is_broken; i++) {
    (void)wire_require(wire, values[i] >= least && values[i] < (int64_t)graph->value_count);
  }
}

static void wire_body(struct wire *wire, struct wire_graph **body) {
  if (wire_is_null(wire, (const void *)body) || !wire_require(wire, wire->depth < DEEPEST_BODY) ||
      wire_items(wire, (const void *)body, 1, sizeof **body) == 0) {
    return;
  }
  wire->depth++;
  wire_graph(wire, *body);
  wire->depth--;
}

static void wire_control(struct wire *wire, struct wire_node *node) {
  tn_control *control = &node->control;
  WIRE(wire, control->kind);
  if (control->kind == 0) {
    return;
  }
  WIRE(wire, control->capture_count);
  WIRE(wire, control->scanned_count);
  WIRE(wire, node->axis_count);
  if (!wire_is_null(wire, (const void *)&control->axes)) {
    WIRE_NUMBERS(wire, control->axes, node->axis_count);
  }
  if (!wire_is_null(wire, (const void *)&control->directions)) {
    WIRE_NUMBERS(wire, control->directions, node->axis_count);
  }
  wire_body(wire, &node->body);
  wire_body(wire, &node->else_body);
}

static void wire_node(struct wire *wire, const struct wire_graph *graph, struct wire_node *node) {
  wire_string(wire, &node->op);
  wire_string(wire, &node->name);
  WIRE(wire, node->input_count);
  WIRE_NUMBERS(wire, node->inputs, node->input_count);
  require_values(wire, graph, node->inputs, node->input_count, TN_NO_VALUE);
  WIRE(wire, node->first_output);
  WIRE(wire, node->output_count);
  (void)wire_require(wire,
                     node->first_output >= 0 &&
                         (int64_t)node->first_output + node->output_count <= graph->value_count);
  wire_attrs(wire, &node->attrs, &node->attr_count);
  wire_control(wire, node);
}

static void wire_source(struct wire *wire, const struct wire_graph *graph,
                        struct wire_source *source) {
  WIRE(wire, source->value);
  WIRE(wire, source->is_input);
  WIRE(wire, source->flags);
  WIRE(wire, source->dtype);
  WIRE(wire, source->tie);
  wire_string(wire, &source->name);
  require_values(wire, graph, &source->value, 1, 0);
}

void wire_structure(struct wire *wire, struct wire_graph *graph) {
  WIRE(wire, graph->value_count);
  const size_t source_count = WIRE_ITEMS(wire, graph->sources, graph->source_count);
  for (size_t i = 0; i < source_count; i++) {
    wire_source(wire, graph, &graph->sources[i]);
  }
  const size_t node_count = WIRE_ITEMS(wire, graph->nodes, graph->node_count);
  for (size_t i = 0; i < node_count; i++) {
    wire_node(wire, graph, &graph->nodes[i]);
  }
  WIRE(wire, graph->output_count);
  WIRE_NUMBERS(wire, graph->outputs, graph->output_count);
  require_values(wire, graph, graph->outputs, graph->output_count, 0);
}

void wire_graph(struct wire *wire, struct wire_graph *graph) {
  wire_tensors(wire, &graph->tensors);
  wire_structure(wire, graph);
  (void)wire_require(wire, graph->tensors.count == graph->source_count);
}

struct describing {
  struct arena *arena;
  tensor_sender *send;
  void *data;
};

static void cover(struct wire_graph *graph, int64_t end) {
  graph->value_count = end > graph->value_count ? (uint32_t)end : graph->value_count;
}

static tn_status describe_body(const struct describing *job, const tn_graph *body,
                               struct wire_graph **out_body) {
  if (!body) {
    return TN_OK;
  }
  *out_body = ARENA_NEW(job->arena, struct wire_graph, 1);
  TN_TRY(arena_status(job->arena));
  return wire_graph_of(job->arena, body, job->send, job->data, *out_body);
}

// A scan has an axis for each tensor that it scans, and then for each stack.
static uint32_t count_axes(const tn_graph_node *node) {
  const tn_control *control = node->control;
  const uint32_t carried = node->input_count - control->capture_count - control->scanned_count;
  return control->kind == TN_CONTROL_SCAN ? control->scanned_count + node->output_count - carried
                                          : 0;
}

// The list's own copies go with it, so the node is copied by way of the wire.
static tn_status describe_node(const struct describing *job, const struct wire_graph *graph,
                               const tn_graph_node *node, struct wire_node *out_node) {
  struct wire_node borrowed = {.op = node->op,
                               .name = node->name,
                               .inputs = node->inputs,
                               .attrs = node->attrs,
                               .input_count = node->input_count,
                               .attr_count = node->attr_count,
                               .output_count = node->output_count,
                               .first_output = node->first_output};
  if (node->control) {
    borrowed.control = *node->control;
    borrowed.axis_count = count_axes(node);
  }
  struct wire written = wire_for_writing(job->arena);
  wire_node(&written, graph, &borrowed);
  TN_TRY(wire_status(&written));
  struct wire read = wire_for_reading(job->arena, written.bytes, written.at);
  wire_node(&read, graph, out_node);
  TN_TRY(wire_status(&read));
  TN_TRY(describe_body(job, borrowed.control.body, &out_node->body));
  return describe_body(job, borrowed.control.else_body, &out_node->else_body);
}

static tn_status add_source(const struct describing *job, struct wire_graph *graph,
                            struct wire_source source, tn_tensor *tensor) {
  graph->sources[graph->source_count++] = source;
  struct wire_tensor *sent = &graph->tensors.items[graph->tensors.count++];
  TN_TRY(tensor ? job->send(job->data, tensor, sent) : TN_OK);
  sent->is_frozen = tensor != NULL;
  return TN_OK;
}

static tn_status describe_sources(const struct describing *job, const tn_graph *graph,
                                  struct wire_graph *out_graph) {
  size_t count = tn_graph_input_count(graph);
  for (tn_value_id value = 0; value < (tn_value_id)out_graph->value_count; value++) {
    count += tn_graph_constant(graph, value) != NULL;
  }
  out_graph->sources = ARENA_NEW(job->arena, struct wire_source, count);
  out_graph->tensors.items = ARENA_NEW(job->arena, struct wire_tensor, count);
  TN_TRY(arena_status(job->arena));
  for (uint32_t i = 0; i < tn_graph_input_count(graph); i++) {
    const tn_graph_port *port = tn_graph_input(graph, i);
    const struct wire_source source = {.value = tn_graph_input_value(graph, i),
                                       .is_input = true,
                                       .flags = port->flags,
                                       .dtype = port->dtype,
                                       .tie = tn_graph_tied_output(graph, i),
                                       .name = arena_string(job->arena, port->name)};
    TN_TRY(add_source(job, out_graph, source, port->preset));
  }
  for (tn_value_id value = 0; value < (tn_value_id)out_graph->value_count; value++) {
    tn_tensor *constant = tn_graph_constant(graph, value);
    if (constant) {
      TN_TRY(add_source(job, out_graph, (struct wire_source){.value = value}, constant));
    }
  }
  return TN_OK;
}

static tn_status describe_all(const struct describing *job, const tn_graph *graph,
                              const tn_list *nodes, struct wire_graph *out_graph) {
  *out_graph = (struct wire_graph){.node_count = (uint32_t)tn_list_count(nodes),
                                   .output_count = tn_graph_output_count(graph)};
  out_graph->nodes = ARENA_NEW(job->arena, struct wire_node, out_graph->node_count);
  out_graph->outputs = ARENA_NEW(job->arena, tn_value_id, out_graph->output_count);
  TN_TRY(arena_status(job->arena));
  for (uint32_t i = 0; i < tn_graph_input_count(graph); i++) {
    cover(out_graph, tn_graph_input_value(graph, i) + 1);
  }
  for (uint32_t i = 0; i < out_graph->output_count; i++) {
    out_graph->outputs[i] = tn_graph_output_value(graph, i);
    cover(out_graph, out_graph->outputs[i] + 1);
  }
  for (uint32_t i = 0; i < out_graph->node_count; i++) {
    const tn_graph_node *node = tn_list_at(nodes, i); // its inputs come before its outputs
    cover(out_graph, (int64_t)node->first_output + node->output_count);
    TN_TRY(describe_node(job, out_graph, node, &out_graph->nodes[i]));
  }
  return describe_sources(job, graph, out_graph);
}

tn_status wire_graph_of(struct arena *arena, const tn_graph *graph, tensor_sender *send, void *data,
                        struct wire_graph *out_graph) {
  tn_list *nodes = NULL;
  TN_TRY(tn_graph_list_nodes(graph, &nodes));
  const tn_status status =
      describe_all(&(struct describing){arena, send, data}, graph, nodes, out_graph);
  tn_list_release(nodes);
  return status;
}
