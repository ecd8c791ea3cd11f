// Cases in folders: their inputs, the inputs that an op writes, and their own tolerances.
#include "checking.h"

TestSuite(folders, .init = enter_scratch, .fini = leave_command);

#define CARD(mistake) PLUGIN(mistake) " --backend card --onnx one"

// Moves model.onnx and the tensors beside it into the case `one`.
static void pack_case(void) {
  cr_assert_eq(shell("mkdir -p one/test_data_set_0 && mv model.onnx one && "
                     "mv *put_?.npy one/test_data_set_0"),
               0);
}

// 5 - 2, where the 2 is an input or an initialiser.
static void write_difference(bool is_initialiser, float expected) {
  add_input("a", FLOAT, "1");
  if (is_initialiser) {
    add_floats("b", "1", "2");
  } else {
    add_input("b", FLOAT, "1");
    save_npy("input_1.npy", floats(SHAPE(1), VALUES(2)));
  }
  add_nodes("y = Sub a b", "");
  save_model(17);
  save_npy("input_0.npy", floats(SHAPE(1), VALUES(5)));
  save_npy("output_0.npy", floats(SHAPE(1), &expected));
  pack_case();
}

static void state(const char *json) {
  write_file("one/data.json", json, strlen(json));
}

Test(folders, a_kernel_that_changes_an_input_on_its_device_fails) {
  write_difference(false, 3);
  tenon(0, CARD("sound_card"));
  tenon(1, CARD("changes_an_operand"));
  assert_says("changed byte 3 of its input 'b', which it may only read");
}

Test(folders, a_kernel_that_changes_an_initialiser_on_its_device_fails) {
  write_difference(true, 3);
  tenon(0, CARD("sound_card"));
  tenon(1, CARD("changes_an_operand"));
  assert_says("changed byte 3 of the initialiser that is input 1 of Sub");
}

Test(folders, a_kernel_that_changes_an_input_in_host_memory_fails) {
  add_input("x", FLOAT, "1");
  add_nodes("y = LeakyRelu x", "");
  save_model(17);
  save_npy("input_0.npy", floats(SHAPE(1), VALUES(3)));
  save_npy("output_0.npy", floats(SHAPE(1), VALUES(3)));
  pack_case();
  tenon(0, PLUGIN("sound") " --onnx one");
  tenon(1, PLUGIN("changes_its_input") " --onnx one");
  assert_says("of its input 'x'");
}

Test(folders, an_input_that_is_written_is_judged_as_an_output) {
  add_input("sum", FLOAT, "1");
  add_input("x", FLOAT, "1");
  add_text("node { input: 'sum' input: 'x' op_type: 'Accumulate' domain: 'card' }");
  end_graph("sum");
  add_text("opset_import { domain: 'card' version: 1 }");
  save_model(17);
  save_npy("input_0.npy", floats(SHAPE(1), VALUES(5)));
  save_npy("input_1.npy", floats(SHAPE(1), VALUES(2)));
  save_npy("output_0.npy", floats(SHAPE(1), VALUES(7)));
  pack_case();
  tenon(0, CARD("sound_card"));
  tenon(1, CARD("writes_the_wrong_sum"));
  assert_says("element [0] is 2, but should be 7");
}

Test(folders, a_case_may_widen_its_tolerance) {
  write_difference(false, 3.25F);
  tenon(1, CARD("sound_card"));
  state("{\"rtol\": 0.1}");
  tenon(0, CARD("sound_card"));
  state("{\"rtol\": 0, \"atol\": 0.3, \"model_name\": \"one\"}");
  tenon(0, CARD("sound_card"));
}

Test(folders, a_case_may_narrow_its_tolerance) {
  write_difference(false, 3.001F);
  tenon(0, CARD("sound_card"));
  state("{\"rtol\": 1e-5, \"atol\": 0}");
  tenon(1, CARD("sound_card"));
  assert_says("within 3e-05");
}

Test(folders, a_tolerance_that_cannot_be_read_fails_its_case) {
  write_difference(false, 3);
  state("{\"rtol\": ");
  tenon(1, CARD("sound_card"));
  assert_says("cannot read its data.json");
  state("{\"atol\": -1}");
  tenon(1, CARD("sound_card"));
  assert_says("'atol' in its data.json must be a number that is not negative");
}

Test(folders, a_case_may_say_that_it_must_fail) {
  add_input("x", FLOAT, "2");
  add_input("i", INT64, "1");
  add_nodes("y = Gather x i", "");
  save_model(17);
  save_npy("input_0.npy", floats(SHAPE(2), VALUES(3, 4)));
  tn_tensor *index = NULL;
  assert_ok(tn_tensor_create(context, TN_INT64, SHAPE(1), &(int64_t){2}, &index));
  save_npy("input_1.npy", index);
  pack_case();
  state("{\"fails\": true}");
  tenon(0, CARD("sound_card"));
  tenon(1, CARD("clamps_indices"));
  assert_says("runs, but its data.json says that it fails");
}
