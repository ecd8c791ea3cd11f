// Biases, residual sums and activations run inside the product before them, where that is right.
// Other elementwise ops run as chains, and attention as one launch.
#include "building.h"

#include <math.h>

TestSuite(fusion, .init = begin, .fini = end);

static void assert_launches(uint64_t launches, tn_value_id result, double tolerance) {
  output(result);
  assert_graph_agrees(graph, inputs, input_count, tolerance);
  cr_assert_eq(COUNTED.launches, launches, "%d launches", (int)COUNTED.launches);
}

Test(fusion, a_dense_layer_with_a_residual_is_one_launch) {
  const tn_value_id x = input(noise(TN_FLOAT32, 2, 9, 20));
  const tn_value_id biased = node("Add", weights(20), node("MatMul", x, weights(20, 20)));
  assert_launches(1, node("Gelu", node("Add", biased, x)), 0);
}

Test(fusion, a_mask_broadcasts_over_a_batch_of_scores) {
  const tn_value_id q = input(noise(TN_FLOAT32, 2, 3, 5, 4));
  const tn_value_id k = input(noise(TN_FLOAT32, 2, 3, 4, 5));
  assert_launches(1, node("Add", node("MatMul", q, k), input(noise(TN_FLOAT32, 2, 1, 1, 5))), 0);
}

Test(fusion, two_convolutions_that_meet_are_two_launches) {
  const tn_value_id x = input(noise(TN_FLOAT32, 2, 3, 6, 7));
  const tn_value_id left = node("Conv", x, weights(5, 3, 1, 1), weights(5));
  const tn_value_id right = node("Conv", x, weights(5, 3, 1, 1), weights(5));
  assert_launches(2, node("Relu", node("Add", left, right)), 0);
}

Test(fusion, a_convolution_takes_a_channels_bias_and_constant_bounds) {
  const tn_value_id x = input(noise(TN_FLOAT16, 2, 3, 6, 7));
  const tn_value_id sum = node("Add", node("Conv", x, constant(noise(TN_FLOAT16, 5, 3, 1, 1))),
                               constant(noise(TN_FLOAT16, 5, 1, 1)));
  const tn_value_id high = constant(ranged(TN_FLOAT16, 1, 2, 0, NULL));
  assert_launches(1, node("Clip", sum, TN_NO_VALUE, high), 0);
}

Test(fusion, an_addend_that_varies_along_a_row_of_pixels_stays_apart) {
  const tn_value_id x = input(noise(TN_FLOAT32, 1, 3, 6, 7));
  assert_launches(2, node("Add", node("Conv", x, weights(5, 3, 1, 1)), weights(7)), 0);
}

Test(fusion, an_addend_that_widens_the_result_stays_apart) {
  const tn_value_id x = input(noise(TN_FLOAT32, 1, 6));
  assert_launches(2, node("Add", node("MatMul", x, weights(6, 4)), weights(3, 4)), 0);
}

Test(fusion, a_second_bias_stays_apart) {
  const tn_value_id x = input(noise(TN_FLOAT32, 3, 6));
  assert_launches(2, node("Add", node("Gemm", x, weights(6, 4), weights(4)), weights(4)), 0);
}

Test(fusion, a_product_that_is_read_twice_stays_apart) {
  const tn_value_id product = node("MatMul", input(noise(TN_FLOAT32, 3, 6)), weights(6, 4));
  assert_launches(2, node("Add", product, product), 0);
}

Test(fusion, a_bound_that_is_an_input_stays_apart) {
  const tn_value_id product = node("MatMul", input(noise(TN_FLOAT32, 3, 6)), weights(6, 4));
  assert_launches(2, node("Clip", product, input(floats(0, NULL, VALUES(0.5F)))), 0);
}

Test(fusion, a_gated_activation_is_one_launch) {
  const tn_value_id gate = input(noise(TN_FLOAT16, 3, 41));
  const tn_value_id silu = node("Mul", gate, node("Sigmoid", gate));
  assert_launches(1, node("Mul", silu, input(noise(TN_FLOAT16, 3, 41))), 2e-3);
}

Test(fusion, a_chain_keeps_the_order_of_its_operands_and_constants) {
  const tn_value_id x = input(noise(TN_FLOAT32, 2, 3, 7));
  const tn_value_id row = input(ranged(TN_FLOAT32, 1, 2, SHAPE(7)));
  const tn_value_id left = node("Div", node("Sub", weights(1), x), row);
  const tn_value_id right = node("Sub", node("Max", x, weights(3, 1)), weights(2, 1, 1));
  const tn_value_id sum = node("Sub", left, node("Mul", right, weights(1)));
  assert_launches(1, node("Add", sum, weights(3, 7)), 0);
}

Test(fusion, a_chain_that_is_too_long_is_cut) {
  tn_value_id value = input(noise(TN_FLOAT32, 9));
  for (int i = 0; i < 8; i++) {
    value = node("Add", node("Sin", value), weights(1));
  }
  assert_launches(2, value, 0);
}

Test(fusion, so_is_one_that_is_too_deep_for_the_stack) {
  const tn_value_id x = input(noise(TN_FLOAT32, 9));
  tn_value_id value = x;
  for (int i = 0; i < 5; i++) {
    value = node(i % 2 ? "Sub" : "Mul", x, value);
  }
  assert_launches(2, value, 0);
}

Test(fusion, a_value_that_is_read_twice_ends_a_chain) {
  const tn_value_id shared = node("Exp", node("Neg", input(noise(TN_FLOAT32, 9))));
  assert_launches(2, node("Sub", node("Sqrt", shared), shared), 0);
}

static tn_value_id permuted(tn_value_id x, const tn_attr *attrs, uint32_t attr_count) {
  tn_value_id value = TN_NO_VALUE;
  assert_ok(tn_graph_add_node(graph, "Transpose", NULL, &x, 1, attrs, attr_count, &value, 1));
  return value;
}

#define swap_heads(x) permuted(x, ATTRS(TN_INTS_ATTR("perm", 0, 2, 1, 3)))

// Of [2, 3, 2, 5], whose second item sees no key.
static tn_value_id attention_weights(tn_value_id x) {
  const tn_value_id keys = permuted(x, ATTRS(TN_INTS_ATTR("perm", 0, 2, 3, 1)));
  const tn_value_id scores = node("Div", node("MatMul", swap_heads(x), keys), weights(1));
  tn_tensor *mask =
      floats(SHAPE(2, 1, 1, 3), VALUES(0, -1, -INFINITY, -INFINITY, -INFINITY, -INFINITY));
  return node("Softmax", node("Add", scores, input(mask)));
}

Test(fusion, attention_with_its_transposes_is_one_launch_and_a_blind_row_is_nan) {
  const tn_value_id x = input(noise(TN_FLOAT32, 2, 3, 2, 5));
  assert_launches(1, swap_heads(node("MatMul", attention_weights(x), swap_heads(x))), 0);
}

Test(fusion, or_zero_where_the_graph_guards_against_that) {
  const tn_value_id x = input(noise(TN_FLOAT32, 2, 3, 2, 5));
  const tn_value_id raw = attention_weights(x);
  const tn_value_id guarded =
      node("Where", node("IsNaN", raw), constant(floats(0, NULL, VALUES(0))), raw);
  assert_launches(1, node("MatMul", guarded, swap_heads(x)), 0);
}
