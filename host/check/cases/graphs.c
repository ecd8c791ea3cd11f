// Graphs in the patterns that backends fuse, with the variations that a careless fusion gets wrong.
#include "cases/recipes.h"
#include <math.h>

// Most cases have constant weights, as models do. These styles have none, or a mixture.
static int weights(test_case *c, shape of, range values) {
  const int added = add_data(c, TN_FLOAT32, of, values);
  c->values[added].constant =
      c->style != STYLE_EMPTY && (c->style != STYLE_SPECIAL || one_in(c, 2));
  c->values[added].layout = DENSE;
  return added;
}

// Keeps a layer's outputs about as large as its inputs.
static range for_fan_in(int64_t fan_in) {
  const double limit = sqrt(3 / (double)fan_in);
  return (range){-limit, limit, 0};
}

// In some styles, a value inside the pattern is needed outside it too.
static int expose(test_case *c, int value) {
  for (uint32_t i = 0; i < c->output_count; i++) {
    if (c->outputs[i] == value) {
      return value;
    }
  }
  const bool exposes =
      c->style == STYLE_ODD || c->style == STYLE_STRIDED || c->style == STYLE_MIXED;
  if (exposes && c->output_count + 1 < MAX_PORTS && one_in(c, 3)) {
    add_output(c, value);
  }
  return value;
}

static int either_order(test_case *c, const char *op, int a, int b) {
  return one_in(c, 3) ? NODE(c, op, b, a) : NODE(c, op, a, b);
}

static int activation(test_case *c, int x) {
  const int64_t kind = draw(c, 0, 11);
  if (kind == 0) {
    const int low = add_scalar(c, TN_FLOAT32, 0);
    return NODE(c, "Clip", x, low, add_scalar(c, TN_FLOAT32, 1.5));
  }
  if (kind == 1) {
    const int y = NODE(c, "LeakyRelu", x);
    set_float(c, "alpha", 0.2);
    return y;
  }
  if (kind == 2) {
    return either_order(c, "Mul", x, NODE(c, "Sigmoid", x));
  }
  return NODE(c, kind < 6 ? PICK(c, char *const, "Sigmoid", "Tanh", "HardSwish", "Gelu") : "Relu",
              x);
}

// int8 weights with one scale, or one for each index of `axis`, which is 0 or 1. Some have their
// scales along the other axis or in blocks, which a hook must not mistake for those.
static int dequantized(test_case *c, shape of, int64_t axis, int64_t fan_in) {
  enum { BLOCK = 2 };
  const bool is_blocked = one_in(c, 5);
  axis = one_in(c, 4) ? 1 - axis : axis;
  shape each = one_in(c, 3) ? SCALAR : SHAPE(of.sizes[axis]);
  if (is_blocked) {
    each = of;
    each.sizes[axis] = (of.sizes[axis] + BLOCK - 1) / BLOCK;
  }
  const double scale = for_fan_in(fan_in).high / 128;
  int inputs[] = {add_data(c, TN_INT8, of, BYTES), ABSENT, ABSENT};
  inputs[1] = add_data(c, TN_FLOAT32, each, (range){scale / 2, scale, 0});
  if (!one_in(c, 3)) {
    inputs[2] = add_data(c, TN_INT8, each, one_in(c, 2) ? (range){-9, 9, 1} : (range){0, 0, 1});
  }
  for (uint32_t i = 0; i < COUNT(inputs) && inputs[i] != ABSENT; i++) {
    c->values[inputs[i]].constant = true;
    c->values[inputs[i]].layout = DENSE;
  }
  const int y = add_node(c, "DequantizeLinear", inputs, COUNT(inputs));
  set_int(c, "axis", axis);
  if (is_blocked) {
    set_int(c, "block_size", BLOCK);
  }
  return y;
}

typedef struct image {
  int value;
  int64_t channels;
} image;

static int64_t draw_channels(test_case *c) {
  return is_large(c) ? PICK(c, int64_t, 16, 19, 32, 40, 64) : draw_size(c);
}

static image draw_image(test_case *c) {
  shape of = SHAPE(draw(c, 1, 2));
  of.sizes[of.rank++] = one_in(c, 4) ? 3 : draw_channels(c);
  while (of.rank < 4) {
    of.sizes[of.rank++] = is_large(c) ? draw(c, 9, 18) : draw(c, 3, 8);
  }
  return (image){add_input(c, of, ANY), of.sizes[1]};
}

static image conv(test_case *c, image x, int64_t filters, int64_t stride, bool quantized) {
  const int64_t k = PICK(c, int64_t, 1, 3, 3, 3);
  const int64_t groups = filters == x.channels && one_in(c, 5) ? filters : 1;
  const shape of = SHAPE(filters, x.channels / groups, k, k);
  const int64_t fan_in = x.channels / groups * k * k;
  const int w = quantized ? dequantized(c, of, 0, fan_in) : weights(c, of, for_fan_in(fan_in));
  const int y =
      NODE(c, "Conv", x.value, w, one_in(c, 2) ? ABSENT : weights(c, SHAPE(filters), ANY));
  set_ints(c, "pads", (const int64_t[]){k / 2, k / 2, k / 2, k / 2}, 4);
  set_ints(c, "strides", (const int64_t[]){stride, stride}, 2);
  set_int(c, "group", groups);
  return (image){y, filters};
}

static image maybe_batch_norm(test_case *c, image x) {
  if (one_in(c, 3)) {
    return x;
  }
  int inputs[5] = {expose(c, x.value)};
  for (uint32_t i = 1; i < COUNT(inputs); i++) {
    inputs[i] = weights(c, SHAPE(x.channels), i == 4 ? POSITIVE : (range){-1.5, 1.5, 0});
  }
  x.value = add_node(c, "BatchNormalization", inputs, COUNT(inputs));
  set_float(c, "epsilon", PICK(c, double, 1e-5, 0.1));
  return x;
}

static int pool(test_case *c, int x) {
  const bool average = one_in(c, 3);
  const int y = NODE(c, average ? "AveragePool" : "MaxPool", x);
  set_ints(c, "kernel_shape", (const int64_t[]){3, 3}, 2);
  set_ints(c, "pads", (const int64_t[]){1, 1, 1, 1}, 4);
  set_ints(c, "strides", (const int64_t[]){2, 2}, 2);
  maybe_flag(c, average ? "count_include_pad" : "ceil_mode");
  return y;
}

// x times [inner, columns] weights plus a bias: as Gemm if x is a matrix, or as MatMul and Add.
static int dense(test_case *c, int x, int64_t inner, int64_t columns, bool gemm, bool quantized) {
  const bool turned = gemm && one_in(c, 2);
  const shape of = turned ? SHAPE(columns, inner) : SHAPE(inner, columns);
  const int w = quantized ? dequantized(c, of, !turned, inner) : weights(c, of, for_fan_in(inner));
  const int bias = weights(c, SHAPE(columns), (range){-1, 1, 0});
  if (!gemm) {
    return either_order(c, "Add", expose(c, NODE(c, "MatMul", x, w)), bias);
  }
  const int y = NODE(c, "Gemm", x, w, bias);
  set_int(c, "transB", turned);
  if (one_in(c, 5)) {
    set_float(c, "alpha", 0.5);
    set_float(c, "beta", 2);
  }
  return y;
}

static void conv_chain(test_case *c) {
  image x = draw_image(c);
  for (int64_t layers = draw(c, 1, 3); layers > 0; layers--) {
    const int64_t filters = draw_channels(c);
    x = maybe_batch_norm(c, conv(c, x, filters, one_in(c, 4) ? 2 : 1, false));
    if (one_in(c, 4)) {
      const int per_channel = weights(c, SHAPE(filters, 1, 1), ANY);
      x.value = either_order(c, PICK(c, char *const, "Add", "Mul", "Sub"), x.value, per_channel);
    }
    x.value = activation(c, expose(c, x.value));
    x.value = one_in(c, 3) ? pool(c, expose(c, x.value)) : x.value;
  }
  if (one_in(c, 3)) {
    const int means = c->style == STYLE_ODD || c->style == STYLE_LARGE
                          ? NODE(c, "ReduceMean", x.value, LIST(c, -1, -2))
                          : NODE(c, "GlobalAveragePool", x.value);
    const int features = NODE(c, "Flatten", means);
    dense(c, features, x.channels, 10, true, false);
  }
}

static void residual_block(test_case *c) {
  image x = draw_image(c);
  for (int64_t blocks = draw(c, 1, 2); blocks > 0; blocks--) {
    const bool projects = one_in(c, 3);
    const int64_t filters = projects ? draw_channels(c) : x.channels;
    image y = maybe_batch_norm(c, conv(c, x, filters, projects ? 2 : 1, false));
    y.value = NODE(c, "Relu", y.value);
    y = maybe_batch_norm(c, conv(c, y, filters, 1, false));
    const image shortcut = projects ? conv(c, x, filters, 2, false) : x;
    const int sum = either_order(c, "Add", expose(c, y.value), shortcut.value);
    // A sum that is done in place must not spoil a value that is still needed.
    if (c->values[shortcut.value].array.data == NULL) {
      expose(c, shortcut.value);
    }
    x = (image){NODE(c, "Relu", expose(c, sum)), filters};
  }
}

// [rows, width] or [batch, rows, width].
static shape draw_tokens(test_case *c, int64_t width, bool matrix) {
  const int64_t rows = is_large(c) ? PICK(c, int64_t, 16, 23, 37, 64) : draw_size(c);
  return matrix ? SHAPE(rows, width) : SHAPE(draw(c, 1, 2), rows, width);
}

static void dense_layers(test_case *c, bool quantized) {
  const bool gemm = one_in(c, 3);
  const int64_t width = draw_size(c);
  const int64_t hidden = draw_size(c);
  const int x = add_input(c, draw_tokens(c, width, gemm || one_in(c, 3)), ANY);
  int y = expose(c, dense(c, x, width, hidden, gemm, quantized));
  if (one_in(c, 2)) {
    y = NODE(c, "Gelu", y);
    set_string(c, "approximate", one_in(c, 3) ? "tanh" : "none");
  } else {
    y = activation(c, y);
  }
  if (one_in(c, 2)) {
    either_order(c, "Add", dense(c, expose(c, y), hidden, width, gemm, quantized), x);
  }
}

static void feed_forward(test_case *c) {
  dense_layers(c, false);
}

// Some cases are as large as a real layer, where a backend blocks, packs and threads differently.
static void wide_dense(test_case *c) {
  const int64_t rows = c->style == STYLE_LARGE ? 197 : PICK(c, int64_t, 1, 3, 16, 35);
  const int64_t inner = PICK(c, int64_t, 512, 801);
  const int x = add_input(c, SHAPE(rows, inner), ANY);
  activation(c, dense(c, x, inner, rows > 100 ? 515 : 70, false, false));
}

static void quantized_dense(test_case *c) {
  dense_layers(c, true);
}

// One infinity in an image must reach only the outputs whose windows cover it.
static void overflowed_conv(test_case *c) {
  const int64_t side = draw(c, 5, 14);
  const int x = add_data(c, TN_FLOAT32, SHAPE(1, 16, side, side), ANY);
  c->values[x].layout = DENSE;
  array_set(&c->values[x].array, draw(c, 0, 16 * side * side - 1), INFINITY);
  conv(c, (image){x, 16}, 17, 1, false);
}

static void quantized_conv(test_case *c) {
  const image x = draw_image(c);
  const image y = conv(c, x, draw_channels(c), 1, true);
  if (one_in(c, 2)) {
    activation(c, expose(c, y.value));
  }
}

static void residual_norm(test_case *c) {
  const int64_t width = draw_size(c) + (is_large(c) ? 0 : 5);
  const shape tokens = draw_tokens(c, width, false);
  const int x = add_input(c, tokens, ANY);
  int branch = ABSENT;
  if (one_in(c, 3)) {
    branch = add_input(c, one_in(c, 2) ? tokens : draw_narrower(c, tokens), ANY);
  } else {
    branch = dense(c, x, width, width, false, false);
  }
  const int sum = expose(c, either_order(c, "Add", branch, x));
  const int scale = weights(c, SHAPE(width), ANY);
  const int y = NODE(c, "LayerNormalization", sum, scale,
                     one_in(c, 4) ? ABSENT : weights(c, SHAPE(width), ANY));
  set_float(c, "epsilon", PICK(c, double, 1e-12, 1e-5, 0.1));
  if (one_in(c, 4)) {
    NODE(c, "Add", dense(c, y, width, width, false, false), sum);
  }
}

static int transpose(test_case *c, int x, const int64_t *perm) {
  const int y = NODE(c, "Transpose", x);
  set_ints(c, "perm", perm, 4);
  return y;
}

// For padding or for each pair of tokens, added or selected. The first token is never masked.
static int mask_scores(test_case *c, int scores, int64_t batch, int64_t length) {
  const shape of = one_in(c, 2) ? SHAPE(batch, 1, 1, length) : SHAPE(1, 1, length, length);
  const bool selects = one_in(c, 4);
  const double blocked = PICK(c, double, -10000, -3.4028234e38, -INFINITY);
  const int mask = add_data(c, selects ? TN_BOOL : TN_FLOAT32, of, ANY);
  c->values[mask].layout = DENSE;
  c->values[mask].fixed = true;
  c->values[mask].constant = one_in(c, 3);
  for (int64_t i = 0; i < shape_count(&of); i++) {
    const bool open = i % length == 0 || !one_in(c, 3);
    const double addend = open ? 0 : blocked;
    array_set(&c->values[mask].array, i, selects ? open : addend);
  }
  return selects ? NODE(c, "Where", mask, scores, add_scalar(c, TN_FLOAT32, blocked))
                 : either_order(c, "Add", scores, mask);
}

// PyTorch's exporter transposes the keys with their batch and heads merged.
static int turn_merged(test_case *c, int keys, shape of) {
  const int merged = NODE(c, "Reshape", keys, LIST(c, -1, of.sizes[2], of.sizes[3]));
  const int turned = NODE(c, "Transpose", merged);
  set_ints(c, "perm", (const int64_t[]){0, 2, 1}, 3);
  return NODE(c, "Reshape", turned, LIST(c, of.sizes[0], of.sizes[1], of.sizes[3], of.sizes[2]));
}

// Attention on given heads, as scaled_dot_product_attention is exported. A query that is wholly
// masked gets NaN from Softmax, and then zeros.
static void masked_attention(test_case *c) {
  const int64_t heads = draw(c, 1, 3);
  const int64_t queries = draw_size(c);
  const int64_t length = draw_size(c);
  const int64_t depth = draw_size(c);
  const shape each = SHAPE(2, heads, length, depth);
  const bool turned = one_in(c, 3);
  int q =
      add_input(c, turned ? SHAPE(2, heads, depth, queries) : SHAPE(2, heads, queries, depth), ANY);
  q = turned ? transpose(c, q, (const int64_t[]){0, 1, 3, 2}) : q;
  q = either_order(c, "Mul", q, add_scalar(c, TN_FLOAT32, 0.25 / sqrt((double)depth)));
  const int scores = NODE(c, "MatMul", q, turn_merged(c, add_input(c, each, ANY), each));
  const int mask = add_data(c, TN_FLOAT32, SHAPE(queries, 1), ANY);
  c->values[mask].layout = DENSE;
  array_set(&c->values[mask].array, draw(c, 0, queries - 1), -INFINITY);
  const int shares = NODE(c, "Softmax", NODE(c, "Add", scores, mask));
  const int undefined = NODE(c, "IsNaN", shares);
  int kept = NODE(c, "Where", undefined, add_scalar(c, TN_FLOAT32, 0), shares);
  if (one_in(c, 3)) {
    kept = NODE(c, "Cast", kept);
    set_int(c, "to", 1); // float32, which it is already
  }
  NODE(c, "MatMul", kept, add_input(c, each, ANY));
}

static void attention(test_case *c) {
  static const int64_t by_head[] = {0, 2, 1, 3};
  static const int64_t keys_last[] = {0, 2, 3, 1};
  const int64_t heads = draw(c, 1, 4);
  const int64_t depth = is_large(c) ? PICK(c, int64_t, 16, 20, 32, 64) : draw_size(c);
  const shape tokens = draw_tokens(c, heads * depth, false);
  const int64_t scaling = draw(c, 0, 2); // the scores by Div or by Mul, or both operands
  const int x = add_input(c, tokens, (range){-1.5, 1.5, 0});
  int qkv[3];
  for (int i = 0; i < 3; i++) {
    const int projected = dense(c, x, heads * depth, heads * depth, false, false);
    const int split = NODE(c, "Reshape", projected, LIST(c, tokens.sizes[0], -1, heads, depth));
    qkv[i] = transpose(c, split, i == 1 ? keys_last : by_head);
    if (scaling == 2 && i < 2) {
      qkv[i] = NODE(c, "Mul", qkv[i], add_scalar(c, TN_FLOAT32, pow((double)depth, -0.25)));
    }
  }
  int scores = NODE(c, "MatMul", qkv[0], qkv[1]);
  if (scaling < 2) {
    const int factor = add_scalar(c, TN_FLOAT32, pow((double)depth, scaling == 0 ? 0.5 : -0.5));
    scores = expose(c, NODE(c, scaling == 0 ? "Div" : "Mul", scores, factor));
  }
  scores = one_in(c, 4) ? scores : mask_scores(c, scores, tokens.sizes[0], tokens.sizes[1]);
  const int shares = expose(c, NODE(c, "Softmax", scores));
  set_int(c, "axis", spell_axis(c, 3, 4));
  const int joined = transpose(c, NODE(c, "MatMul", shares, qkv[2]), by_head);
  const int y = NODE(c, "Reshape", joined, add_list(c, TN_INT64, tokens.sizes, tokens.rank));
  if (one_in(c, 2)) {
    dense(c, y, heads * depth, heads * depth, false, false);
  }
}

static void elementwise_chain(test_case *c) {
  c->style = c->style == STYLE_EMPTY ? STYLE_ODD : c->style;
  const shape full = draw_shape(c, 1, 4);
  const int x = add_input(c, full, ANY);
  int y = x;
  for (int64_t steps = draw(c, 1, 3); steps > 0; steps--) {
    const shape of = one_in(c, 2) ? full : draw_narrower(c, full);
    const int other = one_in(c, 4) ? x : add_weights(c, TN_FLOAT32, of, ANY);
    const char *op = PICK(c, char *const, "Add", "Add", "Mul", "Mul", "Sub", "Max");
    y = expose(c, either_order(c, op, y, other));
    y = steps == 1 || one_in(c, 2) ? activation(c, y) : y;
  }
}

const recipe graph_recipes[] = {
    {"conv_chain", conv_chain, FUSED, 0, 0},
    {"residual_block", residual_block, FUSED, 0, 0},
    {"overflowed_conv", overflowed_conv, FUSED, 0, 0},
    {"feed_forward", feed_forward, FUSED, 0, 0},
    {"wide_dense", wide_dense, FUSED, 0, 0},
    {"residual_norm", residual_norm, FUSED, 0, 0},
    {"attention", attention, FUSED, 0, 0},
    {"masked_attention", masked_attention, FUSED, 0, 0},
    {"quantized_dense", quantized_dense, FUSED, 0, 0},
    {"quantized_conv", quantized_conv, FUSED, 0, 0},
    {"elementwise_chain", elementwise_chain, FUSED, 0, 0},
    {0},
};
