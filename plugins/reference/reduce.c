// Reductions over sets of axes. Global pooling is one too, over the spatial axes.
#include "reference.h"

typedef enum reduction { SUM, MEAN, MAX, MIN, PRODUCT, L2 } reduction;

typedef struct reducer {
  reduction kind;
  const ref_operation *combine;
  bool spatial; // reduces all axes after the first two, and keeps them
} reducer;

tn_status ref_reduced_axes(const tn_call *call, uint32_t *out_mask) {
  const uint32_t rank = call->inputs[0]->rank;
  if (((const reducer *)call->data)->spatial) {
    *out_mask = ((1U << rank) - 1) & ~3U;
    return ref_check_min_rank(call, 0, "X", 3);
  }
  return tn_reduction_axes(call, tn_input(call, 1), rank, tn_attr_int(call, "noop_with_empty_axes"),
                           out_mask);
}

tn_status ref_set_reduced_output(const tn_call *call, uint32_t mask, bool keeps_axes) {
  const tn_view *x = call->inputs[0];
  tn_shape shape = {0};
  for (uint32_t axis = 0; axis < x->rank; axis++) {
    if (keeps_axes || !tn_has_axis(mask, axis)) {
      shape.sizes[shape.rank++] = tn_has_axis(mask, axis) ? 1 : x->shape[axis];
    }
  }
  return ref_set_output(call, 0, x->dtype, &shape);
}

static tn_status infer_reduce(const tn_call *call) {
  uint32_t mask = 0;
  TN_TRY(ref_reduced_axes(call, &mask));
  return ref_set_reduced_output(
      call, mask, ((const reducer *)call->data)->spatial || tn_attr_int(call, "keepdims"));
}

static tn_status prepare_reduce(tn_call *call) {
  return ref_reserve(call, 1, call->outputs[0]->count);
}

static ref_number identity(reduction kind, tn_dtype dtype) {
  if (kind == MAX || kind == MIN) {
    return kind == MAX ? ref_lowest(dtype) : ref_highest(dtype);
  }
  ref_number value = {.u = kind == PRODUCT};
  ref_convert(&value, 1, REF_UNSIGNED, dtype);
  return value;
}

// Walks the input once. Seen from there, the totals are broadcast along the reduced axes.
static void accumulate(const reducer *how, const tn_view *x, uint32_t mask, ref_number *totals) {
  int64_t strides[TN_MAX_RANK];
  int64_t stride = 1;
  for (uint32_t axis = x->rank; axis-- > 0;) {
    strides[axis] = tn_has_axis(mask, axis) ? 0 : stride;
    stride *= tn_has_axis(mask, axis) ? 1 : x->shape[axis];
  }
  const tn_view spread = {.rank = x->rank, .shape = x->shape, .strides = strides};
  tn_loop loop;
  tn_loop_init(&loop, x->rank, x->shape, (const tn_view *[]){&spread}, 1);

  const ref_domain domain = ref_domain_of(x->dtype);
  const ref_operation combine = how->combine[how->kind == L2 ? REF_REAL : domain];
  ref_number values[REF_CHUNK];
  tn_run run = tn_loop_range(0, x->count);
  for (run.longest = REF_CHUNK; tn_loop_next(&loop, &run);) {
    ref_load(x, run.position, 1, run.count, values);
    if (how->kind == L2) {
      ref_convert(values, run.count, domain, TN_FLOAT64);
    }
    for (int64_t k = 0; k < run.count; k++) {
      ref_number *total = &totals[run.offsets[0] + k * run.steps[0]];
      *total = combine(*total, values[k]);
    }
  }
}

static ref_number mean(ref_domain domain, ref_number total, int64_t count) {
  if (domain == REF_REAL) {
    total.f = count > 0 ? total.f / (double)count : NAN;
  } else if (count > 0) {
    total.u = domain == REF_SIGNED ? (uint64_t)(total.i / count) : total.u / (uint64_t)count;
  }
  return total;
}

static tn_status run_reduce(const tn_call *call) {
  const reducer *how = call->data;
  const tn_view *x = call->inputs[0];
  const tn_view *y = call->outputs[0];
  uint32_t mask = 0;
  TN_TRY(ref_reduced_axes(call, &mask));
  ref_number *totals = call->scratch;
  const ref_number start = identity(how->kind, x->dtype);
  for (int64_t k = 0; k < y->count; k++) {
    totals[k] = start;
  }
  accumulate(how, x, mask, totals);
  for (int64_t k = 0; k < y->count; k++) {
    if (how->kind == MEAN) {
      totals[k] = mean(ref_domain_of(x->dtype), totals[k], x->count / y->count);
    } else if (how->kind == L2) {
      totals[k].f = sqrt(totals[k].f);
      ref_convert(&totals[k], 1, REF_REAL, x->dtype);
    }
  }
  ref_store(y, 0, 1, y->count, totals);
  return TN_OK;
}

static ref_number add_square(ref_number total, ref_number value) {
  return (ref_number){.f = total.f + value.f * value.f};
}

static const ref_operator add_squares = {[REF_REAL] = add_square};

static const reducer sum = {SUM, ref_add, false};
static const reducer average = {MEAN, ref_add, false};
static const reducer largest = {MAX, ref_maximum, false};
static const reducer smallest = {MIN, ref_minimum, false};
static const reducer product = {PRODUCT, ref_multiply, false};
static const reducer norm = {L2, add_squares, false};
static const reducer spatial_average = {MEAN, ref_add, true};
static const reducer spatial_largest = {MAX, ref_maximum, true};

static const tn_dtype ordered[] = {TN_FLOAT32, TN_FLOAT64, TN_FLOAT16, TN_BFLOAT16,
                                   TN_INT8,    TN_INT32,   TN_INT64,   TN_UINT8,
                                   TN_UINT32,  TN_UINT64,  TN_BOOL,    0};

// clang-format off
#define REDUCE(op, kind, how, types, text) \
  TN_OP(.name = (op), .infer = infer_reduce, .data = (void *)&(how), kind(COMPUTES), \
        .doc = text " No axes means all of them, or none if `noop_with_empty_axes` is 1.", \
        TN_INPUTS(IN("data", types), OTHER("axes", ref_int64, OPTIONAL_VALUE)), \
        TN_OUTPUTS(OUT("reduced")), TN_ATTRS(INT("keepdims", 1), INT("noop_with_empty_axes", 0)))
#define GLOBAL_POOL(op, how, text) \
  TN_OP(.name = (op), .infer = infer_reduce, .data = (void *)&(how), .doc = (text), \
        DECOMPOSED(COMPUTES), TN_INPUTS(IN("X", ref_floats)), TN_OUTPUTS(OUT("Y")))
#define REDUCER(op, how) \
  KERNEL(op, .prepare = prepare_reduce, .run = run_reduce, .data = (void *)&(how))

static const tn_op_def ops[] = {
    REDUCE("ReduceSum", CORE, sum, ref_wide, "The sum along the axes."),
    REDUCE("ReduceMean", DECOMPOSED, average, ref_wide,
           "The mean along the axes; integers round toward zero."),
    REDUCE("ReduceMax", CORE, largest, ordered,
           "The largest along the axes: NaN if any is, and the type's lowest value over nothing."),
    REDUCE("ReduceMin", DECOMPOSED, smallest, ordered,
           "The smallest along the axes: NaN if any is, and the type's highest over nothing."),
    REDUCE("ReduceProd", DECOMPOSED, product, ref_wide, "The product along the axes."),
    REDUCE("ReduceL2", DECOMPOSED, norm, ref_wide,
           "The square root of the sum of squares along the axes."),
    GLOBAL_POOL("GlobalAveragePool", spatial_average,
                "The mean of each channel of [N, C, ...]. The spatial axes stay, with size 1."),
    GLOBAL_POOL("GlobalMaxPool", spatial_largest,
                "The largest of each channel of [N, C, ...]. The spatial axes stay, with size 1."),
};

static const tn_kernel_def kernels[] = {
    REDUCER("ReduceSum", sum),
    REDUCER("ReduceMean", average),
    REDUCER("ReduceMax", largest),
    REDUCER("ReduceMin", smallest),
    REDUCER("ReduceProd", product),
    REDUCER("ReduceL2", norm),
    REDUCER("GlobalAveragePool", spatial_average),
    REDUCER("GlobalMaxPool", spatial_largest),
};
// clang-format on

const tn_manifest ref_reduce = TN_PART(TN_OPS(ops), TN_KERNELS(kernels));
