// A backend for any OpenCL device, on the kernel library. The build gives it its name.
#define TN_NEEDS_ABI "1.1" // an older host would ignore the opt-in, and make this its default
#include "device.h"

#ifndef BACKEND_TRAITS
#define BACKEND_TRAITS 0
#endif

static void get_stats(const tn_opencl_stats_table *table, tn_opencl_stats *stats) {
  ocl_device *device = (ocl_device *)((char *)table - offsetof(ocl_device, table));
  const tn_pool_stats pool = tn_pool_get_stats(&device->memory);
  const tn_opencl_stats all = {.size = stats->size,
                               .flags = (device->gpu.sub_groups ? TN_OPENCL_USES_SUB_GROUPS : 0U) |
                                        (device->gpu.recorder ? TN_OPENCL_REPLAYS : 0U),
                               .allocated_bytes = pool.used_bytes,
                               .pooled_bytes = pool.idle_bytes,
                               .modules_compiled = device->gpu.modules_compiled,
                               .modules_from_cache = device->gpu.modules_from_cache,
                               .launches = device->launches,
                               .replayed_launches = device->gpu.replayed_launches,
                               .waits = device->waits,
                               .uploaded_bytes = device->uploaded_bytes,
                               .downloaded_bytes = device->downloaded_bytes};
  memcpy(stats, &all, stats->size < sizeof all ? stats->size : sizeof all);
}

static tn_status open_device(ocl_device *device, const tn_backend_start_call *call) {
  const char *library = NULL;
  int64_t pool_bytes = 0;
  TN_TRY(tn_flag_int(device->host, GPU_BACKEND ".pool_bytes", &pool_bytes));
  TN_TRY(gpu_flag_string(&device->gpu, GPU_BACKEND ".loader", &library));
  TN_TRY(ocl_api_open(device->host, library, &device->cl));
  TN_TRY(ocl_discover(device, call));
  ocl_memory_start(device, (uint64_t)pool_bytes);
  gpu_start(&device->gpu, device->group_size);
  pthread_mutex_init(&device->readings_lock, NULL);
  return TN_OK;
}

static tn_status start(tn_backend_start_call *call) {
  ocl_device *device = tn_calloc(call->host, 1, sizeof *device);
  if (!device) {
    return tn_out_of_memory(call);
  }
  device->host = device->gpu.host = call->host;
  device->gpu.driver = &ocl_driver;
  device->table = (tn_opencl_stats_table){sizeof device->table, 1, get_stats};
  const tn_status status = open_device(device, call);
  if (status != TN_OK) {
    tn_free(call->host, device);
    return status;
  }
  call->backend_state = device;
  call->description = device->name;
  return TN_OK;
}

static void stop(const tn_backend_call *call) {
  ocl_device *device = call->backend_state;
  tn_pool_destroy(&device->memory);
  tn_pool_destroy(&device->staging);
  gpu_stop(&device->gpu);
  device->cl.clReleaseContext(device->context);
  pthread_mutex_destroy(&device->readings_lock);
  tn_free(call->host, device);
}

static void *get_native(const tn_backend_call *call, const char *kind) {
  const ocl_device *device = call->backend_state;
  if (strcmp(kind, TN_CL_CONTEXT) == 0) {
    return device->context;
  }
  return strcmp(kind, TN_CL_DEVICE) == 0 ? device->id : NULL;
}

static const void *get_table(const tn_backend_call *call, const char *name, uint32_t version) {
  const ocl_device *device = call->backend_state;
  const bool is_known =
      strcmp(name, TN_OPENCL_STATS_TABLE) == 0 && version <= device->table.version;
  return is_known ? &device->table : NULL;
}

static const tn_device_def functions = {.size = sizeof functions,
                                        .allocate = ocl_allocate,
                                        .free = ocl_free,
                                        .upload = ocl_upload,
                                        .download = ocl_download,
                                        .copy = ocl_copy,
                                        .create_stream = ocl_create_stream,
                                        .destroy_stream = ocl_destroy_stream,
                                        .record_event = ocl_record_event,
                                        .queue_wait = ocl_queue_wait,
                                        .wait_event = ocl_wait_event,
                                        .event_done = ocl_event_done,
                                        .destroy_event = ocl_destroy_event,
                                        .formats = ocl_formats,
                                        .format_count = OCL_FORMAT_COUNT,
                                        .import_memory = ocl_import_memory,
                                        .release_import = ocl_release_import,
                                        .export_memory = ocl_export_memory,
                                        .import_event = ocl_import_event,
                                        .export_event = ocl_export_event,
                                        .export_queue = ocl_export_queue,
                                        .queue_timestamp = ocl_queue_timestamp,
                                        .dlpack_type = 4 /* kDLOpenCL */};

// It is asked only if TN_BACKEND_TRAIT_OPT_IN is taken out below.
static tn_status self_test(const tn_backend_call *call) {
  return gpu_self_test(call, &functions);
}

// clang-format off
static const tn_backend_def backends[] = {
    TN_BACKEND(.name = GPU_BACKEND, .doc = "Any device with an OpenCL driver; GPUs come first.",
               .priority = 150, .traits = TN_BACKEND_TRAIT_OPT_IN | BACKEND_TRAITS, .start = start,
               .stop = stop, .device = &functions, .claim = &gpu_fusion, .get_native = get_native,
               .get_table = get_table, .self_test = self_test),
};

static const tn_flag_def flags[] = {
    GPU_FLAGS,
    TN_FLAG(.name = GPU_BACKEND ".sub_groups", .type = TN_FLAG_BOOL, .value = "true",
            .doc = "Whether kernels use sub-groups on a device that has them."),
    TN_FLAG(.name = GPU_BACKEND ".loader", .type = TN_FLAG_STRING, .value = "libOpenCL.so.1",
            .doc = "The OpenCL library."),
};
// clang-format on

static const tn_manifest *const parts[] = {GPU_PARTS, NULL};

TN_PLUGIN(GPU_BACKEND, PLUGIN_VERSION, TN_BACKENDS(backends), TN_FLAGS(flags), .parts = parts)
