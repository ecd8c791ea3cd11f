// tenon compare.
#include "cli/suspect.h"

TestSuite(compare, .init = enter_scratch, .fini = leave_command);

#define AROUND_EXP STRINGS("a = Neg x", "b = Exp a", "c = Neg b", "y = Tanh c")
#define WITH_FAULT(fault) "compare " ON_X SUSPECT " -o found --flag suspect.fault=" fault

static const json_t *report;

static const json_t *culprit(const char *arguments, const char *node, const char *op,
                             const char *verdict) {
  report = tenon_json_with(1, arguments);
  const json_t *wrong = json_object_get(report, "first_wrong");
  cr_assert(json_is_object(wrong), "%s", out);
  cr_assert_str_eq(text_of(wrong, "node"), node, "%s", out);
  cr_assert_str_eq(text_of(wrong, "op"), op);
  cr_assert_str_eq(text_of(wrong, "plugin"), "suspect");
  cr_assert_str_eq(text_of(wrong, "verdict"), verdict);
  return wrong;
}

// The command that it gives must fail, and must pass once the mistake is gone.
static void assert_case_shows_it(const json_t *wrong) {
  cr_assert_not_null(json_object_get(wrong, "repeat"), "%s", out);
  cr_assert_eq(count_files("found"), 1);
  tenon(1, text_of(wrong, "repeat") + strlen("tenon "));
  assert_contains(out, "FAILED suspect/");
  tenon(0, "check --onnx found" SUSPECT);
}

static size_t narrowed_count(const json_t *wrong) {
  return json_array_size(json_object_get(wrong, "narrowed_to"));
}

Test(compare, a_sound_backend_has_no_wrong_step) {
  save_chain(AROUND_EXP);
  report = tenon_json(WITH_FAULT("none"));
  cr_assert(json_is_null(json_object_get(report, "first_wrong")));
  cr_assert_str_eq(text_of(item_with(report, "steps", "node", "b"), "verdict"), "right");
  cr_assert_str_eq(text_of(item_with(report, "steps", "node", "y"), "verdict"), "right");
  cr_assert_eq(count_files("found"), 0);
  tenon(0, "compare " MODEL " -i " SAMPLE);
  assert_contains(out, "No step is wrong");
  tenon(0, "compare " MODEL " -i " SAMPLE TOY);
}

Test(compare, drift_is_not_blamed_on_the_nodes_after_the_wrong_one) {
  save_chain(AROUND_EXP);
  const json_t *wrong = culprit(WITH_FAULT("imprecise"), "b", "Exp", "wrong");
  const json_t *before = item_with(report, "steps", "node", "a");
  const json_t *after = item_with(report, "steps", "node", "c");
  cr_assert_eq(number_of(before, "drift"), 0);
  cr_assert_str_eq(text_of(after, "verdict"), "right");
  cr_assert_eq(number_of(after, "error"), 0);
  cr_assert_float_eq(number_of(after, "drift"), 2e-4, 1e-5);
  cr_assert_gt(number_of(item_with(report, "outputs", "name", "y"), "drift"), 1e-5);
  assert_case_shows_it(wrong); // though it is within ONNX's own tolerance
  tenon(1, WITH_FAULT("imprecise"));
  assert_contains(out, "found/Exp_2");
  assert_contains(err, "the plugin suspect is at fault, in Exp");
}

Test(compare, a_wrong_region_is_narrowed_to_its_fewest_nodes) {
  save_chain(STRINGS("a = Abs x", "b = Abs a", "c = Abs b", "d = Floor c", "e = Round d",
                     "f = Ceil e", "y = Neg f"));
  const json_t *wrong = culprit(WITH_FAULT("fuses"), "c", "Abs", "wrong");
  cr_assert_eq(number_of(wrong, "nodes"), 6);
  cr_assert_eq(narrowed_count(wrong), 2);
  item_with(wrong, "narrowed_to", "node", "d");
  assert_case_shows_it(wrong);
}

Test(compare, a_case_keeps_the_strides_that_a_kernel_gets_wrong) {
  save_chain(STRINGS("a = Transpose x", "y = Neg a"));
  const json_t *wrong = culprit(WITH_FAULT("strides"), "y", "Neg", "wrong");
  cr_assert(json_is_true(json_object_get(wrong, "strided")));
  assert_case_shows_it(wrong);
}

Test(compare, a_kernel_that_crashes_is_reported_like_any_other) {
  save_chain(AROUND_EXP);
  assert_case_shows_it(culprit(WITH_FAULT("crashes"), "b", "Exp", "crashed"));
}

Test(compare, a_kernel_that_hangs_is_reported_like_any_other) {
  save_chain(AROUND_EXP);
  assert_case_shows_it(culprit(WITH_FAULT("hangs") " --timeout 3", "b", "Exp", "hung"));
}

Test(compare, a_kernel_that_fails_or_changes_its_input_is_wrong) {
  save_chain(AROUND_EXP);
  const json_t *wrong = culprit(WITH_FAULT("fails"), "b", "Exp", "failed");
  assert_contains(text_of(wrong, "message"), "out of registers");
  assert_case_shows_it(wrong);
  cr_assert_eq(shell("rm -r found"), 0);
  wrong = culprit(WITH_FAULT("scribbles"), "b", "Exp", "wrong");
  assert_contains(text_of(wrong, "message"), "it changed its input 0");
  assert_case_shows_it(wrong);
}

Test(compare, what_goes_wrong_in_preparing_is_found_too) {
  save_chain(AROUND_EXP);
  assert_case_shows_it(culprit(WITH_FAULT("prepare_crashes"), "b", "Exp", "crashed"));
  cr_assert_eq(shell("rm -r found"), 0);
  assert_case_shows_it(culprit(WITH_FAULT("prepare_fails"), "b", "Exp", "failed"));
}

Test(compare, a_crash_in_a_claim_hook_is_narrowed_from_the_whole_model) {
  save_chain(STRINGS("a = Neg x", "b = Abs a", "c = Exp b", "d = Ceil c", "y = Neg d"));
  const json_t *wrong = culprit(WITH_FAULT("claim_crashes"), "d", "Ceil", "crashed");
  cr_assert_eq(narrowed_count(wrong), 1);
  assert_case_shows_it(wrong);
}

Test(compare, a_kernel_is_found_inside_a_loop) {
  begin_model_of_x();
  add_ints("turns", "", "2");
  begin_node("y = Loop turns _ x", "name: 'loop'");
  begin_body("body", "turn more carried");
  add_nodes("again = Identity more; less = Neg carried; next = Exp less", "");
  end_body("again next");
  end_node();
  save_model(14);
  const json_t *wrong = culprit(WITH_FAULT("imprecise"), "loop", "Exp", "wrong");
  cr_assert_str_eq(text_of(wrong, "part_of"), "Loop");
  cr_assert_gt(number_of(item_with(report, "outputs", "name", "y"), "drift"), 1e-5);
  assert_case_shows_it(wrong);
}

Test(compare, a_plugins_own_op_is_judged_by_its_host_kernel_and_that_by_its_decomposition) {
  save_own_op("y = Twice x");
  assert_case_shows_it(culprit(WITH_FAULT("own_kernel"), "own", "suspect.Twice", "wrong"));
  culprit(WITH_FAULT("host_kernel") " --backend reference", "own", "suspect.Twice", "wrong");
}

Test(compare, what_an_op_writes_to_its_input_is_judged) {
  save_own_op("y = Bump x");
  assert_case_shows_it(culprit(WITH_FAULT("bumps"), "own", "suspect.Bump", "wrong"));
  report = tenon_json(WITH_FAULT("host_bumps") " --backend reference");
  cr_assert_str_eq(text_of(item_with(report, "steps", "node", "own"), "verdict"), "unjudged");
}

Test(compare, a_mistake_of_the_users_is_no_finding) {
  begin_model_of_x();
  add_ints("far", "1", "9");
  add_nodes("y = Gather x far", "");
  save_model(14);
  tenon_fails("compare " ON_X, "9");
  tenon_fails("compare model.onnx", "the input 'x' is missing");
  tenon_fails("compare " ON_X " --backend absent", "absent");
  tenon_fails("compare " ON_X " --plugin absent.so", "absent.so");
  tenon_fails("compare " ON_X " -o x.npy", "x.npy");
}

Test(compare, a_wrong_result_is_found_however_small) {
  begin_model_of_x();
  add_floats("w", "3, 1", "1e-8, 2e-8, 3e-8");
  add_named("y = MatMul x w");
  save_model(14);
  assert_case_shows_it(culprit(WITH_FAULT("zeros"), "y", "MatMul", "wrong"));
}

Test(compare, rounding_in_sums_that_cancel_is_not_wrong) {
  add_input("x", FLOAT, "1 9");
  save_npy("x.npy", floats(SHAPE(1, 9), VALUES(1000.1F, 0.01F, 0.02F, 0.03F, 0.04F, 0.05F, 0.06F,
                                               0.07F, -1000.3F)));
  add_floats("w", "9, 1", "1, 1, 1, 1, 1, 1, 1, 1, 1");
  add_named("y = MatMul x w");
  save_model(14);
  report = tenon_json(WITH_FAULT("none"));
  cr_assert_gt(number_of(item_with(report, "steps", "node", "y"), "error"), 1e-4);
  culprit(WITH_FAULT("zeros"), "y", "MatMul", "wrong");
}

Test(compare, a_mask_hides_no_error) {
  add_input("x", FLOAT, "3");
  save_npy("x.npy", floats(SHAPE(3), VALUES(-1e9F, 0.5F, -0.75F)));
  add_named("a = Ceil x");
  add_named("y = Round a");
  save_model(14);
  assert_case_shows_it(culprit(WITH_FAULT("skips"), "a", "Ceil", "wrong"));
}

Test(compare, a_case_gets_an_offset_if_the_fault_needs_one) {
  begin_model_of_x();
  add_ints("one", "1", "1");
  add_ints("two", "1", "2");
  add_named("row = Slice x one two");
  add_named("y = Neg row");
  save_model(14);
  assert_case_shows_it(culprit(WITH_FAULT("offset"), "y", "Neg", "wrong"));
}

Test(compare, a_claim_hook_that_fails_is_narrowed_like_one_that_crashes) {
  save_chain(STRINGS("a = Neg x", "b = Exp a", "c = Ceil b", "y = Neg c"));
  assert_case_shows_it(culprit(WITH_FAULT("claim_fails"), "c", "Ceil", "failed"));
}

Test(compare, a_crash_in_the_judge_is_not_the_backends) {
  save_own_op("y = Twice x");
  cr_assert_str_eq(
      text_of(culprit(WITH_FAULT("host_crashes"), "own", "suspect.Twice", "crashed"), "backend"),
      "reference");
}

Test(compare, a_plugin_that_ran_nothing_is_warned_of) {
  save_chain(AROUND_EXP);
  tenon(0, "compare " ON_X " --plugin '" FIXTURE("cli_suspect") "'");
  assert_contains(err, "the plugin suspect ran no step; choose its backend");
}

Test(compare, a_signal_leaves_none_of_the_users_data_behind) {
  save_chain(AROUND_EXP);
  cr_assert_eq(shell("'" BUILD_DIR "/bin/tenon' " WITH_FAULT(
                   "hangs") " --timeout 600 & "
                            "until test -d found/.tenon-compare-*; do sleep 0.05; done; kill $!; "
                            "wait $!; test $? = 143"),
               0);
  cr_assert_eq(shell("rmdir found"), 0);
}

Test(compare, bench_does_not_credit_a_backend_with_anothers_kernel) {
  tenon(0, "bench Sin float32:4 --runs 6 --against reference" SUSPECT);
  assert_contains(err, "suspect has no kernel for Sin, so that time is");
}

Test(compare, the_kit_too_finds_an_own_op_wrong_however_small_its_results) {
  tenon(1, "check --case suspect/suspect.Twice --flag suspect.fault=tiny" SUSPECT);
  assert_contains(out, "FAILED suspect/suspect.Twice/");
}
