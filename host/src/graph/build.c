// Builds a graph.
#include "base/clock.h"
#include "base/ledger.h"
#include "graph/plan.h"
#include "graph/shared.h"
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
    store_relaxed(&graph->borrowers, 0);
  }
}

static tn_status create(tn_runtime *runtime, size_t plan_limit, tn_graph **out_graph) {
  tn_graph *graph = NEW(runtime, tn_graph);
  if (!graph) {
    return out_of_memory();
  }
  graph->runtime = runtime_hold(runtime);
  graph->serial = next_serial(runtime);
  atomic_init(&graph->refs, 1);
  graph->arena = arena_make(&runtime->platform);
  graph->offers_claims = flag_host(runtime, FLAG_CLAIM);
  graph->plan_limit = plan_limit;
  graph->plans = arena_new(&graph->arena, graph->plan_limit, sizeof *graph->plans);
  graph->dropped = ARENA_NEW(&graph->arena, uint64_t, graph->plan_limit);
  lock_init(&graph->planning_lock);
  account_add(&runtime->ledger->graphs, 1, 0);
  lock(&runtime->graphs->lock);
  ring_append(&runtime->graphs->all, &graph->link);
  unlock(&runtime->graphs->lock);
  if (graph->arena.failed) {
    graph_release(graph);
    return out_of_memory();
  }
  *out_graph = graph;
  return TN_OK;
}

tn_status tn_graph_create(tn_runtime *runtime, tn_graph **out_graph) {
  REQUIRE(runtime && out_graph);
  TN_TRY(require_open(runtime));
  return create(runtime, (size_t)flag_host(runtime, FLAG_PLAN_CACHE), out_graph);
}

tn_status graph_create_private(tn_runtime *runtime, tn_graph **out_graph) {
  return create(runtime, 1, out_graph);
}

tn_graph *graph_borrow(tn_runtime *runtime, uint64_t serial) {
  tn_graph *found = NULL;
  lock(&runtime->graphs->lock);
  RING_EACH(tn_graph, graph, &runtime->graphs->all) {
    if (graph->serial == serial) {
      atomic_fetch_add(&graph->borrowers, 1);
      found = graph;
    }
  }
  unlock(&runtime->graphs->lock);
  return found;
}

static void release_contents(tn_graph *graph) {
  graph_drop_shared(graph);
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
  for (size_t i = 0; i < graph->nodes.count; i++) {
    control_release(graph->nodes.items[i].control);
  }
}

void graph_release(tn_graph *graph) {
  if (!graph || atomic_fetch_sub(&graph->refs, 1) != 1) {
    return;
  }
  tn_runtime *runtime = graph->runtime;
  lock(&runtime->graphs->lock);
  ring_remove(&graph->link);
  unlock(&runtime->graphs->lock);
  for (uint64_t start = 0; atomic_load(&graph->borrowers) != 0; clock_back_off(start)) {
    start = start ? start : clock_ns();
  }
  account_add(&runtime->ledger->graphs, -1, -graph->charged);
  release_contents(graph);
  if (graph->pool) {
    pool_close(graph->pool);
  }
  DELETE(runtime, graph->nodes.items);
  DELETE(runtime, graph->values.items);
  DELETE(runtime, graph->inputs.items);
  DELETE(runtime, graph->outputs.items);
  arena_free(&graph->arena);
  DELETE(runtime, graph);
  runtime_drop(runtime);
}

void tn_graph_release(tn_graph *graph) {
  if (!graph) {
    return;
  }
  tn_runtime *runtime = runtime_hold(graph->runtime);
  graph_release(graph);
  reclaim_collect(runtime);
  spares_trim(runtime); // its weights and its arenas lie there now
  runtime_drop(runtime);
}

tn_status graph_finish(tn_graph *graph) {
  atomic_store(&graph->finished, true);
  if (graph->shared) {
    return TN_OK;
  }
  graph->shared = ARENA_NEW(&graph->arena, struct shared_node, graph->nodes.count);
  if (!graph->shared) {
    return out_of_memory();
  }
  graph->charged =
      (int64_t)(graph->arena.total + graph->nodes.capacity * sizeof *graph->nodes.items +
                graph->values.capacity * sizeof *graph->values.items);
  account_add(&graph->runtime->ledger->graphs, 0, graph->charged);
  return TN_OK;
}

tn_status graph_require_unfinished(const tn_graph *graph) {
  return atomic_load(&graph->finished)
             ? fail(TN_WRONG_STATE,
                    "the graph has been run or explained, or is in use, and can no longer change")
             : TN_OK;
}

tn_status graph_pool(tn_graph *graph, struct pool **out_pool) {
  if (!graph->pool) {
    TN_TRY(pool_create(graph->runtime, &graph->pool));
  }
  *out_pool = graph->pool;
  return TN_OK;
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
  TN_TRY(graph_require_unfinished(graph));
  if (graph->nodes.count + graph->body_nodes >= MAX_NODES ||
      graph->values.count + new_values > MAX_VALUES) {
    return invalid("a graph has at most %d nodes and %d values", MAX_NODES, MAX_VALUES);
  }
  graph->arena.failed = false;
  bool room = vector_room(platform, &graph->nodes) && vector_room(platform, &graph->inputs) &&
              vector_room(platform, &graph->outputs);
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
  struct pool *pool = NULL;
  TN_TRY(graph_pool(graph, &pool));
  TN_TRY(tensor_freeze(tensor));
  TN_TRY(tensor_new_view(pool, tensor, &tensor->layout, 0, out_view));
  store_relaxed(&(*out_view)->in_graph, true);
  return TN_OK;
}

static tn_status copy_port(tn_graph *graph, const tn_graph_port *given, tn_graph_port *port) {
  struct arena *arena = &graph->arena;
  if (!sized_read(port, sizeof *port, given) ||
      port->flags & ~(uint32_t)(TN_GRAPH_PORT_PADDED | TN_GRAPH_PORT_SIZES)) {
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
  struct graph_port input = {.tie = -1};
  TN_TRY(begin_change(graph, 1));
  TN_TRY(copy_port(graph, port, &input.port));
  const bool is_padded = input.port.flags & TN_GRAPH_PORT_PADDED;
  const tn_view *preset = input.port.preset ? &input.port.preset->layout.view : NULL;
  if (is_padded &&
      (!preset || preset->rank == 0 || preset->count == 0 || preset->dtype != input.port.dtype)) {
    return invalid("'%s' is padded, so it needs a preset of its type with an axis and an element",
                   input.port.name);
  }
  if (input.port.preset) {
    TN_TRY(keep_constant(graph, input.port.preset, &input.port.preset));
  }
  input.value = *out_value = add_value(graph, -1, NULL);
  graph->inputs.items[graph->inputs.count++] = input;
  graph->pads_inputs = graph->pads_inputs || is_padded;
  graph->takes_sizes = graph->takes_sizes || (input.port.flags & TN_GRAPH_PORT_SIZES);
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

tn_status graph_adopt_constant(tn_graph *graph, tn_tensor *tensor, tn_value_id *out_value) {
  const tn_status status = begin_change(graph, 1);
  if (status != TN_OK) {
    tensor_release(tensor);
    return status;
  }
  store_relaxed(&tensor->in_graph, true);
  *out_value = add_value(graph, -1, tensor);
  return TN_OK;
}

static tn_status note_ops(tn_graph *graph, const struct graph_node *node) {
  const size_t count = graph->ops.count;
  if (!node->control) {
    op_set_add(&graph->arena, &graph->ops, node->op);
  } else {
    op_set_merge(&graph->arena, &graph->ops, &node->control->def.body->ops);
  }
  if (node->control && node->control->def.else_body) {
    op_set_merge(&graph->arena, &graph->ops, &node->control->def.else_body->ops);
  }
  const tn_status status = graph->ops.count > MAX_DISTINCT_OPS
                               ? invalid("a graph has at most %d different ops", MAX_DISTINCT_OPS)
                               : arena_status(&graph->arena);
  graph->ops.count = status == TN_OK ? graph->ops.count : count;
  return status;
}

tn_status graph_add(tn_graph *graph, struct graph_node node, tn_value_id *out_values) {
  if (node.input_count > MAX_PORTS || node.output_count > MAX_PORTS) {
    return invalid("a node has at most %d inputs, and as many outputs", MAX_PORTS);
  }
  TN_TRY(begin_change(graph, node.output_count));
  for (uint32_t i = 0; i < node.input_count; i++) {
    if (node.inputs[i] != TN_NO_VALUE) {
      TN_TRY(require_value(graph, node.inputs[i]));
    }
  }
  node.name = arena_string(&graph->arena, node.name);
  node.inputs = arena_copy(&graph->arena, node.inputs, node.input_count, sizeof *node.inputs);
  node.first_output = (tn_value_id)graph->values.count;
  TN_TRY(attrs_copy(&graph->arena, node.attrs, &node.attrs));
  TN_TRY(note_ops(graph, &node));
  for (uint32_t i = 0; i < node.output_count; i++) {
    out_values[i] = add_value(graph, (int32_t)graph->nodes.count, NULL);
  }
  graph->nodes.items[graph->nodes.count++] = node;
  return TN_OK;
}

tn_status tn_graph_add_node(tn_graph *graph, const char *op, const char *name,
                            const tn_value_id *inputs, uint32_t input_count, const tn_attr *attrs,
                            uint32_t attr_count, tn_value_id *out_values, uint32_t output_count) {
  REQUIRE(graph && op && (inputs || input_count == 0) && (out_values || output_count == 0));
  struct atom *atom = NULL;
  TN_TRY(atom_intern(graph->runtime, op, &atom));
  return graph_add(graph,
                   (struct graph_node){.op = atom,
                                       .name = name,
                                       .inputs = inputs,
                                       .input_count = input_count,
                                       .output_count = output_count,
                                       .attrs = {attrs, attr_count}},
                   out_values);
}

tn_status tn_graph_add_output(tn_graph *graph, const tn_graph_port *port, tn_value_id value) {
  REQUIRE(graph && port);
  struct graph_port output = {.value = value, .tie = -1};
  TN_TRY(begin_change(graph, 0));
  TN_TRY(require_value(graph, value));
  TN_TRY(copy_port(graph, port, &output.port));
  output.port.preset = NULL;
  graph->outputs.items[graph->outputs.count++] = output;
  return TN_OK;
}
