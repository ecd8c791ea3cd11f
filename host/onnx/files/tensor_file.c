// Reads a tensor from a file or from memory, in whichever format it is.
#include "base/error.h"
#include "files/npy.h"
#include "files/stored.h"

#include <tenon/onnx.h>

#define NEITHER "it is neither a .npy array nor an ONNX tensor"

typedef struct tensor_job {
  onnx_file file;
  tn_tensor *result;
} tensor_job;

static tn_status read_message(arena *memory, tensor_job *job) {
  void *message = NULL;
  tn_status status =
      skeleton_parse(memory, &job->file.source, &onnx__tensor_proto__descriptor, &message);
  const Onnx__TensorProto *stored = message;
  if (status == TN_OK && stored->data_type > 0) {
    external_report_files(memory, &job->file.external, &stored->base);
    return stored_read(memory, &job->file, stored, &job->result);
  }
  const char *format = source_guess_format(&job->file.source);
  if (format) {
    return INVALID(NEITHER ": it is %s", format);
  }
  return status == TN_OK ? INVALID(NEITHER) : error_prefix(status, NEITHER);
}

static tn_status read_either(arena *memory, void *data) {
  tensor_job *job = data;
  TN_TRY(onnx_file_open(memory, &job->file));
  TN_TRY(source_has(&job->file.source, 0, NPY_MAGIC)
             ? npy_read(memory, &job->file.source, &job->result)
             : read_message(memory, job));
  return tn_scope_keep(memory->context, job->result);
}

static tn_status run_job(tn_context *context, tensor_job *job, const char *name,
                         tn_tensor **out_tensor) {
  const tn_status status = arena_run(context, read_either, job);
  onnx_file_close(&job->file);
  if (status == TN_OK) {
    *out_tensor = job->result;
  }
  return error_prefix(status, "cannot read %s", name);
}

tn_status tn_onnx_read_tensor(tn_context *context, const char *path, tn_tensor **out_tensor) {
  return tn_onnx_read_tensor_with(context, path, NULL, out_tensor);
}

tn_status tn_onnx_read_tensor_with(tn_context *context, const char *path,
                                   const tn_onnx_options *options, tn_tensor **out_tensor) {
  if (!context || !path || !out_tensor) {
    return INVALID("tn_onnx_read_tensor needs a context, a path and a place for the tensor");
  }
  tensor_job job = {.file.external.owner = path};
  uint32_t flags = 0;
  TN_TRY(onnx_file_set_options(&job.file, options, &flags));
  return run_job(context, &job, path, out_tensor);
}

tn_status tn_onnx_read_tensor_memory(tn_context *context, const void *data, size_t bytes,
                                     tn_tensor **out_tensor) {
  if (!context || !data || bytes > PTRDIFF_MAX || !out_tensor) {
    return INVALID(
        "tn_onnx_read_tensor_memory needs a context, data, its size and a place for the tensor");
  }
  tensor_job job = {0};
  source_wrap(&job.file.source, data, bytes);
  return run_job(context, &job, "the tensor", out_tensor);
}
