// Fused networks of convolutions.
#include "plugins/onednn/compare.h"

TestSuite(images, .init = start_onednn, .fini = stop_onednn);

static tn_value_id conv(tn_value_id x, int64_t from, int64_t to, int64_t size, int64_t stride) {
  const tn_value_id w = constant(noise_between(-0.2F, 0.2F, SHAPE(to, from, size, size)));
  const int64_t pad = size / 2;
  return node(
      "Conv", IDS(x, w, constant(noise(SHAPE(to)))),
      ATTRS(TN_INTS_ATTR("pads", pad, pad, pad, pad), TN_INTS_ATTR("strides", stride, stride)));
}

static tn_value_id norm(tn_value_id x, int64_t channels) {
  const tn_value_id a = constant(noise(SHAPE(channels)));
  const tn_value_id b = constant(noise(SHAPE(channels)));
  const tn_value_id positive = constant(noise_between(0.5F, 2, SHAPE(channels)));
  return node("BatchNormalization", IDS(x, positive, a, b, positive), NO_ATTRS);
}

static tn_value_id unary(const char *op, tn_value_id x) {
  return node(op, IDS(x), NO_ATTRS);
}

Test(images, convolutions_take_their_endings) {
  tn_value_id x = unary("Relu", norm(conv(input(noise(SHAPE(2, 3, 45, 50))), 3, 16, 7, 2), 16));
  x = node("MaxPool", IDS(x),
           ATTRS(TN_INTS_ATTR("kernel_shape", 3, 3), TN_INTS_ATTR("strides", 2, 2),
                 TN_INTS_ATTR("pads", 1, 1, 1, 1)));
  const tn_value_id branch = conv(unary("Relu", conv(x, 16, 24, 3, 1)), 24, 70, 3, 2);
  x = unary("Relu", node("Add", IDS(branch, conv(x, 16, 70, 1, 2)), NO_ATTRS));
  output(unary("GlobalAveragePool", x));
  cr_assert_eq(count_fused("winograd"), 2);
  assert_graph("direct", 7);
}

Test(images, winograd_is_right_for_both_tiles_and_ragged_edges) {
  static const int64_t sizes[][4] = {
      {1, 16, 7, 7}, {1, 21, 13, 10}, {3, 16, 30, 29}, {9, 32, 6, 5}};
  for (uint32_t i = 0; i < TN_COUNT(sizes); i++) {
    const int64_t *size = sizes[i];
    const tn_value_id x = input(noise(4, size));
    const tn_value_id y = norm(conv(x, size[1], size[1], 3, 1), size[1]);
    output(unary(i % 2 ? "Relu" : "HardSwish", node("Add", IDS(y, x), NO_ATTRS)));
    assert_graph("winograd", 4);
  }
}

Test(images, winograd_takes_uneven_pads) {
  const tn_value_id x = input(noise(SHAPE(1, 17, 14, 12)));
  output(node("Conv", IDS(x, constant(noise(SHAPE(67, 17, 3, 3)))),
              ATTRS(TN_INTS_ATTR("pads", 0, 4, 2, 0))));
  assert_graph("winograd", 1);
}

Test(images, winograd_does_not_spread_nan_or_infinity) {
  tn_tensor *x = with_value(with_value(noise(SHAPE(1, 16, 12, 12)), 30, INFINITY), 400, NAN);
  output(unary("Relu", conv(input(x), 16, 16, 3, 1)));
  assert_graph("winograd", 2);
}

Test(images, direct_convolution_takes_deep_windows_and_uneven_geometry) {
  output(conv(input(noise(SHAPE(1, 300, 4, 4))), 300, 20, 3, 1));
  assert_graph("direct", 1);

  const tn_value_id x = input(noise(SHAPE(2, 5, 17, 9)));
  output(node("Conv", IDS(x, constant(noise(SHAPE(7, 5, 2, 4)))),
              ATTRS(TN_INTS_ATTR("pads", 3, 0, 1, 2), TN_INTS_ATTR("strides", 3, 2))));
  assert_graph("direct", 1);
}

Test(images, vast_pads_stay_out_of_a_region_and_take_no_memory) {
  const tn_value_id x = conv(input(noise(SHAPE(1, 3, 4, 4))), 3, 5, 1, 1);
  output(node("Conv", IDS(x, constant(noise(SHAPE(2, 5, 2, 2)))),
              ATTRS(TN_INTS_ATTR("pads", 0, 0, 1 << 30, 1 << 30),
                    TN_INTS_ATTR("strides", 1 << 29, 1 << 29))));
  assert_graph("direct", 1);
}

Test(images, a_dilated_convolution_runs_on_onednn_and_a_depthwise_one_does_not) {
  tn_value_id x = input(noise(SHAPE(2, 24, 9, 9)));
  x = node("Conv", IDS(x, constant(noise(SHAPE(24, 1, 3, 3))), constant(noise(SHAPE(24)))),
           ATTRS(TN_INT_ATTR("group", 24), TN_INTS_ATTR("pads", 1, 1, 1, 1)));
  x = node("Clip", IDS(norm(x, 24), scalar(0), scalar(6)), NO_ATTRS);
  output(node("Conv", IDS(x, constant(noise(SHAPE(10, 24, 3, 3)))),
              ATTRS(TN_INTS_ATTR("dilations", 2, 2))));
  cr_assert_eq(count_fused("depthwise"), 3);
  assert_graph(ON_ONEDNN, 1);
}

static int is_on_version_2(void) {
  tn_list *list = NULL;
  int found = 0;
  assert_ok(tn_list_backends(runtime, &list));
  for (size_t i = 0; i < tn_list_count(list); i++) {
    const tn_backend_info *info = tn_list_at(list, i);
    found |= info->description && strstr(info->description, "oneDNN 2.");
  }
  tn_list_release(list);
  return found;
}

// oneDNN has such a layer with AVX-512, or from version 3 on. The graph has a direct layer too.
static void assert_dilated(uint32_t direct, uint32_t fused) {
  const int is_own = count_fused("avx512:direct") == 0 && is_on_version_2();
  cr_assert_eq(count_fused("dilated"), is_own ? fused : 0);
  assert_graph("direct", direct);
}

Test(images, a_widely_dilated_convolution_takes_its_ending) {
  const tn_value_id x = conv(input(noise(SHAPE(2, 3, 13, 11))), 3, 70, 1, 1);
  const tn_value_id y =
      node("Conv", IDS(x, constant(noise_between(-0.2F, 0.2F, SHAPE(70, 70, 3, 3)))),
           ATTRS(TN_INTS_ATTR("dilations", 6, 6), TN_INTS_ATTR("pads", 6, 6, 6, 6)));
  output(unary("HardSwish", node("Add", IDS(norm(y, 70), x), NO_ATTRS)));
  assert_dilated(1, 4);
}

Test(images, a_widely_dilated_convolution_takes_deep_windows_and_uneven_geometry) {
  const tn_value_id x = conv(input(noise(SHAPE(3, 2, 9, 14))), 2, 515, 1, 1);
  output(node("Conv", IDS(x, constant(noise_between(-0.1F, 0.1F, SHAPE(19, 515, 2, 4)))),
              ATTRS(TN_INTS_ATTR("dilations", 7, 4), TN_INTS_ATTR("pads", 6, 9, 1, 4),
                    TN_INTS_ATTR("strides", 2, 3))));
  assert_dilated(1, 1);
}

Test(images, a_widely_dilated_convolution_reads_and_writes_parts_of_a_concat) {
  const tn_value_id x = conv(input(noise(SHAPE(1, 3, 13, 11))), 3, 20, 1, 1);
  const tn_value_id y =
      node("Conv", IDS(x, constant(noise(SHAPE(17, 20, 3, 3)))),
           ATTRS(TN_INTS_ATTR("dilations", 4, 4), TN_INTS_ATTR("pads", 4, 4, 4, 4)));
  output(node("Concat", IDS(y, x), ATTRS(TN_INT_ATTR("axis", 1))));
  assert_dilated(3, 3);
}

Test(images, gates_and_broadcasts_work_channels_last) {
  tn_value_id x = conv(input(noise(SHAPE(2, 4, 6, 5))), 4, 19, 1, 1);
  x = node("Mul", IDS(x, unary("Sigmoid", x)), NO_ATTRS);
  const tn_value_id mean = node("ReduceMean", IDS(x, integers(SHAPE(-1, -2))), NO_ATTRS);
  x = node("Mul", IDS(unary("HardSigmoid", conv(mean, 19, 19, 1, 1)), x), NO_ATTRS);
  output(x);
  x = node("PRelu", IDS(x, constant(noise(SHAPE(19, 1, 1)))), NO_ATTRS);
  x = node("Sub", IDS(input(noise(SHAPE(19, 6, 1))), x), NO_ATTRS);
  output(unary("LeakyRelu", norm(x, 19)));
  assert_graph("direct", 10);
}

Test(images, poolings_honour_pads_ceil_mode_and_nan) {
  const tn_value_id x = conv(input(with_value(noise(SHAPE(2, 2, 10, 9)), 33, NAN)), 2, 83, 1, 1);
#define WINDOW                                                                                     \
  TN_INTS_ATTR("kernel_shape", 3, 3), TN_INTS_ATTR("strides", 2, 2),                               \
      TN_INTS_ATTR("pads", 1, 1, 1, 0), TN_INT_ATTR("ceil_mode", 1)
  output(node("MaxPool", IDS(x), ATTRS(WINDOW)));
  output(node("AveragePool", IDS(x), ATTRS(WINDOW)));
  output(node("AveragePool", IDS(x), ATTRS(WINDOW, TN_INT_ATTR("count_include_pad", 1))));
  output(unary("GlobalMaxPool", x));
  assert_graph("pool", 3);
}

Test(images, a_path_through_another_op_splits_the_region) {
  const tn_value_id x = conv(input(noise(SHAPE(1, 3, 8, 8))), 3, 5, 3, 1);
  const tn_value_id y = conv(unary("Softmax", x), 5, 5, 1, 1);
  output(node("Add", IDS(x, y), NO_ATTRS));
  assert_graph("direct", 3);
}

Test(images, one_set_of_filters_serves_every_kind_of_convolution) {
  const tn_value_id w = constant(noise_between(-0.2F, 0.2F, SHAPE(16, 16, 3, 3)));
  const tn_value_id large = input(noise(SHAPE(1, 16, 16, 16)));
  output(node("Conv", IDS(large, w), NO_ATTRS));
  output(node("Conv", IDS(input(noise(SHAPE(1, 16, 8, 8))), w), NO_ATTRS));
  output(node("Conv", IDS(large, w), ATTRS(TN_INTS_ATTR("strides", 2, 2))));
  output(node("Conv", IDS(large, w), ATTRS(TN_INTS_ATTR("dilations", 2, 2))));
  output(node("Conv", IDS(input(noise(SHAPE(1, 32, 9, 9))), w), ATTRS(TN_INT_ATTR("group", 2))));
  assert_graph("winograd", 2);
}

static int64_t channel_stride;

static tn_status keep_order(tn_call *call) {
  channel_stride = call->inputs[0]->strides[1];
  return tn_order_like(call, 0, call->inputs[0]);
}

static tn_status negate(const tn_call *call) {
  tn_loop loop;
  tn_loop_init_for(&loop, call->outputs[0], call->inputs, 1);
  for (tn_run run = tn_loop_range(0, call->outputs[0]->count); tn_loop_next(&loop, &run);) {
    for (int64_t i = 0; i < run.count; i++) {
      tn_out(call, 0, float)[run.position + i] =
          -tn_in(call, 0, float)[run.offsets[0] + i * run.steps[0]];
    }
  }
  return TN_OK;
}

// The second kernel sees what the first one left. Its own result is the graph's, and so dense.
Test(images, an_image_stays_channels_last_through_shuffles_and_a_strided_kernel) {
  const tn_kernel_def kernel =
      TN_KERNEL(.op = "Neg", .backend = "onednn", .flags = TN_KERNEL_STRIDED, .prepare = keep_order,
                .run = negate);
  assert_ok(tn_register_kernel(runtime, &kernel, NULL, NULL));
  tn_value_id x = unary("Neg", conv(input(noise(SHAPE(2, 3, 6, 5))), 3, 12, 1, 1));
  x = node("Concat", IDS(x, x), ATTRS(TN_INT_ATTR("axis", 1)));
  x = node("Pad", IDS(x, integers(SHAPE(0, 0, 1, 0, 0, 0, 1, 1))), NO_ATTRS);
  x = node("Resize", IDS(x, TN_NO_VALUE, TN_NO_VALUE, integers(SHAPE(2, 24, 9, 7))), NO_ATTRS);
  x = node("Reshape", IDS(x, integers(SHAPE(2, 2, 12, 9, 7))), NO_ATTRS);
  x = node("Transpose", IDS(x), ATTRS(TN_INTS_ATTR("perm", 0, 2, 1, 3, 4)));
  x = node("Reshape", IDS(x, integers(SHAPE(2, 24, 9, 7))), NO_ATTRS);
  x = node("Slice", IDS(x, integers(SHAPE(4)), integers(SHAPE(20)), integers(SHAPE(1))), NO_ATTRS);
  output(unary("Neg", x));
  cr_assert(tn_tensor_describe(run_graph("onednn", 0))->flags & TN_VIEW_DENSE);
  cr_assert_eq(channel_stride, 1);
  assert_graph("direct", 1);
}
