// An OpenCL library in front of the real one. Its device has 16 KiB of local memory, and its
// kernels take smaller groups than the device does, as on some phones.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <string.h>

enum { GROUP_SIZE = 48, LOCAL_BYTES = 16384 };

#define EXPORTED __attribute__((visibility("default")))
#define REAL(function)                                                                             \
  __typeof__(&(function)) real = NULL;                                                             \
  memcpy(&real, &(void *){dlsym(RTLD_NEXT, #function)}, sizeof real)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
EXPORTED cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t size, void *value,
                                size_t *out_size) {
  REAL(clGetDeviceInfo);
  const cl_int result = real(device, name, size, value, out_size);
  if (name == CL_DEVICE_LOCAL_MEM_SIZE) {
    *(cl_ulong *)value = LOCAL_BYTES;
  }
  return result;
}

EXPORTED cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device,
                                         cl_kernel_work_group_info name, size_t size, void *value,
                                         size_t *out_size) {
  REAL(clGetKernelWorkGroupInfo);
  const cl_int result = real(kernel, device, name, size, value, out_size);
  if (name == CL_KERNEL_WORK_GROUP_SIZE) {
    *(size_t *)value = GROUP_SIZE;
  }
  return result;
}

EXPORTED cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes,
                                       const size_t *offset, const size_t *items,
                                       const size_t *group_size, cl_uint wait_count,
                                       const cl_event *waits, cl_event *out_event) {
  REAL(clEnqueueNDRangeKernel);
  return *group_size > GROUP_SIZE
             ? CL_INVALID_WORK_GROUP_SIZE
             : real(queue, kernel, axes, offset, items, group_size, wait_count, waits, out_event);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
