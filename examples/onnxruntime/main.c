// Runs a model in ONNX Runtime, on a backend of Tenon's. It links nothing of Tenon's.
//
//   session PROVIDER.so MODEL.onnx BACKEND [PLUGIN.so]
//
// The model has one float32 input, which gets ones, and its first output is float32.
#include <onnxruntime_c_api.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OLDEST_API = 23, MOST_AXES = 8, MOST_PRINTED = 8 };

static const OrtApi *ort;

static void must(OrtStatus *status) {
  if (status) {
    (void)fprintf(stderr, "%s\n", ort->GetErrorMessage(status));
    exit(1);
  }
}

static const OrtEpDevice *find_provider(const OrtEnv *env) {
  const OrtEpDevice *const *devices = NULL;
  size_t count = 0;
  must(ort->GetEpDevices(env, &devices, &count));
  for (size_t i = 0; i < count; i++) {
    if (strcmp(ort->EpDevice_EpName(devices[i]), "TenonExecutionProvider") == 0) {
      return devices[i];
    }
  }
  return NULL;
}

static OrtSession *open_session(OrtEnv *env, const char *library, const char *model,
                                const char *backend, const char *plugin) {
  const OrtEpDevice *provider = find_provider(env);
  OrtSessionOptions *options = NULL;
  OrtSession *session = NULL;
  must(ort->CreateSessionOptions(&options));
  if (plugin) { // in this order, the model may use the plugin's own ops
    must(ort->AddSessionConfigEntry(options, "ep.tenonexecutionprovider.plugin", plugin));
    must(ort->RegisterCustomOpsLibrary_V2(options, library));
  }
  must(ort->SessionOptionsAppendExecutionProvider_V2(options, env, &provider, 1,
                                                     (const char *[]){"backend"}, &backend, 1));
  must(ort->SetSessionLogSeverityLevel(options, ORT_LOGGING_LEVEL_INFO)); // shows what Tenon claims
  must(ort->CreateSession(env, model, options, &session));
  ort->ReleaseSessionOptions(options);
  return session;
}

static float *values_of(OrtValue *tensor, size_t *out_count) {
  float *values = NULL;
  must(ort->GetTensorSizeInBytes(tensor, out_count));
  must(ort->GetTensorMutableData(tensor, (void **)&values));
  *out_count /= sizeof *values;
  return values;
}

// An open size counts as 1.
static OrtValue *make_input(const OrtSession *session, OrtAllocator *allocator) {
  OrtTypeInfo *type = NULL;
  const OrtTensorTypeAndShapeInfo *declared = NULL;
  int64_t shape[MOST_AXES];
  size_t rank = 0;
  must(ort->SessionGetInputTypeInfo(session, 0, &type));
  must(ort->CastTypeInfoToTensorInfo(type, &declared));
  must(ort->GetDimensionsCount(declared, &rank));
  rank = rank < MOST_AXES ? rank : MOST_AXES;
  must(ort->GetDimensions(declared, shape, rank));
  ort->ReleaseTypeInfo(type);
  for (size_t axis = 0; axis < rank; axis++) {
    shape[axis] = shape[axis] < 0 ? 1 : shape[axis];
  }
  OrtValue *input = NULL;
  size_t count = 0;
  must(ort->CreateTensorAsOrtValue(allocator, shape, rank, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,
                                   &input));
  for (float *values = values_of(input, &count); count > 0; count--) {
    values[count - 1] = 1;
  }
  return input;
}

static void run(OrtSession *session) {
  OrtAllocator *allocator = NULL;
  char *names[2] = {NULL, NULL};
  OrtValue *output = NULL;
  size_t count = 0;
  must(ort->GetAllocatorWithDefaultOptions(&allocator));
  must(ort->SessionGetInputName(session, 0, allocator, &names[0]));
  must(ort->SessionGetOutputName(session, 0, allocator, &names[1]));
  OrtValue *input = make_input(session, allocator);
  must(ort->Run(session, NULL, (const char **)&names[0], (const OrtValue **)&input, 1,
                (const char **)&names[1], 1, &output));
  const float *values = values_of(output, &count);
  printf("%s:", names[1]);
  for (size_t i = 0; i < count && i < MOST_PRINTED; i++) {
    printf(" %.4f", values[i]);
  }
  printf("\n");
  ort->ReleaseValue(output);
  ort->ReleaseValue(input);
  allocator->Free(allocator, names[0]);
  allocator->Free(allocator, names[1]);
}

int main(int count, char **words) {
  if (count < 4 || count > 5) {
    (void)fprintf(stderr, "Usage: %s PROVIDER.so MODEL.onnx BACKEND [PLUGIN.so]\n", words[0]);
    return 2;
  }
  ort = OrtGetApiBase()->GetApi(OLDEST_API);
  if (!ort) {
    (void)fprintf(stderr, "The provider needs ONNX Runtime 1.%d or later.\n", OLDEST_API);
    return 1;
  }
  OrtEnv *env = NULL;
  must(ort->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "example", &env));
  must(ort->RegisterExecutionProviderLibrary(env, "Tenon", words[1]));
  OrtSession *session = open_session(env, words[1], words[2], words[3], words[4]);
  run(session);
  ort->ReleaseSession(session);
  must(ort->UnregisterExecutionProviderLibrary(env, "Tenon"));
  ort->ReleaseEnv(env);
  return 0;
}
