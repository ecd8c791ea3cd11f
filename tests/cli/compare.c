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
