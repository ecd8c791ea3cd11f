// Turns a generated case into tensors and a prepared call or a graph, and runs it.
#include "judge/runner.h"

// Read as a float it is NaN, so a result that depends on a guard is wrong.
enum { INPUT_GUARD = 0xff };

void results_free(results *r) {
  for (uint32_t i = 0; i < r->count; i++) {
    array_free(&r->arrays[i]);
  }
  r->count = 0;
}

bool results_agree(const results *got, const results *wanted, tolerance allowed, int poison,
                   check_message *why) {
  for (uint32_t i = 0; i < wanted->count; i++) {
    check_message detail = {{0}};
    if (i >= got->count ||
        !arrays_agree(&got->arrays[i], &wanted->arrays[i], allowed, poison, &detail)) {
      if (why) {
        message_add(why,
                    i < wanted->output_count ? "output %u: %s" : "input %u, after the write: %s",
                    wanted->ports[i], detail.chars);
      }
      return false;
    }
  }
  return true;
}

static tn_tensor *tensor_of(const runner *r, int value) {
  if (value == ABSENT) {
    return NULL;
  }
  return (r->original && r->c->values[value].constant ? r->original : r)->values[value].view;
}

static void make_attrs(const runner *r, const case_node *node, tn_attr *attrs, tn_view *tensor) {
  for (uint32_t i = 0; i < node->attr_count; i++) {
    const case_attr *a = &node->attrs[i];
    attrs[i] = (tn_attr){.size = sizeof(tn_attr),
                         .type = a->type,
                         .name = a->name,
                         .i = a->ints[0],
                         .f = a->f,
                         .s = a->s,
                         .ints = a->ints,
                         .floats = a->floats,
                         .count = a->count};
    if (a->type == TN_ATTR_TENSOR) {
      const case_array *values = &r->c->values[a->ints[0]].array;
      *tensor = (tn_view){.size = sizeof *tensor,
                          .dtype = values->dtype,
                          .rank = values->shape.rank,
                          .shape = values->shape.sizes,
                          .data = values->data};
      attrs[i].tensor = tensor;
    }
  }
}

static tn_status add_nodes(runner *r, tn_value_id *ids) {
  for (const case_node *node = r->c->nodes; node < r->c->nodes + r->c->node_count; node++) {
    tn_value_id inputs[MAX_PORTS] = {0};
    for (uint32_t i = 0; i < node->input_count; i++) {
      inputs[i] = node->inputs[i] == ABSENT ? TN_NO_VALUE : ids[node->inputs[i]];
    }
    tn_attr attrs[MAX_ATTRS];
    tn_view tensor;
    make_attrs(r, node, attrs, &tensor);
    check_message name = {{0}};
    message_add(&name, "%%%d", node->first_output);
    TN_TRY(tn_graph_add_node(r->graph, node->op, name.chars, inputs, node->input_count, attrs,
                             node->attr_count, &ids[node->first_output], node->output_count));
  }
  return TN_OK;
}

static tn_status build_graph(runner *r) {
  tn_value_id ids[MAX_VALUES] = {0};
  check_message name = {{0}};
  const tn_graph_port port = {.size = sizeof port, .name = name.chars, .rank = TN_ANY_RANK};
  TN_TRY(tn_graph_create(r->runtime, &r->graph));
  for (uint32_t i = 0; i < r->c->value_count; i++) {
    name.chars[0] = '\0';
    message_add(&name, "input%u", i);
    if (r->c->values[i].constant) {
      TN_TRY(tn_graph_add_constant(r->graph, r->values[i].view, &ids[i]));
    } else if (r->c->values[i].array.data) {
      TN_TRY(tn_graph_add_input(r->graph, &port, &ids[i]));
    }
  }
  TN_TRY(add_nodes(r, ids));
  for (uint32_t i = 0; i < r->c->output_count; i++) {
    name.chars[0] = '\0';
    message_add(&name, "output%u", i);
    TN_TRY(tn_graph_add_output(r->graph, &port, ids[r->c->outputs[i]]));
  }
  return TN_OK;
}

static tn_status place_values(runner *r) {
  for (uint32_t i = 0; i < r->c->value_count; i++) {
    const case_value *value = &r->c->values[i];
    if (!value->array.data || (value->constant && r->original)) {
      continue;
    }
    TN_TRY(guarded_create(r->context, &value->array, value->layout, r->c->style == STYLE_MIXED,
                          &r->values[i]));
    TN_TRY(guarded_fill(&r->values[i], &value->array, INPUT_GUARD));
    if (value->constant) {
      TN_TRY(tn_tensor_freeze(r->values[i].base));
    } else if (r->as_graph) {
      r->inputs[r->input_count++] = r->values[i].view;
    }
  }
  if (!r->as_graph) {
    for (; r->input_count < r->c->nodes[0].input_count; r->input_count++) {
      r->inputs[r->input_count] = tensor_of(r, r->c->nodes[0].inputs[r->input_count]);
    }
  }
  return TN_OK;
}

static tn_status build_pieces(runner *r) {
  const case_node *node = r->c->nodes;
  tn_attr attrs[MAX_ATTRS];
  tn_view tensor;
  make_attrs(r, node, attrs, &tensor);
  const uint32_t slots = r->input_count;
  if (!r->graph) {
    TN_TRY(tn_graph_from_decomposition(r->context, node->op, r->inputs, slots, attrs,
                                       node->attr_count, node->output_count, &r->graph));
  }
  r->input_count = 0;
  for (uint32_t i = 0; i < slots; i++) {
    r->inputs[r->input_count] = r->inputs[i];
    r->input_count += r->inputs[i] != NULL;
  }
  return TN_OK;
}

tn_status runner_open(runner *r) {
  TN_TRY(tn_context_create(r->runtime, &r->context));
  TN_TRY(tn_context_set_backend(r->context, r->backend));
  TN_TRY(tn_context_set_threads(r->context, r->threads));
  // What a claim hook leaves of a graph has to run somewhere.
  TN_TRY(tn_context_set_fallback(r->context, r->as_graph));
  TN_TRY(place_values(r));
  if (r->original) {
    r->graph = r->original->graph;
    r->prepared = r->original->prepared;
  }
  if (r->as_pieces) {
    return build_pieces(r);
  }
  return r->as_graph && !r->graph ? build_graph(r) : TN_OK;
}

void runner_close(runner *r) {
  if (!r->original) {
    tn_prepared_release(r->prepared);
    tn_graph_release(r->graph);
  }
  for (uint32_t i = 0; i < MAX_VALUES; i++) {
    guarded_release(&r->values[i]);
  }
  for (uint32_t i = 0; i < MAX_PORTS; i++) {
    guarded_release(&r->outputs[i]);
  }
  tn_context_release(r->context);
}

tn_status runner_explain(runner *r, tn_list **out_list) {
  if (r->as_graph) {
    return tn_graph_explain(r->context, r->graph, r->inputs, r->input_count, out_list);
  }
  const case_node *node = r->c->nodes;
  tn_attr attrs[MAX_ATTRS];
  tn_view tensor;
  make_attrs(r, node, attrs, &tensor);
  return tn_call_explain(r->context, node->op, r->inputs, r->input_count, attrs, node->attr_count,
                         node->output_count, out_list);
}

tn_status runner_refill(runner *r) {
  for (uint32_t i = 0; i < r->c->value_count; i++) {
    if (r->values[i].base && !r->c->values[i].constant) {
      TN_TRY(guarded_fill(&r->values[i], &r->c->values[i].array, INPUT_GUARD));
    }
  }
  return TN_OK;
}

tn_status runner_poison_outputs(runner *r, const results *like, uint8_t poison) {
  if (r->c->dynamic) {
    return TN_OK;
  }
  for (uint32_t i = 0; i < like->output_count; i++) {
    if (!r->outputs[i].base) {
      TN_TRY(guarded_create(r->context, &like->arrays[i], DENSE, r->c->style == STYLE_MIXED,
                            &r->outputs[i]));
    }
    TN_TRY(guarded_fill(&r->outputs[i], NULL, poison));
  }
  return TN_OK;
}

static tn_status prepare(runner *r) {
  const case_node *node = r->c->nodes;
  const tn_op *op = NULL;
  tn_attr attrs[MAX_ATTRS];
  tn_view tensor;
  make_attrs(r, node, attrs, &tensor);
  TN_TRY(tn_op_find(r->runtime, node->op, &op));
  return tn_prepared_create(r->context, op, r->inputs, r->input_count, attrs, node->attr_count,
                            node->output_count, &r->prepared);
}

static const guarded_tensor *written_at(const runner *r, uint32_t port) {
  const int value = r->c->nodes->inputs[port];
  return value != ABSENT && r->c->values[value].written ? &r->values[value] : NULL;
}

// So that each run starts from the same values.
static tn_status restore_written(const runner *r) {
  for (uint32_t port = 0; port < r->c->nodes->input_count; port++) {
    const guarded_tensor *p = written_at(r, port);
    if (p) {
      TN_TRY(tn_tensor_write(p->base, p->image, p->bytes));
    }
  }
  return TN_OK;
}

static tn_status add_result(results *out, tn_tensor *tensor, uint32_t port) {
  out->ports[out->count] = port;
  return array_read(tensor, &out->arrays[out->count++]);
}

static tn_status read_written(const runner *r, results *out) {
  for (uint32_t port = 0; port < r->c->nodes->input_count; port++) {
    const guarded_tensor *p = written_at(r, port);
    if (p) {
      TN_TRY(add_result(out, p->view, port));
    }
  }
  return TN_OK;
}

static tn_status run_into(runner *r, tn_tensor *first, results *out) {
  TN_TRY(restore_written(r));
  if (!r->graph && !r->prepared) {
    TN_TRY(prepare(r));
  }
  tn_tensor *given[MAX_PORTS];
  tn_tensor *slots[MAX_PORTS];
  for (uint32_t i = 0; i < MAX_PORTS; i++) {
    slots[i] = given[i] = i == 0 ? first : r->outputs[i].view;
  }
  const uint32_t count = r->c->output_count;
  if (r->graph) {
    TN_TRY(tn_graph_run(r->context, r->graph, r->inputs, r->input_count, slots, count));
  } else {
    TN_TRY(tn_prepared_run(r->context, r->prepared, r->inputs, slots));
  }
  tn_status status = TN_OK;
  results_free(out);
  out->output_count = count;
  for (uint32_t i = 0; i < count; i++) {
    if (status == TN_OK) {
      status = add_result(out, slots[i], i);
    }
    if (!given[i]) {
      tn_tensor_release(slots[i]);
    }
  }
  return status == TN_OK ? read_written(r, out) : status;
}

tn_status runner_run(runner *r, results *out) {
  return run_into(r, r->outputs[0].view, out);
}

tn_status runner_run_in_place(runner *r, results *out) {
  return run_into(r, r->inputs[0], out);
}

tn_status runner_run_once(runner r, results *out) {
  tn_status status = runner_open(&r);
  status = status == TN_OK ? runner_run(&r, out) : status;
  runner_close(&r);
  return status;
}
