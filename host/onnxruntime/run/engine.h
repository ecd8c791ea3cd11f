// What a session's partitions share: the runtime, the contexts and the weights.
#ifndef ONNXRUNTIME_RUN_ENGINE_H
#define ONNXRUNTIME_RUN_ENGINE_H

#include "binary/ort.h"

#include <base/map.h>
#include <pthread.h>

// A context, and the run that has it now.
struct worker {
  tn_context *context;
  const volatile bool *terminate;
  struct worker *next;
};

struct engine {
  const struct ort *ort;
  tn_runtime *runtime;
  const char *backend;                  // null for the default
  uint32_t threads;                     // 0 for the default
  const OrtMemoryDevice *device_memory; // null for the provider of host memory

  pthread_mutex_t lock; // for the rest
  struct arena arena;
  struct worker *idle;
  name_map weights;
  struct weight *last_weight;
};

// Takes a share of the process's runtime, which finds its plugins if it is new.
tn_status share_runtime(tn_runtime **out_runtime);
// Whether the process has begun to exit. Plugins' libraries may then be half destroyed, so nothing
// of Tenon's is released any more.
bool is_exiting(void);
// ONNX Runtime frees much of the heap as it opens a model, and alone would use that again for its
// packed weights. Tenon maps its own, so this gives those pages back first.
void return_free_heap(void);

// The first five fields are set.
void engine_init(struct engine *engine);
// No worker is out.
void engine_end(struct engine *engine);

// There are as many workers as there have been runs at once.
tn_status engine_take_worker(struct engine *engine, struct worker **out_worker);
void engine_return_worker(struct engine *engine, struct worker *worker);

// One tensor for each constant of ONNX Runtime's, so that partitions share its copy on a device and
// its packed forms. It is the engine's. Constants that may take turns at one address need a `tag`
// each.
tn_status engine_weight(struct engine *engine, tn_context *context, const char *tag,
                        const struct ort_tensor *source, tn_tensor **out_tensor);

#endif
