// Weights that are not constant, and so are read anew in each run.
#include "plugins/onednn/compare.h"

TestSuite(given, .init = start_onednn, .fini = stop_onednn);

static tn_tensor *with_axes_swapped(tn_tensor *tensor) {
  return call_op("Transpose", TENSORS(tensor), ATTRS(TN_INTS_ATTR("perm", 0, 2, 1, 3)));
}

static tn_value_id norm(tn_value_id x, int64_t channels) {
  const tn_value_id gain = input(noise(SHAPE(channels)));
  const tn_value_id shift = input(noise(SHAPE(channels)));
  const tn_value_id variance = input(noise_between(0.5F, 2, SHAPE(channels)));
  return node("BatchNormalization", IDS(x, gain, shift, constant(noise(SHAPE(channels))), variance),
              NO_ATTRS);
}

Test(given, a_linear_layer_is_right_around_its_blocks_and_bands) {
  static const int64_t sizes[][3] = {{1, 131, 203}, {2, 77, 191},   {3, 800, 49}, {17, 33, 47},
                                     {65, 9, 96},   {257, 100, 50}, {1, 15000, 5}};
  for (uint32_t i = 0; i < TN_COUNT(sizes); i++) {
    const int64_t *size = sizes[i];
    tn_tensor *inputs[] = {noise(SHAPE(size[0], size[1])), noise(SHAPE(size[2], size[1])),
                           noise(SHAPE(size[2]))};
    assert_call("linear", "Gemm", inputs, 2 + i % 2, ATTRS(TN_INT_ATTR("transB", 1)));
  }
}

Test(given, each_form_of_convolution_takes_a_batch_normalization_and_its_ending) {
  static const struct {
    const char *code;
    int64_t size;
    int64_t groups;
  } forms[] = {{"direct", 1, 1}, {"direct", 5, 1}, {"winograd", 3, 1}, {"depthwise", 3, 20}};
  for (uint32_t i = 0; i < TN_COUNT(forms); i++) {
    const int64_t size = forms[i].size;
    const tn_value_id x = input(noise(SHAPE(2, 20, 13, 12)));
    const tn_value_id w = input(noise(SHAPE(20, 20 / forms[i].groups, size, size)));
    const tn_value_id y =
        node("Conv", IDS(x, w, i % 2 ? input(noise(SHAPE(20))) : constant(noise(SHAPE(20)))),
             ATTRS(TN_INT_ATTR("group", forms[i].groups),
                   TN_INTS_ATTR("pads", size / 2, size / 2, size / 2, size / 2)));
    output(node("Relu", IDS(node("Add", IDS(norm(y, 20), x), NO_ATTRS)), NO_ATTRS));
    run_graph("onednn", 0);
    const tn_view *old = tn_tensor_describe(graph_inputs[1]);
    graph_inputs[1] = with_axes_swapped(noise(SHAPE(20, size, old->shape[1], size)));
    assert_graph(forms[i].code, 4);
  }
}

Test(given, a_batch_normalization_joins_a_chain) {
  output(node("Relu", IDS(norm(input(noise(SHAPE(2, 6, 15, 15))), 6)), NO_ATTRS));
  assert_graph("chain", 2);
}

Test(given, attention_reads_heads_where_they_lie) {
  for (int64_t steps = 1; steps < 50; steps += 20) {
    tn_tensor *mask = with_value(noise(SHAPE(2, 1, 1, 45)), 3, -INFINITY);
    tn_tensor *inputs[] = {with_axes_swapped(noise(SHAPE(2, steps, 6, 16))),
                           with_axes_swapped(noise(SHAPE(2, 45, 2, 16))),
                           with_axes_swapped(noise(SHAPE(2, 45, 2, 10))), mask};
    assert_call("attention", "Attention", inputs, 3, NO_ATTRS);
    assert_call("attention", "Attention", inputs, 4, ATTRS(TN_INT_ATTR("is_causal", steps > 1)));
  }
}
