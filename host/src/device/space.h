// A device's memory space: its buffers, its streams and its figures.
//
// Locks are taken in this order: a storage's, a stream's, the space's, the backend's serial lock.
#ifndef DEVICE_SPACE_H
#define DEVICE_SPACE_H

#include "device/instance.h"

struct traffic {
  _Atomic uint64_t transfers_in, transfers_out, bytes_in, bytes_out;
};

// Keeps freed structs of one size, so that warm calls on a device need no allocator.
struct free_list {
  pthread_mutex_t lock;
  void *spare;
};

// The memory of one started device. Host memory has no such struct: a null space stands for it
// everywhere. It belongs to the root instance, which each live buffer holds, so a tensor's memory
// keeps its device running.
struct space {
  tn_runtime *runtime;
  struct instance *instance;
  const tn_device_def *device;
  const char *name; // "backend:N", an atom's text
  uint64_t serial;
  bool lost; // in the child of a fork
  atomic_bool warned_of_detour;
  atomic_uint imports; // buffers that are in use, and that the application lends or has given

  pthread_mutex_t lock; // guards what follows, and the fences of its buffers
  struct link streams;
  struct link released; // buffers with no reference, which wait for their work; the oldest first
  struct link reusable; // adopted ones with no reference
  uint64_t tensors, bytes, peak_bytes, reserved_bytes;

  struct traffic traffic;
  struct free_list fences, buffers;
};

tn_status space_create(struct instance *instance, struct space **out_space);
void space_destroy(struct space *space);
// Ends the work of all streams and lets go of all that no tensor needs.
void space_retire(struct space *space);
void space_lose(struct space *space);

static inline tn_status space_check(const struct space *space) {
  return space->lost ? fail(TN_DEVICE_LOST, "device %s does not survive a fork", space->name)
                     : TN_OK;
}

// Names the device in the message of a failure of its own.
tn_status space_status(const struct space *space, tn_status status, const char *what);

// Brackets a function of the device, and gives its first argument.
tn_backend_call space_enter(struct space *space, void *stream);
void space_leave(struct space *space);

// A reused struct keeps all but its first pointer; a new one is zeroed.
void *free_list_take(tn_runtime *runtime, struct free_list *free_list, size_t size);
void free_list_give(struct free_list *free_list, void *object);
// Takes one out for good, or returns null.
void *free_list_pop(struct free_list *free_list);

#endif
