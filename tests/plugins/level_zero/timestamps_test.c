// Profiles by the device's clock. The driver simulates time here, so every figure is exact, and
// none depends on how fast the test runs.
#include "gpu.h"

#include <pthread.h>
#include <stdlib.h>
#include <tenon/observe.h>

#define SECOND UINT64_C(1000000000)

static void simulate_time(void) {
  driver()->kernel_ns = SECOND;
}

TestSuite(timestamps, .init = simulate_time, .fini = stop_gpu, .timeout = 120);

static tn_tensor *queue_op(const char *op, uint64_t seconds, tn_tensor *x) {
  driver()->kernel_ns = seconds * SECOND;
  return call_op(op, &x, 1, NO_ATTRS);
}

static tn_profile_entry kernel_entry(const tn_list *list, const char *op) {
  for (size_t i = 0; i < tn_list_count(list); i++) {
    const tn_profile_entry *entry = tn_list_at(list, i);
    if (entry->kind == TN_WORK_KERNEL && strcmp(entry->op, op) == 0) {
      return *entry;
    }
  }
  cr_assert_fail("the profile has no %s", op);
  return (tn_profile_entry){0};
}

// Each call's two readings are rounded to whole nanoseconds.
static void assert_charged(const tn_list *list, const char *op, uint64_t seconds) {
  const tn_profile_entry entry = kernel_entry(list, op);
  cr_assert(entry.has_timestamps, "%s has no timestamps", op);
  cr_assert_leq(llabs((long long)(entry.ns - seconds * SECOND)), (long long)entry.count,
                "%s took %llu ns", op, (unsigned long long)entry.ns);
}

static void assert_each_is_charged_its_own(void) {
  tn_list *list = NULL;
  assert_ok(tn_profile_start(runtime));
  tn_tensor *x = floats(SHAPE(2), VALUES(1, -2));
  tn_tensor *y = queue_op("Relu", 7, queue_op("Abs", 5, queue_op("Neg", 3, x)));
  cr_assert_eq(COUNTED.waits, 0);
  assert_floats(y, 1, 2);
  assert_ok(tn_profile_stop(runtime, &list));
  assert_charged(list, "Neg", 3);
  assert_charged(list, "Abs", 5);
  assert_charged(list, "Relu", 7);
  tn_list_release(list);
}

Test(timestamps, queued_calls_are_charged_their_own_time_with_no_wait) {
  start_gpu();
  assert_each_is_charged_its_own();
}

Test(timestamps, the_counter_may_wrap_around_within_a_kernel) {
  driver()->clock_bits = 32;
  driver()->clock_start = UINT32_MAX - driver()->clock_hz;
  start_gpu();
  assert_each_is_charged_its_own();
}

Test(timestamps, all_64_bits_may_be_valid) {
  driver()->clock_bits = 64;
  driver()->clock_start = UINT64_MAX - driver()->clock_hz;
  start_gpu();
  assert_each_is_charged_its_own();
}

Test(timestamps, an_old_driver_gives_the_resolution_in_nanoseconds) {
  driver()->old_timer = 1;
  driver()->clock_hz = 12500000;
  start_gpu();
  assert_each_is_charged_its_own();
}

Test(timestamps, they_work_on_the_applications_immediate_list) {
  application app = app_open(0);
  start_with(PLUGINS, NULL);
  assert_ok(tn_backend_set_native(runtime, "level_zero", TN_ZE_CONTEXT, app.context));
  assert_ok(tn_backend_set_native(runtime, "level_zero", TN_ZE_DEVICE, app.device));
  use_gpu("level_zero");
  const tn_native list = {.size = sizeof list, .kind = TN_ZE_IMMEDIATE_LIST, .handle = app.list};
  assert_ok(tn_context_bind_stream(context, "level_zero", &list));
  assert_each_is_charged_its_own();
  stop();
  app_close(&app);
}

static tn_graph *chain_of(int nodes) {
  tn_graph_port port = {.size = sizeof port, .name = "x", .rank = TN_ANY_RANK};
  tn_graph *graph = NULL;
  tn_value_id value = TN_NO_VALUE;
  assert_ok(tn_graph_create(runtime, &graph));
  assert_ok(tn_graph_add_input(graph, &port, &value));
  for (int i = 0; i < nodes; i++) {
    const tn_value_id input = value;
    assert_ok(tn_graph_add_node(graph, "Elu", NULL, &input, 1, NO_ATTRS, &value, 1));
  }
  port.name = "y";
  assert_ok(tn_graph_add_output(graph, &port, value));
  return graph;
}

Test(timestamps, the_pauses_between_the_batches_of_a_long_graph_are_charged_to_no_node) {
  enum { NODES = 150 };
  start_gpu();
  tn_graph *graph = chain_of(NODES);
  tn_tensor *y = NULL;
  tn_list *list = NULL;
  assert_ok(tn_profile_start(runtime));
  assert_ok(tn_graph_run(context, graph, TENSORS(floats(SHAPE(1), VALUES(0))), &y, 1));
  assert_ok(tn_profile_stop(runtime, &list));
  int kernels = 0;
  for (size_t i = 0; i < tn_list_count(list); i++) {
    const tn_profile_entry *entry = tn_list_at(list, i);
    const uint64_t wanted = entry->kind == TN_WORK_KERNEL ? SECOND : 0;
    cr_assert(entry->has_timestamps);
    cr_assert_leq(llabs((long long)(entry->ns - wanted)), 1, "node %d", entry->node);
    kernels += entry->kind == TN_WORK_KERNEL;
  }
  cr_assert_eq(kernels, NODES);
  tn_list_release(list);
  tn_graph_release(graph);
}

static void *read_value(void *tensor) {
  float value = 0;
  assert_ok(tn_tensor_read(tensor, &value, sizeof value));
  return NULL;
}

Test(timestamps, several_threads_may_wait_for_the_same_readings) {
  enum { ROUNDS = 20, THREADS = 3 };
  start_gpu();
  tn_list *list = NULL;
  assert_ok(tn_profile_start(runtime));
  for (int round = 0; round < ROUNDS; round++) {
    tn_tensor *y = queue_op("Neg", 1, floats(SHAPE(1), VALUES(1)));
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
      cr_assert_eq(pthread_create(&threads[i], NULL, read_value, y), 0);
    }
    assert_ok(tn_context_wait(context));
    for (int i = 0; i < THREADS; i++) {
      pthread_join(threads[i], NULL);
    }
  }
  assert_ok(tn_profile_stop(runtime, &list));
  assert_charged(list, "Neg", ROUNDS);
  tn_list_release(list);
}

Test(timestamps, none_is_taken_unless_something_records) {
  start_gpu();
  assert_floats(queue_op("Neg", 1, floats(SHAPE(1), VALUES(1))), -1);
  cr_assert_eq(COUNTED.timestamps, 0);
}

Test(timestamps, a_device_with_no_clock_is_waited_for_instead) {
  driver()->clock_hz = 0;
  start_gpu();
  tn_list *list = NULL;
  assert_ok(tn_profile_start(runtime));
  tn_tensor *y = queue_op("Neg", 1, floats(SHAPE(1), VALUES(1)));
  cr_assert_gt(COUNTED.waits, 0);
  assert_floats(y, -1);
  assert_ok(tn_profile_stop(runtime, &list));
  cr_assert_not(kernel_entry(list, "Neg").has_timestamps);
  cr_assert_eq(COUNTED.timestamps, 0);
  tn_list_release(list);
}

Test(timestamps, those_of_a_lost_device_do_not_count) {
  start_gpu();
  tn_list *list = NULL;
  driver()->lose_at = 1;
  assert_ok(tn_profile_start(runtime));
  (void)queue_op("Neg", 1, floats(SHAPE(1), VALUES(1)));
  assert_fails(tn_context_wait(context), TN_DEVICE_LOST, "lost");
  assert_ok(tn_profile_stop(runtime, &list));
  cr_assert_not(kernel_entry(list, "Neg").has_timestamps);
  tn_list_release(list);
}

static tn_status negate_one(float *out_value) {
  tn_tensor *y = NULL;
  TN_TRY(tn_call_by_name(context, "Neg", TENSORS(floats(SHAPE(1), VALUES(1))), NO_ATTRS, &y, 1));
  return tn_tensor_read(y, out_value, sizeof *out_value);
}

Test(timestamps, every_request_of_a_profiled_call_may_run_out_of_memory) {
  bool reached = true;
  for (uint64_t request = 1; reached; request++) {
    start_gpu();
    assert_ok(tn_profile_start(runtime));
    float value = 0;
    driver()->fail_at = request;
    const tn_status status = negate_one(&value);
    reached = driver()->fail_at == 0;
    driver()->fail_at = 0;
    if (status != TN_OK) {
      assert_fails(status, TN_OUT_OF_MEMORY, "memory");
      (void)tn_context_wait(context);
      assert_ok(negate_one(&value));
    }
    cr_assert_eq(value, -1, "with request %d failing", (int)request);
    assert_ok(tn_profile_stop(runtime, NULL));
    stop_gpu();
  }
}
