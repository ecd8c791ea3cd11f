// Calls a device's own functions, past the host's copies and caches.
#ifndef CHECK_DIRECT_H
#define CHECK_DIRECT_H

#include "judge/judge.h"

enum { MOST_ALLOCATIONS = 4 };

// A device with a stream of the kit's own. What is allocated through it is freed when its work is
// done, however the test ends.
typedef struct direct {
  const tn_device_def *device;
  tn_backend_call call;
  struct {
    void *handle;
    uint64_t bytes;
  } allocations[MOST_ALLOCATIONS];
  uint32_t allocation_count;
} direct;

// Runs `use`, which must not call libtenon but for errors and names.
tn_status direct_run(const session *s, const char *backend, tn_status (*use)(direct *d, void *data),
                     void *data);

// Allocates memory, and uploads `contents` to all of it.
tn_status direct_place(direct *d, const void *contents, uint64_t bytes, void **out_handle);
// Downloads, and waits for that.
tn_status direct_fetch(const direct *d, void *target, void *handle, uint64_t offset,
                       uint64_t bytes);
// Waits for all that the stream holds.
tn_status direct_finish(const direct *d);

// Bytes that repeat at no power of two, and differ with `salt`. The caller frees them.
uint8_t *patterned_bytes(size_t bytes, uint32_t salt);
// The first byte that differs; `bytes` if none does.
size_t first_mismatch(const uint8_t *a, const uint8_t *b, size_t bytes);

// Moves a tensor to the device, and leaves its only copy there. Once the upload is queued, the byte
// SCRIBBLE is written all over `source`, which is optional.
enum { SCRIBBLE = 0xee };
tn_status device_touch(tn_context *context, tn_tensor *tensor, void *source);
// Registers the ops that this needs, for the backend.
tn_status device_equip(session *s, const char *backend);

// Reads a dense tensor's copy on the device. The host would answer from its own, which a kernel on
// a device cannot have changed.
tn_status device_read(session *s, tn_context *context, const char *backend, tn_tensor *tensor,
                      void *target);

#endif
