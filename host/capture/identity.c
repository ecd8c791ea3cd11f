// Tells the steps that are worth a case of their own from those that only repeat one.
#include "identity.h"

#include "excerpt.h"

#include <string.h>

enum { SMALL_CONSTANT = TN_MAX_RANK * 2 };

// FNV-1a.
static void mix(uint64_t *hash, const void *data, size_t size) {
  for (size_t i = 0; i < size; i++) {
    *hash = (*hash ^ ((const uint8_t *)data)[i]) * 0x100000001b3U;
  }
}

static void mix_number(uint64_t *hash, int64_t number) {
  mix(hash, &number, sizeof number);
}

// Returns what follows the text.
static const char *mix_text(uint64_t *hash, const char *text) {
  mix(hash, text, strlen(text) + 1);
  return text + strlen(text) + 1;
}

static void mix_attr(uint64_t *hash, const tn_attr *attr) {
  const char *text = attr->s;
  (void)mix_text(hash, attr->name);
  switch (attr->type) {
  case TN_ATTR_INT:
    mix_number(hash, attr->i);
    break;
  case TN_ATTR_FLOAT:
    mix(hash, &attr->f, sizeof attr->f);
    break;
  case TN_ATTR_INTS:
    mix(hash, attr->ints, (size_t)attr->count * sizeof *attr->ints);
    break;
  case TN_ATTR_FLOATS:
    mix(hash, attr->floats, (size_t)attr->count * sizeof *attr->floats);
    break;
  case TN_ATTR_TENSOR:
    mix_number(hash, attr->tensor->dtype);
    mix(hash, attr->tensor->data, (size_t)attr->tensor->count * TN_DTYPE_SIZE(attr->tensor->dtype));
    break;
  default:
    for (int64_t i = attr->type == TN_ATTR_STRING ? 1 : attr->count; i > 0; i--) {
      text = mix_text(hash, text);
    }
  }
}

static tn_status mix_nodes(uint64_t *hash, const tn_graph *graph) {
  tn_list *nodes = NULL;
  TN_TRY(tn_graph_list_nodes(graph, &nodes));
  for (size_t i = 0; i < tn_list_count(nodes); i++) {
    const tn_graph_node *node = tn_list_at(nodes, i);
    (void)mix_text(hash, node->op);
    mix(hash, node->inputs, node->input_count * sizeof *node->inputs);
    mix_number(hash, node->output_count);
    for (uint32_t k = 0; k < node->attr_count; k++) {
      mix_attr(hash, TN_ARRAY_AT(tn_attr, node->attrs, k));
    }
  }
  tn_list_release(nodes);
  for (uint32_t i = 0; i < tn_graph_output_count(graph); i++) {
    mix_number(hash, tn_graph_output_value(graph, i));
  }
  return TN_OK;
}

// A list of floats is a bias, and as much a weight as any.
static bool is_setting(const tn_view *view) {
  return view->count == 1 || (view->count <= SMALL_CONSTANT && view->dtype == TN_INT64);
}

static tn_status mix_input(uint64_t *hash, tn_tensor *tensor, uint32_t flags) {
  const tn_view *view = tn_tensor_describe(tensor);
  mix_number(hash, flags & TN_STEP_INPUT_CONSTANT);
  for (uint32_t axis = 0; axis < view->rank; axis++) {
    mix_number(hash, view->shape[axis] > 1 ? view->strides[axis] : 0);
  }
  uint8_t values[SMALL_CONSTANT * sizeof(int64_t)];
  if ((flags & TN_STEP_INPUT_CONSTANT) && is_setting(view) &&
      tensor_bytes(tensor) <= sizeof values) {
    TN_TRY(tn_tensor_read(tensor, values, tensor_bytes(tensor)));
    mix(hash, values, tensor_bytes(tensor));
  }
  return TN_OK;
}

tn_status step_identity(const tn_observation *step, const tn_graph *graph, uint64_t *out_identity) {
  uint64_t hash = 0xcbf29ce484222325U;
  (void)mix_text(&hash, step->backend);
  (void)mix_text(&hash, step->plugin);
  (void)mix_text(&hash, step->kernel);
  TN_TRY(mix_nodes(&hash, graph));
  for (uint32_t i = 0; i < step->input_count; i++) {
    const tn_graph_port *port = tn_graph_input(graph, i);
    mix_number(&hash, port->dtype);
    mix_number(&hash, port->rank);
    mix(&hash, port->shape, port->rank > 0 ? (size_t)port->rank * sizeof *port->shape : 0);
    if (step->inputs[i]) {
      TN_TRY(mix_input(&hash, step->inputs[i], step->input_flags[i]));
    }
  }
  *out_identity = hash | 1;
  return TN_OK;
}
