// View ops that take parts of a tensor: Slice and Split. Neither has a kernel.
#include "reference.h"

typedef struct part {
  tn_shape shape;
  int64_t strides[TN_MAX_RANK];
  int64_t offset;
  bool empty;
} part;

static part whole(const tn_view *x) {
  part all = {.shape = ref_shape_of(x), .empty = x->count == 0};
  for (uint32_t axis = 0; axis < x->rank; axis++) {
    all.strides[axis] = x->strides[axis];
  }
  return all;
}

// A start or a step that reaches no element may be any number, so it is never multiplied.
static void narrow(part *p, uint32_t axis, int64_t start, int64_t count, int64_t step) {
  p->shape.sizes[axis] = count;
  p->empty |= count == 0;
  if (!p->empty) {
    p->offset += start * p->strides[axis];
    p->strides[axis] *= count > 1 ? step : 1;
  }
}

static tn_status set_part(const tn_call *call, uint32_t index, const part *p) {
  return call->host->set_view(call, index, p->shape.rank, p->shape.sizes,
                              p->empty ? NULL : p->strides, p->empty ? 0 : p->offset);
}

static void slice_axis(part *p, uint32_t axis, int64_t start, int64_t end, int64_t step) {
  const int64_t size = p->shape.sizes[axis];
  const int64_t highest = step > 0 ? size : size - 1;
  start = tn_clamp(start < 0 ? start + size : start, 0, highest);
  end = tn_clamp(end < 0 ? end + size : end, step > 0 ? 0 : -1, highest);
  const int64_t distance = tn_max(0, step > 0 ? end - start : start - end);
  const int64_t pace = step > 0 ? step : -tn_max(step, -INT64_MAX);
  narrow(p, axis, start, tn_divide_up(distance, pace), step);
}

// Exporters write an empty list for one that is left out.
static const tn_view *optional_list(const tn_call *call, uint32_t index) {
  const tn_view *list = tn_input(call, index);
  return list && list->count > 0 ? list : NULL;
}

static tn_status infer_slice(const tn_call *call) {
  static const char *const names[] = {"starts", "ends", "axes", "steps"};
  const int64_t count = call->inputs[1]->count;
  for (uint32_t i = 0; i < TN_COUNT(names); i++) {
    const bool is_left_out = i >= 2 && !optional_list(call, i + 1);
    const int64_t length = is_left_out ? 0 : count;
    TN_TRY(ref_check_vector(call, i + 1, names[i], length));
  }
  part p = whole(call->inputs[0]);
  uint32_t mask = 0;
  for (int64_t i = 0; i < count; i++) {
    const int64_t named = optional_list(call, 3) ? tn_index_at(call->inputs[3], i) : i;
    const int64_t step = optional_list(call, 4) ? tn_index_at(call->inputs[4], i) : 1;
    uint32_t axis = 0;
    TN_TRY(tn_add_axis(call, named, p.shape.rank, &mask, &axis));
    if (step == 0) {
      return tn_invalid(call, "the step for axis %u is 0", axis);
    }
    slice_axis(&p, axis, tn_index_at(call->inputs[1], i), tn_index_at(call->inputs[2], i), step);
  }
  return set_part(call, 0, &p);
}

static tn_status check_parts(const tn_call *call, int64_t size) {
  const tn_attr *stated = tn_attr_of(call, "num_outputs");
  if (stated && optional_list(call, 1)) {
    return tn_invalid(call, "'split' and 'num_outputs' cannot both be given");
  }
  if (stated && stated->i != call->output_count) {
    return tn_invalid(call, "'num_outputs' is %lld, but the call has %u outputs",
                      (long long)stated->i, call->output_count);
  }
  if (!stated && !optional_list(call, 1) && size % call->output_count != 0) {
    return tn_invalid(call, "an axis of %lld does not split into %u equal parts", (long long)size,
                      call->output_count);
  }
  return ref_check_vector(call, 1, "split", optional_list(call, 1) ? call->output_count : 0);
}

static tn_status infer_split(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  uint32_t axis = 0;
  TN_TRY(tn_check_axis(call, tn_attr_int(call, "axis"), x->rank, &axis));
  const int64_t size = x->shape[axis];
  TN_TRY(check_parts(call, size));
  int64_t start = 0;
  for (uint32_t i = 0; i < call->output_count; i++) {
    const int64_t left = size - start;
    const int64_t count = optional_list(call, 1)
                              ? tn_index_at(call->inputs[1], i)
                              : tn_min(left, tn_divide_up(size, call->output_count));
    if (count < 0 || count > left || (i + 1 == call->output_count && count != left)) {
      return tn_invalid(call, "'split' must be sizes that add up to %lld", (long long)size);
    }
    part p = whole(x);
    narrow(&p, axis, start, count, 1);
    TN_TRY(set_part(call, i, &p));
    start += count;
  }
  return TN_OK;
}

// clang-format off
static const tn_op_def ops[] = {
    TN_OP(.name = "Slice", .flags = TN_OP_VIEW, .infer = infer_slice,
          .doc = "The elements from `starts` up to `ends`, `steps` apart, along `axes`. Negative "
                 "positions count from the end, and those out of range are clamped.",
          TN_INPUTS(IN("data", NULL), PORT("starts", ref_indices, 'I', TN_PORT_VALUE),
                    PORT("ends", ref_indices, 'I', TN_PORT_VALUE),
                    PORT("axes", ref_indices, 'I', OPTIONAL_VALUE),
                    PORT("steps", ref_indices, 'I', OPTIONAL_VALUE)),
          TN_OUTPUTS(OUT("output"))),
    TN_OP(.name = "Split", .flags = TN_OP_VIEW, .infer = infer_split,
          .doc = "Cuts the axis into parts of the sizes in `split`, or else into equal ones. With "
                 "`num_outputs` the last may be smaller.",
          TN_INPUTS(IN("input", NULL), OTHER("split", ref_int64, OPTIONAL_VALUE)),
          TN_OUTPUTS(OTHER("outputs", NULL, TN_PORT_VARIADIC)),
          TN_ATTRS(INT("axis", 0), NO_DEFAULT("num_outputs", TN_ATTR_INT))),
};
// clang-format on

const tn_manifest ref_slice = TN_PART(TN_OPS(ops));
