// Cases for the ops that work along axes, and for the normalisations.
#include "cases/recipes.h"
#include <math.h>
#include <string.h>

// Its sums do not cancel, so they stay large beside their rounding errors.
#define MOSTLY_POSITIVE ((range){-1, 3, 0})

// In a long case the very last element decides its row, so a kernel cannot drop a tail unseen.
static int add_with_peak(test_case *c, shape of, range values) {
  const int x = add_input(c, of, is_long(c) && values.step != 0 ? ANY : values);
  if (is_long(c)) {
    const double lowest = is_signed(c->dtype) ? -9 : 0;
    array_set(&c->values[x].array, shape_count(&of) - 1, strstr(c->op, "Min") ? lowest : 9);
  }
  return x;
}

static void reduce_one_axis(test_case *c, int x) {
  const uint32_t rank = c->values[x].array.shape.rank;
  const int64_t axis = draw_axis(c, rank);
  NODE(c, c->op, x, add_list(c, TN_INT64, (const int64_t[]){spell_axis(c, axis, rank)}, 1));
  maybe_flag(c, "keepdims");
}

static void reduce_of(test_case *c, shape full, range values) {
  int64_t axes[TN_MAX_RANK];
  const uint32_t count = draw_axes(c, full.rank, axes);
  const int x = add_input(c, full, values);
  for (uint32_t i = 0; i < count; i++) {
    axes[i] = spell_axis(c, axes[i], full.rank);
  }
  const bool listed = !one_in(c, 5);
  NODE(c, c->op, x, listed ? add_list(c, TN_INT64, axes, count) : ABSENT);
  maybe_flag(c, "keepdims");
  if (!listed) {
    maybe_flag(c, "noop_with_empty_axes");
  }
}

static void reduce(test_case *c) {
  const shape full = draw_shape(c, 0, 5);
  if (is_long(c)) {
    reduce_one_axis(c, add_with_peak(c, full, MOSTLY_POSITIVE));
  } else {
    reduce_of(c, full, ANY);
  }
}

// ONNX leaves the mean of nothing open, so only the result is ever empty.
static void reduce_mean(test_case *c) {
  if (c->style != STYLE_EMPTY) {
    reduce(c);
    return;
  }
  const int x = add_input(c, SHAPE(0, draw_size(c)), ANY);
  NODE(c, c->op, x, LIST(c, 1));
}

// Few factors, near 1, so that no order of multiplying overflows.
static void reduce_product(test_case *c) {
  if (is_long(c)) {
    limit_length(c, 4099);
    c->stretch.way |= c->dtype == TN_FLOAT32 ? 0 : EITHER_END;
    const range near_one = is_float(c->dtype) ? (range){0.99, 1.01, 0} : (range){-1, 1, 1};
    reduce_one_axis(c, add_input(c, draw_shape(c, 2, 2), near_one));
    return;
  }
  c->style = is_large(c) ? STYLE_ODD : c->style;
  reduce_of(c, draw_shape(c, 0, 2), is_float(c->dtype) ? (range){0.8, 1.2, 0} : (range){-1, 1, 1});
}

static void set_axis(test_case *c, int64_t axis, uint32_t rank, int64_t by_default) {
  if (axis != by_default || one_in(c, 2)) {
    set_int(c, "axis", spell_axis(c, axis, rank));
  }
}

static void arg_extreme(test_case *c) {
  shape full = draw_shape(c, 1, 4);
  const int64_t axis = draw_axis(c, full.rank);
  full.sizes[axis] += full.sizes[axis] == 0;
  NODE(c, c->op, add_with_peak(c, full, WITH_TIES));
  set_axis(c, axis, full.rank, 0);
  maybe_flag(c, "keepdims");
  maybe_flag(c, "select_last_index");
}

static void cumulative_sum(test_case *c) {
  const shape full = draw_shape(c, 1, 4);
  const int x = add_input(c, full, is_long(c) ? MOSTLY_POSITIVE : ANY);
  const int64_t axis = spell_axis(c, draw_axis(c, full.rank), full.rank);
  NODE(c, c->op, x, add_scalar(c, PICK(c, tn_dtype, TN_INT32, TN_INT64), (double)axis));
  maybe_flag(c, "exclusive");
  maybe_flag(c, "reverse");
}

static void top_k(test_case *c) {
  const shape full = draw_shape(c, 1, 4);
  const int64_t axis = draw_axis(c, full.rank);
  const int x = add_with_peak(c, full, WITH_TIES);
  const int64_t wanted = draw(c, full.sizes[axis] > 0, full.sizes[axis]);
  NODE(c, c->op, x, LIST(c, wanted));
  set_output_count(c, 2);
  set_axis(c, axis, full.rank, full.rank - 1);
  maybe_flag(c, "largest");
}

// Its special values are logits whose exponentials overflow, and one that is masked out.
static void softmax(test_case *c) {
  shape full = draw_shape(c, 1, 4);
  const int64_t axis = !is_long(c) && one_in(c, 2) ? full.rank - 1 : draw_axis(c, full.rank);
  const bool special = c->style == STYLE_SPECIAL;
  full.sizes[axis] += special;
  const double centre = special ? PICK(c, double, 100, -100) : 0;
  const int x = add_with_peak(c, full, (range){centre - 4, centre + 4, 0});
  if (special) {
    array_set(&c->values[x].array, 0, -INFINITY);
  }
  NODE(c, c->op, x);
  set_axis(c, axis, full.rank, full.rank - 1);
}

// [N, C, ...] in which only the batch may be empty.
static shape draw_channels(test_case *c, uint32_t least_rank) {
  if (is_long(c)) {
    const uint32_t rank = c->stretch.way == 3 || least_rank > 3 ? 4 : (uint32_t)draw(c, 3, 4);
    return draw_long_shape(c, rank, c->stretch.way == 0 ? rank - 1 : c->stretch.way - 1);
  }
  shape full = draw_shape(c, least_rank, 5);
  if (c->style == STYLE_EMPTY) {
    for (uint32_t axis = 0; axis < full.rank; axis++) {
      full.sizes[axis] = axis == 0 ? 0 : full.sizes[axis] + 1;
    }
  }
  if (is_large(c) && full.rank > 3) {
    full.sizes[0] = draw(c, 1, 2);
    full.sizes[1] = draw_size(c);
    for (uint32_t axis = 2; axis < full.rank; axis++) {
      full.sizes[axis] = draw(c, 3, 7);
    }
  }
  return full;
}

static void global_pool(test_case *c) {
  NODE(c, c->op, add_with_peak(c, draw_channels(c, 3), ANY));
}

static void maybe_epsilon(test_case *c) {
  if (!one_in(c, 3)) {
    set_float(c, "epsilon", PICK(c, double, 1e-3, 0.1, 0.5));
  }
}

static void by_channel(test_case *c, shape full, uint32_t count) {
  int inputs[5] = {add_input(c, full, ANY)};
  const bool constant = !one_in(c, 3);
  for (uint32_t i = 1; i < count; i++) {
    inputs[i] = add_data(c, c->dtype, SHAPE(full.sizes[1]), i == 4 ? POSITIVE : ANY);
    c->values[inputs[i]].constant = constant;
  }
  add_node(c, c->op, inputs, count);
  maybe_epsilon(c);
}

static void batch_normalization(test_case *c) {
  by_channel(c, draw_channels(c, 2), 5);
}

// With very few elements the variance can be tiny, and then magnifies any rounding.
static void lengthen(const test_case *c, shape *full) {
  int64_t *last = &full->sizes[full->rank - 1];
  *last += c->style != STYLE_SCALAR && *last > 0 && *last < 5 ? 4 : 0;
}

static void instance_normalization(test_case *c) {
  shape full = draw_channels(c, 3);
  lengthen(c, &full);
  by_channel(c, full, 3);
}

static void layer_normalization(test_case *c) {
  shape full = draw_channels(c, c->style == STYLE_EMPTY ? 2 : 1);
  lengthen(c, &full);
  const int64_t axis = one_in(c, 2) ? full.rank - 1 : draw(c, full.sizes[0] == 0, full.rank - 1);
  shape row = {0};
  for (int64_t i = axis; i < full.rank; i++) {
    row.sizes[row.rank++] = full.sizes[i];
  }
  row = one_in(c, 6) ? draw_narrower(c, full) : row;
  // An offset shows a variance that is taken as the mean square less the squared mean.
  const double centre = c->style == STYLE_SPECIAL && c->dtype == TN_FLOAT32 ? 50 : 0;
  const int x = add_input(c, full, (range){centre - 3, centre + 3, 0});
  const int scale = add_weights(c, c->dtype, row, ANY);
  NODE(c, c->op, x, scale, one_in(c, 4) ? ABSENT : add_weights(c, c->dtype, row, ANY));
  set_output_count(c, c->dtype == TN_FLOAT32 && one_in(c, 4) ? 3 : 1);
  set_axis(c, axis, full.rank, full.rank - 1);
  maybe_epsilon(c);
}

static void lrn(test_case *c) {
  NODE(c, c->op, add_input(c, draw_channels(c, one_in(c, 4) ? 3 : 4), ANY));
  set_int(c, "size", PICK(c, int64_t, 1, 2, 3, 3, 4, 5, 5));
  if (!one_in(c, 4)) {
    set_float(c, "alpha", PICK(c, double, 0.05, 0.5));
    set_float(c, "beta", PICK(c, double, 0.5, 0.75));
    set_float(c, "bias", PICK(c, double, 1, 2));
  }
}

const recipe reduction_recipes[] = {
    {"ReduceSum", reduce, ACCUMULATED, WITH_NAN | WITH_INFINITY, ALONG_AND_ACROSS},
    {"ReduceMean", reduce_mean, ACCUMULATED, WITH_NAN | WITH_INFINITY, ALONG_AND_ACROSS},
    {"ReduceMax", reduce, EXACT, WITH_ALL & ~WITH_NAN, ALONG_AND_ACROSS},
    {"ReduceMin", reduce, EXACT, WITH_ALL & ~WITH_NAN, ALONG_AND_ACROSS},
    {"ReduceProd", reduce_product, ACCUMULATED, WITH_NAN, ALONG_AND_ACROSS},
    {"ReduceL2", reduce, ACCUMULATED, WITH_NAN, ALONG_AND_ACROSS},
    {"ArgMax", arg_extreme, EXACT, WITH_ALL & ~WITH_NAN, ALONG_AND_ACROSS},
    {"ArgMin", arg_extreme, EXACT, WITH_ALL & ~WITH_NAN, ALONG_AND_ACROSS},
    {"CumSum", cumulative_sum, ACCUMULATED, WITH_NAN | WITH_INFINITY, ALONG_AND_ACROSS},
    {"TopK", top_k, EXACT, WITH_ALL & ~WITH_NAN, ALONG_AND_ACROSS},
    {"Softmax", softmax, FUNCTION, 0, ALONG_AND_ACROSS},
    {"LogSoftmax", softmax, ACCUMULATED, 0, ALONG_AND_ACROSS},
    {"GlobalAveragePool", global_pool, ACCUMULATED, WITH_NAN | WITH_INFINITY, ALONG_AND_ACROSS},
    {"GlobalMaxPool", global_pool, EXACT, WITH_EXTREMES, ALONG_AND_ACROSS},
    {"BatchNormalization", batch_normalization, ACCUMULATED, WITH_NAN, ALONG_AND_ACROSS},
    {"InstanceNormalization", instance_normalization, ACCUMULATED, WITH_NAN, ALONG_AND_ACROSS},
    {"LayerNormalization", layer_normalization, ACCUMULATED, 0, ALONG_AND_ACROSS},
    {"LRN", lrn, ACCUMULATED, 0, ALONG_AND_ACROSS},
    {0},
};
