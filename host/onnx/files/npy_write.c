// Writes .npy files, whole or not at all.
#include "files/npy.h"
#include "files/output.h"
#include "files/types.h"

#include <inttypes.h>
#include <string.h>
#include <tenon/onnx.h>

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

static tn_status write_array(output_file *file, tn_tensor *tensor, const char *path) {
  char header[MAX_HEADER];
  TN_TRY(output_open(file, path));
  output_write(file, header, format_header(tn_tensor_describe(tensor), header));
  return output_write_values(file, tensor, false);
}

static tn_status write_file(tn_tensor *tensor, const char *path) {
  const tn_dtype dtype = tn_tensor_describe(tensor)->dtype;
  if (!type_to_npy(dtype)) {
    return fail(TN_UNSUPPORTED, "NumPy has no type for %s: convert it with Cast",
                tn_dtype_name(dtype));
  }
  output_file file = {0};
  return output_finish(&file, output_close(&file, write_array(&file, tensor, path)));
}

tn_status tn_onnx_write_npy(tn_tensor *tensor, const char *path) {
  if (!tensor || !path) {
    return invalid("tn_onnx_write_npy needs a tensor and a path");
  }
  return prefix_failure(write_file(tensor, path), "cannot write %s", path);
}
