// Cases for the ops that move, make or find elements.
#include "cases/recipes.h"

enum { MANY_INDICES = ALONG_AND_ACROSS }; // a further way for Gather to be long

static tn_dtype index_type(test_case *c) {
  return PICK(c, tn_dtype, TN_INT64, TN_INT64, TN_INT32);
}

static void size(test_case *c) {
  NODE(c, c->op, add_input(c, draw_shape(c, 0, 5), ANY));
}

static void shape_of(test_case *c) {
  size(c);
  if (one_in(c, 2)) {
    set_int(c, "start", draw(c, -6, 2));
  }
  if (one_in(c, 2)) {
    set_int(c, "end", draw(c, -2, 6));
  }
}

static void concat(test_case *c) {
  shape part = draw_shape(c, 1, 4);
  const int64_t axis = draw_axis(c, part.rank);
  const int64_t longest = part.sizes[axis] + 1;
  const uint32_t count = (uint32_t)draw(c, 1, 4);
  int inputs[4];
  for (uint32_t i = 0; i < count; i++) {
    inputs[i] = add_input(c, part, ANY);
    part.sizes[axis] = draw(c, 0, longest);
  }
  add_node(c, c->op, inputs, count);
  set_int(c, "axis", spell_axis(c, axis, part.rank));
}

static void gather_at(test_case *c, shape data, int64_t axis, shape picks) {
  const int x = add_input(c, data, ANY);
  c->values[x].constant = one_in(c, 3);
  const range valid = {(double)-data.sizes[axis], (double)data.sizes[axis] - 1, 1};
  NODE(c, c->op, x, add_data(c, index_type(c), picks, valid));
  set_int(c, "axis", spell_axis(c, axis, data.rank));
}

static void gather(test_case *c) {
  if (is_long(c) && c->stretch.way == MANY_INDICES) {
    const shape table = draw_shape(c, 1, 2);
    gather_at(c, table, draw_axis(c, table.rank), SHAPE(long_size(c, "the number of indices")));
    return;
  }
  const shape data = draw_shape(c, 1, 4);
  const int64_t axis = draw_axis(c, data.rank);
  shape picks = {.rank = (uint32_t)draw(c, 0, 2)};
  for (uint32_t i = 0; i < picks.rank; i++) {
    picks.sizes[i] = draw(c, 1, 3);
  }
  gather_at(c, data, axis, data.sizes[axis] == 0 ? SHAPE(0) : picks);
}

static void gather_elements(test_case *c) {
  const shape data = draw_shape(c, 1, 4);
  const int64_t axis = draw_axis(c, data.rank);
  shape picks = data;
  for (uint32_t i = 0; i < picks.rank; i++) {
    if (data.sizes[i] > 0 && (i == axis || one_in(c, 4))) {
      picks.sizes[i] = draw(c, 1, data.sizes[i] + (i == axis));
    }
  }
  gather_at(c, data, axis, picks);
}

// No two updates go to one place, so their order does not matter.
static void scatter(test_case *c) {
  const shape data = draw_shape(c, 1, 4);
  shape indexed = data;
  indexed.rank = (uint32_t)draw(c, 1, data.rank);
  const int64_t slices = shape_count(&indexed);
  const int64_t few = draw(c, slices > 0, slices < 20 ? slices : 20);
  const bool updates_many = is_long(c) && c->stretch.way >= EITHER_END;
  const int64_t many = slices < c->stretch.size ? slices : c->stretch.size;
  const int64_t count = updates_many ? many : few;
  shape updates = SHAPE(count);
  for (uint32_t axis = indexed.rank; axis < data.rank; axis++) {
    updates.sizes[updates.rank++] = data.sizes[axis];
  }
  const int x = add_input(c, data, WITH_TIES);
  const int indices = add_data(c, index_type(c), SHAPE(count, indexed.rank), ANY);
  c->values[indices].fixed = true;
  c->values[indices].layout = DENSE;
  for (int64_t update = 0; update < count; update++) {
    int64_t slice = (count - 1 - update) * (slices / count);
    for (uint32_t axis = indexed.rank; axis-- > 0; slice /= data.sizes[axis]) {
      const int64_t index = slice % data.sizes[axis] - (one_in(c, 3) ? data.sizes[axis] : 0);
      array_set(&c->values[indices].array, update * indexed.rank + axis, (double)index);
    }
  }
  NODE(c, c->op, x, indices, add_input(c, updates, WITH_TIES));
  if (c->dtype != TN_BOOL && one_in(c, 2)) {
    set_string(c, "reduction", PICK(c, char *const, "add", "mul", "max", "min", "mean"));
  }
}

static void tensor_scatter(test_case *c) {
  const shape cache = draw_shape(c, 2, 4);
  const int64_t axis = draw(c, 1, cache.rank - 1);
  const int64_t capacity = cache.sizes[axis];
  const bool wraps = one_in(c, 3);
  shape update = cache;
  update.sizes[axis] = draw(c, capacity > 0, capacity);
  const range starts = {0, (double)(wraps ? 2 * capacity : capacity - update.sizes[axis]), 1};
  const int x = add_input(c, cache, ANY);
  const int values = add_input(c, update, ANY);
  NODE(c, c->op, x, values,
       one_in(c, 4) ? ABSENT : add_data(c, TN_INT64, SHAPE(cache.sizes[0]), starts));
  set_int(c, "axis", spell_axis(c, axis, cache.rank));
  set_string(c, "mode", wraps ? "circular" : "linear");
}

static void tile(test_case *c) {
  const shape data = draw_shape(c, 0, 3);
  int64_t repeats[3] = {0};
  for (uint32_t axis = 0; axis < data.rank; axis++) {
    repeats[axis] = draw(c, 1, is_large(c) || is_long(c) ? 1 + (axis == 0) : 3);
  }
  const int x = add_input(c, data, ANY);
  NODE(c, c->op, x, add_list(c, TN_INT64, repeats, data.rank));
}

static void pad(test_case *c) {
  const shape data = draw_shape(c, 1, 4);
  const bool constant = c->style == STYLE_EMPTY || one_in(c, 2);
  const bool listed = one_in(c, 4);
  int64_t axes[4] = {0, 1, 2, 3};
  const uint32_t count = listed ? draw_axes(c, data.rank, axes) : data.rank;
  int64_t pads[8] = {0};
  for (uint32_t i = 0; i < 2 * count; i++) {
    const int64_t length = data.sizes[axes[i % count]];
    if (constant) {
      pads[i] = draw(c, length > 2 ? -1 : 0, 2);
    } else {
      pads[i] = draw(c, 0, length > 3 ? 3 : length - 1);
    }
  }
  const int x = add_input(c, data, ANY);
  const int amounts = add_list(c, TN_INT64, pads, 2 * (int64_t)count);
  const int value = constant && one_in(c, 2) ? add_scalar(c, c->dtype, 5) : ABSENT;
  NODE(c, c->op, x, amounts, value, listed ? add_list(c, index_type(c), axes, count) : ABSENT);
  if (!constant) {
    set_string(c, "mode", PICK(c, char *const, "reflect", "edge", "wrap"));
  }
}

static void trilu(test_case *c) {
  const int x = add_input(c, draw_shape(c, 2, 4), ANY);
  NODE(c, c->op, x, one_in(c, 3) ? ABSENT : add_scalar(c, TN_INT64, (double)draw(c, -5, 5)));
  maybe_flag(c, "upper");
}

static void number_range(test_case *c) {
  const double first = (double)draw(c, -5, 5);
  const double step = PICK(c, double, 1, -1, 2, -3, is_float(c->dtype) ? 0.5 : 4);
  double count = c->style == STYLE_EMPTY ? -2 : (double)draw_size(c) / 2;
  count = is_long(c) ? (double)long_size(c, "the length") : count;
  const int start = add_scalar(c, c->dtype, first);
  const int limit = add_scalar(c, c->dtype, first + count * step);
  NODE(c, c->op, start, limit, add_scalar(c, c->dtype, step));
}

static void constant(test_case *c) {
  const shape of = draw_shape(c, 0, 3);
  const int value = add_input(c, of, ANY);
  add_node(c, c->op, NULL, 0);
  if (c->style == STYLE_SCALAR) {
    set_float(c, "value_float", 1.5);
  } else if (c->style == STYLE_TINY) {
    set_ints(c, "value_ints", of.sizes, of.rank);
  } else {
    set_tensor(c, "value", value);
  }
}

static void constant_of_shape(test_case *c) {
  const shape of = draw_shape(c, 0, 4);
  const int value =
      add_data(c, PICK(c, tn_dtype, TN_FLOAT32, TN_FLOAT16, TN_INT64, TN_UINT8, TN_BOOL), SHAPE(1),
               POSITIVE);
  NODE(c, c->op, add_list(c, TN_INT64, of.sizes, of.rank));
  if (!one_in(c, 4)) {
    set_tensor(c, "value", value);
  }
}

static void non_zero(test_case *c) {
  c->dynamic = true;
  NODE(c, c->op, add_input(c, draw_shape(c, 1, 4), (range){-1, 1, 1}));
}

// Whole coordinates, and thresholds that no ratio of small areas comes close to.
static void suppression(test_case *c) {
  c->dynamic = true;
  const int64_t batch = draw(c, 1, 2);
  const int64_t classes = draw(c, 1, 3);
  int64_t count = c->style == STYLE_EMPTY ? 0 : draw_size(c);
  limit_length(c, 385); // with more, two scores would often tie
  count = is_long(c) ? long_size(c, "the number of boxes") : count;
  const int boxes = add_data(c, TN_FLOAT32, SHAPE(batch, count, 4), (range){1, 8, 1});
  const int scores = add_data(c, TN_FLOAT32, SHAPE(batch, classes, count), (range){0, 1, 0});
  c->values[scores].layout = DENSE; // repeated scores would tie
  const int most = add_scalar(c, TN_INT64, (double)draw(c, 1, count + 1));
  const int overlap = add_scalar(c, TN_FLOAT32, PICK(c, double, 0.1013, 0.3017, 0.6011));
  NODE(c, c->op, boxes, scores, most, overlap,
       one_in(c, 2) ? ABSENT : add_scalar(c, TN_FLOAT32, 0.4));
  maybe_flag(c, "center_point_box");
}

const recipe movement_recipes[] = {
    {"Shape", shape_of, EXACT, 0, 0},
    {"Size", size, EXACT, 0, 0},
    {"Concat", concat, EXACT, WITH_ALL, ALONG_AND_ACROSS},
    {"Gather", gather, EXACT, WITH_ALL, MANY_INDICES + 1},
    {"GatherElements", gather_elements, EXACT, WITH_ALL, ALONG_AND_ACROSS},
    {"ScatterND", scatter, ROUNDED, 0, ALONG_AND_ACROSS},
    {"TensorScatter", tensor_scatter, EXACT, WITH_ALL, EITHER_END},
    {"Tile", tile, EXACT, WITH_ALL, EITHER_END},
    {"Pad", pad, EXACT, WITH_ALL, EITHER_END},
    {"Trilu", trilu, EXACT, WITH_ALL, EITHER_END},
    {"Range", number_range, ROUNDED, 0, 1},
    {"Constant", constant, EXACT, WITH_ALL, 0},
    {"ConstantOfShape", constant_of_shape, EXACT, 0, EITHER_END},
    {"NonZero", non_zero, EXACT, WITH_ALL, EITHER_END},
    {"NonMaxSuppression", suppression, EXACT, 0, 1},
    {0},
};
