// Planning and running graphs.
#include "host/helpers.h"

#include <tenon/sdk/graph.h>

static void start(void) {
  start_observed(STRINGS(BUNDLED("reference")), NULL);
}

static tn_graph *graph;

static void finish(void) {
  tn_graph_release(graph);
  stop_clean();
}

TestSuite(graphs, .init = start, .fini = finish);

Test(graphs, invented_names_run_with_no_bundled_plugin) {
  stop();
  start_observed(STRINGS(FIXTURE("hot_2")), NULL);
  graph = new_graph();
  add_output(graph, add_node(graph, "hot.AddVersion",
                             IDS(add_node(graph, "hot.AddVersion", IDS(add_input(graph, "x"))))));
  assert_floats(run_graph(graph, TENSORS(filled(2, 1))), 5, 5);
  cr_assert_str_eq(placements(graph, TENSORS(filled(2, 1))), "kernel@hot kernel@hot");
}

Test(graphs, constants_and_shapes_are_folded_and_unused_nodes_dropped) {
  graph = new_graph();
  const tn_value_id x = add_input(graph, "x");
  const tn_value_id weight = add_node(graph, "Neg", IDS(add_constant(graph, filled(1, 2))));
  (void)add_node(graph, "Exp", IDS(x));
  const tn_value_id shape = add_node(graph, "Shape", IDS(add_node(graph, "Abs", IDS(x))));
  add_output(graph, add_node(graph, "Reshape", IDS(add_node(graph, "Mul", IDS(x, weight)), shape)));
  assert_floats(run_graph(graph, TENSORS(filled(2, 3))), -6, -6);
  assert_floats(run_graph(graph, TENSORS(filled(3, 1))), -2, -2, -2);
  assert_floats(run_graph(graph, TENSORS(filled(2, 4))), -8, -8);
  cr_assert_str_eq(placements(graph, TENSORS(filled(2, 3))),
                   "folded unused unused folded kernel@reference view");
  cr_assert_eq(counters().plans, 2);
  assert_fails(tn_graph_add_constant(graph, filled(1, 0), &(tn_value_id){0}), TN_WRONG_STATE,
               "no longer change");
}

Test(graphs, shapes_that_depend_on_data_are_found_in_the_run) {
  graph = new_graph();
  add_output(graph,
             add_node(graph, "Neg",
                      IDS(add_node(graph, "Transpose",
                                   IDS(add_node(graph, "NonZero", IDS(add_input(graph, "x"))))))));
  int64_t got[2];
  assert_ok(tn_tensor_read(run_graph(graph, TENSORS(floats(SHAPE(3), VALUES(0, 1, 1)))), got, 16));
  cr_assert(got[0] == -1 && got[1] == -2);
  assert_ok(tn_tensor_read(run_graph(graph, TENSORS(floats(SHAPE(3), VALUES(0, 0, 1)))), got, 8));
  cr_assert(got[0] == -2 && counters().plans == 1);
}

Test(graphs, new_outputs_share_nothing_and_supplied_ones_may_be_the_inputs) {
  graph = new_graph();
  const tn_value_id a = add_input(graph, "a");
  const tn_value_id b = add_input(graph, "b");
  const tn_value_id sum = add_node(graph, "Add", IDS(a, b));
  const tn_value_id results[] = {b, a, sum, sum};
  for (size_t i = 0; i < 4; i++) {
    add_output(graph, results[i]);
  }
  tn_tensor *inputs[] = {filled(2, 1), filled(2, 2)};
  tn_tensor *outputs[4] = {NULL};
  assert_ok(tn_graph_run(context, graph, inputs, 2, outputs, 4));
  cr_assert_neq(state_of(outputs[1]).storage, state_of(inputs[0]).storage);
  cr_assert_neq(state_of(outputs[2]).storage, state_of(outputs[3]).storage);
  assert_ok(tn_graph_run(context, graph, inputs, 2,
                         TENSORS(inputs[0], inputs[1], outputs[0], outputs[1])));
  assert_floats(inputs[0], 2, 2);
  assert_floats(inputs[1], 1, 1);
  assert_floats(outputs[0], 3, 3);
  assert_floats(outputs[1], 3, 3);
}

Test(graphs, wrong_inputs_and_unknown_ops_are_named) {
  graph = new_graph();
  tn_value_id x = 0;
  const tn_graph_port port = {.size = sizeof port,
                              .name = "image",
                              .dtype = TN_FLOAT32,
                              .rank = 2,
                              .shape = (int64_t[]){-1, 2},
                              .size_names = STRINGS("batch")};
  assert_ok(tn_graph_add_input(graph, &port, &x));
  add_output(graph, add_node(graph, "acme.Two", IDS(add_node(graph, "acme.One", IDS(x)))));
  assert_fails(tn_graph_run(context, graph, TENSORS(NULL), TENSORS(NULL)), TN_INVALID_ARGUMENT,
               "input 'image' is missing");
  assert_fails(tn_graph_run(context, graph, TENSORS(floats(SHAPE(1, 3), NULL)), TENSORS(NULL)),
               TN_INVALID_ARGUMENT,
               "wrong shape: it is float32[1, 3], but the model takes float32[batch, 2]");
  assert_fails(
      tn_graph_run(context, graph, TENSORS(tensor_of(TN_INT8, SHAPE(1, 2), NULL)), TENSORS(NULL)),
      TN_INVALID_ARGUMENT, "wrong type: it is int8");
  assert_fails(tn_graph_run(context, graph, TENSORS(floats(SHAPE(1, 2), NULL)), TENSORS(NULL)),
               TN_NOT_FOUND, "2 unknown ops: 'acme.One', 'acme.Two'");
}

static tn_status increment(const tn_call *call) {
  for (int64_t i = 0; i < call->inputs[0]->count; i++) {
    ((float *)call->inputs[0]->data)[i]++;
  }
  return TN_OK;
}

static void load_increment(void) {
  const tn_op_def ops[] = {
      TN_OP(.name = "acme.Increment", TN_INPUTS(TN_PORT(.name = "X", .flags = TN_PORT_WRITE)))};
  const tn_kernel_def kernels[] = {
      TN_KERNEL(.op = "acme.Increment", .backend = "reference", .run = increment)};
  assert_ok(LOAD_INLINE("acme", TN_OPS(ops), TN_KERNELS(kernels)));
}

Test(graphs, writing_nodes_keep_their_order_and_are_never_folded_or_dropped) {
  load_increment();
  graph = new_graph();
  const tn_value_id x = add_input(graph, "x");
  const tn_value_id counter = add_node(graph, "Neg", IDS(add_constant(graph, filled(2, -10))));
  const tn_value_id before = add_node(graph, "Mul", IDS(counter, x));
  assert_ok(tn_graph_add_node(graph, "acme.Increment", NULL,
                              IDS(add_node(graph, "Identity", IDS(counter))), NO_ATTRS, NULL, 0));
  assert_ok(tn_graph_add_node(graph, "acme.Increment", NULL, IDS(x), NO_ATTRS, NULL, 0));
  add_output(graph, add_node(graph, "Add", IDS(before, counter)));
  tn_tensor *whole = floats(SHAPE(3), VALUES(1, 0, 2));
  tn_tensor *ends = NULL;
  assert_ok(tn_tensor_view(context, whole, SHAPE(2), (int64_t[]){2}, 0, &ends));
  assert_floats(run_graph(graph, &ends, 1), 21, 31);
  assert_floats(run_graph(graph, &ends, 1), 31, 41);
  assert_floats(whole, 3, 0, 4);
}

Test(graphs, a_write_that_would_not_reach_the_input_is_refused) {
  load_increment();
  graph = new_graph();
  const tn_value_id turned = add_node(graph, "Transpose", IDS(add_input(graph, "x")));
  const tn_value_id flat = add_node(graph, "Flatten", IDS(turned));
  assert_ok(tn_graph_add_node(graph, "acme.Increment", NULL, IDS(flat), NO_ATTRS, NULL, 0));
  add_output(graph, turned);
  tn_tensor *row = floats(SHAPE(1, 2), VALUES(1, 2));
  run_graph(graph, &row, 1);
  assert_floats(row, 2, 3);
  assert_fails(tn_graph_run(context, graph, TENSORS(floats(SHAPE(2, 2), NULL)), TENSORS(NULL)),
               TN_INVALID_ARGUMENT, "the input would not get");
  tn_tensor *repeated = NULL;
  assert_ok(tn_tensor_view(context, row, SHAPE(1, 2), (int64_t[]){0, 0}, 0, &repeated));
  assert_fails(tn_graph_run(context, graph, &repeated, 1, TENSORS(NULL)), TN_INVALID_ARGUMENT,
               "input 'x': the tensor cannot be written: it overlaps itself");
  assert_floats(row, 2, 3);
}

// Many values alive at once, of many sizes, so that any overlap in the arena shows in the sum.
Test(graphs, values_that_are_alive_together_never_share_the_arena) {
  enum { COUNT = 200 };
  graph = new_graph();
  tn_value_id values[COUNT] = {add_input(graph, "x")};
  double expected[COUNT] = {1};
  unsigned seed = 7;
  for (int i = 1; i < COUNT; i++) {
    const int a = rand_r(&seed) % i;
    const int b = i - 1 - rand_r(&seed) % (i < 5 ? i : 5);
    const tn_value_id wide = add_node(
        graph, "Add", IDS(values[a], add_constant(graph, filled(1 + rand_r(&seed) % 90, 1))));
    values[i] = add_node(
        graph, "Sub",
        IDS(add_node(graph, "ReduceMax", IDS(add_node(graph, "Identity", IDS(wide)))), values[b]));
    expected[i] = expected[a] + 1 - expected[b];
  }
  tn_value_id all = TN_NO_VALUE;
  assert_ok(tn_graph_add_node(graph, "Concat", NULL, values + COUNT - 20, 20,
                              ATTRS(TN_INT_ATTR("axis", 0)), &all, 1));
  add_output(graph, all);
  float got[20];
  assert_ok(tn_tensor_read(run_graph(graph, TENSORS(filled(1, 1))), got, sizeof got));
  for (int i = 0; i < 20; i++) {
    cr_assert_eq(got[i], expected[COUNT - 20 + i]);
  }
}

// The hook below claims the nodes that a test lists, and computes 42 in their place.
static uint32_t wanted[4], wanted_count, compiles;
static tn_status compile_status;
static tn_dtype weight_type;

static tn_status claim(const tn_offer *offer) {
  if (!tn_node_is(offer->graph->nodes[0], "Relu|DequantizeLinear")) {
    return TN_OK; // it is offered the pieces of some node
  }
  const tn_node *first = offer->graph->nodes[wanted[0]];
  weight_type = offer->graph->values[first->inputs[0]]->view->dtype;
  const tn_status status = offer->host->claim_region(offer, wanted, wanted_count, 42);
  return status == TN_INVALID_ARGUMENT ? TN_DECLINED : status;
}

static tn_status compile(tn_call *call) {
  compiles++;
  cr_assert_eq(call->region->tag, 42);
  return compile_status == TN_OK ? TN_OK : tn_fail(call, compile_status, "the compiler gave up");
}

static tn_status answer(const tn_call *call) {
  tn_out(call, 0, float)[0] = 42;
  return TN_OK;
}

static void start_fusing(const uint32_t *nodes, uint32_t count) {
  static const tn_claim_def hook = {
      .size = sizeof hook, .claim = claim, .prepare = compile, .run = answer};
  static const tn_backend_def backends[] = {TN_BACKEND(.name = "fuser", .claim = &hook)};
  assert_ok(LOAD_INLINE("fuser", TN_BACKENDS(backends)));
  memcpy(wanted, nodes, count * sizeof *nodes);
  wanted_count = count;
  graph = new_graph();
}

static void add_chain(void) {
  const tn_value_id relu = add_node(graph, "Relu", IDS(add_input(graph, "x")));
  add_output(graph,
             add_node(graph, "Neg",
                      IDS(add_node(graph, "Add", IDS(relu, add_node(graph, "Abs", IDS(relu)))))));
}

Test(graphs, a_claimed_region_runs_as_one_kernel_and_the_rest_falls_back) {
  start_fusing((uint32_t[]){2, 1}, 2);
  add_chain();
  assert_floats(run_graph(graph, TENSORS(filled(1, 1))), -42);
  cr_assert_str_eq(placements(graph, TENSORS(filled(1, 1))),
                   "kernel@reference region@fuser region@fuser kernel@reference");
}

Test(graphs, a_region_that_a_path_leaves_and_enters_again_is_dissolved) {
  start_fusing((uint32_t[]){0, 2}, 2);
  add_chain();
  assert_floats(run_graph(graph, TENSORS(filled(1, 1))), -2);
  cr_assert_eq(compiles, 0);
}

Test(graphs, a_region_that_fails_to_compile_goes_back_to_the_planner) {
  start_fusing((uint32_t[]){1, 2}, 2);
  add_chain();
  compile_status = TN_FAILED;
  assert_floats(run_graph(graph, TENSORS(filled(1, 1))), -2);
  assert_contains(logged, "the compiler gave up");
}

Test(graphs, the_hook_sees_quantised_weights_unfolded) {
  start_fusing((uint32_t[]){0, 1}, 2);
  const tn_value_id weight = add_node(graph, "DequantizeLinear",
                                      IDS(add_constant(graph, tensor_of(TN_INT8, SHAPE(1), NULL)),
                                          add_constant(graph, floats(0, NULL, VALUES(1)))));
  add_output(graph, add_node(graph, "Mul", IDS(add_input(graph, "x"), weight)));
  assert_floats(run_graph(graph, TENSORS(filled(1, 1))), 42);
  cr_assert_eq(weight_type, TN_INT8);
}

Test(graphs, an_override_is_never_fused_away_and_nothing_else_is_prepared_again) {
  static const float five = 5;
  start_fusing((uint32_t[]){1, 2}, 2);
  add_chain();
  tn_tensor *x = filled(1, 1);
  assert_floats(run_graph(graph, &x, 1), -42);
  uint64_t prepares = counters().prepares;
  uint64_t id = register_fill("Neg", "fuser", &five);
  assert_floats(run_graph(graph, &x, 1), 5);
  cr_assert(compiles == 1 && counters().prepares == prepares + 1);
  assert_ok(tn_unregister(runtime, id));
  id = register_fill("Abs", "fuser", &five);
  assert_floats(run_graph(graph, &x, 1), -6);
  assert_ok(tn_unregister(runtime, id));
  assert_floats(run_graph(graph, &x, 1), -42);
  prepares = counters().prepares;
  const uint64_t plans = counters().plans;
  (void)register_fill("Exp", "fuser", &five);
  assert_floats(run_graph(graph, &x, 1), -42);
  cr_assert(counters().prepares == prepares && counters().plans == plans);
}

static tn_status negate_by_calling(const tn_call *call) {
  return tn_tensors(call->host)
      ->call(call, NULL, "Neg", &call->inputs[0]->tensor, 1, NO_ATTRS,
             TENSORS(call->outputs[0]->tensor));
}

Test(graphs, a_constant_that_was_folded_through_a_nested_call_follows_that_kernel) {
  static const float five = 5;
  assert_ok(tn_register_kernel(
      runtime,
      &(tn_kernel_def)TN_KERNEL(.op = "Abs", .backend = "reference", .run = negate_by_calling),
      NULL, NULL));
  graph = new_graph();
  add_output(graph, add_node(graph, "Abs", IDS(add_constant(graph, filled(1, 1)))));
  const uint64_t wrong = register_fill("Neg", "reference", &five);
  assert_floats(run_graph(graph, NULL, 0), 5);
  assert_ok(tn_unregister(runtime, wrong));
  assert_floats(run_graph(graph, NULL, 0), -1);
}

static uint32_t knows_the_revision_of_a(const tn_offer *offer, const char *op) {
  (void)offer;
  return strcmp(op, "test.A") == 0 ? 1 : 0;
}

static tn_status claim_each(const tn_offer *offer) {
  for (uint32_t i = 0; i < offer->graph->node_count; i++) {
    if (offer->graph->nodes[i]->flags & TN_NODE_OFFERED) {
      TN_TRY(offer->host->claim_region(offer, &i, 1, 0));
    }
  }
  return TN_OK;
}

#define REVISED(op_name)                                                                           \
  TN_OP(.name = (op_name), .revision = 1, TN_INPUTS(TN_PORT(.name = "X")),                         \
        TN_OUTPUTS(TN_PORT(.name = "Y")),                                                          \
        TN_ATTRS(TN_ATTR(.name = "new", .type = TN_ATTR_INT, .revision = 1)))

Test(graphs, a_hook_is_offered_only_the_revision_that_it_knows_of_each_op) {
  const tn_op_def ops[] = {REVISED("test.A"), REVISED("test.B")};
  const tn_kernel_def kernels[] = {
      TN_KERNEL(.op = "test.A", .backend = "reference", .revision = 1, .run = answer),
      TN_KERNEL(.op = "test.B", .backend = "reference", .revision = 1, .run = answer)};
  const tn_claim_def hooks[] = {{.size = sizeof hooks[0], .claim = claim_each, .run = answer},
                                {.size = sizeof hooks[0],
                                 .claim = claim_each,
                                 .run = answer,
                                 .op_revision = knows_the_revision_of_a}};
  const tn_backend_def backends[] = {TN_BACKEND(.name = "old", .claim = &hooks[0]),
                                     TN_BACKEND(.name = "new", .claim = &hooks[1])};
  assert_ok(LOAD_INLINE("test", TN_OPS(ops), TN_KERNELS(kernels), TN_BACKENDS(backends)));
  graph = new_graph();
  tn_value_id value = add_input(graph, "x");
  assert_ok(tn_graph_add_node(graph, "test.A", NULL, IDS(value), ATTRS(TN_INT_ATTR("new", 1)),
                              &value, 1));
  assert_ok(tn_graph_add_node(graph, "test.B", NULL, IDS(value), ATTRS(TN_INT_ATTR("new", 1)),
                              &value, 1));
  add_output(graph, add_node(graph, "test.B", IDS(value)));
  assert_ok(tn_context_set_backend(context, "old"));
  cr_assert_str_eq(placements(graph, TENSORS(filled(1, 1))),
                   "kernel@reference kernel@reference region@old");
  assert_ok(tn_context_set_backend(context, "new"));
  cr_assert_str_eq(placements(graph, TENSORS(filled(1, 1))),
                   "region@new kernel@reference region@new");
  assert_ok(tn_plugin_unload(runtime, "test"));
}
