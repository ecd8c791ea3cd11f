// A network of convolutions as a list of steps. Between them, images are channels-last and live in
// the region's scratch memory.
#ifndef ONEDNN_FUSION_IMAGES_H
#define ONEDNN_FUSION_IMAGES_H

#include "compute/conv.h"
#include "compute/passes.h"
#include "compute/pool.h"
#include "fusion/fusion.h"
#include "library/primitive.h"

#define DNN_POOLINGS "MaxPool|AveragePool|GlobalMaxPool|GlobalAveragePool|ReduceMean"

typedef enum dnn_area { DNN_NOWHERE, DNN_INPUT, DNN_OUTPUT, DNN_BUFFER } dnn_area;

// One of the call's inputs or outputs, or one of the program's buffers.
typedef struct dnn_place {
  dnn_area area;
  uint32_t index;
} dnn_place;

typedef struct dnn_buffer {
  uint64_t bytes;
  uint64_t offset; // in the scratch
  uint32_t first_step;
  uint32_t last_step;
} dnn_buffer;

typedef enum dnn_action {
  DNN_STEP_TRANSPOSE,
  DNN_STEP_DIRECT,
  DNN_STEP_WINOGRAD,
  DNN_STEP_PRIMITIVE,
  DNN_STEP_POOL,
  DNN_STEP_EPILOGUE,
  DNN_STEP_COMBINE
} dnn_action;

typedef struct dnn_step {
  dnn_action action;
  dnn_place y;
  dnn_place x;
  dnn_place other; // a residual, or a second operand
  dnn_place weights;
  dnn_place scratch;
  // The result is `count` matrices: images of pixels by channels, unless it leaves the region.
  int64_t count;
  int64_t rows;
  int64_t columns;
  dnn_epilogue epilogue; // without the residual
  float *affine;         // owns its scale and bias
  dnn_primitive *primitive;
  dnn_pooling pooling;
  dnn_operator op;
  union {
    dnn_conv conv;
    tn_window window;
    tn_loop loop;
  };
} dnn_step;

enum { DNN_NAMES_SIZE = 256 };

typedef struct dnn_program {
  const dnn_region_kind *kind;
  dnn_step *steps;
  dnn_buffer *buffers;
  uint32_t step_count;
  uint32_t buffer_count;
  char names[DNN_NAMES_SIZE]; // of its convolutions' implementations
} dnn_program;

// The window of a Conv node, or of one of DNN_POOLINGS.
tn_status dnn_node_window(const tn_host *host, const tn_graph_view *graph, const tn_node *node,
                          tn_window *out_window);
// Whether the plugin's own code can run a Conv node.
int dnn_is_plain_conv(const tn_node *node, const tn_window *window);

// Fills an empty program from the call's region. On failure it must still be destroyed.
tn_status dnn_program_compile(const tn_call *call, dnn_program *program);
// Sets up a convolution's step, whose sizes are set, and says how much scratch it needs.
tn_status dnn_step_convolve(const tn_call *call, const tn_node *node, dnn_step *step,
                            uint64_t *out_scratch, const char **out_name);
// Gives a step the scale and bias of a Conv node and of a BatchNormalization after it. Either node
// may be null.
tn_status dnn_step_set_affine(const tn_call *call, const tn_node *conv, const tn_node *norm,
                              dnn_step *step);

#endif
