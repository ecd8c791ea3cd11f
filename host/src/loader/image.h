// A plugin's file on its way into the process: opened, copied, probed and mapped.
#ifndef LOADER_IMAGE_H
#define LOADER_IMAGE_H

#include "loader/elf_file.h"

#include <sys/stat.h>

// Every check is made on `descriptor`, which has the very bytes that are then mapped. None of the
// plugin's code runs in this process before image_map (loader/mapping.h).
struct image {
  const char *path;      // as it was named
  const char *full_path; // the same, from the root. Its folder is $ORIGIN.
  const char *real_path; // without links. Libraries are looked for beside this too.
  struct stat identity;  // of that file when it was opened
  struct elf_file file;
  int descriptor;   // of the copy, or else of the file; -1 once closed
  bool is_copy;     // where the process may not make one, the mapping is detached from the file
  bool is_private;  // writing over the file must do no harm
  bool is_isolated; // it is never mapped here, but only in a worker

  struct mapping *mapping;
  struct kept_libraries *libraries; // that it links, which stay loaded as long as it is open
  tn_entry_fn entry;
};

#define NO_IMAGE ((struct image){.path = "", .full_path = "", .real_path = "", .descriptor = -1})

// Opens and parses it. If it `is_private`, all that follows is done to a sealed copy in memory, so
// the file may change meanwhile. Strings go to `arena`. Close the image even after a failure.
tn_status image_open(struct image *image, struct arena *arena, const char *path, bool is_private);
// The same from an open file, which is always private.
tn_status image_open_descriptor(struct image *image, struct arena *arena, int descriptor,
                                const char *path);
// The same from the bytes that another image holds, whatever has become of its file.
tn_status image_reopen(struct image *image, struct arena *arena, const struct image *source);
// Keeps an unmapped image of the same bytes, and its libraries.
tn_status image_share(struct image *image, struct arena *arena, const struct image *source);
// Gives up a copy that cannot be mapped, for the file itself. Fails if that has changed.
tn_status image_use_file(struct image *image);
// Once it has no mapping.
void image_close(struct image *image);

// Whether both are known to have the same bytes.
bool images_are_equal(const struct image *a, const struct image *b);

// Loads it in another process first, and starts those `backends`, which are named between spaces.
// TN_BAD_PLUGIN if that crashes or hangs, and TN_IO_ERROR if no process can be started.
tn_status image_probe(const struct image *image, const char *backends, int64_t timeout_ms);

static inline bool same_file(const struct stat *a, const struct stat *b) {
  return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static inline bool same_contents(const struct stat *a, const struct stat *b) {
  return same_file(a, b) && a->st_size == b->st_size && a->st_mtim.tv_sec == b->st_mtim.tv_sec &&
         a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

#endif
