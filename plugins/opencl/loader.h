// The OpenCL library, opened when the backend starts, so that the plugin loads without it.
#ifndef OPENCL_LOADER_H
#define OPENCL_LOADER_H

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <tenon/plugin.h>

// clang-format off
#define OCL_FUNCTIONS(X) \
  X(clGetPlatformIDs) X(clGetDeviceIDs) X(clGetDeviceInfo) \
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

// Opens it, for good.
tn_status ocl_api_open(const tn_host *host, const char *library, ocl_api *out_api);

// A result as a status. It gives the host the reason why `function` failed.
tn_status ocl_check(const tn_host *host, const char *function, cl_int result);

#endif
