// Shared objects as the dynamic linker has mapped them.
#ifndef LOADER_OBJECTS_H
#define LOADER_OBJECTS_H

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct span {
  uintptr_t begin, end;
};

static inline bool span_has(struct span span, uintptr_t address) {
  return address >= span.begin && address < span.end;
}

// Valid as long as the object is loaded.
struct object {
  const char *name;
  uintptr_t base;
  struct span span;
  const Elf64_Phdr *segments;
  size_t segment_count;
};

// Visits them in the order of their loading, until `visit` is false. That must not call the linker.
void objects_visit(bool (*visit)(const struct object *object, void *data), void *data);
// The one that dlopen gave this handle for.
bool object_of_handle(void *handle, struct object *out_object);
struct link_map *object_link_map(const struct object *object);

bool object_needs(const struct object *object, const char *library);

// One place in an object that the linker has filled with the address of a symbol.
struct import {
  const char *name;
  const Elf64_Sym *symbol; // as the object has it
  uintptr_t address;
};

// `redirect` returns the address that the import is to have instead, or the same.
void object_redirect_imports(const struct object *object,
                             uintptr_t (*redirect)(const struct import *import, void *data),
                             void *data);

// Moves it into memory of its own, so that writing over its file harms nobody. No other thread may
// be writing its data.
bool object_detach(const struct object *object);

#endif
