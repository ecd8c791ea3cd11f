// Other plugins' kernels on the GPU: the example's, and those of a backend that extends it. The
// driver ends the process if one lacks a barrier, or outlives what it uses.
#include "gpu.h"

#include <pthread.h>
#include <stdio.h>

TestSuite(native, .fini = stop_gpu);

// The backend `doubler`, whose Neg multiplies by four, in two launches through scratch memory.
typedef struct doubler {
  ze_module_handle_t module;
  ze_kernel_handle_t twice;
} doubler;

static uint64_t largest_offset;

static tn_status start_doubler(tn_backend_start_call *start) {
  static doubler state;
  static uint32_t spirv[1 << 12];
  FILE *file = fopen(TWICE, "rb");
  cr_assert_not_null(file);
  const ze_module_desc_t module = {.stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
                                   .inputSize = fread(spirv, 1, sizeof spirv, file),
                                   .pInputModule = (const uint8_t *)spirv};
  (void)fclose(file);
  const ze_kernel_desc_t kernel = {.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = "twice"};
  ZE(zeModuleCreate(start->host->get_parent_native(start, TN_ZE_CONTEXT),
                    start->host->get_parent_native(start, TN_ZE_DEVICE), &module, &state.module,
                    NULL));
  ZE(zeKernelCreate(state.module, &kernel, &state.twice));
  ZE(zeKernelSetGroupSize(state.twice, 1, 1, 1));
  start->backend_state = &state;
  return TN_OK;
}

static void stop_doubler(const tn_backend_call *call) {
  const doubler *state = call->backend_state;
  ZE(zeKernelDestroy(state->twice));
  ZE(zeModuleDestroy(state->module));
}

static tn_status queue_twice(const tn_call *call, const tn_view *from, const tn_view *to) {
  const doubler *state = call->backend_state;
  for (uint32_t i = 0; i < 2; i++) {
    tn_memory memory = {.size = sizeof memory};
    TN_TRY(call->host->get_native_memory(call, i == 0 ? from : to, &memory));
    const char *address = (char *)memory.handle + memory.offset;
    ZE(zeKernelSetArgumentValue(state->twice, i, sizeof address, &address));
    largest_offset = memory.offset > largest_offset ? memory.offset : largest_offset;
  }
  tn_native list = {.size = sizeof list};
  TN_TRY(call->host->get_native_queue(call, &list));
  cr_assert_str_eq(list.kind, TN_ZE_COMMAND_LIST);
  const ze_group_count_t groups = {(uint32_t)call->outputs[0]->count, 1, 1};
  ZE(zeCommandListAppendLaunchKernel(list.handle, state->twice, &groups, NULL, 0, NULL));
  return TN_OK;
}

static tn_status ask_for_scratch(tn_call *call) {
  call->scratch_size = tn_view_bytes(call->inputs[0]);
  return TN_OK;
}

static tn_status quadruple(const tn_call *call) {
  TN_TRY(queue_twice(call, call->inputs[0], NULL));
  return queue_twice(call, NULL, call->outputs[0]);
}

static const tn_manifest *doubler_entry(const tn_host *host) {
  static const tn_backend_def backends[] = {TN_BACKEND(.name = "doubler", .extends = "level_zero",
                                                       .start = start_doubler,
                                                       .stop = stop_doubler)};
  static const tn_kernel_def kernels[] = {
      TN_KERNEL(.op = "Neg", .backend = "doubler", .prepare = ask_for_scratch, .run = quadruple)};
  static const tn_manifest manifest =
      TN_PART(.name = "doubler", TN_BACKENDS(backends), TN_KERNELS(kernels));
  (void)host;
  return &manifest;
}

static void use_doubler(const char *backend) {
  assert_ok(tn_plugin_load_static(runtime, doubler_entry));
  use_gpu(backend);
}

static tn_value_id add_node(tn_graph *graph, const char *op, tn_value_id a, tn_value_id b) {
  tn_value_id result = TN_NO_VALUE;
  assert_ok(tn_graph_add_node(graph, op, NULL, (tn_value_id[]){a, b}, b == TN_NO_VALUE ? 1 : 2,
                              NO_ATTRS, &result, 1));
  return result;
}

// `turns` times, x becomes op(x + x) + (x + x).
static tn_graph *new_graph(const char *op, int turns) {
  const tn_graph_port x = {.size = sizeof x, .name = "x", .rank = TN_ANY_RANK};
  const tn_graph_port y = {.size = sizeof y, .name = "y", .rank = TN_ANY_RANK};
  tn_graph *graph = NULL;
  tn_value_id value = TN_NO_VALUE;
  assert_ok(tn_graph_create(runtime, &graph));
  assert_ok(tn_graph_add_input(graph, &x, &value));
  for (int turn = 0; turn < turns; turn++) {
    const tn_value_id sum = add_node(graph, "Add", value, value);
    value = add_node(graph, "Add", add_node(graph, op, sum, TN_NO_VALUE), sum);
  }
  assert_ok(tn_graph_add_output(graph, &y, value));
  return graph;
}

Test(native, an_extenders_kernel_finds_its_values_in_the_arena_and_moves_no_data) {
  start_with(PLUGINS, NULL);
  use_doubler("doubler:1");
  tn_graph *graph = new_graph("Neg", 2);
  tn_tensor *y = NULL;
  assert_ok(tn_graph_run(context, graph, TENSORS(floats(SHAPE(2), VALUES(1, -2))), &y, 1));
  assert_floats(y, 100, -200);
  cr_assert(largest_offset > 0);
  cr_assert(COUNTED.uploads == 1 && COUNTED.downloads == 1 && COUNTED.waits == 1);
  tn_graph_release(graph);
}

Test(native, commands_stay_in_order_across_the_lists_of_a_long_run) {
  start_with(PLUGINS, NULL);
  use_doubler("doubler");
  tn_tensor *x = floats(SHAPE(1), VALUES(0x1p-100F));
  for (int i = 0; i < 100; i++) {
    x = call_op("Neg", &x, 1, NO_ATTRS);
  }
  assert_floats(x, 0x1p100F);
}

// The application writes the memory before each call and reads it afterwards, with no event.
static void run_on_the_applications(const char *kind) {
  application app = app_open(0);
  const bool immediate = strcmp(kind, TN_ZE_IMMEDIATE_LIST) == 0;
  const tn_native stream = {
      .size = sizeof stream, .kind = kind, .handle = immediate ? (void *)app.list : app.queue};
  float *shared = app_allocate(&app, ZE_MEMORY_TYPE_SHARED, 8);
  start_with(PLUGINS, NULL);
  assert_ok(tn_backend_set_native(runtime, "level_zero", TN_ZE_CONTEXT, app.context));
  assert_ok(tn_backend_set_native(runtime, "level_zero", TN_ZE_DEVICE, app.device));
  use_doubler("doubler");
  assert_ok(tn_context_bind_stream(context, "doubler", &stream));
  tn_tensor *halves[2] = {0};
  for (uint64_t i = 0; i < 2; i++) {
    const tn_memory memory = {sizeof memory, .kind = TN_ZE_SHARED_POINTER, .handle = shared,
                              .bytes = 8, .offset = 4 * i};
    const tn_import source = {.size = sizeof source,
                              .backend = "level_zero",
                              .memory = &memory,
                              .dtype = TN_FLOAT32,
                              .rank = 1,
                              .shape = (int64_t[]){1}};
    assert_ok(tn_tensor_import(context, &source, &halves[i]));
  }
  float value = 1;
  for (int round = 0; round < 3; round++) {
    if (immediate) {
      ZE(zeCommandListAppendMemoryCopy(app.list, shared, &value, 4, NULL, 0, NULL));
      assert_ok(tn_call_by_name(context, "Neg", halves, 1, NO_ATTRS, halves + 1, 1));
      app_copy(&app, &value, shared + 1, 4);
    } else {
      shared[0] = value;
      assert_ok(tn_call_by_name(context, "Neg", halves, 1, NO_ATTRS, halves + 1, 1));
      ZE(zeCommandQueueSynchronize(app.queue, UINT64_MAX));
      value = shared[1];
    }
  }
  cr_assert_eq(value, 64);
  stop();
  ZE(zeMemFree(app.context, shared));
  app_close(&app);
}

Test(native, a_kernel_keeps_its_place_on_the_applications_immediate_list) {
  run_on_the_applications(TN_ZE_IMMEDIATE_LIST);
}

Test(native, a_kernel_keeps_its_place_on_the_applications_queue) {
  run_on_the_applications(TN_ZE_COMMAND_QUEUE);
}

static void unload_with_work_queued(const char *plugin) {
  start_gpu();
  assert_ok(tn_plugin_load(runtime, EXAMPLE));
  tn_tensor *y = call_op("Softmax", TENSORS(floats(SHAPE(2), VALUES(3, 3))), NO_ATTRS);
  cr_assert(COUNTED.waits == 0 && gpu_stats("level_zero").modules_from_cache == 0 &&
            gpu_stats("level_zero").modules_compiled == 0);
  assert_ok(tn_plugin_unload(runtime, plugin));
  assert_floats(y, 0.5F, 0.5F);
}

Test(native, the_examples_module_outlives_its_work_when_it_is_unloaded) {
  unload_with_work_queued("my_softmax");
}

Test(native, the_examples_module_goes_before_the_backends_context) {
  unload_with_work_queued("level_zero");
}

enum { THREADS = 4, RUNS = 40 };

typedef struct runner {
  pthread_t thread;
  tn_graph *graph;
  float value;
} runner;

// Each has values of its own, so that a launch with another's arguments gives a wrong result.
static void *run_graph_often(void *data) {
  const runner *self = data;
  tn_context *own = NULL;
  assert_ok(tn_context_create(runtime, &own));
  assert_ok(tn_context_set_backend(own, "level_zero"));
  for (int run = 0; run < RUNS; run++) {
    const float values[] = {self->value, self->value * (float)(run % 2)};
    const float share = run % 2 ? 0.5F : 1;
    tn_tensor *x = NULL;
    tn_tensor *y = NULL;
    assert_ok(tn_scope_begin(own));
    assert_ok(tn_tensor_create(own, TN_FLOAT32, SHAPE(2), values, &x));
    assert_ok(tn_graph_run(own, self->graph, &x, 1, &y, 1));
    assert_floats(y, 2 * values[0] + share, 2 * values[1] + 1 - share);
    assert_ok(tn_scope_end(own));
  }
  tn_context_release(own);
  return NULL;
}

Test(native, threads_share_the_examples_kernel) {
  start_gpu();
  assert_ok(tn_plugin_load(runtime, EXAMPLE));
  tn_graph *graph = new_graph("Softmax", 1);
  // PoCL's compiler replaces its thread's signal stack, and AddressSanitizer cannot end such a one.
  run_graph_often(&(runner){.graph = graph, .value = 1000});
  runner runners[THREADS];
  for (int i = 0; i < THREADS; i++) {
    runners[i] = (runner){.graph = graph, .value = 100.0F * (float)(i + 1)};
    cr_assert_eq(pthread_create(&runners[i].thread, NULL, run_graph_often, &runners[i]), 0);
  }
  for (int i = 0; i < THREADS; i++) {
    pthread_join(runners[i].thread, NULL);
  }
  tn_graph_release(graph);
}
