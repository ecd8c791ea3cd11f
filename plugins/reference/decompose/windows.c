// Decompositions of the convolutions and the poolings.
//
// Along one axis at a time, a Gather turns the inputs into [taps, outputs]. That multiplies the
// size by the number of taps, so large calls go in bands of outputs (bands.h).
#include "bands.h"

// The filters as [groups, filters, channels * taps].
static int32_t filters_of(const tn_call *call, int32_t filters, bool transposed) {
  const tn_shape shape = tn_build_shape_of(call, filters);
  const tn_view *w = &(tn_view){.rank = shape.rank, .shape = shape.sizes};
  const int64_t groups = tn_max(1, tn_attr_int(call, "group"));
  const int64_t taps = tn_view_span(w, 2, w->rank);

  if (!transposed) {
    return RESHAPE(filters, groups, w->shape[0] / groups, w->shape[1] * taps);
  }
  const int32_t grouped = RESHAPE(filters, groups, w->shape[0] / groups, w->shape[1], taps);
  return RESHAPE(pieces_transpose(call, grouped, (const int64_t[]){0, 2, 1, 3}, 4), groups,
                 w->shape[1], w->shape[0] / groups * taps);
}

// From [N, C, inputs...] to [N, groups, channels * taps, outputs], for one band of each axis.
static int32_t patches_of(const tn_call *call, banding *axes, const band *bands, int32_t x) {
  const tn_window *w = axes->window;
  int64_t order[2 * TN_MAX_RANK] = {0, 1};
  int64_t outputs = 1;
  bool is_pointwise = true;
  for (uint32_t axis = 0; axis < w->rank; axis++) {
    x = band_inputs(call, &axes[axis], bands[axis], x);
  }
  for (uint32_t axis = 0; axis < w->rank; axis++) {
    x = band_taps(call, &axes[axis], bands[axis], x, 2 + 2 * axis);
    order[2 + axis] = 2 + 2 * (int64_t)axis;
    order[2 + w->rank + axis] = 3 + 2 * (int64_t)axis;
    outputs *= bands[axis].count;
    is_pointwise = is_pointwise && w->kernel[axis] == 1;
  }
  if (!is_pointwise && w->rank > 1) {
    x = pieces_transpose(call, x, order, 2 + 2 * w->rank);
  }
  return RESHAPE(x, call->outputs[0]->shape[0], tn_attr_int(call, "group"), -1, outputs);
}

// A tile is one band of each axis. The inner axes stay whole as far as they fit, one is cut, and
// those before it go output by output, so that the tiles' outputs follow each other in memory.
// Gives the number of tiles.
static int64_t cut_into_tiles(const tn_call *call, const tn_window *w, bool transposed,
                              banding *axes) {
  const tn_view *y = call->outputs[0];
  double elements = (double)tn_view_span(call->inputs[0], 0, 2);
  int64_t taps = 1;
  for (uint32_t axis = 0; axis < w->rank; axis++) {
    taps *= w->kernel[axis];
  }
  elements *= (double)taps;
  int64_t room = band_room(tn_view_span(y, 2, y->rank), elements, taps);
  int64_t tiles = 1;
  for (uint32_t axis = w->rank; axis-- > 0;) {
    axes[axis] = banding_of(w, transposed, axis, tn_max(1, room));
    room /= w->output[axis];
    tiles *= band_count(&axes[axis]);
  }
  return tiles;
}

int32_t pieces_convolve(const tn_call *call, const tn_window *w, bool transposed,
                        const convolver *how) {
  const tn_view *y = call->outputs[0];
  const int32_t filters = filters_of(call, how->filters, transposed);
  banding axes[TN_WINDOW_RANK] = {{.window = w}};
  const int64_t tiles = cut_into_tiles(call, w, transposed, axes);
  int32_t x = how->image;
  for (uint32_t axis = 0; axis < w->rank; axis++) {
    x = banding_pad(call, &axes[axis], x, how->fill);
    if (x == PIECES_DECLINED) {
      return PIECES_DECLINED;
    }
  }
  int32_t products[MOST_TILES];
  for (int64_t tile = 0; tile < tiles; tile++) {
    band bands[TN_WINDOW_RANK] = {{0}};
    int64_t rest = tile;
    for (uint32_t axis = w->rank; axis-- > 0;) {
      bands[axis] = band_at(&axes[axis], rest % band_count(&axes[axis]));
      rest /= band_count(&axes[axis]);
    }
    products[tile] = how->multiply(call, filters, patches_of(call, axes, bands, x));
  }
  return pieces_reshape(call, pieces_concat(call, products, (uint32_t)tiles, 3), y->shape, y->rank);
}

static int32_t multiply(const tn_call *call, int32_t filters, int32_t patches) {
  return OP("MatMul", filters, patches);
}

static int32_t convolution(const tn_call *call) {
  const bool transposed = strcmp(call->op, "ConvTranspose") == 0;
  const tn_shape shape = ref_shape_of(call->outputs[0]);
  tn_window window;
  if (tn_window_read(call->host, call->attrs, call->attr_count,
                     transposed ? TN_WINDOW_CONV_TRANSPOSE : TN_WINDOW_CONV, call->inputs[0],
                     call->inputs[1], &window) != TN_OK) {
    return PIECES_DECLINED;
  }
  const int32_t by_phases = transposed ? pieces_convolve_phases(call, &window) : TN_BUILD_ABSENT;
  if (by_phases != TN_BUILD_ABSENT) {
    return by_phases;
  }
  const int32_t bias = pieces_wide(call, 2);
  const int32_t x = pieces_wide(call, 0);
  const convolver how = {x, pieces_wide(call, 1), NUMBER(x, 0), multiply};
  const int32_t y = call->inputs[1]->count == 0 ? pieces_expand(call, how.fill, &shape)
                                                : pieces_convolve(call, &window, transposed, &how);
  return bias == TN_BUILD_ABSENT || y == PIECES_DECLINED
             ? y
             : OP("Add", y, pieces_along(call, bias, 1, shape.rank));
}

// What a pooling has so far. Positions are within a channel, and absent unless they are wanted.
typedef struct pooled {
  int32_t values, positions;
} pooled;

static int32_t reduce_taps(const tn_call *call, const char *op, int32_t taps, uint32_t axis) {
  return tn_build_with(call, op, TN_BUILD_ATTRS(TN_INT_ATTR("keepdims", 0)), taps, INTS(axis));
}

// The position of the padding, which comes after all others.
static int64_t nowhere(const tn_call *call) {
  return tn_view_span(call->inputs[0], 2, call->inputs[0]->rank);
}

static pooled pool_band(const tn_call *call, banding *along, band b, const char *reduction,
                        pooled x) {
  const uint32_t axis = 2 + along->axis;
  const int32_t taps = band_taps(call, along, b, band_inputs(call, along, b, x.values), axis);
  pooled y = {reduce_taps(call, reduction, taps, axis), TN_BUILD_ABSENT};
  if (x.positions != TN_BUILD_ABSENT) {
    const int32_t is_best = OP("Equal", taps, OP("Unsqueeze", y.values, INTS(axis)));
    const int32_t is_number = OP("Equal", taps, taps);
    const int32_t counts = OP("Or", is_best, OP("Not", is_number));
    const int32_t positions =
        band_taps(call, along, b, band_inputs(call, along, b, x.positions), axis);
    y.positions =
        reduce_taps(call, "ReduceMin", OP("Where", counts, positions, INTS(nowhere(call))), axis);
  }
  return y;
}

// The values are PIECES_DECLINED if it cannot be done.
static pooled pool_axis(const tn_call *call, const tn_window *w, uint32_t axis,
                        const char *reduction, int32_t fill, pooled x) {
  const tn_shape shape = tn_build_shape_of(call, x.values);
  double elements = (double)w->kernel[axis];
  for (uint32_t other = 0; other < shape.rank; other++) {
    elements *= other == 2 + axis ? 1 : (double)shape.sizes[other];
  }
  banding along = banding_of(w, false, axis, band_room(w->output[axis], elements, w->kernel[axis]));
  x.values = banding_pad(call, &along, x.values, fill);
  if (x.values == PIECES_DECLINED) {
    return x;
  }
  if (x.positions != TN_BUILD_ABSENT) {
    x.positions = banding_pad(call, &along, x.positions, INTS(nowhere(call)));
  }
  int32_t values[MOST_BANDS];
  int32_t positions[MOST_BANDS];
  const uint32_t count = (uint32_t)band_count(&along);
  for (uint32_t i = 0; i < count; i++) {
    const pooled y = pool_band(call, &along, band_at(&along, i), reduction, x);
    values[i] = y.values;
    positions[i] = y.positions;
  }
  return (pooled){pieces_concat(call, values, count, 2 + axis),
                  x.positions == TN_BUILD_ABSENT ? TN_BUILD_ABSENT
                                                 : pieces_concat(call, positions, count, 2 + axis)};
}

// From positions in a channel to those in all of X, or -1.
static int32_t indices_of(const tn_call *call, const tn_window *w, int32_t positions) {
  const tn_view *x = call->inputs[0];
  const int64_t plane = nowhere(call);
  int32_t renumbered = positions;
  if (tn_attr_int(call, "storage_order")) {
    int64_t reversed[TN_WINDOW_RANK];
    for (uint32_t axis = 0; axis < w->rank; axis++) {
      reversed[axis] = w->input[w->rank - 1 - axis];
    }
    const int32_t by_column =
        OP("Transpose", pieces_reshape(call, pieces_iota(call, plane), reversed, w->rank));
    renumbered = pieces_gather(call, pieces_pad(call, RESHAPE(by_column, plane), 0, 0, 1, INTS(0)),
                               positions, 0);
  }
  const int32_t starts =
      OP("Mul", RESHAPE(pieces_iota(call, tn_view_span(x, 0, 2)), x->shape[0], x->shape[1]),
         INTS(plane));
  return OP("Where", OP("Equal", positions, INTS(plane)), INTS(-1),
            OP("Add", renumbered, pieces_along(call, starts, 0, x->rank)));
}

static int32_t max_pool(const tn_call *call) {
  const tn_view *view = call->inputs[0];
  tn_window w;
  if (tn_pooling_window(call, call, view, &w) != TN_OK) {
    return PIECES_DECLINED;
  }
  pooled x = {0, TN_BUILD_ABSENT};
  if (tn_output(call, 1)) {
    const tn_shape shape = ref_shape_of(view);
    x.positions = pieces_expand(
        call, pieces_reshape(call, pieces_iota(call, nowhere(call)), w.input, w.rank), &shape);
  }
  const int32_t lowest = pieces_constant(call, view->dtype, ref_lowest(view->dtype));
  for (uint32_t axis = 0; axis < w.rank; axis++) {
    x = is_untouched(&w, axis) ? x : pool_axis(call, &w, axis, "ReduceMax", lowest, x);
    if (x.values == PIECES_DECLINED) {
      return PIECES_DECLINED;
    }
  }
  if (tn_output(call, 1)) {
    pieces_give(call, 1, indices_of(call, &w, x.positions));
  }
  return x.values;
}

typedef struct divisors {
  const tn_window *window;
  uint32_t axis;
  bool counts_padding;
} divisors;

static void count_taps(const void *data, int64_t output, ref_number *entries, int64_t rows) {
  (void)rows;
  const divisors *of = data;
  const tn_window *w = of->window;
  const uint32_t axis = of->axis;
  const int64_t start = output * w->strides[axis] - w->pad_begin[axis];
  const int64_t end = w->input[axis] + (of->counts_padding ? w->pad_end[axis] : 0);
  const int64_t skipped =
      of->counts_padding ? 0 : tn_divide_up(tn_max(0, -start), w->dilations[axis]);
  entries[0].f = (double)tn_max(
      0,
      tn_min(w->kernel[axis], tn_divide_up(tn_max(0, end - start), w->dilations[axis])) - skipped);
}

static int32_t average_pool(const tn_call *call) {
  tn_window w;
  if (tn_pooling_window(call, call, call->inputs[0], &w) != TN_OK) {
    return PIECES_DECLINED;
  }
  int32_t x = pieces_wide(call, 0);
  for (uint32_t axis = 0; axis < w.rank; axis++) {
    if (is_untouched(&w, axis)) {
      continue;
    }
    const divisors of = {&w, axis, tn_attr_int(call, "count_include_pad")};
    const int32_t counts =
        RESHAPE(pieces_table(call, TN_FLOAT64, 1, w.output[axis], count_taps, &of), -1);
    const int32_t sums =
        pool_axis(call, &w, axis, "ReduceSum", NUMBER(x, 0), (pooled){x, TN_BUILD_ABSENT}).values;
    if (sums == PIECES_DECLINED) {
      return PIECES_DECLINED;
    }
    x = OP(
        "Div", sums,
        pieces_along(call, tn_build_cast(call, counts, tn_build_type_of(call, x)), axis, w.rank));
  }
  return x;
}

const decomposition ref_window_pieces[] = {
    {"Conv", convolution},
    {"ConvTranspose", convolution},
    {"MaxPool", max_pool},
    {"AveragePool", average_pool},
    {0},
};
