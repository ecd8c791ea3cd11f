// The memory of the provider for devices, whose addresses stand for tensors: see run/places.h.
#include "provider/provider.h"
#include "run/engine.h"
#include "run/places.h"

#include <malloc.h>
#include <stddef.h>
#include <stdlib.h>

#define LIBRARY_OF(pointer, field)                                                                 \
  ((const struct library *)((const char *)(pointer)-offsetof(struct library, field)))

enum { ALIGNMENT = 256 };

static void *allocate(OrtAllocator *allocator, size_t bytes) {
  (void)allocator;
  void *memory = NULL;
  return posix_memalign(&memory, ALIGNMENT, bytes) == 0 ? memory : NULL;
}

static void release(OrtAllocator *allocator, void *memory) {
  (void)allocator;
  if (memory && !is_exiting()) {
    places_drop(memory, malloc_usable_size(memory));
    free(memory);
  }
}

static const OrtMemoryInfo *describe(const OrtAllocator *allocator) {
  return LIBRARY_OF(allocator, allocator)->device_memory;
}

static bool is_ours(const struct library *library, const OrtMemoryDevice *device) {
  const struct ort *ort = &library->ort;
  return ort->MemoryDevice_AreEqual(device,
                                    ort->MemoryInfo_GetMemoryDevice(library->device_memory));
}

static bool is_host(const struct library *library, const OrtMemoryDevice *device) {
  return library->ort.MemoryDevice_GetDeviceType(device) == OrtMemoryInfoDeviceType_CPU;
}

static bool can_copy(const OrtDataTransferImpl *transfer, const OrtMemoryDevice *from,
                     const OrtMemoryDevice *to) {
  const struct library *library = LIBRARY_OF(transfer, transfer);
  return is_ours(library, from) ? is_ours(library, to) || is_host(library, to)
                                : is_ours(library, to) && is_host(library, from);
}

static tn_status copy_one(const struct library *library, const OrtValue *from, OrtValue *to) {
  const struct ort *ort = &library->ort;
  const void *source = NULL;
  void *target = NULL;
  size_t bytes = 0;
  size_t room = 0;
  ORT_TRY(ort, GetTensorSizeInBytes(from, &bytes));
  ORT_TRY(ort, GetTensorSizeInBytes(to, &room));
  if (bytes != room) {
    return invalid("a copy's source has %zu bytes, and its target %zu", bytes, room);
  }
  ORT_TRY(ort, GetTensorData(from, &source));
  ORT_TRY(ort, GetTensorMutableData(to, &target));
  return places_copy(target, is_ours(library, ort->Value_GetMemoryDevice(to)), source,
                     is_ours(library, ort->Value_GetMemoryDevice(from)), bytes);
}

static OrtStatus *copy(OrtDataTransferImpl *transfer, const OrtValue **from, OrtValue **to,
                       OrtSyncStream **streams, size_t count) {
  (void)streams;
  const struct library *library = LIBRARY_OF(transfer, transfer);
  tn_status status = TN_OK;
  for (size_t i = 0; status == TN_OK && i < count; i++) {
    status = copy_one(library, from[i], to[i]);
  }
  return ort_status(&library->ort, status);
}

static void keep(OrtDataTransferImpl *transfer) {
  (void)transfer;
}

tn_status device_memory_init(struct library *library) {
  const struct ort *ort = &library->ort;
  library->allocator = (OrtAllocator){.version = ort->version,
                                      .Alloc = allocate,
                                      .Free = release,
                                      .Info = describe,
                                      .Reserve = allocate};
  library->transfer = (OrtDataTransferImpl){ort->version, keep, can_copy, copy};
  ORT_TRY(ort, CreateMemoryInfo_V2("Tenon", OrtMemoryInfoDeviceType_GPU, VENDOR_ID, 0,
                                   OrtDeviceMemoryType_DEFAULT, 0, OrtDeviceAllocator,
                                   &library->device_memory));
  return TN_OK;
}
