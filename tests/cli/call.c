// tenon call.
#include "cli/command.h"

#include <math.h>

static void prepare(void) {
  enter_scratch();
  save_npy("x.npy", floats(SHAPE(2, 2), VALUES(-4, 2, 3, 8)));
}

TestSuite(call, .init = prepare, .fini = leave_command);

Test(call, names_who_served_it_and_saves_the_output) {
  const json_t *report = tenon_json("call Add x.npy x.npy --backend reference -o new/folder");
  cr_assert_str_eq(text_of(report, "backend"), "reference");
  cr_assert_str_eq(text_of(report, "plugin"), "reference");
  assert_floats(load_npy("new/folder/output_0.npy"), -8, 4, 6, 16);
}

Test(call, the_schema_gives_each_attribute_its_type) {
  tenon(0, "call LeakyRelu x.npy -a alpha=1");
  assert_contains(out, "-4, 2, 3, 8");
  tenon(0, "call Transpose x.npy -a 'perm=[1, 0]'");
  assert_contains(out, "-4, 3, 2, 8");
  tenon(0, "call Gelu x.npy -a approximate=tanh");
  assert_contains(out, "1.9546,");
  save_npy("shape.npy", tensor_of(TN_INT64, SHAPE(1), (int64_t[]){2}));
  save_npy("value.npy", tensor_of(TN_INT8, SHAPE(1), (int8_t[]){-7}));
  tenon(0, "call ConstantOfShape shape.npy -a value=value.npy");
  assert_contains(out, "int8[2]\n  -7, -7\n");
}

Test(call, an_empty_argument_leaves_an_input_out) {
  save_npy("top.npy", floats(0, NULL, VALUES(2)));
  tenon(0, "call Clip x.npy '' top.npy");
  assert_contains(out, "-4, 2, 2, 2");
}

Test(call, it_asks_for_as_many_outputs_as_fit) {
  tenon(0, "call Split x.npy -a num_outputs=2 -o split");
  assert_floats(load_npy("split/output_1.npy"), 3, 8);
  tenon(0, "call Dropout x.npy -o one");
  cr_assert_eq(count_files("one"), 1);
  tenon(0, "call Dropout x.npy --outputs 2 -o two");
  cr_assert_eq(count_files("two"), 2);
}

Test(call, values_that_json_lacks_are_strings) {
  save_npy("odd.npy", floats(SHAPE(3), VALUES(NAN, -INFINITY, 0.375F)));
  tenon_json("call Cast odd.npy -a to=10");
  assert_contains(out, "\"nan\",\n        \"-inf\",\n        0.375\n");
}

Test(call, mistakes_are_named) {
  tenon_fails("call Matmul x.npy x.npy", "did you mean 'MatMul'");
  tenon_fails("call Softmax x.npy -a axes=1", "axes");
  tenon_fails("call Softmax x.npy -a axis=last", "'axis' needs a whole number, not 'last'");
  tenon_fails("call Add x.npy", "Add");
  tenon_fails("call Not x.npy", "float32");
}

Test(call, narrow_values_are_printed) {
  tenon(0, "call Cast x.npy -a to=17");
  assert_contains(out, "float8_e4m3fn[2, 2]\n  -4, 2, 3, 8\n");
  tenon(0, "call Cast x.npy -a to=22");
  assert_contains(out, "int4x2[2, 1]\n  (-4, 2), (3, -8)\n");
}

Test(call, a_narrow_output_is_saved_as_an_onnx_tensor_in_place_of_an_earlier_one) {
  tenon(0, "call Abs x.npy -o results");
  write_file("results/output_0.pb", "a case's", 8);
  tenon(0, "call Cast x.npy -a to=22 -o results");
  assert_contains(out, "in results/output_0.narrow.pb");
  cr_assert_eq(count_files("results"), 2);
  tenon(0, "call Cast results/output_0.narrow.pb -a to=1");
  assert_contains(out, "float32[2, 2]\n  -4, 2, 3, -8\n");
  tenon(0, "call Abs x.npy -o results");
  cr_assert_eq(count_files("results"), 2);
  cr_assert_str_eq(read_file("results/output_0.pb", NULL), "a case's");
}

Test(call, a_type_and_a_shape_stand_for_generated_values) {
  tenon(0, "call Reshape float16:6=1,2.5 int64:2=2,-1");
  assert_contains(out, "float16[2, 3]\n  1, 2.5, 1, 2.5, 1, 2.5\n");
  tenon(0, "call Identity int4x2:1x2=-8,7,3");
  assert_contains(out, "int4x2[1, 2]\n  (-8, 7), (3, -8)\n");
  tenon(0, "call Identity int64:=9007199254740993");
  assert_contains(out, "int64[]\n  9007199254740993\n");
  tenon(0, "call Equal float32:2 float32:2");
  assert_contains(out, "  0, 0\n");
  tenon_fails("call Abs float32:2,3", "'float32:2,3' is no shape such as");
  tenon_fails("call Abs float32:2=a", "'a' is no list of float32");
  tenon_fails("call Abs int8:2=128", "'128' is no list of int8");
  tenon_fails("call Abs int8:2=1,2,3", "more values");
}
