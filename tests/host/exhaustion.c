// Fails each allocation in turn through a runtime's whole life.
#include "host/helpers.h"

#include <dlpack_versioned.h>

#ifdef WITH_MODEL
#include <tenon/onnx.h>
#endif

static tn_graph *graph;
static tn_prepared *prepared;
static tn_tensor *x, *y, *weight;
static tn_value_id values[6];
static tn_list *list;
static int failures;

// Memory is back once a step has failed, so whatever that broke must work when it is tried again.
#define STEP(expression)                                                                           \
  do {                                                                                             \
    const tn_status first = (expression);                                                          \
    if (first != TN_OK) {                                                                          \
      cr_assert_eq(first, TN_OUT_OF_MEMORY, "allocation %ld, %s: %s", (long)failing_allocation,    \
                   #expression, tn_last_error());                                                  \
      failures++;                                                                                  \
      keeps_failing = false;                                                                       \
      const tn_status second = (expression);                                                       \
      cr_assert_eq(second, TN_OK, "allocation %ld, %s again: %s", (long)failing_allocation,        \
                   #expression, tn_last_error());                                                  \
    }                                                                                              \
  } while (0)

#define QUERY(expression)                                                                          \
  do {                                                                                             \
    STEP(expression);                                                                              \
    cr_assert_gt(tn_list_count(list), 0);                                                          \
    tn_list_release(list);                                                                         \
  } while (0)

static void start(const char *const *plugins, const char *const *folders, const char *backend) {
  const tn_runtime_options options = {.size = sizeof options,
                                      .flags = TN_RUNTIME_NO_DISCOVERY,
                                      .platform = &observed_platform,
                                      .plugins = plugins,
                                      .folders = folders,
                                      .settings = STRINGS("cpu.threads=1")};
  STEP(tn_runtime_create(&options, &runtime));
  STEP(tn_context_create(runtime, &context));
  STEP(tn_scope_begin(context));
  STEP(tn_context_set_backend(context, backend));
  STEP(tn_tensor_create(context, TN_FLOAT32, SHAPE(2, 2), VALUES(1, 2, 3, 4), &x));
}

// A device's failure may surface only when its result is read, so that is part of the step.
static tn_status yields(float last, tn_status status) {
  float got[4];
  TN_TRY(status);
  TN_TRY(tn_tensor_read(y, got, sizeof got));
  cr_assert_eq(got[3], last, "allocation %ld: %g", (long)failing_allocation, got[3]);
  return TN_OK;
}

static void build_graph(void) {
  const tn_graph_port port = {.size = sizeof port, .name = "x", .rank = TN_ANY_RANK};
  STEP(tn_graph_create(runtime, &graph));
  STEP(tn_graph_add_input(graph, &port, &values[0]));
  STEP(tn_graph_add_constant(graph, weight, &values[1]));
  STEP(tn_graph_add_node(graph, "Neg", "folded", &values[1], 1, NO_ATTRS, &values[2], 1));
  STEP(tn_graph_add_node(graph, "Mul", NULL, IDS(values[0], values[2]), NO_ATTRS, &values[3], 1));
  STEP(tn_graph_add_node(graph, "Transpose", NULL, &values[3], 1, ATTRS(TN_INTS_ATTR("perm", 1, 0)),
                         &values[4], 1));
  STEP(tn_graph_add_node(graph, "hot.AddVersion", NULL, &values[4], 1, NO_ATTRS, &values[5], 1));
  STEP(tn_graph_add_output(graph, &port, values[5]));
}

static void run_all(float version) {
  y = NULL;
  STEP(yields(version - 8, tn_graph_run(context, graph, &x, 1, &y, 1)));
  STEP(yields(8, tn_prepared_run(context, prepared, (tn_tensor *[]){x, x}, &y)));
  STEP(yields(44, tn_call_by_name(context, "Gemm", TENSORS(x, x), ATTRS(TN_FLOAT_ATTR("alpha", 2)),
                                  &y, 1)));
}

static void call_plan_and_replace(void) {
  const tn_op *add = NULL;
  start(STRINGS(BUNDLED("reference"), TOY), NULL, "toy");
  STEP(tn_plugin_load(runtime, FIXTURE("hot_1")));
  STEP(tn_tensor_create(context, TN_FLOAT32, SHAPE(1), VALUES(2), &weight));
  STEP(tn_op_find(runtime, "Add", &add));
  STEP(tn_prepared_create(context, add, TENSORS(x, x), NO_ATTRS, 1, &prepared));
  build_graph();
  run_all(1);
  STEP(tn_plugin_replace(runtime, FIXTURE("hot_2")));
  STEP(tn_plugin_replace(runtime, TOY));
  run_all(2);
  STEP(tn_plugin_rollback(runtime, "hot"));
  run_all(1);
  QUERY(tn_graph_explain(context, graph, &x, 1, &list));
  STEP(tn_plugin_unload(runtime, "hot"));
  tn_prepared_release(prepared);
  tn_graph_release(graph);
  stop_clean();
}

// Inputs: a limit and x. Its loop takes the Softmax of x that many times, in float16.
static void build_loop(void) {
  const tn_graph_port port = {.size = sizeof port, .name = "x", .rank = TN_ANY_RANK};
  tn_graph *body = NULL;
  STEP(tn_graph_create(runtime, &body));
  for (int i = 0; i < 3; i++) {
    STEP(tn_graph_add_input(body, &port, &values[i]));
  }
  STEP(tn_graph_add_node(body, "Cast", NULL, &values[2], 1, ATTRS(TN_INT_ATTR("to", 10)),
                         &values[3], 1));
  STEP(tn_graph_add_node(body, "Softmax", NULL, &values[3], 1, NO_ATTRS, &values[4], 1));
  STEP(tn_graph_add_node(body, "Cast", NULL, &values[4], 1, ATTRS(TN_INT_ATTR("to", 1)), &values[5],
                         1));
  STEP(tn_graph_add_output(body, &port, values[1]));
  STEP(tn_graph_add_output(body, &port, values[5]));
  STEP(tn_graph_add_output(body, &port, values[2]));
  STEP(tn_graph_create(runtime, &graph));
  STEP(tn_graph_add_input(graph, &port, &values[0]));
  STEP(tn_graph_add_input(graph, &port, &values[1]));
  const tn_control loop = {.size = sizeof loop, .kind = TN_CONTROL_LOOP, .body = body};
  STEP(tn_graph_add_control(graph, &loop, NULL, IDS(values[0], TN_NO_VALUE, values[1]), &values[2],
                            2));
  STEP(tn_graph_add_output(graph, &port, values[2]));
  tn_graph_release(body);
}

static void loop_over_pieces(void) {
  tn_tensor *limit = NULL;
  tn_variables *set = NULL;
  start(STRINGS(BUNDLED("reference"), FIXTURE("core")), NULL, "core");
  STEP(tn_tensor_create(context, TN_INT64, 0, NULL, &(int64_t){2}, &limit));
  STEP(tn_tensor_create(context, TN_FLOAT32, SHAPE(1, 4), NULL, &weight));
  y = NULL;
  STEP(yields(4, tn_call_by_name(context, "Abs", &x, 1, NO_ATTRS, &y, 1)));
  build_loop();
  STEP(tn_graph_tie(graph, 1, 0));
  STEP(tn_variables_create(context, graph, &set));
  STEP(tn_variables_set(context, set, 1, weight));
  STEP(tn_variables_run(context, set, TENSORS(limit, NULL), TENSORS(NULL)));
  STEP(yields(0.25F, tn_variables_get(context, set, 1, &y)));
  QUERY(tn_graph_explain_pieces(context, graph, TENSORS(limit, weight), &list));
  QUERY(tn_graph_advise(context, graph, NULL, 0, 1, &list));
  QUERY(tn_graph_plan(context, graph, TENSORS(limit, weight), &list));
  QUERY(tn_graph_list_nodes(graph, &list));
  tn_variables_release(set);
  tn_graph_release(graph);
  stop_clean();
}

static tn_status add_and_lend(tn_tensor *addend, tn_export **out_export) {
  y = NULL;
  TN_TRY(tn_call_by_name(context, "Add", TENSORS(x, addend), NO_ATTRS, &y, 1));
  return tn_tensor_export(context, y, "toy", TN_ACCESS_WRITE, out_export);
}

static tn_status add_and_wait(void) {
  y = NULL;
  TN_TRY(tn_call_by_name(context, "Add", TENSORS(x, x), NO_ATTRS, &y, 1));
  return tn_tensor_wait(y);
}

static void share_memory(void) {
  float frame[] = {1, 2, 3, 4};
  const tn_memory memory = {
      .size = sizeof memory, .kind = "host", .handle = frame, .bytes = sizeof frame};
  const tn_import source = {.size = sizeof source,
                            .memory = &memory,
                            .dtype = TN_FLOAT32,
                            .rank = 2,
                            .shape = (const int64_t[]){2, 2},
                            .strides = (const int64_t[]){1, 2}};
  tn_tensor *imported = NULL;
  tn_export *exported = NULL;
  struct DLManagedTensorVersioned *managed = NULL;
  start(STRINGS(BUNDLED("reference"), TOY), NULL, "toy");
  STEP(tn_tensor_import(context, &source, &imported));
  STEP(tn_tensor_prefetch(context, x, "toy"));
  STEP(add_and_lend(imported, &exported));
  STEP(tn_export_release(exported, NULL));
  STEP(tn_tensor_to_dlpack_versioned(context, y, &managed));
  STEP(tn_tensor_from_dlpack_versioned(context, managed, &y));
  STEP(yields(8, TN_OK));
  // The device has this one's only copy when the runtime goes.
  STEP(add_and_wait());
  STEP(tn_scope_keep(context, y));
  stop();
  STEP(yields(8, TN_OK));
  tn_tensor_release(y);
  stop_clean();
}

static void ignore(const tn_tracker_event *event) {
  (void)event;
}

static void discover_register_and_ask(void) {
  static const float seven = 7;
  const tn_kernel_def kernel = TN_KERNEL(.op = "hot.AddVersion", .backend = "hot",
                                         .run = fill_with_data, .data = (void *)&seven);
  const tn_tracker_hook hook = {.size = sizeof hook, .notify = ignore};
  uint64_t id = 0;
  start(NULL, STRINGS(scratch_folder()), "hot");
  STEP(tn_flag_set(runtime, "hot.mood", "calm"));
  STEP(tn_register_hook(runtime, &hook, NULL, NULL));
  STEP(tn_register_kernel(runtime, &kernel, NULL, &id));
  STEP(tn_trace_start(runtime));
  STEP(tn_register_observer(
      runtime, &(tn_observer){.size = sizeof(tn_observer), .kinds = TN_OBSERVE_STEP}, NULL, NULL));
  y = NULL;
  STEP(yields(7, tn_call_by_name(context, kernel.op, &x, 1, NO_ATTRS, &y, 1)));
  STEP(tn_unregister(runtime, id));
  STEP(yields(5, tn_call_by_name(context, kernel.op, &x, 1, NO_ATTRS, &y, 1)));
  STEP(tn_trace_stop(runtime, scratch_path("trace.json")));
  QUERY(tn_call_explain(context, kernel.op, &x, 1, NO_ATTRS, 1, &list));
  QUERY(tn_list_plugins(runtime, &list));
  QUERY(tn_list_folders(runtime, &list));
  QUERY(tn_list_backends(runtime, &list));
  QUERY(tn_list_ops(runtime, NULL, &list));
  QUERY(tn_list_kernels(runtime, NULL, &list));
  QUERY(tn_list_flags(runtime, &list));
  QUERY(tn_list_formats(runtime, NULL, &list));
  QUERY(tn_list_spaces(runtime, &list));
  QUERY(tn_list_tensors(runtime, &list));
  stop_clean();
}

// Each allocation fails once, and then as the first of a run that lasts until a step has failed.
static void exhaust(void (*live)(void)) {
  live();
  const long total = allocations;
  for (int lasting = 0; lasting < 2; lasting++) {
    for (long failing = 1; failing <= total; failing++) {
      allocations = 0;
      failing_allocation = failing;
      keeps_failing = lasting;
      live();
    }
  }
  cr_log_info("%ld allocations, %d failed steps", total, failures);
  cr_assert_gt(failures, total);
}

Test(exhaustion, while_calling_planning_and_replacing) {
  exhaust(call_plan_and_replace);
}

Test(exhaustion, while_sharing_memory_and_shutting_down) {
  exhaust(share_memory);
}

Test(exhaustion, while_decomposing_looping_and_keeping_variables) {
  exhaust(loop_over_pieces);
}

Test(exhaustion, while_discovering_registering_and_asking) {
  copy_file(FIXTURE("hot_1"), "hot.so", -1);
  exhaust(discover_register_and_ask);
}

// The toy reports it if its memory goes while work still needs that.
Test(exhaustion, work_that_got_no_event_is_over_before_its_memory_is_freed) {
  start_on_toy(STRINGS("toy.delay_us=20000"));
  x = filled(4, 1);
  assert_ok(add_and_wait());
  tn_status status = TN_FAILED;
  for (long spare = 0; status != TN_OK; spare++) {
    assert_ok(tn_scope_begin(context));
    failing_allocation = allocations + spare + 1;
    keeps_failing = true;
    status = add_and_wait();
    failures += status != TN_OK && strstr(tn_last_error(), "work queued on toy:0 failed");
    assert_ok(tn_scope_end(context));
    keeps_failing = false;
    failing_allocation = 0;
  }
  cr_assert_gt(failures, 0);
  stop_clean();
}

#ifdef WITH_MODEL
static void run_a_model(void) {
  float scores[4];
  start(STRINGS(BUNDLED("reference"), BUNDLED("onednn")), NULL, "onednn");
  STEP(tn_onnx_load(runtime, SOURCE_DIR "/examples/model/shapes.onnx", NULL, &graph));
  STEP(tn_onnx_read_tensor(context, SOURCE_DIR "/examples/model/sample.npy", &x));
  y = NULL;
  STEP(tn_graph_run(context, graph, &x, 1, &y, 1));
  STEP(tn_tensor_read(y, scores, sizeof scores));
  cr_assert_gt(scores[2], 0.99F, "allocation %ld", (long)failing_allocation);
  tn_graph_release(graph);
  stop_clean();
}

Test(exhaustion, while_importing_and_running_a_model) {
  exhaust(run_a_model);
}
#endif
