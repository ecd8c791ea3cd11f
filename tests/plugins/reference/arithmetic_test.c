// The reference's element-wise ops, reductions and quantisation, at the edges of their domains.
#include "values.h"

TestSuite(arithmetic, .init = start_reference, .fini = stop);

static tn_tensor *unary(const char *op, tn_tensor *x) {
  return call_op(op, TENSORS(x), NO_ATTRS);
}

static tn_tensor *binary(const char *op, tn_tensor *a, tn_tensor *b) {
  return call_op(op, TENSORS(a, b), NO_ATTRS);
}

static tn_tensor *cast(tn_tensor *x, tn_dtype to) {
  return call_op("Cast", TENSORS(x), ATTRS(TN_INT_ATTR("to", tn_dtype_to_onnx(to))));
}

Test(arithmetic, every_op_is_documented_and_is_a_view_or_has_a_kernel_or_is_a_formula) {
  tn_list *ops = NULL;
  tn_list *kernels = NULL;
  assert_ok(tn_list_ops(runtime, NULL, &ops));
  assert_ok(tn_list_kernels(runtime, "reference", &kernels));
  size_t views = 0;
  for (size_t i = 0; i < tn_list_count(ops); i++) {
    const tn_op_def *op = ((const tn_op_info *)tn_list_at(ops, i))->schema;
    cr_assert(op->doc && op->doc[0], "%s", op->name);
    views += (op->flags & TN_OP_VIEW) != 0;
    bool is_served = op->flags & TN_OP_VIEW ||
                     ((const tn_op_info *)tn_list_at(ops, i))->flags & TN_OP_INFO_DECOMPOSES;
    for (size_t k = 0; k < tn_list_count(kernels); k++) {
      is_served |= strcmp(((const tn_kernel_info *)tn_list_at(kernels, k))->op, op->name) == 0;
    }
    cr_assert(is_served, "%s", op->name);
  }
  cr_assert_eq(tn_list_count(ops), 222);
  cr_assert_eq(views, 9);
  cr_assert_eq(tn_list_count(kernels), 123);
  tn_list_release(ops);
  tn_list_release(kernels);
}

Test(arithmetic, activations_keep_nan_and_survive_large_values) {
  tn_tensor *x = F32(NAN, INFINITY, -INFINITY, 1000, -1000);
  assert_vector(unary("Relu", x), NAN, INFINITY, 0, 1000, 0);
  assert_vector(unary("Sigmoid", x), NAN, 1, 0, 1, 0);
  assert_vector(unary("Softplus", x), NAN, INFINITY, 0, 1000, 0);
  assert_vector(unary("HardSigmoid", x), NAN, 1, 0, 1, 0);
  assert_vector(unary("Sign", x), NAN, 1, -1, 1, -1);
  assert_vector(unary("IsNaN", x), 1, 0, 0, 0, 0);
  assert_vector(unary("Gelu", F32(1, -6)), 0.8413447460685429, -5.9195258702261e-9);
}

Test(arithmetic, halves_round_to_even) {
  assert_vector(unary("Round", F32(0.5, 1.5, 2.5, -2.5, 2.6)), 0, 2, 2, -2, 3);
}

Test(arithmetic, clip_prefers_its_maximum_when_the_bounds_cross) {
  assert_vector(call_op("Clip", TENSORS(F32(-5, 5, NAN), F32(2), F32(1)), NO_ATTRS), 1, 1, NAN);
  assert_vector(
      call_op("Clip", TENSORS(VECTOR(TN_INT8, -128, 127), NULL, VECTOR(TN_INT8, 3)), NO_ATTRS),
      -128, 3);
}

Test(arithmetic, casts_saturate_floats_and_wrap_integers) {
  assert_vector(cast(F32(NAN, INFINITY, -1e30, -2.9, 2.9), TN_INT8), 0, 127, -128, -2, 2);
  assert_vector(cast(I64(200, -129), TN_INT8), -56, 127);
  assert_vector(cast(F32(NAN, -0.0, 0.1), TN_BOOL), 1, 0, 1);
  assert_vector(cast(I64(256, 0), TN_BOOL), 1, 0);
  cr_assert_eq(int64_at(cast(F32(1e30), TN_INT64), 0), INT64_MAX);
}

Test(arithmetic, half_floats_round_to_nearest_even_once) {
  assert_vector(cast(F32(2049, 2051, 65519, 65520, 0x1p-25, 0x1.8p-24), TN_FLOAT16), 2048, 2052,
                65504, INFINITY, 0, 0x1p-23);
  assert_vector(cast(VECTOR(TN_FLOAT64, 2049.00000001), TN_FLOAT16), 2050);
  assert_vector(cast(F32(257, 259, NAN), TN_BFLOAT16), 256, 260, NAN);
}

Test(arithmetic, scalars_and_empty_tensors_broadcast) {
  tn_tensor *two = typed(TN_FLOAT32, SCALAR, NUMBERS(2));
  assert_is(binary("Mul", two, two), SCALAR, NUMBERS(4));
  assert_is(binary("Sub", counting(SHAPE(2, 1)), F32(1, 2, 3)), SHAPE(2, 3),
            NUMBERS(-1, -2, -3, 0, -1, -2));
  assert_is(binary("Add", counting(SHAPE(0, 1)), F32(1, 2)), SHAPE(0, 2), NOTHING);
  assert_refused("do not broadcast", "Add", TENSORS(F32(1, 2), F32(1, 2, 3)), NO_ATTRS);
}

Test(arithmetic, large_integers_stay_exact) {
  const int64_t odd = (1LL << 53) + 1;
  cr_assert_eq(int64_at(binary("Add", I64(odd), I64(2)), 0), odd + 2);
  cr_assert_eq(int64_at(binary("Pow", I64(3), I64(39)), 0), 4052555153018976267);
  cr_assert_eq(int64_at(unary("ReduceSum", I64(odd, 2)), 0), odd + 2);
  assert_vector(binary("Greater", I64(odd), I64(odd - 1)), 1);
}

Test(arithmetic, integer_overflow_wraps) {
  cr_assert_eq(int64_at(binary("Div", I64(INT64_MIN), I64(-1)), 0), INT64_MIN);
  cr_assert_eq(int64_at(unary("Abs", I64(INT64_MIN)), 0), INT64_MIN);
  assert_vector(binary("Mod", I64(INT64_MIN), I64(-1)), 0);
  assert_vector(binary("Pow", I64(2, -1, 1, 0), I64(-3)), 0, -1, 1, 0);
}

Test(arithmetic, integer_division_by_zero_is_an_error) {
  assert_refused("division by zero", "Div", TENSORS(I64(1, 2), I64(1, 0)), NO_ATTRS);
  assert_refused("division by zero", "Mod", TENSORS(I64(1), I64(0)), NO_ATTRS);
  assert_vector(binary("Div", F32(1, 0), F32(0)), INFINITY, NAN);
}

Test(arithmetic, a_remainder_takes_the_sign_that_fmod_chooses) {
  assert_vector(binary("Mod", I64(-7, 7), I64(3, -3)), 2, -2);
  assert_vector(call_op("Mod", TENSORS(I64(-7, 7), I64(3, -3)), ATTRS(TN_INT_ATTR("fmod", 1))), -1,
                1);
  assert_vector(binary("Mod", F32(-7, 1, -1), F32(3, INFINITY, INFINITY)), 2, 1, INFINITY);
}

Test(arithmetic, minima_and_maxima_spread_nan) {
  assert_vector(binary("Max", F32(NAN, 1), F32(1, NAN)), NAN, NAN);
  assert_vector(unary("ReduceMin", F32(1, NAN, 0)), NAN);
  assert_vector(unary("ArgMin", F32(1, NAN, 0, NAN)), 1);
}

Test(arithmetic, reducing_nothing_gives_the_identity) {
  assert_vector(unary("ReduceSum", counting(SHAPE(0))), 0);
  assert_vector(unary("ReduceProd", counting(SHAPE(0))), 1);
  assert_vector(unary("ReduceMax", counting(SHAPE(0))), -INFINITY);
  assert_vector(unary("ReduceMin", typed(TN_INT8, SHAPE(0), NOTHING)), 127);
  assert_vector(unary("ReduceMean", typed(TN_INT32, SHAPE(0), NOTHING)), 0);
  assert_refused("is empty", "ArgMax", TENSORS(counting(SHAPE(0))), NO_ATTRS);
}

Test(arithmetic, reductions_take_negative_axes_but_not_wrong_ones) {
  tn_tensor *x = counting(SHAPE(2, 2, 2));
  assert_vector(call_op("ReduceSum", TENSORS(x, I64(-1, 0)), ATTRS(TN_INT_ATTR("keepdims", 0))), 10,
                18);
  assert_vector(
      call_op("ReduceL2", TENSORS(F32(-3, 4)), ATTRS(TN_INT_ATTR("noop_with_empty_axes", 1))), 3,
      4);
  assert_refused("given twice", "ReduceSum", TENSORS(x, I64(2, -1)), NO_ATTRS);
  assert_refused("out of range", "ReduceSum", TENSORS(x, I64(INT64_MIN)), NO_ATTRS);
}

Test(arithmetic, sums_accumulate_in_double) {
  assert_vector(unary("ReduceSum", F32(1e8, 1, -1e8)), 1);
  assert_vector(unary("ReduceSum", VECTOR(TN_FLOAT16, 2048, 1, 1)), 2050);
}

Test(arithmetic, softmax_survives_large_and_masked_logits) {
  assert_vector(unary("Softmax", F32(1e4, 1e4, -INFINITY)), 0.5, 0.5, 0);
  assert_vector(unary("LogSoftmax", F32(0, -1000)), 0, -1000);
}

Test(arithmetic, top_k_keeps_equal_values_in_order) {
  tn_tensor *outputs[2] = {NULL};
  assert_ok(tn_call_by_name(context, "TopK", TENSORS(F32(1, 3, NAN, 3, 2, 3), I64(4)), NO_ATTRS,
                            outputs, 2));
  assert_vector(outputs[0], NAN, 3, 3, 3);
  assert_vector(outputs[1], 2, 1, 3, 5);
}

Test(arithmetic, quantising_rounds_to_even_and_saturates) {
  tn_tensor *x = F32(1, 3, 5, 1000, -INFINITY);
  assert_vector(call_op("QuantizeLinear", TENSORS(x, F32(2), VECTOR(TN_INT8, 1)), NO_ATTRS), 1, 3,
                3, 127, -128);
}

Test(arithmetic, each_block_has_its_own_scale) {
  tn_tensor *x = typed(TN_INT8, SHAPE(2, 3), NUMBERS(1, 2, 3, 4, 5, 6));
  assert_is(call_op("DequantizeLinear", TENSORS(x, counting(SHAPE(2, 2))),
                    ATTRS(TN_INT_ATTR("block_size", 2))),
            SHAPE(2, 3), NUMBERS(0, 0, 3, 8, 10, 18));
}

Test(arithmetic, training_modes_are_refused_by_name) {
  tn_tensor *x = F32(1);
  tn_tensor *y = NULL;
  assert_fails(tn_call_by_name(context, "Dropout", TENSORS(x, F32(0.5), VECTOR(TN_BOOL, 1)),
                               NO_ATTRS, &y, 1),
               TN_UNSUPPORTED, "training mode");
  assert_fails(tn_call_by_name(context, "BatchNormalization", TENSORS(x, x, x, x, x),
                               ATTRS(TN_INT_ATTR("training_mode", 1)), &y, 1),
               TN_UNSUPPORTED, "training mode");
}
