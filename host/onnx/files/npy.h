// NumPy's .npy format: a magic string, a version, a Python dictionary, and the values.
#ifndef ONNX_FILES_NPY_H
#define ONNX_FILES_NPY_H

#include "files/reader.h"

#define NPY_MAGIC "\x93NUMPY"

// The tensor belongs to the reader's scope.
tn_status npy_read(onnx_reader *reader, tn_tensor **out_tensor);

#endif
