// A model that is damaged or out of scope gets a status and a message that names the cause.
#include "onnx/builder.h"
#include "onnx/counted.h"

TestSuite(bad_models, .init = enter_scratch, .fini = leave_model);

#define EMBEDDED SOURCE_DIR "/examples/model/shapes.onnx"

static tn_status load_nodes(const char *nodes, const char *fields) {
  add_input("x", FLOAT, NULL);
  add_nodes(nodes, fields);
  save_model(17);
  return load_model(NULL);
}

Test(bad_models, all_unsupported_ops_are_listed_at_once) {
  assert_fails(load_nodes("a = Absent x; b = Relu a; c = Absent b; d = Missing c; y = Thing d",
                          "domain: 'com.acme'"),
               TN_UNSUPPORTED, "Absent, Missing, com.acme.Thing");
}

Test(bad_models, everything_out_of_scope_is_named_at_once) {
  add_input("words", STRING, NULL);
  add_input("tiny", 23, NULL);
  add_input("future", 99, NULL);
  add_text("input { name: 'many' type { sequence_type { } } }");
  add_nodes("a = SequenceMap x", ATTRIBUTE(body, "type: GRAPH g { }"));
  add_nodes("b = Cast x", A_INT(to, 26));
  add_text("initializer { name: 'yes' data_type: 9 int32_data: 1 }");
  add_nodes("c = Dropout x _ yes; d = BatchNormalization x x x x x", A_INT(training_mode, 1));
  assert_fails(load_nodes("y = Relu x", ""), TN_UNSUPPORTED, "SequenceMap");
  for (const char *const *part =
           STRINGS("string (at 'words')", "float4e2m1", "type number 99", "sequences",
                   "subgraphs in SequenceMap", "int2", "training mode of Dropout",
                   "training mode of BatchNormalization");
       *part; part++) {
    assert_contains(tn_last_error(), *part);
  }
}

Test(bad_models, an_unknown_attribute_is_never_ignored) {
  assert_fails(load_nodes("y = Relu x", A_INT(slope, 1)), TN_INVALID_ARGUMENT, "'slope'");
  assert_fails(load_nodes("y = Relu x; unread = Abs x", A_INT(slope, 1)), TN_INVALID_ARGUMENT,
               "'slope'");
  assert_fails(load_nodes("y = Constant", A_INT(slope, 1)), TN_INVALID_ARGUMENT, "'slope'");
  assert_fails(load_nodes("y = Softmax x", A_INT(axis, 1) A_INT(axis, 0)), TN_INVALID_ARGUMENT,
               "'axis' twice");
}

Test(bad_models, broken_wiring_names_the_value) {
  assert_fails(load_nodes("y = Add x z", ""), TN_INVALID_ARGUMENT, "nothing defines the value 'z'");
  assert_fails(load_nodes("z = Neg x", ""), TN_INVALID_ARGUMENT, "nothing defines the value 'y'");
  assert_fails(load_nodes("y = Neg x; y = Abs x", ""), TN_INVALID_ARGUMENT, "'y' is defined twice");
  assert_fails(load_nodes("x = Neg y", ""), TN_INVALID_ARGUMENT, "'x' is defined twice");
  assert_fails(load_nodes("y = Neg z; z = Neg y", ""), TN_INVALID_ARGUMENT,
               "depends on its output");
}

Test(bad_models, a_file_of_another_kind_is_called_by_its_name) {
  static const char *const cases[][2] = {
      {"", "it is empty"},
      {"PK\3\4 weights", "PyTorch checkpoint"},
      {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
      {"Some notes on the model.\n", "ONNX"},
  };
  for (size_t i = 0; i < TN_COUNT(cases); i++) {
    write_file("model.onnx", cases[i][0], strlen(cases[i][0]));
    assert_fails(load_model(NULL), TN_INVALID_ARGUMENT, cases[i][1]);
  }
  assert_fails(tn_onnx_load(runtime, ".", NULL, &graph), TN_INVALID_ARGUMENT, "it is a folder");
  assert_fails(tn_onnx_load(runtime, "gone.onnx", NULL, &graph), TN_NOT_FOUND, "gone.onnx");
}

Test(bad_models, a_file_that_is_cut_anywhere_is_refused_and_leaks_nothing) {
  size_t bytes = 0;
  const char *data = read_file(EMBEDDED, &bytes);
  tn_runtime *counted = counted_runtime();
  for (size_t cut = 1; cut < bytes; cut += cut < 100 || bytes - cut < 200 ? 1 : 97) {
    assert_fails(tn_onnx_load_memory(counted, data, cut, NULL, &graph), TN_INVALID_ARGUMENT,
                 "cut short");
  }
  tn_runtime_release(counted);
  cr_assert_eq(counts.live_bytes, 0);
}

Test(bad_models, a_changed_byte_gives_a_graph_or_a_message) {
  size_t bytes = 0;
  char *data = read_file(EMBEDDED, &bytes);
  int refused = 0;
  for (size_t at = 0; at < 1800; at++) {
    const char original = data[at];
    data[at] = (char)(original ^ 1 << at % 8);
    tn_graph *loaded = NULL;
    (void)tn_set_error(TN_FAILED, "no cause of its own");
    const tn_status status = tn_onnx_load_memory(runtime, data, bytes, NULL, &loaded);
    cr_assert(status == TN_OK ? loaded != NULL : !strstr(tn_last_error(), "no cause of its own"));
    refused += status != TN_OK;
    tn_graph_release(loaded);
    data[at] = original;
  }
  cr_assert_gt(refused, 500);
}

Test(bad_models, wrong_arguments_are_a_status) {
  const tn_onnx_options options = {.size = sizeof options, .flags = 1 << 9};
  assert_fails(tn_onnx_load(runtime, EMBEDDED, &options, &graph), TN_INVALID_ARGUMENT, "flag");
  assert_fails(tn_onnx_load(NULL, EMBEDDED, NULL, &graph), TN_INVALID_ARGUMENT, "runtime");
  assert_fails(tn_onnx_load_memory(runtime, NULL, 1, NULL, &graph), TN_INVALID_ARGUMENT, "data");
  assert_fails(tn_onnx_read_tensor(context, NULL, NULL), TN_INVALID_ARGUMENT, "path");
  assert_fails(tn_onnx_write_npy(NULL, "out.npy"), TN_INVALID_ARGUMENT, "tensor");
}
