// The bytes of a file or of the caller's memory, read at any offset.
//
// Files are read, never mapped: one that shrinks meanwhile gives an error and not a SIGBUS.
#ifndef ONNX_FILES_SOURCE_H
#define ONNX_FILES_SOURCE_H

#include <arena.h>

#include <stdbool.h>
#include <tenon/tenon.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files are read as they are stored");

typedef struct byte_source {
  bool is_open; // `descriptor` is
  int descriptor;
  uint64_t size;
  // The part that is in memory: all of it, or what `buffer` holds of a file.
  const uint8_t *window;
  uint64_t window_start;
  uint64_t window_end;
  uint8_t buffer[8192];
} byte_source;

// Opens a file into a zeroed or closed source. A pipe is read to its end, into `arena`; without
// that, only a regular file is taken. Close the source even after a failure.
tn_status source_open(byte_source *source, const char *path, struct arena *arena);
void source_wrap(byte_source *source, const void *data, size_t bytes);
void source_close(byte_source *source);

tn_status source_read(byte_source *source, uint64_t offset, void *target, size_t bytes);

#define LFS_POINTER_START "version https://git-lfs"
#define LFS_POINTER_ADVICE "a Git LFS pointer: run 'git lfs pull'"

bool source_has(byte_source *source, uint64_t offset, const char *text);

// What a file of another well-known format is, such as "a ZIP archive"; else null.
const char *source_guess_format(byte_source *source);

#endif
