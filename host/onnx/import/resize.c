// The adapters for Resize and for its ancestor, Upsample.
#include "import/passes.h"

// Before opset 11 there was one way to map coordinates, and the scales came second.
static void set_scales(model *m, model_node *node, model_value *scales, const char *rounding) {
  node_set_input(m, node, 2, scales);
  node_set_input(m, node, 1, NULL);
  node_set_attr(m, node, (tn_attr)TN_STRING_ATTR("coordinate_transformation_mode", "asymmetric"));
  node_set_attr(m, node, (tn_attr)TN_STRING_ATTR("nearest_mode", rounding));
}

static tn_status check_old_form(const model_node *node) {
  if (node->input_count != 2) {
    return invalid("it needs an input and its scales");
  }
  for (uint32_t i = 0; i < node->attr_count; i++) {
    if (strcmp(node->attrs[i].name, "mode") != 0) {
      return invalid("it has the unknown attribute '%s'", node->attrs[i].name);
    }
  }
  return TN_OK;
}

tn_status adapt_upsample(model *m, model_node *node) {
  if (node->opset < 9 && node->input_count == 1 && node_attr(node, "scales", TN_ATTR_FLOATS)) {
    const tn_attr attr = node_take_attr(node, "scales", TN_ATTR_FLOATS);
    float *scales = ARENA_NEW(m->arena, float, attr.count);
    TN_TRY(model_status(m));
    for (int64_t i = 0; i < attr.count; i++) {
      scales[i] = (float)attr.floats[i];
    }
    node_set_input(m, node, 1, model_list(m, TN_FLOAT32, scales, attr.count));
    TN_TRY(model_status(m));
  }
  TN_TRY(check_old_form(node));
  node->op = "Resize";
  set_scales(m, node, node->inputs[1], "floor");
  return TN_OK;
}

// Its nearest neighbour was the one above along an axis that shrinks, and else the one below.
tn_status adapt_resize_10(model *m, model_node *node) {
  TN_TRY(check_old_form(node));
  model_value *scales = node->inputs[1];
  int64_t count = 0;
  const float *known = value_peek(m, scales, TN_FLOAT32, &count);
  bool may_shrink = !known;
  for (int64_t i = 0; i < count && !may_shrink; i++) {
    may_shrink = known[i] < 1;
  }
  const tn_attr *mode = node_attr(node, "mode", TN_ATTR_STRING);
  if (may_shrink && (!mode || strcmp(mode->s, "nearest") == 0)) {
    model_value *one = model_scalar(m, TN_FLOAT32, &(float){1});
    model_value *shrinking = model_add(m, node, "Min", OF(scales, one));
    scales = model_add(m, node, "Max", OF(scales, one));
    node->inputs[0] = model_add(m, node, "Resize", OF(node->inputs[0]));
    TN_TRY(model_status(m));
    set_scales(m, node->inputs[0]->producer, shrinking, "ceil");
  }
  set_scales(m, node, scales, "floor");
  return TN_OK;
}

tn_status adapt_resize(model *m, model_node *node) {
  (void)m;
  // Until opset 13, an empty tensor stood for an absent input, and exporters still write that.
  for (uint32_t i = 1; i < node->input_count; i++) {
    if (value_is_constant(node->inputs[i]) && node->inputs[i]->count == 0) {
      node->inputs[i] = NULL;
    }
  }
  return TN_OK;
}
