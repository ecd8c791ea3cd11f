// A plugin's state passes to its next build, with no call lost or repeated.
#include "host/helpers.h"

#include <pthread.h>

static void start(void) {
  start_observed(NULL, NULL);
}

TestSuite(handover, .init = start, .fini = stop_clean);

Test(handover, state_follows_a_replacement_and_a_rollback_but_not_an_unload) {
  assert_ok(tn_plugin_load(runtime, FIXTURE("counter")));
  cr_assert_eq(version_of("counter.Next"), 0);
  assert_ok(tn_plugin_replace(runtime, FIXTURE("counter_tls")));
  cr_assert_eq(version_of("counter.Next"), 1);
  assert_ok(tn_plugin_rollback(runtime, "counter"));
  cr_assert_eq(version_of("counter.Next"), 2);
  assert_ok(tn_plugin_unload(runtime, "counter"));
  assert_ok(tn_plugin_load(runtime, FIXTURE("counter")));
  cr_assert_eq(version_of("counter.Next"), 0);
}

Test(handover, a_build_that_cannot_take_the_state_is_refused_and_the_state_is_kept) {
  const char *const builds[] = {FIXTURE("counter"), FIXTURE("counter_tls")};
  for (int i = 0; i < 2; i++) {
    assert_ok(tn_plugin_replace(runtime, builds[i]));
    assert_fails(tn_plugin_replace(runtime, FIXTURE("counter_later")), TN_INVALID_ARGUMENT,
                 "the state is of another version");
    cr_assert_eq(version_of("counter.Next"), i);
  }
}

static atomic_bool finished;
static atomic_long calls, wrong;

static void *count_up(void *input) {
  tn_context *own = NULL;
  wrong += tn_context_create(runtime, &own) != TN_OK;
  for (float value = -1; !finished && calls < 1 << 24; calls++) {
    tn_tensor *y = NULL;
    wrong += tn_call_by_name(own, "counter.Next", TENSORS(input), NO_ATTRS, &y, 1) != TN_OK ||
             tn_tensor_read(y, &value, sizeof value) != TN_OK || value != (float)calls;
    tn_tensor_release(y);
  }
  tn_context_release(own);
  return NULL;
}

// Half of these replacements close the old build first, and calls must not see the gap.
Test(handover, calls_wait_while_it_happens) {
  pthread_t thread;
  assert_ok(tn_flag_set(runtime, "loader.drain_timeout_ms", "60000"));
  assert_ok(tn_plugin_load(runtime, FIXTURE("counter")));
  cr_assert_eq(pthread_create(&thread, NULL, count_up, filled(1, 0)), 0);
  for (int round = 0; round < 100; round++) {
    const long before = calls;
    WAIT_UNTIL(calls > before || calls == 1 << 24);
    assert_ok(tn_plugin_replace(runtime, round % 2 ? FIXTURE("counter") : FIXTURE("counter_tls")));
  }
  finished = true;
  cr_assert(pthread_join(thread, NULL) == 0 && wrong == 0);
}
