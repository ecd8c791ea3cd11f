// Fused dense layers.
#include "plugins/onednn/compare.h"

TestSuite(dense, .init = start_onednn, .fini = stop_onednn);

static tn_value_id product(int64_t rows, int64_t depth, int64_t columns) {
  const tn_value_id x = input(noise(SHAPE(1, rows, depth)));
  return node("MatMul", IDS(x, constant(noise(SHAPE(depth, columns)))), NO_ATTRS);
}

Test(dense, every_size_of_tile_is_right) {
  for (int64_t rows = 1; rows <= 7; rows++) {
    for (int64_t columns = 8; columns <= 80; columns += 8 - (columns > 63) * 3) {
      const tn_value_id bias = constant(noise(SHAPE(columns)));
      output(node("Add", IDS(bias, product(rows, 5, columns)), NO_ATTRS));
      assert_graph("gemm", 2);
    }
  }
}

Test(dense, bias_residual_and_activation_follow_a_product_of_several_slices) {
  static const int64_t sizes[][3] = {{5, 300, 130}, {40, 800, 70}, {270, 33, 64}};
  for (uint32_t i = 0; i < TN_COUNT(sizes); i++) {
    for (const char *const *op = STRINGS("Relu", "Gelu"); *op; op++) {
      const int64_t *size = sizes[i];
      const tn_value_id bias = constant(noise(SHAPE(size[2])));
      const tn_value_id residual = input(noise(SHAPE(1, size[0], size[2])));
      tn_value_id y = node("Add", IDS(product(size[0], size[1], size[2]), bias), NO_ATTRS);
      y = node("Add", IDS(residual, y), NO_ATTRS);
      output(node(*op, IDS(y), NO_ATTRS));
      assert_graph("gemm", 4);
    }
  }
}

Test(dense, large_weights_that_meet_many_rows_get_no_copy_unless_the_flag_asks) {
  output(node("Relu", IDS(product(197, 801, 331)), NO_ATTRS));
  assert_graph("gemm_unpacked", 2);
  cr_assert_eq(counters().attachments, 0);
  stop_onednn();
  start_onednn_with(STRINGS("onednn.pack_all=true"));
  output(product(197, 801, 331));
  cr_assert_eq(count_fused("gemm_unpacked"), 0);
  cr_assert_eq(counters().attachments, 1);
}

Test(dense, weights_may_be_transposed_by_a_node_or_an_attribute) {
  const tn_value_id x = input(noise(SHAPE(9, 37)));
  const tn_value_id w = constant(noise(SHAPE(70, 37)));
  const tn_value_id y =
      node("Gemm", IDS(x, w, input(noise(SHAPE(70)))), ATTRS(TN_INT_ATTR("transB", 1)));
  output(node("Clip", IDS(y, scalar(-1), scalar(2)), NO_ATTRS));
  output(node("MatMul", IDS(x, node("Transpose", IDS(w), NO_ATTRS)), NO_ATTRS));
  assert_graph("gemm", 3);
}

Test(dense, a_value_that_is_read_elsewhere_is_stored_as_it_is) {
  const tn_value_id y = product(4, 9, 20);
  output(y);
  output(node("Relu", IDS(y), NO_ATTRS));
  assert_graph("gemm", 2);

  const tn_value_id twice = product(4, 9, 20);
  output(node("Add", IDS(twice, twice), NO_ATTRS));
  assert_graph("gemm", 2);
}

Test(dense, a_sum_that_stretches_the_product_is_not_a_bias) {
  const tn_value_id wide = constant(noise(SHAPE(7)));
  output(node("Add", IDS(product(4, 9, 1), wide), NO_ATTRS));
  assert_graph("gemm", 2);

  const tn_value_id column = constant(noise(SHAPE(4, 1)));
  output(node("Add", IDS(product(4, 9, 4), column), NO_ATTRS));
  assert_graph("gemm", 2);
}

Test(dense, nan_survives_the_activation) {
  const tn_value_id x = input(with_value(noise(SHAPE(8, 16)), 20, NAN));
  const tn_value_id y = node("MatMul", IDS(x, constant(noise(SHAPE(16, 64)))), NO_ATTRS);
  output(node("Relu", IDS(y), NO_ATTRS));
  assert_graph("gemm", 2);
}

Test(dense, square_weights_may_be_read_both_ways_and_as_the_residual) {
  const tn_value_id x = input(noise(SHAPE(20, 20)));
  const tn_value_id w = constant(noise(SHAPE(20, 20)));
  output(node("Gemm", IDS(x, w), ATTRS(TN_INT_ATTR("transB", 1))));
  output(node("Add", IDS(node("MatMul", IDS(x, w), NO_ATTRS), w), NO_ATTRS));
  assert_graph("gemm", 3);
}
