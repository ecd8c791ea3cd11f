// What the toy backend offers applications and other plugins, beyond Tenon's own API.
//
// Native kinds: "toy_device" (from tn_backend_get_native), "toy_queue" (to bind as a stream, and
// from `get_native_queue`), "toy_event" and "toy_memory" (to import and export).
#ifndef TOY_H
#define TOY_H

#include "driver.h"

#include <stdint.h>

#define TOY_TABLE "toy.driver"

// What its tracker hook has heard.
typedef struct toy_stats {
  uint64_t events[6]; // by kind
  int64_t resident_bytes;
} toy_stats;

// From tn_backend_get_table or `get_parent_table`, version 2. A kernel gets it from `get_native`,
// under the same name. A real vendor's driver would be a library of its own.
typedef struct toy_table {
  uint32_t size;
  uint32_t version;
  void *plugin;
  toy_stats (*stats)(void *plugin);
  void (*bind)(toy_device *device);
  void (*unbind)(toy_device *device);
  toy_result (*allocate)(toy_device *device, size_t bytes, toy_memory **out_memory);
  void (*free)(toy_device *device, toy_memory *memory);
  toy_result (*create_queue)(toy_device *device, toy_queue **out_queue);
  void (*destroy_queue)(toy_queue *queue);
  toy_result (*write)(toy_queue *queue, toy_memory *memory, size_t offset, const void *source,
                      size_t bytes);
  toy_result (*read)(toy_queue *queue, void *target, toy_memory *memory, size_t offset,
                     size_t bytes);
  toy_result (*record)(toy_queue *queue, toy_event **out_event);
  const char *(*event_wait)(toy_event *event);
  void (*destroy_event)(toy_event *event);
  // Since version 2.
  toy_result (*launch)(toy_queue *queue, toy_program *program, const void *arguments, size_t size);
  char *(*address)(toy_device *device, toy_memory *memory, size_t offset, size_t bytes);
} toy_table;

#endif
