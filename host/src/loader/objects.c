// Reads and changes mapped objects, by their program headers and dynamic sections.
#include "loader/objects.h"

#include "base/util.h"
#include "loader/machine.h"
#include "loader/memory_file.h"

#include <descriptor.h>
#include <dlfcn.h>
#include <sys/mman.h>

struct visitor {
  bool (*visit)(const struct object *object, void *data);
  void *data;
};

static struct span span_of(const struct object *object, const Elf64_Phdr *segment, uint64_t size) {
  return (struct span){object->base + segment->p_vaddr, object->base + segment->p_vaddr + size};
}

static int visit_one(struct dl_phdr_info *info, size_t size, void *data) {
  (void)size;
  const struct visitor *visitor = data;
  struct object object = {info->dlpi_name, info->dlpi_addr,  {0, 0},
                          info->dlpi_phdr, info->dlpi_phnum, info->dlpi_tls_modid};
  for (size_t i = 0; i < object.segment_count; i++) {
    if (object.segments[i].p_type == PT_LOAD) { // they are in rising order
      const struct span span = span_of(&object, &object.segments[i], object.segments[i].p_memsz);
      object.span = (struct span){object.span.end ? object.span.begin : span.begin, span.end};
    }
  }
  return !visitor->visit(&object, visitor->data);
}

void objects_visit(bool (*visit)(const struct object *object, void *data), void *data) {
  (void)dl_iterate_phdr(visit_one, &(struct visitor){visit, data});
}

static bool take_if_at_base(const struct object *object, void *data) {
  struct object *wanted = data;
  if (object->base == wanted->base) {
    *wanted = *object;
  }
  return !wanted->name;
}

bool object_of_handle(void *handle, struct object *out_object) {
  struct link_map *map = NULL;
  *out_object = (struct object){0};
  if (dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0) {
    out_object->base = map->l_addr;
    objects_visit(take_if_at_base, out_object);
  }
  return out_object->name != NULL;
}

static bool take_if_around(const struct object *object, void *data) {
  struct object *wanted = data;
  if (span_has(object->span, wanted->base)) {
    *wanted = *object;
  }
  return !wanted->name;
}

bool object_at(uintptr_t address, struct object *out_object) {
  *out_object = (struct object){.base = address};
  objects_visit(take_if_around, out_object);
  return out_object->name != NULL;
}

struct link_map *object_link_map(const struct object *object) {
  Dl_info info;
  void *map = NULL;
  return dladdr1((void *)object->span.begin, &info, &map, RTLD_DL_LINKMAP) ? map : NULL;
}

static const Elf64_Phdr *find_segment(const struct object *object, uint32_t type) {
  for (size_t i = 0; i < object->segment_count; i++) {
    if (object->segments[i].p_type == type) {
      return &object->segments[i];
    }
  }
  return NULL;
}

static const Elf64_Dyn *dynamic_section(const struct object *object) {
  static const Elf64_Dyn none = {DT_NULL, {0}};
  const Elf64_Phdr *segment = find_segment(object, PT_DYNAMIC);
  return segment ? (const Elf64_Dyn *)(object->base + segment->p_vaddr) : &none;
}

static uint64_t dynamic_value(const struct object *object, int64_t tag) {
  const Elf64_Dyn *entry = dynamic_section(object);
  while (entry->d_tag != tag && entry->d_tag != DT_NULL) {
    entry++;
  }
  return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

// The linker adds the base to these in place, unless the section is read-only.
static const void *dynamic_table(const struct object *object, int64_t tag) {
  const uintptr_t value = dynamic_value(object, tag);
  return (const void *)(span_has(object->span, value) ? value : object->base + value);
}

const char *object_needed(const struct object *object, size_t index) {
  for (const Elf64_Dyn *entry = dynamic_section(object); entry->d_tag != DT_NULL; entry++) {
    if (entry->d_tag == DT_NEEDED && index-- == 0) {
      return (const char *)dynamic_table(object, DT_STRTAB) + entry->d_un.d_val;
    }
  }
  return NULL;
}

bool object_needs(const struct object *object, const char *library) {
  const char *name = NULL;
  for (size_t i = 0; (name = object_needed(object, i)); i++) {
    if (strcmp(name, library) == 0) {
      return true;
    }
  }
  return false;
}

const char *object_run_path(const struct object *object, bool *out_is_inherited) {
  const uint64_t own = dynamic_value(object, DT_RUNPATH);
  const uint64_t offset = own ? own : dynamic_value(object, DT_RPATH);
  *out_is_inherited = own == 0;
  return offset ? (const char *)dynamic_table(object, DT_STRTAB) + offset : "";
}

const Elf64_Sym *object_definition(const struct object *object, const char *name) {
  const struct {
    uint32_t bucket_count, first_symbol, filter_words, filter_shift;
    uint64_t filter[];
  } *table = dynamic_table(object, DT_GNU_HASH);
  if (dynamic_value(object, DT_GNU_HASH) == 0 || table->bucket_count == 0) {
    return NULL;
  }
  uint32_t hash = 5381;
  for (const char *at = name; *at; at++) {
    hash = hash * 33 + (unsigned char)*at;
  }
  const uint32_t *buckets = (const uint32_t *)(table->filter + table->filter_words);
  const uint32_t *chains = buckets + table->bucket_count;
  const Elf64_Sym *symbols = dynamic_table(object, DT_SYMTAB);
  const char *strings = dynamic_table(object, DT_STRTAB);
  for (uint32_t i = buckets[hash % table->bucket_count]; i != 0;) {
    if (symbols[i].st_shndx != SHN_UNDEF && strcmp(strings + symbols[i].st_name, name) == 0) {
      return &symbols[i];
    }
    i = chains[i - table->first_symbol] & 1 ? 0 : i + 1; // that bit ends a chain
  }
  return NULL;
}

uint64_t object_static_tls(const struct object *object) {
  const Elf64_Phdr *block = find_segment(object, PT_TLS);
  const Elf64_Sym *symbols = dynamic_table(object, DT_SYMTAB);
  const Elf64_Rela *relocations = dynamic_table(object, DT_RELA);
  const size_t count = block ? dynamic_value(object, DT_RELASZ) / sizeof *relocations : 0;
  for (size_t i = 0; i < count; i++) {
    const uint64_t index = ELF64_R_SYM(relocations[i].r_info);
    if (ELF64_R_TYPE(relocations[i].r_info) == STATIC_TLS_RELOCATION &&
        (index == 0 || symbols[index].st_shndx != SHN_UNDEF)) {
      return block->p_memsz;
    }
  }
  return 0;
}

static uintptr_t page_of(uintptr_t address) {
  return address - address % (uintptr_t)sysconf(_SC_PAGESIZE);
}

// What the linker has made read-only once it had relocated it.
static void protect_relocated(const struct object *object, int protection) {
  const Elf64_Phdr *segment = find_segment(object, PT_GNU_RELRO);
  if (segment) {
    const struct span span = span_of(object, segment, segment->p_memsz);
    (void)mprotect((void *)page_of(span.begin), page_of(span.end) - page_of(span.begin),
                   protection);
  }
}

static bool is_data(const struct object *object, uintptr_t address) {
  bool found = false;
  for (size_t i = 0; i < object->segment_count; i++) {
    const Elf64_Phdr *segment = &object->segments[i];
    found = found || (segment->p_type == PT_LOAD && (segment->p_flags & PF_W) &&
                      span_has(span_of(object, segment, segment->p_memsz), address));
  }
  return found;
}

void object_visit_imports(const struct object *object,
                          void (*visit)(const struct object *object, const struct import *import,
                                        void *data),
                          void *data) {
  static const int64_t tables[][2] = {{DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}};
  const Elf64_Sym *symbols = dynamic_table(object, DT_SYMTAB);
  const char *strings = dynamic_table(object, DT_STRTAB);
  if (!symbols || !strings) {
    return;
  }
  for (size_t table = 0; table < COUNT(tables); table++) {
    const Elf64_Rela *relocations = dynamic_table(object, tables[table][0]);
    const size_t count = dynamic_value(object, tables[table][1]) / sizeof *relocations;
    for (const Elf64_Rela *at = relocations; at < relocations + count; at++) {
      struct import import = {.symbol = &symbols[ELF64_R_SYM(at->r_info)],
                              .relocation = ELF64_R_TYPE(at->r_info),
                              .slot = (char *)(object->base + at->r_offset),
                              .addend = (uintptr_t)at->r_addend};
      if (ELF64_R_SYM(at->r_info) == 0 || !is_data(object, (uintptr_t)import.slot)) {
        continue;
      }
      import.name = strings + import.symbol->st_name;
      memcpy(&import.address, import.slot, sizeof import.address);
      import.address -= import.addend;
      visit(object, &import, data);
    }
  }
}

void object_write(const struct object *object, char *slot, uintptr_t value) {
  protect_relocated(object, PROT_READ | PROT_WRITE);
  memcpy(slot, &value, sizeof value);
  protect_relocated(object, PROT_READ);
}

// Not memcpy: a sanitizer would object to the gaps that it has left between an object's variables.
__attribute__((no_sanitize("address", "thread"))) static void
copy_pages(uint64_t *target, const volatile uint64_t *source, size_t size) {
  for (size_t i = 0; i < size / sizeof *target; i++) {
    target[i] = source[i];
  }
}

static bool detach_pages(const struct object *object, char *start, size_t size, int protection) {
  char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (copy == MAP_FAILED) {
    return false;
  }
  copy_pages((uint64_t *)copy, (const uint64_t *)start, size);
  __builtin___clear_cache(copy, copy + size);
  if (mprotect(copy, size, protection) == 0 &&
      mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != MAP_FAILED) {
    return true;
  }
  // A process that may not make writable memory executable may still map a file so.
  const char *slash = strrchr(object->name, '/');
  int file = memory_file_of_bytes(slash ? slash + 1 : object->name, copy, size);
  (void)munmap(copy, size);
  const bool moved =
      file >= 0 && mmap(start, size, protection, MAP_PRIVATE | MAP_FIXED, file, 0) != MAP_FAILED;
  descriptor_close(&file);
  return moved;
}

bool object_detach(const struct object *object) {
  bool detached = true;
  for (size_t i = 0; i < object->segment_count; i++) {
    const Elf64_Phdr segment = object->segments[i];
    if (segment.p_type != PT_LOAD || segment.p_filesz == 0 || !(segment.p_flags & PF_R)) {
      continue;
    }
    const struct span span = span_of(object, &segment, segment.p_filesz);
    const uintptr_t begin = page_of(span.begin);
    const int protection = PROT_READ | (segment.p_flags & PF_W ? PROT_WRITE : 0) |
                           (segment.p_flags & PF_X ? PROT_EXEC : 0);
    detached &=
        detach_pages(object, (char *)begin,
                     round_up(span.end - begin, (uint64_t)sysconf(_SC_PAGESIZE)), protection);
  }
  protect_relocated(object, PROT_READ);
  return detached;
}
