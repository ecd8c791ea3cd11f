// A file that is being written, and that appears whole or not at all.
#include "files/output.h"

#include "base/system_error.h"

#include <draft.h>

enum { GATHERED_BYTES = 8192 };

tn_status output_open(output_file *file, const char *path) {
  struct stat about;
  if (stat(path, &about) == 0 && !S_ISREG(about.st_mode)) {
    return fail(TN_IO_ERROR, "it exists, and is not a regular file");
  }
  const int descriptor = draft_open(path, file->draft);
  if (descriptor < 0) {
    return error_from_errno();
  }
  file->path = path;
  file->stream = fdopen(descriptor, "w");
  if (!file->stream) {
    (void)close(descriptor);
    return out_of_memory();
  }
  return TN_OK;
}

void output_write(output_file *file, const void *data, size_t bytes) {
  if (!file->error && bytes > 0 && fwrite(data, 1, bytes, file->stream) != bytes) {
    file->error = errno;
  }
  file->size += bytes;
}

// Collects scattered values, since a write for each would be slow.
typedef struct gatherer {
  output_file *file;
  size_t nibbles; // in use
  uint8_t bytes[GATHERED_BYTES];
} gatherer;

static void flush(gatherer *into) {
  output_write(into->file, into->bytes, (into->nibbles + 1) / 2);
  into->nibbles = 0;
}

static void gather_nibble(gatherer *into, uint8_t nibble) {
  uint8_t *byte = &into->bytes[into->nibbles / 2];
  *byte = into->nibbles % 2 == 0 ? nibble : (uint8_t)(*byte | nibble << 4);
  if (++into->nibbles == 2 * sizeof into->bytes) {
    flush(into);
  }
}

static void gather_odd_row(gatherer *into, const uint8_t *row, int64_t pairs, int64_t stride) {
  for (int64_t i = 0; i < 2 * pairs - 1; i++) {
    gather_nibble(into, row[i / 2 * stride] >> (i % 2 * 4) & 15);
  }
}

static void gather_row(gatherer *into, const uint8_t *row, int64_t length, int64_t stride,
                       size_t size) {
  if (stride == 1) {
    output_write(into->file, row, (size_t)length * size);
    return;
  }
  for (int64_t i = 0; i < length; i++) {
    if (into->nibbles / 2 + size > sizeof into->bytes) {
      flush(into);
    }
    memcpy(into->bytes + into->nibbles / 2, row + i * stride * (int64_t)size, size);
    into->nibbles += 2 * size;
  }
}

// In elements.
static int64_t row_offset(const tn_view *view, int64_t row) {
  int64_t offset = 0;
  for (uint32_t axis = view->rank - 1; axis-- > 0;) {
    offset += row % view->shape[axis] * view->strides[axis];
    row /= view->shape[axis];
  }
  return offset;
}

static void write_rows(output_file *file, const tn_view *view, const uint8_t *data,
                       bool has_odd_rows) {
  const size_t size = TN_DTYPE_SIZE(view->dtype);
  const int64_t length = view->shape[view->rank - 1];
  const int64_t stride = view->strides[view->rank - 1];
  gatherer into = {.file = file};
  for (int64_t i = 0; i < view->count / length && !file->error; i++) {
    const uint8_t *row = data + row_offset(view, i) * (int64_t)size;
    if (has_odd_rows) {
      gather_odd_row(&into, row, length, stride);
    } else {
      gather_row(&into, row, length, stride, size);
    }
  }
  flush(&into);
}

uint64_t output_values_size(const tn_view *view, bool has_odd_rows) {
  const uint64_t count = (uint64_t)view->count;
  if (!has_odd_rows || view->rank == 0 || count == 0) {
    return count * TN_DTYPE_SIZE(view->dtype);
  }
  return count - count / (uint64_t)view->shape[view->rank - 1] / 2;
}

tn_status output_write_values(output_file *file, tn_tensor *tensor, bool has_odd_rows) {
  const tn_view *view = tn_tensor_describe(tensor);
  void *data = NULL;
  TN_TRY(tn_tensor_map(tensor, TN_ACCESS_READ, &data));
  if (view->count == 0 || view->rank == 0 || (view->flags & TN_VIEW_DENSE && !has_odd_rows)) {
    output_write(file, data, output_values_size(view, false));
  } else {
    write_rows(file, view, data, has_odd_rows);
  }
  return TN_OK;
}

tn_status output_close(output_file *file, tn_status status) {
  if (!file->stream) {
    return status;
  }
  const bool is_wanted = status == TN_OK && !file->error;
  if (is_wanted && (fflush(file->stream) != 0 || fdatasync(fileno(file->stream)) != 0)) {
    file->error = errno;
  }
  if (fclose(file->stream) != 0 && !file->error) {
    file->error = errno;
  }
  file->stream = NULL;
  errno = file->error;
  return status == TN_OK && file->error ? error_from_errno() : status;
}

tn_status output_finish(output_file *file, tn_status status) {
  if (file->path && !draft_finish(file->draft, file->path, status == TN_OK) && status == TN_OK) {
    return error_from_errno();
  }
  return status;
}
