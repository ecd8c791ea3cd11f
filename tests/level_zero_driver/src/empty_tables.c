// The tables of entry points that the driver leaves empty. The loader insists on each.
#include <level_zero/ze_api.h>

// clang-format off
#define EMPTY_TABLES(X) \
  X(zeGetDeviceExp) X(zeGetImageExp) X(zeGetEventExp) X(zeGetKernelExp) X(zeGetSampler) \
  X(zeGetPhysicalMem) X(zeGetVirtualMem) X(zeGetFabricVertexExp) X(zeGetFabricEdgeExp) \
  X(zesGetDriver) X(zesGetDevice) X(zesGetScheduler) X(zesGetPerformanceFactor) X(zesGetPower) \
  X(zesGetFrequency) X(zesGetEngine) X(zesGetStandby) X(zesGetFirmware) X(zesGetMemory) \
  X(zesGetFabricPort) X(zesGetTemperature) X(zesGetPsu) X(zesGetFan) X(zesGetLed) X(zesGetRas) \
  X(zesGetDiagnostics) X(zetGetDevice) X(zetGetContext) X(zetGetCommandList) X(zetGetModule) \
  X(zetGetKernel) X(zetGetMetricGroup) X(zetGetMetricGroupExp) X(zetGetMetric) \
  X(zetGetMetricStreamer) X(zetGetMetricQueryPool) X(zetGetMetricQuery) X(zetGetTracerExp) \
  X(zetGetDebug)
// clang-format on

#define EMPTY_TABLE(name)                                                                          \
  __attribute__((visibility("default")))                                                           \
  ze_result_t name##ProcAddrTable(ze_api_version_t version, void *table) {                         \
    (void)version;                                                                                 \
    (void)table;                                                                                   \
    return ZE_RESULT_SUCCESS;                                                                      \
  }

EMPTY_TABLES(EMPTY_TABLE)
