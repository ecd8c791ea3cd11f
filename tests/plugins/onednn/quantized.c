// Seeded layers of bytes, as QDQ, as QOperator and quantised in the run, against the reference.
#include "plugins/onednn/seeded.h"

TestSuite(quantized, .init = start_onednn, .fini = stop_onednn);

#define OP(name, ...) node(name, IDS(__VA_ARGS__), NO_ATTRS)

// With scales that are powers of two nothing rounds but the result, and that has many ties.
static int is_exact;

typedef struct layer {
  int is_conv;
  int64_t filters, terms;
  tn_tensor *x, *w, *w_zero, *w_scale;
  int64_t pads[4], strides[2];
  tn_attr attrs[3];
} layer;

static tn_dtype any_bytes(void) {
  return between(0, 1) ? TN_INT8 : TN_UINT8;
}

static tn_tensor *byte(tn_dtype dtype, int64_t value) {
  return tensor_of(dtype, 0, NULL, &(uint8_t){(uint8_t)value});
}

// That of a ReLU's result, or any.
static tn_value_id any_zero(tn_dtype dtype) {
  return constant(between(0, 1) ? byte(dtype, dtype == TN_INT8 ? -128 : 0)
                                : random_bytes(dtype, 0, NULL));
}

static void draw_conv(layer *l, tn_dtype weight_type) {
  const int64_t groups = ONE_OF(1, 1, 1, 2, 24);
  const int64_t in_a_group = groups == 24 ? 1 : ONE_OF(8, 16);
  const int64_t channels = groups == 1 ? ONE_OF(3, near_edge(70), 64) : in_a_group;
  const int64_t taps = ONE_OF(1, 3, 3, 5);
  const uint32_t rank = (uint32_t)ONE_OF(3, 4, 4, 4);
  l->filters = groups == 1 ? near_edge(70) : groups * in_a_group;
  l->terms = channels * taps * (rank == 4 ? taps : 1);
  l->x =
      random_bytes(any_bytes(), rank,
                   (int64_t[]){between(1, 2), groups * channels, between(5, 14), between(5, 19)});
  l->w = random_bytes(weight_type, rank, (int64_t[]){l->filters, channels, taps, taps});
  for (int i = 0; i < 4; i++) {
    l->pads[i] = between(0, taps / 2);
  }
  l->strides[0] = l->strides[1] = between(1, 2);
  l->attrs[0] = (tn_attr)TN_INTS_ATTR("pads", 0);
  l->attrs[1] = (tn_attr)TN_INTS_ATTR("strides", 0);
  l->attrs[2] = (tn_attr)TN_INT_ATTR("group", groups);
  l->attrs[0].ints = l->pads;
  l->attrs[1].ints = l->strides;
  l->attrs[0].count = 2 * (l->attrs[1].count = rank - 2);
}

static void draw_layer(layer *l) {
  const tn_dtype weight_type = any_bytes();
  *l = (layer){.is_conv = between(0, 2) != 0};
  is_exact = (int)between(0, 1);
  if (l->is_conv) {
    draw_conv(l, weight_type);
  } else {
    l->filters = near_edge(132);
    l->terms = near_edge(is_exact ? 200 : 1600);
    l->x = random_bytes(any_bytes(), SHAPE(2, near_edge(40), l->terms));
    l->w = random_bytes(weight_type, SHAPE(l->terms, l->filters));
  }
  const int is_depthwise = l->is_conv && l->attrs[2].i == l->filters;
  const uint32_t rank = !is_exact && !is_depthwise && between(0, 1);
  l->w_scale =
      is_exact ? floats(0, NULL, &(float){0.25F}) : noise_between(0.2F, 0.3F, rank, &l->filters);
  l->w_zero = rank || (!is_depthwise && between(0, 2) == 0)
                  ? random_bytes(weight_type, rank, &l->filters)
                  : byte(weight_type, weight_type == TN_INT8 ? 0 : 128);
}

static tn_value_id apply(const layer *l, const char *conv, const char *product,
                         const tn_value_id *inputs, uint32_t count) {
  return l->is_conv ? node(conv, inputs, count, l->attrs, TN_COUNT(l->attrs))
                    : node(product, inputs, count, NO_ATTRS);
}

// It leaves most results within a byte.
static tn_value_id result_scale(const layer *l) {
  const float scale = 16 * sqrtf((float)l->terms);
  return scalar(is_exact ? exp2f(roundf(log2f(scale))) : scale);
}

// A rounding may tip, but seldom. The product must have run on oneDNN, and no node on reference.
static void assert_bytes_agree(void) {
  tn_tensor *wanted = run_graph("reference", 0);
  const tn_view *view = tn_tensor_describe(wanted);
  const int flip = view->dtype == TN_INT8 ? 0x80 : 0;
  for (uint32_t threads = 1; threads <= 3; threads += 2) {
    assert_ok(tn_context_set_threads(context, threads));
    assert_ok(tn_context_set_fallback(context, 0));
    uint8_t *bytes[2];
    assert_ok(tn_tensor_map(wanted, TN_ACCESS_READ, (void **)&bytes[0]));
    assert_ok(tn_tensor_map(run_graph("onednn", 0), TN_ACCESS_READ, (void **)&bytes[1]));
    int64_t tipped = 0;
    for (int64_t i = 0; i < view->count; i++) {
      const int difference = abs((bytes[0][i] ^ flip) - (bytes[1][i] ^ flip));
      cr_assert_leq(difference, !is_exact, "element %lld is %d, not %d", (long long)i, bytes[1][i],
                    bytes[0][i]);
      tipped += difference;
    }
    cr_assert_leq(tipped, 1 + view->count / 500);
  }
  cr_assert_gt(count_fused(FIRST_ON_ONEDNN) + count_fused_pieces(FIRST_ON_ONEDNN), 0);
  new_graph();
}

static void qdq_layer(void) {
  layer l;
  draw_layer(&l);
  const tn_dtype type = tn_tensor_describe(l.x)->dtype;
  const tn_value_id x = OP("DequantizeLinear", input(l.x), scalar(0.5F), any_zero(type));
  const tn_value_id w =
      node("DequantizeLinear", IDS(constant(l.w), constant(l.w_scale), constant(l.w_zero)),
           ATTRS(TN_INT_ATTR("axis", !l.is_conv)));
  tn_value_id y = apply(&l, "Conv", "MatMul", IDS(x, w));
  y = OP("Add", y, scalar(-24));
  if (between(0, 1)) {
    y = between(0, 1) ? OP("Relu", y) : OP("Clip", y, scalar(-1000), scalar(3000));
  }
  const tn_value_id scale = result_scale(&l);
  const tn_value_id zero = any_zero(any_bytes());
  y = OP("QuantizeLinear", y, scale, zero);
  if (l.is_conv && tn_tensor_describe(l.x)->rank == 4 && between(0, 1)) { // these keep the bytes
    const tn_value_id real = OP("DequantizeLinear", y, scale, zero);
    const tn_value_id pooled =
        node("MaxPool", IDS(real),
             ATTRS(TN_INTS_ATTR("kernel_shape", 2, 2), TN_INTS_ATTR("pads", 0, 0, 1, 1)));
    y = OP("QuantizeLinear", node("Concat", IDS(pooled, real), ATTRS(TN_INT_ATTR("axis", 1))),
           scale, zero);
  }
  output(y);
  assert_bytes_agree();
}

static void operator_layer(void) {
  layer l;
  draw_layer(&l);
  output(
      apply(&l, "QLinearConv", "QLinearMatMul",
            IDS(input(l.x), scalar(0.5F), any_zero(tn_tensor_describe(l.x)->dtype), constant(l.w),
                constant(l.w_scale), constant(l.w_zero), result_scale(&l), any_zero(any_bytes()))));
  assert_bytes_agree();
}

// Its mean has the sign of the first filter's. Otherwise Gelu could leave nothing of any sum.
static tn_tensor *lopsided_input(const layer *l) {
  const tn_view *view = tn_tensor_describe(l->x);
  uint8_t *zeros = NULL;
  assert_ok(tn_tensor_map(l->w_zero, TN_ACCESS_READ, (void **)&zeros));
  const int flip = tn_tensor_describe(l->w_zero)->dtype == TN_INT8 ? 0x80 : 0;
  const float low = (zeros[0] ^ flip) > 128 ? -3 : -1;
  return noise_between(low, low + 4, view->rank, view->shape);
}

static void dynamic_layer(void) {
  layer l;
  draw_layer(&l);
  tn_value_id x[3];
  assert_ok(tn_graph_add_node(graph, "DynamicQuantizeLinear", NULL, IDS(input(lopsided_input(&l))),
                              NO_ATTRS, x, 3));
  const tn_value_id sums =
      apply(&l, "ConvInteger", "MatMulInteger", IDS(x[0], constant(l.w), x[2], constant(l.w_zero)));
  const tn_value_id reals = node("Cast", IDS(sums), ATTRS(TN_INT_ATTR("to", 1)));
  const tn_value_id scale = OP("Mul", x[1], l.is_conv ? scalar(0.01F) : constant(l.w_scale));
  output(OP("Gelu", OP("Add", OP("Mul", reals, scale), scalar(2))));
  assert_ok(tn_context_set_fallback(context, 0));
  assert_graph(ON_ONEDNN, 6);
}

Test(quantized, qdq_layers_stay_in_bytes) {
  repeat(30, qdq_layer);
}

Test(quantized, operator_layers_stay_in_bytes) {
  repeat(15, operator_layer);
}

// As the last layer of a network that gives a mask, or the first of one that takes grey images.
Test(quantized, a_convolution_may_have_one_channel_on_either_side) {
  static const int64_t sizes[][3] = {{1, 64, 3}, {1, 64, 1}, {8, 1, 1}, {1, 1, 3}};
  for (uint32_t i = 0; i < TN_COUNT(sizes); i++) {
    const int64_t *size = sizes[i];
    const tn_value_id x = input(random_bytes(TN_UINT8, SHAPE(2, size[1], 12, 17)));
    const tn_value_id w =
        constant(random_bytes(TN_INT8, SHAPE(size[0], size[1], size[2], size[2])));
    const tn_value_id zero = constant(byte(TN_UINT8, 128));
    const tn_value_id scale = result_scale(&(layer){.terms = size[1] * size[2] * size[2]});
    output(OP("QLinearConv", x, scalar(0.5F), zero, w, scalar(0.25F), constant(byte(TN_INT8, 0)),
              scale, zero));
    assert_bytes_agree();
  }
}

Test(quantized, dynamic_layers_multiply_bytes) {
  repeat(15, dynamic_layer);
}
