// Gives the expected results: the reference's for a standard op, and for any other those of its
// host kernel or its decomposition.
#include "judge/case_run.h"
#include "judge/tested.h"

tn_status ask_oracle(const case_run *t, const test_case *c, results *out) {
  runner r = t->oracle;
  r.c = c;
  return runner_run_once(r, out);
}

// Where that kernel declines, the decomposition would take its place, and might judge itself.
static tn_status ask_host_kernel(case_run *t) {
  runner r = t->oracle;
  tn_list *candidates = NULL;
  tn_status status = runner_open(&r);
  status = status == TN_OK ? runner_explain(&r, &candidates) : status;
  for (size_t i = 0; status == TN_OK && i < tn_list_count(candidates); i++) {
    const uint32_t flags = ((const tn_candidate_info *)tn_list_at(candidates, i))->flags;
    if (flags & TN_CANDIDATE_CHOSEN && flags & (TN_CANDIDATE_DECOMPOSED | TN_CANDIDATE_INHERITED)) {
      status = tn_set_error(TN_UNSUPPORTED, "its kernel on '%s' declines", r.backend);
    }
  }
  status = status == TN_OK ? runner_run(&r, &t->wanted) : status;
  tn_list_release(candidates);
  runner_close(&r);
  return status;
}

bool choose_oracle(case_run *t) {
  t->oracle = (runner){.c = t->c, .backend = "reference", .threads = 1};
  if (!t->request.schema) {
    t->oracle.runtime = t->s->oracle;
    t->oracle.as_graph = t->setup.as_graph;
    return true;
  }
  tn_status status = TN_UNSUPPORTED;
  t->oracle.runtime = t->s->runtime;
  if (t->g->peer[0]) {
    set_stage(t->s, "running the op's host kernel on guessed inputs");
    t->oracle.backend = t->g->peer;
    status = ask_host_kernel(t);
  }
  if (status == TN_OK) { // if the two agree, each has tested the other
    tested_add(&t->s->verdict->tested, t->g->peer, t->g->subject);
  }
  if (status == TN_UNSUPPORTED && t->g->pieces_may_judge) {
    set_stage(t->s, "running the op's decomposition on guessed inputs");
    t->oracle.backend = "reference";
    t->oracle.as_pieces = true;
    status = ask_oracle(t, t->c, &t->wanted);
  }
  return status == TN_OK ||
         verdict_skip(t->s, "no valid call was found, so give its ports hints: %s",
                      tn_last_error());
}

void name_the_oracle(const case_run *t) {
  if (!t->request.schema) {
    return;
  }
  const bool is_pieces = t->g->summary.kind == TN_CHECK_DECOMPOSITION;
  verdict_fail(t->s, "%sdisagrees with ", is_pieces ? "the decomposition " : "");
  if (t->oracle.as_pieces) {
    verdict_fail(t->s, "the op's decomposition: ");
  } else {
    verdict_fail(t->s, "the op's host kernel on '%s': ", t->oracle.backend);
  }
}
