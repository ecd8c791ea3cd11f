// tenon list, inspect and doctor, and the command in a tree that lacks plugins.
#include "cli/command.h"

#include <stdlib.h>

TestSuite(installation, .init = enter_scratch, .fini = leave_command);

// Puts the odd plugin, a copy of it, one that is cut short and one that crashes on the search path.
static void add_troubled_plugins(void) {
  cr_assert_eq(shell("mkdir more && cd more && cp '%s' a.so && cp a.so b.so && "
                     "head -c 2000 a.so >cut.so && mkdir ../open && chmod 777 ../open",
                     FIXTURE("cli_odd")),
               0);
  program = "TENON_PLUGIN_PATH=\"$PWD/more:$PWD/open\" '" BUILD_DIR "/bin/tenon'";
}

// Copies the command and its libraries, with no plugin.
static void use_bare_copy(void) {
  cr_assert_eq(
      shell("mkdir -p lib/tenon/plugins && cp -a '%s'/bin . && cp -a '%s'/lib/*.so* lib && "
            "find '%s'/lib/tenon -maxdepth 1 -type f -exec cp {} lib/tenon ';'",
            BUILD_DIR, BUILD_DIR, BUILD_DIR),
      0);
  program = "LD_LIBRARY_PATH=\"$PWD/lib\" bin/tenon";
}

Test(installation, list_has_plugins_backends_kernels_and_flags) {
  const json_t *report = tenon_json("list --flag cpu.threads=3");
  cr_assert_str_eq(text_of(item_with(report, "plugins", "name", "reference"), "state"), "loaded");
  cr_assert(json_is_true(
      json_object_get(item_with(report, "backends", "name", "reference"), "available")));
  cr_assert_str_eq(text_of(item_with(report, "kernels", "op", "NonZero"), "plugin"), "reference");
  const json_t *flag = item_with(report, "flags", "name", "cpu.threads");
  cr_assert_str_eq(text_of(flag, "value"), "3");
  cr_assert_str_eq(text_of(flag, "origin"), "api");
  cr_assert_str_not_empty(text_of(flag, "doc"));
}

Test(installation, list_says_what_is_refused_shadowed_or_unavailable) {
  add_troubled_plugins();
  const json_t *report = tenon_json("list");
  assert_contains(text_of(item_with(report, "plugins", "state", "refused"), "path"), "cut.so");
  assert_contains(text_of(item_with(report, "plugins", "state", "shadowed"), "reason"), "a.so");
  cr_assert(
      json_is_false(json_object_get(item_with(report, "backends", "name", "odd"), "available")));
  const json_t *kernel = item_with(report, "kernels", "plugin", "odd");
  cr_assert(json_is_true(json_object_get(kernel, "dormant")));
  assert_contains(text_of(kernel, "reason"), "absent");
  tenon(0, "list");
  assert_contains(out, "cut short");
  assert_contains(out, "Dormant kernels");
  assert_contains(out, "[31mdevice");
  cr_assert_null(strpbrk(out, "\x1b\xff"));
}

Test(installation, the_probe_is_on_unless_the_user_turns_it_off) {
  tenon_fails("list --plugin '" FIXTURE("cli_crashing") "'", "cli_crashing.so");
  cr_assert_str_eq(text_of(item_with(tenon_json("list --flag loader.probe=false"), "flags", "name",
                                     "loader.probe"),
                           "value"),
                   "false");
  setenv("TENON_LOADER_PROBE", "false", 1);
  cr_assert_str_eq(
      text_of(item_with(tenon_json("list"), "flags", "name", "loader.probe"), "origin"),
      "environment");
}

Test(installation, inspect_runs_none_of_the_plugin) {
  const json_t *report = tenon_json("inspect '" FIXTURE("cli_crashing") "'");
  cr_assert_str_eq(text_of(report, "name"), "odd");
  cr_assert_str_eq(text_of(report, "version"), "1.2");
  tenon(0, "inspect '" BUNDLED("reference") "'");
  assert_contains(out, "TENON_PLUGIN_1");
  tenon_fails("inspect " MODEL, "shapes.onnx");
}

Test(installation, doctor_gives_each_problem_its_own_cure) {
  add_troubled_plugins();
  tenon(0, "doctor");
  for (const char *const *cure =
           STRINGS("cure: run that chmod", "cure: copy or build the file again",
                   "cure: remove one of the two files", "cure: install the device's driver",
                   "cure: install the plugin that provides it");
       *cure; cure++) {
    assert_contains(out, *cure);
  }
}

Test(installation, doctor_spells_cpu_features_as_a_note_must) {
  const json_t *features =
      json_object_get(json_object_get(tenon_json("doctor"), "machine"), "cpu_features");
  cr_assert_eq(json_array_size(features) > 0,
               shell("grep -qwE 'fma|avx2|asimd' /proc/cpuinfo") == 0);
  for (size_t i = 0; i < json_array_size(features); i++) {
    cr_assert_eq(shell("grep -qw %s /proc/cpuinfo", json_string_value(json_array_get(features, i))),
                 0);
  }
}

Test(installation, with_only_the_reference_plugin_the_answer_is_the_same) {
  tenon(0, "run " MODEL " -i " SAMPLE " -o usual");
  float usual[4];
  assert_ok(tn_tensor_read(load_npy("usual/output_0.npy"), usual, sizeof usual));
  use_bare_copy();
  cr_assert_eq(shell("cp '" BUNDLED("reference") "' lib/tenon/plugins"), 0);
  const json_t *report = tenon_json("run " MODEL " -i " SAMPLE " -o bare");
  cr_assert_str_eq(text_of(report, "backend"), "reference");
  cr_assert_eq(json_object_size(json_object_get(report, "placement")), 1);
  check_near(load_npy("bare/output_0.npy"), usual, TN_COUNT(usual));
}

Test(installation, with_no_plugin_it_says_where_it_looked) {
  use_bare_copy();
  tenon_fails("run " MODEL " -i " SAMPLE, "no plugin is loaded; looked in ");
  assert_contains(err, "lib/tenon/plugins (bundled)");
  assert_contains(err, "/scratch-");
  tenon(0, "list");
  assert_contains(out, "Plugins: none");
  assert_contains(out, "lib/tenon/plugins");
  tenon(1, "doctor");
  assert_contains(out, "cure: put reference.so");
}
