// Tells whether a generated call goes to what is under test.
#include "judge/case_run.h"

static bool kernel_is_chosen(const case_run *t, const tn_list *candidates) {
  for (size_t i = 0; i < tn_list_count(candidates); i++) {
    const tn_candidate_info *k = tn_list_at(candidates, i);
    if (k->flags & TN_CANDIDATE_CHOSEN && names(t->g->backend, k->backend) &&
        strcmp(k->plugin, t->g->plugin) == 0 && strcmp(k->kernel, t->g->kernel) == 0) {
      return true;
    }
  }
  for (size_t i = 0; i < tn_list_count(candidates); i++) {
    const tn_candidate_info *k = tn_list_at(candidates, i);
    if (names(t->g->backend, k->backend) && strcmp(k->plugin, t->g->plugin) == 0 &&
        strcmp(k->kernel, t->g->kernel) == 0) {
      const bool is_outdated = t->g->summary.outdated[0] && strstr(k->reason, "revision");
      return verdict_skip(t->s, "%s", is_outdated ? t->g->summary.outdated : k->reason);
    }
  }
  return verdict_skip(t->s, "the kernel is not asked");
}

// Some decompositions come to views and constants alone.
static bool pieces_reach_backend(const case_run *t) {
  runner r = t->setup;
  tn_list *pieces = NULL;
  bool reaches = false;
  r.as_graph = true;
  if (runner_open(&r) == TN_OK &&
      tn_graph_explain_pieces(r.context, r.graph, r.inputs, r.input_count, &pieces) == TN_OK) {
    for (size_t i = 0; i < tn_list_count(pieces); i++) {
      const tn_node_info *piece = tn_list_at(pieces, i);
      reaches =
          reaches || (piece->placement <= TN_PLACED_REGION && names(t->g->backend, piece->backend));
    }
  }
  tn_list_release(pieces);
  runner_close(&r);
  return reaches;
}

static bool pieces_are_chosen(const case_run *t, const tn_list *candidates) {
  const uint32_t wanted = TN_CANDIDATE_CHOSEN | TN_CANDIDATE_DECOMPOSED;
  bool is_chosen = false;
  for (size_t i = 0; i < tn_list_count(candidates); i++) {
    is_chosen = is_chosen ||
                (((const tn_candidate_info *)tn_list_at(candidates, i))->flags & wanted) == wanted;
  }
  t->s->verdict->is_moot = !is_chosen || !pieces_reach_backend(t);
  return !t->s->verdict->is_moot;
}

static bool is_served(const case_run *t, const tn_list *explanation) {
  if (t->g->summary.kind == TN_CHECK_DECOMPOSITION) {
    return pieces_are_chosen(t, explanation);
  }
  return t->setup.as_graph ? plan_uses_subject(t->s, t->g, explanation, NULL)
                           : kernel_is_chosen(t, explanation);
}

bool subject_serves(const case_run *t, runner *r) {
  if (r->as_pieces) {
    return true;
  }
  tn_list *list = NULL;
  if (!succeeds(t->s, runner_explain(r, &list))) {
    return false;
  }
  const bool serves = is_served(t, list);
  tn_list_release(list);
  return serves;
}
