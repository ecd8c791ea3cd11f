// Makes a graph of what came over the wire.
#include "build.h"

#include <tenon/tenon.h>

tn_status view_of_run(tn_context *context, const struct wire_tensor *tensor, tn_tensor *run,
                      tn_tensor **out_tensor) {
  return tn_tensor_view(context, run, tensor->rank, tensor->shape, tensor->strides,
                        (int64_t)(tensor->first / TN_DTYPE_SIZE(tensor->dtype)), out_tensor);
}

tn_status copy_tensor(tn_context *context, const struct wire_tensor *tensor, const void *run,
                      tn_tensor **out_tensor) {
  const int64_t length = (int64_t)(tensor->bytes / TN_DTYPE_SIZE(tensor->dtype));
  tn_tensor *whole = NULL;
  TN_TRY(tn_tensor_create(context, tensor->dtype, 1, &length, run, &whole));
  TN_TRY(tensor->is_frozen ? tn_tensor_freeze(whole) : TN_OK);
  return view_of_run(context, tensor, whole, out_tensor);
}

// Inputs arrive padded already.
static tn_status add_source(const struct graph_builder *builder, tn_graph *graph,
                            const struct wire_source *source, const struct wire_tensor *values,
                            tn_value_id *out_value) {
  tn_tensor *tensor = NULL;
  TN_TRY(values->is_frozen ? builder->make(builder->data, values, &tensor) : TN_OK);
  if (!source->is_input) {
    return tn_graph_add_constant(graph, tensor, out_value);
  }
  const tn_graph_port port = {.size = sizeof port,
                              .flags = source->flags & TN_GRAPH_PORT_SIZES,
                              .name = source->name,
                              .dtype = source->dtype,
                              .rank = TN_ANY_RANK,
                              .preset = tensor};
  return tn_graph_add_input(graph, &port, out_value);
}

static tn_status add_control(const struct graph_builder *builder, tn_graph *graph,
                             const struct wire_node *node, const tn_value_id *inputs,
                             tn_value_id *outputs) {
  tn_control control = node->control;
  control.size = sizeof control;
  tn_status status = node->body ? build_graph(builder, node->body, &control.body) : TN_OK;
  if (status == TN_OK && node->else_body) {
    status = build_graph(builder, node->else_body, &control.else_body);
  }
  if (status == TN_OK) {
    status = tn_graph_add_control(graph, &control, node->name, inputs, node->input_count, outputs,
                                  node->output_count);
  }
  tn_graph_release(control.body);
  tn_graph_release(control.else_body);
  return status;
}

static tn_status add_node(const struct graph_builder *builder, tn_graph *graph,
                          const struct wire_node *node, tn_value_id *map) {
  tn_value_id *inputs = ARENA_NEW(builder->arena, tn_value_id, node->input_count);
  TN_TRY(arena_status(builder->arena));
  for (uint32_t i = 0; i < node->input_count; i++) {
    inputs[i] = node->inputs[i] < 0 ? TN_NO_VALUE : map[node->inputs[i]];
  }
  if (node->control.kind != 0) {
    return add_control(builder, graph, node, inputs, map + node->first_output);
  }
  return tn_graph_add_node(graph, node->op, node->name, inputs, node->input_count, node->attrs,
                           node->attr_count, map + node->first_output, node->output_count);
}

static tn_status add_outputs(tn_graph *graph, const struct wire_graph *described,
                             const tn_value_id *map) {
  const tn_graph_port port = {.size = sizeof port, .name = "", .rank = TN_ANY_RANK};
  for (uint32_t i = 0; i < described->output_count; i++) {
    TN_TRY(tn_graph_add_output(graph, &port, map[described->outputs[i]]));
  }
  for (uint32_t i = 0, input = 0; i < described->source_count; i++) {
    const struct wire_source *source = &described->sources[i];
    if (source->is_input && source->tie >= 0) {
      TN_TRY(tn_graph_tie(graph, input, (uint32_t)source->tie));
    }
    input += source->is_input != 0;
  }
  return TN_OK;
}

tn_status build_graph(const struct graph_builder *builder, const struct wire_graph *described,
                      tn_graph **out_graph) {
  tn_value_id *map = ARENA_NEW(builder->arena, tn_value_id, described->value_count);
  TN_TRY(arena_status(builder->arena));
  TN_TRY(tn_graph_create(tn_context_runtime(builder->context), out_graph));
  for (uint32_t i = 0; i < described->source_count; i++) {
    const struct wire_source *source = &described->sources[i];
    TN_TRY(
        add_source(builder, *out_graph, source, &described->tensors.items[i], &map[source->value]));
  }
  for (uint32_t i = 0; i < described->node_count; i++) {
    TN_TRY(add_node(builder, *out_graph, &described->nodes[i], map));
  }
  return add_outputs(*out_graph, described, map);
}
