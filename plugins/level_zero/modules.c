// Builds modules from SPIR-V or from the disk cache, and launches their kernels.
#include "modules.h"

typedef struct lz_module {
  struct lz_module *next;
  const lz_spirv *spirv;
  ze_module_handle_t handle;
} lz_module;

struct lz_kernel {
  struct lz_kernel *next;
  const lz_module *module;
  const char *name;
  ze_kernel_handle_t handle;
  pthread_mutex_t lock; // the handle holds the arguments until it is appended
};

enum { KEY_PARTS = 2 };

// A cache that cannot be used only costs time, so that is a warning.
static tn_status open_cache(lz_device *device) {
  const tn_host *host = device->host;
  const char *folder = NULL;
  int64_t bytes = 0;
  TN_TRY(lz_flag_string(device, LZ_BACKEND ".cache_folder", &folder));
  TN_TRY(tn_flag_int(host, LZ_BACKEND ".cache_bytes", &bytes));
  if (bytes != 0 &&
      tn_disk_cache_open(&device->cache, host, LZ_BACKEND, folder, (uint64_t)bytes) != TN_OK) {
    tn_log(host, TN_LOG_WARNING, "kernels are compiled on every start: %s", host->last_error(host));
  }
  device->cache_opened = true;
  return TN_OK;
}

static ze_result_t create_module(const lz_device *device, ze_module_format_t format, tn_bytes code,
                                 lz_module *module, ze_module_build_log_handle_t *out_log) {
  const ze_module_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
                                 .format = format,
                                 .inputSize = code.size,
                                 .pInputModule = code.data,
                                 .pBuildFlags = ""};
  return device->ze.zeModuleCreate(device->context, device->handle, &desc, &module->handle,
                                   out_log);
}

static bool load_cached(lz_device *device, const tn_bytes *key, lz_module *module) {
  size_t size = 0;
  void *binary = tn_disk_cache_load(&device->cache, key, KEY_PARTS, &size);
  const bool loaded = binary && create_module(device, ZE_MODULE_FORMAT_NATIVE,
                                              (tn_bytes){binary, size}, module, NULL) == 0;
  tn_free(device->host, binary);
  device->modules_from_cache += loaded;
  return loaded;
}

static void store_cached(lz_device *device, const tn_bytes *key, const lz_module *module) {
  const tn_host *host = device->host;
  size_t size = 0;
  if (!device->cache.folder[0] ||
      device->ze.zeModuleGetNativeBinary(module->handle, &size, NULL) != ZE_RESULT_SUCCESS) {
    return;
  }
  uint8_t *binary = host->allocate(host, size);
  if (binary && device->ze.zeModuleGetNativeBinary(module->handle, &size, binary) == 0 &&
      tn_disk_cache_store(&device->cache, key, KEY_PARTS, binary, size) != TN_OK) {
    tn_log(host, TN_LOG_WARNING, "a compiled module is not cached: %s", host->last_error(host));
  }
  tn_free(host, binary);
}

static void quote_log(const lz_device *device, const char *name, ze_module_build_log_handle_t log) {
  size_t size = 0;
  device->ze.zeModuleBuildLogGetString(log, &size, NULL);
  char *text = tn_calloc(device->host, size + 1, 1);
  if (text && device->ze.zeModuleBuildLogGetString(log, &size, text) == ZE_RESULT_SUCCESS) {
    tn_set_message(device->host, "the driver cannot build the module %s: %s", name, text);
  }
  tn_free(device->host, text);
}

static tn_status build(lz_device *device, lz_module *module) {
  if (!device->cache_opened) {
    TN_TRY(open_cache(device));
  }
  const tn_bytes code = {module->spirv->code, module->spirv->size};
  const tn_bytes key[KEY_PARTS] = {{&device->identity, sizeof device->identity}, code};
  if (load_cached(device, key, module)) {
    return TN_OK;
  }
  ze_module_build_log_handle_t log = NULL;
  const ze_result_t result = create_module(device, ZE_MODULE_FORMAT_IL_SPIRV, code, module, &log);
  const tn_status status = lz_check(device, "zeModuleCreate", result);
  if (log && result == ZE_RESULT_ERROR_MODULE_BUILD_FAILURE) {
    quote_log(device, module->spirv->name, log);
  }
  if (log) {
    device->ze.zeModuleBuildLogDestroy(log);
  }
  TN_TRY(status);
  device->modules_compiled++;
  store_cached(device, key, module);
  return TN_OK;
}

static tn_status get_module(lz_device *device, const char *name, lz_module **out_module) {
  for (*out_module = device->modules; *out_module; *out_module = (*out_module)->next) {
    if (strcmp((*out_module)->spirv->name, name) == 0) {
      return TN_OK;
    }
  }
  const lz_spirv *spirv = lz_embedded;
  while (spirv->name && strcmp(spirv->name, name) != 0) {
    spirv++;
  }
  if (!spirv->name) {
    return tn_decline(device, "there is no module %s", name);
  }
  lz_module *module = tn_calloc(device->host, 1, sizeof *module);
  if (!module) {
    return tn_out_of_memory(device);
  }
  *module = (lz_module){device->modules, spirv, NULL};
  const tn_status status = build(device, module);
  if (status != TN_OK) {
    tn_free(device->host, module);
    return status;
  }
  *out_module = device->modules = module;
  return TN_OK;
}

static tn_status get_kernel(lz_device *device, const char *module_name, const char *name,
                            lz_kernel **out_kernel) {
  lz_module *module = NULL;
  TN_TRY(get_module(device, module_name, &module));
  for (*out_kernel = device->kernels; *out_kernel; *out_kernel = (*out_kernel)->next) {
    if ((*out_kernel)->module == module && strcmp((*out_kernel)->name, name) == 0) {
      return TN_OK;
    }
  }
  lz_kernel *kernel = tn_calloc(device->host, 1, sizeof *kernel);
  if (!kernel) {
    return tn_out_of_memory(device);
  }
  *kernel = (lz_kernel){.next = device->kernels, .module = module, .name = name};
  const ze_kernel_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = name};
  const tn_status status = LZ_CALL(device, zeKernelCreate, module->handle, &desc, &kernel->handle);
  if (status != TN_OK) {
    tn_free(device->host, kernel);
    return status;
  }
  pthread_mutex_init(&kernel->lock, NULL);
  *out_kernel = device->kernels = kernel;
  return TN_OK;
}

tn_status lz_kernel_get(lz_device *device, const char *source, const char *variant,
                        const char *name, lz_kernel **out_kernel) {
  char module_name[64];
  (void)snprintf(module_name, sizeof module_name, "%s_%s", source, variant);
  pthread_mutex_lock(&device->module_lock);
  const tn_status status = get_kernel(device, module_name, name, out_kernel);
  pthread_mutex_unlock(&device->module_lock);
  return status;
}

void lz_modules_stop(lz_device *device) {
  while (device->kernels) {
    lz_kernel *kernel = device->kernels;
    device->kernels = kernel->next;
    device->ze.zeKernelDestroy(kernel->handle);
    pthread_mutex_destroy(&kernel->lock);
    tn_free(device->host, kernel);
  }
  while (device->modules) {
    lz_module *module = device->modules;
    device->modules = module->next;
    device->ze.zeModuleDestroy(module->handle);
    tn_free(device->host, module);
  }
}

static tn_status append(lz_device *device, ze_command_list_handle_t list, const lz_launch *launch) {
  ze_kernel_handle_t kernel = launch->kernel->handle;
  TN_TRY(LZ_CALL(device, zeKernelSetGroupSize, kernel, launch->group_size, 1, 1));
  TN_TRY(LZ_CALL(device, zeKernelSetArgumentValue, kernel, 0, launch->params_size, launch->params));
  for (uint32_t i = 0; i < launch->pointer_count; i++) {
    const void *value = launch->pointers[i] ? &launch->pointers[i] : NULL;
    TN_TRY(LZ_CALL(device, zeKernelSetArgumentValue, kernel, i + 1, sizeof(void *), value));
  }
  if (launch->serial) {
    TN_TRY(LZ_CALL(device, zeKernelSetArgumentValue, kernel, launch->pointer_count + 1,
                   sizeof *launch->serial, launch->serial));
  }
  const ze_group_count_t groups = {launch->groups, 1, 1};
  return LZ_CALL(device, zeCommandListAppendLaunchKernel, list, kernel, &groups, NULL, 0, NULL);
}

tn_status lz_kernel_launch(lz_device *device, lz_stream *stream, const lz_launch *launch) {
  ze_command_list_handle_t list = NULL;
  TN_TRY(lz_stream_next(stream, &list));
  pthread_mutex_lock(&launch->kernel->lock);
  const tn_status status = append(device, list, launch);
  pthread_mutex_unlock(&launch->kernel->lock);
  return status;
}
