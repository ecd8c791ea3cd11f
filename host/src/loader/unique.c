// Changes the binding of unique symbols, in a copy of a plugin.
#include "loader/unique.h"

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
