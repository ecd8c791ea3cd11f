// Canonical spellings, which a plan gives nodes before backends see them.
#include "reference.h"

static tn_status leave(const tn_call *call) {
  return tn_decline(call, "it is canonical");
}

// The node that the first input comes from, if it is of the same op.
static const tn_node *earlier_link(const tn_call *call) {
  const tn_node *producer = tn_builder(call)->get_producer(call, 0);
  return producer && strcmp(producer->op, call->op) == 0 ? producer : NULL;
}

tn_status ref_simplify_sum(const tn_call *call) {
  if (call->input_count > 2) {
    return leave(call);
  }
  return tn_build_result(call, 0, call->input_count == 1 ? 0 : tn_build(call, "Add", 0, 1));
}

// Whether a cast keeps every value, and whether it is a real or an integer.
static bool is_lossless(tn_dtype from, tn_dtype to) {
  const ref_domain source = ref_domain_of(from);
  const ref_domain target = ref_domain_of(to);
  if (!ref_has_type(ref_all, from) || !ref_has_type(ref_all, to)) {
    return false;
  }
  const bool keeps_domain = source == target || (source == REF_UNSIGNED && target == REF_SIGNED);
  return from == TN_BOOL || (keeps_domain && TN_DTYPE_BITS(to) > TN_DTYPE_BITS(from));
}

tn_status ref_simplify_cast(const tn_call *call) {
  const tn_dtype from = call->inputs[0]->dtype;
  const tn_dtype to = call->outputs[0]->dtype;
  if (!ref_has_type(ref_all, to)) {
    return leave(call);
  }
  if (from == to) {
    return tn_build_result(call, 0, 0);
  }
  const tn_node *earlier = earlier_link(call);
  if (!earlier || !is_lossless(tn_build_type_of(call, earlier->inputs[0]), from)) {
    return leave(call);
  }
  return tn_build_result(call, 0, tn_build_cast(call, earlier->inputs[0], to));
}

static uint32_t source_axis(const tn_attr *perm, uint32_t rank, uint32_t axis) {
  return perm ? tn_axis(perm->ints[axis], rank) : rank - 1 - axis;
}

tn_status ref_simplify_transpose(const tn_call *call) {
  const uint32_t rank = call->inputs[0]->rank;
  const tn_node *earlier = earlier_link(call);
  if (!earlier) {
    return leave(call);
  }
  int64_t order[TN_MAX_RANK];
  bool moves = false;
  for (uint32_t axis = 0; axis < rank; axis++) {
    order[axis] = source_axis(tn_attr_of(earlier, "perm"), rank,
                              source_axis(tn_attr_of(call, "perm"), rank, axis));
    moves = moves || order[axis] != axis;
  }
  const tn_attr perm = {
      .size = sizeof perm, .type = TN_ATTR_INTS, .name = "perm", .ints = order, .count = rank};
  return tn_build_result(call, 0,
                         moves ? tn_build_node(call, "Transpose", earlier->inputs, 1, &perm, 1)
                               : earlier->inputs[0]);
}

tn_status ref_simplify_expand(const tn_call *call) {
  const tn_view *input = call->inputs[0];
  const tn_view *output = call->outputs[0];
  const bool is_same =
      input->rank == output->rank && input->count == output->count && input->count != 0;
  return is_same ? tn_build_result(call, 0, 0) : leave(call);
}
