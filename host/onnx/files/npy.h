// NumPy's .npy format: a magic string, a version, a Python dictionary, and the values.
#ifndef ONNX_FILES_NPY_H
#define ONNX_FILES_NPY_H

#include "files/source.h"

#define NPY_MAGIC "\x93NUMPY"

// The tensor belongs to the arena's scope.
tn_status npy_read(arena *memory, byte_source *source, tn_tensor **out_tensor);

#endif
