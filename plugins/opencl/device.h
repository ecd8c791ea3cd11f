// A started device, and what the plugin's files share.
#ifndef OPENCL_DEVICE_H
#define OPENCL_DEVICE_H

#include "alarm.h"
#include "loader.h"

#include <tenon/opencl.h>
#include <tenon/sdk/pool.h>

typedef struct ocl_device {
  gpu_device gpu;
  const tn_host *host;
  ocl_api cl;
  ocl_command_buffers buffers; // if it has a recorder
  cl_device_id id;
  cl_context context;

  char name[256];
  char identity[1024]; // its name, its driver's version, and the options that it builds with
  const char *options;
  int major_version;
  uint32_t group_size;
  bool has_images;
  uint64_t max_allocation;
  uint64_t local_bytes;
  uint64_t capacity;
  _Atomic uint64_t created_bytes; // in buffers of ours

  tn_pool memory;  // of cl_mem
  tn_pool staging; // of host memory
  pthread_mutex_t readings_lock;

  tn_opencl_stats_table table;
  _Atomic uint64_t launches, waits, uploaded_bytes, downloaded_bytes;
} ocl_device;

// Calls a function of OpenCL, and is its status.
#define OCL_CALL(device, function, ...)                                                            \
  ocl_check((device)->host, #function, (device)->cl.function(__VA_ARGS__))
// Reads a property of an object into a variable.
#define OCL_INFO(device, function, object, property, variable)                                     \
  OCL_CALL(device, function, object, property, sizeof(variable), &(variable), NULL)

// What the host's handles point to.
typedef struct ocl_memory {
  cl_mem object;
  const char *kind;
} ocl_memory;

static inline cl_mem ocl_object(const void *handle) {
  return ((const ocl_memory *)handle)->object;
}

// An in-order queue.
typedef struct ocl_stream {
  gpu_stream gpu;
  cl_command_queue queue;
  bool has_clock;
  struct ocl_reading *readings;       // since its last event
  struct ocl_upload *oldest, *newest; // whose staged bytes the queue may still read
  uint64_t staged_bytes;
} ocl_stream;

// discover.c: chooses the device, makes or takes its context, and reads what it can do.
tn_status ocl_discover(ocl_device *device, const tn_backend_start_call *start);

// driver.c
extern const gpu_driver ocl_driver;
tn_status ocl_set_arguments(const ocl_device *device, cl_kernel kernel, const gpu_launch *launch);

// recorder.c: null if the device cannot record.
const gpu_recorder *ocl_find_recorder(ocl_device *device, cl_platform_id platform);

// memory.c
enum { OCL_FORMAT_COUNT = 7 };
extern const tn_format ocl_formats[OCL_FORMAT_COUNT];
void ocl_memory_start(ocl_device *device, uint64_t pool_bytes);
tn_status ocl_allocate(const tn_backend_call *call, uint64_t bytes, void **out_handle);
void ocl_free(const tn_backend_call *call, void *handle, uint64_t bytes);
tn_status ocl_import_memory(const tn_backend_call *call, const tn_memory *memory, tn_dtype dtype,
                            void **out_handle);
void ocl_release_import(const tn_backend_call *call, void *handle);
tn_status ocl_export_memory(const tn_backend_call *call, void *handle, tn_memory *memory);

// copy.c
tn_status ocl_upload(const tn_backend_call *call, void *handle, uint64_t offset, const void *source,
                     uint64_t bytes);
tn_status ocl_download(const tn_backend_call *call, void *target, void *handle, uint64_t offset,
                       uint64_t bytes);
tn_status ocl_copy(const tn_backend_call *call, const tn_view *target, const tn_view *source);
// Gives back the staging memory of the uploads that have ended.
void ocl_reap_uploads(ocl_device *device, ocl_stream *stream);

// stream.c
tn_status ocl_create_stream(const tn_backend_call *call, const tn_native *native,
                            void **out_stream);
void ocl_destroy_stream(const tn_backend_call *call);
tn_status ocl_export_queue(const tn_backend_call *call, tn_native *native);
tn_status ocl_queue_timestamp(const tn_backend_call *call, uint64_t *target);
tn_status ocl_record_event(const tn_backend_call *call, void **out_event);
tn_status ocl_queue_wait(const tn_backend_call *call, void *event);
tn_status ocl_wait_event(const tn_backend_call *call, void *event);
uint32_t ocl_event_done(const tn_backend_call *call, void *event);
void ocl_destroy_event(const tn_backend_call *call, void *event);
tn_status ocl_import_event(const tn_backend_call *call, const tn_native *native, void **out_event);
tn_status ocl_export_event(const tn_backend_call *call, void *event, tn_native *native);

// Whether it has completed, or has failed.
static inline bool ocl_has_ended(const ocl_device *device, cl_event event) {
  cl_int state = CL_COMPLETE;
  (void)device->cl.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state,
                                  NULL);
  return state <= CL_COMPLETE;
}

#endif
