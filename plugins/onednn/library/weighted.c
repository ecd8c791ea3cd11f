// Describes products and convolutions to oneDNN.
#include "library/weighted.h"

#include "library/slices.h"
#include "weights.h"

// The most terms that oneDNN may add in one go.
enum {
  // Much of its code makes one float32 sum of them all, of bfloat16 operands too. This is a little
  // over DNN_MOST_TERMS, so that the common 3x3 window on 128 channels stays whole.
  FLOAT32_TERMS = 1280,
  // Its `brg` code for two matrices adds up blocks of at most 1,024. From 20,000 on, version 3.13
  // also shares the depth among threads, and then gets a stack of matrices wrong.
  BLOCKED_TERMS = 16384,
  // Products of bytes, on their way through float32 in some of its versions: 512 * 255 * 128 <
  // 2^24.
  INTEGER_TERMS = 512
};

// A row of an AMX tile. On a depth that ends inside a tile, and on weights in a layout that it did
// not choose, oneDNN's AMX code has given wrong values. Every processor is spared those, so that
// what is tested on one holds on all.
enum { TILE_BYTES = 64, BFLOAT16_TILE = TILE_BYTES / 2 };

static int has_whole_tiles(int64_t channels, const tn_window *window) {
  return channels % BFLOAT16_TILE == 0 && BFLOAT16_TILE * dnn_window_taps(window) <= FLOAT32_TERMS;
}

static dnn_depth depth_of(const dnn_spec *spec) {
  const dnn_layout *x = &spec->operands[DNN_X].layout;
  const dnn_layout *w = &spec->operands[DNN_W].layout;
  const int is_bfloat16 = spec->operands[DNN_X].inner_type == dnnl_bf16;
  if (spec->kind == DNN_KIND_CONV) {
    const int w_axis = w->rank - x->rank + 1;
    const int is_tiled = is_bfloat16 && has_whole_tiles(w->sizes[w_axis], spec->window);
    return (dnn_depth){.x_axis = 1,
                       .w_axis = w_axis,
                       .size = w->sizes[w_axis],
                       .most = (int64_t)(FLOAT32_TERMS / dnn_window_taps(spec->window)),
                       .tile = is_tiled ? BFLOAT16_TILE : 1};
  }
  dnn_depth depth = {.x_axis = x->rank - 1,
                     .w_axis = w->rank - 2,
                     .size = w->sizes[w->rank - 2],
                     .most = FLOAT32_TERMS,
                     .tile = is_bfloat16 ? BFLOAT16_TILE : 1};
  if (x->type == dnnl_u8) {
    depth.most = INTEGER_TERMS;
    depth.tile = TILE_BYTES;
  }
  return depth;
}

static tn_status create_in_slices(const tn_call *call, dnn_spec spec,
                                  dnn_primitive **out_primitive) {
  const dnn_depth depth = depth_of(&spec);
  dnn_cut_into_slices(&spec, &depth);
  spec.operands[DNN_W].any_layout |= depth.tile > 1;
  return dnn_primitive_create(call, &spec, out_primitive);
}

// Padding a convolution's few channels to a tile would cost more than bfloat16 saves.
int dnn_conv_takes_bfloat16(const dnn_backend *backend, int64_t channels, const tn_window *window) {
  return backend->bfloat16 &&
         (has_whole_tiles(channels, window) || !backend->processor.has_matrix_unit);
}

static int takes_bfloat16(const dnn_backend *backend, const dnn_spec *spec) {
  if (spec->kind == DNN_KIND_CONV) {
    return dnn_conv_takes_bfloat16(backend, depth_of(spec).size, spec->window);
  }
  return backend->bfloat16 && spec->operands[DNN_X].layout.type == dnnl_f32;
}

// Whether it is a real product of two matrices that needs slices only on other code than `brg`.
static int may_stay_whole(const dnn_spec *spec) {
  const dnn_layout *y = &spec->operands[DNN_Y].layout;
  const dnn_depth depth = depth_of(spec);
  return spec->kind == DNN_KIND_MATMUL && y->type == dnnl_f32 && y->sizes[y->rank - 2] > 1 &&
         y->sizes[y->rank - 1] > 1 && depth.size > FLOAT32_TERMS && depth.size <= BLOCKED_TERMS &&
         depth.size % depth.tile == 0;
}

static tn_status create_whole_or_in_slices(const tn_call *call, const dnn_spec *spec,
                                           dnn_primitive **out_primitive) {
  if (may_stay_whole(spec)) {
    dnn_spec whole = *spec;
    whole.only_code = "brg";
    whole.operands[DNN_W].any_layout |= depth_of(spec).tile > 1;
    const tn_status status = dnn_primitive_create(call, &whole, out_primitive);
    if (status != TN_DECLINED) {
      return status;
    }
  }
  return create_in_slices(call, *spec, out_primitive);
}

tn_status dnn_weighted_create(const tn_call *call, dnn_spec *spec, const tn_view *weights,
                              dnn_primitive **out_primitive) {
  if (dnn_is_constant(weights)) {
    spec->operands[DNN_W].constant = weights;
    spec->operands[DNN_W].any_layout = 1;
  }
  if (takes_bfloat16(dnn_backend_of(call), spec)) {
    dnn_spec rounded = *spec;
    rounded.operands[DNN_X].inner_type = rounded.operands[DNN_W].inner_type = dnnl_bf16;
    const tn_status status = create_whole_or_in_slices(call, &rounded, out_primitive);
    if (status != TN_DECLINED) {
      return status;
    }
  }
  return create_whole_or_in_slices(call, spec, out_primitive);
}

double dnn_window_taps(const tn_window *window) {
  double taps = 1;
  for (uint32_t axis = 0; axis < window->rank; axis++) {
    taps *= (double)window->kernel[axis];
  }
  return taps;
}

int dnn_window_is_long(const tn_window *window) {
  return dnn_window_taps(window) > FLOAT32_TERMS;
}

int dnn_window_can_miss(const tn_window *window) {
  for (uint32_t axis = 0; axis < window->rank; axis++) {
    const int64_t extent = tn_window_extent(window, axis);
    if (window->pad_begin[axis] >= extent ||
        window->pad_end[axis] + window->overhang[axis] >= extent ||
        window->dilations[axis] > window->input[axis]) {
      return 1;
    }
  }
  return 0;
}

int dnn_window_is_vast(const tn_window *window) {
  enum { MOST_TIMES_THE_INPUT = 64 };
  double times = 1;
  for (uint32_t axis = 0; axis < window->rank; axis++) {
    const int64_t reach = window->pad_begin[axis] + window->input[axis] + window->pad_end[axis] +
                          window->strides[axis] - 1;
    times *= (double)reach / (double)tn_max(window->input[axis], 1);
    if (reach > INT32_MAX || times > MOST_TIMES_THE_INPUT) {
      return 1;
    }
  }
  return 0;
}

tn_status dnn_window_check(const tn_call *call, const tn_window *window) {
  if (window->rank > 3) {
    return tn_decline(call, "more than three spatial axes");
  }
  if (dnn_window_can_miss(window)) {
    return tn_decline(call, "a window may miss the input");
  }
  if (dnn_window_is_vast(window)) {
    return tn_decline(call, "pads or strides far larger than the input");
  }
  return TN_OK;
}

static dnn_operand image_operand(const tn_view *view, int channels_last) {
  dnn_operand operand = {.layout = dnn_layout_of(view), .any_layout = !channels_last};
  if (channels_last) {
    operand.layout.strides[1] = 1;
    for (uint32_t axis = 2; axis < view->rank; axis++) {
      operand.layout.strides[axis] *= view->shape[1];
    }
  }
  return operand;
}

// oneDNN gives the groups an axis of their own.
static dnn_layout filter_layout(const tn_view *w, int64_t groups) {
  int64_t sizes[DNNL_MAX_NDIMS] = {groups, w->shape[0] / groups};
  memcpy(sizes + 2, w->shape + 1, (w->rank - 1) * sizeof *sizes);
  return groups == 1 ? dnn_layout_of(w) : dnn_dense_layout(dnnl_f32, w->rank + 1, sizes);
}

tn_status dnn_conv_create(const tn_call *call, const dnn_conv_operands *operands,
                          const tn_window *window, dnn_primitive **out_primitive) {
  TN_TRY(dnn_window_check(call, window));
  if (dnn_window_is_long(window)) {
    return tn_decline(call, "more taps than oneDNN adds accurately");
  }
  const tn_view *w = operands->w;
  dnn_spec spec = {.kind = DNN_KIND_CONV, .window = window};
  spec.operands[DNN_X] = image_operand(operands->x, operands->channels_last);
  spec.operands[DNN_Y] = image_operand(operands->y, operands->channels_last);
  // With plain filters, oneDNN 3 falls to its reference code.
  spec.operands[DNN_W] = (dnn_operand){
      .layout = filter_layout(w, operands->x->shape[1] / w->shape[1]), .any_layout = 1};
  if (operands->has_bias) {
    spec.operands[DNN_BIAS].layout = dnn_floats(w->shape[0]);
  }
  return dnn_weighted_create(call, &spec, w, out_primitive);
}
