// Reductions, scans and poolings that are formulas of others.
#include "../decompose/pieces.h"

static tn_status read_axes(const tn_call *call, uint32_t *out_mask) {
  return tn_reduction_axes(call, tn_input(call, 1), call->inputs[0]->rank,
                           tn_attr_int(call, "noop_with_empty_axes"), out_mask);
}

static uint32_t axes_of(const tn_call *call) {
  uint32_t mask = 0;
  (void)read_axes(call, &mask); // `infer` has checked them
  return mask;
}

static tn_status infer_reduce(const tn_call *call) {
  uint32_t mask = 0;
  TN_TRY(read_axes(call, &mask));
  return ref_set_reduced_output(call, mask, tn_attr_int(call, "keepdims"));
}

static int32_t sum_of(const tn_call *call, int32_t x) {
  return pieces_reduce(call, "ReduceSum", x, axes_of(call));
}

static int32_t as_reals(const tn_call *call) {
  return is_real(call->inputs[0]) ? pieces_wide(call, 0) : CAST(0, TN_FLOAT64);
}

static int32_t l1(const tn_call *call) {
  return sum_of(call, OP("Abs", pieces_wide(call, 0)));
}

static int32_t sum_of_squares(const tn_call *call) {
  const int32_t x = pieces_wide(call, 0);
  return sum_of(call, OP("Mul", x, x));
}

static int32_t log_of_sum(const tn_call *call) {
  return OP("Log", sum_of(call, as_reals(call)));
}

// What can be taken off before the exponentials. An infinity would leave NaN.
static int32_t finite_or_zero(const tn_call *call, int32_t x) {
  return OP("Where", OP("Less", OP("Abs", x), NUMBER(x, INFINITY)), x, NUMBER(x, 0));
}

static int32_t log_sum_exp(const tn_call *call) {
  const int32_t x = as_reals(call);
  const int32_t shift = finite_or_zero(call, pieces_reduce(call, "ReduceMax", x, axes_of(call)));
  return OP("Add", OP("Log", sum_of(call, OP("Exp", OP("Sub", x, shift)))), shift);
}

static int64_t axis_of(const tn_call *call) {
  return tn_input(call, 1) ? tn_index_at(call->inputs[1], 0) : tn_attr_int(call, "axis");
}

static tn_status infer_along(const tn_call *call) {
  TN_TRY(ref_check_scalar(call, 1, "axis"));
  TN_TRY(tn_check_axis(call, axis_of(call), call->inputs[0]->rank, &(uint32_t){0}));
  return tn_set_output_like(call, 0, call->inputs[0]);
}

static uint32_t checked_axis(const tn_call *call) {
  return tn_axis(axis_of(call), call->inputs[0]->rank);
}

static int32_t multiply(const tn_call *call, int32_t a, int32_t b) {
  return OP("Mul", a, b);
}

static int32_t cumulative_product(const tn_call *call) {
  return pieces_scan(call, checked_axis(call), multiply, 1);
}

static int32_t log_add_exp(const tn_call *call, int32_t a, int32_t b) {
  const int32_t gap = OP("Where", OP("Equal", a, b), NUMBER(a, 0), OP("Abs", OP("Sub", a, b)));
  return OP("Add", OP("Max", a, b), pieces_log1p(call, OP("Exp", OP("Neg", gap))));
}

static int32_t log_cumulative_sum_exp(const tn_call *call) {
  return pieces_scan(call, checked_axis(call), log_add_exp, -INFINITY);
}

static int32_t hardmax(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  const uint32_t axis = checked_axis(call);
  const int32_t places = pieces_along(call, pieces_iota(call, x->shape[axis]), axis, x->rank);
  return OP("Equal", PASSING("ArgMax", " axis ", 0), places);
}

static int32_t root(const tn_call *call, int32_t sums, double p) {
  return p == 2 ? OP("Sqrt", sums) : OP("Pow", sums, NUMBER(sums, 1 / p));
}

static int32_t power(const tn_call *call, int32_t sizes, double p) {
  return p == 2 ? OP("Mul", sizes, sizes) : OP("Pow", sizes, NUMBER(sizes, p));
}

// In the unit that it sets.
static int32_t norm(const tn_call *call, int32_t x, uint32_t axes, int32_t *out_unit) {
  const double p = (double)tn_attr_int(call, "p");
  const int32_t sizes = OP("Abs", x);
  *out_unit = pieces_unit(call, sizes, axes);
  return root(
      call, pieces_reduce(call, "ReduceSum", power(call, OP("Div", sizes, *out_unit), p), axes), p);
}

static tn_status infer_normalization(const tn_call *call) {
  TN_TRY(ref_count_attr(call, "p", 1, &(int64_t){0}));
  return infer_along(call);
}

static int32_t lp_normalization(const tn_call *call) {
  const int32_t x = pieces_wide(call, 0);
  int32_t unit = TN_BUILD_ABSENT;
  const int32_t length = norm(call, x, 1U << checked_axis(call), &unit);
  return OP("Div", OP("Div", x, unit),
            OP("Where", OP("Equal", length, NUMBER(x, 0)), NUMBER(x, 1), length));
}

static tn_status infer_global_pool(const tn_call *call) {
  TN_TRY(ref_count_attr(call, "p", 1, &(int64_t){0}));
  TN_TRY(ref_check_min_rank(call, 0, "X", 3));
  return ref_set_reduced_output(call, axes_from(2, call->inputs[0]->rank), true);
}

static int32_t global_lp_pool(const tn_call *call) {
  int32_t unit = TN_BUILD_ABSENT;
  const int32_t length =
      norm(call, pieces_wide(call, 0), axes_from(2, call->inputs[0]->rank), &unit);
  return OP("Mul", length, unit);
}

static tn_status infer_pool(const tn_call *call) {
  TN_TRY(ref_count_attr(call, "p", 1, &(int64_t){0}));
  return ref_infer_pool(call);
}

// With all its padding in place, a window's mean is a fixed share of its sum.
static int32_t lp_pool(const tn_call *call) {
  const double p = (double)tn_attr_int(call, "p");
  tn_window w;
  if (tn_pooling_window(call, call, call->inputs[0], &w) != TN_OK) {
    return PIECES_DECLINED;
  }
  int32_t powers = power(call, OP("Abs", pieces_wide(call, 0)), p);
  double taps = 1;
  for (uint32_t axis = 0; axis < w.rank; axis++) {
    powers = pieces_pad(call, powers, 2 + axis, w.pad_begin[axis],
                        w.pad_end[axis] + w.overhang[axis], NUMBER(powers, 0));
    taps *= (double)w.kernel[axis];
  }
  const int32_t means = PASSING("AveragePool", " kernel_shape strides dilations ", powers);
  return root(call, pieces_scale(call, means, taps), p);
}

// clang-format off
#define REDUCE(op, function, text) \
  TN_OP(.name = (op), .infer = infer_reduce, FORMULA(function, COMPUTES), \
        .doc = text " The axes are as for ReduceSum.", \
        TN_INPUTS(HINTED("data", ref_wide, 'T', 0, "0.25 to 4"), \
                  HINTED("axes", ref_int64, 0, OPTIONAL_VALUE, "[1] -1 to 1")), \
        TN_OUTPUTS(OUT("reduced")), TN_ATTRS(INT("keepdims", 1), INT("noop_with_empty_axes", 0)))
#define OF_FLOATS(op, inference, function) \
  .name = (op), .infer = (inference), FORMULA(function, COMPUTES), \
  TN_INPUTS(IN("X", ref_floats)), TN_OUTPUTS(OUT("Y"))

static const tn_op_def ops[] = {
    REDUCE("ReduceL1", l1, "The sum of absolute values."),
    REDUCE("ReduceSumSquare", sum_of_squares, "The sum of squares."),
    REDUCE("ReduceLogSum", log_of_sum, "The logarithm of the sum."),
    REDUCE("ReduceLogSumExp", log_sum_exp,
           "The logarithm of the sum of exponentials, without overflow."),
    TN_OP(.name = "CumProd", .infer = infer_along, FORMULA(cumulative_product, COMPUTES),
          .doc = "As CumSum, with products.",
          TN_INPUTS(HINTED("x", ref_wide, 'T', 0, "-1 to 1"),
                    HINTED("axis", ref_indices, 0, TN_PORT_VALUE, "[] -1 to 1")),
          TN_OUTPUTS(OUT("y")), TN_ATTRS(INT("exclusive", 0), INT("reverse", 0))),
    TN_OP(OF_FLOATS("LogCumSumExp", infer_along, log_cumulative_sum_exp),
          .doc = "The logarithm of the running sums of exponentials, without overflow.",
          TN_ATTRS(INT("axis", 0))),
    TN_OP(OF_FLOATS("Hardmax", infer_along, hardmax), TN_ATTRS(INT("axis", -1)),
          .doc = "1 at the first of the largest elements along the axis, and else 0."),
    TN_OP(OF_FLOATS("LpNormalization", infer_normalization, lp_normalization),
          .doc = "Divides each line along the axis by its p-norm. Zeros stay zeros.",
          TN_ATTRS(INT("axis", -1), INT("p", 2))),
    TN_OP(OF_FLOATS("GlobalLpPool", infer_global_pool, global_lp_pool), TN_ATTRS(INT("p", 2)),
          .doc = "The p-norm of each channel of [N, C, ...]. The spatial axes stay, with size 1."),
    TN_OP(OF_FLOATS("LpPool", infer_pool, lp_pool),
          .doc = "The p-norm of each window over X [N, C, ...].",
          TN_ATTRS(POOL_ATTRS, INT("p", 2))),
};
// clang-format on

const tn_manifest ref_reductions = TN_PART(TN_OPS(ops));
