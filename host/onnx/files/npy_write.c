// Writes .npy files, whole or not at all.
#include "base/system_error.h"
#include "files/npy.h"
#include "files/types.h"

#include <draft.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <tenon/onnx.h>
#include <unistd.h>

enum { PREFIX_BYTES = 10, ALIGNMENT = 64, MAX_HEADER = 512 };

// Version 1.0, which has room for any shape of ours. Returns the length.
static size_t format_header(const tn_view *view, char text[MAX_HEADER]) {
  int length = PREFIX_BYTES;
  length += sprintf(text + length, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                    TN_DTYPE_SIZE(view->dtype) == 1 ? '|' : '<', type_to_npy(view->dtype));
  for (uint32_t i = 0; i < view->rank; i++) {
    length += sprintf(text + length, "%s%" PRId64, i ? ", " : "", view->shape[i]);
  }
  length += sprintf(text + length, "%s), }", view->rank == 1 ? "," : "");
  length += sprintf(text + length, "%*s\n", ALIGNMENT - 1 - length % ALIGNMENT, "");

  const uint16_t rest = (uint16_t)(length - PREFIX_BYTES);
  memcpy(text, NPY_MAGIC "\1", PREFIX_BYTES - sizeof rest); // its terminator is the minor version
  memcpy(text + PREFIX_BYTES - sizeof rest, &rest, sizeof rest);
  return (size_t)length;
}

static tn_status write_all(int descriptor, const char *data, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(descriptor, data + done, bytes - done));
    if (written < 0) {
      return error_from_errno();
    }
    done += (size_t)written;
  }
  return TN_OK;
}

static tn_status write_values(int descriptor, tn_tensor *tensor) {
  const tn_view *view = tn_tensor_describe(tensor);
  const size_t bytes = (size_t)view->count * TN_DTYPE_SIZE(view->dtype);
  void *data = NULL;
  if (view->flags & TN_VIEW_DENSE || bytes == 0) {
    TN_TRY(tn_tensor_map(tensor, TN_ACCESS_READ, &data));
    return write_all(descriptor, data, bytes);
  }
  data = malloc(bytes);
  if (!data) {
    return fail(TN_OUT_OF_MEMORY, "out of memory");
  }
  tn_status status = tn_tensor_read(tensor, data, bytes);
  status = status == TN_OK ? write_all(descriptor, data, bytes) : status;
  free(data);
  return status;
}

static tn_status write_array(int descriptor, tn_tensor *tensor) {
  char header[MAX_HEADER];
  TN_TRY(write_all(descriptor, header, format_header(tn_tensor_describe(tensor), header)));
  TN_TRY(write_values(descriptor, tensor));
  return fdatasync(descriptor) == 0 ? TN_OK : error_from_errno();
}

static tn_status write_file(tn_tensor *tensor, const char *path) {
  const tn_dtype dtype = tn_tensor_describe(tensor)->dtype;
  if (!type_to_npy(dtype)) {
    return fail(TN_UNSUPPORTED, "NumPy has no type for %s: convert it with Cast",
                tn_dtype_name(dtype));
  }
  struct stat about;
  if (stat(path, &about) == 0 && !S_ISREG(about.st_mode)) {
    return fail(TN_IO_ERROR, "it exists, and is not a regular file");
  }
  char draft[PATH_MAX];
  const int descriptor = draft_open(path, draft);
  if (descriptor < 0) {
    return error_from_errno();
  }
  tn_status status = write_array(descriptor, tensor);
  if (close(descriptor) != 0 && status == TN_OK) {
    status = error_from_errno();
  }
  if (!draft_finish(draft, path, status == TN_OK) && status == TN_OK) {
    status = error_from_errno();
  }
  return status;
}

tn_status tn_onnx_write_npy(tn_tensor *tensor, const char *path) {
  if (!tensor || !path) {
    return invalid("tn_onnx_write_npy needs a tensor and a path");
  }
  return prefix_failure(write_file(tensor, path), "cannot write %s", path);
}
