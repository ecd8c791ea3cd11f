// What a plain dlopen takes loads by default, and a replacement never runs old code in silence.
#include "host/helpers.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static void start(void) {
  start_observed(NULL, NULL);
}

TestSuite(linking, .init = start, .fini = stop_clean);

static void assert_loads_and_is_replaced(const char *path, float value) {
  for (int round = 0; round < 3; round++) {
    assert_ok(tn_plugin_replace(runtime, path));
    cr_assert_eq(version_of("hot.AddVersion"), value);
  }
  assert_ok(tn_plugin_rollback(runtime, "hot"));
  cr_assert_eq(version_of("hot.AddVersion"), value);
  cr_assert_eq(plugin_in(TN_PLUGIN_STATE_RETIRING, "hot").size, 0);
}

Test(linking, libraries_that_use_each_others_symbols_without_naming_each_other_load) {
  assert_loads_and_is_replaced(FIXTURE("underlinked/hot"), 31);
}

Test(linking, a_librarys_library_is_found_through_the_plugins_rpath) {
  assert_loads_and_is_replaced(FIXTURE("repaired/hot"), 32);
}

static const char *deploy_first(const char *folder) {
  char name[64];
  cr_assert_eq(mkdir(scratch_path(folder), 0755), 0);
  (void)snprintf(name, sizeof name, "%s/libhelper.so", folder);
  (void)copy_file(FIXTURE("first/libhelper"), name, -1);
  (void)snprintf(name, sizeof name, "%s/private.so", folder);
  return copy_file(FIXTURE("first/private"), name, -1);
}

Test(linking, a_folder_may_have_a_colon_or_a_dollar_in_its_name) {
  assert_ok(tn_plugin_load(runtime, deploy_first("v1:$LIB")));
  cr_assert_eq(version_of("first.AddVersion"), 11);
}

Test(linking, libraries_are_found_beside_a_link_and_beside_its_target) {
  cr_assert_eq(symlink(deploy_first("real"), scratch_path("private.so")), 0);
  assert_ok(tn_plugin_load(runtime, scratch_path("private.so")));
  assert_ok(tn_plugin_unload(runtime, "first"));
  cr_assert_eq(rename(scratch_path("real/libhelper.so"), scratch_path("libhelper.so")), 0);
  assert_ok(tn_plugin_load(runtime, scratch_path("private.so")));
  cr_assert_eq(version_of("first.AddVersion"), 11);
}

Test(linking, a_plugin_finds_its_data_by_dladdr_and_a_library_by_its_origin) {
  FILE *file = fopen(scratch_path("value"), "w");
  cr_assert(file && fputs("500", file) >= 0 && fclose(file) == 0);
  (void)copy_file(FIXTURE("first/libhelper"), "libhelper.so", -1);
  char path[1024];
  (void)snprintf(path, sizeof path, "%s", copy_file(FIXTURE("beside"), "hot.so", -1));
  assert_loads_and_is_replaced(path, 511);
}

Test(linking, the_same_bytes_from_a_second_path_change_nothing_unless_they_replace) {
  assert_ok(tn_plugin_load(runtime, FIXTURE("hot_1")));
  const uint64_t generation = plugin_in(TN_PLUGIN_STATE_LOADED, "hot").generation;
  assert_ok(tn_plugin_load(runtime, copy_file(FIXTURE("hot_1"), "copy.so", -1)));
  cr_assert_eq(plugin_in(TN_PLUGIN_STATE_LOADED, "hot").generation, generation);
  assert_ok(tn_plugin_replace(runtime, scratch_path("copy.so")));
  cr_assert_gt(plugin_in(TN_PLUGIN_STATE_LOADED, "hot").generation, generation);
}

static void assert_new_library_is_refused_until_an_unload(void) {
  cr_assert_eq(version_of("first.AddVersion"), 11);
  assert_fails(tn_plugin_replace(runtime, scratch_path("out/private.so")), TN_CONFLICT,
               "out/libhelper.so has changed");
  assert_ok(tn_plugin_rollback(runtime, "first"));
  cr_assert_eq(version_of("first.AddVersion"), 11);
  assert_ok(tn_plugin_unload(runtime, "first"));
  assert_ok(tn_plugin_load(runtime, scratch_path("out/private.so")));
  cr_assert_eq(version_of("first.AddVersion"), 12);
}

Test(linking, a_private_library_that_is_written_over_harms_nobody_and_is_named) {
  assert_ok(tn_plugin_load(runtime, deploy_first("out")));
  assert_ok(tn_plugin_replace(runtime, scratch_path("out/private.so")));
  (void)copy_file(FIXTURE("second/libhelper"), "out/libhelper.so", 0);
  cr_assert_eq(version_of("first.AddVersion"), 11);
  (void)copy_file(FIXTURE("second/libhelper"), "out/libhelper.so", -1);
  assert_new_library_is_refused_until_an_unload();
}

Test(linking, a_private_library_that_is_renamed_into_place_is_named) {
  assert_ok(tn_plugin_load(runtime, deploy_first("out")));
  assert_ok(tn_plugin_replace(runtime, scratch_path("out/private.so")));
  cr_assert_eq(
      rename(copy_file(FIXTURE("second/libhelper"), "new", -1), scratch_path("out/libhelper.so")),
      0);
  assert_new_library_is_refused_until_an_unload();
}

Test(linking, a_private_library_that_is_cut_short_is_refused) {
  const char *plugin = deploy_first("out");
  (void)copy_file(FIXTURE("first/libhelper"), "out/libhelper.so", 5000);
  assert_fails(tn_plugin_load(runtime, plugin), TN_BAD_PLUGIN, "libhelper.so: it is cut short");
}

Test(linking, a_library_that_calls_into_its_plugin_calls_the_new_build) {
  for (int round = 0; round < 4; round++) {
    assert_ok(
        tn_plugin_replace(runtime, round % 2 ? FIXTURE("bound/hot_2") : FIXTURE("bound/hot_1")));
    cr_assert_eq(version_of("hot.AddVersion"), round % 2 ? 42 : 41);
  }
  assert_ok(tn_plugin_rollback(runtime, "hot"));
  cr_assert_eq(version_of("hot.AddVersion"), 41);
}

Test(linking, such_a_library_is_there_for_a_rollback_when_its_file_has_gone) {
  (void)copy_file(FIXTURE("bound/libfront"), "libfront.so", -1);
  assert_ok(tn_plugin_load(runtime, copy_file(FIXTURE("bound/hot_1"), "hot.so", -1)));
  assert_ok(tn_plugin_replace(runtime, copy_file(FIXTURE("bound/hot_2"), "hot.so", -1)));
  cr_assert_eq(unlink(scratch_path("libfront.so")), 0);
  assert_fails(tn_plugin_replace(runtime, scratch_path("hot.so")), TN_BAD_PLUGIN, "libfront.so");
  cr_assert_eq(version_of("hot.AddVersion"), 42);
  assert_ok(tn_plugin_rollback(runtime, "hot"));
  cr_assert_eq(version_of("hot.AddVersion"), 41);
}

Test(linking, a_library_outside_the_plugins_run_path_is_private_too) {
  cr_assert(chdir(scratch_folder()) == 0 && mkdir("lib", 0755) == 0 && mkdir("more", 0755) == 0);
  (void)copy_file(FIXTURE("elsewhere/libfront"), "lib/libfront.so", -1);
  (void)copy_file(FIXTURE("repaired/libback"), "more/libback.so", -1);
  assert_ok(tn_plugin_load(runtime, FIXTURE("elsewhere/hot")));
  (void)copy_file(FIXTURE("underlinked/libback"), "more/libback.so", -1);
  cr_assert_eq(version_of("hot.AddVersion"), 32);
  assert_fails(tn_plugin_replace(runtime, FIXTURE("elsewhere/hot")), TN_CONFLICT,
               "libback.so has changed");
  assert_ok(tn_plugin_unload(runtime, "hot"));
  assert_ok(tn_plugin_load(runtime, FIXTURE("elsewhere/hot")));
  cr_assert_eq(version_of("hot.AddVersion"), 31);
}

Test(linking, a_library_that_the_plugin_opens_is_private_and_never_stale) {
  (void)copy_file(FIXTURE("first/libhelper"), "libhelper.so", -1);
  assert_ok(tn_plugin_load(runtime, copy_file(FIXTURE("opens"), "hot.so", -1)));
  (void)copy_file(FIXTURE("second/libhelper"), "libhelper.so", -1);
  cr_assert_eq(version_of("hot.AddVersion"), 11);
  assert_ok(tn_plugin_replace(runtime, scratch_path("hot.so")));
  cr_assert_eq(version_of("hot.AddVersion"), 12);
}

Test(linking, nor_is_it_when_a_new_one_is_renamed_into_place) {
  (void)copy_file(FIXTURE("first/libhelper"), "libhelper.so", -1);
  assert_ok(tn_plugin_load(runtime, copy_file(FIXTURE("opens"), "hot.so", -1)));
  cr_assert_eq(
      rename(copy_file(FIXTURE("second/libhelper"), "new", -1), scratch_path("libhelper.so")), 0);
  assert_ok(tn_plugin_replace(runtime, scratch_path("hot.so")));
  cr_assert_eq(version_of("hot.AddVersion"), 12);
}

// Loads versions 1, 2 and 3 in turn, each of which adds that many times `factor`.
static void cycle_through_versions(const char *kind, int rounds, float factor) {
  for (int round = 0; round < rounds; round++) {
    char path[1024];
    (void)snprintf(path, sizeof path, FIXTURE("versioned/%s_%d"), kind, 1 + round % 3);
    assert_ok(tn_plugin_replace(runtime, path));
    cr_assert_eq(version_of("hot.AddVersion"), factor * (float)(1 + round % 3));
  }
  assert_ok(tn_plugin_rollback(runtime, "hot"));
  cr_assert_eq(version_of("hot.AddVersion"), factor * (float)(1 + (rounds - 2) % 3));
}

Test(linking, each_version_of_a_cxx_library_has_its_own_statics) {
  cycle_through_versions("cxx", 6, 11);
}

Test(linking, libraries_with_initial_exec_data_succeed_each_other_without_end) {
  cycle_through_versions("tls", 30, 1);
}

Test(linking, each_build_of_a_cxx_plugin_has_its_own_statics) {
  for (int round = 0; round < 4; round++) {
    assert_ok(tn_plugin_replace(runtime, round % 2 ? FIXTURE("cxx/hot_2") : FIXTURE("cxx/hot_1")));
    cr_assert_eq(version_of("hot.AddVersion"), round % 2 ? 2 : 1);
  }
  cr_assert_eq(plugin_in(TN_PLUGIN_STATE_RETIRING, "hot").size, 0);
}

Test(linking, a_replacement_is_probed_by_default) {
  assert_ok(tn_plugin_load(runtime, FIXTURE("hot_1")));
  assert_fails(tn_plugin_replace(runtime, FIXTURE("crashes")), TN_BAD_PLUGIN, "crashed");
  cr_assert_eq(version_of("hot.AddVersion"), 1);
}

// The probe gives up on this build, which loads well enough if it is only given the time.
Test(linking, either_flag_turns_the_probe_of_replacements_off) {
  assert_ok(tn_flag_set(runtime, "loader.probe_timeout_ms", "1"));
  assert_ok(tn_plugin_load(runtime, FIXTURE("hot_1")));
  assert_fails(tn_plugin_replace(runtime, FIXTURE("slow")), TN_BAD_PLUGIN, "hung");
  assert_ok(tn_flag_set(runtime, "loader.probe_replacements", "false"));
  assert_ok(tn_plugin_replace(runtime, FIXTURE("slow")));
  assert_ok(tn_plugin_unload(runtime, "hot"));
  assert_ok(tn_flag_set(runtime, "loader.probe_replacements", "true"));
  assert_ok(tn_flag_set(runtime, "loader.probe", "false"));
  assert_ok(tn_plugin_replace(runtime, FIXTURE("slow")));
}
