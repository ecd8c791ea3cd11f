// Copies a graph's nodes, or some of them, into an excerpt.
#include "cut.h"

#include "strides.h"

#include <string.h>

static void cover(size_t *count, tn_value_id value) {
  if (value >= 0 && (size_t)value >= *count) {
    *count = (size_t)value + 1;
  }
}

static size_t count_values(const struct source_graph *source) {
  size_t count = 0;
  for (uint32_t i = 0; i < tn_graph_input_count(source->graph); i++) {
    cover(&count, tn_graph_input_value(source->graph, i));
  }
  for (uint32_t i = 0; i < tn_graph_output_count(source->graph); i++) {
    cover(&count, tn_graph_output_value(source->graph, i));
  }
  for (size_t i = 0; i < tn_list_count(source->nodes); i++) {
    const tn_graph_node *node = source_node(source, i); // its inputs come before its outputs
    cover(&count, node->first_output + (tn_value_id)node->output_count - 1);
  }
  return count;
}

static void spread_constants(struct source_graph *source) {
  for (size_t i = 0; i < tn_list_count(source->nodes); i++) {
    const tn_graph_node *node = source_node(source, i);
    bool is_constant = node->input_count != 0;
    for (uint32_t slot = 0; slot < node->input_count; slot++) {
      is_constant &= node->inputs[slot] < 0 || source->is_constant[node->inputs[slot]];
    }
    memset(source->is_constant + node->first_output, is_constant, node->output_count);
  }
}

tn_status source_graph_open(struct source_graph *source, tn_runtime *runtime, const tn_graph *graph,
                            tn_tensor *const *inputs) {
  *source = (struct source_graph){
      .runtime = runtime, .graph = graph, .arena = arena_make(tn_runtime_platform(runtime))};
  TN_TRY(tn_graph_list_nodes(graph, &source->nodes));
  source->value_count = count_values(source);
  source->is_constant = ARENA_NEW(&source->arena, bool, source->value_count);
  source->values = ARENA_NEW(&source->arena, tn_tensor *, source->value_count);
  TN_TRY(arena_status(&source->arena));
  for (size_t i = 0; i < source->value_count; i++) {
    source->values[i] = tn_graph_constant(graph, (tn_value_id)i);
    source->is_constant[i] = source->values[i] != NULL;
  }
  for (uint32_t i = 0; i < tn_graph_input_count(graph); i++) {
    const tn_value_id value = tn_graph_input_value(graph, i);
    const bool is_given = inputs && inputs[i];
    source->values[value] = is_given ? inputs[i] : tn_graph_input(graph, i)->preset;
    source->is_constant[value] = !is_given && source->values[value];
  }
  spread_constants(source);
  return TN_OK;
}

void source_graph_close(struct source_graph *source) {
  tn_list_release(source->nodes);
  arena_free(&source->arena);
  *source = (struct source_graph){0};
}

tn_value_id *new_value_map(struct arena *arena, size_t value_count) {
  tn_value_id *map = ARENA_NEW(arena, tn_value_id, value_count);
  return map ? memset(map, 0xff, value_count * sizeof *map) : NULL;
}

static bool is_foreign(const struct excerpt *excerpt, const struct source_graph *source) {
  return tn_context_runtime(excerpt->context) != source->runtime;
}

static tn_status add_known(struct excerpt *excerpt, const struct source_graph *source,
                           tn_value_id value, tn_value_id *out_value) {
  tn_tensor *tensor = source->values[value];
  if (source->shifts_inputs && !source->is_constant[value]) {
    return excerpt_add_shifted(excerpt, tensor, out_value);
  }
  if (is_foreign(excerpt, source)) {
    TN_TRY(tensor_duplicate(excerpt->context, tensor, &tensor));
  }
  return excerpt_add_tensor(excerpt, tensor, source->is_constant[value], out_value);
}

static tn_status map_value(struct excerpt *excerpt, const struct source_graph *source,
                           tn_value_id *map, tn_value_id value, tn_value_id *out_value) {
  if (value >= 0 && map[value] < 0 && source->values[value]) {
    TN_TRY(add_known(excerpt, source, value, &map[value]));
  }
  *out_value = value >= 0 ? map[value] : TN_NO_VALUE;
  return TN_OK;
}

static tn_status fill_body(struct excerpt *copy, const struct source_graph *body) {
  tn_value_id *map = new_value_map(&copy->arena, body->value_count);
  TN_TRY(arena_status(&copy->arena));
  for (uint32_t i = 0; i < tn_graph_input_count(body->graph); i++) {
    tn_graph_port port = *tn_graph_input(body->graph, i);
    port.preset = NULL; // a body is always given its inputs
    TN_TRY(tn_graph_add_input(copy->graph, &port, &map[tn_graph_input_value(body->graph, i)]));
  }
  TN_TRY(excerpt_add_nodes(copy, body, NULL, map));
  for (uint32_t i = 0; i < tn_graph_output_count(body->graph); i++) {
    tn_value_id value = TN_NO_VALUE;
    TN_TRY(map_value(copy, body, map, tn_graph_output_value(body->graph, i), &value));
    TN_TRY(tn_graph_add_output(copy->graph, tn_graph_output(body->graph, i), value));
  }
  return TN_OK;
}

// Makes `*inout_body` a graph of the excerpt's runtime, which `copy` may then hold.
static tn_status adopt_body(const struct excerpt *excerpt, const struct source_graph *source,
                            tn_graph **inout_body, struct excerpt *copy) {
  if (!*inout_body || !is_foreign(excerpt, source)) {
    return TN_OK;
  }
  TN_TRY(excerpt_open(copy, excerpt->context));
  struct source_graph body;
  tn_status status =
      source_graph_open(&body, tn_context_runtime(excerpt->context), *inout_body, NULL);
  body.runtime = source->runtime;
  if (status == TN_OK) {
    status = fill_body(copy, &body);
  }
  source_graph_close(&body);
  *inout_body = copy->graph;
  return status;
}

static tn_status add_control(struct excerpt *excerpt, const struct source_graph *source,
                             const tn_graph_node *node, const tn_value_id *inputs,
                             tn_value_id *outputs) {
  tn_control control = *node->control;
  struct excerpt body = {0};
  struct excerpt else_body = {0};
  tn_status status = adopt_body(excerpt, source, &control.body, &body);
  if (status == TN_OK) {
    status = adopt_body(excerpt, source, &control.else_body, &else_body);
  }
  if (status == TN_OK) {
    status = tn_graph_add_control(excerpt->graph, &control, node->name, inputs, node->input_count,
                                  outputs, node->output_count);
  }
  excerpt_close(&else_body);
  excerpt_close(&body);
  return status;
}

static tn_status add_node(struct excerpt *excerpt, const struct source_graph *source,
                          const tn_graph_node *node, tn_value_id *map) {
  tn_value_id *inputs = ARENA_NEW(&excerpt->arena, tn_value_id, node->input_count);
  TN_TRY(arena_status(&excerpt->arena));
  for (uint32_t i = 0; i < node->input_count; i++) {
    TN_TRY(map_value(excerpt, source, map, node->inputs[i], &inputs[i]));
  }
  if (node->control) {
    return add_control(excerpt, source, node, inputs, map + node->first_output);
  }
  return tn_graph_add_node(excerpt->graph, node->op, node->name, inputs, node->input_count,
                           node->attrs, node->attr_count, map + node->first_output,
                           node->output_count);
}

tn_status excerpt_add_nodes(struct excerpt *excerpt, const struct source_graph *source,
                            const bool *keeps, tn_value_id *map) {
  for (size_t i = 0; i < tn_list_count(source->nodes); i++) {
    if (!keeps || keeps[i]) {
      TN_TRY(add_node(excerpt, source, source_node(source, i), map));
    }
  }
  return TN_OK;
}

tn_status excerpt_add_cut(struct excerpt *excerpt, const struct source_graph *source,
                          const bool *keeps, const bool *is_output) {
  tn_value_id *map = new_value_map(&excerpt->arena, source->value_count);
  TN_TRY(arena_status(&excerpt->arena));
  TN_TRY(excerpt_add_nodes(excerpt, source, keeps, map));
  for (size_t i = 0; i < source->value_count; i++) {
    if (is_output[i]) {
      tn_value_id value = TN_NO_VALUE;
      TN_TRY(map_value(excerpt, source, map, (tn_value_id)i, &value));
      TN_TRY(excerpt_add_output(excerpt, value));
    }
  }
  return TN_OK;
}
