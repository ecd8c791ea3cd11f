// Single cases that have gone wrong: ragged tiles, long sums, and values of very different sizes.
#include "plugins/onednn/exact.h"

#include <criterion/redirect.h>
#include <stdlib.h>

TestSuite(accuracy, .init = start_onednn, .fini = stop_onednn);

static tn_tensor *axes(uint32_t count, const int64_t *values) {
  return tensor_of(TN_INT64, SHAPE(count), values);
}

static void assert_all_near(tn_tensor *tensor, double wanted) {
  float *values = NULL;
  assert_ok(tn_tensor_map(tensor, TN_ACCESS_READ, (void **)&values));
  for (int64_t i = 0; i < tn_tensor_describe(tensor)->count; i++) {
    cr_assert_leq(fabs(values[i] / wanted - 1), 1e-5, "%.9g is not %.9g", values[i], wanted);
  }
}

Test(accuracy, integer_products_that_end_inside_an_amx_tile_are_exact) {
  static const int64_t sizes[][3] = {{41, 125, 64}, {197, 127, 46}, {197, 197, 64}};
  for (uint32_t i = 0; i < TN_COUNT(sizes); i++) {
    tn_tensor *a = random_bytes(TN_UINT8, SHAPE(sizes[i][0], sizes[i][1]));
    tn_tensor *b = random_bytes(TN_INT8, SHAPE(sizes[i][1], sizes[i][2]));
    assert_exact(PROBLEM("MatMulInteger", TENSORS(a, b), NO_ATTRS));
  }
}

Test(accuracy, a_bfloat16_product_that_ends_inside_an_amx_tile_is_exact) {
  stop_onednn();
  start_onednn_with(STRINGS("onednn.bfloat16=true"));
  tn_tensor *a = call_op("Round", TENSORS(noise_between(-9, 9, SHAPE(41, 63))), NO_ATTRS);
  tn_tensor *b = call_op("Round", TENSORS(noise_between(-9, 9, SHAPE(63, 32))), NO_ATTRS);
  assert_exact(PROBLEM("MatMul", TENSORS(a, b), NO_ATTRS));
}

Test(accuracy, integer_sums_above_what_float32_holds_are_exact) {
  enum { ROWS = 9, DEPTH = 4099, COLUMNS = 33 };
  static uint8_t a[ROWS * DEPTH];
  static int8_t b[DEPTH * COLUMNS];
  memset(a, 255, sizeof a);
  memset(b, 127, sizeof b);
  assert_exact(PROBLEM("MatMulInteger",
                       TENSORS(tensor_of(TN_UINT8, SHAPE(ROWS, DEPTH), a),
                               tensor_of(TN_INT8, SHAPE(DEPTH, COLUMNS), b)),
                       NO_ATTRS));
}

Test(accuracy, a_stack_of_deep_products_is_right_on_three_threads) {
  assert_exact(
      PROBLEM("MatMul", TENSORS(noise(SHAPE(2, 2, 25088)), noise(SHAPE(2, 25088, 40))), NO_ATTRS));
}

// A thread's share of these may be one row, which oneDNN 3 sums in one go.
Test(accuracy, a_deep_product_of_thin_matrices_is_right_on_three_threads) {
  static const int64_t sides[] = {2, 3, 5, 17, 70};
  for (uint32_t i = 0; i < TN_COUNT(sides) * TN_COUNT(sides); i++) {
    tn_tensor *a = level(0.7F, SHAPE(sides[i / TN_COUNT(sides)], 16383));
    tn_tensor *b = level(0.9F, SHAPE(16383, sides[i % TN_COUNT(sides)]));
    assert_exact(PROBLEM("MatMul", TENSORS(a, b), NO_ATTRS));
  }
}

Test(accuracy, the_mean_of_a_level_batch_of_images_is_that_level) {
  assert_ok(tn_context_set_fallback(context, 0));
  assert_all_near(call_op("ReduceMean",
                          TENSORS(level(0.7F, SHAPE(64, 3, 224, 224)), axes(SHAPE(0, 2, 3))),
                          NO_ATTRS),
                  0.7);
}

Test(accuracy, twenty_million_ones_add_up) {
  assert_ok(tn_context_set_fallback(context, 0));
  tn_tensor *columns = level(1, SHAPE(20000000, 2));
  assert_floats(call_op("ReduceSum", TENSORS(columns, axes(SHAPE(0))), NO_ATTRS), 2e7F, 2e7F);
  tn_tensor *row = NULL;
  assert_ok(tn_tensor_view(context, columns, SHAPE(20000000), NULL, 0, &row));
  assert_floats(call_op("ReduceSum", TENSORS(row), NO_ATTRS), 2e7F);
  assert_floats(call_op("MatMul", TENSORS(row, columns), NO_ATTRS), 2e7F, 2e7F);
}

Test(accuracy, pooling_a_million_pixels_keeps_their_level) {
  tn_tensor *x = level(0.7F, SHAPE(1, 2, 1024, 1024));
  assert_exact(PROBLEM("GlobalAveragePool", TENSORS(x), NO_ATTRS));
  assert_exact(PROBLEM("AveragePool", TENSORS(x), ATTRS(TN_INTS_ATTR("kernel_shape", 1024, 1024))));
}

Test(accuracy, a_fused_pooling_of_a_million_pixels_keeps_their_level) {
  const tn_value_id x = input(level(0.7F, SHAPE(1, 2, 1024, 1024)));
  const tn_value_id y = node("Conv", IDS(x, constant(level(0.5F, SHAPE(2, 2, 1, 1)))), NO_ATTRS);
  output(node("GlobalAveragePool", IDS(y), NO_ATTRS));
  output(node("AveragePool", IDS(y), ATTRS(TN_INTS_ATTR("kernel_shape", 1024, 1024))));
  cr_assert_eq(count_fused("tenon:"), 2);
  assert_all_near(run_graph("onednn", 0), 0.7);
  assert_all_near(run_graph("onednn", 1), 0.7);
}

Test(accuracy, softmax_over_a_vocabulary_sums_to_one_along_either_axis) {
  for (const char *const *op = STRINGS("Softmax", "LogSoftmax"); *op; op++) {
    assert_exact(PROBLEM(*op, TENSORS(with_value(level(0, SHAPE(256000, 3)), 0, 0.3F)),
                         ATTRS(TN_INT_ATTR("axis", 0))));
    assert_exact(PROBLEM(*op, TENSORS(with_value(level(0, SHAPE(2000000)), 0, 0.3F)), NO_ATTRS));
  }
}

Test(accuracy, attention_over_many_equal_keys_gives_their_value) {
  const tn_value_id scores =
      node("MatMul", IDS(input(noise(SHAPE(3, 2))), input(level(1, SHAPE(2, 500000)))), NO_ATTRS);
  const tn_value_id weights = node("Softmax", IDS(scores), NO_ATTRS);
  output(node("MatMul", IDS(weights, input(level(0.7F, SHAPE(500000, 2)))), NO_ATTRS));
  cr_assert_eq(count_fused("attention"), 3);
  assert_all_near(run_graph("onednn", 0), 0.7);
}

Test(accuracy, rows_are_normalised_whatever_their_length_mean_and_size) {
  tn_tensor *const rows[] = {noise_between(1e4F, 1e4F + 1, SHAPE(2, 768)),
                             noise_between(-1e25F, 1e25F, SHAPE(2, 768)),
                             with_value(level(0.7F, SHAPE(1, 4000000)), 0, 0.1F)};
  for (uint32_t i = 0; i < TN_COUNT(rows); i++) {
    tn_tensor *scale = level(1, SHAPE(tn_tensor_describe(rows[i])->shape[1]));
    assert_exact(PROBLEM("LayerNormalization", TENSORS(rows[i], scale), NO_ATTRS));
  }
}

Test(accuracy, one_large_channel_leaves_the_rest_of_an_lrn_alone) {
  tn_tensor *x = noise(SHAPE(1, 32, 4, 4));
  for (int64_t pixel = 0; pixel < 16; pixel++) {
    with_value(x, 48 + pixel, 9000);
  }
  assert_exact(
      PROBLEM("LRN", TENSORS(x), ATTRS(TN_INT_ATTR("size", 5), TN_FLOAT_ATTR("alpha", 1))));
}

// The bounds hide the pixels that the value belongs to, so the others set the tolerance.
static void check_clipped_conv(tn_tensor *x, tn_tensor *weights) {
  const tn_value_id y =
      node("Conv", IDS(input(x), constant(weights)), ATTRS(TN_INTS_ATTR("pads", 1, 1, 1, 1)));
  output(node("Clip", IDS(y, scalar(-3), scalar(3)), NO_ATTRS));
  assert_graph("winograd", 2);
}

static void check_outlier(int64_t size, int64_t position, float value, tn_tensor *weights) {
  check_clipped_conv(with_value(noise(SHAPE(1, 16, size, size)), position, value), weights);
}

Test(accuracy, a_large_value_in_a_winograd_tile_costs_its_neighbours_nothing) {
  tn_tensor *mixing = noise_between(0.1F, 0.3F, SHAPE(20, 16, 3, 3));
  // With only this tap, the value may reach no pixel of a tile that it lies in.
  tn_tensor *shifting = level(0, SHAPE(16, 16, 3, 3));
  for (int64_t channel = 0; channel < 16; channel++) {
    with_value(shifting, channel * 17 * 9 + 8, 1);
  }
  for (int64_t position = 0; position < 12L * 12; position += 5) {
    for (int exponent = 2; exponent <= 8; exponent += 2) {
      const float value = powf(10, (float)exponent);
      check_outlier(12, position, value, mixing);
      check_outlier(12, position, value, shifting);
      check_outlier(6, position, value, mixing);
    }
  }
}

Test(accuracy, a_loud_channel_does_not_hide_an_outlier_in_a_winograd_tile) {
  enum { CHANNELS = 16, SIDE = 12, PIXELS = SIDE * SIDE, TAPS = 9 };
  tn_tensor *weights = noise_between(0.1F, 0.3F, SHAPE(CHANNELS, CHANNELS, 3, 3));
  for (int64_t filter = 1; filter < CHANNELS; filter++) {
    for (int64_t tap = 0; tap < TAPS; tap++) {
      with_value(weights, filter * CHANNELS * TAPS + tap, 0); // only filter 0 reads channel 0
    }
  }
  for (int exponent = 3; exponent <= 7; exponent += 2) {
    const float loud = powf(10, (float)exponent);
    tn_tensor *x = noise(SHAPE(1, CHANNELS, SIDE, SIDE));
    for (int64_t pixel = 0; pixel < PIXELS; pixel++) {
      with_value(x, pixel, loud);
    }
    check_clipped_conv(with_value(x, 3 * PIXELS + 5 * SIDE + 5, loud), weights);
  }
}

// The rows above can fail only where there is AMX. This shows anywhere what oneDNN is given.
Test(accuracy, onednn_gets_whole_tiles_of_bytes, .init = cr_redirect_stdout) {
  stop_onednn();
  setenv("ONEDNN_VERBOSE", "1", 1);
  // The log begins by listing the GPUs, and AddressSanitizer refuses Intel's driver.
  setenv("OCL_ICD_VENDORS", "/nonexistent", 1);
  start_onednn();
  call_op("MatMulInteger",
          TENSORS(random_bytes(TN_UINT8, SHAPE(41, 125)), random_bytes(TN_INT8, SHAPE(125, 64))),
          NO_ATTRS);
  fclose(stdout);
  static char log[1 << 16];
  cr_assert_gt(fread(log, 1, sizeof log - 1, cr_get_redirected_stdout()), 0);
  cr_assert_not_null(strstr(log, "x128:128x64"), "%s", log);
}
