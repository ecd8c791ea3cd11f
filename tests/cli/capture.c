// Captures, by the option and by the flag.
#include "cli/suspect.h"

#include <tenon/capture.h>

TestSuite(capture, .init = enter_scratch, .fini = leave_command);

#define REPLAY "check --backend reference --onnx cases"

static uint64_t start_capture(uint64_t most_bytes) {
  uint64_t id = 0;
  assert_ok(tn_capture_start(runtime, "cases", most_bytes, &id));
  return id;
}

Test(capture, a_models_cases_pass_on_another_backend_and_are_private) {
  tenon(0, "run " MODEL " -i " SAMPLE " --capture deep/cases");
  cr_assert_geq(count_files("deep/cases"), 3);
  tenon(0, "check --backend reference --onnx deep/cases");
  assert_contains(out, "0 failed, 0 skipped");
  cr_assert_eq(shell("test -z \"$(find deep/cases -perm /077)\""), 0);
}

Test(capture, only_distinct_steps_are_written_and_a_region_is_one) {
  save_chain(STRINGS("a = Neg x", "b = Neg a", "c = Abs b", "d = Floor c", "e = Transpose d",
                     "y = Neg e"));
  for (int run = 0; run < 2; run++) {
    tenon(0, "run " ON_X SUSPECT " --capture cases");
    cr_assert_eq(count_files("cases"), 3);
  }
  tenon(0, "check --onnx cases" SUSPECT);
  tenon(1, "check --onnx cases" SUSPECT " --flag suspect.fault=strides");
  assert_contains(out, "2 passed, 1 failed");
  tenon(1, "check --onnx cases" SUSPECT " --flag suspect.fault=fuses");
  assert_contains(out, "FAILED");
}

Test(capture, an_input_that_is_written_is_an_output_too) {
  save_own_op("y = Bump x");
  tenon(0, "run " ON_X SUSPECT " --capture cases");
  tenon(0, "check --onnx cases" SUSPECT);
  tenon(1, "check --onnx cases" SUSPECT " --flag suspect.fault=bumps");
}

Test(capture, the_flag_works_in_a_program_that_does_not_link_the_writer) {
  cr_assert_eq(shell("TENON_CALL_CAPTURE=cases '" BUILD_DIR "/tests/cli/cli_bare_caller'"), 0);
  cr_assert_eq(count_files("cases"), 1);
  tenon(0, REPLAY);
  cr_assert_eq(
      shell("TENON_CALL_CAPTURE=/dev/null/cases '" BUILD_DIR "/tests/cli/cli_bare_caller' 2>log"),
      0);
  assert_contains(read_file("log", NULL), "nothing is captured");
}

Test(capture, the_flag_starts_and_stops_it_at_any_time) {
  tn_tensor *x = floats(SHAPE(2), VALUES(1, 2));
  assert_fails(tn_flag_set(runtime, "call.capture", "/dev/null/cases"), TN_IO_ERROR,
               "cannot capture");
  assert_ok(tn_flag_set(runtime, "call.capture", "cases"));
  (void)call_op("Neg", TENSORS(x), NO_ATTRS);
  (void)call_op("Softmax", TENSORS(x), ATTRS(TN_INT_ATTR("axis", 0)));
  (void)call_op("Softmax", TENSORS(x), ATTRS(TN_INT_ATTR("axis", -1)));
  assert_ok(tn_flag_set(runtime, "call.capture", ""));
  (void)call_op("Abs", TENSORS(x), NO_ATTRS);
  cr_assert_eq(count_files("cases"), 3);
}

static int64_t wanted_strides[3];
static int strided_calls;

static tn_status note_strides(const tn_call *call) {
  const tn_view *view = call->inputs[0];
  int is_same = 1;
  for (uint32_t axis = 0; axis < view->rank; axis++) {
    is_same &= view->shape[axis] == 1 || view->strides[axis] == wanted_strides[axis];
  }
  strided_calls += is_same;
  float *copy = tn_out(call, 0, float);
  return tn_tensor_read(view->tensor, copy, tn_view_bytes(view));
}

// Replays the one case, and removes it.
static tn_tensor *replay(void) {
  cr_assert_eq(shell("mv cases/*/model.onnx cases/*/test_data_set_0/input_0.pb . && rm -r cases"),
               0);
  tn_tensor *input = NULL;
  assert_ok(load_model(NULL));
  assert_ok(tn_onnx_read_tensor(context, "input_0.pb", &input));
  return run_model(&input, 1);
}

Test(capture, a_case_gives_its_kernel_the_same_strides_and_values) {
  static const struct {
    int64_t strides[3], offset;
  } views[] = {{{1, 2, 6}, 0}, {{24, 8, 2}, 1}, {{-12, 4, -1}, 15}, {{0, 4, 1}, 0},
               {{0, 0, 0}, 5}, {{35, 7, 2}, 0}, {{4, -12, 1}, 24},  {{1, 0, -3}, 9},
               {{4, 10, 1}, 0}}; // no view ops make the last, so it comes back dense
  float values[128];
  for (size_t i = 0; i < TN_COUNT(values); i++) {
    values[i] = (float)i;
  }
  const tn_kernel_def kernel =
      TN_KERNEL(.op = "Neg", .backend = "reference", .flags = TN_KERNEL_STRIDED, .priority = 1,
                .run = note_strides);
  assert_ok(tn_register_kernel(runtime, &kernel, NULL, NULL));
  for (size_t i = 0; i < TN_COUNT(views); i++) {
    tn_tensor *view = NULL;
    float wanted[24];
    assert_ok(tn_tensor_view(context, floats(SHAPE(128), values), SHAPE(2, 3, 4), views[i].strides,
                             views[i].offset, &view));
    assert_ok(tn_tensor_read(view, wanted, sizeof wanted));
    memcpy(wanted_strides, views[i].strides, sizeof wanted_strides);
    strided_calls = 0;
    const uint64_t id = start_capture(1 << 20);
    (void)call_op("Neg", TENSORS(view), NO_ATTRS);
    assert_ok(tn_unregister(runtime, id));
    check_near(replay(), wanted, TN_COUNT(wanted));
    cr_assert_eq(strided_calls, i + 1 < TN_COUNT(views) ? 2 : 1, "view %zu", i);
  }
}

Test(capture, the_limit_leaves_out_what_does_not_fit) {
  (void)start_capture(200000);
  for (int64_t size = 50000; size > 1000; size -= 7000) {
    (void)call_op("Neg", TENSORS(floats(SHAPE(size), NULL)), NO_ATTRS);
  }
  cr_assert_geq(count_files("cases"), 1);
  cr_assert_eq(shell("test $(du -sb cases | cut -f1) -le 200000"), 0);
  tenon(0, REPLAY);
}

Test(capture, a_full_disk_stops_only_the_capture) {
  add_input("x", FLOAT, "1");
  add_ints("size", "1", "100000");
  add_nodes("a = Neg x; b = Expand a size; c = Sin b; y = ReduceMax c", "");
  save_model(14);
  save_npy("x.npy", floats(SHAPE(1), VALUES(0)));
  program = "ulimit -f 64; '" BUILD_DIR "/bin/tenon'";
  tenon(0, "run " ON_X " --backend reference --capture cases --flag loader.private_copy=false");
  assert_contains(out, "y: float32[1]");
  assert_contains(err, "has stopped");
  cr_assert_eq(count_files("cases"), 1);
  // There the signal of a file that is too large would end the program.
  cr_assert_eq(shell("ulimit -f 1; TENON_LOADER_PRIVATE_COPY=0 TENON_CALL_CAPTURE=more '" BUILD_DIR
                     "/tests/cli/cli_bare_caller' 2>log"),
               0);
  assert_contains(read_file("log", NULL), "has stopped");
  cr_assert_eq(count_files("more"), 0);
}
