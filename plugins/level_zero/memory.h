// Memory on a device: allocated or imported. The host's handles point to an lz_memory.
#ifndef LEVEL_ZERO_MEMORY_H
#define LEVEL_ZERO_MEMORY_H

#include "device.h"

typedef struct lz_memory {
  const char *kind; // under which it is exported
  void *handle;     // a pointer, or an image
  bool mapped;      // the pointer is our own mapping of a dma-buf
  int descriptor;   // of that: our duplicate, or -1 once the driver has closed it
  ino_t file;       // that it was of
} lz_memory;

enum { LZ_FORMAT_COUNT = 10 };
extern const tn_format lz_formats[LZ_FORMAT_COUNT];

static inline char *lz_address(const void *handle, uint64_t offset) {
  return (char *)((const lz_memory *)handle)->handle + offset;
}

void lz_memory_start(lz_device *device, uint64_t pool_bytes);

tn_status lz_allocate(const tn_backend_call *call, uint64_t bytes, void **out_handle);
void lz_free(const tn_backend_call *call, void *handle, uint64_t bytes);
tn_status lz_import_memory(const tn_backend_call *call, const tn_memory *memory, tn_dtype dtype,
                           void **out_handle);
void lz_release_import(const tn_backend_call *call, void *handle);
tn_status lz_export_memory(const tn_backend_call *call, void *handle, tn_memory *memory);

#endif
