// Command lists, which record and check commands, and the entry points of queues.
#include "driver.h"

typedef struct list {
  object base;
  device *device;
  uint32_t ordinal;
  bool closed;
  queue *immediate;
  command *first;
  command *last;
} list;

void command_free(command *freed) {
  order_clear(&freed->host_knew);
  free(freed->waits);
  free(freed->launch);
  free(freed);
}

static void clear(list *cleared) {
  while (cleared->first) {
    command *freed = cleared->first;
    cleared->first = freed->next;
    command_free(freed);
  }
  cleared->closed = false;
}

static void submit(list *submitted, queue *to) {
  for (const command *each = submitted->first; each; each = each->next) {
    queue_submit(to, each);
    object_use(&submitted->base, to->last->stamp);
  }
}

static event *event_of(const list *user, ze_event_handle_t handle) {
  object_check_context(object_check(handle, OBJECT_EVENT), &user->base);
  return (event *)handle;
}

// The last three parameters of most commands.
#define EVENTS ze_event_handle_t signal, uint32_t wait_count, ze_event_handle_t *waits

static ze_result_t append(ze_command_list_handle_t handle, command added, EVENTS) {
  list *to = object_check(handle, OBJECT_LIST);
  if (to->closed) {
    fault("a command is appended to a closed list");
  }
  if (to->device->lost && to->immediate) {
    return ZE_RESULT_ERROR_DEVICE_LOST;
  }
  if (request_fails()) {
    return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
  }
  added.signal = signal ? event_of(to, signal) : NULL;
  for (uint32_t i = 0; i < wait_count; i++) {
    APPEND(added.waits, added.wait_count, event_of(to, waits[i]));
  }
  added.launch = copy_of(added.launch, added.launch ? sizeof *added.launch : 0);
  command *kept = copy_of(&added, sizeof added);
  *(to->first ? &to->last->next : &to->first) = kept;
  to->last = kept;
  if (!to->immediate) {
    return ZE_RESULT_SUCCESS;
  }
  submit(to, to->immediate);
  clear(to);
  return to->immediate->synchronous ? queue_wait(to->immediate, UINT64_MAX) : ZE_RESULT_SUCCESS;
}

static place locate(ze_command_list_handle_t handle, const void *address, size_t size) {
  const list *user = object_check(handle, OBJECT_LIST);
  return memory_locate(&user->base, user->device, address, size);
}

static ze_result_t barrier(ze_command_list_handle_t to, EVENTS) {
  LOCKED;
  return append(to, (command){.kind = BARRIER}, signal, wait_count, waits);
}

static ze_result_t signal_event(ze_command_list_handle_t to, ze_event_handle_t signal) {
  LOCKED;
  return append(to, (command){.kind = WAIT}, signal, 0, NULL);
}

static ze_result_t wait_on(ze_command_list_handle_t to, uint32_t count, ze_event_handle_t *waits) {
  LOCKED;
  return append(to, (command){.kind = WAIT}, NULL, count, waits);
}

static ze_result_t reset_event(ze_command_list_handle_t to, ze_event_handle_t reset) {
  LOCKED;
  return append(to, (command){.kind = RESET}, reset, 0, NULL);
}

static ze_result_t copy(ze_command_list_handle_t to, void *target, const void *source, size_t size,
                        EVENTS) {
  LOCKED;
  const command added = {.kind = COPY,
                         .target = locate(to, target, size),
                         .source = locate(to, source, size),
                         .row_size = size,
                         .rows = 1};
  return append(to, added, signal, wait_count, waits);
}

static ze_result_t fill(ze_command_list_handle_t to, void *target, const void *pattern,
                        size_t pattern_size, size_t size, EVENTS) {
  LOCKED;
  command added = {.kind = FILL, .target = locate(to, target, size), .row_size = size};
  if (pattern_size == 0 || pattern_size > sizeof added.pattern) {
    return ZE_RESULT_ERROR_INVALID_SIZE;
  }
  memcpy(added.pattern, pattern, added.pattern_size = pattern_size);
  return append(to, added, signal, wait_count, waits);
}

// Intel's older drivers give the GPU the address as it is, so it must be of an allocation.
static ze_result_t timestamp(ze_command_list_handle_t to, uint64_t *target, EVENTS) {
  LOCKED;
  const command added = {.kind = TIMESTAMP, .target = locate(to, target, sizeof *target)};
  if (!added.target.memory) {
    fault("a timestamp goes to memory that Level Zero did not allocate");
  }
  if ((uintptr_t)target % sizeof *target != 0) {
    fault("a timestamp goes to %p, which is not aligned to 8 bytes", (void *)target);
  }
  return append(to, added, signal, wait_count, waits);
}

// A copy from a region of an image to dense memory.
static command from_image(ze_command_list_handle_t to, ze_image_handle_t handle,
                          const ze_image_region_t *given, const void *address) {
  memory *image = object_check(handle, OBJECT_IMAGE);
  object_check_context(&image->base, object_check(to, OBJECT_LIST));
  const ze_image_region_t whole = {0, 0, 0, (uint32_t)image->width, (uint32_t)image->height, 1};
  const ze_image_region_t *region = given ? given : &whole;
  if (!region->width || !region->height || region->depth != 1 || region->originZ ||
      (size_t)region->originX + region->width > image->width ||
      (size_t)region->originY + region->height > image->height) {
    fault("a region is out of bounds of an image of %zu by %zu", image->width, image->height);
  }
  const size_t pitch = image->width * image->pixel_size;
  char *corner = image->bytes + region->originY * pitch + region->originX * image->pixel_size;
  command made = {.kind = COPY,
                  .source = {image, corner, pitch},
                  .row_size = region->width * image->pixel_size,
                  .rows = region->height};
  made.target = locate(to, address, made.row_size * made.rows);
  made.target.pitch = made.row_size;
  return made;
}

static ze_result_t image_to_memory(ze_command_list_handle_t to, void *target,
                                   ze_image_handle_t image, const ze_image_region_t *region,
                                   EVENTS) {
  LOCKED;
  return append(to, from_image(to, image, region, target), signal, wait_count, waits);
}

static ze_result_t image_from_memory(ze_command_list_handle_t to, ze_image_handle_t image,
                                     const void *source, const ze_image_region_t *region, EVENTS) {
  LOCKED;
  command added = from_image(to, image, region, source);
  const place dense = added.target;
  added.target = added.source;
  added.source = dense;
  return append(to, added, signal, wait_count, waits);
}

static void resolve(ze_command_list_handle_t to, const char *name, uint32_t index,
                    argument *passed) {
  if (!passed->size) {
    fault("argument %u of %s is not set", index, name);
  }
  void *address = NULL;
  memcpy(&address, passed->value, sizeof address);
  if (address && (passed->kind == READS || passed->kind == WRITES)) {
    passed->target = locate(to, address, 1);
    if (!passed->target.memory) {
      fault("argument %u of %s points to memory that Level Zero did not allocate", index, name);
    }
  }
}

static ze_result_t launch(ze_command_list_handle_t to, ze_kernel_handle_t handle,
                          const ze_group_count_t *groups, EVENTS) {
  LOCKED;
  const list *user = object_check(to, OBJECT_LIST);
  kernel *original = object_check(handle, OBJECT_KERNEL);
  kernel now = *original;
  object_check_context(&now.base, &user->base);
  if (user->ordinal != COMPUTE_GROUP || user->device != now.device) {
    fault("%s is launched on a list that cannot compute, or is of another device", now.name);
  }
  if (!now.group[0] || !groups->groupCountX || !groups->groupCountY || !groups->groupCountZ) {
    fault("%s is launched with no group size, or with no groups", now.name);
  }
  for (uint32_t i = 0; i < now.argument_count; i++) {
    resolve(to, now.name, i, &now.arguments[i]);
  }
  control.counted.appended_launches++;
  const command added = {.kind = LAUNCH,
                         .kernel = original,
                         .launch = &now,
                         .simulated_ns = clock_next_kernel_ns(),
                         .groups = {groups->groupCountX, groups->groupCountY, groups->groupCountZ}};
  return append(to, added, signal, wait_count, waits);
}

static ze_result_t create_any(ze_context_handle_t context, device *owner, uint32_t ordinal,
                              const ze_command_queue_desc_t *immediate,
                              ze_command_list_handle_t *out_list) {
  LOCKED;
  if (owner->lost || request_fails()) {
    return owner->lost ? ZE_RESULT_ERROR_DEVICE_LOST : ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
  }
  list *created = object_create(OBJECT_LIST, sizeof *created, context, NULL);
  created->device = owner;
  created->ordinal = ordinal;
  created->immediate = immediate ? queue_create(context, owner, immediate) : NULL;
  *out_list = (ze_command_list_handle_t)created;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t create(ze_context_handle_t context, device *owner,
                          const ze_command_list_desc_t *desc, ze_command_list_handle_t *out_list) {
  check_type(desc, ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC);
  return create_any(context, owner, desc->commandQueueGroupOrdinal, NULL, out_list);
}

static ze_result_t create_immediate(ze_context_handle_t context, device *owner,
                                    const ze_command_queue_desc_t *desc,
                                    ze_command_list_handle_t *out_list) {
  return create_any(context, owner, desc->ordinal, desc, out_list);
}

static void destroy_queue(queue *destroyed) {
  object_destroy(&destroyed->base);
  order_close_queue(destroyed->id);
  order_clear(&destroyed->before_next);
  order_clear(&destroyed->all);
}

static ze_result_t destroy(ze_command_list_handle_t handle) {
  LOCKED;
  list *destroyed = object_check(handle, OBJECT_LIST);
  object_destroy(&destroyed->base);
  clear(destroyed);
  if (destroyed->immediate) {
    destroy_queue(destroyed->immediate);
  }
  return ZE_RESULT_SUCCESS;
}

static ze_result_t close_list(ze_command_list_handle_t handle) {
  LOCKED;
  list *closed = object_check(handle, OBJECT_LIST);
  closed->closed = !closed->immediate;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t reset(ze_command_list_handle_t handle) {
  LOCKED;
  object_check_idle(object_check(handle, OBJECT_LIST), "reset");
  clear((list *)handle);
  return ZE_RESULT_SUCCESS;
}

static ze_result_t queue_new(ze_context_handle_t context, device *owner,
                             const ze_command_queue_desc_t *desc,
                             ze_command_queue_handle_t *out_queue) {
  LOCKED;
  if (owner->lost || request_fails()) {
    return owner->lost ? ZE_RESULT_ERROR_DEVICE_LOST : ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
  }
  *out_queue = (ze_command_queue_handle_t)queue_create(context, owner, desc);
  return ZE_RESULT_SUCCESS;
}

static ze_result_t queue_destroy(ze_command_queue_handle_t handle) {
  LOCKED;
  destroy_queue(object_check(handle, OBJECT_QUEUE));
  return ZE_RESULT_SUCCESS;
}

static ze_result_t execute(ze_command_queue_handle_t handle, uint32_t count,
                           ze_command_list_handle_t *lists, ze_fence_handle_t fence) {
  LOCKED;
  queue *on = object_check(handle, OBJECT_QUEUE);
  if (on->device->lost || request_fails()) {
    return on->device->lost ? ZE_RESULT_ERROR_DEVICE_LOST : ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
  }
  for (uint32_t i = 0; i < count; i++) {
    list *submitted = object_check(lists[i], OBJECT_LIST);
    object_check_context(&submitted->base, &on->base);
    if (!submitted->closed || submitted->device != on->device ||
        submitted->ordinal != on->ordinal) {
      fault("a list is executed that is not closed, or is for another device or group of queues");
    }
    object_check_idle(&submitted->base, "executed again");
    submit(submitted, on);
  }
  if (fence) {
    event *end = object_check(fence, OBJECT_FENCE);
    if (end->base.parent != &on->base) {
      fault("a fence is used with another queue than its own");
    }
    queue_submit(on, &(command){.kind = FENCE, .signal = end, .simulated_ns = control.kernel_ns});
  }
  return on->synchronous ? queue_wait(on, UINT64_MAX) : ZE_RESULT_SUCCESS;
}

static ze_result_t synchronize(ze_command_queue_handle_t handle, uint64_t timeout) {
  LOCKED;
  return queue_wait(object_check(handle, OBJECT_QUEUE), timeout);
}

TABLE(CommandQueue, command_queue, .pfnCreate = queue_new, .pfnDestroy = queue_destroy,
      .pfnExecuteCommandLists = execute, .pfnSynchronize = synchronize)
TABLE(CommandList, command_list, .pfnCreate = create, .pfnCreateImmediate = create_immediate,
      .pfnDestroy = destroy, .pfnClose = close_list, .pfnReset = reset, .pfnAppendBarrier = barrier,
      .pfnAppendMemoryCopy = copy, .pfnAppendMemoryFill = fill,
      .pfnAppendImageCopyToMemory = image_to_memory,
      .pfnAppendImageCopyFromMemory = image_from_memory, .pfnAppendSignalEvent = signal_event,
      .pfnAppendWaitOnEvents = wait_on, .pfnAppendEventReset = reset_event,
      .pfnAppendLaunchKernel = launch, .pfnAppendWriteGlobalTimestamp = timestamp)
