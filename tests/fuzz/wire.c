// Takes Protocol Buffers messages apart and puts them together.
#include "wire.h"

#include <string.h>

static bool take(span *rest, uint64_t size, span *out_taken) {
  if (size > rest->size) {
    return false;
  }
  *out_taken = (span){rest->data, size};
  *rest = (span){rest->data + size, rest->size - size};
  return true;
}

static bool take_varint(span *rest, uint64_t *out_number) {
  span byte;
  *out_number = 0;
  for (unsigned shift = 0; shift < 64 && take(rest, 1, &byte); shift += 7) {
    *out_number |= (uint64_t)(*byte.data & 0x7f) << shift;
    if (*byte.data < 0x80) {
      return true;
    }
  }
  return false;
}

static bool take_content(span *rest, uint64_t type, span *out_content) {
  uint64_t number = 0;
  span ahead = *rest;
  switch (type) {
  case VARINT:
    return take_varint(&ahead, &number) && take(rest, rest->size - ahead.size, out_content);
  case DELIMITED:
    return take_varint(rest, &number) && take(rest, number, out_content);
  case FIXED_32:
  case FIXED_64:
    return take(rest, type == FIXED_32 ? 4 : 8, out_content);
  default:
    return false;
  }
}

bool next_field(span *rest, field *out_field) {
  span ahead = *rest;
  if (!take_varint(&ahead, &out_field->tag) || out_field->tag >> 3 == 0 ||
      !take_content(&ahead, out_field->tag & 7, &out_field->content)) {
    return false;
  }
  *rest = ahead;
  return true;
}

void put_bytes(message *target, span bytes) {
  target->full |= bytes.size > sizeof target->data - target->size;
  if (!target->full && bytes.size != 0) {
    memcpy(target->data + target->size, bytes.data, bytes.size);
    target->size += bytes.size;
  }
}

void put_varint(message *target, uint64_t number) {
  do {
    const uint8_t byte = (number & 0x7f) | (number > 0x7f ? 0x80 : 0);
    put_bytes(target, (span){&byte, 1});
    number >>= 7;
  } while (number != 0);
}

void put_field(message *target, field added) {
  put_varint(target, added.tag);
  if ((added.tag & 7) == DELIMITED) {
    put_varint(target, added.content.size);
  }
  put_bytes(target, added.content);
}
