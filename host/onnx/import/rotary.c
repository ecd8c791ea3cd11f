// Rewrites x * cos + concat(-second half, first half) * sin as RotaryEmbedding. That is the same
// only if each table's two halves are, so it must show how they were made.
#include "import/match.h"
#include "import/passes.h"

enum { RANK = 4, HEADS = 1, LAST = 3, MOST_STEPS = 12 };

// The input of a Slice that takes that half of the last axis, or null.
static model_value *sliced(model *m, const model_value *value, bool is_second_half) {
  const model_node *node = value->producer;
  int64_t bounds[4] = {0, 0, 0, 1};
  if (!node_is(node, "Slice") || !node_input(node, 0) || node->input_count < 4 ||
      node->input_count > 5) {
    return NULL;
  }
  for (uint32_t i = 1; i < node->input_count; i++) {
    if (!known_integer(m, node->inputs[i], &bounds[i - 1])) {
      return NULL;
    }
  }
  model_value *x = node->inputs[0];
  const int64_t size = known_size(x, LAST);
  const bool takes_half = is_second_half ? bounds[0] == size / 2 && bounds[1] >= size
                                         : bounds[0] == 0 && bounds[1] == size / 2;
  const bool is_along_last = (bounds[2] == LAST || bounds[2] == -1) && bounds[3] == 1;
  return x->rank == RANK && size > 0 && size % 2 == 0 && takes_half && is_along_last ? x : NULL;
}

// The x that the value is a quarter turn of, or null.
static model_value *quarter_turned(model *m, const model_value *value) {
  const model_node *node = value->producer;
  if (!match_axis(node, "Concat", LAST, RANK) || node->input_count != 2 || !node->inputs[1]) {
    return NULL;
  }
  const model_node *negation = match_op(node->inputs[0], "Neg", 1);
  model_value *x = sliced(m, node->inputs[1], false);
  return negation && x && sliced(m, negation->inputs[0], true) == x ? x : NULL;
}

static bool constant_repeats(model *m, model_value *table, int64_t size) {
  void *data = NULL;
  if (!table->stored || value_load(m, table) != TN_OK ||
      !(tn_tensor_describe(table->tensor)->flags & TN_VIEW_DENSE) ||
      tn_tensor_map(table->tensor, TN_ACCESS_READ, &data) != TN_OK) {
    return false; // a failure shows again when the graph needs the constant
  }
  const size_t half = (size_t)size / 2 * TN_DTYPE_SIZE(table->dtype);
  for (int64_t row = 0; row < table->count / size; row++) {
    const char *first = (const char *)data + (size_t)row * 2 * half;
    if (memcmp(first, first + half, half) != 0) {
      return false;
    }
  }
  return true;
}

// The input that gives a node's result its last axis, unchanged or element by element. Or null.
static model_value *source_of_rows(const model_node *node) {
  if (node_is_any(node, " Cast Identity Cos Sin ")) {
    return node_input(node, 0);
  }
  if (match_node(node, "Mul", 2)) {
    return node->inputs[1]->count == 1 ? node->inputs[0] : NULL;
  }
  // Where the last size stays, these only work on the axes before it.
  const bool picks_rows = node_is(node, "Gather") && node_int(node, "axis", 0) == 0 &&
                          node_input(node, 0) && node->inputs[0]->rank > 1;
  return picks_rows || node_is_any(node, " Unsqueeze Squeeze Reshape Slice ") ? node_input(node, 0)
                                                                              : NULL;
}

static bool has_equal_halves(model *m, model_value *table, int64_t size) {
  for (int step = 0; table && step < MOST_STEPS; step++) {
    const model_node *node = table->producer;
    if (known_size(table, -1) != size) {
      return false;
    }
    if (value_is_constant(table)) {
      return constant_repeats(m, table, size);
    }
    if (match_axis(node, "Concat", table->rank - 1, table->rank)) {
      return node->input_count == 2 && node->inputs[0] == node->inputs[1];
    }
    table = source_of_rows(node);
  }
  return false;
}

// It is [batch or 1, 1, length, size], so all the heads share it.
static bool is_table(model *m, model_value *table, const model_value *x) {
  return (table->dtype == TN_FLOAT32 || table->dtype == TN_FLOAT16 ||
          table->dtype == TN_BFLOAT16) &&
         table->rank == RANK && known_size(table, HEADS) == 1 &&
         has_equal_halves(m, table, known_size(x, LAST));
}

// A table's batch and length, with 1 for the other axes.
static model_value *extent_of(model *m, const model_node *node, model_value *table) {
  return model_along(m, node, "Concat", 0,
                     OF(model_shape(m, node, table, 0, LAST), model_ints(m, INTS(1))));
}

// As the op takes it: [batch, length, size / 2].
static model_value *half_table(model *m, const model_node *node, model_value *table,
                               model_value *x) {
  model_value *half =
      model_add(m, node, "Slice",
                OF(table, model_ints(m, INTS(0)), model_ints(m, INTS(known_size(table, LAST) / 2)),
                   model_ints(m, INTS(LAST))));
  model_value *rows = model_add(m, node, "Squeeze", OF(half, model_ints(m, INTS(HEADS))));
  model_value *shape = model_along(
      m, node, "Concat", 0,
      OF(model_shape(m, node, x, 0, 1), model_shape(m, node, x, 2, 3), model_ints(m, INTS(1))));
  table->uses++;
  return model_add(m, node, "Expand", OF(rows, shape));
}

static bool rewrite_terms(model *m, model_node *node, const model_node *plain,
                          const model_node *turned) {
  for (int i = 0; i < 4; i++) {
    model_value *x = quarter_turned(m, turned->inputs[i / 2]);
    model_value *sines = turned->inputs[1 - i / 2];
    model_value *cosines = plain->inputs[1 - i % 2];
    if (x && x == plain->inputs[i % 2] && is_table(m, cosines, x) && is_table(m, sines, x) &&
        is_unwritten_until(x, node) && is_unwritten_until(cosines, node) &&
        is_unwritten_until(sines, node)) {
      // The tables may broadcast x. Where they do not, a plan drops these.
      x->uses++;
      x = model_add(m, node, "Expand", OF(x, extent_of(m, node, cosines)));
      x = model_add(m, node, "Expand", OF(x, extent_of(m, node, sines)));
      model_value *first = half_table(m, node, cosines, x);
      rewrite_as(m, node, "RotaryEmbedding", OF(x, first, half_table(m, node, sines, x)));
      return true;
    }
  }
  return false;
}

bool rewrite_rotary(model *m, model_node *node) {
  if (!match_node(node, "Add", 2) || !is_in_force(m, "RotaryEmbedding")) {
    return false;
  }
  const model_node *a = match_op(node->inputs[0], "Mul", 2);
  const model_node *b = match_op(node->inputs[1], "Mul", 2);
  return a && b && (rewrite_terms(m, node, a, b) || rewrite_terms(m, node, b, a));
}
