// The driver's devices and their properties. The second GPU is a modest one.
#include "driver.h"

#include <stdio.h>

static device devices[] = {
    {.name = "Tenon test VPU", .type = ZE_DEVICE_TYPE_VPU, .group_size = 1},
    {.name = "Tenon test GPU 0", .type = ZE_DEVICE_TYPE_GPU, .group_size = 256, .full = true},
    {.name = "Tenon test GPU 1", .type = ZE_DEVICE_TYPE_GPU, .group_size = 48},
};
static device tile = {.name = "Tenon test tile", .type = ZE_DEVICE_TYPE_GPU, .group_size = 256};

// The two-call protocol of lists: returns how many items to write.
static uint32_t listed(uint32_t *count, const void *items, uint32_t available) {
  const uint32_t room = items ? *count : 0;
  const uint32_t written = room < available ? room : available;
  *count = written ? written : available;
  return written;
}

static ze_result_t driver_get(uint32_t *count, ze_driver_handle_t *drivers) {
  const uint32_t written = listed(count, drivers, (uint32_t)control.drivers);
  for (uint32_t i = 0; i < written; i++) {
    drivers[i] = i == 0 ? (ze_driver_handle_t)&control : (ze_driver_handle_t)&tile; // has no device
  }
  return ZE_RESULT_SUCCESS;
}

static ze_result_t driver_api_version(ze_driver_handle_t driver, ze_api_version_t *version) {
  (void)driver;
  *version = ZE_API_VERSION_1_4;
  return ZE_RESULT_SUCCESS;
}

// Intel's driver puts the time of its start into its UUID. Here a test's next runtime stands for
// the next process, so the UUID changes with each context.
static ze_result_t driver_properties(ze_driver_handle_t driver, ze_driver_properties_t *out) {
  LOCKED;
  (void)driver;
  check_type(out, ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES);
  out->uuid = (ze_driver_uuid_t){{(uint8_t)control.counted.contexts}};
  out->driverVersion = (uint32_t)control.version;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t driver_extensions(ze_driver_handle_t driver, uint32_t *count,
                                     ze_driver_extension_properties_t *extensions) {
  (void)driver;
  listed(count, extensions, 0);
  return ZE_RESULT_SUCCESS;
}

// Like Intel's older drivers, and against the specification, it leaves a count that is too large.
static ze_result_t device_get(ze_driver_handle_t driver, uint32_t *count, device **out) {
  if (driver != (ze_driver_handle_t)&control) {
    *count = 0;
    return ZE_RESULT_SUCCESS;
  }
  const uint32_t room = *count;
  const uint32_t vpus = control.vpus != 0;
  const uint32_t written = listed(count, out, vpus + (control.gpus < 2 ? control.gpus : 2));
  *count = room ? room : *count;
  for (uint32_t i = 0; i < written; i++) {
    out[i] = &devices[i + 1 - vpus];
  }
  return ZE_RESULT_SUCCESS;
}

static ze_result_t sub_devices(device *of, uint32_t *count, device **out) {
  if (listed(count, out, of->full && control.tile_max_allocation != 0)) {
    out[0] = &tile;
  }
  return ZE_RESULT_SUCCESS;
}

static ze_result_t properties(device *of, ze_device_properties_t *out) {
  if (out->stype != ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2) {
    check_type(out, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
  }
  const uint32_t id = of == &tile ? 0 : (uint32_t)(of - devices);
  *out = (ze_device_properties_t){.stype = out->stype,
                                  .pNext = out->pNext,
                                  .type = of->type,
                                  .deviceId = id,
                                  .maxMemAllocSize = of == &tile ? control.tile_max_allocation
                                                                 : control.max_allocation,
                                  .numThreadsPerEU = 7,
                                  .physicalEUSimdWidth = 8,
                                  .numEUsPerSubslice = 8,
                                  .numSubslicesPerSlice = 2,
                                  .numSlices = 1,
                                  .timerResolution = clock_resolution(out->stype),
                                  .timestampValidBits = (uint32_t)control.clock_bits,
                                  .uuid = {{(uint8_t)id}}};
  (void)snprintf(out->name, sizeof out->name, "%s", of->name);
  return ZE_RESULT_SUCCESS;
}

static ze_result_t compute_properties(device *of, ze_device_compute_properties_t *out) {
  check_type(out, ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES);
  out->maxTotalGroupSize = of->group_size;
  out->maxGroupSizeX = out->maxGroupSizeY = out->maxGroupSizeZ = of->group_size;
  out->maxGroupCountX = out->maxGroupCountY = out->maxGroupCountZ = UINT32_MAX;
  out->maxSharedLocalMemory = LOCAL_MEMORY;
  out->numSubGroupSizes = 0;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t module_properties(device *of, ze_device_module_properties_t *out) {
  check_type(out, ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES);
  *out = (ze_device_module_properties_t){.stype = out->stype,
                                         .pNext = out->pNext,
                                         .spirvVersionSupported = ZE_MAKE_VERSION(1, 2),
                                         .flags = of->full ? ZE_DEVICE_MODULE_FLAG_FP64 : 0,
                                         .maxArgumentsSize = 1024};
  return ZE_RESULT_SUCCESS;
}

static ze_result_t queue_groups(device *of, uint32_t *count,
                                ze_command_queue_group_properties_t *out) {
  (void)of;
  const uint32_t written = listed(count, out, GROUP_COUNT);
  for (uint32_t i = 0; i < written; i++) {
    check_type(&out[i], ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES);
    out[i].flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY |
                   (i == COMPUTE_GROUP ? ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE : 0);
    out[i].maxMemoryFillPatternSize = sizeof(((command *)NULL)->pattern);
    out[i].numQueues = i == COMPUTE_GROUP ? (uint32_t)control.engines : 1;
  }
  return ZE_RESULT_SUCCESS;
}

static ze_result_t image_properties(device *of, ze_device_image_properties_t *out) {
  check_type(out, ZE_STRUCTURE_TYPE_DEVICE_IMAGE_PROPERTIES);
  *out = (ze_device_image_properties_t){
      .stype = out->stype, .pNext = out->pNext, .maxImageDims2D = of->full ? 16384 : 0};
  return ZE_RESULT_SUCCESS;
}

static ze_result_t external_properties(device *of, ze_device_external_memory_properties_t *out) {
  check_type(out, ZE_STRUCTURE_TYPE_DEVICE_EXTERNAL_MEMORY_PROPERTIES);
  out->memoryAllocationImportTypes = of->full ? ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF : 0;
  out->memoryAllocationExportTypes = out->imageImportTypes = out->imageExportTypes = 0;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t status(device *of) {
  LOCKED;
  return of->lost && !control.slow_to_see_hangs ? ZE_RESULT_ERROR_DEVICE_LOST : ZE_RESULT_SUCCESS;
}

TABLE(Driver, driver, .pfnGet = driver_get, .pfnGetApiVersion = driver_api_version,
      .pfnGetProperties = driver_properties, .pfnGetExtensionProperties = driver_extensions)
TABLE(Device, device, .pfnGet = device_get, .pfnGetSubDevices = sub_devices,
      .pfnGetProperties = properties, .pfnGetComputeProperties = compute_properties,
      .pfnGetModuleProperties = module_properties,
      .pfnGetCommandQueueGroupProperties = queue_groups, .pfnGetImageProperties = image_properties,
      .pfnGetExternalMemoryProperties = external_properties, .pfnGetStatus = status)
