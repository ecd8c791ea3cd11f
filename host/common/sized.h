// Reads and writes the structs that start with their own size, whichever side is the newer.
#ifndef COMMON_SIZED_H
#define COMMON_SIZED_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline uint32_t sized_size(const void *object) {
  uint32_t size = 0;
  memcpy(&size, object, sizeof size);
  return size;
}

// Whether its size could be right in any version.
static inline bool sized_is_plausible(const void *object) {
  const uint32_t size = sized_size(object);
  return size >= 8 && size % 8 == 0 && size <= 4096;
}

// Copies the fields that both sides know, and zeroes the rest. False if the size cannot be right.
static inline bool sized_read(void *ours, uint32_t our_size, const void *theirs) {
  const uint32_t size = sized_size(theirs);
  memset(ours, 0, our_size);
  memcpy(ours, theirs, size < our_size ? size : our_size);
  memcpy(ours, &our_size, sizeof our_size);
  return sized_is_plausible(theirs);
}

// The same for an element of an array, whose stride is its first element's size.
static inline bool sized_read_at(void *ours, uint32_t our_size, const void *array, size_t index) {
  const uint32_t stride = sized_size(array);
  const void *element = (const char *)array + index * stride;
  return sized_size(element) == stride && sized_read(ours, our_size, element);
}

// Fills in the caller's struct, as far as both sides know it.
static inline bool sized_write(void *theirs, const void *ours) {
  const uint32_t size = sized_size(theirs);
  if (!sized_is_plausible(theirs)) {
    return false;
  }
  memcpy(theirs, ours, size < sized_size(ours) ? size : sized_size(ours));
  memcpy(theirs, &size, sizeof size);
  return true;
}

#endif
