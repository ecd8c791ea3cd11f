// The embedded model: with a patch beneath its fused layers, and with no help from the C library.
#include "host/helpers.h"

#include <tenon/onnx.h>

const tn_manifest *tn_reference_entry(const tn_host *host);

static tn_graph *graph;
static tn_tensor *image;

static void load_model(void) {
  assert_ok(tn_onnx_load(runtime, SOURCE_DIR "/examples/model/shapes.onnx", NULL, &graph));
  assert_ok(tn_onnx_read_tensor(context, SOURCE_DIR "/examples/model/sample.npy", &image));
}

static float triangle_score(void) {
  float scores[4];
  assert_ok(tn_tensor_read(run_graph(graph, &image, 1), scores, sizeof scores));
  return scores[2];
}

static void finish(void) {
  tn_graph_release(graph);
  stop_clean();
}

TestSuite(embedded, .fini = finish);

static int patched_runs;

static tn_status conv_by_reference(const tn_call *call) {
  tn_attr attrs[8];
  uint32_t count = 0;
  for (uint32_t i = 0; i < call->attr_count; i++) {
    if (call->attrs[i]) {
      attrs[count++] = *call->attrs[i];
    }
  }
  patched_runs++;
  return tn_tensors(call->host)
      ->call(call, "reference", "Conv",
             TENSORS(call->inputs[0]->tensor, call->inputs[1]->tensor, call->inputs[2]->tensor),
             attrs, count, TENSORS(call->outputs[0]->tensor));
}

static int region_of(size_t node) {
  tn_list *list = NULL;
  assert_ok(tn_graph_explain(context, graph, &image, 1, &list));
  const int region = ((const tn_node_info *)tn_list_at(list, node))->region;
  tn_list_release(list);
  return region;
}

Test(embedded, overriding_conv_in_a_fused_network_makes_the_override_run) {
  start_observed(STRINGS(BUNDLED("reference"), BUNDLED("onednn")), NULL);
  load_model();
  cr_assert(triangle_score() > 0.99F && region_of(0) >= 0 && region_of(0) == region_of(1));
  uint64_t id = 0;
  const uint64_t prepares = counters().prepares;
  assert_ok(tn_register_kernel(
      runtime,
      &(tn_kernel_def)TN_KERNEL(.op = "Conv", .backend = "onednn", .run = conv_by_reference), NULL,
      &id));
  cr_assert(triangle_score() > 0.99F && patched_runs == 3 && region_of(0) == -1);
  // Each of three layers: the patch, its nested call, and its Relu. Not the poolings, which stay
  // regions of their own, nor Gemm or Softmax.
  cr_assert_eq(counters().prepares - prepares, 9);
  assert_ok(tn_unregister(runtime, id));
  cr_assert(triangle_score() > 0.99F && patched_runs == 3 && region_of(0) == region_of(1));
}

static const char *no_environment(void *data, const char *name) {
  (void)data, (void)name;
  return NULL;
}

// The program's definitions are the ones that every library finds. The test's allocator uses
// posix_memalign, which is left alone.
void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t bytes);
static _Thread_local long library_calls;

__attribute__((visibility("default"))) void *malloc(size_t size) {
  library_calls++;
  return __libc_malloc(size);
}

__attribute__((visibility("default"))) void *calloc(size_t nmemb, size_t size) {
  library_calls++;
  return __libc_calloc(nmemb, size);
}

__attribute__((visibility("default"))) void *realloc(void *ptr, size_t size) {
  library_calls++;
  return __libc_realloc(ptr, size);
}

static void in_turn(void *data, uint32_t workers, void (*task)(void *, uint32_t), void *task_data) {
  (void)data;
  for (uint32_t worker = 0; worker < workers; worker++) {
    task(task_data, worker);
  }
}

// Counts around one call alone, since the test framework uses the C library.
#define WITHOUT_LIBRARY(expression)                                                                \
  do {                                                                                             \
    const long before = library_calls;                                                             \
    const tn_status status = (expression);                                                         \
    const long calls = library_calls - before;                                                     \
    cr_assert(status == TN_OK && calls == 0, "%s: status %d, %ld calls", #expression, status,      \
              calls);                                                                              \
  } while (0)

Test(embedded, every_allocation_of_the_host_and_a_static_plugin_is_the_programs) {
  tn_platform platform = observed_platform;
  platform.parallel_for = in_turn;
  platform.get_env = no_environment;
  const tn_runtime_options options = {
      .size = sizeof options, .flags = TN_RUNTIME_NO_DISCOVERY, .platform = &platform};
  tn_tensor *scores = NULL;
  WITHOUT_LIBRARY(tn_runtime_create(&options, &runtime));
  WITHOUT_LIBRARY(tn_plugin_load_static(runtime, tn_reference_entry));
  WITHOUT_LIBRARY(tn_context_create(runtime, &context));
  WITHOUT_LIBRARY(tn_scope_begin(context));
  const long before_opening = library_calls;
  (void)read_file(SOURCE_DIR "/LICENSE");
  cr_assert_gt(library_calls, before_opening, "the counting does not work");
  load_model();
  WITHOUT_LIBRARY(tn_graph_run(context, graph, &image, 1, &scores, 1));
  cr_assert(triangle_score() > 0.99F && live_allocations > 10);
}
