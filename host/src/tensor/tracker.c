// The tracker's figures. They are summed when asked for, so that making a tensor counts nothing
// that other threads count too.
#include "tensor/tracker.h"

#include "base/list.h"
#include "base/text.h"
#include "device/buffer.h"
#include "tensor/holdings.h"
#include <sized.h>

#include <tenon/tracker.h>

enum { SHARED_POOL_LIMIT = 64 << 20 };

void tracker_init(tn_runtime *runtime) {
  struct tracker *tracker = runtime->tracker;
  lock_init(&tracker->lock);
  lock_init(&tracker->shared_lock);
  lock_init(&tracker->spare_residencies.lock);
  lock_init_recursive(&tracker->walk_lock);
  ring_init(&tracker->pools);
  ring_init(&tracker->residencies);
  ring_init(&tracker->hooks);
  pool_init(&tracker->shared, runtime, SHARED_POOL_LIMIT);
}

void tracker_destroy(tn_runtime *runtime) {
  pool_trim(&runtime->tracker->shared);
  spares_trim(runtime);
  holds_destroy(runtime);
  DELETE(runtime, runtime->tracker->attachment_buckets);
  for (void *spare = NULL; (spare = free_list_pop(&runtime->tracker->spare_residencies));) {
    DELETE(runtime, spare);
  }
}

uint64_t tracker_peak(struct tracker *tracker) {
  assert(is_locked(&tracker->lock));
  const uint64_t peak = atomic_load(&tracker->peak_sum);
  return peak > tracker->past_peak ? peak : tracker->past_peak;
}

void tracker_visit(struct tracker *tracker, void (*visit)(struct block *block, void *data),
                   void *data) {
  assert(is_locked(&tracker->lock));
  RING_EACH(struct pool, pool, &tracker->pools) {
    RING_EACH(struct block, block, &pool->blocks) {
      visit(block, data);
    }
  }
}

static void visit_blocks(tn_runtime *runtime, void (*visit)(struct block *block, void *data),
                         void *data) {
  lock(&runtime->tracker->lock);
  tracker_visit(runtime->tracker, visit, data);
  unlock(&runtime->tracker->lock);
}

static tn_space_info space_info(tn_list *list, const char *name, struct traffic *traffic) {
  return (tn_space_info){.size = sizeof(tn_space_info),
                         .name = list_string(list, name),
                         .transfers_in = atomic_load(&traffic->transfers_in),
                         .transfers_out = atomic_load(&traffic->transfers_out),
                         .bytes_in = atomic_load(&traffic->bytes_in),
                         .bytes_out = atomic_load(&traffic->bytes_out)};
}

static void count_host_memory(struct block *block, void *data) {
  tn_space_info *info = data;
  const uint64_t charge = load_relaxed(&block->charge);
  if (charge != 0 && load_relaxed(&block->storage.refs) != 0) {
    info->storages++;
    info->bytes += charge - 1;
  } else {
    info->reserved_bytes += block->capacity + load_relaxed(&block->borrowed);
  }
}

static void list_device(tn_list *list, struct space *space) {
  buffers_collect(space, false);
  tn_space_info info = space_info(list, space->name, &space->traffic);
  lock(&space->lock);
  info.storages = space->tensors;
  info.bytes = space->bytes;
  info.peak_bytes = space->peak_bytes;
  info.reserved_bytes = space->reserved_bytes;
  unlock(&space->lock);
  list_add(list, &info);
}

tn_status tn_list_spaces(tn_runtime *runtime, tn_list **out_list) {
  REQUIRE(runtime && out_list);
  tn_list *list = NULL;
  reclaim_collect(runtime);
  TN_TRY(list_create(&runtime->platform, &list));
  tn_space_info host = space_info(list, space_name(NULL), &runtime->tracker->traffic);
  visit_blocks(runtime, count_host_memory, &host);
  host.reserved_bytes += atomic_load(&runtime->tracker->spares.bytes);
  lock(&runtime->tracker->lock);
  host.peak_bytes = tracker_peak(runtime->tracker);
  unlock(&runtime->tracker->lock);
  list_add(list, &host);
  for (struct instance *instance = NULL; (instance = instance_next(runtime, instance));) {
    if (instance->space && !instance->parent && instance->status == TN_OK) {
      list_device(list, instance->space);
    }
  }
  reclaim_collect(runtime);
  return list_finish(list, TN_OK, out_list);
}

static void list_tensor(struct block *block, void *data) {
  tn_list *list = data;
  const tn_tensor *tensor = &block->tensor;
  const uint32_t refs = load_acquire(&tensor->refs);
  if (refs == 0 || refs == tensor->listed) {
    return;
  }
  const struct storage *storage = tensor->storage;
  const tn_view *view = &tensor->layout.view;
  struct text text;
  text_clear(&text);
  text_add_view(&text, view);
  const struct origin origin = storage->origin;
  if (origin.op) {
    text_add(&text, " from %s on %s", origin.op, origin.backend);
  } else if (origin.plugin) {
    text_add(&text, " from the plugin %s on the host", origin.plugin);
  } else {
    text_add(&text, " from the application on the host");
  }
  holds_describe(&text, tensor);
  list_add(list, &(tn_tensor_info){
                     .size = sizeof(tn_tensor_info),
                     .references = refs - tensor->listed,
                     .storage = storage->id,
                     .bytes = storage->bytes,
                     .dtype = view->dtype,
                     .rank = view->rank,
                     .shape = arena_copy(&list->arena, view->shape, view->rank, sizeof(int64_t)),
                     .op = list_string(list, storage->origin.op),
                     .backend = list_string(list, storage->origin.backend),
                     .text = list_string(list, text.data),
                     .plugin = list_string(list, origin.plugin)});
}

tn_status tn_list_tensors(tn_runtime *runtime, tn_list **out_list) {
  REQUIRE(runtime && out_list);
  tn_list *list = NULL;
  reclaim_collect(runtime);
  TN_TRY(list_create(&runtime->platform, &list));
  visit_blocks(runtime, list_tensor, list);
  return list_finish(list, TN_OK, out_list);
}

static void count_tensor(struct block *block, void *data) {
  *(uint64_t *)data += load_relaxed(&block->tensor.refs) != 0;
}

tn_status tn_runtime_get_counters(tn_runtime *runtime, tn_counters *counters) {
  REQUIRE(runtime && counters && sized_is_plausible(counters));
  reclaim_collect(runtime);
  tn_counters result = {.size = sizeof result,
                        .prepares = atomic_load(&runtime->prepares),
                        .plans = atomic_load(&runtime->plans),
                        .fallbacks =
                            readers_fallbacks(runtime) + atomic_load(&runtime->host_detours),
                        .backend_starts = atomic_load(&runtime->backend_starts),
                        .worker_restarts = atomic_load(&runtime->worker_restarts),
                        .promotions = atomic_load(&runtime->promotions),
                        .rejections = atomic_load(&runtime->rejections)};
  visit_blocks(runtime, count_tensor, &result.tensors);
  lock(&runtime->tracker->lock);
  result.attachments = runtime->tracker->attachments;
  unlock(&runtime->tracker->lock);
  (void)sized_write(counters, &result);
  return TN_OK;
}
