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
  INTEGER_TERMS = 512,
  // A result that is rounded to a byte or to bfloat16, or scaled from bytes, needs no slices.
  ALL_TERMS = 1 << 30
};

// A row of an AMX tile. On a depth that ends inside a tile, and on weights in a layout that it did
// not choose, oneDNN's AMX code has given wrong values. Every processor is spared those, so that
// what is tested on one holds on all.
enum { TILE_BYTES = 64, BFLOAT16_TILE = TILE_BYTES / 2 };

static int has_whole_tiles(int64_t channels, const tn_window *window) {
  return channels % BFLOAT16_TILE == 0 && BFLOAT16_TILE * dnn_window_taps(window) <= FLOAT32_TERMS;
}

static dnn_depth depth_of(const dnn_backend *backend, const dnn_spec *spec) {
  const dnn_layout *x = &spec->operands[DNN_X].layout;
  const dnn_layout *w = &spec->operands[DNN_W].layout;
  const dnnl_data_type_t result = spec->operands[DNN_Y].layout.type;
  const int is_bfloat16 = spec->operands[DNN_W].inner_type == dnnl_bf16;
  dnn_depth depth = {.x_axis = x->rank - 1,
                     .w_axis = w->rank - 2,
                     .most = FLOAT32_TERMS,
                     .tile = is_bfloat16 ? BFLOAT16_TILE : 1};
  if (spec->kind == DNN_KIND_CONV) {
    depth.x_axis = 1;
    depth.w_axis = w->rank - x->rank + 1;
    depth.most = (int64_t)(FLOAT32_TERMS / dnn_window_taps(spec->window));
    depth.tile = has_whole_tiles(w->sizes[depth.w_axis], spec->window) ? depth.tile : 1;
  }
  depth.size = w->sizes[depth.w_axis];
  if (x->type == dnnl_u8) {
    // Padding every convolution would cost too much. A depthwise one never runs on AMX.
    const int is_tiled =
        spec->kind == DNN_KIND_MATMUL ||
        (backend->processor.has_matrix_unit &&
         (w->rank == x->rank ||
          dnn_count_of(w) != w->sizes[0] * (int64_t)dnn_window_taps(spec->window)));
    depth.most = result == dnnl_s32 ? INTEGER_TERMS : ALL_TERMS;
    depth.tile = is_tiled ? TILE_BYTES : 1;
  }
  depth.most = result == dnnl_bf16 ? ALL_TERMS : depth.most;
  return depth;
}

static tn_status create_in_slices(const tn_call *call, dnn_spec spec,
                                  dnn_primitive **out_primitive) {
  const dnn_depth depth = depth_of(dnn_backend_of(call), &spec);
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
  if (spec->operands[DNN_X].layout.type == dnnl_u8) {
    return 0;
  }
  return spec->kind == DNN_KIND_CONV
             ? dnn_conv_takes_bfloat16(backend, depth_of(backend, spec).size, spec->window)
             : backend->bfloat16;
}

// Whether it is a real product of two matrices that needs slices only on other code than `brg`.
static int may_stay_whole(const dnn_spec *spec, dnn_depth depth) {
  const dnn_layout *y = &spec->operands[DNN_Y].layout;
  return spec->kind == DNN_KIND_MATMUL && y->type == dnnl_f32 && y->sizes[y->rank - 2] > 1 &&
         y->sizes[y->rank - 1] > 1 && depth.size > depth.most && depth.size <= BLOCKED_TERMS &&
         depth.size % depth.tile == 0;
}

static tn_status create_whole_or_in_slices(const tn_call *call, const dnn_spec *spec,
                                           dnn_primitive **out_primitive) {
  const dnn_depth depth = depth_of(dnn_backend_of(call), spec);
  if (may_stay_whole(spec, depth)) {
    dnn_spec whole = *spec;
    whole.needs_blocks = 1;
    whole.operands[DNN_W].any_layout |= depth.tile > 1;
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

// Whether a dilation that is larger than the input lets some window step over it.
static int steps_over(const tn_window *window, uint32_t axis) {
  enum { MOST_CHECKED = 1 << 12 };
  const int64_t gap = window->dilations[axis];
  int steps = gap > window->input[axis] && window->output[axis] > MOST_CHECKED;
  const int64_t count = gap > window->input[axis] && !steps ? window->output[axis] : 0;
  for (int64_t i = 0; i < count; i++) {
    const int64_t start = i * window->strides[axis] - window->pad_begin[axis];
    steps |= (start % gap + gap) % gap >= window->input[axis];
  }
  return steps;
}

int dnn_window_can_miss(const tn_window *window) {
  for (uint32_t axis = 0; axis < window->rank; axis++) {
    const int64_t extent = tn_window_extent(window, axis);
    if (window->pad_begin[axis] >= extent ||
        window->pad_end[axis] + window->overhang[axis] >= extent || steps_over(window, axis)) {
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

// oneDNN gives the groups an axis of their own.
dnn_layout dnn_filter_layout(dnnl_data_type_t type, uint32_t rank, const int64_t *shape,
                             int64_t groups) {
  int64_t sizes[DNNL_MAX_NDIMS] = {groups, shape[0] / groups};
  memcpy(sizes + 2, shape + 1, (rank - 1) * sizeof *sizes);
  return groups == 1 ? dnn_dense_layout(type, rank, shape)
                     : dnn_dense_layout(type, rank + 1, sizes);
}
