// Fused attention.
#include "plugins/onednn/compare.h"

TestSuite(attention, .init = start_onednn, .fini = stop_onednn);

enum { BATCH = 2, HEADS = 3, QUERIES = 29, KEYS = 70, DEPTH = 20 };

static tn_value_id swap_heads(tn_value_id x) {
  return node("Transpose", IDS(x), ATTRS(TN_INTS_ATTR("perm", 0, 2, 1, 3)));
}

static tn_value_id tokens(int64_t count) {
  return input(noise(SHAPE(BATCH, count, HEADS, DEPTH)));
}

static tn_value_id keys(void) {
  return node("Transpose", IDS(tokens(KEYS)), ATTRS(TN_INTS_ATTR("perm", 0, 2, 3, 1)));
}

static tn_value_id apply(const char *op, tn_value_id a, tn_value_id b) {
  return node(op, IDS(a, b), NO_ATTRS);
}

static tn_value_id softmax(tn_value_id x) {
  return node("Softmax", IDS(x), NO_ATTRS);
}

Test(attention, an_encoder_layer_fuses_with_its_transposes_and_any_mask) {
  tn_tensor *const masks[] = {with_value(noise(SHAPE(BATCH, 1, 1, KEYS)), 3, -INFINITY),
                              noise(SHAPE(QUERIES, KEYS)), noise(SHAPE(HEADS, QUERIES, 1))};
  for (uint32_t i = 0; i < TN_COUNT(masks); i++) {
    const tn_value_id scores = apply("MatMul", swap_heads(tokens(QUERIES)), keys());
    const tn_value_id masked = apply("Add", apply("Div", scores, scalar(2)), input(masks[i]));
    output(swap_heads(apply("MatMul", softmax(masked), swap_heads(tokens(KEYS)))));
    assert_graph("attention", 9);
  }
}

Test(attention, plain_matrices_need_no_heads_or_scale) {
  const tn_value_id q = node("Transpose", IDS(input(noise(SHAPE(7, 5)))), NO_ATTRS);
  const tn_value_id weights = softmax(apply("MatMul", q, input(noise(SHAPE(7, 9)))));
  output(apply("MatMul", weights, input(noise(SHAPE(4, 9, 66)))));
  assert_graph("attention", 4);
}

Test(attention, pytorchs_scaled_dot_product_gives_a_masked_row_no_weights) {
  tn_value_id k = swap_heads(tokens(KEYS));
  k = apply("Reshape", k, integers(SHAPE(-1, KEYS, DEPTH)));
  k = node("Transpose", IDS(k), ATTRS(TN_INTS_ATTR("perm", 0, 2, 1)));
  k = apply("Reshape", k, integers(SHAPE(BATCH, HEADS, DEPTH, KEYS)));
  const tn_value_id q = apply("Mul", scalar(0.5F), swap_heads(tokens(QUERIES)));
  const tn_value_id scores = apply("MatMul", q, apply("Mul", k, scalar(0.7F)));
  const tn_value_id mask = input(with_value(noise(SHAPE(QUERIES, 1)), 4, -INFINITY));
  tn_value_id weights = softmax(apply("Add", scores, mask));
  weights = node("Where", IDS(node("IsNaN", IDS(weights), NO_ATTRS), scalar(0), weights), NO_ATTRS);
  output(apply("MatMul", weights, swap_heads(tokens(KEYS))));
  assert_graph("attention", 14);
}

Test(attention, lookalikes_are_left_alone) {
  tn_value_id scores = apply("MatMul", swap_heads(tokens(QUERIES)), keys());
  const tn_value_id by_columns = node("Softmax", IDS(scores), ATTRS(TN_INT_ATTR("axis", 2)));
  output(apply("MatMul", by_columns, swap_heads(tokens(KEYS))));
  assert_graph("attention", 0);

  scores = apply("MatMul", input(noise_between(1, 2, SHAPE(4, 5))),
                 input(noise_between(1, 2, SHAPE(5, 6))));
  output(apply("MatMul", softmax(apply("Div", scalar(2), scores)), input(noise(SHAPE(6, 3)))));
  assert_graph("attention", 0);

  const tn_value_id shown = softmax(apply("MatMul", swap_heads(tokens(QUERIES)), keys()));
  output(shown);
  output(apply("MatMul", shown, swap_heads(tokens(KEYS))));
  assert_graph("attention", 0);
}

Test(attention, one_value_may_be_the_queries_the_keys_and_the_values) {
  const tn_value_id x = swap_heads(tokens(QUERIES));
  const tn_value_id scaled = apply("Mul", x, scalar(0.5F));
  const tn_value_id turned =
      node("Transpose", IDS(scaled), ATTRS(TN_INTS_ATTR("perm", 0, 1, 3, 2)));
  output(apply("MatMul", softmax(apply("MatMul", scaled, turned)), x));
  assert_graph("attention", 4); // what is read twice stays outside
}

Test(attention, any_axis_may_have_one_element_or_be_stretched) {
  for (int ones = 0; ones < 16; ones++) {
    const int64_t queries = ones & 1 ? 1 : 5;
    const int64_t count = ones & 2 ? 1 : 19;
    const int64_t depth = ones & 4 ? 1 : 6;
    const int64_t width = ones & 8 ? 1 : 7;
    const tn_value_id scores =
        apply("MatMul", swap_heads(input(noise(SHAPE(1, queries, 3, depth)))),
              input(noise(SHAPE(depth, count))));
    const tn_value_id masked = apply("Add", input(noise(SHAPE(2, 1, 1, count))), scores);
    output(swap_heads(apply("MatMul", softmax(masked), input(noise(SHAPE(3, count, width))))));
    assert_graph("attention", 6);
  }
}
