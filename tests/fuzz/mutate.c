// Mutates one field of a Protocol Buffers message, and keeps the lengths around it right. Most
// changes to plain bytes would end in the parser, and never reach the planner.
#include "wire.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

enum { DEEPEST = 12, MOST_GROWTH = 32 };

static unsigned state;

static size_t below(size_t limit) {
  return (size_t)rand_r(&state) % limit;
}

#define ANY_OF(array) ((array)[below(sizeof(array) / sizeof *(array))])

static int64_t any_integer(void) {
  static const int64_t extreme[] = {INT64_MIN, INT64_MAX, INT32_MIN,    INT32_MAX, 1 << 16,
                                    1LL << 32, 1LL << 40, -(1LL << 62), 1LL << 62};
  if (below(4) == 0) {
    return ANY_OF(extreme);
  }
  return (int64_t)below(below(2) ? 8 : 26) - 3;
}

static float any_real(void) {
  static const float values[] = {NAN, INFINITY, -INFINITY, 1e38F, 1e-40F, 0, -1, 0.5F, 1, 3, 1e9F};
  return ANY_OF(values);
}

// 0 if it is no message.
static size_t count_fields(span rest) {
  size_t count = 0;
  for (field skipped; next_field(&rest, &skipped);) {
    count++;
  }
  return rest.size == 0 ? count : 0;
}

// One at random, of those with that tag unless it is 0. Else one without a tag.
static field any_field(span rest, uint64_t tag) {
  field chosen = {0};
  size_t seen = 0;
  for (field next; next_field(&rest, &next);) {
    if ((tag == 0 || next.tag == tag) && below(++seen) == 0) {
      chosen = next;
    }
  }
  return chosen;
}

static void overwrite_element(message *values, const void *element, size_t size) {
  memcpy(values->data + below(values->size / size) * size, element, size);
}

static void mutate_value(field old, message *value) {
  const uint64_t type = old.tag & 7;
  if (type == VARINT) {
    put_varint(value, (uint64_t)any_integer());
    return;
  }
  put_bytes(value, old.content);
  if (value->size >= sizeof(int64_t) && (type == FIXED_64 || below(3) == 0)) {
    overwrite_element(value, &(int64_t){any_integer()}, sizeof(int64_t));
  } else if (value->size >= sizeof(float) && (type == FIXED_32 || below(4) == 0)) {
    overwrite_element(value, &(float){any_real()}, sizeof(float));
  } else if (value->size + MOST_GROWTH <= sizeof value->data) {
    value->size = LLVMFuzzerMutate(value->data, value->size, value->size + MOST_GROWTH);
  }
}

static void mutate_message(span old, span donor, int depth, message *result);

// `donor` is the message at the same place in another input, or in this one.
static void mutate_field(field old, span donor, int depth, message *result) {
  static message contents[DEEPEST + 1];
  const field relative = any_field(donor, old.tag);
  const field stranger = any_field(donor, 0);
  const size_t choice = below(depth < 2 ? 40 : 16);
  if (choice == 0) {
    return;
  }
  if (choice <= 2 && stranger.tag) {
    put_field(result, old);
    put_field(result, stranger);
  } else if (choice <= 4 && relative.tag) {
    put_field(result, relative);
  } else if (choice == 5) {
    put_field(result, (field){(1 + below(25)) << 3 | (old.tag & 7), old.content});
  } else {
    message *content = &contents[depth];
    content->size = content->full = 0;
    if ((old.tag & 7) == DELIMITED && depth < DEEPEST && count_fields(old.content) && choice != 6) {
      mutate_message(old.content, relative.content, depth + 1, content);
    } else {
      mutate_value(old, content);
    }
    put_field(result, (field){old.tag, {content->data, content->size}});
  }
}

// A large field has more in it to change, so it is chosen more often.
static void mutate_message(span old, span donor, int depth, message *result) {
  const field chosen = any_field(old, 0);
  const field rival = any_field(old, 0);
  const field larger = rival.content.size > chosen.content.size ? rival : chosen;
  for (field next; next_field(&old, &next);) {
    if (next.content.data == larger.content.data) {
      mutate_field(next, donor, depth, result);
    } else {
      put_field(result, next);
    }
  }
}

// 0 if the input is no message, or the result is too long.
static size_t mutate(span old, span donor, uint8_t *target, size_t most) {
  static message result;
  result.size = result.full = 0;
  if (count_fields(old) != 0) {
    mutate_message(old, donor, 0, &result);
  }
  if (result.full || result.size > most) {
    return 0;
  }
  memcpy(target, result.data, result.size);
  return result.size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
  state = seed;
  const span old = {data, size};
  const size_t mutated = below(8) != 0 ? mutate(old, old, data, most) : 0;
  return mutated != 0 ? mutated : LLVMFuzzerMutate(data, size, most);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other,
                                 size_t other_size, uint8_t *target, size_t most, unsigned seed) {
  state = seed;
  return mutate((span){data, size}, (span){other, other_size}, target, most);
}
