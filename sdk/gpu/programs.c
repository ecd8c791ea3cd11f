// Builds modules, or takes them from the disk cache, and launches their kernels.
#include "programs.h"

#include "kernels/params.h"

typedef struct gpu_program {
  struct gpu_program *next;
  const gpu_module *module;
  void *handle;
} gpu_program;

struct gpu_kernel {
  struct gpu_kernel *next;
  const gpu_program *program;
  const char *name;
  void *handle;
  uint32_t group_size;
  pthread_mutex_t lock; // the handle holds the arguments until it is queued
};

enum { KEY_PARTS = 3 };

void gpu_start(gpu_device *device, uint32_t group_size) {
  while (2U << device->group_bits <= tn_min(group_size, GPU_MAX_GROUP)) {
    device->group_bits++;
  }
  pthread_mutex_init(&device->lock, NULL);
  pthread_mutex_init(&device->tapes_lock, NULL);
}

void gpu_stop(gpu_device *device) {
  while (device->kernels) {
    gpu_kernel *kernel = device->kernels;
    device->kernels = kernel->next;
    device->driver->free_kernel(device, kernel->handle);
    pthread_mutex_destroy(&kernel->lock);
    tn_free(device->host, kernel);
  }
  while (device->programs) {
    gpu_program *program = device->programs;
    device->programs = program->next;
    device->driver->free_program(device, program->handle);
    tn_free(device->host, program);
  }
  pthread_mutex_destroy(&device->lock);
  pthread_mutex_destroy(&device->tapes_lock);
}

// A cache that cannot be used only costs time, so that is a warning.
static void open_cache(gpu_device *device) {
  const tn_host *host = device->host;
  const char *folder = NULL;
  int64_t bytes = 0;
  if (device->cache_opened) {
    return;
  }
  device->cache_opened = true;
  if (gpu_flag_string(device, GPU_BACKEND ".cache_folder", &folder) != TN_OK ||
      tn_flag_int(host, GPU_BACKEND ".cache_bytes", &bytes) != TN_OK ||
      (bytes != 0 &&
       tn_disk_cache_open(&device->cache, host, GPU_BACKEND, folder, (uint64_t)bytes) != TN_OK)) {
    tn_log(host, TN_LOG_WARNING, "kernels are compiled on every start: %s", host->last_error(host));
  }
}

static void *recall(gpu_device *device, const char *name, tn_bytes content, size_t *out_size) {
  open_cache(device);
  const tn_bytes key[KEY_PARTS] = {device->driver->identify(device), {name, strlen(name)}, content};
  return tn_disk_cache_load(&device->cache, key, KEY_PARTS, out_size);
}

static void remember(gpu_device *device, const char *name, tn_bytes content, tn_bytes value) {
  const tn_host *host = device->host;
  const tn_bytes key[KEY_PARTS] = {device->driver->identify(device), {name, strlen(name)}, content};
  if (tn_disk_cache_store(&device->cache, key, KEY_PARTS, value.data, value.size) != TN_OK) {
    tn_log(host, TN_LOG_WARNING, "%s is not cached: %s", name, host->last_error(host));
  }
}

void *gpu_recall(gpu_device *device, const char *name, tn_bytes code, size_t *out_size) {
  pthread_mutex_lock(&device->lock);
  void *value = recall(device, name, code, out_size);
  pthread_mutex_unlock(&device->lock);
  return value;
}

void gpu_remember(gpu_device *device, const char *name, tn_bytes code, tn_bytes value) {
  pthread_mutex_lock(&device->lock);
  remember(device, name, code, value);
  pthread_mutex_unlock(&device->lock);
}

static tn_status build(gpu_device *device, gpu_program *program) {
  const gpu_driver *driver = device->driver;
  const gpu_module *module = program->module;
  const tn_bytes code = {module->code, module->size};
  size_t size = 0;
  void *binary = recall(device, module->name, code, &size);
  program->handle = binary ? driver->load(device, (tn_bytes){binary, size}) : NULL;
  tn_free(device->host, binary);
  if (program->handle) {
    device->modules_from_cache++;
    return TN_OK;
  }
  TN_TRY(driver->compile(device, module, &program->handle));
  device->modules_compiled++;
  binary = device->cache.folder[0] ? driver->save(device, program->handle, &size) : NULL;
  if (binary) {
    remember(device, module->name, code, (tn_bytes){binary, size});
  }
  tn_free(device->host, binary);
  return TN_OK;
}

static const gpu_module *find_module(const char *source, const char *variant, const char *suffix) {
  char name[64];
  (void)snprintf(name, sizeof name, "%s_%s%s", source, variant, suffix);
  const gpu_module *module = gpu_modules;
  while (module->name && strcmp(module->name, name) != 0) {
    module++;
  }
  return module->name ? module : NULL;
}

const gpu_module *gpu_module_for(const gpu_device *device, const char *source,
                                 const char *variant) {
  const gpu_module *module = device->sub_groups ? find_module(source, variant, "_sg") : NULL;
  return module ? module : find_module(source, variant, "");
}

static tn_status get_program(gpu_device *device, const gpu_module *module,
                             gpu_program **out_program) {
  for (*out_program = device->programs; *out_program; *out_program = (*out_program)->next) {
    if ((*out_program)->module == module) {
      return TN_OK;
    }
  }
  gpu_program *program = tn_calloc(device->host, 1, sizeof *program);
  if (!program) {
    return tn_out_of_memory(device);
  }
  *program = (gpu_program){device->programs, module, NULL};
  const tn_status status = build(device, program);
  if (status != TN_OK) {
    tn_free(device->host, program);
    return status;
  }
  *out_program = device->programs = program;
  return TN_OK;
}

static tn_status get_kernel(gpu_device *device, const gpu_module *module, const char *name,
                            gpu_kernel **out_kernel) {
  gpu_program *program = NULL;
  TN_TRY(get_program(device, module, &program));
  for (*out_kernel = device->kernels; *out_kernel; *out_kernel = (*out_kernel)->next) {
    if ((*out_kernel)->program == program && strcmp((*out_kernel)->name, name) == 0) {
      return TN_OK;
    }
  }
  gpu_kernel *kernel = tn_calloc(device->host, 1, sizeof *kernel);
  if (!kernel) {
    return tn_out_of_memory(device);
  }
  *kernel = (gpu_kernel){.next = device->kernels, .program = program, .name = name};
  const tn_status status = device->driver->create_kernel(device, program->handle, name,
                                                         &kernel->handle, &kernel->group_size);
  if (status != TN_OK) {
    tn_free(device->host, kernel);
    return status;
  }
  kernel->group_size = tn_min(kernel->group_size, 1U << device->group_bits);
  pthread_mutex_init(&kernel->lock, NULL);
  *out_kernel = device->kernels = kernel;
  return TN_OK;
}

tn_status gpu_kernel_get(gpu_device *device, const char *source, const char *variant,
                         const char *name, gpu_kernel **out_kernel) {
  const gpu_module *module = gpu_module_for(device, source, variant);
  if (!module) {
    return tn_decline(device, "there is no module %s_%s", source, variant);
  }
  pthread_mutex_lock(&device->lock);
  const tn_status status = get_kernel(device, module, name, out_kernel);
  pthread_mutex_unlock(&device->lock);
  TN_TRY(status);
  return (*out_kernel)->group_size != 0
             ? TN_OK
             : tn_decline(device, "the device has too little local memory for the kernel %s", name);
}

uint32_t gpu_kernel_group_bits(const gpu_kernel *kernel) {
  return 31 - (uint32_t)__builtin_clz(kernel->group_size);
}

tn_status gpu_kernel_launch(gpu_device *device, void *stream, gpu_kernel *kernel,
                            const gpu_launch *launch) {
  pthread_mutex_lock(&kernel->lock);
  const tn_status status = device->driver->launch(device, stream, kernel->handle, launch);
  pthread_mutex_unlock(&kernel->lock);
  return status;
}

tn_status gpu_kernel_record(gpu_device *device, void *recording, gpu_kernel *kernel,
                            const gpu_launch *launch) {
  pthread_mutex_lock(&kernel->lock);
  const tn_status status = device->recorder->add(device, recording, kernel->handle, launch);
  pthread_mutex_unlock(&kernel->lock);
  return status;
}
