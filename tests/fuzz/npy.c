// Fuzzes the reader of .npy arrays and ONNX tensors, and the writer of what it reads.
#include "fuzz.h"

#include <tenon/onnx.h>

// Stands in for the C library's, since waiting for the disk would take most of the time.
__attribute__((visibility("default"))) int fdatasync(int descriptor) {
  (void)descriptor;
  return 0;
}

static const uint8_t *values_of(tn_tensor *tensor) {
  void *values = NULL;
  CHECK(tn_tensor_describe(tensor)->flags & TN_VIEW_DENSE);
  CHECK(tn_tensor_map(tensor, TN_ACCESS_READ, &values) == TN_OK);
  return values;
}

static void check_scratch_holds(tn_context *context, tn_tensor *wanted) {
  tn_tensor *got = NULL;
  CHECK(tn_onnx_read_tensor(context, scratch_path(), &got) == TN_OK);
  const tn_view *a = tn_tensor_describe(wanted);
  const tn_view *b = tn_tensor_describe(got);
  CHECK(a->dtype == b->dtype && a->rank == b->rank);
  for (uint32_t axis = 0; axis < a->rank; axis++) {
    CHECK(a->shape[axis] == b->shape[axis]);
  }
  CHECK(a->count == 0 ||
        memcmp(values_of(wanted), values_of(got), a->count * TN_DTYPE_SIZE(a->dtype)) == 0);
}

static void check_booleans(tn_tensor *tensor) {
  const tn_view *view = tn_tensor_describe(tensor);
  const uint8_t *values = values_of(tensor);
  if (view->dtype == TN_BOOL) {
    for (int64_t i = 0; i < view->count; i++) {
      CHECK(values[i] <= 1);
    }
  }
}

// NumPy has no 8-bit floats or 4-bit integers, so those are refused, and go into ONNX's format.
// That refuses only an empty tensor, whose sizes may overflow there.
static bool write_back(tn_tensor *tensor) {
  const char *type = tn_dtype_name(tn_tensor_describe(tensor)->dtype);
  const bool is_narrow = strstr(type, "float8") || strstr(type, "int4");
  CHECK(tn_onnx_write_npy(tensor, scratch_path()) == (is_narrow ? TN_UNSUPPORTED : TN_OK));
  const bool is_written = !is_narrow || SUCCEEDS(tn_onnx_write_tensor(tensor, "x", scratch_path()));
  CHECK(is_written || (tn_tensor_describe(tensor)->count == 0 && strstr(type, "int4")));
  return is_written;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  tn_runtime *runtime = NULL;
  tn_context *context = begin_input(&runtime);
  tn_tensor *tensor = NULL;
  const bool is_read = SUCCEEDS(tn_onnx_read_tensor_memory(context, data, size, &tensor));
  CHECK(is_read == (tensor != NULL));
  if (is_read) {
    check_booleans(tensor);
    write_scratch(data, size);
    check_scratch_holds(context, tensor);
    if (write_back(tensor)) {
      check_scratch_holds(context, tensor);
    }
  }
  end_input();
  return 0;
}
