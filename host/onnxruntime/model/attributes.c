// Reads a node's attributes and constants, and answers questions about them.
#include "model/model.h"

#include <files/types.h>

#define KIND(name) ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##name

tn_status read_tensor(struct model *model, const OrtValue *value, Onnx__TensorProto *proto) {
  struct ort_shape shape;
  const void *data = NULL;
  size_t count = 0;
  TN_TRY(ort_value_shape(model->ort, value, &shape));
  const tn_dtype dtype = type_from_onnx(shape.type)->dtype;
  if (!dtype) {
    return fail(TN_UNSUPPORTED, "Tenon lacks %s", type_describe(model->arena, shape.type));
  }
  TN_TRY(type_count_elements(dtype, (size_t)shape.rank, shape.sizes, &count));
  ORT_TRY(model->ort, GetTensorData(value, &data));
  proto->has_data_type = proto->has_raw_data = true;
  proto->data_type = (int32_t)shape.type;
  proto->n_dims = (size_t)shape.rank;
  proto->dims = arena_copy(model->arena, shape.sizes, proto->n_dims, sizeof *shape.sizes);
  proto->raw_data.len = type_is_4_bit(dtype) ? (count + 1) / 2 : count * TN_DTYPE_SIZE(dtype);
  proto->raw_data.data = arena_copy(model->arena, data, proto->raw_data.len, 1);
  return arena_status(model->arena);
}

static tn_status read_tensor_attribute(struct model *model, const OrtOpAttr *attr,
                                       Onnx__AttributeProto *proto) {
  OrtValue *value = NULL;
  proto->type = KIND(TENSOR);
  proto->t = ARENA_NEW(model->arena, Onnx__TensorProto, 1);
  TN_TRY(arena_status(model->arena));
  onnx__tensor_proto__init(proto->t);
  ORT_TRY(model->ort, OpAttr_GetTensorAttributeAsOrtValue(attr, &value));
  const tn_status status = read_tensor(model, value, proto->t);
  model->ort->ReleaseValue(value);
  return status;
}

// The first call only asks for the size. The bytes are followed by a zero.
static tn_status read_bytes(struct model *model, const OrtOpAttr *attr, unsigned type,
                            ProtobufCBinaryData *out_bytes) {
  (void)ort_check(model->ort, model->ort->ReadOpAttr(attr, type, NULL, 0, &out_bytes->len));
  const size_t room = out_bytes->len + sizeof(int64_t);
  out_bytes->data = (uint8_t *)ARENA_NEW(model->arena, int64_t, room / sizeof(int64_t) + 1);
  TN_TRY(arena_status(model->arena));
  return ort_check(model->ort,
                   model->ort->ReadOpAttr(attr, type, out_bytes->data, room, &out_bytes->len));
}

// Each string ends in a zero.
static tn_status split_strings(struct arena *arena, ProtobufCBinaryData bytes,
                               Onnx__AttributeProto *proto) {
  proto->strings = ARENA_NEW(arena, ProtobufCBinaryData, bytes.len);
  TN_TRY(arena_status(arena));
  for (size_t at = 0; at < bytes.len;) {
    const size_t length = strlen((const char *)bytes.data + at);
    proto->strings[proto->n_strings++] = (ProtobufCBinaryData){length, bytes.data + at};
    at += length + 1;
  }
  return TN_OK;
}

static tn_status read_attribute(struct model *model, const OrtOpAttr *attr,
                                Onnx__AttributeProto *proto) {
  unsigned type = 0;
  ProtobufCBinaryData bytes = {0};
  onnx__attribute_proto__init(proto);
  proto->has_type = true;
  ORT_TRY(model->ort, OpAttr_GetName(attr, (const char **)&proto->name));
  ORT_TRY(model->ort, OpAttr_GetType(attr, &type));
  if (type == ORT_OP_ATTR_TENSOR) {
    return read_tensor_attribute(model, attr, proto);
  }
  TN_TRY(read_bytes(model, attr, type, &bytes));
  switch (type) {
  case ORT_OP_ATTR_INT:
    proto->type = KIND(INT);
    proto->has_i = true;
    memcpy(&proto->i, bytes.data, sizeof proto->i);
    return TN_OK;
  case ORT_OP_ATTR_FLOAT:
    proto->type = KIND(FLOAT);
    proto->has_f = true;
    memcpy(&proto->f, bytes.data, sizeof proto->f);
    return TN_OK;
  case ORT_OP_ATTR_STRING:
    proto->type = KIND(STRING);
    proto->has_s = true;
    proto->s = bytes;
    return TN_OK;
  case ORT_OP_ATTR_INTS:
    proto->type = KIND(INTS);
    proto->ints = (int64_t *)bytes.data;
    proto->n_ints = bytes.len / sizeof *proto->ints;
    return TN_OK;
  case ORT_OP_ATTR_FLOATS:
    proto->type = KIND(FLOATS);
    proto->floats = (float *)bytes.data;
    proto->n_floats = bytes.len / sizeof *proto->floats;
    return TN_OK;
  case ORT_OP_ATTR_STRINGS:
    proto->type = KIND(STRINGS);
    return split_strings(model->arena, bytes, proto);
  default:
    return fail(TN_UNSUPPORTED, "its attribute '%s' is of a kind that Tenon lacks", proto->name);
  }
}

tn_status read_attributes(struct model *model, struct node *node) {
  size_t count = 0;
  ORT_TRY(model->ort, Node_GetNumAttributes(node->handle, &count));
  if (count == 0) {
    return TN_OK;
  }
  const OrtOpAttr **attrs = ARENA_NEW(model->arena, const OrtOpAttr *, count);
  Onnx__AttributeProto *protos = ARENA_NEW(model->arena, Onnx__AttributeProto, count);
  node->proto.attribute = ARENA_NEW(model->arena, Onnx__AttributeProto *, count);
  TN_TRY(arena_status(model->arena));
  ORT_TRY(model->ort, Node_GetAttributes(node->handle, attrs, count));
  for (size_t i = 0; i < count; i++) {
    TN_TRY(read_attribute(model, attrs[i], &protos[i]));
    node->proto.attribute[node->proto.n_attribute++] = &protos[i];
  }
  return TN_OK;
}

const Onnx__AttributeProto *node_attr(const struct node *node, const char *name) {
  for (size_t i = 0; i < node->proto.n_attribute; i++) {
    if (strcmp(node->proto.attribute[i]->name, name) == 0) {
      return node->proto.attribute[i];
    }
  }
  return NULL;
}

int64_t node_int(const struct node *node, const char *name, int64_t otherwise) {
  const Onnx__AttributeProto *attr = node_attr(node, name);
  return attr && attr->has_i ? attr->i : otherwise;
}

bool node_says(const struct node *node, const char *name, const char *text) {
  const Onnx__AttributeProto *attr = node_attr(node, name);
  return attr && attr->has_s && strcmp((const char *)attr->s.data, text) == 0;
}

bool constant_of(const struct model *model, const struct value *value,
                 struct ort_tensor *out_tensor) {
  const struct ort *ort = model->ort;
  const OrtValue *constant = NULL;
  return value && value->is_constant &&
         ort_check(ort, ort->ValueInfo_GetInitializerValue(value->info, &constant)) == TN_OK &&
         ort_value_tensor(ort, constant, out_tensor) == TN_OK;
}
