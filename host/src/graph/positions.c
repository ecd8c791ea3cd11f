// Keeps the arithmetic of sizes and write positions on the host, in a device's plan.
//
// The host reads both: a size that only the run tells, to infer a shape, and the position of an
// update to a variable, to check it and save what is there (undo.c). If the device had computed
// them, the host would wait for each. So the few ops that lead there from shapes and from the
// graph's integer inputs run as folding does, in host memory.
#include "graph/planner.h"

enum { MOST_ELEMENTS = 1 << 16 }; // such as a mask, which is summed for a length

// A value's `mark`.
enum { ON_DEVICE, MAY_STAY, STAYS };

static bool is_few_integers(const struct value_state *value) {
  const tn_view *view = value->layout ? &value->layout->view : NULL;
  const uint32_t code = view ? TN_DTYPE_CODE(view->dtype) : TN_CODE_FLOAT;
  return (code == TN_CODE_INT || code == TN_CODE_UINT || code == TN_CODE_BOOL) &&
         view->count <= MOST_ELEMENTS;
}

static bool may_stay(const struct planner *planner, uint32_t index) {
  const struct node_state *state = state_at(planner, index);
  bool may = state->needed && is_call(planner, index) && state->region < 0 && !state->ordered &&
             !(op_flags(planner, index) & TN_OP_DYNAMIC);
  for (uint32_t i = 0; may && i < state->call.input_count; i++) {
    may = state->call.inputs[i] < 0 || value_at(planner, state->call.inputs[i])->mark == MAY_STAY ||
          (port_flags(planner, index, i) & TN_PORT_SHAPE_ONLY);
  }
  for (uint32_t i = 0; may && state->signature && i < state->call.output_count; i++) {
    may = is_few_integers(output_at(planner, index, i));
  }
  return may;
}

static void find_candidates(const struct planner *planner) {
  for (tn_value_id i = 0; i < (tn_value_id)planner->values.count; i++) {
    struct value_state *value = value_at(planner, i);
    const bool is_given = value->producer < 0 && is_few_integers(value);
    value->mark = is_given || value->constant || value->foldable ? MAY_STAY : ON_DEVICE;
  }
  for (uint32_t index = 0; index < node_count(planner); index++) {
    const uint32_t count = may_stay(planner, index) ? node_at(planner, index)->output_count : 0;
    for (uint32_t i = 0; i < count; i++) {
      output_at(planner, index, i)->mark = MAY_STAY;
    }
  }
}

// True if that is news.
static bool keep(const struct planner *planner, tn_value_id value) {
  if (value < 0 || value_at(planner, value)->mark != MAY_STAY) {
    return false;
  }
  value_at(planner, value)->mark = STAYS;
  return true;
}

static bool keep_positions_in(const struct planner *planner, tn_value_id variable) {
  const struct value_state *state = value_at(planner, variable);
  bool has_kept = false;
  for (uint32_t user = 0; user < state->user_count; user++) {
    const struct node_state *node = state_at(planner, state->users[user]);
    const uint64_t reads = node->schema->def.footprint ? node->schema->def.footprint_reads : 0;
    for (uint32_t i = 0; i < node->call.input_count && i < 64; i++) {
      has_kept |= (reads >> i & 1) && keep(planner, node->call.inputs[i]);
    }
  }
  return has_kept;
}

// A variable that positions come from, such as a cache's length, stays for the next run too.
static bool keep_more(const struct planner *planner) {
  bool has_kept = false;
  for (size_t i = 0; i < planner->graph->inputs.count; i++) {
    const struct graph_port *input = &planner->graph->inputs.items[i];
    if (input->tie < 0) {
      continue;
    }
    has_kept |= keep_positions_in(planner, input->value);
    if (value_at(planner, input->value)->mark == STAYS) {
      has_kept |= keep(planner, planner->plan->outputs[input->tie]);
    }
  }
  return has_kept;
}

static void keep_sources(const struct planner *planner) {
  for (uint32_t index = node_count(planner); index-- > 0;) {
    struct node_state *state = state_at(planner, index);
    for (uint32_t i = 0; i < state->call.output_count; i++) {
      state->stays_on_host |= !state->foldable && output_at(planner, index, i)->mark == STAYS;
    }
    const uint32_t count = state->needed && is_call(planner, index) ? state->call.input_count : 0;
    for (uint32_t i = 0; i < count; i++) {
      const uint32_t flags = port_flags(planner, index, i);
      if (state->stays_on_host ? !(flags & TN_PORT_SHAPE_ONLY) : flags & TN_PORT_VALUE) {
        (void)keep(planner, state->call.inputs[i]);
      }
    }
  }
}

void planner_keep_positions_on_host(const struct planner *planner) {
  if (!planner->plan->space) {
    return;
  }
  find_candidates(planner);
  do {
    keep_sources(planner);
  } while (keep_more(planner));
  for (tn_value_id i = 0; i < (tn_value_id)planner->values.count; i++) {
    value_at(planner, i)->mark = 0;
  }
}
