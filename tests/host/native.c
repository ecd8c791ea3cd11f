// Another plugin's kernels on the toy device: those that queue their work, and those that take the
// device for a CPU.
#include "host/helpers.h"

TestSuite(native, .fini = stop_clean);

#define MISPLACED "written for host memory, but its tensors are on toy:0; register it on a CPU"

static void add_kernel(tn_kernel_def kernel) {
  kernel.size = sizeof kernel;
  kernel.priority = TN_OVERRIDE_PRIORITY;
  assert_ok(tn_register_kernel(runtime, &kernel, NULL, NULL));
}

static tn_status try_op(const char *op, tn_tensor *x) {
  tn_tensor *y = NULL;
  return tn_call_by_name(context, op, &x, 1, NO_ATTRS, &y, 1);
}

struct job {
  const toy_table *driver;
  tn_memory from, to;
  int64_t count, step;
  float factor;
};

static const char *scale(toy_device *device, void *arguments) {
  const struct job *job = arguments;
  const float *x = (float *)job->driver->address(device, job->from.handle, job->from.offset,
                                                 job->from.bytes - job->from.offset);
  float *y = (float *)job->driver->address(device, job->to.handle, job->to.offset,
                                           job->to.bytes - job->to.offset);
  if (!x || !y) {
    return "the memory is gone, or is smaller than it was said to be";
  }
  for (int64_t i = 0; i < job->count; i++) {
    y[i] = job->factor * x[i * job->step];
  }
  return NULL;
}

static uint64_t largest_offset;
static uint32_t last_layout;

// For vectors. A null view is the scratch memory.
static tn_status queue_scale(const tn_call *call, const toy_table *driver, const tn_view *from,
                             const tn_view *to, float factor) {
  struct job job = {.driver = driver,
                    .from.size = sizeof(tn_memory),
                    .to.size = sizeof(tn_memory),
                    .count = call->outputs[0]->count,
                    .step = from ? from->strides[0] : 1,
                    .factor = factor};
  tn_native queue = {.size = sizeof queue};
  TN_TRY(call->host->get_native_memory(call, from, &job.from));
  TN_TRY(call->host->get_native_memory(call, to, &job.to));
  TN_TRY(call->host->get_native_queue(call, &queue));
  cr_assert_str_eq(job.from.kind, "toy_memory");
  cr_assert_str_eq(queue.kind, "toy_queue");
  cr_assert(job.to.bytes >= job.to.offset + (uint64_t)job.count * sizeof(float));
  largest_offset = job.from.offset > largest_offset ? job.from.offset : largest_offset;
  last_layout = job.from.layout;
  return driver->launch(queue.handle, scale, &job, sizeof job) == TOY_OK ? TN_OK : TN_FAILED;
}

static tn_status negate(const tn_call *call) {
  const toy_table *driver = call->host->get_native(call, TOY_TABLE);
  return queue_scale(call, driver, call->inputs[0], call->outputs[0], -1);
}

static tn_status ask_for_scratch(tn_call *call) {
  call->scratch_size = tn_view_bytes(call->inputs[0]);
  return TN_OK;
}

static tn_graph *chain_of_negations(void) {
  tn_graph *graph = new_graph();
  const tn_value_id x = add_input(graph, "x");
  const tn_value_id twice = add_node(graph, "Add", IDS(x, x));
  const tn_value_id square = add_node(graph, "Mul", IDS(twice, twice));
  const tn_value_id a = add_node(graph, "Neg", IDS(twice));
  const tn_value_id b = add_node(graph, "Neg", IDS(square));
  add_output(graph, add_node(graph, "Add", IDS(a, b)));
  return graph;
}

Test(native, a_kernel_runs_in_its_place_among_the_devices_own) {
  start_on_toy(STRINGS("toy.delay_us=2000"));
  add_kernel((tn_kernel_def){.op = "Neg", .backend = "toy", .run = negate});
  tn_tensor *x = floats(SHAPE(2), VALUES(1, -2));
  tn_tensor *y = call_op("Neg", TENSORS(call_op("Add", TENSORS(x, x), NO_ATTRS)), NO_ATTRS);
  assert_floats(call_op("Relu", &y, 1, NO_ATTRS), 0, 4);
  cr_assert(space("toy:0").transfers_in == 1 && space("toy:0").transfers_out == 1);
}

Test(native, its_inputs_outlive_their_release_and_its_result_is_waited_for) {
  start_on_toy(STRINGS("toy.delay_us=20000"));
  add_kernel((tn_kernel_def){.op = "Neg", .backend = "toy", .run = negate});
  tn_tensor *y = filled(2, 0);
  assert_ok(tn_scope_begin(context));
  assert_ok(tn_call_by_name(context, "Neg", TENSORS(filled(2, 3)), NO_ATTRS, &y, 1));
  assert_ok(tn_scope_end(context));
  assert_floats(y, -3, -3);
}

Test(native, values_are_found_at_their_offsets_in_a_plans_arena) {
  start_on_toy(NULL);
  add_kernel((tn_kernel_def){.op = "Neg", .backend = "toy", .run = negate});
  tn_graph *graph = chain_of_negations();
  assert_floats(run_graph(graph, TENSORS(floats(SHAPE(2), VALUES(1, 2)))), -6, -20);
  cr_assert(largest_offset > 0 && counters().fallbacks == 0);
  tn_graph_release(graph);
}

Test(native, a_strided_view_starts_at_its_first_element) {
  start_on_toy(NULL);
  add_kernel(
      (tn_kernel_def){.op = "Neg", .backend = "toy", .run = negate, .flags = TN_KERNEL_STRIDED});
  tn_tensor *view = NULL;
  assert_ok(tn_tensor_view(context, floats(SHAPE(4), VALUES(1, 2, 3, 4)), SHAPE(2), (int64_t[]){-2},
                           3, &view));
  assert_floats(call_op("Neg", &view, 1, NO_ATTRS), -4, -2);
  cr_assert(largest_offset == 12 && last_layout == TN_LAYOUT_PITCHED);
}

static tn_status start_extender(tn_backend_start_call *start) {
  const tn_host *host = start->host;
  cr_assert_eq(host->get_parent_native(start, "toy_device"), start->parent_state);
  cr_assert(!host->get_parent_native(start, "other") && !host->get_parent_native(start, NULL));
  cr_assert(!host->get_parent_table(start, TOY_TABLE, 3) &&
            !host->get_parent_table(start, NULL, 1));
  cr_assert(!host->get_parent_native(NULL, "toy_device") &&
            !host->get_parent_table(NULL, TOY_TABLE, 1));
  start->backend_state = (void *)host->get_parent_table(start, TOY_TABLE, 2);
  return start->backend_state ? TN_OK : TN_UNAVAILABLE;
}

static tn_status negate_through_scratch(const tn_call *call) {
  TN_TRY(queue_scale(call, call->backend_state, call->inputs[0], NULL, 2));
  return queue_scale(call, call->backend_state, NULL, call->outputs[0], -0.5F);
}

Test(native, an_extender_gets_its_parents_objects_and_queues_through_scratch_memory) {
  static const tn_backend_def backends[] = {
      TN_BACKEND(.name = "between", .extends = "toy"),
      TN_BACKEND(.name = "tuned", .extends = "between", .start = start_extender)};
  static const tn_kernel_def kernels[] = {TN_KERNEL(.op = "Neg", .backend = "tuned",
                                                    .prepare = ask_for_scratch,
                                                    .run = negate_through_scratch)};
  start_on_toy(NULL);
  assert_ok(LOAD_INLINE("tuned", TN_BACKENDS(backends), TN_KERNELS(kernels)));
  assert_ok(tn_context_set_backend(context, "tuned:1"));
  assert_ok(tn_context_set_fallback(context, 0));
  tn_graph *graph = chain_of_negations();
  assert_floats(run_graph(graph, TENSORS(floats(SHAPE(2), VALUES(1, 2)))), -6, -20);
  cr_assert(space("toy:1").transfers_in == 1 && space("toy:1").transfers_out == 1);
  tn_graph_release(graph);
}

static tn_status start_orphan(tn_backend_start_call *start) {
  cr_assert(!start->host->get_parent_native(start, "toy_device") &&
            !start->host->get_parent_table(start, TOY_TABLE, 1));
  return TN_OK;
}

Test(native, a_backend_that_extends_nothing_has_no_parents_objects) {
  static const tn_backend_def backends[] = {TN_BACKEND(.name = "alone", .start = start_orphan)};
  start_on_toy(NULL);
  assert_ok(LOAD_INLINE("alone", TN_BACKENDS(backends)));
  assert_ok(tn_backend_start(runtime, "alone"));
}

static int refusals;

static tn_status expect_no_native_objects(const tn_call *call) {
  tn_memory memory = {.size = sizeof memory};
  tn_native queue = {.size = sizeof queue};
  const tn_view *x = tn_input(call, 0);
  assert_fails(call->host->get_native_memory(call, x, &memory), TN_WRONG_STATE, "only the run");
  assert_fails(call->host->get_native_queue(call, &queue), TN_WRONG_STATE, "only the run");
  cr_assert_null(call->host->report_host_access(call, x));
  refusals++;
  return TN_OK;
}

static tn_status prepare_too_early(tn_call *call) {
  return expect_no_native_objects(call);
}

static void destroy_too_late(const tn_call *call) {
  (void)expect_no_native_objects(call);
}

Test(native, only_a_run_on_a_device_has_memory_and_a_queue) {
  start_on_toy(NULL);
  add_kernel((tn_kernel_def){.op = "Neg",
                             .backend = "toy",
                             .prepare = prepare_too_early,
                             .run = negate,
                             .destroy = destroy_too_late});
  add_kernel((tn_kernel_def){.op = "Neg", .backend = "reference", .run = expect_no_native_objects});
  assert_ok(try_op("Neg", filled(2, 1)));
  assert_ok(tn_context_set_backend(context, "reference"));
  assert_ok(try_op("Neg", filled(2, 1)));
  stop_clean();
  cr_assert_eq(refusals, 3);
}

static tn_status pass_bad_arguments(const tn_call *call) {
  const tn_host *host = call->host;
  tn_memory memory = {.size = sizeof memory};
  tn_native queue = {.size = sizeof queue};
  const tn_view *x = call->inputs[0];
  cr_assert_eq(host->get_native_memory(NULL, x, &memory), TN_INVALID_ARGUMENT);
  cr_assert_eq(host->get_native_memory(call, x, NULL), TN_INVALID_ARGUMENT);
  cr_assert_eq(host->get_native_memory(call, x, &(tn_memory){0}), TN_INVALID_ARGUMENT);
  cr_assert_eq(host->get_native_queue(NULL, &queue), TN_INVALID_ARGUMENT);
  cr_assert_eq(host->get_native_queue(call, NULL), TN_INVALID_ARGUMENT);
  cr_assert_eq(host->get_native_queue(call, &(tn_native){0}), TN_INVALID_ARGUMENT);
  cr_assert(!host->report_host_access(NULL, x) && !host->report_host_access(call, NULL));
  // It asked for no scratch memory, and Tile's repeats are read on the host.
  assert_fails(host->get_native_memory(call, NULL, &memory), TN_INVALID_ARGUMENT, "not on toy:0");
  assert_fails(host->get_native_memory(call, call->inputs[1], &memory), TN_INVALID_ARGUMENT,
               "not on toy:0");
  cr_assert_eq(*tn_in(call, 1, int64_t), 1);
  return negate(call);
}

Test(native, bad_arguments_are_refused_and_do_not_spoil_the_run) {
  start_on_toy(NULL);
  add_kernel((tn_kernel_def){.op = "Tile", .backend = "toy", .run = pass_bad_arguments});
  tn_tensor *repeats = tensor_of(TN_INT64, SHAPE(1), (int64_t[]){1});
  assert_floats(call_op("Tile", TENSORS(filled(2, 1), repeats), NO_ATTRS), -1, -1);
}

static tn_status allocate(const tn_backend_call *call, uint64_t bytes, void **out_handle) {
  *out_handle = call->host->allocate(call->host, bytes);
  return *out_handle ? TN_OK : tn_out_of_memory(call);
}

static void free_memory(const tn_backend_call *call, void *handle, uint64_t bytes) {
  (void)bytes;
  tn_free(call->host, handle);
}

static tn_status upload(const tn_backend_call *call, void *handle, uint64_t offset,
                        const void *source, uint64_t bytes) {
  (void)call;
  memcpy((char *)handle + offset, source, bytes);
  return TN_OK;
}

static tn_status download(const tn_backend_call *call, void *target, void *handle, uint64_t offset,
                          uint64_t bytes) {
  return upload(call, target, 0, (char *)handle + offset, bytes);
}

static tn_status lose_queue(const tn_backend_call *call, tn_native *native) {
  (void)native;
  return tn_fail(call, TN_FAILED, "the queue has jammed");
}

static tn_status ask_for_memory(const tn_call *call) {
  return call->host->get_native_memory(call, call->inputs[0],
                                       &(tn_memory){.size = sizeof(tn_memory)});
}

static tn_status ask_for_queue(const tn_call *call) {
  return call->host->get_native_queue(call, &(tn_native){.size = sizeof(tn_native)});
}

static void start_on_closed_device(size_t size) {
  static tn_device_def device = {.allocate = allocate,
                                 .free = free_memory,
                                 .upload = upload,
                                 .download = download,
                                 .export_queue = lose_queue};
  static const tn_backend_def backends[] = {TN_BACKEND(.name = "closed", .device = &device)};
  device.size = (uint32_t)size;
  start_on_toy(NULL);
  assert_ok(LOAD_INLINE("closed", TN_BACKENDS(backends)));
  assert_ok(tn_context_set_backend(context, "closed"));
  add_kernel((tn_kernel_def){.op = "Neg", .backend = "closed", .run = ask_for_memory});
  add_kernel((tn_kernel_def){.op = "Abs", .backend = "closed", .run = ask_for_queue});
}

Test(native, a_device_of_the_first_abi_is_named_with_what_it_lacks) {
  start_on_closed_device(offsetof(tn_device_def, export_queue));
  assert_fails(try_op("Neg", filled(2, 1)), TN_UNSUPPORTED,
               "closed:0 does not share its memory: it has no export_memory");
  assert_fails(try_op("Abs", filled(2, 1)), TN_UNSUPPORTED,
               "closed:0 does not share its queues: it has no export_queue");
}

Test(native, a_devices_own_refusal_reaches_the_caller) {
  start_on_closed_device(sizeof(tn_device_def));
  assert_fails(try_op("Abs", filled(2, 1)), TN_FAILED, "the queue has jammed");
}

// The README's.
static tn_status relu(const tn_call *call) {
  const float *x = tn_in(call, 0, float);
  float *y = tn_out(call, 0, float);
  for (int64_t i = 0; i < call->outputs[0]->count; i++) {
    y[i] = x[i] < 0 ? 0 : x[i];
  }
  return TN_OK;
}

Test(native, a_host_kernel_on_a_device_fails_with_the_cure_and_harms_nothing) {
  start_on_toy(NULL);
  add_kernel((tn_kernel_def){.op = "Relu", .backend = "toy", .run = relu});
  tn_tensor *x = filled(2, 1);
  tn_tensor *y = filled(2, 7);
  for (int round = 0; round < 2; round++) {
    assert_fails(tn_call_by_name(context, "Relu", &x, 1, NO_ATTRS, &y, 1), TN_BAD_PLUGIN,
                 MISPLACED);
  }
  assert_floats(call_op("Add", TENSORS(x, y), NO_ATTRS), 8, 8);
}

Test(native, a_host_kernel_on_a_device_fails_a_graph_and_names_its_node) {
  start_on_toy(NULL);
  add_kernel((tn_kernel_def){.op = "Neg", .backend = "toy", .run = relu});
  tn_graph *graph = chain_of_negations();
  tn_tensor *y = NULL;
  assert_fails(tn_graph_run(context, graph, TENSORS(filled(2, 1)), &y, 1), TN_BAD_PLUGIN,
               MISPLACED);
  assert_contains(tn_last_error(), "Neg");
  tn_graph_release(graph);
}

static void copy_through_scratch(void *data, int64_t begin, int64_t end, uint32_t worker) {
  const tn_call *call = data;
  const float *x = tn_in(call, 0, float);
  float *y = tn_out(call, 0, float);
  float *scratch = call->scratch;
  (void)worker;
  for (int64_t i = begin; i < end; i++) {
    scratch[i] = x[i * call->inputs[0]->strides[0]];
    y[i] = scratch[i];
  }
}

static tn_status copy_on_threads(const tn_call *call) {
  tn_parallel_for(call, call->outputs[0]->count, 1, copy_through_scratch, (void *)call);
  return TN_OK;
}

Test(native, a_host_kernel_is_caught_with_threads_scratch_memory_and_negative_strides) {
  enum { COUNT = 1 << 14 };
  start_on_toy(NULL);
  assert_ok(tn_context_set_threads(context, 4));
  add_kernel((tn_kernel_def){.op = "Neg",
                             .backend = "toy",
                             .flags = TN_KERNEL_STRIDED,
                             .prepare = ask_for_scratch,
                             .run = copy_on_threads});
  tn_tensor *view = NULL;
  assert_ok(
      tn_tensor_view(context, filled(COUNT, 1), SHAPE(COUNT), (int64_t[]){-1}, COUNT - 1, &view));
  for (int round = 0; round < 50; round++) {
    assert_fails(try_op("Neg", view), TN_BAD_PLUGIN, MISPLACED);
  }
}

static tn_status peek_and_then_queue(const tn_call *call) {
  const float first = *tn_in(call, 0, float);
  return queue_scale(call, call->host->get_native(call, TOY_TABLE), NULL, call->outputs[0], first);
}

Test(native, a_kernel_that_has_read_the_device_from_the_host_can_queue_nothing) {
  start_on_toy(NULL);
  add_kernel((tn_kernel_def){
      .op = "Neg", .backend = "toy", .prepare = ask_for_scratch, .run = peek_and_then_queue});
  assert_fails(try_op("Neg", filled(2, 1)), TN_BAD_PLUGIN, MISPLACED);
  assert_ok(tn_context_wait(context));
}
