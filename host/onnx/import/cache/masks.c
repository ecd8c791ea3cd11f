// Gives each attention over a cache of fixed capacity its length, and a mask of that capacity.
#include "import/cache/cache.h"

enum { QUERY, KEY, VALUE, MASK, LENGTHS = 6 };
enum { MOST_COMPARED = 64, REMEMBERED = 4 };

static bool same_attributes(const model_node *a, const model_node *b) {
  bool same = a->attr_count == b->attr_count;
  for (uint32_t i = 0; same && i < a->attr_count; i++) {
    const tn_attr *other = node_attr(b, a->attrs[i].name, TN_ATTR_INT);
    same = other && a->attrs[i].type == TN_ATTR_INT && a->attrs[i].i == other->i;
  }
  return same;
}

static bool same_constant(model *m, model_value *a, model_value *b) {
  int64_t count = 0;
  if (a->dtype != b->dtype || a->rank != b->rank || a->rank > 1 || a->count != b->count) {
    return false;
  }
  const void *first = value_peek(m, a, a->dtype, &count);
  const void *second = value_peek(m, b, b->dtype, &count);
  return first && second && memcmp(first, second, (size_t)count * TN_DTYPE_SIZE(a->dtype)) == 0;
}

// Exporters repeat the last steps of the mask in each layer.
static bool same_value(model *m, model_value *a, model_value *b, int *budget) {
  if (a == b || !a || !b || --*budget < 0) {
    return a == b;
  }
  const model_node *x = a->producer;
  const model_node *y = b->producer;
  if (!x || !y) {
    return same_constant(m, a, b);
  }
  bool same =
      node_is_any(
          x, " Add Sub Mul Cast Concat Expand Gather Not Shape Slice Squeeze Unsqueeze Where ") &&
      node_is(y, x->op) && x->input_count == y->input_count && same_attributes(x, y);
  for (uint32_t i = 0; same && i < x->input_count; i++) {
    same = same_value(m, x->inputs[i], y->inputs[i], budget);
  }
  return same;
}

// The result has the shape of the zeros, whatever the total. So plans know it.
static model_value *padded(cache *c, model_value *mask, model_value *query, tn_dtype otherwise) {
  const cache_sizes *s = &c->sizes;
  const tn_dtype dtype = mask->dtype ? mask->dtype : otherwise;
  const bool is_shared = mask->rank != UNKNOWN && (mask->rank < CACHE_RANK - HEAD_AXIS ||
                                                   known_size(mask, HEAD_AXIS - CACHE_RANK) == 1);
  model_value *heads =
      is_shared ? CACHE_INTS(1) : model_shape(c->m, &c->label, query, HEAD_AXIS, HEAD_AXIS + 1);
  model_value *rows = CACHE_LIST(s->batch, heads, s->steps);
  model_value *zeros = CACHE_OP("Expand", model_cast(c->m, &c->label, CACHE_INTS(0), dtype),
                                CACHE_LIST(rows, CACHE_INTS(c->capacity)));
  model_value *full =
      CACHE_OP("Expand", mask->dtype ? mask : model_cast(c->m, &c->label, mask, dtype),
               CACHE_LIST(rows, s->total));
  return model_along(c->m, &c->label, "TensorScatter", CACHE_RANK - 1, OF(zeros, full));
}

typedef struct padded_masks {
  model_value *given[REMEMBERED], *padded[REMEMBERED];
  size_t count;
} padded_masks;

static model_value *padded_once(cache *c, const model_node *attention, padded_masks *known) {
  model_value *mask = attention->inputs[MASK];
  for (size_t i = 0; i < known->count && i < REMEMBERED; i++) {
    if (same_value(c->m, known->given[i], mask, &(int){MOST_COMPARED})) {
      return known->padded[i];
    }
  }
  const size_t place = known->count++ % REMEMBERED;
  known->given[place] = mask;
  return known->padded[place] =
             padded(c, mask, attention->inputs[QUERY], attention->inputs[KEY]->dtype);
}

// Without a past of its own, the op counts a query's position from the first key. With a length, it
// counts from the last.
static bool counts_positions(const model_node *node) {
  return node_int(node, "is_causal", 0) || node_int(node, "left_window_size", -1) >= 0 ||
         node_int(node, "right_window_size", -1) >= 0;
}

static bool read_cache_directly(model_node *node) {
  if (!node_is(node, "Attention") || !node_input(node, QUERY) || node->output_count == 0 ||
      node_input(node, LENGTHS)) {
    return false;
  }
  const bool had_past = node->outputs[0]->mark & IS_FIXED;
  model_value *keys = unrepeated(node_input(node, KEY));
  model_value *values = unrepeated(node_input(node, VALUE));
  if (!keys || !values || keys->dtype != node->inputs[KEY]->dtype ||
      (!had_past &&
       (counts_positions(node) || node->output_count > 1 || node->input_count > MASK + 1))) {
    return false;
  }
  node->inputs[KEY] = keys;
  node->inputs[VALUE] = values;
  node->output_count = 1;
  node->outputs[0]->mark |= IS_FIXED;
  return true;
}

tn_status pad_masks(cache *c) {
  const size_t count = c->m->graph->node_count;
  model_value *lengths = CACHE_OP("Expand", c->sizes.total, c->sizes.batch);
  padded_masks known = {0};
  for (size_t i = 0; i < count; i++) {
    model_node *node = c->m->graph->nodes[i];
    if (!read_cache_directly(node)) {
      continue;
    }
    if (node_input(node, MASK)) {
      node->inputs[MASK] = padded_once(c, node, &known);
    }
    node_set_input(c->m, node, LENGTHS, lengths);
    TN_TRY(model_status(c->m));
  }
  return model_status(c->m);
}
