// Writes a part as an ONNX model, and loads that.
#include "model/part.h"

#include <files/types.h>
#include <stdio.h>
#include <tenon/onnx.h>
#include <tenon/tenon.h>

enum { IR_VERSION = 8 };

bool has_odd_4_bit_rows(const struct value *value) {
  const struct ort_shape *shape = &value->declared;
  return type_is_4_bit(value->dtype) &&
         (shape->rank <= 0 || shape->rank > TN_MAX_RANK || shape->sizes[shape->rank - 1] % 2 != 0);
}

static tn_status push(struct arena *arena, struct values *list, struct value *value) {
  list->items = arena_grow(arena, list->items, sizeof(struct value *), list->count, list->count + 1,
                           &list->capacity);
  TN_TRY(arena_status(arena));
  list->items[list->count++] = value;
  return TN_OK;
}

tn_status part_add(struct model *model, struct part *part, struct node *node) {
  part->nodes = arena_grow(model->arena, part->nodes, sizeof(struct node *), part->node_count,
                           part->node_count + 1, &part->node_capacity);
  TN_TRY(arena_status(model->arena));
  part->nodes[part->node_count++] = node;
  return TN_OK;
}

tn_status part_leave(struct model *model, const struct part *part, tn_status cause) {
  const char *reason = arena_string(model->arena, tn_last_error());
  for (size_t i = 0; i < part->node_count; i++) {
    leave(part->nodes[i], reason);
  }
  return cause == TN_OUT_OF_MEMORY ? cause : arena_status(model->arena);
}

static bool is_read_outside(const struct value *value, const void *mark) {
  bool is_read = value->is_output;
  for (size_t i = 0; i < value->reader_count; i++) {
    is_read = is_read || value->readers[i]->mark != mark;
  }
  return is_read;
}

static tn_status find_ports(struct arena *arena, struct part *part, enum outputs outputs) {
  const void *mark = ARENA_NEW(arena, char, 1); // an address that no other part has had
  TN_TRY(arena_status(arena));
  for (size_t n = 0; n < part->node_count; n++) {
    part->nodes[n]->mark = mark;
  }
  for (size_t n = 0; n < part->node_count; n++) {
    const struct node *node = part->nodes[n];
    for (size_t i = 0; i < node->input_count; i++) {
      struct value *value = node->inputs[i];
      if (value && value->mark != mark && !(value->producer && value->producer->mark == mark)) {
        value->mark = mark;
        TN_TRY(push(arena, value->is_constant ? &part->weights : &part->inputs, value));
      }
    }
    for (size_t i = 0; i < node->output_count; i++) {
      struct value *value = node->outputs[i];
      if (value && (outputs == ALL_OUTPUTS || is_read_outside(value, mark))) {
        TN_TRY(push(arena, &part->outputs, value));
      }
    }
  }
  return TN_OK;
}

enum detail { NAMES, TYPES, RANKS };

struct port_message {
  Onnx__ValueInfoProto info;
  Onnx__TypeProto type;
  Onnx__TypeProto__Tensor tensor;
  Onnx__TensorShapeProto shape;
  Onnx__TensorShapeProto__Dimension sizes[TN_MAX_RANK], *list[TN_MAX_RANK];
};

// A run is held to what an input declares. ONNX Runtime holds only the model's own to their sizes.
static void declare_shape(const struct model *model, const struct value *value,
                          struct port_message *port) {
  const bool is_enforced = (value->is_input && !model->is_subgraph) || type_is_4_bit(value->dtype);
  onnx__tensor_shape_proto__init(&port->shape);
  port->tensor.shape = &port->shape;
  port->shape.dim = port->list;
  port->shape.n_dim = (size_t)value->declared.rank;
  for (size_t axis = 0; axis < port->shape.n_dim; axis++) {
    Onnx__TensorShapeProto__Dimension *size = port->list[axis] = &port->sizes[axis];
    onnx__tensor_shape_proto__dimension__init(size);
    if (is_enforced && value->declared.sizes[axis] >= 0) {
      size->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
      size->dim_value = value->declared.sizes[axis];
    }
  }
}

static Onnx__ValueInfoProto **write_ports(struct model *model, const struct values *values,
                                          enum detail detail) {
  const bool are_inputs = detail != NAMES;
  Onnx__ValueInfoProto **list = ARENA_NEW(model->arena, Onnx__ValueInfoProto *, values->count);
  Onnx__ValueInfoProto *bare =
      ARENA_NEW(model->arena, Onnx__ValueInfoProto, are_inputs ? 0 : values->count);
  struct port_message *ports =
      ARENA_NEW(model->arena, struct port_message, are_inputs ? values->count : 0);
  for (size_t i = 0; !model->arena->failed && i < values->count; i++) {
    const struct value *value = values->items[i];
    list[i] = are_inputs ? &ports[i].info : &bare[i];
    onnx__value_info_proto__init(list[i]);
    list[i]->name = (char *)value->name;
    if (!are_inputs) {
      continue;
    }
    struct port_message *port = &ports[i];
    onnx__type_proto__init(port->info.type = &port->type);
    onnx__type_proto__tensor__init(port->type.tensor_type = &port->tensor);
    port->type.value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    port->tensor.has_elem_type = true;
    port->tensor.elem_type = (int32_t)value->declared.type;
    if (value->declared.rank != TN_ANY_RANK && (detail == RANKS || type_is_4_bit(value->dtype))) {
      declare_shape(model, value, port);
    }
  }
  return list;
}

static tn_status write_weight(struct model *model, struct value *value, Onnx__TensorProto *proto) {
  onnx__tensor_proto__init(proto);
  proto->name = (char *)value->name;
  if (has_odd_4_bit_rows(value)) {
    const OrtValue *constant = NULL;
    ORT_TRY(model->ort, ValueInfo_GetInitializerValue(value->info, &constant));
    return read_tensor(model, constant, proto);
  }
  proto->has_data_type = true;
  proto->data_type = (int32_t)value->declared.type;
  proto->n_dims = (size_t)value->declared.rank;
  proto->dims = value->declared.sizes;
  return TN_OK;
}

static tn_status write_graph(struct model *model, const struct part *part, enum detail inputs,
                             Onnx__GraphProto *graph) {
  Onnx__TensorProto *weights = ARENA_NEW(model->arena, Onnx__TensorProto, part->weights.count);
  graph->n_node = part->node_count;
  graph->node = ARENA_NEW(model->arena, Onnx__NodeProto *, graph->n_node);
  graph->n_initializer = part->weights.count;
  graph->initializer = ARENA_NEW(model->arena, Onnx__TensorProto *, graph->n_initializer);
  graph->n_input = part->inputs.count;
  graph->input = write_ports(model, &part->inputs, inputs);
  graph->n_output = part->outputs.count;
  graph->output = write_ports(model, &part->outputs, NAMES);
  TN_TRY(arena_status(model->arena));
  for (size_t i = 0; i < graph->n_node; i++) {
    graph->node[i] = &part->nodes[i]->proto;
  }
  for (size_t i = 0; i < graph->n_initializer; i++) {
    graph->initializer[i] = &weights[i];
    TN_TRY(write_weight(model, part->weights.items[i], &weights[i]));
  }
  return TN_OK;
}

static tn_status write_file(struct model *model, const struct part *part, enum detail inputs,
                            ProtobufCBinaryData *out_file) {
  Onnx__GraphProto graph = ONNX__GRAPH_PROTO__INIT;
  Onnx__ModelProto proto = ONNX__MODEL_PROTO__INIT;
  TN_TRY(write_graph(model, part, inputs, &graph));
  proto.has_ir_version = true;
  proto.ir_version = IR_VERSION;
  proto.opset_import = model->opsets;
  proto.n_opset_import = model->opset_count;
  proto.graph = &graph;
  out_file->len = onnx__model_proto__get_packed_size(&proto);
  out_file->data = ARENA_NEW(model->arena, uint8_t, out_file->len);
  TN_TRY(arena_status(model->arena));
  (void)onnx__model_proto__pack(&proto, out_file->data);
  return TN_OK;
}

tn_status part_write(struct model *model, struct part *part, enum outputs outputs) {
  TN_TRY(find_ports(model->arena, part, outputs));
  return write_file(model, part, RANKS, &part->file);
}

tn_status part_write_without_ranks(struct model *model, struct part *part) {
  return write_file(model, part, TYPES, &part->without_ranks);
}

// The importer's callback cannot fail, so the first failure is kept here.
struct finder {
  tn_status (*find)(void *data, const char *name, tn_tensor **out);
  void *data;
  tn_status status;
  char message[ERROR_SIZE];
};

static tn_tensor *find_or_note(void *data, const char *name) {
  struct finder *finder = data;
  tn_tensor *tensor = NULL;
  const tn_status status = finder->find(finder->data, name, &tensor);
  if (status != TN_OK && finder->status == TN_OK) {
    finder->status = status;
    (void)snprintf(finder->message, sizeof finder->message, "'%s': %s", name, tn_last_error());
  }
  return status == TN_OK ? tensor : NULL;
}

tn_status part_load_file(tn_context *context, ProtobufCBinaryData file,
                         tn_status (*find_weight)(void *data, const char *name, tn_tensor **out),
                         void *data, tn_graph **out_graph) {
  struct finder finder = {.find = find_weight, .data = data};
  const tn_onnx_options options = {.size = sizeof options,
                                   .flags = TN_ONNX_FIND_SIZES,
                                   .data = &finder,
                                   .find_weight = find_or_note};
  TN_TRY(tn_scope_begin(context));
  const tn_status status =
      tn_onnx_load_memory(tn_context_runtime(context), file.data, file.len, &options, out_graph);
  (void)tn_scope_end(context);
  return status != TN_OK && finder.status != TN_OK
             ? fail(finder.status, "the weight %s", finder.message)
             : status;
}

struct lender {
  const struct model *model;
  tn_context *context;
};

static tn_status lend_weight(void *data, const char *name, tn_tensor **out_tensor) {
  const struct lender *lender = data;
  const struct value *value = map_get(&lender->model->values, name);
  struct ort_tensor weight;
  return constant_of(lender->model, value, &weight)
             ? ort_tensor_import(lender->context, &weight, TN_IMPORT_READ_ONLY, out_tensor)
             : TN_OK;
}

tn_status part_load(const struct model *model, const struct part *part, tn_context *context,
                    tn_graph **out_graph) {
  return part_load_file(context, part->file, lend_weight, &(struct lender){model, context},
                        out_graph);
}
