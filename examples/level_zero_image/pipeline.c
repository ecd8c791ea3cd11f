// A small Level Zero application that produces frames and consumes results, all on the device.
#include "pipeline.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define ZE(call) require((call) == ZE_RESULT_SUCCESS, #call " failed")
#define FRAME_BYTES (sizeof(pixel) * SIDE * SIDE)
#define RESULT_BYTES (sizeof(float) * SHAPES)

enum { MOST = 16 };

const char *const shape_names[SHAPES] = {"circle", "square", "triangle", "cross"};

static void require(int condition, const char *complaint) {
  if (!condition) {
    (void)fprintf(stderr, "%s\n", complaint);
    exit(EXIT_FAILURE);
  }
}

void draw_frame(int frame, pixel *pixels) {
  const pixel ink = {230, (uint8_t)(140 + frame), 180, 255};
  const pixel paper = {20, 30, (uint8_t)frame, 255};
  for (int row = 0; row < SIDE; row++) {
    for (int column = 0; column < SIDE; column++) {
      const double x = (column - 13 - frame % 5) / 10.0;
      const double y = (row - 14 - frame % 3) / 10.0;
      const double far = fmax(fabs(x), fabs(y));
      const int inside[SHAPES] = {hypot(x, y) < 1, far < 0.8, y < 0.7 && fabs(x) < (y + 1) * 0.55,
                                  fmin(fabs(x), fabs(y)) < 0.3 && far < 1};
      pixels[row * SIDE + column] = inside[frame % SHAPES] ? ink : paper;
    }
  }
}

static void open_first_gpu(pipeline *app) {
  ze_driver_handle_t drivers[MOST];
  uint32_t driver_count = MOST;
  require(zeInit(ZE_INIT_FLAG_GPU_ONLY) == ZE_RESULT_SUCCESS, "Level Zero has no GPU driver");
  ZE(zeDriverGet(&driver_count, drivers));
  for (uint32_t i = 0; i < driver_count && !app->device; i++) {
    ZE(zeDeviceGet(drivers[i], &(uint32_t){1}, &app->device));
    const ze_context_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    if (app->device) {
      ZE(zeContextCreate(drivers[i], &desc, &app->context));
    }
  }
  require(app->device != NULL, "Level Zero has no GPU");
}

static void open_compute_queue(pipeline *app) {
  ze_command_queue_group_properties_t groups[MOST] = {0};
  uint32_t count = MOST;
  for (uint32_t i = 0; i < MOST; i++) {
    groups[i].stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES;
  }
  ZE(zeDeviceGetCommandQueueGroupProperties(app->device, &count, groups));
  while (app->queue_group < count &&
         !(groups[app->queue_group].flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE)) {
    app->queue_group++;
  }
  const ze_command_queue_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                        .ordinal = app->queue_group,
                                        .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
  ZE(zeCommandQueueCreate(app->context, app->device, &desc, &app->queue));
}

static ze_image_handle_t make_image(const pipeline *app, ze_image_format_layout_t layout,
                                    ze_image_format_type_t type, uint32_t side) {
  const ze_image_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_IMAGE_DESC,
                                .flags = ZE_IMAGE_FLAG_KERNEL_WRITE,
                                .type = ZE_IMAGE_TYPE_2D,
                                .format = {layout, type, ZE_IMAGE_FORMAT_SWIZZLE_R,
                                           ZE_IMAGE_FORMAT_SWIZZLE_G, ZE_IMAGE_FORMAT_SWIZZLE_B,
                                           ZE_IMAGE_FORMAT_SWIZZLE_A},
                                .width = side,
                                .height = side,
                                .depth = 1};
  ze_image_handle_t image = NULL;
  ZE(zeImageCreate(app->context, app->device, &desc, &image));
  return image;
}

// The barrier puts the list's work after all that the queue has had so far, Tenon's included.
static ze_command_list_handle_t begin_list(pipeline *app) {
  const ze_command_list_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC,
                                       .commandQueueGroupOrdinal = app->queue_group};
  ze_command_list_handle_t *list = &app->lists[app->list_count++];
  ZE(zeCommandListCreate(app->context, app->device, &desc, list));
  ZE(zeCommandListAppendBarrier(*list, NULL, 0, NULL));
  return *list;
}

static void submit(const pipeline *app, ze_command_list_handle_t list) {
  ZE(zeCommandListClose(list));
  ZE(zeCommandQueueExecuteCommandLists(app->queue, 1, &list, NULL));
}

static void copy_and_wait(pipeline *app, void *target, const void *source, size_t bytes) {
  ze_command_list_handle_t list = begin_list(app);
  ZE(zeCommandListAppendMemoryCopy(list, target, source, bytes, NULL, 0, NULL));
  submit(app, list);
  ZE(zeCommandQueueSynchronize(app->queue, UINT64_MAX));
}

void pipeline_open(pipeline *app, int frame_count) {
  static pixel frames[MAX_FRAMES][SIDE * SIDE];
  const ze_device_mem_alloc_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
  open_first_gpu(app);
  open_compute_queue(app);
  app->frame_count = frame_count;
  app->camera = make_image(app, ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8, ZE_IMAGE_FORMAT_TYPE_UNORM, SIDE);
  app->result = make_image(app, ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32, ZE_IMAGE_FORMAT_TYPE_FLOAT, 1);
  ZE(zeMemAllocDevice(app->context, &desc, frame_count * FRAME_BYTES, 0, app->device, &app->film));
  ZE(zeMemAllocDevice(app->context, &desc, frame_count * RESULT_BYTES, 0, app->device,
                      &app->history));
  for (int frame = 0; frame < frame_count; frame++) {
    draw_frame(frame, frames[frame]);
  }
  copy_and_wait(app, app->film, frames, frame_count * FRAME_BYTES);
}

void pipeline_capture(pipeline *app, int frame) {
  ze_command_list_handle_t list = begin_list(app);
  ZE(zeCommandListAppendImageCopyFromMemory(
      list, app->camera, (char *)app->film + frame * FRAME_BYTES, NULL, NULL, 0, NULL));
  submit(app, list);
}

void pipeline_consume(pipeline *app, int frame) {
  ze_command_list_handle_t list = begin_list(app);
  ZE(zeCommandListAppendImageCopyToMemory(list, (char *)app->history + frame * RESULT_BYTES,
                                          app->result, NULL, NULL, 0, NULL));
  submit(app, list);
}

void pipeline_read_results(pipeline *app, float (*results)[SHAPES]) {
  copy_and_wait(app, results, app->history, app->frame_count * RESULT_BYTES);
}

void pipeline_close(pipeline *app) {
  while (app->list_count != 0) {
    ZE(zeCommandListDestroy(app->lists[--app->list_count]));
  }
  ZE(zeMemFree(app->context, app->film));
  ZE(zeMemFree(app->context, app->history));
  ZE(zeImageDestroy(app->camera));
  ZE(zeImageDestroy(app->result));
  ZE(zeCommandQueueDestroy(app->queue));
  ZE(zeContextDestroy(app->context));
}
