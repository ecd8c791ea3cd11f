// Memory follows the work in hand.
#include "host/helpers.h"

enum { MIB = 1 << 20, WEIGHTS = 1 << 18 };

static tn_graph *graph;

static void start(void) {
  start_observed(STRINGS(BUNDLED("reference")), NULL);
  graph = new_graph();
}

static void finish(void) {
  tn_graph_release(graph);
  stop_clean();
}

TestSuite(memory, .init = start, .fini = finish);

static void run_length(tn_context *on, int64_t length) {
  tn_tensor *x = NULL;
  tn_tensor *y = NULL;
  assert_ok(tn_tensor_create(on, TN_FLOAT32, 2, (int64_t[]){length, 1}, NULL, &x));
  assert_ok(tn_graph_run(on, graph, &x, 1, &y, 1));
  tn_tensor_release(x);
  tn_tensor_release(y);
}

static tn_value_id integer(int64_t value) {
  return add_constant(graph, tensor_of(TN_INT64, SHAPE(1), &value));
}

// Its output is x plus the first of the weights, which have been through a costly node.
static void build_with_weights(tn_value_id (*fold)(tn_value_id x, tn_value_id weights)) {
  const tn_value_id x = add_input(graph, "x");
  const tn_value_id folded = fold(x, add_constant(graph, filled(WEIGHTS, 2)));
  add_output(graph,
             add_node(graph, "Add", IDS(x, add_node(graph, "Gather", IDS(folded, integer(0))))));
  assert_ok(tn_scope_end(context));
}

static void assert_one_copy(void) {
  for (int64_t length = 1; length <= 20; length++) {
    assert_ok(tn_context_set_threads(context, 1 + (uint32_t)length % 2));
    run_length(context, length);
    run_length(context, length);
  }
  cr_assert_eq(counters().plans, 20);
  cr_assert_lt(held_by("(tenon)", "constants").bytes, 2 * MIB + 4096);
}

static tn_value_id negate(tn_value_id x, tn_value_id weights) {
  (void)x;
  return add_node(graph, "Neg", IDS(weights));
}

Test(memory, plans_for_other_shapes_and_settings_share_a_folded_weight) {
  build_with_weights(negate);
  assert_one_copy();
}

static tn_value_id reshape_by_width_and_negate(tn_value_id x, tn_value_id weights) {
  const tn_value_id width =
      add_node(graph, "Gather", IDS(add_node(graph, "Shape", IDS(x)), integer(1)));
  const tn_value_id shape = add_node(graph, "Mul", IDS(width, integer(WEIGHTS)));
  return add_node(
      graph, "Neg",
      IDS(add_node(graph, "Add", IDS(add_node(graph, "Reshape", IDS(weights, shape)), weights))));
}

Test(memory, so_they_do_one_that_follows_from_a_size_which_never_changes) {
  build_with_weights(reshape_by_width_and_negate);
  run_length(context, 100);
  const int64_t once = held_by("(tenon)", "constants").bytes;
  for (int64_t length = 1; length <= 20; length++) {
    run_length(context, length);
    run_length(context, length);
  }
  cr_assert_lt(held_by("(tenon)", "constants").bytes, once + 4096);
}

static void build_chain(int length) {
  tn_value_id value = add_input(graph, "x");
  for (int i = 0; i < length; i++) {
    value = add_node(graph, "Neg", IDS(value));
  }
  add_output(graph, value);
  assert_ok(tn_scope_end(context));
}

static uint64_t reserved(void) {
  return space("host").reserved_bytes;
}

Test(memory, contexts_that_have_each_run_once_keep_no_more_than_one) {
  tn_context *contexts[64];
  build_chain(3);
  run_length(context, MIB / 4);
  const uint64_t alone = reserved();
  for (size_t i = 0; i < TN_COUNT(contexts); i++) {
    assert_ok(tn_context_create(runtime, &contexts[i]));
    run_length(contexts[i], MIB / 4);
  }
  cr_assert(alone >= 2L * MIB && reserved() < alone + MIB);
  for (size_t i = 0; i < TN_COUNT(contexts); i++) {
    tn_context_release(contexts[i]);
  }
}

Test(memory, what_one_large_run_took_goes_during_small_ones_and_with_the_graph) {
  build_chain(3);
  run_length(context, MIB);
  cr_assert_gt(reserved(), 8L * MIB);
  for (int i = 0; i < 2000; i++) {
    run_length(context, 4);
  }
  cr_assert_lt(reserved(), MIB);
  run_length(context, MIB);
  tn_graph_release(graph);
  graph = NULL;
  cr_assert_lt(reserved(), MIB);
}

Test(memory, released_tensors_are_kept_only_up_to_the_limit) {
  assert_ok(tn_scope_begin(context));
  for (int i = 0; i < 4; i++) {
    tn_tensor *tensor = NULL;
    assert_ok(tn_tensor_create(context, TN_UINT8, SHAPE(60L * MIB), NULL, &tensor));
  }
  assert_ok(tn_scope_end(context));
  cr_assert(reserved() > 60L * MIB && reserved() <= 129L * MIB);
}

Test(memory, evicted_plans_are_freed_while_another_call_goes_on) {
  begin_hung_call();
  build_chain(3);
  for (int64_t length = 1; length <= 500; length++) {
    run_length(context, length);
  }
  const int64_t plans = held_by("(tenon)", "plans").count;
  end_hung_call();
  cr_assert_eq(plans, 64);
}

Test(memory, large_plans_that_ran_once_make_way_and_stay_once_their_shapes_come_back) {
  build_chain(300);
  for (int round = 0; round < 3; round++) {
    const uint64_t before = counters().plans;
    for (int64_t length = 1; length <= 40; length++) {
      run_length(context, length);
    }
    cr_assert(round != 0 || held_by("(tenon)", "plans").count < 20);
    cr_assert(round != 2 || counters().plans == before);
  }
}
