// `tenon trial`, and --isolate wherever --plugin is taken.
#include "cli/command.h"

#include <stdio.h>

#define TRIAL(build)                                                                               \
  "trial '" FIXTURE("patch_" build) "' " MODEL " -i " SAMPLE " -o cases" ON_INCUMBENT
#define ON_INCUMBENT " --backend reference --plugin '" FIXTURE("patch_incumbent") "'"
#define ONEDNN "'" BUNDLED("onednn") "'"

TestSuite(command, .init = enter_scratch, .fini = leave_command);

Test(command, trial_passes_a_right_plugin) {
  const json_t *report = tenon_json(TRIAL("right") " --samples 3 --speedup 0.01");
  cr_assert_str_eq(text_of(report, "verdict"), "promoted");
  cr_assert_geq(number_of(report, "samples"), 3);
}

// The command that it prints fails with the candidate, and its case passes without.
static void assert_rejected(const char *arguments, const char *verdict, const char *symptom) {
  char check[8192];
  char innocent[8192];
  const json_t *report = tenon_json_with(1, arguments);
  cr_assert_str_eq(text_of(report, "verdict"), verdict);
  (void)snprintf(check, sizeof check, "%s", text_of(report, "repeat") + strlen("tenon "));
  (void)snprintf(innocent, sizeof innocent, "check --onnx '%s'" ON_INCUMBENT,
                 text_of(report, "case"));
  tenon(1, check);
  assert_contains(out, symptom);
  tenon(0, innocent);
}

Test(command, a_rejections_case_reproduces_it) {
  add_input("x", FLOAT, "2");
  add_nodes("r = Relu x; y = Add x r", "");
  save_model(17);
  save_npy("x.npy", floats(SHAPE(2), VALUES(-1, 3)));
  assert_rejected("trial '" FIXTURE("patch_wrong") "' model.onnx -i x.npy -o cases" ON_INCUMBENT,
                  "wrong", "but should be 6");
  assert_rejected(TRIAL("crashing"), "crashed", "crashed (Segmentation fault)");
}

Test(command, the_command_that_repeats_a_case_has_the_other_plugins_but_not_the_incumbent) {
  const json_t *report = tenon_json_with(1, TRIAL("crashing") " --plugin '" FIXTURE("counter") "'");
  assert_contains(text_of(report, "repeat"), "counter.so");
  cr_assert_null(strstr(text_of(report, "repeat"), "patch_incumbent"));
}

Test(command, trial_tells_slower_and_hung_apart) {
  cr_assert_str_eq(text_of(tenon_json_with(1, TRIAL("right") " --speedup 1000"), "verdict"),
                   "slower");
  cr_assert_str_eq(text_of(tenon_json_with(1, TRIAL("hanging") " --timeout 1"), "verdict"), "hung");
}

Test(command, trial_says_when_the_model_does_not_reach_the_plugin) {
  const json_t *report =
      tenon_json_with(1, "trial '" FIXTURE("patch_own_op") "' " MODEL " -i " SAMPLE);
  cr_assert_str_eq(text_of(report, "verdict"), "waiting");
  assert_contains(text_of(report, "reason"), "no sample has reached it");
  tenon_fails("trial absent.so " MODEL " -i " SAMPLE, "absent.so");
  tenon(2, TRIAL("right") " --speedup -1");
  assert_contains(err, "--speedup needs a number above 0");
}

static void ship_case(float expected) {
  add_input("x", FLOAT, "1");
  add_nodes("y = Twice x", "domain: 'own'");
  end_graph("y");
  add_text("opset_import { domain: 'own' version: 1 }");
  save_model(17);
  save_npy("input_0.npy", floats(SHAPE(1), VALUES(3)));
  save_npy("output_0.npy", floats(SHAPE(1), &expected));
  cr_assert_eq(shell("mkdir -p own.cases/one/test_data_set_0 && cp model.onnx own.cases/one && "
                     "cp *put_0.npy own.cases/one/test_data_set_0"),
               0);
}

Test(command, an_op_that_the_model_lacks_so_far_is_judged_by_the_plugins_cases) {
  const char *trial = "trial libown.so model.onnx -i input_0.npy";
  cr_assert_eq(shell("cp '%s' libown.so", FIXTURE("check_own_op")), 0);
  ship_case(6);
  cr_assert_str_eq(text_of(tenon_json(trial), "verdict"), "promoted");
  ship_case(7);
  const json_t *report = tenon_json_with(1, trial);
  cr_assert_str_eq(text_of(report, "verdict"), "wrong");
  assert_contains(text_of(report, "case"), "own.cases/one");
}

Test(command, an_isolated_onednn_runs_a_model_as_one_region_with_the_same_result) {
  json_t *wanted = json_deep_copy(
      json_object_get(tenon_json("run " MODEL " -i " SAMPLE " --backend onednn"), "outputs"));
  const json_t *report = tenon_json("run " MODEL " -i " SAMPLE " --explain --isolate " ONEDNN);
  cr_assert(json_equal(json_object_get(report, "outputs"), wanted));
  const json_t *nodes = json_object_get(report, "nodes");
  for (size_t i = 0; i < json_array_size(nodes); i++) {
    cr_assert_eq(number_of(json_array_get(nodes, i), "region"), 0);
    cr_assert_str_eq(text_of(json_array_get(nodes, i), "implementation"), "in a worker");
  }
  cr_assert_gt(json_array_size(nodes), 10);
  json_decref(wanted);
  report = tenon_json("list --isolate " ONEDNN);
  cr_assert(
      json_is_true(json_object_get(item_with(report, "plugins", "name", "onednn"), "isolated")));
}

Test(command, check_and_compare_name_an_isolated_plugins_crash) {
  tenon(1, "check --fail-fast --isolate '" FIXTURE("patch_crashing") "'");
  assert_contains(out, "the worker of 'patch' crashed with SIGSEGV");
  assert_contains(out, "repeat: tenon check --isolate");
  const json_t *report =
      tenon_json_with(1, "compare " MODEL " -i " SAMPLE
                         " --backend reference --isolate '" FIXTURE("patch_crashing") "'");
  cr_assert_str_eq(text_of(json_object_get(report, "first_wrong"), "plugin"), "patch");
}
