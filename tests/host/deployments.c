// A watched folder follows however its files get there.
#include "host/helpers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static tn_watch *watch;
static char last_reason[1024];
static int reports;

static void report(const tn_watch_event *event) {
  (void)snprintf(last_reason, sizeof last_reason, "%s", event->reason);
  reports++;
}

static void start(void) {
  start_observed(STRINGS(BUNDLED("reference")), NULL);
}

static void finish(void) {
  tn_watch_release(watch);
  stop_clean();
}

TestSuite(deployments, .init = start, .fini = finish);

static void await_report(void) {
  const int before = reports;
  for (int polls = 0; reports == before; polls++) {
    cr_assert_lt(polls, 20, "nothing was reported");
    assert_ok(tn_watch_poll(watch, 2000));
  }
}

static void await_version(float version) {
  await_report();
  cr_assert_str_empty(last_reason);
  cr_assert_eq(version_of("hot.AddVersion"), version);
}

static void make_release(const char *folder, const char *plugin) {
  char name[64];
  (void)snprintf(name, sizeof name, "%s/hot.so", folder);
  cr_assert_eq(mkdir(scratch_path(folder), 0755), 0);
  (void)copy_file(plugin, name, -1);
}

static void point_link(const char *link, const char *target) {
  cr_assert_eq(symlink(target, scratch_path("..new")), 0);
  cr_assert_eq(rename(scratch_path("..new"), scratch_path(link)), 0);
}

static void watch_folder(const char *name) {
  assert_ok(tn_watch_create(runtime, scratch_path(name), 0, report, NULL, &watch));
  cr_assert_str_empty(last_reason);
}

static void make_volume(void) {
  cr_assert_eq(mkdir(scratch_path("volume"), 0755), 0);
  make_release("volume/..1", FIXTURE("hot_1"));
  point_link("volume/..data", "..1");
  point_link("volume/hot.so", "..data/hot.so");
}

static void update_volume(void) {
  make_release("volume/..2", FIXTURE("hot_2"));
  point_link("volume/..data", "..2");
  cr_assert(unlink(scratch_path("volume/..1/hot.so")) == 0 &&
            rmdir(scratch_path("volume/..1")) == 0);
}

Test(deployments, a_kubernetes_volume_is_followed_through_its_links) {
  make_volume();
  watch_folder("volume");
  update_volume();
  await_version(2);
}

Test(deployments, so_is_one_that_everyone_may_write_to_but_that_is_mounted_read_only) {
  if (!take_own_mounts()) {
    cr_skip_test("this process may not mount");
  }
  make_volume();
  cr_assert(chmod(scratch_path("volume"), 01777) == 0 && mkdir(scratch_path("pod"), 0755) == 0);
  cr_assert(mount(scratch_path("volume"), scratch_path("pod"), NULL, MS_BIND, NULL) == 0 &&
            mount(NULL, scratch_path("pod"), NULL, MS_REMOUNT | MS_BIND | MS_RDONLY, NULL) == 0);
  watch_folder("pod");
  update_volume();
  await_version(2);
  cr_assert_eq(umount2(scratch_path("pod"), MNT_DETACH), 0);
}

Test(deployments, a_folder_that_is_mounted_over_is_followed) {
  if (!take_own_mounts()) {
    cr_skip_test("this process may not mount");
  }
  make_release("out", FIXTURE("hot_1"));
  make_release("new", FIXTURE("hot_2"));
  watch_folder("out");
  cr_assert_eq(mount(scratch_path("new"), scratch_path("out"), NULL, MS_BIND, NULL), 0);
  await_version(2);
  cr_assert_eq(umount2(scratch_path("out"), MNT_DETACH), 0);
  await_version(1);
}

Test(deployments, a_link_to_the_folder_that_is_pointed_elsewhere_is_followed) {
  make_release("1", FIXTURE("hot_1"));
  make_release("2", FIXTURE("hot_2"));
  point_link("current", "1");
  watch_folder("current/");
  point_link("current", "2");
  await_version(2);
  (void)copy_file(FIXTURE("hot_1"), "2/hot.so", -1);
  await_version(1);
}

Test(deployments, the_cure_for_a_folder_that_everyone_may_write_to_takes_effect) {
  make_release("1", FIXTURE("hot_1"));
  make_release("2", FIXTURE("hot_2"));
  cr_assert_eq(chmod(scratch_path("2"), 0777), 0);
  point_link("current", "1");
  watch_folder("current");
  point_link("current", "2");
  await_report();
  assert_contains(last_reason, "chmod o-w");
  cr_assert_eq(chmod(scratch_path("2"), 0755), 0);
  await_version(2);
}

Test(deployments, a_file_that_is_published_with_linkat_is_loaded) {
  char source[64];
  watch_folder("");
  const int file = open(scratch_folder(), O_TMPFILE | O_WRONLY, 0644);
  (void)snprintf(source, sizeof source, "/proc/self/fd/%d", file);
  cr_assert_eq(symlink(source, scratch_path("draft")), 0);
  (void)copy_file(FIXTURE("hot_2"), "draft", -1);
  cr_assert_eq(linkat(AT_FDCWD, source, AT_FDCWD, scratch_path("hot.so"), AT_SYMLINK_FOLLOW), 0);
  await_version(2);
  close(file);
}

// A write through a link in another folder raises no event here, as one by another machine does
// not.
Test(deployments, a_change_that_inotify_does_not_see_is_found) {
  make_release("out", FIXTURE("hot_1"));
  cr_assert_eq(link(scratch_path("out/hot.so"), scratch_path("elsewhere")), 0);
  watch_folder("out");
  (void)copy_file(FIXTURE("hot_2"), "elsewhere", -1);
  await_version(2);
}

static void assert_is_followed_by_rescans(void) {
  make_release("out", FIXTURE("hot_1"));
  watch_folder("out");
  (void)copy_file(FIXTURE("hot_2"), "out/hot.so", -1);
  await_version(2);
  cr_assert_eq(unlink(scratch_path("out/hot.so")), 0);
  await_report();
  cr_assert_eq(plugin_in(TN_PLUGIN_STATE_LOADED, "hot").size, 0);
}

// The limits belong to the whole machine, so their errors are injected.
Test(deployments, it_goes_on_at_the_limit_of_watches) {
  fail_system_call(SYS_inotify_add_watch, ENOSPC);
  assert_is_followed_by_rescans();
}

Test(deployments, it_goes_on_at_the_limit_of_inotify_instances) {
  fail_system_call(SYS_inotify_init1, EMFILE);
  assert_is_followed_by_rescans();
}

Test(deployments, a_private_library_that_changes_after_its_plugin_is_reported) {
  (void)copy_file(FIXTURE("first/libhelper"), "libhelper.so", -1);
  (void)copy_file(FIXTURE("first/private"), "private.so", -1);
  watch_folder("");
  (void)copy_file(FIXTURE("second/libhelper"), "libhelper.so", -1);
  await_report();
  assert_contains(last_reason, "libhelper.so has changed");
  cr_assert_eq(version_of("first.AddVersion"), 11);
}

Test(deployments, a_call_that_hangs_does_not_stop_the_watcher) {
  assert_ok(tn_flag_set(runtime, "loader.drain_timeout_ms", "50"));
  make_release("out", FIXTURE("hot_1"));
  watch_folder("out");
  begin_hung_call();
  for (int round = 0; round < 3; round++) {
    (void)copy_file(round % 2 ? FIXTURE("hot_1") : FIXTURE("hot_2"), "out/hot.so", -1);
    await_version(round % 2 ? 1 : 2);
  }
  end_hung_call();
}

static _Atomic tn_status polled = TN_OK;

static void poll_and_release(const tn_watch_event *event) {
  (void)event;
  tn_watch *own = watch;
  const tn_status status = tn_watch_poll(own, 0);
  watch = NULL;
  tn_watch_release(own);
  reports++;
  polled = status;
}

static void assert_report_may_poll_and_release(uint32_t flags) {
  assert_ok(tn_watch_create(runtime, scratch_folder(), flags, poll_and_release, NULL, &watch));
  (void)copy_file(FIXTURE("hot_1"), "hot.so", -1);
  (void)copy_file(FIXTURE("other"), "other.so", -1);
  if (flags == 0) {
    assert_ok(tn_watch_poll(watch, -1));
  }
  WAIT_UNTIL(polled != TN_OK);
  cr_assert(polled == TN_WRONG_STATE && reports == 1);
  stop();
  WAIT_UNTIL(live_allocations == 0);
}

Test(deployments, a_report_that_polls_gets_a_status_and_may_release_its_watcher) {
  assert_report_may_poll_and_release(0);
}

Test(deployments, it_may_on_the_watchers_own_thread_too) {
  assert_report_may_poll_and_release(TN_WATCH_THREAD);
}
