// The driver of an imaginary accelerator. It stands for a vendor's own library, knows nothing of
// Tenon, and is as unforgiving as hardware:
//  - memory lies behind handles that fault when they are dereferenced;
//  - work runs later, on each queue's own thread;
//  - every call fails unless the calling thread is bound to the device.
#ifndef TOY_DRIVER_H
#define TOY_DRIVER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct toy_device toy_device;
typedef struct toy_queue toy_queue;
typedef struct toy_event toy_event;
typedef struct toy_memory toy_memory;

typedef enum { TOY_OK, TOY_UNBOUND, TOY_FULL } toy_result;

// Each command takes at least `delay_us`. Null if there is no memory.
toy_device *toy_open(size_t capacity, long delay_us);
// Returns how many things were left behind or done wrongly.
size_t toy_close(toy_device *device);

// These nest.
void toy_bind(toy_device *device);
void toy_unbind(toy_device *device);

toy_result toy_allocate(toy_device *device, size_t bytes, toy_memory **out_memory);
// It does not wait: work that still needs the memory faults.
void toy_free(toy_device *device, toy_memory *memory);
// 0 for a handle that the device does not know.
size_t toy_size(toy_device *device, toy_memory *memory);

toy_result toy_create_queue(toy_device *device, toy_queue **out_queue);
// Both wait for its work.
void toy_finish(toy_queue *queue);
void toy_destroy_queue(toy_queue *queue);

// Runs on the device, and returns null or what went wrong. After that, the queue skips all programs
// and fails all events.
typedef const char *toy_program(toy_device *device, void *arguments);
// For programs: the address of a range of memory, or null if there is no such range.
char *toy_address(toy_device *device, toy_memory *memory, size_t offset, size_t bytes);

// `arguments` are copied.
toy_result toy_launch(toy_queue *queue, toy_program *program, const void *arguments, size_t size);
// `source` is copied at once. `target` must last until the copy has run.
toy_result toy_write(toy_queue *queue, toy_memory *memory, size_t offset, const void *source,
                     size_t bytes);
toy_result toy_read(toy_queue *queue, void *target, toy_memory *memory, size_t offset,
                    size_t bytes);
// The same for the time in nanoseconds. It has no delay.
toy_result toy_read_clock(toy_queue *queue, uint64_t *target);

toy_result toy_record(toy_queue *queue, toy_event **out_event);
toy_result toy_queue_wait(toy_queue *queue, toy_event *event);
bool toy_event_done(toy_event *event);
// Returns null, or what went wrong before the event.
const char *toy_event_wait(toy_event *event);
void toy_destroy_event(toy_event *event);

#endif
