// Ops that move elements by index: Gather, GatherElements and ScatterND.
#include "reference.h"

static tn_status read_index(const tn_call *call, int64_t position, uint32_t axis, int64_t *out) {
  const int64_t size = call->inputs[0]->shape[axis];
  const int64_t index = tn_index_at(call->inputs[1], position);
  *out = 0;
  if (index < -size || index >= size) {
    return tn_invalid(call, "index %lld is out of range for axis %u, of size %lld",
                      (long long)index, axis, (long long)size);
  }
  *out = index < 0 ? index + size : index;
  return TN_OK;
}

static tn_status append_axes(const tn_call *call, tn_shape *shape, const tn_view *view,
                             uint32_t first, uint32_t end) {
  for (uint32_t axis = first; axis < end; axis++) {
    if (shape->rank == TN_MAX_RANK) {
      return tn_invalid(call, "the result's rank would be over %d", TN_MAX_RANK);
    }
    shape->sizes[shape->rank++] = view->shape[axis];
  }
  return TN_OK;
}

static tn_status infer_gather(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  uint32_t axis = 0;
  TN_TRY(tn_check_axis(call, tn_attr_int(call, "axis"), x->rank, &axis));
  if (tn_is_4_bit(x->dtype) && axis + 1 == x->rank) {
    return tn_invalid(call,
                      "4-bit values lie in pairs along the last axis, so 'axis' cannot be that");
  }
  tn_shape shape = {0};
  TN_TRY(append_axes(call, &shape, x, 0, axis));
  TN_TRY(append_axes(call, &shape, call->inputs[1], 0, call->inputs[1]->rank));
  TN_TRY(append_axes(call, &shape, x, axis + 1, x->rank));
  return ref_set_output(call, 0, x->dtype, &shape);
}

static tn_status run_gather(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  const uint32_t axis = tn_axis(tn_attr_int(call, "axis"), x->rank);
  const int64_t blocks = tn_view_span(x, 0, axis);
  const int64_t length = tn_view_span(x, axis + 1, x->rank);
  const int64_t picks = call->inputs[1]->count;
  for (int64_t block = 0; block < blocks; block++) {
    for (int64_t pick = 0; pick < picks; pick++) {
      int64_t index = 0;
      TN_TRY(read_index(call, pick, axis, &index));
      ref_copy(call->outputs[0], (block * picks + pick) * length, x,
               (block * x->shape[axis] + index) * length, length);
    }
  }
  return TN_OK;
}

tn_status ref_check_element_indices(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  const tn_view *indices = call->inputs[1];
  uint32_t indexed = 0;
  TN_TRY(tn_check_axis(call, tn_attr_int(call, "axis"), x->rank, &indexed));
  if (indices->rank != x->rank) {
    return tn_invalid(call, "'indices' has rank %u, but 'data' has %u", indices->rank, x->rank);
  }
  for (uint32_t axis = 0; axis < x->rank; axis++) {
    if (axis != indexed && indices->shape[axis] > x->shape[axis]) {
      return tn_invalid(call, "'indices' is larger than 'data' on axis %u", axis);
    }
  }
  return TN_OK;
}

static tn_status infer_gather_elements(const tn_call *call) {
  const tn_view *indices = call->inputs[1];
  TN_TRY(ref_check_element_indices(call));
  return call->host->set_output(call, 0, call->inputs[0]->dtype, indices->rank, indices->shape);
}

static tn_status run_gather_elements(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  const tn_view *y = call->outputs[0];
  const uint32_t axis = tn_axis(tn_attr_int(call, "axis"), x->rank);
  const int64_t stride = tn_view_span(x, axis + 1, x->rank);
  // Walks the first slice of the axis, from which each index then moves on.
  tn_shape slice = ref_shape_of(x);
  slice.sizes[axis] = 1;
  const tn_view first = {.rank = x->rank, .shape = slice.sizes, .strides = x->strides};
  tn_loop loop;
  tn_loop_init(&loop, y->rank, y->shape, (const tn_view *[]){&first}, 1);
  for (tn_run run = tn_loop_range(0, y->count); tn_loop_next(&loop, &run);) {
    for (int64_t k = 0; k < run.count; k++) {
      int64_t index = 0;
      TN_TRY(read_index(call, run.position + k, axis, &index));
      ref_copy(y, run.position + k, x, run.offsets[0] + k * run.steps[0] + index * stride, 1);
    }
  }
  return TN_OK;
}

static tn_status infer_scatter(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  const tn_view *indices = call->inputs[1];
  TN_TRY(ref_check_min_rank(call, 0, "data", 1));
  TN_TRY(ref_check_min_rank(call, 1, "indices", 1));
  const int64_t depth = indices->shape[indices->rank - 1];
  if (depth > x->rank) {
    return tn_invalid(call, "each index has %lld parts, but 'data' has rank %u", (long long)depth,
                      x->rank);
  }
  tn_shape shape = {0};
  TN_TRY(append_axes(call, &shape, indices, 0, indices->rank - 1));
  TN_TRY(append_axes(call, &shape, x, (uint32_t)depth, x->rank));
  if (!tn_same_shape(call->inputs[2], &(tn_view){.rank = shape.rank, .shape = shape.sizes})) {
    return tn_invalid(call, "'updates' must have one slice of 'data' for each index");
  }
  if (x->dtype == TN_BOOL && tn_attr_is(call, "reduction", "mean")) {
    return tn_invalid(call, "booleans have no mean");
  }
  return tn_set_output_like(call, 0, x);
}

// How many axes each of ScatterND's indices spans.
static uint32_t index_depth(const tn_call *call) {
  return (uint32_t)call->inputs[1]->shape[call->inputs[1]->rank - 1];
}

// Null for "none".
static ref_operation scatter_operation(const tn_call *call) {
  static const char *const names[] = {"add", "mean", "mul", "max", "min"};
  static const ref_operation *const operators[] = {ref_add, ref_add, ref_multiply, ref_maximum,
                                                   ref_minimum};
  for (uint32_t i = 0; i < TN_COUNT(names); i++) {
    if (tn_attr_is(call, "reduction", names[i])) {
      return operators[i][ref_domain_of(call->inputs[0]->dtype)];
    }
  }
  return NULL;
}

// Room for each element's total, and for how many updates went into it.
static tn_status prepare_scatter(tn_call *call) {
  return ref_reserve(call, 2, scatter_operation(call) ? call->outputs[0]->count : 0);
}

// Where in the output an update starts.
static tn_status find_target(const tn_call *call, int64_t update, int64_t length, int64_t *out) {
  const uint32_t depth = index_depth(call);
  int64_t slice = 0;
  for (uint32_t axis = 0; axis < depth; axis++) {
    int64_t index = 0;
    TN_TRY(read_index(call, update * depth + axis, axis, &index));
    slice = slice * call->inputs[0]->shape[axis] + index;
  }
  *out = slice * length;
  return TN_OK;
}

static tn_status scatter_footprint(const tn_call *call, const tn_footprint *footprint) {
  const tn_view *y = call->outputs[0];
  const int64_t length = tn_view_span(y, index_depth(call), y->rank);
  for (int64_t update = 0; update * length < call->inputs[2]->count; update++) {
    int64_t target = 0;
    TN_TRY(find_target(call, update, length, &target));
    footprint->add(footprint, target, length);
  }
  return TN_OK;
}

static int32_t only_moves(const tn_call *call) {
  return tn_attr_is(call, "reduction", "none");
}

// Integers round down.
static ref_number mean(ref_domain domain, ref_number total, int64_t count) {
  if (domain == REF_REAL) {
    return (ref_number){.f = total.f / (double)count};
  }
  return domain == REF_SIGNED ? (ref_number){.i = total.i / count - (total.i % count < 0)}
                              : (ref_number){.u = total.u / (uint64_t)count};
}

// The passes of a ScatterND with a reduction. Each goes over all the updates, and touches nothing
// but their targets, so an update in place takes no time for the rest.
enum scatter_pass { LOAD, COMBINE, STORE, PASSES };

static void combine_slice(const tn_call *call, enum scatter_pass pass, int64_t target,
                          int64_t first, int64_t length) {
  const tn_view *y = call->outputs[0];
  ref_number *totals = (ref_number *)call->scratch + target;
  ref_number *counts = totals + y->count;
  if (pass == LOAD) {
    ref_load(call->inputs[0], target, 1, length, totals);
    memset(counts, 0, (size_t)length * sizeof *counts);
  } else if (pass == COMBINE) {
    const ref_operation combine = scatter_operation(call);
    for (int64_t k = 0; k < length; k++) {
      totals[k] = combine(totals[k], ref_get(call->inputs[2], first + k));
      counts[k].i++;
    }
  } else if (tn_attr_is(call, "reduction", "mean")) {
    for (int64_t k = 0; k < length; k++) {
      ref_put(y, target + k, mean(ref_domain_of(y->dtype), totals[k], counts[k].i + 1));
    }
  } else {
    ref_store(y, target, 1, length, totals);
  }
}

static tn_status scatter_combined(const tn_call *call, int64_t length) {
  for (enum scatter_pass pass = LOAD; pass < PASSES; pass++) {
    for (int64_t update = 0; update * length < call->inputs[2]->count; update++) {
      int64_t target = 0;
      TN_TRY(find_target(call, update, length, &target));
      combine_slice(call, pass, target, update * length, length);
    }
  }
  return TN_OK;
}

static tn_status run_scatter(const tn_call *call) {
  const tn_view *updates = call->inputs[2];
  const tn_view *y = call->outputs[0];
  const int64_t length = tn_view_span(y, index_depth(call), y->rank);
  if (y->data != call->inputs[0]->data) {
    ref_copy(y, 0, call->inputs[0], 0, y->count);
  }
  if (scatter_operation(call)) {
    return scatter_combined(call, length);
  }
  // A variable that is updated in place must stay as it was if any index is wrong.
  for (int64_t update = 0; update * length < updates->count; update++) {
    TN_TRY(find_target(call, update, length, &(int64_t){0}));
  }
  for (int64_t update = 0; update * length < updates->count; update++) {
    int64_t target = 0;
    TN_TRY(find_target(call, update, length, &target));
    ref_copy(y, target, updates, update * length, length);
  }
  return TN_OK;
}

// clang-format off

static const tn_op_def ops[] = {
    TN_OP(.name = "Gather", .infer = infer_gather, .simplify = ref_simplify_gather, .revision = 1,
          CORE(SELECTS | TNI_OP_TRAIT_SIMPLIFY_SAVES_WORK),
          .doc = "The slices of `data` along the axis that `indices` names. Of 4-bit values, that "
                 "is not the last axis." INDEX_RULE,
          TN_INPUTS(WIDENED("data", ref_all, 'T', 0, ref_narrow), OTHER("indices", ref_indices, 0)),
          TN_OUTPUTS(OUT("output")), TN_ATTRS(INT("axis", 0))),
    TN_OP(.name = "GatherElements", .infer = infer_gather_elements, DECOMPOSED(SELECTS),
          .doc = "For each element of `indices`, the element of `data` at the same place but for "
                 "the axis, where it is at that index." INDEX_RULE,
          TN_INPUTS(IN("data", ref_all), OTHER("indices", ref_indices, 0)),
          TN_OUTPUTS(OUT("output")), TN_ATTRS(INT("axis", 0))),
    TN_OP(.name = "ScatterND", .infer = infer_scatter, CORE(0),
          .footprint = scatter_footprint, .footprint_reads = 1 << 1, .only_moves = only_moves,
          .doc = "A copy of `data` in which `updates` replace, or combine with, the slices that "
                 "the last axis of `indices` names." INDEX_RULE,
          TN_INPUTS(IN("data", ref_all), OTHER("indices", ref_indices, 0), IN("updates", ref_all)),
          TN_OUTPUTS(TN_PORT(.name = "output", .updates = TN_UPDATES(0))),
          TN_ATTRS(CHOICE("reduction", "none", "none|add|mul|max|min|mean"))),
};
// clang-format on

static const tn_kernel_def kernels[] = {
    KERNEL("Gather", .revision = 1, .run = run_gather),
    KERNEL("GatherElements", .run = run_gather_elements),
    KERNEL("ScatterND", .traits = TN_KERNEL_TRAIT_UPDATES, .prepare = prepare_scatter,
           .run = run_scatter),
};

const tn_manifest ref_gather = TN_PART(TN_OPS(ops), TN_KERNELS(kernels));
