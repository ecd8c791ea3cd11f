// The planner's first pass: what is needed, what is written, and every shape that can be known.
#include "graph/planner.h"

// A few bytes of a model can describe a constant of any size, and a plan keeps all that it folds.
// So it folds within a budget, which grows with the graph's own constants. The rest is left to the
// run. Small results are free, since later shapes may depend on them.
enum { FOLD_ALLOWANCE = 256 << 20, FOLD_GROWTH = 16, FREE_FOLD_BYTES = 4096 };

// Names them all at once.
static void report_unknown_ops(const struct planner *planner) {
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
    (void)snapshot_require_op(snapshot, unknown->text, &none);
  } else {
    (void)tn_set_error(TN_FAILED, "%zu unknown ops: %s", count, names.data);
  }
}

static void note_write(struct planner *planner, tn_value_id value) {
  const struct graph_value *values = planner->graph->values.items;
  const tn_value_id root = planner->values[value].root;
  planner->values[root].written = true;
  if (values[root].producer >= 0) {
    return;
  }
  while (value != root && !planner->plan->writes_through[value]) {
    planner->plan->writes_through[value] = true;
    value = node_at(planner, (uint32_t)values[value].producer)->inputs[0];
  }
}

static tn_status read_node(struct planner *planner, uint32_t index) {
  const struct graph_node *node = node_at(planner, index);
  struct schema *schema = snapshot_op(planner->context->snapshot, node->op)->schema;
  if (!schema) {
    report_unknown_ops(planner);
    return TN_NOT_FOUND;
  }
  planner->nodes[index] = (struct node_state){.schema = schema, .region = -1, .next_ordered = -1};
  planner->plan->nodes[index] = (struct placed){.placement = TN_PLACED_UNUSED, .region = -1};
  const tn_status status =
      signature_check_counts(&schema->def, node->input_count, node->output_count);
  if (status != TN_OK) {
    return node_failure(planner->graph, index, fail_within(status, "%s", node->op->text));
  }
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (node->inputs[i] >= 0 && (port_flags(planner, index, i) & TN_PORT_WRITE)) {
      note_write(planner, node->inputs[i]);
    }
  }
  for (uint32_t i = 0;
       (schema->def.flags & TN_OP_VIEW) && node->inputs[0] >= 0 && i < node->output_count; i++) {
    planner->values[node->first_output + (int32_t)i].root = planner->values[node->inputs[0]].root;
  }
  return TN_OK;
}

// The caller may pass one storage as two inputs, so writing one counts as writing them all.
static void spread_writes_over_inputs(struct planner *planner) {
  const tn_graph *graph = planner->graph;
  bool written = false;
  for (size_t i = 0; i < graph->inputs.count; i++) {
    planner->plan->written_inputs[i] = planner->values[graph->inputs.items[i].value].written;
    written = written || planner->plan->written_inputs[i];
  }
  for (size_t i = 0; written && i < graph->inputs.count; i++) {
    planner->values[graph->inputs.items[i].value].written = true;
  }
}

static bool is_written(const struct planner *planner, tn_value_id value) {
  return value >= 0 && planner->values[planner->values[value].root].written;
}

static bool must_keep_its_place(const struct planner *planner, uint32_t index) {
  const struct graph_node *node = node_at(planner, index);
  bool ordered = has_effects(planner->nodes[index].schema);
  for (uint32_t i = 0; i < node->input_count; i++) {
    ordered = ordered || (is_written(planner, node->inputs[i]) &&
                          !(port_flags(planner, index, i) & TN_PORT_SHAPE_ONLY));
  }
  for (uint32_t i = 0; i < node->output_count; i++) {
    ordered = ordered || is_written(planner, node->first_output + (int32_t)i);
  }
  return ordered;
}

// A folded node needs nothing any more, which can make a second pass find less.
static void find_needed(struct planner *planner) {
  for (size_t i = 0; i < planner->plan->value_count; i++) {
    planner->values[i].needed = planner->values[i].is_output;
  }
  for (uint32_t index = (uint32_t)planner->plan->node_count; index-- > 0;) {
    const struct graph_node *node = node_at(planner, index);
    bool needed = has_effects(planner->nodes[index].schema);
    for (uint32_t i = 0; i < node->output_count; i++) {
      needed = needed || planner->values[node->first_output + (int32_t)i].needed;
    }
    planner->nodes[index].needed = needed && !is_folded(planner, index);
    for (uint32_t i = 0; planner->nodes[index].needed && i < node->input_count; i++) {
      if (node->inputs[i] >= 0) {
        planner->values[node->inputs[i]].needed = true;
      }
    }
  }
}

// A node on the stack, and the next of its inputs to look at.
struct visit {
  uint32_t node, input;
};

// The node to fold before `value` can be had, or -1.
static int32_t to_fold(const struct planner *planner, tn_value_id value) {
  if (value < 0 || planner->plan->constants[value] || !planner->values[value].foldable) {
    return -1;
  }
  const int32_t producer = planner->graph->values.items[value].producer;
  return planner->nodes[producer].foldable ? producer : -1;
}

// Folds all that a value comes from. A chain may be as long as the graph, so this does not recurse.
static tn_status evaluate(struct planner *planner, tn_value_id value, struct visit *stack) {
  size_t depth = 0;
  int32_t next = to_fold(planner, value);
  while (next >= 0 || depth != 0) {
    if (next >= 0) {
      stack[depth++] = (struct visit){(uint32_t)next, 0};
    }
    struct visit *top = &stack[depth - 1];
    const struct graph_node *node = node_at(planner, top->node);
    for (next = -1; next < 0 && top->input < node->input_count; top->input++) {
      const bool read = !(port_flags(planner, top->node, top->input) & TN_PORT_SHAPE_ONLY);
      next = read ? to_fold(planner, node->inputs[top->input]) : -1;
    }
    if (next < 0) {
      TN_TRY(planner_fold(planner, top->node));
      planner->nodes[top->node].foldable = is_folded(planner, top->node);
      depth--;
    }
  }
  return TN_OK;
}

// What a node's inputs say of it.
struct traits {
  bool known, foldable, from_shape;
};

static tn_status read_inputs(struct planner *planner, uint32_t index, struct visit *stack,
                             struct traits *traits) {
  const struct graph_node *node = node_at(planner, index);
  *traits = (struct traits){.known = true, .foldable = !planner->nodes[index].ordered};
  for (uint32_t i = 0; i < node->input_count; i++) {
    const tn_value_id id = node->inputs[i];
    if (id < 0) {
      continue;
    }
    const struct value_state *value = &planner->values[id];
    const uint32_t port = port_flags(planner, index, i);
    TN_TRY(port & TN_PORT_VALUE ? evaluate(planner, id, stack) : TN_OK);
    traits->known =
        traits->known && value->layout && (!(port & TN_PORT_VALUE) || planner->plan->constants[id]);
    traits->foldable = traits->foldable && (value->foldable || (port & TN_PORT_SHAPE_ONLY));
    traits->from_shape = traits->from_shape || value->from_shape || (port & TN_PORT_SHAPE_ONLY);
  }
  traits->foldable = traits->foldable && traits->known;
  return TN_OK;
}

static tn_status infer_outputs(struct planner *planner, uint32_t index) {
  const struct graph_node *node = node_at(planner, index);
  struct node_state *state = &planner->nodes[index];
  const struct request request = planner_request(planner, index);
  state->signature = ARENA_NEW(&planner->scratch, struct signature, 1);
  TN_TRY(arena_status(&planner->scratch));
  TN_TRY(node_failure(planner->graph, index,
                      signature_build(state->signature, &planner->scratch, planner->context,
                                      state->schema, &request)));
  for (uint32_t i = 0; !(state->schema->def.flags & TN_OP_DYNAMIC) && i < node->output_count; i++) {
    planner->values[node->first_output + (int32_t)i].layout = &state->signature->outputs[i].layout;
  }
  return TN_OK;
}

static uint64_t first_fold_budget(const struct planner *planner) {
  uint64_t bytes = 0;
  for (size_t i = 0; i < planner->plan->value_count; i++) {
    const tn_tensor *constant = planner->plan->constants[i];
    bytes += constant ? (uint64_t)(constant->layout.high - constant->layout.low) : 0;
  }
  return FOLD_ALLOWANCE + FOLD_GROWTH * bytes;
}

// A view counts as dense, which its reader may make it. Outputs whose size depends on data are
// taken to be as large as the inputs.
static bool pay_for_folding(struct planner *planner, const struct signature *signature) {
  const bool dynamic = signature->op_flags & TN_OP_DYNAMIC;
  const tn_view *const *views = dynamic ? signature->input_views : signature->output_views;
  uint64_t bytes = 0;
  for (uint32_t i = 0; i < (dynamic ? signature->input_count : signature->output_count); i++) {
    bytes += views[i] ? dense_bytes(views[i]) : 0;
  }
  bytes = bytes <= FREE_FOLD_BYTES ? 0 : bytes;
  const bool affordable = bytes <= planner->fold_budget;
  planner->fold_budget -= affordable ? bytes : 0;
  return affordable;
}

static tn_status infer_node(struct planner *planner, uint32_t index, struct visit *stack) {
  const struct graph_node *node = node_at(planner, index);
  struct node_state *state = &planner->nodes[index];
  const uint32_t flags = state->schema->def.flags;
  struct traits traits;
  TN_TRY(read_inputs(planner, index, stack, &traits));
  TN_TRY(traits.known ? infer_outputs(planner, index) : TN_OK);
  state->foldable = traits.foldable && pay_for_folding(planner, state->signature);
  for (uint32_t i = 0; i < node->output_count; i++) {
    planner->values[node->first_output + (int32_t)i].foldable = state->foldable;
    planner->values[node->first_output + (int32_t)i].from_shape =
        state->foldable && traits.from_shape;
  }
  // Arithmetic on shapes, and views of constants, hide nothing that a claim hook could want.
  if (state->foldable && (flags & TN_OP_DYNAMIC) && node->output_count != 0) {
    return evaluate(planner, node->first_output, stack);
  }
  return traits.from_shape || (flags & TN_OP_VIEW) ? planner_fold(planner, index) : TN_OK;
}

static tn_status list_users(struct planner *planner) {
  size_t total = 0;
  for (int pass = 0; pass < 2; pass++) { // the first counts, the second fills in
    for (uint32_t index = 0; index < planner->plan->node_count; index++) {
      const struct graph_node *node = node_at(planner, index);
      for (uint32_t i = 0; planner->nodes[index].needed && i < node->input_count; i++) {
        struct value_state *value = node->inputs[i] < 0 ? NULL : &planner->values[node->inputs[i]];
        if (value && pass == 1) {
          value->users[value->user_count] = index;
        }
        if (value) {
          value->user_count++;
          total++;
        }
      }
    }
    uint32_t *users = pass == 0 ? ARENA_NEW(&planner->scratch, uint32_t, total) : NULL;
    TN_TRY(arena_status(&planner->scratch));
    for (size_t i = 0; users && i < planner->plan->value_count; i++) {
      planner->values[i].users = users;
      users += planner->values[i].user_count;
      planner->values[i].user_count = 0;
    }
  }
  return TN_OK;
}

tn_status planner_infer(struct planner *planner) {
  const uint32_t count = (uint32_t)planner->plan->node_count;
  struct visit *stack = ARENA_NEW(&planner->scratch, struct visit, count);
  TN_TRY(arena_status(&planner->scratch));

  for (uint32_t index = 0; index < count; index++) {
    TN_TRY(read_node(planner, index));
  }
  spread_writes_over_inputs(planner);
  planner->fold_budget = first_fold_budget(planner);
  find_needed(planner);
  for (uint32_t index = 0; index < count; index++) {
    planner->nodes[index].ordered = must_keep_its_place(planner, index);
    TN_TRY(planner->nodes[index].needed ? infer_node(planner, index, stack) : TN_OK);
  }
  find_needed(planner);
  return list_users(planner);
}
