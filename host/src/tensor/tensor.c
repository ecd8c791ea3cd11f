// Makes and releases tensors and their storage.
#include "tensor/tensor.h"

#include "base/text.h"
#include "tensor/attachment.h"
#include "tensor/holdings.h"

#include <inttypes.h>
#include <tenon/tensor.h>

// `base` is the storage's address, or null if its tensors have none.
ALWAYS_INLINE tn_tensor *init_tensor(tn_tensor *tensor, struct storage *storage, char *base,
                                     const struct layout *layout, int64_t offset) {
  layout_copy(&tensor->layout, tensor->dims, layout);
  tensor->layout.view.flags &= TN_VIEW_DENSE;
  tensor->layout.view.data = base ? base + offset : NULL;
  tensor->layout.view.tensor = tensor;
  tensor->storage = storage;
  tensor->offset = offset;
  tensor->begin = (uintptr_t)base + (uintptr_t)(offset + layout->low);
  tensor->end = (uintptr_t)base + (uintptr_t)(offset + layout->high);
  tensor->uninitialised = false;
  store_relaxed(&tensor->in_graph, false);
  store_release(&tensor->refs, 1);
  return tensor;
}

ALWAYS_INLINE tn_tensor *init_block(struct block *block, char *host, uint64_t bytes,
                                    const struct layout *layout, int64_t offset,
                                    struct origin origin) {
  struct storage *storage = &block->storage;
  store_relaxed(&storage->tag, plain_tag(block->runtime) | (host ? 0 : TAG_INDIRECT | TAG_STALE));
  store_relaxed(&storage->refs, 1);
  storage->id = pool_next_id(block->pool);
  storage->bytes = bytes;
  storage->host = host;
  storage->origin = origin;
  return init_tensor(&block->tensor, storage, host, layout, offset);
}

tn_tensor *tensor_in_block(struct block *block, char *host, uint64_t bytes,
                           const struct layout *layout, int64_t offset) {
  return init_block(block, host, bytes, layout, offset, (struct origin){0});
}

ALWAYS_INLINE tn_tensor *new_unannounced(struct block *block, const struct layout *layout,
                                         struct origin origin) {
  const uint64_t bytes = (uint64_t)layout->high;
  if (UNLIKELY(!block)) {
    return NULL;
  }
  pool_charge(block, bytes);
  return init_block(block, block->data, bytes, layout, 0, origin);
}

static void announce(tn_tensor *tensor, const struct space *space) {
  if (UNLIKELY(space || host_has_listeners(runtime_of(tensor->storage)))) {
    hooks_notify(tensor->storage, TN_TRACKER_EVENT_CREATE, space_name(space), NULL);
  }
}

tn_tensor *tensor_new(struct pool *pool, const struct layout *layout, struct origin origin) {
  tn_tensor *tensor = new_unannounced(pool_take(pool, (uint64_t)layout->high), layout, origin);
  if (LIKELY(tensor)) {
    announce(tensor, NULL);
  }
  return tensor;
}

tn_status tensor_new_from(struct pool *pool, tn_dtype dtype, uint32_t rank, const int64_t *shape,
                          const void *data, struct origin origin, tn_tensor **out_tensor) {
  struct layout layout;
  int64_t dims[2 * TN_MAX_RANK];
  TN_TRY(layout_init(&layout, dims, dtype, rank, shape, NULL));
  tn_tensor *tensor =
      new_unannounced(pool_take_lasting(pool, (uint64_t)layout.high), &layout, origin);
  if (!tensor) {
    return TN_OUT_OF_MEMORY;
  }
  if (data) {
    memcpy(tensor->storage->host, data, tensor->storage->bytes);
  } else {
    memset(tensor->storage->host, 0, tensor->storage->bytes);
  }
  announce(tensor, NULL);
  *out_tensor = tensor;
  return TN_OK;
}

tn_status tensor_new_in_arena(struct pool *pool, struct storage *host, struct place place,
                              const struct layout *layout, struct origin origin,
                              tn_tensor **out_tensor) {
  struct block *block = pool_take(pool, 0);
  if (!block) {
    return TN_OUT_OF_MEMORY;
  }
  struct storage *storage = &block->storage;
  tn_tensor *tensor = init_block(block, host ? host->host + place.offset : NULL,
                                 (uint64_t)layout->high, layout, 0, origin);
  struct residency *residency = NULL;
  if (host) {
    storage_retain(host);
    storage->base = host;
  } else if (residency_ensure(storage, &residency) == TN_OK) {
    struct edit edit;
    edit_begin(&edit, storage);
    copy_add(&edit, place);
    edit_end(&edit);
  } else {
    storage->id = 0; // no hook has heard of it
    tensor_release(tensor);
    return TN_OUT_OF_MEMORY;
  }
  announce(tensor, space_of(place));
  *out_tensor = tensor;
  return TN_OK;
}

tn_status tensor_new_in(struct pool *pool, struct space *space, const struct layout *layout,
                        struct origin origin, tn_tensor **out_tensor) {
  if (!space) {
    *out_tensor = tensor_new(pool, layout, origin);
    return *out_tensor ? TN_OK : TN_OUT_OF_MEMORY;
  }
  struct place place = {0};
  TN_TRY(allocate_or_evict(space, (uint64_t)layout->high, BUFFER_TENSOR, &place.buffer));
  const tn_status status = tensor_new_in_arena(pool, NULL, place, layout, origin, out_tensor);
  buffer_release(place.buffer);
  return status;
}

tn_status tensor_new_view(struct pool *pool, tn_tensor *source, const struct layout *layout,
                          int64_t offset, tn_tensor **out_tensor) {
  struct storage *storage = source->storage;
  const bool empty = layout->view.count == 0;
  const int64_t start = empty ? 0 : source->offset + offset;
  if (start + layout->low < 0 || start + layout->high > (int64_t)storage->bytes) {
    struct text text;
    text_clear(&text);
    text_add_view(&text, &layout->view);
    return invalid("a view of %s reaches from byte %" PRId64 " to %" PRId64
                   " of a storage of %" PRIu64,
                   text.data, start + layout->low, start + layout->high, storage->bytes);
  }
  struct block *block = pool_take(pool, 0);
  if (!block) {
    return TN_OUT_OF_MEMORY;
  }
  storage_retain(storage);
  char *data = source->layout.view.data;
  *out_tensor =
      init_tensor(&block->tensor, storage, data ? data - source->offset : NULL, layout, start);
  return TN_OK;
}

tn_status tensor_new_copy(struct workspace *workspace, struct stream *stream, tn_tensor *source,
                          const struct layout *layout, tn_tensor **out_tensor) {
  if (stream && !stream->space->device->copy) {
    note_host_detour(stream->space, source);
    stream = NULL;
  }
  tn_tensor *copy = NULL;
  struct space *space = stream ? stream->space : NULL;
  TN_TRY(tensor_new_in(workspace->pool, space, layout, source->storage->origin, &copy));
  copy->uninitialised = true;
  const tn_status status = tensor_copy(workspace, stream, copy, source);
  copy->uninitialised = false;
  if (status != TN_OK) {
    tensor_release(copy);
    return status;
  }
  *out_tensor = copy;
  return TN_OK;
}

tn_status tensor_new_dense(struct workspace *workspace, struct stream *stream, tn_tensor *source,
                           tn_tensor **out_tensor) {
  struct layout layout;
  int64_t dims[2 * TN_MAX_RANK];
  layout_init_dense(&layout, dims, &source->layout.view);
  return tensor_new_copy(workspace, stream, source, &layout, out_tensor);
}

tn_status tensor_new_strided_copy(struct workspace *workspace, struct stream *stream,
                                  tn_tensor *source, tn_tensor **out_tensor) {
  const struct layout *layout = &source->layout;
  const int64_t count = (layout->high - layout->low) / (int64_t)TN_DTYPE_SIZE(layout->view.dtype);
  struct layout reach;
  int64_t dims[2];
  layout_init_dense(&reach, dims,
                    &(tn_view){.dtype = layout->view.dtype, .rank = 1, .shape = &count});
  tn_tensor *all = NULL;
  tn_tensor *copy = NULL;
  TN_TRY(tensor_new_view(workspace->pool, source, &reach, layout->low, &all));
  tn_status status = tensor_new_dense(workspace, stream, all, &copy);
  if (status == TN_OK) {
    status = tensor_new_view(workspace->pool, copy, layout, -layout->low, out_tensor);
  }
  tensor_release(copy);
  tensor_release(all);
  return status;
}

static void release_attached(const tn_host *host, void *tensor) {
  (void)host;
  tensor_release(tensor);
}

tn_status tensor_dense_constant(struct workspace *workspace, tn_tensor *constant,
                                tn_tensor **out_tensor) {
  const tn_view *view = &constant->layout.view;
  if (is_dense(view)) {
    *out_tensor = constant;
    return TN_OK;
  }
  int64_t name[2 * TN_MAX_RANK + 1] = {constant->offset};
  memcpy(name + 1, constant->dims, 2 * sizeof *name * view->rank);
  const struct attachment_key key = {.bytes = name, .size = (2 * view->rank + 1) * sizeof *name};
  void *found = attachment_find(constant->storage, &key);
  if (!found) {
    tn_tensor *dense = NULL;
    TN_TRY(tensor_new_dense(workspace, NULL, constant, &dense));
    (void)tensor_freeze(dense);
    store_relaxed(&dense->in_graph, true);
    found = dense;
    TN_TRY(attachment_add(constant->storage, &key, release_attached, &found));
  }
  *out_tensor = found;
  return TN_OK;
}

static bool is_plain(struct storage *storage) {
  return !load_acquire(&storage->residency) && !storage->base && !block_of(storage)->release &&
         !host_has_listeners(runtime_of(storage));
}

static NOINLINE void dispose(struct storage *storage) {
  struct storage *base = storage->base;
  if (load_acquire(&storage->residency)) {
    residency_destroy(storage);
  }
  hooks_notify(storage, TN_TRACKER_EVENT_DISPOSE, space_name(NULL), NULL);
  storage->base = NULL;
  pool_give(block_of(storage));
  storage_release(base);
}

// The only holder needs no atomic operation, since nobody else can take a reference.
ALWAYS_INLINE bool drop_reference(atomic_uint *refs, bool others_may_retain) {
  if (LIKELY(load_acquire(refs) == 1 && !others_may_retain)) {
    store_relaxed(refs, 0);
    return true;
  }
  return atomic_fetch_sub(refs, 1) == 1;
}

// A walk of the residencies retains storages by itself. The count is read first, since another
// holder may add a residency just before it lets go.
ALWAYS_INLINE bool drop_storage_reference(struct storage *storage) {
  const bool alone = load_acquire(&storage->refs) == 1;
  return drop_reference(&storage->refs, !alone || load_acquire(&storage->residency));
}

// True if the caller must dispose of it. Plain host memory has gone back to its pool by then.
ALWAYS_INLINE bool needs_disposal(struct storage *storage) {
  if (!storage || !drop_storage_reference(storage)) {
    return false;
  }
  if (LIKELY(is_plain(storage))) {
    pool_give(block_of(storage));
    return false;
  }
  return true;
}

void storage_release(struct storage *storage) {
  if (needs_disposal(storage)) {
    dispose(storage);
  }
}

// Returns the storage, whose reference passes to the caller, if this was the last of the tensor's.
ALWAYS_INLINE struct storage *end_tensor(tn_tensor *tensor) {
  if (!tensor || !drop_reference(&tensor->refs, false)) {
    return NULL;
  }
  if (UNLIKELY(load_relaxed(&tensor->holds))) { // a plugin has passed its reference on
    holds_forget(tensor);
  }
  struct storage *storage = tensor->storage;
  struct block *block = CONTAINER_OF(tensor, struct block, tensor);
  if (storage != &block->storage) {
    pool_give(block);
  }
  return storage;
}

void tensor_release(tn_tensor *tensor) {
  storage_release(end_tensor(tensor));
}

static void dispose_queued(struct deferred_ref *later) {
  dispose(CONTAINER_OF(later, struct storage, later));
}

void tensor_release_later(tn_tensor *tensor) {
  struct storage *storage = end_tensor(tensor);
  if (needs_disposal(storage)) {
    deferred_init(&storage->later, dispose_queued);
    deferred_release(runtime_of(storage), &storage->later);
  }
}

void tn_tensor_retain(tn_tensor *tensor) {
  if (tensor) {
    tensor_retain(tensor);
  }
}

void tn_tensor_release(tn_tensor *tensor) {
  struct storage *storage = end_tensor(tensor);
  if (UNLIKELY(needs_disposal(storage))) {
    tn_runtime *runtime = runtime_hold(runtime_of(storage));
    dispose(storage);
    reclaim_collect(runtime);
    runtime_drop(runtime);
  }
}
