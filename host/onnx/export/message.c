// Writes ONNX messages to a file, with the values of tensors straight from their own memory.
#include "export/message.h"

#include "files/skeleton.h"
#include "files/types.h"

enum { MAX_VARINT_BYTES = 10 };

void *message_new(struct arena *arena, const ProtobufCMessageDescriptor *descriptor) {
  void *message = arena_new(arena, 1, descriptor->sizeof_message);
  if (message) {
    protobuf_c_message_init(descriptor, message);
  }
  return message;
}

typedef struct file_buffer {
  ProtobufCBuffer base;
  output_file *file;
} file_buffer;

static void append(ProtobufCBuffer *buffer, size_t bytes, const uint8_t *data) {
  output_write(((file_buffer *)buffer)->file, data, bytes);
}

void message_write(output_file *file, const ProtobufCMessage *message) {
  file_buffer buffer = {{append}, file};
  protobuf_c_message_pack_to_buffer(message, &buffer.base);
}

static size_t encode_varint(uint64_t number, uint8_t bytes[MAX_VARINT_BYTES]) {
  size_t length = 0;
  for (; number > 0x7f; number >>= 7) {
    bytes[length++] = (uint8_t)(number | 0x80);
  }
  bytes[length] = (uint8_t)number;
  return length + 1;
}

void message_begin_field(output_file *file, uint32_t number, uint64_t bytes) {
  uint8_t varint[MAX_VARINT_BYTES];
  output_write(file, varint, encode_varint(number << 3 | WIRE_BYTES, varint));
  output_write(file, varint, encode_varint(bytes, varint));
}

uint64_t message_field_size(uint64_t bytes) {
  uint8_t varint[MAX_VARINT_BYTES];
  return 1 + encode_varint(bytes, varint) + bytes;
}

tn_status message_element_type(tn_dtype dtype, int32_t *out_number) {
  *out_number = (int32_t)type_to_onnx(dtype);
  if (*out_number == 0) {
    return fail(TN_UNSUPPORTED, "ONNX has no type with the code %u, %u bits and %u lanes",
                TN_DTYPE_CODE(dtype), TN_DTYPE_BITS(dtype), TN_DTYPE_LANES(dtype));
  }
  return TN_OK;
}

tn_status tensor_message_init(tensor_message *message, const tn_view *view, const char *name,
                              bool has_odd_rows) {
  Onnx__TensorProto *proto = &message->proto;
  onnx__tensor_proto__init(proto);
  proto->name = (char *)name;
  proto->n_dims = view->rank;
  proto->dims = message->dims;
  proto->has_data_type = true;
  message->has_odd_rows = has_odd_rows;
  for (uint32_t i = 0; i < view->rank; i++) {
    message->dims[i] = view->shape[i];
  }
  if (type_is_4_bit(view->dtype) && view->rank > 0) {
    message->dims[view->rank - 1] = type_row_length(view->shape[view->rank - 1], has_odd_rows);
    // An empty tensor's other sizes can be so large that they overflow once pairs count as two.
    if (type_count_elements(view->dtype, view->rank, message->dims, &(size_t){0}) != TN_OK) {
      return tn_set_error(TN_UNSUPPORTED, "its rows of 4-bit values are too long for ONNX");
    }
  }
  return message_element_type(view->dtype, &proto->data_type);
}

uint64_t tensor_message_values_size(const tensor_message *message) {
  return output_values_size(tn_tensor_describe(message->tensor), message->has_odd_rows);
}

static bool is_external(const tensor_message *message) {
  return message->proto.n_external_data > 0;
}

uint64_t tensor_message_size(const tensor_message *message) {
  const uint64_t head = protobuf_c_message_get_packed_size(&message->proto.base);
  return is_external(message) ? head
                              : head + message_field_size(tensor_message_values_size(message));
}

tn_status tensor_message_write(output_file *file, const tensor_message *message) {
  message_write(file, &message->proto.base);
  if (is_external(message)) {
    return TN_OK;
  }
  message_begin_field(file, FIELD_RAW, tensor_message_values_size(message));
  return output_write_values(file, message->tensor, message->has_odd_rows);
}
