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
  size_t tls_module; // the number of its thread-local block, or 0
};

// Visits them in the order of their loading, until `visit` is false. That must not call the linker.
void objects_visit(bool (*visit)(const struct object *object, void *data), void *data);
// The one that dlopen gave this handle for.
bool object_of_handle(void *handle, struct object *out_object);
bool object_at(uintptr_t address, struct object *out_object);
struct link_map *object_link_map(const struct object *object);

// The name of one of the libraries that it links; null past the last.
const char *object_needed(const struct object *object, size_t index);
bool object_needs(const struct object *object, const char *library);
// As it is written, or "". `out_is_inherited` is false for a DT_RUNPATH.
const char *object_run_path(const struct object *object, bool *out_is_inherited);
// Its own definition of an exported symbol, or null.
const Elf64_Sym *object_definition(const struct object *object, const char *name);
// Bytes of initial-exec thread-local data.
uint64_t object_static_tls(const struct object *object);

// One place in an object that the linker has filled in for a symbol.
struct import {
  const char *name;
  const Elf64_Sym *symbol; // as the object has it
  uint32_t relocation;
  char *slot;
  uintptr_t addend;
  uintptr_t address; // what the slot holds, less the addend
};

void object_visit_imports(const struct object *object,
                          void (*visit)(const struct object *object, const struct import *import,
                                        void *data),
                          void *data);
// Changes such a slot, which the linker may have made read-only.
void object_write(const struct object *object, char *slot, uintptr_t value);

// Moves it into memory of its own, so that writing over its file harms nobody. No other thread may
// be writing its data.
bool object_detach(const struct object *object);

#endif
