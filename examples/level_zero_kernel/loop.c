// Runs a model on the GPU again and again while it watches a folder, and describes the first run
// after each change. It knows nothing of the plugins that will arrive there.
//
//   loop MODEL.onnx INPUT.npy FOLDER CHANGES      ends after that many changes in the folder
#include "../tour/tour.h"

#include <stdatomic.h>
#include <tenon/onnx.h>
#include <time.h>

enum { PATIENCE_SECONDS = 120 };

static atomic_int changes;

static void report(const tn_watch_event *event) {
  static const char *const outcomes[] = {"", "loaded", "replaced", "unloaded", "refused"};
  printf("  the watcher has %s '%s'%s%s\n", outcomes[event->outcome], event->plugin,
         *event->reason ? ": " : "", event->reason);
  changes++;
}

static uint64_t count_transfers(tn_runtime *runtime) {
  tn_list *spaces = NULL;
  uint64_t count = 0;
  check(tn_list_spaces(runtime, &spaces));
  for (size_t i = 0; i < tn_list_count(spaces); i++) {
    count += ((const tn_space_info *)tn_list_at(spaces, i))->transfers_in;
  }
  tn_list_release(spaces);
  return count;
}

static void explain_last_node(tn_context *context, tn_graph *model, tn_tensor *input) {
  tn_list *nodes = NULL;
  check(tn_graph_explain(context, model, &input, 1, &nodes));
  const tn_node_info *node = tn_list_at(nodes, tn_list_count(nodes) - 1);
  printf("%s on %s, by %s; ", node->op, node->backend, node->plugin);
  tn_list_release(nodes);
}

static void print_best_class(tn_tensor *output) {
  void *data = NULL;
  check(tn_tensor_map(output, TN_ACCESS_READ, &data));
  const float *scores = data;
  int64_t best = 0;
  for (int64_t i = 1; i < tn_tensor_describe(output)->count; i++) {
    best = scores[i] > scores[best] ? i : best;
  }
  printf("class %lld scores %.4f\n", (long long)best, scores[best]);
}

static void run_once(tn_runtime *runtime, tn_context *context, tn_graph *model, tn_tensor *input,
                     int describes) {
  const uint64_t before = count_transfers(runtime);
  tn_tensor *output = NULL;
  check(tn_graph_run(context, model, &input, 1, &output, 1));
  check(tn_tensor_wait(output));
  if (describes) {
    printf("loop: ");
    explain_last_node(context, model, input);
    printf("%llu transfers; ", (unsigned long long)(count_transfers(runtime) - before));
    print_best_class(output);
  }
  tn_tensor_release(output);
}

int main(int argc, char **argv) {
  if (argc != 5) {
    fprintf(stderr, "Usage: %s MODEL.onnx INPUT.npy FOLDER CHANGES\n", argv[0]);
    return 2;
  }
  setvbuf(stdout, NULL, _IOLBF, 0);
  tn_runtime *runtime = NULL;
  tn_watch *watch = NULL;
  tn_graph *model = NULL;
  tn_tensor *input = NULL;
  check(tn_runtime_create(NULL, &runtime));
  check(tn_watch_create(runtime, argv[3], TN_WATCH_THREAD, report, NULL, &watch));
  tn_context *context = open_context(runtime, "level_zero");
  check(tn_context_set_fallback(context, 0));
  check(tn_onnx_load(runtime, argv[1], NULL, &model));
  check(tn_onnx_read_tensor(context, argv[2], &input));
  run_once(runtime, context, model, input, 0); // the weights and the input cross now

  const long wanted = strtol(argv[4], NULL, 10);
  const time_t deadline = time(NULL) + PATIENCE_SECONDS;
  int told = -1;
  while (told < wanted && time(NULL) < deadline) {
    const int seen = changes;
    run_once(runtime, context, model, input, seen != told);
    told = seen;
  }
  tn_watch_release(watch);
  tn_tensor_release(input);
  tn_graph_release(model);
  close_all(runtime, context);
  return told < wanted;
}
