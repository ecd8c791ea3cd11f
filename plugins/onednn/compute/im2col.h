// Convolution by its definition: windows are copied into columns, and the filters multiply those.
// It takes the weights as ONNX has them, and any geometry, and is right for any values. It is for
// what the faster forms cannot do.
#ifndef ONEDNN_COMPUTE_IM2COL_H
#define ONEDNN_COMPUTE_IM2COL_H

#include "backend.h"

#include <tenon/sdk/window.h>

enum { DNN_IM2COL_PIXELS = 16 };

// The distances between an image's neighbouring channels and pixels.
typedef struct dnn_image_steps {
  int64_t channel;
  int64_t pixel;
} dnn_image_steps;

// One group of one image.
typedef struct dnn_im2col {
  const tn_window *window;
  int64_t channels;
  int64_t filters;
  const float *weights;
  const float *bias; // optional
  const float *x;
  dnn_image_steps x_steps;
  float *y;
  dnn_image_steps y_steps;
} dnn_im2col;

// Computes up to DNN_IM2COL_PIXELS pixels of y, given by their row-major positions, on this thread.
void dnn_im2col_pixels(const dnn_vector *vector, const dnn_im2col *conv, const int64_t *pixels,
                       int64_t count);

#endif
