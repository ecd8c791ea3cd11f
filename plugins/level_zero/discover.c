// Finds the GPU that a backend stands for, and what it can do.
//
// Each list is counted before it is read: Intel's older drivers do not lower a count that is too
// large, as the specification says they must.
#include "discover.h"

enum { MAX_DRIVERS = 16, MAX_QUEUE_GROUPS = 16 };

// Kernels index with 32 bits, and are built without the driver's option for larger buffers.
#define MAX_BUFFER (((uint64_t)4 << 30) - 65536)

typedef struct gpu_list {
  uint32_t count;
  ze_driver_handle_t drivers[LZ_MAX_DEVICES];
  ze_device_handle_t devices[LZ_MAX_DEVICES];
} gpu_list;

static tn_status add_gpus(lz_device *device, ze_driver_handle_t driver, gpu_list *gpus) {
  ze_device_handle_t handles[LZ_MAX_DEVICES];
  uint32_t count = 0;
  TN_TRY(LZ_CALL(device, zeDeviceGet, driver, &count, NULL));
  count = tn_min(count, LZ_MAX_DEVICES);
  TN_TRY(LZ_CALL(device, zeDeviceGet, driver, &count, handles));
  for (uint32_t i = 0; i < count && gpus->count < LZ_MAX_DEVICES; i++) {
    ze_device_properties_t properties = {.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
    TN_TRY(LZ_CALL(device, zeDeviceGetProperties, handles[i], &properties));
    if (properties.type == ZE_DEVICE_TYPE_GPU) {
      gpus->drivers[gpus->count] = driver;
      gpus->devices[gpus->count++] = handles[i];
    }
  }
  return TN_OK;
}

static tn_status list_gpus(lz_device *device, gpu_list *gpus) {
  ze_driver_handle_t drivers[MAX_DRIVERS];
  uint32_t count = 0;
  TN_TRY(LZ_CALL(device, zeDriverGet, &count, NULL));
  device->driver_count = count;
  count = tn_min(count, MAX_DRIVERS);
  TN_TRY(LZ_CALL(device, zeDriverGet, &count, drivers));
  for (uint32_t i = 0; i < count; i++) {
    TN_TRY(add_gpus(device, drivers[i], gpus));
  }
  return gpus->count ? TN_OK
                     : tn_fail(device, TN_UNAVAILABLE, "the Level Zero drivers have no GPU device");
}

static uint32_t list_tiles(const lz_device *device, ze_device_handle_t root,
                           ze_device_handle_t *tiles) {
  uint32_t count = 0;
  (void)device->ze.zeDeviceGetSubDevices(root, &count, NULL);
  count = tn_min(count, LZ_MAX_DEVICES);
  return device->ze.zeDeviceGetSubDevices(root, &count, tiles) == ZE_RESULT_SUCCESS ? count : 0;
}

static bool is_or_contains(const lz_device *device, ze_device_handle_t root,
                           ze_device_handle_t wanted) {
  ze_device_handle_t parts[LZ_MAX_DEVICES];
  const uint32_t count = list_tiles(device, root, parts);
  for (uint32_t i = 0; i < count; i++) {
    if (parts[i] == wanted) {
      return true;
    }
  }
  return root == wanted;
}

static tn_status read_natives(lz_device *device, const tn_backend_start_call *start) {
  for (uint64_t i = 0; i < start->native_count; i++) {
    const tn_native *native = start->natives[i];
    if (strcmp(native->kind, TN_ZE_CONTEXT) == 0) {
      device->context = native->handle;
    } else if (strcmp(native->kind, TN_ZE_DEVICE) == 0) {
      device->handle = native->handle;
    } else if (strcmp(native->kind, TN_ZE_DRIVER) == 0) {
      device->driver = native->handle;
    } else {
      return tn_invalid(device,
                        "it takes a " TN_ZE_DRIVER ", a " TN_ZE_CONTEXT " and a " TN_ZE_DEVICE
                        ", but no '%s'; a queue goes to tn_context_bind_stream",
                        native->kind);
    }
  }
  return TN_OK;
}

// The application's device is the only one; its driver narrows the list.
static tn_status choose(lz_device *device, const gpu_list *gpus) {
  uint32_t fitting = 0;
  for (uint32_t i = 0; i < gpus->count; i++) {
    if ((!device->driver || device->driver == gpus->drivers[i]) &&
        (!device->handle || is_or_contains(device, gpus->devices[i], device->handle)) &&
        fitting++ == device->index) {
      device->driver = gpus->drivers[i];
      device->handle = device->handle ? device->handle : gpus->devices[i];
      return TN_OK;
    }
  }
  if (fitting == 0) {
    return tn_invalid(device, "the application's device or driver is no Level Zero GPU");
  }
  return tn_fail(device, TN_UNAVAILABLE, "there is no device %u: %s %u", device->index,
                 device->handle ? "the application supplied" : "the number of GPUs is", fitting);
}

static tn_status read_abilities(lz_device *device, ze_device_handle_t handle, lz_abilities *out) {
  ze_device_compute_properties_t compute = {.stype = ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES};
  ze_device_module_properties_t modules = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES};
  ze_device_image_properties_t images = {.stype = ZE_STRUCTURE_TYPE_DEVICE_IMAGE_PROPERTIES};
  TN_TRY(LZ_CALL(device, zeDeviceGetComputeProperties, handle, &compute));
  TN_TRY(LZ_CALL(device, zeDeviceGetModuleProperties, handle, &modules));
  const bool has_images = device->ze.zeDeviceGetImageProperties(handle, &images) == 0;
  out->float64 = modules.flags & ZE_DEVICE_MODULE_FLAG_FP64;
  out->image_side = has_images ? images.maxImageDims2D : 0;
  out->group_size = tn_min(compute.maxGroupSizeX, compute.maxTotalGroupSize);
  if (handle == device->handle) {
    device->identity.binary_format = modules.nativeKernelSupported;
  }
  return TN_OK;
}

static tn_status settle_flag(const lz_device *device, const char *name, const char *detected,
                             int64_t *out_value) {
  TN_TRY(device->host->detect_flag(device->host, name, detected));
  return tn_flag_int(device->host, name, out_value);
}

// All devices share the flags, so these report the best of any GPU, and each device then keeps to
// its own limits.
static tn_status apply_flags(lz_device *device, const gpu_list *gpus) {
  lz_abilities *own = &device->abilities;
  TN_TRY(read_abilities(device, device->handle, own));
  lz_abilities best = *own;
  for (uint32_t i = 0; i < gpus->count; i++) {
    lz_abilities other = {0};
    (void)read_abilities(device, gpus->devices[i], &other);
    best.float64 |= other.float64;
    best.image_side |= other.image_side;
    best.group_size = tn_max(other.group_size, best.group_size);
  }
  char size[16];
  (void)snprintf(size, sizeof size, "%u", best.group_size);
  int64_t float64 = 0;
  int64_t images = 0;
  int64_t group_size = 0;
  const char *has_float64 = best.float64 ? "true" : "false";
  const char *has_images = best.image_side ? "true" : "false";
  TN_TRY(settle_flag(device, GPU_BACKEND ".float64", has_float64, &float64));
  TN_TRY(settle_flag(device, GPU_BACKEND ".images", has_images, &images));
  TN_TRY(settle_flag(device, GPU_BACKEND ".work_group_size", size, &group_size));
  device->gpu.float64 = own->float64 && float64;
  own->image_side = images ? own->image_side : 0;
  own->group_size = tn_min(group_size, own->group_size);
  return TN_OK;
}

static tn_status find_queue_group(lz_device *device) {
  ze_command_queue_group_properties_t groups[MAX_QUEUE_GROUPS];
  for (uint32_t i = 0; i < MAX_QUEUE_GROUPS; i++) {
    groups[i] = (ze_command_queue_group_properties_t){
        .stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES};
  }
  uint32_t count = 0;
  TN_TRY(LZ_CALL(device, zeDeviceGetCommandQueueGroupProperties, device->handle, &count, NULL));
  count = tn_min(count, MAX_QUEUE_GROUPS);
  TN_TRY(LZ_CALL(device, zeDeviceGetCommandQueueGroupProperties, device->handle, &count, groups));
  for (; device->queue_group < count; device->queue_group++) {
    if (groups[device->queue_group].flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE) {
      device->engines = tn_max(groups[device->queue_group].numQueues, 1);
      return TN_OK;
    }
  }
  return tn_fail(device, TN_UNAVAILABLE, "%s has no queue that computes", device->identity.name);
}

static tn_status read_properties(lz_device *device) {
  ze_driver_properties_t driver = {.stype = ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES};
  ze_device_properties_t own = {.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
  ze_device_external_memory_properties_t external = {
      .stype = ZE_STRUCTURE_TYPE_DEVICE_EXTERNAL_MEMORY_PROPERTIES};
  TN_TRY(LZ_CALL(device, zeDriverGetProperties, device->driver, &driver));
  TN_TRY(LZ_CALL(device, zeDeviceGetProperties, device->handle, &own));
  device->identity.driver_version = driver.driverVersion;
  device->identity.vendor = own.vendorId;
  device->identity.model = own.deviceId;
  memcpy(device->identity.name, own.name, strnlen(own.name, sizeof own.name - 1));
  device->gpu.cores = own.numSlices * own.numSubslicesPerSlice;
  device->max_allocation = own.maxMemAllocSize < MAX_BUFFER ? own.maxMemAllocSize : MAX_BUFFER;
  device->imports_dma_buf =
      device->ze.zeDeviceGetExternalMemoryProperties(device->handle, &external) == 0 &&
      (external.memoryAllocationImportTypes & ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF);
  return TN_OK;
}

// A device of several tiles may put a whole allocation on one, so each tile's limit holds too.
static tn_status keep_to_tiles(lz_device *device) {
  ze_device_handle_t tiles[LZ_MAX_DEVICES];
  const uint32_t count = list_tiles(device, device->handle, tiles);
  for (uint32_t i = 0; i < count; i++) {
    ze_device_properties_t tile = {.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
    TN_TRY(LZ_CALL(device, zeDeviceGetProperties, tiles[i], &tile));
    if (tile.maxMemAllocSize < device->max_allocation) {
      device->max_allocation = tile.maxMemAllocSize;
    }
  }
  return TN_OK;
}

tn_status lz_discover(lz_device *device, const tn_backend_start_call *start) {
  gpu_list gpus = {0};
  TN_TRY(read_natives(device, start));
  TN_TRY(list_gpus(device, &gpus));
  TN_TRY(choose(device, &gpus));
  TN_TRY(read_properties(device));
  TN_TRY(keep_to_tiles(device));
  TN_TRY(find_queue_group(device));
  return apply_flags(device, &gpus);
}
