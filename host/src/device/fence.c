// Fences: counted points in a stream, which remember how their work ended.
#include "device/timestamp.h"

#include <stdio.h>

tn_status fence_create(struct space *space, struct stream *stream, struct fence **out_fence) {
  struct fence *fence = free_list_take(space->runtime, &space->fences, sizeof *fence);
  if (!fence) {
    return out_of_memory();
  }
  fence->next = NULL;
  atomic_store(&fence->refs, 1);
  atomic_store(&fence->phase, FENCE_OPEN);
  fence->space = space;
  fence->stream = stream;
  fence->event = NULL;
  fence->status = TN_OK;
  *out_fence = fence;
  return TN_OK;
}

tn_status fence_import(struct space *space, const tn_native *native, struct fence **out_fence) {
  TN_TRY(space_check(space));
  if (!space->device->import_event) {
    return fail(TN_UNSUPPORTED, "%s takes no events of the kind '%s'", space->name, native->kind);
  }
  struct fence *fence = NULL;
  TN_TRY(fence_create(space, NULL, &fence));
  void *event = NULL;
  const tn_backend_call call = space_enter(space, NULL);
  const tn_status status = space->device->import_event(&call, native, &event);
  space_leave(space);
  if (status != TN_OK) {
    free_list_give(&space->fences, fence);
    return space_status(space, status, "importing an event");
  }
  fence->event = event;
  atomic_store(&fence->phase, FENCE_SEALED);
  *out_fence = fence;
  return TN_OK;
}

// A stream holds each of its fences until it is done, so only the application's can be unfinished.
void fence_release(struct fence *fence) {
  if (!fence || atomic_fetch_sub(&fence->refs, 1) != 1) {
    return;
  }
  struct space *space = fence->space;
  if (fence->event && !space->lost) {
    const tn_backend_call call = space_enter(space, NULL);
    space->device->destroy_event(&call, fence->event);
    space_leave(space);
  }
  free_list_give(&space->fences, fence);
}

void fence_seal(struct fence *fence) {
  if (load_acquire(&fence->phase) == FENCE_OPEN) {
    stream_seal(fence->stream);
  }
}

void fence_finish(struct fence *fence, tn_status status) {
  struct stream *stream = fence->stream;
  lock(&fence->space->lock);
  if (load_relaxed(&fence->phase) != FENCE_DONE) {
    fence->status = status;
    if (status != TN_OK) {
      (void)snprintf(fence->failure, sizeof fence->failure, "%s", tn_last_error());
    }
    if (status != TN_OK && stream) {
      atomic_store(&stream->failed, true);
      if (stream->status == TN_OK) {
        stream->status = status;
        memcpy(stream->failure, fence->failure, sizeof stream->failure);
      }
    }
    while (fence->awaited.count != 0) {
      fence_release(fence->awaited.items[--fence->awaited.count]);
    }
    timestamps_finish(fence);
    store_release(&fence->phase, FENCE_DONE);
  }
  unlock(&fence->space->lock);
}

void fence_block(struct fence *fence) {
  fence_seal(fence);
  if (load_acquire(&fence->phase) == FENCE_DONE) {
    return;
  }
  struct space *space = fence->space;
  struct saved_error error;
  error_save(&error);
  tn_status status = space_check(space);
  if (status == TN_OK) {
    const tn_backend_call call = space_enter(space, NULL);
    status = plugin_status(space->device->wait_event(&call, fence->event));
    space_leave(space);
  }
  fence_finish(fence, status);
  error_restore(&error);
}

bool fence_poll(struct fence *fence) {
  const int phase = load_acquire(&fence->phase);
  if (phase != FENCE_SEALED) {
    return phase == FENCE_DONE;
  }
  struct space *space = fence->space;
  bool done = space->lost;
  if (!done) {
    const tn_backend_call call = space_enter(space, NULL);
    done = space->device->event_done(&call, fence->event) != 0;
    space_leave(space);
  }
  if (done) {
    fence_block(fence);
  }
  return done;
}

tn_status fence_status(struct fence *fence) {
  if (load_acquire(&fence->phase) != FENCE_DONE || fence->status == TN_OK) {
    return TN_OK;
  }
  return fail(fence->status, "work queued on %s failed: %s", fence->space->name, fence->failure);
}
