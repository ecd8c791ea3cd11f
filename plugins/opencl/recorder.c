// Records launches in the command buffers of cl_khr_command_buffer.
#include "device.h"

typedef struct recording {
  void *buffer;
  uint32_t count;
  cl_uint last;    // the sync point of its latest command
  cl_event replay; // the latest
} recording;

static tn_status begin(gpu_device *gpu, void *stream, void **out_recording) {
  const ocl_device *device = (ocl_device *)gpu;
  cl_int result = CL_SUCCESS;
  recording *fresh = *out_recording = tn_calloc(gpu->host, 1, sizeof *fresh);
  if (!fresh) {
    return tn_out_of_memory(gpu);
  }
  fresh->buffer = device->buffers.create(1, &((ocl_stream *)stream)->queue, NULL, &result);
  return ocl_check(gpu->host, "clCreateCommandBufferKHR", result);
}

static tn_status add(gpu_device *gpu, void *open, void *kernel, const gpu_launch *launch) {
  const ocl_device *device = (ocl_device *)gpu;
  recording *own = open;
  const size_t group_size = launch->group_size;
  const size_t items = group_size * launch->groups;
  const cl_uint before = own->last;
  const bool follows = own->count++ != 0;
  TN_TRY(ocl_set_arguments(device, kernel, launch));
  return ocl_check(gpu->host, "clCommandNDRangeKernelKHR",
                   device->buffers.add(own->buffer, NULL, NULL, kernel, 1, NULL, &items,
                                       &group_size, follows, follows ? &before : NULL, &own->last,
                                       NULL));
}

static tn_status end(gpu_device *gpu, void *open) {
  return ocl_check(gpu->host, "clFinalizeCommandBufferKHR",
                   ((ocl_device *)gpu)->buffers.finalize(((recording *)open)->buffer));
}

static bool is_in_flight(gpu_device *gpu, void *closed) {
  const recording *own = closed;
  return own->replay && !ocl_has_ended((ocl_device *)gpu, own->replay);
}

static tn_status replay(gpu_device *gpu, void *stream, void *closed) {
  (void)stream;
  ocl_device *device = (ocl_device *)gpu;
  recording *own = closed;
  if (own->replay) {
    device->cl.clReleaseEvent(own->replay);
    own->replay = NULL;
  }
  TN_TRY(ocl_check(gpu->host, "clEnqueueCommandBufferKHR",
                   device->buffers.enqueue(0, NULL, own->buffer, 0, NULL, &own->replay)));
  device->launches += own->count;
  return TN_OK;
}

static void free_recording(gpu_device *gpu, void *spent) {
  const ocl_device *device = (ocl_device *)gpu;
  recording *own = spent;
  if (own->replay) {
    (void)device->cl.clWaitForEvents(1, &own->replay);
    device->cl.clReleaseEvent(own->replay);
  }
  if (own->buffer) {
    device->buffers.release(own->buffer);
  }
  tn_free(gpu->host, own);
}

static bool find(const ocl_device *device, cl_platform_id platform, const char *name, void *slot) {
  void *function = device->cl.clGetExtensionFunctionAddressForPlatform(platform, name);
  memcpy(slot, &function, sizeof function);
  return function != NULL;
}

// Early revisions are left alone: PoCL 3.1, which has 0.9.0, replays wrong values.
static bool has_extension(const ocl_device *device) {
  enum { EXTENSIONS_WITH_VERSION = 0x1060, OLDEST = 9 << 12 | 6 }; // of OpenCL 3.0; and 0.9.6
  struct {
    cl_uint version;
    char name[64];
  } *all = NULL;
  size_t size = 0;
  bool has = false;
  (void)device->cl.clGetDeviceInfo(device->id, EXTENSIONS_WITH_VERSION, 0, NULL, &size);
  all = size ? tn_calloc(device->host, size, 1) : NULL;
  if (all && device->cl.clGetDeviceInfo(device->id, EXTENSIONS_WITH_VERSION, size, all, NULL) ==
                 CL_SUCCESS) {
    for (size_t i = 0; i < size / sizeof *all; i++) {
      has |= strcmp(all[i].name, "cl_khr_command_buffer") == 0 && all[i].version >= OLDEST;
    }
  }
  tn_free(device->host, all);
  return has;
}

const gpu_recorder *ocl_find_recorder(ocl_device *device, cl_platform_id platform) {
  static const gpu_recorder recorder = {begin, add, end, replay, is_in_flight, free_recording};
  ocl_command_buffers *api = &device->buffers;
  const bool has_all = has_extension(device) &&
                       find(device, platform, "clCreateCommandBufferKHR", &api->create) &&
                       find(device, platform, "clCommandNDRangeKernelKHR", &api->add) &&
                       find(device, platform, "clFinalizeCommandBufferKHR", &api->finalize) &&
                       find(device, platform, "clEnqueueCommandBufferKHR", &api->enqueue) &&
                       find(device, platform, "clReleaseCommandBufferKHR", &api->release);
  return has_all ? &recorder : NULL;
}
