// Cancelling calls and runs, deadlines, and interrupts.
#include "host/helpers.h"

#include <pthread.h>

static tn_cancellation *cancellation;
static tn_graph *graph;
static atomic_int runs;

static void start(void) {
  start_observed(STRINGS(BUNDLED("reference")), STRINGS("cpu.threads=2"));
}

static void finish(void) {
  tn_cancellation_release(cancellation);
  tn_graph_release(graph);
  stop_clean();
}

TestSuite(cancelling, .init = start, .fini = finish);

static void govern(uint64_t timeout_ns) {
  assert_ok(tn_cancellation_create(runtime, NULL, timeout_ns, &cancellation));
  assert_ok(tn_context_set_cancellation(context, cancellation));
}

static void override_abs(tn_status (*run)(const tn_call *call)) {
  const tn_kernel_def kernel = TN_KERNEL(.op = "Abs", .backend = "reference", .run = run);
  assert_ok(tn_register_kernel(runtime, &kernel, NULL, NULL));
}

static tn_status call_abs(void) {
  return tn_call_by_name(context, "Abs", TENSORS(filled(4, 1)), NO_ATTRS, TENSORS(NULL));
}

static void assert_context_works(void) {
  assert_ok(tn_context_set_cancellation(context, NULL));
  assert_ok(tn_context_set_interrupt(context, NULL, NULL));
  assert_floats(call_op("Neg", TENSORS(filled(1, 1)), NO_ATTRS), -1);
}

static void spin_share(void *data, uint32_t worker) {
  (void)worker;
  runs++;
  while (!tn_is_cancelled(data)) {
    (void)usleep(100);
  }
}

// It claims success, though it has written nothing.
static tn_status spin(const tn_call *call) {
  call->host->parallel_for(call->host, 2, spin_share, (void *)call);
  return TN_OK;
}

static void *cancel_once_it_runs(void *data) {
  while (runs == 0) {
    (void)usleep(100);
  }
  tn_cancellation_cancel(cancellation);
  return data;
}

Test(cancelling, another_thread_stops_a_kernel_that_asks) {
  pthread_t thread;
  override_abs(spin);
  govern(TN_NO_TIMEOUT);
  cr_assert_eq(pthread_create(&thread, NULL, cancel_once_it_runs, NULL), 0);
  assert_fails(call_abs(), TN_CANCELLED, "it was cancelled");
  cr_assert(pthread_join(thread, NULL) == 0 && counters().tensors == 1);
  assert_context_works();
}

Test(cancelling, a_deadline_stops_it_too) {
  override_abs(spin);
  govern(20000000);
  assert_fails(call_abs(), TN_TIMED_OUT, "its deadline has passed");
  assert_context_works();
}

Test(cancelling, a_warm_call_that_begins_too_late_does_not_run) {
  tn_tensor *x = filled(1, 1);
  tn_tensor *y = call_op("Neg", &x, 1, NO_ATTRS);
  assert_ok(tn_tensor_write(y, VALUES(7), sizeof(float)));
  govern(TN_NO_TIMEOUT);
  tn_cancellation_cancel(cancellation);
  assert_fails(tn_call_by_name(context, "Neg", &x, 1, NO_ATTRS, &y, 1), TN_CANCELLED, "cancelled");
  assert_floats(y, 7);
}

Test(cancelling, a_child_ends_with_its_parent) {
  tn_cancellation *parent = NULL;
  assert_ok(tn_cancellation_create(runtime, NULL, TN_NO_TIMEOUT, &parent));
  assert_ok(tn_cancellation_create(runtime, parent, TN_NO_TIMEOUT, &cancellation));
  assert_ok(tn_context_set_cancellation(context, cancellation));
  assert_ok(call_abs());
  tn_cancellation_cancel(parent);
  tn_cancellation_release(parent);
  assert_fails(call_abs(), TN_CANCELLED, "cancelled");
}

static tn_status cancel_in_third_run(const tn_call *call) {
  memset(call->outputs[0]->data, 0, tn_view_bytes(call->outputs[0]));
  if (++runs == 3) {
    tn_cancellation_cancel(cancellation);
  }
  return TN_OK;
}

Test(cancelling, a_run_stops_between_two_steps_and_leaves_nothing) {
  override_abs(cancel_in_third_run);
  graph = new_graph();
  tn_value_id value = add_input(graph, "x");
  for (int i = 0; i < 10; i++) {
    value = add_node(graph, "Abs", IDS(value));
  }
  add_output(graph, value);
  tn_tensor *x = filled(1 << 16, 1);
  tn_tensor *y = NULL;
  govern(TN_NO_TIMEOUT);
  assert_fails(tn_graph_run(context, graph, &x, 1, &y, 1), TN_CANCELLED, "node 3");
  cr_assert(runs == 3 && !y && counters().tensors == 1);
  assert_context_works();
  cr_assert_eq(first_float(run_graph(graph, &x, 1)), 0);
}

static int32_t interrupt_at_once(void *asked) {
  ++*(int *)asked;
  return 1;
}

Test(cancelling, an_interrupt_ends_one_call_of_a_bundled_kernel) {
  int asked = 0;
  tn_tensor *matrix = floats(SHAPE(300, 300), NULL);
  tn_tensor *inputs[] = {matrix, matrix};
  (void)call_op("MatMul", inputs, 2, NO_ATTRS);
  assert_ok(tn_context_set_interrupt(context, interrupt_at_once, &asked));
  assert_fails(tn_call_by_name(context, "MatMul", inputs, 2, NO_ATTRS, TENSORS(NULL)), TN_CANCELLED,
               "MatMul");
  cr_assert_eq(asked, 1);
  assert_context_works();
  (void)call_op("MatMul", inputs, 2, NO_ATTRS);
}

Test(cancelling, a_deadline_ends_the_wait_for_a_producer) {
  static float value[1];
  int ends[2];
  tn_tensor *x = NULL;
  cr_assert_eq(pipe(ends), 0);
  const tn_memory memory = {
      .size = sizeof memory, .kind = "host", .handle = value, .bytes = sizeof value};
  const tn_native ready = {.size = sizeof ready, .kind = "fd", .handle = (void *)(intptr_t)ends[0]};
  const tn_import source = {
      .size = sizeof source, .memory = &memory, .dtype = TN_FLOAT32, .ready = &ready};
  assert_ok(tn_tensor_import(context, &source, &x));
  govern(50000000);
  assert_fails(tn_call_by_name(context, "Neg", &x, 1, NO_ATTRS, TENSORS(NULL)), TN_TIMED_OUT,
               "deadline");
  cr_assert_eq(write(ends[1], "", 1), 1);
  assert_context_works();
  assert_floats(call_op("Abs", &x, 1, NO_ATTRS), 0);
}
