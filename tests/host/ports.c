// Padded inputs, and selected outputs.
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
