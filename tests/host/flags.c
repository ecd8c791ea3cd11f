// Flags, and the thread count that they default to.
#include "base/quota.h"
#include "host/helpers.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

TestSuite(flags, .fini = stop_clean);

static void assert_flag(const char *name, const char *value, const char *origin) {
  tn_list *list = NULL;
  int found = 0;
  assert_ok(tn_list_flags(runtime, &list));
  for (size_t i = 0; i < tn_list_count(list); i++) {
    const tn_flag_info *flag = tn_list_at(list, i);
    if (strcmp(flag->name, name) == 0) {
      cr_assert(strcmp(flag->value, value) == 0 && strcmp(flag->origin, origin) == 0 && *flag->doc,
                "%s is '%s' from %s", name, flag->value, flag->origin);
      found++;
    }
  }
  tn_list_release(list);
  cr_assert_eq(found, 1);
}

Test(flags, the_api_beats_the_environment_which_beats_detection_and_the_default) {
  start_observed(STRINGS(TOY), NULL);
  assert_flag("toy.memory", "0", "default");
  assert_ok(tn_backend_start(runtime, "toy"));
  assert_flag("toy.memory", "268435456", "detected");
  stop();
  setenv("TENON_TOY_MEMORY", "2048", 1);
  start_on_toy(NULL);
  assert_flag("toy.memory", "2048", "environment");
  stop();
  start_on_toy(STRINGS("toy.memory=1024"));
  assert_flag("toy.memory", "1024", "api");
}

static tn_status create_with(const char *setting) {
  const tn_runtime_options options = {.size = sizeof options,
                                      .flags = TN_RUNTIME_NO_DISCOVERY,
                                      .platform = &observed_platform,
                                      .plugins = STRINGS(TOY),
                                      .settings = STRINGS(setting)};
  return tn_runtime_create(&options, &runtime);
}

Test(flags, names_and_values_are_checked) {
  assert_fails(create_with("toy.memroy=1"), TN_NOT_FOUND,
               "unknown flag 'toy.memroy'; did you mean 'toy.memory'?");
  assert_fails(create_with("threads=1"), TN_NOT_FOUND, "did you mean 'cpu.threads'?");
  assert_fails(create_with("toy.memory=lots"), TN_INVALID_ARGUMENT, "is an integer, not 'lots'");
  assert_fails(create_with("cpu.threads=-1"), TN_INVALID_ARGUMENT, "between 0 and 4096");
  assert_fails(create_with("cpu.pin"), TN_INVALID_ARGUMENT, "NAME=VALUE");
  setenv("TENON_CALL_FALLBACK", "perhaps", 1);
  assert_fails(create_with(NULL), TN_INVALID_ARGUMENT,
               "TENON_CALL_FALLBACK: flag 'call.fallback' is true or false");
}

Test(flags, one_that_a_backend_has_consumed_cannot_change_and_carries_over_a_replacement) {
  start_observed(STRINGS(TOY), NULL);
  assert_ok(tn_flag_set(runtime, "toy.memory", "512"));
  assert_ok(tn_backend_start(runtime, "toy"));
  assert_ok(tn_plugin_replace(runtime, TOY));
  assert_ok(tn_flag_set(runtime, "toy.memory", "512"));
  assert_fails(tn_flag_set(runtime, "toy.memory", "1024"), TN_WRONG_STATE,
               "already in use as '512'");
  assert_flag("toy.memory", "512", "api");
  assert_ok(tn_plugin_unload(runtime, "toy"));
  assert_fails(tn_flag_set(runtime, "toy.memory", "1024"), TN_NOT_FOUND, "unknown flag");
}

static void write_file(const char *name, const char *text) {
  char path[1024];
  (void)snprintf(path, sizeof path, "%s", scratch_path(name));
  for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    (void)mkdir(path, 0700);
    *slash = '/';
  }
  FILE *file = fopen(path, "w");
  cr_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

Test(flags, the_quota_is_the_tightest_along_the_cgroups_path_in_either_version) {
  write_file("proc/self/cgroup", "0::/pod/box\n");
  write_file("sys/fs/cgroup/pod/box/cpu.max", "max 100000\n");
  cr_assert_eq(cpu_quota(scratch_folder()), 0);
  write_file("sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
  cr_assert_eq(cpu_quota(scratch_folder()), 3);
  write_file("sys/fs/cgroup/cpu.max", "50000 100000\n");
  cr_assert_eq(cpu_quota(scratch_folder()), 1);
  write_file("proc/self/cgroup", "5:cpuset:/x\n4:cpu,cpuacct:/docker/abc\n");
  write_file("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "400000\n");
  write_file("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  cr_assert_eq(cpu_quota(scratch_folder()), 4);
}

Test(flags, the_thread_count_stays_within_the_affinity_mask_unless_it_is_set) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET((size_t)sched_getcpu(), &one);
  cr_assert_eq(sched_setaffinity(0, sizeof one, &one), 0);
  start_with(NULL, NULL);
  uint32_t threads = 0;
  assert_ok(tn_context_get_threads(context, &threads));
  cr_assert_eq(threads, 1);
  assert_ok(tn_flag_set(runtime, "cpu.threads", "3"));
  assert_ok(tn_context_set_threads(context, 0));
  assert_ok(tn_context_get_threads(context, &threads));
  cr_assert_eq(threads, 3);
}

static void assert_namespace_refused(const char *flag) {
  char plugin[64];
  (void)snprintf(plugin, sizeof plugin, "%.*s", (int)strcspn(flag, "."), flag);
  const tn_flag_def flags[] = {TN_FLAG(.name = flag, .type = TN_FLAG_STRING)};
  assert_fails(LOAD_INLINE(plugin, TN_FLAGS(flags)), TN_BAD_PLUGIN, "the host's own namespaces");
}

Test(flags, the_hosts_namespaces_and_its_name_are_not_for_plugins) {
  tn_list *list = NULL;
  start_with(NULL, NULL);
  assert_ok(tn_list_flags(runtime, &list));
  cr_assert_gt(tn_list_count(list), 0);
  for (size_t i = 0; i < tn_list_count(list); i++) {
    assert_namespace_refused(((const tn_flag_info *)tn_list_at(list, i))->name);
  }
  tn_list_release(list);
  assert_namespace_refused("Plugin.path");
  assert_namespace_refused("tenon.anything");
  const tn_backend_def backends[] = {TN_BACKEND(.name = "host")};
  assert_fails(LOAD_INLINE("acme", TN_BACKENDS(backends)), TN_BAD_PLUGIN, "cannot be named 'host'");
}
