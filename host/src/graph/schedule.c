// Puts nodes and regions in an order, and makes a step of each.
//
// This is Kahn's topological sort, taking the earliest ready node first, so nodes keep their own
// order as far as regions allow. A region is ready once all that it reads is there. If that can
// never be, because a path leaves it and comes back, it is dissolved, and its nodes run one by one.
#include "graph/planner.h"

// Ready nodes, the earliest on top. A region is there as its first node.
struct heap {
  uint32_t *items;
  size_t count;
};

static void push(struct heap *heap, uint32_t node) {
  size_t at = heap->count++;
  for (; at != 0 && heap->items[(at - 1) / 2] > node; at = (at - 1) / 2) {
    heap->items[at] = heap->items[(at - 1) / 2];
  }
  heap->items[at] = node;
}

static uint32_t pop(struct heap *heap) {
  const uint32_t top = heap->items[0];
  const uint32_t last = heap->items[--heap->count];
  size_t at = 0;
  for (size_t child = 1; child < heap->count; at = child, child = 2 * child + 1) {
    child += child + 1 < heap->count && heap->items[child + 1] < heap->items[child];
    if (heap->items[child] >= last) {
      break;
    }
    heap->items[at] = heap->items[child];
  }
  heap->items[at] = last;
  return top;
}

typedef void edge_fn(struct planner *planner, struct heap *ready, uint32_t from, uint32_t to);

static void visit_successors(struct planner *planner, struct heap *ready, uint32_t index,
                             edge_fn *visit) {
  const struct graph_node *node = node_at(planner, index);
  for (uint32_t i = 0; i < node->output_count; i++) {
    const struct value_state *value = value_at(planner, node->first_output + (int32_t)i);
    for (uint32_t user = 0; user < value->user_count; user++) {
      visit(planner, ready, index, value->users[user]);
    }
  }
  if (state_at(planner, index)->next_ordered >= 0) {
    visit(planner, ready, index, (uint32_t)state_at(planner, index)->next_ordered);
  }
}

// The region that an edge enters, if it comes from outside one.
static struct region *entered(struct planner *planner, uint32_t from, uint32_t to) {
  const int32_t region = state_at(planner, to)->region;
  return region >= 0 && region != state_at(planner, from)->region ? &planner->regions.items[region]
                                                                  : NULL;
}

static void add_edge(struct planner *planner, struct heap *ready, uint32_t from, uint32_t to) {
  (void)ready;
  struct region *region = entered(planner, from, to);
  state_at(planner, to)->waiting++;
  if (region) {
    region->waiting++;
  }
}

static void remove_edge(struct planner *planner, struct heap *ready, uint32_t from, uint32_t to) {
  struct region *region = entered(planner, from, to);
  if (--state_at(planner, to)->waiting == 0 && state_at(planner, to)->region < 0) {
    push(ready, to);
  }
  if (region && --region->waiting == 0) {
    push(ready, region->nodes[0]);
  }
}

static void find_first_ready(struct planner *planner, struct heap *ready) {
  int32_t later = -1;
  for (uint32_t index = node_count(planner); index-- > 0;) {
    struct node_state *state = state_at(planner, index);
    if (state->needed && state->ordered) {
      state->next_ordered = later;
      later = (int32_t)index;
    }
    if (state->needed) {
      visit_successors(planner, ready, index, add_edge);
    }
  }
  for (uint32_t index = 0; index < node_count(planner); index++) {
    const struct node_state *state = state_at(planner, index);
    const struct region *region =
        state->region >= 0 ? &planner->regions.items[state->region] : NULL;
    if (region ? region->nodes[0] == index && region->waiting == 0
               : state->needed && state->waiting == 0) {
      push(ready, index);
    }
  }
}

static void dissolve(struct planner *planner, struct heap *ready, int32_t index) {
  const struct region *region = &planner->regions.items[index];
  for (uint32_t i = 0; i < region->node_count; i++) {
    state_at(planner, region->nodes[i])->region = -1;
    if (state_at(planner, region->nodes[i])->waiting == 0) {
      push(ready, region->nodes[i]);
    }
  }
}

static void add_step(struct planner *planner, const struct step *step) {
  struct plan *plan = planner->plan;
  const struct signature *signature = step->binding ? &step->binding->signature : NULL;
  const uint32_t ports = step->input_count + step->output_count;
  state_at(planner, step->node)->placed.leads = true;
  plan->steps[plan->step_count++] = *step;
  plan->most_ports = ports > plan->most_ports ? ports : plan->most_ports;
  if (signature && !step->binding->space &&
      step->binding->kernel.frame.call.scratch_size > plan->scratch_bytes) {
    plan->scratch_bytes = step->binding->kernel.frame.call.scratch_size;
  }
  if (!signature || (signature->op_flags & TN_OP_DYNAMIC)) {
    return;
  }
  // A kernel may have chosen its outputs' order, and a region's are no views whatever its nodes'
  // were. That changes the views after them.
  const bool is_view = signature->op_flags & TN_OP_VIEW;
  for (uint32_t i = 0; i < step->output_count; i++) {
    struct value_state *value = value_at(planner, step->outputs[i]);
    value->layout = &signature->outputs[i].layout;
    value->is_kernel_output = !is_view;
    value->is_ordered =
        is_view ? value_at(planner, step->inputs[0])->is_ordered : !is_dense(&value->layout->view);
  }
}

static tn_status make_late_step(struct planner *planner, uint32_t index,
                                const struct late_step **out_late) {
  struct plan *plan = planner->plan;
  struct node_state *state = state_at(planner, index);
  struct late_step late = {.op = state->call.op,
                           .attrs = state->call.attrs,
                           .control = state->call.control,
                           .widening = is_call(planner, index) ? planner_widening(planner, index)
                                                               : WIDENS_NEVER,
                           .stays_on_host = state->stays_on_host,
                           .is_wide = state->is_wide};
  if (state->placed.ordinal != 0) {
    TN_TRY(attrs_copy(&plan->arena, late.attrs, &late.attrs));
  }
  if (late.widening != WIDENS_NEVER && !plan->conversion) {
    plan->conversion = planner->conversion->name;
    op_set_add(&planner->scratch, &planner->consulted, plan->conversion);
  }
  state->placed.placement = late.control ? TN_PLACED_CONTROL : TN_PLACED_DYNAMIC;
  *out_late = arena_copy(&plan->arena, &late, 1, sizeof late);
  return arena_status(&plan->arena);
}

// An op that only the device has runs there after all.
static tn_status bind_call(struct planner *planner, uint32_t index) {
  const tn_status status = planner_bind(planner, index, false);
  if (status != TN_UNSUPPORTED || !state_at(planner, index)->stays_on_host) {
    return status;
  }
  state_at(planner, index)->stays_on_host = false;
  return planner_bind(planner, index, false);
}

static tn_status bind_node(struct planner *planner, uint32_t index) {
  struct node_placement *placed = &state_at(planner, index)->placed;
  struct schema *none = NULL;
  const tn_status status = is_call(planner, index) ? bind_call(planner, index)
                                                   : snapshot_require_op(planner->context->snapshot,
                                                                         placed->op->text, &none);
  if (planner->request->purpose == PLAN_FOR_ADVICE &&
      (status == TN_UNSUPPORTED || status == TN_NOT_FOUND)) {
    placed->placement = TN_PLACED_NOWHERE;
    placed->refusal = arena_string(&planner->plan->arena, tn_last_error());
    return TN_OK;
  }
  TN_TRY(planner_failure(planner, index, status));
  placed->placement = op_flags(planner, index) & TN_OP_VIEW ? TN_PLACED_VIEW : TN_PLACED_KERNEL;
  placed->placement = placed->binding->pieces.plan ? TN_PLACED_DECOMPOSED : placed->placement;
  return TN_OK;
}

static tn_status place_node(struct planner *planner, uint32_t index) {
  const struct graph_node *node = node_at(planner, index);
  const struct node_placement *placed = &state_at(planner, index)->placed;
  const struct late_step *late = NULL;
  TN_TRY(planner_fold(planner, index));
  if (is_folded(planner, index)) {
    return TN_OK;
  }
  if (node->control || (is_call(planner, index) && !state_at(planner, index)->signature)) {
    TN_TRY(make_late_step(planner, index, &late));
  } else {
    TN_TRY(bind_node(planner, index));
  }
  if (placed->placement == TN_PLACED_NOWHERE) {
    return TN_OK;
  }
  tn_value_id *outputs = ARENA_NEW(&planner->plan->arena, tn_value_id, node->output_count);
  TN_TRY(arena_status(&planner->plan->arena));
  for (uint32_t i = 0; i < node->output_count; i++) {
    outputs[i] = node->first_output + (int32_t)i;
  }
  add_step(planner, &(struct step){.binding = placed->binding,
                                   .late = late,
                                   .node = index,
                                   .inputs = node->inputs,
                                   .outputs = outputs,
                                   .input_count = node->input_count,
                                   .output_count = node->output_count});
  return TN_OK;
}

static tn_status place_region(struct planner *planner, struct heap *ready, int32_t index) {
  const struct region *region = &planner->regions.items[index];
  struct step step;
  const tn_status status = planner_bind_region(planner, index, &step);
  if (status == TN_DECLINED) {
    dissolve(planner, ready, index);
    return TN_OK;
  }
  TN_TRY(planner_failure(planner, region->nodes[0], status));
  add_step(planner, &step);
  for (uint32_t i = 0; i < region->node_count; i++) {
    visit_successors(planner, ready, region->nodes[i], remove_edge);
  }
  return TN_OK;
}

tn_status planner_schedule(struct planner *planner) {
  const uint32_t count = node_count(planner);
  struct heap ready = {ARENA_NEW(&planner->scratch, uint32_t, count), 0};
  uint32_t needed = 0;
  for (uint32_t i = 0; i < count; i++) {
    needed += state_at(planner, i)->needed;
  }
  planner->plan->steps = ARENA_NEW(&planner->plan->arena, struct step, needed);
  TN_TRY(arena_status(&planner->plan->arena));
  TN_TRY(arena_status(&planner->scratch));
  find_first_ready(planner, &ready);
  for (uint32_t earliest = 0; earliest < count;) {
    TN_TRY(stop_check(&planner->context->workspace.stop, false));
    if (!state_at(planner, earliest)->needed ||
        state_at(planner, earliest)->placed.placement != TN_PLACED_UNUSED) {
      earliest++;
    } else if (ready.count == 0) {
      // All before this node have run, so only its region can be holding it back.
      assert(state_at(planner, earliest)->region >= 0);
      dissolve(planner, &ready, state_at(planner, earliest)->region);
    } else if (state_at(planner, ready.items[0])->region >= 0) {
      TN_TRY(place_region(planner, &ready, state_at(planner, pop(&ready))->region));
    } else {
      const uint32_t index = pop(&ready);
      TN_TRY(place_node(planner, index));
      visit_successors(planner, &ready, index, remove_edge);
    }
  }
  return TN_OK;
}
