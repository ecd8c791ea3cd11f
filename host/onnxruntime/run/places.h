// Tensors that stand behind addresses of ONNX Runtime's.
//
// ONNX Runtime plans its memory by address, and Tenon's device memory has none. So a value that is
// to stay on a device gets a buffer of host memory as usual, which stays untouched, and its tensor
// is filed here under that range. The values go into the buffer only if it is used in another way,
// such as in part or with another type. So the whole behaves as plain memory does.
//
// There is one table for the process, and any thread may use it.
#ifndef ONNXRUNTIME_RUN_PLACES_H
#define ONNXRUNTIME_RUN_PLACES_H

#include "binary/ort.h"

// How long a tensor is filed, unless its range is written or dropped first.
struct stay {
  uint32_t readers;  // it goes with the last of them; with 0, it stays
  const void *owner; // optional, for places_drop_owned
  bool is_lasting;   // a write to a part of it keeps the rest. Else its readers have been by then.
};

// Retains the tensor, which is dense, and is never written again.
tn_status places_put(const struct ort_tensor *buffer, tn_tensor *tensor, struct stay stay);
// The tensor is the open scope's.
tn_status places_take(tn_context *context, const struct ort_tensor *buffer, tn_tensor **out_tensor);

// Copies bytes, where either side may be a place's, or plain memory.
tn_status places_copy(void *target, bool is_target_placed, const void *source,
                      bool is_source_placed, size_t bytes);

void places_drop(const void *start, size_t bytes);
void places_drop_owned(const void *owner);

#endif
