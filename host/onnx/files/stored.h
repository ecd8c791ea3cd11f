// Reads the values of a parsed TensorProto straight into a new tensor.
#ifndef ONNX_FILES_STORED_H
#define ONNX_FILES_STORED_H

#include "files/external.h"

#include <tenon/onnx.h>

// What is being read: the file at `external.owner`, or else what `source` wraps.
typedef struct onnx_file {
  byte_source source;
  external_data external;
  uint64_t sparse_bytes; // of its sparse tensors so far, made dense
} onnx_file;

// `given` may be null.
tn_status onnx_file_set_options(onnx_file *file, const tn_onnx_options *given, uint32_t *out_flags);
// Close it even after a failure.
tn_status onnx_file_open(arena *memory, onnx_file *file);
void onnx_file_close(onnx_file *file);

// The tensor belongs to the arena's scope.
tn_status stored_read(arena *memory, onnx_file *file, const Onnx__TensorProto *stored,
                      tn_tensor **out_tensor);
tn_status stored_read_sparse(arena *memory, onnx_file *file, const Onnx__SparseTensorProto *stored,
                             tn_tensor **out_tensor);

#endif
