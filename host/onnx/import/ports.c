// Decodes a graph's initialisers, inputs and outputs.
#include "files/types.h"
#include "import/decode.h"

static const char *kind_of(const Onnx__TypeProto *type) {
  switch (type->value_case) {
  case ONNX__TYPE_PROTO__VALUE_SEQUENCE_TYPE:
    return "sequences as inputs or outputs";
  case ONNX__TYPE_PROTO__VALUE_MAP_TYPE:
    return "maps";
  case ONNX__TYPE_PROTO__VALUE_OPTIONAL_TYPE:
    return "optional values as inputs or outputs";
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

// A branch may give a sequence or an optional: sequences.c judges those.
static tn_status decode_port(model *m, const Onnx__ValueInfoProto *proto, bool is_of_branch,
                             tn_graph_port *port) {
  if (!proto->name || !*proto->name) {
    return invalid("one of its inputs or outputs has no name");
  }
  *port = (tn_graph_port){.size = sizeof *port, .name = proto->name, .rank = TN_ANY_RANK};
  if (!proto->type || proto->type->value_case == ONNX__TYPE_PROTO__VALUE__NOT_SET) {
    return TN_OK;
  }
  if (proto->type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE) {
    if (!is_of_branch) {
      refuse(m, kind_of(proto->type), port->name);
    }
    return TN_OK;
  }
  const Onnx__TypeProto__Tensor *tensor = proto->type->tensor_type;
  if (tensor->elem_type != 0) {
    refuse_unless_supported(m, tensor->elem_type, port->name);
    port->dtype = type_from_onnx(tensor->elem_type)->dtype;
  }
  return tensor->shape ? decode_shape(m, tensor->shape, port) : TN_OK;
}

static tn_status decode_initialiser(model *m, scope *in, const Onnx__TensorProto *named,
                                    model_value data) {
  if (!named || !named->name) {
    return invalid("one of its initialisers has no name");
  }
  model_value *value = scope_declare(m, in, named->name);
  data.is_initialiser = true;
  return value ? value_define(value, &data) : out_of_memory();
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
  value->sizes = input->port.shape;
  return TN_OK;
}

static tn_status decode_initialisers(model *m, scope *in, const Onnx__GraphProto *proto) {
  for (size_t i = 0; i < proto->n_initializer; i++) {
    const Onnx__TensorProto *stored = proto->initializer[i];
    TN_TRY(decode_initialiser(m, in, stored, (model_value){.stored = stored}));
  }
  for (size_t i = 0; i < proto->n_sparse_initializer; i++) {
    const Onnx__SparseTensorProto *sparse = proto->sparse_initializer[i];
    TN_TRY(decode_initialiser(m, in, sparse->values, (model_value){.sparse = sparse}));
  }
  return TN_OK;
}

tn_status decode_inputs(model *m, scope *in, const Onnx__GraphProto *proto, size_t given_count) {
  model_graph *graph = m->graph;
  TN_TRY(decode_initialisers(m, in, proto));
  graph->inputs = ARENA_NEW(m->arena, model_port, proto->n_input);
  TN_TRY(arena_status(m->arena));
  for (size_t i = 0; i < proto->n_input; i++) {
    model_port *input = &graph->inputs[graph->input_count];
    TN_TRY(decode_port(m, proto->input[i], false, &input->port));
    input->value = scope_declare(m, in, input->port.name);
    TN_TRY(arena_status(m->arena));
    // Before version 4 of the format, a body had to list its initialisers as inputs.
    if (proto->n_input > given_count && value_has_data(input->value)) {
      continue;
    }
    TN_TRY(declare_input(input));
    graph->input_count++;
  }
  return TN_OK;
}

tn_status decode_outputs(model *m, scope *in, const Onnx__GraphProto *proto) {
  model_graph *graph = m->graph;
  graph->outputs = ARENA_NEW(m->arena, model_port, proto->n_output);
  TN_TRY(arena_status(m->arena));
  graph->output_count = proto->n_output;
  for (size_t i = 0; i < proto->n_output; i++) {
    model_port *output = &graph->outputs[i];
    TN_TRY(decode_port(m, proto->output[i], node_is(graph->owner, "If"), &output->port));
    output->value = scope_read(m, in, output->port.name);
    TN_TRY(model_status(m));
  }
  if (proto->n_output == 0) {
    return invalid("%s has no outputs", graph->owner ? "its body" : "it");
  }
  return TN_OK;
}
