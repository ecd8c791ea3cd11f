// Decompositions of the ops that make a tensor from shapes and attributes. They come to constants.
#include "pieces.h"

static int32_t shape(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  const int64_t start = tn_attr_int(call, "start");
  return tn_build_ints(call, x->shape + tn_max(0, start < 0 ? start + x->rank : start),
                       call->outputs[0]->count);
}

static int32_t size(const tn_call *call) {
  return tn_build_ints(call, &call->inputs[0]->count, 1);
}

static int32_t constant(const tn_call *call) {
  const tn_view *y = call->outputs[0];
  const tn_attr *value = NULL;
  for (uint32_t i = 0; !value; i++) {
    value = call->attrs[i];
  }
  if (value->type == TN_ATTR_TENSOR) {
    return tn_builder(call)->add_constant(call, y->dtype, y->rank, y->shape, value->tensor->data);
  }
  if (y->dtype == TN_INT64) {
    return tn_build_ints(call, value->type == TN_ATTR_INTS ? value->ints : &value->i, y->count);
  }
  return tn_builder(call)->add_constant(call, TN_FLOAT64, y->rank, y->shape,
                                        value->type == TN_ATTR_FLOATS ? value->floats : &value->f);
}

static int32_t constant_of_shape(const tn_call *call) {
  const tn_view *y = call->outputs[0];
  const tn_attr *value = tn_attr_of(call, "value");
  const tn_shape full = ref_shape_of(y);
  const int32_t fill =
      value ? tn_builder(call)->add_constant(call, y->dtype, 0, NULL, value->tensor->data)
            : tn_build_scalar(call, y->dtype, 0);
  return pieces_expand(call, fill, &full);
}

static int32_t range(const tn_call *call) {
  const tn_dtype exact = is_real(call->outputs[0]) ? TN_FLOAT64 : TN_INT64;
  const int32_t steps = tn_build_cast(call, pieces_iota(call, call->outputs[0]->count), exact);
  return OP("Add", tn_build_cast(call, 0, exact), OP("Mul", steps, tn_build_cast(call, 2, exact)));
}

const decomposition ref_generator_pieces[] = {
    {"Shape", shape},       {"Size", size},
    {"Constant", constant}, {"ConstantOfShape", constant_of_shape},
    {"Range", range},       {0},
};
