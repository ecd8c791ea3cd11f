// Writes the stub's ELF file: one segment of data, and no code.
#include "loader/stub.h"

#include "loader/memory_file.h"

#include <elf.h>
#include <unistd.h>

enum { FIXED_ENTRIES = 10 };

// The dynamic section follows, and then the strings.
struct head {
  Elf64_Ehdr header;
  Elf64_Phdr segments[3];
  Elf64_Sym no_symbol;
  uint32_t hash[4];
  uint64_t constructor; // an address in this process, which needs no relocation
};

struct writer {
  Elf64_Dyn *entry;
  char *strings;
  size_t strings_size;
};

static void add(struct writer *writer, int64_t tag, uint64_t value) {
  *writer->entry++ = (Elf64_Dyn){tag, {value}};
}

static void add_string(struct writer *writer, int64_t tag, const char *text) {
  add(writer, tag, writer->strings_size);
  memcpy(writer->strings + writer->strings_size, text, strlen(text) + 1);
  writer->strings_size += strlen(text) + 1;
}

static struct head make_head(const struct stub *stub, uint64_t size, uint64_t dynamic_size) {
  const uint64_t start = sizeof(struct head);
  return (struct head){
      .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                             EV_CURRENT},
                 .e_type = ET_DYN,
                 .e_machine = stub->like->machine_number,
                 .e_version = EV_CURRENT,
                 .e_phoff = offsetof(struct head, segments),
                 .e_flags = stub->like->machine_flags,
                 .e_ehsize = sizeof(Elf64_Ehdr),
                 .e_phentsize = sizeof(Elf64_Phdr),
                 .e_phnum = 3},
      .segments = {{PT_LOAD, PF_R | PF_W, 0, 0, 0, size, size, (uint64_t)sysconf(_SC_PAGESIZE)},
                   {PT_DYNAMIC, PF_R | PF_W, start, start, start, dynamic_size, dynamic_size, 8},
                   // Without this, the linker would make every stack executable.
                   {.p_type = PT_GNU_STACK, .p_flags = PF_R | PF_W}},
      .hash = {1, 1},
      .constructor = (uintptr_t)stub->constructor};
}

int stub_create(const struct stub *stub, struct arena *arena) {
  size_t entries = FIXED_ENTRIES + 1;
  size_t text_size = 3 + strlen(or_empty(stub->plugin)) + strlen(stub->run_path);
  for (const char *const *library = stub->libraries; *library; library++) {
    entries++;
    text_size += strlen(*library) + 1;
  }
  const size_t strings_at = sizeof(struct head) + entries * sizeof(Elf64_Dyn);
  const size_t size = strings_at + text_size;
  char *bytes = arena_new(arena, size, 1);
  if (!bytes) {
    return -1;
  }
  *(struct head *)bytes = make_head(stub, size, entries * sizeof(Elf64_Dyn));
  struct writer writer = {(Elf64_Dyn *)(bytes + sizeof(struct head)), bytes + strings_at, 1};
  if (stub->plugin) {
    add_string(&writer, DT_NEEDED, stub->plugin);
  }
  for (const char *const *library = stub->libraries; *library; library++) {
    add_string(&writer, DT_NEEDED, *library);
  }
  if (*stub->run_path) {
    add_string(&writer, stub->like->run_path_is_inherited ? DT_RPATH : DT_RUNPATH, stub->run_path);
  }
  add(&writer, DT_STRTAB, strings_at);
  add(&writer, DT_STRSZ, writer.strings_size);
  add(&writer, DT_SYMTAB, offsetof(struct head, no_symbol));
  add(&writer, DT_SYMENT, sizeof(Elf64_Sym));
  add(&writer, DT_HASH, offsetof(struct head, hash));
  add(&writer, DT_INIT_ARRAY, offsetof(struct head, constructor));
  add(&writer, DT_INIT_ARRAYSZ, sizeof(uint64_t));
  add(&writer, DT_FLAGS_1, DF_1_INITFIRST);
  return memory_file_of_bytes("tenon-stub", bytes, size);
}
