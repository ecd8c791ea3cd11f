// The reference's network layers, where their geometry is unusual.
#include "values.h"

TestSuite(layers, .init = start_reference, .fini = stop);

Test(layers, matmul_takes_vectors_and_broadcasts_batches) {
  assert_is(call_op("MatMul", TENSORS(F32(1, 2), F32(3, 4)), NO_ATTRS), SCALAR, NUMBERS(11));
  assert_is(
      call_op("MatMul", TENSORS(counting(SHAPE(2, 1, 1, 2)), counting(SHAPE(2, 2, 1))), NO_ATTRS),
      SHAPE(2, 2, 1, 1), NUMBERS(1, 3, 3, 13));
  assert_refused("inner sizes differ", "MatMul", TENSORS(F32(1, 2), F32(1)), NO_ATTRS);
}

Test(layers, a_product_over_nothing_is_its_bias) {
  assert_is(call_op("Gemm", TENSORS(counting(SHAPE(1, 0)), counting(SHAPE(0, 2)), F32(1, 2)),
                    ATTRS(TN_FLOAT_ATTR("beta", 3))),
            SHAPE(1, 2), NUMBERS(3, 6));
  assert_is(call_op("Conv", TENSORS(counting(SHAPE(1, 0, 2)), counting(SHAPE(1, 0, 1)), F32(7)),
                    NO_ATTRS),
            SHAPE(1, 1, 2), NUMBERS(7, 7));
}

Test(layers, gemm_ignores_c_when_beta_is_zero_and_takes_a_of_any_rank) {
  assert_is(call_op("Gemm", TENSORS(counting(SHAPE(2, 2, 1)), counting(SHAPE(2, 1)), F32(NAN)),
                    ATTRS(TN_FLOAT_ATTR("beta", 0), TN_INT_ATTR("transA", 1))),
            SHAPE(2, 1, 1), NUMBERS(1, 3));
}

Test(layers, zero_points_apply_to_rows_and_columns) {
  tn_tensor *a = typed(TN_UINT8, SHAPE(2, 1), NUMBERS(255, 10));
  tn_tensor *b = typed(TN_INT8, SHAPE(1, 2), NUMBERS(-128, 5));
  assert_is(call_op("MatMulInteger",
                    TENSORS(a, b, VECTOR(TN_UINT8, 0, 20), VECTOR(TN_INT8, 127, 4)), NO_ATTRS),
            SHAPE(2, 2), NUMBERS(-65025, 255, 2550, -10));
}

Test(layers, same_padding_puts_the_odd_element_where_it_is_asked_to) {
  tn_tensor *x = floats(SHAPE(1, 1, 3), VALUES(1, 2, 3));
  tn_tensor *w = floats(SHAPE(1, 1, 2), VALUES(10, 1));
  assert_floats(call_op("Conv", TENSORS(x, w), ATTRS(TN_STRING_ATTR("auto_pad", "SAME_UPPER"))), 12,
                23, 30);
  assert_floats(call_op("Conv", TENSORS(x, w), ATTRS(TN_STRING_ATTR("auto_pad", "SAME_LOWER"))), 1,
                12, 23);
}

Test(layers, conv_transpose_keeps_its_groups_apart) {
  tn_tensor *x = floats(SHAPE(1, 2, 2), VALUES(1, 2, 3, 4));
  tn_tensor *w = floats(SHAPE(2, 1, 2), VALUES(1, 10, 100, 1000));
  assert_floats(call_op("ConvTranspose", TENSORS(x, w),
                        ATTRS(TN_INT_ATTR("group", 2), TN_INTS_ATTR("strides", 2),
                              TN_INTS_ATTR("output_padding", 1))),
                1, 10, 2, 20, 0, 300, 3000, 400, 4000, 0);
}

Test(layers, wrong_geometry_is_refused_with_its_cause) {
  tn_tensor *x = counting(SHAPE(1, 2, 3));
  tn_tensor *w = counting(SHAPE(2, 2, 2));
  assert_refused("'strides' has the value 0", "Conv", TENSORS(x, w),
                 ATTRS(TN_INTS_ATTR("strides", 0)));
  assert_refused("'pads' has the value", "Conv", TENSORS(x, w),
                 ATTRS(TN_INTS_ATTR("pads", INT64_MAX, 1)));
  assert_refused("does not fit", "Conv", TENSORS(x, w), ATTRS(TN_INTS_ATTR("dilations", 3)));
  assert_refused("'group' is 0", "Conv", TENSORS(x, w), ATTRS(TN_INT_ATTR("group", 0)));
  assert_refused("W is for 2", "Conv", TENSORS(x, w), ATTRS(TN_INT_ATTR("group", 2)));
  assert_refused("'B' must have the shape [2]", "Conv", TENSORS(x, w, F32(1)), NO_ATTRS);
}

Test(layers, ceil_mode_drops_a_window_that_starts_in_the_end_padding) {
  assert_floats(call_op("MaxPool", TENSORS(floats(SHAPE(1, 1, 3), VALUES(-3, -2, -1))),
                        ATTRS(TN_INTS_ATTR("kernel_shape", 2), TN_INTS_ATTR("strides", 2),
                              TN_INTS_ATTR("pads", 1, 1), TN_INT_ATTR("ceil_mode", 1))),
                -3, -1);
}

Test(layers, an_average_counts_padding_but_not_the_overhang) {
  assert_floats(call_op("AveragePool", TENSORS(floats(SHAPE(1, 1, 3), VALUES(3, 6, 8))),
                        ATTRS(TN_INTS_ATTR("kernel_shape", 3), TN_INTS_ATTR("strides", 2),
                              TN_INTS_ATTR("pads", 1, 0), TN_INT_ATTR("ceil_mode", 1),
                              TN_INT_ATTR("count_include_pad", 1))),
                3, 7);
}

Test(layers, a_huge_window_costs_only_what_it_covers) {
  assert_floats(call_op("MaxPool", TENSORS(counting(SHAPE(1, 1, 2))),
                        ATTRS(TN_INTS_ATTR("kernel_shape", INT32_MAX),
                              TN_STRING_ATTR("auto_pad", "SAME_UPPER"))),
                1, 1);
}

Test(layers, layer_normalization_is_accurate_far_from_zero) {
  assert_vector(call_op("LayerNormalization", TENSORS(F32(1e7, 1e7 + 2), F32(3)),
                        ATTRS(TN_FLOAT_ATTR("epsilon", 0))),
                -3, 3);
}

Test(layers, resize_sizes_its_output_as_float32_does) {
  assert_is(
      call_op("Shape",
              TENSORS(call_op("Resize", TENSORS(counting(SHAPE(10)), NULL, F32(0.7)), NO_ATTRS)),
              NO_ATTRS),
      SHAPE(1), NUMBERS(7));
  assert_refused("must be positive", "Resize", TENSORS(F32(1), NULL, F32(NAN)), NO_ATTRS);
  assert_refused("overflows", "Resize", TENSORS(F32(1), NULL, F32(INFINITY)), NO_ATTRS);
  assert_refused("exactly one", "Resize", TENSORS(F32(1), NULL, F32(1), I64(1)), NO_ATTRS);
}

Test(layers, align_corners_keeps_both_ends_when_the_scale_is_inexact) {
  assert_vector(call_op("Resize", TENSORS(F32(1, 2, 3, 4), NULL, F32(0.6)),
                        ATTRS(TN_STRING_ATTR("mode", "linear"),
                              TN_STRING_ATTR("coordinate_transformation_mode", "align_corners"))),
                1, 4);
}

static tn_tensor *nearest(int64_t length, tn_tensor *scale, tn_tensor *size, const char *transform,
                          const char *rounding) {
  return call_op("Resize", TENSORS(counting(SHAPE(length)), NULL, scale, size),
                 ATTRS(TN_STRING_ATTR("coordinate_transformation_mode", transform),
                       TN_STRING_ATTR("nearest_mode", rounding)));
}

Test(layers, nearest_resize_takes_the_pixels_that_pytorch_does) {
  assert_vector(nearest(12, F32(1.0F / 3), NULL, "asymmetric", "floor"), 0, 3, 6, 9);
  assert_vector(nearest(10, F32(0.8), NULL, "asymmetric", "floor"), 0, 1, 2, 3, 5, 6, 7, 8);
  assert_vector(nearest(4, F32(1.1), NULL, "asymmetric", "floor"), 0, 1, 2, 3);
  // Its output 4 is a tie between 14 and 15.
  assert_vector(nearest(20, NULL, I64(6), "half_pixel", "round_prefer_ceil"), 1, 5, 8, 11, 15, 18);
}

Test(layers, linear_resize_to_the_same_shape_is_a_copy_as_in_pytorch) {
  assert_vector(call_op("Resize", TENSORS(F32(1, 2, 4, 8), NULL, F32(1.05)),
                        ATTRS(TN_STRING_ATTR("mode", "linear"))),
                1, 2, 4, 8);
}

Test(layers, nearest_resize_keeps_large_integers) {
  cr_assert_eq(int64_at(call_op("Resize", TENSORS(I64(INT64_MAX - 1), NULL, F32(2)), NO_ATTRS), 1),
               INT64_MAX - 1);
}
