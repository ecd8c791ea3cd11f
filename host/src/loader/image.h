// A plugin's file on its way into the process: opened, copied, probed and mapped.
#ifndef LOADER_IMAGE_H
#define LOADER_IMAGE_H

#include "loader/elf_file.h"

#include <sys/stat.h>

// Every check is made on the very bytes that are then mapped: with a private copy, on `descriptor`
// and never on the path. None of the plugin's code runs in this process before image_map.
struct image {
  const char *path;      // as it was named
  const char *real_path; // without links; its folder is $ORIGIN
  struct stat identity;  // of that file when it was opened
  struct elf_file file;
  int descriptor; // of the copy, or else of the file; -1 once closed
  bool is_copy;
  bool copies_libraries; // those under $ORIGIN, where they too may be overwritten
  bool lacks_library;    // why it could not be mapped
  void *handle;          // once mapped
  tn_entry_fn entry;
};

// Opens and parses it. With `copy`, all that follows is done to a sealed copy in memory, so the
// file may change meanwhile. Strings go to `arena`. Close the image even after a failure.
tn_status image_open(struct image *image, struct arena *arena, const char *path, bool copy);
// The same from an open file, which is always copied.
tn_status image_open_descriptor(struct image *image, struct arena *arena, int descriptor,
                                const char *path);
// The same from the copy that another image holds, whatever has become of its file.
tn_status image_reopen(struct image *image, struct arena *arena, const struct image *source);
// Keeps an unmapped image of the same bytes.
tn_status image_share(struct image *image, struct arena *arena, const struct image *source);

// Loads it in another process first, and starts those `backends`, which are named between spaces.
// Fails if that crashes or hangs.
tn_status image_probe(const struct image *image, const char *backends, int64_t timeout_ms);
// Runs its constructors, and finds its entry.
tn_status image_map(struct image *image, tn_runtime *runtime);
void image_close(struct image *image);

static inline bool same_file(const struct stat *a, const struct stat *b) {
  return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static inline bool same_contents(const struct stat *a, const struct stat *b) {
  return same_file(a, b) && a->st_size == b->st_size && a->st_mtim.tv_sec == b->st_mtim.tv_sec &&
         a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

bool have_same_bytes(int first, int second);

// Opens the libraries that it links, for good.
tn_status libraries_open(const struct image *image, struct arena *arena, int depth);
// Maps it with those, and with `mode` for dlopen.
tn_status image_dlopen(struct image *image, struct arena *arena, int mode, int depth);

#endif
