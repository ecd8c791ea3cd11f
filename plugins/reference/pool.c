// MaxPool and AveragePool.
#include "reference.h"

// The taps of one output that fall inside the input, axis by axis.
typedef struct taps {
  int64_t first[TN_WINDOW_RANK]; // the input that the first of them reads
  int64_t counts[TN_WINDOW_RANK];
  int64_t count;
  double padded_count; // with those that fall in the padding
} taps;

static taps taps_of(const tn_window *w, int64_t output) {
  taps t = {.count = 1, .padded_count = 1};
  for (uint32_t axis = w->rank; axis-- > 0; output /= w->output[axis]) {
    const int64_t gap = w->dilations[axis];
    const int64_t start = output % w->output[axis] * w->strides[axis] - w->pad_begin[axis];
    const int64_t room = w->input[axis] - start;
    const int64_t skipped = tn_divide_up(tn_max(0, -start), gap);
    const int64_t end = tn_min(w->kernel[axis], tn_divide_up(tn_max(0, room), gap));
    t.first[axis] = start + skipped * gap;
    t.counts[axis] = tn_max(0, end - skipped);
    t.count *= t.counts[axis];
    t.padded_count *= (double)tn_min(w->kernel[axis], tn_divide_up(room + w->pad_end[axis], gap));
  }
  return t;
}

// The position in a channel that a tap reads.
static int64_t source_of(const tn_window *w, const taps *t, int64_t tap) {
  int64_t source = 0;
  int64_t stride = 1;
  for (uint32_t axis = w->rank; axis-- > 0; tap /= t->counts[axis]) {
    source += (t->first[axis] + tap % t->counts[axis] * w->dilations[axis]) * stride;
    stride *= w->input[axis];
  }
  return source;
}

static int64_t to_column_major(const tn_window *w, int64_t position) {
  int64_t result = 0;
  for (uint32_t axis = w->rank; axis-- > 0; position /= w->input[axis]) {
    result = result * w->input[axis] + position % w->input[axis];
  }
  return result;
}

tn_status ref_infer_pool(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  tn_window window;
  TN_TRY(tn_pooling_window(call, call, x, &window));
  tn_shape shape = ref_shape_of(x);
  memcpy(shape.sizes + 2, window.output, window.rank * sizeof *shape.sizes);
  TN_TRY(ref_set_output(call, 0, x->dtype, &shape));
  return ref_set_output(call, 1, TN_INT64, &shape);
}

// Writes the output at `position`, from the channel that starts at `channel` in the input.
typedef void (*pool_fn)(const tn_call *call, const tn_window *w, const taps *t, int64_t channel,
                        int64_t position);

static void largest(const tn_call *call, const tn_window *w, const taps *t, int64_t channel,
                    int64_t position) {
  const tn_view *x = call->inputs[0];
  ref_number best = ref_lowest(x->dtype);
  int64_t found = -1;
  for (int64_t tap = 0; tap < t->count; tap++) {
    const int64_t source = source_of(w, t, tap);
    const ref_number value = ref_get(x, channel + source);
    if (found < 0 || ref_below(ref_domain_of(x->dtype), best, value)) {
      best = value;
      found = source;
    }
  }
  ref_put(call->outputs[0], position, best);
  if (tn_output(call, 1)) {
    if (found >= 0) {
      found = channel + (tn_attr_int(call, "storage_order") ? to_column_major(w, found) : found);
    }
    tn_out(call, 1, int64_t)[position] = found;
  }
}

static void average(const tn_call *call, const tn_window *w, const taps *t, int64_t channel,
                    int64_t position) {
  double sum = 0;
  for (int64_t tap = 0; tap < t->count; tap++) {
    sum += ref_get(call->inputs[0], channel + source_of(w, t, tap)).f;
  }
  const double count = tn_attr_int(call, "count_include_pad") ? t->padded_count : (double)t->count;
  ref_put_real(call->outputs[0], position, count > 0 ? sum / count : NAN);
}

enum { POSITIONS_PER_LOOK = 256 };

static tn_status run_pool(const tn_call *call, pool_fn pool) {
  const tn_view *x = call->inputs[0];
  const tn_view *y = call->outputs[0];
  tn_window window;
  TN_TRY(tn_pooling_window(call, call, x, &window));
  const int64_t inputs = tn_view_span(x, 2, x->rank);
  const int64_t outputs = tn_view_span(y, 2, y->rank);
  for (int64_t position = 0; position < y->count; position++) {
    if (position % POSITIONS_PER_LOOK == 0 && tn_is_cancelled(call)) {
      break;
    }
    const taps t = taps_of(&window, position % outputs);
    pool(call, &window, &t, position / outputs * inputs, position);
  }
  return TN_OK;
}

static tn_status run_max_pool(const tn_call *call) {
  return run_pool(call, largest);
}

static tn_status run_average_pool(const tn_call *call) {
  return run_pool(call, average);
}

// clang-format off

static const tn_op_def ops[] = {
    TN_OP(.name = "MaxPool", .infer = ref_infer_pool, DECOMPOSED(SELECTS),
          .doc = "The largest element in each window over X [N, C, ...], never padding. `Indices` "
                 "has the first such element's position in all of X.",
          TN_INPUTS(IN("X", TN_TYPES(TN_FLOAT32, TN_FLOAT64, TN_FLOAT16, TN_BFLOAT16, TN_INT8,
                                     TN_UINT8))),
          TN_OUTPUTS(OUT("Y"), OTHER("Indices", ref_int64, TN_PORT_OPTIONAL)),
          TN_ATTRS(POOL_ATTRS, INT("storage_order", 0))),
    TN_OP(.name = "AveragePool", .infer = ref_infer_pool, DECOMPOSED(COMPUTES),
          .doc = "The mean of each window over X [N, C, ...]. With `count_include_pad` the padding "
                 "counts as zeros, but never what `ceil_mode` adds beyond it.",
          TN_INPUTS(IN("X", ref_floats)), TN_OUTPUTS(OUT("Y")),
          TN_ATTRS(POOL_ATTRS, INT("count_include_pad", 0))),
};

static const tn_kernel_def kernels[] = {
    KERNEL("MaxPool", .run = run_max_pool),
    KERNEL("AveragePool", .run = run_average_pool),
};
// clang-format on

const tn_manifest ref_pool = TN_PART(TN_OPS(ops), TN_KERNELS(kernels));
