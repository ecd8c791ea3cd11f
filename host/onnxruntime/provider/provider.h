// The objects that ONNX Runtime holds: factories, sessions' providers, and device memory.
#ifndef ONNXRUNTIME_PROVIDER_PROVIDER_H
#define ONNXRUNTIME_PROVIDER_PROVIDER_H

#include "binary/fields.h"

#include <pthread.h>

#define HOST_PROVIDER "TenonExecutionProvider"
// ONNX Runtime's own choice among a processor's providers is the one whose name sorts first.
#define DEVICE_PROVIDER "TenonOnDeviceExecutionProvider"

enum { VENDOR_ID = 0 }; // Tenon is no maker of hardware

// ONNX Runtime ties a provider's name to one kind of memory, so there are two.
struct factory {
  OrtEpFactory base;
  struct library *library;
  const char *name;
  bool has_device_memory;
};

// The library, as one copy of ONNX Runtime sees it. It is never freed: sessions and values call it
// after the library has been unregistered.
struct library {
  struct ort ort;
  struct fields fields;
  struct factory factories[2];
  OrtMemoryInfo *device_memory;
  OrtAllocator allocator;
  OrtDataTransferImpl transfer;
  struct library *next;

  pthread_mutex_t lock; // for the rest
  tn_runtime *runtime;  // a share, while any factory is registered
  size_t registered;    // factories
  struct announcement *announcement;
};

// session.c
tn_status session_create(struct factory *factory, const OrtSessionOptions *options,
                         const OrtLogger *logger, OrtEp **out_ep);
void session_release(OrtEp *ep);

// options.c. Strings are null if they are not given, and else in the arena.
struct options {
  const char *backend;
  const char *plugin, *isolate;
  bool takes_all;
};
tn_status options_read(const struct factory *factory, const OrtSessionOptions *session,
                       struct arena *arena, struct options *out_options);
tn_status options_load_plugins(const struct options *options, tn_runtime *runtime);

// device_memory.c: sets the library's memory, its allocator and its transfer.
tn_status device_memory_init(struct library *library);

// custom_ops.c: the plugins' own ops, as they are now. It is never freed.
struct announcement {
  OrtCustomOpDomain **domains;
  const char **marks; // for each: the setting that says that a session's options have it
  size_t count;
  uint64_t fingerprint;
  struct announcement *previous;
  struct arena arena;
};
tn_status announce_ops(struct library *library, const struct announcement **out_announcement);

#endif
