// Builds a graph.
#include "base/ledger.h"
#include "graph/plan.h"
#include <sized.h>

void graphs_init(tn_runtime *runtime) {
  lock_init(&runtime->graphs->lock);
  ring_init(&runtime->graphs->all);
}

void graphs_after_fork(tn_runtime *runtime) {
  RING_EACH(tn_graph, graph, &runtime->graphs->all) {
    lock_init(&graph->planning_lock);
    store_relaxed(&graph->lookers[0], 0);
    store_relaxed(&graph->lookers[1], 0);
  }
}

tn_status tn_graph_create(tn_runtime *runtime, tn_graph **out_graph) {
  REQUIRE(runtime && out_graph);
  TN_TRY(require_open(runtime));
  tn_graph *graph = NEW(runtime, tn_graph);
  if (!graph) {
    return out_of_memory();
  }
  graph->runtime = runtime_hold(runtime);
  graph->arena = arena_make(&runtime->platform);
  graph->offers_claims = flag_host(runtime, FLAG_CLAIM);
  graph->plan_limit = (size_t)flag_host(runtime, FLAG_PLAN_CACHE);
  graph->plans = arena_new(&graph->arena, graph->plan_limit, sizeof *graph->plans);
  graph->dropped = ARENA_NEW(&graph->arena, uint64_t, graph->plan_limit);
  lock_init(&graph->planning_lock);
  account_add(&runtime->ledger->graphs, 1, 0);
  lock(&runtime->graphs->lock);
  ring_append(&runtime->graphs->all, &graph->link);
  unlock(&runtime->graphs->lock);
  if (graph->arena.failed || pool_create(runtime, &graph->pool) != TN_OK) {
    tn_graph_release(graph);
    return out_of_memory();
  }
  *out_graph = graph;
  return TN_OK;
}

void tn_graph_release(tn_graph *graph) {
  if (!graph) {
    return;
  }
  tn_runtime *runtime = graph->runtime;
  lock(&runtime->graphs->lock);
  ring_remove(&graph->link);
  unlock(&runtime->graphs->lock);
  account_add(&runtime->ledger->graphs, -1, -graph->charged);
  graph_drop_folded(graph);
  if (graph->plans) {
    for (size_t i = 0; i < graph->plan_limit; i++) {
      plan_release(load_relaxed(&graph->plans[i]));
    }
  }
  for (size_t i = 0; i < graph->values.count; i++) {
    tensor_release(graph->values.items[i].constant);
  }
  for (size_t i = 0; i < graph->inputs.count; i++) {
    tensor_release(graph->inputs.items[i].port.preset);
  }
  if (graph->pool) {
    pool_close(graph->pool);
  }
  DELETE(runtime, graph->nodes.items);
  DELETE(runtime, graph->values.items);
  DELETE(runtime, graph->inputs.items);
  DELETE(runtime, graph->outputs.items);
  DELETE(runtime, graph->ops.items);
  arena_free(&graph->arena);
  DELETE(runtime, graph);
  reclaim_collect(runtime);
  spares_trim(runtime); // its weights and its arenas lie there now
  runtime_drop(runtime);
}

tn_status node_failure(const tn_graph *graph, uint32_t index, tn_status status) {
  const char *name = graph->nodes.items[index].name;
  if (status == TN_OK) {
    return TN_OK;
  }
  return *name ? fail_within(status, "node '%s'", name) : fail_within(status, "node %u", index);
}

// Nothing is added before all that can fail has been done, so a failure leaves the graph as it was.
static tn_status begin_change(tn_graph *graph, uint32_t new_values) {
  const tn_platform *platform = &graph->runtime->platform;
  if (atomic_load(&graph->finished)) {
    return fail(TN_WRONG_STATE, "the graph has been run or explained, and can no longer change");
  }
  if (graph->nodes.count == MAX_NODES || graph->values.count + new_values > MAX_VALUES) {
    return invalid("a graph has at most %d nodes and %d values", MAX_NODES, MAX_VALUES);
  }
  graph->arena.failed = false;
  bool room = vector_room(platform, &graph->nodes) && vector_room(platform, &graph->ops) &&
              vector_room(platform, &graph->inputs) && vector_room(platform, &graph->outputs);
  while (room && graph->values.capacity < graph->values.count + new_values) {
    room = vector_grow(platform, &graph->values.items, &graph->values.capacity,
                       sizeof *graph->values.items);
  }
  return room ? TN_OK : out_of_memory();
}

static tn_value_id add_value(tn_graph *graph, int32_t producer, tn_tensor *constant) {
  graph->values.items[graph->values.count] = (struct graph_value){producer, constant};
  return (tn_value_id)graph->values.count++;
}

static tn_status require_value(const tn_graph *graph, tn_value_id value) {
  return value >= 0 && (size_t)value < graph->values.count
             ? TN_OK
             : invalid("%d is not a value of this graph", value);
}

static tn_status keep_constant(tn_graph *graph, tn_tensor *tensor, tn_tensor **out_view) {
  TN_TRY(require_tensor_of(graph->runtime, tensor));
  TN_TRY(tensor_freeze(tensor));
  TN_TRY(tensor_new_view(graph->pool, tensor, &tensor->layout, 0, out_view));
  store_relaxed(&(*out_view)->in_graph, true);
  return TN_OK;
}

static tn_status copy_port(tn_graph *graph, const tn_graph_port *given, tn_graph_port *port) {
  struct arena *arena = &graph->arena;
  if (!sized_read(port, sizeof *port, given) || port->flags != 0) {
    return invalid("the graph's port has a wrong size, or unknown flags");
  }
  if (port->rank < TN_ANY_RANK || port->rank > TN_MAX_RANK || (port->rank > 0 && !port->shape)) {
    return invalid("'%s' has no shape, or a rank (%d) beyond the limit of %d", or_empty(port->name),
                   port->rank, TN_MAX_RANK);
  }
  const size_t rank = port->rank > 0 ? (size_t)port->rank : 0;
  for (size_t axis = 0; axis < rank; axis++) {
    if (port->shape[axis] < -1) {
      return invalid("'%s' has a size below -1 on axis %zu", or_empty(port->name), axis);
    }
  }
  const char **names = ARENA_NEW(arena, const char *, rank);
  if (names && port->size_names) {
    for (size_t axis = 0; axis < rank; axis++) {
      names[axis] = port->size_names[axis] ? arena_string(arena, port->size_names[axis]) : NULL;
    }
  }
  port->name = arena_string(arena, port->name);
  port->shape = arena_copy(arena, port->shape, rank, sizeof *port->shape);
  port->size_names = names;
  return arena_status(arena);
}

tn_status tn_graph_add_input(tn_graph *graph, const tn_graph_port *port, tn_value_id *out_value) {
  REQUIRE(graph && port && out_value);
  struct graph_port input;
  TN_TRY(begin_change(graph, 1));
  TN_TRY(copy_port(graph, port, &input.port));
  if (input.port.preset) {
    TN_TRY(keep_constant(graph, input.port.preset, &input.port.preset));
  }
  input.value = *out_value = add_value(graph, -1, NULL);
  graph->inputs.items[graph->inputs.count++] = input;
  return TN_OK;
}

tn_status tn_graph_add_constant(tn_graph *graph, tn_tensor *tensor, tn_value_id *out_value) {
  REQUIRE(graph && tensor && out_value);
  tn_tensor *view = NULL;
  TN_TRY(begin_change(graph, 1));
  TN_TRY(keep_constant(graph, tensor, &view));
  *out_value = add_value(graph, -1, view);
  return TN_OK;
}

static tn_status note_op(tn_graph *graph, const struct atom *op) {
  for (size_t i = graph->ops.count; i-- > 0;) {
    if (graph->ops.items[i] == op) {
      return TN_OK;
    }
  }
  if (graph->ops.count == MAX_DISTINCT_OPS) {
    return invalid("a graph has at most %d different ops", MAX_DISTINCT_OPS);
  }
  graph->ops.items[graph->ops.count++] = op;
  return TN_OK;
}

tn_status tn_graph_add_node(tn_graph *graph, const char *op, const char *name,
                            const tn_value_id *inputs, uint32_t input_count, const tn_attr *attrs,
                            uint32_t attr_count, tn_value_id *out_values, uint32_t output_count) {
  REQUIRE(graph && op && (inputs || input_count == 0) && (out_values || output_count == 0));
  if (input_count > MAX_PORTS || output_count > MAX_PORTS) {
    return invalid("a node has at most %d inputs, and as many outputs", MAX_PORTS);
  }
  TN_TRY(begin_change(graph, output_count));
  for (uint32_t i = 0; i < input_count; i++) {
    if (inputs[i] != TN_NO_VALUE) {
      TN_TRY(require_value(graph, inputs[i]));
    }
  }
  struct atom *atom = NULL;
  TN_TRY(atom_intern(graph->runtime, op, &atom));
  struct graph_node node = {.op = atom,
                            .name = arena_string(&graph->arena, name),
                            .inputs =
                                arena_copy(&graph->arena, inputs, input_count, sizeof *inputs),
                            .input_count = input_count,
                            .output_count = output_count,
                            .first_output = (tn_value_id)graph->values.count};
  TN_TRY(attrs_copy(&graph->arena, (struct attrs){attrs, attr_count}, &node.attrs));
  TN_TRY(note_op(graph, atom));
  for (uint32_t i = 0; i < output_count; i++) {
    out_values[i] = add_value(graph, (int32_t)graph->nodes.count, NULL);
  }
  graph->nodes.items[graph->nodes.count++] = node;
  return TN_OK;
}

tn_status tn_graph_add_output(tn_graph *graph, const tn_graph_port *port, tn_value_id value) {
  REQUIRE(graph && port);
  struct graph_port output = {.value = value};
  TN_TRY(begin_change(graph, 0));
  TN_TRY(require_value(graph, value));
  TN_TRY(copy_port(graph, port, &output.port));
  output.port.preset = NULL;
  graph->outputs.items[graph->outputs.count++] = output;
  return TN_OK;
}

uint32_t tn_graph_input_count(const tn_graph *graph) {
  return graph ? (uint32_t)graph->inputs.count : 0;
}

uint32_t tn_graph_output_count(const tn_graph *graph) {
  return graph ? (uint32_t)graph->outputs.count : 0;
}

const tn_graph_port *tn_graph_input(const tn_graph *graph, uint32_t index) {
  return index < tn_graph_input_count(graph) ? &graph->inputs.items[index].port : NULL;
}

const tn_graph_port *tn_graph_output(const tn_graph *graph, uint32_t index) {
  return index < tn_graph_output_count(graph) ? &graph->outputs.items[index].port : NULL;
}
