// A tiny shared object, made for one load, that has the dynamic linker do all the rest.
//
// A private copy has no folder, so its $ORIGIN leads nowhere. The stub needs the copy and the
// copy's libraries, and has its run path with the real folder spelled out. One dlopen of it
// therefore loads them as one dlopen of the plugin's file would. Its one constructor runs before
// all of theirs.
#ifndef LOADER_STUB_H
#define LOADER_STUB_H

#include "loader/elf_file.h"

struct stub {
  const struct elf_file *like; // gives the machine, and the kind of run path
  const char *plugin;          // optional
  const char *const *libraries;
  const char *run_path;
  void (*constructor)(void);
};

// A file in memory, or -1.
int stub_create(const struct stub *stub, struct arena *arena);

#endif
