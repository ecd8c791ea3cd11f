// The planner's own copy of the graph: makes it, and adds to it.
#include "graph/builder.h"

// For the nodes that have no schema. They take anything, and are never inferred or bound by these.
static const tn_port any_ports[] = {{.flags = TN_PORT_OPTIONAL | TN_PORT_VARIADIC, .name = ""}};
#define ANY_PORTS .inputs = any_ports, .outputs = any_ports, .input_count = 1, .output_count = 1
static struct schema pure_stand_in = {.def = {ANY_PORTS}};
static struct schema impure_stand_in = {.def = {.flags = TN_OP_IMPURE, ANY_PORTS}};

// Names all that are missing at once.
static tn_status require_ops(const struct planner *planner) {
  const struct snapshot *snapshot = planner->context->snapshot;
  const struct atom *unknown = NULL;
  struct text names;
  text_clear(&names);
  size_t count = 0;
  for (size_t i = 0; i < planner->graph->ops.count; i++) {
    if (!snapshot_op(snapshot, planner->graph->ops.items[i])->schema) {
      unknown = planner->graph->ops.items[i];
      text_add(&names, "%s'%s'", count++ ? ", " : "", unknown->text);
    }
  }
  struct schema *none = NULL;
  if (count == 1) {
    return snapshot_require_op(snapshot, unknown->text, &none);
  }
  return count == 0 ? TN_OK : fail(TN_NOT_FOUND, "%zu unknown ops: %s", count, names.data);
}

static bool body_has_effects(const struct planner *planner, const tn_graph *body) {
  bool found = false;
  const size_t count = body ? body->ops.count : 0;
  for (size_t i = 0; i < count; i++) {
    const struct schema *schema =
        snapshot_op(planner->context->snapshot, body->ops.items[i])->schema;
    found = found || (schema && has_effects(schema));
  }
  return found;
}

static struct schema *schema_of(const struct planner *planner, const struct graph_node *call) {
  if (call->control) {
    return body_has_effects(planner, call->control->def.body) ||
                   body_has_effects(planner, call->control->def.else_body)
               ? &impure_stand_in
               : &pure_stand_in;
  }
  struct schema *schema = snapshot_op(planner->context->snapshot, call->op)->schema;
  return schema ? schema : &pure_stand_in;
}

tn_status planner_reserve_ports(struct planner *planner, size_t count) {
  if (count > planner->port_room || !planner->arguments) {
    planner->port_room = 2 * count;
    planner->arguments = ARENA_NEW(&planner->scratch, struct argument, planner->port_room);
    planner->tensors = ARENA_NEW(&planner->scratch, tn_tensor *, planner->port_room);
  }
  return arena_status(&planner->scratch);
}

tn_status planner_add_value(struct planner *planner, tn_tensor *constant, tn_value_id *out_value) {
  if (planner->values.count >= MAX_VALUES) {
    return invalid("a plan has at most %d values, with those of its pieces", MAX_VALUES);
  }
  if (!vector_room(planner_platform(planner), &planner->values)) {
    return out_of_memory();
  }
  const tn_value_id id = *out_value = (tn_value_id)planner->values.count++;
  *value_at(planner, id) =
      (struct value_state){.layout = constant ? &constant->layout : NULL,
                           .constant = constant ? tensor_retain(constant) : NULL,
                           .producer = -1,
                           .root = id,
                           .replacement = id,
                           .wide = -1,
                           .foldable = constant != NULL};
  if (constant) {
    planner_add_to_fold_budget(planner, constant);
  }
  return TN_OK;
}

// Puts a node at the end of the list, which has room.
static uint32_t append(struct planner *planner, const struct node_state *state) {
  const uint32_t index = (uint32_t)planner->nodes.count++;
  *state_at(planner, index) = *state;
  for (uint32_t i = 0; i < state->call.output_count; i++) {
    output_at(planner, index, i)->producer = (int32_t)index;
  }
  return index;
}

static tn_status append_new(struct planner *planner, struct node_state *state,
                            uint32_t *out_index) {
  const struct graph_node *call = &state->call;
  if (!vector_room(planner_platform(planner), &planner->nodes)) {
    return out_of_memory();
  }
  state->schema = schema_of(planner, call);
  state->unpacks = state->unpacks || (state->schema->def.traits & TN_OP_TRAIT_UNPACKS);
  state->region = state->next_ordered = state->placed.region = -1;
  state->placed.placement = TN_PLACED_UNUSED;
  state->placed.op = call->op;
  state->placed.first_output = call->first_output;
  state->placed.output_count = call->output_count;
  state->placed.ordinal = planner->offspring[state->placed.origin].nodes++;
  *out_index = append(planner, state);
  TN_TRY(planner_reserve_ports(planner, (size_t)call->input_count + call->output_count));
  const tn_status status =
      signature_check_counts(&state->schema->def, call->input_count, call->output_count);
  return planner_failure(planner, *out_index, prefix_failure(status, "%s", call->op->text));
}

tn_status planner_add_node(struct planner *planner, uint32_t parent, struct graph_node call,
                           uint32_t *out_index) {
  if (planner->nodes.count >= MAX_NODES) {
    return invalid("a plan has at most %d nodes, with its pieces", MAX_NODES);
  }
  call.first_output = (tn_value_id)planner->values.count;
  for (uint32_t i = 0; i < call.output_count; i++) {
    TN_TRY(planner_add_value(planner, NULL, &(tn_value_id){0}));
  }
  if (!call.control) {
    op_set_add(&planner->scratch, &planner->consulted, call.op);
  }
  const struct node_state *from = state_at(planner, parent);
  struct node_state state = {.call = call,
                             .placed = {.name = call.name ? call.name : from->placed.name,
                                        .origin = from->placed.origin,
                                        .depth = from->placed.depth,
                                        .refusal_meaning = from->placed.refusal_meaning},
                             .rewrites = from->rewrites,
                             .needed = true,
                             .unpacks = from->unpacks};
  return append_new(planner, &state, out_index);
}

static tn_status copy_values(struct planner *planner) {
  const tn_graph *graph = planner->graph;
  struct plan *plan = planner->plan;
  for (size_t i = 0; i < graph->values.count; i++) {
    TN_TRY(planner_add_value(planner, graph->values.items[i].constant, &(tn_value_id){0}));
  }
  for (size_t i = 0; i < graph->inputs.count; i++) {
    const struct argument *input = &planner->request->inputs[i];
    struct value_state *value = value_at(planner, graph->inputs.items[i].value);
    if (input->constant) {
      value->constant = tensor_retain(input->tensor);
      value->layout = &input->tensor->layout;
      value->foldable = true;
      value->from_shape = graph->inputs.items[i].port.flags & TN_GRAPH_PORT_SIZES;
      planner_add_to_fold_budget(planner, input->tensor);
    } else if (input->layout) {
      int64_t *dims = ARENA_NEW(&plan->arena, int64_t, 2 * (size_t)input->layout->view.rank);
      TN_TRY(arena_status(&plan->arena));
      layout_init_dense(&plan->inputs[i], dims, &input->layout->view);
      value->layout = &plan->inputs[i];
    }
  }
  for (size_t i = 0; i < graph->outputs.count; i++) {
    plan->outputs[i] = graph->outputs.items[i].value;
  }
  return TN_OK;
}

tn_status planner_copy_graph(struct planner *planner) {
  const tn_graph *graph = planner->graph;
  struct plan *plan = planner->plan;
  plan->inputs = ARENA_NEW(&plan->arena, struct layout, graph->inputs.count);
  plan->written_inputs = ARENA_NEW(&plan->arena, bool, graph->inputs.count);
  plan->outputs = ARENA_NEW(&plan->arena, tn_value_id, graph->outputs.count);
  planner->offspring = ARENA_NEW(&planner->scratch, struct offspring, graph->nodes.count);
  planner->consulted = (struct op_set){
      arena_copy(&planner->scratch, graph->ops.items, graph->ops.count, sizeof *graph->ops.items),
      graph->ops.count, graph->ops.count};
  TN_TRY(arena_status(&plan->arena));
  TN_TRY(planner_reserve_ports(planner, 0));
  if (planner->request->purpose != PLAN_FOR_ADVICE) {
    TN_TRY(require_ops(planner));
  }
  TN_TRY(copy_values(planner));
  for (uint32_t i = 0; i < graph->nodes.count; i++) {
    const struct graph_node *call = &graph->nodes.items[i];
    struct node_state state = {
        .call = *call,
        .placed = {.name = call->name, .origin = i, .refusal_meaning = graph->refusal_meaning},
        .unpacks = graph->unpacks};
    TN_TRY(append_new(planner, &state, &(uint32_t){0}));
  }
  return TN_OK;
}

// Has the node read the values that have replaced its inputs.
static tn_status follow_replacements(struct planner *planner, uint32_t index) {
  struct graph_node *call = &state_at(planner, index)->call;
  tn_value_id *own = NULL;
  for (uint32_t i = 0; i < call->input_count; i++) {
    const tn_value_id input = call->inputs[i];
    if (input < 0 || value_at(planner, input)->replacement == input) {
      continue;
    }
    if (!own) {
      own = arena_copy(&planner->plan->arena, call->inputs, call->input_count, sizeof *own);
      TN_TRY(arena_status(&planner->plan->arena));
      call->inputs = own;
    }
    own[i] = value_at(planner, input)->replacement;
  }
  return TN_OK;
}

tn_status planner_rewrite(struct planner *planner,
                          tn_status (*visit)(struct planner *planner, uint32_t index)) {
  struct node_state *old = planner->nodes.items;
  const size_t count = planner->nodes.count;
  struct node_state *new = memory_aligned(planner_platform(planner), (count + 1) * sizeof *new);
  if (!new) {
    return out_of_memory();
  }
  planner->nodes.items = new;
  planner->nodes.count = 0;
  planner->nodes.capacity = count + 1;
  tn_status status = TN_OK;
  size_t moved = 0;
  while (status == TN_OK && moved < count) {
    if (!vector_room(planner_platform(planner), &planner->nodes)) {
      status = out_of_memory();
      break;
    }
    const uint32_t index = append(planner, &old[moved++]);
    status = follow_replacements(planner, index);
    status = status == TN_OK ? visit(planner, index) : status;
  }
  for (; moved < count; moved++) {
    binding_release(old[moved].placed.binding);
    recipe_release(old[moved].recipe);
  }
  DELETE(planner->context->runtime, old);
  for (size_t i = 0; i < planner->graph->outputs.count; i++) {
    planner->plan->outputs[i] = value_at(planner, planner->plan->outputs[i])->replacement;
  }
  return status;
}
