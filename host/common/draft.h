// Replaces a file wholly or not at all: a draft is written beside it, and then renamed over it.
//
// These functions fail as the system calls do, with -1 or false, and errno.
#ifndef COMMON_DRAFT_H
#define COMMON_DRAFT_H

#include <descriptor.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define DRAFT_ACL "system.posix_acl_access"

enum { DRAFT_NAMES = 1000, DRAFT_ACL_BYTES = 4096 };

// Lets nobody read a new file who could not read the one at `path`, if there is one.
static inline bool draft_keep_access(int descriptor, const char *path) {
  struct stat old;
  if (stat(path, &old) != 0) {
    return true;
  }
  const bool has_group =
      fchown(descriptor, old.st_uid, old.st_gid) == 0 || fchown(descriptor, -1, old.st_gid) == 0;
  char acl[DRAFT_ACL_BYTES];
  const ssize_t bytes = getxattr(path, DRAFT_ACL, acl, sizeof acl);
  if (has_group && bytes > 0) { // it sets the mode too
    return fsetxattr(descriptor, DRAFT_ACL, acl, (size_t)bytes, 0) == 0;
  }
  const bool had_acl = bytes > 0 || errno == ERANGE;
  (void)fremovexattr(descriptor, DRAFT_ACL); // one that the folder gave it
  // The group's bits mean something else for another group, or without the list that they masked.
  const mode_t mode = old.st_mode & (has_group && !had_acl ? 0777 : 0707);
  struct stat now;
  return (fstat(descriptor, &now) == 0 && (now.st_mode & 0777) == mode) ||
         fchmod(descriptor, mode) == 0;
}

// Ends a draft whose descriptor is closed: puts it in place if it is whole, and else removes it.
static inline bool draft_finish(const char *draft, const char *path, bool is_whole) {
  if (is_whole && rename(draft, path) == 0) {
    return true;
  }
  const int cause = errno;
  (void)unlink(draft);
  errno = cause;
  return false;
}

// mkstemp would ignore the umask.
static inline int draft_create(const char *path, char out_draft[PATH_MAX]) {
  const char *slash = strrchr(path, '/');
  const int folder = slash ? (int)(slash - path + 1) : 0;
  const mode_t mode = access(path, F_OK) == 0 ? 0600 : 0666;
  for (int i = 0; i < DRAFT_NAMES; i++) {
    if (snprintf(out_draft, PATH_MAX, "%.*s.tenon-%d-%d", folder, path, getpid(), i) >= PATH_MAX) {
      errno = ENAMETOOLONG;
      return -1;
    }
    const int descriptor =
        descriptor_lift(open(out_draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (descriptor >= 0 || errno != EEXIST) {
      return descriptor;
    }
  }
  return -1;
}

// Opens a new draft for `path`, and gives its name.
static inline int draft_open(const char *path, char out_draft[PATH_MAX]) {
  const int descriptor = draft_create(path, out_draft);
  if (descriptor < 0 || draft_keep_access(descriptor, path)) {
    return descriptor;
  }
  draft_finish(out_draft, path, false);
  (void)close(descriptor);
  return -1;
}

static inline bool draft_fill(FILE *stream, void (*write)(FILE *stream, const void *data),
                              const void *data) {
  write(stream, data);
  const bool is_written = !ferror(stream);
  return fclose(stream) == 0 && is_written;
}

static inline bool draft_replace(const char *path, void (*write)(FILE *stream, const void *data),
                                 const void *data) {
  char draft[PATH_MAX];
  const int descriptor = draft_open(path, draft);
  if (descriptor < 0) {
    return false;
  }
  FILE *stream = fdopen(descriptor, "w");
  if (!stream) {
    (void)close(descriptor);
  }
  return draft_finish(draft, path, stream && draft_fill(stream, write, data));
}

// Writes a text file. What a rename cannot or must not replace is written through: a pipe, a
// device, a link, a mount point, and a file in a folder that is closed to us.
static inline bool draft_write_text(const char *path, void (*write)(FILE *stream, const void *data),
                                    const void *data) {
  struct stat old;
  const bool exists = lstat(path, &old) == 0;
  if (!exists || S_ISREG(old.st_mode)) {
    if (draft_replace(path, write, data)) {
      return true;
    }
    if (!exists || (errno != EACCES && errno != EPERM && errno != EROFS && errno != EBUSY)) {
      return false;
    }
  }
  FILE *stream = fopen(path, "we");
  return stream && draft_fill(stream, write, data);
}

#endif
