// The Level Zero loader, opened at run time so that the plugin loads on machines without it.
#ifndef LEVEL_ZERO_LOADER_H
#define LEVEL_ZERO_LOADER_H

#include <level_zero/ze_api.h>
#include <tenon/plugin.h>

// clang-format off
#define LZ_FUNCTIONS(X) \
  X(zeInit) X(zeDriverGet) X(zeDriverGetProperties) \
  X(zeDeviceGet) X(zeDeviceGetSubDevices) X(zeDeviceGetStatus) X(zeDeviceGetProperties) \
  X(zeDeviceGetComputeProperties) X(zeDeviceGetModuleProperties) X(zeDeviceGetImageProperties) \
  X(zeDeviceGetCommandQueueGroupProperties) X(zeDeviceGetExternalMemoryProperties) \
  X(zeContextCreate) X(zeContextDestroy) \
  X(zeMemAllocDevice) X(zeMemAllocHost) X(zeMemFree) X(zeMemGetAllocProperties) \
  X(zeMemGetAddressRange) \
  X(zeCommandQueueCreate) X(zeCommandQueueDestroy) X(zeCommandQueueExecuteCommandLists) \
  X(zeCommandListCreate) X(zeCommandListDestroy) X(zeCommandListClose) X(zeCommandListReset) \
  X(zeCommandListAppendBarrier) X(zeCommandListAppendMemoryCopy) \
  X(zeCommandListAppendImageCopyToMemory) X(zeCommandListAppendImageCopyFromMemory) \
  X(zeCommandListAppendLaunchKernel) X(zeCommandListAppendWriteGlobalTimestamp) \
  X(zeFenceCreate) X(zeFenceDestroy) X(zeFenceReset) X(zeFenceHostSynchronize) \
  X(zeEventPoolCreate) X(zeEventPoolDestroy) \
  X(zeEventCreate) X(zeEventDestroy) X(zeEventHostReset) X(zeEventHostSynchronize) \
  X(zeModuleCreate) X(zeModuleDestroy) X(zeModuleGetNativeBinary) \
  X(zeModuleBuildLogGetString) X(zeModuleBuildLogDestroy) \
  X(zeKernelCreate) X(zeKernelDestroy) X(zeKernelSetGroupSize) X(zeKernelSetArgumentValue)
// clang-format on

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is the name being declared
#define LZ_FUNCTION_FIELD(name) __typeof__(&name) name;

typedef struct lz_api {
  LZ_FUNCTIONS(LZ_FUNCTION_FIELD)
} lz_api;

// Opens the loader, for good.
tn_status lz_api_open(const tn_host *host, const char *library, lz_api *out_api);
// Starts its drivers.
tn_status lz_api_init(const tn_host *host, const lz_api *api);

// Gives the host the reason why `function` failed, and returns the matching status.
tn_status lz_api_failure(const tn_host *host, const char *function, ze_result_t result);

#endif
