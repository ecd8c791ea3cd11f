// Writes Protocol Buffers' wire format, for cases.h. Not for plugins to include.
#ifndef TENON_SDK_INTERNAL_PROTO_H
#define TENON_SDK_INTERNAL_PROTO_H

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct tni_proto {
  unsigned char *data;
  size_t size;
  int failed;
} tni_proto;

static inline void tni_proto_append(tni_proto *proto, const void *data, size_t size) {
  unsigned char *grown = (unsigned char *)realloc(proto->data, proto->size + size + 1);
  if (!grown) {
    proto->failed = 1;
    return;
  }
  if (size > 0) {
    memcpy(grown + proto->size, data, size);
  }
  proto->data = grown;
  proto->size += size;
}

static inline void tni_proto_varint(tni_proto *proto, uint64_t value) {
  do {
    const unsigned char byte = (unsigned char)((value & 0x7f) | (value > 0x7f ? 0x80 : 0));
    tni_proto_append(proto, &byte, 1);
    value >>= 7;
  } while (value);
}

static inline void tni_proto_int(tni_proto *proto, uint32_t field, int64_t value) {
  tni_proto_varint(proto, field << 3);
  tni_proto_varint(proto, (uint64_t)value);
}

static inline void tni_proto_float(tni_proto *proto, uint32_t field, double value) {
  const float narrow = (float)value;
  tni_proto_varint(proto, field << 3 | 5);
  tni_proto_append(proto, &narrow, sizeof narrow);
}

static inline void tni_proto_bytes(tni_proto *proto, uint32_t field, const void *data,
                                   size_t size) {
  tni_proto_varint(proto, field << 3 | 2);
  tni_proto_varint(proto, size);
  tni_proto_append(proto, data, size);
}

static inline void tni_proto_text(tni_proto *proto, uint32_t field, const char *text) {
  tni_proto_bytes(proto, field, text, strlen(text));
}

// Frees `inner`.
static inline void tni_proto_nest(tni_proto *proto, uint32_t field, tni_proto inner) {
  tni_proto_bytes(proto, field, inner.data, inner.size);
  proto->failed |= inner.failed;
  free(inner.data);
}

#endif
