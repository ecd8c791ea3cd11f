// Reads a tensor from a file or from memory, in whichever format it is.
#include "files/npy.h"
#include "files/stored.h"

#include <tenon/onnx.h>

#define NEITHER "it is neither a .npy array nor an ONNX tensor"

static tn_status read_message(onnx_reader *reader, tn_tensor **out_tensor) {
  void *message = NULL;
  const tn_status status =
      skeleton_parse(&reader->arena, &reader->source, &onnx__tensor_proto__descriptor, &message);
  const Onnx__TensorProto *stored = message;
  if (status == TN_OK && stored->data_type > 0) {
    external_report_files(&reader->arena, &reader->external, &stored->base);
    return stored_read(reader, stored, out_tensor);
  }
  const char *format = source_guess_format(&reader->source);
  if (format) {
    return invalid(NEITHER ": it is %s", format);
  }
  return status == TN_OK ? invalid(NEITHER) : fail_within(status, NEITHER);
}

static tn_status read_and_keep(onnx_reader *reader, tn_tensor **out_tensor) {
  tn_tensor *tensor = NULL;
  if (source_has(&reader->source, 0, NPY_MAGIC)) {
    TN_TRY(npy_read(reader, &tensor));
  } else {
    TN_TRY(read_message(reader, &tensor));
  }
  TN_TRY(arena_status(&reader->arena));
  TN_TRY(tn_scope_keep(reader->context, tensor));
  *out_tensor = tensor;
  return TN_OK;
}

static tn_status read_tensor(onnx_reader *reader, tn_context *context,
                             const tn_onnx_options *options, tn_tensor **out_tensor) {
  tn_status status = reader_begin(reader, context, options);
  if (status == TN_OK) {
    status = read_and_keep(reader, out_tensor);
  }
  return reader_end(reader, status);
}

tn_status tn_onnx_read_tensor(tn_context *context, const char *path, tn_tensor **out_tensor) {
  return tn_onnx_read_tensor_with(context, path, NULL, out_tensor);
}

tn_status tn_onnx_read_tensor_with(tn_context *context, const char *path,
                                   const tn_onnx_options *options, tn_tensor **out_tensor) {
  if (!context || !path || !out_tensor) {
    return invalid("tn_onnx_read_tensor needs a context, a path and a place for the tensor");
  }
  onnx_reader reader = {.external.owner = path};
  return prefix_failure(read_tensor(&reader, context, options, out_tensor), "cannot read %s", path);
}

tn_status tn_onnx_read_tensor_memory(tn_context *context, const void *data, size_t bytes,
                                     tn_tensor **out_tensor) {
  if (!context || !data || bytes > PTRDIFF_MAX || !out_tensor) {
    return invalid(
        "tn_onnx_read_tensor_memory needs a context, data, its size and a place for the tensor");
  }
  onnx_reader reader = {0};
  source_wrap(&reader.source, data, bytes);
  return prefix_failure(read_tensor(&reader, context, NULL, out_tensor), "cannot read the tensor");
}
