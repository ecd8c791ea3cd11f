// A watched folder.
#include "host/helpers.h"

#include <poll.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { PATIENCE_MS = 20000 };

static tn_watch *watch;
static sem_t reported;
static char reports[16][600];
static int written, taken;

static void report(const tn_watch_event *event) {
  static const char *const outcomes[] = {"", "loaded", "replaced", "unloaded", "refused"};
  (void)snprintf(reports[written++ % 16], sizeof reports[0], "%s %s %s", outcomes[event->outcome],
                 strrchr(event->path, '/') + 1, event->reason);
  sem_post(&reported);
}

static void start(void) {
  sem_init(&reported, 0, 0);
  start_observed(NULL, NULL);
}

static void finish(void) {
  tn_watch_release(watch);
  stop_clean();
}

TestSuite(watching, .init = start, .fini = finish);

// As an application's event loop would.
static const char *next_report(void) {
  while (sem_trywait(&reported) != 0) {
    struct pollfd readable = {.fd = tn_watch_descriptor(watch), .events = POLLIN};
    cr_assert_eq(poll(&readable, 1, PATIENCE_MS), 1, "nothing was reported");
    assert_ok(tn_watch_poll(watch, 0));
  }
  return reports[taken++ % 16];
}

static float version(void) {
  return first_float(call_op("hot.AddVersion", TENSORS(filled(1, 0)), NO_ATTRS));
}

static void watch_version_1(void) {
  (void)copy_file(FIXTURE("hot_1"), "hot.so", -1);
  assert_ok(tn_watch_create(runtime, scratch_folder(), 0, report, NULL, &watch));
  cr_assert_str_eq(next_report(), "loaded hot.so ");
  cr_assert_eq(version(), 1);
}

Test(watching, new_changed_and_deleted_files_are_followed) {
  watch_version_1();
  (void)copy_file(SOURCE_DIR "/LICENSE", "notes.txt", -1);
  (void)copy_file(FIXTURE("other"), "other.so", -1);
  cr_assert_str_eq(next_report(), "loaded other.so ");
  (void)copy_file(FIXTURE("hot_2"), "hot.so", -1);
  cr_assert_str_eq(next_report(), "replaced hot.so ");
  cr_assert_eq(version(), 2);
  cr_assert_eq(rename(copy_file(FIXTURE("hot_1"), ".hot.so", -1), scratch_path("hot.so")), 0);
  cr_assert_str_eq(next_report(), "replaced hot.so ");
  cr_assert_eq(version(), 1);
  cr_assert_eq(unlink(scratch_path("hot.so")), 0);
  cr_assert_str_eq(next_report(), "unloaded hot.so ");
  cr_assert(plugin_in(TN_PLUGIN_STATE_LOADED, "hot").size == 0 &&
            plugin_in(TN_PLUGIN_STATE_LOADED, "other").size != 0);
}

Test(watching, a_half_written_or_crashing_file_is_refused_until_it_is_whole) {
  watch_version_1();
  (void)copy_file(FIXTURE("hot_2"), "hot.so", 5000);
  const char *cut = next_report();
  assert_contains(cut, "cut short");
  (void)copy_file(FIXTURE("crashes"), "hot.so", -1);
  const char *crashed = next_report();
  assert_contains(crashed, "crashed");
  cr_assert_eq(version(), 1);
  (void)copy_file(FIXTURE("hot_2"), "hot.so", -1);
  cr_assert_str_eq(next_report(), "replaced hot.so ");
  cr_assert_eq(version(), 2);
}

Test(watching, deleting_and_writing_anew_or_renaming_never_leaves_a_gap) {
  watch_version_1();
  cr_assert_eq(unlink(scratch_path("hot.so")), 0);
  (void)copy_file(FIXTURE("hot_2"), "hot.so", -1);
  cr_assert_str_eq(next_report(), "replaced hot.so ");
  cr_assert_eq(rename(scratch_path("hot.so"), scratch_path("renamed.so")), 0);
  cr_assert_str_eq(next_report(), "replaced renamed.so ");
  assert_ok(tn_watch_poll(watch, PATIENCE_MS)); // until the deleted name's time is up
  cr_assert(version() == 2 && written == taken);
}

Test(watching, a_second_file_of_one_name_waits_for_the_first_to_go) {
  watch_version_1();
  (void)copy_file(FIXTURE("hot_2"), "second.so", -1);
  const char *refusal = next_report();
  assert_contains(refusal, "already loaded");
  cr_assert_eq(unlink(scratch_path("hot.so")), 0);
  cr_assert_str_eq(next_report(), "replaced second.so ");
  cr_assert_eq(version(), 2);
}

Test(watching, a_file_that_everyone_may_write_to_waits_for_its_chmod) {
  cr_assert_eq(chmod(copy_file(FIXTURE("hot_1"), "hot.so", -1), 0666), 0);
  assert_ok(tn_watch_create(runtime, scratch_folder(), 0, report, NULL, &watch));
  const char *refusal = next_report();
  assert_contains(refusal, "chmod o-w");
  cr_assert_eq(chmod(scratch_path("hot.so"), 0644), 0);
  cr_assert_str_eq(next_report(), "loaded hot.so ");
}

Test(watching, a_watcher_with_a_thread_needs_no_polling_and_may_outlive_the_runtime) {
  assert_fails(tn_watch_create(runtime, "/nowhere", 0, NULL, NULL, &watch), TN_NOT_FOUND,
               "cannot watch /nowhere");
  assert_ok(tn_watch_create(runtime, scratch_folder(), TN_WATCH_THREAD, report, NULL, &watch));
  (void)copy_file(FIXTURE("hot_2"), "hot.so", -1);
  cr_assert_eq(sem_timedwait(&reported, &(struct timespec){time(NULL) + PATIENCE_MS / 1000, 0}), 0);
  cr_assert_eq(version(), 2);
  const size_t threads = count_threads();
  stop();
  // The next change wakes the thread, which finds the runtime released, and ends.
  (void)copy_file(FIXTURE("hot_1"), "hot.so", -1);
  for (int waited = 0; count_threads() == threads; waited++) {
    cr_assert_lt(waited, PATIENCE_MS);
    (void)usleep(1000);
  }
  cr_assert_neq(sem_trywait(&reported), 0);
}

Test(watching, touching_a_file_does_not_use_up_the_rollback) {
  watch_version_1();
  (void)copy_file(FIXTURE("hot_2"), "hot.so", -1);
  cr_assert_str_eq(next_report(), "replaced hot.so ");
  (void)copy_file(FIXTURE("hot_2"), "hot.so", -1);
  assert_ok(tn_watch_poll(watch, 0));
  assert_ok(tn_plugin_rollback(runtime, "hot"));
  cr_assert(version() == 1 && written == taken);
}

Test(watching, a_private_library_may_arrive_late_and_be_overwritten) {
  assert_ok(tn_watch_create(runtime, scratch_folder(), 0, report, NULL, &watch));
  (void)copy_file(FIXTURE("first/private"), "a.so", -1);
  const char *refusal = next_report();
  assert_contains(refusal, "needs the library libhelper.so");
  (void)copy_file(FIXTURE("first/libhelper"), "libhelper.so", -1);
  cr_assert_str_eq(next_report(), "loaded a.so ");
  (void)copy_file(FIXTURE("first/libhelper"), "libhelper.so", 0);
  assert_floats(call_op("first.AddVersion", TENSORS(filled(1, 0)), NO_ATTRS), 11);
}

Test(watching, a_folder_that_is_made_anew_and_the_target_of_a_link_are_followed) {
  cr_assert_eq(mkdir(scratch_path("out"), 0755), 0);
  assert_ok(tn_watch_create(runtime, scratch_path("out"), 0, report, NULL, &watch));
  cr_assert(rmdir(scratch_path("out")) == 0 && mkdir(scratch_path("out"), 0755) == 0);
  (void)copy_file(FIXTURE("hot_1"), "out/hot.so.1", -1);
  cr_assert_eq(symlink("hot.so.1", scratch_path("out/hot.so")), 0);
  cr_assert_str_eq(next_report(), "loaded hot.so ");
  (void)copy_file(FIXTURE("hot_2"), "out/hot.so.1", -1);
  cr_assert_str_eq(next_report(), "replaced hot.so ");
  cr_assert_eq(version(), 2);
}
