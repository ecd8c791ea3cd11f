// Decodes a graph's initialisers, inputs and outputs.
#include "files/types.h"
#include "import/passes.h"

static const char *kind_of(const Onnx__TypeProto *type) {
  switch (type->value_case) {
  case ONNX__TYPE_PROTO__VALUE_SEQUENCE_TYPE:
    return "sequences";
  case ONNX__TYPE_PROTO__VALUE_MAP_TYPE:
    return "maps";
  case ONNX__TYPE_PROTO__VALUE_OPTIONAL_TYPE:
    return "optional values";
  default:
    return "inputs or outputs that are not dense tensors";
  }
}

static tn_status decode_shape(model *m, const Onnx__TensorShapeProto *proto, tn_graph_port *port) {
  if (proto->n_dim > TN_MAX_RANK) {
    refuse(m, arena_format(m->arena, "more than %d axes", TN_MAX_RANK), port->name);
    return TN_OK;
  }
  int64_t *shape = ARENA_NEW(m->arena, int64_t, proto->n_dim);
  const char **names = ARENA_NEW(m->arena, const char *, proto->n_dim);
  TN_TRY(arena_status(m->arena));
  for (size_t i = 0; i < proto->n_dim; i++) {
    const Onnx__TensorShapeProto__Dimension *size = proto->dim[i];
    const bool is_number = size->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
    shape[i] = is_number && size->dim_value >= 0 ? size->dim_value : -1;
    if (size->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM) {
      names[i] = size->dim_param;
    }
  }
  port->rank = (int32_t)proto->n_dim;
  port->shape = shape;
  port->size_names = names;
  return TN_OK;
}

static tn_status decode_port(model *m, name_map *scope, const Onnx__ValueInfoProto *proto,
                             model_port *out_port) {
  if (!proto->name || !*proto->name) {
    return invalid("one of its inputs or outputs has no name");
  }
  out_port->value = model_named_value(m, scope, proto->name);
  TN_TRY(arena_status(m->arena));
  tn_graph_port *port = &out_port->port;
  *port = (tn_graph_port){.size = sizeof *port, .name = proto->name, .rank = TN_ANY_RANK};
  if (!proto->type || proto->type->value_case == ONNX__TYPE_PROTO__VALUE__NOT_SET) {
    return TN_OK;
  }
  if (proto->type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE) {
    refuse(m, kind_of(proto->type), port->name);
    return TN_OK;
  }
  const Onnx__TypeProto__Tensor *tensor = proto->type->tensor_type;
  if (tensor->elem_type != 0) {
    refuse_unless_supported(m, tensor->elem_type, port->name);
    port->dtype = type_from_onnx(tensor->elem_type)->dtype;
  }
  return tensor->shape ? decode_shape(m, tensor->shape, port) : TN_OK;
}

static tn_status decode_initialiser(model *m, name_map *scope, const Onnx__TensorProto *named,
                                    const model_value *data) {
  if (!named || !named->name) {
    return invalid("one of its initialisers has no name");
  }
  model_value *value = model_named_value(m, scope, named->name);
  return value ? value_define(value, data) : out_of_memory();
}

// What is known of an input is what it declares, since a run may replace its preset.
static tn_status declare_input(const model_port *input) {
  model_value *value = input->value;
  if (value->is_input) {
    return invalid("it has two inputs named '%s'", value->name);
  }
  value->is_input = true;
  value->dtype = input->port.dtype;
  value->rank = input->port.rank == TN_ANY_RANK ? UNKNOWN : input->port.rank;
  value->count = input->port.rank == 1 ? input->port.shape[0] : UNKNOWN;
  return TN_OK;
}

tn_status decode_ports(model *m, name_map *scope, const Onnx__GraphProto *graph) {
  for (size_t i = 0; i < graph->n_initializer; i++) {
    const Onnx__TensorProto *stored = graph->initializer[i];
    TN_TRY(decode_initialiser(m, scope, stored, &(model_value){.stored = stored}));
  }
  for (size_t i = 0; i < graph->n_sparse_initializer; i++) {
    const Onnx__SparseTensorProto *sparse = graph->sparse_initializer[i];
    TN_TRY(decode_initialiser(m, scope, sparse->values, &(model_value){.sparse = sparse}));
  }
  m->inputs = ARENA_NEW(m->arena, model_port, graph->n_input);
  TN_TRY(arena_status(m->arena));
  m->input_count = graph->n_input;
  for (size_t i = 0; i < graph->n_input; i++) {
    TN_TRY(decode_port(m, scope, graph->input[i], &m->inputs[i]));
    TN_TRY(declare_input(&m->inputs[i]));
  }
  m->outputs = ARENA_NEW(m->arena, model_port, graph->n_output);
  TN_TRY(arena_status(m->arena));
  m->output_count = graph->n_output;
  for (size_t i = 0; i < graph->n_output; i++) {
    TN_TRY(decode_port(m, scope, graph->output[i], &m->outputs[i]));
  }
  return graph->n_output > 0 ? TN_OK : invalid("it has no outputs");
}
