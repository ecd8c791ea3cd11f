// A description of a oneDNN primitive that holds for every version of the library.
#ifndef ONEDNN_LIBRARY_SPEC_H
#define ONEDNN_LIBRARY_SPEC_H

#include <oneapi/dnnl/dnnl.h>
#include <tenon/sdk/window.h>

typedef struct dnn_layout {
  dnnl_data_type_t type;
  int rank; // from 1 to DNNL_MAX_NDIMS; 0 for an absent operand
  dnnl_dims_t sizes;
  dnnl_dims_t strides;
} dnn_layout;

// Makes constant weights, as `layout` has them, of another form. It is asked only if no packed copy
// exists yet.
typedef struct dnn_converter {
  void (*convert)(const void *data, void *weights);
  const void *data;
  uint64_t bytes;
  int64_t fingerprint; // tells it from other converters of that constant
} dnn_converter;

typedef struct dnn_operand {
  dnn_layout layout; // as the caller has it
  // The primitive may work on a copy: in this type, if it is set, and in a layout of its choice.
  dnnl_data_type_t inner_type;
  int any_layout;
  const tn_view *constant;        // optional, for `prepare`: then that copy is made once
  const dnn_converter *converter; // optional, with a constant
  // `layout` may be that of a slice (slices.h) of a part (parts.h). The caller's strides are then
  // kept here, since the primitive may see a dense copy.
  dnnl_dims_t whole_strides;
  int is_sliced;
  int depth_axis; // if it is
} dnn_operand;

typedef enum dnn_kind {
  DNN_KIND_MATMUL,
  DNN_KIND_CONV,
  DNN_KIND_POOL,
  DNN_KIND_BATCH_NORM,
  DNN_KIND_ELTWISE,
  DNN_KIND_BINARY
} dnn_kind;

// The operands: the result, then the inputs in ONNX's order, and then those of post-ops.
enum {
  DNN_Y,
  DNN_X,
  DNN_W,
  DNN_BIAS,
  DNN_MEAN,
  DNN_VARIANCE,
  DNN_SCALES,
  DNN_ADDEND,
  DNN_OPERANDS
};

// One of oneDNN's elementwise algorithms, which a primitive applies as it stores its result.
typedef struct dnn_post_op {
  dnnl_alg_kind_t algorithm; // 0 ends a list
  float alpha;
  float beta;
} dnn_post_op;

enum { DNN_POST_OPS = 3 };

typedef struct dnn_spec {
  dnn_kind kind;
  dnnl_alg_kind_t algorithm;
  dnn_operand operands[DNN_OPERANDS];
  const tn_window *window; // of a convolution or a pooling
  float epsilon;           // of a batch normalisation
  int needs_blocks;        // a product is declined unless oneDNN adds up its terms in blocks
  // A product or a convolution that is not cut into slices may end with all these, in this order:
  // a scale for each channel of bytes, the bias, an addend like the result, and the post-ops.
  const float *scales; // the values of that operand, for `prepare`; none is 0
  dnn_post_op post_ops[DNN_POST_OPS];
  // Of a product or a convolution that is cut into slices (slices.h); otherwise 0.
  int64_t depth;
  int64_t slice_depth;
  int shares_results; // it is a tile that computes some of another's results again
} dnn_spec;

static inline int64_t dnn_count_of(const dnn_layout *layout) {
  int64_t count = layout->rank > 0;
  for (int axis = 0; axis < layout->rank; axis++) {
    count *= layout->sizes[axis];
  }
  return count;
}

// Row-major. Rank 0 becomes 1.
static inline dnn_layout dnn_dense_layout(dnnl_data_type_t type, uint32_t rank,
                                          const int64_t *sizes) {
  dnn_layout layout = {.type = type, .rank = rank ? (int)rank : 1, .sizes = {1}, .strides = {1}};
  int64_t stride = 1;
  for (uint32_t axis = rank; axis-- > 0; stride *= sizes[axis]) {
    layout.sizes[axis] = sizes[axis];
    layout.strides[axis] = stride;
  }
  return layout;
}

#define dnn_floats(...)                                                                            \
  dnn_dense_layout(dnnl_f32, sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t),             \
                   (const int64_t[]){__VA_ARGS__})

static inline dnn_layout dnn_layout_of(const tn_view *view) {
  return dnn_dense_layout(dnnl_f32, view->rank, view->shape);
}

#endif
