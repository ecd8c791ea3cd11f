// Cases for matrix products, convolutions, pooling and Resize.
#include "cases/recipes.h"

// The ways in which a product is long, and those of an op on images.
enum { COLUMNS, ROWS, DEPTH, MATRICES };
enum { WIDTH, HEIGHT, CHANNELS, IMAGES, FILTERS };

static bool is_long_in(const test_case *c, uint32_t way) {
  return is_long(c) && !c->stretch.is_broad && c->stretch.way == way;
}

// The short sizes fill a tile in some tiers, and are a decoder's single row in others.
static shape draw_long_product(test_case *c) {
  if (c->stretch.is_broad && c->stretch.tier > 0 && !c->stretch.is_plain) {
    return SHAPE(197, 384, 260); // about a layer of a vision transformer
  }
  const bool fills_a_tile = c->stretch.tier < 2 && c->stretch.way != MATRICES;
  shape sizes = {.rank = 3};
  for (uint32_t i = 0; i < 3; i++) {
    sizes.sizes[i] = fills_a_tile ? PICK(c, int64_t, 16, 17, 24) : PICK(c, int64_t, 1, 2, 3, 5, 8);
    sizes.sizes[i] = c->stretch.is_plain ? 16 : sizes.sizes[i];
    sizes.sizes[i] = is_vast(c) ? 2 : sizes.sizes[i];
    sizes.sizes[i] = c->stretch.is_broad ? broad_size(c) : sizes.sizes[i];
  }
  if (is_long_in(c, ROWS)) {
    sizes.sizes[0] = long_size(c, "M");
  } else if (is_long_in(c, DEPTH)) {
    sizes.sizes[1] = long_size(c, "K");
  } else if (is_long_in(c, COLUMNS)) {
    sizes.sizes[2] = long_size(c, "N");
  }
  return sizes;
}

// Rows, the inner size and columns.
static shape draw_product(test_case *c) {
  if (is_long(c)) {
    return draw_long_product(c);
  }
  shape sizes = {.rank = 3};
  for (uint32_t i = 0; i < 3; i++) {
    sizes.sizes[i] = draw_size(c);
  }
  if (c->style == STYLE_EMPTY) {
    sizes.sizes[draw(c, 0, 2)] = 0;
  }
  return sizes;
}

static shape with_matrix(shape batch, int64_t rows, int64_t columns) {
  batch.sizes[batch.rank++] = rows;
  batch.sizes[batch.rank++] = columns;
  return batch;
}

// A product by one matrix and a batch of products are often different code, so each gets its tiers.
static void draw_long_operands(test_case *c, shape *a, shape *b) {
  const shape sizes = draw_product(c);
  const bool is_batched = c->stretch.tier % 2 == 0 && !c->stretch.is_plain && !c->stretch.is_broad;
  shape batch = is_batched ? SHAPE(2) : SCALAR;
  if (is_long_in(c, MATRICES)) {
    batch = SHAPE(long_size(c, "the batch"));
  }
  *a = with_matrix(batch, sizes.sizes[0], sizes.sizes[1]);
  *b = with_matrix(is_batched ? batch : SCALAR, sizes.sizes[1], sizes.sizes[2]);
}

static void draw_operands(test_case *c, shape *a, shape *b) {
  if (is_long(c)) {
    draw_long_operands(c, a, b);
    return;
  }
  const shape sizes = draw_product(c);
  shape batch = {.rank = (uint32_t)draw(c, 0, 2)};
  for (uint32_t axis = 0; axis < batch.rank; axis++) {
    batch.sizes[axis] = draw(c, 1, is_large(c) ? 2 : 3);
  }
  *a = with_matrix(one_in(c, 4) ? draw_narrower(c, batch) : batch, sizes.sizes[0], sizes.sizes[1]);
  *b = with_matrix(one_in(c, 3) ? batch : draw_narrower(c, batch), sizes.sizes[1], sizes.sizes[2]);
  *a = one_in(c, 10) ? SHAPE(sizes.sizes[1]) : *a;
  *b = one_in(c, 10) ? SHAPE(sizes.sizes[1]) : *b;
}

static void matmul(test_case *c) {
  shape left;
  shape right;
  draw_operands(c, &left, &right);
  const int a = add_input(c, left, ANY);
  NODE(c, c->op, a, add_weights(c, c->dtype, right, ANY));
}

static void matmul_integer(test_case *c) {
  shape left;
  shape right;
  draw_operands(c, &left, &right);
  const tn_dtype b_type = PICK(c, tn_dtype, TN_INT8, TN_UINT8);
  const int a = add_input(c, left, c->dtype == TN_INT8 ? BYTES : (range){0, 255, 1});
  const int b = add_weights(c, b_type, right, b_type == TN_INT8 ? BYTES : (range){0, 255, 1});
  const shape per_row = left.rank == 2 && one_in(c, 3) ? SHAPE(left.sizes[0]) : SCALAR;
  const shape per_column = right.rank == 2 && one_in(c, 2) ? SHAPE(right.sizes[1]) : SCALAR;
  const int a_zero = one_in(c, 3) ? ABSENT : add_data(c, c->dtype, per_row, BYTES);
  NODE(c, c->op, a, b, a_zero, one_in(c, 3) ? ABSENT : add_weights(c, b_type, per_column, BYTES));
}

static void gemm(test_case *c) {
  const shape sizes = draw_product(c);
  const int64_t m = sizes.sizes[0];
  const int64_t k = sizes.sizes[1];
  const int64_t n = sizes.sizes[2];
  const bool turn_a = one_in(c, 3);
  const bool turn_b = one_in(c, 2);
  const shape batch = !is_long(c) && one_in(c, 8) ? SHAPE(2) : SCALAR;
  const bool is_vector = !is_long(c) && one_in(c, 12); // which transA leaves alone
  const shape left = with_matrix(batch, turn_a ? k : m, turn_a ? m : k);
  const int a = add_input(c, is_vector ? SHAPE(k) : left, ANY);
  const int b = add_weights(c, c->dtype, turn_b ? SHAPE(n, k) : SHAPE(k, n), ANY);
  const shape bias = is_vector || one_in(c, 2) ? SHAPE(n) : draw_narrower(c, SHAPE(m, n));
  NODE(c, c->op, a, b, one_in(c, 4) ? ABSENT : add_weights(c, c->dtype, bias, ANY));
  set_int(c, "transA", turn_a);
  set_int(c, "transB", turn_b);
  if (one_in(c, 2)) {
    set_float(c, "alpha", is_float(c->dtype) ? PICK(c, double, 0.5, -1.25, 1) : 2);
    set_float(c, "beta", is_float(c->dtype) ? PICK(c, double, 0, 0.35, 1, 2) : 3);
  }
}

typedef struct window {
  uint32_t rank;
  shape input; // with room for the batch and the channels
  int64_t kernel[3];
  int64_t strides[3];
  int64_t dilations[3];
  int64_t pads[6];
  const char *auto_pad;
} window;

// The first broad case has a large picture, and the second has many channels.
static bool has_many_channels(const test_case *c) {
  return is_long_in(c, CHANNELS) || (c->stretch.is_broad && c->stretch.tier > 0);
}

static int64_t draw_channel_count(test_case *c) {
  if (!is_long(c)) {
    return draw_size(c);
  }
  if (has_many_channels(c)) {
    limit_length(c, 2049);
    return long_size(c, "the number of channels");
  }
  return is_vast(c) ? 1 : draw(c, 2, 3);
}

// Gives [N, C, ...] its long batch, height or width.
static void stretch_images(test_case *c, shape *images) {
  int64_t *width = &images->sizes[images->rank - 1];
  if (!is_long(c)) {
    return;
  }
  images->sizes[0] = 1;
  if (is_long_in(c, IMAGES)) {
    limit_length(c, 1025);
    images->sizes[0] = long_size(c, "the batch");
  } else if (is_long_in(c, HEIGHT)) {
    images->sizes[2] = long_size(c, "the height");
  } else if (is_long_in(c, WIDTH)) {
    *width = long_size(c, "the width");
  } else if (c->stretch.is_broad && !has_many_channels(c)) {
    images->sizes[2] = broad_size(c);
    *width = long_size(c, "the width");
  }
}

// Every window covers at least one element of the input.
static window draw_window(test_case *c, int64_t channels) {
  window w = {.rank = PICK(c, uint32_t, 1, 2, 2, 2, 2, 3)};
  if (is_long(c)) {
    w.rank = is_vast(c) ? 1 : 2;
  }
  w.input = (shape){w.rank + 2, {c->style == STYLE_EMPTY ? 0 : draw(c, 1, 2), channels}};
  if (one_in(c, 4)) {
    w.auto_pad = PICK(c, char *const, "SAME_UPPER", "SAME_LOWER", "VALID");
  }
  const bool dilated = !w.auto_pad && one_in(c, 4);
  const int64_t most = is_large(c) ? (const int64_t[]){0, 70, 16, 4}[w.rank] : 5;
  for (uint32_t axis = 0; axis < w.rank; axis++) {
    const int64_t widest = w.rank < 3 ? 5 : 2;
    w.kernel[axis] = c->style == STYLE_SCALAR ? 1 : PICK(c, int64_t, 1, 2, 3, 3, widest);
    w.strides[axis] = PICK(c, int64_t, 1, 1, 2, 3);
    w.dilations[axis] = dilated ? draw(c, 1, 2) : 1;
    w.pads[axis] = draw(c, 0, w.kernel[axis] / 2);
    w.pads[w.rank + axis] = one_in(c, 2) ? w.pads[axis] : draw(c, 0, w.kernel[axis] / 2);
    w.input.sizes[axis + 2] = (w.kernel[axis] - 1) * w.dilations[axis] + 1 +
                              (c->style == STYLE_SCALAR ? 0 : draw(c, most / 3, most));
  }
  return w;
}

static void set_window(test_case *c, const window *w) {
  set_ints(c, "strides", w->strides, w->rank);
  if (w->auto_pad) {
    set_string(c, "auto_pad", w->auto_pad);
  } else {
    set_ints(c, "dilations", w->dilations, w->rank);
    set_ints(c, "pads", w->pads, 2 * (int64_t)w->rank);
  }
}

typedef struct filter_bank {
  int64_t groups;
  int64_t channels; // of each group
  int64_t filters;
} filter_bank;

static filter_bank draw_long_filter_bank(test_case *c) {
  filter_bank bank = {1, draw_channel_count(c), 2};
  if (is_long_in(c, FILTERS)) {
    limit_length(c, 2049);
    bank.filters = long_size(c, "the number of filters");
  } else if (is_long_in(c, CHANNELS) && c->stretch.tier % 2 == 1 && !c->stretch.is_plain) {
    bank = (filter_bank){bank.channels, 1, 1};
  } else if (c->stretch.is_broad && has_many_channels(c)) {
    bank.filters = broad_size(c);
  }
  return bank;
}

static filter_bank draw_filter_bank(test_case *c) {
  if (is_long(c)) {
    return draw_long_filter_bank(c);
  }
  const bool depthwise = one_in(c, 6);
  const int64_t groups = depthwise ? draw_size(c) : PICK(c, int64_t, 1, 1, 1, 2, 3);
  const int64_t shrink = is_large(c) ? 1 + groups : 1;
  const int64_t channels = depthwise ? 1 : draw_size(c) / shrink;
  return (filter_bank){groups, channels, depthwise ? draw(c, 1, 2) : draw_size(c) / shrink};
}

static window convolution(test_case *c, bool transposed) {
  const filter_bank bank = draw_filter_bank(c);
  const int64_t groups = bank.groups;
  const int64_t channels = bank.channels;
  const int64_t filters = bank.filters;
  window w = draw_window(c, channels * groups);
  shape kernel = transposed ? SHAPE(channels * groups, filters) : SHAPE(filters * groups, channels);
  for (uint32_t axis = 0; axis < w.rank; axis++) {
    kernel.sizes[kernel.rank++] = w.kernel[axis];
    if (transposed) { // its output is the large side, and SAME is unclear for a wide stride
      w.input.sizes[axis + 2] = w.input.sizes[axis + 2] / 2 + 1;
      w.strides[axis] = w.auto_pad && w.strides[axis] > w.kernel[axis] ? 1 : w.strides[axis];
    }
  }
  stretch_images(c, &w.input);
  const int x = add_input(c, w.input, ANY);
  const int weights = add_weights(c, c->dtype, kernel, (range){-1, 1, 0});
  NODE(c, c->op, x, weights,
       one_in(c, 3) ? ABSENT : add_weights(c, c->dtype, SHAPE(filters * groups), ANY));
  set_window(c, &w);
  set_int(c, "group", groups);
  if (one_in(c, 2)) {
    set_ints(c, "kernel_shape", w.kernel, w.rank);
  }
  return w;
}

static void conv(test_case *c) {
  convolution(c, false);
}

static void conv_transpose(test_case *c) {
  const window w = convolution(c, true);
  int64_t extra[3] = {0};
  int64_t sizes[3] = {0};
  for (uint32_t axis = 0; axis < w.rank; axis++) {
    extra[axis] = draw(c, 0, w.strides[axis] - 1);
    sizes[axis] = (w.input.sizes[axis + 2] - 1) * w.strides[axis] + draw(c, 1, w.kernel[axis]);
  }
  if (!w.auto_pad && one_in(c, 2)) {
    set_ints(c, "output_padding", extra, w.rank);
  } else if (w.auto_pad && w.auto_pad[0] == 'S' && one_in(c, 2)) {
    set_ints(c, "output_shape", sizes, w.rank);
  }
}

static void pool(test_case *c, range values) {
  window w = draw_window(c, draw_channel_count(c));
  stretch_images(c, &w.input);
  NODE(c, c->op, add_input(c, w.input, values));
  set_ints(c, "kernel_shape", w.kernel, w.rank);
  set_window(c, &w);
  if (!w.auto_pad) {
    maybe_flag(c, "ceil_mode");
  }
}

static void max_pool(test_case *c) {
  // Values below zero show padding that is taken for zeros.
  pool(c, one_in(c, 2) ? ANY : (range){-100, -1, 0});
  if (one_in(c, 6)) {
    set_output_count(c, 2);
    maybe_flag(c, "storage_order");
  }
}

static void average_pool(test_case *c) {
  pool(c, ANY);
  maybe_flag(c, "count_include_pad");
}

static void set_sampling(test_case *c, bool nearest) {
  const bool cubic = !nearest && one_in(c, 3);
  const char *interpolation = cubic ? "cubic" : "linear";
  set_string(c, "mode", nearest ? "nearest" : interpolation);
  set_string(c, "coordinate_transformation_mode",
             PICK(c, char *const, "half_pixel", "half_pixel", "asymmetric", "pytorch_half_pixel",
                  nearest ? "asymmetric" : "align_corners",
                  nearest ? "half_pixel" : "half_pixel_symmetric"));
  if (nearest) {
    set_string(c, "nearest_mode",
               PICK(c, char *const, "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"));
  } else if (one_in(c, 5)) {
    set_int(c, "antialias", 1);
  }
  if (cubic) {
    set_float(c, "cubic_coeff_a", PICK(c, double, -0.5, -0.75));
    maybe_flag(c, "exclude_outside");
  }
}

// Nearest sampling scales by powers of two, so that no rounding decides which element is nearest.
// Far along an axis, a coordinate in float32 is too coarse for any other sampling to be judged.
static void resize(test_case *c) {
  const bool is_far = is_long(c) && c->stretch.way <= HEIGHT && !has_many_channels(c);
  const bool nearest = c->dtype == TN_BOOL || is_far || one_in(c, 2);
  const bool by_scales = one_in(c, 2);
  limit_length(c, 4224);
  shape input = SHAPE(c->style == STYLE_EMPTY ? 0 : draw(c, 1, 2));
  input.sizes[input.rank++] = draw_channel_count(c) / (is_large(c) ? 4 : 1);
  double scales[4] = {1, 1};
  for (const int64_t rank = is_long(c) ? 4 : draw(c, 3, 4); input.rank < rank; input.rank++) {
    scales[input.rank] = nearest ? PICK(c, double, 0.5, 2, 2, is_long(c) ? 2 : 4)
                                 : PICK(c, double, 0.5, 0.75, 1.5, 2);
    input.sizes[input.rank] = 2 * draw(c, 1, is_large(c) ? 8 : 3) + (nearest ? 0 : 1);
  }
  stretch_images(c, &input);
  shape output = input;
  for (uint32_t axis = 2; axis < input.rank; axis++) {
    scales[axis] = nearest && input.sizes[axis] % 2 == 1 ? 2 : scales[axis];
    output.sizes[axis] = (int64_t)((double)input.sizes[axis] * scales[axis]);
  }
  const int x = add_input(c, input, ANY);
  const int list = add_list(c, by_scales ? TN_FLOAT32 : TN_INT64, output.sizes, output.rank);
  if (by_scales) {
    for (uint32_t axis = 0; axis < input.rank; axis++) {
      array_set(&c->values[list].array, axis, scales[axis]);
    }
  }
  NODE(c, c->op, x, ABSENT, by_scales ? list : ABSENT, by_scales ? ABSENT : list);
  set_sampling(c, nearest);
}

const recipe layer_recipes[] = {
    {"MatMul", matmul, ACCUMULATED, WITH_NAN | WITH_INFINITY, MATRICES + 1},
    {"Gemm", gemm, ACCUMULATED, WITH_NAN | WITH_INFINITY, MATRICES},
    {"MatMulInteger", matmul_integer, EXACT, 0, MATRICES + 1},
    {"Conv", conv, ACCUMULATED, WITH_NAN, FILTERS + 1},
    {"ConvTranspose", conv_transpose, ACCUMULATED, 0, FILTERS + 1},
    {"MaxPool", max_pool, EXACT, WITH_EXTREMES, FILTERS},
    {"AveragePool", average_pool, ACCUMULATED, WITH_NAN | WITH_INFINITY, FILTERS},
    {"Resize", resize, QUANTIZED, 0, FILTERS},
    {0},
};
