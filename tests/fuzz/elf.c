// Fuzzes the reader of plugin files and their notes. No input is ever loaded.
#include "fuzz.h"

#include <sys/types.h>
#include <unistd.h>

// libtenon maps the file, and the sanitizer does not see a read past the end of a mapping. So
// these two stand in for the C library's, and give it a block of the heap.
__attribute__((visibility("default"))) void *mmap(void *address, size_t bytes, int protection,
                                                  int flags, int descriptor, off_t offset) {
  (void)address, (void)protection, (void)flags;
  void *copy = malloc(bytes);
  CHECK(copy && pread(descriptor, copy, bytes, offset) == (ssize_t)bytes);
  return copy;
}

__attribute__((visibility("default"))) int munmap(void *address, size_t bytes) {
  (void)bytes;
  free(address);
  return 0;
}

// Every string that is reported comes from the file.
static void check_texts(const char *const *texts, const uint8_t *data, size_t size) {
  CHECK(texts);
  for (; *texts; texts++) {
    CHECK(memmem(data, size, *texts, strlen(*texts)));
  }
}

static void check_info(const tn_file_info *info, const uint8_t *data, size_t size) {
  CHECK(info->name && info->machine && info->problem);
  check_texts((const char *[]){info->name, info->version, info->abi, info->needs_abi, info->cpu,
                               info->entry_version, info->run_path, info->glibc, NULL},
              data, size);
  check_texts(info->note, data, size);
  check_texts(info->needed, data, size);
  check_texts(info->exports, data, size);
  if (!*info->problem) {
    CHECK(*info->name && !strpbrk(info->name, "/. \n"));
    // A file may be built with newer headers, and still have an entry for this host.
    CHECK(strtoul(*info->needs_abi ? info->needs_abi : info->abi, NULL, 10) == TN_ABI_MAJOR);
    CHECK(!*info->entry_version || strcmp(info->entry_version, TN_ENTRY_VERSION) == 0);
  }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  tn_list *list = NULL;
  write_scratch(data, size);
  if (SUCCEEDS(tn_plugin_inspect(scratch_path(), &list))) {
    CHECK(tn_list_count(list) == 1);
    check_info(tn_list_at(list, 0), data, size);
  } else {
    CHECK(!list && strstr(tn_last_error(), scratch_path()));
  }
  tn_list_release(list);
  return 0;
}
