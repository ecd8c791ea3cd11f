// tenon bench of ops and cases, and its comparisons.
#include "cli/command.h"

#define QUICK " '" FIXTURE("cli_quick") "'"
#define SLEEPY " '" FIXTURE("cli_sleepy") "'"
#define WRONG " '" FIXTURE("cli_wrong") "'"
#define EXP "bench Exp float32:4 --backend reference"

TestSuite(bench, .init = enter_scratch, .fini = leave_command);

static bool has_same_kernels(const json_t *report) {
  cr_assert(json_is_boolean(json_object_get(report, "same_kernels")));
  return json_is_true(json_object_get(report, "same_kernels"));
}

static void make_case(const char *name, const char *node) {
  add_input("x", FLOAT, "n");
  add_nodes(node, "");
  save_model(17);
  cr_assert_eq(shell("mkdir -p cases/%s/test_data_set_0 && mv model.onnx cases/%s", name, name), 0);
  char path[128];
  snprintf(path, sizeof path, "cases/%s/test_data_set_0/input_0.pb", name);
  assert_ok(tn_onnx_write_tensor(floats(SHAPE(2), VALUES(1, 2)), "x", path));
}

Test(bench, an_op_takes_the_arguments_of_call) {
  save_npy("x.npy", floats(SHAPE(1, 1, 4, 4), NULL));
  const json_t *report = tenon_json(
      "bench MaxPool x.npy -a kernel_shape=2,2 --outputs 2 --runs 43 --backend reference");
  cr_assert_str_eq(text_of(report, "op"), "MaxPool");
  cr_assert_eq(number_of(report, "runs"), 43);
  cr_assert_leq(number_of(report, "min_ms"), number_of(report, "p10_ms"));
  cr_assert_leq(number_of(report, "p10_ms"), number_of(report, "median_ms"));
  cr_assert_leq(number_of(report, "median_ms"), number_of(report, "p90_ms"));
  cr_assert_str_eq(text_of(item_with(report, "kernels", "op", "MaxPool"), "plugin"), "reference");
  cr_assert_null(json_object_get(report, "against"));
}

Test(bench, the_slower_of_two_builds_is_found_on_either_side) {
  const json_t *report = tenon_json(EXP " --runs 10 --plugin" QUICK " --against" SLEEPY);
  cr_assert_str_eq(text_of(report, "verdict"), "faster");
  cr_assert_gt(number_of(report, "speedup"), 2);
  cr_assert_geq(number_of(json_object_get(report, "against"), "min_ms"), 30);
  cr_assert_eq(number_of(json_object_get(report, "against"), "runs"), 10);
  cr_assert_not(has_same_kernels(report));
  cr_assert_str_empty(text_of(report, "difference"));
  cr_assert_null(strstr(err, "warning"));
  tenon(0, EXP " --runs 10 --plugin" SLEEPY " --against" QUICK);
  assert_contains(out, "the chosen side is slower");
}

// This device takes 20 ms for a large copy, on a thread of its own.
Test(bench, a_run_lasts_until_the_device_is_done) {
  const json_t *report = tenon_json("bench Dropout float32:262144 --runs 2 --backend copier"
                                    " --plugin '" FIXTURE("check_sound_device") "'");
  cr_assert_geq(number_of(report, "min_ms"), 20);
}

Test(bench, too_few_rounds_decide_nothing) {
  const json_t *report = tenon_json(EXP " --runs 2 --against" SLEEPY);
  cr_assert_eq(number_of(report, "rounds"), 2);
  cr_assert_str_eq(text_of(report, "verdict"), "within_noise");
}

Test(bench, results_that_differ_are_warned_of) {
  const json_t *report = tenon_json("bench Exp float32:2=0 --backend reference --runs 1"
                                    " --plugin" WRONG " --against" QUICK);
  cr_assert_str_eq(text_of(report, "difference"), "in output 0, element 0 is 2 against 1");
  assert_contains(err, "warning: the results differ");
}

Test(bench, the_same_kernels_on_both_sides_are_warned_of) {
  cr_assert_eq(shell("cp" QUICK " copy.so"), 0);
  for (const char *const *arguments =
           STRINGS(EXP " --runs 1 --plugin" QUICK " --against copy.so",
                   EXP " --runs 1 --plugin" QUICK " --against heir",
                   "bench Abs float32:4 --backend reference --runs 1 --against" SLEEPY);
       *arguments; arguments++) {
    cr_assert(has_same_kernels(tenon_json(*arguments)), "%s", *arguments);
    assert_contains(err, "both sides run the very same kernels");
  }
}

Test(bench, a_model_gets_the_same_generated_input_on_both_backends) {
  const json_t *report = tenon_json("bench " MODEL " -i image=float32:2x3x32x32 --runs 1"
                                    " --backend reference --against heir --plugin" QUICK);
  cr_assert_str_eq(text_of(json_object_get(report, "against"), "backend"), "heir");
  cr_assert_str_empty(text_of(report, "difference"));
  cr_assert_null(strstr(err, "is not given"));
}

Test(bench, each_case_of_a_folder_is_timed_or_says_why_not) {
  make_case("exp", "y = Exp x");
  make_case("abs", "y = Abs x");
  make_case("odd", "y = Unheard x");
  const json_t *report = tenon_json("bench cases --backend reference --runs 2 --against" WRONG);
  cr_assert_eq(json_array_size(json_object_get(report, "cases")), 3);
  cr_assert(has_same_kernels(item_with(report, "cases", "name", "abs")));
  cr_assert_not(has_same_kernels(item_with(report, "cases", "name", "exp")));
  assert_contains(text_of(item_with(report, "cases", "name", "odd"), "problem"), "Unheard");
  cr_assert_gt(number_of(report, "speedup"), 0);
  assert_contains(err, "the results of exp differ");
  cr_assert_null(strstr(err, "very same"));
  tenon(0, "bench cases --runs 1");
  assert_contains(out, "not timed: ");
  report = tenon_json("bench cases/abs/");
  cr_assert_geq(number_of(item_with(report, "cases", "name", "abs"), "runs"), 5);
}

Test(bench, a_failure_names_its_cause_and_its_side) {
  make_case("bare", "y = Abs x");
  cr_assert_eq(shell("rm -r cases/bare/test_data_set_0 && mkdir empty"), 0);
  tenon_fails("bench cases", "bare: it has no test_data_set_0/input_0.pb");
  tenon_fails("bench empty", "no folder in empty has a model.onnx");
  tenon_fails("bench absent.onnx", "cannot load absent.onnx");
  tenon_fails("bench Ex float32:1", "Exp");
  tenon_fails(EXP " --against absent", "--against: ");
  tenon_fails(EXP " --against absent.so", "absent.so");
}

Test(bench, arguments_of_another_form_are_wrong_usage) {
  static const char *const cases[][2] = {{"bench a.onnx b.onnx", "did not expect 'b.onnx'"},
                                         {"bench a.onnx -a axis=1", "are for an op"},
                                         {"bench . -i x.npy", "is for a model"},
                                         {"bench Abs x.npy -i x.npy", "is for a model"}};
  for (size_t i = 0; i < TN_COUNT(cases); i++) {
    tenon(2, cases[i][0]);
    assert_contains(err, cases[i][1]);
  }
  tenon(0, "bench --help");
  assert_contains(out, "Usage: tenon bench MODEL.onnx [OPTION]...\n   or: tenon bench OP IN...");
}

static void save_decoder(void) {
  add_input("input_ids", INT64, "batch steps");
  add_ints("axes", "2", "1, 3");
  add_nodes("reals = Cast input_ids", A_INT(to, 1));
  add_nodes("v = Unsqueeze reals axes; k = Identity v", "");
  save_cached_attention();
}

Test(bench, a_decoder_is_timed_on_a_prompt_and_on_tokens) {
  save_decoder();
  const json_t *report = tenon_json("bench model.onnx --prompt 5 --decode 3 --runs 2");
  cr_assert(number_of(report, "prompt") == 5 && number_of(report, "decode") == 3);
  cr_assert_eq(number_of(report, "runs"), 2);
  cr_assert(number_of(report, "prompt_ms") > 0 && number_of(report, "ms_per_token") > 0);
  tenon_fails("bench model.onnx --decode 3 -i input_ids=int64:1x2", "make up the tokens");
  tenon_fails("bench " MODEL " --prompt 5", "past_key_values");
  tenon(2, "bench model.onnx --prompt 5 --against reference");
}
