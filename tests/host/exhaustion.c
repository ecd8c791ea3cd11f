// Fails each allocation in turn through a runtime's whole life.
#include "host/helpers.h"

static tn_graph *graph;
static tn_prepared *prepared;
static tn_tensor *x, *y, *weight;
static tn_value_id values[6];
static int failures;

// Only one allocation fails, so whatever it broke must work when it is tried again.
#define STEP(expression)                                                                           \
  do {                                                                                             \
    const tn_status first = (expression);                                                          \
    if (first != TN_OK) {                                                                          \
      cr_assert_eq(first, TN_OUT_OF_MEMORY, "allocation %ld, %s: %s", (long)failing_allocation,    \
                   #expression, tn_last_error());                                                  \
      failures++;                                                                                  \
      const tn_status second = (expression);                                                       \
      cr_assert_eq(second, TN_OK, "allocation %ld, %s again: %s", (long)failing_allocation,        \
                   #expression, tn_last_error());                                                  \
    }                                                                                              \
  } while (0)

static void build_graph(void) {
  const tn_graph_port port = {.size = sizeof port, .name = "x", .rank = TN_ANY_RANK};
  STEP(tn_graph_create(runtime, &graph));
  STEP(tn_graph_add_input(graph, &port, &values[0]));
  STEP(tn_graph_add_constant(graph, weight, &values[1]));
  STEP(tn_graph_add_node(graph, "Neg", "folded", &values[1], 1, NO_ATTRS, &values[2], 1));
  STEP(tn_graph_add_node(graph, "Mul", NULL, IDS(values[0], values[2]), NO_ATTRS, &values[3], 1));
  STEP(tn_graph_add_node(graph, "Transpose", NULL, &values[3], 1, ATTRS(TN_INTS("perm", 1, 0)),
                         &values[4], 1));
  STEP(tn_graph_add_node(graph, "hot.AddVersion", NULL, &values[4], 1, NO_ATTRS, &values[5], 1));
  STEP(tn_graph_add_output(graph, &port, values[5]));
}

static void run_all(float version) {
  float got[4];
  y = NULL;
  STEP(tn_graph_run(context, graph, &x, 1, &y, 1));
  STEP(tn_tensor_read(y, got, sizeof got));
  cr_assert_eq(got[1], version - 6, "allocation %ld", (long)failing_allocation);
  STEP(tn_prepared_run(context, prepared, (tn_tensor *[]){x, x}, &y));
  STEP(tn_tensor_read(y, got, sizeof got));
  cr_assert_eq(got[3], 8);
}

static void live(void) {
  const tn_runtime_options options = {
      sizeof options, TN_RUNTIME_NO_DISCOVERY, &observed_platform, STRINGS(BUNDLED("reference")),
      NULL,           STRINGS("cpu.threads=1")};
  const tn_op *add = NULL;
  tn_list *list = NULL;
  STEP(tn_runtime_create(&options, &runtime));
  STEP(tn_plugin_load(runtime, FIXTURE("hot_1")));
  STEP(tn_plugin_load(runtime, TOY));
  STEP(tn_context_create(runtime, &context));
  STEP(tn_scope_begin(context));
  STEP(tn_context_set_backend(context, "toy"));
  STEP(tn_tensor_create(context, TN_FLOAT32, SHAPE(2, 2), VALUES(1, 2, 3, 4), &x));
  STEP(tn_tensor_create(context, TN_FLOAT32, SHAPE(1), VALUES(2), &weight));
  STEP(tn_op_find(runtime, "Add", &add));
  STEP(tn_prepared_create(context, add, TENSORS(x, x), NO_ATTRS, 1, &prepared));
  build_graph();
  run_all(1);
  STEP(tn_plugin_replace(runtime, FIXTURE("hot_2")));
  STEP(tn_plugin_replace(runtime, TOY));
  run_all(2);
  STEP(tn_plugin_rollback(runtime, "hot"));
  run_all(1);
  STEP(tn_graph_explain(context, graph, &x, 1, &list));
  tn_list_release(list);
  STEP(tn_plugin_unload(runtime, "hot"));
  tn_prepared_release(prepared);
  tn_graph_release(graph);
  stop_clean();
}

Test(exhaustion, every_failure_is_a_status_nothing_leaks_and_the_runtime_goes_on) {
  live();
  const long total = allocations;
  for (long failing = 1; failing <= total; failing++) {
    allocations = 0;
    failing_allocation = failing;
    live();
  }
  cr_assert_gt(failures, total / 2);
}
