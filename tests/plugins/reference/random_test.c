// The random ops: their seeds, their distributions, and that no plan folds them.
#include "values.h"
#include <tenon/graph.h>

TestSuite(random, .init = start_reference, .fini = stop);

enum { COUNT = 40000 };

static const float *values_of(tn_tensor *tensor) {
  return tn_tensor_describe(tensor)->data;
}

static double moment(tn_tensor *tensor, int order) {
  double sum = 0;
  for (int i = 0; i < COUNT; i++) {
    sum += pow(values_of(tensor)[i], order);
  }
  return sum / COUNT;
}

static float draw_after_start(const char *setting) {
  stop();
  start_with(STRINGS(BUNDLED("reference")), STRINGS(setting));
  return *values_of(call_op("RandomNormalLike", TENSORS(F32(0)), NO_ATTRS));
}

Test(random, the_flag_makes_a_process_repeatable) {
  const float first = draw_after_start("reference.seed=7");
  cr_assert_neq(*values_of(call_op("RandomNormalLike", TENSORS(F32(0)), NO_ATTRS)), first);
  cr_assert_eq(draw_after_start("reference.seed=7"), first);
  cr_assert_neq(draw_after_start("reference.seed=8"), first);
  const float unseeded = draw_after_start(NULL);
  cr_assert_neq(draw_after_start(NULL), unseeded);
}

Test(random, the_distributions_have_their_moments) {
  assert_ok(tn_flag_set(runtime, "reference.seed", "1"));
  tn_tensor *normal = call_op(
      "RandomNormal", NULL, 0,
      ATTRS(TN_INTS_ATTR("shape", COUNT), TN_FLOAT_ATTR("mean", 1), TN_FLOAT_ATTR("scale", 2)));
  cr_assert_float_eq(moment(normal, 1), 1, 0.05);
  cr_assert_float_eq(moment(normal, 2), 5, 0.2);
  tn_tensor *uniform = call_op("RandomUniformLike", TENSORS(normal), NO_ATTRS);
  cr_assert_float_eq(moment(uniform, 1), 1.0 / 2, 0.01);
  cr_assert_float_eq(moment(uniform, 2), 1.0 / 3, 0.01);
  tn_tensor *chances = call_op("Mul", TENSORS(uniform, uniform), NO_ATTRS);
  cr_assert_float_eq(moment(call_op("Bernoulli", TENSORS(chances), NO_ATTRS), 1), 1.0 / 3, 0.01);
  tn_tensor *logits = floats(SHAPE(1, 3), VALUES(0, -INFINITY, logf(3)));
  tn_tensor *classes =
      call_op("Multinomial", TENSORS(logits), ATTRS(TN_INT_ATTR("sample_size", COUNT)));
  cr_assert_float_eq(moment(call_op("Cast", TENSORS(classes), ATTRS(TN_INT_ATTR("to", 1))), 1), 1.5,
                     0.03);
}

Test(random, a_node_without_inputs_differs_in_each_run) {
  tn_graph *graph = NULL;
  tn_value_id value = 0;
  tn_tensor *results[2] = {NULL};
  assert_ok(tn_graph_create(runtime, &graph));
  assert_ok(tn_graph_add_node(graph, "RandomUniform", NULL, NULL, 0,
                              ATTRS(TN_INTS_ATTR("shape", 1), TN_FLOAT_ATTR("seed", 3)), &value,
                              1));
  assert_ok(tn_graph_add_output(graph, &(tn_graph_port){.size = sizeof(tn_graph_port), .name = "y"},
                                value));
  for (int i = 0; i < 2; i++) {
    assert_ok(tn_graph_run(context, graph, NULL, 0, &results[i], 1));
  }
  cr_assert_neq(*values_of(results[0]), *values_of(results[1]));
  tn_graph_release(graph);
}
