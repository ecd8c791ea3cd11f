// What the single kernels share, and the parts of the manifest that list them.
#ifndef ONEDNN_KERNELS_KERNEL_H
#define ONEDNN_KERNELS_KERNEL_H

#include "library/primitive.h"

#include <float.h>

extern const tn_manifest dnn_activation_part;
extern const tn_manifest dnn_attention_part;
extern const tn_manifest dnn_binary_part;
extern const tn_manifest dnn_blocks_part;
extern const tn_manifest dnn_conv_part;
extern const tn_manifest dnn_gather_part;
extern const tn_manifest dnn_integer_part;
extern const tn_manifest dnn_linear_part;
extern const tn_manifest dnn_lines_part;
extern const tn_manifest dnn_lrn_part;
extern const tn_manifest dnn_matmul_part;
extern const tn_manifest dnn_normalize_part;
extern const tn_manifest dnn_quantize_part;
extern const tn_manifest dnn_reduce_part;
extern const tn_manifest dnn_resize_part;
extern const tn_manifest dnn_rotary_part;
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
// The same for a product on the plugin's own code, which also declines if a flag rules that out.
tn_status dnn_own_product_check(const tn_call *call);

// A view with its axes as they lie in memory, which makes it dense.
typedef struct dnn_in_order {
  uint32_t order[TN_MAX_RANK]; // the axis of the original that each one is
  int64_t shape[TN_MAX_RANK];
  int64_t strides[TN_MAX_RANK];
  tn_view view;
} dnn_in_order;

// For the `prepare` of a kernel that takes strides. It reads the first input in that way, and has
// the first output lie alike, which lacks the axes in `dropped`. If either cannot be, both are
// dense.
tn_status dnn_kernel_order(const tn_call *call, uint32_t dropped, dnn_in_order *out_input);

#endif
