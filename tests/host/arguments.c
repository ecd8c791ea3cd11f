// Null for each argument of each public function, and objects of another runtime.
#include "host/helpers.h"
#include "support/spoil.h"

#include <dlpack_versioned.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>

static tn_tensor *x;
static const tn_op *neg;
static tn_list *list;
static const int64_t two[] = {2};
static const tn_graph_port any = {.size = sizeof any, .name = "any", .rank = TN_ANY_RANK};

static void start(void) {
  start_on_toy(NULL);
  x = floats(SHAPE(2), VALUES(1, 2));
  assert_ok(tn_op_find(runtime, "Neg", &neg));
}

TestSuite(arguments, .init = start, .fini = stop_clean);

static tn_graph *negation(void) {
  tn_graph *graph = new_graph();
  add_output(graph, add_node(graph, "Neg", IDS(add_input(graph, "x"))));
  return graph;
}

// For a query: the last try, which succeeds, leaves a list.
#define EACH_OF_QUERY(call)                                                                        \
  do {                                                                                             \
    SPOIL_EACH(call);                                                                              \
    tn_list_release(list);                                                                         \
  } while (0)

static tn_status see_device(const tn_device_def *device, const tn_backend_call *call, void *data) {
  (void)data;
  return device->upload && call->backend_state ? TN_OK : TN_FAILED;
}

Test(arguments, null_for_a_runtime_and_its_backends) {
  tn_runtime *second = NULL;
  void *native = NULL;
  const void *table = NULL;
  SPOIL_EACH(tn_runtime_create(NULL, NEEDED(&second)));
  tn_runtime_release(second);
  tn_lend_threads(NULL, NULL);
  SPOIL_EACH(tn_flag_set(NEEDED(runtime), NEEDED("cpu.threads"), NEEDED("1")));
  SPOIL_EACH(tn_backend_set_native(NEEDED(runtime), NEEDED("reference"), NEEDED("engine"),
                                   NEEDED(&native)));
  SPOIL_EACH(tn_backend_start(NEEDED(runtime), NEEDED("toy")));
  SPOIL_EACH(
      tn_backend_get_native(NEEDED(runtime), NEEDED("toy"), NEEDED("toy_device"), NEEDED(&native)));
  SPOIL_EACH(
      tn_backend_get_table(NEEDED(runtime), NEEDED("toy"), NEEDED(TOY_TABLE), 1, NEEDED(&table)));
  SPOIL_EACH(tn_backend_use_device(NEEDED(runtime), NEEDED("toy"), NEEDED(&see_device), NULL));
  cr_assert_eq(tn_backend_use_device(runtime, "reference", see_device, NULL), TN_UNSUPPORTED);
  SPOIL_EACH(tn_trace_start(NEEDED(runtime)));
  SPOIL_EACH(tn_trace_stop(NEEDED(runtime), NULL));
  SPOIL_EACH(tn_profile_start(NEEDED(runtime)));
  SPOIL_EACH(tn_profile_stop(NEEDED(runtime), NULL));
  SPOIL_EACH(tn_register_observer(
      NEEDED(runtime),
      NEEDED(&((tn_observer){.size = sizeof(tn_observer), .kinds = TN_OBSERVE_RUN})), NULL, NULL));
  cr_assert_eq(tn_observation_graph(NULL, &(tn_graph *){NULL}), TN_INVALID_ARGUMENT);
  SPOIL_EACH(tn_runtime_get_counters(NEEDED(runtime),
                                     NEEDED(&(tn_counters){.size = sizeof(tn_counters)})));
}

Test(arguments, a_context_leads_to_the_platform_and_null_to_null) {
  cr_assert_eq(tn_context_runtime(context), runtime);
  const tn_platform *platform = tn_runtime_platform(runtime);
  cr_assert_eq(platform->allocate, observed_platform.allocate);
  cr_assert_not_null(platform->now_ns);
  cr_assert_null(tn_context_runtime(NULL));
  cr_assert_null(tn_runtime_platform(NULL));
}

Test(arguments, null_or_another_runtimes_for_a_cancellation) {
  tn_cancellation *own = NULL;
  tn_cancellation *foreign = NULL;
  tn_runtime *second = NULL;
  assert_ok(tn_runtime_create(NULL, &second));
  assert_ok(tn_cancellation_create(second, NULL, TN_NO_TIMEOUT, &foreign));
  tn_runtime_release(second);
  SPOIL_EACH(tn_cancellation_create(NEEDED(runtime), EITHER(NULL, foreign), 0, NEEDED(&own)));
  SPOIL_EACH(tn_context_set_cancellation(NEEDED(context), EITHER(own, foreign)));
  SPOIL_EACH(tn_context_set_interrupt(NEEDED(context), NULL, NULL));
  tn_cancellation_cancel(NULL);
  tn_cancellation_release(NULL);
  tn_cancellation_release(own);
  tn_cancellation_release(foreign);
}

Test(arguments, null_for_a_query) {
  EACH_OF_QUERY(tn_list_plugins(NEEDED(runtime), NEEDED(&list)));
  EACH_OF_QUERY(tn_list_folders(NEEDED(runtime), NEEDED(&list)));
  EACH_OF_QUERY(tn_list_backends(NEEDED(runtime), NEEDED(&list)));
  EACH_OF_QUERY(tn_list_ops(NEEDED(runtime), NULL, NEEDED(&list)));
  EACH_OF_QUERY(tn_list_kernels(NEEDED(runtime), NULL, NEEDED(&list)));
  EACH_OF_QUERY(tn_list_flags(NEEDED(runtime), NEEDED(&list)));
  EACH_OF_QUERY(tn_list_formats(NEEDED(runtime), NULL, NEEDED(&list)));
  EACH_OF_QUERY(tn_list_spaces(NEEDED(runtime), NEEDED(&list)));
  EACH_OF_QUERY(tn_list_holdings(NEEDED(runtime), NULL, NEEDED(&list)));
  EACH_OF_QUERY(tn_list_tensors(NEEDED(runtime), NEEDED(&list)));
  EACH_OF_QUERY(tn_plugin_inspect(NEEDED(TOY), NEEDED(&list)));
}

Test(arguments, null_for_a_context) {
  tn_context *second = NULL;
  const char *backend = NULL;
  uint32_t threads = 0;
  const toy_table *driver = toy_driver();
  void *device = NULL;
  toy_queue *handle = NULL;
  assert_ok(tn_backend_get_native(runtime, "toy", "toy_device", &device));
  driver->bind(device);
  cr_assert_eq(driver->create_queue(device, &handle), TOY_OK);
  const tn_native queue = {.size = sizeof queue, .kind = "toy_queue", .handle = handle};
  SPOIL_EACH(tn_context_create(NEEDED(runtime), NEEDED(&second)));
  SPOIL_EACH(tn_context_set_backend(NEEDED(second), NULL));
  SPOIL_EACH(tn_context_get_backend(NEEDED(second), NEEDED(&backend)));
  SPOIL_EACH(tn_context_set_threads(NEEDED(second), 1));
  SPOIL_EACH(tn_context_get_threads(NEEDED(second), NEEDED(&threads)));
  SPOIL_EACH(tn_context_set_fallback(NEEDED(second), 0));
  SPOIL_EACH(tn_context_bind_stream(NEEDED(second), NEEDED("toy"), NEEDED(&queue)));
  SPOIL_EACH(tn_context_wait(NEEDED(second)));
  tn_context_release(second);
  driver->destroy_queue(handle);
  driver->unbind(device);
  SPOIL_EACH(tn_scope_begin(NEEDED(context)));
  tn_tensor *kept = filled(1, 0);
  SPOIL_EACH(tn_scope_keep(NEEDED(context), NEEDED(kept)));
  SPOIL_EACH(tn_scope_end(NEEDED(context)));
}

Test(arguments, null_for_a_tensor) {
  tn_tensor *made = NULL;
  float values[2] = {0};
  void *data = NULL;
  SPOIL_EACH(tn_tensor_create(NEEDED(context), TN_FLOAT32, 1, NEEDED(two), NULL, NEEDED(&made)));
  SPOIL_EACH(tn_tensor_view(NEEDED(context), NEEDED(x), 1, NEEDED(two), NULL, 0, NEEDED(&made)));
  SPOIL_EACH(tn_tensor_read(NEEDED(x), NEEDED(values), sizeof values));
  SPOIL_EACH(tn_tensor_write(NEEDED(x), NEEDED(values), sizeof values));
  SPOIL_EACH(tn_tensor_map(NEEDED(x), TN_ACCESS_READ, NEEDED(&data)));
  SPOIL_EACH(tn_tensor_prefetch(NEEDED(context), NEEDED(x), "toy"));
  SPOIL_EACH(tn_tensors_to_host(NEEDED(context), NEEDED(&x), 1));
  SPOIL_EACH(tn_tensor_wait(NEEDED(x)));
  SPOIL_EACH(
      tn_tensor_get_state(NEEDED(x), NEEDED(&(tn_tensor_state){.size = sizeof(tn_tensor_state)})));
  SPOIL_EACH(tn_tensor_make_read_only(NEEDED(x)));
  SPOIL_EACH(tn_tensor_freeze(NEEDED(x)));
}

Test(arguments, null_for_shared_memory) {
  static float values[2];
  const int done = eventfd(1, 0);
  tn_tensor *made = NULL;
  tn_export *exported = NULL;
  struct DLManagedTensor *plain = NULL;
  struct DLManagedTensorVersioned *versioned = NULL;
  SPOIL_EACH(
      tn_tensor_import(NEEDED(context),
                       NEEDED(&(tn_import){.size = sizeof(tn_import),
                                           .memory = NEEDED(&(tn_memory){.size = sizeof(tn_memory),
                                                                         .kind = NEEDED("host"),
                                                                         .handle = NEEDED(values),
                                                                         .bytes = sizeof values}),
                                           .dtype = TN_FLOAT32,
                                           .rank = 1,
                                           .shape = NEEDED(two)}),
                       NEEDED(&made)));
  SPOIL_EACH(tn_tensor_mark_written(NEEDED(made), NULL));
  SPOIL_EACH(tn_tensor_export(NEEDED(context), NEEDED(x), NULL, TN_ACCESS_READ, NEEDED(&exported)));
  SPOIL_EACH(tn_export_release(exported, &(tn_native){.size = sizeof(tn_native),
                                                      .kind = NEEDED("fd"),
                                                      .handle = (void *)(intptr_t)done}));
  (void)close(done);
  SPOIL_EACH(tn_tensor_to_dlpack(NEEDED(context), NEEDED(made), NEEDED(&plain)));
  SPOIL_EACH(tn_tensor_from_dlpack(NEEDED(context), NEEDED(plain), NEEDED(&made)));
  SPOIL_EACH(tn_tensor_to_dlpack_versioned(NEEDED(context), NEEDED(made), NEEDED(&versioned)));
  SPOIL_EACH(tn_tensor_from_dlpack_versioned(NEEDED(context), NEEDED(versioned), NEEDED(&made)));
}

// A vendor's device of one cell, whose memory is of a type that DLPack has.
static float cell[16];

static tn_status take_cell(const tn_backend_call *call, uint64_t bytes, void **out_handle) {
  (void)call;
  *out_handle = cell;
  return bytes <= sizeof cell ? TN_OK : TN_OUT_OF_MEMORY;
}

static void leave_cell(const tn_backend_call *call, void *handle, uint64_t bytes) {
  (void)call, (void)handle, (void)bytes;
}

static tn_status fill_cell(const tn_backend_call *call, void *handle, uint64_t offset,
                           const void *source, uint64_t bytes) {
  (void)call;
  memcpy((char *)handle + offset, source, bytes);
  return TN_OK;
}

static tn_status read_cell(const tn_backend_call *call, void *target, void *handle, uint64_t offset,
                           uint64_t bytes) {
  (void)call;
  memcpy(target, (char *)handle + offset, bytes);
  return TN_OK;
}

static tn_status export_cell(const tn_backend_call *call, void *handle, tn_memory *memory) {
  (void)call;
  memory->kind = "cell";
  memory->handle = handle;
  return TN_OK;
}

Test(arguments, null_for_dlpack_on_a_device) {
  static const tn_device_def device = {.size = sizeof device,
                                       .allocate = take_cell,
                                       .free = leave_cell,
                                       .upload = fill_cell,
                                       .download = read_cell,
                                       .export_memory = export_cell,
                                       .dlpack_type = kDLExtDev};
  static const tn_backend_def backends[] = {TN_BACKEND(.name = "typed", .device = &device)};
  struct DLManagedTensorVersioned *managed = NULL;
  int32_t type = 0;
  int32_t id = 0;
  assert_ok(LOAD_INLINE("typed", TN_BACKENDS(backends)));
  SPOIL_EACH(
      tn_backend_get_dlpack_device(NEEDED(context), NEEDED("typed"), NEEDED(&type), NEEDED(&id)));
  SPOIL_EACH(tn_tensor_to_dlpack_on_device(
      NEEDED(context), NEEDED(x), NEEDED("typed"),
      EITHER(TN_DLPACK_COPY, TN_DLPACK_COPY | TN_DLPACK_NO_COPY), NEEDED(&managed)));
  cr_assert(type == kDLExtDev && managed && managed->dl_tensor.device.device_type == kDLExtDev);
  cr_assert(managed->dl_tensor.data == cell && cell[1] == 2);
  managed->deleter(managed);
  assert_fails(tn_tensor_to_dlpack_on_device(context, x, "toy", 0, &managed), TN_UNSUPPORTED,
               "no device that DLPack has a type for");
}

// The second round meets the warm path.
Test(arguments, null_for_a_call_cold_and_warm) {
  assert_ok(tn_context_set_backend(context, "reference"));
  tn_tensor *y = filled(2, 0);
  tn_prepared *prepared = NULL;
  SPOIL_EACH(tn_op_find(NEEDED(runtime), NEEDED("Neg"), NEEDED(&neg)));
  SPOIL_EACH(tn_prepared_create(NEEDED(context), NEEDED(neg), NEEDED((tn_tensor *[]){NEEDED(x)}), 1,
                                NO_ATTRS, 1, NEEDED(&prepared)));
  for (int round = 0; round < 2; round++) {
    SPOIL_EACH(
        tn_call_by_name(NEEDED(context), NEEDED("Softmax"), NEEDED((tn_tensor *[]){NEEDED(x)}), 1,
                        NEEDED((tn_attr[]){TN_INT_ATTR(NEEDED("axis"), 0)}), 1, NEEDED(&y), 1));
    SPOIL_EACH(tn_call_by_handle(NEEDED(context), NEEDED(neg), NEEDED((tn_tensor *[]){NEEDED(x)}),
                                 1, NO_ATTRS, NEEDED(&y), 1));
    SPOIL_EACH(tn_prepared_run(NEEDED(context), NEEDED(prepared),
                               NEEDED((tn_tensor *[]){NEEDED(x)}), NEEDED(&y)));
  }
  EACH_OF_QUERY(
      tn_call_explain(NEEDED(context), NEEDED("Neg"), NEEDED(&x), 1, NO_ATTRS, 1, NEEDED(&list)));
  tn_prepared_release(prepared);
}

Test(arguments, null_for_a_graph) {
  tn_graph *graph = NULL;
  tn_value_id in = 0;
  tn_value_id out = 0;
  tn_tensor *y = NULL;
  SPOIL_EACH(tn_graph_create(NEEDED(runtime), NEEDED(&graph)));
  SPOIL_EACH(tn_graph_add_constant(NEEDED(graph), NEEDED(filled(1, 0)), NEEDED(&in)));
  SPOIL_EACH(tn_graph_add_input(
      NEEDED(graph),
      NEEDED(&(tn_graph_port){.size = sizeof(tn_graph_port), .rank = 1, .shape = NEEDED(two)}),
      NEEDED(&in)));
  SPOIL_EACH(tn_graph_add_node(NEEDED(graph), NEEDED("Softmax"), NULL, NEEDED(&in), 1,
                               NEEDED((tn_attr[]){TN_INT_ATTR("axis", 0)}), 1, NEEDED(&out), 1));
  SPOIL_EACH(tn_graph_add_output(NEEDED(graph), NEEDED(&any), out));
  SPOIL_EACH(tn_graph_run(NEEDED(context), NEEDED(graph), NEEDED((tn_tensor *[]){NEEDED(x)}), 1,
                          NEEDED(&y), 1));
  EACH_OF_QUERY(tn_graph_explain(NEEDED(context), NEEDED(graph), NEEDED(&x), 1, NEEDED(&list)));
  SPOIL_EACH(tn_graph_draw(NEEDED(context), NEEDED(graph), NEEDED(&x), 1,
                           NEEDED(scratch_path("plan.dot"))));
  tn_graph_release(graph);
}

Test(arguments, null_for_a_question_about_a_graph) {
  tn_graph *graph = negation();
  tn_graph *pieces = NULL;
  const tn_view *view = tn_tensor_describe(x);
  EACH_OF_QUERY(tn_graph_list_nodes(NEEDED(graph), NEEDED(&list)));
  EACH_OF_QUERY(
      tn_graph_explain_pieces(NEEDED(context), NEEDED(graph), NEEDED(&x), 1, NEEDED(&list)));
  EACH_OF_QUERY(tn_graph_plan(NEEDED(context), NEEDED(graph), NEEDED(&x), 1, NEEDED(&list)));
  EACH_OF_QUERY(tn_graph_infer(NEEDED(context), NEEDED(graph), NEEDED(&view), 1, EITHER(1, -1),
                               NEEDED(&list)));
  EACH_OF_QUERY(tn_graph_advise(NEEDED(context), NEEDED(graph), NEEDED(&view), 1, EITHER(1, -1),
                                NEEDED(&list)));
  SPOIL_EACH(tn_graph_from_decomposition(NEEDED(context), NEEDED("Neg"),
                                         NEEDED((tn_tensor *[]){NEEDED(x)}), 1, NO_ATTRS, 1,
                                         NEEDED(&pieces)));
  cr_assert(tn_graph_input_value(NULL, 0) == TN_NO_VALUE &&
            tn_graph_output_value(graph, 1) == TN_NO_VALUE);
  cr_assert(!tn_graph_constant(NULL, 0) && !tn_graph_constant(graph, -1) &&
            !tn_graph_constant(graph, 99));
  tn_graph_release(pieces);
  tn_graph_release(graph);
}

Test(arguments, null_for_a_branch) {
  tn_graph *graph = new_graph();
  tn_graph *body = negation();
  const tn_value_id in = add_input(graph, "x");
  tn_value_id out = 0;
  SPOIL_EACH(tn_graph_add_control(NEEDED(graph),
                                  NEEDED(&(tn_control){.size = sizeof(tn_control),
                                                       .kind = EITHER(TN_CONTROL_IF, 9),
                                                       .body = NEEDED(body),
                                                       .else_body = NEEDED(body),
                                                       .capture_count = EITHER(1, 3)}),
                                  NULL, NEEDED((tn_value_id[]){in, EITHER(in, 99)}), 2,
                                  NEEDED(&out), 1));
  tn_graph_release(body);
  tn_graph_release(graph);
}

Test(arguments, null_for_a_selection) {
  tn_graph *graph = negation();
  tn_graph *selection = NULL;
  SPOIL_EACH(
      tn_graph_select(NEEDED(graph), NEEDED(&(uint32_t){EITHER(0, 1)}), 1, NEEDED(&selection)));
  tn_graph_release(selection);
  tn_graph_release(graph);
}

Test(arguments, null_for_variables) {
  tn_graph *graph = negation();
  tn_variables *set = NULL;
  tn_tensor *none = NULL;
  tn_tensor *got = NULL;
  SPOIL_EACH(tn_graph_tie(NEEDED(graph), EITHER(0, 1), EITHER(0, 1)));
  cr_assert(tn_graph_tied_output(graph, 0) == 0 && tn_graph_tied_output(NULL, 0) == -1);
  SPOIL_EACH(tn_variables_create(NEEDED(context), NEEDED(graph), NEEDED(&set)));
  SPOIL_EACH(tn_variables_set(NEEDED(context), NEEDED(set), EITHER(0, 1), NEEDED(x)));
  SPOIL_EACH(tn_variables_run(NEEDED(context), NEEDED(set), NEEDED(&none), EITHER(1, 0),
                              NEEDED(&none), EITHER(1, 0)));
  SPOIL_EACH(tn_variables_get(NEEDED(context), NEEDED(set), EITHER(0, 1), NEEDED(&got)));
  assert_floats(got, -1, -2);
  tn_graph_release(graph);
  tn_variables_release(set);
  tn_variables_release(NULL);
}

static const tn_manifest *empty_entry(const tn_host *host) {
  (void)host;
  static const tn_manifest manifest = {.size = sizeof manifest, .name = "empty"};
  return &manifest;
}

static void ignore(const tn_tracker_event *event) {
  (void)event;
}

Test(arguments, null_for_a_change_of_plugins) {
  const int descriptor = open(FIXTURE("other"), O_RDONLY);
  tn_watch *watch = NULL;
  SPOIL_EACH(tn_plugin_load(NEEDED(runtime), NEEDED(FIXTURE("hot_1"))));
  SPOIL_EACH(
      tn_plugin_load_descriptor(NEEDED(runtime), EITHER(descriptor, -1), NEEDED("other.so")));
  SPOIL_EACH(
      tn_plugin_replace_descriptor(NEEDED(runtime), EITHER(descriptor, -1), NEEDED("other.so")));
  SPOIL_EACH(tn_plugin_load_static(NEEDED(runtime), NEEDED(empty_entry)));
  SPOIL_EACH(tn_plugin_replace(NEEDED(runtime), NEEDED(FIXTURE("hot_2"))));
  SPOIL_EACH(tn_plugin_rollback(NEEDED(runtime), NEEDED("hot")));
  SPOIL_EACH(tn_plugin_isolate(NEEDED(runtime), NEEDED(FIXTURE("hot_2"))));
  SPOIL_EACH(tn_plugin_unload(NEEDED(runtime), NEEDED("hot")));
  SPOIL_EACH(tn_watch_create(NEEDED(runtime), NEEDED(scratch_folder()), EITHER(0, 1 << 30), NULL,
                             NULL, NEEDED(&watch)));
  SPOIL_EACH(tn_watch_poll(NEEDED(watch), 0));
  assert_invalid(tn_watch_poll(watch, -2));
  tn_watch_release(watch);
  (void)close(descriptor);
}

Test(arguments, null_for_trials) {
  const tn_trial_policy policy = {.size = sizeof policy};
  const tn_trial_policy unknown = {.size = sizeof unknown, .flags = 1 << 30};
  tn_watch *watch = NULL;
  uint64_t id = 0;
  SPOIL_EACH(tn_trial_start(NEEDED(runtime), NEEDED(FIXTURE("hot_1")), EITHER(&policy, &unknown),
                            NEEDED(&id)));
  EACH_OF_QUERY(tn_list_trials(NEEDED(runtime), id, NEEDED(&list)));
  assert_invalid(tn_trial_wait(NULL, id, 0));
  assert_invalid(tn_trial_wait(runtime, id, -2));
  assert_invalid(tn_trial_promote(NULL, id));
  SPOIL_EACH(tn_trial_end(NEEDED(runtime), id));
  SPOIL_EACH(tn_watch_create_with_trials(NEEDED(runtime), NEEDED(scratch_folder()),
                                         EITHER(0, 1 << 30), EITHER(&policy, &unknown), NULL, NULL,
                                         NEEDED(&watch)));
  tn_watch_release(watch);
}

Test(arguments, null_for_a_registration) {
  uint64_t id = 0;
  SPOIL_EACH(tn_register_op(
      NEEDED(runtime),
      NEEDED(&(tn_op_def)TN_OP(.name = NEEDED("test.Op"), .input_count = 1,
                               .inputs = NEEDED((tn_port[]){TN_PORT(.name = NEEDED("X"))}))),
      NULL, NULL));
  SPOIL_EACH(tn_register_kernel(
      NEEDED(runtime),
      NEEDED(&(tn_kernel_def)TN_KERNEL(.op = NEEDED("Neg"), .backend = NEEDED("toy"),
                                       .run = NEEDED(fill_with_data))),
      NULL, NULL));
  SPOIL_EACH(tn_register_hook(
      NEEDED(runtime),
      NEEDED(&(tn_tracker_hook){.size = sizeof(tn_tracker_hook), .notify = NEEDED(ignore)}), NULL,
      &id));
  SPOIL_EACH(tn_unregister(NEEDED(runtime), id));
}

Test(arguments, what_returns_no_status_takes_null_and_any_index) {
  tn_runtime_release(NULL);
  tn_context_release(NULL);
  tn_tensor_retain(NULL);
  tn_tensor_release(NULL);
  tn_prepared_release(NULL);
  tn_graph_release(NULL);
  tn_watch_release(NULL);
  tn_list_release(NULL);
  assert_ok(tn_export_release(NULL, NULL));
  cr_assert_null(tn_tensor_describe(NULL));
  cr_assert_eq(tn_watch_descriptor(NULL), -1);
  cr_assert_eq(tn_list_count(NULL) + tn_graph_input_count(NULL) + tn_graph_output_count(NULL), 0);
  cr_assert(!tn_list_at(NULL, 0) && !tn_graph_input(NULL, 0) && !tn_graph_output(NULL, 0));
  tn_graph *graph = negation();
  cr_assert(!tn_graph_input(graph, 1) && !tn_graph_output(graph, UINT32_MAX));
  tn_graph_release(graph);
  assert_ok(tn_list_backends(runtime, &list));
  cr_assert(!tn_list_at(list, tn_list_count(list)) && !tn_list_at(list, SIZE_MAX));
  tn_list_release(list);
  cr_assert_eq(tn_dtype_from_name(NULL), 0);
  cr_assert_str_eq(tn_dtype_name(UINT32_MAX), "unknown");
  cr_assert_str_eq(tn_status_name(-1), "unknown");
  const char *volatile no_format = NULL;
  cr_assert_eq(tn_set_error(TN_CONFLICT, no_format, 0), TN_CONFLICT);
  cr_assert_str_eq(tn_last_error(), "conflict");
  cr_assert_str_eq(tn_version(), TENON_VERSION);
  cr_assert_eq(tn_abi_minor(), TN_ABI_MINOR);
}

// What another runtime made.
static struct {
  tn_runtime *runtime;
  tn_context *context;
  tn_tensor *x;
  const tn_op *neg;
  tn_prepared *prepared;
  tn_graph *graph;
} other;

// Both have the same history, so that nothing but the runtime tells their objects apart.
static void start_two(void) {
  start();
  assert_ok(tn_prepared_create(context, neg, &x, 1, NO_ATTRS, 1, &other.prepared));
  other.graph = negation();
  other.runtime = runtime;
  other.context = context;
  other.x = x;
  other.neg = neg;
  start();
}

static void stop_two(void) {
  tn_graph_release(other.graph);
  tn_prepared_release(other.prepared);
  tn_context_release(other.context);
  tn_runtime_release(other.runtime);
  stop_clean();
}

TestSuite(two_runtimes, .init = start_two, .fini = stop_two);

#define OUR_X ((tn_tensor *[]){EITHER(x, other.x)})

Test(two_runtimes, no_call_or_run_takes_the_others_objects_cold_or_warm) {
  tn_tensor *y = filled(2, 0);
  tn_graph *graph = negation();
  for (int round = 0; round < 4; round++) {
    tn_prepared *prepared = NULL;
    assert_ok(tn_context_set_backend(context, round < 2 ? "reference" : "toy"));
    SPOIL_EACH(tn_call_by_name(context, "Neg", OUR_X, 1, NO_ATTRS,
                               (tn_tensor *[]){EITHER(y, other.x)}, 1));
    SPOIL_EACH(tn_call_by_name(context, "Identity", OUR_X, 1, NO_ATTRS,
                               (tn_tensor *[]){EITHER(y, other.x)}, 1));
    SPOIL_EACH(tn_call_by_handle(context, EITHER(neg, other.neg), OUR_X, 1, NO_ATTRS, &y, 1));
    SPOIL_EACH(
        tn_prepared_create(context, EITHER(neg, other.neg), OUR_X, 1, NO_ATTRS, 1, &prepared));
    SPOIL_EACH(tn_prepared_run(context, EITHER(prepared, other.prepared), OUR_X,
                               (tn_tensor *[]){EITHER(y, other.x)}));
    SPOIL_EACH(tn_graph_run(context, EITHER(graph, other.graph), OUR_X, 1,
                            (tn_tensor *[]){EITHER(y, other.x)}, 1));
    tn_prepared_release(prepared);
  }
  EACH_OF_QUERY(tn_call_explain(context, "Neg", OUR_X, 1, NO_ATTRS, 1, &list));
  EACH_OF_QUERY(tn_graph_explain(context, EITHER(graph, other.graph), OUR_X, 1, &list));
  SPOIL_EACH(
      tn_graph_draw(context, EITHER(graph, other.graph), OUR_X, 1, scratch_path("plan.dot")));
  tn_graph_release(graph);
  assert_floats(other.x, 1, 2);
}

Test(two_runtimes, nothing_else_takes_the_others_tensors) {
  tn_tensor *view = NULL;
  tn_export *exported = NULL;
  struct DLManagedTensor *plain = NULL;
  struct DLManagedTensorVersioned *versioned = NULL;
  tn_graph *graph = new_graph();
  tn_value_id value = 0;
  SPOIL_EACH(tn_tensor_view(context, EITHER(x, other.x), 0, NULL, NULL, 0, &view));
  SPOIL_EACH(tn_tensor_export(context, EITHER(x, other.x), NULL, TN_ACCESS_READ, &exported));
  SPOIL_EACH(tn_tensor_to_dlpack(context, EITHER(x, other.x), &plain));
  SPOIL_EACH(tn_tensor_to_dlpack_versioned(context, EITHER(x, other.x), &versioned));
  assert_ok(tn_export_release(exported, NULL));
  plain->deleter(plain);
  versioned->deleter(versioned);
  SPOIL_EACH(tn_tensor_prefetch(context, EITHER(x, other.x), "toy"));
  SPOIL_EACH(tn_tensors_to_host(context, EITHER(&x, &other.x), 1));
  SPOIL_EACH(tn_graph_add_constant(graph, EITHER(x, other.x), &value));
  SPOIL_EACH(tn_graph_add_input(
      graph, &(tn_graph_port){.size = sizeof(tn_graph_port), .preset = EITHER(x, other.x)},
      &value));
  SPOIL_EACH(tn_scope_keep(context, EITHER(view, other.x)));
  cr_assert_eq(state_of(other.x).flags, 0);
  tn_tensor_release(view);
  tn_graph_release(graph);
}

Test(two_runtimes, the_others_id_removes_nothing) {
  const tn_tracker_hook hook = {.size = sizeof hook, .notify = ignore};
  uint64_t ours = 0;
  uint64_t theirs[8];
  assert_ok(tn_register_hook(runtime, &hook, NULL, &ours));
  for (size_t i = 0; i < TN_COUNT(theirs); i++) {
    assert_ok(tn_register_hook(other.runtime, &hook, NULL, &theirs[i]));
    assert_fails(tn_unregister(runtime, theirs[i]), TN_NOT_FOUND, "that id");
  }
  assert_ok(tn_unregister(runtime, ours));
}
