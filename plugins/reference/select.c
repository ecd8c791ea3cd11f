// Ops that keep some of a tensor's slices, as its values decide: Compress and Unique.
#include "reference.h"

// The input as [outer, length, inner]. Without an axis, it is flattened first.
typedef struct slices {
  tn_shape shape;
  uint32_t axis;
  int64_t outer, length, inner;
} slices;

static tn_status read_slices(const tn_call *call, slices *out) {
  const tn_view *x = call->inputs[0];
  *out = (slices){.shape = {1, {x->count}}, .outer = 1, .length = x->count, .inner = 1};
  if (!tn_attr_of(call, "axis")) {
    return TN_OK;
  }
  TN_TRY(tn_check_axis(call, tn_attr_int(call, "axis"), x->rank, &out->axis));
  out->shape = ref_shape_of(x);
  out->outer = x->count > 0 ? tn_view_span(x, 0, out->axis) : 0;
  out->length = x->shape[out->axis];
  out->inner = x->count > 0 ? tn_view_span(x, out->axis + 1, x->rank) : 0;
  return TN_OK;
}

static tn_status infer_selection(const tn_call *call) {
  slices s;
  TN_TRY(read_slices(call, &s));
  TN_TRY(CHECK_SHAPE(1, "condition", -1));
  s.shape.sizes[s.axis] = -1;
  TN_TRY(ref_set_output(call, 0, call->inputs[0]->dtype, &s.shape));
  for (uint32_t i = 1; i < call->output_count; i++) {
    TN_TRY(SET_OUTPUT(i, TN_INT64, -1));
  }
  return TN_OK;
}

static tn_status give_slices(const tn_call *call, slices s, const int64_t *picks, int64_t count) {
  const tn_view *y = NULL;
  s.shape.sizes[s.axis] = count;
  TN_TRY(call->host->allocate_output(call, 0, s.shape.sizes, &y));
  for (int64_t block = 0; block < s.outer; block++) {
    for (int64_t k = 0; k < count; k++) {
      ref_copy(y, (block * count + k) * s.inner, call->inputs[0],
               (block * s.length + picks[k]) * s.inner, s.inner);
    }
  }
  return TN_OK;
}

static tn_status prepare_compress(tn_call *call) {
  return ref_reserve(call, 1, call->inputs[1]->count);
}

static tn_status run_compress(const tn_call *call) {
  slices s;
  TN_TRY(read_slices(call, &s));
  int64_t *picks = call->scratch;
  int64_t count = 0;
  for (int64_t k = 0; k < tn_min(s.length, call->inputs[1]->count); k++) {
    if (tn_in(call, 1, uint8_t)[k]) {
      picks[count++] = k;
    }
  }
  return give_slices(call, s, picks, count);
}

// Each has room for one entry for each slice.
typedef struct unique_lists {
  ref_number *keys;
  int64_t *order; // the slices, sorted
  int64_t *spare;
  int64_t *firsts; // by group of equal slices
  int64_t *counts; // by group
  int64_t *groups; // by slice
} unique_lists;

enum { UNIQUE_LISTS = 6 };

static tn_status prepare_unique(tn_call *call) {
  slices s;
  TN_TRY(read_slices(call, &s));
  return ref_reserve(call, UNIQUE_LISTS, tn_max(1, s.length));
}

static ref_number element_of(const tn_call *call, const slices *s, int64_t slice, int64_t place) {
  return ref_get(call->inputs[0],
                 (place / s->inner * s->length + slice) * s->inner + place % s->inner);
}

// A stable sort by each place in turn, the last first.
static void sort_slices(const tn_call *call, const slices *s, const unique_lists *lists) {
  for (int64_t k = 0; k < s->length; k++) {
    lists->order[k] = k;
  }
  for (int64_t place = s->outer * s->inner; place-- > 0 && !tn_is_cancelled(call);) {
    for (int64_t k = 0; k < s->length; k++) {
      lists->keys[k] = element_of(call, s, lists->order[k], place);
    }
    ref_sort(ref_domain_of(call->inputs[0]->dtype), lists->keys, s->length, s->length, false,
             lists->spare);
    for (int64_t k = 0; k < s->length; k++) {
      lists->spare[k] = lists->order[lists->spare[k]];
    }
    memcpy(lists->order, lists->spare, (size_t)s->length * sizeof *lists->order);
  }
}

static bool comes_before(const tn_call *call, const slices *s, int64_t a, int64_t b) {
  const ref_domain domain = ref_domain_of(call->inputs[0]->dtype);
  for (int64_t place = 0; place < s->outer * s->inner; place++) {
    if (ref_below(domain, element_of(call, s, a, place), element_of(call, s, b, place))) {
      return true;
    }
  }
  return false;
}

// Numbers the groups in sorted order, or as they first occur. Gives how many there are.
static int64_t find_groups(const tn_call *call, const slices *s, const unique_lists *lists) {
  int64_t *leaders = lists->spare; // by slice: the first that equals it
  for (int64_t k = 0; k < s->length; k++) {
    const int64_t slice = lists->order[k];
    const bool is_new = k == 0 || comes_before(call, s, lists->order[k - 1], slice);
    leaders[slice] = is_new ? slice : leaders[lists->order[k - 1]];
  }
  const bool is_sorted = tn_attr_int(call, "sorted");
  int64_t count = 0;
  for (int64_t k = 0; k < s->length; k++) {
    const int64_t slice = is_sorted ? lists->order[k] : k;
    if (leaders[slice] == slice) {
      lists->firsts[count] = slice;
      lists->counts[count] = 0;
      lists->groups[slice] = count++;
    }
    lists->groups[slice] = lists->groups[leaders[slice]];
    lists->counts[lists->groups[slice]]++;
  }
  return count;
}

static tn_status give_list(const tn_call *call, uint32_t index, const int64_t *list,
                           int64_t count) {
  const tn_view *y = NULL;
  if (index >= call->output_count) {
    return TN_OK;
  }
  TN_TRY(call->host->allocate_output(call, index, &count, &y));
  ref_copy(y, 0, &(tn_view){.dtype = TN_INT64, .data = (void *)list}, 0, count);
  return TN_OK;
}

static tn_status run_unique(const tn_call *call) {
  slices s;
  TN_TRY(read_slices(call, &s));
  int64_t *room = call->scratch;
  const int64_t n = s.length;
  const unique_lists lists = {call->scratch, room + n,     room + 2 * n,
                              room + 3 * n,  room + 4 * n, room + 5 * n};
  sort_slices(call, &s, &lists);
  const int64_t count = find_groups(call, &s, &lists);
  TN_TRY(give_slices(call, s, lists.firsts, count));
  TN_TRY(give_list(call, 1, lists.firsts, count));
  TN_TRY(give_list(call, 2, lists.groups, s.length));
  return give_list(call, 3, lists.counts, count);
}

// clang-format off
static const tn_op_def ops[] = {
    TN_OP(.name = "Compress", .flags = TN_OP_DYNAMIC, .infer = infer_selection, NEW_HOST_ONLY(0),
          .doc = "The slices along the axis where the condition holds. Without an axis, the input "
                 "is flattened first. The shorter of the two decides how many are looked at.",
          TN_INPUTS(IN("input", ref_all), HINTED("condition", ref_bool, 0, 0, "[N]")),
          TN_OUTPUTS(OUT("output")), TN_ATTRS(NO_DEFAULT("axis", TN_ATTR_INT))),
    TN_OP(.name = "Unique", .flags = TN_OP_DYNAMIC, .infer = infer_selection, NEW_HOST_ONLY(0),
          .doc = "The distinct elements, or slices along the axis: sorted, or as they first occur. "
                 "Then where each first occurs, which one each input is, and how often each occurs.",
          TN_INPUTS(HINTED("X", ref_all, 'T', 0, "0 to 3")),
          TN_OUTPUTS(OUT("Y"), MAYBE_OUT("indices"), MAYBE_OUT("inverse_indices"),
                     MAYBE_OUT("counts")),
          TN_ATTRS(NO_DEFAULT("axis", TN_ATTR_INT), INT("sorted", 1))),
};
// clang-format on

static const tn_kernel_def kernels[] = {
    KERNEL("Compress", .prepare = prepare_compress, .run = run_compress),
    KERNEL("Unique", .prepare = prepare_unique, .run = run_unique),
};

const tn_manifest ref_select = TN_PART(TN_OPS(ops), TN_KERNELS(kernels));
