// Carries what is known of values into the bodies of a control node, and out of them again.
#include "import/passes.h"

static void copy_facts(model_value *inner, const model_value *outer) {
  inner->dtype = outer->dtype;
  inner->rank = outer->rank;
  inner->count = outer->count;
  inner->sizes = outer->sizes;
  inner->entries = outer->entries;
  inner->row_length = outer->row_length;
}

// A constant is no capture: the body has it as one of its own, which shares the tensor.
static tn_status settle_captures(model_node *node) {
  model_control *control = node->control;
  model_value **outer = node->inputs + node_own_count(node);
  uint32_t kept = 0;
  for (uint32_t i = 0; i < control->def.capture_count; i++) {
    model_value *inner = control->captures[i];
    if (outer[i]->sequence) {
      continue; // the body has its items instead
    }
    if (value_is_constant(outer[i])) {
      inner->is_input = false;
      TN_TRY(value_define(inner, outer[i]));
      continue;
    }
    copy_facts(inner, outer[i]);
    outer[kept] = outer[i];
    control->captures[kept++] = inner;
  }
  node->input_count -= control->def.capture_count - kept;
  control->def.capture_count = kept;
  return TN_OK;
}

static uint32_t carried_count(const model_node *node) {
  const tn_control *def = &node->control->def;
  return node_own_count(node) - (def->kind == TN_CONTROL_LOOP ? 2 : def->scanned_count);
}

// Exporters declare the shapes of one turn, which the next may not have. So only the types count,
// and whether a loop's number and condition are scalars or lists of one.
static void describe_inputs(const model_node *node, model_graph *body) {
  static const int64_t one = 1;
  const bool is_loop = node->control->def.kind == TN_CONTROL_LOOP;
  for (uint32_t i = 0; i < body->input_count; i++) {
    tn_graph_port *port = &body->inputs[i].port;
    model_value *value = body->inputs[i].value;
    const model_value *given = node->inputs[i];
    const bool is_list = port->rank == 1;
    *port = (tn_graph_port){
        .size = sizeof *port, .name = port->name, .dtype = port->dtype, .rank = TN_ANY_RANK};
    *value = (model_value){.name = value->name,
                           .graph = body,
                           .is_input = true,
                           .id = TN_NO_VALUE,
                           .uses = value->uses,
                           .rank = UNKNOWN,
                           .count = UNKNOWN};
    if (is_loop && i < 2) {
      value->dtype = i == 0 ? TN_INT64 : TN_BOOL;
      value->rank = port->rank = is_list;
      value->count = 1;
      port->shape = &one;
      continue;
    }
    value->dtype = port->dtype = port->dtype ? port->dtype : given->dtype;
    if (!is_loop && i >= carried_count(node) && given->rank > 0) {
      value->rank = given->rank - 1;
    }
  }
}

static tn_dtype type_of(const model_port *output) {
  return output->value->dtype ? output->value->dtype : output->port.dtype;
}

static void describe_branches(const model_node *node) {
  for (uint32_t i = 0; i < node->output_count; i++) {
    const model_port *yes = &node->control->bodies[0]->outputs[i];
    const model_port *no = &node->control->bodies[1]->outputs[i];
    model_value *output = node->outputs[i];
    output->dtype = type_of(yes) ? type_of(yes) : type_of(no);
    output->rank = yes->value->rank == no->value->rank ? yes->value->rank : UNKNOWN;
    output->count = yes->value->count == no->value->count ? yes->value->count : UNKNOWN;
  }
}

static void describe_turns(const model_node *node) {
  const bool is_loop = node->control->def.kind == TN_CONTROL_LOOP;
  const model_graph *body = node->control->bodies[0];
  for (uint32_t i = 0; i < node->output_count; i++) {
    const model_port *result = &body->outputs[i + is_loop];
    node->outputs[i]->dtype = type_of(result);
    if (i >= carried_count(node)) {
      continue;
    }
    const uint32_t slot = is_loop ? i + 2 : i;
    if (body->inputs[slot].port.dtype) {
      node->outputs[i]->dtype = body->inputs[slot].port.dtype;
    }
    if (node->inputs[slot]->rank == result->value->rank) {
      node->outputs[i]->rank = result->value->rank;
    }
  }
}

tn_status adapt_bodies(model *m, model_node *node) {
  const model_control *control = node->control;
  model_graph *outer = m->graph;
  TN_TRY(capture_sequences(m, node));
  TN_TRY(settle_captures(node));
  for (uint32_t i = 0; i < control->body_count; i++) {
    describe_inputs(node, control->bodies[i]);
    m->graph = control->bodies[i];
    const tn_status status = adapt_nodes(m);
    m->graph = outer;
    TN_TRY(status);
  }
  TN_TRY(return_sequences(m, node));
  if (control->def.kind == TN_CONTROL_IF) {
    describe_branches(node);
  } else {
    describe_turns(node);
  }
  return TN_OK;
}
