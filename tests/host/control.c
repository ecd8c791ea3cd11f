// Branches, loops and scans.
#include "host/graph_suite.h"

#include <pthread.h>

TestSuite(control, .init = start, .fini = finish);

static const tn_control branch = {.size = sizeof branch, .kind = TN_CONTROL_IF, .capture_count = 1};

// Takes over the bodies, and gives the node's first output.
static tn_value_id add_control(tn_graph *to, tn_control control, const tn_value_id *inputs,
                               uint32_t count, uint32_t output_count) {
  tn_value_id outputs[4];
  control.size = sizeof control;
  assert_ok(tn_graph_add_control(to, &control, "flow", inputs, count, outputs, output_count));
  tn_graph_release(control.body);
  tn_graph_release(control.else_body);
  return outputs[0];
}

static tn_graph *body_of(const char *op) {
  tn_graph *body = new_graph();
  add_output(body, add_node(body, op, IDS(add_input(body, "x"))));
  return body;
}

static tn_value_id add_if(tn_graph *to, tn_value_id condition, tn_value_id x, tn_graph *yes,
                          tn_graph *no) {
  tn_control control = branch;
  control.body = yes;
  control.else_body = no;
  return add_control(to, control, IDS(condition, x), 1);
}

// It carries x = op(x, step) and stacks each x. If it may stop, it does so at 100.
static tn_graph *stepping(const char *op, bool may_stop) {
  tn_graph *body = new_graph();
  (void)add_input(body, "turn");
  const tn_value_id goes_on = add_input(body, "goes on");
  const tn_value_id x = add_input(body, "x");
  const tn_value_id next = add_node(body, op, IDS(x, add_input(body, "step")));
  add_output(body, may_stop ? add_node(body, "Less", IDS(next, add_constant(body, filled(1, 100))))
                            : goes_on);
  add_output(body, next);
  add_output(body, x);
  return body;
}

// Inputs: the limit, x and the step. Outputs: the last x, and the stack.
static void add_loop(tn_graph *body) {
  const tn_value_id limit = add_input(graph, "limit");
  const tn_value_id x = add_input(graph, "x");
  const tn_value_id last =
      add_control(graph, (tn_control){.kind = TN_CONTROL_LOOP, .body = body, .capture_count = 1},
                  IDS(limit, TN_NO_VALUE, x, add_input(graph, "step")), 2);
  add_output(graph, last);
  add_output(graph, last + 1);
}

static tn_tensor *outputs[2];

static tn_status run_two(tn_tensor *const *inputs, uint32_t count) {
  outputs[0] = outputs[1] = NULL;
  return tn_graph_run(context, graph, inputs, count, outputs, 2);
}

Test(control, a_branch_runs_only_what_is_taken_on_the_parents_backend) {
  const tn_value_id condition = add_input(graph, "condition");
  add_output(graph, add_node(graph, "Relu",
                             IDS(add_if(graph, condition, add_input(graph, "x"), body_of("Neg"),
                                        body_of("Relu")))));
  for (const char *const *backend = STRINGS("reference", "core", "toy"); *backend; backend++) {
    assert_ok(tn_context_set_backend(context, *backend));
    assert_floats(run_graph(graph, TENSORS(truth(true), floats(SHAPE(2), VALUES(-1, 2)))), 1, 0);
    assert_floats(run_graph(graph, TENSORS(truth(false), floats(SHAPE(2), VALUES(-1, 2)))), 0, 2);
  }
  cr_assert_str_eq(placements(graph, TENSORS(truth(true), filled(2, 0))), "control kernel@toy");
  assert_contains(pieces_of(graph, TENSORS(truth(true), filled(2, 0))), "Relu@toy");
  assert_fails(tn_graph_run(context, graph, TENSORS(filled(1, 0), filled(2, 0)), TENSORS(NULL)),
               TN_INVALID_ARGUMENT, "node 'flow': its condition must be one bool");
}

Test(control, a_branch_tells_of_fallback_in_its_bodies) {
  const tn_value_id condition = add_input(graph, "condition");
  const tn_value_id own =
      add_if(graph, condition, add_input(graph, "x"), body_of("Relu"), body_of("Neg"));
  add_output(graph, add_if(graph, condition, own, body_of("Relu"), body_of("Sin")));
  tn_list *list = NULL;
  assert_ok(tn_context_set_backend(context, "toy"));
  assert_ok(tn_graph_explain(context, graph, TENSORS(truth(true), filled(2, 0)), &list));
  cr_assert_eq(((const tn_node_info *)tn_list_at(list, 0))->flags, 0);
  cr_assert_eq(((const tn_node_info *)tn_list_at(list, 1))->flags, TN_CANDIDATE_FALLBACK);
  tn_list_release(list);
}

Test(control, branches_may_give_different_shapes_and_one_that_never_runs_may_not_fit) {
  const tn_value_id condition = add_input(graph, "condition");
  add_output(graph, add_node(graph, "Neg",
                             IDS(add_if(graph, condition, add_input(graph, "x"),
                                        body_of("ReduceSum"), body_of("Trilu")))));
  assert_floats(run_graph(graph, TENSORS(truth(true), filled(2, 3))), -6);
  assert_floats(run_graph(graph, TENSORS(truth(false), floats(SHAPE(2, 1), VALUES(1, 2)))), -1,
                -0.0F);
  assert_fails(tn_graph_run(context, graph, TENSORS(truth(false), filled(2, 3)), TENSORS(NULL)),
               TN_INVALID_ARGUMENT, "needs at least 2");
}

Test(control, a_condition_that_follows_from_a_shape_folds) {
  const tn_value_id x = add_input(graph, "x");
  const tn_value_id is_pair = add_node(
      graph, "Equal", IDS(add_node(graph, "Size", IDS(x)), add_constant(graph, scalar(2))));
  add_output(graph, add_if(graph, is_pair, x, body_of("Neg"), body_of("Abs")));
  cr_assert_str_eq(pieces_of(graph, TENSORS(filled(2, 1))), "Neg@reference");
  cr_assert_str_eq(pieces_of(graph, TENSORS(filled(1, 1))), "Abs@reference");
  assert_floats(run_graph(graph, TENSORS(filled(2, 1))), -1, -1);
  cr_assert_eq(counters().plans, 2);
}

Test(control, a_loop_ends_at_its_limit_or_its_condition_and_plans_its_body_once) {
  add_loop(stepping("Mul", true));
  for (const char *const *backend = STRINGS("reference", "toy"); *backend; backend++) {
    assert_ok(tn_context_set_backend(context, *backend));
    const uint64_t plans = counters().plans;
    assert_ok(run_two(TENSORS(scalar(2), filled(1, 1), filled(1, 3))));
    assert_floats(outputs[0], 9);
    assert_floats(outputs[1], 1, 3);
    assert_ok(run_two(TENSORS(scalar(50), filled(1, 1), filled(1, 5))));
    assert_floats(outputs[0], 125);
    assert_floats(outputs[1], 1, 5, 25);
    cr_assert_eq(counters().plans - plans, 2);
  }
}

Test(control, with_no_turn_the_values_pass_through_and_the_stacks_are_empty) {
  add_loop(stepping("Add", false));
  tn_tensor *x = filled(3, 4);
  assert_ok(run_two(TENSORS(scalar(0), x, x)));
  assert_floats(outputs[0], 4, 4, 4);
  cr_assert_neq(state_of(outputs[0]).storage, state_of(x).storage);
  const tn_view *stack = tn_tensor_describe(outputs[1]);
  cr_assert(stack->rank == 2 && stack->shape[0] == 0 && stack->shape[1] == 3);
}

Test(control, an_item_that_changes_its_shape_is_an_error) {
  add_loop(stepping("Add", false));
  assert_fails(run_two(TENSORS(scalar(2), filled(1, 0), filled(3, 1))), TN_INVALID_ARGUMENT,
               "another type or shape in turn 1");
}

static tn_graph *counting(bool grows) {
  tn_graph *body = new_graph();
  (void)add_input(body, "turn");
  add_output(body, add_input(body, "goes on"));
  const tn_value_id x = add_input(body, "x");
  const tn_value_id one = add_constant(body, filled(1, 1));
  add_output(body, grows ? add_node_with(body, "Concat", IDS(x, one), ATTRS(TN_INT_ATTR("axis", 0)))
                         : add_node(body, "Add", IDS(x, one)));
  return body;
}

Test(control, a_carried_value_may_grow_and_its_plans_do_not_pile_up) {
  const tn_value_id limit = add_input(graph, "limit");
  const tn_value_id grown =
      add_control(graph, (tn_control){.kind = TN_CONTROL_LOOP, .body = counting(true)},
                  IDS(limit, TN_NO_VALUE, add_input(graph, "x")), 1);
  add_output(graph, add_node(graph, "ReduceSum", IDS(grown)));
  assert_floats(run_graph(graph, TENSORS(scalar(300), filled(1, 0))), 300);
  const long before = live_allocations;
  assert_floats(run_graph(graph, TENSORS(scalar(3000), filled(1, 0))), 3000);
  cr_assert_lt(live_allocations, 2 * before);
}

Test(control, an_endless_loop_stops_at_its_deadline) {
  add_output(graph,
             add_control(graph, (tn_control){.kind = TN_CONTROL_LOOP, .body = counting(false)},
                         IDS(TN_NO_VALUE, TN_NO_VALUE, add_input(graph, "x")), 1));
  tn_cancellation *request = NULL;
  assert_ok(tn_cancellation_create(runtime, NULL, 20000000, &request));
  assert_ok(tn_context_set_cancellation(context, request));
  assert_fails(tn_graph_run(context, graph, TENSORS(filled(1, 0)), TENSORS(NULL)), TN_TIMED_OUT,
               "");
  assert_ok(tn_context_set_cancellation(context, NULL));
  tn_cancellation_release(request);
}

Test(control, a_scan_goes_along_any_axis_in_either_direction) {
  tn_graph *body = new_graph();
  const tn_value_id total = add_input(body, "total");
  const tn_value_id next = add_node(body, "Add", IDS(total, add_input(body, "slice")));
  add_output(body, next);
  add_output(body, next);
  const tn_value_id start = add_input(graph, "start");
  const tn_control scan = {.kind = TN_CONTROL_SCAN,
                           .body = body,
                           .scanned_count = 1,
                           .axes = (int64_t[]){-1, 1},
                           .directions = (int64_t[]){1, 0}};
  const tn_value_id last = add_control(graph, scan, IDS(start, add_input(graph, "x")), 2);
  add_output(graph, last);
  add_output(graph, add_node(graph, "Neg", IDS(last + 1)));
  for (const char *const *backend = STRINGS("reference", "toy"); *backend; backend++) {
    assert_ok(tn_context_set_backend(context, *backend));
    assert_ok(run_two(TENSORS(filled(2, 0), floats(SHAPE(2, 3), VALUES(1, 2, 3, 10, 20, 30)))));
    assert_floats(outputs[0], 6, 60);
    assert_floats(outputs[1], -3, -5, -6, -30, -50, -60);
  }
}

Test(control, a_body_follows_a_new_kernel) {
  add_loop(stepping("Add", false));
  assert_ok(run_two(TENSORS(scalar(2), filled(1, 0), filled(1, 1))));
  (void)register_fill("Add", "reference", VALUES(8));
  assert_ok(run_two(TENSORS(scalar(2), filled(1, 0), filled(1, 1))));
  assert_floats(outputs[1], 0, 8);
}

Test(control, bodies_nest_32_deep_and_no_deeper) {
  tn_graph *inner = body_of("Neg");
  for (int depth = 0; depth < 32; depth++) {
    tn_graph *outer = new_graph();
    const tn_value_id x = add_input(outer, "x");
    add_output(outer, add_if(outer, add_cast(outer, x, TN_BOOL), x, inner, body_of("Abs")));
    inner = outer;
  }
  assert_floats(run_graph(inner, TENSORS(filled(1, 2))), -2);
  tn_control control = branch;
  control.body = control.else_body = inner;
  const tn_value_id x = add_input(graph, "x");
  assert_fails(tn_graph_add_control(graph, &control, NULL, IDS(x, x), &(tn_value_id){0}, 1),
               TN_UNSUPPORTED, "at most 32 deep");
  tn_graph_release(inner);
}

Test(control, a_body_that_does_not_fit_its_node_is_refused) {
  tn_control control = branch;
  control.body = body_of("Neg");
  const tn_value_id x = add_input(graph, "x");
  assert_fails(tn_graph_add_control(graph, &control, NULL, IDS(x, x), &(tn_value_id){0}, 1),
               TN_INVALID_ARGUMENT, "body is missing");
  control.else_body = graph;
  assert_fails(tn_graph_add_control(graph, &control, NULL, IDS(x, x), &(tn_value_id){0}, 1),
               TN_INVALID_ARGUMENT, "the graph itself");
  control.else_body = control.body;
  assert_fails(tn_graph_add_control(graph, &control, NULL, IDS(x, x), (tn_value_id[2]){0}, 2),
               TN_INVALID_ARGUMENT, "needs 1 and 2");
  tn_graph_release(control.body);
}

static tn_status look_at_branch(const tn_offer *offer) {
  const tn_node *node = offer->graph->nodes[0];
  const bool is_right =
      strcmp(node->op, "If") != 0 || (!(node->flags & TN_NODE_OFFERED) && node->input_count == 2);
  return is_right ? TN_OK
                  : tn_fail(offer, TN_FAILED, "the branch is offered, or lacks its capture");
}

static tn_status never(tn_call *call) {
  return tn_decline(call, "it claims nothing");
}

Test(control, a_claim_hook_sees_the_node_with_its_captures_and_cannot_take_it) {
  static const tn_claim_def hook = {
      .size = sizeof hook, .claim = look_at_branch, .prepare = never, .run = fill_with_data};
  const tn_backend_def backends[] = {TN_BACKEND(.name = "hook", .claim = &hook)};
  assert_ok(LOAD_INLINE("hook", TN_BACKENDS(backends)));
  assert_ok(tn_context_set_backend(context, "hook"));
  const tn_value_id condition = add_input(graph, "condition");
  add_output(graph,
             add_if(graph, condition, add_input(graph, "x"), body_of("Neg"), body_of("Abs")));
  assert_floats(run_graph(graph, TENSORS(truth(true), filled(1, 1))), -1);
}

static void *loop_on_own_context(void *wrong) {
  tn_context *own = NULL;
  *(bool *)wrong =
      tn_context_create(runtime, &own) != TN_OK || tn_context_set_backend(own, "core") != TN_OK;
  for (int64_t turns = 1; turns < 200 && !*(bool *)wrong; turns++) {
    tn_tensor *inputs[2] = {NULL};
    tn_tensor *y = NULL;
    float total = 0;
    *(bool *)wrong = tn_scope_begin(own) ||
                     tn_tensor_create(own, TN_INT64, 0, NULL, &(int64_t){turns % 20}, &inputs[0]) ||
                     tn_tensor_create(own, TN_FLOAT32, SHAPE(1), NULL, &inputs[1]) ||
                     tn_graph_run(own, graph, inputs, 2, &y, 1) ||
                     tn_tensor_read(y, &total, sizeof total) || tn_scope_end(own) ||
                     total != (float)(turns % 20);
  }
  tn_context_release(own);
  return NULL;
}

Test(control, threads_run_one_loop_while_its_kernels_are_replaced) {
  const tn_value_id limit = add_input(graph, "limit");
  const tn_value_id grown =
      add_control(graph, (tn_control){.kind = TN_CONTROL_LOOP, .body = counting(true)},
                  IDS(limit, TN_NO_VALUE, add_input(graph, "x")), 1);
  add_output(graph, add_node(graph, "ReduceSum", IDS(add_node(graph, "Abs", IDS(grown)))));
  pthread_t threads[2];
  bool wrong[2];
  for (int i = 0; i < 2; i++) {
    cr_assert_eq(pthread_create(&threads[i], NULL, loop_on_own_context, &wrong[i]), 0);
  }
  for (int i = 0; i < 10; i++) {
    assert_ok(tn_plugin_replace(runtime, FIXTURE("core")));
  }
  for (int i = 0; i < 2; i++) {
    cr_assert(pthread_join(threads[i], NULL) == 0 && !wrong[i]);
  }
}

enum { ROWS = 64, COLUMNS = 16, TABLE_BYTES = sizeof(float) * ROWS * COLUMNS };

static int tables_made;

static void count_tables(const tn_tracker_event *event) {
  tables_made += event->kind == TN_TRACKER_EVENT_CREATE && event->bytes >= TABLE_BYTES;
}

static void watch_for_tables(void) {
  const tn_tracker_hook hook = {.size = sizeof hook, .notify = count_tables};
  assert_ok(tn_register_hook(runtime, &hook, NULL, NULL));
}

Test(control, a_loop_copies_a_strided_capture_once_and_explain_says_so) {
  tn_graph *body = new_graph();
  const tn_value_id turn = add_input(body, "turn");
  add_output(body, add_input(body, "goes on"));
  const tn_value_id sum = add_input(body, "sum");
  const tn_value_id row = add_node(body, "Gather", IDS(add_input(body, "table"), turn));
  add_output(body, add_node(body, "Add", IDS(sum, row)));
  const tn_value_id table = add_node(graph, "Transpose", IDS(add_input(graph, "x")));
  add_output(graph,
             add_control(graph,
                         (tn_control){.kind = TN_CONTROL_LOOP, .body = body, .capture_count = 1},
                         IDS(add_constant(graph, scalar(ROWS)), TN_NO_VALUE,
                             add_constant(graph, filled(COLUMNS, 0)), table),
                         1));
  tn_tensor *x = floats(SHAPE(COLUMNS, ROWS), (float[ROWS * COLUMNS]){1, 2, [ROWS] = 9});
  watch_for_tables();
  tables_made = 0;
  cr_assert_eq(first_float(run_graph(graph, &x, 1)), 3);
  cr_assert_eq(tables_made, 1);
  tn_list *list = NULL;
  assert_ok(tn_graph_explain(context, graph, &x, 1, &list));
  cr_assert_eq(((const tn_node_info *)tn_list_at(list, 1))->copied_bytes, TABLE_BYTES);
  tn_list_release(list);
}

// Writes a row of ones into the table in each turn. It may stack the table as each turn leaves it.
static void add_filling_loop(bool stacks) {
  tn_graph *body = new_graph();
  const tn_value_id turn = add_input(body, "turn");
  add_output(body, add_input(body, "goes on"));
  const tn_value_id place = add_node(
      body, "Unsqueeze", IDS(turn, add_constant(body, tensor_of(TN_INT64, SHAPE(1), NULL))));
  const tn_value_id next =
      add_node(body, "ScatterND",
               IDS(add_input(body, "table"), place, add_constant(body, filled(COLUMNS, 1))));
  add_output(body, next);
  if (stacks) {
    add_output(body, next);
  }
  const tn_value_id last = add_control(
      graph, (tn_control){.kind = TN_CONTROL_LOOP, .body = body},
      IDS(add_constant(graph, scalar(ROWS)), TN_NO_VALUE, add_input(graph, "x")), 1 + stacks);
  add_output(graph, add_node(graph, "ReduceSum", IDS(last + stacks)));
}

Test(control, a_loop_fills_a_carried_tensor_in_place_and_leaves_its_input_alone) {
  add_filling_loop(false);
  tn_tensor *x = floats(SHAPE(ROWS, COLUMNS), NULL);
  watch_for_tables();
  for (const char *const *backend = STRINGS("reference", "core"); *backend; backend++) {
    assert_ok(tn_context_set_backend(context, *backend));
    tables_made = 0;
    assert_floats(run_graph(graph, &x, 1), ROWS * COLUMNS);
    cr_assert(tables_made == 1 && first_float(x) == 0);
  }
}

Test(control, a_carried_tensor_that_is_also_stacked_is_not_updated_in_place) {
  add_filling_loop(true);
  assert_floats(run_graph(graph, TENSORS(floats(SHAPE(ROWS, COLUMNS), NULL))),
                0.5F * COLUMNS * ROWS * (ROWS + 1));
}
