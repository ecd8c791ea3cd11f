// Parses a shared object by its program headers, as the dynamic linker does, so that stripping
// changes nothing.
#include "loader/elf_file.h"

#include "loader/machine.h"

#include <elf.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum {
  MOST_SEGMENTS = 256,
  MOST_ENTRIES = 4096, // of the dynamic section, and of each table of versions
  MOST_LISTED_EXPORTS = 1024,
  MOST_ENTRY_SYMBOLS = 64,
  LONGEST_NOTE = 1 << 16,
  LONGEST_RUN_PATH = 1 << 16,
  LONGEST_VERSION = 64,
  VERSION_INDEX = 0x7fff
};

struct parser {
  const unsigned char *bytes;
  size_t size;
  size_t strings_end; // after the last NUL, so that every string before it has an end
  struct arena *arena;
  struct elf_file *file;
  Elf64_Ehdr header;
  bool damaged; // some read left the file
  // File offsets, or 0.
  uint64_t dynamic, strings, symbols, hash, gnu_hash, versions, definitions, requirements;
  uint64_t relocations;
  uint64_t relocation_bytes, tls_bytes;
  size_t unique_capacity;
};

// Zeroes what lies outside the file, so that a walk of it ends by itself.
static void fetch(struct parser *parser, uint64_t offset, void *target, size_t size) {
  if (offset <= parser->size && size <= parser->size - offset) {
    memcpy(target, parser->bytes + offset, size);
  } else {
    memset(target, 0, size);
    parser->damaged = true;
  }
}

static uint32_t word_at(struct parser *parser, uint64_t offset) {
  uint32_t word = 0;
  fetch(parser, offset, &word, sizeof word);
  return word;
}

static const char *string_at(struct parser *parser, uint64_t index) {
  const uint64_t offset = parser->strings + index;
  if (offset >= parser->strings_end) {
    parser->damaged = true;
    return "";
  }
  return (const char *)parser->bytes + offset;
}

// Names are cut short, so that a damaged table cannot multiply one long string.
static const char *keep(struct parser *parser, const char *text) {
  return arena_format(parser->arena, "%.*s", ERROR_SIZE / 2, text);
}

static Elf64_Phdr segment_at(struct parser *parser, size_t index) {
  Elf64_Phdr segment;
  fetch(parser, parser->header.e_phoff + index * sizeof segment, &segment, sizeof segment);
  return segment;
}

static uint64_t offset_of(struct parser *parser, uint64_t address) {
  for (size_t i = 0; i < parser->header.e_phnum; i++) {
    const Elf64_Phdr segment = segment_at(parser, i);
    if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz) {
      return segment.p_offset + (address - segment.p_vaddr);
    }
  }
  parser->damaged = true;
  return 0;
}

static tn_status read_description(struct parser *parser, const unsigned char *bytes, size_t size) {
  if (size > LONGEST_NOTE) {
    return fail(TN_BAD_PLUGIN, "its note has %zu bytes, and the limit is %d", size, LONGEST_NOTE);
  }
  char *text = ARENA_NEW(parser->arena, char, size + 1);
  const char **note = parser->file->note = ARENA_NEW(parser->arena, const char *, size / 2 + 2);
  TN_TRY(arena_status(parser->arena));
  memcpy(text, bytes, size);
  for (size_t at = 0; at < size; at += strlen(text + at) + 1) {
    if (text[at]) {
      *note++ = text + at;
    }
  }
  return TN_OK;
}

// The segment is known to lie in the file.
static tn_status read_notes(struct parser *parser, const Elf64_Phdr *segment) {
  const uint64_t alignment = segment->p_align == 8 ? 8 : 4;
  const unsigned char *notes = parser->bytes + segment->p_offset;
  for (uint64_t at = 0; at + sizeof(Elf64_Nhdr) <= segment->p_filesz && !parser->file->note;) {
    Elf64_Nhdr note;
    memcpy(&note, notes + at, sizeof note);
    const uint64_t description = round_up(at + sizeof note + note.n_namesz, alignment);
    if (description + note.n_descsz > segment->p_filesz) {
      break;
    }
    if (note.n_type == TN_NOTE_TYPE && note.n_namesz == sizeof TN_NOTE_OWNER &&
        memcmp(notes + at + sizeof note, TN_NOTE_OWNER, sizeof TN_NOTE_OWNER) == 0) {
      TN_TRY(read_description(parser, notes + description, note.n_descsz));
    }
    at = round_up(description + note.n_descsz, alignment);
  }
  return TN_OK;
}

static tn_status read_segments(struct parser *parser) {
  const Elf64_Ehdr *header = &parser->header;
  if (header->e_phnum > MOST_SEGMENTS) {
    return fail(TN_BAD_PLUGIN, "it has more segments than the limit of %d", MOST_SEGMENTS);
  }
  // The section table comes last, so it shows a cut that spares every segment.
  uint64_t end = header->e_shoff + (uint64_t)header->e_shnum * header->e_shentsize;
  for (size_t i = 0; i < header->e_phnum; i++) {
    const Elf64_Phdr segment = segment_at(parser, i);
    uint64_t segment_end = 0;
    if (__builtin_add_overflow(segment.p_offset, segment.p_filesz, &segment_end)) {
      segment_end = UINT64_MAX;
    }
    end = segment.p_filesz != 0 && segment_end > end ? segment_end : end;
    if (segment.p_type == PT_NOTE && segment_end <= parser->size) {
      TN_TRY(read_notes(parser, &segment));
    }
    parser->tls_bytes = segment.p_type == PT_TLS ? segment.p_memsz : parser->tls_bytes;
    parser->dynamic = segment.p_type == PT_DYNAMIC ? segment.p_offset : parser->dynamic;
  }
  if (end > parser->size || parser->damaged) {
    return fail(TN_BAD_PLUGIN, "it is cut short: it ends after %zu bytes", parser->size);
  }
  return TN_OK;
}

static bool entry_at(struct parser *parser, size_t index, Elf64_Dyn *entry) {
  fetch(parser, parser->dynamic + index * sizeof *entry, entry, sizeof *entry);
  return parser->dynamic != 0 && entry->d_tag != DT_NULL;
}

static tn_status read_dynamic(struct parser *parser) {
  const struct {
    int64_t tag;
    uint64_t *offset;
  } tables[] = {{DT_STRTAB, &parser->strings},      {DT_SYMTAB, &parser->symbols},
                {DT_HASH, &parser->hash},           {DT_GNU_HASH, &parser->gnu_hash},
                {DT_VERSYM, &parser->versions},     {DT_VERDEF, &parser->definitions},
                {DT_VERNEED, &parser->requirements}};
  struct elf_file *file = parser->file;
  Elf64_Dyn entry;
  size_t count = 0;
  for (; entry_at(parser, count, &entry); count++) {
    if (count == MOST_ENTRIES) {
      return fail(TN_BAD_PLUGIN, "its dynamic section has more entries than the limit of %d",
                  MOST_ENTRIES);
    }
    for (size_t i = 0; i < COUNT(tables); i++) {
      if (tables[i].tag == entry.d_tag) {
        *tables[i].offset = offset_of(parser, entry.d_un.d_ptr);
      }
    }
  }
  const char **needed = file->needed = ARENA_NEW(parser->arena, const char *, count + 1);
  TN_TRY(arena_status(parser->arena));
  const char *run_path = "";
  uint64_t relocations = 0;
  for (size_t i = 0; i < count && entry_at(parser, i, &entry); i++) {
    if (entry.d_tag == DT_NEEDED) {
      *needed++ = keep(parser, string_at(parser, entry.d_un.d_val));
    } else if (entry.d_tag == DT_SONAME) {
      file->soname = keep(parser, string_at(parser, entry.d_un.d_val));
    } else if (entry.d_tag == DT_RUNPATH || (entry.d_tag == DT_RPATH && !*run_path)) {
      run_path = string_at(parser, entry.d_un.d_val);
      file->run_path_is_inherited = entry.d_tag == DT_RPATH;
    } else if (entry.d_tag == DT_RELA) {
      relocations = entry.d_un.d_ptr;
    } else if (entry.d_tag == DT_RELASZ) {
      parser->relocation_bytes = entry.d_un.d_val;
    }
  }
  file->run_path = arena_format(parser->arena, "%.*s", LONGEST_RUN_PATH, run_path);
  parser->relocations = parser->relocation_bytes ? offset_of(parser, relocations) : 0;
  return TN_OK;
}

// Not every linker sets DF_STATIC_TLS, so the relocations tell.
static void read_static_tls(struct parser *parser) {
  if (parser->tls_bytes == 0) {
    return;
  }
  for (uint64_t at = 0; at < parser->relocation_bytes && !parser->damaged;
       at += sizeof(Elf64_Rela)) {
    Elf64_Rela relocation;
    Elf64_Sym symbol;
    fetch(parser, parser->relocations + at, &relocation, sizeof relocation);
    if (ELF64_R_TYPE(relocation.r_info) != STATIC_TLS_RELOCATION) {
      continue;
    }
    const uint64_t index = ELF64_R_SYM(relocation.r_info);
    fetch(parser, parser->symbols + index * sizeof symbol, &symbol, sizeof symbol);
    if (index == 0 || symbol.st_shndx != SHN_UNDEF) {
      parser->file->static_tls = parser->tls_bytes;
    }
  }
}

// Only a hash table says how many symbols there are. GNU's does by the end of its last chain.
static uint64_t count_symbols(struct parser *parser) {
  if (parser->hash != 0 || parser->gnu_hash == 0) {
    return parser->hash ? word_at(parser, parser->hash + 4) : 0;
  }
  const uint32_t bucket_count = word_at(parser, parser->gnu_hash);
  const uint32_t first = word_at(parser, parser->gnu_hash + 4);
  const uint64_t buckets =
      parser->gnu_hash + 16 + 8 * (uint64_t)word_at(parser, parser->gnu_hash + 8);
  uint64_t last = 0;
  for (uint64_t i = 0; i < bucket_count && !parser->damaged; i++) {
    const uint32_t start = word_at(parser, buckets + 4 * i);
    last = start > last ? start : last;
  }
  if (last < first) {
    return first;
  }
  while (!(word_at(parser, buckets + 4 * (bucket_count + last - first)) & 1) && !parser->damaged) {
    last++;
  }
  return last + 1;
}

static const char *version_of(struct parser *parser, uint64_t symbol) {
  uint16_t index = 0;
  if (parser->versions != 0) {
    fetch(parser, parser->versions + 2 * symbol, &index, sizeof index);
  }
  index &= VERSION_INDEX;
  if (index <= VER_NDX_GLOBAL) {
    return "";
  }
  uint64_t at = parser->definitions;
  for (size_t i = 0; at != 0 && i < MOST_ENTRIES; i++) {
    Elf64_Verdef definition;
    fetch(parser, at, &definition, sizeof definition);
    if (definition.vd_ndx == index) {
      return string_at(parser, word_at(parser, at + definition.vd_aux));
    }
    at = definition.vd_next ? at + definition.vd_next : 0;
  }
  return "";
}

static void note_unique(struct parser *parser, struct unique_symbol symbol) {
  struct elf_file *file = parser->file;
  file->unique = arena_grow(parser->arena, file->unique, sizeof symbol, file->unique_count,
                            file->unique_count + 1, &parser->unique_capacity);
  parser->damaged |= !file->unique;
  if (file->unique) {
    file->unique[file->unique_count++] = symbol;
  }
}

static void read_symbols(struct parser *parser) {
  struct elf_file *file = parser->file;
  const uint64_t count = parser->symbols ? count_symbols(parser) : 0;
  const char **exports = file->exports =
      ARENA_NEW(parser->arena, const char *, MOST_LISTED_EXPORTS + 1);
  if (!exports) {
    return;
  }
  size_t entries = 0;
  for (uint64_t i = 1; i < count && !parser->damaged; i++) {
    Elf64_Sym symbol;
    fetch(parser, parser->symbols + i * sizeof symbol, &symbol, sizeof symbol);
    const char *name = string_at(parser, symbol.st_name);
    file->opens_libraries |= symbol.st_shndx == SHN_UNDEF && strncmp(name, "dl", 2) == 0;
    // An absolute symbol is only the name of a version.
    if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS ||
        ELF64_ST_BIND(symbol.st_info) == STB_LOCAL) {
      continue;
    }
    if (ELF64_ST_BIND(symbol.st_info) == STB_GNU_UNIQUE) {
      note_unique(parser, (struct unique_symbol){parser->symbols + i * sizeof symbol,
                                                 parser->strings + symbol.st_name});
    }
    if (exports < file->exports + MOST_LISTED_EXPORTS) {
      *exports++ = keep(parser, name);
    }
    // It may have an entry for each of several versions.
    if (strcmp(name, TN_ENTRY_SYMBOL) == 0 &&
        (!file->entry_version || strcmp(file->entry_version, TN_ENTRY_VERSION) != 0)) {
      file->entry_version = keep(parser, version_of(parser, i));
      parser->damaged |= ++entries > MOST_ENTRY_SYMBOLS;
    }
  }
}

static void read_glibc(struct parser *parser) {
  static const char prefix[] = "GLIBC_2.";
  const char *newest = "";
  size_t budget = MOST_ENTRIES;
  for (uint64_t at = parser->requirements; at != 0 && budget != 0; budget -= budget != 0) {
    Elf64_Verneed library;
    fetch(parser, at, &library, sizeof library);
    uint64_t next = at + library.vn_aux;
    for (size_t i = 0; i < library.vn_cnt && budget != 0; i++, budget--) {
      Elf64_Vernaux version;
      fetch(parser, next, &version, sizeof version);
      const char *name = string_at(parser, version.vna_name);
      if (strncmp(name, prefix, sizeof prefix - 1) == 0 &&
          strnlen(name, LONGEST_VERSION) < LONGEST_VERSION && strverscmp(name, newest) > 0) {
        newest = name;
      }
      next += version.vna_next;
    }
    at = library.vn_next ? at + library.vn_next : 0;
  }
  parser->file->glibc = keep(parser, *newest ? newest + strlen("GLIBC_") : "");
}

static const char *machine_name(uint16_t machine) {
  static const struct {
    uint16_t number;
    const char *name;
  } machines[] = {{EM_X86_64, "x86-64"}, {EM_AARCH64, "aarch64"}, {EM_386, "i386"}, {EM_ARM, "arm"},
                  {EM_RISCV, "riscv"},   {EM_PPC64, "ppc64"},     {EM_S390, "s390"}};
  for (size_t i = 0; i < COUNT(machines); i++) {
    if (machines[i].number == machine) {
      return machines[i].name;
    }
  }
  return "an unknown machine";
}

static tn_status elf_parse(const unsigned char *bytes, size_t size, struct arena *arena,
                           struct elf_file *file) {
  struct parser parser = {.bytes = bytes, .size = size, .arena = arena, .file = file};
  *file = (struct elf_file){.soname = "", .run_path = "", .glibc = ""};
  if (size != 0 && memcmp(bytes, ELFMAG, size < SELFMAG ? size : SELFMAG) != 0) {
    return fail(TN_BAD_PLUGIN, "it is not a shared object");
  }
  fetch(&parser, 0, &parser.header, sizeof parser.header);
  if (parser.damaged) {
    return fail(TN_BAD_PLUGIN, "it is cut short: it ends after %zu bytes", size);
  }
  file->machine = machine_name(parser.header.e_machine);
  file->machine_number = parser.header.e_machine;
  file->machine_flags = parser.header.e_flags;
  file->native = parser.header.e_machine == THIS_MACHINE;
  if (bytes[EI_CLASS] != ELFCLASS64 || bytes[EI_DATA] != ELFDATA2LSB) {
    return fail(TN_BAD_PLUGIN, "it is for another architecture: %s, 32-bit or big-endian",
                file->machine);
  }
  if (parser.header.e_type != ET_DYN || parser.header.e_phentsize != sizeof(Elf64_Phdr)) {
    return fail(TN_BAD_PLUGIN, "it is not a shared object");
  }
  TN_TRY(read_segments(&parser));
  const unsigned char *last_nul = memrchr(bytes, 0, size);
  parser.strings_end = last_nul ? (size_t)(last_nul - bytes) + 1 : 0;
  TN_TRY(read_dynamic(&parser));
  read_symbols(&parser);
  read_glibc(&parser);
  read_static_tls(&parser);
  TN_TRY(arena_status(arena));
  return parser.damaged ? fail(TN_BAD_PLUGIN, "its dynamic tables are damaged") : TN_OK;
}

tn_status elf_read(int descriptor, struct arena *arena, struct elf_file *file) {
  struct stat status;
  if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) {
    return fail(TN_BAD_PLUGIN, "it is not a regular file");
  }
  const size_t size = (size_t)status.st_size;
  void *bytes = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0) : NULL;
  if (bytes == MAP_FAILED) {
    return fail(TN_IO_ERROR, "it cannot be read: %s", system_error());
  }
  const tn_status parsed = elf_parse(bytes, size, arena, file);
  if (bytes) {
    (void)munmap(bytes, size);
  }
  return parsed;
}

const char *note_value(const struct elf_file *file, const char *key) {
  if (!file->note) {
    return "";
  }
  const size_t length = strlen(key);
  for (const char **entry = file->note; *entry; entry++) {
    if (strncmp(*entry, key, length) == 0 && (*entry)[length] == '=') {
      return *entry + length + 1;
    }
  }
  return "";
}
