// An application's Level Zero objects, for tests.
#include "application.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

void require_success(ze_result_t result, const char *call) {
  if (result != ZE_RESULT_SUCCESS) {
    (void)fprintf(stderr, "%s failed with %#x\n", call, result);
    abort();
  }
}

driver_control *driver(void) {
  const char *path = getenv("ZE_TEST_DRIVER");
  void *library = path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
  if (!library) {
    (void)fprintf(stderr, "start this test through tests/level_zero_driver/run\n");
    abort();
  }
  return dlsym(library, DRIVER_CONTROL_SYMBOL);
}

static const ze_command_queue_desc_t queue_desc = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                                   .ordinal = COMPUTE_QUEUES};

ze_command_list_handle_t app_immediate_list(const application *app) {
  ze_command_list_handle_t list = NULL;
  ZE(zeCommandListCreateImmediate(app->context, app->device, &queue_desc, &list));
  return list;
}

application app_open(uint32_t device) {
  application app = {0};
  ze_device_handle_t devices[2] = {0};
  ZE(zeInit(ZE_INIT_FLAG_GPU_ONLY));
  ZE(zeDriverGet(&(uint32_t){1}, &app.driver));
  ZE(zeDeviceGet(app.driver, &(uint32_t){2}, devices));
  app.device = devices[device];
  const ze_context_desc_t context = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
  ZE(zeContextCreate(app.driver, &context, &app.context));
  ZE(zeCommandQueueCreate(app.context, app.device, &queue_desc, &app.queue));
  app.list = app_immediate_list(&app);
  const ze_event_pool_desc_t pool = {.stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
                                     .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
                                     .count = APPLICATION_EVENTS};
  ZE(zeEventPoolCreate(app.context, &pool, 0, NULL, &app.pool));
  for (uint32_t i = 0; i < APPLICATION_EVENTS; i++) {
    const ze_event_desc_t event = {.stype = ZE_STRUCTURE_TYPE_EVENT_DESC, .index = i};
    ZE(zeEventCreate(app.pool, &event, &app.events[i]));
  }
  return app;
}

void app_close(application *app) {
  app_finish(app);
  ZE(zeCommandListDestroy(app->list));
  ZE(zeCommandQueueDestroy(app->queue));
  for (uint32_t i = 0; i < APPLICATION_EVENTS; i++) {
    ZE(zeEventDestroy(app->events[i]));
  }
  ZE(zeEventPoolDestroy(app->pool));
  ZE(zeContextDestroy(app->context));
}

void *app_allocate(const application *app, ze_memory_type_t type, size_t bytes) {
  const ze_device_mem_alloc_desc_t device = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
  const ze_host_mem_alloc_desc_t host = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
  void *memory = NULL;
  if (type == ZE_MEMORY_TYPE_HOST) {
    ZE(zeMemAllocHost(app->context, &host, bytes, 0, &memory));
  } else if (type == ZE_MEMORY_TYPE_SHARED) {
    ZE(zeMemAllocShared(app->context, &device, &host, bytes, 0, app->device, &memory));
  } else {
    ZE(zeMemAllocDevice(app->context, &device, bytes, 0, app->device, &memory));
  }
  return memory;
}

ze_image_handle_t app_image(const application *app, ze_image_format_layout_t layout,
                            ze_image_format_type_t type, uint32_t width, uint32_t height) {
  const ze_image_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_IMAGE_DESC,
                                .type = ZE_IMAGE_TYPE_2D,
                                .format = {.layout = layout, .type = type},
                                .width = width,
                                .height = height};
  ze_image_handle_t image = NULL;
  ZE(zeImageCreate(app->context, app->device, &desc, &image));
  return image;
}

void app_finish(const application *app) {
  ze_event_handle_t done = app->events[APPLICATION_EVENTS - 1];
  ZE(zeCommandListAppendBarrier(app->list, done, 0, NULL));
  ZE(zeEventHostSynchronize(done, UINT64_MAX));
  ZE(zeEventHostReset(done));
}

void app_copy(const application *app, void *target, const void *source, size_t bytes) {
  ZE(zeCommandListAppendMemoryCopy(app->list, target, source, bytes, NULL, 0, NULL));
  app_finish(app);
}
