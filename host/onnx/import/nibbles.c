// Makes a graph right for Tenon's 4-bit tensors, whose elements are pairs along the last axis.
//
// Cast and DequantizeLinear are told the length of a row, unless it is known to be even. An op that
// only moves or measures values works on them as bytes. Any other is refused, so the type of every
// 4-bit value that a standard op makes is known.
#include "files/notes.h"
#include "files/types.h"
#include "import/passes.h"

static const char moving_ops[] =
    " Concat Expand Flatten Gather GatherElements Pad Reshape Shape Size Slice "
    "Split Squeeze TensorScatter Tile Transpose Unsqueeze ";

enum { GATHER_BLOCKS_LENGTH_SLOT = 4 };

static bool is_4_bit(const model_value *value) {
  return value && type_is_4_bit(value->dtype);
}

static bool has_4_bit(model_value *const *values, uint32_t count) {
  for (uint32_t i = 0; i < count; i++) {
    if (is_4_bit(values[i])) {
      return true;
    }
  }
  return false;
}

static tn_dtype byte_type(tn_dtype dtype) {
  return dtype == TN_INT4X2 ? TN_INT8 : TN_UINT8;
}

// Null if none is needed. The product makes it 1 for a scalar.
static model_value *length_of(model *m, const model_node *node, const model_value *packed) {
  if (!packed->unpacked) {
    return packed->row_length % 2 != 0 ? model_scalar(m, TN_INT64, &packed->row_length) : NULL;
  }
  model_value *last = with_attr(m, model_add(m, node, "Shape", OF(packed->unpacked)),
                                (tn_attr)TN_INT_ATTR("start", -1));
  return with_attr(m, model_add(m, node, "ReduceProd", OF(last)),
                   (tn_attr)TN_INT_ATTR("keepdims", 0));
}

static void give_length(model *m, model_node *node, uint32_t slot) {
  model_value *length = is_4_bit(node->inputs[0]) ? length_of(m, node, node->inputs[0]) : NULL;
  if (length) {
    node_set_input(m, node, slot, length);
  }
}

// For a node whose output has the shape of its first input.
static void hand_on_length(const model_node *node) {
  model_value *input = node->inputs[0];
  node->outputs[0]->unpacked = is_4_bit(input) ? input->unpacked : input;
  node->outputs[0]->row_length = input->row_length;
}

static tn_status work_on_bytes(model *m, model_node *node) {
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (is_4_bit(node->inputs[i])) {
      node->inputs[i] = model_cast(m, node, node->inputs[i], byte_type(node->inputs[i]->dtype));
      TN_TRY(model_status(m));
      give_length(m, node->inputs[i]->producer, CAST_LENGTH_SLOT);
    }
  }
  for (uint32_t i = 0; i < node->output_count; i++) {
    model_value *packed = node->outputs[i];
    if (!is_4_bit(packed)) {
      continue;
    }
    model_value *bytes = model_new_value(m, "");
    const model_value *result = model_cast(m, node, bytes, packed->dtype);
    TN_TRY(model_status(m));
    bytes->producer = node;
    node->outputs[i] = bytes;
    packed->producer = result->producer;
    packed->producer->outputs[0] = packed;
    packed->unpacked = bytes;
  }
  return TN_OK;
}

static tn_status fill_with_bytes(model *m, model_node *node) {
  const tn_view *given = node_attr(node, "value", TN_ATTR_TENSOR)->tensor;
  if (given->count != 1) {
    return invalid("its 'value' must have one element");
  }
  const int bits = *(const uint8_t *)given->data & 15;
  const int8_t number = (int8_t)(given->dtype == TN_INT4X2 && bits > 7 ? bits - 16 : bits);
  tn_view *view = arena_copy(m->arena, given, 1, sizeof *given);
  void *data = arena_copy(m->arena, &number, 1, sizeof number);
  TN_TRY(model_status(m));
  view->dtype = byte_type(given->dtype);
  view->data = data;
  node_set_attr(
      m, node,
      (tn_attr){.size = sizeof(tn_attr), .type = TN_ATTR_TENSOR, .name = "value", .tensor = view});
  return work_on_bytes(m, node);
}

static bool only_moves(const model *m, const model_node *node) {
  return node_is_any(node, moving_ops) && !is_taken_over(m, node);
}

static bool lists_type(const tn_dtype *types, tn_dtype dtype) {
  if (!types) {
    return false;
  }
  while (*types && *types != dtype) {
    types++;
  }
  return *types != 0;
}

static bool names_type(const tn_port *port, tn_dtype dtype) {
  for (uint32_t i = 0; i < port->addition_count; i++) {
    if (lists_type(TN_ARRAY_AT(tn_addition, port->additions, i)->types, dtype)) {
      return true;
    }
  }
  return lists_type(port->types, dtype);
}

// A plugin's own op knows of pairs if its ports name such types. One that takes any may not.
static bool takes_pairs(const model *m, const model_node *node) {
  const tn_op_def *schema = node->control ? NULL : map_get(&m->schemas, node->op);
  if (!schema || schema->input_count == 0) {
    return false;
  }
  for (uint32_t i = 0; i < node->input_count; i++) {
    const uint32_t port = i < schema->input_count ? i : schema->input_count - 1;
    if (is_4_bit(node->inputs[i]) &&
        !names_type(TN_ARRAY_AT(tn_port, schema->inputs, port), node->inputs[i]->dtype)) {
      return false;
    }
  }
  return true;
}

static tn_status lower_node(model *m, model_node *node) {
  const bool is_whole = node_input(node, 0) && node->output_count == 1;
  const bool is_standard = is_whole && !is_taken_over(m, node);
  if (is_standard && node_is_any(node, " DequantizeLinear com.microsoft.DequantizeLinear ")) {
    give_length(m, node, DEQUANTIZE_LENGTH_SLOT);
  } else if (is_standard && node_is(node, "com.microsoft.GatherBlockQuantized")) {
    give_length(m, node, GATHER_BLOCKS_LENGTH_SLOT);
  } else if (is_whole && node_is(node, "Cast")) {
    give_length(m, node, CAST_LENGTH_SLOT);
    hand_on_length(node);
  } else if (is_standard &&
             node_is_any(node, " QuantizeLinear com.microsoft.QuantizeLinear Identity ")) {
    hand_on_length(node);
  } else if (is_whole && node_is(node, "ConstantOfShape") && is_4_bit(node->outputs[0])) {
    return fill_with_bytes(m, node);
  } else if (only_moves(m, node)) {
    return work_on_bytes(m, node);
  } else if (!takes_pairs(m, node)) {
    refuse(m, arena_format(m->arena, "4-bit values in %.200s", node->op), node->name);
  }
  return TN_OK;
}

static void count_pairs(model *m, tn_graph_port *port) {
  int64_t *shape = port->rank > 0 ? ARENA_NEW(m->arena, int64_t, port->rank) : NULL;
  if (shape) {
    type_stored_shape(port->dtype, (size_t)port->rank, port->shape, shape);
    port->shape = shape;
  }
}

// The nodes that Tenon wrote have all the lengths that they need.
static bool is_verbatim(const model_graph *graph) {
  for (size_t i = 0; i < graph->node_count; i++) {
    if (!graph->nodes[i]->is_verbatim) {
      return false;
    }
  }
  return !graph->owner || graph->owner->is_verbatim;
}

// A tensor of pairs does not say whether its rows are odd, so the model must.
static void lower_input(model *m, model_port *input, bool needs_length) {
  tn_graph_port *port = &input->port;
  const bool is_open =
      port->rank == TN_ANY_RANK || (port->rank > 0 && port->shape[port->rank - 1] < 0);
  if (is_open && needs_length) {
    refuse(m, "a 4-bit input whose last size is not fixed", port->name);
  }
  input->value->row_length = port->rank > 0 ? port->shape[port->rank - 1] : 0;
  count_pairs(m, port);
}

static void lower_ports(model *m) {
  const model_graph *graph = m->graph;
  const bool needs_lengths = !is_verbatim(graph);
  for (size_t i = 0; i < graph->input_count; i++) {
    if (!graph->owner && is_4_bit(graph->inputs[i].value)) {
      lower_input(m, &graph->inputs[i], needs_lengths);
    }
  }
  for (size_t i = 0; i < graph->output_count; i++) {
    if (graph->owner && needs_lengths && is_4_bit(graph->outputs[i].value)) {
      refuse(m, arena_format(m->arena, "4-bit values in %s", graph->owner->op), graph->owner->name);
    } else if (type_is_4_bit(graph->outputs[i].port.dtype)) {
      count_pairs(m, &graph->outputs[i].port);
    }
  }
}

tn_status lower_4_bit_values(model *m) {
  lower_ports(m);
  const size_t count = m->graph->node_count;
  for (size_t i = 0; i < count; i++) {
    model_node *node = m->graph->nodes[i];
    if (!node->is_verbatim && (has_4_bit(node->inputs, node->input_count) ||
                               has_4_bit(node->outputs, node->output_count))) {
      TN_TRY(node_blame(node, lower_node(m, node)));
    }
    TN_TRY(model_status(m));
  }
  return model_status(m);
}
