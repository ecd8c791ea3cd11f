// Modules and kernels. A native binary is the SPIR-V and its bitcode, behind a header.
#include "driver.h"

#include <stdio.h>

typedef struct binary_header {
  char device[32];
  uint64_t driver_version;
  uint64_t compiler;
  bool is_exact;
  uint64_t spirv_size;
  uint64_t bitcode_size;
} binary_header;

typedef struct module {
  object base;
  device *device;
  binary_header *binary;
  void *program;
  char *source;
} module;

#define UNUSABLE_LOG ((ze_module_build_log_handle_t)&control)

static size_t binary_size(const binary_header *binary) {
  return sizeof *binary + binary->spirv_size + binary->bitcode_size;
}

// A module starts with five words, and then its capabilities.
static bool needs_float64(const uint8_t *spirv, size_t size) {
  static const uint32_t capability[] = {2U << 16 | 17U, 10};
  for (size_t at = 20; at + 8 <= size && memcmp(spirv + at, capability, 4) == 0; at += 8) {
    if (memcmp(spirv + at, capability, 8) == 0) {
      return true;
    }
  }
  return false;
}

static bool divides_exactly(const ze_module_desc_t *desc) {
  return desc->pBuildFlags && strstr(desc->pBuildFlags, "-ze-fp32-correctly-rounded-divide-sqrt");
}

static binary_header *compile(const device *target, const ze_module_desc_t *desc) {
  if (control.builds_fail ||
      (!target->full && needs_float64(desc->pInputModule, desc->inputSize))) {
    return NULL;
  }
  binary_header header = {.driver_version = control.version,
                          .compiler = control.compiler,
                          .is_exact = divides_exactly(desc),
                          .spirv_size = desc->inputSize};
  (void)snprintf(header.device, sizeof header.device, "%s", target->name);
  void *bitcode = opencl_translate(desc->pInputModule, desc->inputSize, &header.bitcode_size);
  if (!bitcode) {
    return NULL;
  }
  binary_header *binary = resized(NULL, binary_size(&header));
  *binary = header;
  memcpy(binary + 1, desc->pInputModule, desc->inputSize);
  memcpy((char *)(binary + 1) + desc->inputSize, bitcode, header.bitcode_size);
  free(bitcode);
  control.counted.spirv_builds++;
  control.counted.inexact_builds += !header.is_exact;
  return binary;
}

// A real driver may well run a stale binary, so offering one is a fault rather than an error.
static binary_header *load(const device *target, const ze_module_desc_t *desc) {
  binary_header *binary = copy_of(desc->pInputModule, desc->inputSize);
  if (desc->inputSize < sizeof *binary || binary_size(binary) != desc->inputSize) {
    free(binary);
    return NULL;
  }
  if (binary->driver_version != control.version || binary->compiler != control.compiler ||
      binary->is_exact != divides_exactly(desc) ||
      strncmp(binary->device, target->name, sizeof binary->device) != 0) {
    fault("a native binary is loaded that another device, driver, compiler or option made");
  }
  control.counted.native_builds++;
  return binary;
}

static ze_result_t build(ze_context_handle_t context, device *target, const ze_module_desc_t *desc,
                         ze_module_handle_t *out_module) {
  if (target->lost || request_fails()) {
    return target->lost ? ZE_RESULT_ERROR_DEVICE_LOST : ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
  }
  const bool native = desc->format == ZE_MODULE_FORMAT_NATIVE;
  binary_header *binary = native ? load(target, desc) : compile(target, desc);
  if (!binary) {
    return native ? ZE_RESULT_ERROR_INVALID_NATIVE_BINARY : ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
  }
  const char *spirv = (const char *)(binary + 1);
  module *created = object_create(OBJECT_MODULE, sizeof *created, context, NULL);
  created->device = target;
  created->binary = binary;
  created->program = opencl_build(spirv, binary->spirv_size, spirv + binary->spirv_size,
                                  binary->bitcode_size, &created->source);
  *out_module = (ze_module_handle_t)created;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t create(ze_context_handle_t context, device *target, const ze_module_desc_t *desc,
                          ze_module_handle_t *out_module, ze_module_build_log_handle_t *out_log) {
  LOCKED;
  check_type(desc, ZE_STRUCTURE_TYPE_MODULE_DESC);
  const ze_result_t result = build(context, target, desc, out_module);
  if (out_log && result != ZE_RESULT_SUCCESS && control.drivers > 1) {
    *out_log = UNUSABLE_LOG;
  } else if (out_log) {
    *out_log = (ze_module_build_log_handle_t)strdup(
        result == ZE_RESULT_ERROR_MODULE_BUILD_FAILURE ? "bad SPIR-V, or no float64 here" : "");
  }
  return result;
}

static ze_result_t destroy(ze_module_handle_t handle) {
  LOCKED;
  module *destroyed = object_check(handle, OBJECT_MODULE);
  object_destroy(&destroyed->base);
  opencl_release_program(destroyed->program);
  free(destroyed->binary);
  free(destroyed->source);
  return ZE_RESULT_SUCCESS;
}

static ze_result_t give(const void *data, size_t size, size_t *inout_size, void *target) {
  if (target && *inout_size < size) {
    return ZE_RESULT_ERROR_INVALID_SIZE;
  }
  if (target) {
    memcpy(target, data, size);
  }
  *inout_size = size;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t native_binary(ze_module_handle_t handle, size_t *size, uint8_t *target) {
  LOCKED;
  const module *of = object_check(handle, OBJECT_MODULE);
  return give(of->binary, binary_size(of->binary), size, target);
}

static char *text_of(ze_module_build_log_handle_t log) {
  if (log == UNUSABLE_LOG) {
    fault("a failed build's log is used, which the loader has not wrapped");
  }
  return (char *)log;
}

static ze_result_t log_text(ze_module_build_log_handle_t log, size_t *size, char *target) {
  return give(log, strlen(text_of(log)) + 1, size, target);
}

static ze_result_t log_destroy(ze_module_build_log_handle_t log) {
  free(text_of(log));
  return ZE_RESULT_SUCCESS;
}

static ze_result_t kernel_create(ze_module_handle_t handle, const ze_kernel_desc_t *desc,
                                 ze_kernel_handle_t *out_kernel) {
  LOCKED;
  check_type(desc, ZE_STRUCTURE_TYPE_KERNEL_DESC);
  module *of = object_check(handle, OBJECT_MODULE);
  if (request_fails()) {
    return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  }
  kernel *created = object_create(OBJECT_KERNEL, sizeof *created, of->base.context, of);
  created->device = of->device;
  created->source = of->source;
  (void)snprintf(created->name, sizeof created->name, "%s", desc->pKernelName);
  const ze_result_t result =
      opencl_create_kernel(of->program, of->binary + 1, of->binary->spirv_size, created);
  if (result == ZE_RESULT_SUCCESS) {
    *out_kernel = (ze_kernel_handle_t)created;
  } else {
    object_destroy(&created->base);
  }
  return result;
}

static ze_result_t kernel_destroy(ze_kernel_handle_t handle) {
  LOCKED;
  object_destroy(object_check(handle, OBJECT_KERNEL));
  opencl_release_kernel((kernel *)handle);
  return ZE_RESULT_SUCCESS;
}

static ze_result_t set_group_size(ze_kernel_handle_t handle, uint32_t x, uint32_t y, uint32_t z) {
  LOCKED;
  kernel *of = object_check(handle, OBJECT_KERNEL);
  const uint64_t total = (uint64_t)x * y * z;
  if (total == 0 || total > of->device->group_size) {
    return ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION;
  }
  memcpy(of->group, (const size_t[]){x, y, z}, sizeof of->group);
  if (total > control.counted.largest_group) {
    control.counted.largest_group = total;
  }
  return ZE_RESULT_SUCCESS;
}

static ze_result_t set_argument(ze_kernel_handle_t handle, uint32_t index, size_t size,
                                const void *value) {
  LOCKED;
  kernel *of = object_check(handle, OBJECT_KERNEL);
  if (index >= of->argument_count) {
    return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX;
  }
  argument *set = &of->arguments[index];
  const bool is_pointer = set->kind == READS || set->kind == WRITES;
  if (size == 0 || size > (set->kind == LOCAL ? LOCAL_MEMORY : MAX_ARGUMENT_SIZE) ||
      (is_pointer && size != sizeof(void *))) {
    return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
  }
  set->size = size;
  memset(set->value, 0, sizeof set->value);
  if (value && set->kind != LOCAL) {
    memcpy(set->value, value, size);
  }
  return ZE_RESULT_SUCCESS;
}

TABLE(Module, module, .pfnCreate = create, .pfnDestroy = destroy,
      .pfnGetNativeBinary = native_binary)
TABLE(ModuleBuildLog, module_build_log, .pfnDestroy = log_destroy, .pfnGetString = log_text)
TABLE(Kernel, kernel, .pfnCreate = kernel_create, .pfnDestroy = kernel_destroy,
      .pfnSetGroupSize = set_group_size, .pfnSetArgumentValue = set_argument)
