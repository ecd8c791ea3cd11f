// Steps through the fields of a Protocol Buffers message without reading their contents.
#include "files/wire.h"

#include <inttypes.h>

enum { MAX_FIELD_NUMBER = (1 << 29) - 1 };

static tn_status damaged(const byte_range *rest) {
  return invalid("the file is damaged, or not in ONNX's format (at byte %" PRIu64 ")", rest->start);
}

static tn_status overrun(const byte_source *source, const byte_range *rest) {
  if (rest->end != source->size) {
    return damaged(rest);
  }
  return invalid("the file is cut short, or not in ONNX's format: it ends inside a field, after "
                 "%" PRIu64 " bytes",
                 source->size);
}

tn_status wire_read_varint(byte_source *source, byte_range *rest, uint64_t *out_number) {
  uint64_t number = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    if (rest->start == rest->end) {
      return overrun(source, rest);
    }
    uint8_t byte = 0;
    TN_TRY(source_read(source, rest->start++, &byte, 1));
    number |= (uint64_t)(byte & 0x7f) << shift;
    if (byte < 0x80) {
      *out_number = number;
      return TN_OK;
    }
  }
  return damaged(rest);
}

static tn_status content_length(byte_source *source, byte_range *rest, uint32_t type,
                                uint64_t *out_length) {
  byte_range ahead = *rest;
  switch (type) {
  case WIRE_VARINT:
    TN_TRY(wire_read_varint(source, &ahead, out_length));
    *out_length = ahead.start - rest->start;
    return TN_OK;
  case WIRE_BYTES:
    return wire_read_varint(source, rest, out_length);
  case WIRE_64_BITS:
  case WIRE_32_BITS:
    *out_length = type == WIRE_64_BITS ? 8 : 4;
    return TN_OK;
  default:
    return damaged(rest);
  }
}

tn_status wire_read_field(byte_source *source, byte_range *rest, wire_field *out_field) {
  uint64_t tag = 0;
  TN_TRY(wire_read_varint(source, rest, &tag));
  if (tag >> 3 == 0 || tag >> 3 > MAX_FIELD_NUMBER) {
    return damaged(rest);
  }
  uint64_t length = 0;
  TN_TRY(content_length(source, rest, tag & 7, &length));
  if (length > rest->end - rest->start) {
    return overrun(source, rest);
  }
  *out_field = (wire_field){(uint32_t)(tag >> 3), tag & 7, {rest->start, rest->start + length}};
  rest->start += length;
  return TN_OK;
}
