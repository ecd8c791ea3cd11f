// The library's entry points, and its two factories.
#include "provider/provider.h"
#include "run/engine.h"

#include <stdlib.h>

static struct factory *factory_of(const OrtEpFactory *base) {
  return (struct factory *)base;
}

static const char *get_name(const OrtEpFactory *base) {
  return factory_of(base)->name;
}

static const char *get_vendor(const OrtEpFactory *base) {
  (void)base;
  return "Tenon";
}

static uint32_t get_vendor_id(const OrtEpFactory *base) {
  (void)base;
  return VENDOR_ID;
}

static const char *get_version(const OrtEpFactory *base) {
  (void)base;
  return TENON_VERSION;
}

// ONNX Runtime knows nothing of a plugin's device, so both factories stand on the processor.
static OrtStatus *get_devices(OrtEpFactory *base, const OrtHardwareDevice *const *hardware,
                              size_t hardware_count, OrtEpDevice **devices, size_t room,
                              size_t *out_count) {
  const struct library *library = factory_of(base)->library;
  const struct ort *ort = &library->ort;
  const OrtHardwareDevice *const *end = hardware + hardware_count;
  while (hardware < end && ort->HardwareDevice_Type(*hardware) != OrtHardwareDeviceType_CPU) {
    hardware++;
  }
  *out_count = 0;
  if (hardware == end || room == 0) {
    return NULL;
  }
  OrtStatus *failure = ort->CreateEpDevice(base, *hardware, NULL, NULL, devices);
  *out_count = failure ? 0 : 1;
  return failure || !factory_of(base)->has_device_memory
             ? failure
             : ort->EpDevice_AddAllocatorInfo(*devices, library->device_memory);
}

static OrtStatus *create_ep(OrtEpFactory *base, const OrtHardwareDevice *const *hardware,
                            const OrtKeyValuePairs *const *metadata, size_t count,
                            const OrtSessionOptions *options, const OrtLogger *logger,
                            OrtEp **out_ep) {
  (void)hardware;
  (void)metadata;
  (void)count;
  struct factory *factory = factory_of(base);
  return ort_status(&factory->library->ort, session_create(factory, options, logger, out_ep));
}

static void release_ep(OrtEpFactory *base, OrtEp *ep) {
  (void)base;
  session_release(ep);
}

static OrtStatus *create_allocator(OrtEpFactory *base, const OrtMemoryInfo *memory,
                                   const OrtKeyValuePairs *options, OrtAllocator **out_allocator) {
  (void)memory;
  (void)options;
  const struct factory *factory = factory_of(base);
  *out_allocator = factory->has_device_memory ? &factory->library->allocator : NULL;
  return NULL;
}

static void release_allocator(OrtEpFactory *base, OrtAllocator *allocator) {
  (void)base;
  (void)allocator;
}

static OrtStatus *create_transfer(OrtEpFactory *base, OrtDataTransferImpl **out_transfer) {
  const struct factory *factory = factory_of(base);
  *out_transfer = factory->has_device_memory ? &factory->library->transfer : NULL;
  return NULL;
}

static bool is_stream_aware(const OrtEpFactory *base) {
  (void)base;
  return false;
}

// ONNX Runtime asks for the count and then for the domains, and a plugin may arrive in between.
static _Thread_local const struct announcement *counted;

static OrtStatus *count_domains(OrtEpFactory *base, size_t *out_count) {
  struct library *library = factory_of(base)->library;
  const tn_status status = announce_ops(library, &counted);
  *out_count = status == TN_OK ? counted->count : 0;
  return ort_status(&library->ort, status);
}

static OrtStatus *get_domains(OrtEpFactory *base, OrtCustomOpDomain **domains, size_t count) {
  if (count != 0 && (!counted || counted->count != count)) {
    return ort_status(&factory_of(base)->library->ort, invalid("it has not %zu domains", count));
  }
  for (size_t i = 0; i < count; i++) {
    domains[i] = counted->domains[i];
  }
  return NULL;
}

static tn_status init_library(struct library *library) {
  const OrtEpFactory functions = {.ort_version_supported = library->ort.version,
                                  .GetName = get_name,
                                  .GetVendor = get_vendor,
                                  .GetSupportedDevices = get_devices,
                                  .CreateEp = create_ep,
                                  .ReleaseEp = release_ep,
                                  .GetVendorId = get_vendor_id,
                                  .GetVersion = get_version,
                                  .CreateAllocator = create_allocator,
                                  .ReleaseAllocator = release_allocator,
                                  .CreateDataTransfer = create_transfer,
                                  .IsStreamAware = is_stream_aware,
                                  .GetNumCustomOpDomains = count_domains,
                                  .GetCustomOpDomains = get_domains};
  library->factories[0] = (struct factory){functions, library, HOST_PROVIDER, false};
  library->factories[1] = (struct factory){functions, library, DEVICE_PROVIDER, true};
  pthread_mutex_init(&library->lock, NULL);
  TN_TRY(fields_find(&library->ort, &library->fields));
  return device_memory_init(library);
}

static struct {
  pthread_mutex_t lock;
  struct library *first;
} libraries = {.lock = PTHREAD_MUTEX_INITIALIZER};

static tn_status find_or_add(const struct ort *ort, struct library **out_library) {
  struct library *library = libraries.first;
  while (library && library->ort.base != ort->base) {
    library = library->next;
  }
  if (!library) {
    library = calloc(1, sizeof *library);
    if (!library) {
      return out_of_memory();
    }
    library->ort = *ort;
    const tn_status status = init_library(library);
    if (status != TN_OK) {
      free(library);
      return status;
    }
    library->next = libraries.first;
    libraries.first = library;
  }
  *out_library = library;
  return TN_OK;
}

static tn_status find_library(const struct ort *ort, struct library **out_library) {
  pthread_mutex_lock(&libraries.lock);
  const tn_status status = find_or_add(ort, out_library);
  pthread_mutex_unlock(&libraries.lock);
  return status;
}

static tn_status create_factories(const struct ort *ort, OrtEpFactory **factories, size_t room,
                                  size_t *out_count) {
  struct library *library = NULL;
  TN_TRY(find_library(ort, &library));
  const size_t count = room < COUNT(library->factories) ? room : COUNT(library->factories);
  pthread_mutex_lock(&library->lock);
  const tn_status status = library->runtime ? TN_OK : share_runtime(&library->runtime);
  *out_count = status == TN_OK ? count : 0;
  library->registered += *out_count;
  pthread_mutex_unlock(&library->lock);
  for (size_t i = 0; i < *out_count; i++) {
    factories[i] = &library->factories[i].base;
  }
  return status;
}

OrtStatus *CreateEpFactories(const char *name, const OrtApiBase *base, const OrtLogger *logger,
                             OrtEpFactory **factories, size_t room, size_t *out_count) {
  (void)name;
  (void)logger;
  struct ort ort;
  OrtStatus *refusal = ort_open(base, &ort);
  return refusal ? refusal : ort_status(&ort, create_factories(&ort, factories, room, out_count));
}

OrtStatus *ReleaseEpFactory(OrtEpFactory *base) {
  struct library *library = factory_of(base)->library;
  tn_runtime *runtime = NULL;
  pthread_mutex_lock(&library->lock);
  if (--library->registered == 0 && !is_exiting()) {
    runtime = library->runtime;
    library->runtime = NULL;
  }
  pthread_mutex_unlock(&library->lock);
  tn_runtime_release(runtime);
  return NULL;
}

static tn_status add_domain(const struct ort *ort, OrtSessionOptions *options,
                            OrtCustomOpDomain *domain, const char *mark) {
  OrtKeyValuePairs *settings = NULL;
  ORT_TRY(ort, GetSessionOptionsConfigEntries(options, &settings));
  const bool is_there = ort->GetKeyValue(settings, mark) != NULL;
  ort->ReleaseKeyValuePairs(settings);
  if (!is_there) {
    ORT_TRY(ort, AddCustomOpDomain(options, domain));
    ORT_TRY(ort, AddSessionConfigEntry(options, mark, "1"));
  }
  return TN_OK;
}

// A session loads its `plugin` only after ONNX Runtime has read the model, and so too late for ops.
static tn_status load_plugins(const struct library *library, const OrtSessionOptions *given) {
  tn_runtime *runtime = NULL;
  TN_TRY(share_runtime(&runtime));
  struct arena arena = arena_make(tn_runtime_platform(runtime));
  tn_status status = TN_OK;
  for (size_t i = 0; status == TN_OK && i < COUNT(library->factories); i++) {
    struct options options = {0};
    status = options_read(&library->factories[i], given, &arena, &options);
    status = status == TN_OK ? options_load_plugins(&options, runtime) : status;
  }
  arena_free(&arena);
  tn_runtime_release(runtime);
  return status;
}

// Options may serve many sessions, and ONNX Runtime refuses a domain that they have twice.
static tn_status add_domains(const struct ort *ort, OrtSessionOptions *options) {
  struct library *library = NULL;
  const struct announcement *announcement = NULL;
  TN_TRY(find_library(ort, &library));
  TN_TRY(load_plugins(library, options));
  TN_TRY(announce_ops(library, &announcement));
  for (size_t i = 0; i < announcement->count; i++) {
    TN_TRY(add_domain(ort, options, announcement->domains[i], announcement->marks[i]));
  }
  return TN_OK;
}

OrtStatus *RegisterCustomOps(OrtSessionOptions *options, const OrtApiBase *base) {
  struct ort ort;
  OrtStatus *refusal = ort_open(base, &ort);
  return refusal ? refusal : ort_status(&ort, add_domains(&ort, options));
}
