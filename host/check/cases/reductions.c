// Cases for the ops that work along axes, and for the normalisations.
#include "cases/recipes.h"
#include <math.h>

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
  reduce_of(c, draw_shape(c, 0, 5), ANY);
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
  const int64_t axis = draw(c, 0, full.rank - 1);
  full.sizes[axis] += full.sizes[axis] == 0;
  NODE(c, c->op, add_input(c, full, WITH_TIES));
  set_axis(c, axis, full.rank, 0);
  maybe_flag(c, "keepdims");
  maybe_flag(c, "select_last_index");
}

static void cumulative_sum(test_case *c) {
  const shape full = draw_shape(c, 1, 4);
  const int x = add_input(c, full, ANY);
  const int64_t axis = spell_axis(c, draw(c, 0, full.rank - 1), full.rank);
  NODE(c, c->op, x, add_scalar(c, PICK(c, tn_dtype, TN_INT32, TN_INT64), (double)axis));
  maybe_flag(c, "exclusive");
  maybe_flag(c, "reverse");
}

static void top_k(test_case *c) {
  const shape full = draw_shape(c, 1, 4);
  const int64_t axis = draw(c, 0, full.rank - 1);
  const int x = add_input(c, full, WITH_TIES);
  const int64_t wanted = draw(c, full.sizes[axis] > 0, full.sizes[axis]);
  NODE(c, c->op, x, LIST(c, wanted));
  set_output_count(c, 2);
  set_axis(c, axis, full.rank, full.rank - 1);
  maybe_flag(c, "largest");
}

// Its special values are logits whose exponentials overflow, and one that is masked out.
static void softmax(test_case *c) {
  shape full = draw_shape(c, 1, 4);
  const int64_t axis = one_in(c, 2) ? full.rank - 1 : draw(c, 0, full.rank - 1);
  const bool special = c->style == STYLE_SPECIAL;
  full.sizes[axis] += special;
  const double centre = special ? PICK(c, double, 100, -100) : 0;
  const int x = add_input(c, full, (range){centre - 4, centre + 4, 0});
  if (special) {
    array_set(&c->values[x].array, 0, -INFINITY);
  }
  NODE(c, c->op, x);
  set_axis(c, axis, full.rank, full.rank - 1);
}

// [N, C, ...] in which only the batch may be empty.
static shape draw_channels(test_case *c, uint32_t least_rank) {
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
  NODE(c, c->op, add_input(c, draw_channels(c, 3), ANY));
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
    {"ReduceSum", reduce, ACCUMULATED, WITH_NAN | WITH_INFINITY},
    {"ReduceMean", reduce_mean, ACCUMULATED, WITH_NAN | WITH_INFINITY},
    {"ReduceMax", reduce, EXACT, WITH_ALL & ~WITH_NAN},
    {"ReduceMin", reduce, EXACT, WITH_ALL & ~WITH_NAN},
    {"ReduceProd", reduce_product, ACCUMULATED, WITH_NAN},
    {"ReduceL2", reduce, ACCUMULATED, WITH_NAN},
    {"ArgMax", arg_extreme, EXACT, WITH_ALL & ~WITH_NAN},
    {"ArgMin", arg_extreme, EXACT, WITH_ALL & ~WITH_NAN},
    {"CumSum", cumulative_sum, ACCUMULATED, WITH_NAN | WITH_INFINITY},
    {"TopK", top_k, EXACT, WITH_ALL & ~WITH_NAN},
    {"Softmax", softmax, FUNCTION, 0},
    {"LogSoftmax", softmax, ACCUMULATED, 0},
    {"GlobalAveragePool", global_pool, ACCUMULATED, WITH_NAN | WITH_INFINITY},
    {"GlobalMaxPool", global_pool, EXACT, WITH_EXTREMES},
    {"BatchNormalization", batch_normalization, ACCUMULATED, WITH_NAN},
    {"InstanceNormalization", instance_normalization, ACCUMULATED, WITH_NAN},
    {"LayerNormalization", layer_normalization, ACCUMULATED, 0},
    {"LRN", lrn, ACCUMULATED, 0},
    {0},
};
