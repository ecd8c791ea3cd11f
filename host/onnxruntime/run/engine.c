// Keeps a session's contexts and weights.
#include "run/engine.h"

#include "run/places.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <tenon/tenon.h>

struct weight {
  tn_tensor *tensor;
  struct weight *previous;
};

static atomic_bool exiting;

static void note_exit(void) {
  exiting = true;
}

static void watch_exit(void) {
  (void)atexit(note_exit);
}

bool is_exiting(void) {
  return exiting;
}

tn_status share_runtime(tn_runtime **out_runtime) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  const tn_runtime_options options = {.size = sizeof options, .flags = TN_RUNTIME_SHARED};
  TN_TRY(tn_runtime_create(&options, out_runtime));
  pthread_once(&once, watch_exit); // after the plugins' handlers, so as to run before them
  return TN_OK;
}

void return_free_heap(void) {
  (void)malloc_trim(0);
}

void engine_init(struct engine *engine) {
  pthread_mutex_init(&engine->lock, NULL);
  engine->arena = arena_make(tn_runtime_platform(engine->runtime));
}

void engine_end(struct engine *engine) {
  places_drop_owned(engine);
  for (const struct worker *worker = engine->idle; worker; worker = worker->next) {
    tn_context_release(worker->context);
  }
  for (const struct weight *weight = engine->last_weight; weight; weight = weight->previous) {
    tn_tensor_release(weight->tensor);
  }
  arena_free(&engine->arena);
  pthread_mutex_destroy(&engine->lock);
}

static int32_t is_terminated(void *data) {
  const struct worker *worker = data;
  return worker->terminate && __atomic_load_n(worker->terminate, __ATOMIC_RELAXED);
}

static tn_status set_up(const struct engine *engine, struct worker *worker) {
  TN_TRY(tn_context_create(engine->runtime, &worker->context));
  TN_TRY(tn_context_set_backend(worker->context, engine->backend));
  TN_TRY(tn_context_set_threads(worker->context, engine->threads));
  return tn_context_set_interrupt(worker->context, is_terminated, worker);
}

tn_status engine_take_worker(struct engine *engine, struct worker **out_worker) {
  pthread_mutex_lock(&engine->lock);
  struct worker *worker = engine->idle ? engine->idle : ARENA_NEW(&engine->arena, struct worker, 1);
  engine->idle = worker ? worker->next : NULL;
  pthread_mutex_unlock(&engine->lock);
  if (!worker) {
    return out_of_memory();
  }
  const tn_status status = worker->context ? TN_OK : set_up(engine, worker);
  if (status != TN_OK) {
    tn_context_release(worker->context);
    worker->context = NULL;
    engine_return_worker(engine, worker);
    return status;
  }
  *out_worker = worker;
  return TN_OK;
}

void engine_return_worker(struct engine *engine, struct worker *worker) {
  worker->terminate = NULL;
  pthread_mutex_lock(&engine->lock);
  worker->next = engine->idle;
  engine->idle = worker;
  pthread_mutex_unlock(&engine->lock);
}

static tn_status add_weight(struct engine *engine, tn_context *context,
                            const struct ort_tensor *source, const char *key,
                            tn_tensor **out_tensor) {
  struct weight *weight = ARENA_NEW(&engine->arena, struct weight, 1);
  if (!weight) {
    return out_of_memory();
  }
  TN_TRY(ort_tensor_import(context, source, TN_IMPORT_FROZEN, &weight->tensor));
  tn_tensor_retain(*out_tensor = weight->tensor);
  weight->previous = engine->last_weight;
  engine->last_weight = weight;
  return map_put(&engine->arena, &engine->weights, key, weight->tensor);
}

// Two constants may share their memory, and differ in shape.
static const char *key_of(struct arena *arena, const char *tag, const struct ort_tensor *source) {
  const char *key = arena_format(arena, "%s %p %" PRIx32, tag, source->data, source->dtype);
  for (uint32_t axis = 0; axis < source->rank; axis++) {
    key = arena_format(arena, "%s %" PRId64, key, source->shape[axis]);
  }
  return key;
}

tn_status engine_weight(struct engine *engine, tn_context *context, const char *tag,
                        const struct ort_tensor *source, tn_tensor **out_tensor) {
  pthread_mutex_lock(&engine->lock);
  const char *key = key_of(&engine->arena, tag, source);
  tn_status status = arena_status(&engine->arena);
  *out_tensor = status == TN_OK ? map_get(&engine->weights, key) : NULL;
  if (status == TN_OK && !*out_tensor) {
    status = add_weight(engine, context, source, key, out_tensor);
  }
  engine->arena.failed = false; // a later run may have the memory
  pthread_mutex_unlock(&engine->lock);
  return status;
}
