// Tells whether a plan gives any work to what is under test.
#include "judge/judge.h"

// Views and folded nodes have no kernel, so they belong to the plugin that defines their op.
static bool defines(session *s, const char *plugin, const char *op) {
  tn_list *ops = NULL;
  if (tn_list_ops(s->runtime, op, &ops) != TN_OK) {
    return false;
  }
  const bool same = strcmp(((const tn_op_info *)tn_list_at(ops, 0))->plugin, plugin) == 0;
  tn_list_release(ops);
  return same;
}

static bool is_subjects(session *s, const group *g, const tn_node_info *node) {
  if (g->summary.kind != TN_CHECK_FOLDER) {
    return node->placement == TN_PLACED_REGION && names(g->backend, node->backend);
  }
  if (node->placement == TN_PLACED_VIEW || node->placement == TN_PLACED_FOLDED) {
    return defines(s, g->plugin, node->op);
  }
  const bool any_plugin = !s->options->plugins || !s->options->plugins[0];
  return node->placement != TN_PLACED_UNUSED && names(g->backend, node->backend) &&
         (any_plugin || strcmp(node->plugin, g->plugin) == 0);
}

static bool has_subjects(session *s, const group *g, const tn_list *nodes) {
  for (size_t i = 0; i < tn_list_count(nodes); i++) {
    if (is_subjects(s, g, tn_list_at(nodes, i))) {
      return true;
    }
  }
  return false;
}

bool plan_uses_subject(session *s, const group *g, const tn_list *plan, const tn_list *pieces) {
  if (tn_list_count(plan) == 0 && defines(s, g->plugin, "Constant")) {
    return true; // the importer has turned its only node into a constant
  }
  if (has_subjects(s, g, plan) || (pieces && has_subjects(s, g, pieces))) {
    return true;
  }
  return verdict_skip(s, g->summary.kind == TN_CHECK_FOLDER ? "none of its own kernels serves it"
                                                            : "not claimed");
}
