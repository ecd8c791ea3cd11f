// Reads the values of a parsed TensorProto straight into a new tensor.
#ifndef ONNX_FILES_STORED_H
#define ONNX_FILES_STORED_H

#include "files/reader.h"

// The tensor belongs to the reader's scope.
tn_status stored_read(onnx_reader *reader, const Onnx__TensorProto *stored, tn_tensor **out_tensor);
tn_status stored_read_sparse(onnx_reader *reader, const Onnx__SparseTensorProto *stored,
                             tn_tensor **out_tensor);

#endif
