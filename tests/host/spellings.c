// What a plan rewrites before backends see it: canonical spellings, and float16 as storage.
#include "host/graph_suite.h"

#include <math.h>

TestSuite(spellings, .init = start, .fini = finish);

static tn_tensor *halves(uint32_t rank, const int64_t *shape, const float *values) {
  return cast(floats(rank, shape, values), TN_FLOAT16);
}

static tn_value_id add_half(float value) {
  return add_constant(graph, halves(0, NULL, &value));
}

static tn_value_id add_transpose(tn_value_id x, int64_t a, int64_t b, int64_t c) {
  return add_node_with(graph, "Transpose", IDS(x), ATTRS(TN_INTS_ATTR("perm", a, b, c)));
}

Test(spellings, a_sum_of_two_is_an_add_unless_the_backend_has_a_kernel_for_it) {
  const tn_value_id x = add_input(graph, "x");
  add_output(graph, add_node(graph, "Sum", IDS(x, x)));
  assert_ok(tn_context_set_backend(context, "toy"));
  cr_assert_str_eq(placements(graph, TENSORS(filled(1, 2))), "kernel@toy");
  cr_assert_str_eq(pieces_of(graph, TENSORS(filled(1, 2))), "Add@toy");
  assert_floats(run_graph(graph, TENSORS(filled(1, 2))), 4);
  assert_ok(tn_context_set_backend(context, "core"));
  (void)register_fill("Sum", "core", VALUES(9));
  assert_floats(run_graph(graph, TENSORS(filled(1, 2))), 9);
}

Test(spellings, a_chain_of_transposes_is_one_or_none) {
  const tn_value_id turned = add_transpose(add_transpose(add_input(graph, "x"), 1, 0, 2), 0, 2, 1);
  add_output(graph, add_node(graph, "Neg", IDS(turned)));
  tn_tensor *x = floats(SHAPE(2, 1, 3), VALUES(1, 2, 3, 4, 5, 6));
  cr_assert_str_eq(placements(graph, &x, 1), "unused view kernel@reference");
  assert_floats(run_graph(graph, &x, 1), -1, -4, -2, -5, -3, -6);
}

Test(spellings, only_casts_that_lose_nothing_are_merged) {
  static const struct {
    tn_dtype by;
    float result;
    const char *placed;
  } chains[] = {{TN_FLOAT64, -2049.5F, "unused view"},
                {TN_FLOAT16, -2050, "kernel@reference kernel@reference"},
                {TN_INT32, -2049, "kernel@reference kernel@reference"}};
  for (size_t i = 0; i < TN_COUNT(chains); i++) {
    tn_graph_release(graph);
    graph = new_graph();
    add_output(graph,
               add_cast(graph, add_cast(graph, add_input(graph, "x"), chains[i].by), TN_FLOAT32));
    assert_floats(run_graph(graph, TENSORS(filled(1, -2049.5F))), chains[i].result);
    cr_assert_str_eq(placements(graph, TENSORS(filled(1, 0))), chains[i].placed);
  }
}

// Its first element, on both kinds of CPU backend.
static void assert_half_result(tn_tensor *x, float wanted) {
  for (const char *const *backend = STRINGS("reference", "core"); *backend; backend++) {
    assert_ok(tn_context_set_backend(context, *backend));
    tn_tensor *y = run_graph(graph, &x, 1);
    cr_assert_eq(tn_tensor_describe(y)->dtype, TN_FLOAT16);
    cr_assert_float_eq(first_float(cast(y, TN_FLOAT32)), wanted, fabsf(wanted) * 1e-3F, "on %s",
                       *backend);
  }
}

static tn_value_id add_normalised(tn_value_id x) {
  const tn_value_id squares = add_node(graph, "ReduceSum", IDS(add_node(graph, "Mul", IDS(x, x))));
  return add_node(graph, "Div", IDS(x, add_node(graph, "Sqrt", IDS(squares))));
}

Test(spellings, squares_of_float16_neither_overflow_nor_vanish) {
  add_output(graph, add_normalised(add_input(graph, "x")));
  assert_half_result(halves(SHAPE(2), VALUES(300, 400)), 0.6F);
  assert_half_result(halves(SHAPE(2), VALUES(0x3p-16F, 0x4p-16F)), 0.6F);
}

Test(spellings, a_wide_value_stays_wide_through_views_and_selections) {
  const tn_value_id x = add_input(graph, "x");
  const tn_value_id large =
      add_node(graph, "Flatten", IDS(add_node(graph, "Mul", IDS(x, add_half(1024)))));
  const tn_value_id both =
      add_node_with(graph, "Concat", IDS(large, add_node(graph, "Flatten", IDS(x))),
                    ATTRS(TN_INT_ATTR("axis", 0)));
  add_output(graph, add_node(graph, "Div", IDS(both, add_half(2048))));
  assert_half_result(halves(SHAPE(1), VALUES(1000)), 500);
}

Test(spellings, a_mask_of_the_lowest_float16_gives_no_nan) {
  const tn_value_id masked =
      add_node(graph, "Add", IDS(add_input(graph, "scores"), add_half(-65504)));
  add_output(graph, add_node(graph, "Softmax", IDS(masked)));
  assert_half_result(halves(SHAPE(2), VALUES(-100, -100)), 0.5F);
}

Test(spellings, an_explicit_cast_rounds) {
  const tn_value_id x = add_input(graph, "x");
  const tn_value_id sum = add_node(
      graph, "Add", IDS(add_cast(graph, x, TN_FLOAT32), add_constant(graph, filled(1, 0.25F))));
  add_output(graph, add_node(graph, "Sub", IDS(add_cast(graph, sum, TN_FLOAT16), x)));
  assert_half_result(halves(SHAPE(1), VALUES(2048)), 0);
}

Test(spellings, so_it_is_where_shapes_depend_on_the_data) {
  const tn_value_id x = add_input(graph, "x");
  add_output(graph,
             add_normalised(add_node(graph, "Gather", IDS(x, add_node(graph, "NonZero", IDS(x))))));
  assert_half_result(halves(SHAPE(3), VALUES(0, 300, 400)), 0.6F);
}

Test(spellings, a_float32_kernel_serves_a_float16_node) {
  const tn_backend_def backends[] = {TN_BACKEND(.name = "single")};
  const tn_kernel_def kernels[] = {TN_KERNEL(.op = "Exp", .backend = "single",
                                             .types = TN_TYPES(TN_FLOAT32), .run = fill_with_data,
                                             .data = (float[]){3})};
  tn_tensor *x = halves(SHAPE(1), VALUES(0));
  assert_ok(LOAD_INLINE("single", TN_BACKENDS(backends), TN_KERNELS(kernels)));
  assert_ok(tn_context_set_backend(context, "single"));
  add_output(graph, add_node(graph, "Exp", IDS(add_input(graph, "x"))));
  tn_tensor *y = run_graph(graph, &x, 1);
  cr_assert_eq(counters().fallbacks, 0);
  assert_floats(cast(y, TN_FLOAT32), 3);
}

Test(spellings, a_backend_that_asks_for_float16_gets_it) {
  const tn_backend_def backends[] = {
      TN_BACKEND(.name = "half", .extends = "core", .traits = TN_BACKEND_TRAIT_KEEPS_FLOAT16)};
  assert_ok(LOAD_INLINE("half", TN_BACKENDS(backends)));
  assert_ok(tn_context_set_backend(context, "half"));
  add_output(graph, add_normalised(add_input(graph, "x")));
  assert_floats(cast(run_graph(graph, TENSORS(halves(SHAPE(2), VALUES(300, 400)))), TN_FLOAT32), 0,
                0);
}
