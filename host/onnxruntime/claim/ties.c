// Keeps together the nodes that a border between them would change or slow.
#include "claim/claim.h"

#include <files/types.h>

#define DEQUANTIZE " DequantizeLinear com.microsoft.DequantizeLinear "
#define QUANTIZE " QuantizeLinear com.microsoft.QuantizeLinear "

// Both runtimes keep such a value in float32 between two nodes. At a border it would be rounded.
static bool is_kept_wide(const struct value *value, const struct node *reader) {
  return value->dtype == TN_FLOAT16 && value->is_computed &&
         !node_is_any(value->producer, " If Loop Scan ") &&
         !node_is_any(reader, " If Loop Scan Shape Size ");
}

// Why `node`, which is the value's producer or its reader, follows the other one.
static const char *tie_of(const struct value *value, const struct node *reader,
                          const struct node *node) {
  if (is_kept_wide(value, reader)) {
    return "a float16 value between it and a node that was left would be rounded at the border";
  }
  if (type_is_4_bit(value->dtype)) {
    return "it shares a 4-bit value with a node that was left";
  }
  if (node_is_any(node, node == reader ? QUANTIZE : DEQUANTIZE)) {
    return "ONNX Runtime fuses it with a node that was left";
  }
  return NULL;
}

// True if it left one.
static bool settle(const struct node *reader, const struct value *value, struct node *node) {
  const char *tie = node->reason || node->is_plugins ? NULL : tie_of(value, reader, node);
  leave(node, tie);
  return tie != NULL;
}

static bool settle_inputs(struct node *node) {
  bool has_left = false;
  for (size_t i = 0; i < node->input_count; i++) {
    const struct value *value = node->inputs[i];
    if (value && value->producer && (node->reason || value->producer->reason)) {
      has_left = settle(node, value, node->reason ? value->producer : node) || has_left;
    }
  }
  return has_left;
}

void leave_tied(struct model *model) {
  for (bool has_left = true; has_left;) {
    has_left = false;
    EACH_NODE(node, model) {
      has_left = settle_inputs(node) || has_left;
    }
    for (size_t i = model->node_count; i-- > 0;) {
      has_left = settle_inputs(&model->nodes[i]) || has_left;
    }
  }
}
