// tenon coverage, and the profile that it ranks by.
#include "cli/suspect.h"

TestSuite(coverage, .init = enter_scratch, .fini = leave_command);
TestSuite(profile, .init = enter_scratch, .fini = leave_command);

#define ADDER " --plugin '" FIXTURE("cli_pieces") "' --backend adder"
// The other backend's Exp then takes 200 ms, which nothing else here comes near.
#define SLOW_EXP " --plugin '" FIXTURE("cli_slow_exp") "'"

static const json_t *missing(const json_t *report, size_t rank) {
  return json_array_get(json_object_get(report, "missing"), rank);
}

static const char *first_of(const json_t *object, const char *key) {
  return json_string_value(json_array_get(json_object_get(object, key), 0));
}

Test(coverage, time_ranks_before_the_number_of_nodes) {
  save_chain(STRINGS("a = Sin x", "b = Sin a", "c = Exp b", "d = Add c c", "y = Sin d"));
  const json_t *report = tenon_json("coverage " ON_X ADDER SLOW_EXP);
  cr_assert_eq(json_array_size(json_object_get(report, "missing")), 2);
  cr_assert_str_eq(text_of(missing(report, 0), "op"), "Exp");
  cr_assert_str_eq(text_of(missing(report, 0), "state"), "fallback");
  cr_assert_str_eq(first_of(missing(report, 0), "dtypes"), "float32");
  cr_assert_eq(number_of(missing(report, 1), "nodes"), 3);
  tenon(0, "coverage " ON_X ADDER);
  assert_contains(out, "has kernels for 1 of 5 nodes");
}

Test(coverage, the_transfers_on_both_sides_of_a_fallback_are_its_own) {
  save_chain(STRINGS("a = Relu x", "b = Sin a", "c = Transpose b", "y = Relu c"));
  const json_t *report = tenon_json("coverage " ON_X TOY);
  cr_assert_str_eq(text_of(missing(report, 0), "op"), "Sin");
  cr_assert_eq(number_of(missing(report, 0), "transfers"), 2);
  cr_assert_eq(number_of(missing(report, 0), "bytes"), 48);
}

Test(coverage, what_is_only_decomposed_is_listed_with_the_pieces_that_are_lacking) {
  begin_model_of_x();
  add_nodes("a = Triple x", "domain: 'acme'");
  add_nodes("y = DoubleExp a", "domain: 'acme'");
  end_graph("y");
  add_text("opset_import { domain: 'acme' version: 1 }");
  save_model(14);
  const json_t *report = tenon_json("coverage " ON_X ADDER);
  cr_assert_str_eq(text_of(item_with(report, "missing", "op", "acme.Triple"), "state"),
                   "decomposed");
  cr_assert_str_eq(first_of(item_with(report, "missing", "op", "acme.DoubleExp"), "lacks"), "Exp");
}

Test(coverage, several_models_add_up_and_one_that_cannot_run_comes_first) {
  save_chain(STRINGS("a = Sin x", "y = Unheard a"));
  cr_assert_eq(shell("mv model.onnx other.onnx"), 0);
  save_chain(STRINGS("a = Sin x", "y = Exp a"));
  const json_t *report = tenon_json("coverage other.onnx " ON_X ADDER SLOW_EXP);
  cr_assert_str_eq(text_of(missing(report, 0), "op"), "Unheard");
  cr_assert_str_eq(text_of(missing(report, 0), "state"), "unsupported");
  cr_assert_str_eq(text_of(missing(report, 1), "op"), "Exp");
  cr_assert_eq(number_of(missing(report, 2), "nodes"), 2);
  assert_contains(text_of(item_with(report, "models", "path", "other.onnx"), "problem"), "Unheard");
  tenon_fails("coverage other.onnx " ON_X " -i z=x.npy", "no model has a free input");
}

Test(coverage, the_reference_lacks_nothing) {
  const json_t *report = tenon_json("coverage " MODEL " --backend reference");
  cr_assert_eq(json_array_size(json_object_get(report, "missing")), 0);
  assert_contains(err, "using zeros");
}

Test(profile, time_goes_to_the_node_that_took_it) {
  save_chain(STRINGS("a = Neg x", "b = Exp a", "c = Abs b", "y = Floor c"));
  const json_t *report = tenon_json("run " ON_X SUSPECT " --profile --flag suspect.fault=sleeps");
  const json_t *slow = item_with(report, "profile", "node", "b");
  cr_assert_str_eq(text_of(slow, "op"), "Exp");
  cr_assert_str_eq(text_of(slow, "backend"), "suspect");
  cr_assert_geq(number_of(slow, "ms"), 200);
  cr_assert_eq(number_of(item_with(report, "profile", "node", "c"), "nodes"), 2);
  cr_assert_eq(number_of(item_with(report, "profile_by_op", "op", "Exp"), "ms"),
               number_of(slow, "ms"));
  cr_assert_eq(number_of(item_with(report, "profile_by_backend", "backend", "suspect"), "count"),
               3);
}

Test(profile, the_copy_that_a_view_needs_is_under_its_node) {
  save_chain(STRINGS("a = Transpose x", "s = Shape x", "b = Reshape a s", "y = Neg b"));
  const json_t *report = tenon_json("run " ON_X " --backend reference --profile");
  const json_t *copy = item_with(report, "profile", "node", "b");
  cr_assert_str_eq(text_of(copy, "kind"), "copy");
  cr_assert_str_eq(text_of(copy, "part_of"), "Reshape");
}

Test(profile, transfers_and_changes_of_layout_have_rows_of_their_own) {
  save_chain(STRINGS("a = Relu x", "b = Sin a", "c = Transpose b", "y = Relu c"));
  const json_t *report = tenon_json("run " ON_X TOY " --profile");
  cr_assert_str_eq(text_of(item_with(report, "profile", "kind", "download"), "node"), "b");
  cr_assert_str_eq(text_of(item_with(report, "profile", "kind", "upload"), "node"), "y");
  cr_assert_eq(number_of(item_with(report, "profile", "kind", "copy"), "bytes"), 24);
  tenon(0, "run " ON_X TOY " --profile");
  assert_contains(out, "Time by node");
  assert_contains(out, "for Sin");
}
