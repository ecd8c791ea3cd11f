// Decompositions of the convolutions and the poolings.
//
// Along one axis at a time, a Gather turns the inputs into [taps, outputs]. A tap that falls into
// the padding reads one slice that is appended to the inputs. That multiplies the size by the
// number of taps, so large calls go in bands of outputs.
#include "pieces.h"

enum { BAND_ELEMENTS = 1 << 22, MOST_BANDS = 256 };

// Some outputs along one spatial axis.
typedef struct band {
  const tn_window *window;
  bool transposed;
  uint32_t axis; // of the window
  int64_t first, count;
} band;

static int64_t source_of(const band *b, int64_t output, int64_t tap) {
  const tn_window *w = b->window;
  const int64_t stride = w->strides[b->axis];
  const int64_t reach = tap * w->dilations[b->axis] - w->pad_begin[b->axis];
  if (b->transposed && (output - reach) % stride != 0) {
    return w->input[b->axis];
  }
  const int64_t index = b->transposed ? (output - reach) / stride : output * stride + reach;
  return index < 0 ? w->input[b->axis] : tn_min(index, w->input[b->axis]);
}

static void tap_sources(const void *data, int64_t output, ref_number *entries, int64_t taps) {
  const band *b = data;
  for (int64_t tap = 0; tap < taps; tap++) {
    entries[tap].i = source_of(b, b->first + output, tap);
  }
}

static bool is_untouched(const tn_window *w, uint32_t axis) {
  return w->kernel[axis] == 1 && w->strides[axis] == 1 && w->pad_begin[axis] == 0 &&
         w->output[axis] == w->input[axis];
}

static int32_t with_padding(const tn_call *call, const band *b, int32_t x, int32_t fill) {
  const tn_window *w = b->window;
  const bool reads_padding =
      b->transposed ? !is_untouched(w, b->axis)
                    : w->pad_begin[b->axis] + w->pad_end[b->axis] + w->overhang[b->axis] > 0;
  return pieces_pad(call, x, 2 + b->axis, 0, reads_padding, fill);
}

// `at` is the axis of x, which has its padding.
static int32_t gather_taps(const tn_call *call, const band *b, int32_t x, uint32_t at) {
  if (is_untouched(b->window, b->axis)) {
    return OP("Unsqueeze", pieces_slice(call, x, at, b->first, b->count), INTS(at));
  }
  return pieces_gather(
      call, x, pieces_table(call, TN_INT64, b->window->kernel[b->axis], b->count, tap_sources, b),
      at);
}

// How many of the outputs go into one band, if each takes that many elements.
static int64_t band_length(int64_t outputs, double elements) {
  return tn_max((int64_t)ceil(BAND_ELEMENTS / fmax(1, elements)),
                tn_divide_up(outputs, MOST_BANDS));
}

// The filters as [groups, filters, channels * taps].
static int32_t filters_of(const tn_call *call, bool transposed) {
  const tn_view *w = call->inputs[1];
  const int64_t groups = tn_attr_int(call, "group");
  const int64_t taps = tn_view_span(w, 2, w->rank);
  const int32_t filters = pieces_wide(call, 1);
  if (!transposed) {
    return RESHAPE(filters, groups, w->shape[0] / groups, w->shape[1] * taps);
  }
  const int32_t grouped = RESHAPE(filters, groups, w->shape[0] / groups, w->shape[1], taps);
  return RESHAPE(pieces_transpose(call, grouped, (const int64_t[]){0, 2, 1, 3}, 4), groups,
                 w->shape[1], w->shape[0] / groups * taps);
}

// From [N, C, inputs...] to [N, groups, channels * taps, outputs], for a band of the first axis.
static int32_t patches_of(const tn_call *call, const band *rows, int32_t x) {
  const tn_window *w = rows->window;
  const tn_view *y = call->outputs[0];
  int64_t order[2 * TN_MAX_RANK] = {0, 1};
  bool is_pointwise = true;
  for (uint32_t axis = 0; axis < w->rank; axis++) {
    const band all = {w, rows->transposed, axis, 0, w->output[axis]};
    x = gather_taps(call, axis == 0 ? rows : &all, x, 2 + 2 * axis);
    order[2 + axis] = 2 + 2 * (int64_t)axis;
    order[2 + w->rank + axis] = 3 + 2 * (int64_t)axis;
    is_pointwise = is_pointwise && w->kernel[axis] == 1;
  }
  if (!is_pointwise && w->rank > 1) {
    x = pieces_transpose(call, x, order, 2 + 2 * w->rank);
  }
  return RESHAPE(x, y->shape[0], tn_attr_int(call, "group"), -1,
                 rows->count * tn_view_span(y, 3, y->rank));
}

static int32_t convolve(const tn_call *call, const tn_window *w, bool transposed) {
  const tn_view *y = call->outputs[0];
  const int32_t filters = filters_of(call, transposed);
  int32_t x = pieces_wide(call, 0);
  double row_elements = (double)tn_view_span(call->inputs[0], 0, 2);
  for (uint32_t axis = 0; axis < w->rank; axis++) {
    x = with_padding(call, &(band){.window = w, .transposed = transposed, .axis = axis}, x,
                     NUMBER(x, 0));
    row_elements *= (double)w->kernel[axis] * (double)(axis == 0 ? 1 : w->output[axis]);
  }
  const int64_t length = band_length(w->output[0], row_elements);
  int32_t bands[MOST_BANDS];
  uint32_t count = 0;
  for (int64_t first = 0; first < w->output[0]; first += length) {
    const band rows = {w, transposed, 0, first, tn_min(length, w->output[0] - first)};
    bands[count++] = OP("MatMul", filters, patches_of(call, &rows, x));
  }
  return pieces_reshape(call, pieces_concat(call, bands, count, 3), y->shape, y->rank);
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
  const int32_t bias = pieces_wide(call, 2);
  const int32_t y = call->inputs[1]->count == 0
                        ? pieces_expand(call, NUMBER(pieces_wide(call, 0), 0), &shape)
                        : convolve(call, &window, transposed);
  return bias == TN_ABSENT ? y : OP("Add", y, pieces_along(call, bias, 1, shape.rank));
}

// What a pooling has so far. Positions are within a channel, and absent unless they are wanted.
typedef struct pooled {
  int32_t values, positions;
} pooled;

static int32_t reduce_taps(const tn_call *call, const char *op, int32_t taps, uint32_t axis) {
  return tn_build_with(call, op, TN_WITH(TN_INT_ATTR("keepdims", 0)), taps, INTS(axis));
}

// The position of the padding, which comes after all others.
static int64_t nowhere(const tn_call *call) {
  return tn_view_span(call->inputs[0], 2, call->inputs[0]->rank);
}

static pooled pool_band(const tn_call *call, const band *b, const char *reduction, pooled x) {
  const uint32_t axis = 2 + b->axis;
  const int32_t taps = gather_taps(call, b, x.values, axis);
  pooled y = {reduce_taps(call, reduction, taps, axis), TN_ABSENT};
  if (x.positions != TN_ABSENT) {
    const int32_t is_best = OP("Equal", taps, OP("Unsqueeze", y.values, INTS(axis)));
    const int32_t is_number = OP("Equal", taps, taps);
    const int32_t counts = OP("Or", is_best, OP("Not", is_number));
    y.positions = reduce_taps(
        call, "ReduceMin",
        OP("Where", counts, gather_taps(call, b, x.positions, axis), INTS(nowhere(call))), axis);
  }
  return y;
}

static pooled pool_axis(const tn_call *call, const tn_window *w, uint32_t axis,
                        const char *reduction, int32_t fill, pooled x) {
  band b = {.window = w, .axis = axis};
  x.values = with_padding(call, &b, x.values, fill);
  if (x.positions != TN_ABSENT) {
    x.positions = with_padding(call, &b, x.positions, INTS(nowhere(call)));
  }
  const tn_shape shape = tn_build_shape_of(call, x.values);
  double elements = (double)w->kernel[axis];
  for (uint32_t other = 0; other < shape.rank; other++) {
    elements *= other == 2 + axis ? 1 : (double)shape.sizes[other];
  }
  const int64_t length = band_length(w->output[axis], elements);
  int32_t values[MOST_BANDS];
  int32_t positions[MOST_BANDS];
  uint32_t count = 0;
  for (; b.first < w->output[axis]; b.first += length, count++) {
    b.count = tn_min(length, w->output[axis] - b.first);
    const pooled y = pool_band(call, &b, reduction, x);
    values[count] = y.values;
    positions[count] = y.positions;
  }
  return (pooled){pieces_concat(call, values, count, 2 + axis),
                  x.positions == TN_ABSENT ? TN_ABSENT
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
  pooled x = {0, TN_ABSENT};
  if (tn_output(call, 1)) {
    const tn_shape shape = ref_shape_of(view);
    x.positions = pieces_expand(
        call, pieces_reshape(call, pieces_iota(call, nowhere(call)), w.input, w.rank), &shape);
  }
  const int32_t lowest = pieces_constant(call, view->dtype, ref_lowest(view->dtype));
  for (uint32_t axis = 0; axis < w.rank; axis++) {
    x = is_untouched(&w, axis) ? x : pool_axis(call, &w, axis, "ReduceMax", lowest, x);
  }
  if (tn_output(call, 1)) {
    pieces_give(call, 1, indices_of(call, &w, x.positions));
  }
  return x.values;
}

typedef struct divisors {
  band all;
  bool counts_padding;
} divisors;

static void count_taps(const void *data, int64_t output, ref_number *entries, int64_t rows) {
  (void)rows;
  const divisors *of = data;
  const tn_window *w = of->all.window;
  const uint32_t axis = of->all.axis;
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
    const divisors of = {{.window = &w, .axis = axis}, tn_attr_int(call, "count_include_pad")};
    const int32_t counts =
        RESHAPE(pieces_table(call, TN_FLOAT64, 1, w.output[axis], count_taps, &of), -1);
    const int32_t sums =
        pool_axis(call, &w, axis, "ReduceSum", NUMBER(x, 0), (pooled){x, TN_ABSENT}).values;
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
