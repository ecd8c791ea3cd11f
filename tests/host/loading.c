// Finding and loading plugin files, good and bad.
#include "host/helpers.h"

#include <elf.h>
#include <fcntl.h>
#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static void start(void) {
  start_observed(NULL, NULL);
}

TestSuite(loading, .init = start, .fini = stop_clean);

static void discover_in(const char *const *folders, uint32_t flags) {
  stop();
  const tn_runtime_options options = {
      .size = sizeof options, .flags = flags, .platform = &observed_platform, .folders = folders};
  assert_ok(tn_runtime_create(&options, &runtime));
  assert_ok(tn_context_create(runtime, &context));
  assert_ok(tn_scope_begin(context));
}

static const char *new_folder(const char *name) {
  cr_assert_eq(mkdir(scratch_path(name), 0755), 0);
  return scratch_path(name);
}

Test(loading, the_first_plugin_of_a_name_wins_along_the_search_path) {
  (void)new_folder("own");
  (void)new_folder("listed");
  (void)copy_file(FIXTURE("hot_1"), "own/hot.so", -1);
  (void)copy_file(FIXTURE("hot_2"), "listed/hot.so", -1);
  (void)copy_file(FIXTURE("other"), "listed/other.so", -1);
  (void)copy_file(FIXTURE("rival"), "rival.so", -1);
  char variable[1024];
  (void)snprintf(variable, sizeof variable, ":%s::/nowhere", scratch_path("listed"));
  cr_assert(setenv("TENON_PLUGIN_PATH", variable, 1) == 0 && chdir(scratch_folder()) == 0);
  discover_in(STRINGS(scratch_path("own")), 0);
  cr_assert(version_of("hot.AddVersion") == 1 && version_of("other.AddVersion") == 7);
  assert_contains(plugin_in(TN_PLUGIN_STATE_SHADOWED, "hot").reason, "own/hot.so");
  cr_assert(plugin_in(TN_PLUGIN_STATE_LOADED, "reference").size != 0 &&
            plugin_in(TN_PLUGIN_STATE_LOADED, "rival").size == 0);
  tn_list *folders = NULL;
  assert_ok(tn_list_folders(runtime, &folders));
  cr_assert_eq(tn_list_count(folders), 4);
  assert_contains(((const tn_folder_info *)tn_list_at(folders, 2))->problem, "No such file");
  cr_assert_str_eq(((const tn_folder_info *)tn_list_at(folders, 3))->origin, "bundled");
  tn_list_release(folders);
}

Test(loading, a_file_that_is_reached_twice_is_loaded_once_and_silently) {
  cr_assert_eq(symlink(copy_file(FIXTURE("hot_1"), "a.so", -1), scratch_path("b.so")), 0);
  discover_in(STRINGS(scratch_folder(), scratch_path(".")), TN_RUNTIME_NO_DISCOVERY);
  assert_ok(tn_plugin_load(runtime, scratch_path("b.so")));
  tn_list *list = NULL;
  assert_ok(tn_list_plugins(runtime, &list));
  cr_assert(tn_list_count(list) == 1 && !*logged, "%s", logged);
  tn_list_release(list);
  assert_fails(tn_plugin_load(runtime, FIXTURE("hot_2")), TN_CONFLICT,
               "a plugin named 'hot' is already loaded");
}

Test(loading, what_everyone_may_write_to_is_skipped_unless_it_is_named) {
  cr_assert_eq(chmod(copy_file(FIXTURE("hot_1"), "hot.so", -1), 0666), 0);
  cr_assert_eq(chmod(new_folder("open"), 0777), 0);
  (void)copy_file(FIXTURE("other"), "open/other.so", -1);
  discover_in(STRINGS(scratch_folder(), scratch_path("open")), TN_RUNTIME_NO_DISCOVERY);
  assert_contains(plugin_in(TN_PLUGIN_STATE_REFUSED, "hot").reason, "run: chmod o-w /");
  assert_contains(plugin_in(TN_PLUGIN_STATE_REFUSED, "other").reason, "/open; to cure that");
  assert_ok(tn_plugin_load(runtime, scratch_path("hot.so")));
  cr_assert_eq(plugin_in(TN_PLUGIN_STATE_REFUSED, "hot").size, 0);
}

Test(loading, another_frameworks_plugin_is_skipped_and_never_run) {
  (void)copy_file(FIXTURE("foreign"), "foreign.so", -1);
  (void)copy_file(FIXTURE("hot_1"), "hot.so", -1);
  discover_in(STRINGS(scratch_folder()), TN_RUNTIME_NO_DISCOVERY);
  assert_contains(plugin_in(TN_PLUGIN_STATE_REFUSED, "foreign.so").reason, "no Tenon note");
  cr_assert(getenv("HOT_CONSTRUCTOR_RAN") == NULL && version_of("hot.AddVersion") == 1);
}

Test(loading, the_note_refuses_what_this_host_cannot_run_before_any_of_it_runs) {
  assert_fails(tn_plugin_load(runtime, FIXTURE("needs_cpu")), TN_BAD_PLUGIN,
               "it needs avx4096, which this CPU lacks");
  assert_fails(tn_plugin_load(runtime, FIXTURE("needs_abi")), TN_BAD_PLUGIN,
               "it needs ABI 1.99, and this host has 1." TNI_QUOTE(TN_ABI_MINOR));
  cr_assert_null(getenv("HOT_CONSTRUCTOR_RAN"));
}

Test(loading, a_file_cut_anywhere_or_for_another_machine_is_refused) {
  struct stat whole;
  cr_assert_eq(stat(FIXTURE("hot_1"), &whole), 0);
  for (long size = 0; size < whole.st_size; size += 1 + size / 3) {
    assert_fails(tn_plugin_load(runtime, copy_file(FIXTURE("hot_1"), "cut.so", size)),
                 TN_BAD_PLUGIN, "cut short");
  }
  assert_fails(tn_plugin_load(runtime, copy_file(FIXTURE("hot_1"), "cut.so", whole.st_size - 1)),
               TN_BAD_PLUGIN, "cut short");
  const int file = open(copy_file(FIXTURE("hot_1"), "alien.so", -1), O_WRONLY);
  cr_assert(pwrite(file, &(uint16_t){EM_S390}, 2, offsetof(Elf64_Ehdr, e_machine)) == 2 &&
            close(file) == 0);
  assert_fails(tn_plugin_load(runtime, scratch_path("alien.so")), TN_BAD_PLUGIN,
               "another architecture: s390");
  assert_fails(tn_plugin_load(runtime, SOURCE_DIR "/LICENSE"), TN_BAD_PLUGIN,
               "not a shared object");
  assert_fails(tn_plugin_load(runtime, scratch_folder()), TN_BAD_PLUGIN, "not a regular file");
  assert_fails(tn_plugin_load(runtime, "/nowhere.so"), TN_NOT_FOUND,
               "cannot load /nowhere.so: No such file");
}

Test(loading, damage_to_any_byte_of_the_tables_is_read_safely) {
  const char *path = copy_file(FIXTURE("hot_1"), "damaged.so", -1);
  const int file = open(path, O_RDWR);
  int refused = 0;
  for (off_t at = 0; at < 2048; at++) {
    unsigned char byte = 0;
    tn_list *list = NULL;
    cr_assert(pread(file, &byte, 1, at) == 1 &&
              pwrite(file, &(unsigned char){byte ^ 0xff}, 1, at) == 1);
    refused += tn_plugin_inspect(path, &list) != TN_OK;
    tn_list_release(list);
    cr_assert_eq(pwrite(file, &byte, 1, at), 1);
  }
  close(file);
  cr_assert(refused > 20 && refused < 1000, "%d were refused", refused);
}

Test(loading, the_probe_refuses_a_plugin_that_crashes_or_hangs) {
  assert_ok(tn_flag_set(runtime, "loader.probe", "true"));
  assert_fails(tn_plugin_load(runtime, FIXTURE("crashes")), TN_BAD_PLUGIN,
               "it crashed while loading in the probe (Segmentation fault)");
  assert_ok(tn_plugin_load(runtime, FIXTURE("other")));
  assert_ok(tn_flag_set(runtime, "loader.probe_timeout_ms", "200"));
  assert_fails(tn_plugin_load(runtime, FIXTURE("hangs")), TN_BAD_PLUGIN,
               "the probe gave up after 200 ms");
  cr_assert_eq(version_of("other.AddVersion"), 7);
}

Test(loading, nothing_of_a_malformed_manifest_stays_registered) {
  assert_fails(tn_plugin_load(runtime, FIXTURE("malformed")), TN_BAD_PLUGIN,
               "its kernel for Neg has no run function");
  assert_fails(tn_op_find(runtime, "hot.AddVersion", &(const tn_op *){NULL}), TN_NOT_FOUND,
               "unknown op");
  assert_fails(tn_context_set_backend(context, "hot"), TN_NOT_FOUND, "unknown backend");
  assert_fails(tn_flag_set(runtime, "hot.mood", "good"), TN_NOT_FOUND, "unknown flag");
  static const tn_kernel_def kernels[] = {
      TN_KERNEL(.op = "Neg", .backend = "x", .run = fill_with_data, .flags = 1 << 9)};
  assert_fails(LOAD_INLINE("odd", TN_KERNELS(kernels)), TN_BAD_PLUGIN, "unknown flags");
  assert_ok(tn_plugin_load(runtime, FIXTURE("hot_1")));
}

Test(loading, structs_may_be_longer_or_shorter_than_this_host_knows) {
  static float four = 4;
  static const struct {
    tn_kernel_def known;
    uint64_t from_the_future;
  } longer[] = {
      {{.size = sizeof longer[0], .op = "x.Other", .backend = "old", .run = fill_with_data}, 1},
      {{.size = sizeof longer[0],
        .op = "hot.AddVersion",
        .backend = "old",
        .run = fill_with_data,
        .data = &four},
       1}};
  // Whatever lies past its size must not be read.
  static const tn_backend_def shorter[] = {
      {.size = offsetof(tn_backend_def, start), .name = "old", .priority = 9, .device = (void *)8}};
  assert_ok(tn_plugin_load(runtime, FIXTURE("hot_1")));
  assert_ok(
      LOAD_INLINE("old", TN_BACKENDS(shorter), .kernels = &longer[0].known, .kernel_count = 2));
  cr_assert_eq(version_of("hot.AddVersion"), 4);
}

Test(loading, a_missing_library_is_named) {
  assert_fails(tn_plugin_load(runtime, copy_file(FIXTURE("first/private"), "private.so", -1)),
               TN_BAD_PLUGIN, "it needs the library libhelper.so");
}

Test(loading, private_libraries_under_origin_load_and_reload) {
  assert_ok(tn_flag_set(runtime, "loader.probe", "true"));
  for (int round = 0; round < 3; round++) {
    assert_ok(tn_plugin_replace(runtime, FIXTURE("first/private")));
    cr_assert_eq(version_of("first.AddVersion"), 11);
  }
  assert_ok(tn_plugin_rollback(runtime, "first"));
  cr_assert_eq(version_of("first.AddVersion"), 11);
}

Test(loading, a_second_private_library_of_one_soname_is_refused_with_both_files_named) {
  assert_ok(tn_plugin_load(runtime, FIXTURE("first/private")));
  assert_fails(tn_plugin_load(runtime, FIXTURE("second/private")), TN_CONFLICT,
               "second/libhelper.so has the same SONAME as");
  assert_contains(tn_last_error(), "first/libhelper.so");
}

Test(loading, plugins_that_export_the_same_helper_each_call_their_own) {
  assert_ok(tn_plugin_load(runtime, FIXTURE("exports_a")));
  assert_ok(tn_plugin_load(runtime, FIXTURE("exports_b")));
  cr_assert(version_of("a.AddVersion") == 21 && version_of("b.AddVersion") == 22);
}

Test(loading, the_floating_point_mode_is_restored_with_a_warning) {
  assert_ok(tn_plugin_load(runtime, FIXTURE("fast_math")));
  volatile float tiny = FLT_MIN;
  tiny = tiny / 4;
  cr_assert(tiny * 4 == FLT_MIN);
  assert_contains(logged, "changed the floating-point mode");
}

Test(loading, inspecting_reads_the_note_and_runs_nothing) {
  tn_list *list = NULL;
  assert_ok(tn_plugin_inspect(FIXTURE("needs_cpu"), &list));
  const tn_file_info *info = tn_list_at(list, 0);
  cr_assert(strcmp(info->name, "hot") == 0 && strcmp(info->cpu, "avx4096") == 0 &&
            strcmp(info->abi, "1." TNI_QUOTE(TN_ABI_MINOR)) == 0);
  cr_assert(strcmp(info->entry_version, "TENON_PLUGIN_1") == 0 &&
            strcmp(info->run_path, "$ORIGIN") == 0);
  cr_assert(strcmp(info->exports[0], "tn_plugin_entry") == 0 && !info->exports[1] &&
            info->glibc[0] == '2');
  assert_contains(info->problem, "avx4096");
  cr_assert_null(getenv("HOT_CONSTRUCTOR_RAN"));
  tn_list_release(list);
}
