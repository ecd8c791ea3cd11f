// Adds branches and loops to a graph.
#include "graph/graph.h"
#include "tensor/tensor.h"

#include <sized.h>

static const char *const kind_names[] = {
    [TN_CONTROL_IF] = "If", [TN_CONTROL_LOOP] = "Loop", [TN_CONTROL_SCAN] = "Scan"};

void control_release(const struct control *control) {
  if (control) {
    graph_release(control->def.body);
    graph_release(control->def.else_body);
    tensor_release(control->yes);
  }
}

static tn_status check_body(const tn_graph *graph, const tn_graph *body, size_t inputs,
                            size_t outputs) {
  if (!body || body == graph || body->runtime != graph->runtime) {
    return invalid("its body is missing, is the graph itself, or belongs to another runtime");
  }
  if (body->inputs.count != inputs || body->outputs.count != outputs) {
    return invalid("its body has %zu inputs and %zu outputs, but needs %zu and %zu",
                   body->inputs.count, body->outputs.count, inputs, outputs);
  }
  if (body->depth >= MAX_BODY_DEPTH) {
    return fail(TN_UNSUPPORTED, "branches and loops nest at most %d deep", MAX_BODY_DEPTH);
  }
  return TN_OK;
}

static tn_status check_branch(const tn_graph *graph, const struct control *control,
                              uint32_t output_count) {
  if (control->own_count != 1) {
    return invalid("it takes one condition, besides what it captures");
  }
  TN_TRY(check_body(graph, control->def.body, control->def.capture_count, output_count));
  return check_body(graph, control->def.else_body, control->def.capture_count, output_count);
}

static tn_status check_loop(const tn_graph *graph, struct control *control, uint32_t output_count) {
  const tn_control *def = &control->def;
  const bool is_scan = def->kind == TN_CONTROL_SCAN;
  const uint32_t others = is_scan ? def->scanned_count : 2;
  if (control->own_count < others || others == 0 || def->else_body) {
    return invalid("it needs %s, and has one body",
                   is_scan ? "a tensor to scan" : "slots for its limit and its condition");
  }
  control->carried_count = control->own_count - others;
  if (output_count < control->carried_count) {
    return invalid("it carries %u values, but has %u outputs", control->carried_count,
                   output_count);
  }
  control->stack_count = output_count - control->carried_count;
  return check_body(graph, def->body, (size_t)control->own_count + def->capture_count,
                    (size_t)output_count + !is_scan);
}

static tn_status check(const tn_graph *graph, struct control *control,
                       const struct graph_node *node) {
  const tn_control *def = &control->def;
  if (def->capture_count > node->input_count) {
    return invalid("it captures more inputs than it has");
  }
  control->own_count = node->input_count - def->capture_count;
  for (uint32_t i = def->kind == TN_CONTROL_LOOP ? 2 : 0; i < node->input_count; i++) {
    if (node->inputs[i] == TN_NO_VALUE) {
      return invalid("its input %u is missing", i);
    }
  }
  return def->kind == TN_CONTROL_IF ? check_branch(graph, control, node->output_count)
                                    : check_loop(graph, control, node->output_count);
}

static const int64_t *copy_or_zeros(struct arena *arena, const int64_t *list, size_t count) {
  return list ? arena_copy(arena, list, count, sizeof *list) : ARENA_NEW(arena, int64_t, count);
}

static tn_status equip(tn_graph *graph, struct control *control) {
  tn_control *def = &control->def;
  const size_t count =
      def->kind == TN_CONTROL_SCAN ? (size_t)def->scanned_count + control->stack_count : 0;
  def->axes = copy_or_zeros(&graph->arena, def->axes, count);
  def->directions = copy_or_zeros(&graph->arena, def->directions, count);
  TN_TRY(arena_status(&graph->arena));
  if (def->kind != TN_CONTROL_LOOP) {
    return TN_OK;
  }
  struct pool *pool = NULL;
  TN_TRY(graph_pool(graph, &pool));
  const tn_graph_port *condition = &def->body->inputs.items[1].port;
  TN_TRY(tensor_new_from(pool, TN_BOOL, condition->rank == 1, &(int64_t){1}, &(uint8_t){1},
                         (struct origin){0}, &control->yes));
  store_relaxed(&control->yes->in_graph, true);
  return tensor_freeze(control->yes);
}

static size_t nodes_within(const tn_graph *body) {
  return body ? body->nodes.count + body->body_nodes : 0;
}

static void adopt_body(tn_graph *graph, tn_graph *body) {
  if (body) {
    atomic_store(&graph_retain(body)->finished, true);
    graph->depth = body->depth + 1 > graph->depth ? body->depth + 1 : graph->depth;
    graph->body_nodes += nodes_within(body);
  }
}

static tn_status add(tn_graph *graph, struct control *control, struct graph_node node,
                     tn_value_id *out_values) {
  TN_TRY(check(graph, control, &node));
  // One graph may be a body many times over, and inference looks into each.
  if (nodes_within(graph) + nodes_within(control->def.body) +
          nodes_within(control->def.else_body) >=
      MAX_NODES) {
    return invalid("a graph has at most %d nodes, with those of its bodies", MAX_NODES);
  }
  tn_status status = equip(graph, control);
  if (status == TN_OK) {
    status = graph_add(graph, node, out_values);
  }
  if (status != TN_OK) {
    tensor_release(control->yes);
    return status;
  }
  adopt_body(graph, control->def.body);
  adopt_body(graph, control->def.else_body);
  return TN_OK;
}

tn_status tn_graph_add_control(tn_graph *graph, const tn_control *control, const char *name,
                               const tn_value_id *inputs, uint32_t input_count,
                               tn_value_id *out_values, uint32_t output_count) {
  REQUIRE(graph && control && (inputs || input_count == 0) && (out_values || output_count == 0));
  TN_TRY(graph_require_unfinished(graph));
  tn_control def;
  if (!sized_read(&def, sizeof def, control) || def.kind == 0 || def.kind >= COUNT(kind_names)) {
    return invalid("the control node has a wrong size, or an unknown kind");
  }
  graph->arena.failed = false;
  struct control *own = arena_copy(&graph->arena, &(struct control){.def = def}, 1, sizeof *own);
  struct atom *op = NULL;
  TN_TRY(arena_status(&graph->arena));
  TN_TRY(atom_intern(graph->runtime, kind_names[def.kind], &op));
  const struct graph_node node = {.op = op,
                                  .name = name,
                                  .inputs = inputs,
                                  .input_count = input_count,
                                  .output_count = output_count,
                                  .control = own};
  return prefix_failure(add(graph, own, node, out_values), "%s node '%s'", op->text,
                        or_empty(name));
}
