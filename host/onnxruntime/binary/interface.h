// The part of ONNX Runtime's binary interface that the provider uses, as lists. ort.h makes the
// declarations from them, and tests/onnxruntime/versions compares each entry with the real
// headers. The names are ONNX Runtime's, so that its documentation can be searched for them.
#ifndef ONNXRUNTIME_BINARY_INTERFACE_H
#define ONNXRUNTIME_BINARY_INTERFACE_H

// clang-format off

// X(name, value). An enumeration is passed as `unsigned`, or as `int` if it has a negative member.
#define ORT_CONSTANTS(X) \
  X(ORT_FAIL, 1) \
  X(ORT_INVALID_ARGUMENT, 2) \
  X(ORT_NOT_IMPLEMENTED, 9) \
  X(ORT_LOGGING_LEVEL_INFO, 1) \
  X(ORT_LOGGING_LEVEL_WARNING, 2) \
  X(ORT_OP_ATTR_INT, 1) \
  X(ORT_OP_ATTR_INTS, 2) \
  X(ORT_OP_ATTR_FLOAT, 3) \
  X(ORT_OP_ATTR_FLOATS, 4) \
  X(ORT_OP_ATTR_STRING, 5) \
  X(ORT_OP_ATTR_STRINGS, 6) \
  X(ORT_OP_ATTR_TENSOR, 8) \
  X(ONNX_TYPE_TENSOR, 1) \
  X(OrtHardwareDeviceType_CPU, 0) \
  X(OrtMemoryInfoDeviceType_CPU, 0) \
  X(OrtMemoryInfoDeviceType_GPU, 1) \
  X(OrtDeviceMemoryType_DEFAULT, 0) \
  X(OrtDeviceAllocator, 0) \
  X(INPUT_OUTPUT_REQUIRED, 0) \
  X(INPUT_OUTPUT_OPTIONAL, 1) \
  X(INPUT_OUTPUT_VARIADIC, 2)

// X(slot, result, name, parameters), in the table of version 23.
#define ORT_FUNCTIONS(X) \
  X(0, OrtStatus *, CreateStatus, (unsigned, const char *)) \
  X(2, const char *, GetErrorMessage, (const OrtStatus *)) \
  X(10, OrtStatus *, CreateSessionOptions, (OrtSessionOptions **)) \
  X(22, OrtStatus *, SetSessionLogSeverityLevel, (OrtSessionOptions *, int)) \
  X(24, OrtStatus *, SetIntraOpNumThreads, (OrtSessionOptions *, int)) \
  X(26, OrtStatus *, CreateCustomOpDomain, (const char *, OrtCustomOpDomain **)) \
  X(27, OrtStatus *, CustomOpDomain_Add, (OrtCustomOpDomain *, const OrtCustomOp *)) \
  X(28, OrtStatus *, AddCustomOpDomain, (OrtSessionOptions *, OrtCustomOpDomain *)) \
  X(39, OrtStatus *, CreateRunOptions, (OrtRunOptions **)) \
  X(46, OrtStatus *, RunOptionsSetTerminate, (OrtRunOptions *)) \
  X(47, OrtStatus *, RunOptionsUnsetTerminate, (OrtRunOptions *)) \
  X(51, OrtStatus *, GetTensorMutableData, (OrtValue *, void **)) \
  X(55, OrtStatus *, CastTypeInfoToTensorInfo, (const OrtTypeInfo *, const OrtTensorTypeAndShapeInfo **)) \
  X(56, OrtStatus *, GetOnnxTypeFromTypeInfo, (const OrtTypeInfo *, unsigned *)) \
  X(60, OrtStatus *, GetTensorElementType, (const OrtTensorTypeAndShapeInfo *, unsigned *)) \
  X(61, OrtStatus *, GetDimensionsCount, (const OrtTensorTypeAndShapeInfo *, size_t *)) \
  X(62, OrtStatus *, GetDimensions, (const OrtTensorTypeAndShapeInfo *, int64_t *, size_t)) \
  X(65, OrtStatus *, GetTensorTypeAndShape, (const OrtValue *, OrtTensorTypeAndShapeInfo **)) \
  X(90, OrtStatus *, KernelContext_GetInput, (const OrtKernelContext *, size_t, const OrtValue **)) \
  X(91, OrtStatus *, KernelContext_GetOutput, (OrtKernelContext *, size_t, const int64_t *, size_t, OrtValue **)) \
  X(93, void, ReleaseStatus, (OrtStatus *)) \
  X(96, void, ReleaseValue, (OrtValue *)) \
  X(97, void, ReleaseRunOptions, (OrtRunOptions *)) \
  X(99, void, ReleaseTensorTypeAndShapeInfo, (OrtTensorTypeAndShapeInfo *)) \
  X(100, void, ReleaseSessionOptions, (OrtSessionOptions *)) \
  X(130, OrtStatus *, AddSessionConfigEntry, (OrtSessionOptions *, const char *, const char *)) \
  X(247, OrtStatus *, Logger_LogMessage, (const OrtLogger *, unsigned, const char *, const char *, int, const char *)) \
  X(248, OrtStatus *, Logger_GetLoggingSeverityLevel, (const OrtLogger *, unsigned *)) \
  X(272, OrtStatus *, ReadOpAttr, (const OrtOpAttr *, unsigned, void *, size_t, size_t *)) \
  X(274, OrtStatus *, KernelContext_ParallelFor, (const OrtKernelContext *, void (*)(void *, size_t), size_t, size_t, void *)) \
  X(289, OrtStatus *, GetValueInfoName, (const OrtValueInfo *, const char **)) \
  X(290, OrtStatus *, GetValueInfoTypeInfo, (const OrtValueInfo *, const OrtTypeInfo **)) \
  X(295, void, CreateKeyValuePairs, (OrtKeyValuePairs **)) \
  X(296, void, AddKeyValuePair, (OrtKeyValuePairs *, const char *, const char *)) \
  X(297, const char *, GetKeyValue, (const OrtKeyValuePairs *, const char *)) \
  X(298, void, GetKeyValuePairs, (const OrtKeyValuePairs *, const char *const **, const char *const **, size_t *)) \
  X(300, void, ReleaseKeyValuePairs, (OrtKeyValuePairs *)) \
  X(307, unsigned, HardwareDevice_Type, (const OrtHardwareDevice *)) \
  X(317, const OrtEpApi *, GetEpApi, (void)) \
  X(318, OrtStatus *, GetTensorSizeInBytes, (const OrtValue *, size_t *)) \
  X(320, OrtStatus *, CreateMemoryInfo_V2, (const char *, unsigned, uint32_t, int32_t, unsigned, size_t, int, OrtMemoryInfo **)) \
  X(326, OrtStatus *, ValueInfo_GetInitializerValue, (const OrtValueInfo *, const OrtValue **)) \
  X(328, OrtStatus *, ValueInfo_IsRequiredGraphInput, (const OrtValueInfo *, bool *)) \
  X(330, OrtStatus *, ValueInfo_IsGraphOutput, (const OrtValueInfo *, bool *)) \
  X(331, OrtStatus *, ValueInfo_IsConstantInitializer, (const OrtValueInfo *, bool *)) \
  X(332, OrtStatus *, ValueInfo_IsFromOuterScope, (const OrtValueInfo *, bool *)) \
  X(336, OrtStatus *, Graph_GetNumOperatorSets, (const OrtGraph *, size_t *)) \
  X(337, OrtStatus *, Graph_GetOperatorSets, (const OrtGraph *, const char **, int64_t *, size_t)) \
  X(344, OrtStatus *, Graph_GetNumNodes, (const OrtGraph *, size_t *)) \
  X(345, OrtStatus *, Graph_GetNodes, (const OrtGraph *, const OrtNode **, size_t)) \
  X(346, OrtStatus *, Graph_GetParentNode, (const OrtGraph *, const OrtNode **)) \
  X(349, OrtStatus *, Node_GetName, (const OrtNode *, const char **)) \
  X(350, OrtStatus *, Node_GetOperatorType, (const OrtNode *, const char **)) \
  X(351, OrtStatus *, Node_GetDomain, (const OrtNode *, const char **)) \
  X(353, OrtStatus *, Node_GetNumInputs, (const OrtNode *, size_t *)) \
  X(354, OrtStatus *, Node_GetInputs, (const OrtNode *, const OrtValueInfo **, size_t)) \
  X(355, OrtStatus *, Node_GetNumOutputs, (const OrtNode *, size_t *)) \
  X(356, OrtStatus *, Node_GetOutputs, (const OrtNode *, const OrtValueInfo **, size_t)) \
  X(357, OrtStatus *, Node_GetNumImplicitInputs, (const OrtNode *, size_t *)) \
  X(358, OrtStatus *, Node_GetImplicitInputs, (const OrtNode *, const OrtValueInfo **, size_t)) \
  X(359, OrtStatus *, Node_GetNumAttributes, (const OrtNode *, size_t *)) \
  X(360, OrtStatus *, Node_GetAttributes, (const OrtNode *, const OrtOpAttr **, size_t)) \
  X(362, OrtStatus *, OpAttr_GetTensorAttributeAsOrtValue, (const OrtOpAttr *, OrtValue **)) \
  X(363, OrtStatus *, OpAttr_GetType, (const OrtOpAttr *, unsigned *)) \
  X(364, OrtStatus *, OpAttr_GetName, (const OrtOpAttr *, const char **)) \
  X(365, OrtStatus *, Node_GetNumSubgraphs, (const OrtNode *, size_t *)) \
  X(368, OrtStatus *, Node_GetEpName, (const OrtNode *, const char **)) \
  X(378, OrtStatus *, GetTensorData, (const OrtValue *, const void **)) \
  X(379, OrtStatus *, GetSessionOptionsConfigEntries, (const OrtSessionOptions *, OrtKeyValuePairs **))

// Those that version 24 adds.
#define ORT_FUNCTIONS_24(X) \
  X(390, bool, TensorTypeAndShape_HasShape, (const OrtTensorTypeAndShapeInfo *))

// In the table for execution providers.
#define ORT_EP_FUNCTIONS(X) \
  X(0, OrtStatus *, CreateEpDevice, (OrtEpFactory *, const OrtHardwareDevice *, const OrtKeyValuePairs *, const OrtKeyValuePairs *, OrtEpDevice **)) \
  X(2, OrtStatus *, EpGraphSupportInfo_AddNodesToFuse, (OrtEpGraphSupportInfo *, const OrtNode *const *, size_t, const OrtNodeFusionOptions *)) \
  X(5, OrtStatus *, EpDevice_AddAllocatorInfo, (OrtEpDevice *, const OrtMemoryInfo *)) \
  X(6, const OrtMemoryDevice *, MemoryInfo_GetMemoryDevice, (const OrtMemoryInfo *)) \
  X(7, const OrtMemoryDevice *, Value_GetMemoryDevice, (const OrtValue *)) \
  X(8, bool, MemoryDevice_AreEqual, (const OrtMemoryDevice *, const OrtMemoryDevice *)) \
  X(9, unsigned, MemoryDevice_GetDeviceType, (const OrtMemoryDevice *))

// Structs, whole, as they are in version 24. Each member is VERSION(name), F(result, name,
// parameters), or NONE(name) for an optional function that stays null.
#define ORT_API_BASE(VERSION, F, NONE) \
  F(const OrtApi *, GetApi, (uint32_t)) \
  F(const char *, GetVersionString, (void))

#define ORT_EP_FACTORY(VERSION, F, NONE) \
  VERSION(ort_version_supported) \
  F(const char *, GetName, (const OrtEpFactory *)) \
  F(const char *, GetVendor, (const OrtEpFactory *)) \
  F(OrtStatus *, GetSupportedDevices, (OrtEpFactory *, const OrtHardwareDevice *const *, size_t, OrtEpDevice **, size_t, size_t *)) \
  F(OrtStatus *, CreateEp, (OrtEpFactory *, const OrtHardwareDevice *const *, const OrtKeyValuePairs *const *, size_t, const OrtSessionOptions *, const OrtLogger *, OrtEp **)) \
  F(void, ReleaseEp, (OrtEpFactory *, OrtEp *)) \
  F(uint32_t, GetVendorId, (const OrtEpFactory *)) \
  F(const char *, GetVersion, (const OrtEpFactory *)) \
  NONE(ValidateCompiledModelCompatibilityInfo) \
  F(OrtStatus *, CreateAllocator, (OrtEpFactory *, const OrtMemoryInfo *, const OrtKeyValuePairs *, OrtAllocator **)) \
  F(void, ReleaseAllocator, (OrtEpFactory *, OrtAllocator *)) \
  F(OrtStatus *, CreateDataTransfer, (OrtEpFactory *, OrtDataTransferImpl **)) \
  F(bool, IsStreamAware, (const OrtEpFactory *)) \
  NONE(CreateSyncStreamForDevice) \
  NONE(GetHardwareDeviceIncompatibilityDetails) \
  NONE(CreateExternalResourceImporterForDevice) \
  F(OrtStatus *, GetNumCustomOpDomains, (OrtEpFactory *, size_t *)) \
  F(OrtStatus *, GetCustomOpDomains, (OrtEpFactory *, OrtCustomOpDomain **, size_t))

#define ORT_EP(VERSION, F, NONE) \
  VERSION(ort_version_supported) \
  F(const char *, GetName, (const OrtEp *)) \
  F(OrtStatus *, GetCapability, (OrtEp *, const OrtGraph *, OrtEpGraphSupportInfo *)) \
  F(OrtStatus *, Compile, (OrtEp *, const OrtGraph **, const OrtNode **, size_t, OrtNodeComputeInfo **, OrtNode **)) \
  F(void, ReleaseNodeComputeInfos, (OrtEp *, OrtNodeComputeInfo **, size_t)) \
  NONE(GetPreferredDataLayout) \
  NONE(ShouldConvertDataLayoutForOp) \
  NONE(SetDynamicOptions) \
  F(OrtStatus *, OnRunStart, (OrtEp *, const OrtRunOptions *)) \
  F(OrtStatus *, OnRunEnd, (OrtEp *, const OrtRunOptions *, bool)) \
  NONE(CreateAllocator) \
  NONE(CreateSyncStreamForDevice) \
  NONE(GetCompiledModelCompatibilityInfo) \
  NONE(GetKernelRegistry) \
  NONE(IsConcurrentRunSupported)

#define ORT_NODE_COMPUTE_INFO(VERSION, F, NONE) \
  VERSION(ort_version_supported) \
  F(OrtStatus *, CreateState, (OrtNodeComputeInfo *, OrtNodeComputeContext *, void **)) \
  F(OrtStatus *, Compute, (OrtNodeComputeInfo *, void *, OrtKernelContext *)) \
  F(void, ReleaseState, (OrtNodeComputeInfo *, void *))

#define ORT_ALLOCATOR(VERSION, F, NONE) \
  VERSION(version) \
  F(void *, Alloc, (OrtAllocator *, size_t)) \
  F(void, Free, (OrtAllocator *, void *)) \
  F(const OrtMemoryInfo *, Info, (const OrtAllocator *)) \
  F(void *, Reserve, (OrtAllocator *, size_t)) \
  NONE(GetStats) \
  NONE(AllocOnStream)

#define ORT_DATA_TRANSFER(VERSION, F, NONE) \
  VERSION(ort_version_supported) \
  F(void, Release, (OrtDataTransferImpl *)) \
  F(bool, CanCopy, (const OrtDataTransferImpl *, const OrtMemoryDevice *, const OrtMemoryDevice *)) \
  F(OrtStatus *, CopyTensors, (OrtDataTransferImpl *, const OrtValue **, OrtValue **, OrtSyncStream **, size_t))

#define ORT_CUSTOM_OP(VERSION, F, NONE) \
  VERSION(version) \
  NONE(CreateKernel) \
  F(const char *, GetName, (const OrtCustomOp *)) \
  F(const char *, GetExecutionProviderType, (const OrtCustomOp *)) \
  F(unsigned, GetInputType, (const OrtCustomOp *, size_t)) \
  F(size_t, GetInputTypeCount, (const OrtCustomOp *)) \
  F(unsigned, GetOutputType, (const OrtCustomOp *, size_t)) \
  F(size_t, GetOutputTypeCount, (const OrtCustomOp *)) \
  NONE(KernelCompute) \
  F(void, KernelDestroy, (void *)) \
  F(unsigned, GetInputCharacteristic, (const OrtCustomOp *, size_t)) \
  F(unsigned, GetOutputCharacteristic, (const OrtCustomOp *, size_t)) \
  F(int, GetInputMemoryType, (const OrtCustomOp *, size_t)) \
  F(int, GetVariadicInputMinArity, (const OrtCustomOp *)) \
  F(int, GetVariadicInputHomogeneity, (const OrtCustomOp *)) \
  F(int, GetVariadicOutputMinArity, (const OrtCustomOp *)) \
  F(int, GetVariadicOutputHomogeneity, (const OrtCustomOp *)) \
  F(OrtStatus *, CreateKernelV2, (const OrtCustomOp *, const OrtApi *, const OrtKernelInfo *, void **)) \
  F(OrtStatus *, KernelComputeV2, (void *, OrtKernelContext *)) \
  NONE(InferOutputShapeFn) \
  NONE(GetStartVersion) \
  NONE(GetEndVersion) \
  NONE(GetMayInplace) \
  NONE(ReleaseMayInplace) \
  NONE(GetAliasMap) \
  NONE(ReleaseAliasMap)

// X(name, members)
#define ORT_STRUCTS(X) \
  X(OrtApiBase, ORT_API_BASE) \
  X(OrtEpFactory, ORT_EP_FACTORY) \
  X(OrtEp, ORT_EP) \
  X(OrtNodeComputeInfo, ORT_NODE_COMPUTE_INFO) \
  X(OrtAllocator, ORT_ALLOCATOR) \
  X(OrtDataTransferImpl, ORT_DATA_TRANSFER) \
  X(OrtCustomOp, ORT_CUSTOM_OP)

#define ORT_HANDLES(X) \
  X(OrtApi) X(OrtCustomOpDomain) X(OrtEpApi) X(OrtEpDevice) X(OrtEpGraphSupportInfo) X(OrtGraph) \
  X(OrtHardwareDevice) X(OrtKernelContext) X(OrtKernelInfo) X(OrtKeyValuePairs) X(OrtLogger) \
  X(OrtMemoryDevice) X(OrtMemoryInfo) X(OrtNode) X(OrtNodeComputeContext) X(OrtNodeFusionOptions) \
  X(OrtOpAttr) X(OrtRunOptions) X(OrtSessionOptions) X(OrtStatus) X(OrtSyncStream) \
  X(OrtTensorTypeAndShapeInfo) X(OrtTypeInfo) X(OrtValue) X(OrtValueInfo)

// X(result, name, parameters): what the library exports.
#define ORT_ENTRIES(X) \
  X(OrtStatus *, CreateEpFactories, (const char *, const OrtApiBase *, const OrtLogger *, OrtEpFactory **, size_t, size_t *)) \
  X(OrtStatus *, ReleaseEpFactory, (OrtEpFactory *)) \
  X(OrtStatus *, RegisterCustomOps, (OrtSessionOptions *, const OrtApiBase *))

// clang-format on

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of declarations
#define ORT_DECLARE_VERSION(name) uint32_t name;
#define ORT_DECLARE_FUNCTION(result, name, parameters) result(*name) parameters;
#define ORT_DECLARE_NONE(name) void (*name)(void);
// NOLINTEND(bugprone-macro-parentheses)
#define ORT_MEMBERS(list) list(ORT_DECLARE_VERSION, ORT_DECLARE_FUNCTION, ORT_DECLARE_NONE)

#endif
