// Removes a folder with all that is in it.
#ifndef COMMON_TREES_H
#define COMMON_TREES_H

#include <ftw.h>
#include <stdio.h>

static inline int remove_entry(const char *path, const struct stat *status, int type,
                               struct FTW *walk) {
  (void)status, (void)type, (void)walk;
  return remove(path);
}

// As far as it can. No link is followed.
static inline void remove_folder(const char *path) {
  enum { OPEN_FOLDERS = 8 };
  (void)nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

#endif
