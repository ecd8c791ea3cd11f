// Has a decoder take the number of its tokens from the cache's length, and no longer from the
// cache's shape. The ranges and slices that span just this run's tokens get their fixed shapes
// back.
#include "import/cache/cache.h"

// Axes of a tensor whose sizes a node reads.
typedef struct measurement {
  model_value *of;
  int64_t first, end;
} measurement;

// What a Shape gives, or a Gather or a Slice of one. `of` is null for any other node.
static measurement measurement_of(model *m, const model_node *node) {
  const model_value *list = node_input(node, 0);
  const model_node *shape = node_is(node, "Shape") ? node : NULL;
  if (list && node_is_any(node, " Gather Slice ") && match_node(list->producer, "Shape", 1)) {
    shape = list->producer;
  }
  if (!shape || !node_input(shape, 0) || node->output_count != 1 || node->outputs[0]->count < 1) {
    return (measurement){0};
  }
  int64_t first = node_int(node, "start", 0);
  if (shape != node && !known_integer(m, node_input(node, 1), &first)) {
    return (measurement){0};
  }
  model_value *of = looking_through(shape->inputs[0], " Cast Identity ");
  first += first < 0 ? shape->inputs[0]->rank : 0;
  return (measurement){first >= 0 && first < TN_MAX_RANK ? of : NULL, first,
                       first + node->outputs[0]->count};
}

// As a list of one. Null if it is not known.
static model_value *size_along(cache *c, const model_value *value, int64_t axis) {
  const bool is_mask = value == c->sizes.mask;
  const int64_t token_axis = is_mask ? 1 : TOKEN_AXIS + (value->mark & IS_TRANSPOSED ? 1 : 0);
  if (axis == token_axis) {
    return value->mark & IS_PAST ? c->sizes.length : c->sizes.total;
  }
  if (axis == 0) {
    return c->sizes.batch;
  }
  return known_size(value, axis) == UNKNOWN ? NULL : CACHE_INTS(known_size(value, axis));
}

static void replace_measurement(cache *c, model_node *node, measurement what) {
  if (!what.of || (what.of != c->sizes.mask && !(what.of->mark & (IS_PAST | IS_PRESENT))) ||
      what.end > CACHE_RANK) {
    return;
  }
  model_value *sizes[CACHE_RANK];
  for (int64_t axis = what.first; axis < what.end; axis++) {
    sizes[axis - what.first] = size_along(c, what.of, axis);
    if (!sizes[axis - what.first]) {
      return;
    }
  }
  if (node->outputs[0]->rank == 0) {
    model_replace(c->m, node, "Squeeze", OF(sizes[0]));
    return;
  }
  model_replace(c->m, node, "Concat", sizes, (size_t)(what.end - what.first));
  node_set_attr(c->m, node, (tn_attr)TN_INT_ATTR("axis", 0));
}

// The same integer, before the ops that only change its rank or widen it.
static model_value *integer_behind(model_value *value) {
  for (;;) {
    value = looking_through(value, " Identity Squeeze Unsqueeze Reshape ");
    const model_node *node = value ? value->producer : NULL;
    const bool is_same = (node_is(node, "Cast") && value->dtype == TN_INT64) ||
                         (node_is(node, "Concat") && node->input_count == 1);
    if (!is_same || !node_input(node, 0) ||
        (node->inputs[0]->dtype && node->inputs[0]->dtype != TN_INT64)) {
      return value;
    }
    value = node->inputs[0];
  }
}

// 0, 1, ... for as many as lie from `start` up to `end`, if `start` is the length. Otherwise null.
static model_value *steps_between(cache *c, model_value *start, model_value *end) {
  if (integer_behind(start) != c->sizes.length) {
    return NULL;
  }
  end = integer_behind(end);
  model_value *count = end == c->sizes.total ? c->sizes.steps : NULL;
  const model_node *sum = match_op(end, "Add", 2);
  for (int i = 0; sum && i < 2; i++) {
    count = integer_behind(sum->inputs[i]) == c->sizes.length ? sum->inputs[1 - i] : count;
  }
  if (!count) {
    return NULL;
  }
  return CACHE_OP("Range", model_scalar(c->m, TN_INT64, &(int64_t){0}), count,
                  model_scalar(c->m, TN_INT64, &(int64_t){1}));
}

static bool goes_one_by_one(model *m, model_value *step) {
  int64_t size = 1;
  return !step || (known_integer(m, step, &size) && size == 1);
}

static void fix_range(cache *c, model_node *node) {
  if (!match_node(node, "Range", 3) || node->outputs[0]->dtype != TN_INT64 ||
      !goes_one_by_one(c->m, node->inputs[2])) {
    return;
  }
  model_value *steps = steps_between(c, node->inputs[0], node->inputs[1]);
  if (steps) {
    model_replace(c->m, node, "Add", OF(steps, c->sizes.length));
  }
}

// Of a table of positions.
static void fix_slice(cache *c, model_node *node) {
  int64_t axis = 0;
  if (!node_is(node, "Slice") || !node_input(node, 0) ||
      !known_integer(c->m, node_input(node, 3), &axis) ||
      !goes_one_by_one(c->m, node_input(node, 4))) {
    return;
  }
  model_value *steps = steps_between(c, node->inputs[1], node->inputs[2]);
  if (steps) {
    model_replace(c->m, node, "Gather",
                  OF(node->inputs[0], CACHE_OP("Add", steps, c->sizes.length)));
    node_set_attr(c->m, node, (tn_attr)TN_INT_ATTR("axis", axis));
  }
}

// The zeros beyond the total add nothing.
static void fix_count(cache *c, model_node *node) {
  int64_t axis = 0;
  if (!node_is(node, "ReduceSum") || !c->sizes.mask ||
      looking_through(node_input(node, 0), " Cast Identity ") != c->sizes.mask ||
      !known_integer(c->m, node_input(node, 1), &axis) || (axis != 1 && axis != -1) ||
      !node->inputs[0]->dtype) {
    return;
  }
  node->inputs[0] = model_cast(c->m, node, c->sizes.padded_mask, node->inputs[0]->dtype);
}

// From the end, so that what picks from a Shape is seen before that is replaced.
tn_status use_lengths(cache *c) {
  const size_t count = c->m->graph->node_count;
  for (size_t i = count; i-- > 0;) {
    model_node *node = c->m->graph->nodes[i];
    replace_measurement(c, node, measurement_of(c->m, node));
  }
  TN_TRY(model_status(c->m));
  for (size_t i = 0; i < count; i++) {
    fix_range(c, c->m->graph->nodes[i]);
    fix_slice(c, c->m->graph->nodes[i]);
    fix_count(c, c->m->graph->nodes[i]);
    TN_TRY(model_status(c->m));
  }
  return TN_OK;
}
