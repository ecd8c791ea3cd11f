// How a model's inputs, nodes, custom ops and functions become a graph.
#include "onnx/builder.h"

TestSuite(structure, .init = enter_scratch, .fini = leave_model);

static tn_tensor *one_number(float value) {
  return floats(SHAPE(1), &value);
}

Test(structure, an_initialiser_that_is_an_input_is_a_preset_after_the_required_ones) {
  add_input("w", FLOAT, "1");
  add_input("x", FLOAT, "1");
  add_floats("w", "1", "10");
  add_nodes("y = Sub x w", "");
  make_model(13);
  cr_assert_str_eq(tn_graph_input(graph, 0)->name, "x");
  cr_assert_not_null(tn_graph_input(graph, 1)->preset);
  assert_floats(run_model(TENSORS(one_number(1), NULL)), -9);
  assert_floats(run_model(TENSORS(one_number(1), one_number(3))), -2);
}

Test(structure, symbolic_and_negative_sizes_are_chosen_at_run_time) {
  add_input("x", FLOAT, "batch -1 2");
  add_nodes("y = Relu x", "");
  make_model(14);
  const tn_graph_port *port = tn_graph_input(graph, 0);
  cr_assert_arr_eq(port->shape, ((int64_t[]){-1, -1, 2}), 3 * sizeof(int64_t));
  cr_assert_str_eq(port->size_names[0], "batch");
  assert_shape(run_model(TENSORS(floats(SHAPE(5, 3, 2), NULL))), 5, 3, 2);
}

Test(structure, omitted_inputs_and_outputs_are_absent) {
  add_input("x", FLOAT, NULL);
  add_floats("top", "", "2");
  add_nodes("clipped = Clip x _ top; y _ = Dropout clipped _ _", "");
  make_model(13);
  assert_floats(run_model(TENSORS(floats(SHAPE(2), VALUES(-5, 5)))), -5, 2);
}

Test(structure, constant_nodes_become_constants) {
  add_nodes("a = Constant", A_FLOAT(value_float, 2));
  add_nodes("b = Constant", A_FLOATS(value_floats, 1, 2));
  add_nodes("c = Constant", A_INTS(value_ints, 2, 1));
  add_nodes("d = Constant", ATTRIBUTE(value, "type: TENSOR t { data_type: 1 float_data: 10 }"));
  add_nodes("e = Identity d; p = Mul a b; s = Add p e; y = Reshape s c", "");
  make_model(13);
  assert_shape(run_model(NULL, 0), 2, 1);
  assert_floats(run_model(NULL, 0), 12, 14);
}

Test(structure, nodes_may_come_in_any_order) {
  add_input("x", FLOAT, NULL);
  add_nodes("y = Neg b; b = Add a a; a = Abs x", "");
  make_model(13);
  assert_floats(run_model(TENSORS(one_number(-2))), -4);
}

Test(structure, a_long_chain_in_reverse_order_loads) {
  enum { LENGTH = 50000 };
  add_input("v0", FLOAT, NULL);
  for (int i = LENGTH; i > 0; i--) {
    add_text("node { op_type: 'Neg' input: 'v%d' output: 'v%d' }", i - 1, i);
  }
  end_graph("v50000");
  make_model(13);
  assert_floats(run_model(TENSORS(one_number(3))), 3);
}

static tn_status scale(const tn_call *call) {
  *(float *)call->outputs[0]->data = *(float *)call->inputs[0]->data * (float)call->attrs[0]->f;
  return TN_OK;
}

Test(structure, a_custom_op_may_arrive_after_its_model) {
  add_input("x", FLOAT, NULL);
  add_nodes("y = Scale x", "domain: 'acme'" A_FLOAT(by, 3));
  save_model(13);
  assert_fails(load_model(NULL), TN_UNSUPPORTED, "acme.Scale");
  const tn_onnx_options options = {.size = sizeof options, .flags = TN_ONNX_ALLOW_MISSING_OPS};
  assert_ok(load_model(&options));

  const tn_op_def op =
      TN_OP(.name = "acme.Scale", TN_INPUTS(TN_PORT(.name = "x")), TN_OUTPUTS(TN_PORT(.name = "y")),
            TN_ATTRS(TN_ATTR(.name = "by", .type = TN_ATTR_FLOAT)));
  const tn_kernel_def kernel = TN_KERNEL(.op = "acme.Scale", .backend = "reference", .run = scale);
  assert_ok(tn_register_op(runtime, &op, NULL, NULL));
  assert_ok(tn_register_kernel(runtime, &kernel, NULL, NULL));
  assert_floats(run_model(TENSORS(one_number(2))), 6);
}

Test(structure, functions_are_inlined_with_their_own_names_and_arguments) {
  add_input("x", FLOAT, NULL);
  add_nodes("t = Outer x", "domain: 'local'" A_FLOAT(slope, 0.5));
  add_nodes("y = Outer t", "domain: 'local'" A_FLOAT(slope, 0.25));
  end_graph("y");
  add_text("functions { domain: 'local' name: 'Outer' input: ['x', 'low'] output: 'y'");
  add_text("attribute: 'slope'");
  add_nodes("t = Clip x low; u y = Inner t",
            "domain: 'local'" ATTRIBUTE(a, "type: FLOAT ref_attr_name: 'slope'"));
  add_text("} functions { domain: 'local' name: 'Inner' input: 't' output: ['t', 'x']");
  add_text("attribute: 'a'");
  add_nodes("x = LeakyRelu t", ATTRIBUTE(alpha, "type: FLOAT ref_attr_name: 'a'"));
  add_text("}");
  make_model(16);
  assert_floats(run_model(TENSORS(one_number(-8))), -1);
}

Test(structure, a_model_in_memory_outlives_that_memory) {
  add_floats("w", "2", "1, 2");
  add_nodes("y = Neg w", "");
  save_model(13);
  size_t bytes = 0;
  char *data = read_file("model.onnx", &bytes);
  assert_ok(tn_onnx_load_memory(runtime, data, bytes, NULL, &graph));
  memset(data, 0xff, bytes);
  assert_floats(run_model(NULL, 0), -1, -2);
}

Test(structure, fields_of_newer_versions_are_passed_over) {
  add_floats("y", "1", "7");
  save_model(29);
  cr_assert_eq(shell("printf '\\362\\007\\003new' >>model.onnx"), 0);
  assert_ok(load_model(NULL));
  assert_floats(run_model(NULL, 0), 7);
}

static tn_status count_letters(const tn_call *call) {
  float *y = call->outputs[0]->data;
  for (int64_t i = 0; i < call->attrs[0]->count; i++) {
    y[i] = (float)strlen(tn_attr_string_at(call->attrs[0], i));
  }
  return TN_OK;
}

// An op that gives the length of each of its `words`.
static void define_letters(const char *name) {
  const tn_op_def op =
      TN_OP(.name = name, TN_INPUTS(TN_PORT(.name = "X")), TN_OUTPUTS(TN_PORT(.name = "Y")),
            TN_ATTRS(TN_ATTR(.name = "words", .type = TN_ATTR_STRINGS)));
  const tn_kernel_def kernel = TN_KERNEL(.op = name, .backend = "reference", .run = count_letters);
  assert_ok(tn_register_op(runtime, &op, NULL, NULL));
  assert_ok(tn_register_kernel(runtime, &kernel, NULL, NULL));
}

Test(structure, an_attribute_may_be_a_list_of_strings) {
  define_letters("acme.Letters");
  add_floats("x", "3", "0, 0, 0");
  add_nodes("y = Letters x", "domain: 'acme'" ATTRIBUTE(words, "strings: ['one', '', 'three']"));
  make_model(13);
  assert_floats(run_model(NULL, 0), 3, 0, 5);
  add_nodes("y = Letters", "domain: 'acme'" ATTRIBUTE(words, "strings: ['a', 'b\\0c']"));
  save_model(13);
  assert_fails(load_model(NULL), TN_UNSUPPORTED, "'words' holds a NUL byte");
}

Test(structure, a_plugins_op_may_have_the_name_of_a_newer_standard_one) {
  static const char *const names[][2] = {{"TensorScatter", "y = TensorScatter x"},
                                         {"Scan", "y = Scan x"}};
  for (size_t i = 0; i < TN_COUNT(names); i++) {
    define_letters(names[i][0]);
    add_floats("x", "1", "0");
    add_nodes(names[i][1], ATTRIBUTE(words, "strings: 'four'"));
    make_model(13);
    assert_floats(run_model(NULL, 0), 4);
  }
}
