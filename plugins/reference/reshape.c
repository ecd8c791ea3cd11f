// View ops that keep every element: they only give it another shape or order. None has a kernel.
#include "reference.h"

static tn_status set_view(const tn_call *call, const tn_shape *shape, const int64_t *strides) {
  return call->host->set_view(call, 0, shape->rank, shape->sizes, strides, 0);
}

static tn_status infer_identity(const tn_call *call) {
  const tn_shape shape = ref_shape_of(call->inputs[0]);
  return set_view(call, &shape, call->inputs[0]->strides);
}

static tn_status infer_reshape(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  tn_shape shape;
  TN_TRY(ref_read_shape(call, call->inputs[1], -1, &shape));
  int64_t *unknown = NULL;
  for (uint32_t axis = 0; axis < shape.rank; axis++) {
    if (shape.sizes[axis] == -1) {
      if (unknown) {
        return tn_invalid(call, "the shape has more than one -1");
      }
      unknown = &shape.sizes[axis];
      *unknown = 1;
    } else if (shape.sizes[axis] == 0 && !tn_attr_int(call, "allowzero")) {
      if (axis >= x->rank) {
        return tn_invalid(call, "the 0 at axis %u of the shape has no size to copy", axis);
      }
      shape.sizes[axis] = x->shape[axis];
    }
  }
  int64_t known = 0;
  TN_TRY(ref_product(call, shape.sizes, shape.rank, &known));
  if (unknown ? known == 0 || x->count % known != 0 : known != x->count) {
    return tn_invalid(call, "cannot reshape %lld elements into %s%lld", (long long)x->count,
                      unknown ? "a multiple of " : "", (long long)known);
  }
  if (unknown) {
    *unknown = x->count / known;
  }
  return set_view(call, &shape, NULL);
}

static tn_status infer_flatten(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  uint32_t axis = x->rank;
  if (tn_attr_int(call, "axis") != x->rank) {
    TN_TRY(tn_check_axis(call, tn_attr_int(call, "axis"), x->rank, &axis));
  }
  const tn_shape from = ref_shape_of(x);
  tn_shape shape = {.rank = 2};
  TN_TRY(ref_product(call, from.sizes, axis, &shape.sizes[0]));
  TN_TRY(ref_product(call, from.sizes + axis, x->rank - axis, &shape.sizes[1]));
  return set_view(call, &shape, NULL);
}

static tn_status infer_squeeze(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  uint32_t mask = 0;
  TN_TRY(tn_axes_mask(call, tn_input(call, 1), x->rank, &mask));
  tn_shape shape = {0};
  int64_t strides[TN_MAX_RANK] = {0};
  for (uint32_t axis = 0; axis < x->rank; axis++) {
    if (tn_has_axis(mask, axis) && x->shape[axis] != 1) {
      return tn_invalid(call, "axis %u has size %lld, not 1", axis, (long long)x->shape[axis]);
    }
    if (mask != 0 ? !tn_has_axis(mask, axis) : x->shape[axis] != 1) {
      strides[shape.rank] = x->strides[axis];
      shape.sizes[shape.rank++] = x->shape[axis];
    }
  }
  return set_view(call, &shape, strides);
}

static tn_status infer_unsqueeze(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  if (call->inputs[1]->count > TN_MAX_RANK - x->rank) {
    return tn_invalid(call, "the result's rank would be over %d", TN_MAX_RANK);
  }
  tn_shape shape = {.rank = x->rank + (uint32_t)call->inputs[1]->count};
  uint32_t mask = 0;
  TN_TRY(tn_axes_mask(call, call->inputs[1], shape.rank, &mask));
  int64_t strides[TN_MAX_RANK] = {0};
  for (uint32_t axis = 0, source = 0; axis < shape.rank; axis++) {
    shape.sizes[axis] = 1;
    if (!tn_has_axis(mask, axis)) {
      strides[axis] = x->strides[source];
      shape.sizes[axis] = x->shape[source++];
    }
  }
  return set_view(call, &shape, x->flags & TN_VIEW_DENSE ? NULL : strides);
}

static tn_status infer_transpose(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  const tn_attr *perm = tn_attr_of(call, "perm");
  if (perm && perm->count != x->rank) {
    return tn_invalid(call, "'perm' has %lld axes, but the input has %u", (long long)perm->count,
                      x->rank);
  }
  tn_shape shape = {.rank = x->rank};
  int64_t strides[TN_MAX_RANK] = {0};
  uint32_t mask = 0;
  for (uint32_t axis = 0; axis < x->rank; axis++) {
    uint32_t source = 0;
    const int64_t named = perm ? perm->ints[axis] : x->rank - 1 - axis;
    TN_TRY(tn_add_axis(call, named, x->rank, &mask, &source));
    shape.sizes[axis] = x->shape[source];
    strides[axis] = x->strides[source];
  }
  return set_view(call, &shape, strides);
}

static tn_status infer_expand(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  tn_shape shape;
  TN_TRY(ref_read_shape(call, call->inputs[1], 0, &shape));
  TN_TRY(tn_broadcast_with(call, &shape, x->rank, x->shape));
  int64_t strides[TN_MAX_RANK] = {0};
  tn_broadcast_strides(x, shape.rank, strides);
  return set_view(call, &shape, strides);
}

// clang-format off
static const tn_op_def ops[] = {
    TN_OP(.name = "Identity", .flags = TN_OP_VIEW, .infer = infer_identity,
          .doc = "Its input, as it is.", TN_INPUTS(IN("input", NULL)), TN_OUTPUTS(OUT("output"))),
    TN_OP(.name = "Reshape", .flags = TN_OP_VIEW, .infer = infer_reshape,
          .doc = "The same elements in another shape. One size may be -1, for whatever fits, and a "
                 "0 copies the input's size unless `allowzero` is 1.",
          TN_INPUTS(OTHER("data", NULL, TN_PORT_DENSE), OTHER("shape", ref_int64, TN_PORT_VALUE)),
          TN_OUTPUTS(OUT("reshaped")), TN_ATTRS(INT("allowzero", 0))),
    TN_OP(.name = "Flatten", .flags = TN_OP_VIEW, .infer = infer_flatten,
          .doc = "A matrix, whose rows are the axes before `axis` and whose columns are the rest.",
          TN_INPUTS(OTHER("input", NULL, TN_PORT_DENSE)), TN_OUTPUTS(OUT("output")),
          TN_ATTRS(INT("axis", 1))),
    TN_OP(.name = "Squeeze", .flags = TN_OP_VIEW, .infer = infer_squeeze,
          .doc = "Removes the given axes, which must have size 1, or else all axes of size 1.",
          TN_INPUTS(IN("data", NULL), OTHER("axes", ref_int64, OPTIONAL_VALUE)),
          TN_OUTPUTS(OUT("squeezed"))),
    TN_OP(.name = "Unsqueeze", .flags = TN_OP_VIEW, .infer = infer_unsqueeze,
          .doc = "Inserts axes of size 1, at the given places of the result.",
          TN_INPUTS(IN("data", NULL), OTHER("axes", ref_int64, TN_PORT_VALUE)),
          TN_OUTPUTS(OUT("expanded"))),
    TN_OP(.name = "Transpose", .flags = TN_OP_VIEW, .infer = infer_transpose,
          .simplify = ref_simplify_transpose,
          .doc = "Axis i of the result is axis perm[i] of the input. By default they are reversed.",
          TN_INPUTS(IN("data", NULL)), TN_OUTPUTS(OUT("transposed")),
          TN_ATTRS(NO_DEFAULT("perm", TN_ATTR_INTS))),
    TN_OP(.name = "Expand", .flags = TN_OP_VIEW, .infer = infer_expand,
          .simplify = ref_simplify_expand,
          .doc = "Broadcasts the input against a shape.",
          TN_INPUTS(IN("input", NULL), OTHER("shape", ref_int64, TN_PORT_VALUE)),
          TN_OUTPUTS(OUT("output"))),
};
// clang-format on

const tn_manifest ref_reshape = TN_PART(TN_OPS(ops));
