// A layer's 8-bit weights, as the signed bytes that oneDNN multiplies.
//
// Less its zero point, a weight may not fit a byte, or without VNNI, the 7 bits whose products
// never saturate. It is then split into shares, each of which meets a copy of the input channel.
#ifndef ONEDNN_PROGRAM_BYTES_H
#define ONEDNN_PROGRAM_BYTES_H

#include "program/layer.h"

// The channels of a group are by share, then by unfolded tap, and then as the layer has them.
typedef struct dnn_byte_weights {
  const dnn_layer *layer;
  const tn_view *view;
  const int32_t *sums; // of each filter, less its zero point
  int64_t shares;
  int64_t unfolded; // taps along the window's last axis that have become channels; at least 1
  dnn_converter converter;
} dnn_byte_weights;

// `out_weights` must stay where it is while its converter is in use.
tn_status dnn_describe_bytes(const tn_call *call, const dnn_layer *layer, int64_t unfolded,
                             dnn_byte_weights *out_weights);

#endif
