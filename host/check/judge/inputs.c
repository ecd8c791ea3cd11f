// Copies a model's inputs and initialisers before a run, and compares them after it.
#include "judge/inputs.h"

#include "judge/direct.h"
#include <stdlib.h>

typedef struct kept_input {
  struct kept_input *next;
  tn_tensor *tensor;
  case_array before;
  check_message name;
} kept_input;

// Zero for an op that nobody defines, whose case is skipped anyway.
static uint32_t flags_of(const session *s, const char *op, uint32_t input, uint32_t *out_of_op) {
  tn_list *ops = NULL;
  *out_of_op = 0;
  if (tn_list_ops(s->runtime, op, &ops) != TN_OK) {
    return 0;
  }
  const tn_op_def *schema = ((const tn_op_info *)tn_list_at(ops, 0))->schema;
  uint32_t flags = 0;
  if (schema->input_count > 0) {
    const uint32_t port = input < schema->input_count ? input : schema->input_count - 1;
    flags = TN_ARRAY_AT(tn_port, schema->inputs, port)->flags;
  }
  *out_of_op = schema->flags;
  tn_list_release(ops);
  return flags;
}

// Whether a node has the value, or a view of it, at a port that writes.
static bool is_written(const session *s, const tn_list *nodes, tn_value_id value) {
  for (size_t n = 0; n < tn_list_count(nodes); n++) {
    const tn_graph_node *node = tn_list_at(nodes, n);
    for (uint32_t i = 0; i < node->input_count; i++) {
      uint32_t of_op = 0;
      if (node->control || node->inputs[i] != value) {
        continue;
      }
      if (flags_of(s, node->op, i, &of_op) & TN_PORT_WRITE) {
        return true;
      }
      const uint32_t views = i == 0 && of_op & TN_OP_VIEW ? node->output_count : 0;
      for (uint32_t view = 0; view < views; view++) {
        if (is_written(s, nodes, node->first_output + (tn_value_id)view)) {
          return true;
        }
      }
    }
  }
  return false;
}

static tn_status keep(kept_inputs *kept, tn_tensor *tensor, const check_message *name) {
  kept_input **end = &kept->first;
  for (; *end; end = &(*end)->next) {
    if ((*end)->tensor == tensor) {
      return TN_OK;
    }
  }
  *end = worker_alloc(sizeof **end);
  (*end)->tensor = tensor;
  (*end)->name = *name;
  return array_read(tensor, &(*end)->before);
}

static tn_status keep_constants(kept_inputs *kept, const tn_graph *graph);

static tn_status keep_constants_of(kept_inputs *kept, const tn_graph *graph,
                                   const tn_graph_node *node) {
  for (uint32_t i = 0; i < node->input_count; i++) {
    tn_tensor *constant = tn_graph_constant(graph, node->inputs[i]);
    if (constant) {
      check_message name = {{0}};
      message_add(&name, "the initialiser that is input %u of %s", i, node->op);
      if (node->name && node->name[0]) {
        message_add(&name, " '%s'", node->name);
      }
      TN_TRY(keep(kept, constant, &name));
    }
  }
  if (!node->control) {
    return TN_OK;
  }
  TN_TRY(keep_constants(kept, node->control->body));
  return node->control->else_body ? keep_constants(kept, node->control->else_body) : TN_OK;
}

static tn_status keep_constants(kept_inputs *kept, const tn_graph *graph) {
  tn_list *nodes = NULL;
  tn_status status = tn_graph_list_nodes(graph, &nodes);
  for (size_t n = 0; status == TN_OK && n < tn_list_count(nodes); n++) {
    status = keep_constants_of(kept, graph, tn_list_at(nodes, n));
  }
  tn_list_release(nodes);
  return status;
}

tn_status inputs_keep(const session *s, const tn_graph *graph, tn_tensor *const *inputs,
                      kept_inputs *out) {
  *out = (kept_inputs){0};
  tn_list *nodes = NULL;
  tn_status status = tn_graph_list_nodes(graph, &nodes);
  for (uint32_t i = 0; status == TN_OK && i < tn_graph_input_count(graph); i++) {
    const tn_graph_port *port = tn_graph_input(graph, i);
    tn_tensor *tensor = inputs[i] ? inputs[i] : port->preset;
    if (tensor && !is_written(s, nodes, tn_graph_input_value(graph, i))) {
      check_message name = {{0}};
      message_add(&name, "its %s '%s'", inputs[i] ? "input" : "initialiser", port->name);
      status = keep(out, tensor, &name);
    }
  }
  tn_list_release(nodes);
  return status == TN_OK ? keep_constants(out, graph) : status;
}

static bool is_same(session *s, const kept_input *input, const case_array *now) {
  const size_t bytes = array_bytes(now);
  if (memcmp(now->data, input->before.data, bytes) == 0) {
    return true;
  }
  size_t first = 0;
  while (now->data[first] == input->before.data[first]) {
    first++;
  }
  return verdict_fail(s, "a kernel changed byte %zu of %s, which it may only read", first,
                      input->name.chars);
}

static bool is_unchanged(session *s, const group *g, tn_context *context, const kept_input *input) {
  case_array now = {0};
  bool same = succeeds(s, array_read(input->tensor, &now)) && is_same(s, input, &now);
  if (same && g->on_device && tn_tensor_describe(input->tensor)->flags & TN_VIEW_DENSE) {
    same = succeeds(s, device_read(s, context, g->backend, input->tensor, now.data)) &&
           is_same(s, input, &now);
  }
  array_free(&now);
  return same;
}

bool inputs_are_unchanged(session *s, const group *g, tn_context *context,
                          const kept_inputs *kept) {
  set_stage(s, "reading the inputs back");
  for (const kept_input *input = kept->first; input; input = input->next) {
    if (!is_unchanged(s, g, context, input)) {
      return false;
    }
  }
  return true;
}

void inputs_release(kept_inputs *kept) {
  while (kept->first) {
    kept_input *input = kept->first;
    kept->first = input->next;
    array_free(&input->before);
    free(input);
  }
}
