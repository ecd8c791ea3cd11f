// The OpenCL library, opened when the backend starts, so that the plugin loads without it.
#ifndef OPENCL_LOADER_H
#define OPENCL_LOADER_H

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <tenon/plugin.h>

// clang-format off
#define OCL_FUNCTIONS(X) \
  X(clGetPlatformIDs) X(clGetDeviceIDs) X(clGetDeviceInfo) \
  X(clGetExtensionFunctionAddressForPlatform) \
  X(clCreateContext) X(clGetContextInfo) X(clRetainContext) X(clReleaseContext) \
  X(clCreateCommandQueue) X(clGetCommandQueueInfo) X(clRetainCommandQueue) \
  X(clReleaseCommandQueue) X(clFlush) X(clFinish) \
  X(clCreateBuffer) X(clGetMemObjectInfo) X(clGetImageInfo) X(clRetainMemObject) \
  X(clReleaseMemObject) \
  X(clEnqueueWriteBuffer) X(clEnqueueReadBuffer) X(clEnqueueCopyBuffer) \
  X(clEnqueueCopyImageToBuffer) X(clEnqueueCopyBufferToImage) X(clEnqueueNDRangeKernel) \
  X(clEnqueueMarkerWithWaitList) X(clEnqueueBarrierWithWaitList) \
  X(clWaitForEvents) X(clGetEventInfo) X(clGetEventProfilingInfo) X(clRetainEvent) \
  X(clReleaseEvent) \
  X(clCreateProgramWithSource) X(clCreateProgramWithBinary) X(clBuildProgram) \
  X(clGetProgramInfo) X(clGetProgramBuildInfo) X(clReleaseProgram) \
  X(clCreateKernel) X(clGetKernelWorkGroupInfo) X(clSetKernelArg) X(clReleaseKernel)
// clang-format on

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is the name being declared
#define OCL_FUNCTION_FIELD(name) __typeof__(&name) name;

typedef struct ocl_api {
  OCL_FUNCTIONS(OCL_FUNCTION_FIELD)
} ocl_api;

// Of cl_khr_command_buffer. It is provisional, so each release of the headers spells these another
// way; the calls have stayed the same.
typedef struct ocl_command_buffers {
  void *(*create)(cl_uint queue_count, const cl_command_queue *queues, const void *properties,
                  cl_int *out_result);
  cl_int (*add)(void *buffer, cl_command_queue queue, const void *properties, cl_kernel kernel,
                cl_uint axes, const size_t *offset, const size_t *items, const size_t *group_size,
                cl_uint wait_count, const cl_uint *waits, cl_uint *out_sync_point,
                void **out_command);
  cl_int (*finalize)(void *buffer);
  cl_int (*enqueue)(cl_uint queue_count, cl_command_queue *queues, void *buffer, cl_uint wait_count,
                    const cl_event *waits, cl_event *out_event);
  cl_int (*release)(void *buffer);
} ocl_command_buffers;

// Opens it, for good.
tn_status ocl_api_open(const tn_host *host, const char *library, ocl_api *out_api);

// A result as a status. It gives the host the reason why `function` failed.
tn_status ocl_check(const tn_host *host, const char *function, cl_int result);

#endif
