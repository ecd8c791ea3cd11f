// Seeded products, convolutions and reductions against float64. The script `differential` runs this
// on each instruction set, and sets TENON_TEST_ROUNDS and TENON_TEST_SEED for the long form.
#include "plugins/onednn/exact.h"
#include "plugins/onednn/seeded.h"

TestSuite(differential, .init = start_onednn, .fini = stop_onednn);

// Whether operands are drawn from bfloat16's values, so that rounding them to it loses nothing.
static int draws_bfloat16;

typedef enum spread { SIGNED, POSITIVE, LEVEL, SPREADS } spread;

// Level values are the worst for a sum, since all its roundings go the same way.
static tn_tensor *draw(spread how, uint32_t rank, const int64_t *shape) {
  const float high = (float)between(300, 1000) / 1000;
  const float lows[] = {[SIGNED] = -high, [POSITIVE] = 0, [LEVEL] = high};
  tn_tensor *tensor = noise_between(lows[how], high, rank, shape);
  uint32_t *bits = NULL;
  assert_ok(tn_tensor_map(tensor, TN_ACCESS_WRITE, (void **)&bits));
  if (draws_bfloat16) {
    for (int64_t i = 0; i < tn_tensor_describe(tensor)->count; i++) {
      bits[i] &= 0xffff0000;
    }
  }
  return tensor;
}

static spread any_spread(void) {
  return (spread)between(0, SPREADS - 1);
}

static void check_product(spread how, int64_t rows, int64_t depth, int64_t columns) {
  const int64_t a_flipped = between(0, 1);
  const int64_t b_flipped = between(0, 1);
  switch (between(0, 3)) {
  case 0:
    assert_exact(
        PROBLEM("Gemm",
                TENSORS(draw(how, SHAPE(a_flipped ? depth : rows, a_flipped ? rows : depth)),
                        draw(how, SHAPE(b_flipped ? columns : depth, b_flipped ? depth : columns)),
                        draw(how, SHAPE(columns))),
                ATTRS(TN_INT_ATTR("transA", a_flipped), TN_INT_ATTR("transB", b_flipped))));
    break;
  case 1:
    assert_exact(PROBLEM(
        "MatMul",
        TENSORS(draw(how, SHAPE(1 + a_flipped, rows, depth)), draw(how, SHAPE(2, depth, columns))),
        NO_ATTRS));
    break;
  default:
    assert_exact(PROBLEM("MatMul",
                         TENSORS(draw(how, SHAPE(rows, depth)), draw(how, SHAPE(depth, columns))),
                         NO_ATTRS));
  }
}

static void product_at_edges(void) {
  check_product(any_spread(), near_edge(72), near_edge(260), near_edge(132));
}

// Rows, depth and columns: of MiniLM, ViT's attention, a decoder's token and a classifier's head.
static const int64_t real_products[][3] = {{128, 384, 384}, {32, 1536, 384}, {197, 197, 64},
                                           {197, 64, 197},  {1, 3072, 768},  {2, 25088, 40}};

static void real_product(void) {
  static uint32_t turn;
  const int64_t *sizes = real_products[turn++ % TN_COUNT(real_products)];
  check_product(any_spread(), sizes[0], sizes[1], sizes[2]);
}

static int64_t long_depth(void) {
  return ONE_OF(1280, 4096, 16384, 32768, 65536, 200000) + between(-2, 2);
}

static void long_product(void) {
  check_product((spread)ONE_OF(POSITIVE, LEVEL, LEVEL), ONE_OF(1, 2, 7), long_depth(),
                ONE_OF(1, 3, 5));
}

static void any_product(void) {
  for (int i = 0; i < 4; i++) {
    product_at_edges();
  }
  real_product();
  long_product();
}

static tn_tensor *draw_bytes(int is_extreme, uint32_t rank, const int64_t *shape) {
  const tn_dtype dtype = between(0, 1) ? TN_INT8 : TN_UINT8;
  tn_tensor *tensor = random_bytes(dtype, rank, shape);
  uint8_t *bytes = NULL;
  assert_ok(tn_tensor_map(tensor, TN_ACCESS_WRITE, (void **)&bytes));
  // The largest of the type, or nearly, so that sums pass 2^24 with their low bits set.
  if (is_extreme) {
    for (int64_t i = 0; i < tn_tensor_describe(tensor)->count; i++) {
      bytes[i] = (dtype == TN_INT8 ? 0x7c : 0xfc) | (bytes[i] & 3);
    }
  }
  return tensor;
}

static void check_integers(int64_t rows, int64_t depth, int64_t columns) {
  const int is_extreme = depth > 1000;
  tn_tensor *a = draw_bytes(is_extreme, SHAPE(rows, depth));
  tn_tensor *b = draw_bytes(is_extreme, SHAPE(depth, columns));
  tn_tensor *inputs[] = {a, b, random_bytes(tn_tensor_describe(a)->dtype, 0, NULL),
                         random_bytes(tn_tensor_describe(b)->dtype, SHAPE(columns))};
  assert_exact(PROBLEM("MatMulInteger", inputs, (uint32_t)ONE_OF(2, 4), NO_ATTRS));
}

static void any_integer_product(void) {
  static uint32_t turn;
  for (int i = 0; i < 5; i++) {
    check_integers(near_edge(200), near_edge(600), near_edge(70));
  }
  const int64_t depth = near_edge(70);
  tn_tensor *a = draw_bytes(0, SHAPE(2, 3, near_edge(40), depth));
  tn_tensor *b = draw_bytes(0, SHAPE(2, 3, depth, near_edge(40)));
  assert_exact(PROBLEM("MatMulInteger",
                       TENSORS(a, b, random_bytes(tn_tensor_describe(a)->dtype, 0, NULL),
                               random_bytes(tn_tensor_describe(b)->dtype, 0, NULL)),
                       NO_ATTRS));
  const int64_t *sizes = real_products[turn++ % TN_COUNT(real_products)];
  check_integers(sizes[0], sizes[1], sizes[2]);
  check_integers(ONE_OF(1, 5), long_depth(), ONE_OF(1, 17));
}

// Of images that have the same size, taps, stride, dilation and pads along each axis.
typedef struct conv_sizes {
  int64_t rank, groups, channels, filters, size, taps, stride, dilation;
} conv_sizes;

static void check_conv(spread how, conv_sizes c) {
  const int64_t pad = between(0, tn_min(c.taps / 2, 3)) * c.dilation;
  const int64_t size = tn_max(c.size, (c.taps - 1) * c.dilation + 1);
  tn_attr attrs[] = {TN_INTS_ATTR("pads", pad, pad, pad, pad, pad, pad),
                     TN_INTS_ATTR("strides", c.stride, c.stride, c.stride),
                     TN_INTS_ATTR("dilations", c.dilation, c.dilation, c.dilation),
                     TN_INT_ATTR("group", c.groups)};
  attrs[0].count = 2 * c.rank;
  attrs[1].count = attrs[2].count = c.rank;
  const uint32_t rank = (uint32_t)c.rank + 2;
  tn_tensor *inputs[] = {
      draw(how, rank, (int64_t[]){between(1, 2), c.groups * c.channels, size, size + 1, size}),
      draw(how, rank, (int64_t[]){c.groups * c.filters, c.channels, c.taps, c.taps, c.taps}),
      draw(how, SHAPE(c.groups * c.filters))};
  assert_exact(PROBLEM("Conv", inputs, (uint32_t)between(2, 3), attrs, TN_COUNT(attrs)));
}

static void conv_at_edges(void) {
  const int64_t rank = ONE_OF(1, 2, 2, 2, 2, 3);
  const int64_t groups = ONE_OF(1, 1, 1, 2, near_edge(16));
  const int64_t most = groups > 2 || rank == 3 ? 4 : 66;
  check_conv(any_spread(), (conv_sizes){rank, groups, near_edge(most), near_edge(most),
                                        between(3, rank == 1 ? 70 : 13), ONE_OF(1, 2, 3, 3, 3),
                                        ONE_OF(1, 1, 2), ONE_OF(1, 1, 1, 2)});
}

static void any_conv(void) {
  // Layers of ResNet, MobileNet, ResNeXt, DeepLab and wav2vec 2.0, with fewer filters or pixels.
  static const conv_sizes real[] = {{2, 1, 3, 64, 56, 7, 2, 1},  {2, 1, 64, 64, 14, 3, 1, 1},
                                    {2, 1, 512, 32, 7, 3, 1, 1}, {2, 1, 2048, 48, 7, 1, 1, 1},
                                    {2, 144, 1, 1, 28, 3, 2, 1}, {2, 32, 4, 4, 14, 3, 1, 1},
                                    {2, 1, 2048, 8, 7, 3, 1, 2}, {1, 2, 48, 16, 140, 128, 1, 1}};
  static const conv_sizes deep[] = {{1, 1, 1, 5, 4200, 4096, 7, 1}, {2, 2, 1, 3, 150, 140, 3, 1},
                                    {2, 1, 90001, 2, 1, 1, 1, 1},   {3, 1, 2, 3, 24, 12, 5, 2},
                                    {2, 3, 331, 2, 5, 3, 1, 1},     {2, 1, 1, 2, 1100, 1100, 9, 1},
                                    {2, 1, 1500, 16, 6, 3, 1, 1},   {1, 1, 7, 4, 500, 401, 3, 1}};
  static uint32_t turn;
  for (int i = 0; i < 4; i++) {
    conv_at_edges();
  }
  check_conv(any_spread(), (conv_sizes){1, 1, near_edge(40), 16 + near_edge(40), between(130, 700),
                                        between(1, 7), between(1, 2), between(1, 3)});
  check_conv(any_spread(),
             (conv_sizes){2, 1, 15 + near_edge(600), 15 + near_edge(70), between(9, 16),
                          between(2, 5), between(1, 2), between(4, 6)});
  check_conv(any_spread(), real[turn % TN_COUNT(real)]);
  check_conv((spread)ONE_OF(POSITIVE, LEVEL, LEVEL), deep[turn++ % TN_COUNT(deep)]);
}

// One of the axes may be long.
static tn_tensor *draw_image(int64_t *out_axis) {
  int64_t shape[] = {between(1, 3), near_edge(20), between(1, 9), near_edge(70)};
  *out_axis = between(0, 3);
  if (between(0, 2) == 0) {
    shape[1] = between(1, 3);
    shape[2] = between(1, 2);
    shape[3] = between(1, 3);
    shape[*out_axis] = *out_axis == 1 ? 300 : long_depth();
  }
  return draw(any_spread(), 4, shape);
}

static void any_reduction(void) {
  static const char *const ops[] = {"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin"};
  int64_t axes[4] = {0};
  tn_tensor *x = draw_image(&axes[0]);
  const int64_t *shape = tn_tensor_describe(x)->shape;
  if (shape[axes[0]] == 1) {
    return; // there is nothing to add
  }
  int64_t count = 1;
  for (int64_t axis = 0; axis < 4; axis++) {
    if (axis != axes[0] && between(0, 1)) {
      axes[count++] = axis;
    }
  }
  assert_exact(PROBLEM(ops[between(0, 3)], TENSORS(x, tensor_of(TN_INT64, SHAPE(count), axes)),
                       ATTRS(TN_INT_ATTR("keepdims", between(0, 1)))));
  assert_exact(PROBLEM(between(0, 1) ? "Softmax" : "LogSoftmax", TENSORS(x),
                       ATTRS(TN_INT_ATTR("axis", axes[0]))));
  assert_exact(PROBLEM("LayerNormalization", TENSORS(x, draw(SIGNED, SHAPE(shape[3]))), NO_ATTRS));
  assert_exact(PROBLEM("InstanceNormalization",
                       TENSORS(x, draw(SIGNED, SHAPE(shape[1])), draw(SIGNED, SHAPE(shape[1]))),
                       NO_ATTRS));
  assert_exact(PROBLEM("LRN", TENSORS(x),
                       ATTRS(TN_INT_ATTR("size", between(1, 6)), TN_FLOAT_ATTR("alpha", 1),
                             TN_FLOAT_ATTR("beta", between(0, 1) ? 0.75 : 0.6))));
}

static void any_average(void) {
  const int64_t taps = ONE_OF(2, 3, 7, 29, 30, 31, 150);
  const int64_t dilation = ONE_OF(1, 1, 1, 2);
  const int64_t size = taps * dilation + between(0, 9);
  const int64_t stride = between(1 + taps / 8, 2 + taps / 2);
  const int64_t pad = between(0, taps / 2);
  const int64_t counts_pads = between(0, 1);
  tn_tensor *x =
      draw(any_spread(), SHAPE(between(1, 2), near_edge(taps > 99 ? 4 : 20), size, size));
  assert_exact(PROBLEM("GlobalAveragePool", TENSORS(x), NO_ATTRS));
  assert_exact(PROBLEM(
      "AveragePool", TENSORS(x),
      ATTRS(TN_INTS_ATTR("kernel_shape", taps, taps), TN_INTS_ATTR("strides", stride, stride),
            TN_INTS_ATTR("pads", pad, 0, pad, pad), TN_INTS_ATTR("dilations", dilation, 1),
            TN_INT_ATTR("count_include_pad", counts_pads),
            TN_INT_ATTR("ceil_mode", !counts_pads && between(0, 1)))));
}

// Where the processor lacks it, the flag leaves float32 alone.
static void switch_to_bfloat16(void) {
  stop_onednn();
  start_onednn_with(STRINGS("onednn.bfloat16=true"));
  draws_bfloat16 = 1;
}

static void check_codes(spread how, int64_t rows, int64_t depth, int64_t columns) {
  const int64_t block = ONE_OF(32, 32, 64, 256);
  const int64_t blocks = tn_divide_up(depth, block);
  tn_tensor *codes = random_bytes(TN_UINT8, SHAPE(columns, blocks, block / 2));
  if (how == LEVEL) {
    memset(tn_tensor_describe(codes)->data, 0xff, (size_t)tn_tensor_describe(codes)->count);
  }
  tn_tensor *inputs[] = {draw(how, SHAPE(rows, depth)), codes, draw(how, SHAPE(columns, blocks)),
                         random_bytes(TN_UINT8, SHAPE(columns, (blocks + 1) / 2))};
  assert_exact(PROBLEM(
      "com.microsoft.MatMulNBits", inputs, (uint32_t)between(3, 4),
      ATTRS(TN_INT_ATTR("K", depth), TN_INT_ATTR("N", columns), TN_INT_ATTR("block_size", block))));
}

static void any_product_of_codes(void) {
  check_codes(any_spread(), between(1, 4), near_edge(600), near_edge(140));
  check_codes(any_spread(), near_edge(300), near_edge(600), near_edge(140));
  check_codes(LEVEL, ONE_OF(1, 7), long_depth(), ONE_OF(1, 5));
}

// The lengths go from none to past the capacity, and the mask may end before that.
static void any_cached_attention(void) {
  const int64_t heads = between(1, 3);
  const int64_t steps = between(0, 1) ? 1 : near_edge(40);
  const int64_t capacity = between(0, 7) ? near_edge(130) : 1500;
  const int64_t size = near_edge(64);
  const int64_t lengths[] = {between(0, capacity + 2), between(0, 1) * capacity};
  tn_tensor *mask =
      draw(SIGNED, SHAPE(between(1, 2), 1, ONE_OF(1, steps), tn_max(1, capacity - between(0, 2))));
  tn_tensor *masks[] = {NULL, mask, call_op("Less", TENSORS(mask, level(0.1F, 0, NULL)), NO_ATTRS)};
  tn_tensor *inputs[] = {draw(SIGNED, SHAPE(2, heads * between(1, 3), steps, size)),
                         draw(SIGNED, SHAPE(2, heads, capacity, size)),
                         draw(any_spread(), SHAPE(2, heads, capacity, near_edge(64))),
                         masks[between(0, 2)],
                         NULL,
                         NULL,
                         tensor_of(TN_INT64, SHAPE(2), lengths)};
  assert_exact(PROBLEM("Attention", inputs, TN_COUNT(inputs),
                       ATTRS(TN_INT_ATTR("is_causal", between(0, 1)),
                             TN_INT_ATTR("left_window_size", ONE_OF(-1, -1, 0, 9)),
                             TN_INT_ATTR("right_window_size", ONE_OF(-1, 2)))));
}

Test(differential, products_of_4_bits) {
  repeat(5, any_product_of_codes);
}

Test(differential, attention_over_a_cache) {
  repeat(20, any_cached_attention);
}

Test(differential, float32_products) {
  repeat(TN_COUNT(real_products), any_product);
}

Test(differential, bfloat16_products) {
  switch_to_bfloat16();
  repeat(TN_COUNT(real_products), any_product);
}

Test(differential, integer_products) {
  repeat(TN_COUNT(real_products), any_integer_product);
}

Test(differential, float32_convolutions) {
  repeat(8, any_conv);
}

Test(differential, bfloat16_convolutions) {
  switch_to_bfloat16();
  repeat(8, any_conv);
}

Test(differential, reductions_and_normalisations) {
  repeat(24, any_reduction);
}

Test(differential, average_poolings) {
  repeat(16, any_average);
}
