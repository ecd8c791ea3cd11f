// Allocates, imports and exports a device's memory.
#include "memory.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

// clang-format off
#define FORMAT(...) {.size = sizeof(tn_format), __VA_ARGS__}
#define IMAGE(name, type, count) \
  FORMAT(.kind = TN_ZE_IMAGE, .format = (name), .dtype = (type), .channels = (count))

const tn_format lz_formats[] = {
    FORMAT(.kind = TN_ZE_DEVICE_POINTER),
    FORMAT(.kind = TN_ZE_SHARED_POINTER),
    FORMAT(.kind = TN_ZE_HOST_POINTER),
    FORMAT(.kind = TN_ZE_DMA_BUF),
    IMAGE("r8", TN_UINT8, 1),     IMAGE("rgba8", TN_UINT8, 4),
    IMAGE("r16f", TN_FLOAT16, 1), IMAGE("rgba16f", TN_FLOAT16, 4),
    IMAGE("r32f", TN_FLOAT32, 1), IMAGE("rgba32f", TN_FLOAT32, 4),
};
// clang-format on

static const char *const pointer_kinds[] = {[ZE_MEMORY_TYPE_HOST] = TN_ZE_HOST_POINTER,
                                            [ZE_MEMORY_TYPE_DEVICE] = TN_ZE_DEVICE_POINTER,
                                            [ZE_MEMORY_TYPE_SHARED] = TN_ZE_SHARED_POINTER};

enum { ALIGNMENT = 64 };

static tn_status check_size(const lz_device *device, uint64_t bytes) {
  if (bytes <= device->max_allocation) {
    return TN_OK;
  }
  return tn_fail(device, TN_UNSUPPORTED,
                 "a buffer of %" PRIu64 " bytes is over the limit of %" PRIu64
                 " (the device's maxMemAllocSize, and at most 4 GiB)",
                 bytes, device->max_allocation);
}

static tn_status allocate_on_device(void *data, uint64_t bytes, void **out_block) {
  lz_device *device = data;
  const ze_device_mem_alloc_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
  return LZ_CALL(device, zeMemAllocDevice, device->context, &desc, bytes, ALIGNMENT, device->handle,
                 out_block);
}

static tn_status allocate_on_host(void *data, uint64_t bytes, void **out_block) {
  lz_device *device = data;
  const ze_host_mem_alloc_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
  return LZ_CALL(device, zeMemAllocHost, device->context, &desc, bytes, ALIGNMENT, out_block);
}

static void free_block(void *data, void *block, uint64_t bytes) {
  const lz_device *device = data;
  (void)bytes;
  device->ze.zeMemFree(device->context, block);
}

static void free_on_device(void *data, void *block, uint64_t bytes) {
  gpu_forget_memory(data, block);
  free_block(data, block, bytes);
}

// Host memory that a device can reach is pinned, so less of it is kept.
void lz_memory_start(lz_device *device, uint64_t pool_bytes) {
  const uint64_t most = device->max_allocation;
  tn_pool_init(&device->memory, device->host,
               &(tn_pool_source){allocate_on_device, free_on_device, device, pool_bytes, most});
  tn_pool_init(&device->staging, device->host,
               &(tn_pool_source){allocate_on_host, free_block, device, pool_bytes / 4, most});
}

tn_status lz_allocate(const tn_backend_call *call, uint64_t bytes, void **out_handle) {
  lz_device *device = call->backend_state;
  TN_TRY(check_size(device, bytes));
  lz_memory *memory = tn_calloc(call->host, 1, sizeof *memory);
  if (!memory) {
    return tn_out_of_memory(call);
  }
  memory->kind = TN_ZE_DEVICE_POINTER;
  const tn_status status = tn_pool_take(&device->memory, bytes ? bytes : 1, &memory->handle);
  if (status != TN_OK) {
    tn_free(call->host, memory);
    return status;
  }
  *out_handle = memory;
  return TN_OK;
}

void lz_free(const tn_backend_call *call, void *handle, uint64_t bytes) {
  lz_device *device = call->backend_state;
  tn_pool_give(&device->memory, lz_address(handle, 0), bytes ? bytes : 1);
  tn_free(call->host, handle);
}

static tn_status import_pointer(lz_device *device, const tn_memory *given, tn_dtype dtype,
                                lz_memory *memory) {
  ze_memory_allocation_properties_t found = {.stype =
                                                 ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES};
  ze_device_handle_t owner = NULL;
  if (given->handle) {
    TN_TRY(
        LZ_CALL(device, zeMemGetAllocProperties, device->context, given->handle, &found, &owner));
  }
  if (found.type == ZE_MEMORY_TYPE_UNKNOWN || found.type >= TN_COUNT(pointer_kinds)) {
    return tn_invalid(device, "%p is no allocation of the backend's Level Zero context",
                      given->handle);
  }
  if (strcmp(pointer_kinds[found.type], given->kind) != 0) {
    return tn_invalid(device, "%p is a %s, not a %s", given->handle, pointer_kinds[found.type],
                      given->kind);
  }
  if (found.type == ZE_MEMORY_TYPE_DEVICE && owner != device->handle) {
    return tn_invalid(device, "%p is memory of another device", given->handle);
  }
  if ((uintptr_t)given->handle % TN_DTYPE_SIZE(dtype) != 0) {
    return tn_invalid(device, "%p is not aligned to the size of an element", given->handle);
  }
  void *base = NULL;
  size_t size = 0;
  TN_TRY(LZ_CALL(device, zeMemGetAddressRange, device->context, given->handle, &base, &size));
  const uint64_t room = size - ((uintptr_t)given->handle - (uintptr_t)base);
  if (given->bytes > room) {
    return tn_invalid(device, "the allocation has %" PRIu64 " bytes from %p on, not %" PRIu64, room,
                      given->handle, given->bytes);
  }
  *memory = (lz_memory){.kind = pointer_kinds[found.type], .handle = given->handle};
  return TN_OK;
}

// Intel's driver closes an imported descriptor from 26.14 on, and no call says whether one does. So
// it gets a duplicate, and we look straight after each call that may have closed that.
static void look_after_descriptor(lz_memory *memory, bool closes) {
  struct stat file;
  if (fstat(memory->descriptor, &file) != 0 || file.st_ino != memory->file) {
    memory->descriptor = -1;
  } else if (closes) {
    (void)close(memory->descriptor);
  }
}

static tn_status map_dma_buf(lz_device *device, int given, uint64_t bytes, lz_memory *memory) {
  struct stat file;
  const int descriptor = fstat(given, &file) == 0 ? fcntl(given, F_DUPFD_CLOEXEC, 3) : -1;
  if (descriptor < 0) {
    return tn_fail(device, TN_FAILED, "cannot duplicate descriptor %d: %s", given, strerror(errno));
  }
  const ze_external_memory_import_fd_t import = {ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD, NULL,
                                                 ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF, descriptor};
  const ze_device_mem_alloc_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC,
                                           .pNext = &import};
  *memory = (lz_memory){TN_ZE_DEVICE_POINTER, NULL, true, descriptor, file.st_ino};
  const tn_status status = LZ_CALL(device, zeMemAllocDevice, device->context, &desc, bytes, 0,
                                   device->handle, &memory->handle);
  look_after_descriptor(memory, status != TN_OK);
  return status;
}

static tn_status import_dma_buf(lz_device *device, const tn_memory *given, lz_memory *memory) {
  if (!device->imports_dma_buf) {
    return tn_fail(device, TN_UNSUPPORTED, "%s cannot import a dma-buf", device->identity.name);
  }
  const int descriptor = (int)(intptr_t)given->handle;
  const off_t size = lseek(descriptor, 0, SEEK_END); // how a dma-buf tells its size
  if (size < 0) {
    return tn_invalid(device, "descriptor %d is no dma-buf: %s", descriptor, strerror(errno));
  }
  (void)lseek(descriptor, 0, SEEK_SET);
  if (given->bytes > (uint64_t)size) {
    return tn_invalid(device, "the dma-buf has %jd bytes, not %" PRIu64, (intmax_t)size,
                      given->bytes);
  }
  return map_dma_buf(device, descriptor, given->bytes ? given->bytes : (uint64_t)size, memory);
}

// Level Zero cannot tell an image's size or format, so these are taken on trust.
static tn_status import_image(const lz_device *device, const tn_memory *given, lz_memory *memory) {
  const uint32_t side = device->abilities.image_side;
  if (side == 0) {
    return tn_fail(device, TN_UNSUPPORTED, "%s has no images, or " GPU_BACKEND ".images is off",
                   device->identity.name);
  }
  if (!given->handle) {
    return tn_invalid(device, "the image is null");
  }
  if (!given->width || !given->height || given->width > side || given->height > side) {
    return tn_invalid(device, "an image has 1 to %u pixels a side, not %" PRIu64 " by %" PRIu64,
                      side, given->width, given->height);
  }
  *memory = (lz_memory){.kind = TN_ZE_IMAGE, .handle = given->handle};
  return TN_OK;
}

static tn_status import(lz_device *device, const tn_memory *given, tn_dtype dtype,
                        lz_memory *memory) {
  if (strcmp(given->kind, TN_ZE_IMAGE) == 0) {
    return import_image(device, given, memory);
  }
  TN_TRY(check_size(device, given->bytes));
  return strcmp(given->kind, TN_ZE_DMA_BUF) == 0 ? import_dma_buf(device, given, memory)
                                                 : import_pointer(device, given, dtype, memory);
}

tn_status lz_import_memory(const tn_backend_call *call, const tn_memory *memory, tn_dtype dtype,
                           void **out_handle) {
  lz_memory *imported = tn_calloc(call->host, 1, sizeof *imported);
  if (!imported) {
    return tn_out_of_memory(call);
  }
  const tn_status status = import(call->backend_state, memory, dtype, imported);
  if (status != TN_OK) {
    tn_free(call->host, imported);
    return status;
  }
  *out_handle = imported;
  return TN_OK;
}

void lz_release_import(const tn_backend_call *call, void *handle) {
  lz_memory *memory = handle;
  gpu_forget_memory(call->backend_state, memory->handle);
  if (memory->mapped) {
    free_block(call->backend_state, memory->handle, 0);
    look_after_descriptor(memory, true);
  }
  tn_free(call->host, handle);
}

tn_status lz_export_memory(const tn_backend_call *call, void *handle, tn_memory *memory) {
  const lz_memory *own = handle;
  (void)call;
  memory->kind = own->kind;
  memory->handle = own->handle;
  return TN_OK;
}
