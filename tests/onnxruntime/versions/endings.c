// endings PROVIDER.so MODEL.onnx STEPS: takes a step for each letter, and then returns from main.
//   r, u  registers and unregisters the provider
//   s, x  opens a session, which may not fall back, and releases it
//   i     runs it
//   e     releases the environment
//   a     has the session and the environment released during the exit
#include <onnxruntime_c_api.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const OrtApi *ort;
static OrtEnv *env;
static OrtSession *session;

static void must(OrtStatus *status) {
  if (status) {
    (void)fprintf(stderr, "%s\n", ort->GetErrorMessage(status));
    abort();
  }
}

static void open_session(const char *model) {
  const OrtEpDevice *const *device = NULL;
  OrtSessionOptions *options = NULL;
  size_t count = 0;
  must(ort->GetEpDevices(env, &device, &count));
  while (strcmp(ort->EpDevice_EpName(*device), "TenonExecutionProvider") != 0) {
    device++;
  }
  must(ort->CreateSessionOptions(&options));
  must(ort->AddSessionConfigEntry(options, "session.disable_cpu_ep_fallback", "1"));
  must(ort->SessionOptionsAppendExecutionProvider_V2(options, env, device, 1, NULL, NULL, 0));
  must(ort->CreateSession(env, model, options, &session));
  ort->ReleaseSessionOptions(options);
}

static void run(void) {
  static float values[64 * 64];
  OrtMemoryInfo *memory = NULL;
  OrtValue *x = NULL;
  OrtValue *y = NULL;
  must(ort->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory));
  must(ort->CreateTensorWithDataAsOrtValue(memory, values, sizeof values, (int64_t[]){64, 64}, 2,
                                           ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &x));
  must(ort->Run(session, NULL, (const char *[]){"x"}, (const OrtValue **)&x, 1,
                (const char *[]){"y"}, 1, &y));
  ort->ReleaseValue(x);
  ort->ReleaseValue(y);
  ort->ReleaseMemoryInfo(memory);
}

static void release_all(void) {
  ort->ReleaseSession(session);
  ort->ReleaseEnv(env);
}

static void take_step(char step, char **words) {
  switch (step) {
  case 'r':
    must(ort->RegisterExecutionProviderLibrary(env, "Tenon", words[1]));
    break;
  case 'u':
    must(ort->UnregisterExecutionProviderLibrary(env, "Tenon"));
    break;
  case 's':
    open_session(words[2]);
    break;
  case 'x':
    ort->ReleaseSession(session);
    break;
  case 'i':
    run();
    break;
  case 'e':
    ort->ReleaseEnv(env);
    break;
  default:
    (void)atexit(release_all);
  }
}

int main(int count, char **words) {
  if (count != 4) {
    return 2;
  }
  ort = OrtGetApiBase()->GetApi(23);
  must(ort->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "endings", &env));
  for (const char *step = words[3]; *step; step++) {
    take_step(*step, words);
  }
  return 0;
}
