// What `tenon check` counts and reports, and the cases that a plugin ships.
#include "checking.h"
#include <limits.h>
#include <stdlib.h>

TestSuite(kit, .init = enter_scratch, .fini = leave_command);

Test(kit, declined_cases_are_skipped_and_a_run_of_them_fails) {
  tenon(1, PLUGIN("declines_everything") " --json --junit r.xml");
  assert_contains(err, "nothing passed");
  assert_says("not today");
  cr_assert_eq(count_of("passed"), 0);
  cr_assert_eq(count_of("failed"), 0);
  cr_assert_eq(count_of("skipped"), 64 + 13);
  assert_contains(read_file("r.xml", NULL),
                  "<failure message=\"nothing passed, and nothing tested LeakyRelu");
}

Test(kit, a_declared_tolerance_is_allowed_and_shown) {
  tenon(0, PLUGIN("declares_imprecision"));
  assert_says("0.002, declared");
}

Test(kit, the_printed_command_repeats_one_failure) {
  tenon(1, PLUGIN("ignores_an_attribute") " --seed 77");
  assert_says("repeat: tenon ");
  const char *line = strstr(out, "repeat: tenon ") + strlen("repeat: tenon ");
  char *failure = strndup(out, (size_t)(line - out));
  char *arguments = strndup(line, strcspn(line, "\n"));
  tenon(1, arguments);
  assert_says(failure);
  assert_says("0 passed, 1 failed, 0 skipped");
  free(failure);
  free(arguments);
}

static char *call_of_case(const char *arguments) {
  return strdup(text_of(item_with(tenon_json(arguments), "cases", "name", "faulty/LeakyRelu/1"),
                        "description"));
}

Test(kit, another_seed_draws_other_cases) {
  char *first = call_of_case(PLUGIN("sound") " --case 1");
  char *second = call_of_case(PLUGIN("sound") " --case 1 --seed 2");
  cr_assert_str_neq(first, second);
  free(first);
  free(second);
}

Test(kit, junit_has_each_case_and_escapes_its_text) {
  cr_assert_eq(shell("cp '%s' 'a&b.so'", FIXTURE("check_ignores_an_attribute")), 0);
  tenon(1, "check --plugin './a&b.so' --case LeakyRelu --case-count 8 --junit r.xml");
  const char *xml = read_file("r.xml", NULL);
  assert_contains(xml, "<testsuite name=\"tenon check\" tests=\"8\"");
  assert_contains(xml, "<testcase classname=\"faulty/LeakyRelu\" name=\"faulty/LeakyRelu/7\"");
  assert_contains(xml, "<failure message=\"output 0: element [");
  assert_contains(xml, "--plugin './a&#38;b.so'");
}

Test(kit, wrong_arguments_name_their_cause) {
  tenon_fails("check --backend nonesuch", "nonesuch");
  tenon_fails("check --plugin nonesuch.so", "nonesuch.so");
  tenon_fails("check --backend reference --case Sof", "no case is named 'Sof'");
  tenon_fails("check --backend reference --onnx .", "has a model.onnx");
  tenon(1, PLUGIN("sound") " --case file --junit no/r.xml");
  assert_contains(err, "cannot write no/r.xml");
  tenon(2, "check --seed many");
}

Test(kit, a_plugin_that_is_found_and_refused_is_warned_of) {
  cr_assert_eq(shell("mkdir -m 755 found && head -c 2000 '%s' >found/cut.so", BUNDLED("reference")),
               0);
  cr_assert_eq(setenv("TENON_PLUGIN_PATH", realpath("found", (char[PATH_MAX]){0}), 1), 0);
  tenon(0, "check --backend reference --case Abs/0");
  assert_contains(err, "cut.so");
}

static void ship_case(const char *name, float expected) {
  add_input("x", FLOAT, "1");
  add_nodes("y = Twice x", "domain: 'own'");
  end_graph("y");
  add_text("opset_import { domain: 'own' version: 1 }");
  save_model(17);
  save_npy("input_0.npy", floats(SHAPE(1), VALUES(3)));
  save_npy("output_0.npy", floats(SHAPE(1), &expected));
  cr_assert_eq(shell("to=own.cases/%s && mkdir -p $to/test_data_set_0 && mv model.onnx $to && "
                     "mv *put_0.npy $to/test_data_set_0",
                     name),
               0);
}

Test(kit, a_plugins_own_op_is_tested_by_the_cases_beside_it) {
  cr_assert_eq(shell("cp '%s' libown.so", FIXTURE("check_own_op")), 0);
  tenon(1, "check --plugin libown.so");
  assert_says("only cases in own.cases/ test it");
  ship_case("right", 6);
  tenon(0, "check --plugin libown.so --json");
  cr_assert_eq(count_of("passed"), 1);
  ship_case("wrong", 7);
  tenon(1, "check --plugin libown.so");
  assert_says("reference/wrong: test_data_set_0, output 0: element [0] is 6, but should be 7");
}

Test(kit, an_op_with_only_a_decomposition_is_tested_by_its_cases) {
  cr_assert_eq(shell("cp '%s' libown.so", FIXTURE("check_only_pieces")), 0);
  ship_case("right", 6);
  tenon(0, "check --plugin libown.so --json");
  cr_assert_eq(count_of("passed"), 1);
}

Test(kit, a_wrong_decomposition_fails_though_the_kernel_is_right) {
  cr_assert_eq(shell("cp '%s' libown.so", FIXTURE("check_wrong_pieces")), 0);
  ship_case("right", 6);
  tenon(1, "check --plugin libown.so --case right");
  assert_says(
      "reference/pieces/right: test_data_set_0, output 0: element [0] is 9, but should be 6");
  assert_says("1 passed, 1 failed");
}

Test(kit, a_kernel_that_is_passed_by_for_its_revision_is_told_the_cure) {
  tenon(1, "check --plugin '" FIXTURE("elder_kernel") "'");
  assert_says("rebuild it, or set .revision = 1");
  tenon(0, "check --case Cast --plugin '" FIXTURE("elder_backend") "'");
  assert_says("once it serves them, set .revision = 1");
}
