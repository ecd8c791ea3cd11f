// What a client can learn of a graph without running it.
#include "host/helpers.h"

static tn_graph *graph;

static void start(void) {
  start_observed(STRINGS(BUNDLED("reference"), FIXTURE("core"), TOY), NULL);
  assert_ok(tn_context_set_backend(context, "toy"));
  graph = new_graph();
}

static void finish(void) {
  tn_graph_release(graph);
  stop_clean();
}

TestSuite(describing, .init = start, .fini = finish);

static tn_list *list;

// Relu(x W) for x of [batch, 3], and then `last` of that.
static void build(const char *last) {
  const tn_graph_port port = {.size = sizeof port,
                              .name = "x",
                              .dtype = TN_FLOAT32,
                              .rank = 2,
                              .shape = (int64_t[]){-1, 3}};
  tn_value_id x = 0;
  assert_ok(tn_graph_add_input(graph, &port, &x));
  const tn_value_id product =
      add_node(graph, "MatMul", IDS(x, add_constant(graph, floats(SHAPE(3, 2), NULL))));
  add_output(graph, add_node(graph, last, IDS(add_node(graph, "Relu", IDS(product)))));
}

Test(describing, nodes_and_constants_are_listed_as_they_were_added) {
  tn_tensor *weights = filled(2, 1);
  const tn_value_id x = add_input(graph, "x");
  const tn_value_id w = add_constant(graph, weights);
  add_output(graph, add_node_with(graph, "Concat", IDS(x, w), ATTRS(TN_INT_ATTR("axis", -1))));
  assert_ok(tn_graph_list_nodes(graph, &list));
  const tn_graph_node *node = tn_list_at(list, 0);
  cr_assert_str_eq(node->op, "Concat");
  cr_assert(node->input_count == 2 && node->inputs[0] == tn_graph_input_value(graph, 0) &&
            node->inputs[1] == w);
  cr_assert(node->attr_count == 1 && node->attrs->i == -1 && !node->control);
  cr_assert_eq(node->first_output, tn_graph_output_value(graph, 0));
  cr_assert_eq(state_of(tn_graph_constant(graph, w)).storage, state_of(weights).storage);
  cr_assert_null(tn_graph_constant(graph, x));
  tn_list_release(list);
}

Test(describing, shapes_are_inferred_with_nothing_prepared) {
  build("NonZero");
  assert_ok(tn_graph_infer(context, graph, NULL, 0, 7, &list));
  const tn_view *hidden = tn_list_at(list, 3);
  cr_assert(hidden->dtype == TN_FLOAT32 && hidden->rank == 2 && hidden->shape[0] == 7 &&
            hidden->shape[1] == 2);
  cr_assert_eq(((const tn_view *)tn_list_at(list, 4))->dtype, 0);
  cr_assert(counters().prepares == 0 && counters().plans == 0);
  tn_list_release(list);
  const tn_view wrong = {
      .size = sizeof wrong, .dtype = TN_FLOAT32, .rank = 1, .shape = (int64_t[]){3}};
  assert_fails(tn_graph_infer(context, graph, (const tn_view *[]){&wrong}, 1, 1, &list),
               TN_INVALID_ARGUMENT, "wrong shape");
}

Test(describing, advice_goes_on_past_what_the_backend_lacks) {
  build("Sin");
  add_output(graph, add_node(graph, "acme.Unknown", IDS(0)));
  assert_ok(tn_context_set_fallback(context, 0));
  assert_ok(tn_graph_advise(context, graph, NULL, 0, 4, &list));
  const tn_node_info *nodes[] = {tn_list_at(list, 0), tn_list_at(list, 2), tn_list_at(list, 3)};
  cr_assert_str_eq(nodes[0]->backend, "toy");
  cr_assert(nodes[1]->placement == TN_PLACED_NOWHERE && nodes[2]->placement == TN_PLACED_NOWHERE);
  assert_contains(nodes[1]->reason, "no kernel for Sin");
  assert_contains(nodes[2]->reason, "unknown op");
  cr_assert_eq(counters().plans, 0);
  tn_list_release(list);
}

Test(describing, an_explanation_shows_the_copy_that_a_strided_view_costs) {
  assert_ok(tn_context_set_backend(context, "reference"));
  add_output(graph,
             add_node(graph, "Neg",
                      IDS(add_node(graph, "Transpose",
                                   IDS(add_node(graph, "Abs", IDS(add_input(graph, "x"))))))));
  assert_ok(tn_graph_explain(context, graph, TENSORS(floats(SHAPE(2, 3), NULL)), &list));
  const tn_node_info *nodes[] = {tn_list_at(list, 0), tn_list_at(list, 2)};
  cr_assert(nodes[0]->copied_bytes == 0 && nodes[1]->copied_bytes == 24);
  cr_assert_str_eq(nodes[1]->copies, "strided input 0 (float32[3, 2])");
  tn_list_release(list);
}
