// Checks that a whole model runs on the device alone. After the first run only its inputs and
// outputs cross, and the host waits once.
#ifndef TESTS_LEVEL_ZERO_MODEL_H
#define TESTS_LEVEL_ZERO_MODEL_H

#include "gpu.h"

#include <tenon/onnx.h>

static inline void check_model(const char *path, tn_tensor *const *inputs, uint32_t count) {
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

#endif
