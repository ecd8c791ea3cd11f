// An isolated plugin's worker crashes, hangs or is killed, and the application goes on.
#include "worker/moody.h"
#include "worker/workers.h"

#include <signal.h>
#include <sys/wait.h>

static void start(void) {
  start_observed(STRINGS(BUNDLED("reference")), NULL);
  assert_ok(tn_plugin_isolate(runtime, FIXTURE("moody")));
  assert_ok(tn_context_set_backend(context, "moody"));
}

TestSuite(recovery, .init = start, .fini = stop_clean);

static pid_t worker(void) {
  return plugin_in(TN_PLUGIN_STATE_LOADED, "moody").worker;
}

static tn_status negate(float value) {
  tn_tensor *y = NULL;
  TN_TRY(tn_call_by_name(context, "Neg", TENSORS(filled(1, value)), NO_ATTRS, &y, 1));
  assert_floats(y, -value);
  return TN_OK;
}

// -(|x| + weights), whose weights are too large to travel in a message, and whose Abs is
// registered late.
static tn_graph *model(void) {
  float weights[LOAD_LENGTH];
  for (int i = 0; i < LOAD_LENGTH; i++) {
    weights[i] = (float)i;
  }
  tn_graph *graph = new_graph();
  const tn_value_id size = add_node(graph, "Abs", IDS(add_input(graph, "x")));
  const tn_value_id w = add_constant(graph, floats(SHAPE(LOAD_LENGTH), weights));
  add_output(graph, add_node(graph, "Neg", IDS(add_node(graph, "Add", IDS(size, w)))));
  return graph;
}

static float expected(float x, int64_t index) {
  return -((x < 0 ? -x : x) + (float)index);
}

Test(recovery, a_crash_fails_its_call_with_the_plugin_the_op_and_the_signal) {
  assert_fails(negate(MOOD_CRASH), TN_WORKER_LOST,
               "the worker of 'moody' crashed with SIGSEGV (Segmentation fault) in Neg");
  cr_assert_eq(times_logged("the worker of 'moody' crashed with SIGSEGV"), 1);
  assert_ok(negate(2));
  assert_fails(negate(MOOD_EXIT), TN_WORKER_LOST, "exited with status 7 in Neg");
  assert_ok(negate(2));
  cr_assert_eq(counters().worker_restarts, 2);
}

Test(recovery, in_a_region_the_very_op_is_named_and_plans_and_constants_come_back) {
  tn_graph *graph = model();
  tn_tensor *y = NULL;
  assert_ok(tn_context_set_fallback(context, false));
  cr_assert_eq(first_float(run_graph(graph, TENSORS(filled(LOAD_LENGTH, -2)))), -2);
  const uint64_t plans = counters().plans;
  assert_fails(tn_graph_run(context, graph, TENSORS(filled(LOAD_LENGTH, MOOD_CRASH)), &y, 1),
               TN_WORKER_LOST, "(Segmentation fault) in Neg");
  float *values = NULL;
  y = run_graph(graph, TENSORS(filled(LOAD_LENGTH, -3)));
  assert_ok(tn_tensor_map(y, TN_ACCESS_READ, (void **)&values));
  cr_assert_eq(values[LOAD_LENGTH - 1], expected(-3, LOAD_LENGTH - 1));
  cr_assert_eq(counters().plans, plans);
  tn_graph_release(graph);
}

Test(recovery, a_supplied_output_is_untouched_by_a_crash) {
  tn_tensor *y = filled(1, 5);
  assert_fails(tn_call_by_name(context, "Neg", TENSORS(filled(1, MOOD_CRASH)), NO_ATTRS, &y, 1),
               TN_WORKER_LOST, "");
  assert_floats(y, 5);
}

Test(recovery, a_hang_ends_at_the_deadline) {
  assert_ok(negate(1));
  const pid_t first = worker();
  assert_ok(tn_flag_set(runtime, "loader.worker_timeout_ms", "500"));
  assert_fails(negate(MOOD_HANG), TN_WORKER_LOST,
               "hung for 500 ms, and was ended by SIGKILL in Neg");
  cr_assert(is_gone(first));
  assert_ok(tn_flag_set(runtime, "loader.worker_timeout_ms", "30000"));
  assert_ok(negate(1));
}

Test(recovery, a_kill_between_calls_fails_none) {
  assert_ok(negate(1));
  const pid_t first = worker();
  cr_assert_gt(first, 0);
  cr_assert_eq(kill(first, SIGKILL), 0);
  WAIT_UNTIL(is_gone(first));
  assert_ok(negate(1));
  cr_assert_eq(times_logged("was ended by SIGKILL"), 1);
}

static double seconds(void) {
  struct timespec now;
  (void)clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

TestSuite(giving_up, .init = start, .fini = stop); // it logs an error

Test(giving_up, restarts_back_off_and_then_stop_until_it_is_replaced) {
  assert_ok(tn_flag_set(runtime, "loader.worker_restarts", "5"));
  const double start = seconds();
  for (int i = 0; i <= 5; i++) {
    assert_fails(negate(MOOD_CRASH), TN_WORKER_LOST, "SIGSEGV");
  }
  cr_assert_geq(seconds() - start, 0.01 + 0.02 + 0.04 + 0.08);
  assert_fails(negate(1), TN_WORKER_LOST, "has ended 6 times in a row, and is not started again");
  cr_assert_eq(worker(), 0);
  cr_assert_eq(times_logged("no other is started"), 1);
  logged[0] = '\0';
  assert_floats(call_op("Neg", TENSORS(filled(2, 1)), NO_ATTRS), -1, -1); // a new call passes it by
  assert_ok(tn_plugin_replace(runtime, FIXTURE("moody")));
  assert_ok(negate(1));
  cr_assert_neq(worker(), 0);
}

Test(recovery, an_application_that_ignores_its_children_still_gets_an_error) {
  (void)signal(SIGCHLD, SIG_IGN);
  assert_fails(negate(MOOD_CRASH), TN_WORKER_LOST, "the worker of 'moody' ended");
  assert_ok(negate(1));
}

static void kill_and_await_successor(const struct load *load) {
  pid_t victim = 0;
  WAIT_UNTIL((victim = worker()) != 0);
  cr_assert_eq(kill(victim, SIGKILL), 0);
  WAIT_UNTIL(worker() != victim && worker() != 0);
  const long answers = load->right;
  WAIT_UNTIL(load->right > answers + LOAD_THREADS || load->failed != 0);
}

Test(recovery, two_hundred_kills_under_load_give_no_wrong_answer_and_leak_nothing) {
  enum { KILLS = 200, WARM = 20, SLACK_KIB = 1024 };
  struct load load = {.graph = model(),
                      .backend = "moody",
                      .expected = expected,
                      .excuse = "the worker of 'moody' was ended by SIGKILL"};
  size_t resident = 0;
  long allocated = 0;
  const size_t descriptors = count_descriptors(getpid());
  load_start(&load);
  for (int i = 0; i < KILLS; i++) {
    resident = i == WARM ? resident_kib(getpid()) : resident;
    allocated = i == WARM ? live_allocations : allocated;
    kill_and_await_successor(&load);
  }
  const size_t growth = resident_kib(getpid());
  cr_assert_leq(live_allocations, allocated + 16L * LOAD_THREADS); // those of calls in flight
  load_stop(&load);
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) // they hold freed memory back
  cr_assert_leq(growth, resident + SLACK_KIB);
#endif
  (void)growth;
  cr_assert_eq(counters().worker_restarts, KILLS);
  cr_assert_eq(count_children(getpid(), &(pid_t){0}), 1);
  cr_assert_leq(count_descriptors(getpid()), descriptors + 2UL * LOAD_THREADS);
  cr_assert_leq(count_lines_with("/proc/self/maps", "tenon-worker"), 2UL * LOAD_THREADS);
  tn_graph_release(load.graph);
}
