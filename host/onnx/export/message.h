// Writes ONNX messages to a file, with the values of tensors straight from their own memory.
//
// protobuf-c wants all of a message in memory. So a field that holds weights is left out of what it
// packs, and is appended by hand: the fields of a message may come in any order.
#ifndef ONNX_EXPORT_MESSAGE_H
#define ONNX_EXPORT_MESSAGE_H

#include "files/output.h"

#include <arena.h>
#include <onnx.pb-c.h>

// Protocol Buffers' readers refuse a larger file.
enum { MAX_MESSAGE_BYTES = INT32_MAX };

// A message with no field set, or null.
void *message_new(struct arena *arena, const ProtobufCMessageDescriptor *descriptor);
#define NEW_MESSAGE(arena, name) message_new(arena, &onnx__##name##__descriptor)

void message_write(output_file *file, const ProtobufCMessage *message);
// Starts a field whose content, of that many bytes, is written next.
void message_begin_field(output_file *file, uint32_t number, uint64_t bytes);
// The size of such a field, whose number is below 16.
uint64_t message_field_size(uint64_t bytes);

// ONNX's number for a type. It fails if there is none.
tn_status message_element_type(tn_dtype dtype, int32_t *out_number);

// A TensorProto without its values, which stay in `tensor`.
typedef struct tensor_message {
  Onnx__TensorProto proto; // points into this struct, which therefore must not move
  int64_t dims[TN_MAX_RANK];
  tn_tensor *tensor;
  bool has_odd_rows; // of 4-bit values
  struct external_entries {
    Onnx__StringStringEntryProto entries[3];
    Onnx__StringStringEntryProto *list[3];
    char offset[24];
    char length[24];
  } external; // room for `proto.external_data`
} tensor_message;

// Sets all but `tensor`. The name is optional, and is not copied.
tn_status tensor_message_init(tensor_message *message, const tn_view *view, const char *name,
                              bool has_odd_rows);
// The bytes of its values, and those of the whole message.
uint64_t tensor_message_values_size(const tensor_message *message);
uint64_t tensor_message_size(const tensor_message *message);
// Writes it, with its values unless they are external.
tn_status tensor_message_write(output_file *file, const tensor_message *message);

#endif
