// Tells whether a plan gives any work to what is under test.
#include "judge/tested.h"

// Views, folded nodes and those that a run will decompose have no kernel. So they belong to the
// plugin that defines their op.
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
  const bool is_undecided = node->placement == TN_PLACED_DYNAMIC && !*node->backend;
  if (node->placement == TN_PLACED_VIEW || node->placement == TN_PLACED_FOLDED || is_undecided) {
    return defines(s, g->plugin, node->op);
  }
  const bool any_plugin = !s->options->plugins || !s->options->plugins[0];
  return node->placement != TN_PLACED_UNUSED && names(g->backend, node->backend) &&
         (any_plugin || strcmp(node->plugin, g->plugin) == 0);
}

static bool has_subjects(session *s, const group *g, const tn_list *nodes) {
  bool has = false;
  for (size_t i = 0; i < tn_list_count(nodes); i++) {
    const tn_node_info *node = tn_list_at(nodes, i);
    if (!is_subjects(s, g, node)) {
      continue;
    }
    has = true;
    if (g->summary.kind == TN_CHECK_FOLDER) {
      const bool is_kernel =
          node->placement == TN_PLACED_KERNEL || node->placement == TN_PLACED_DYNAMIC;
      tested_add(&s->verdict->tested, is_kernel ? node->backend : "", node->op);
    }
  }
  return has;
}

bool plan_uses_subject(session *s, const group *g, const tn_list *plan, const tn_list *pieces) {
  if (tn_list_count(plan) == 0 && defines(s, g->plugin, "Constant")) {
    return true; // the importer has turned its only node into a constant
  }
  const bool is_in_pieces = pieces && has_subjects(s, g, pieces);
  if (has_subjects(s, g, plan) || is_in_pieces) {
    return true;
  }
  return verdict_skip(s, g->summary.kind == TN_CHECK_FOLDER ? "none of its own kernels serves it"
                                                            : "not claimed");
}
