// Judges a call with a bad index or divisor. It must fail, at once or at the next wait, and leave
// the backend fit for the next call.
#include "cases/spoil.h"
#include "judge/case_run.h"

// A failure on a device may take the input's values with it, and reading them then fails too.
static bool leaves_its_input(const case_run *t, runner *r, const char *what) {
  const case_value *x = &t->c->values[r->c->nodes->inputs[0]];
  results got = {0};
  case_array after = {0};
  const bool is_changed = runner_run_in_place(r, &got) != TN_OK &&
                          array_read(r->inputs[0], &after) == TN_OK &&
                          memcmp(after.data, x->array.data, array_bytes(&after)) != 0;
  results_free(&got);
  array_free(&after);
  return !is_changed ||
         verdict_fail(t->s,
                      "fails for %s, but has by then changed the input that it updates in place. "
                      "With TN_KERNEL_TRAIT_UPDATES, check before writing",
                      what);
}

static bool fails(const case_run *t, const test_case *bad, const char *what) {
  runner r = t->setup;
  results got = {0};
  r.c = bad;
  check_message stage = {{0}};
  message_add(&stage, "running with %s", what);
  set_stage(t->s, stage.chars);
  tn_status status = runner_open(&r);
  status = status == TN_OK ? runner_run(&r, &got) : status;
  bool passed = true;
  if (status == TN_OK) {
    passed = verdict_fail(t->s, "does not check its %s: it accepts %s. Such a call must fail%s",
                          strstr(what, "index") ? "indices" : "divisors", what,
                          strstr(what, "index") ? "; see tn_checked_index" : "");
  } else if (status == TN_DEVICE_LOST) {
    passed = verdict_fail(t->s, "loses its device over %s: %s", what, tn_last_error());
  } else if (t->g->updates && t->g->summary.kind == TN_CHECK_KERNEL) {
    passed = leaves_its_input(t, &r, what);
  }
  results_free(&got);
  runner_close(&r);
  return passed;
}

static bool is_served(const case_run *t) {
  runner r = t->setup;
  const bool served = succeeds(t->s, runner_open(&r)) && subject_serves(t, &r);
  runner_close(&r);
  return served;
}

static bool recovers(case_run *t, const char *what) {
  check_message why = {{0}};
  set_stage(t->s, "running a valid call after one that failed");
  return succeeds(t->s, ask_oracle(t, t->c, &t->wanted)) &&
         succeeds(t->s, runner_run_once(t->setup, &t->got)) &&
         (results_agree(&t->got, &t->wanted, t->allowed, -1, &why) ||
          verdict_fail(t->s, "is wrong in the call after one with %s: %s", what, why.chars));
}

bool refuses_bad_value(case_run *t, uint32_t turn) {
  test_case *bad = draw_case(&t->request);
  check_message what = {{0}};
  // The reference says whether the value is bad here: a circular cache takes any large index.
  const bool is_bad = spoil(bad, turn, &what) && ask_oracle(t, bad, &t->got) != TN_OK;
  t->s->verdict->is_moot = !is_bad;
  message_add(&t->s->verdict->description, ", with %s", what.chars);
  const bool passed =
      is_bad && is_served(t) && fails(t, bad, what.chars) && recovers(t, what.chars);
  case_free(bad);
  return passed;
}
