// An application of 1.0. It uses that release's plugins and a model, and checks every result.
// Usage: application PLUGIN_FOLDER MODEL SAMPLE. It writes files into the working directory.
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/onnx.h>
#include <tenon/tenon.h>
#include <unistd.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define OK(call) expect((call) == TN_OK, #call, __LINE__)
#define HOLDS(tensor, ...)                                                                         \
  EXPECT(holds(tensor, (const float[]){__VA_ARGS__}, sizeof((const float[]){__VA_ARGS__})))

// Some item of the list that a query makes, as `item`, must meet the condition.
#define LISTS(query, type, condition)                                                              \
  do {                                                                                             \
    int found = 0;                                                                                 \
    OK(query);                                                                                     \
    for (size_t i = 0; i < tn_list_count(list); i++) {                                             \
      const type *item = tn_list_at(list, i);                                                      \
      found |= (condition);                                                                        \
    }                                                                                              \
    tn_list_release(list);                                                                         \
    expect(found, #condition, __LINE__);                                                           \
  } while (0)
#define IS(text, wanted) (strcmp(text, wanted) == 0)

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

static const char *contents(const char *path, size_t *out_size) {
  static char bytes[1 << 20];
  FILE *file = fopen(path, "rb");
  EXPECT(file != NULL);
  const size_t size = fread(bytes, 1, sizeof bytes - 1, file);
  EXPECT(fclose(file) == 0);
  bytes[size] = '\0';
  if (out_size) {
    *out_size = size;
  }
  return bytes;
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
  const char *version = strstr(message, "frozen_ops meets ABI ");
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
  const tn_attr attrs[] = {TN_STRING_ATTR("mode", "b"), TN_FLOAT_ATTR("factor", 2)};
  tn_tensor *inputs[] = {x, vector(1, (const float[]){2})};
  tn_tensor *y = NULL;
  EXPECT(tn_call_by_name(context, "frozen.Scale", inputs, 2, attrs, 2, &y, 1) == TN_UNSUPPORTED);
  OK(tn_tensor_freeze(inputs[1]));
  OK(tn_call_by_name(context, "frozen.Scale", inputs, 2, attrs, 2, &y, 1));
  HOLDS(y, -5, 10, 15);
  HOLDS(call("frozen.Positives", call("frozen.Backwards", y)), 15, 10);
  HOLDS(call("Softsign", vector(2, (const float[]){1, -3})), 0.5F, -0.75F);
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
  const void *table = NULL;
  void *native = NULL;
  tn_tensor *imported = NULL;
  tn_export *exported = NULL;
  tn_tensor_state state = {.size = sizeof state};
  OK(tn_backend_set_native(runtime, "slate", "slate_card", &card));
  OK(tn_backend_start(runtime, "slate"));
  OK(tn_context_set_backend(context, "slate"));
  OK(tn_context_bind_stream(context, "slate",
                            &(tn_native){.size = sizeof(tn_native), .kind = "slate_queue"}));
  OK(tn_scope_begin(context));
  OK(tn_tensor_import(context, &source, &imported));
  OK(tn_tensor_mark_written(imported, &event));
  OK(tn_tensor_view(context, imported, 1, source.shape, (const int64_t[]){-1}, 1, &imported));
  tn_tensor *y = call("Abs", imported);
  OK(tn_tensor_wait(y));
  OK(tn_tensor_get_state(y, &state));
  EXPECT(state.copies == 1 && strcmp(state.space, "slate:0") == 0);
  OK(tn_tensor_export(context, y, "slate", TN_ACCESS_READ, &exported));
  EXPECT(strcmp(exported->ready->kind, "slate_event") == 0 && exported->view->count == 2);
  EXPECT(*(float *)((char *)exported->memory->handle + exported->memory->offset) == 5);
  OK(tn_export_release(exported, &event));
  HOLDS(call("Neg", y), -5, -4);
  OK(tn_scope_end(context));
  OK(tn_context_wait(context));
  OK(tn_backend_get_table(runtime, "slate", "slate.counts", 1, &table));
  const atomic_long *counts = table; // transfers, copies and imports
  EXPECT(counts[0] == 1 && counts[1] == 1 && counts[2] == 0 && released == 1);
  LISTS(tn_list_spaces(runtime, &list), tn_space_info,
        IS(item->name, "slate:0") && item->bytes_out == 8);
  LISTS(tn_list_formats(runtime, "slate", &list), tn_format, IS(item->kind, "slate_memory"));
  OK(tn_backend_get_native(runtime, "slate", "slate_card", &native));
  EXPECT(native == &card);
  OK(tn_tensor_prefetch(context, x, "slate"));
  OK(tn_tensor_get_state(x, &state));
  EXPECT(state.copies == 2);
}

static void run_a_fused_graph(void) {
  const tn_graph_port port = {.size = sizeof port,
                              .name = "x",
                              .dtype = TN_FLOAT32,
                              .rank = 1,
                              .shape = (const int64_t[]){-1}};
  tn_graph *graph = NULL;
  tn_value_id values[5];
  tn_tensor *y = NULL;
  OK(tn_context_set_backend(context, "fuser"));
  OK(tn_graph_create(runtime, &graph));
  OK(tn_graph_add_input(graph, &port, &values[0]));
  OK(tn_graph_add_constant(graph, vector(1, (const float[]){-2}), &values[1]));
  OK(tn_graph_add_node(graph, "Add", "sum", values, 2, NULL, 0, &values[2], 1));
  OK(tn_graph_add_node(graph, "Relu", NULL, &values[2], 1, NULL, 0, &values[3], 1));
  OK(tn_graph_add_node(graph, "frozen.Scale", NULL, (const tn_value_id[]){values[3], values[1]}, 2,
                       &(tn_attr)TN_INT_ATTR("factor", 3), 1, &values[4], 1));
  OK(tn_graph_add_output(graph, &port, values[4]));
  EXPECT(tn_graph_output_count(graph) == 1 && IS(tn_graph_output(graph, 0)->name, "x"));
  OK(tn_graph_run(context, graph, &x, 1, &y, 1));
  HOLDS(y, -0.0F, -0.0F, -5);
  OK(tn_graph_draw(context, graph, &x, 1, "plan.dot"));
  EXPECT(strstr(contents("plan.dot", NULL), "digraph") != NULL);
  OK(tn_graph_explain(context, graph, &x, 1, &list));
  const tn_node_info *node = tn_list_at(list, 1);
  EXPECT(node->placement == TN_PLACED_REGION && strcmp(node->plugin, "frozen_fuser") == 0);
  tn_list_release(list);
  tn_graph_release(graph);
}

static void classify(tn_graph *graph, tn_tensor *image, const char *backend) {
  tn_tensor *scores = NULL;
  void *data = NULL;
  OK(tn_context_set_backend(context, backend));
  EXPECT(tn_graph_input_count(graph) == 1 && tn_graph_input(graph, 0)->dtype == TN_FLOAT32);
  OK(tn_graph_run(context, graph, &image, 1, &scores, 1));
  OK(tn_tensor_map(scores, TN_ACCESS_READ, &data));
  EXPECT(tn_tensor_describe(scores)->count == 4 && ((const float *)data)[2] > 0.99F);
  tn_graph_release(graph);
}

static void run_a_model(const char *model, const char *sample) {
  tn_graph *graph = NULL;
  tn_tensor *image = NULL;
  size_t size = 0;
  OK(tn_onnx_load(runtime, model, &(tn_onnx_options){.size = sizeof(tn_onnx_options)}, &graph));
  OK(tn_onnx_read_tensor(context, sample, &image));
  classify(graph, image, NULL);

  OK(tn_onnx_write_npy(image, "image.npy"));
  const char *bytes = contents("image.npy", &size);
  OK(tn_onnx_read_tensor_memory(context, bytes, size, &image));
  bytes = contents(model, &size);
  OK(tn_onnx_load_memory(runtime, bytes, size, NULL, &graph));
  classify(graph, image, "reference");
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

static void count_writes(const tn_tracker_event *event) {
  *(int *)event->data += event->kind == TN_TRACKER_EVENT_WRITE;
}

static const tn_manifest *linked_entry(const tn_host *host) {
  static const tn_kernel_def kernel = {
      .size = sizeof kernel, .op = "own.Seven", .backend = "reference", .run = fill_with_seven};
  static const tn_manifest manifest = {
      .size = sizeof manifest, .name = "linked", .kernels = &kernel, .kernel_count = 1};
  return host->abi_minor == tn_abi_minor() ? &manifest : NULL;
}

static void change_kernels(void) {
  int released = 0;
  int writes = 0;
  uint64_t id = 0;
  const tn_kernel_def kernel = {.size = sizeof kernel,
                                .op = "Relu",
                                .backend = "reference",
                                .priority = 1000,
                                .run = fill_with_seven,
                                .data = &released};
  const tn_port port = {.size = sizeof port, .name = "X"};
  const tn_op_def op = {.size = sizeof op,
                        .name = "own.Seven",
                        .inputs = &port,
                        .outputs = &port,
                        .input_count = 1,
                        .output_count = 1};
  const tn_tracker_hook hook = {.size = sizeof hook, .notify = count_writes, .data = &writes};
  OK(tn_register_kernel(runtime, &kernel, count_release, &id));
  HOLDS(call("Relu", x), 7, 7, 7);
  OK(tn_unregister(runtime, id));
  EXPECT(released == 1);
  OK(tn_plugin_load_static(runtime, linked_entry));
  OK(tn_register_op(runtime, &op, NULL, NULL));
  tn_tensor *y = call("own.Seven", x);
  HOLDS(y, 7, 7, 7);
  OK(tn_register_hook(runtime, &hook, NULL, &id));
  OK(tn_tensor_write(y, (const float[]){1, 2, 3}, 3 * sizeof(float)));
  OK(tn_unregister(runtime, id));
  HOLDS(y, 1, 2, 3);
  EXPECT(writes == 1);
}

static void change_plugins(const char *folder) {
  char path[4096];
  int loads = 0;
  tn_watch *watch = NULL;
  (void)snprintf(path, sizeof path, "%s/relu.so", folder);
  OK(tn_plugin_inspect(path, &list));
  EXPECT(strcmp(((const tn_file_info *)tn_list_at(list, 0))->name, "frozen_relu") == 0);
  tn_list_release(list);
  OK(tn_plugin_replace(runtime, path));
  OK(tn_plugin_rollback(runtime, "frozen_relu"));
  OK(tn_plugin_unload(runtime, "frozen_relu"));
  OK(tn_plugin_load(runtime, path));
  OK(tn_plugin_unload(runtime, "frozen_relu"));
  const int descriptor = open(path, O_RDONLY);
  OK(tn_plugin_load_descriptor(runtime, descriptor, path));
  EXPECT(close(descriptor) == 0 && is_served_by("Relu", x, "frozen_relu"));
  OK(tn_plugin_unload(runtime, "frozen_relu"));
  EXPECT(is_served_by("Relu", x, "reference"));
  OK(tn_watch_create(runtime, folder, 0, count_loads, &loads, &watch));
  EXPECT(loads == 1 && is_served_by("Relu", x, "frozen_relu"));
  EXPECT(tn_watch_descriptor(watch) >= 0);
  OK(tn_watch_poll(watch, 0));
  tn_watch_release(watch);
}

static void configure_and_ask(const char *folder) {
  const char *backend = NULL;
  uint32_t threads = 0;
  tn_tensor *y = NULL;
  OK(tn_context_set_backend(context, "slate"));
  OK(tn_context_get_backend(context, &backend));
  OK(tn_context_set_threads(context, 3));
  OK(tn_context_get_threads(context, &threads));
  EXPECT(IS(backend, "slate") && threads == 3);
  OK(tn_trace_start(runtime));
  call("Abs", x);
  OK(tn_trace_stop(runtime, "trace.json"));
  EXPECT(strstr(contents("trace.json", NULL), "Abs") != NULL);
  OK(tn_context_set_fallback(context, 0));
  EXPECT(tn_call_by_name(context, "Neg", &x, 1, NULL, 0, &y, 1) == TN_UNSUPPORTED);

  LISTS(tn_list_plugins(runtime, &list), tn_plugin_info,
        IS(item->name, "frozen_ops") && item->state == TN_PLUGIN_STATE_LOADED);
  LISTS(tn_list_folders(runtime, &list), tn_folder_info,
        IS(item->path, folder) && IS(item->origin, "application"));
  LISTS(tn_list_backends(runtime, &list), tn_backend_info,
        IS(item->description, "a slate") && item->has_device && item->priority == -2000);
  LISTS(tn_list_kernels(runtime, "slate", &list), tn_kernel_info,
        IS(item->op, "Abs") && item->types[0] == TN_FLOAT32);
  LISTS(tn_list_flags(runtime, &list), tn_flag_info,
        IS(item->variable, "TENON_FROZEN_OPS_QUIET") && IS(item->origin, "detected"));
  LISTS(tn_list_tensors(runtime, &list), tn_tensor_info,
        IS(item->op, "own.Seven") && item->bytes == 12 && item->shape[0] == 3);
  EXPECT(tn_set_error(TN_CONFLICT, "%d", 5) == TN_CONFLICT && IS(tn_last_error(), "5"));
  EXPECT(IS(tn_status_name(TN_CONFLICT), "conflict") && *tn_version());
  EXPECT(tn_dtype_from_name("int8") == TN_INT8 && IS(tn_dtype_name(TN_BOOL), "bool"));
}

static void stop(void) {
  struct DLManagedTensorVersioned *managed = NULL;
  struct DLManagedTensor *plain = NULL;
  tn_tensor *again = NULL;
  tn_counters counters = {.size = sizeof counters};
  OK(tn_tensor_to_dlpack_versioned(context, x, &managed));
  OK(tn_tensor_from_dlpack_versioned(context, managed, &again));
  OK(tn_tensor_to_dlpack(context, again, &plain));
  OK(tn_tensor_from_dlpack(context, plain, &again));
  tn_tensor_retain(again);
  OK(tn_scope_keep(context, again));
  tn_tensor_release(again);
  OK(tn_runtime_get_counters(runtime, &counters));
  EXPECT(counters.plans >= 3 && counters.fallbacks >= 1);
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
  run_a_model(argv[2], argv[3]);
  change_kernels();
  change_plugins(argv[1]);
  configure_and_ask(argv[1]);
  stop();
  printf("all is well on %s\n", abi);
  return 0;
}
