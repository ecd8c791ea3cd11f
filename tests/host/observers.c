// Observers, profiles, and devices' timestamps.
#include "host/helpers.h"

#include <pthread.h>

TestSuite(observers, .fini = stop_clean);
TestSuite(profiles, .fini = stop_clean);

enum { ALL = TN_OBSERVE_CALL | TN_OBSERVE_RUN | TN_OBSERVE_STEP | TN_OBSERVE_PREPARE };

static char heard[1024];

static void hear(const char *text) {
  (void)snprintf(heard + strlen(heard), sizeof heard - strlen(heard), "%s", text);
}

// "call Neg(step Neg())"
static void note_begin(tn_observation *observation) {
  static const char *const kinds[] = {[TN_OBSERVE_CALL] = "call ",
                                      [TN_OBSERVE_RUN] = "run",
                                      [TN_OBSERVE_STEP] = "step ",
                                      [TN_OBSERVE_PREPARE] = "prepare "};
  hear(kinds[observation->kind]);
  hear(observation->op);
  hear(*observation->part_of ? " of " : "");
  hear(observation->part_of);
  hear(observation->flags & TN_STEP_FOLDED ? " folded(" : "(");
}

static void note_end(const tn_observation *observation) {
  hear(observation->status == TN_OK ? ")" : "failed)");
}

static uint64_t observe(uint32_t kinds, void (*begin)(tn_observation *),
                        void (*end)(const tn_observation *)) {
  uint64_t id = 0;
  assert_ok(tn_register_observer(
      runtime, &(tn_observer){sizeof(tn_observer), kinds, begin, end, NULL}, NULL, &id));
  return id;
}

static void start(void) {
  start_observed(STRINGS(BUNDLED("reference")), NULL);
}

Test(observers, a_warm_call_is_heard_from_registration_to_removal, .init = start) {
  tn_tensor *x = filled(2, 1);
  (void)call_op("Neg", TENSORS(x), NO_ATTRS);
  (void)call_op("Neg", TENSORS(x), NO_ATTRS);
  const uint64_t id = observe(ALL, note_begin, note_end);
  (void)call_op("Neg", TENSORS(x), NO_ATTRS);
  (void)call_op("Abs", TENSORS(x), NO_ATTRS);
  (void)call_op("Transpose", TENSORS(x), NO_ATTRS);
  assert_ok(tn_unregister(runtime, id));
  (void)call_op("Neg", TENSORS(x), NO_ATTRS);
  cr_assert_str_eq(heard, "call Neg(step Neg())prepare Abs()call Abs(step Abs())call Transpose()");
}

Test(observers, a_run_has_its_steps_within_it_and_folding_before_it, .init = start) {
  tn_graph *graph = new_graph();
  const tn_value_id constant = add_node(graph, "Exp", IDS(add_constant(graph, filled(2, 0))));
  add_output(graph, add_node(graph, "Add", IDS(add_input(graph, "x"), constant)));
  (void)observe(ALL & ~TN_OBSERVE_PREPARE, note_begin, note_end);
  (void)run_graph(graph, TENSORS(filled(2, 1)));
  cr_assert_str_eq(heard, "step Exp folded()run(step Add())");
  tn_graph_release(graph);
}

Test(observers, pieces_name_the_op_that_they_are_part_of) {
  start_on_toy(NULL);
  tn_graph *graph = new_graph();
  const tn_value_id x = add_input(graph, "x");
  add_output(graph, add_node(graph, "Sum", IDS(x, x, x)));
  (void)observe(TN_OBSERVE_STEP, note_begin, note_end);
  (void)run_graph(graph, TENSORS(filled(2, 1)));
  cr_assert_str_eq(heard, "step Add of Sum()step Add of Sum()");
  heard[0] = '\0';
  (void)call_op("Sum", TENSORS(filled(2, 1), filled(2, 1), filled(2, 1)), NO_ATTRS);
  cr_assert_str_eq(heard, "step Add of Sum()step Add of Sum()");
  tn_graph_release(graph);
}

// Runs the step again, as the graph that it is, on the same context.
static void repeat_step(tn_observation *step) {
  tn_graph *graph = NULL;
  tn_tensor *again = NULL;
  assert_ok(tn_observation_graph(step, &graph));
  assert_ok(tn_graph_run(step->context, graph, step->inputs, step->input_count, &again, 1));
  tn_graph_release(graph);
  step->state = again;
  note_begin(step);
}

static void compare_with_repeat(const tn_observation *step) {
  cr_assert_eq(first_float(step->outputs[0]), first_float(step->state));
  cr_assert_eq(step->values[0], tn_graph_output_value(step->graph, 0) - 1 + step->node);
}

Test(observers, a_step_can_be_run_again_and_that_is_not_observed, .init = start) {
  tn_graph *graph = new_graph();
  const tn_value_id x = add_input(graph, "x");
  const tn_value_id y =
      add_node_with(graph, "LeakyRelu", IDS(x), ATTRS(TN_FLOAT_ATTR("alpha", 0.5)));
  add_output(graph, add_node(graph, "Sub", IDS(y, x)));
  (void)observe(TN_OBSERVE_STEP, repeat_step, compare_with_repeat);
  assert_floats(run_graph(graph, TENSORS(filled(1, -4))), 2);
  cr_assert_str_eq(heard, "step LeakyRelu(step Sub(");
  tn_graph_release(graph);
}

static void spoil_the_message(const tn_observation *observation) {
  assert_contains(tn_last_error(), "index");
  cr_assert_null(observation->outputs);
  (void)tn_set_error(TN_FAILED, "the observer's own");
}

Test(observers, a_failure_keeps_its_message, .init = start) {
  (void)observe(TN_OBSERVE_STEP, NULL, spoil_the_message);
  (void)observe(TN_OBSERVE_STEP, NULL, spoil_the_message);
  assert_fails(tn_call_by_name(context, "Gather", TENSORS(filled(2, 1), scalar(5)), NO_ATTRS,
                               &(tn_tensor *){NULL}, 1),
               TN_INVALID_ARGUMENT, "index");
}

static atomic_int begun, ended, released;
static atomic_bool is_over;

static void count_begin(tn_observation *observation) {
  observation->state = &begun;
  begun++;
}

static void count_end(const tn_observation *observation) {
  ended += observation->state == &begun;
}

static void count_release(void *data) {
  (void)data;
  released++;
}

static void *keep_calling(void *x) {
  tn_context *own = NULL;
  assert_ok(tn_context_create(runtime, &own));
  while (!is_over) {
    tn_tensor *y = NULL;
    assert_ok(tn_call_by_name(own, "Neg", TENSORS(x), NO_ATTRS, &y, 1));
    tn_tensor_release(y);
  }
  tn_context_release(own);
  return NULL;
}

Test(observers, each_beginning_has_its_end_while_they_come_and_go, .init = start) {
  pthread_t caller;
  cr_assert_eq(pthread_create(&caller, NULL, keep_calling, filled(2, 1)), 0);
  for (int round = 1; round <= 50; round++) {
    uint64_t id = 0;
    const int before = begun;
    assert_ok(tn_register_observer(
        runtime, &(tn_observer){sizeof(tn_observer), ALL, count_begin, count_end, NULL},
        count_release, &id));
    assert_ok(tn_profile_start(runtime));
    WAIT_UNTIL(begun > before);
    assert_ok(tn_profile_stop(runtime, NULL));
    assert_ok(tn_unregister(runtime, id));
    cr_assert_eq(begun, ended);
    WAIT_UNTIL(released == round);
  }
  is_over = true;
  pthread_join(caller, NULL);
}

Test(observers, one_needs_known_kinds, .init = start) {
  assert_fails(
      tn_register_observer(runtime, &(tn_observer){.size = sizeof(tn_observer)}, NULL, NULL),
      TN_INVALID_ARGUMENT, "kinds");
  assert_fails(tn_register_observer(runtime,
                                    &(tn_observer){.size = sizeof(tn_observer), .kinds = 1 << 9},
                                    NULL, NULL),
               TN_INVALID_ARGUMENT, "kinds");
}

static tn_profile_entry entry_for(const tn_list *list, uint32_t kind, const char *op) {
  for (size_t i = 0; i < tn_list_count(list); i++) {
    const tn_profile_entry *entry = tn_list_at(list, i);
    if (entry->kind == kind && strcmp(entry->op, op) == 0) {
      return *entry;
    }
  }
  cr_assert_fail("the profile has no %s of the kind %u", op, kind);
  return (tn_profile_entry){0};
}

// Each command takes the device at least this long, so only a wrong account can show less.
enum { DELAY_NS = 20000000 };

static tn_list *profile_relu_and_sin(int runs) {
  tn_graph *graph = new_graph();
  add_output(graph,
             add_node(graph, "Sin", IDS(add_node(graph, "Relu", IDS(add_input(graph, "x"))))));
  tn_list *list = NULL;
  assert_ok(tn_profile_start(runtime));
  for (int i = 0; i < runs; i++) {
    (void)run_graph(graph, TENSORS(filled(4, 1)));
  }
  assert_ok(tn_profile_stop(runtime, &list));
  tn_graph_release(graph);
  return list;
}

Test(profiles, queued_work_is_charged_to_its_own_node_by_the_devices_clock) {
  start_on_toy(STRINGS("toy.delay_us=20000"));
  tn_list *list = profile_relu_and_sin(3);
  const tn_profile_entry relu = entry_for(list, TN_WORK_KERNEL, "Relu");
  cr_assert(relu.has_timestamps);
  cr_assert_eq(relu.count, 3);
  cr_assert_geq(relu.ns, 3UL * DELAY_NS);
  cr_assert_geq(entry_for(list, TN_WORK_UPLOAD, "Relu").ns, 3UL * DELAY_NS);
  cr_assert_eq(entry_for(list, TN_WORK_DOWNLOAD, "Sin").bytes, 48);
  cr_assert_eq(entry_for(list, TN_WORK_KERNEL, "Sin").flags, TN_STEP_FALLBACK);
  cr_assert_eq(tn_list_count(list), 4);
  tn_list_release(list);
}

Test(profiles, a_device_without_timestamps_is_waited_for) {
  start_observed(STRINGS(BUNDLED("reference"), FIXTURE("clockless_toy")),
                 STRINGS("toy.delay_us=20000"));
  assert_ok(tn_context_set_backend(context, "toy"));
  tn_list *list = profile_relu_and_sin(1);
  const tn_profile_entry relu = entry_for(list, TN_WORK_KERNEL, "Relu");
  cr_assert_not(relu.has_timestamps);
  cr_assert_geq(relu.ns, DELAY_NS);
  tn_list_release(list);
}

Test(profiles, work_that_is_still_queued_is_awaited_and_outlives_its_plugin) {
  start_on_toy(STRINGS("toy.delay_us=20000"));
  tn_list *list = NULL;
  assert_ok(tn_trace_start(runtime));
  assert_ok(tn_profile_start(runtime));
  assert_fails(tn_profile_start(runtime), TN_WRONG_STATE, "already");
  (void)call_op("Relu", TENSORS(filled(4, 1)), NO_ATTRS);
  assert_ok(tn_profile_stop(runtime, &list));
  cr_assert_geq(entry_for(list, TN_WORK_KERNEL, "Relu").ns, DELAY_NS);
  tn_list_release(list);
  assert_fails(tn_profile_stop(runtime, &list), TN_WRONG_STATE, "no profile");

  (void)call_op("Add", TENSORS(filled(4, 1), filled(4, 1)), NO_ATTRS);
  assert_ok(tn_plugin_unload(runtime, "toy"));
  cr_assert_eq(plugin_in(TN_PLUGIN_STATE_RETIRING, "toy").size, 0);
  assert_ok(tn_trace_stop(runtime, scratch_path("trace.json")));
  const char *trace = read_file(scratch_path("trace.json"));
  assert_contains(trace, "\"cat\":\"device\",\"name\":\"Add\"");
  assert_contains(trace, "\"name\":\"thread_name\",\"args\":{\"name\":\"toy:0\"");
}

Test(profiles, a_long_one_does_not_grow) {
  start_on_toy(NULL);
  tn_tensor *x = filled(4, 1);
  tn_tensor *y = filled(4, 1);
  long settled = 0;
  assert_ok(tn_profile_start(runtime));
  for (int i = 0; i < 2000; i++) {
    settled = i == 200 ? live_allocations : settled;
    assert_ok(tn_call_by_name(context, "Relu", &x, 1, NO_ATTRS, &y, 1));
    assert_ok(tn_context_wait(context));
  }
  cr_assert_lt(live_allocations, settled + 100);
}
