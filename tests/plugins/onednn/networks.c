// Seeded networks of all that a program or a strided kernel runs, against the reference. Each block
// keeps the values near 1, and takes whatever layout the one before it left.
#include "plugins/onednn/seeded.h"

TestSuite(networks, .init = start_onednn, .fini = stop_onednn);

typedef struct image {
  tn_value_id id;
  int64_t n, c, h, w;
} image;

#define LIST(...) integers(SHAPE(__VA_ARGS__))
#define OP(name, ...) node(name, IDS(__VA_ARGS__), NO_ATTRS)

static tn_value_id weights(int64_t terms, uint32_t rank, const int64_t *shape) {
  const float size = 1.5F / sqrtf((float)terms);
  return constant(noise_between(-size, size, rank, shape));
}

static tn_value_id per_channel(image x, float low, float high) {
  return constant(noise_between(low, high, SHAPE(x.c, 1, 1)));
}

static tn_value_id normalised(image x) {
  const tn_value_id positive = constant(noise_between(0.5F, 1, SHAPE(x.c)));
  const tn_value_id any = constant(noise(SHAPE(x.c)));
  return OP("BatchNormalization", x.id, positive, any, any, positive);
}

static image ending(image x, image before) {
  const int is_alike = x.c == before.c && x.h == before.h && x.w == before.w;
  x.id = between(0, 2) ? x.id : normalised(x);
  x.id = between(0, 3) ? x.id : OP(between(0, 1) ? "Div" : "Sub", x.id, per_channel(x, 1, 2));
  x.id = is_alike && between(0, 1) ? OP(between(0, 1) ? "Sum" : "Add", before.id, x.id) : x.id;
  static const char *const activations[] = {"Relu", "HardSwish", "Gelu", "LeakyRelu", "Tanh"};
  const int64_t choice = between(0, 7);
  if (choice < (int64_t)TN_COUNT(activations)) {
    x.id = OP(activations[choice], x.id);
  } else if (choice == 5) {
    x.id = OP("Mul", OP("Sigmoid", x.id), x.id);
  }
  return x;
}

static image convolved(image x, int64_t filters, int64_t groups, int64_t taps, int64_t stride,
                       int64_t dilation) {
  const int64_t pad = taps / 2 * dilation;
  const tn_value_id w =
      weights(x.c / groups * taps * taps, SHAPE(filters, x.c / groups, taps, taps));
  const tn_value_id y =
      node("Conv", IDS(x.id, w, weights(1, SHAPE(filters))),
           ATTRS(TN_INTS_ATTR("pads", pad, pad, pad, pad), TN_INTS_ATTR("strides", stride, stride),
                 TN_INTS_ATTR("dilations", dilation, dilation), TN_INT_ATTR("group", groups)));
  return ending((image){y, x.n, filters, (x.h - 1) / stride + 1, (x.w - 1) / stride + 1}, x);
}

static int64_t any_stride(image x) {
  return x.h > 6 && between(0, 3) == 0 ? 2 : 1;
}

static image conv(image x) {
  const int64_t groups = x.c % 4 == 0 ? ONE_OF(1, 1, 2, 4) : 1;
  const int64_t filters = between(0, 1) && x.c < 70 ? x.c : groups * near_edge(40 / groups);
  return convolved(x, filters, groups, ONE_OF(1, 1, 3), any_stride(x), ONE_OF(1, 1, 1, 2, 9));
}

static image depthwise(image x) {
  return convolved(x, x.c, x.c, ONE_OF(1, 3, 3, 5, 7, 9), any_stride(x), ONE_OF(1, 1, 2, 3));
}

static image joined(image a, image b) {
  a.id = node("Concat", IDS(a.id, b.id), ATTRS(TN_INT_ATTR("axis", 1)));
  a.c += b.c;
  return a;
}

static image pooled(image x) {
  x.id = node(between(0, 1) ? "MaxPool" : "AveragePool", IDS(x.id),
              ATTRS(TN_INTS_ATTR("kernel_shape", 3, 3), TN_INTS_ATTR("pads", 1, 1, 1, 1)));
  return x;
}

static image branches(image x) {
  x = convolved(x, near_edge(32), 1, 1, 1, 1);
  const image other = between(0, 1) ? pooled(x) : convolved(x, x.c, x.c, 3, 1, 1);
  const image both = joined(convolved(x, near_edge(32), 1, ONE_OF(1, 3), 1, 1), other);
  return between(0, 1) ? both : joined(both, between(0, 1) ? x : both);
}

// Each Concat has all that came before.
static image dense_block(image x) {
  tn_value_id parts[4] = {convolved(x, 16, 1, 1, 1, 1).id};
  for (uint32_t count = 1;; count++) {
    x.id = node("Concat", parts, count, ATTRS(TN_INT_ATTR("axis", -3)));
    x.c = 16L * count;
    if (count == TN_COUNT(parts)) {
      return x;
    }
    x.id = between(0, 1) ? OP("Relu", normalised(x)) : x.id;
    parts[count] = convolved(x, 16, 1, ONE_OF(1, 3), 1, 1).id;
  }
}

static image padded(image x) {
  static const char *const modes[] = {"constant", "constant", "reflect", "edge", "wrap"};
  const int64_t pads[] = {0,
                          between(0, 3) == 0 && x.c > 1,
                          between(0, 2),
                          between(0, 2),
                          0,
                          0,
                          between(0, 2),
                          between(1, 2)};
  x.id = node("Pad", IDS(x.id, integers(TN_COUNT(pads), pads), scalar((float)ONE_OF(0, 0, 1))),
              ATTRS(TN_STRING_ATTR("mode", modes[between(0, 4)])));
  x = (image){x.id, x.n, x.c + pads[1], x.h + pads[2] + pads[6], x.w + pads[3] + pads[7]};
  return (between(0, 1) ? conv : pooled)(x);
}

static image resized(image x) {
  static const char *const modes[] = {"nearest", "linear", "cubic"};
  static const char *const corners[] = {"half_pixel", "asymmetric", "align_corners"};
  x.h = between(4, 15);
  x.w = between(4, 21);
  x.id = node("Resize", IDS(x.id, TN_NO_VALUE, TN_NO_VALUE, LIST(x.n, x.c, x.h, x.w)),
              ATTRS(TN_STRING_ATTR("mode", modes[between(0, 2)]),
                    TN_STRING_ATTR("coordinate_transformation_mode", corners[between(0, 2)])));
  return x;
}

static image transposed_conv(image x) {
  const int64_t stride = x.h < 10 ? between(1, 3) : 1;
  const int64_t taps = stride + between(0, 2);
  const int64_t pad = between(0, (taps - 1) / 2);
  const int64_t extra = between(0, stride - 1);
  const int64_t groups = x.c % 2 == 0 ? between(1, 2) : 1;
  const int64_t filters = near_edge(16);
  x.id =
      node("ConvTranspose",
           IDS(x.id, weights(x.c * taps, SHAPE(x.c, filters, taps, taps)),
               weights(1, SHAPE(groups * filters))),
           ATTRS(TN_INTS_ATTR("strides", stride, stride), TN_INTS_ATTR("pads", pad, pad, pad, pad),
                 TN_INTS_ATTR("output_padding", extra, 0), TN_INT_ATTR("group", groups)));
  return (image){x.id, x.n, groups * filters, (x.h - 1) * stride + taps - 2 * pad + extra,
                 (x.w - 1) * stride + taps - 2 * pad};
}

static image shuffled(image x) {
  const int64_t groups = between(2, 3);
  x = convolved(x, groups * near_edge(20), 1, 1, 1, 1);
  const tn_value_id apart = OP("Reshape", x.id, LIST(x.n, groups, x.c / groups, x.h, x.w));
  x.id = OP("Reshape", node("Transpose", IDS(apart), ATTRS(TN_INTS_ATTR("perm", 0, 2, 1, 3, 4))),
            LIST(x.n, x.c, x.h, x.w));
  image half = x;
  half.c = x.c / 2;
  half.id = OP("Slice", x.id, LIST(x.c - half.c), LIST(x.c), LIST(1));
  return joined(x, convolved(half, half.c, between(0, 1) ? half.c : 1, ONE_OF(1, 3), 1, 1));
}

static image reduced(image x) {
  static const char *const ops[] = {"ReduceMean", "ReduceMax", "ReduceMin"};
  const tn_value_id axes = between(0, 1) ? LIST(2, 3) : LIST(between(0, 3));
  if (between(0, 1)) {
    output(node(ops[between(0, 2)], IDS(x.id, axes), ATTRS(TN_INT_ATTR("keepdims", 0))));
  }
  x.id = OP("Mul", x.id, OP("Sigmoid", OP(ops[between(0, 2)], x.id, axes)));
  return x;
}

// With the channels as a dense layer's rows, as in ConvNeXt. The weights may be of float16.
static image mixed(image x) {
  tn_value_id w = weights(x.c, SHAPE(x.c, x.c));
  if (between(0, 1)) {
    uint16_t *halves = calloc((size_t)(x.c * x.c), sizeof *halves);
    for (int64_t i = 0; i < x.c * x.c; i++) {
      halves[i] = tn_float16_from_double((double)between(-1000, 1000) / 700 / sqrt((double)x.c));
    }
    w = constant(tensor_of(TN_FLOAT16, SHAPE(x.c, x.c), halves));
    free(halves);
    w = node("Cast", IDS(w), ATTRS(TN_INT_ATTR("to", 1)));
  }
  const tn_value_id rows = node("Transpose", IDS(x.id), ATTRS(TN_INTS_ATTR("perm", 0, 2, 3, 1)));
  const tn_value_id y = OP("Gelu", OP("Add", OP("MatMul", rows, w), weights(1, SHAPE(x.c))));
  x.id = OP("Add", x.id, node("Transpose", IDS(y), ATTRS(TN_INTS_ATTR("perm", 0, 3, 1, 2))));
  return x;
}

// As a signal, with a dilation.
static image along_a_line(image x) {
  const int64_t gap = between(1, 3);
  const int64_t taps = ONE_OF(1, 3, 7, 15);
  const int64_t groups = ONE_OF(1, x.c);
  const tn_value_id line = OP("Reshape", x.id, LIST(x.n, x.c, -1));
  const int64_t filters = groups == 1 ? near_edge(40) : x.c;
  const tn_value_id y =
      node("Conv", IDS(line, weights(x.c / groups * taps, SHAPE(filters, x.c / groups, taps))),
           ATTRS(TN_INT_ATTR("group", groups), TN_INTS_ATTR("dilations", gap),
                 TN_INTS_ATTR("pads", taps / 2 * gap, taps / 2 * gap)));
  x.c = filters;
  x.id = OP("Reshape", OP("LeakyRelu", y), LIST(x.n, x.c, x.h, x.w));
  return x;
}

static image chained(image x) {
  const tn_value_id other = input(noise(SHAPE(x.n, 1, x.h, x.w)));
  const tn_value_id square = OP("Pow", x.id, scalar(2));
  const tn_value_id smooth = OP("Log", OP("Add", OP("Exp", OP("Neg", square)), scalar(1)));
  x.id = OP("Where", OP("Less", other, scalar(0)), OP("Max", smooth, other),
            OP("Erf", OP("Sub", x.id, per_channel(x, -1, 1))));
  output(smooth);
  return x;
}

static void check_network(double tolerance) {
  static image (*const blocks[])(image) = {
      conv,     conv,    depthwise, branches,     dense_block, padded, resized, transposed_conv,
      shuffled, reduced, mixed,     along_a_line, chained};
  image x = {0, between(1, 2), near_edge(40), between(5, 14), between(5, 19)};
  x.id = input(noise(SHAPE(x.n, x.c, x.h, x.w)));
  for (int i = 0; i < 4; i++) {
    x = blocks[between(0, TN_COUNT(blocks) - 1)](x);
  }
  output(x.id);
  tn_tensor *wanted[MOST_PORTS] = {0};
  run_graph_into("reference", wanted);
  for (uint32_t threads = 1; threads <= 3; threads += 2) {
    tn_tensor *got[MOST_PORTS] = {0};
    assert_ok(tn_context_set_threads(context, threads));
    assert_ok(tn_context_set_fallback(context, 0));
    run_graph_into("onednn", got);
    for (uint32_t i = 0; i < tn_graph_output_count(graph); i++) {
      const double error = relative_error(got[i], wanted[i]);
      cr_assert_leq(error, tolerance, "output %u is off by %g", i, error);
    }
  }
}

static void in_float32(void) {
  check_network(1e-4); // the kit's, for what is fused
  new_graph();
}

static void on_onednn_alone(void) {
  check_network(1e-4);
  static const char *const own[] = {":direct",  ":winograd", ":depthwise",
                                    "512:gemm", "avx2:gemm", "portable:gemm"};
  for (uint32_t i = 0; i < TN_COUNT(own); i++) {
    cr_assert_eq(count_fused(own[i]), 0, "some layer ran as %s", own[i]);
  }
  new_graph();
}

static void in_bfloat16(void) {
  check_network(5e-2);
  new_graph();
}

Test(networks, agree_with_the_reference_without_it) {
  repeat(60, in_float32);
}

Test(networks, agree_on_onednn_alone) {
  stop_onednn();
  start_onednn_with((const char *[]){"onednn.library_only=true", NULL});
  repeat(15, on_onednn_alone);
}

Test(networks, agree_in_bfloat16) {
  stop_onednn();
  start_onednn_with((const char *[]){"onednn.bfloat16=true", NULL});
  repeat(15, in_bfloat16);
}

// Large enough for the threads to share every pass.
static void large_chain(void) {
  const image x = {input(noise(SHAPE(1, 35, 61, 47))), 1, 35, 61, 47};
  output(reduced(chained(shuffled(x))).id);
  for (uint32_t i = 0; i < tn_graph_output_count(graph); i++) {
    assert_ok(tn_context_set_threads(context, 3));
    cr_assert_leq(relative_error(run_graph("onednn", i), run_graph("reference", i)), 1e-4);
  }
  new_graph();
}

Test(networks, agree_when_threads_share_the_passes) {
  repeat(1, large_chain);
}

// Each function of a chain, on values of every size, within the kit's tolerance of each element.
Test(networks, functions_agree_element_by_element) {
  static const char *const ops[] = {"Exp",        "Log",  "Erf",   "Tanh",  "Sin",  "Cos", "Sqrt",
                                    "Reciprocal", "Sign", "Round", "Floor", "Ceil", "Abs", "Neg"};
  enum { COUNT = 4096 };
  float values[COUNT] = {0,    -0.0F, INFINITY, -INFINITY, NAN,  0.5F, -1.5F,
                         2.5F, 88.7F, 88.8F,    -87.3F,    -103, 1};
  for (int i = 13; i < COUNT; i++) {
    const int64_t exponent = i % 2 ? between(-4, 6) : between(-149, 127);
    values[i] = ldexpf((float)next_random() / 0x1p23F - 1, (int)exponent);
  }
  for (uint32_t i = 0; i < TN_COUNT(ops); i++) {
    output(OP(ops[i], input(floats(SHAPE(COUNT), values))));
    float got[COUNT];
    float wanted[COUNT];
    assert_ok(tn_tensor_read(run_graph("onednn", 0), got, sizeof got));
    assert_ok(tn_tensor_read(run_graph("reference", 0), wanted, sizeof wanted));
    for (int k = 0; k < COUNT; k++) {
      cr_assert(got[k] == wanted[k] || (isnan(got[k]) && isnan(wanted[k])) ||
                    (i < 6 && isfinite(wanted[k]) &&
                     fabsf(got[k] - wanted[k]) <= 1e-6F * fabsf(wanted[k]) + 1e-44F),
                "%s(%g) is %.9g, not %.9g", ops[i], values[k], got[k], wanted[k]);
    }
    cr_assert_eq(count_fused("chain"), 1);
    new_graph();
  }
}

Test(networks, a_cast_to_integers_saturates_and_a_large_exponent_keeps_its_parity) {
  float values[37] = {NAN, INFINITY, -INFINITY, 0x1p31F, -0x1p31F, 0x1p63F, -2.9F, 2.9F, -1};
  const tn_value_id x = input(floats(SHAPE(37), values));
  output(node("Cast", IDS(x), ATTRS(TN_INT_ATTR("to", 6))));
  output(node("Cast", IDS(x), ATTRS(TN_INT_ATTR("to", 7))));
  output(OP("Pow", x, LIST((1 << 24) + 1)));
  assert_graph("chain", 2);
}
