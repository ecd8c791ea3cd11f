// A product or a convolution with its weights, and the ending that it takes into its last pass:
//
//   quantize(activation(sums * scale + bias + residual))
#ifndef ONEDNN_PROGRAM_LAYER_H
#define ONEDNN_PROGRAM_LAYER_H

#include "compute/conv.h"
#include "program/compiler.h"

// A scale or a bias. It has numbers, or is a value that only the run knows, or neither.
typedef struct dnn_term {
  double *numbers; // one for each filter
  int32_t value;   // or -1
} dnn_term;

typedef enum dnn_code { DNN_OWN_CODE, DNN_ON_FLOATS, DNN_ON_BFLOAT16, DNN_ON_BYTES } dnn_code;

typedef struct dnn_layer {
  const tn_node *node;
  dnn_code code; // all but the first are oneDNN's
  int is_conv;
  int32_t x;
  int32_t weights;             // as they are stored
  const tn_view *weight_zeros; // of bytes; optional
  tn_window window;            // of a convolution
  int64_t groups;
  int64_t depth; // the channels of one group
  int64_t filters;
  dnn_term scale;
  dnn_term bias;
  const dnn_value
      *norm;        // optional: a BatchNormalization after those, whose terms only the run knows
  int32_t residual; // or -1
  dnn_activation activation;
  dnn_activation quantization; // or the identity
  dnn_value *last;
} dnn_layer;

// layer.c: finds the ending of that node, and makes a group of both.
tn_status dnn_group_layer(dnn_compiler *compiler, dnn_value *value);
// The places of a step that ends with an epilogue.
enum {
  DNN_AT_Y,
  DNN_AT_X,
  DNN_AT_WEIGHTS,
  DNN_AT_SCRATCH,
  DNN_AT_SCALE,
  DNN_AT_BIAS,
  DNN_AT_RESIDUAL,
  DNN_AT_OFFSETS,
  DNN_AT_PACKED,
  DNN_LAYER_PLACES
};
// Fills in the scale, the bias and the residual, as float32.
tn_status dnn_place_ending(dnn_compiler *compiler, const dnn_layer *layer, dnn_place *places);

static inline dnn_epilogue dnn_epilogue_of(dnn_activation activation, void *const *data) {
  return (dnn_epilogue){data[DNN_AT_SCALE], data[DNN_AT_BIAS], data[DNN_AT_RESIDUAL], activation};
}

// Of an operand of the layer that has this rank.
static inline dnn_form dnn_form_for(const dnn_layer *layer, dnn_format format, uint32_t rank,
                                    int without_gaps) {
  return (dnn_form){{format, 0, 1}, dnn_channel_axis(layer->node, rank), without_gaps};
}

// Where its step writes the result. It shares a residual's strides, and so then has no gaps.
static inline dnn_tensor dnn_layer_target(dnn_compiler *compiler, const dnn_layer *layer,
                                          dnn_format format) {
  const dnn_form form = dnn_form_for(layer, format, layer->last->view->rank, layer->residual >= 0);
  return dnn_pixel_target(compiler, layer->last, form);
}

// layer_own.c
dnn_code dnn_choose_code(const dnn_compiler *compiler, const dnn_layer *layer);
tn_status dnn_emit_own_layer(dnn_compiler *compiler, const dnn_layer *layer);

// layer_library.c. The first gives the layouts of pixels, and the second completes the step: its
// primitive gets the bias at DNN_AT_OFFSETS, and if the result is float32, the epilogue follows.
dnn_layout dnn_pixel_layout(const dnn_layer *layer, const dnn_tensor *tensor);
tn_status dnn_emit_primitive(dnn_compiler *compiler, const dnn_layer *layer, dnn_spec *spec,
                             dnn_place *places);
// Whether post-ops can do all of its ending, and so give a result in bfloat16.
int dnn_may_end_in_bfloat16(const dnn_layer *layer);
tn_status dnn_emit_library_layer(dnn_compiler *compiler, const dnn_layer *layer);

// layer_integer.c
tn_status dnn_emit_integer_layer(dnn_compiler *compiler, const dnn_layer *layer);

#endif
