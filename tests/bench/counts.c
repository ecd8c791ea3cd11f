// bench_counts: counts the allocations and locks in warm calls and plans.
#include "chain.h"

#include <dlfcn.h>
#include <pthread.h>

enum { RUNS = 1000 };

static long allocations;
static long locks;

static void *allocate(void *data, size_t bytes, size_t alignment) {
  (void)data;
  (void)alignment;
  allocations++;
  return aligned_alloc(64, bytes + 64 - bytes % 64);
}

static void release(void *data, void *memory) {
  (void)data;
  free(memory);
}

// Stands in front of the C library's, for the whole process.
__attribute__((visibility("default"))) int pthread_mutex_lock(pthread_mutex_t *mutex) {
  static union {
    void *address;
    int (*function)(pthread_mutex_t *);
  } real;
  if (!real.address) {
    real.address = dlsym(RTLD_NEXT, "pthread_mutex_lock");
  }
  locks++;
  return real.function(mutex);
}

static void work(tn_context *context, tn_graph *graph, tn_tensor *x) {
  tn_tensor *results[2] = {NULL, NULL};
  must(tn_call_by_name(context, "Add", (tn_tensor *[]){x, x}, 2, NULL, 0, &results[0], 1));
  must(tn_graph_run(context, graph, &x, 1, &results[1], 1));
  tn_tensor_release(results[0]);
  tn_tensor_release(results[1]);
}

int main(void) {
  const tn_platform platform = {.size = sizeof platform, .allocate = allocate, .free = release};
  tn_runtime *runtime = NULL;
  must(tn_runtime_create(
      &(tn_runtime_options){.size = sizeof(tn_runtime_options), .platform = &platform}, &runtime));
  tn_context *context = open_context(runtime, 1);
  tn_graph *graph = build_chain(runtime, context, 50);
  tn_tensor *x = make_floats(context, CHAIN_SHAPE, NULL);
  work(context, graph, x);
  work(context, graph, x);
  if (allocations == 0 || locks == 0) {
    give_up("the counters saw nothing of the cold runs");
  }
  allocations = locks = 0;
  for (int run = 0; run < RUNS; run++) {
    work(context, graph, x);
  }
  printf("{\"allocations\": %ld, \"locks\": %ld}\n", allocations, locks);
  return 0;
}
