// Concat.
#include "reference.h"

// The input whose other sizes the result has: the first that adds anything along the axis.
static uint32_t leading_input(const tn_call *call, uint32_t joined) {
  for (uint32_t i = 0; i < call->input_count; i++) {
    if (call->inputs[i]->shape[joined] > 0) {
      return i;
    }
  }
  return 0;
}

static tn_status check_other_sizes(const tn_call *call, uint32_t index, uint32_t leader,
                                   uint32_t joined) {
  const tn_view *x = call->inputs[index];
  for (uint32_t axis = 0; axis < x->rank; axis++) {
    if (axis == joined || x->shape[axis] == call->inputs[leader]->shape[axis]) {
      continue;
    }
    if (x->shape[joined] == 0) {
      return ref_need_revision(call, 1);
    }
    return tn_invalid(call, "input %u differs from input %u in the size of axis %u", index, leader,
                      axis);
  }
  return TN_OK;
}

static tn_status infer_concat(const tn_call *call) {
  const uint32_t rank = call->inputs[0]->rank;
  uint32_t joined = 0;
  TN_TRY(tn_check_axis(call, tn_attr_int(call, "axis"), rank, &joined));
  for (uint32_t i = 1; i < call->input_count; i++) {
    if (call->inputs[i]->rank != rank) {
      return tn_invalid(call, "input %u has rank %u, but the first has %u", i,
                        call->inputs[i]->rank, rank);
    }
  }
  const uint32_t leader = leading_input(call, joined);
  tn_shape shape = ref_shape_of(call->inputs[leader]);
  int64_t *length = &shape.sizes[joined];
  *length = 0;
  for (uint32_t i = 0; i < call->input_count; i++) {
    TN_TRY(check_other_sizes(call, i, leader, joined));
    if (__builtin_add_overflow(*length, call->inputs[i]->shape[joined], length)) {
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
    TN_OP(.name = "Concat", .infer = infer_concat, .revision = 1, CORE(SELECTS),
          .doc = "Joins the inputs along the axis. Their other sizes must be equal, but from "
                 "revision 1 not those of an input whose size along the axis is 0.",
          TN_INPUTS(PORT("inputs", ref_all, 'T', TN_PORT_VARIADIC)),
          TN_OUTPUTS(OUT("concat_result")), TN_ATTRS(REQUIRED("axis", TN_ATTR_INT))),
};
// clang-format on

static const tn_kernel_def kernels[] = {KERNEL("Concat", .revision = 1, .run = run_concat)};

const tn_manifest ref_concat = TN_PART(TN_OPS(ops), TN_KERNELS(kernels));
