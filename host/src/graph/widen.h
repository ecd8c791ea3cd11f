// Conversions between float16, as a graph has it, and the float32 that a CPU keeps in its place.
#ifndef GRAPH_WIDEN_H
#define GRAPH_WIDEN_H

#include <tenon/abi.h>

// The attribute of an op with TNI_OP_TRAIT_CONVERTS, which has ONNX's number for the type.
static inline tn_attr conversion_attr(const char *name, tn_dtype dtype) {
  enum { ONNX_FLOAT32 = 1, ONNX_FLOAT16 = 10 };
  return (tn_attr)TN_INT_ATTR(name, dtype == TN_FLOAT32 ? ONNX_FLOAT32 : ONNX_FLOAT16);
}

#endif
