// Reads a shared object's note, libraries and symbols, without loading it and without trusting it.
#ifndef LOADER_ELF_FILE_H
#define LOADER_ELF_FILE_H

#include "base/platform.h"

// A symbol of which the dynamic linker lets the whole process have only one, as it does with the
// statics of C++'s inline functions. Both are offsets into the file.
struct unique_symbol {
  uint64_t symbol, name;
};

// All of it lies in the arena. No string is null, and each list ends with null.
struct elf_file {
  const char *machine;
  bool native;       // for this machine
  const char **note; // "key=value"; null if it has no note of ours
  const char **needed, **exports;
  const char *soname, *run_path, *glibc;
  const char *entry_version; // null if it does not define the entry symbol; "" if unversioned
  uint16_t machine_number;
  uint32_t machine_flags;
  bool run_path_is_inherited; // by its libraries: it is a DT_RPATH, and not a DT_RUNPATH
  bool opens_libraries;       // it may ask for its $ORIGIN while it runs
  uint64_t static_tls;        // bytes of initial-exec thread-local data
  struct unique_symbol *unique;
  size_t unique_count;
};

// TN_BAD_PLUGIN if it is no shared object, or is cut short or damaged.
tn_status elf_read(int descriptor, struct arena *arena, struct elf_file *file);

// The value of a key of the note, or "".
const char *note_value(const struct elf_file *file, const char *key);

// Whether this host can load it, by its note and symbols alone.
tn_status plugin_file_check(const struct elf_file *file);
// For a plugin that failed: if it is newer than this host, that may be why, so the message says so.
tn_status blame_newer_abi(const struct elf_file *file, tn_status status);

#endif
