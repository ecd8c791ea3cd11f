// Whole models run on the device alone. After the first run only their inputs and outputs cross,
// and the host waits once.
#include "gpu.h"

#include <stdlib.h>
#include <tenon/onnx.h>

TestSuite(embedded, .init = start_gpu, .fini = stop_gpu);
TestSuite(published, .init = start_gpu, .fini = stop_gpu);

static void check_model(const char *path, tn_tensor *const *inputs, uint32_t count) {
  tn_graph *graph = NULL;
  assert_ok(tn_onnx_load(runtime, path, NULL, &graph));
  assert_graph_agrees(graph, inputs, count, 1e-4);
  cr_assert_eq(COUNTED.waits, 1);
  for (int run = 0; run < 2; run++) {
    uint64_t input_bytes = 0;
    void *values = NULL;
    for (uint32_t i = 0; i < count; i++) {
      assert_ok(tn_tensor_map(inputs[i], TN_ACCESS_READ | TN_ACCESS_WRITE, &values));
      input_bytes += tn_view_bytes(tn_tensor_describe(inputs[i]));
    }
    const driver_counters before = COUNTED;
    tn_tensor *output = NULL;
    assert_ok(tn_scope_begin(context));
    assert_ok(tn_graph_run(context, graph, inputs, count, &output, 1));
    assert_ok(tn_tensor_map(output, TN_ACCESS_READ, &values));
    cr_assert_eq(COUNTED.waits - before.waits, 1);
    cr_assert_eq(COUNTED.uploads - before.uploads, count);
    cr_assert_eq(COUNTED.upload_bytes - before.upload_bytes, input_bytes);
    cr_assert_eq(COUNTED.downloads - before.downloads, 1);
    cr_assert_eq(COUNTED.download_bytes - before.download_bytes,
                 tn_view_bytes(tn_tensor_describe(output)));
    cr_assert(run == 0 || COUNTED.allocations == before.allocations);
    cr_log_info("%s: %d launches", path, (int)(COUNTED.launches - before.launches));
    assert_ok(tn_scope_end(context));
  }
  cr_assert_eq(counters().fallbacks, 0);
  tn_graph_release(graph);
}

static const char *published(const char *name) {
  static char path[4096];
  cr_assert_not_null(getenv("MODEL_FOLDER"), "start this suite through models_test.sh");
  (void)snprintf(path, sizeof path, "%s/%s.onnx", getenv("MODEL_FOLDER"), name);
  return path;
}

Test(embedded, shapes) {
  check_model(SOURCE_DIR "/examples/model/shapes.onnx",
              TENSORS(ranged(TN_FLOAT32, 0, 1, SHAPE(3, 3, 32, 32))));
}

Test(published, minilm) {
  int64_t mask[2][21];
  for (int i = 0; i < 21; i++) {
    mask[0][i] = 1;
    mask[1][i] = i < 13;
  }
  check_model(published("minilm"), TENSORS(ranged(TN_INT64, 1000, 30000, SHAPE(2, 21)),
                                           tensor_of(TN_INT64, SHAPE(2, 21), mask),
                                           ranged(TN_INT64, 0, 2, SHAPE(2, 21))));
}

Test(published, resnet18) {
  check_model(published("resnet18"), TENSORS(noise(TN_FLOAT32, 1, 3, 224, 224)));
}
