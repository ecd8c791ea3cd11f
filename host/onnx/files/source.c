// The bytes of a file or of the caller's memory, read at any offset.
#include "files/source.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PIPE_STEP = 64 << 10, MAX_PIPED_BYTES = INT32_MAX };

void source_wrap(byte_source *source, const void *data, size_t bytes) {
  source->window = data;
  source->window_start = 0;
  source->window_end = bytes;
  source->size = bytes;
}

static tn_status read_pipe(byte_source *source, arena *memory) {
  uint8_t *data = NULL;
  size_t capacity = 0;
  for (size_t used = 0; used <= MAX_PIPED_BYTES;) {
    data = arena_grow(memory, data, 1, used, used + PIPE_STEP, &capacity);
    const ssize_t got = TEMP_FAILURE_RETRY(read(source->descriptor, data + used, PIPE_STEP));
    if (got < 0) {
      return error_from_errno();
    }
    if (got == 0) {
      source_wrap(source, data, used);
      return TN_OK;
    }
    used += (size_t)got;
  }
  return FAIL(TN_UNSUPPORTED, "a pipe may bring at most 2 GiB; use a file");
}

tn_status source_open(byte_source *source, const char *path, arena *memory) {
  source_wrap(source, NULL, 0);
  source->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | (memory ? 0 : O_NONBLOCK));
  source->is_open = source->descriptor >= 0;
  struct stat about;
  if (!source->is_open || fstat(source->descriptor, &about) != 0) {
    return error_from_errno();
  }
  if (S_ISFIFO(about.st_mode) && memory) {
    return read_pipe(source, memory);
  }
  if (!S_ISREG(about.st_mode)) {
    return INVALID("it is %s", S_ISDIR(about.st_mode) ? "a folder" : "not a regular file");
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
      return FAIL(TN_IO_ERROR, "the file shrank while it was being read");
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
    return INVALID("the file is cut short: it ends at byte %" PRIu64, source->size);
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

bool source_has(byte_source *source, uint64_t offset, const char *text) {
  char found[32];
  const size_t length = strlen(text);
  return length <= sizeof found && offset + length <= source->size &&
         source_read(source, offset, found, length) == TN_OK && memcmp(found, text, length) == 0;
}

const char *source_guess_format(byte_source *source) {
  static const struct {
    uint64_t offset;
    const char *magic;
    const char *name;
  } formats[] = {
      {0, "PK\3\4", "a ZIP archive, such as a PyTorch checkpoint or a .npz file"},
      {0, "version https://git-lfs", "a Git LFS pointer: run 'git lfs pull'"},
      {0, "\x93NUMPY", "a NumPy array"},
      {0, "\x1f\x8b\x08", "compressed with gzip"},
      {0, "\177ELF", "a program or a library"},
      {0, "\x89PNG", "a PNG picture"},
      {0, "\xff\xd8\xff", "a JPEG picture"},
      {0, "\x89HDF", "an HDF5 file"},
      {0, "GGUF", "a GGUF model"},
      {0, "<!", "a web page"},
      {0, "<html", "a web page"},
      {0, "ir_version", "ONNX's text form"},
      {4, "TFL3", "a TensorFlow Lite model"},
      {4, "ORTM", "in ONNX Runtime's own format"},
      {8, "{\"", "a safetensors file"},
      {0, "{", "JSON, and only ONNX's binary form is read"},
  };
  for (size_t i = 0; i < COUNT(formats); i++) {
    if (source_has(source, formats[i].offset, formats[i].magic)) {
      return formats[i].name;
    }
  }
  return source->size == 0 ? "empty" : NULL;
}
