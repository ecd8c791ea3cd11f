// Traces keep to the rules of Perfetto's importer.
#include "cli/command.h"
#include "cli/trace_import.h"

#include <pthread.h>
#include <stdatomic.h>

#define TOY BUILD_DIR "/examples/plugins/toy.so"
#define TRACED "run " MODEL " -i " SAMPLE " --trace trace.json "

enum { THREADS = 4, CALLS = 200 };

static struct imported_trace trace;

static void leave(void) {
  trace_free(&trace);
  leave_command();
}

TestSuite(trace, .init = enter_scratch, .fini = leave, .timeout = 120);

// A null name counts all of the category.
static int count_slices(const char *category, const char *name) {
  int count = 0;
  for (size_t i = 0; i < trace.count; i++) {
    const struct slice *slice = &trace.slices[i];
    count += strcmp(slice->category, category) == 0 && (!name || strcmp(slice->name, name) == 0);
  }
  return count;
}

// Every slice says what ran where, and a device's lie on tracks that bear its name.
static void import(void) {
  trace = trace_import("trace.json");
  cr_assert_eq(number_of(json_object_get(trace.root, "otherData"), "lost_events"), 0);
  for (size_t i = 0; i < trace.count; i++) {
    const struct slice *slice = &trace.slices[i];
    cr_assert(*slice->name && *slice->place && *slice->detail, "%s", slice->name);
    if (strcmp(slice->category, "device") == 0) {
      cr_assert_not_null(slice->thread_name);
      cr_assert_str_eq(slice->thread_name, "toy:0");
    } else {
      cr_assert_null(slice->thread_name);
    }
  }
}

#ifdef HAS_ONEDNN
Test(trace, a_model_on_onednn_has_slices_on_its_thread_alone) {
  tenon(0, TRACED "--backend onednn");
  import();
  cr_assert_gt(count_slices("kernel", "Conv"), 0);
  cr_assert_eq(count_slices("device", NULL), 0);
}
#endif

Test(trace, a_model_on_a_device_has_its_work_on_a_track_too) {
  tenon(0, TRACED "--plugin '" TOY "' --backend toy");
  import();
  cr_assert_gt(count_slices("fallback", NULL), 0);
  static const char *const work[][2] = {
      {"kernel", "Relu"}, {"transfer", "upload"}, {"transfer", "download"}};
  for (size_t i = 0; i < TN_COUNT(work); i++) {
    cr_assert_gt(count_slices(work[i][0], work[i][1]), 0, "%s", work[i][1]);
    cr_assert_eq(count_slices("device", work[i][1]), count_slices(work[i][0], work[i][1]));
  }
}

Test(trace, a_nodes_name_is_an_argument_of_its_slice) {
  add_input("x", FLOAT, "1");
  add_nodes("y = Neg x", "name: 'a \"b\" \\303\\251'");
  save_model(14);
  save_npy("x.npy", floats(SHAPE(1), VALUES(1)));
  tenon(0, "run model.onnx -i x.npy --backend reference --trace trace.json");
  import();
  cr_assert_eq(trace.count, 1);
  cr_assert_not_null(trace.slices[0].node);
  cr_assert_str_eq(trace.slices[0].node, "a \"b\" \xc3\xa9");
}

// Each call is an upload, a kernel and a download on a device.
static void *call_often(void *backend) {
  tn_context *own = NULL;
  assert_ok(tn_context_create(runtime, &own));
  assert_ok(tn_context_set_backend(own, backend));
  for (int i = 0; i < CALLS; i++) {
    tn_tensor *x = NULL;
    tn_tensor *y = NULL;
    float value = 1;
    assert_ok(tn_scope_begin(own));
    assert_ok(tn_tensor_create(own, TN_FLOAT32, SHAPE(1), &value, &x));
    assert_ok(tn_call_by_name(own, "Relu", &x, 1, NO_ATTRS, &y, 1));
    assert_ok(tn_tensor_read(y, &value, sizeof value));
    assert_ok(tn_scope_end(own));
  }
  tn_context_release(own);
  return NULL;
}

static void start_tracing(const tn_platform *platform) {
  stop();
  const tn_runtime_options options = {.size = sizeof options,
                                      .flags = TN_RUNTIME_NO_DISCOVERY,
                                      .plugins = STRINGS(BUNDLED("reference"), TOY),
                                      .platform = platform};
  assert_ok(tn_runtime_create(&options, &runtime));
  assert_ok(tn_trace_start(runtime));
}

static void stop_and_import(void) {
  assert_ok(tn_trace_stop(runtime, "trace.json"));
  import();
}

static void assert_side_by_side(void) {
  for (size_t i = 0; i < trace.count; i++) {
    cr_assert_eq(trace.slices[i].depth, 0, "%s lies in another slice", trace.slices[i].name);
  }
}

Test(trace, threads_that_share_a_device_do_not_overlap_on_any_track) {
  pthread_t threads[THREADS];
  start_tracing(NULL);
  for (int i = 0; i < THREADS; i++) {
    cr_assert_eq(pthread_create(&threads[i], NULL, call_often, "toy"), 0);
  }
  for (int i = 0; i < THREADS; i++) {
    pthread_join(threads[i], NULL);
  }
  stop_and_import();
  cr_assert_eq(count_slices("kernel", "Relu"), THREADS * CALLS);
  cr_assert_eq(count_slices("transfer", NULL), 2 * THREADS * CALLS);
  cr_assert_eq(count_slices("device", NULL), 3 * THREADS * CALLS);
  assert_side_by_side();
}

// As nanoseconds since 1970 are.
static uint64_t large_time(void *data) {
  static _Atomic uint64_t now = UINT64_C(1800000000000000000);
  (void)data;
  return atomic_fetch_add(&now, 10);
}

Test(trace, a_clock_with_a_distant_origin_loses_no_precision) {
  start_tracing(&(tn_platform){.size = sizeof(tn_platform), .now_ns = large_time});
  (void)call_often("reference");
  stop_and_import();
  cr_assert_eq(count_slices("kernel", "Relu"), CALLS);
  assert_side_by_side();
}

Test(trace, one_with_no_events_is_valid) {
  start_tracing(NULL);
  stop_and_import();
  cr_assert_eq(trace.count, 0);
}
