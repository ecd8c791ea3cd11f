// Tensors that hold several heads of attention.
#include "formulas.h"

int32_t formula_split_heads(const tn_call *call, int32_t x, int64_t heads) {
  const tn_shape shape = tn_build_shape_of(call, x);
  if (shape.rank == 4) {
    return x;
  }
  return TRANSPOSE(
      RESHAPE(x, shape.sizes[0], shape.sizes[1], heads, shape.sizes[2] / tn_max(1, heads)), 0, 2, 1,
      3);
}

int32_t formula_merge_heads(const tn_call *call, int32_t x) {
  const tn_shape shape = tn_build_shape_of(call, x);
  return RESHAPE(TRANSPOSE(x, 0, 2, 1, 3), shape.sizes[0], shape.sizes[2],
                 shape.sizes[1] * shape.sizes[3]);
}

tn_status formula_head_size(const tn_call *call, const char *name, int64_t width, int64_t heads,
                            int64_t *out_size) {
  *out_size = 0;
  if (heads < 1 || width % heads != 0) {
    return tn_invalid(call, "the width of '%s' is %lld, which does not divide into %lld heads",
                      name, (long long)width, (long long)heads);
  }
  *out_size = width / heads;
  return TN_OK;
}

tn_status formula_read_headed(const tn_call *call, uint32_t input, const char *name,
                              const char *heads_attr, headed *out) {
  const int64_t *sizes = call->inputs[input]->shape;
  *out = (headed){0};
  if (call->inputs[0]->rank == 4) {
    TN_TRY(CHECK_SHAPE(input, name, call->inputs[0]->shape[0], -1, -1, -1));
    *out = (headed){sizes[0], sizes[1], sizes[2], sizes[3]};
    return TN_OK;
  }
  TN_TRY(CHECK_SHAPE(0, name, -1, -1, -1));
  TN_TRY(CHECK_SHAPE(input, name, call->inputs[0]->shape[0], -1, -1));
  *out = (headed){sizes[0], tn_attr_int(call, heads_attr), sizes[1], 0};
  return formula_head_size(call, name, sizes[2], out->heads, &out->size);
}
