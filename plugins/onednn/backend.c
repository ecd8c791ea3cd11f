// Starts and stops the backend.
#include "backend.h"

#include <dlfcn.h>
#include <oneapi/dnnl/dnnl.h>

#define ENGINE_KIND "dnnl_engine"

static tn_status find_engine(const tn_backend_start_call *start, dnnl_engine_t *out_engine) {
  for (uint64_t i = 0; i < start->native_count; i++) {
    const tn_native *native = start->natives[i];
    dnnl_engine_kind_t kind = dnnl_any_engine;
    if (strcmp(native->kind, ENGINE_KIND) != 0) {
      return tn_invalid(start, "it takes a native '" ENGINE_KIND "', not a '%s'", native->kind);
    }
    if (dnnl_engine_get_kind(native->handle, &kind) != dnnl_success || kind != dnnl_cpu) {
      return tn_invalid(start, "the '" ENGINE_KIND "' that was supplied is not a CPU engine");
    }
    *out_engine = native->handle;
  }
  return TN_OK;
}

static const char *name_of_threading(unsigned runtime) {
  switch (runtime) {
  case DNNL_RUNTIME_NONE:
    return "no CPU";
  case DNNL_RUNTIME_TBB:
    return "TBB";
  case DNNL_RUNTIME_THREADPOOL:
    return "a thread pool";
  case DNNL_RUNTIME_SYCL:
    return "SYCL";
  default:
    return "an unknown kind of threading";
  }
}

static tn_status check_library(const tn_backend_start_call *start, const dnnl_version_t *version) {
  // The versions share names but not meanings, and the program's own oneDNN hides the plugin's.
  if (version->major != DNNL_VERSION_MAJOR) {
    return tn_fail(start, TN_UNAVAILABLE,
                   "it was built for oneDNN %d, but the program is linked with oneDNN %d",
                   DNNL_VERSION_MAJOR, version->major);
  }
  // Only these two can be kept on the calling thread.
  if (version->cpu_runtime != DNNL_RUNTIME_OMP && version->cpu_runtime != DNNL_RUNTIME_SEQ) {
    return tn_fail(start, TN_UNAVAILABLE,
                   "this oneDNN was built for %s; it needs one for OpenMP, or a sequential one",
                   name_of_threading(version->cpu_runtime));
  }
  return TN_OK;
}

// The cache keeps 1,024 primitives, whatever their size, long after their plans have gone. It need
// only serve a model's repeated layers. A program that uses oneDNN itself keeps its own setting.
static void limit_primitive_cache(const tn_host *host) {
  enum { USUAL = 1024, ENOUGH = 64 };
  void *program = dlopen(NULL, RTLD_LAZY);
  int capacity = 0;
  if (program && !dlsym(program, "dnnl_version") &&
      !host->get_env(host, "ONEDNN_PRIMITIVE_CACHE_CAPACITY") &&
      dnnl_get_primitive_cache_capacity(&capacity) == dnnl_success && capacity == USUAL) {
    dnnl_set_primitive_cache_capacity(ENOUGH);
  }
  if (program) {
    dlclose(program);
  }
}

tn_status dnn_backend_start(tn_backend_start_call *start) {
  if (start->device != 0) {
    return tn_fail(start, TN_UNAVAILABLE, "it has one device, number 0");
  }
  const dnnl_version_t *version = dnnl_version();
  TN_TRY(check_library(start, version));
  const dnn_processor processor = dnn_find_processor();
  dnnl_engine_t engine = NULL;
  int64_t bfloat16 = 0;
  int64_t packs_all = 0;
  int64_t library_only = 0;
  TN_TRY(find_engine(start, &engine));
  TN_TRY(tn_flag_int(start->host, DNN_PACK_ALL_FLAG, &packs_all));
  TN_TRY(tn_flag_int(start->host, DNN_LIBRARY_ONLY_FLAG, &library_only));
  TN_TRY(tn_flag_int(start->host, DNN_BFLOAT16_FLAG, &bfloat16));
  if (bfloat16 && !processor.has_bfloat16) {
    tn_log(start->host, TN_LOG_WARNING,
           DNN_BFLOAT16_FLAG " has no effect: oneDNN may not use avx512_bf16 on this CPU");
    bfloat16 = 0;
  }
  dnn_backend *backend = tn_calloc(start->host, 1, sizeof *backend);
  if (!backend) {
    return tn_out_of_memory(start);
  }
  backend->owns_engine = !engine;
  if (!engine && dnnl_engine_create(&engine, dnnl_cpu, 0) != dnnl_success) {
    tn_free(start->host, backend);
    return tn_fail(start, TN_UNAVAILABLE, "this oneDNN has no CPU engine");
  }
  backend->engine = engine;
  backend->processor = processor;
  backend->bfloat16 = (int)bfloat16;
  backend->packs_all = (int)packs_all;
  backend->library_only = (int)library_only;
  if (backend->owns_engine) {
    limit_primitive_cache(start->host);
  }
  (void)snprintf(backend->description, sizeof backend->description, "oneDNN %d.%d.%d, %s%s",
                 version->major, version->minor, version->patch, processor.vector->name,
                 bfloat16 ? ", bfloat16" : "");
  start->description = backend->description;
  start->backend_state = backend;
  return TN_OK;
}

void dnn_backend_stop(const tn_backend_call *call) {
  dnn_backend *backend = call->backend_state;
  if (backend->owns_engine) {
    dnnl_engine_destroy(backend->engine);
  }
  tn_free(call->host, backend);
}

void *dnn_backend_native(const tn_backend_call *call, const char *kind) {
  const dnn_backend *backend = call->backend_state;
  return strcmp(kind, ENGINE_KIND) == 0 ? backend->engine : NULL;
}
