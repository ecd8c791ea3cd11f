// What is legal but unusual is read as ONNX defines it, and what is not known is refused.
#include "onnx/builder.h"

TestSuite(unusual, .init = enter_scratch, .fini = leave_model);

static tn_tensor *four(void) {
  return floats(SHAPE(2, 2), VALUES(1, 2, 3, 4));
}

static void make(int opset, const char *nodes, const char *attrs) {
  add_input("x", FLOAT, NULL);
  add_nodes(nodes, attrs);
  make_model(opset);
}

static tn_tensor *apply(int opset, const char *nodes, const char *attrs) {
  make(opset, nodes, attrs);
  return run_model(TENSORS(four()));
}

static tn_status try_run(tn_tensor *const *inputs, uint32_t count) {
  return tn_graph_run(context, graph, inputs, count, &(tn_tensor *){NULL}, 1);
}

static void save_negation(const char *versions) {
  add_text("graph {");
  add_input("x", FLOAT, NULL);
  add_nodes("y = Neg x", "");
  end_graph("y");
  add_text("%s", versions);
  save_message("ModelProto", "model.onnx");
}

Test(unusual, newer_versions_are_refused_unless_the_flag_allows_them) {
  static const char *const cases[][2] = {
      {"ir_version: 14 opset_import { version: 30 }", "its opset is 30"},
      {"ir_version: 15 opset_import { version: 29 }", "its IR version is 15"},
      {"opset_import { version: 13 } opset_import { domain: 'ai.onnx' version: 31 }", "is 31"},
      {"opset_import { version: 13 } functions { name: 'F' opset_import { version: 32 } }",
       "is 32"},
  };
  for (size_t i = 0; i < TN_COUNT(cases); i++) {
    save_negation(cases[i][0]);
    assert_ok(tn_flag_set(runtime, "graph.allow_newer_onnx", "false"));
    assert_fails(load_model(NULL), TN_UNSUPPORTED, cases[i][1]);
    assert_contains(tn_last_error(), "graph.allow_newer_onnx=true");
    assert_ok(tn_flag_set(runtime, "graph.allow_newer_onnx", "1"));
    assert_ok(load_model(NULL));
    assert_floats(run_model(TENSORS(four())), -1, -2, -3, -4);
  }
}

// Before opset 13, Softmax normalised over all the axes from `axis` on.
Test(unusual, the_highest_version_of_a_domain_counts) {
  for (int first = 11; first <= 13; first += 2) {
    add_input("x", FLOAT, NULL);
    add_nodes("y = Softmax x", A_INT(axis, 0));
    end_graph("y");
    add_text("opset_import { version: %d }", first);
    make_model(24 - first);
    assert_near(run_model(TENSORS(floats(SHAPE(2, 2), NULL))), 0.5F, 0.5F, 0.5F, 0.5F);
  }
}

Test(unusual, the_old_softmax_refuses_an_axis_that_its_input_lacks) {
  make(11, "y = Softmax x", A_INT(axis, 2));
  assert_fails(try_run(TENSORS(four())), TN_INVALID_ARGUMENT, "axis 2 is out of range");
}

Test(unusual, the_notes_of_tools_are_passed_over) {
  add_nodes("c = Constant", A_INT(__line, 7) A_FLOAT(value_float, 2));
  add_nodes("t = F x", "domain: 'local'" ATTRIBUTE(__scopes, "type: STRINGS strings: 'a'"));
  add_input("x", FLOAT, NULL);
  add_nodes("y = Mul t c", ATTRIBUTE(__scopes, "type: STRINGS strings: 'a'"));
  end_graph("y");
  add_text("functions { domain: 'local' name: 'F' input: 'a' output: 'b'");
  add_nodes("b = Neg a", A_INT(__line, 7));
  add_text("}");
  make_model(18);
  assert_floats(run_model(TENSORS(four())), -2, -4, -6, -8);
}

Test(unusual, each_run_says_whether_dropout_trains) {
  add_input("x", FLOAT, NULL);
  add_input("training", BOOL, NULL);
  add_nodes("y = Dropout x _ training", "");
  make_model(13);
  tn_tensor *no = tensor_of(TN_BOOL, 0, NULL, &(uint8_t){0});
  tn_tensor *yes = tensor_of(TN_BOOL, 0, NULL, &(uint8_t){1});
  assert_floats(run_model(TENSORS(four(), no)), 1, 2, 3, 4);
  assert_fails(try_run(TENSORS(four(), yes)), TN_UNSUPPORTED, "training mode");
}

Test(unusual, pooling_ignores_pads_beside_auto_pad) {
  make(12, "y = MaxPool x",
       A_INTS(kernel_shape, 2) A_INTS(pads, 1, 1) A_TEXT(auto_pad, "SAME_UPPER"));
  assert_floats(run_model(TENSORS(floats(SHAPE(1, 1, 3), VALUES(1, 2, 3)))), 2, 3, 3);
}

Test(unusual, an_empty_list_is_one_that_is_left_out) {
  assert_floats(apply(11, "a y = Split x", A_INTS(split, )), 3, 4);
  assert_floats(apply(9, "y = Slice x", A_INTS(starts, 1) A_INTS(ends, 2) A_INTS(axes, )), 3, 4);
  assert_floats(apply(9, "y = Slice x", A_INTS(starts, ) A_INTS(ends, )), 1, 2, 3, 4);
  assert_shape(apply(11, "y = Unsqueeze x", A_INTS(axes, )), 2, 2);
  add_ints("none", "0", "");
  assert_floats(apply(13, "a y = Split x none", ""), 3, 4);
  add_ints("none", "0", "");
  add_ints("one", "1", "1");
  add_ints("two", "1", "2");
  assert_floats(apply(13, "y = Slice x one two none none", ""), 3, 4);
}

Test(unusual, an_axis_that_is_named_twice_is_reduced_once) {
  assert_floats(apply(11, "y = ReduceSum x", A_INTS(axes, 1, 1)), 3, 7);
}

static tn_status fail_always(const tn_call *call) {
  return call->host->fail(call->host, TN_FAILED, "a kernel of revision 0 ran");
}

// Registers a kernel as a plugin of 1.0 would, and shows that it takes an ordinary call.
static void add_first_revision(const char *op, tn_tensor *const *inputs, uint32_t count) {
  const tn_kernel_def kernel =
      TN_KERNEL(.op = op, .backend = "reference", .priority = 100, .run = fail_always);
  assert_ok(tn_register_kernel(runtime, &kernel, NULL, NULL));
  assert_fails(try_run(inputs, count), TN_FAILED, "revision 0");
}

static void make_of_two(const char *nodes, const char *attrs) {
  add_input("a", FLOAT, NULL);
  add_input("b", FLOAT, NULL);
  add_nodes(nodes, attrs);
  make_model(18);
  assert_ok(tn_context_set_backend(context, "reference"));
}

Test(unusual, concat_skips_an_empty_input_of_any_other_sizes) {
  make_of_two("y = Concat a b a", A_INT(axis, 1));
  add_first_revision("Concat", TENSORS(four(), four()));
  tn_tensor *joined = run_model(TENSORS(floats(SHAPE(0, 0), NULL), four()));
  assert_shape(joined, 2, 2);
  assert_floats(joined, 1, 2, 3, 4);
  assert_fails(try_run(TENSORS(floats(SHAPE(0, 1), NULL), four())), TN_INVALID_ARGUMENT, "axis 0");
}

Test(unusual, a_slope_may_widen_the_result_of_prelu) {
  make_of_two("y = PRelu a b", "");
  add_first_revision("PRelu", TENSORS(four(), four()));
  assert_floats(run_model(TENSORS(floats(SHAPE(2), VALUES(-1, 5)), four())), -1, 5, -3, 5);
}

Test(unusual, a_scale_may_widen_the_result_of_layer_normalization) {
  make_of_two("y = LayerNormalization a b", A_INT(axis, 0));
  add_first_revision("LayerNormalization", TENSORS(four(), four()));
  assert_near(run_model(TENSORS(floats(SHAPE(2, 1), VALUES(-9, 9)), four())), -1, -2, 3, 4);
}

Test(unusual, gather_nd_takes_narrow_indices) {
  add_text("initializer { name: 'i' data_type: 6 dims: [2, 2] int32_data: [1, 0, 0, -1] }");
  assert_floats(apply(13, "y = GatherND x i", ""), 3, 2);
}
