// Turns structs into bytes, and back.
#include "codec.h"

#include <string.h>

enum { SMALLEST_ITEM = 8 };

tn_status wire_status(const struct wire *wire) {
  TN_TRY(arena_status(wire->arena));
  return wire->is_broken ? fail(TN_BAD_PLUGIN, "a message to or from a worker is damaged") : TN_OK;
}

bool wire_require(struct wire *wire, bool condition) {
  wire->is_broken |= !condition;
  return !wire->is_broken;
}

// The next bytes of the message, or null.
static char *advance(struct wire *wire, size_t size) {
  if (!wire->is_reading && !wire->is_broken && size > wire->size - wire->at) {
    wire->bytes = arena_grow(wire->arena, wire->bytes, 1, wire->at, wire->at + size, &wire->size);
  }
  if (!wire_require(wire, wire->bytes && size <= wire->size - wire->at)) {
    return NULL;
  }
  wire->at += size;
  return wire->bytes + wire->at - size;
}

void wire_bytes(struct wire *wire, void *field, size_t size) {
  if (size == 0) {
    return;
  }
  char *bytes = advance(wire, size);
  if (bytes) {
    memcpy(wire->is_reading ? field : bytes, wire->is_reading ? bytes : field, size);
  } else if (wire->is_reading) {
    memset(field, 0, size);
  }
}

static void *pointer_at(const void *address) {
  void *pointer = NULL;
  memcpy((void *)&pointer, address, sizeof pointer);
  return pointer;
}

static void set_pointer(const void *address, const void *pointer) {
  memcpy((void *)address, (const void *)&pointer, sizeof pointer);
}

bool wire_is_null(struct wire *wire, const void *pointer) {
  uint8_t is_there = !wire->is_reading && pointer_at(pointer);
  WIRE(wire, is_there);
  if (wire->is_reading) {
    set_pointer(pointer, NULL);
  }
  return !is_there;
}

void wire_string(struct wire *wire, const char *const *string) {
  if (!wire->is_reading) {
    const char *text = *string ? *string : "";
    wire_bytes(wire, (void *)text, strlen(text) + 1);
    return;
  }
  const size_t left = wire->size - wire->at;
  const char *text = advance(wire, left ? strnlen(wire->bytes + wire->at, left) + 1 : 1);
  set_pointer((const void *)string, text ? text : "");
}

void wire_string_or_null(struct wire *wire, const char *const *string) {
  if (!wire_is_null(wire, (const void *)string)) {
    wire_string(wire, string);
  }
}

// The message bounds what is allocated for it.
static size_t make_room(struct wire *wire, const void *items, uint64_t count, size_t size,
                        size_t least_bytes) {
  if (!wire->is_reading) {
    return count;
  }
  const bool can_be = wire_require(wire, count <= (wire->size - wire->at) / least_bytes);
  void *room = can_be ? arena_new(wire->arena, count, size) : NULL;
  set_pointer(items, room);
  return wire_require(wire, room != NULL) ? count : 0;
}

void wire_numbers(struct wire *wire, const void *items, uint64_t count, size_t size) {
  const size_t bytes = make_room(wire, items, count, size, size) * size;
  wire_bytes(wire, pointer_at(items), bytes);
}

size_t wire_items(struct wire *wire, const void *items, uint64_t count, size_t size) {
  return make_room(wire, items, count, size, SMALLEST_ITEM);
}
