// Parses an ONNX message, but leaves the values of its tensors in the source.
//
// protobuf-c wants the whole file in memory, copies every weight out of it, and recurses without a
// limit. So it is given a skeleton: a copy of bounded depth without the weights and the comments.
#ifndef ONNX_FILES_SKELETON_H
#define ONNX_FILES_SKELETON_H

#include "files/wire.h"

#include <onnx.pb-c.h>

// The numbers of TensorProto's fields that hold values.
enum {
  FIELD_FLOATS = 4,
  FIELD_INT32S = 5,
  FIELD_STRINGS = 6,
  FIELD_INT64S = 7,
  FIELD_RAW = 9,
  FIELD_DOUBLES = 10,
  FIELD_UINT64S = 11
};
bool skeleton_is_values_field(uint32_t number);

// Fails for a subgraph that lies within more graphs than libtenon allows.
tn_status skeleton_check_body_depth(int depth);

// The result lives in `arena`.
tn_status skeleton_parse(struct arena *arena, byte_source *source,
                         const ProtobufCMessageDescriptor *descriptor, void **out_message);

// Where a parsed tensor's whole message is in the source.
byte_range skeleton_tensor_range(const Onnx__TensorProto *tensor);

// Fields that the installed onnx.proto may be too old to know. The overload is that of a NodeProto
// or a FunctionProto, or empty. The defaults of a function's attributes are ended by null.
const char *skeleton_overload(struct arena *arena, const ProtobufCMessage *message);
tn_status skeleton_defaults(struct arena *arena, const Onnx__FunctionProto *function,
                            Onnx__AttributeProto ***out_defaults);

#endif
