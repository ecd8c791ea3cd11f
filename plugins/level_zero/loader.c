// Opens the Level Zero loader, and puts its results into words.
#include "loader.h"

#include "library.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <unistd.h>

#define FUNCTION_ENTRY(name) {#name, offsetof(lz_api, name)},

static const gpu_symbol functions[] = {LZ_FUNCTIONS(FUNCTION_ENTRY)};

static const struct {
  ze_result_t result;
  tn_status status;
  const char *text;
} results[] = {
    {ZE_RESULT_ERROR_DEVICE_LOST, TN_DEVICE_LOST, "the device is lost"},
    {ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET, TN_DEVICE_LOST, "the device is lost until a reset"},
    {ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, TN_OUT_OF_MEMORY, "out of host memory"},
    {ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, TN_OUT_OF_MEMORY, "out of device memory"},
    {ZE_RESULT_ERROR_MODULE_BUILD_FAILURE, TN_FAILED, "a module does not build"},
    {ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS, TN_UNAVAILABLE, "permission denied"},
    {ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE, TN_UNAVAILABLE, "a library of the driver is missing"},
    {ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, TN_UNSUPPORTED, "the driver does not support it"},
    {ZE_RESULT_ERROR_UNSUPPORTED_SIZE, TN_UNSUPPORTED, "the size is not supported"},
    {ZE_RESULT_ERROR_INVALID_ARGUMENT, TN_INVALID_ARGUMENT, "an argument is invalid"},
};

tn_status lz_api_failure(const tn_host *host, const char *function, ze_result_t result) {
  for (uint32_t i = 0; i < TN_COUNT(results); i++) {
    if (results[i].result == result) {
      tn_set_message(host, "%s: %s (%#x)", function, results[i].text, result);
      return results[i].status;
    }
  }
  tn_set_message(host, "%s failed with %#x", function, result);
  return TN_FAILED;
}

tn_status lz_api_open(const tn_host *host, const char *library, lz_api *out_api) {
  const char *missing = NULL;
  if (gpu_open_library(library, functions, TN_COUNT(functions), out_api, &missing)) {
    return TN_OK;
  }
  if (missing) {
    tn_set_message(host, "%s is no Level Zero loader: it lacks %s", library, missing);
  } else {
    tn_set_message(host, "no Level Zero loader (%s); install libze1", dlerror());
  }
  return TN_UNAVAILABLE;
}

// Every program that takes the default backend comes here, and Intel's driver is slow to load and
// cannot be loaded under a sanitizer. So it is left alone where the kernel shows no GPU at all
// (/dev/dxg is WSL's), unless the user has chosen the loader's drivers.
static bool may_have_gpu(const tn_host *host) {
  return access("/dev/dri", F_OK) == 0 || access("/dev/dxg", F_OK) == 0 ||
         host->get_env(host, "ZE_ENABLE_ALT_DRIVERS");
}

tn_status lz_api_init(const tn_host *host, const lz_api *api) {
  if (!may_have_gpu(host)) {
    tn_set_message(host, "no Level Zero driver has a device: there is no /dev/dri, so no GPU");
    return TN_UNAVAILABLE;
  }
  // The first call decides for the whole process. Asking for GPUs alone would hide the other
  // drivers from the application.
  const ze_result_t result = api->zeInit(0);
  if (result != ZE_RESULT_SUCCESS) {
    tn_set_message(host,
                   "no Level Zero driver found a device (zeInit: %#x); an Intel GPU needs its "
                   "driver, libze_intel_gpu.so.1, and access to /dev/dri",
                   result);
    return TN_UNAVAILABLE;
  }
  return TN_OK;
}
