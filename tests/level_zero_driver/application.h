// For tests: the Level Zero objects that an application would have, over the test driver.
#ifndef TEST_DRIVER_APPLICATION_H
#define TEST_DRIVER_APPLICATION_H

#include "control.h"

#include <level_zero/ze_api.h>
#include <stddef.h>

// Ends the process if a call of Level Zero fails.
#define ZE(call) require_success(call, #call)
void require_success(ze_result_t result, const char *call);

// The driver's settings and counters. It may be called before zeInit.
driver_control *driver(void);

enum { COMPUTE_QUEUES = 1, APPLICATION_EVENTS = 8 };

typedef struct application {
  ze_driver_handle_t driver;
  ze_device_handle_t device;
  ze_context_handle_t context;
  ze_command_queue_handle_t queue;
  ze_command_list_handle_t list; // an immediate one
  ze_event_pool_handle_t pool;
  ze_event_handle_t events[APPLICATION_EVENTS]; // the last is app_finish's
} application;

application app_open(uint32_t device);
void app_close(application *app);
ze_command_list_handle_t app_immediate_list(const application *app);
void *app_allocate(const application *app, ze_memory_type_t type, size_t bytes);
ze_image_handle_t app_image(const application *app, ze_image_format_layout_t layout,
                            ze_image_format_type_t type, uint32_t width, uint32_t height);
// Waits for all that the immediate list holds.
void app_finish(const application *app);
// Copies through that list, and waits.
void app_copy(const application *app, void *target, const void *source, size_t bytes);

#endif
