// Copies a plugin's file into memory, and maps that copy.
#include "loader/image.h"

#include "base/float_mode.h"
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

// Since Linux 6.3, a system may make such files unexecutable unless they ask.
#ifndef MFD_EXEC
#define MFD_EXEC 0x10U
#endif

#define LARGEST_PLUGIN ((off_t)4 << 30)

static tn_status identify(struct image *image, int descriptor) {
  if (fstat(descriptor, &image->identity) != 0 || !S_ISREG(image->identity.st_mode)) {
    return fail(TN_BAD_PLUGIN, "it is not a regular file");
  }
  return image->identity.st_size <= LARGEST_PLUGIN
             ? TN_OK
             : fail(TN_BAD_PLUGIN, "it is larger than the limit of 4 GiB");
}

static tn_status copy_from(struct image *image, int source) {
  char name[200];
  (void)snprintf(name, sizeof name, "%s", strrchr(image->real_path, '/') + 1);
  image->is_copy = true;
  image->descriptor = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING | MFD_EXEC);
  if (image->descriptor < 0 && errno == EINVAL) {
    image->descriptor = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
  }
  ssize_t sent = image->descriptor < 0 ? -1 : 1;
  for (off_t offset = 0; sent > 0 && offset <= LARGEST_PLUGIN;) {
    sent = sendfile(image->descriptor, source, &offset, 1 << 30);
  }
  if (sent != 0 ||
      fcntl(image->descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE) != 0) {
    return fail(
        TN_IO_ERROR,
        "cannot make a private copy of it (%s); the flag loader.private_copy turns that off",
        system_error());
  }
  return TN_OK;
}

tn_status image_open(struct image *image, struct arena *arena, const char *path, bool copy) {
  char real_path[PATH_MAX];
  *image = (struct image){.path = arena_string(arena, path), .real_path = "", .descriptor = -1};
  // Without blocking, in case it is a pipe.
  const int file =
      realpath(path, real_path) ? open(real_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
  if (file < 0) {
    return fail(errno == ENOENT ? TN_NOT_FOUND : TN_IO_ERROR, "%s", system_error());
  }
  image->descriptor = file;
  image->real_path = arena_string(arena, real_path);
  TN_TRY(arena_status(arena));
  TN_TRY(identify(image, file));
  if (copy) {
    const tn_status status = copy_from(image, file);
    (void)close(file);
    TN_TRY(status);
  }
  return elf_read(image->descriptor, arena, &image->file);
}

tn_status image_open_descriptor(struct image *image, struct arena *arena, int descriptor,
                                const char *path) {
  *image =
      (struct image){.path = arena_string(arena, path),
                     .real_path = arena_format(arena, "%s%s", strchr(path, '/') ? "" : "/", path),
                     .descriptor = -1};
  TN_TRY(arena_status(arena));
  TN_TRY(identify(image, descriptor));
  TN_TRY(copy_from(image, descriptor));
  return elf_read(image->descriptor, arena, &image->file);
}

static tn_status begin_like(struct image *image, struct arena *arena, const struct image *source) {
  *image = (struct image){.path = arena_string(arena, source->path),
                          .real_path = arena_string(arena, source->real_path),
                          .identity = source->identity,
                          .is_copy = true,
                          .descriptor = -1};
  return arena_status(arena);
}

// A copy of the copy: the dynamic linker would take the same file for the library that it has.
tn_status image_reopen(struct image *image, struct arena *arena, const struct image *source) {
  TN_TRY(begin_like(image, arena, source));
  TN_TRY(copy_from(image, source->descriptor));
  return elf_read(image->descriptor, arena, &image->file);
}

tn_status image_share(struct image *image, struct arena *arena, const struct image *source) {
  TN_TRY(begin_like(image, arena, source));
  image->descriptor = fcntl(source->descriptor, F_DUPFD_CLOEXEC, 0);
  return image->descriptor >= 0 ? TN_OK : fail(TN_IO_ERROR, "%s", system_error());
}

// The dynamic linker knows libraries by their paths, and a descriptor's number comes round again
// while old code may still be mapped. So each path also spells out the copy's inode, one bit to a
// component, in slashes and dots that lead nowhere else.
static tn_status unique_path(const struct image *image, char *path, size_t size) {
  char process[32];
  struct stat status;
  const ssize_t length = readlink("/proc/self", process, sizeof process);
  if (length <= 0 || fstat(image->descriptor, &status) != 0) {
    return fail(TN_IO_ERROR,
                "a private copy needs /proc; the flag loader.private_copy turns it off");
  }
  size_t used = (size_t)snprintf(path, size, "/proc/%.*s/fd/", (int)length, process);
  for (uint64_t bits = status.st_ino; bits != 0; bits >>= 1) {
    used += (size_t)snprintf(path + used, size - used, "%s", bits & 1 ? "./" : "/");
  }
  (void)snprintf(path + used, size - used, "%d", image->descriptor);
  return TN_OK;
}

tn_status image_dlopen(struct image *image, struct arena *arena, int mode, int depth) {
  char path[256];
  const tn_status status = libraries_open(image, arena, depth);
  image->lacks_library = status != TN_OK;
  TN_TRY(status);
  if (image->is_copy) {
    TN_TRY(unique_path(image, path, sizeof path));
  }
  const char *opened = image->is_copy ? path : image->real_path;
  image->handle = dlopen(opened, mode);
  if (!image->handle) {
    const char *message = or_empty(dlerror());
    const size_t length = strlen(opened);
    const bool names_it = strncmp(message, opened, length) == 0 && message[length] == ':';
    return fail(TN_BAD_PLUGIN, "%s", names_it ? message + length + 2 : message);
  }
  return TN_OK;
}

static tn_status map(struct image *image, struct arena *arena) {
  TN_TRY(image_dlopen(image, arena, RTLD_NOW | RTLD_LOCAL, 0));
  // The file itself is known to define it, and is searched before the libraries that it links.
  void *entry = *image->file.entry_version
                    ? dlvsym(image->handle, TN_ENTRY_SYMBOL, TN_ENTRY_VERSION)
                    : dlsym(image->handle, TN_ENTRY_SYMBOL);
  memcpy(&image->entry, &entry, sizeof entry);
  return entry ? TN_OK : fail(TN_BAD_PLUGIN, "it does not itself export " TN_ENTRY_SYMBOL);
}

tn_status image_map(struct image *image, tn_runtime *runtime) {
  struct arena arena = arena_make(&runtime->platform);
  const uint32_t mode = float_mode_get();
  const tn_status status = map(image, &arena);
  arena_free(&arena);
  if (float_mode_get() != mode) {
    float_mode_set(mode);
    log_message(runtime, TN_LOG_WARNING,
                "%s changed the floating-point mode as it loaded, which has been restored; link it "
                "without -ffast-math",
                image->path);
  }
  return status;
}

void image_close(struct image *image) {
  if (image->handle) {
    (void)dlclose(image->handle);
  }
  if (image->descriptor >= 0) {
    (void)close(image->descriptor);
  }
  image->handle = NULL;
  image->descriptor = -1;
}

bool have_same_bytes(int first, int second) {
  char left[4096];
  char right[sizeof left];
  ssize_t got = 1;
  for (off_t at = 0; got > 0; at += got) {
    got = pread(first, left, sizeof left, at);
    if (got < 0 || pread(second, right, sizeof right, at) != got ||
        memcmp(left, right, (size_t)got) != 0) {
      return false;
    }
  }
  return true;
}
