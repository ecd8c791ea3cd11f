// A stand-in for a device's driver: memory, queues that run in order, and events.
// FILL IN: delete this and driver.c, and call your own driver from the other files.
#ifndef DRIVER_H
#define DRIVER_H

#include <stddef.h>
#include <stdint.h>

typedef struct drv_device drv_device;
typedef struct drv_queue drv_queue;
typedef struct drv_event drv_event;

// Code that runs on the device. A function that returns an int returns 0, or an errno value.
typedef int (*drv_program)(const void *arguments);

int drv_open(unsigned index, drv_device **out_device);
void drv_close(drv_device *device);

// An address on the device, or null when it is full.
char *drv_allocate(drv_device *device, size_t bytes);
void drv_free(drv_device *device, char *address);

int drv_queue_create(drv_device *device, drv_queue **out_queue);
// Both wait for its work.
void drv_queue_finish(drv_queue *queue);
void drv_queue_destroy(drv_queue *queue);

// These queue work, and return at once. Arguments, and the source of an upload, are copied.
int drv_launch(drv_queue *queue, drv_program program, const void *arguments, size_t bytes);
int drv_upload(drv_queue *queue, char *address, const void *source, size_t bytes);
int drv_download(drv_queue *queue, void *target, const char *address, size_t bytes);
int drv_read_clock(drv_queue *queue, uint64_t *target); // in nanoseconds
int drv_record(drv_queue *queue, drv_event **out_event);
int drv_queue_wait(drv_queue *queue, drv_event *event);

// Blocks, and returns the first failure of the work before the event.
int drv_event_wait(drv_event *event);
int drv_event_done(drv_event *event);
void drv_event_destroy(drv_event *event);

#endif
