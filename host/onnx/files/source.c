// The bytes of a file or of the caller's memory, read at any offset.
#include "files/source.h"

#include "base/system_error.h"

#include <descriptor.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_PIPED_BYTES ((size_t)2 << 30)

enum { PIECE_BYTES = 256 << 10 };

void source_wrap(byte_source *source, const void *data, size_t bytes) {
  source->window = data;
  source->window_start = 0;
  source->window_end = bytes;
  source->size = bytes;
}

// A pipe's length is not known, so it is read in pieces, which are joined at its end.
typedef struct piece {
  struct piece *next;
  size_t used;
  uint8_t bytes[PIECE_BYTES];
} piece;

static tn_status join_pieces(byte_source *source, struct arena *arena, const piece *first,
                             size_t total) {
  uint8_t *data = ARENA_NEW(arena, uint8_t, total);
  TN_TRY(arena_status(arena));
  source_wrap(source, data, total);
  for (const piece *part = first; part; part = part->next) {
    data = mempcpy(data, part->bytes, part->used);
  }
  return TN_OK;
}

static tn_status read_pipe(byte_source *source, struct arena *arena) {
  piece *const first = ARENA_NEW(arena, piece, 1);
  TN_TRY(arena_status(arena));
  piece *last = first;
  for (size_t total = 0; total <= MAX_PIPED_BYTES;) {
    if (last->used == PIECE_BYTES) {
      last->next = ARENA_NEW(arena, piece, 1);
      TN_TRY(arena_status(arena));
      last = last->next;
    }
    const ssize_t got = TEMP_FAILURE_RETRY(
        read(source->descriptor, last->bytes + last->used, PIECE_BYTES - last->used));
    if (got < 0) {
      return error_from_errno();
    }
    if (got == 0) {
      return join_pieces(source, arena, first, total);
    }
    last->used += (size_t)got;
    total += (size_t)got;
  }
  return fail(TN_UNSUPPORTED, "a pipe may bring at most 2 GiB; use a file");
}

tn_status source_open(byte_source *source, const char *path, struct arena *arena) {
  source_wrap(source, NULL, 0);
  source->descriptor =
      descriptor_lift(open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | (arena ? 0 : O_NONBLOCK)));
  source->is_open = source->descriptor >= 0;
  struct stat about;
  if (!source->is_open || fstat(source->descriptor, &about) != 0) {
    return error_from_errno();
  }
  if (S_ISFIFO(about.st_mode) && arena) {
    return read_pipe(source, arena);
  }
  if (!S_ISREG(about.st_mode)) {
    return invalid("it is %s", S_ISDIR(about.st_mode) ? "a folder" : "not a regular file");
  }
  source->size = (uint64_t)about.st_size;
  return TN_OK;
}

void source_close(byte_source *source) {
  if (source->is_open) {
    close(source->descriptor);
  }
  source->is_open = false;
}

static tn_status read_file(const byte_source *source, uint64_t offset, uint8_t *target,
                           size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    const ssize_t got = TEMP_FAILURE_RETRY(
        pread(source->descriptor, target + done, bytes - done, (off_t)(offset + done)));
    if (got < 0) {
      return error_from_errno();
    }
    if (got == 0) {
      return fail(TN_IO_ERROR, "the file shrank while it was being read");
    }
    done += (size_t)got;
  }
  return TN_OK;
}

static tn_status move_window(byte_source *source, uint64_t offset) {
  const uint64_t rest = source->size - offset;
  const size_t bytes = rest < sizeof source->buffer ? (size_t)rest : sizeof source->buffer;
  source->window_end = 0;
  TN_TRY(read_file(source, offset, source->buffer, bytes));
  source->window = source->buffer;
  source->window_start = offset;
  source->window_end = offset + bytes;
  return TN_OK;
}

tn_status source_read(byte_source *source, uint64_t offset, void *target, size_t bytes) {
  if (offset > source->size || bytes > source->size - offset) {
    return invalid("the file is cut short: it ends at byte %" PRIu64, source->size);
  }
  if (bytes == 0) {
    return TN_OK;
  }
  if (offset < source->window_start || offset + bytes > source->window_end) {
    if (bytes >= sizeof source->buffer) {
      return read_file(source, offset, target, bytes);
    }
    TN_TRY(move_window(source, offset));
  }
  memcpy(target, source->window + (offset - source->window_start), bytes);
  return TN_OK;
}
