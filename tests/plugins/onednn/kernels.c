// The single kernels.
#include "plugins/onednn/compare.h"

TestSuite(kernels, .init = start_onednn, .fini = stop_onednn);

static tn_tensor *with_specials(tn_tensor *tensor) {
  return with_value(with_value(with_value(tensor, 1, NAN), 40, INFINITY), 77, -INFINITY);
}

static tn_tensor *axes(uint32_t count, const int64_t *values) {
  return tensor_of(TN_INT64, SHAPE(count), values);
}

Test(kernels, arithmetic_broadcasts_at_every_size) {
  for (const char *const *op = STRINGS("Add", "Sub", "Mul", "Div"); *op; op++) {
    assert_call("scalar", *op, TENSORS(noise(SHAPE(1)), noise(0, NULL)), NO_ATTRS);
    assert_call("binary", *op, TENSORS(noise(SHAPE(3, 1, 37)), noise(SHAPE(5, 1))), NO_ATTRS);
    assert_call("binary", *op, TENSORS(noise(SHAPE(1)), noise(SHAPE(50001))), NO_ATTRS);
    assert_call(ON_ONEDNN, *op,
                TENSORS(with_specials(noise(SHAPE(513, 513))), noise(SHAPE(513, 513))), NO_ATTRS);
  }
  assert_call("binary", "PRelu", TENSORS(noise(SHAPE(3, 1)), noise(SHAPE(2, 1, 19))), NO_ATTRS);
  assert_call("binary", "PRelu", TENSORS(noise(SHAPE(2, 3, 19)), noise(SHAPE(3, 1))), NO_ATTRS);
}

static tn_tensor *turned_stack(uint32_t rank, const int64_t *shape) {
  return call_op("Transpose", TENSORS(noise(rank, shape)), ATTRS(TN_INTS_ATTR("perm", 0, 1, 3, 2)));
}

Test(kernels, a_product_reads_a_transposed_operand_in_place_and_has_other_strides_copied) {
  assert_call("gemm", "MatMul", TENSORS(noise(SHAPE(1, 8)), turned_stack(SHAPE(1, 1, 37, 8))),
              NO_ATTRS);
  assert_call(ON_ONEDNN, "MatMul",
              TENSORS(noise(SHAPE(2, 70, 64)), turned_stack(SHAPE(1, 1, 300, 64))), NO_ATTRS);
  assert_call(ON_ONEDNN, "MatMul",
              TENSORS(noise(SHAPE(2, 3, 1, 64)), turned_stack(SHAPE(2, 3, 513, 64))), NO_ATTRS);
  assert_call(ON_ONEDNN, "MatMul",
              TENSORS(noise(SHAPE(2, 3, 50, 1500)), turned_stack(SHAPE(1, 3, 65, 1500))), NO_ATTRS);
  assert_call(ON_ONEDNN, "MatMul",
              TENSORS(turned_stack(SHAPE(2, 3, 64, 50)), noise(SHAPE(2, 3, 64, 70))), NO_ATTRS);
}

Test(kernels, activations_keep_nan_and_infinities) {
  tn_tensor *x = with_specials(noise_between(-9, 9, SHAPE(7, 143)));
  for (const char *const *op =
           STRINGS("Relu", "Clip", "LeakyRelu", "Gelu", "Sigmoid", "HardSigmoid", "HardSwish");
       *op; op++) {
    assert_call("activation", *op, TENSORS(x), NO_ATTRS);
  }
  assert_call("activation", "Gelu", TENSORS(x), ATTRS(TN_STRING_ATTR("approximate", "tanh")));
  assert_call("activation", "Clip", TENSORS(x, NULL, noise(0, NULL)), NO_ATTRS);
}

Test(kernels, functions_are_right_inside_and_outside_what_onednn_handles) {
  for (const char *const *op = STRINGS("Abs", "Sqrt", "Round", "Exp", "Tanh"); *op; op++) {
    assert_call("scalar", *op, TENSORS(noise(SHAPE(5))), NO_ATTRS);
    assert_call(ON_ONEDNN, *op, TENSORS(noise_between(0.1F, 4, SHAPE(333))), NO_ATTRS);
    assert_call(ON_ONEDNN, *op, TENSORS(with_specials(noise(SHAPE(333)))), NO_ATTRS);
  }
}

Test(kernels, products_take_vectors_stacks_and_constants) {
  assert_call("gemm", "MatMul", TENSORS(noise(SHAPE(2, 3, 5)), noise(SHAPE(5, 70))), NO_ATTRS);
  assert_call("gemm", "MatMul", TENSORS(noise(SHAPE(9)), noise(SHAPE(9))), NO_ATTRS);
  assert_call(ON_ONEDNN, "MatMul", TENSORS(noise(SHAPE(33, 65)), noise(SHAPE(65, 47))), NO_ATTRS);
  assert_call(ON_ONEDNN, "MatMul", TENSORS(noise(SHAPE(33, 65)), frozen(noise(SHAPE(65, 47)))),
              NO_ATTRS);
  assert_call(ON_ONEDNN, "MatMul", TENSORS(noise(SHAPE(2, 1, 9, 17)), noise(SHAPE(3, 17, 11))),
              NO_ATTRS);
  assert_call(ON_ONEDNN, "MatMul", TENSORS(noise(SHAPE(17)), noise(SHAPE(3, 17, 11))), NO_ATTRS);
}

Test(kernels, gemm_transposes_scales_and_adds) {
  tn_tensor *square = frozen(noise(SHAPE(40, 40)));
  assert_call(ON_ONEDNN, "Gemm", TENSORS(noise(SHAPE(21, 40)), square, noise(SHAPE(40))), NO_ATTRS);
  assert_call(ON_ONEDNN, "Gemm", TENSORS(noise(SHAPE(40, 21)), square, noise(SHAPE(21, 1))),
              ATTRS(TN_INT_ATTR("transA", 1), TN_INT_ATTR("transB", 1), TN_FLOAT_ATTR("alpha", 0.5),
                    TN_FLOAT_ATTR("beta", -2)));
  assert_call("gemm", "Gemm", TENSORS(noise(SHAPE(2, 3, 4)), noise(SHAPE(5, 4)), noise(SHAPE(5))),
              ATTRS(TN_INT_ATTR("transB", 1)));
}

Test(kernels, integer_products_are_exact_for_all_types_and_zero_points) {
  for (int form = 0; form < 8; form++) {
    const tn_dtype left = form & 1 ? TN_INT8 : TN_UINT8;
    const tn_dtype right = form & 2 ? TN_INT8 : TN_UINT8;
    tn_tensor *a = random_bytes(left, SHAPE(19, 130));
    tn_tensor *b = random_bytes(right, SHAPE(130, 71));
    b = form & 4 ? frozen(b) : b;
    assert_call(ON_ONEDNN, "MatMulInteger", TENSORS(a, b), NO_ATTRS);
    assert_call(ON_ONEDNN, "MatMulInteger",
                TENSORS(a, b, random_bytes(left, 0, NULL), random_bytes(right, SHAPE(71))),
                NO_ATTRS);
    assert_call(ON_ONEDNN, "MatMulInteger",
                TENSORS(a, b, random_bytes(left, SHAPE(19)), random_bytes(right, 0, NULL)),
                NO_ATTRS);
  }
}

Test(kernels, convolutions_take_groups_dilations_and_any_rank) {
  tn_tensor *x = noise(SHAPE(2, 6, 11, 9));
  assert_call(ON_ONEDNN, "Conv", TENSORS(x, frozen(noise(SHAPE(20, 6, 3, 3))), noise(SHAPE(20))),
              ATTRS(TN_INTS_ATTR("pads", 1, 0, 2, 1), TN_INTS_ATTR("strides", 2, 1)));
  assert_call(ON_ONEDNN, "Conv", TENSORS(x, noise(SHAPE(6, 1, 3, 2))),
              ATTRS(TN_INT_ATTR("group", 6), TN_INTS_ATTR("dilations", 2, 3)));
  assert_call(ON_ONEDNN, "Conv", TENSORS(noise(SHAPE(1, 3, 30)), noise(SHAPE(4, 3, 5))),
              ATTRS(TN_STRING_ATTR("auto_pad", "SAME_LOWER")));
  assert_call(ON_ONEDNN, "Conv", TENSORS(noise(SHAPE(1, 2, 4, 5, 6)), noise(SHAPE(3, 2, 2, 2, 2))),
              NO_ATTRS);
}

Test(kernels, poolings_honour_pads_ceil_mode_and_nan) {
  tn_tensor *const inputs[] = {noise(SHAPE(2, 5, 10, 9)), with_specials(noise(SHAPE(2, 5, 10, 9)))};
  for (uint32_t i = 0; i < TN_COUNT(inputs); i++) {
    for (const char *const *op = STRINGS("MaxPool", "AveragePool"); *op; op++) {
      assert_call(ON_ONEDNN, *op, TENSORS(inputs[i]),
                  ATTRS(TN_INTS_ATTR("kernel_shape", 3, 3), TN_INTS_ATTR("strides", 2, 2),
                        TN_INTS_ATTR("pads", 1, 1, 1, 0), TN_INT_ATTR("ceil_mode", 1)));
    }
    assert_call("reduce", "GlobalMaxPool", TENSORS(inputs[i]), NO_ATTRS);
    assert_call("reduce", "GlobalAveragePool", TENSORS(inputs[i]), NO_ATTRS);
  }
}

#define SAME(...)                                                                                  \
  ATTRS(TN_INTS_ATTR("kernel_shape", __VA_ARGS__), TN_STRING_ATTR("auto_pad", "SAME_UPPER"))

static void assert_too_vast(const char *op, tn_tensor *const *inputs, uint32_t input_count,
                            const tn_attr *attrs, uint32_t attr_count) {
  tn_list *list = NULL;
  assert_ok(tn_call_explain(context, op, inputs, input_count, attrs, attr_count, 1, &list));
  const tn_candidate_info *first = tn_list_at(list, 0);
  cr_assert(strstr(first->reason, "far larger than the input"), "%s", first->reason);
  tn_list_release(list);
}

Test(kernels, vast_pads_and_strides_are_kept_from_onednn) {
  tn_tensor *x = floats(SHAPE(1, 1, 2), VALUES(3, 5));
  assert_call(ON_ONEDNN, "MaxPool", TENSORS(x), SAME(13));
  assert_too_vast("MaxPool", TENSORS(x), SAME(1000));
  assert_too_vast("Conv", TENSORS(x, x), ATTRS(TN_INTS_ATTR("strides", INT32_MAX)));
  assert_too_vast("MaxPool", TENSORS(noise(SHAPE(1, 1, 2, 2, 2))), SAME(13, 13, 13));
  assert_floats(call_op("MaxPool", TENSORS(x), SAME(INT32_MAX)), 5, 5);
  assert_floats(call_op("Conv", TENSORS(x, x), ATTRS(TN_INTS_ATTR("strides", INT32_MAX))), 34);
}

Test(kernels, reductions_take_any_axes) {
  for (const char *const *op = STRINGS("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin"); *op;
       op++) {

    assert_call("reduce", *op, TENSORS(noise(SHAPE(3, 4, 5, 6)), axes(SHAPE(0, -2))), NO_ATTRS);
    assert_call("reduce", *op, TENSORS(with_specials(noise(SHAPE(5, 37))), axes(SHAPE(1))),
                ATTRS(TN_INT_ATTR("keepdims", 0)));
  }
}

Test(kernels, softmax_takes_any_axis_and_masked_rows) {
  tn_tensor *x = noise_between(-30, 30, SHAPE(4, 7, 37));
  tn_tensor *special = with_specials(noise(SHAPE(4, 7, 37)));
  assert_call("softmax", "Softmax", TENSORS(x), NO_ATTRS);
  assert_call("softmax", "Softmax", TENSORS(special), NO_ATTRS);
  assert_call("softmax", "Softmax", TENSORS(x), ATTRS(TN_INT_ATTR("axis", 1)));
  assert_call("softmax", "Softmax", TENSORS(special), ATTRS(TN_INT_ATTR("axis", 0)));
  assert_call("softmax", "LogSoftmax", TENSORS(x), NO_ATTRS);
  assert_call("softmax", "LogSoftmax", TENSORS(special), NO_ATTRS);
  assert_call("softmax", "LogSoftmax", TENSORS(x), ATTRS(TN_INT_ATTR("axis", 1)));
  assert_call("softmax", "LogSoftmax", TENSORS(special), ATTRS(TN_INT_ATTR("axis", 0)));
  assert_call("softmax", "LogSoftmax", TENSORS(noise_between(1e6F, 1e6F + 9, SHAPE(3, 32))),
              NO_ATTRS);
}

Test(kernels, log_softmax_of_a_certain_class_is_exactly_zero) {
  tn_tensor *x = tensor_of(TN_FLOAT32, SHAPE(2, 2), (const float[]){0, -200, -1000, 1000});
  tn_tensor *rows = call_op("LogSoftmax", TENSORS(x), NO_ATTRS);
  tn_tensor *columns = call_op("LogSoftmax", TENSORS(x), ATTRS(TN_INT_ATTR("axis", 0)));
  float got[4];
  cr_assert_eq(tn_tensor_read(rows, got, sizeof got), TN_OK);
  cr_assert(got[0] == 0 && got[1] == -200 && got[2] == -2000 && got[3] == 0);
  cr_assert_eq(tn_tensor_read(columns, got, sizeof got), TN_OK);
  cr_assert(got[0] == 0 && got[1] == -1200 && got[2] == -1000 && got[3] == 0);
}

Test(kernels, normalisations_match) {
  tn_tensor *x = noise_between(5, 9, SHAPE(3, 8, 101));
  tn_tensor *row = noise(SHAPE(101));
  tn_tensor *channels = noise_between(0.5F, 2, SHAPE(8));
  assert_call("normalize", "LayerNormalization", TENSORS(x, row, noise(SHAPE(101))), NO_ATTRS);
  assert_call("normalize", "LayerNormalization", TENSORS(with_specials(noise(SHAPE(4, 101))), row),
              NO_ATTRS);
  assert_call("normalize", "InstanceNormalization", TENSORS(x, channels, noise(SHAPE(8))),
              NO_ATTRS);
  assert_call(ON_ONEDNN, "BatchNormalization",
              TENSORS(x, noise(SHAPE(8)), noise(SHAPE(8)), noise(SHAPE(8)), channels), NO_ATTRS);
  assert_call("lrn", "LRN", TENSORS(x), ATTRS(TN_INT_ATTR("size", 5), TN_FLOAT_ATTR("alpha", 0.1)));
}

Test(kernels, a_scale_that_widens_the_rows_is_not_taken_for_one_row) {
  assert_ok(tn_context_set_backend(context, "onednn"));
  tn_tensor *x = floats(SHAPE(1, 2), VALUES(-1, 1));
  assert_floats(call_op("LayerNormalization", TENSORS(x, floats(SHAPE(2, 1), VALUES(2, 3))),
                        ATTRS(TN_INT_ATTR("axis", 0), TN_FLOAT_ATTR("epsilon", 0))),
                -2, 2, -3, 3);
}

Test(kernels, a_sum_of_nothing_is_zero) {
  assert_floats(call_op("MatMul", TENSORS(noise(SHAPE(2, 0)), noise(SHAPE(0, 1))), NO_ATTRS), 0, 0);
  assert_floats(call_op("ReduceSum", TENSORS(noise(SHAPE(0, 3))), NO_ATTRS), 0);
}
