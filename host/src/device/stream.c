// Streams: who has them, what is queued on them, and what that waits for.
#include "device/stream.h"

#include "device/buffer.h"

// A caller that never waits is held back here, so that its queue cannot grow without end.
enum { MOST_PENDING = 256 };

static bool is_asynchronous(const struct space *space) {
  return space->device->record_event && !space->lost;
}

tn_status stream_take(struct space *space, uint64_t owner, const tn_native *native,
                      struct stream **out_stream) {
  TN_TRY(space_check(space));
  if (native && !space->device->create_stream) {
    return fail(TN_UNSUPPORTED, "%s has no streams", space->name);
  }
  struct stream *found = NULL;
  lock(&space->lock);
  RING_EACH(struct stream, stream, &space->streams) {
    found = !found && stream->owner == 0 ? stream : found;
  }
  if (!found && (found = NEW(space->runtime, struct stream))) {
    found->space = space;
    lock_init(&found->lock);
    ring_append(&space->streams, &found->link);
  }
  if (found) {
    found->owner = owner;
  }
  unlock(&space->lock);
  if (!found) {
    return out_of_memory();
  }
  // The last owner's failures are not the new one's.
  if (native) {
    stream_reset(found);
    found->native = *native;
    atomic_store(&found->is_bound, true);
  } else {
    stream_drain(found);
    stream_recover(found);
  }
  lock(&space->lock);
  found->status = TN_OK;
  unlock(&space->lock);
  *out_stream = found;
  return TN_OK;
}

void stream_give(struct stream *stream) {
  stream_seal(stream);
  lock(&stream->space->lock);
  stream->owner = 0;
  unlock(&stream->space->lock);
}

struct stream *stream_next(struct space *space, struct stream *previous) {
  lock(&space->lock);
  struct link *link = previous ? previous->link.next : space->streams.next;
  unlock(&space->lock);
  return link == &space->streams ? NULL : CONTAINER_OF(link, struct stream, link);
}

// The functions from here to stream_seal need the stream's lock.

static void pop_oldest(struct stream *stream) {
  assert(is_locked(&stream->lock));
  struct fence *fence = stream->oldest;
  fence_block(fence);
  stream->oldest = fence->next;
  stream->pending--;
  fence_release(fence);
}

static void pop_finished(struct stream *stream) {
  while (stream->oldest && (stream->pending > MOST_PENDING || fence_poll(stream->oldest))) {
    pop_oldest(stream);
  }
}

static void pop_all(struct stream *stream) {
  while (stream->oldest) {
    pop_oldest(stream);
  }
}

static tn_status record(struct stream *stream, struct fence *fence) {
  void *event = NULL;
  const tn_backend_call call = space_enter(stream->space, stream->handle);
  const tn_status status = plugin_status(stream->space->device->record_event(&call, &event));
  space_leave(stream->space);
  fence->event = status == TN_OK ? event : NULL;
  return status;
}

static void seal(struct stream *stream) {
  struct fence *fence = stream->open;
  struct space *space = stream->space;
  if (!fence) {
    return;
  }
  assert(is_locked(&stream->lock) && load_relaxed(&fence->phase) == FENCE_OPEN);
  stream->open = NULL;
  struct saved_error error;
  error_save(&error);
  tn_status status = space_check(space);
  status = is_asynchronous(space) ? record(stream, fence) : status;
  if (status == TN_OUT_OF_MEMORY) { // the earlier fences' events may be what it lacks
    pop_all(stream);
    status = record(stream, fence);
  }
  if (status == TN_OK && is_asynchronous(space)) {
    store_release(&fence->phase, FENCE_SEALED);
    pop_finished(stream);
    if (stream->oldest) {
      stream->newest->next = fence;
    } else {
      stream->oldest = fence;
    }
    stream->newest = fence;
    stream->pending++;
  } else {
    fence_finish(fence, status);
    fence_release(fence);
  }
  error_restore(&error);
}

static void close_handle(struct stream *stream) {
  struct space *space = stream->space;
  seal(stream);
  pop_all(stream);
  if (stream->created && space->device->destroy_stream && !space->lost) {
    const tn_backend_call call = space_enter(space, stream->handle);
    space->device->destroy_stream(&call);
    space_leave(space);
  }
  stream->created = false;
  stream->handle = NULL;
  atomic_store(&stream->failed, false);
}

static tn_status open_handle(struct stream *stream) {
  struct space *space = stream->space;
  TN_TRY(space_check(space));
  if (!stream->created && space->device->create_stream) {
    const tn_backend_call call = space_enter(space, NULL);
    const tn_status status = space->device->create_stream(
        &call, stream->native.kind ? &stream->native : NULL, &stream->handle);
    space_leave(space);
    TN_TRY(space_status(space, status, "making a stream"));
  }
  stream->created = true;
  return stream->open ? TN_OK : fence_create(space, stream, &stream->open);
}

void stream_seal(struct stream *stream) {
  lock(&stream->lock);
  seal(stream);
  unlock(&stream->lock);
}

void stream_drain(struct stream *stream) {
  lock(&stream->lock);
  seal(stream);
  struct fence *newest = stream->oldest ? fence_retain(stream->newest) : NULL;
  unlock(&stream->lock);
  if (newest) {
    fence_block(newest);
    fence_release(newest);
    lock(&stream->lock);
    pop_finished(stream);
    unlock(&stream->lock);
  }
}

void space_drain(struct space *space) {
  for (struct stream *stream = NULL; (stream = stream_next(space, stream));) {
    stream_drain(stream);
  }
}

void stream_recover(struct stream *stream) {
  if (atomic_load(&stream->failed)) {
    lock(&stream->lock);
    close_handle(stream);
    unlock(&stream->lock);
  }
}

void stream_reset(struct stream *stream) {
  stream_drain(stream);
  lock(&stream->lock);
  if (stream->native.kind || !stream->open) {
    close_handle(stream);
  }
  stream->native.kind = NULL;
  atomic_store(&stream->is_bound, false);
  unlock(&stream->lock);
  for (int kind = 0; kind < RESERVE_KINDS; kind++) {
    buffer_release(stream_swap_reserve(stream, kind, NULL));
  }
}

struct buffer *stream_swap_reserve(struct stream *stream, enum reserve kind,
                                   struct buffer *buffer) {
  lock(&stream->space->lock);
  struct buffer *old = stream->reserves[kind];
  stream->reserves[kind] = buffer;
  unlock(&stream->space->lock);
  return old;
}

bool stream_drop_idle(struct stream *stream) {
  bool dropped = false;
  for (int kind = 0; kind < RESERVE_KINDS; kind++) {
    lock(&stream->space->lock);
    struct buffer *idle = stream->reserves[kind];
    idle = idle && atomic_load(&idle->refs) == 1 ? idle : NULL;
    stream->reserves[kind] = idle ? NULL : stream->reserves[kind];
    unlock(&stream->space->lock);
    dropped = dropped || idle;
    buffer_release(idle);
  }
  return dropped;
}

void stream_destroy(struct stream *stream) {
  lock(&stream->lock);
  close_handle(stream);
  unlock(&stream->lock);
  DELETE(stream->space->runtime, stream);
}

tn_status stream_begin(struct stream *stream) {
  lock(&stream->lock);
  const tn_status status = open_handle(stream);
  if (status != TN_OK) {
    unlock(&stream->lock);
  }
  return status;
}

void stream_end(struct stream *stream) {
  unlock(&stream->lock);
}

static tn_status queue_wait(struct stream *stream, struct fence *fence) {
  struct space *space = stream->space;
  struct fence *open = stream->open;
  for (size_t i = 0; i < open->awaited.count; i++) {
    if (open->awaited.items[i] == fence) {
      return TN_OK;
    }
  }
  if (!vector_push(&space->runtime->platform, &open->awaited, fence)) {
    return out_of_memory();
  }
  fence_retain(fence);
  const tn_backend_call call = space_enter(space, stream->handle);
  const tn_status status = space->device->queue_wait(&call, fence->event);
  space_leave(space);
  return space_status(space, status, "waiting for an event");
}

tn_status stream_await(struct stream *stream, struct fence *fence) {
  if (fence->stream == stream) {
    return TN_OK;
  }
  fence_seal(fence); // before our own lock is taken: two streams may be waiting for each other
  if (fence_poll(fence)) {
    return TN_OK;
  }
  TN_TRY(stream_begin(stream));
  const tn_status status = queue_wait(stream, fence);
  stream_end(stream);
  return status;
}

tn_status stream_report(struct stream *stream) {
  lock(&stream->space->lock);
  const tn_status status = stream->status;
  if (status != TN_OK) {
    (void)tn_set_error(TN_FAILED, "work queued on %s failed: %s", stream->space->name,
                       stream->failure);
  }
  stream->status = TN_OK;
  unlock(&stream->space->lock);
  return status;
}
