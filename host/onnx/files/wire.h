// Steps through the fields of a Protocol Buffers message without reading their contents.
#ifndef ONNX_FILES_WIRE_H
#define ONNX_FILES_WIRE_H

#include "files/source.h"

// A part of a source. Reading moves `start`.
typedef struct byte_range {
  uint64_t start;
  uint64_t end;
} byte_range;

enum { WIRE_VARINT = 0, WIRE_64_BITS = 1, WIRE_BYTES = 2, WIRE_32_BITS = 5 };

typedef struct wire_field {
  uint32_t number;
  uint32_t type;
  byte_range content; // without the tag and the length
} wire_field;

tn_status wire_read_varint(byte_source *source, byte_range *rest, uint64_t *out_number);
tn_status wire_read_field(byte_source *source, byte_range *rest, wire_field *out_field);

#endif
