// Takes Protocol Buffers messages apart and puts them together, without knowing their types.
#ifndef TESTS_FUZZ_WIRE_H
#define TESTS_FUZZ_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { VARINT = 0, FIXED_64 = 1, DELIMITED = 2, FIXED_32 = 5, MOST_BYTES = 1 << 15 };

typedef struct span {
  const uint8_t *data;
  size_t size;
} span;

typedef struct field {
  uint64_t tag; // its number, and its type in the low three bits
  span content;
} field;

// Once something does not fit, it is `full` and of no use.
typedef struct message {
  size_t size;
  bool full;
  uint8_t data[MOST_BYTES];
} message;

// False at the end, and at damage, which it leaves in `rest`.
bool next_field(span *rest, field *out_field);

void put_bytes(message *target, span bytes);
void put_varint(message *target, uint64_t number);
void put_field(message *target, field added);

#endif
