// Readings of a device's clock.
#include "device/timestamp.h"

static struct timestamp *queue_on_open_stream(struct stream *stream) {
  struct space *space = stream->space;
  struct timestamp *timestamp = NEW(space->runtime, struct timestamp);
  if (!timestamp) {
    return NULL;
  }
  const tn_backend_call call = space_enter(space, stream->handle);
  const tn_status status = space->device->queue_timestamp(&call, &timestamp->ns);
  space_leave(space);
  if (status != TN_OK) {
    DELETE(space->runtime, timestamp);
    return NULL;
  }
  atomic_init(&timestamp->refs, 2);
  timestamp->next = stream->open->timestamps;
  stream->open->timestamps = timestamp;
  return timestamp;
}

struct timestamp *timestamp_queue(struct stream *stream) {
  if (!stream->space->device->queue_timestamp) {
    return NULL;
  }
  struct saved_error error; // the work that is timed may have failed
  error_save(&error);
  struct timestamp *timestamp = NULL;
  if (stream_begin(stream) == TN_OK) {
    timestamp = queue_on_open_stream(stream);
    stream_end(stream);
  }
  error_restore(&error);
  return timestamp;
}

struct timestamp *timestamp_retain(struct timestamp *timestamp) {
  if (timestamp) {
    atomic_fetch_add(&timestamp->refs, 1);
  }
  return timestamp;
}

void timestamp_release(tn_runtime *runtime, struct timestamp *timestamp) {
  if (timestamp && atomic_fetch_sub(&timestamp->refs, 1) == 1) {
    DELETE(runtime, timestamp);
  }
}

void timestamps_finish(struct fence *fence) {
  while (fence->timestamps) {
    struct timestamp *timestamp = fence->timestamps;
    fence->timestamps = timestamp->next;
    timestamp->is_valid = fence->status == TN_OK;
    store_release(&timestamp->is_done, true);
    timestamp_release(fence->space->runtime, timestamp);
  }
}

void timestamps_await(tn_runtime *runtime) {
  for (struct instance *instance = NULL; (instance = instance_next(runtime, instance));) {
    if (instance->status == TN_OK && instance->space && !instance->parent &&
        instance->space->device->queue_timestamp) {
      space_drain(instance->space);
    }
  }
  reclaim_collect(runtime);
}
