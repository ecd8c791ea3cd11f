// Opens the OpenCL library, and puts its results into words.
#include "loader.h"

#include "library.h"

#include <dlfcn.h>

#define FUNCTION_ENTRY(name) {#name, offsetof(ocl_api, name)},

static const gpu_symbol functions[] = {OCL_FUNCTIONS(FUNCTION_ENTRY)};

static const struct {
  cl_int result;
  tn_status status;
  const char *text;
} results[] = {
    {CL_OUT_OF_HOST_MEMORY, TN_OUT_OF_MEMORY, "out of host memory"},
    {CL_MEM_OBJECT_ALLOCATION_FAILURE, TN_OUT_OF_MEMORY, "out of device memory"},
    {CL_OUT_OF_RESOURCES, TN_FAILED, "the device is out of resources, or a kernel has faulted"},
    {CL_DEVICE_NOT_AVAILABLE, TN_UNAVAILABLE, "the device is not available"},
    {CL_COMPILER_NOT_AVAILABLE, TN_FAILED, "the driver has no compiler"},
    {CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, TN_FAILED, "work that was queued has failed"},
    {CL_INVALID_MEM_OBJECT, TN_INVALID_ARGUMENT, "that is no OpenCL buffer or image"},
    {CL_INVALID_COMMAND_QUEUE, TN_INVALID_ARGUMENT, "that is no OpenCL queue, or it has failed"},
    {CL_INVALID_CONTEXT, TN_INVALID_ARGUMENT, "the context is invalid, or is another"},
    {CL_INVALID_EVENT, TN_INVALID_ARGUMENT, "that is no OpenCL event"},
};

tn_status ocl_check(const tn_host *host, const char *function, cl_int result) {
  if (result == CL_SUCCESS) {
    return TN_OK;
  }
  for (uint32_t i = 0; i < TN_COUNT(results); i++) {
    if (results[i].result == result) {
      tn_set_message(host, "%s: %s (%d)", function, results[i].text, result);
      return results[i].status;
    }
  }
  tn_set_message(host, "%s failed with %d", function, result);
  return TN_FAILED;
}

tn_status ocl_api_open(const tn_host *host, const char *library, ocl_api *out_api) {
  const char *missing = NULL;
  if (gpu_open_library(library, functions, TN_COUNT(functions), out_api, &missing)) {
    return TN_OK;
  }
  if (missing) {
    tn_set_message(host, "%s is no library of OpenCL 1.2: it lacks %s", library, missing);
  } else {
    tn_set_message(host, "no OpenCL library (%s); install ocl-icd-libopencl1", dlerror());
  }
  return TN_UNAVAILABLE;
}
