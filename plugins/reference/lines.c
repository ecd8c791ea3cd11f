// Ops that work on each line along one axis: ArgMax, ArgMin, CumSum, TopK and the softmaxes.
#include "reference.h"

static int64_t axis_of(const tn_call *call) {
  return tn_attr_of(call, "axis") ? tn_attr_int(call, "axis") : tn_index_at(call->inputs[1], 0);
}

// Room for a line, and for TopK's order of it.
static tn_status prepare_lines(tn_call *call) {
  const tn_view *x = call->inputs[0];
  return ref_reserve(call, 2, x->count > 0 ? x->shape[tn_axis(axis_of(call), x->rank)] : 0);
}

// Writes the outputs for one line, whose values it may overwrite.
typedef void (*line_fn)(const tn_call *call, const ref_axis_lines *lines, int64_t line,
                        ref_number *values);

static tn_status run_lines(const tn_call *call, line_fn compute) {
  const ref_axis_lines lines = ref_lines_along(call->inputs[0], axis_of(call));
  for (int64_t line = 0; line < lines.count; line++) {
    ref_load(call->inputs[0], ref_line_start(&lines, line, lines.length), lines.step, lines.length,
             call->scratch);
    compute(call, &lines, line, call->scratch);
  }
  return TN_OK;
}

static void store_line(const tn_view *y, const ref_axis_lines *lines, int64_t line,
                       const ref_number *values) {
  ref_store(y, ref_line_start(lines, line, lines->length), lines->step, lines->length, values);
}

static tn_status infer_same_shape(const tn_call *call) {
  uint32_t axis = 0;
  TN_TRY(ref_check_scalar(call, 1, "axis"));
  TN_TRY(tn_check_axis(call, axis_of(call), call->inputs[0]->rank, &axis));
  return tn_set_output_like(call, 0, call->inputs[0]);
}

// Subtracts the largest value, so that no exponential overflows.
static void shift_to_zero(ref_number *values, int64_t count) {
  double largest = -INFINITY;
  for (int64_t k = 0; k < count; k++) {
    largest = values[k].f > largest ? values[k].f : largest;
  }
  for (int64_t k = 0; k < count; k++) {
    values[k].f -= largest;
  }
}

static void softmax(const tn_call *call, const ref_axis_lines *lines, int64_t line,
                    ref_number *values) {
  shift_to_zero(values, lines->length);
  double sum = 0;
  for (int64_t k = 0; k < lines->length; k++) {
    values[k].f = exp(values[k].f);
    sum += values[k].f;
  }
  for (int64_t k = 0; k < lines->length; k++) {
    values[k].f /= sum;
  }
  store_line(call->outputs[0], lines, line, values);
}

static void log_softmax(const tn_call *call, const ref_axis_lines *lines, int64_t line,
                        ref_number *values) {
  shift_to_zero(values, lines->length);
  // The largest term is 1. Kept apart from it, small ones are not rounded away.
  double ones = 0;
  double rest = 0;
  for (int64_t k = 0; k < lines->length; k++) {
    *(values[k].f == 0 ? &ones : &rest) += exp(values[k].f);
  }
  const double log_sum = log1p(ones - 1 + rest);
  for (int64_t k = 0; k < lines->length; k++) {
    values[k].f -= log_sum;
  }
  store_line(call->outputs[0], lines, line, values);
}

static void cumulative_sum(const tn_call *call, const ref_axis_lines *lines, int64_t line,
                           ref_number *values) {
  const ref_operation add = ref_add[ref_domain_of(call->inputs[0]->dtype)];
  const bool exclusive = tn_attr_int(call, "exclusive");
  const bool reverse = tn_attr_int(call, "reverse");
  ref_number total = {0};
  for (int64_t k = 0; k < lines->length; k++) {
    ref_number *value = &values[reverse ? lines->length - 1 - k : k];
    const ref_number before = total;
    total = add(total, *value);
    *value = exclusive ? before : total;
  }
  store_line(call->outputs[0], lines, line, values);
}

static tn_status infer_arg(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  uint32_t reduced = 0;
  TN_TRY(tn_check_axis(call, axis_of(call), x->rank, &reduced));
  if (x->shape[reduced] == 0) {
    return tn_invalid(call, "axis %u is empty, so there is no element to choose", reduced);
  }
  tn_shape shape = {0};
  for (uint32_t axis = 0; axis < x->rank; axis++) {
    if (axis != reduced || tn_attr_int(call, "keepdims")) {
      shape.sizes[shape.rank++] = axis == reduced ? 1 : x->shape[axis];
    }
  }
  return ref_set_output(call, 0, TN_INT64, &shape);
}

static bool beats(ref_domain domain, ref_number a, ref_number b, bool largest) {
  if (domain == REF_REAL && (isnan(a.f) || isnan(b.f))) {
    return !isnan(b.f);
  }
  return largest ? ref_below(domain, b, a) : ref_below(domain, a, b);
}

static int64_t find_extreme(const tn_call *call, const ref_number *values, int64_t count,
                            bool largest) {
  const ref_domain domain = ref_domain_of(call->inputs[0]->dtype);
  const bool last = tn_attr_int(call, "select_last_index");
  int64_t best = 0;
  for (int64_t k = 1; k < count; k++) {
    if (last ? !beats(domain, values[best], values[k], largest)
             : beats(domain, values[k], values[best], largest)) {
      best = k;
    }
  }
  return best;
}

static void arg_max(const tn_call *call, const ref_axis_lines *lines, int64_t line,
                    ref_number *values) {
  tn_out(call, 0, int64_t)[line] = find_extreme(call, values, lines->length, true);
}

static void arg_min(const tn_call *call, const ref_axis_lines *lines, int64_t line,
                    ref_number *values) {
  tn_out(call, 0, int64_t)[line] = find_extreme(call, values, lines->length, false);
}

static tn_status infer_top_k(const tn_call *call) {
  tn_shape shape = ref_shape_of(call->inputs[0]);
  uint32_t axis = 0;
  TN_TRY(tn_check_axis(call, axis_of(call), shape.rank, &axis));
  TN_TRY(ref_check_scalar(call, 1, "K"));
  const int64_t wanted = tn_index_at(call->inputs[1], 0);
  if (wanted < 0 || wanted > shape.sizes[axis]) {
    return tn_invalid(call, "K is %lld, but axis %u has %lld elements", (long long)wanted, axis,
                      (long long)shape.sizes[axis]);
  }
  shape.sizes[axis] = wanted;
  TN_TRY(ref_set_output(call, 0, call->inputs[0]->dtype, &shape));
  return ref_set_output(call, 1, TN_INT64, &shape);
}

static void top_k(const tn_call *call, const ref_axis_lines *lines, int64_t line,
                  ref_number *values) {
  const int64_t wanted = call->outputs[0]->shape[lines->axis];
  const int64_t start = ref_line_start(lines, line, wanted);
  int64_t *order = &values[lines->length].i;
  ref_sort(ref_domain_of(call->inputs[0]->dtype), values, lines->length, wanted,
           tn_attr_int(call, "largest"), order);
  for (int64_t k = 0; k < wanted; k++) {
    ref_put(call->outputs[0], start + k * lines->step, values[order[k]]);
    tn_out(call, 1, int64_t)[start + k * lines->step] = order[k];
  }
}

// clang-format off
#define DEFINE_RUN(compute) \
  static tn_status run_##compute(const tn_call *call) { \
    return run_lines(call, compute); \
  }

DEFINE_RUN(softmax)
DEFINE_RUN(log_softmax)
DEFINE_RUN(cumulative_sum)
DEFINE_RUN(arg_max)
DEFINE_RUN(arg_min)
DEFINE_RUN(top_k)

#define SOFTMAX(op, text) \
  TN_OP(.name = (op), .doc = (text), .infer = infer_same_shape, DECOMPOSED(COMPUTES), \
        TN_INPUTS(IN("input", ref_floats)), TN_OUTPUTS(OUT("output")), TN_ATTRS(INT("axis", -1)))
#define ARG(op, which) \
  TN_OP(.name = (op), .infer = infer_arg, DECOMPOSED(SELECTS), \
        .doc = "The int64 index of the " which " element along the axis, or of a NaN. Of equal " \
               "ones it is the first, or the last if `select_last_index` is 1.", \
        TN_INPUTS(IN("data", ref_numbers)), TN_OUTPUTS(OUT("reduced")), \
        TN_ATTRS(INT("axis", 0), INT("keepdims", 1), INT("select_last_index", 0)))

static const tn_op_def ops[] = {
    SOFTMAX("Softmax", "exp(x) divided by the sum of exp(x) along the axis, without overflow."),
    SOFTMAX("LogSoftmax", "The logarithm of Softmax, without overflow or underflow."),
    ARG("ArgMax", "largest"),
    ARG("ArgMin", "smallest"),
    TN_OP(.name = "CumSum", .infer = infer_same_shape, DECOMPOSED(COMPUTES),
          .doc = "Running sums along the axis: from the end if `reverse` is 1, and without the "
                 "element itself if `exclusive` is 1.",
          TN_INPUTS(IN("x", ref_wide), OTHER("axis", ref_indices, TN_PORT_VALUE)),
          TN_OUTPUTS(OUT("y")), TN_ATTRS(INT("exclusive", 0), INT("reverse", 0))),
    TN_OP(.name = "TopK", .infer = infer_top_k, HOST_ONLY(SELECTS),
          .doc = "The K largest or smallest elements along the axis, and their int64 indices. Of "
                 "equal ones the lower index comes first; with `sorted` 0 any order will do.",
          TN_INPUTS(IN("X", ref_numbers), OTHER("K", ref_int64, TN_PORT_VALUE)),
          TN_OUTPUTS(OUT("Values"), OUT("Indices")),
          TN_ATTRS(INT("axis", -1), INT("largest", 1), INT("sorted", 1))),
};

static const tn_kernel_def kernels[] = {
    KERNEL("Softmax", .prepare = prepare_lines, .run = run_softmax),
    KERNEL("LogSoftmax", .prepare = prepare_lines, .run = run_log_softmax),
    KERNEL("ArgMax", .prepare = prepare_lines, .run = run_arg_max),
    KERNEL("ArgMin", .prepare = prepare_lines, .run = run_arg_min),
    KERNEL("CumSum", .prepare = prepare_lines, .run = run_cumulative_sum),
    KERNEL("TopK", .prepare = prepare_lines, .run = run_top_k),
};
// clang-format on

const tn_manifest ref_lines = TN_PART(TN_OPS(ops), TN_KERNELS(kernels));
