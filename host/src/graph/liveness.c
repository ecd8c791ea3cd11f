// Finds which nodes a run needs, and which of those read each value.
#include "graph/planner.h"

void planner_find_needed(struct planner *planner) {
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
    if (!planner->nodes[index].needed) {
      continue;
    }
    for (uint32_t i = 0; i < node->input_count; i++) {
      if (node->inputs[i] >= 0) {
        planner->values[node->inputs[i]].needed = true;
      }
    }
  }
}

// Counts each value's users, and lists them too if the value has room for that.
static void visit_users(struct planner *planner) {
  for (uint32_t index = 0; index < planner->plan->node_count; index++) {
    if (!planner->nodes[index].needed) {
      continue;
    }
    const struct graph_node *node = node_at(planner, index);
    for (uint32_t i = 0; i < node->input_count; i++) {
      if (node->inputs[i] < 0) {
        continue;
      }
      struct value_state *value = &planner->values[node->inputs[i]];
      if (value->users) {
        value->users[value->user_count] = index;
      }
      value->user_count++;
    }
  }
}

tn_status planner_list_users(struct planner *planner) {
  visit_users(planner);
  size_t total = 0;
  for (size_t i = 0; i < planner->plan->value_count; i++) {
    total += planner->values[i].user_count;
  }
  uint32_t *users = ARENA_NEW(&planner->scratch, uint32_t, total);
  TN_TRY(arena_status(&planner->scratch));
  for (size_t i = 0; i < planner->plan->value_count; i++) {
    planner->values[i].users = users;
    users += planner->values[i].user_count;
    planner->values[i].user_count = 0;
  }
  visit_users(planner);
  return TN_OK;
}
