// Recognises softmax(q * k' * scale + masks) * v over a cache, as exporters spell it, and makes it
// one Attention.
#include "files/types.h"
#include "import/cache/cache.h"

enum { MOST_TERMS = 4, MOST_FACTORS = 6, DEEPEST = 8 };

static bool is_real(tn_dtype dtype) {
  return dtype == TN_FLOAT32 || dtype == TN_FLOAT16 || dtype == TN_BFLOAT16 || dtype == TN_FLOAT64;
}

model_value *unconverted(model_value *value) {
  for (;;) {
    value = looking_through(value, " Identity ");
    model_value *source =
        value && node_is(value->producer, "Cast") ? node_input(value->producer, 0) : NULL;
    if (!source || !is_real(value->dtype) || (source->dtype && !is_real(source->dtype))) {
      return value;
    }
    value = source;
  }
}
// A score that is replaced by this much or less counts as masked.
static const double LEAST_MASKING = -1e4;

typedef struct scores {
  model_value *query, *keys;
  double scale;
  const model_node *factors[MOST_FACTORS]; // a Mul or a Div by a number that is computed
  const model_node *terms[MOST_TERMS];     // an Add or a Where
  model_value *masks[MOST_TERMS];          // what each adds, or its condition
  uint32_t factor_count, term_count;
} scores;

// Each of these has the present's tokens, and the model may measure it for their number.
static void mark_path(model_value *value, const model_value *end, uint32_t mark) {
  for (; value != end; value = value->producer->inputs[0]) {
    value->mark |= value->rank == CACHE_RANK ? mark : 0;
  }
}

// [batch, heads, 1, tokens, size] is stretched on its third axis, which then joins the second.
static model_value *repeated_heads(model_value *value) {
  const model_node *reshape = node_is(value->producer, "Reshape") ? value->producer : NULL;
  const model_node *expand = reshape ? match_op(node_input(reshape, 0), "Expand", 2) : NULL;
  const model_node *unsqueeze = expand ? match_op(expand->inputs[0], "Unsqueeze", 2) : NULL;
  if (!unsqueeze) {
    return NULL;
  }
  model_value *source = unsqueeze->inputs[0];
  const model_value *wide = expand->outputs[0];
  const int64_t heads = known_size(source, HEAD_AXIS);
  const int64_t size = known_size(source, -1);
  const int64_t repeats = known_size(wide, 2);
  const bool is_apart = known_size(unsqueeze->outputs[0], 2) == 1 &&
                        known_size(unsqueeze->outputs[0], HEAD_AXIS) == heads;
  const bool stretches = wide->rank == CACHE_RANK + 1 && known_size(wide, HEAD_AXIS) == heads &&
                         known_size(wide, -1) == size;
  const bool joins = value->rank == CACHE_RANK && heads > 0 && repeats > 0 &&
                     known_size(value, HEAD_AXIS) / heads == repeats &&
                     known_size(value, HEAD_AXIS) % heads == 0 && size > 0 &&
                     known_size(value, -1) == size;
  return is_apart && stretches && joins ? source : NULL;
}

model_value *unrepeated(model_value *value) {
  model_value *plain = unconverted(value);
  model_value *source = plain ? repeated_heads(plain) : NULL;
  model_value *present = unconverted(source ? source : plain);
  if (!present || !(present->mark & IS_PRESENT) ||
      !node_is_any(present->producer, " Concat TensorScatter ")) {
    return NULL;
  }
  mark_path(value, present, IS_PRESENT);
  return present;
}

static bool swaps_last_two(const model_node *node, int64_t rank) {
  const tn_attr *perm = node_is(node, "Transpose") ? node_attr(node, "perm", TN_ATTR_INTS) : NULL;
  if (!perm || perm->count != rank || !node_input(node, 0)) {
    return false;
  }
  for (int64_t axis = 0; axis < rank; axis++) {
    if (perm->ints[axis] != (axis < rank - 2 ? axis : 2 * rank - 3 - axis)) {
      return false;
    }
  }
  return true;
}

// Dynamo joins the batch and the heads for the transposition.
static model_value *untransposed(model_value *value) {
  if (swaps_last_two(value->producer, CACHE_RANK)) {
    return value->producer->inputs[0];
  }
  const model_value *joined =
      node_is(value->producer, "Reshape") ? node_input(value->producer, 0) : NULL;
  if (!joined || !swaps_last_two(joined->producer, CACHE_RANK - 1)) {
    return NULL;
  }
  const model_value *rows = joined->producer->inputs[0];
  model_value *source = node_is(rows->producer, "Reshape") ? node_input(rows->producer, 0) : NULL;
  const int64_t size = known_size(source, -1);
  const bool fits = size > 0 && value->rank == CACHE_RANK && known_size(rows, -1) == size &&
                    known_size(value, 2) == size &&
                    known_size(value, HEAD_AXIS) == known_size(source, HEAD_AXIS);
  return fits ? source : NULL;
}

static bool is_number(model *m, model_value *value, double *out_number) {
  return match_number(m, unconverted(value), &(model_value){.rank = CACHE_RANK}, out_number);
}

// Takes any factors of one element off a value.
static model_value *unscaled(model *m, model_value *value, scores *found) {
  for (int depth = 0; depth < DEEPEST; depth++) {
    value = unconverted(value);
    const model_node *node = match_op(value, node_is(value->producer, "Div") ? "Div" : "Mul", 2);
    double number = 0;
    if (!node || node->inputs[1]->count != 1 || node->inputs[1]->rank > CACHE_RANK ||
        found->factor_count == MOST_FACTORS) {
      break;
    }
    if (is_number(m, node->inputs[1], &number) && number != 0) {
      found->scale *= node_is(node, "Div") ? 1 / number : number;
    } else {
      found->factors[found->factor_count++] = node;
    }
    value = node->inputs[0];
  }
  return value;
}

static bool match_product(model *m, model_value *value, scores *found) {
  found->scale = 1;
  found->factor_count = 0;
  const model_node *product = match_op(unscaled(m, value, found), "MatMul", 2);
  if (!product) {
    return false;
  }
  model_value *transposed = unscaled(m, product->inputs[1], found);
  model_value *source = untransposed(transposed);
  found->keys = source ? unrepeated(unscaled(m, source, found)) : NULL;
  found->query = unscaled(m, product->inputs[0], found);
  if (!found->keys || found->query->rank != CACHE_RANK) {
    return false;
  }
  transposed->mark |= IS_PRESENT | IS_TRANSPOSED;
  return true;
}

static bool match_scores(model *m, model_value *value, scores *found);

static bool match_term(model *m, const model_node *node, uint32_t of_scores, uint32_t of_mask,
                       scores *found) {
  if (found->term_count == MOST_TERMS) {
    return false;
  }
  found->terms[found->term_count] = node;
  found->masks[found->term_count++] = node->inputs[of_mask];
  if (match_scores(m, node->inputs[of_scores], found)) {
    return true;
  }
  found->term_count--;
  return false;
}

static bool match_scores(model *m, model_value *value, scores *found) {
  value = unconverted(value);
  const model_node *sum = match_op(value, "Add", 2);
  const model_node *choice = match_op(value, "Where", 3);
  double fill = 0;
  if (sum) {
    return match_term(m, sum, 0, 1, found) || match_term(m, sum, 1, 0, found);
  }
  if (choice) {
    return is_number(m, choice->inputs[2], &fill) && fill <= LEAST_MASKING &&
           match_term(m, choice, 1, 0, found);
  }
  return match_product(m, value, found);
}

// PyTorch turns the NaN of a query that sees no key into zeros, as the op does.
static const model_node *match_softmax(model *m, model_value *value) {
  value = unconverted(value);
  const model_node *guard = match_op(value, "Where", 3);
  const model_node *test = guard ? match_op(guard->inputs[0], "IsNaN", 1) : NULL;
  double zero = 1;
  if (test && unconverted(test->inputs[0]) == unconverted(guard->inputs[2]) &&
      is_number(m, guard->inputs[1], &zero) && zero == 0) {
    value = unconverted(guard->inputs[2]);
  }
  return match_axis(value->producer, "Softmax", CACHE_RANK - 1, CACHE_RANK) &&
                 node_input(value->producer, 0)
             ? value->producer
             : NULL;
}

static model_value *as_type(model *m, const model_node *parent, model_value *value,
                            tn_dtype dtype) {
  return value && value->dtype == dtype ? value : model_cast(m, parent, value, dtype);
}

// Its facts say whether all the heads share it.
static model_value *described(model *m, model_value *value) {
  if (value && value->producer && value->rank == UNKNOWN && !m->arena->failed) {
    infer_facts(value->producer);
    infer_sizes(m, value->producer);
  }
  return value;
}

static model_value *mask_of(model *m, const model_node *parent, const scores *found) {
  model_value *sum = NULL;
  for (uint32_t i = 0; i < found->term_count; i++) {
    model_value *term = found->masks[i];
    if (node_is(found->terms[i], "Where")) {
      model_value *fill =
          described(m, model_cast(m, parent, found->terms[i]->inputs[2], TN_FLOAT32));
      term = described(m, model_add(m, parent, "Where",
                                    OF(term, model_scalar(m, TN_FLOAT32, &(float){0}), fill)));
    }
    if (sum) {
      term = described(m, model_add(m, parent, "Add",
                                    OF(described(m, as_type(m, parent, sum, TN_FLOAT32)),
                                       described(m, as_type(m, parent, term, TN_FLOAT32)))));
    }
    sum = term;
  }
  return sum;
}

static void fuse(model *m, model_node *node) {
  const model_node *softmax =
      match_node(node, "MatMul", 2) ? match_softmax(m, node->inputs[0]) : NULL;
  model_value *values = softmax ? unrepeated(node->inputs[1]) : NULL;
  const tn_dtype result_type = values ? node->inputs[1]->dtype : 0;
  scores found = {0};
  if (!result_type || !match_scores(m, softmax->inputs[0], &found)) {
    return;
  }
  const tn_dtype dtype = found.keys->dtype;
  model_value *query = as_type(m, node, found.query, dtype);
  for (uint32_t i = 0; i < found.factor_count; i++) {
    query = model_add(m, node, found.factors[i]->op,
                      OF(query, as_type(m, node, found.factors[i]->inputs[1], dtype)));
  }
  model_value *inputs[] = {query, found.keys, values, mask_of(m, node, &found)};
  model_node *attention = node;
  if (result_type == dtype) {
    model_replace(m, node, "Attention", inputs, COUNT(inputs));
  } else {
    model_value *y = model_add(m, node, "Attention", inputs, COUNT(inputs));
    model_replace(m, node, "Cast", OF(y));
    node_set_attr(m, node, (tn_attr)TN_INT_ATTR("to", type_to_onnx(result_type)));
    attention = y ? y->producer : node;
  }
  node_set_attr(m, attention, (tn_attr)TN_FLOAT_ATTR("scale", found.scale));
}

tn_status fuse_attentions(cache *c) {
  const size_t count = c->m->graph->node_count;
  for (size_t i = 0; i < count; i++) {
    fuse(c->m, c->m->graph->nodes[i]);
    TN_TRY(model_status(c->m));
  }
  return TN_OK;
}
