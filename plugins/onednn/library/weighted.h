// Products and convolutions on oneDNN, as both single kernels and regions make them.
#ifndef ONEDNN_LIBRARY_WEIGHTED_H
#define ONEDNN_LIBRARY_WEIGHTED_H

#include "library/primitive.h"

// Completes the layouts of a product or a convolution with the backend's precision, and makes it.
// `weights` is packed if it is constant.
tn_status dnn_weighted_create(const tn_call *call, dnn_spec *spec, const tn_view *weights,
                              dnn_primitive **out_primitive);

// Of filters that are dense, and in ONNX's order.
dnn_layout dnn_filter_layout(dnnl_data_type_t type, uint32_t rank, const int64_t *shape,
                             int64_t groups);

// Whether a convolution with that many channels in a group is rounded to bfloat16.
int dnn_conv_takes_bfloat16(const dnn_backend *backend, int64_t channels, const tn_window *window);

double dnn_window_taps(const tn_window *window);
// Whether it has too many taps for oneDNN's sums, even on one channel.
int dnn_window_is_long(const tn_window *window);

// Whether some window lies wholly in the pads, or skips the input with its dilation.
int dnn_window_can_miss(const tn_window *window);

// Whether its pads or strides dwarf the input. Such windows are for `reference`, which touches only
// the input: oneDNN visits the pads and counts in 32 bits, and the direct code stores the pads.
int dnn_window_is_vast(const tn_window *window);

// Declines a window that oneDNN's convolutions and poolings cannot take.
tn_status dnn_window_check(const tn_call *call, const tn_window *window);

#endif
