// Events, their pools and fences, and the host's waits for them.
#include "driver.h"

enum {
  // A host that asks this often is spinning, which is a way of waiting.
  POLLS_THAT_WAIT = 1000,
  // Pauses, of a millisecond each, before a wait that nothing will end counts as a hang.
  PAUSES_THAT_HANG = 10000
};

typedef struct event_pool {
  object base;
  bool host_visible;
  uint32_t count;
  bool *taken;
} event_pool;

void event_signal(event *signalled, const order *implies) {
  if (signalled->signalled) {
    fault("an event or a fence is signalled again without a reset");
  }
  signalled->signalled = true;
  order_merge(&signalled->implies, implies);
}

void event_reset(event *reset) {
  reset->signalled = false;
  reset->lost = false;
  reset->polls = 0;
  order_clear(&reset->implies);
}

ze_result_t lost_result(void) {
  return control.lose_quietly ? ZE_RESULT_NOT_READY : ZE_RESULT_ERROR_DEVICE_LOST;
}

static ze_result_t observe(event *observed) {
  if (!observed->host_visible) {
    fault("the host looks at an event whose pool is not host-visible");
  }
  if (observed->signalled) {
    order_merge(&host_knows, &observed->implies);
    return ZE_RESULT_SUCCESS;
  }
  return observed->lost ? lost_result() : ZE_RESULT_NOT_READY;
}

static ze_result_t complete(void *awaited) {
  event_complete(awaited);
  return observe(awaited);
}

ze_result_t host_wait(ze_result_t (*attempt)(void *data), void *data, uint64_t timeout) {
  enum { SECOND = 1000000000, SHORT_WAITS_THAT_HANG = 1000 };
  static uint32_t short_waits;
  for (uint64_t pauses = 0;; pauses++) {
    const ze_result_t result = attempt(data);
    if (result == ZE_RESULT_ERROR_DEVICE_LOST && control.slow_to_see_hangs && timeout < SECOND) {
      if (++short_waits == SHORT_WAITS_THAT_HANG && timeout != 0) {
        fault("the host hangs: none of its waits is long enough to see that the device is lost");
      }
      short_waits -= timeout == 0;
      return ZE_RESULT_NOT_READY;
    }
    if (result != ZE_RESULT_NOT_READY) {
      control.counted.waits++;
      return result;
    }
    if (pauses >= timeout / 1000000) {
      return result;
    }
    if (pauses == PAUSES_THAT_HANG) {
      fault("the host hangs: it waits for an event that nothing will signal");
    }
    driver_pause();
  }
}

static ze_result_t pool_create(ze_context_handle_t context, const ze_event_pool_desc_t *desc,
                               uint32_t device_count, device **devices,
                               ze_event_pool_handle_t *out_pool) {
  LOCKED;
  (void)device_count;
  (void)devices;
  check_type(desc, ZE_STRUCTURE_TYPE_EVENT_POOL_DESC);
  if (request_fails()) {
    return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
  }
  event_pool *pool = object_create(OBJECT_POOL, sizeof *pool, context, NULL);
  pool->host_visible = desc->flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE;
  pool->count = desc->count;
  pool->taken = memset(resized(NULL, desc->count), 0, desc->count);
  *out_pool = (ze_event_pool_handle_t)pool;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t pool_destroy(ze_event_pool_handle_t handle) {
  LOCKED;
  event_pool *pool = object_check(handle, OBJECT_POOL);
  object_destroy(&pool->base);
  free(pool->taken);
  return ZE_RESULT_SUCCESS;
}

static ze_result_t create(ze_event_pool_handle_t handle, const ze_event_desc_t *desc,
                          ze_event_handle_t *out_event) {
  LOCKED;
  check_type(desc, ZE_STRUCTURE_TYPE_EVENT_DESC);
  event_pool *pool = object_check(handle, OBJECT_POOL);
  if (desc->index >= pool->count || pool->taken[desc->index]) {
    fault("index %u of an event pool of %u is out of range or taken", desc->index, pool->count);
  }
  if (request_fails()) {
    return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  }
  event *created = object_create(OBJECT_EVENT, sizeof *created, pool->base.context, pool);
  created->host_visible = pool->host_visible;
  created->index = desc->index;
  pool->taken[desc->index] = true;
  *out_event = (ze_event_handle_t)created;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t destroy_any(void *handle, object_kind kind) {
  LOCKED;
  event *destroyed = object_check(handle, kind);
  if (kind == OBJECT_EVENT) {
    ((event_pool *)destroyed->base.parent)->taken[destroyed->index] = false;
  }
  object_destroy(&destroyed->base);
  event_reset(destroyed);
  return ZE_RESULT_SUCCESS;
}

static ze_result_t wait_any(void *handle, object_kind kind, uint64_t timeout) {
  LOCKED;
  event *awaited = object_check(handle, kind);
  if (timeout == 0 && (awaited->signalled || ++awaited->polls < POLLS_THAT_WAIT)) {
    return observe(awaited);
  }
  return host_wait(complete, awaited, timeout);
}

static ze_result_t reset_any(void *handle, object_kind kind) {
  LOCKED;
  object_check_idle(object_check(handle, kind), "reset");
  event_reset(handle);
  return ZE_RESULT_SUCCESS;
}

static ze_result_t host_signal(ze_event_handle_t handle) {
  LOCKED;
  event_signal(object_check(handle, OBJECT_EVENT), &host_knows);
  return ZE_RESULT_SUCCESS;
}

static ze_result_t fence_create(ze_command_queue_handle_t handle, const ze_fence_desc_t *desc,
                                ze_fence_handle_t *out_fence) {
  LOCKED;
  check_type(desc, ZE_STRUCTURE_TYPE_FENCE_DESC);
  queue *owner = object_check(handle, OBJECT_QUEUE);
  if (request_fails()) {
    return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  }
  event *created = object_create(OBJECT_FENCE, sizeof *created, owner->base.context, owner);
  created->host_visible = true;
  created->signalled = desc->flags & ZE_FENCE_FLAG_SIGNALED;
  *out_fence = (ze_fence_handle_t)created;
  return ZE_RESULT_SUCCESS;
}

// Events and fences differ here only in their handles' types.
#define ENTRY_POINTS(name, kind)                                                                   \
  static ze_result_t destroy_##name(ze_##name##_handle_t handle) {                                 \
    return destroy_any(handle, kind);                                                              \
  }                                                                                                \
  static ze_result_t wait_##name(ze_##name##_handle_t handle, uint64_t timeout) {                  \
    return wait_any(handle, kind, timeout);                                                        \
  }                                                                                                \
  static ze_result_t query_##name(ze_##name##_handle_t handle) {                                   \
    return wait_any(handle, kind, 0);                                                              \
  }                                                                                                \
  static ze_result_t reset_##name(ze_##name##_handle_t handle) {                                   \
    return reset_any(handle, kind);                                                                \
  }

ENTRY_POINTS(event, OBJECT_EVENT)
ENTRY_POINTS(fence, OBJECT_FENCE)

TABLE(EventPool, event_pool, .pfnCreate = pool_create, .pfnDestroy = pool_destroy)
TABLE(Event, event, .pfnCreate = create, .pfnDestroy = destroy_event, .pfnHostSignal = host_signal,
      .pfnHostSynchronize = wait_event, .pfnQueryStatus = query_event, .pfnHostReset = reset_event)
TABLE(Fence, fence, .pfnCreate = fence_create, .pfnDestroy = destroy_fence,
      .pfnHostSynchronize = wait_fence, .pfnQueryStatus = query_fence, .pfnReset = reset_fence)
