// Changes the binding of unique symbols: in a copy of a plugin, or once the linker has bound them.
#include "loader/unique.h"

#include "loader/libraries.h"
#include "loader/machine.h"
#include "loader/memory_file.h"

#include <descriptor.h>
#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>

// Looking a symbol up also makes the library's the one that the whole process binds to.
static void localize(unsigned char *bytes, const struct elf_file *file, void *libraries) {
  for (const struct unique_symbol *at = file->unique; at < file->unique + file->unique_count;
       at++) {
    unsigned char *info = bytes + at->symbol + offsetof(Elf64_Sym, st_info);
    if (!libraries || !dlsym(libraries, (const char *)bytes + at->name)) {
      *info = ELF64_ST_INFO(STB_WEAK, ELF64_ST_TYPE(*info));
    }
  }
  (void)dlerror();
}

tn_status unique_symbols_localize(const struct image *image, void *libraries, int *out_descriptor) {
  struct stat status;
  const int copy = *out_descriptor =
      memory_file_of_file(strrchr(image->real_path, '/') + 1, image->descriptor);
  void *bytes = fstat(copy, &status) == 0 ? mmap(NULL, (size_t)status.st_size,
                                                 PROT_READ | PROT_WRITE, MAP_SHARED, copy, 0)
                                          : MAP_FAILED;
  if (bytes == MAP_FAILED) {
    return fail(TN_IO_ERROR, "cannot make a private copy of it: %s", system_error());
  }
  localize(bytes, &image->file, libraries);
  (void)munmap(bytes, (size_t)status.st_size);
  (void)memory_file_seal(copy);
  return TN_OK;
}

enum { MOST_STRANGERS = 256 };

struct rebinding {
  const struct span *own;
  size_t own_count;
  struct {
    struct span span;
    size_t tls_module;
  } strangers[MOST_STRANGERS]; // the private libraries of other builds
  size_t stranger_count;
};

static bool note_stranger(const struct object *object, void *data) {
  struct rebinding *rebinding = data;
  bool is_own = false;
  for (size_t i = 0; i < rebinding->own_count; i++) {
    is_own = is_own || rebinding->own[i].begin == object->span.begin;
  }
  if (!is_own && library_is_loaded(object->span)) {
    rebinding->strangers[rebinding->stranger_count].span = object->span;
    rebinding->strangers[rebinding->stranger_count++].tls_module = object->tls_module;
  }
  return rebinding->stranger_count < MOST_STRANGERS;
}

static bool is_strangers(const struct rebinding *rebinding, const struct import *import) {
  const bool is_tls = import->relocation == TLS_MODULE_RELOCATION;
  for (size_t i = 0; i < rebinding->stranger_count; i++) {
    if (is_tls ? rebinding->strangers[i].tls_module == import->address
               : span_has(rebinding->strangers[i].span, import->address)) {
      return true;
    }
  }
  return false;
}

static void rebind(const struct object *object, const struct import *import, void *data) {
  const struct rebinding *rebinding = data;
  if (!is_strangers(rebinding, import)) {
    return;
  }
  for (size_t i = 0; i < rebinding->own_count; i++) {
    struct object library;
    const Elf64_Sym *symbol = object_at(rebinding->own[i].begin, &library)
                                  ? object_definition(&library, import->name)
                                  : NULL;
    if (!symbol || ELF64_ST_BIND(symbol->st_info) != STB_GNU_UNIQUE) {
      continue;
    }
    if (import->relocation == TLS_MODULE_RELOCATION) { // the offset in that block follows it
      object_write(object, import->slot, library.tls_module);
      object_write(object, import->slot + sizeof(uintptr_t), symbol->st_value);
    } else {
      object_write(object, import->slot, library.base + symbol->st_value + import->addend);
    }
    return;
  }
}

void unique_symbols_rebind(const struct object *object, const struct span *own, size_t own_count) {
  if (own_count == 0) {
    return;
  }
  struct rebinding rebinding = {.own = own, .own_count = own_count};
  objects_visit(note_stranger, &rebinding);
  if (rebinding.stranger_count != 0) {
    object_visit_imports(object, rebind, &rebinding);
  }
}
