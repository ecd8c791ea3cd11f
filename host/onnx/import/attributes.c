// Decodes the attributes of nodes, and the values of Constant nodes.
#include "files/types.h"
#include "import/decode.h"

#define TYPE(name) ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##name

// The first versions of the format left the type out.
static int type_of(const Onnx__AttributeProto *proto) {
  const struct {
    bool is_set;
    int type;
  } fields[] = {
      {proto->type != TYPE(UNDEFINED), (int)proto->type},
      {proto->has_i, TYPE(INT)},
      {proto->has_f, TYPE(FLOAT)},
      {proto->has_s, TYPE(STRING)},
      {proto->t != NULL, TYPE(TENSOR)},
      {proto->n_ints > 0, TYPE(INTS)},
      {proto->n_floats > 0, TYPE(FLOATS)},
      {proto->n_strings > 0, TYPE(STRINGS)},
      {proto->g != NULL, TYPE(GRAPH)},
  };
  for (size_t i = 0; i < COUNT(fields); i++) {
    if (fields[i].is_set) {
      return fields[i].type;
    }
  }
  return TYPE(UNDEFINED);
}

static const char *unsupported_kind(int type) {
  switch (type) {
  case TYPE(GRAPH):
  case TYPE(GRAPHS):
    return "subgraphs";
  default:
    return "attributes other than numbers, text and dense tensors";
  }
}

static tn_status decode_tensor(model *m, const model_node *node, const Onnx__TensorProto *stored,
                               tn_attr *attr) {
  if (!stored) {
    return invalid("its attribute '%s' lacks its tensor", attr->name);
  }
  refuse_unless_supported(m, stored->data_type, node->name);
  if (!type_from_onnx(stored->data_type)->dtype) {
    return TN_OK;
  }
  tn_tensor *tensor = NULL;
  TN_TRY(prefix_failure(stored_read(m->reader, stored, &tensor), "attribute '%s'", attr->name));
  tn_view *view = ARENA_NEW(m->arena, tn_view, 1);
  TN_TRY(arena_status(m->arena));
  *view = *tn_tensor_describe(tensor);
  attr->type = TN_ATTR_TENSOR;
  attr->tensor = view;
  return tn_tensor_map(tensor, TN_ACCESS_READ, &view->data);
}

// Puts them in a row, each ended by a NUL.
static tn_status decode_strings(model *m, const ProtobufCBinaryData *strings, size_t count,
                                tn_attr *attr) {
  size_t bytes = 1;
  for (size_t i = 0; i < count; i++) {
    bytes += strings[i].len + 1;
  }
  char *next = ARENA_NEW(m->arena, char, bytes);
  TN_TRY(arena_status(m->arena));
  attr->s = next;
  for (size_t i = 0; i < count; i++) {
    if (strings[i].len > 0) {
      memcpy(next, strings[i].data, strings[i].len);
    }
    if (strlen(next) != strings[i].len) {
      return fail(TN_UNSUPPORTED, "its attribute '%s' holds a NUL byte", attr->name);
    }
    next += strings[i].len + 1;
  }
  return TN_OK;
}

static tn_status decode_floats(model *m, const float *floats, size_t count, tn_attr *attr) {
  double *doubles = ARENA_NEW(m->arena, double, count);
  TN_TRY(arena_status(m->arena));
  for (size_t i = 0; i < count; i++) {
    doubles[i] = floats[i];
  }
  attr->type = TN_ATTR_FLOATS;
  attr->floats = doubles;
  attr->count = (int64_t)count;
  return TN_OK;
}

tn_status decode_attribute(model *m, model_node *node, const char *name,
                           const Onnx__AttributeProto *proto) {
  tn_attr *attr = &node->attrs[node->attr_count++];
  *attr = (tn_attr){.size = sizeof *attr, .name = name};
  switch (type_of(proto)) {
  case TYPE(INT):
    attr->type = TN_ATTR_INT;
    attr->i = proto->i;
    return TN_OK;
  case TYPE(FLOAT):
    attr->type = TN_ATTR_FLOAT;
    attr->f = proto->f;
    return TN_OK;
  case TYPE(INTS):
    attr->type = TN_ATTR_INTS;
    attr->ints = proto->ints;
    attr->count = (int64_t)proto->n_ints;
    return TN_OK;
  case TYPE(FLOATS):
    return decode_floats(m, proto->floats, proto->n_floats, attr);
  case TYPE(STRING):
    attr->type = TN_ATTR_STRING;
    return decode_strings(m, &proto->s, 1, attr);
  case TYPE(STRINGS):
    attr->type = TN_ATTR_STRINGS;
    attr->count = (int64_t)proto->n_strings;
    return decode_strings(m, proto->strings, proto->n_strings, attr);
  case TYPE(TENSOR):
    return decode_tensor(m, node, proto->t, attr);
  case TYPE(UNDEFINED):
    return invalid("its attribute '%s' has no value", name);
  default:
    refuse(m, arena_format(m->arena, "%s in %.200s", unsupported_kind(type_of(proto)), node->op),
           node->name);
    return TN_OK;
  }
}

// Null if the attribute is none of those that Constant has.
static const model_value *constant_data(model *m, const model_node *node, const char *name,
                                        const Onnx__AttributeProto *proto) {
  const int type = type_of(proto);
  if (strcmp(name, "value_float") == 0 && type == TYPE(FLOAT)) {
    return model_scalar(m, TN_FLOAT32, &proto->f);
  }
  if (strcmp(name, "value_int") == 0 && type == TYPE(INT)) {
    return model_scalar(m, TN_INT64, &proto->i);
  }
  if (strcmp(name, "value_floats") == 0 && type == TYPE(FLOATS)) {
    return model_list(m, TN_FLOAT32, proto->floats, proto->n_floats);
  }
  if (strcmp(name, "value_ints") == 0 && type == TYPE(INTS)) {
    return model_ints(m, proto->ints, proto->n_ints);
  }
  if (strcmp(name, "value_string") == 0 || strcmp(name, "value_strings") == 0) {
    refuse_unless_supported(m, ONNX__TENSOR_PROTO__DATA_TYPE__STRING, node->name);
    return model_ints(m, NULL, 0);
  }
  model_value *data = model_new_value(m, "");
  if (!data) {
    return NULL;
  }
  data->stored = strcmp(name, "value") == 0 ? proto->t : NULL;
  data->sparse = strcmp(name, "sparse_value") == 0 ? proto->sparse_tensor : NULL;
  return value_has_data(data) ? data : NULL;
}

tn_status decode_constant(model *m, model_node *node, const char *name,
                          const Onnx__AttributeProto *proto) {
  const model_value *data = constant_data(m, node, name, proto);
  TN_TRY(arena_status(m->arena));
  if (!data) {
    return invalid("it has the unknown attribute '%s', or one of the wrong type", name);
  }
  return value_define(node->outputs[0], data);
}
