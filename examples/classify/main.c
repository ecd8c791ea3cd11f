// An application: runs a model of one input and one output, and prints the class that scores
// highest and the plugin that served each node. It knows no backend, so it can use any.
//
//   classify ../model/shapes.onnx ../model/sample.npy [BACKEND]
#include <stdio.h>
#include <tenon/onnx.h>
#include <tenon/tenon.h>

static tn_status print_best(tn_tensor *output) {
  const tn_view *view = tn_tensor_describe(output);
  if (view->dtype != TN_FLOAT32 || view->count == 0) {
    return tn_set_error(TN_UNSUPPORTED, "the model's output holds no float32 scores");
  }
  void *data = NULL;
  TN_TRY(tn_tensor_map(output, TN_ACCESS_READ, &data));
  const float *scores = data;
  int64_t best = 0;
  for (int64_t i = 1; i < view->count; i++) {
    best = scores[i] > scores[best] ? i : best;
  }
  printf("class %lld scores %.2f\n", (long long)best, scores[best]);
  return TN_OK;
}

static tn_status print_plan(tn_context *context, tn_graph *graph, tn_tensor *input) {
  tn_list *nodes = NULL;
  TN_TRY(tn_graph_explain(context, graph, &input, 1, &nodes));
  for (size_t i = 0; i < tn_list_count(nodes); i++) {
    const tn_node_info *node = tn_list_at(nodes, i);
    if (node->placement == TN_PLACED_KERNEL || node->placement == TN_PLACED_REGION) {
      printf("  %s on %s, by %s\n", node->op, node->backend, node->plugin);
    }
  }
  tn_list_release(nodes);
  return TN_OK;
}

static tn_status classify(tn_context *context, tn_graph *graph, const char *input_path,
                          const char *backend) {
  tn_tensor *input = NULL;
  tn_tensor *output = NULL;
  TN_TRY(tn_context_set_backend(context, backend)); // null chooses the best that starts
  TN_TRY(tn_scope_begin(context)); // it owns the tensors, and ends with the context
  TN_TRY(tn_onnx_read_tensor(context, input_path, &input));
  TN_TRY(tn_graph_run(context, graph, &input, 1, &output, 1));
  TN_TRY(print_best(output));
  return print_plan(context, graph, input);
}

int main(int argc, char **argv) {
  if (argc < 3 || argc > 4) {
    fprintf(stderr, "Usage: %s MODEL.onnx INPUT.npy [BACKEND]\n", argv[0]);
    return 2;
  }
  tn_runtime *runtime = NULL;
  tn_context *context = NULL;
  tn_graph *graph = NULL;
  const int failed = tn_runtime_create(NULL, &runtime) != TN_OK ||
                     tn_context_create(runtime, &context) != TN_OK ||
                     tn_onnx_load(runtime, argv[1], NULL, &graph) != TN_OK ||
                     classify(context, graph, argv[2], argv[3]) != TN_OK;
  if (failed) {
    fprintf(stderr, "%s: %s\n", argv[0], tn_last_error());
  }
  tn_graph_release(graph);
  tn_context_release(context);
  tn_runtime_release(runtime);
  return failed;
}
