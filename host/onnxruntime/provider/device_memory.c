// The memory of the provider for devices, whose addresses only stand for tensors.
#include "provider/provider.h"
#include "run/engine.h"
#include "run/places.h"

#include <malloc.h>
#include <stddef.h>
#include <stdlib.h>
#include <tenon/tenon.h>

#define LIBRARY_OF(pointer, field)                                                                 \
  ((const struct library *)((const char *)(pointer)-offsetof(struct library, field)))

enum { ALIGNMENT = 256 };

// Nothing touches it, so it takes addresses and next to no pages.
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

// A filed tensor is never written, so a copy may share it. It reaches its device on first use.
static tn_status copy_one(const struct library *library, tn_context *context, const OrtValue *from,
                          const OrtValue *to) {
  const struct ort *ort = &library->ort;
  struct ort_tensor source;
  struct ort_tensor target;
  tn_tensor *tensor = NULL;
  TN_TRY(ort_value_tensor(ort, from, &source));
  TN_TRY(ort_value_tensor(ort, to, &target));
  if (source.bytes != target.bytes || source.dtype != target.dtype) {
    return invalid("a copy's source and target differ in type or size");
  }
  if (source.bytes == 0) {
    return TN_OK;
  }
  TN_TRY(is_ours(library, ort->Value_GetMemoryDevice(from))
             ? places_take(context, &source, &tensor)
             : tn_tensor_create(context, source.dtype, source.rank, source.shape, source.data,
                                &tensor));
  return is_ours(library, ort->Value_GetMemoryDevice(to))
             ? places_put(&target, tensor, 0, NULL)
             : tn_tensor_read(tensor, target.data, target.bytes);
}

static tn_status copy_all(const struct library *library, tn_context *context, const OrtValue **from,
                          OrtValue **to, size_t count) {
  TN_TRY(tn_scope_begin(context));
  for (size_t i = 0; i < count; i++) {
    TN_TRY(copy_one(library, context, from[i], to[i]));
  }
  return TN_OK;
}

static OrtStatus *copy(OrtDataTransferImpl *transfer, const OrtValue **from, OrtValue **to,
                       OrtSyncStream **streams, size_t count) {
  (void)streams;
  const struct library *library = LIBRARY_OF(transfer, transfer);
  tn_runtime *runtime = NULL;
  tn_context *context = NULL;
  tn_status status = share_runtime(&runtime);
  status = status == TN_OK ? tn_context_create(runtime, &context) : status;
  status = status == TN_OK ? copy_all(library, context, from, to, count) : status;
  OrtStatus *failure = ort_status(&library->ort, status);
  tn_context_release(context);
  tn_runtime_release(runtime);
  return failure;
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
