// Finds which nodes a run needs, and which of those read each value.
#include "graph/planner.h"

void planner_find_needed(struct planner *planner) {
  for (tn_value_id i = 0; i < (tn_value_id)planner->values.count; i++) {
    value_at(planner, i)->needed = value_at(planner, i)->is_output = false;
    value_at(planner, i)->is_read = false;
  }
  for (size_t i = 0; i < planner->graph->outputs.count; i++) {
    struct value_state *output = value_at(planner, planner->plan->outputs[i]);
    output->needed = output->is_output = true;
  }
  for (uint32_t index = node_count(planner); index-- > 0;) {
    const struct graph_node *node = node_at(planner, index);
    bool needed = has_effects(state_at(planner, index)->schema);
    for (uint32_t i = 0; i < node->output_count; i++) {
      needed = needed || output_at(planner, index, i)->needed;
    }
    state_at(planner, index)->needed = needed && !is_folded(planner, index) &&
                                       state_at(planner, index)->placed.rewrite == NOT_REWRITTEN;
    if (!state_at(planner, index)->needed) {
      continue;
    }
    for (uint32_t i = 0; i < node->input_count; i++) {
      if (node->inputs[i] >= 0) {
        struct value_state *input = value_at(planner, node->inputs[i]);
        input->needed = input->is_read = true;
      }
    }
  }
}

// Counts each value's users, and lists them too if the value has room for that.
static void visit_users(struct planner *planner) {
  for (uint32_t index = 0; index < node_count(planner); index++) {
    if (!state_at(planner, index)->needed) {
      continue;
    }
    const struct graph_node *node = node_at(planner, index);
    for (uint32_t i = 0; i < node->input_count; i++) {
      if (node->inputs[i] < 0) {
        continue;
      }
      struct value_state *value = value_at(planner, node->inputs[i]);
      if (value->users) {
        value->users[value->user_count] = index;
      }
      value->user_count++;
    }
  }
}

tn_status planner_list_users(struct planner *planner) {
  for (tn_value_id i = 0; i < (tn_value_id)planner->values.count; i++) {
    value_at(planner, i)->users = NULL;
    value_at(planner, i)->user_count = 0;
  }
  visit_users(planner);
  size_t total = 0;
  for (tn_value_id i = 0; i < (tn_value_id)planner->values.count; i++) {
    total += value_at(planner, i)->user_count;
  }
  uint32_t *users = ARENA_NEW(&planner->scratch, uint32_t, total);
  TN_TRY(arena_status(&planner->scratch));
  for (tn_value_id i = 0; i < (tn_value_id)planner->values.count; i++) {
    value_at(planner, i)->users = users;
    users += value_at(planner, i)->user_count;
    value_at(planner, i)->user_count = 0;
  }
  visit_users(planner);
  return TN_OK;
}
