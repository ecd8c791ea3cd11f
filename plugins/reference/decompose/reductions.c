// Decompositions of the ops that work along axes.
#include "pieces.h"

static uint32_t axes_of(const tn_call *call) {
  uint32_t mask = 0;
  (void)ref_reduced_axes(call, &mask); // `infer` has checked them
  return mask;
}

static int32_t reduce_mean(const tn_call *call) {
  const tn_view *view = call->inputs[0];
  const int64_t count = view->count / call->outputs[0]->count;
  if (is_real(view)) {
    const int32_t x = pieces_wide(call, 0);
    return OP("Div", pieces_reduce(call, "ReduceSum", x, axes_of(call)), NUMBER(x, count));
  }
  const int32_t x =
      tn_build_cast(call, 0, ref_domain_of(view->dtype) == REF_SIGNED ? TN_INT64 : TN_UINT64);
  return OP("Div", pieces_reduce(call, "ReduceSum", x, axes_of(call)), NUMBER(x, tn_max(1, count)));
}

// Turns the order around, and is its own inverse. For integers, -x would overflow.
static int32_t mirrored(const tn_call *call, int32_t x) {
  if (call->inputs[0]->dtype == TN_BOOL) {
    return OP("Not", x);
  }
  return is_real(call->inputs[0]) ? OP("Neg", x) : OP("Sub", NUMBER(x, -1), x);
}

static int32_t reduce_min(const tn_call *call) {
  return mirrored(call, pieces_reduce(call, "ReduceMax", mirrored(call, 0), axes_of(call)));
}

// Multiplies the two halves of an axis, until one slice is left.
static int32_t multiply_along(const tn_call *call, int32_t x, uint32_t axis) {
  for (int64_t length = call->inputs[0]->shape[axis]; length != 1;) {
    const int64_t half = tn_max(1, tn_divide_up(length, 2));
    if (length != 2 * half) {
      x = pieces_pad(call, x, axis, 0, 2 * half - length, NUMBER(x, 1));
    }
    x = OP("Mul", pieces_slice(call, x, axis, 0, half), pieces_slice(call, x, axis, half, half));
    length = half;
  }
  return x;
}

static int32_t reduce_product(const tn_call *call) {
  int32_t x = pieces_wide(call, 0);
  for (uint32_t axis = 0; axis < call->inputs[0]->rank; axis++) {
    x = tn_has_axis(axes_of(call), axis) ? multiply_along(call, x, axis) : x;
  }
  return x;
}

// Floats are divided by the largest first, so that no square overflows or vanishes.
static int32_t reduce_l2(const tn_call *call) {
  const uint32_t axes = axes_of(call);
  if (!is_real(call->inputs[0])) {
    const int32_t x = tn_build_cast(call, 0, TN_FLOAT64);
    return OP("Sqrt", pieces_reduce(call, "ReduceSum", OP("Mul", x, x), axes));
  }
  const int32_t x = pieces_wide(call, 0);
  const int32_t unit = pieces_unit(call, OP("Abs", x), axes);
  const int32_t shares = OP("Div", x, unit);
  return OP("Mul", OP("Sqrt", pieces_reduce(call, "ReduceSum", OP("Mul", shares, shares), axes)),
            unit);
}

static int32_t global_average_pool(const tn_call *call) {
  return pieces_reduce(call, "ReduceMean", 0, axes_of(call));
}

static int32_t global_max_pool(const tn_call *call) {
  return pieces_reduce(call, "ReduceMax", 0, axes_of(call));
}

// Each extreme element scores by its place, a NaN more than any of those, and the best score wins.
static int32_t arg_extreme(const tn_call *call, const char *reduction) {
  const tn_view *view = call->inputs[0];
  const uint32_t axis = tn_axis(tn_attr_int(call, "axis"), view->rank);
  const int64_t length = view->shape[axis];
  const bool takes_last = tn_attr_int(call, "select_last_index");
  const int32_t x =
      !is_real(view) && TN_DTYPE_BITS(view->dtype) == 16 ? tn_build_cast(call, 0, TN_INT32) : 0;
  const int32_t places = pieces_along(call, pieces_iota(call, length), axis, view->rank);
  const int32_t merits = takes_last ? places : OP("Sub", INTS(length - 1), places);
  int32_t scores =
      OP("Where", OP("Equal", x, pieces_reduce(call, reduction, x, 1U << axis)), merits, INTS(0));
  if (is_real(view)) {
    scores = OP("Where", OP("Equal", x, x), scores, OP("Add", merits, INTS(length)));
  }
  const int32_t best =
      OP("Mod", pieces_reduce(call, "ReduceMax", scores, 1U << axis), INTS(length));
  return takes_last ? best : OP("Sub", INTS(length - 1), best);
}

static int32_t arg_max(const tn_call *call) {
  return arg_extreme(call, "ReduceMax");
}

static int32_t arg_min(const tn_call *call) {
  return arg_extreme(call, "ReduceMin");
}

// Moves the elements on by `distance`, in the direction of the scan.
static int32_t delayed(const tn_call *call, int32_t x, uint32_t axis, int64_t distance,
                       int32_t fill) {
  const int64_t kept = call->inputs[0]->shape[axis] - distance;
  const int64_t back = tn_attr_int(call, "reverse") ? distance : 0;
  return pieces_pad(call, pieces_slice(call, x, axis, back, kept), axis, distance - back, back,
                    fill);
}

// The scan of Hillis and Steele: each step doubles how many elements a result covers.
int32_t pieces_scan(const tn_call *call, uint32_t axis, combine_fn combine, double identity) {
  int32_t results = pieces_wide(call, 0);
  const int32_t fill = NUMBER(results, identity);
  if (tn_attr_int(call, "exclusive")) {
    results = delayed(call, results, axis, 1, fill);
  }
  for (int64_t covered = 1; covered < call->inputs[0]->shape[axis]; covered *= 2) {
    results = combine(call, results, delayed(call, results, axis, covered, fill));
  }
  return results;
}

static int32_t cumulative_sum(const tn_call *call) {
  return pieces_scan(call, tn_axis(tn_index_at(call->inputs[1], 0), call->inputs[0]->rank),
                     pieces_add, 0);
}

const decomposition ref_reduction_pieces[] = {
    {"ReduceMean", reduce_mean},
    {"ReduceMin", reduce_min},
    {"ReduceProd", reduce_product},
    {"ReduceL2", reduce_l2},
    {"GlobalAveragePool", global_average_pool},
    {"GlobalMaxPool", global_max_pool},
    {"ArgMax", arg_max},
    {"ArgMin", arg_min},
    {"CumSum", cumulative_sum},
    {0},
};
