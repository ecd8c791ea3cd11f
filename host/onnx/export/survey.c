// Finds the values of a graph and its bodies, and what their ports and tensors say of them.
#include "export/saver.h"

#include <inttypes.h>

static saved_value *new_value(saver *s) {
  return arena_copy(s->arena, &(saved_value){.rank = TN_ANY_RANK}, 1, sizeof(saved_value));
}

static tn_status add_initialiser(saver *s, saved_value *value, tn_tensor *tensor) {
  s->initialisers =
      arena_grow(s->arena, s->initialisers, sizeof(saved_value *), s->initialiser_count,
                 s->initialiser_count + 1, &s->initialiser_capacity);
  TN_TRY(arena_status(s->arena));
  s->initialisers[s->initialiser_count++] = value;
  value->tensor = tensor;
  return TN_OK;
}

static tn_status find_constant(saver *s, tn_tensor *tensor, saved_value **out_value) {
  const tn_view *view = tn_tensor_describe(tensor);
  void *data = NULL;
  TN_TRY(tn_tensor_map(tensor, TN_ACCESS_READ, &data));
  const char *key = arena_format(s->arena, "%p %u", data, view->dtype);
  for (uint32_t i = 0; i < view->rank; i++) {
    key = arena_format(s->arena, "%s %" PRId64 ":%" PRId64, key, view->shape[i], view->strides[i]);
  }
  TN_TRY(arena_status(s->arena));
  *out_value = map_get(&s->constants, key);
  if (*out_value) {
    return TN_OK;
  }
  const saved_value constant = {.dtype = view->dtype,
                                .rank = (int32_t)view->rank,
                                .shape = view->shape,
                                .has_fixed_shape = true};
  *out_value = arena_copy(s->arena, &constant, 1, sizeof constant);
  TN_TRY(add_initialiser(s, *out_value, tensor));
  return map_put(s->arena, &s->constants, key, *out_value);
}

static tn_status note_read(saver *s, saved_graph *graph, tn_value_id id) {
  tn_tensor *constant = tn_graph_constant(graph->source, id);
  return constant && !graph->values[id] ? find_constant(s, constant, &graph->values[id]) : TN_OK;
}

static size_t reach(size_t count, tn_value_id id) {
  return id >= 0 && (size_t)id >= count ? (size_t)id + 1 : count;
}

static size_t count_values(const saved_graph *graph) {
  size_t count = 0;
  for (uint32_t i = 0; i < tn_graph_input_count(graph->source); i++) {
    count = reach(count, tn_graph_input_value(graph->source, i));
  }
  for (uint32_t i = 0; i < tn_graph_output_count(graph->source); i++) {
    count = reach(count, tn_graph_output_value(graph->source, i));
  }
  if (graph->node_count == 0) {
    return count;
  }
  const tn_graph_node *last = tn_list_at(graph->list, graph->node_count - 1);
  return reach(count, last->first_output + (tn_value_id)last->output_count - 1);
}

static tn_status describe_input(saver *s, const tn_graph_port *port, saved_value *value) {
  *value = (saved_value){.is_input = true,
                         .dtype = port->dtype,
                         .rank = port->rank,
                         .shape = port->shape,
                         .has_fixed_shape = port->rank != TN_ANY_RANK};
  for (int32_t i = 0; i < port->rank; i++) {
    value->has_fixed_shape &= port->shape[i] >= 0;
  }
  return port->preset ? add_initialiser(s, value, port->preset) : TN_OK;
}

static void drop_axis(saver *s, saved_value *value, int64_t axis) {
  axis += axis < 0 ? value->rank : 0;
  int64_t *shape = ARENA_NEW(s->arena, int64_t, TN_MAX_RANK);
  if (!shape || axis < 0 || axis >= value->rank) {
    value->rank = TN_ANY_RANK;
    return;
  }
  value->rank--;
  for (int32_t i = 0; i < value->rank; i++) {
    shape[i] = value->shape[i + (i >= axis)];
  }
  value->shape = shape;
}

// As it is in the first turn.
static void describe_body_input(saver *s, const saved_graph *body, uint32_t index,
                                saved_value *value) {
  static const int64_t one = 1;
  const tn_control *control = body->owner->def->control;
  if (control->kind == TN_CONTROL_LOOP && index < 2) {
    *value = (saved_value){.dtype = index == 0 ? TN_INT64 : TN_BOOL,
                           .rank = tn_graph_input(body->source, index)->rank == 1,
                           .shape = &one,
                           .has_fixed_shape = true};
    return;
  }
  const saved_value *given = saved_input(body->owner, index);
  *value = (saved_value){.dtype = given->dtype, .rank = given->rank, .shape = given->shape};
  const uint32_t own_count = saved_own_count(body->owner);
  if (control->kind == TN_CONTROL_SCAN && index + control->scanned_count >= own_count) {
    drop_axis(s, value, control->axes[index + control->scanned_count - own_count]);
  }
}

static tn_status survey_inputs(saver *s, saved_graph *graph) {
  const uint32_t port_count = saved_port_count(graph);
  for (uint32_t i = 0; i < tn_graph_input_count(graph->source); i++) {
    saved_value **slot = &graph->values[tn_graph_input_value(graph->source, i)];
    if (i >= port_count) {
      *slot = saved_input(graph->owner, saved_own_count(graph->owner) + i - port_count);
      continue;
    }
    *slot = new_value(s);
    TN_TRY(arena_status(s->arena));
    if (graph->owner) {
      describe_body_input(s, graph, i, *slot);
    } else {
      TN_TRY(describe_input(s, tn_graph_input(graph->source, i), *slot));
    }
  }
  return arena_status(s->arena);
}

static tn_status survey_values(saver *s, saved_graph *graph) {
  TN_TRY(survey_inputs(s, graph));
  for (size_t i = 0; i < graph->node_count; i++) {
    const tn_graph_node *def = tn_list_at(graph->list, i);
    graph->nodes[i] = (saved_node){.def = def, .graph = graph};
    for (uint32_t j = 0; j < def->input_count; j++) {
      TN_TRY(note_read(s, graph, def->inputs[j]));
    }
    for (uint32_t j = 0; j < def->output_count; j++) {
      saved_value *value = new_value(s);
      TN_TRY(arena_status(s->arena));
      value->computed_in = graph;
      graph->values[def->first_output + (tn_value_id)j] = value;
    }
  }
  for (uint32_t i = 0; i < tn_graph_output_count(graph->source); i++) {
    TN_TRY(note_read(s, graph, tn_graph_output_value(graph->source, i)));
  }
  return TN_OK;
}

static tn_status survey(saver *s, const tn_graph *source, const saved_node *owner,
                        saved_graph **out_graph);

static tn_status survey_node(saver *s, saved_node *node) {
  const tn_control *control = node->def->control;
  if (!control) {
    pairs_note(node);
    return TN_OK;
  }
  TN_TRY(survey(s, control->body, node, &node->bodies[0]));
  return control->else_body ? survey(s, control->else_body, node, &node->bodies[1]) : TN_OK;
}

static tn_status survey(saver *s, const tn_graph *source, const saved_node *owner,
                        saved_graph **out_graph) {
  if (tn_graph_output_count(source) == 0) {
    return fail(TN_UNSUPPORTED, "%s has no outputs, and ONNX needs one",
                owner ? "a body" : "the graph");
  }
  saved_graph *graph = ARENA_NEW(s->arena, saved_graph, 1);
  TN_TRY(arena_status(s->arena));
  *graph = (saved_graph){.source = source, .owner = owner, .next = s->graphs};
  *out_graph = s->graphs = graph;
  TN_TRY(tn_graph_list_nodes(source, &graph->list));
  graph->node_count = tn_list_count(graph->list);
  graph->value_count = count_values(graph);
  graph->nodes = ARENA_NEW(s->arena, saved_node, graph->node_count);
  graph->values = ARENA_NEW(s->arena, saved_value *, graph->value_count);
  TN_TRY(arena_status(s->arena));
  TN_TRY(survey_values(s, graph));
  TN_TRY(infer_values(s, graph));
  for (size_t i = 0; i < graph->node_count; i++) {
    TN_TRY(survey_node(s, &graph->nodes[i]));
  }
  return TN_OK;
}

tn_status survey_graph(saver *s, const tn_graph *source, saved_graph **out_graph) {
  return survey(s, source, NULL, out_graph);
}

void survey_end(saver *s) {
  for (const saved_graph *graph = s->graphs; graph; graph = graph->next) {
    tn_list_release(graph->list);
  }
}
