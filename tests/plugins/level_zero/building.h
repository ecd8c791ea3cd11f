// Builds a graph for a test on the GPU.
#ifndef TESTS_LEVEL_ZERO_BUILDING_H
#define TESTS_LEVEL_ZERO_BUILDING_H

#include "gpu.h"

static tn_graph *graph;
static tn_tensor *inputs[4];
static uint32_t input_count;

static inline void begin(void) {
  start_gpu();
  assert_ok(tn_graph_create(runtime, &graph));
}

static inline void end(void) {
  tn_graph_release(graph);
  stop_gpu();
}

static inline tn_value_id input(tn_tensor *tensor) {
  const tn_graph_port port = {
      .size = sizeof port, .name = "abcd" + input_count, .rank = TN_ANY_RANK};
  tn_value_id value = TN_NO_VALUE;
  inputs[input_count++] = tensor;
  assert_ok(tn_graph_add_input(graph, &port, &value));
  return value;
}

static inline tn_value_id constant(tn_tensor *tensor) {
  tn_value_id value = TN_NO_VALUE;
  assert_ok(tn_graph_add_constant(graph, tensor, &value));
  return value;
}

static inline tn_value_id add_node(const char *op, const tn_value_id *from, uint32_t count) {
  tn_value_id value = TN_NO_VALUE;
  assert_ok(tn_graph_add_node(graph, op, NULL, from, count, NO_ATTRS, &value, 1));
  return value;
}

#define IDS(...) ((const tn_value_id[]){__VA_ARGS__})
#define node(op, ...) add_node(op, IDS(__VA_ARGS__), sizeof IDS(__VA_ARGS__) / sizeof(tn_value_id))
#define weights(...) constant(noise(TN_FLOAT32, __VA_ARGS__))

static inline void output(tn_value_id value) {
  const tn_graph_port port = {
      .size = sizeof port, .name = "wxyz" + tn_graph_output_count(graph), .rank = TN_ANY_RANK};
  assert_ok(tn_graph_add_output(graph, &port, value));
}

#endif
