// An application of 1.1. It uses what that release added, with its plugins, and checks every
// result. Usage: application PLUGIN_FOLDER MODEL SAMPLE. It writes files into the working
// directory.
#include <fcntl.h>
#include <glob.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/capture.h>
#include <tenon/onnx.h>
#include <tenon/tenon.h>
#include <unistd.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define OK(call) expect((call) == TN_OK, #call, __LINE__)
#define IS(text, wanted) (strcmp(text, wanted) == 0)
#define FLOATS(...) (const float[]){__VA_ARGS__}, sizeof((const float[]){__VA_ARGS__})
#define HOLDS(tensor, ...) EXPECT(holds(tensor, FLOATS(__VA_ARGS__)))
#define VALUES(...) ((const tn_value_id[]){__VA_ARGS__})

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

enum { MOST_TURNS = 6000, TURN_MS = 20 };

static tn_runtime *runtime;
static tn_context *context;
static tn_tensor *x;
static tn_list *list;
static const char *plugins;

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

static tn_tensor *vector(const float *values, size_t bytes) {
  tn_tensor *tensor = NULL;
  const int64_t count = (int64_t)(bytes / sizeof *values);
  OK(tn_tensor_create(context, TN_FLOAT32, 1, &count, values, &tensor));
  return tensor;
}

static tn_tensor *integer(int64_t value) {
  tn_tensor *tensor = NULL;
  OK(tn_tensor_create(context, TN_INT64, 0, NULL, &value, &tensor));
  return tensor;
}

static tn_tensor *call(const char *op, tn_tensor *input) {
  tn_tensor *output = NULL;
  OK(tn_call_by_name(context, op, &input, 1, NULL, 0, &output, 1));
  return output;
}

static const char *plugin_file(const char *name) {
  static char path[4096];
  (void)snprintf(path, sizeof path, "%s/%s.so", plugins, name);
  return path;
}

static tn_graph *new_graph(void) {
  tn_graph *graph = NULL;
  OK(tn_graph_create(runtime, &graph));
  return graph;
}

static tn_value_id input(tn_graph *graph, const char *name, tn_dtype dtype, int32_t rank) {
  const tn_graph_port port = {
      .size = sizeof port, .name = name, .dtype = dtype, .rank = rank, .shape = (int64_t[]){-1}};
  tn_value_id value = TN_NO_VALUE;
  OK(tn_graph_add_input(graph, &port, &value));
  return value;
}

static tn_value_id node(tn_graph *graph, const char *op, const tn_value_id *inputs,
                        uint32_t count) {
  tn_value_id value = TN_NO_VALUE;
  OK(tn_graph_add_node(graph, op, NULL, inputs, count, NULL, 0, &value, 1));
  return value;
}

static void output(tn_graph *graph, const char *name, tn_value_id value) {
  const tn_graph_port port = {.size = sizeof port, .name = name, .rank = TN_ANY_RANK};
  OK(tn_graph_add_output(graph, &port, value));
}

static void start(void) {
  const tn_runtime_options options = {.size = sizeof options, .flags = TN_RUNTIME_SHARED};
  tn_runtime *again = NULL;
  OK(tn_runtime_create(&options, &runtime));
  OK(tn_runtime_create(&options, &again));
  EXPECT(again == runtime && tn_runtime_platform(runtime)->allocate);
  tn_runtime_release(again);
  OK(tn_plugin_load(runtime, plugin_file("ops")));
  OK(tn_plugin_load(runtime, plugin_file("device")));
  OK(tn_context_create(runtime, &context));
  const char *backend = NULL;
  OK(tn_context_get_backend(context, &backend));
  EXPECT(tn_context_runtime(context) == runtime && !IS(backend, "slate"));
  OK(tn_context_set_backend(context, "reference"));
  OK(tn_scope_begin(context));
  x = vector(FLOATS(-1, 2, 3));
}

static void call_new_ops(void) {
  const tn_attr steps = TN_STRINGS_ATTR("steps", 2, "Abs\0Neg");
  tn_tensor *y = NULL;
  tn_graph *pieces = NULL;
  OK(tn_call_by_name(context, "frozen.Chain", &x, 1, &steps, 1, &y, 1));
  HOLDS(y, -2, -4, -6);
  LISTS(tn_list_ops(runtime, "frozen.Chain", &list), tn_op_info,
        (item->flags & TN_OP_INFO_DECOMPOSES) && item->schema->inputs->addition_count == 1);
  OK(tn_graph_from_decomposition(context, "frozen.Flip", &x, 1, NULL, 0, 1, &pieces));
  LISTS(tn_graph_list_nodes(pieces, &list), tn_graph_node, IS(item->op, "Neg"));
  tn_graph_release(pieces);

  tn_tensor *narrow = NULL;
  OK(tn_tensor_create(context, TN_FLOAT8_E4M3FN, 0, NULL, (const uint8_t[]){0x3c}, &narrow));
  y = NULL;
  OK(tn_call_by_name(context, "Cast", &narrow, 1, &(tn_attr)TN_INT_ATTR("to", 1), 1, &y, 1));
  HOLDS(y, 1.5F);
  OK(tn_tensor_make_read_only(y));
  EXPECT(tn_tensor_write(y, FLOATS(0)) != TN_OK);
}

static void ask_about_a_graph(void) {
  tn_graph *graph = new_graph();
  tn_tensor *ten = vector(FLOATS(10));
  tn_value_id constant = TN_NO_VALUE;
  const tn_value_id first = input(graph, "x", TN_FLOAT32, 1);
  const tn_value_id flipped = node(graph, "frozen.Flip", &first, 1);
  const tn_value_id back = node(graph, "frozen.Flip", &flipped, 1);
  OK(tn_graph_add_constant(graph, ten, &constant));
  output(graph, "flipped", flipped);
  output(graph, "sum", node(graph, "Add", VALUES(back, constant), 2));
  EXPECT(tn_graph_input_value(graph, 0) == first && tn_graph_output_value(graph, 0) == flipped);
  HOLDS(tn_graph_constant(graph, constant), 10);
  LISTS(tn_graph_infer(context, graph, NULL, 0, 7, &list), tn_view,
        item->rank == 1 && item->shape[0] == 7);
  LISTS(tn_graph_advise(context, graph, NULL, 0, 7, &list), tn_node_info,
        item->placement == TN_PLACED_DECOMPOSED);
  LISTS(tn_graph_plan(context, graph, &x, 1, &list), tn_view, item->shape[0] == 3);
  LISTS(tn_graph_explain_pieces(context, graph, &x, 1, &list), tn_node_info,
        IS(item->op, "Neg") && item->node == 0 && item->depth == 1);

  tn_graph *part = NULL;
  tn_tensor *y = NULL;
  OK(tn_graph_select(graph, (const uint32_t[]){1}, 1, &part));
  OK(tn_graph_run(context, part, &x, 1, &y, 1));
  HOLDS(y, 9, 12, 13);
  tn_graph_release(part);
  tn_graph_release(graph);
}

static void note_producer(void *data, uint32_t kind, const char *key, const char *value) {
  *(int *)data |= kind == TN_ONNX_METADATA_FIELD && IS(key, "producer_name") && IS(value, "Tenon");
}

static void save_and_run_a_loop(void) {
  tn_graph *body = new_graph();
  (void)input(body, "turn", TN_INT64, 0);
  output(body, "goes on", input(body, "more", TN_BOOL, 0));
  const tn_value_id carried = input(body, "carried", TN_FLOAT32, 1);
  output(body, "doubled", node(body, "Add", VALUES(carried, carried), 2));
  tn_graph *graph = new_graph();
  tn_value_id turns = TN_NO_VALUE;
  tn_value_id last = TN_NO_VALUE;
  const tn_value_id first = input(graph, "x", TN_FLOAT32, 1);
  const tn_control loop = {.size = sizeof loop, .kind = TN_CONTROL_LOOP, .body = body};
  OK(tn_graph_add_constant(graph, integer(3), &turns));
  OK(tn_graph_add_control(graph, &loop, "loop", VALUES(turns, TN_NO_VALUE, first), 3, &last, 1));
  output(graph, "y", last);
  OK(tn_onnx_save(context, graph, "loop.onnx",
                  &(tn_onnx_save_options){.size = sizeof(tn_onnx_save_options)}));
  tn_graph_release(graph);
  tn_graph_release(body);

  int is_ours = 0;
  const tn_onnx_options options = {
      .size = sizeof options, .on_metadata = note_producer, .data = &is_ours};
  tn_tensor *again = NULL;
  tn_tensor *y = NULL;
  OK(tn_onnx_write_tensor(x, "x", "x.pb"));
  OK(tn_onnx_read_tensor_with(context, "x.pb", &options, &again));
  OK(tn_onnx_load(runtime, "loop.onnx", &options, &graph));
  OK(tn_graph_run(context, graph, &again, 1, &y, 1));
  HOLDS(y, -8, 16, 24);
  EXPECT(is_ours);
  tn_graph_release(graph);
}

static void keep_a_variable(void) {
  tn_graph *graph = new_graph();
  const tn_value_id state = input(graph, "state", TN_FLOAT32, 1);
  output(graph, "next",
         node(graph, "frozen.Put", VALUES(state, input(graph, "index", TN_INT64, 0)), 2));
  OK(tn_graph_tie(graph, 0, 0));
  EXPECT(tn_graph_tied_output(graph, 0) == 0 && tn_graph_tied_output(graph, 1) == -1);
  tn_variables *variables = NULL;
  tn_tensor *none = NULL;
  tn_tensor *value = NULL;
  OK(tn_variables_create(context, graph, &variables));
  OK(tn_variables_set(context, variables, 0, x));
  OK(tn_variables_run(context, variables, (tn_tensor *[]){NULL, integer(1)}, 2, &none, 1));
  OK(tn_variables_run(context, variables, (tn_tensor *[]){NULL, integer(-2)}, 2, &none, 1));
  EXPECT(tn_variables_run(context, variables, (tn_tensor *[]){NULL, integer(3)}, 2, &none, 1) ==
         TN_INVALID_ARGUMENT);
  OK(tn_variables_get(context, variables, 0, &value));
  HOLDS(value, -1, 4, 3);
  tn_variables_release(variables);
  tn_graph_release(graph);
}

static tn_status status_of_a_call(void) {
  tn_tensor *y = NULL;
  return tn_call_by_name(context, "frozen.Flip", &x, 1, NULL, 0, &y, 1);
}

static int32_t always(void *data) {
  return data != NULL;
}

static void cancel(void) {
  tn_cancellation *request = NULL;
  tn_cancellation *late = NULL;
  OK(tn_cancellation_create(runtime, NULL, TN_NO_TIMEOUT, &request));
  OK(tn_cancellation_create(runtime, request, 0, &late));
  OK(tn_context_set_cancellation(context, late));
  EXPECT(status_of_a_call() == TN_TIMED_OUT);
  OK(tn_context_set_cancellation(context, request));
  OK(status_of_a_call());
  tn_cancellation_cancel(request);
  EXPECT(status_of_a_call() == TN_CANCELLED);
  OK(tn_context_set_cancellation(context, NULL));
  tn_cancellation_release(late);
  tn_cancellation_release(request);
  OK(tn_context_set_interrupt(context, always, &runtime));
  EXPECT(status_of_a_call() == TN_CANCELLED);
  OK(tn_context_set_interrupt(context, NULL, NULL));
}

static void run_in_turn(void *data, uint32_t workers, void (*task)(void *, uint32_t),
                        void *task_data) {
  ++*(int *)data;
  for (uint32_t worker = 0; worker < workers; worker++) {
    task(task_data, worker);
  }
}

static void do_nothing(void *data, uint32_t worker) {
  (void)data;
  (void)worker;
}

static tn_status share_out(const tn_call *work) {
  work->host->parallel_for(work->host, 2, do_nothing, NULL);
  return TN_OK;
}

static void lend_threads(void) {
  const tn_kernel_def kernel = {
      .size = sizeof kernel, .op = "Exp", .backend = "reference", .priority = 1, .run = share_out};
  uint64_t id = 0;
  int lent = 0;
  OK(tn_register_kernel(runtime, &kernel, NULL, &id));
  tn_lend_threads(run_in_turn, &lent);
  (void)call("Exp", x);
  tn_lend_threads(NULL, NULL);
  OK(tn_unregister(runtime, id));
  EXPECT(lent == 1);
}

static void hear_step(const tn_observation *step) {
  tn_graph *graph = NULL;
  OK(tn_observation_graph(step, &graph));
  *(int *)step->data += IS(step->op, "frozen.Count") && (step->flags & TN_STEP_IMPURE) &&
                        !(step->input_flags[0] & TN_STEP_INPUT_WRITTEN) &&
                        tn_graph_output_count(graph) == 1 && holds(step->outputs[0], FLOATS(1));
  tn_graph_release(graph);
}

static void observe(void) {
  int heard = 0;
  const tn_observer observer = {
      .size = sizeof observer, .kinds = TN_OBSERVE_STEP, .end = hear_step, .data = &heard};
  uint64_t id = 0;
  OK(tn_register_observer(runtime, &observer, NULL, &id));
  (void)call("frozen.Count", vector(FLOATS(0)));
  OK(tn_unregister(runtime, id));
  EXPECT(heard == 1);

  glob_t cases;
  OK(tn_capture_start(runtime, "captured", 1 << 20, &id));
  (void)call("Neg", x);
  OK(tn_unregister(runtime, id));
  EXPECT(glob("captured/*/model.onnx", 0, NULL, &cases) == 0);
  globfree(&cases);
}

static tn_status read_the_type(const tn_device_def *device, const tn_backend_call *use,
                               void *data) {
  (void)use;
  *(int32_t *)data = device->dlpack_type;
  return TN_OK;
}

// DLPack's, as far as it is read here.
struct DLManagedTensorVersioned {
  uint32_t version[2];
  void *manager;
  void (*deleter)(struct DLManagedTensorVersioned *self);
  uint64_t flags;
  char *data;
  int32_t device_type;
};

static void use_the_device(void) {
  OK(tn_context_set_backend(context, "chalk"));
  OK(tn_profile_start(runtime));
  tn_tensor *y = call("Abs", x);
  LISTS(tn_profile_stop(runtime, &list), tn_profile_entry,
        item->kind == TN_WORK_KERNEL && IS(item->op, "Abs") && item->has_timestamps);
  OK(tn_tensors_to_host(context, (tn_tensor *[]){y, NULL}, 2));
  HOLDS(y, 1, 2, 3);

  int32_t types[2] = {0};
  int32_t id = -1;
  struct DLManagedTensorVersioned *managed = NULL;
  OK(tn_backend_get_dlpack_device(context, "slate", &types[0], &id));
  OK(tn_backend_use_device(runtime, "slate", read_the_type, &types[1]));
  OK(tn_tensor_to_dlpack_on_device(context, y, "slate", TN_DLPACK_NO_COPY | TN_DLPACK_NO_WAIT,
                                   &managed));
  EXPECT(types[0] == 12 && types[1] == 12 && id == 0 && managed->device_type == 12);
  managed->deleter(managed);
  OK(tn_context_set_backend(context, "reference"));
}

// The same build with a byte more, so that it is another file.
static void hand_state_over(void) {
  FILE *from = fopen(plugin_file("ops"), "rb");
  FILE *to = fopen("next.so", "wb");
  EXPECT(from && to);
  for (int byte; (byte = getc(from)) != EOF;) {
    (void)putc(byte, to);
  }
  EXPECT(putc(0, to) == 0 && fclose(to) == 0 && fclose(from) == 0);
  const int descriptor = open("next.so", O_RDONLY);
  OK(tn_plugin_replace_descriptor(runtime, descriptor, "next.so"));
  EXPECT(close(descriptor) == 0);
  HOLDS(call("frozen.Count", vector(FLOATS(0))), 102);
}

static void isolate(void) {
  OK(tn_plugin_isolate(runtime, plugin_file("relu")));
  HOLDS(call("Relu", x), 0, 2, 3);
  LISTS(tn_list_plugins(runtime, &list), tn_plugin_info,
        IS(item->name, "frozen_relu") && item->is_isolated && item->worker > 0);
  OK(tn_plugin_unload(runtime, "frozen_relu"));
}

static void count_trials(const tn_watch_event *event) {
  *(int *)event->data += event->outcome == TN_WATCH_EVENT_ON_TRIAL && event->trial->id != 0;
}

static void hold_trials(const char *model, const char *sample) {
  const tn_trial_policy policy = {.size = sizeof policy,
                                  .flags = TN_TRIAL_MANUAL,
                                  .sample_rate = 1,
                                  .speedup = 0.001,
                                  .samples = 2,
                                  .case_folder = "."};
  tn_graph *graph = NULL;
  tn_tensor *image = NULL;
  tn_tensor *scores = NULL;
  uint64_t id = 0;
  OK(tn_onnx_load(runtime, model, NULL, &graph));
  OK(tn_onnx_read_tensor(context, sample, &image));
  OK(tn_trial_start(runtime, plugin_file("relu"), &policy, &id));
  for (int turn = 0; tn_trial_wait(runtime, id, TURN_MS) == TN_TIMED_OUT; turn++) {
    EXPECT(turn < MOST_TURNS);
    OK(tn_graph_run(context, graph, &image, 1, &scores, 1));
  }
  LISTS(tn_list_trials(runtime, id, &list), tn_trial_info,
        item->state == TN_TRIAL_PASSED && item->agreed >= 2);
  OK(tn_trial_promote(runtime, id));
  OK(tn_trial_end(runtime, id));
  OK(tn_graph_run(context, graph, &image, 1, &scores, 1));
  LISTS(tn_list_holdings(runtime, NULL, &list), tn_holding_info,
        item->kind == TN_HOLDING_REPORTED && IS(item->holder, "frozen_relu") && item->bytes >= 64);
  tn_graph_release(graph);

  tn_counters counters = {.size = sizeof counters};
  OK(tn_runtime_get_counters(runtime, &counters));
  EXPECT(counters.promotions == 1 && counters.rejections == 0 && counters.worker_restarts == 0);
  int trials = 0;
  tn_watch *watch = NULL;
  OK(tn_plugin_unload(runtime, "frozen_relu"));
  OK(tn_watch_create_with_trials(runtime, plugins, 0, &policy, count_trials, &trials, &watch));
  tn_watch_release(watch);
  EXPECT(trials >= 1);
}

int main(int argc, char **argv) {
  EXPECT(argc == 4);
  plugins = argv[1];
  start();
  call_new_ops();
  ask_about_a_graph();
  save_and_run_a_loop();
  keep_a_variable();
  cancel();
  lend_threads();
  observe();
  use_the_device();
  hand_state_over();
  isolate();
  hold_trials(argv[2], argv[3]);
  tn_context_release(context);
  tn_runtime_release(runtime);
  printf("all is well on ABI 1.%u\n", (unsigned)tn_abi_minor());
  return 0;
}
