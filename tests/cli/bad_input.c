// Bad input exits with 1, names the cause, and leaves no output file.
#include "cli/command.h"

static void finish(void) {
  cr_assert_eq(count_files("results"), 0);
  leave_command();
}

TestSuite(bad_input, .init = enter_scratch, .fini = finish);

#define RUN "run -o results "

Test(bad_input, a_cut_foreign_or_missing_model) {
  cr_assert_eq(shell("head -c 20000 " MODEL " >cut.onnx"), 0);
  tenon_fails(RUN "cut.onnx -i " SAMPLE, "cannot load cut.onnx: the file is cut short");
  tenon_fails(RUN SAMPLE, "not an ONNX model: it is a NumPy array");
  cr_assert_eq(shell("echo '{\"ir_version\": \"8\"}' >model.json"), 0);
  tenon_fails(RUN "model.json", "not an ONNX model: it is JSON");
  tenon_fails(RUN "gone.onnx", "gone.onnx: No such file");
}

Test(bad_input, unknown_ops) {
  add_input("x", FLOAT, NULL);
  add_nodes("a = Absent x; b = Missing a; y = Unheard b", "");
  save_model(18);
  tenon_fails(RUN "model.onnx", "Absent, Missing, Unheard");
}

Test(bad_input, a_wrong_type_names_both) {
  save_npy("x.npy", tensor_of(TN_FLOAT64, SHAPE(1, 3, 32, 32), NULL));
  tenon_fails(RUN MODEL " -i x.npy", "float64");
  assert_contains(err, "float32");
  assert_contains(err, "image");
}

Test(bad_input, a_wrong_shape_names_both) {
  save_npy("x.npy", floats(SHAPE(1, 32, 32, 3), NULL));
  tenon_fails(RUN MODEL " -i x.npy", "[1, 32, 32, 3]");
  assert_contains(err, "3, 32, 32]");
}

Test(bad_input, a_wrong_missing_or_extra_input_lists_the_right_ones) {
  tenon_fails(RUN MODEL " -i picture=" SAMPLE,
              "no input named 'picture'; the model needs 'image' float32[batch, 3, 32, 32]");
  tenon_fails(RUN MODEL, "'image' is missing");
  tenon_fails(RUN MODEL " -i " SAMPLE " -i " SAMPLE, "one input too many");
  tenon_fails(RUN MODEL " -i image=" SAMPLE " -i image=" SAMPLE, "given twice");
  tenon_fails(RUN MODEL " -i " MODEL, "neither a .npy array nor an ONNX tensor");
}

Test(bad_input, a_size_that_overflows) {
  add_floats("x", "", "1");
  add_ints("shape", "2", "4294967296, 4294967296");
  add_nodes("y = Expand x shape", "");
  save_model(13);
  tenon_fails(RUN "model.onnx", "overflow");
}

Test(bad_input, an_unknown_backend_flag_or_plugin) {
  tenon_fails(RUN MODEL " --backend refrence", "refrence");
  tenon_fails(RUN MODEL " --flag cpu.thread=1", "cpu.threads");
  tenon_fails(RUN MODEL " --plugin gone.so", "gone.so");
}

Test(bad_input, an_output_that_cannot_be_written_whole_is_not_there) {
  add_ints("shape", "1", "4000000");
  add_nodes("y = ConstantOfShape shape", "");
  save_model(13);
  program = "ulimit -f 4000; '" BUILD_DIR "/bin/tenon'";
  tenon_fails(RUN "model.onnx --flag loader.private_copy=false",
              "cannot write results/output_0.npy");
}
