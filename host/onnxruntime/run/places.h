// Tensors that stand behind addresses of ONNX Runtime's.
//
// ONNX Runtime plans its memory by address, and Tenon's device memory has none. So a value that is
// to stay on a device gets its buffer from ONNX Runtime as usual, the buffer is never touched, and
// the tensor is filed here under its range. Live buffers do not overlap, so whatever a new one
// overlaps is stale. There is one table for the process, and any thread may use it.
#ifndef ONNXRUNTIME_RUN_PLACES_H
#define ONNXRUNTIME_RUN_PLACES_H

#include "binary/ort.h"

// Retains the tensor until it has been taken by that many readers, or with 0 until it is dropped.
// `owner` is optional, for places_drop_owned.
tn_status places_put(const struct ort_tensor *buffer, tn_tensor *tensor, uint32_t readers,
                     const void *owner);
// Gives zeros for a buffer that nothing has written. The tensor is the open scope's.
tn_status places_take(tn_context *context, const struct ort_tensor *buffer, tn_tensor **out_tensor);

void places_drop(const void *start, size_t bytes);
void places_drop_owned(const void *owner);

#endif
