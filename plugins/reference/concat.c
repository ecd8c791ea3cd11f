// Concat.
#include "reference.h"

static tn_status infer_concat(const tn_call *call) {
  tn_shape shape = ref_shape_of(call->inputs[0]);
  uint32_t joined = 0;
  TN_TRY(tn_check_axis(call, tn_attr_int(call, "axis"), shape.rank, &joined));
  for (uint32_t i = 1; i < call->input_count; i++) {
    const tn_view *x = call->inputs[i];
    if (x->rank != shape.rank) {
      return tn_invalid(call, "input %u has rank %u, but the first has %u", i, x->rank, shape.rank);
    }
    for (uint32_t axis = 0; axis < shape.rank; axis++) {
      if (axis != joined && x->shape[axis] != shape.sizes[axis]) {
        return tn_invalid(call, "input %u differs from the first in the size of axis %u", i, axis);
      }
    }
    if (__builtin_add_overflow(shape.sizes[joined], x->shape[joined], &shape.sizes[joined])) {
      return tn_invalid(call, "the size of axis %u overflows", joined);
    }
  }
  return ref_set_output(call, 0, call->inputs[0]->dtype, &shape);
}

static tn_status run_concat(const tn_call *call) {
  const tn_view *y = call->outputs[0];
  const int64_t blocks = tn_view_span(y, 0, tn_axis(tn_attr_int(call, "axis"), y->rank));
  int64_t start = 0;
  for (uint32_t i = 0; i < call->input_count; i++) {
    const int64_t length = call->inputs[i]->count / blocks;
    for (int64_t block = 0; block < blocks; block++) {
      ref_copy(y, block * (y->count / blocks) + start, call->inputs[i], block * length, length);
    }
    start += length;
  }
  return TN_OK;
}

// clang-format off
static const tn_op_def ops[] = {
    TN_OP(.name = "Concat", .infer = infer_concat,
          .doc = "Joins the inputs along the axis. Their other sizes must be equal.",
          TN_INPUTS(PORT("inputs", ref_all, 'T', TN_PORT_VARIADIC)),
          TN_OUTPUTS(OUT("concat_result")), TN_ATTRS(REQUIRED("axis", TN_ATTR_INT))),
};
// clang-format on

static const tn_kernel_def kernels[] = {KERNEL("Concat", .run = run_concat)};

const tn_manifest ref_concat = TN_PART(TN_OPS(ops), TN_KERNELS(kernels));
