// The decomposition of Resize: along each axis, a weighted sum of gathered slices.
#include "pieces.h"

#include <resize_geometry.h>

typedef struct line {
  const resize_geometry *resize;
  const resized_axis *axis;
} line;

static int64_t first_tap(const line *along, double position) {
  return (int64_t)ceil(position - resize_reach(along->resize->call, along->axis));
}

static void nearest_source(const void *data, int64_t output, ref_number *entries, int64_t rows) {
  (void)rows;
  const line *along = data;
  const double position = resize_source(along->resize, along->axis, output);
  entries[0].i = isnan(position) ? 0
                                 : tn_clamp((int64_t)resize_nearest(along->resize->call, position),
                                            0, along->axis->input - 1);
}

static void tap_weights(const void *data, int64_t output, ref_number *entries, int64_t taps) {
  const line *along = data;
  const double position = resize_source(along->resize, along->axis, output);
  double total = 0;
  for (int64_t tap = 0; tap < taps; tap++) {
    entries[tap].f = isnan(position) ? 0
                                     : resize_weight(along->resize->call, along->axis, position,
                                                     first_tap(along, position) + tap);
    total += entries[tap].f;
  }
  for (int64_t tap = 0; tap < taps; tap++) {
    entries[tap].f /= total != 0 ? total : 1;
  }
}

// A tap without weight reads a zero that follows the inputs, or an infinity there would spread.
static void tap_sources(const void *data, int64_t output, ref_number *entries, int64_t taps) {
  const line *along = data;
  const int64_t inputs = along->axis->input;
  const double position = resize_source(along->resize, along->axis, output);
  tap_weights(data, output, entries, taps);
  for (int64_t tap = 0; tap < taps; tap++) {
    entries[tap].i =
        entries[tap].f == 0 ? inputs : tn_clamp(first_tap(along, position) + tap, 0, inputs - 1);
  }
}

static void is_outside(const void *data, int64_t output, ref_number *entries, int64_t rows) {
  (void)rows;
  const line *along = data;
  entries[0].i = isnan(resize_source(along->resize, along->axis, output)) != 0;
}

static int32_t interpolate(const tn_call *call, const line *along, int32_t x, uint32_t axis) {
  const int64_t taps = (int64_t)fmin(2 * resize_reach(call, along->axis), INT32_MAX) + 1;
  const int64_t outputs = along->axis->output;
  tn_shape shape = tn_build_shape_of(call, x);
  const int32_t sources = pieces_table(call, TN_INT64, taps, outputs, tap_sources, along);
  const int32_t table = pieces_table(call, TN_FLOAT64, taps, outputs, tap_weights, along);
  const int32_t weights = pieces_along(call, tn_build_cast(call, table, tn_build_type_of(call, x)),
                                       axis, along->resize->rank + 1);
  const int32_t gathered =
      pieces_gather(call, pieces_pad(call, x, axis, 0, 1, NUMBER(x, 0)), sources, axis);
  shape.sizes[axis] = outputs;
  return pieces_reshape(call,
                        pieces_reduce(call, "ReduceSum", OP("Mul", gathered, weights), 1U << axis),
                        shape.sizes, shape.rank);
}

static int32_t resize_axis(const tn_call *call, const resize_geometry *r, int32_t x,
                           uint32_t axis) {
  const line along = {r, &r->axes[axis]};
  const int64_t outputs = along.axis->output;
  if (tn_attr_is(call, "mode", "nearest")) {
    x = pieces_gather(call, x,
                      RESHAPE(pieces_table(call, TN_INT64, 1, outputs, nearest_source, &along), -1),
                      axis);
  } else {
    x = interpolate(call, &along, x, axis);
  }
  if (!resize_region(call)) {
    return x;
  }
  const int32_t flags =
      tn_build_cast(call, pieces_table(call, TN_INT64, 1, outputs, is_outside, &along), TN_BOOL);
  const int32_t fill =
      tn_build_scalar(call, TN_FLOAT64, tn_attr_float(call, "extrapolation_value"));
  return OP("Where", pieces_along(call, RESHAPE(flags, -1), axis, r->rank),
            tn_build_cast(call, fill, tn_build_type_of(call, x)), x);
}

static int32_t resize(const tn_call *call) {
  const tn_view *view = call->inputs[0];
  resize_geometry r;
  if (resize_region(call) && !(resize_region(call)->flags & TN_VIEW_CONSTANT)) {
    return pieces_decline(call, "its region of interest is not constant");
  }
  if (resize_read(call, &r) != TN_OK) {
    return PIECES_DECLINED;
  }
  const bool interpolates = !tn_attr_is(call, "mode", "nearest");
  const bool rounds = interpolates && !is_real(view);
  int32_t x = interpolates ? pieces_wide(call, 0) : 0;
  if (rounds) {
    x = tn_build_cast(call, x, TN_DTYPE_BITS(view->dtype) < 32 ? TN_FLOAT32 : TN_FLOAT64);
  }
  for (int growing = 0; growing < 2; growing++) { // so that no step is larger than both ends
    for (uint32_t axis = 0; axis < r.rank; axis++) {
      if (resize_changes(call, &r.axes[axis]) &&
          (r.axes[axis].output > r.axes[axis].input) == growing) {
        x = resize_axis(call, &r, x, axis);
      }
    }
  }
  return rounds ? OP("Clip", OP("Round", x), NUMBER(x, ref_lowest(view->dtype).i),
                     NUMBER(x, ref_highest(view->dtype).u))
                : x;
}

const decomposition ref_resize_pieces[] = {{"Resize", resize}, {0}};
