// Builds modules, and launches or records their kernels.
#include "driver.h"

#include "event.h"
#include "memory.h"
#include "stream.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/stat.h>

// Without it, a / b is a * (1 / b), and the floor of that can be off by one.
#define BUILD_FLAGS "-ze-fp32-correctly-rounded-divide-sqrt"

enum { INTEL = 0x8086 };

// Intel's compiler is a package of its own, and no call gives its version. The driver is about to
// load it, so finding its file costs little.
static struct stat find_compiler(const lz_device *device) {
  static const char *const names[] = {"libigc.so.2", "libigc.so.1"};
  const int mode = RTLD_LAZY | (device->identity.vendor == INTEL ? RTLD_NODELETE : RTLD_NOLOAD);
  struct stat file = {0};
  for (uint32_t i = 0; i < TN_COUNT(names) && file.st_size == 0; i++) {
    void *library = dlopen(names[i], mode);
    struct link_map *map = NULL;
    if (library && dlinfo(library, RTLD_DI_LINKMAP, &map) == 0) {
      (void)stat(map->l_name, &file);
    }
    if (library) {
      dlclose(library);
    }
  }
  return file;
}

static tn_bytes identify(gpu_device *gpu) {
  lz_device *device = (lz_device *)gpu;
  lz_identity *identity = &device->identity;
  if (!identity->build[0]) {
    const struct stat compiler = find_compiler(device);
    (void)snprintf(identity->build, sizeof identity->build, BUILD_FLAGS " %jd %jd",
                   (intmax_t)compiler.st_size, (intmax_t)compiler.st_mtime);
  }
  return (tn_bytes){identity, sizeof *identity};
}

static ze_result_t create_module(const lz_device *device, ze_module_format_t format, tn_bytes code,
                                 void **out_module, ze_module_build_log_handle_t *out_log) {
  const ze_module_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
                                 .format = format,
                                 .inputSize = code.size,
                                 .pInputModule = code.data,
                                 .pBuildFlags = BUILD_FLAGS};
  ze_module_handle_t module = NULL;
  const ze_result_t result =
      device->ze.zeModuleCreate(device->context, device->handle, &desc, &module, out_log);
  *out_module = result == ZE_RESULT_SUCCESS ? module : NULL;
  return result;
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

// With several drivers the loader wraps each handle, and after a failure forgets the log's.
static tn_status compile(gpu_device *gpu, const gpu_module *module, void **out_program) {
  lz_device *device = (lz_device *)gpu;
  ze_module_build_log_handle_t log = NULL;
  const ze_result_t result =
      create_module(device, ZE_MODULE_FORMAT_IL_SPIRV, (tn_bytes){module->code, module->size},
                    out_program, device->driver_count == 1 ? &log : NULL);
  const tn_status status = lz_check(device, "zeModuleCreate", result);
  if (log && result == ZE_RESULT_ERROR_MODULE_BUILD_FAILURE) {
    quote_log(device, module->name, log);
  }
  if (log) {
    device->ze.zeModuleBuildLogDestroy(log);
  }
  return status;
}

static void *save(gpu_device *gpu, void *program, size_t *out_size) {
  const lz_api *ze = &((lz_device *)gpu)->ze;
  if (ze->zeModuleGetNativeBinary(program, out_size, NULL) != ZE_RESULT_SUCCESS) {
    return NULL;
  }
  uint8_t *binary = gpu->host->allocate(gpu->host, *out_size);
  if (binary && ze->zeModuleGetNativeBinary(program, out_size, binary) != ZE_RESULT_SUCCESS) {
    tn_free(gpu->host, binary);
    return NULL;
  }
  return binary;
}

static void *load(gpu_device *gpu, tn_bytes binary) {
  void *program = NULL;
  (void)create_module((lz_device *)gpu, ZE_MODULE_FORMAT_NATIVE, binary, &program, NULL);
  return program;
}

static void free_program(gpu_device *gpu, void *program) {
  ((lz_device *)gpu)->ze.zeModuleDestroy(program);
}

static tn_status create_kernel(gpu_device *gpu, void *program, const char *name, void **out_kernel,
                               uint32_t *out_group_size) {
  lz_device *device = (lz_device *)gpu;
  const ze_kernel_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = name};
  ze_kernel_handle_t kernel = NULL;
  TN_TRY(LZ_CALL(device, zeKernelCreate, program, &desc, &kernel));
  *out_kernel = kernel;
  *out_group_size = device->abilities.group_size;
  return TN_OK;
}

static void free_kernel(gpu_device *gpu, void *kernel) {
  ((lz_device *)gpu)->ze.zeKernelDestroy(kernel);
}

static void *object_of(void *handle) {
  return lz_address(handle, 0);
}

static tn_status append_launch(lz_device *device, ze_command_list_handle_t list, void *kernel,
                               const gpu_launch *launch) {
  TN_TRY(LZ_CALL(device, zeKernelSetGroupSize, kernel, launch->group_size, 1, 1));
  TN_TRY(LZ_CALL(device, zeKernelSetArgumentValue, kernel, 0, launch->params_size, launch->params));
  for (uint32_t i = 0; i < launch->pointer_count; i++) {
    const gpu_address *place = &launch->pointers[i];
    const void *pointer = place->handle ? (char *)place->handle + place->offset : NULL;
    TN_TRY(LZ_CALL(device, zeKernelSetArgumentValue, kernel, i + 1, sizeof pointer,
                   pointer ? &pointer : NULL));
  }
  if (launch->serial) {
    TN_TRY(LZ_CALL(device, zeKernelSetArgumentValue, kernel, launch->pointer_count + 1,
                   sizeof *launch->serial, launch->serial));
  }
  const ze_group_count_t groups = {launch->groups, 1, 1};
  return LZ_CALL(device, zeCommandListAppendLaunchKernel, list, kernel, &groups, NULL, 0, NULL);
}

static tn_status launch_kernel(gpu_device *gpu, void *stream, void *kernel,
                               const gpu_launch *launch) {
  ze_command_list_handle_t list = NULL;
  TN_TRY(lz_stream_next_launch(stream, &list));
  return append_launch((lz_device *)gpu, list, kernel, launch);
}

// Kernels write it in host memory, so it needs no copy.
static tn_status create_flare(gpu_device *gpu, gpu_flare *out_flare) {
  lz_memory *memory = tn_calloc(gpu->host, 1, sizeof *memory);
  if (!memory) {
    return tn_out_of_memory(gpu);
  }
  const tn_status status =
      tn_pool_take(&((lz_device *)gpu)->staging, sizeof(uint64_t), &memory->handle);
  if (status != TN_OK) {
    tn_free(gpu->host, memory);
    return status;
  }
  *out_flare = (gpu_flare){memory, memory->handle};
  *out_flare->word = 0;
  return TN_OK;
}

static void free_flare(gpu_device *gpu, gpu_flare flare) {
  tn_pool_give(&((lz_device *)gpu)->staging, (void *)flare.word, sizeof(uint64_t));
  tn_free(gpu->host, flare.handle);
}

const gpu_driver lz_driver = {.identify = identify,
                              .compile = compile,
                              .save = save,
                              .load = load,
                              .free_program = free_program,
                              .create_kernel = create_kernel,
                              .free_kernel = free_kernel,
                              .object_of = object_of,
                              .launch = launch_kernel,
                              .create_flare = create_flare,
                              .free_flare = free_flare};

// A command list that is closed once, and never reset.
typedef struct recording {
  ze_command_list_handle_t list;
  lz_signal end;
  bool is_submitted;
} recording;

static tn_status begin_recording(gpu_device *gpu, void *stream, void **out_recording) {
  recording *fresh = *out_recording = tn_calloc(gpu->host, 1, sizeof *fresh);
  return fresh ? lz_stream_create_list(stream, &fresh->list, &fresh->end.fence)
               : tn_out_of_memory(gpu);
}

static tn_status record(gpu_device *gpu, void *open, void *kernel, const gpu_launch *launch) {
  ze_command_list_handle_t list = ((recording *)open)->list;
  TN_TRY(LZ_CALL((lz_device *)gpu, zeCommandListAppendBarrier, list, NULL, 0, NULL));
  return append_launch((lz_device *)gpu, list, kernel, launch);
}

static tn_status end_recording(gpu_device *gpu, void *open) {
  return LZ_CALL((lz_device *)gpu, zeCommandListClose, ((recording *)open)->list);
}

static bool is_in_flight(gpu_device *gpu, void *closed) {
  const recording *own = closed;
  return own->is_submitted && !lz_signal_done((lz_device *)gpu, own->end);
}

static tn_status replay(gpu_device *gpu, void *stream, void *closed) {
  lz_device *device = (lz_device *)gpu;
  recording *own = closed;
  if (own->is_submitted) {
    TN_TRY(LZ_CALL(device, zeFenceReset, own->end.fence));
    own->is_submitted = false;
  }
  TN_TRY(lz_stream_execute(stream, own->list, own->end.fence));
  own->is_submitted = true;
  return TN_OK;
}

static void free_recording(gpu_device *gpu, void *spent) {
  lz_device *device = (lz_device *)gpu;
  recording *own = spent;
  if (own->is_submitted) {
    (void)lz_signal_wait(device, own->end);
  }
  if (own->end.fence) {
    device->ze.zeFenceDestroy(own->end.fence);
  }
  if (own->list) {
    device->ze.zeCommandListDestroy(own->list);
  }
  tn_free(gpu->host, own);
}

const gpu_recorder lz_recorder = {begin_recording, record,       end_recording,
                                  replay,          is_in_flight, free_recording};
