// What the command says of decompositions, bodies, copies, revisions and plugins that yield.
#include "cli/command.h"

#include <stdio.h>

#define PLUGIN " --plugin '" FIXTURE("cli_pieces") "'"
#define ON_ADDER PLUGIN " --backend adder"

static void prepare(void) {
  enter_scratch();
  save_npy("x.npy", floats(SHAPE(2, 2), VALUES(0, 1, 2, 3)));
}

TestSuite(explain, .init = prepare, .fini = leave_command);

static bool is_set(const json_t *object, const char *key) {
  return json_is_true(json_object_get(object, key));
}

Test(explain, a_decomposed_node_is_fallback_only_if_a_piece_is) {
  add_input("x", FLOAT, "2 2");
  add_nodes("t = Triple x", "domain: 'acme'");
  add_nodes("y = DoubleExp t", "domain: 'acme'");
  save_model(17);
  const json_t *report = tenon_json("run model.onnx -i x.npy --explain" ON_ADDER);
  const json_t *own = item_with(report, "nodes", "op", "acme.Triple");
  const json_t *mixed = item_with(report, "nodes", "op", "acme.DoubleExp");
  cr_assert_str_eq(text_of(own, "placement"), "decomposed");
  cr_assert(!is_set(own, "fallback") && is_set(mixed, "fallback"));
  cr_assert_eq(json_array_size(json_object_get(own, "pieces")), 2);
  cr_assert_eq(number_of(item_with(own, "pieces", "op", "Add"), "depth"), 1);
  cr_assert_str_neq(text_of(item_with(mixed, "pieces", "op", "Exp"), "backend"), "adder");
  cr_assert_eq(number_of(json_object_get(report, "placement"), "adder"), 1);
  cr_assert_eq(json_object_size(json_object_get(report, "placement")), 2);

  tenon(0, "run model.onnx -i x.npy --explain --draw plan.dot" ON_ADDER);
  assert_contains(out, "\n      pieces: 2 Add\n");
  assert_contains(out, "\n      pieces: 1 Add, 1 Exp on ");
  assert_contains(read_file("plan.dot", NULL), "\\ndecomposed\"");
  assert_contains(read_file("plan.dot", NULL), "\\ndecomposed, with fallback\"");
}

Test(explain, fallback_in_a_body_counts) {
  add_input("x", FLOAT, "2 2");
  begin_node("y = Scan x", A_INT(num_scan_inputs, 1));
  begin_body("body", "row");
  add_nodes("twice = Add row row; item = Exp twice", "");
  end_body("item");
  end_node();
  save_model(17);
  const json_t *report = tenon_json("run model.onnx -i x.npy" ON_ADDER);
  cr_assert_null(json_object_get(json_object_get(report, "placement"), "adder"));
  report = tenon_json("run model.onnx -i x.npy --explain --draw plan.dot" ON_ADDER);
  const json_t *scan = item_with(report, "nodes", "placement", "control");
  cr_assert(is_set(scan, "fallback"));
  cr_assert_str_eq(text_of(item_with(scan, "pieces", "op", "Add"), "backend"), "adder");
  assert_contains(read_file("plan.dot", NULL), "shape=box3d");
}

Test(explain, it_shows_what_a_strided_view_costs) {
  add_input("x", FLOAT, "2 2");
  add_nodes("t = Transpose x; y = Add x t", "");
  save_model(17);
  const json_t *report = tenon_json("run model.onnx -i x.npy --explain" ON_ADDER);
  cr_assert_eq(number_of(item_with(report, "nodes", "op", "Add"), "copied_bytes"), 16);
  tenon(0, "run model.onnx -i x.npy --explain" ON_ADDER);
  assert_contains(out, "copies 16 bytes: strided input 1 (float32[2, 2]");
  assert_contains(out, "strided views cost each run 16 bytes of copies");
}

Test(explain, a_call_says_that_it_was_decomposed) {
  tenon(0, "call acme.Triple x.npy" ON_ADDER);
  assert_contains(out, "acme.Triple on adder, decomposed by the plugin pieces\n");
  tenon(0, "call acme.DoubleExp x.npy" ON_ADDER);
  assert_contains(out, ", with pieces on another backend\n");
}

Test(explain, a_call_takes_a_list_of_strings) {
  tenon(0, "call acme.Letters x.npy -a words=one,,three" ON_ADDER);
  assert_contains(out, "3, 0, 5, -1");
  tenon(0, "call acme.Letters x.npy -a words=" ON_ADDER);
  assert_contains(out, "-1, -1, -1, -1");
}

Test(explain, the_list_has_core_and_decomposed_ops_and_outdated_kernels) {
  const json_t *report = tenon_json("list" PLUGIN);
  cr_assert(is_set(item_with(report, "ops", "name", "Add"), "core"));
  cr_assert(is_set(item_with(report, "ops", "name", "acme.Triple"), "decomposes"));
  assert_contains(text_of(item_with(report, "kernels", "op", "acme.Letters"), "outdated"),
                  ".revision = 2");
  tenon(0, "list" PLUGIN);
  assert_contains(out, "Outdated kernels:");
}

Test(explain, a_plugin_that_stands_by_is_listed_and_is_no_problem) {
  const char *both = " --plugin '" FIXTURE("cli_yielding") "'" PLUGIN;
  char arguments[1024];
  snprintf(arguments, sizeof arguments, "list%s", both);
  cr_assert(is_set(item_with(tenon_json(arguments), "plugins", "state", "shadowed"), "stands_by"));
  tenon(0, arguments);
  assert_contains(out, "stands by");
  snprintf(arguments, sizeof arguments, "doctor%s", both);
  tenon(0, arguments);
  cr_assert_null(strstr(out, "yields"));
}
