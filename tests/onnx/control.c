// If, Loop and Scan: what their bodies see, and what is refused. tests/models/control_flow.py
// compares their results with ONNX Runtime's.
#include "onnx/builder.h"

#include <stdio.h>

TestSuite(control, .init = enter_scratch, .fini = leave_model);

static tn_tensor *number(float value) {
  return floats(SHAPE(1), &value);
}

static tn_tensor *truth(uint8_t value) {
  return tensor_of(TN_BOOL, 0, NULL, &value);
}

static void add_x_and_c(void) {
  add_input("x", FLOAT, NULL);
  add_input("c", BOOL, "");
}

// Ends an If whose first branch is open. The other gives x.
static void end_branch(const char *output) {
  end_body(output);
  begin_body("else_branch", "");
  end_body("x");
  end_node();
}

static void begin_branch(const char *node) {
  begin_node(node, "");
  begin_body("then_branch", "");
}

static tn_status load_branch(const char *nodes, const char *fields) {
  add_x_and_c();
  begin_branch("y = If c");
  add_nodes(nodes, fields);
  end_branch("z");
  save_model(17);
  return load_model(NULL);
}

static const char *ops_of_pieces(tn_tensor *const *inputs, uint32_t count) {
  static char ops[256];
  tn_list *pieces = NULL;
  assert_ok(tn_graph_explain_pieces(context, graph, inputs, count, &pieces));
  ops[0] = '\0';
  for (size_t i = 0; i < tn_list_count(pieces); i++) {
    const tn_node_info *piece = tn_list_at(pieces, i);
    if (piece->placement != TN_PLACED_FOLDED) {
      snprintf(ops + strlen(ops), sizeof ops - strlen(ops), "%s%s", *ops ? " " : "", piece->op);
    }
  }
  tn_list_release(pieces);
  return ops;
}

Test(control, a_body_reads_a_value_that_is_defined_after_its_node) {
  add_x_and_c();
  begin_branch("y = If c");
  add_nodes("z = Neg sum; sum = Add late late", "");
  end_branch("z");
  add_nodes("late = Abs x", "");
  make_model(17);
  assert_floats(run_model(TENSORS(number(-2), truth(1))), -4);
  assert_floats(run_model(TENSORS(number(-2), truth(0))), -2);
}

Test(control, a_bodys_own_names_hide_the_outer_ones_once_they_are_defined) {
  add_x_and_c();
  add_floats("w", "1", "100");
  begin_branch("z = If c");
  add_floats("w", "1", "10");
  add_nodes("x = Add x w; z = Mul x x", "");
  end_branch("z");
  add_nodes("y = Add z w", "");
  make_model(17);
  assert_floats(run_model(TENSORS(number(1), truth(1))), 221);
  assert_floats(run_model(TENSORS(number(1), truth(0))), 101);
}

Test(control, an_outer_constant_is_a_constant_of_the_body_and_is_stored_once) {
  add_x_and_c();
  add_floats("w", "1", "3");
  add_nodes("same = Identity w", "");
  begin_branch("z = If c");
  add_nodes("minus = Neg same; z = Mul x minus", "");
  end_branch("z");
  add_nodes("y = Add z w", "");
  make_model(17);
  tn_list *spaces = NULL;
  assert_ok(tn_list_spaces(runtime, &spaces));
  cr_assert_eq(((const tn_space_info *)tn_list_at(spaces, 0))->storages, 1);
  tn_list_release(spaces);
  cr_assert_str_eq(ops_of_pieces(TENSORS(number(2), truth(1))), "Mul");
  assert_floats(run_model(TENSORS(number(2), truth(1))), -3);
}

Test(control, a_preset_that_a_body_reads_can_be_replaced) {
  add_input("w", FLOAT, "1");
  add_floats("w", "1", "10");
  assert_ok(load_branch("z = Add x w", ""));
  assert_floats(run_model(TENSORS(number(1), truth(1), NULL)), 11);
  assert_floats(run_model(TENSORS(number(1), truth(1), number(20))), 21);
}

static void add_gelu_weights(void) {
  add_floats("root", "", "1.41421356");
  add_floats("one", "", "1");
  add_floats("half", "", "0.5");
}

#define GELU(y) "d = Div x root; e = Erf d; g = Add e one; p = Mul x g; " y " = Mul p half"

Test(control, a_body_is_rewritten_with_the_outer_constants) {
  add_gelu_weights();
  assert_ok(load_branch(GELU("z"), ""));
  cr_assert_str_eq(ops_of_pieces(TENSORS(number(1), truth(1))), "Gelu");
}

Test(control, a_step_that_only_a_body_reads_survives_a_rewrite) {
  add_gelu_weights();
  add_nodes(GELU("gelu"), "");
  assert_ok(load_branch("z = Sub gelu e", ""));
  cr_assert_str_eq(ops_of_model(TENSORS(number(1), truth(1))), "Div Erf Gelu If");
  assert_near(run_model(TENSORS(number(1), truth(1))), 0.158655F);
}

Test(control, a_body_may_list_its_initialisers_as_inputs) {
  add_input("x", FLOAT, NULL);
  add_ints("turns", "", "3");
  begin_node("y = Loop turns _ x", "");
  begin_body("body", "i go sum step");
  add_floats("step", "1", "2");
  add_nodes("next = Add sum step", "");
  end_body("go next next"); // the node does not name the stack
  end_node();
  make_model(11);
  assert_floats(run_model(TENSORS(number(1))), 7);
}

Test(control, a_graph_that_a_function_is_given_means_the_callers_names) {
  add_x_and_c();
  add_nodes("t = Neg x", "");
  begin_node("y = Maybe c t", "domain: 'f'");
  begin_body("work", "");
  add_nodes("z = Add x x", "");
  end_body("z");
  end_node();
  end_graph("y");
  add_text("functions { domain: 'f' name: 'Maybe' input: ['c', 'x'] output: 'y' attribute: 'work'");
  begin_node("y = If c", ATTRIBUTE(then_branch, "type: GRAPH ref_attr_name: 'work'"));
  begin_body("else_branch", "");
  end_body("x");
  end_node();
  add_text("}");
  make_model(17);
  assert_floats(run_model(TENSORS(number(3), truth(1))), 6);
  assert_floats(run_model(TENSORS(number(3), truth(0))), -3);
}

Test(control, what_is_wrong_in_a_body_is_named) {
  assert_fails(load_branch("a = Absent x; z = Missing a", ""), TN_UNSUPPORTED, "Absent, Missing");
  assert_fails(load_branch("z = Relu x", A_INT(slope, 1)), TN_INVALID_ARGUMENT, "'slope'");
  assert_fails(load_branch("z = Neg gone", ""), TN_INVALID_ARGUMENT,
               "nothing defines the value 'gone'");
  assert_fails(load_branch("z = Neg y", ""), TN_INVALID_ARGUMENT, "depends on its output");
  assert_fails(load_branch("z = Cast x", A_INT(to, 8)), TN_UNSUPPORTED, "string");
}

Test(control, a_node_that_does_not_fit_its_body_is_refused) {
  static const char *const cases[][5] = {
      {"y = Loop _ c x", "", "i go", "go i", "takes 2 inputs, but is given 3"},
      {"y z = Loop _ c x", "", "i go a", "go a", "2 outputs, but its body gives 1"},
      {"y = Loop _ c x x", "", "i go a b", "go a", "carries 2 values"},
      {"y = Loop _ c _ x", "", "i go a b", "go a b", "input 2 is missing"},
      {"y = Loop _ c x", A_INT(turns, 1), "i go a", "go a", "unknown attribute 'turns'"},
      {"y = Scan x", "", "a", "a", "'num_scan_inputs' must be from 1 to 1"},
      {"y = Scan x", A_INT(num_scan_inputs, 1) A_INTS(scan_input_axes, 0, 0), "a", "a",
       "'scan_input_axes' has 2 numbers, but needs 1"},
      {"y = Scan x", A_INT(num_scan_inputs, 1) A_INTS(scan_output_directions, 2), "a", "a",
       "0 or 1, not 2"},
  };
  for (size_t i = 0; i < TN_COUNT(cases); i++) {
    add_x_and_c();
    begin_node(cases[i][0], cases[i][1]);
    begin_body("body", cases[i][2]);
    end_body(cases[i][3]);
    end_node();
    save_model(17);
    assert_fails(load_model(NULL), TN_INVALID_ARGUMENT, cases[i][4]);
  }
}

// protoc-c cannot encode such depths, so the file is written from its end.
static char *prepend(char *start, const char *bytes, size_t count) {
  return memcpy(start - count, bytes, count);
}

#define PREPEND(start, text) prepend(start, text, sizeof(text) - 1)

static char *wrap(char *start, const char *end, char tag) {
  const size_t length = (size_t)(end - start);
  const char head[] = {tag, (char)(length | 0x80), (char)(length >> 7 | 0x80),
                       (char)(length >> 14 | 0x80), (char)(length >> 21)};
  return prepend(start, head, sizeof head);
}

// Each graph is y = If (c), whose first branch is the next and whose other gives x.
static tn_status load_nested_branches(int depth) {
  static char file[16 << 20];
  char *const end = file + sizeof file;
  char *start = PREPEND(end, "\x62\3\n\1x");
  for (int i = 0; i < depth; i++) {
    start = wrap(PREPEND(wrap(start, end, '\x32'), "\n\13then_branch"), end, '\x2a');
    start = PREPEND(start, "\n\1c\x12\1y\x22\2If\x2a\24\n\13else_branch\x32\5\x62\3\n\1x");
    start = PREPEND(wrap(start, end, '\n'), "\x62\3\n\1y");
  }
  start = wrap(PREPEND(start, "\x5a\3\n\1x\x5a\3\n\1c"), end, '\x3a');
  start = PREPEND(start, "\x08\x08\x42\2\x10\x11");
  write_file("model.onnx", start, (size_t)(end - start));
  return load_model(NULL);
}

Test(control, bodies_nest_32_deep) {
  assert_ok(load_nested_branches(32));
  assert_floats(run_model(TENSORS(number(5), truth(1))), 5);
  assert_fails(load_nested_branches(33), TN_UNSUPPORTED, "nested more than 32 deep");
  assert_fails(load_nested_branches(200000), TN_UNSUPPORTED, "nested more than 32 deep");
}

// Each function's branch calls the next, once or twice.
static tn_status load_branching_functions(int count, const char *calls) {
  add_x_and_c();
  add_nodes("y = F0 x c", "");
  end_graph("y");
  for (int i = 0; i < count; i++) {
    char nodes[64];
    snprintf(nodes, sizeof nodes, calls, i + 1, i + 1);
    add_text("functions { name: 'F%d' input: ['x', 'c'] output: 'y'", i);
    begin_branch("y = If c");
    add_nodes(i + 1 < count ? nodes : "z = Neg x", "");
    end_branch("z");
    add_text("}");
  }
  save_model(17);
  return load_model(NULL);
}

Test(control, functions_neither_deepen_nor_multiply_bodies_without_limit) {
  assert_ok(load_branching_functions(32, "z = F%d x c"));
  assert_floats(run_model(TENSORS(number(5), truth(1))), -5);
  assert_fails(load_branching_functions(33, "z = F%d x c"), TN_UNSUPPORTED,
               "nested more than 32 deep");
  assert_fails(load_branching_functions(30, "t = F%d x c; z = F%d t c"), TN_UNSUPPORTED,
               "functions expand to more than");
}

Test(control, bodies_capture_a_million_values) {
  enum { DEPTH = 20 };
  add_x_and_c();
  for (int i = 0; i < DEPTH; i++) {
    begin_branch("y = If c");
  }
  add_text("node { op_type: 'Sum' output: 'y'");
  for (int i = 0; i <= (1 << 20) / DEPTH; i++) {
    add_text("input: 'v%d'", i);
  }
  end_node();
  for (int i = 0; i < DEPTH; i++) {
    end_branch("y");
  }
  save_model(17);
  assert_fails(load_model(NULL), TN_UNSUPPORTED, "read more than 1048576 outer values");
}
