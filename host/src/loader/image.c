// Opens a plugin's file, and copies it into memory.
#include "loader/image.h"

#include "loader/folder.h"
#include "loader/kept.h"
#include "loader/memory_file.h"

#include <descriptor.h>
#include <limits.h>
#include <stdlib.h>

#define LARGEST_PLUGIN ((off_t)4 << 30)

// Takes over the descriptor of the file, or -1 with errno set.
static tn_status take(struct image *image, struct arena *arena, int file) {
  image->descriptor = file;
  if (file < 0) {
    return fail(errno == ENOENT ? TN_NOT_FOUND : TN_IO_ERROR, "%s", system_error());
  }
  TN_TRY(arena_status(arena));
  struct stat status;
  if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode)) {
    return fail(TN_BAD_PLUGIN, "it is not a regular file");
  }
  if (status.st_size > LARGEST_PLUGIN) {
    return fail(TN_BAD_PLUGIN, "it is larger than the limit of 4 GiB");
  }
  image->identity = status;
  int copy = image->is_private ? memory_file_of_file(strrchr(image->real_path, '/') + 1, file) : -1;
  image->is_copy = copy >= 0 && memory_file_seal(copy);
  if (image->is_copy) {
    image->descriptor = copy;
    copy = file;
  }
  descriptor_close(&copy);
  return elf_read(image->descriptor, arena, &image->file);
}

static void begin(struct image *image, struct arena *arena, const char *path, bool is_private) {
  char resolved[PATH_MAX];
  *image = NO_IMAGE;
  image->is_private = is_private;
  image->path = arena_string(arena, path);
  image->full_path = arena_string(arena, path_from_root(path, resolved) ? resolved : "/");
  image->real_path = realpath(path, resolved) ? arena_string(arena, resolved) : image->full_path;
}

tn_status image_open(struct image *image, struct arena *arena, const char *path, bool is_private) {
  begin(image, arena, path, is_private);
  // Without blocking, in case it is a pipe.
  return take(image, arena, descriptor_lift(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)));
}

tn_status image_open_descriptor(struct image *image, struct arena *arena, int descriptor,
                                const char *path) {
  begin(image, arena, path, true);
  return take(image, arena, descriptor_copy(descriptor));
}

static void begin_like(struct image *image, struct arena *arena, const struct image *source) {
  *image = (struct image){.path = arena_string(arena, source->path),
                          .full_path = arena_string(arena, source->full_path),
                          .real_path = arena_string(arena, source->real_path),
                          .identity = source->identity,
                          .descriptor = -1,
                          .is_copy = source->is_copy,
                          .is_private = true,
                          .is_isolated = source->is_isolated,
                          .libraries = libraries_retain(source->libraries)};
}

static bool is_intact(const struct image *image) {
  struct stat now;
  return image->is_copy ||
         (fstat(image->descriptor, &now) == 0 && same_contents(&now, &image->identity));
}

// A copy of the copy: the dynamic linker would take the same file for the library that it has.
tn_status image_reopen(struct image *image, struct arena *arena, const struct image *source) {
  begin_like(image, arena, source);
  if (!is_intact(source)) {
    return fail(TN_WRONG_STATE, "its file has been written over, and no copy of it could be made");
  }
  const tn_status status = take(image, arena, descriptor_copy(source->descriptor));
  image->identity = source->identity;
  return status;
}

tn_status image_share(struct image *image, struct arena *arena, const struct image *source) {
  begin_like(image, arena, source);
  TN_TRY(arena_status(arena));
  image->descriptor = descriptor_copy(source->descriptor);
  return image->descriptor >= 0 ? TN_OK : fail(TN_IO_ERROR, "%s", system_error());
}

tn_status image_use_file(struct image *image) {
  struct stat now;
  int file = descriptor_lift(open(image->real_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (fstat(file, &now) != 0 || !same_contents(&now, &image->identity)) {
    descriptor_close(&file);
    return fail(TN_IO_ERROR,
                "this process can load it only from its file, which has changed or gone");
  }
  descriptor_close(&image->descriptor);
  image->descriptor = file;
  image->is_copy = false;
  return TN_OK;
}

void image_close(struct image *image) {
  assert(!image->mapping);
  libraries_release(image->libraries);
  image->libraries = NULL;
  descriptor_close(&image->descriptor);
}

bool images_are_equal(const struct image *a, const struct image *b) {
  return a->descriptor >= 0 && b->descriptor >= 0 && a->identity.st_size == b->identity.st_size &&
         is_intact(a) && is_intact(b) && have_same_bytes(a->descriptor, b->descriptor);
}
