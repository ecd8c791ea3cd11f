// tenon run and tenon bench.
#include "cli/command.h"

TestSuite(run, .init = enter_scratch, .fini = leave_command);

Test(run, the_embedded_model_sees_a_triangle) {
  tenon(0, "run " MODEL " -i " SAMPLE " -o results");
  assert_contains(out, "probabilities: float32[1, 4] in results/output_0.npy");
  assert_near(load_npy("results/output_0.npy"), 0, 0, 1, 0);
}

Test(run, inputs_bind_by_name_and_then_by_position) {
  add_input("a", FLOAT, "1");
  add_input("b=c", FLOAT, "1");
  add_nodes("y = Sub a b=c", "");
  save_model(14);
  save_npy("lr=1.npy", floats(SHAPE(1), VALUES(1)));
  add_text("data_type: 1 dims: 1 float_data: 10");
  save_message("TensorProto", "ten.pb");
  tenon(0, "run model.onnx -i lr=1.npy -i ten.pb");
  assert_contains(out, "\n  -9\n");
  tenon(0, "run model.onnx -i lr=1.npy -i a=ten.pb");
  assert_contains(out, "\n  9\n");
  tenon(0, "run -i b=c=lr=1.npy -i ten.pb model.onnx");
  assert_contains(out, "\n  9\n");
}

Test(run, an_archive_of_outputs_serves_as_inputs) {
  add_input("x", FLOAT, "1");
  add_nodes("a = Neg x; b = Add x x", "");
  end_graph("b a");
  save_model(14);
  save_npy("x.npy", floats(SHAPE(1), VALUES(3)));
  tenon(0, "run model.onnx -i x.npy -o both.npz");
  tenon_fails("run model.onnx -i both.npz", "the archive's array 'b' names no input");
  add_input("a", FLOAT, "1");
  add_input("b", FLOAT, "1");
  add_nodes("y = Sub a b", "");
  save_model(14);
  tenon(0, "run model.onnx -i both.npz");
  assert_contains(out, "\n  -9\n");
  tenon_fails("run model.onnx -i both.npz -i a=x.npy", "given twice");
  tenon_fails("run model.onnx -i both.npz -o both.npz", "an input");
  tenon_fails("run model.onnx -i absent.npz", "absent.npz");
}

Test(run, a_large_array_comes_back_whole_from_an_archive) {
  add_input("x", FLOAT, "1000000");
  add_nodes("y = Neg x", "");
  end_graph("y");
  save_model(14);
  tenon(0, "run model.onnx -i float32:1000000=3 -o large.npz");
  add_input("y", FLOAT, "1000000");
  add_nodes("z = ReduceSum y", "");
  end_graph("z");
  save_model(14);
  tenon(0, "run model.onnx -i large.npz");
  assert_contains(out, "-3e+06");
}

Test(run, a_repeated_switch_counts_once_and_too_many_outputs_are_refused) {
  tenon(0, "check -vvvvvvvvvvvvvvvvvvvvvvvv --help");
  tenon_fails("call Relu float32:1 --outputs 1000000000", "at most 65536 outputs");
}

Test(run, a_missing_input_is_named_first_and_few_others_after_it) {
  for (int i = 0; i < 100; i++) {
    add_text("input { name: 'past.%d' type { tensor_type { elem_type: 1 } } }", i);
  }
  add_nodes("y = Neg past.0", "");
  save_model(14);
  tenon_fails("run model.onnx", "tenon: the input 'past.0' is missing");
  assert_contains(err, "and 94 more");
}

Test(run, an_input_may_come_through_a_pipe) {
  program = "cat " SAMPLE " | '" BUILD_DIR "/bin/tenon'";
  tenon(0, "run " MODEL " -i /dev/stdin -o .");
  assert_near(load_npy("output_0.npy"), 0, 0, 1, 0);
}

Test(run, placement_counts_only_the_nodes_that_run) {
  add_input("x", FLOAT, "2 2");
  add_floats("w", "1", "1");
  add_nodes("folded = Neg w; view = Transpose x; sum = Add view folded; y = Relu sum", "");
  save_model(14);
  save_npy("x.npy", floats(SHAPE(2, 2), NULL));
  const json_t *report = tenon_json("run model.onnx -i x.npy --backend reference --explain");
  cr_assert_eq(json_object_size(json_object_get(report, "placement")), 1);
  cr_assert_eq(number_of(json_object_get(report, "placement"), "reference"), 2);
  cr_assert_str_eq(text_of(item_with(report, "nodes", "op", "Neg"), "placement"), "folded");
  cr_assert_str_eq(text_of(item_with(report, "nodes", "op", "Transpose"), "placement"), "view");
  tenon(0, "run model.onnx -i x.npy --backend reference --explain");
  assert_contains(out, "reference runs 2 of them");
}

Test(run, it_writes_a_trace_and_a_picture) {
  tenon(0, "run " MODEL " -i " SAMPLE " --backend reference --trace trace.json --draw plan.dot");
  json_t *trace = json_load_file("trace.json", 0, NULL);
  cr_assert_not_null(trace);
  json_decref(trace);
  assert_contains(read_file("trace.json", NULL), "Conv");
  assert_contains(read_file("plan.dot", NULL), "digraph");
}

Test(run, names_from_a_model_stay_plain_text) {
  add_floats("\\033[2J\\377\\n\\303\\251", "", "1");
  end_graph("\\033[2J\\377\\n\\303\\251");
  save_model(14);
  tenon(0, "run model.onnx");
  assert_contains(out, "\\x1b[2J\xef\xbf\xbd\\x0a\xc3\xa9: float32");
  item_with(tenon_json("run model.onnx"), "outputs", "name", "\x1b[2J\xef\xbf\xbd\n\xc3\xa9");
  cr_assert_null(strchr(out, '\x1b'));

  add_nodes("y = \\033[2J", "");
  save_model(14);
  tenon_fails("run model.onnx", "\\x1b[2J");
}

Test(run, bench_reports_its_times) {
  const json_t *report = tenon_json("bench " MODEL " -i " SAMPLE " --runs 3 --threads 1");
  cr_assert_eq(number_of(report, "runs"), 3);
  cr_assert_eq(number_of(report, "threads"), 1);
  cr_assert_gt(number_of(report, "first_run_ms"), 0);
  cr_assert_gt(number_of(report, "min_ms"), 0);
  cr_assert_geq(number_of(report, "median_ms"), number_of(report, "min_ms"));
}

Test(run, bench_says_when_it_makes_up_an_input) {
  tenon(0, "bench " MODEL " --runs 1");
  assert_contains(err, "'image' is not given");
  assert_contains(out, "median_ms");
}

Test(run, a_timeout_or_an_interrupt_ends_an_endless_loop) {
  add_floats("x", "1", "1");
  begin_node("y = Loop _ _ x", "");
  begin_body("body", "i go a");
  add_nodes("b = Neg a", "");
  end_body("go b");
  end_node();
  save_model(17);
  tenon_fails("run model.onnx --timeout 1", "deadline");
  tenon(0, "run " MODEL " -i " SAMPLE " --timeout 600");
  program = "timeout --signal INT --kill-after 60 1 '" BUILD_DIR "/bin/tenon'";
  tenon(124, "run model.onnx --draw plan.dot --trace trace.json -o results");
}
