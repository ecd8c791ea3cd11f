// What the rewrites share: recognising small expressions, and replacing them.
#include "import/match.h"

#include <math.h>

const model_node *match_node(const model_node *node, const char *op, uint32_t input_count) {
  if (!node_is(node, op) || node->input_count != input_count || node->output_count != 1 ||
      node->attr_count != 0) {
    return NULL;
  }
  for (uint32_t i = 0; i < input_count; i++) {
    if (!node->inputs[i]) {
      return NULL;
    }
  }
  return node;
}

const model_node *match_op(const model_value *value, const char *op, uint32_t input_count) {
  return value ? match_node(value->producer, op, input_count) : NULL;
}

static double from_half(uint16_t bits) {
  const int exponent = bits >> 10 & 0x1f;
  const int fraction = bits & 0x3ff;
  if (exponent == 0x1f) {
    return NAN;
  }
  const double size = exponent == 0 ? ldexp(fraction, -24) : ldexp(fraction + 0x400, exponent - 25);
  return bits >> 15 ? -size : size;
}

bool match_number(model *m, model_value *value, const model_value *operand, double *out_number) {
  if (value->count != 1 || (value->rank > 0 && value->rank > operand->rank)) {
    return false;
  }
  int64_t count = 0;
  const float *single = value_peek(m, value, TN_FLOAT32, &count);
  const uint16_t *half = value_peek(m, value, TN_FLOAT16, &count);
  if (single || half) {
    *out_number = single ? *single : from_half(*half);
  }
  return single || half;
}

bool is_close(double number, double wanted, tn_dtype dtype) {
  return fabs(number - wanted) <= (dtype == TN_FLOAT16 ? 1e-3 : 1e-5) * fabs(wanted);
}

model_value *looking_through(model_value *value, const char *ops) {
  while (value && node_is_any(value->producer, ops) && node_input(value->producer, 0) &&
         value->producer->outputs[0] == value) {
    value = value->producer->inputs[0];
  }
  return value;
}

bool match_axis(const model_node *node, const char *op, int64_t axis, int64_t rank) {
  if (!node_is(node, op)) {
    return false;
  }
  const int64_t given = node_int(node, "axis", node_is(node, "Softmax") ? -1 : 0);
  return given == axis || given == axis - rank;
}

#define MATCHED_OPS                                                                                \
  " Add Sub Mul Div Pow Neg Sqrt Reciprocal Erf Tanh ReduceMean Cast Concat Slice "

// What lies deeper than a matched expression stays, though nothing may read it.
static void drop_use(model_value *value, int depth) {
  enum { DEEPEST = 24 };
  if (!value || !value->producer) {
    return;
  }
  assert(value->uses > 0);
  if (--value->uses > 0 || depth == DEEPEST || !node_is_any(value->producer, MATCHED_OPS) ||
      value->producer->output_count != 1) {
    return;
  }
  value->producer->is_dead = true;
  for (uint32_t i = 0; i < value->producer->input_count; i++) {
    drop_use(value->producer->inputs[i], depth + 1);
  }
}

void rewrite_as(model *m, model_node *node, const char *op, model_value *const *inputs,
                size_t input_count) {
  if (m->arena->failed) { // some input may be missing
    return;
  }
  for (size_t i = 0; i < input_count; i++) {
    inputs[i]->uses++;
  }
  for (uint32_t i = 0; i < node->input_count; i++) {
    drop_use(node->inputs[i], 0);
  }
  model_replace(m, node, op, inputs, input_count);
}
