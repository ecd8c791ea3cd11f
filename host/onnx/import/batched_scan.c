// Opset 8's Scan, all of whose tensors have a batch axis first, as a scan within a scan.
//
// The outer one goes along the batch, and carries nothing. If the items have lengths of their own,
// its body cuts each sequence to that length, and pads the results with zeros again.
#include "import/decode.h"

static model_port port_of(model_value *value) {
  return (model_port){.port = {.size = sizeof(tn_graph_port), .name = "", .rank = TN_ANY_RANK},
                      .value = value};
}

static model_value **new_values(model *m, size_t count) {
  model_value **values = ARENA_NEW(m->arena, model_value *, count);
  if (!values) {
    return NULL;
  }
  for (size_t i = 0; i < count; i++) {
    values[i] = model_new_value(m, "");
  }
  return values;
}

// Adds `inner` to the body that is being edited. It gets that body's inputs, and gives its outputs.
static tn_status connect(model *m, model_node *inner, bool has_length) {
  model_graph *body = m->graph;
  const uint32_t own_count = node_own_count(inner);
  model_value **given = inner->inputs;
  inner->inputs = new_values(m, inner->input_count);
  inner->outputs = new_values(m, inner->output_count);
  model_value *length = model_new_value(m, "");
  body->inputs = ARENA_NEW(m->arena, model_port, own_count + 1);
  body->outputs = ARENA_NEW(m->arena, model_port, inner->output_count);
  model_append(m, inner);
  TN_TRY(model_status(m));
  for (uint32_t i = 0; i < inner->input_count; i++) {
    inner->inputs[i]->name = given[i]->name;
    inner->inputs[i]->is_input = true;
  }
  for (uint32_t i = 0; i < own_count; i++) {
    body->inputs[body->input_count++] = port_of(inner->inputs[i]);
  }
  if (has_length) {
    length->is_input = true;
    body->inputs[body->input_count++] = port_of(length);
  }
  for (uint32_t i = 0; i < inner->output_count; i++) {
    inner->outputs[i]->producer = inner;
    body->outputs[body->output_count++] = port_of(inner->outputs[i]);
  }
  return TN_OK;
}

// The first of two parts. Unlike Slice, Split refuses a length that is out of range.
static model_value *cut(model *m, const model_node *parent, model_value *whole,
                        model_value *sizes) {
  model_value *first = model_add(m, parent, "Split", OF(whole, sizes));
  return model_outputs(m, first, 2) ? first : NULL;
}

static tn_status heed_length(model *m, model_node *inner) {
  model_graph *body = m->graph;
  const uint32_t own_count = node_own_count(inner);
  const uint32_t carried_count = own_count - inner->control->def.scanned_count;
  model_value *zero = model_ints(m, INTS(0));
  model_value *length = model_add(m, inner, "Unsqueeze", OF(body->inputs[own_count].value, zero));
  model_value *full = model_shape(m, inner, inner->inputs[carried_count], 0, 1);
  model_value *rest = model_add(m, inner, "Sub", OF(full, length));
  model_value *sizes = model_along(m, inner, "Concat", 0, OF(length, rest));
  model_value *pads = model_along(m, inner, "Concat", 0, OF(zero, rest));
  for (uint32_t i = carried_count; i < own_count; i++) {
    inner->inputs[i] = cut(m, inner, inner->inputs[i], sizes);
  }
  for (uint32_t i = carried_count; i < inner->output_count; i++) {
    body->outputs[i].value = model_add(m, inner, "Pad", OF(inner->outputs[i], pads, NULL, zero));
  }
  return model_status(m);
}

static tn_status fill_body(model *m, model_node *outer, model_node *inner, bool has_length) {
  TN_TRY(connect(m, inner, has_length));
  const uint32_t count = inner->control->def.capture_count;
  outer->control->captures =
      arena_copy(m->arena, inner->inputs + node_own_count(inner), count, sizeof *inner->inputs);
  return has_length ? heed_length(m, inner) : model_status(m);
}

// The lengths are scanned too, after the other tensors and before the captures.
static void insert_lengths(model *m, model_node *node, model_value *lengths) {
  const uint32_t own_count = node_own_count(node);
  model_value **inputs = ARENA_NEW(m->arena, model_value *, node->input_count + 1);
  if (!inputs) {
    return;
  }
  for (uint32_t i = 0; i < node->input_count; i++) {
    inputs[i + (i >= own_count)] = node->inputs[i];
  }
  inputs[own_count] = lengths;
  node->inputs = inputs;
  node->input_count++;
}

tn_status scan_each_item(model *m, model_node *node, model_value *lengths) {
  model_node *inner = arena_copy(m->arena, node, 1, sizeof *node);
  node->control = ARENA_NEW(m->arena, model_control, 1);
  TN_TRY(model_status(m));
  inner->control->bodies[0]->owner = inner;
  node->control->def = (tn_control){.size = sizeof(tn_control),
                                    .kind = TN_CONTROL_SCAN,
                                    .capture_count = inner->control->def.capture_count,
                                    .scanned_count = node_own_count(inner) + (lengths != NULL)};
  if (lengths) {
    insert_lengths(m, node, lengths);
  }
  model_graph *body = model_new_body(m, node);
  TN_TRY(model_status(m));
  m->graph = body;
  const tn_status status = fill_body(m, node, inner, lengths != NULL);
  m->graph = body->parent;
  return status;
}
