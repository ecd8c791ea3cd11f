// Encodes a graph or a body, with its inputs and outputs.
#include "base/text.h"
#include "export/saver.h"

static int64_t size_in_onnx(const tn_graph_port *port, const saved_value *value, int32_t axis) {
  if (!type_is_4_bit(port->dtype) || axis + 1 < port->rank) {
    return port->shape[axis];
  }
  const row_parity parity = type_is_4_bit(value->dtype) ? pairs_parity(value) : ROWS_UNKNOWN;
  return parity == ROWS_UNKNOWN ? -1 : type_row_length(port->shape[axis], parity == ROWS_ODD);
}

static tn_status encode_shape(saver *s, const tn_graph_port *port, const saved_value *value,
                              Onnx__TensorShapeProto **out_shape) {
  Onnx__TensorShapeProto *shape = NEW_MESSAGE(s->arena, tensor_shape_proto);
  TN_TRY(arena_status(s->arena));
  shape->n_dim = (size_t)port->rank;
  shape->dim = ARENA_NEW(s->arena, Onnx__TensorShapeProto__Dimension *, shape->n_dim);
  for (int32_t axis = 0; axis < port->rank; axis++) {
    Onnx__TensorShapeProto__Dimension *size = NEW_MESSAGE(s->arena, tensor_shape_proto__dimension);
    TN_TRY(arena_status(s->arena));
    const int64_t number = port->shape ? size_in_onnx(port, value, axis) : -1;
    const char *name = port->size_names ? port->size_names[axis] : NULL;
    if (number >= 0) {
      size->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
      size->dim_value = number;
    } else if (name && text_is_utf8(name)) {
      size->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
      size->dim_param = (char *)name;
    }
    shape->dim[axis] = size;
  }
  *out_shape = shape;
  return TN_OK;
}

// A null shape leaves every size open.
static tn_status encode_port(saver *s, const tn_graph_port *port, const saved_value *value,
                             Onnx__ValueInfoProto **out_proto) {
  Onnx__ValueInfoProto *proto = NEW_MESSAGE(s->arena, value_info_proto);
  Onnx__TypeProto *type = NEW_MESSAGE(s->arena, type_proto);
  Onnx__TypeProto__Tensor *tensor = NEW_MESSAGE(s->arena, type_proto__tensor);
  TN_TRY(arena_status(s->arena));
  *out_proto = proto;
  proto->name = (char *)port->name;
  proto->type = port->dtype || port->rank != TN_ANY_RANK ? type : NULL;
  type->value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
  type->tensor_type = tensor;
  if (port->dtype) {
    tensor->has_elem_type = true;
    TN_TRY(
        prefix_failure(message_element_type(port->dtype, &tensor->elem_type), "'%s'", port->name));
  }
  return port->rank == TN_ANY_RANK ? TN_OK : encode_shape(s, port, value, &tensor->shape);
}

// A port only describes what comes out, and other readers hold the graph to it. So where the value
// is known to be otherwise, the value counts.
static void complete_port(const saved_graph *graph, const saved_value *value, tn_graph_port *port) {
  port->dtype = value->dtype ? value->dtype : port->dtype;
  if (graph->owner && value->computed_in) {
    return; // a body needs no shapes, and those of a branch that is never taken may be nonsense
  }
  if (value->has_fixed_shape || (port->rank == TN_ANY_RANK && !graph->owner)) {
    port->rank = value->rank;
    port->shape = value->has_fixed_shape ? value->shape : NULL;
    port->size_names = NULL;
  }
}

static tn_status encode_inputs(saver *s, const saved_graph *graph, Onnx__GraphProto *proto) {
  for (uint32_t i = 0; i < proto->n_input; i++) {
    tn_graph_port port = *tn_graph_input(graph->source, i);
    saved_value *value = graph->values[tn_graph_input_value(graph->source, i)];
    port.name = value->name = name_take(s, &s->value_names, port.name, "input");
    if (graph->owner) {
      complete_port(graph, value, &port);
    }
    TN_TRY(encode_port(s, &port, value, &proto->input[i]));
  }
  return TN_OK;
}

// An output names the value that it is, if that has no name yet. An input that comes out under its
// own name needs nothing. Any other gets a helper, after the nodes.
static const char *name_output(saver *s, const saved_graph *graph, const char *wanted,
                               saved_value *value) {
  if (!graph->owner && value->is_input && !value->is_output && strcmp(value->name, wanted) == 0) {
    value->is_output = true;
    return value->name;
  }
  const char *name = name_take(s, &s->value_names, wanted, "output");
  if (value->computed_in == graph && !value->name) {
    value->name = name;
  }
  return name;
}

static tn_status encode_outputs(saver *s, const saved_graph *graph, Onnx__GraphProto *proto) {
  for (uint32_t i = 0; i < proto->n_output; i++) {
    tn_graph_port port = *tn_graph_output(graph->source, i);
    saved_value *value = graph->values[tn_graph_output_value(graph->source, i)];
    port.name = name_output(s, graph, port.name, value);
    complete_port(graph, value, &port);
    TN_TRY(encode_port(s, &port, value, &proto->output[i]));
  }
  return TN_OK;
}

static tn_status encode_nodes(saver *s, const saved_graph *graph, Onnx__GraphProto *proto) {
  for (size_t i = 0; i < graph->node_count; i++) {
    TN_TRY(encode_node(s, &graph->nodes[i], proto));
  }
  for (uint32_t i = 0; i < proto->n_output; i++) {
    const char *name = name_of_value(s, graph->values[tn_graph_output_value(graph->source, i)]);
    if (name != proto->output[i]->name) {
      TN_TRY(encode_helper(s, name, proto->output[i]->name, 0, proto));
    }
  }
  return TN_OK;
}

tn_status encode_graph(saver *s, const saved_graph *graph, Onnx__GraphProto **out_proto) {
  Onnx__GraphProto *proto = NEW_MESSAGE(s->arena, graph_proto);
  TN_TRY(arena_status(s->arena));
  proto->n_input = saved_port_count(graph);
  proto->n_output = tn_graph_output_count(graph->source);
  proto->input = ARENA_NEW(s->arena, Onnx__ValueInfoProto *, proto->n_input);
  proto->output = ARENA_NEW(s->arena, Onnx__ValueInfoProto *, proto->n_output);
  // Each node and each output may need one helper.
  proto->node = ARENA_NEW(s->arena, Onnx__NodeProto *, 2 * graph->node_count + proto->n_output);
  TN_TRY(arena_status(s->arena));
  *out_proto = proto;
  TN_TRY(encode_inputs(s, graph, proto));
  TN_TRY(encode_outputs(s, graph, proto));
  return encode_nodes(s, graph, proto);
}
