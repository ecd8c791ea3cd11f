// bench_planning NODES: times the planning of a graph, as its first run less its second.
#include "chain.h"

int main(int count, char **arguments) {
  const long nodes = count > 1 ? strtol(arguments[1], NULL, 10) : 0;
  if (nodes < 5) {
    give_up("usage: bench_planning NODES");
  }
  tn_runtime *runtime = NULL;
  must(tn_runtime_create(NULL, &runtime));
  tn_context *context = open_context(runtime, 1);
  tn_graph *graph = build_chain(runtime, context, nodes);
  tn_tensor *x = make_floats(context, CHAIN_SHAPE, NULL);
  tn_tensor *y = make_floats(context, CHAIN_SHAPE, NULL);
  double times[2];
  for (int run = 0; run < 2; run++) {
    const double start = now_ns();
    must(tn_graph_run(context, graph, &x, 1, &y, 1));
    times[run] = (now_ns() - start) / 1e6;
  }
  // With zero weights, each layer adds an eighth.
  float values[64];
  must(tn_tensor_read(y, values, sizeof values));
  const long layers = (nodes + 4) / 5;
  if (values[63] != (float)layers / 8) {
    give_up("the graph's result is wrong");
  }
  printf("{\"ms\": %f}\n", times[0] - times[1]);
  return 0;
}
