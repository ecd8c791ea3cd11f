// Tidies what converters write and ONNX Runtime takes, though an op's schema does not.
#include "import/passes.h"

tn_status drop_empty_auto_pad(model *m, model_node *node) {
  (void)m;
  const tn_attr *auto_pad = node_attr(node, "auto_pad", TN_ATTR_STRING);
  if (auto_pad && !*auto_pad->s) {
    node_take_attr(node, "auto_pad", TN_ATTR_STRING);
  }
  return TN_OK;
}

// Converters write `pads` beside `auto_pad`, and ONNX Runtime's pooling then ignores `pads`.
tn_status adapt_pooling(model *m, model_node *node) {
  TN_TRY(drop_empty_auto_pad(m, node));
  const tn_attr *auto_pad = node_attr(node, "auto_pad", TN_ATTR_STRING);
  if (auto_pad && strcmp(auto_pad->s, "NOTSET") != 0) {
    node_take_attr(node, "pads", TN_ATTR_INTS);
  }
  return TN_OK;
}

static bool is_among(int64_t number, const int64_t *list, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (list[i] == number) {
      return true;
    }
  }
  return false;
}

// These axes are a set: one that is named twice counts once.
tn_status drop_repeated_axes(model *m, model_node *node) {
  int64_t count = 0;
  const int64_t *axes = value_peek(m, node_input(node, 1), TN_INT64, &count);
  if (!axes) {
    return TN_OK;
  }
  const int64_t rank = node->inputs[0]->rank;
  int64_t *distinct = ARENA_NEW(m->arena, int64_t, count);
  TN_TRY(model_status(m));
  size_t kept = 0;
  for (int64_t i = 0; i < count; i++) {
    const int64_t axis = axes[i] < 0 && axes[i] >= -rank ? axes[i] + rank : axes[i];
    if (!is_among(axis, distinct, kept)) {
      distinct[kept++] = axis;
    }
  }
  if (kept < (size_t)count) {
    node->inputs[1] = model_ints(m, distinct, kept);
  }
  return TN_OK;
}
