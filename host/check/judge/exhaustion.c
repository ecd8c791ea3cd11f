// Runs a case with each of its allocations from the host failing in turn, alone and with all after
// it. It may fail, but must not crash, leak or give a wrong result.
#include "judge/case_run.h"

// Sets `out_has_failed` unless the run made fewer allocations than that.
static bool survives_failure(const case_run *t, uint32_t allocation, bool is_lasting,
                             bool *out_has_failed) {
  runner r = t->setup;
  results got = {0};
  check_message why = {{0}};
  bool passed = succeeds(t->s, runner_open(&r));
  if (passed) {
    memory_fail_at(&t->s->memory, allocation, is_lasting);
    const tn_status status = runner_run(&r, &got);
    *out_has_failed = memory_fail_at(&t->s->memory, 0, false);
    passed =
        status != TN_OK || results_agree(&got, &t->wanted, t->allowed, -1, &why) ||
        verdict_fail(t->s, "ignores an allocation that fails, and is then wrong: %s", why.chars);
  }
  results_free(&got);
  runner_close(&r);
  return passed;
}

static bool survives_each_failure(session *s, const void *data) {
  enum { MOST_ALLOCATIONS = 200 };
  bool has_failed = true;
  (void)s;
  for (uint32_t allocation = 1; has_failed && allocation <= MOST_ALLOCATIONS; allocation++) {
    if (!survives_failure(data, allocation, true, &has_failed) ||
        !survives_failure(data, allocation, false, &has_failed)) {
      return false;
    }
  }
  return true;
}

bool survives_exhaustion(const case_run *t) {
  set_stage(t->s, "running with an allocation from the host that fails");
  return does_not_leak(t->s, survives_each_failure, t, "that the host's allocator fails it");
}
