// Encodes the attributes of nodes.
#include "export/saver.h"

#include <math.h>

#define TYPE(name) ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##name

// Null if memory has run out.
static Onnx__AttributeProto *append(saver *s, Onnx__NodeProto *proto, const char *name,
                                    Onnx__AttributeProto__AttributeType type) {
  Onnx__AttributeProto *attribute = NEW_MESSAGE(s->arena, attribute_proto);
  Onnx__AttributeProto **list =
      arena_grow(s->arena, proto->attribute, sizeof(Onnx__AttributeProto *), proto->n_attribute,
                 proto->n_attribute + 1, &(size_t){0});
  if (!attribute || !list) {
    return NULL;
  }
  attribute->name = (char *)name;
  attribute->has_type = true;
  attribute->type = type;
  proto->attribute = list;
  proto->attribute[proto->n_attribute++] = attribute;
  return attribute;
}

static ProtobufCBinaryData bytes_of(const char *text) {
  return (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
}

void put_int(saver *s, Onnx__NodeProto *proto, const char *name, int64_t number) {
  Onnx__AttributeProto *attribute = append(s, proto, name, TYPE(INT));
  if (attribute) {
    attribute->has_i = true;
    attribute->i = number;
  }
}

void put_ints(saver *s, Onnx__NodeProto *proto, const char *name, const int64_t *list,
              size_t count) {
  Onnx__AttributeProto *attribute = append(s, proto, name, TYPE(INTS));
  if (attribute) {
    attribute->ints = (int64_t *)list;
    attribute->n_ints = count;
  }
}

void put_string(saver *s, Onnx__NodeProto *proto, const char *name, const char *text) {
  Onnx__AttributeProto *attribute = append(s, proto, name, TYPE(STRING));
  if (attribute) {
    attribute->has_s = true;
    attribute->s = bytes_of(text);
  }
}

void put_graph(saver *s, Onnx__NodeProto *proto, const char *name, Onnx__GraphProto *graph) {
  Onnx__AttributeProto *attribute = append(s, proto, name, TYPE(GRAPH));
  if (attribute) {
    attribute->g = graph;
  }
}

static tn_status put_floats(saver *s, Onnx__NodeProto *proto, const tn_attr *attr) {
  const bool is_list = attr->type == TN_ATTR_FLOATS;
  const double *doubles = is_list ? attr->floats : &attr->f;
  const size_t count = is_list ? (size_t)attr->count : 1;
  float *floats = ARENA_NEW(s->arena, float, count);
  Onnx__AttributeProto *attribute =
      append(s, proto, attr->name, is_list ? TYPE(FLOATS) : TYPE(FLOAT));
  TN_TRY(arena_status(s->arena));
  bool is_exact = true;
  for (size_t i = 0; i < count; i++) {
    floats[i] = (float)doubles[i];
    is_exact &= floats[i] == doubles[i] || isnan(doubles[i]);
  }
  if (is_list) {
    attribute->floats = floats;
    attribute->n_floats = count;
  } else {
    attribute->has_f = true;
    attribute->f = *floats;
  }
  if (!is_exact) {
    put_ints(s, proto, arena_format(s->arena, NOTE_DOUBLES "%s", attr->name),
             arena_copy(s->arena, doubles, count, sizeof *doubles), count);
  }
  return TN_OK;
}

static tn_status put_strings(saver *s, Onnx__NodeProto *proto, const tn_attr *attr) {
  ProtobufCBinaryData *strings = ARENA_NEW(s->arena, ProtobufCBinaryData, attr->count);
  Onnx__AttributeProto *attribute = append(s, proto, attr->name, TYPE(STRINGS));
  TN_TRY(arena_status(s->arena));
  const char *next = attr->s;
  for (int64_t i = 0; i < attr->count; i++) {
    strings[i] = bytes_of(next);
    next += strings[i].len + 1;
  }
  attribute->strings = strings;
  attribute->n_strings = (size_t)attr->count;
  return TN_OK;
}

static tn_status put_tensor(saver *s, Onnx__NodeProto *proto, const tn_attr *attr) {
  tensor_message *message = ARENA_NEW(s->arena, tensor_message, 1);
  Onnx__AttributeProto *attribute = append(s, proto, attr->name, TYPE(TENSOR));
  TN_TRY(arena_status(s->arena));
  TN_TRY(tensor_message_init(message, attr->tensor, NULL, false));
  message->proto.has_raw_data = true;
  message->proto.raw_data =
      (ProtobufCBinaryData){output_values_size(attr->tensor, false), attr->tensor->data};
  attribute->t = &message->proto;
  return TN_OK;
}

tn_status put_attribute(saver *s, Onnx__NodeProto *proto, const tn_attr *attr) {
  if (strncmp(attr->name, NOTE_PREFIX, strlen(NOTE_PREFIX)) == 0) {
    return fail(TN_UNSUPPORTED, "names that begin with " NOTE_PREFIX " are the writer's own");
  }
  switch (attr->type) {
  case TN_ATTR_INT:
    put_int(s, proto, attr->name, attr->i);
    return TN_OK;
  case TN_ATTR_INTS:
    put_ints(s, proto, attr->name, attr->ints, (size_t)attr->count);
    return TN_OK;
  case TN_ATTR_STRING:
    put_string(s, proto, attr->name, attr->s);
    return TN_OK;
  case TN_ATTR_FLOAT:
  case TN_ATTR_FLOATS:
    return put_floats(s, proto, attr);
  case TN_ATTR_STRINGS:
    return put_strings(s, proto, attr);
  case TN_ATTR_TENSOR:
    return put_tensor(s, proto, attr);
  default:
    return fail(TN_UNSUPPORTED, "ONNX has no attribute of the type %u", attr->type);
  }
}
