// What the single kernels share, and the parts of the manifest that list them.
#ifndef ONEDNN_KERNELS_KERNEL_H
#define ONEDNN_KERNELS_KERNEL_H

#include "library/primitive.h"

#include <float.h>

extern const tn_manifest dnn_activation_part;
extern const tn_manifest dnn_binary_part;
extern const tn_manifest dnn_blocks_part;
extern const tn_manifest dnn_cached_part;
extern const tn_manifest dnn_conv_part;
extern const tn_manifest dnn_dequantize_part;
extern const tn_manifest dnn_integer_part;
extern const tn_manifest dnn_lines_part;
extern const tn_manifest dnn_lrn_part;
extern const tn_manifest dnn_matmul_part;
extern const tn_manifest dnn_normalize_part;
extern const tn_manifest dnn_reduce_part;
extern const tn_manifest dnn_unary_part;

#define DNN_KERNEL(op_name, ...)                                                                   \
  TN_KERNEL(.op = (op_name), .backend = DNN_BACKEND, .types = TN_TYPES(TN_FLOAT32), __VA_ARGS__)

// A kernel that is one primitive, whose operands are the call's output and inputs in their order.
#define DNN_PRIMITIVE_KERNEL(op_name, ...)                                                         \
  DNN_KERNEL(op_name, .run = dnn_kernel_run, .destroy = dnn_destroy_state, __VA_ARGS__)

// The values of the first input on which a primitive gives ONNX's results. A run that has others,
// or a NaN, is passed to the reference backend.
typedef struct dnn_domain {
  float low;
  float high;
} dnn_domain;

#define DNN_FINITE (&(const dnn_domain){-FLT_MAX, FLT_MAX})

// Each completes a `prepare`. A null domain allows anything.
tn_status dnn_kernel_prepare(tn_call *call, const dnn_spec *spec, const dnn_domain *domain);
tn_status dnn_kernel_adopt(tn_call *call, dnn_primitive *primitive, const dnn_domain *domain);
tn_status dnn_kernel_run(const tn_call *call);

// Declines an empty float32 tensor, more axes than oneDNN has, or more than one output.
tn_status dnn_kernel_check(const tn_call *call);

#endif
