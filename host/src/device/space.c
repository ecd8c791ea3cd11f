// The life of a device's memory space.
#include "device/space.h"

#include "device/buffer.h"

#include <stdio.h>

tn_status space_create(struct instance *instance, struct space **out_space) {
  tn_runtime *runtime = instance->backend->module->runtime;
  char text[256];
  const char *name = NULL;
  (void)snprintf(text, sizeof text, "%s:%u", instance->backend->name->text, instance->device);
  TN_TRY(atom_intern_text(runtime, text, &name));
  struct space *space = NEW(runtime, struct space);
  if (!space) {
    return out_of_memory();
  }
  space->runtime = runtime;
  space->instance = instance;
  space->device = instance->backend->def.device;
  space->name = name;
  space->serial = next_serial(runtime);
  lock_init(&space->lock);
  lock_init(&space->fences.lock);
  lock_init(&space->buffers.lock);
  ring_init(&space->streams);
  ring_init(&space->released);
  ring_init(&space->reusable);
  *out_space = space;
  return TN_OK;
}

void space_retire(struct space *space) {
  for (struct stream *stream = NULL; (stream = stream_next(space, stream));) {
    stream_reset(stream);
  }
  buffers_collect(space, true);
}

void space_destroy(struct space *space) {
  tn_runtime *runtime = space->runtime;
  space_retire(space);
  RING_EACH(struct stream, stream, &space->streams) {
    stream_destroy(stream);
  }
  for (struct fence *fence = NULL; (fence = free_list_pop(&space->fences));) {
    DELETE(runtime, fence->awaited.items);
    DELETE(runtime, fence);
  }
  for (struct buffer *buffer = NULL; (buffer = free_list_pop(&space->buffers));) {
    DELETE(runtime, buffer->reads.items);
    DELETE(runtime, buffer);
  }
  DELETE(runtime, space);
}

void space_lose(struct space *space) {
  space->lost = true;
  lock_init(&space->lock);
  lock_init(&space->fences.lock);
  lock_init(&space->buffers.lock);
  RING_EACH(struct stream, stream, &space->streams) {
    lock_init(&stream->lock);
  }
}

tn_status space_status(const struct space *space, tn_status status, const char *what) {
  return plugin_status(status) == TN_OK ? TN_OK
                                        : fail_within(status, "%s on %s", what, space->name);
}

tn_backend_call space_enter(struct space *space, void *stream) {
  instance_enter(space->instance);
  return instance_call(space->instance, stream);
}

void space_leave(struct space *space) {
  instance_leave(space->instance);
}

void *free_list_pop(struct free_list *free_list) {
  lock(&free_list->lock);
  void *object = free_list->spare;
  if (object) {
    memcpy(&free_list->spare, object, sizeof(void *));
  }
  unlock(&free_list->lock);
  return object;
}

void *free_list_take(tn_runtime *runtime, struct free_list *free_list, size_t size) {
  void *object = free_list_pop(free_list);
  return object ? object : memory_new(&runtime->platform, 1, size);
}

void free_list_give(struct free_list *free_list, void *object) {
  lock(&free_list->lock);
  memcpy(object, &free_list->spare, sizeof(void *));
  free_list->spare = object;
  unlock(&free_list->lock);
}
