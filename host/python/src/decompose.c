// Hands the host a decomposition that Python has built as an ordinary graph. So no Python object
// ever refers to the host's builder, which lasts only as long as the callback.
#include "core.h"

struct replay {
  const tn_call *call;
  const tn_builder_table *builder;
  const tn_graph *graph;
  PyObject *owner;
  int32_t *values; // the builder's number for each of the graph's
};

static bool replay_constant(const struct replay *replay, tn_value_id value) {
  tn_tensor *tensor = tn_graph_constant(replay->graph, value);
  if (!tensor) {
    return true;
  }
  const tn_view *view = tn_tensor_describe(tensor);
  const size_t size = TN_DTYPE_SIZE(view->dtype);
  void *dense = owned_array(replay->owner, view->count, size);
  if (!dense || !WORK(tn_tensor_read(tensor, dense, (size_t)view->count * size))) {
    return false;
  }
  replay->values[value] =
      replay->builder->add_constant(replay->call, view->dtype, view->rank, view->shape, dense);
  return true;
}

// The builder keeps its first failure, and the host reports that.
static bool replay_node(const struct replay *replay, const tn_graph_node *node) {
  if (node->control) {
    return check(tn_set_error(TN_UNSUPPORTED, "a decomposition cannot have a branch or a loop"));
  }
  int32_t *inputs = owned_array(replay->owner, node->input_count, sizeof *inputs);
  if (!inputs) {
    return false;
  }
  for (uint32_t i = 0; i < node->input_count; i++) {
    inputs[i] = node->inputs[i] == TN_NO_VALUE ? -1 : replay->values[node->inputs[i]];
  }
  work_begin(); // it infers the piece's outputs, which may be Python's job again
  replay->builder->add_node(replay->call, node->op, inputs, node->input_count, node->attrs,
                            node->attr_count, replay->values + node->first_output,
                            node->output_count);
  return work_end(TN_OK);
}

static bool replay_all(const struct replay *replay, tn_value_id value_count) {
  const tn_graph *graph = replay->graph;
  for (uint32_t i = 0; i < tn_graph_input_count(graph); i++) {
    replay->values[tn_graph_input_value(graph, i)] = (int32_t)i;
  }
  tn_list *nodes = NULL;
  bool replayed = check(tn_graph_list_nodes(graph, &nodes));
  for (tn_value_id value = 0; replayed && value < value_count; value++) {
    replayed = replay_constant(replay, value);
  }
  for (size_t i = 0; replayed && i < tn_list_count(nodes); i++) {
    replayed = replay_node(replay, tn_list_at(nodes, i));
  }
  tn_list_release(nodes);
  for (uint32_t i = 0; replayed && i < tn_graph_output_count(graph); i++) {
    (void)replay->builder->set_result(replay->call, i,
                                      replay->values[tn_graph_output_value(graph, i)]);
  }
  return replayed;
}

bool replay_decomposition(const tn_call *call, const tn_graph *graph, tn_value_id value_count) {
  struct replay replay = {.call = call,
                          .builder = call->host->get_table(call->host, TN_BUILDER_TABLE, 1),
                          .graph = graph,
                          .owner = PyList_New(0)};
  replay.values = replay.owner ? owned_array(replay.owner, value_count, sizeof(int32_t)) : NULL;
  const bool replayed = replay.values && replay_all(&replay, value_count);
  Py_XDECREF(replay.owner);
  return replayed;
}
