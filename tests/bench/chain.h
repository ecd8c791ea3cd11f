// A graph of any length: small dense layers with skip connections, some of which fuse.
#ifndef TESTS_BENCH_CHAIN_H
#define TESTS_BENCH_CHAIN_H

#include "bench.h"

#define CHAIN_SHAPE 2, ((const int64_t[]){8, 8})

static inline tn_graph *build_chain(tn_runtime *runtime, tn_context *context, long nodes) {
  const tn_graph_port port = {.size = sizeof port, .name = "x", .rank = TN_ANY_RANK};
  tn_graph *graph = NULL;
  tn_value_id x = TN_NO_VALUE;
  must(tn_graph_create(runtime, &graph));
  must(tn_graph_add_input(graph, &port, &x));
  for (long count = 0; count < nodes; count += 5) {
    tn_tensor *weights = make_floats(context, CHAIN_SHAPE, NULL);
    tn_value_id w = TN_NO_VALUE;
    tn_value_id y = TN_NO_VALUE;
    must(tn_graph_add_constant(graph, weights, &w));
    tn_tensor_release(weights);
    must(tn_graph_add_node(graph, "MatMul", NULL, (tn_value_id[]){x, w}, 2, NULL, 0, &y, 1));
    must(tn_graph_add_node(graph, "Relu", NULL, (tn_value_id[]){y}, 1, NULL, 0, &y, 1));
    must(tn_graph_add_node(graph, "Mul", NULL, (tn_value_id[]){y, x}, 2, NULL, 0, &y, 1));
    must(tn_graph_add_node(graph, "Softmax", NULL, (tn_value_id[]){y}, 1, NULL, 0, &y, 1));
    must(tn_graph_add_node(graph, "Add", NULL, (tn_value_id[]){y, x}, 2, NULL, 0, &x, 1));
  }
  must(tn_graph_add_output(graph, &port, x));
  return graph;
}

#endif
