// Inputs that are padded or hold sizes, and outputs that are selected or planned for.
#include "host/graph_suite.h"

TestSuite(ports, .init = start, .fini = finish);

static tn_status add_padded(tn_tensor *preset, tn_value_id *out_value) {
  const tn_graph_port port = {.size = sizeof port,
                              .flags = TN_GRAPH_PORT_PADDED,
                              .name = "x",
                              .dtype = TN_FLOAT32,
                              .rank = TN_ANY_RANK,
                              .preset = preset};
  return tn_graph_add_input(graph, &port, out_value);
}

Test(ports, one_plan_serves_all_lengths_of_a_padded_input) {
  tn_value_id x = 0;
  assert_ok(add_padded(floats(SHAPE(1, 3), VALUES(7, 8, 9)), &x));
  add_output(graph, add_node(graph, "Neg", IDS(x)));
  assert_floats(run_graph(graph, TENSORS(floats(SHAPE(2, 1), VALUES(1, 2)))), -7, -7, -1, -7, -7,
                -2);
  const uint64_t plans = counters().plans;
  assert_floats(run_graph(graph, TENSORS(floats(SHAPE(2, 2), VALUES(1, 2, 3, 4)))), -7, -1, -2, -7,
                -3, -4);
  assert_floats(run_graph(graph, TENSORS(floats(SHAPE(2, 0), NULL))), -7, -7, -7, -7, -7, -7);
  cr_assert_eq(counters().plans, plans);
  assert_fails(tn_graph_run(context, graph, TENSORS(floats(SHAPE(1, 4), NULL)), TENSORS(NULL)),
               TN_INVALID_ARGUMENT, "is 4 long, but there is room for 3");
}

Test(ports, a_padded_input_needs_a_preset_and_is_no_variable) {
  tn_value_id x = 0;
  assert_fails(add_padded(NULL, &x), TN_INVALID_ARGUMENT, "needs a preset");
  assert_ok(add_padded(filled(2, 1), &x));
  add_output(graph, x);
  assert_fails(tn_graph_tie(graph, 0, 0), TN_INVALID_ARGUMENT, "cannot be a variable");
}

Test(ports, a_selection_computes_only_what_it_gives_and_outlives_its_graph) {
  const tn_value_id x = add_input(graph, "x");
  add_output(graph, add_node(graph, "Gather", IDS(x, add_constant(graph, scalar(99)))));
  const tn_value_id two = add_constant(graph, filled(1, 2));
  add_output(graph, add_node(graph, "Mul", IDS(add_input(graph, "later"), two)));
  tn_graph *selection = NULL;
  assert_ok(tn_graph_select(graph, &(uint32_t){1}, 1, &selection));
  assert_fails(
      tn_graph_run(context, graph, TENSORS(filled(1, 1), filled(1, 3)), TENSORS(NULL, NULL)),
      TN_INVALID_ARGUMENT, "99");
  tn_graph_release(graph);
  graph = selection;
  assert_floats(run_graph(graph, TENSORS(filled(1, 1), filled(1, 3))), 6);
}

static tn_tensor *sizes(int64_t rows, int64_t columns) {
  return tensor_of(TN_INT64, SHAPE(2), (int64_t[]){rows, columns});
}

static void add_reshaped_negation(uint32_t flags) {
  const tn_graph_port port = {
      .size = sizeof port, .flags = flags, .name = "shape", .rank = TN_ANY_RANK};
  const tn_value_id negated = add_node(graph, "Neg", IDS(add_input(graph, "x")));
  tn_value_id shape = 0;
  assert_ok(tn_graph_add_input(graph, &port, &shape));
  add_output(graph, add_node(graph, "Reshape", IDS(negated, shape)));
}

// 0 if the plan does not know.
static int64_t planned_rows(tn_tensor *shape) {
  tn_list *views = NULL;
  assert_ok(tn_graph_plan(context, graph, TENSORS(filled(6, 1), shape), &views));
  const tn_view *view = tn_list_at(views, 0);
  const int64_t rows = view->dtype ? view->shape[0] : 0;
  tn_list_release(views);
  return rows;
}

Test(ports, a_plan_does_not_know_a_shape_that_an_ordinary_input_decides) {
  add_reshaped_negation(0);
  cr_assert_eq(planned_rows(sizes(2, 3)), 0);
}

Test(ports, a_plan_is_made_once_for_each_value_of_an_input_that_holds_sizes) {
  add_reshaped_negation(TN_GRAPH_PORT_SIZES);
  tn_tensor *shape = sizes(2, 3);
  cr_assert_eq(planned_rows(shape), 2);
  assert_ok(tn_tensor_write(shape, (int64_t[]){3, 2}, 2 * sizeof(int64_t)));
  cr_assert_eq(planned_rows(shape), 3);
  const uint64_t plans = counters().plans;
  tn_tensor *y = run_graph(graph, TENSORS(filled(6, 1), sizes(2, 3)));
  cr_assert(tn_tensor_describe(y)->shape[0] == 2 && counters().plans == plans);
  assert_floats(y, -1, -1, -1, -1, -1, -1);
}

Test(ports, an_input_that_holds_sizes_is_no_variable) {
  add_reshaped_negation(TN_GRAPH_PORT_SIZES);
  assert_fails(tn_graph_tie(graph, 1, 0), TN_INVALID_ARGUMENT, "holds sizes");
}

static tn_status note_output(const tn_call *call) {
  *(void **)call->data = call->outputs[0]->data;
  return TN_OK;
}

Test(ports, a_supplied_output_is_written_in_place_through_a_reshape) {
  void *written = NULL;
  void *supplied = NULL;
  const tn_kernel_def kernel = {.size = sizeof kernel,
                                .op = "Neg",
                                .backend = "reference",
                                .name = "noting",
                                .run = note_output,
                                .data = &written};
  assert_ok(tn_register_kernel(runtime, &kernel, NULL, NULL));
  add_reshaped_negation(TN_GRAPH_PORT_SIZES);
  tn_tensor *y = floats(SHAPE(2, 3), NULL);
  assert_ok(tn_graph_run(context, graph, TENSORS(filled(6, 1), sizes(2, 3)), &y, 1));
  assert_ok(tn_tensor_map(y, TN_ACCESS_READ, &supplied));
  cr_assert_eq(written, supplied);
}
