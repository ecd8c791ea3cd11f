// Values of a plan that are not row-major: the orders that kernels ask for, and reshapes of them.
#include "host/graph_suite.h"

TestSuite(orders, .init = start, .fini = finish);

static const uint32_t *wanted_order;
static tn_status asked;
static int64_t seen_strides[TN_MAX_RANK]; // by the last Abs

static tn_status ask(tn_call *call) {
  asked = call->host->ask_order(call, 0, wanted_order);
  return TN_OK;
}

static tn_status ask_and_decline(tn_call *call) {
  TN_TRY(call->host->ask_order(call, 0, wanted_order));
  return tn_decline(call, "it has changed its mind");
}

static tn_status look(tn_call *call) {
  memcpy(seen_strides, call->inputs[0]->strides, call->inputs[0]->rank * sizeof *seen_strides);
  return TN_OK;
}

static tn_status look_at_dense(tn_call *call) {
  TN_TRY(call->host->make_dense(call, 0));
  return look(call);
}

static tn_status copy(const tn_call *call) {
  tn_loop loop;
  tn_loop_init_for(&loop, call->outputs[0], call->inputs, 1);
  for (tn_run run = tn_loop_range(0, call->outputs[0]->count); tn_loop_next(&loop, &run);) {
    for (int64_t i = 0; i < run.count; i++) {
      tn_out(call, 0, float)[run.position + i] =
          tn_in(call, 0, float)[run.offsets[0] + i * run.steps[0]];
    }
  }
  return TN_OK;
}

// Relu and Abs both copy the positive values that they get here.
static void add_kernel(const char *op, tn_status (*prepare)(tn_call *call)) {
  const tn_kernel_def kernel =
      TN_KERNEL(.op = op, .backend = "reference", .flags = TN_KERNEL_STRIDED, .prepare = prepare,
                .run = copy);
  assert_ok(tn_register_kernel(runtime, &kernel, NULL, NULL));
}

static tn_value_id reshaped(tn_value_id x, uint32_t rank, const int64_t *shape) {
  return add_node(graph, "Reshape",
                  IDS(x, add_constant(graph, tensor_of(TN_INT64, SHAPE(rank), shape))));
}

static tn_value_id begin(void) {
  static const uint32_t channels_last[] = {0, 2, 3, 1};
  wanted_order = channels_last;
  return add_node(graph, "Relu", IDS(add_input(graph, "x")));
}

// On 0, 1, ... 15 as [1, 4, 2, 2].
static tn_tensor *run_to(tn_value_id y) {
  tn_tensor *x =
      floats(SHAPE(1, 4, 2, 2), VALUES(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15));
  add_output(graph, y);
  tn_tensor *result = run_graph(graph, &x, 1);
  cr_assert(tn_tensor_describe(result)->flags & TN_VIEW_DENSE);
  return result;
}

static void assert_unchanged(tn_value_id y) {
  assert_floats(run_to(y), 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
}

Test(orders, a_strided_kernel_gets_the_order_that_the_one_before_asked_for) {
  add_kernel("Relu", ask);
  add_kernel("Abs", look);
  assert_unchanged(add_node(graph, "Abs", IDS(begin())));
  cr_assert(seen_strides[1] == 1 && seen_strides[2] == 8 && seen_strides[3] == 4);
}

Test(orders, a_kernel_may_have_an_input_dense_after_all) {
  add_kernel("Relu", ask);
  add_kernel("Abs", look_at_dense);
  assert_unchanged(add_node(graph, "Abs", IDS(begin())));
  cr_assert_eq(seen_strides[1], 4);
}

Test(orders, an_output_of_the_graph_stays_dense) {
  add_kernel("Relu", ask);
  assert_unchanged(begin());
  assert_ok(asked);
}

Test(orders, what_a_kernel_asked_for_goes_when_it_declines) {
  add_kernel("Relu", ask_and_decline);
  add_kernel("Abs", look);
  assert_unchanged(add_node(graph, "Abs", IDS(begin())));
  cr_assert_eq(seen_strides[1], 4);
}

Test(orders, an_order_must_name_each_axis_once) {
  add_kernel("Relu", ask);
  const tn_value_id y = add_node(graph, "Abs", IDS(begin()));
  wanted_order = (const uint32_t[]){0, 2, 2, 1};
  assert_unchanged(y);
  cr_assert_eq(asked, TN_INVALID_ARGUMENT);
}

Test(orders, a_reshape_that_strides_can_describe_copies_nothing) {
  add_kernel("Relu", ask);
  add_kernel("Abs", look);
  assert_unchanged(add_node(graph, "Abs", IDS(reshaped(begin(), SHAPE(2, 2, 4)))));
  cr_assert(seen_strides[0] == 2 && seen_strides[1] == 1 && seen_strides[2] == 4);
}

Test(orders, a_shuffle_keeps_the_channels_last) {
  add_kernel("Relu", ask);
  add_kernel("Abs", look);
  const tn_value_id swapped =
      add_node_with(graph, "Transpose", IDS(reshaped(begin(), SHAPE(1, 2, 2, 2, 2))),
                    ATTRS(TN_INTS_ATTR("perm", 0, 2, 1, 3, 4)));
  assert_floats(run_to(add_node(graph, "Abs", IDS(reshaped(swapped, SHAPE(1, 4, 2, 2))))), 0, 1, 2,
                3, 8, 9, 10, 11, 4, 5, 6, 7, 12, 13, 14, 15);
  cr_assert_eq(seen_strides[1], 1);
}
