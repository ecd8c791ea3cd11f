// Allocates, orders and frees a device's memory.
#include "device/buffer.h"

#include <inttypes.h>

// Needs the space's lock.
static void count(struct buffer *buffer, int sign) {
  struct space *space = buffer->space;
  assert(is_locked(&space->lock));
  const uint64_t bytes = (uint64_t)sign * buffer->bytes;
  if (buffer->use == BUFFER_TENSOR) {
    space->tensors += (uint64_t)sign;
    space->bytes += bytes;
    space->peak_bytes = space->bytes > space->peak_bytes ? space->bytes : space->peak_bytes;
  } else {
    space->reserved_bytes += bytes;
  }
}

static void activate(struct buffer *buffer, uint64_t bytes, enum buffer_use use) {
  atomic_store(&buffer->refs, 1);
  buffer->bytes = bytes;
  buffer->use = use;
  lock(&buffer->space->lock);
  count(buffer, 1);
  unlock(&buffer->space->lock);
  deferred_retain(&buffer->space->instance->ref);
}

static tn_status create(struct space *space, uint64_t capacity, struct buffer **out_buffer) {
  TN_TRY(space_check(space));
  struct buffer *buffer = free_list_take(space->runtime, &space->buffers, sizeof *buffer);
  if (!buffer) {
    return out_of_memory();
  }
  buffer->space = space;
  buffer->capacity = capacity;
  buffer->imported = buffer->adopted = buffer->is_shared = false;
  buffer->release = NULL;
  *out_buffer = buffer;
  return TN_OK;
}

// The write fence at 0, then the reads. `out_fence` may be null even when there are more.
static bool fence_at(struct buffer *buffer, size_t index, struct fence **out_fence) {
  lock(&buffer->space->lock);
  const bool exists = index <= buffer->reads.count;
  *out_fence = NULL;
  if (exists) {
    *out_fence = fence_retain(index ? buffer->reads.items[index - 1] : buffer->write);
  }
  unlock(&buffer->space->lock);
  return exists;
}

static bool work_is_done(struct buffer *buffer, bool block) {
  bool done = true;
  struct fence *fence = NULL;
  for (size_t i = 0; done && fence_at(buffer, i, &fence); i++) {
    if (fence && block) {
      fence_block(fence);
    }
    done = !fence || fence_poll(fence);
    fence_release(fence);
  }
  return done;
}

// Needs the space's lock, unless the buffer has no reference left.
static void forget_fences(struct buffer *buffer) {
  fence_release(buffer->write);
  buffer->write = NULL;
  while (buffer->reads.count != 0) {
    fence_release(buffer->reads.items[--buffer->reads.count]);
  }
}

static void destroy(struct buffer *buffer) {
  struct space *space = buffer->space;
  const tn_device_def *device = space->device;
  forget_fences(buffer);
  if (!space->lost) {
    const tn_backend_call call = space_enter(space, NULL);
    if (!buffer->imported) {
      device->free(&call, buffer->handle, buffer->capacity);
    } else if (device->release_import) {
      device->release_import(&call, buffer->handle);
    }
    space_leave(space);
  }
  if (buffer->release) {
    buffer->release(buffer->release_data);
  }
  lock(&space->lock);
  count(buffer, -1);
  unlock(&space->lock);
  free_list_give(&space->buffers, buffer);
}

static void defer_free(struct buffer *buffer) {
  struct space *space = buffer->space;
  lock(&space->lock);
  ring_append(buffer->adopted ? &space->reusable : &space->released, &buffer->link);
  unlock(&space->lock);
}

// Null if the ring is empty.
static struct buffer *take_oldest(struct space *space, struct link *ring) {
  struct buffer *buffer = NULL;
  lock(&space->lock);
  if (!ring_empty(ring)) {
    buffer = CONTAINER_OF(ring->next, struct buffer, link);
    ring_remove(&buffer->link);
  }
  unlock(&space->lock);
  return buffer;
}

// They were released roughly in the order of their work, so the first busy one ends the search.
// Each allocation comes here, so it must not touch those behind that one.
static void collect_from(struct space *space, struct link *ring, bool block) {
  for (struct buffer *buffer; (buffer = take_oldest(space, ring));) {
    if (!work_is_done(buffer, block)) {
      lock(&space->lock);
      ring_prepend(ring, &buffer->link);
      unlock(&space->lock);
      return;
    }
    destroy(buffer);
  }
}

void buffers_collect(struct space *space, bool all) {
  collect_from(space, &space->released, all);
  if (all) {
    collect_from(space, &space->reusable, true);
  }
}

void buffer_release(struct buffer *buffer) {
  if (!buffer || atomic_fetch_sub(&buffer->refs, 1) != 1) {
    return;
  }
  struct space *space = buffer->space;
  atomic_fetch_sub(&space->imports, buffer->is_shared);
  buffer->is_shared = false;
  lock(&space->lock);
  count(buffer, -1);
  buffer->use = BUFFER_RESERVED;
  buffer->bytes = buffer->capacity;
  count(buffer, 1);
  unlock(&space->lock);
  // Nobody comes by later to collect on a retired device.
  const bool retired = atomic_load(&space->instance->retired);
  if ((!buffer->adopted || retired) && work_is_done(buffer, retired)) {
    destroy(buffer);
  } else {
    defer_free(buffer);
  }
  instance_release(space->instance);
}

// An adopted buffer keeps its fences, which order its next use after its last.
static struct buffer *take_adopted(struct space *space, uint64_t bytes) {
  struct buffer *best = NULL;
  lock(&space->lock);
  RING_EACH(struct buffer, buffer, &space->reusable) {
    const bool fits = buffer->capacity >= bytes && buffer->capacity / 2 <= bytes;
    best = fits && (!best || buffer->capacity < best->capacity) ? buffer : best;
  }
  if (best) {
    ring_remove(&best->link);
    count(best, -1);
  }
  unlock(&space->lock);
  return best;
}

static tn_status allocate(struct buffer *buffer, bool after_freeing_all) {
  struct space *space = buffer->space;
  buffers_collect(space, after_freeing_all);
  const tn_backend_call call = space_enter(space, NULL);
  const tn_status status = space->device->allocate(&call, buffer->capacity, &buffer->handle);
  space_leave(space);
  return plugin_status(status);
}

tn_status buffer_allocate(struct space *space, uint64_t bytes, enum buffer_use use,
                          struct buffer **out_buffer) {
  struct buffer *buffer = take_adopted(space, bytes);
  if (!buffer) {
    const uint64_t capacity = bytes ? bytes : 1;
    TN_TRY(create(space, capacity, &buffer));
    tn_status status = allocate(buffer, false);
    status = status == TN_OUT_OF_MEMORY ? allocate(buffer, true) : status;
    if (status != TN_OK) {
      free_list_give(&space->buffers, buffer);
      return fail_within(status, "allocating %" PRIu64 " bytes on %s", bytes, space->name);
    }
  }
  activate(buffer, bytes, use);
  *out_buffer = buffer;
  return TN_OK;
}

tn_status buffer_import(struct space *space, const tn_memory *memory, tn_dtype dtype,
                        uint64_t bytes, struct buffer **out_buffer) {
  struct buffer *buffer = NULL;
  TN_TRY(create(space, bytes, &buffer));
  buffers_collect(space, false);
  const tn_backend_call call = space_enter(space, NULL);
  const tn_status status = space->device->import_memory(&call, memory, dtype, &buffer->handle);
  space_leave(space);
  if (status != TN_OK) {
    free_list_give(&space->buffers, buffer);
    return space_status(space, status, "importing memory");
  }
  buffer->imported = buffer->is_shared = true;
  atomic_fetch_add(&space->imports, 1);
  activate(buffer, bytes, BUFFER_TENSOR);
  *out_buffer = buffer;
  return TN_OK;
}

// Every stream may come to read it, and the application once more.
static tn_status make_room_for_reads(struct buffer *buffer, size_t more) {
  struct space *space = buffer->space;
  bool room = true;
  lock(&space->lock);
  size_t wanted = more;
  RING_EACH(struct stream, stream, &space->streams) {
    wanted++;
  }
  for (size_t i = buffer->reads.count; i-- > 0;) {
    struct fence *read = buffer->reads.items[i];
    if (load_acquire(&read->phase) == FENCE_DONE) {
      buffer->reads.items[i] = buffer->reads.items[--buffer->reads.count];
      fence_release(read);
    } else {
      wanted += read->stream == NULL;
    }
  }
  while (room && buffer->reads.capacity < wanted) {
    room = vector_grow(&space->runtime->platform, &buffer->reads.items, &buffer->reads.capacity,
                       sizeof *buffer->reads.items);
  }
  unlock(&space->lock);
  return room ? TN_OK : out_of_memory();
}

tn_status buffer_order(struct buffer *buffer, struct stream *stream, bool write) {
  if (!write) {
    TN_TRY(make_room_for_reads(buffer, 0));
  }
  struct fence *fence = NULL;
  for (size_t i = 0; fence_at(buffer, i, &fence); i++) {
    const tn_status status = fence ? stream_await(stream, fence) : TN_OK;
    fence_release(fence);
    if (status != TN_OK || !write) { // a read conflicts only with the write, which comes first
      return status;
    }
  }
  return TN_OK;
}

void buffer_mark(struct buffer *buffer, struct fence *fence, bool write) {
  fence_retain(fence);
  lock(&buffer->space->lock);
  if (write) {
    forget_fences(buffer);
    buffer->write = fence;
  } else {
    size_t slot = 0;
    while (slot < buffer->reads.count &&
           (!fence->stream || buffer->reads.items[slot]->stream != fence->stream)) {
      slot++;
    }
    if (slot < buffer->reads.count) {
      fence_release(buffer->reads.items[slot]);
    } else {
      assert(slot < buffer->reads.capacity);
      buffer->reads.count++;
    }
    buffer->reads.items[slot] = fence;
  }
  unlock(&buffer->space->lock);
}

tn_status buffer_mark_foreign(struct buffer *buffer, const tn_native *event, bool write) {
  struct fence *fence = NULL;
  TN_TRY(make_room_for_reads(buffer, 1));
  TN_TRY(fence_import(buffer->space, event, &fence));
  if (write) {
    (void)work_is_done(buffer, true); // the event says nothing of our own work, which it displaces
  }
  buffer_mark(buffer, fence, write);
  fence_release(fence);
  return TN_OK;
}

tn_status buffer_status(struct buffer *buffer) {
  struct fence *write = NULL;
  TN_TRY(space_check(buffer->space));
  (void)fence_at(buffer, 0, &write);
  const tn_status status = write ? fence_status(write) : TN_OK;
  fence_release(write);
  return status;
}

tn_status buffer_wait(struct buffer *buffer) {
  (void)work_is_done(buffer, true);
  buffers_collect(buffer->space, false);
  return buffer_status(buffer);
}
