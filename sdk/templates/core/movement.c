// The kernels that move elements. Only the values of indices are left for them to check.
#include "backend.h"

tn_status run_concat(const tn_call *call) {
  const tn_view *y = call->outputs[0];
  const int64_t blocks = tn_view_span(y, 0, tn_axis(tn_attr_int(call, "axis"), y->rank));
  int64_t at = 0;
  for (int64_t block = 0; block < blocks; block++) {
    for (uint32_t i = 0; i < call->input_count; i++) {
      const int64_t length = call->inputs[i]->count / blocks;
      copy(y, at, call->inputs[i], block * length, length);
      at += length;
    }
  }
  return TN_OK;
}

// An index into an axis of the first input. A negative one counts from the end.
static tn_status index_at(const tn_call *call, int64_t position, uint32_t axis, int64_t *out) {
  tn_index_fault fault = {0};
  *out = tn_checked_index(&fault, tn_index_at(call->inputs[1], position),
                          call->inputs[0]->shape[axis]);
  return tn_index_status(call, &fault);
}

tn_status run_gather(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  const uint32_t axis = tn_axis(tn_attr_int(call, "axis"), x->rank);
  const int64_t length = tn_view_span(x, axis + 1, x->rank);
  int64_t at = 0;
  for (int64_t block = 0; at < call->outputs[0]->count; block++) {
    for (int64_t i = 0, index = 0; i < call->inputs[1]->count; i++, at += length) {
      TN_TRY(index_at(call, i, axis, &index));
      copy(call->outputs[0], at, x, (block * x->shape[axis] + index) * length, length);
    }
  }
  return TN_OK;
}

// Null where updates replace what is there.
static const operation *reduction_of(const tn_call *call) {
  static const struct {
    const char *name;
    const operation *op;
  } reductions[] = {{"add", &op_add}, {"mul", &op_multiply}, {"max", &op_max}, {"min", &op_min}};
  for (uint32_t i = 0; i < TN_COUNT(reductions); i++) {
    if (tn_attr_is(call, "reduction", reductions[i].name)) {
      return reductions[i].op;
    }
  }
  return NULL;
}

tn_status prepare_scatter(tn_call *call) {
  return tn_attr_is(call, "reduction", "mean") ? tn_decline(call, "the reduction is a mean")
                                               : TN_OK;
}

// With `writes` false it only checks the indices.
static tn_status scatter(const tn_call *call, bool writes) {
  const tn_view *updates = call->inputs[2];
  const tn_view *y = call->outputs[0];
  const operation *op = reduction_of(call);
  const uint32_t depth = (uint32_t)call->inputs[1]->shape[call->inputs[1]->rank - 1];
  const int64_t length = tn_view_span(y, depth, y->rank);
  for (int64_t update = 0; update * length < updates->count; update++) {
    int64_t slice = 0;
    for (uint32_t axis = 0; axis < depth; axis++) {
      int64_t index = 0;
      TN_TRY(index_at(call, update * depth + axis, axis, &index));
      slice = slice * y->shape[axis] + index;
    }
    if (writes && op) {
      for (int64_t k = 0; k < length; k++) {
        combine(op, y, slice * length + k, y, slice * length + k, updates, update * length + k);
      }
    } else if (writes) {
      copy(y, slice * length, updates, update * length, length);
    }
  }
  return TN_OK;
}

// The output may be the very memory of a decoder's cache, which must stay as it was if this fails.
tn_status run_scatter(const tn_call *call) {
  TN_TRY(scatter(call, false));
  if (call->outputs[0]->data != call->inputs[0]->data) {
    copy(call->outputs[0], 0, call->inputs[0], 0, call->inputs[0]->count);
  }
  return scatter(call, true);
}
