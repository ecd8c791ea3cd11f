// Runs a model where the usual services are missing: with the program's own allocator, logger,
// clock and parallel-for, a plugin that is linked in, no environment and no dlopen.
//
//   bare MODEL.onnx INPUT.npy
#include "tour.h"

#include <tenon/onnx.h>

const tn_manifest *tn_reference_entry(const tn_host *host);

// Never reuses memory, which will do for one run.
static struct {
  _Alignas(64) char bytes[16 << 20];
  size_t used, blocks;
} heap;

static void *allocate(void *data, size_t bytes, size_t alignment) {
  (void)data;
  const size_t start = (heap.used + alignment - 1) / alignment * alignment;
  if (bytes > sizeof heap.bytes - start) {
    return NULL;
  }
  heap.used = start + bytes;
  heap.blocks++;
  return heap.bytes + start;
}

static void release(void *data, void *memory) {
  (void)data, (void)memory;
  heap.blocks--;
}

static void log_line(void *data, uint32_t level, const char *message) {
  (void)data;
  printf("log %u: %s\n", level, message);
}

static uint64_t tick(void *data) {
  return ++*(uint64_t *)data;
}

static void one_after_another(void *data, uint32_t workers, void (*task)(void *, uint32_t),
                              void *task_data) {
  (void)data;
  for (uint32_t worker = 0; worker < workers; worker++) {
    task(task_data, worker);
  }
}

static const char *no_environment(void *data, const char *name) {
  (void)data, (void)name;
  return NULL;
}

int main(int argc, char **argv) {
  if (argc != 3) {
    return 2;
  }
  uint64_t clock = 0;
  const tn_platform platform = {.size = sizeof platform,
                                .data = &clock,
                                .allocate = allocate,
                                .free = release,
                                .log = log_line,
                                .now_ns = tick,
                                .parallel_for = one_after_another,
                                .get_env = no_environment};
  const tn_runtime_options options = {
      .size = sizeof options, .flags = TN_RUNTIME_NO_DISCOVERY, .platform = &platform};
  tn_runtime *runtime = NULL;
  tn_graph *graph = NULL;
  tn_tensor *input = NULL;
  tn_tensor *output = NULL;
  check(tn_runtime_create(&options, &runtime));
  check(tn_plugin_load_static(runtime, tn_reference_entry));
  tn_context *context = open_context(runtime, "reference");
  check(tn_scope_begin(context));
  check(tn_onnx_load(runtime, argv[1], NULL, &graph));
  check(tn_onnx_read_tensor(context, argv[2], &input));
  check(tn_graph_run(context, graph, &input, 1, &output, 1));

  float scores[4];
  check(tn_tensor_read(output, scores, sizeof scores));
  printf("scores: %.2f %.2f %.2f %.2f\n", scores[0], scores[1], scores[2], scores[3]);
  tn_graph_release(graph);
  close_all(runtime, context);
  printf("blocks left: %zu\n", heap.blocks);
  return 0;
}
