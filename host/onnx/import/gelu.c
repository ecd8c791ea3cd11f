// Rewrites these as Gelu, however their products are grouped:
//   0.5 * x * (1 + erf(x / sqrt(2)))
//   0.5 * x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)))
#include "import/match.h"
#include "import/passes.h"

#include <math.h>

enum { MAX_FACTOR_DEPTH = 3 };

// A product of a number, a power of `base`, and a power of `gate`.
typedef struct product {
  const model_value *base;
  const model_value *gate;
  double number;
  double base_power;
  int gate_power;
  tn_dtype dtype;
} product;

// Multiplies `found` by the value, if that is made of those factors alone.
static bool gather_factors(model *m, model_value *value, product *found, int depth) {
  double number = 0;
  if (value == found->base || value == found->gate) {
    found->base_power += value == found->base;
    found->gate_power += value == found->gate;
    return true;
  }
  if (match_number(m, value, found->base, &number)) {
    found->number *= number;
    found->dtype = value->dtype;
    return true;
  }
  const model_node *node = value->producer;
  if (depth == MAX_FACTOR_DEPTH) {
    return false;
  }
  if (match_node(node, "Mul", 2)) {
    return gather_factors(m, node->inputs[0], found, depth + 1) &&
           gather_factors(m, node->inputs[1], found, depth + 1);
  }
  if (match_node(node, "Div", 2) && match_number(m, node->inputs[1], found->base, &number) &&
      number != 0) {
    found->number /= number;
    found->dtype = node->inputs[1]->dtype;
    return gather_factors(m, node->inputs[0], found, depth + 1);
  }
  if (match_node(node, "Pow", 2) && node->inputs[0] == found->base &&
      match_number(m, node->inputs[1], found->base, &number) && number == 3) {
    found->base_power += number;
    return true;
  }
  return false;
}

// Whether the value is number * base^power, times the gate if that is not null.
static bool is_product(model *m, model_value *value, double number, const model_value *base,
                       double power, const model_value *gate) {
  product found = {.base = base, .gate = gate, .number = 1};
  return gather_factors(m, value, &found, 0) && found.base_power == power &&
         found.gate_power == (gate != NULL) && is_close(found.number, number, found.dtype);
}

static bool is_mul_or_div(const model_node *node) {
  return match_node(node, "Mul", 2) || match_node(node, "Div", 2);
}

// The x of a value that is number * x, or null.
static model_value *unscaled(model *m, model_value *value, double number) {
  const model_node *node = value->producer;
  if (!is_mul_or_div(node)) {
    return NULL;
  }
  for (int i = 0; i < 2; i++) {
    if (node->inputs[i]->producer || node->inputs[i]->is_input) {
      return is_product(m, value, number, node->inputs[i], 1, NULL) ? node->inputs[i] : NULL;
    }
  }
  return NULL;
}

static model_value *match_erf(model *m, const model_value *value) {
  const model_node *node = match_op(value, "Erf", 1);
  return node ? unscaled(m, node->inputs[0], M_SQRT1_2) : NULL;
}

static model_value *match_tanh(model *m, const model_value *value) {
  const model_node *node = match_op(value, "Tanh", 1);
  const model_node *add =
      node ? match_op(unscaled(m, node->inputs[0], sqrt(M_2_PI)), "Add", 2) : NULL;
  if (!add) {
    return NULL;
  }
  for (int i = 0; i < 2; i++) {
    if (is_product(m, add->inputs[1 - i], 0.044715, add->inputs[i], 3, NULL)) {
      return add->inputs[i];
    }
  }
  return NULL;
}

// Tries one value as the factor in parentheses.
static bool rewrite_with_gate(model *m, model_node *node, const model_value *gate) {
  static const struct {
    model_value *(*match)(model *m, const model_value *value);
    const char *approximate;
  } forms[] = {{match_erf, "none"}, {match_tanh, "tanh"}};
  const model_node *add = match_op(gate, "Add", 2);
  if (!add) {
    return false;
  }
  for (size_t i = 0; i < 2 * COUNT(forms); i++) {
    model_value *x = forms[i / 2].match(m, add->inputs[i % 2]);
    double one = 0;
    if (x && match_number(m, add->inputs[1 - i % 2], x, &one) && one == 1 &&
        is_product(m, node->outputs[0], 0.5, x, 1, gate) && is_unwritten_until(x, node)) {
      rewrite_as(m, node, "Gelu", OF(x));
      node_set_attr(m, node, (tn_attr)TN_STRING_ATTR("approximate", forms[i / 2].approximate));
      return true;
    }
  }
  return false;
}

bool rewrite_gelu(model *m, model_node *node) {
  if (!is_mul_or_div(node)) {
    return false;
  }
  for (int i = 0; i < 2; i++) {
    const model_node *inner = match_op(node->inputs[i], "Mul", 2);
    if (rewrite_with_gate(m, node, node->inputs[i]) ||
        (inner && (rewrite_with_gate(m, node, inner->inputs[0]) ||
                   rewrite_with_gate(m, node, inner->inputs[1])))) {
      return true;
    }
  }
  return false;
}
