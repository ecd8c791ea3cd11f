// Turns structs into bytes, and back. The format is private to one build.
#ifndef WIRE_CODEC_H
#define WIRE_CODEC_H

#include <arena.h>

// A message that is being written or read. One function describes a struct for both directions, so
// the two cannot disagree. Writing never changes what it is given.
//
// Reading trusts nothing. Once the bytes run out or make no sense, the wire is broken, and all that
// follows reads as zeros. What has been read is only fit for use if wire_status then succeeds.
struct wire {
  struct arena *arena; // holds the bytes that are written, and all that is read
  char *bytes;
  size_t size; // that there is room for, or that came
  size_t at;
  uint32_t depth; // of graphs within graphs
  bool is_reading, is_broken;
};

static inline struct wire wire_for_writing(struct arena *arena) {
  return (struct wire){.arena = arena};
}

// What is read may point into the bytes.
static inline struct wire wire_for_reading(struct arena *arena, void *bytes, size_t size) {
  return (struct wire){.arena = arena, .bytes = bytes, .size = size, .is_reading = true};
}

tn_status wire_status(const struct wire *wire);

// Breaks the wire unless the condition holds. False if it is broken.
bool wire_require(struct wire *wire, bool condition);

// Any bit pattern must be a valid value, so this is not for a bool, an enum or a pointer.
void wire_bytes(struct wire *wire, void *field, size_t size);
#define WIRE(wire, field) wire_bytes(wire, (void *)&(field), sizeof(field))

void wire_string(struct wire *wire, const char *const *string);
void wire_string_or_null(struct wire *wire, const char *const *string);

// `items` is the address of a pointer to that many numbers, which is null only if there are none.
void wire_numbers(struct wire *wire, const void *items, uint64_t count, size_t size);
#define WIRE_NUMBERS(wire, items, count) wire_numbers(wire, &(items), count, sizeof *(items))

// The same for structs, each of which takes at least eight bytes. It only makes room for them, and
// returns how many the caller is to describe.
size_t wire_items(struct wire *wire, const void *items, uint64_t count, size_t size);
#define WIRE_ITEMS(wire, items, count)                                                             \
  (WIRE(wire, count), wire_items(wire, &(items), count, sizeof *(items)))

// Whether the pointer at that address is null. Reading leaves it null.
bool wire_is_null(struct wire *wire, const void *pointer);

#endif
