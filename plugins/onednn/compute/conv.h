// The plugin's own two-dimensional convolutions, on channels-last images.
#ifndef ONEDNN_COMPUTE_CONV_H
#define ONEDNN_COMPUTE_CONV_H

#include "compute/gemm.h"

#include <tenon/sdk/window.h>

// No size is 0. Each form says below which groups, dilations and strides of pixels it takes.
typedef struct dnn_conv {
  int64_t images;
  int64_t in_channels;
  int64_t out_channels;
  int64_t x_stride; // from one pixel to the next
  int64_t y_stride; // the same for the residual
  tn_window window;
  const float *packed; // what the form's `pack` has written
  uint64_t packed_size;
  uint64_t scratch_size;
  // For Winograd's form.
  int tile_size;
  int64_t batches;
  int64_t batch_tiles; // transformed at a time
  int by_phase;        // the threads share each batch, rather than take one each
} dnn_conv;

typedef struct dnn_conv_data {
  const float *x;
  const float *weights; // as ONNX has them; read only by Winograd's form, and only to repair a tile
  float *y;
  dnn_epilogue epilogue;
  void *scratch;
} dnn_conv_data;

// Each `prepare` completes a convolution whose sizes and window, and any size of tile, are set.
// Each `pack` then puts dense weights, as ONNX has them, into its own layout.
//
// The direct form takes one group, and a dilation only of the lines. Its input has no gaps, unless
// the window is one pixel with no pads.
tn_status dnn_direct_prepare(const tn_call *call, dnn_conv *conv);
uint64_t dnn_direct_packed_size(const tn_call *call, const dnn_conv *conv);
void dnn_direct_pack(const tn_call *call, const dnn_conv *conv, const float *weights,
                     float *packed);
void dnn_direct_run(const tn_call *call, const dnn_conv *conv, const dnn_conv_data *data);

// The dilated form takes one group and any window. Its weights are packed as the direct form's.
tn_status dnn_dilated_prepare(const tn_call *call, dnn_conv *conv);
void dnn_dilated_run(const tn_call *call, const dnn_conv *conv, const dnn_conv_data *data);

// The size of tile with which Winograd's form is the faster one, or 0. It does not depend on the
// number of images or threads, so that plans for those share their weights.
int dnn_winograd_tile_size(const dnn_conv *conv);
tn_status dnn_winograd_prepare(const tn_call *call, dnn_conv *conv);
void dnn_winograd_pack(const tn_call *call, const dnn_conv *conv, const float *weights,
                       float *packed);
void dnn_winograd_run(const tn_call *call, const dnn_conv *conv, const dnn_conv_data *data);

// Of a convolution that has a group for each channel, and as many filters.
int dnn_depthwise_takes(const dnn_vector *vector, const dnn_conv *conv);
tn_status dnn_depthwise_prepare(const tn_call *call, dnn_conv *conv);
void dnn_depthwise_pack(const tn_call *call, const dnn_conv *conv, const float *weights,
                        float *packed);
void dnn_depthwise_run(const tn_call *call, const dnn_conv *conv, const dnn_conv_data *data);

#endif
