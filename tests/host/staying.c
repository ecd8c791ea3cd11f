// Old code that something may still call stays mapped, and scarce things are not used up.
#include "host/helpers.h"

#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static void start(void) {
  start_observed(STRINGS(BUNDLED("reference")), STRINGS("loader.probe=false"));
}

TestSuite(staying, .init = start, .fini = stop_clean);

static const char *retiring(void) {
  const tn_plugin_info info = plugin_in(TN_PLUGIN_STATE_RETIRING, "hot");
  return info.size ? info.reason : "";
}

static void assert_stays_until_its_thread_ends(const char *plugin) {
  cr_assert_eq(setenv("HOT_STOP", scratch_path("stop"), 1), 0);
  assert_ok(tn_plugin_load(runtime, plugin));
  (void)version_of("hot.AddVersion");
  assert_ok(tn_plugin_replace(runtime, FIXTURE("hot_2")));
  cr_assert_eq(version_of("hot.AddVersion"), 2);
  assert_contains(retiring(), "a thread that it started");
  (void)copy_file(FIXTURE("hot_1"), "stop", 0);
  WAIT_UNTIL(!*retiring());
}

Test(staying, a_build_stays_until_the_thread_that_it_left_has_ended) {
  assert_stays_until_its_thread_ends(FIXTURE("leaves_a_thread"));
  cr_assert_eq(count_lines_with("/proc/self/maps", "leaves_a_thread.so"), 0);
}

Test(staying, so_does_one_that_left_a_cxx_thread) {
  assert_stays_until_its_thread_ends(FIXTURE("cxx/hot_1"));
}

Test(staying, a_build_that_joins_its_thread_is_unmapped) {
  assert_ok(tn_plugin_load(runtime, FIXTURE("joins_a_thread")));
  assert_ok(tn_plugin_unload(runtime, "hot"));
  cr_assert_eq(count_lines_with("/proc/self/maps", "joins_a_thread.so"), 0);
}

static void *call_and_replace(void *data) {
  tn_tensor *y = NULL;
  const bool done =
      tn_call_by_name(context, "hot.AddVersion", TENSORS(data), NO_ATTRS, &y, 1) == TN_OK &&
      tn_plugin_replace(runtime, FIXTURE("hot_2")) == TN_OK;
  return done ? NULL : data;
}

Test(staying, a_keys_destructor_runs_after_its_build_was_replaced) {
  static int destroyed;
  char address[32];
  pthread_t thread;
  void *failure = NULL;
  (void)snprintf(address, sizeof address, "%p", (void *)&destroyed);
  cr_assert_eq(setenv("HOT_COUNTER", address, 1), 0);
  assert_ok(tn_plugin_load(runtime, FIXTURE("key")));
  cr_assert_eq(pthread_create(&thread, NULL, call_and_replace, filled(1, 0)), 0);
  cr_assert(pthread_join(thread, &failure) == 0 && !failure && destroyed == 1);
  assert_contains(retiring(), "pthread_key_create");
}

// ThreadSanitizer takes minutes over so many mapped builds, so it gets only the first hundred. They
// are made by one thread, and the next test makes keys scarce under every sanitizer.
#if defined(__SANITIZE_THREAD__)
enum { KEPT_KEY_ROUNDS = 100 };
#else
enum { KEPT_KEY_ROUNDS = PTHREAD_KEYS_MAX + 100 };
#endif

// The build aborts if it gets no key.
Test(staying, builds_that_each_keep_a_key_do_not_use_the_keys_up) {
  for (int round = 0; round < KEPT_KEY_ROUNDS; round++) {
    assert_ok(tn_plugin_replace(runtime, FIXTURE("key")));
  }
  cr_assert_eq(version_of("hot.AddVersion"), 3);
}

Test(staying, nor_do_those_whose_key_outlives_their_code) {
  for (int round = 0; round < PTHREAD_KEYS_MAX + 100; round++) {
    assert_ok(tn_plugin_replace(runtime, FIXTURE("key_of_free")));
  }
  cr_assert_str_empty(retiring());
}

Test(staying, a_build_stays_while_its_signal_handler_is_installed) {
  assert_ok(tn_plugin_load(runtime, FIXTURE("handles_a_signal")));
  assert_ok(tn_plugin_unload(runtime, "hot"));
  cr_assert_eq(raise(SIGUSR2), 0);
  assert_contains(retiring(), "a signal handler");
  (void)signal(SIGUSR2, SIG_DFL);
  cr_assert_str_empty(retiring());
}

Test(staying, what_the_linker_keeps_is_listed) {
  assert_ok(tn_plugin_load(runtime, FIXTURE("sticky_1")));
  (void)version_of("hot.AddVersion");
  assert_ok(tn_plugin_unload(runtime, "hot"));
  assert_contains(retiring(), "thread_local");
}

Test(staying, plugins_with_initial_exec_data_are_replaced_in_turn_without_end) {
  assert_ok(tn_plugin_load(runtime, FIXTURE("tls_1")));
  assert_ok(tn_plugin_load(runtime, FIXTURE("tls_other")));
  for (int round = 0; round < 100; round++) {
    assert_ok(tn_plugin_replace(runtime, round % 2 ? FIXTURE("tls_1") : FIXTURE("tls_2")));
    cr_assert(version_of("hot.AddVersion") == (round % 2 ? 1 : 2) &&
              version_of("other.AddVersion") == 7);
    assert_ok(tn_plugin_replace(runtime, FIXTURE("tls_other")));
  }
  assert_ok(tn_plugin_rollback(runtime, "hot"));
  cr_assert(version_of("hot.AddVersion") == 2 && !*retiring());
}

Test(staying, a_build_that_was_closed_for_a_refused_one_serves_again_and_can_go_back) {
  assert_ok(tn_plugin_load(runtime, FIXTURE("tls_1")));
  assert_ok(tn_plugin_replace(runtime, FIXTURE("tls_2")));
  for (int round = 0; round < 20; round++) {
    cr_assert_eq(version_of("hot.AddVersion"), 2);
    assert_fails(tn_plugin_replace(runtime, FIXTURE("tls_incompatible")), TN_CONFLICT,
                 "incompatible");
  }
  assert_ok(tn_plugin_rollback(runtime, "hot"));
  cr_assert_eq(version_of("hot.AddVersion"), 1);
}

Test(staying, one_that_must_also_stay_is_refused_while_the_reserve_still_has_room) {
  assert_ok(tn_plugin_load(runtime, FIXTURE("tls_key")));
  int replaced = 0;
  while (tn_plugin_replace(runtime, FIXTURE("tls_key")) == TN_OK) {
    replaced++;
  }
  assert_contains(tn_last_error(), "initial-exec thread-local data");
  cr_assert(replaced > 0 && version_of("hot.AddVersion") == 3);
  assert_ok(tn_plugin_load(runtime, FIXTURE("tls_other")));
  assert_ok(tn_plugin_rollback(runtime, "hot"));
  cr_assert_eq(version_of("hot.AddVersion"), 3);
}

Test(staying, a_call_that_hangs_holds_up_no_change) {
  assert_ok(tn_flag_set(runtime, "loader.drain_timeout_ms", "50"));
  assert_ok(tn_plugin_load(runtime, FIXTURE("hot_1")));
  begin_hung_call();
  assert_ok(tn_plugin_replace(runtime, FIXTURE("hot_2")));
  // The call is known to hang by now, and is not waited for again.
  assert_ok(tn_flag_set(runtime, "loader.drain_timeout_ms", "3600000"));
  assert_ok(tn_plugin_replace(runtime, FIXTURE("tls_1")));
  assert_ok(tn_plugin_replace(runtime, FIXTURE("tls_2")));
  cr_assert_eq(version_of("hot.AddVersion"), 2);
  assert_ok(tn_plugin_unload(runtime, "hot"));
  cr_assert_str_eq(retiring(), "calls in flight");
  end_hung_call();
  cr_assert_str_empty(retiring());
}
