// An application of 1.0. It uses that release's plugins and a model, and checks every result.
// Usage: application PLUGIN_FOLDER MODEL SAMPLE
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/onnx.h>
#include <tenon/tenon.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define OK(call) expect((call) == TN_OK, #call, __LINE__)
#define HOLDS(tensor, ...)                                                                         \
  EXPECT(holds(tensor, (const float[]){__VA_ARGS__}, sizeof((const float[]){__VA_ARGS__})))

static tn_runtime *runtime;
static tn_context *context;
static tn_tensor *x;
static tn_list *list;
static char abi[32];
static atomic_long blocks;

static void expect(int condition, const char *text, int line) {
  if (!condition) {
    (void)fprintf(stderr, "line %d: %s; last error: %s\n", line, text, tn_last_error());
    exit(1);
  }
}

static int holds(tn_tensor *tensor, const float *wanted, size_t bytes) {
  float got[4];
  return tn_tensor_read(tensor, got, bytes) == TN_OK && memcmp(got, wanted, bytes) == 0;
}

static tn_tensor *vector(int64_t count, const float *values) {
  tn_tensor *tensor = NULL;
  OK(tn_tensor_create(context, TN_FLOAT32, 1, &count, values, &tensor));
  return tensor;
}

static tn_tensor *call(const char *op, tn_tensor *input) {
  tn_tensor *output = NULL;
  OK(tn_call_by_name(context, op, &input, 1, NULL, 0, &output, 1));
  return output;
}

static int is_served_by(const char *op, tn_tensor *input, const char *plugin) {
  int served = 0;
  OK(tn_call_explain(context, op, &input, 1, NULL, 0, 1, &list));
  for (size_t i = 0; i < tn_list_count(list); i++) {
    const tn_candidate_info *info = tn_list_at(list, i);
    served |= (info->flags & TN_CANDIDATE_CHOSEN) && strcmp(info->plugin, plugin) == 0;
  }
  tn_list_release(list);
  return served;
}

static void *allocate(void *data, size_t bytes, size_t alignment) {
  ++*(atomic_long *)data;
  return aligned_alloc(alignment, (bytes + alignment - 1) / alignment * alignment);
}

static void free_block(void *data, void *memory) {
  --*(atomic_long *)data;
  free(memory);
}

static void hear_log(void *data, uint32_t level, const char *message) {
  (void)data;
  const char *version = strstr(message, "frozen_ops: ABI ");
  if (version && level == TN_LOG_INFO) {
    (void)snprintf(abi, sizeof abi, "%s", strstr(version, "ABI"));
  }
}

static void start(const char *folder) {
  const tn_platform platform = {.size = sizeof platform,
                                .data = &blocks,
                                .allocate = allocate,
                                .free = free_block,
                                .log = hear_log};
  const tn_runtime_options options = {.size = sizeof options,
                                      .platform = &platform,
                                      .folders = (const char *const[]){folder, NULL},
                                      .settings =
                                          (const char *const[]){"frozen_ops.offset=1", NULL}};
  OK(tn_runtime_create(&options, &runtime));
  OK(tn_flag_set(runtime, "cpu.threads", "2"));
  OK(tn_context_create(runtime, &context));
  OK(tn_context_set_backend(context, "reference"));
  OK(tn_scope_begin(context));
  x = vector(3, (const float[]){-1, 2, 3});
}

static void call_three_ways(void) {
  const tn_op *relu = NULL;
  tn_prepared *prepared = NULL;
  tn_tensor *y = call("Neg", x);
  HOLDS(y, 1, -2, -3);
  EXPECT(is_served_by("Relu", x, "frozen_relu") && is_served_by("Neg", x, "frozen_neg"));
  EXPECT(is_served_by("Neg", vector(7, NULL), "reference"));
  OK(tn_op_find(runtime, "Relu", &relu));
  OK(tn_call_by_handle(context, relu, &y, 1, NULL, 0, &y, 1));
  HOLDS(y, 1, 0, 0);
  OK(tn_prepared_create(context, relu, &x, 1, NULL, 0, 1, &prepared));
  OK(tn_prepared_run(context, prepared, &x, &y));
  HOLDS(y, 0, 2, 3);
  tn_prepared_release(prepared);
  EXPECT(tn_op_find(runtime, "frozen.Absent", &relu) == TN_NOT_FOUND);
}

static void call_new_ops(void) {
  const tn_attr attrs[] = {TN_STRING("mode", "b"), TN_FLOAT("factor", 2)};
  tn_tensor *inputs[] = {x, vector(1, (const float[]){2})};
  tn_tensor *y = NULL;
  EXPECT(tn_call_by_name(context, "frozen.Scale", inputs, 2, attrs, 2, &y, 1) == TN_UNSUPPORTED);
  OK(tn_tensor_freeze(inputs[1]));
  OK(tn_call_by_name(context, "frozen.Scale", inputs, 2, attrs, 2, &y, 1));
  HOLDS(y, -5, 10, 15);
  HOLDS(call("frozen.Positives", call("frozen.Backwards", y)), 15, 10);
  OK(tn_call_by_name(context, "frozen.Learn", NULL, 0, NULL, 0, NULL, 0));
  OK(tn_call_by_name(context, "frozen.Increment", &y, 1, NULL, 0, NULL, 0));
  HOLDS(y, -4, 11, 16);

  OK(tn_list_ops(runtime, "frozen.Scale", &list));
  const tn_op_def *schema = ((const tn_op_info *)tn_list_at(list, 0))->schema;
  EXPECT(strcmp(TN_ARRAY_AT(tn_port, schema->inputs, 1)->name, "W") == 0);
  EXPECT(TN_ARRAY_AT(tn_attr_def, schema->attrs, 1)->f == 1);
  tn_list_release(list);
}

static void count_release(void *data) {
  ++*(int *)data;
}

static void use_the_device(void) {
  static int card, released;
  static float frame[] = {9, -4, -5};
  const tn_native event = {.size = sizeof event, .kind = "slate_event", .handle = &card};
  const tn_memory memory = {.size = sizeof memory,
                            .kind = "slate_memory",
                            .handle = frame,
                            .bytes = sizeof frame,
                            .offset = 4};
  const tn_import source = {.size = sizeof source,
                            .backend = "slate",
                            .memory = &memory,
                            .dtype = TN_FLOAT32,
                            .rank = 1,
                            .shape = (const int64_t[]){2},
                            .ready = &event,
                            .release = count_release,
                            .release_data = &released};
  const void *counts = NULL;
  tn_tensor *imported = NULL;
  tn_export *exported = NULL;
  tn_tensor_state state = {.size = sizeof state};
  OK(tn_backend_set_native(runtime, "slate", "slate_card", &card));
  OK(tn_context_set_backend(context, "slate"));
  OK(tn_context_bind_stream(context, "slate",
                            &(tn_native){.size = sizeof(tn_native), .kind = "slate_queue"}));
  OK(tn_scope_begin(context));
  OK(tn_tensor_import(context, &source, &imported));
  tn_tensor *y = call("Abs", imported);
  OK(tn_tensor_get_state(y, &state));
  EXPECT(state.copies == 1 && strcmp(state.space, "slate:0") == 0);
  OK(tn_tensor_export(context, y, "slate", TN_ACCESS_READ, &exported));
  EXPECT(strcmp(exported->ready->kind, "slate_event") == 0 && exported->view->count == 2);
  EXPECT(*(float *)((char *)exported->memory->handle + exported->memory->offset) == 4);
  OK(tn_export_release(exported, &event));
  HOLDS(call("Neg", y), -4, -5);
  OK(tn_scope_end(context));
  OK(tn_context_wait(context));
  OK(tn_backend_get_table(runtime, "slate", "slate.counts", 1, &counts));
  EXPECT(*(const atomic_long *)counts == 1);
  OK(tn_list_spaces(runtime, &list));
  uint64_t bytes_out = 0;
  for (size_t i = 0; i < tn_list_count(list); i++) {
    const tn_space_info *space = tn_list_at(list, i);
    bytes_out += strcmp(space->name, "slate:0") == 0 ? space->bytes_out : 0;
  }
  EXPECT(bytes_out == 8 && released == 1);
  tn_list_release(list);
}

static void run_a_fused_graph(void) {
  const tn_graph_port port = {.size = sizeof port,
                              .name = "x",
                              .dtype = TN_FLOAT32,
                              .rank = 1,
                              .shape = (const int64_t[]){-1}};
  tn_graph *graph = NULL;
  tn_value_id values[4];
  tn_tensor *y = NULL;
  OK(tn_context_set_backend(context, "fuser"));
  OK(tn_graph_create(runtime, &graph));
  OK(tn_graph_add_input(graph, &port, &values[0]));
  OK(tn_graph_add_constant(graph, vector(1, (const float[]){-2}), &values[1]));
  OK(tn_graph_add_node(graph, "Add", "sum", values, 2, NULL, 0, &values[2], 1));
  OK(tn_graph_add_node(graph, "Relu", NULL, &values[2], 1, NULL, 0, &values[3], 1));
  OK(tn_graph_add_output(graph, &port, values[3]));
  OK(tn_graph_run(context, graph, &x, 1, &y, 1));
  HOLDS(y, 0, 0, 1);
  OK(tn_graph_explain(context, graph, &x, 1, &list));
  const tn_node_info *node = tn_list_at(list, 1);
  EXPECT(node->placement == TN_PLACED_REGION && strcmp(node->plugin, "frozen_fuser") == 0);
  tn_list_release(list);
  tn_graph_release(graph);
}

static void run_a_model(const char *model, const char *sample, const char *backend) {
  tn_graph *graph = NULL;
  tn_tensor *image = NULL;
  tn_tensor *scores = NULL;
  void *data = NULL;
  OK(tn_context_set_backend(context, backend));
  OK(tn_onnx_load(runtime, model, &(tn_onnx_options){.size = sizeof(tn_onnx_options)}, &graph));
  OK(tn_onnx_read_tensor(context, sample, &image));
  EXPECT(tn_graph_input_count(graph) == 1 && tn_graph_input(graph, 0)->dtype == TN_FLOAT32);
  OK(tn_graph_run(context, graph, &image, 1, &scores, 1));
  OK(tn_tensor_map(scores, TN_ACCESS_READ, &data));
  EXPECT(tn_tensor_describe(scores)->count == 4 && ((const float *)data)[2] > 0.99F);
  tn_graph_release(graph);
}

static tn_status fill_with_seven(const tn_call *kernel_call) {
  for (int64_t i = 0; i < kernel_call->outputs[0]->count; i++) {
    ((float *)kernel_call->outputs[0]->data)[i] = 7;
  }
  return TN_OK;
}

static void count_loads(const tn_watch_event *event) {
  *(int *)event->data +=
      event->outcome == TN_WATCH_EVENT_LOADED && strcmp(event->plugin, "frozen_relu") == 0;
}

static void change_kernels(const char *folder) {
  char path[4096];
  int released = 0;
  int loads = 0;
  uint64_t id = 0;
  tn_watch *watch = NULL;
  const tn_kernel_def kernel = {.size = sizeof kernel,
                                .op = "Relu",
                                .backend = "reference",
                                .priority = 1000,
                                .run = fill_with_seven,
                                .data = &released};
  OK(tn_register_kernel(runtime, &kernel, count_release, &id));
  HOLDS(call("Relu", x), 7, 7, 7);
  OK(tn_unregister(runtime, id));
  EXPECT(released == 1);

  (void)snprintf(path, sizeof path, "%s/relu.so", folder);
  OK(tn_plugin_inspect(path, &list));
  EXPECT(strcmp(((const tn_file_info *)tn_list_at(list, 0))->name, "frozen_relu") == 0);
  tn_list_release(list);
  OK(tn_plugin_replace(runtime, path));
  OK(tn_plugin_rollback(runtime, "frozen_relu"));
  OK(tn_plugin_unload(runtime, "frozen_relu"));
  EXPECT(is_served_by("Relu", x, "reference"));
  OK(tn_watch_create(runtime, folder, 0, count_loads, &loads, &watch));
  EXPECT(loads == 1 && is_served_by("Relu", x, "frozen_relu"));
  tn_watch_release(watch);
}

static void stop(void) {
  struct DLManagedTensorVersioned *managed = NULL;
  tn_tensor *again = NULL;
  tn_counters counters = {.size = sizeof counters};
  OK(tn_tensor_to_dlpack_versioned(context, x, &managed));
  OK(tn_tensor_from_dlpack_versioned(context, managed, &again));
  OK(tn_scope_keep(context, again));
  OK(tn_runtime_get_counters(runtime, &counters));
  EXPECT(counters.plans == 3 && counters.fallbacks >= 1);
  tn_context_release(context);
  tn_runtime_release(runtime);
  HOLDS(again, -1, 2, 3);
  tn_tensor_release(again);
  EXPECT(blocks == 0);
}

int main(int argc, char **argv) {
  EXPECT(argc == 4);
  start(argv[1]);
  call_three_ways();
  call_new_ops();
  use_the_device();
  run_a_fused_graph();
  run_a_model(argv[2], argv[3], NULL);
  run_a_model(argv[2], argv[3], "reference");
  change_kernels(argv[1]);
  stop();
  printf("all is well on %s\n", abi);
  return 0;
}
