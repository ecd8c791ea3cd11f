// The command loses no file, and leaves the outputs of one run.
#include "cli/command.h"

#include <sys/stat.h>

#define TENON "'" BUILD_DIR "/bin/tenon'"

static void start(void) {
  enter_scratch();
  add_input("x", FLOAT, NULL);
  add_text("initializer { name: 'w' data_type: 1 data_location: EXTERNAL");
  add_text("external_data { key: 'location' value: 'weights' } }");
  add_text("initializer { name: 'idle' data_type: 1 data_location: EXTERNAL");
  add_text("external_data { key: 'location' value: 'unused' } }");
  add_nodes("y = ReduceSum w; z = Add x w", "");
  end_graph("y z");
  save_model(14);
  write_file("weights", VALUES(10), sizeof(float));
  write_file("unused", VALUES(20), sizeof(float));
  save_npy("x.npy", floats(SHAPE(2), VALUES(1, 2)));
}

TestSuite(files, .init = start, .fini = leave_command);

static const char *listing(const char *folder) {
  cr_assert_eq(shell("LC_ALL=C ls -A %s | xargs >listing", folder), 0);
  return read_file("listing", NULL);
}

static void leave_earlier_run(void) {
  cr_assert_eq(shell("mkdir out && for n in 0 1 2; do echo old >out/output_$n.npy; done"), 0);
}

static void assert_earlier_run_is_whole(void) {
  cr_assert_str_eq(listing("out"), "output_0.npy output_1.npy output_2.npy\n");
  cr_assert_eq(shell("test \"$(cat out/*)\" = \"$(printf 'old\\nold\\nold')\""), 0);
}

Test(files, a_picture_or_a_trace_never_replaces_what_the_run_uses) {
  cr_assert_eq(shell("cp '" FIXTURE("cli_odd") "' p.so && ln -s model.onnx link && ln x.npy same "
                                               "&& cksum model.onnx x.npy weights p.so >before"),
               0);
  cr_assert_eq(shell("ln -s both dangling"), 0);
  static const char *const cases[][2] = {
      {"--draw unused", "external data"},
      {"--draw both --trace dangling", "another result"},
      {"--draw dangling --trace both", "another result"},
      {"--draw model.onnx", "the model"},
      {"--trace link", "the model"},
      {"--trace ./x.npy", "an input"},
      {"--draw same", "an input"},
      {"--draw weights", "external data"},
      {"--plugin p.so --trace p.so", "a plugin"},
      {"--draw both --trace ./both", "another result"},
      {"--draw output_0.npy -o .", "another result"},
  };
  for (size_t i = 0; i < TN_COUNT(cases); i++) {
    char arguments[128];
    snprintf(arguments, sizeof arguments, "run model.onnx -i x=x.npy %s", cases[i][0]);
    tenon_fails(arguments, cases[i][1]);
  }
  tenon_fails("check --plugin p.so --junit ./p.so", "a plugin");
  tenon_fails("check --onnx . --junit model.onnx", "a file of a case");
  cr_assert_eq(shell("cksum model.onnx x.npy weights p.so | cmp - before"), 0);
  tenon(0, "run model.onnx -i x.npy --draw /dev/null --trace /dev/null");
}

Test(files, outputs_never_replace_an_input) {
  cr_assert_eq(shell("mkdir out && mv x.npy out/output_5.npy && ln -s out/output_5.npy link"), 0);
  tenon_fails("run model.onnx -i out/output_5.npy -o out/", "an input");
  tenon_fails("call Neg link -o out", "an input");
  cr_assert_str_eq(listing("out"), "output_5.npy\n");
  tenon_fails("call Neg link -o out/new/..", "an input");
  cr_assert_str_eq(listing("out"), "new output_5.npy\n");
}

Test(files, the_external_data_of_an_input_is_never_replaced) {
  // A float32 TensorProto whose `location` is "d", and whose `data_location` is EXTERNAL.
  static const char tensor[] = "\x10\x01\x6a\x0d\x0a\x08location\x12\x01"
                               "d\x70\x01";
  write_file("x.pb", tensor, sizeof tensor - 1);
  write_file("d", VALUES(1), sizeof(float));
  tenon_fails("run model.onnx -i x.pb --draw d", "external data");
  tenon(0, "run model.onnx -i x.pb");
}

Test(files, the_outputs_of_an_earlier_run_go_and_other_files_stay) {
  leave_earlier_run();
  cr_assert_eq(shell("cd out && touch output_07.npy output_3.npy.bak && mkdir output_9.npy && "
                     "mkdir -p .tenon-outputs-killed/new"),
               0);
  tenon(0, "run model.onnx -i x.npy -o out");
  cr_assert_str_eq(listing("out"),
                   "output_0.npy output_07.npy output_1.npy output_3.npy.bak output_9.npy\n");
  assert_floats(load_npy("out/output_0.npy"), 10);
  assert_floats(load_npy("out/output_1.npy"), 11, 12);
}

Test(files, a_failure_at_the_second_output_leaves_the_earlier_run) {
  leave_earlier_run();
  save_npy("x.npy", floats(SHAPE(1 << 24), NULL));
  program = "ulimit -f 60000; " TENON;
  tenon_fails("run model.onnx -i x.npy -o out", "cannot write out/output_1.npy: File too large");
  assert_earlier_run_is_whole();

  cr_assert_eq(shell("mkdir -p other/output_1.npy"), 0);
  tenon_fails("run model.onnx -i x.npy -o other", "not a regular file");
  cr_assert_str_eq(listing("other"), "output_1.npy\n");
}

Test(files, a_signal_while_writing_leaves_the_earlier_run) {
  leave_earlier_run();
  cr_assert_eq(shell("ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 LD_PRELOAD='" FIXTURE(
                   "cli_terminating") "' " TENON " run model.onnx -i x.npy -o out; test $? = 143"),
               0);
  assert_earlier_run_is_whole();
}

static unsigned mode_of(const char *path) {
  struct stat about;
  cr_assert_eq(stat(path, &about), 0, "%s", path);
  return about.st_mode & 0777;
}

Test(files, a_file_that_is_replaced_keeps_its_mode) {
  umask(022);
  cr_assert_eq(shell("touch output_0.npy dot json xml && chmod 600 output_0.npy dot xml && "
                     "chmod 664 json"),
               0);
  tenon(0, "run model.onnx -i x.npy -o . --draw dot --trace json");
  tenon(0, "check --backend reference --case Neg --case-count 1 --junit xml");
  cr_assert_eq(mode_of("output_0.npy"), 0600);
  cr_assert_eq(mode_of("output_1.npy"), 0644);
  cr_assert_eq(mode_of("dot"), 0600);
  cr_assert_eq(mode_of("json"), 0664);
  cr_assert_eq(mode_of("xml"), 0600);
}

Test(files, the_chmod_that_doctor_prints_changes_only_its_folder) {
  cr_assert_eq(shell("mkdir -m 777 a \"a it's \\$x\""), 0);
  program = "TENON_PLUGIN_PATH=\"$PWD/a it's \\$x\" " TENON;
  const json_t *folder = item_with(tenon_json("doctor"), "folders", "origin", "TENON_PLUGIN_PATH");
  const char *command = strstr(text_of(folder, "problem"), "chmod");
  cr_assert_not_null(command);
  cr_assert_eq(shell("%s", command), 0);
  cr_assert_eq(mode_of("a it's $x"), 0775);
  cr_assert_eq(mode_of("a"), 0777);
}
