// Rewrites (x - mean) / sqrt(variance + epsilon) * scale + bias as LayerNormalization, and the same
// without the mean and the bias as RMSNormalization.
#include "import/match.h"
#include "import/passes.h"

enum { FLOAT16_ONE = 0x3c00 };

typedef struct layer_norm {
  bool is_centred;
  model_value *x;
  model_value *scale; // null if there is none, as is the bias
  model_value *bias;
  int64_t axis_count; // the last ones of x
  double epsilon;
  tn_dtype dtype;
} layer_norm;

// If the value is a mean over the last axes, with the axes kept, their number; else 0.
static int64_t mean_axis_count(model *m, const model_value *value) {
  const model_node *node = value->producer;
  if (!node_is(node, "ReduceMean") || node->input_count != 2 || !node->inputs[0] ||
      node->output_count != 1) {
    return 0;
  }
  const uint32_t harmless =
      (node_int(node, "keepdims", 0) == 1) + (node_int(node, "noop_with_empty_axes", 1) == 0);
  int64_t count = 0;
  const int64_t *axes = value_peek(m, node->inputs[1], TN_INT64, &count);
  if (!axes || count > TN_MAX_RANK || node->attr_count != harmless) {
    return 0;
  }
  const int64_t rank = node->inputs[0]->rank;
  uint32_t seen = 0;
  for (int64_t i = 0; i < count; i++) {
    const int64_t from_end = axes[i] >= 0 && rank != UNKNOWN ? axes[i] - rank : axes[i];
    if (from_end >= 0 || from_end < -count) {
      return 0;
    }
    seen |= 1U << (-from_end - 1);
  }
  return seen == (1U << count) - 1 ? count : 0;
}

// Matches x - mean(x), or just x. Once `found` has an x, it must be the same again.
static bool match_centred(model *m, model_value *value, layer_norm *found) {
  if (!found->is_centred) {
    found->x = found->x ? found->x : value;
    return found->x == value;
  }
  const model_node *sub = match_op(value, "Sub", 2);
  const int64_t axis_count = sub ? mean_axis_count(m, sub->inputs[1]) : 0;
  if (axis_count == 0 || sub->inputs[1]->producer->inputs[0] != sub->inputs[0] ||
      (found->x && (found->x != sub->inputs[0] || found->axis_count != axis_count))) {
    return false;
  }
  found->x = sub->inputs[0];
  found->axis_count = axis_count;
  return true;
}

static bool match_variance(model *m, const model_value *value, layer_norm *found) {
  const int64_t axis_count = mean_axis_count(m, value);
  if (axis_count == 0 || (found->is_centred && axis_count != found->axis_count)) {
    return false;
  }
  found->axis_count = axis_count;
  const model_value *squares = value->producer->inputs[0];
  const model_node *mul = match_op(squares, "Mul", 2);
  if (mul) {
    return match_centred(m, mul->inputs[0], found) && match_centred(m, mul->inputs[1], found);
  }
  const model_node *power = match_op(squares, "Pow", 2);
  double exponent = 0;
  return power && match_number(m, power->inputs[1], found->x, &exponent) && exponent == 2 &&
         match_centred(m, power->inputs[0], found);
}

static bool match_deviation(model *m, const model_value *value, layer_norm *found) {
  const model_node *root = match_op(value, "Sqrt", 1);
  const model_node *add = root ? match_op(root->inputs[0], "Add", 2) : NULL;
  if (!add) {
    return false;
  }
  for (int i = 0; i < 2; i++) {
    if (match_number(m, add->inputs[i], found->x, &found->epsilon) &&
        match_variance(m, add->inputs[1 - i], found)) {
      found->dtype = add->inputs[i]->dtype;
      return true;
    }
  }
  return false;
}

// What the value is 1 over, or null.
static const model_value *match_inverse(model *m, const model_value *value, const model_value *x) {
  const model_node *reciprocal = match_op(value, "Reciprocal", 1);
  const model_node *div = match_op(value, "Div", 2);
  double one = 0;
  if (div && match_number(m, div->inputs[0], x, &one) && one == 1) {
    return div->inputs[1];
  }
  return reciprocal ? reciprocal->inputs[0] : NULL;
}

static bool match_normalised(model *m, const model_node *node, layer_norm *found) {
  *found = (layer_norm){.is_centred = found->is_centred};
  if (match_node(node, "Div", 2)) {
    return match_centred(m, node->inputs[0], found) && match_deviation(m, node->inputs[1], found);
  }
  if (!match_node(node, "Mul", 2)) {
    return false;
  }
  for (int i = 0; i < 2; i++) {
    const model_value *divisor = match_inverse(m, node->inputs[i], node->inputs[1 - i]);
    if (divisor) {
      return match_centred(m, node->inputs[1 - i], found) && match_deviation(m, divisor, found);
    }
  }
  return false;
}

typedef bool (*matcher)(model *m, const model_node *node, layer_norm *found);

// Matches `op` of what `inner` matches and of a weight over the normalised axes, which it returns.
static model_value *match_weighted(model *m, const model_node *node, const char *op, matcher inner,
                                   layer_norm *found) {
  if (!match_node(node, op, 2)) {
    return NULL;
  }
  for (int i = 0; i < 2; i++) {
    model_value *weight = node->inputs[i];
    const model_value *other = node->inputs[1 - i];
    if (value_has_data(weight) && other->uses == 1 && inner(m, other->producer, found) &&
        weight->rank == found->axis_count) {
      return weight;
    }
  }
  return NULL;
}

static bool match_scaled(model *m, const model_node *node, layer_norm *found) {
  model_value *scale = match_weighted(m, node, "Mul", match_normalised, found);
  found->scale = scale;
  return scale != NULL;
}

static bool match_shifted(model *m, const model_node *node, layer_norm *found) {
  model_value *bias = match_weighted(m, node, "Add", match_scaled, found);
  found->bias = bias;
  return bias != NULL;
}

// The op needs a scale. Planning folds this one, so backends see a constant of the usual shape.
static model_value *unit_scale(model *m, const model_node *node, const layer_norm *found) {
  model_value *shape = with_attr(m, model_add(m, node, "Shape", OF(found->x)),
                                 (tn_attr)TN_INT_ATTR("start", -found->axis_count));
  model_value *one = found->dtype == TN_FLOAT16
                         ? model_scalar(m, TN_FLOAT16, &(uint16_t){FLOAT16_ONE})
                         : model_scalar(m, TN_FLOAT32, &(float){1});
  return model_add(m, node, "Expand", OF(one, shape));
}

static void set_attributes(model *m, model_node *node, const layer_norm *found) {
  node_set_attr(m, node, (tn_attr)TN_INT_ATTR("axis", -found->axis_count));
  node_set_attr(m, node, (tn_attr)TN_FLOAT_ATTR("epsilon", found->epsilon));
}

bool rewrite_layer_norm(model *m, model_node *node) {
  layer_norm found = {.is_centred = true};
  if (!match_shifted(m, node, &found) && !match_scaled(m, node, &found) &&
      !match_normalised(m, node, &found)) {
    return false;
  }
  if (!is_unwritten_until(found.x, node)) {
    return false;
  }
  model_value *inputs[] = {found.x, found.scale ? found.scale : unit_scale(m, node, &found),
                           found.bias};
  rewrite_as(m, node, "LayerNormalization", inputs, found.bias ? 3 : 2);
  set_attributes(m, node, &found);
  return true;
}

// The op itself converts to the type of its scale.
static bool match_converted(model *m, const model_node *node, layer_norm *found) {
  const bool converts = node_is(node, "Cast") && node_input(node, 0) && node->inputs[0]->uses == 1;
  return match_normalised(m, converts ? node->inputs[0]->producer : node, found);
}

// The op's scale cannot widen x, so it must be known to fit.
static bool scale_fits(const layer_norm *found) {
  bool fits = found->scale->dtype == TN_FLOAT32 || found->scale->dtype == TN_FLOAT16;
  for (int64_t axis = -found->axis_count; axis < 0; axis++) {
    fits = fits && known_size(found->x, axis) > 1;
  }
  return fits;
}

bool rewrite_rms_norm(model *m, model_node *node) {
  layer_norm found = {0};
  model_value *scale = match_weighted(m, node, "Mul", match_converted, &found);
  found.scale = scale;
  if (!(scale && scale_fits(&found)) && !match_normalised(m, node, &found)) {
    return false;
  }
  if (!is_in_force(m, "RMSNormalization") || !is_unwritten_until(found.x, node)) {
    return false;
  }
  rewrite_as(m, node, "RMSNormalization",
             OF(found.x, found.scale ? found.scale : unit_scale(m, node, &found)));
  set_attributes(m, node, &found);
  return true;
}
