// OpenCL, as the kernel library uses it: builds programs, and launches their kernels.
#include "device.h"

enum { MAX_DEVICES = 64 };

static tn_bytes identify(gpu_device *gpu) {
  const ocl_device *device = (ocl_device *)gpu;
  return (tn_bytes){device->identity, strlen(device->identity)};
}

static void quote_log(const ocl_device *device, const char *name, cl_program program) {
  const ocl_api *cl = &device->cl;
  size_t size = 0;
  (void)cl->clGetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
  char *text = tn_calloc(device->host, size + 1, 1);
  if (text && cl->clGetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, size, text,
                                        NULL) == CL_SUCCESS) {
    tn_set_message(device->host, "the driver cannot build the module %s: %s", name, text);
  }
  tn_free(device->host, text);
}

// Sub-groups came with OpenCL C 2.0. A binary needs no language.
static cl_int build(const ocl_device *device, cl_program program, bool uses_sub_groups) {
  char options[128];
  (void)snprintf(options, sizeof options, "-cl-std=CL%d.%d %s",
                 uses_sub_groups ? device->major_version : 1, uses_sub_groups ? 0 : 2,
                 device->options);
  return device->cl.clBuildProgram(program, 1, &device->id, options, NULL, NULL);
}

static tn_status compile(gpu_device *gpu, const gpu_module *module, void **out_program) {
  const ocl_device *device = (ocl_device *)gpu;
  const char *text = (const char *)module->code;
  cl_int result = CL_SUCCESS;
  cl_program program =
      device->cl.clCreateProgramWithSource(device->context, 1, &text, NULL, &result);
  TN_TRY(ocl_check(device->host, "clCreateProgramWithSource", result));
  result = build(device, program, module->uses_sub_groups);
  const tn_status status = ocl_check(device->host, "clBuildProgram", result);
  if (result == CL_BUILD_PROGRAM_FAILURE) {
    quote_log(device, module->name, program);
  }
  if (status != TN_OK) {
    device->cl.clReleaseProgram(program);
    return status;
  }
  *out_program = program;
  return TN_OK;
}

// A program has a slot for each device of its context, which may be the application's.
static void *save(gpu_device *gpu, void *program, size_t *out_size) {
  const ocl_device *device = (ocl_device *)gpu;
  cl_device_id ids[MAX_DEVICES] = {0};
  size_t sizes[MAX_DEVICES] = {0};
  unsigned char *binaries[MAX_DEVICES] = {0};
  size_t bytes = 0;
  if (device->cl.clGetProgramInfo(program, CL_PROGRAM_DEVICES, sizeof ids, ids, &bytes) !=
          CL_SUCCESS ||
      OCL_INFO(device, clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES, sizes) != TN_OK) {
    return NULL;
  }
  size_t slot = 0;
  while (slot + 1 < MAX_DEVICES && ids[slot] != device->id) {
    slot++;
  }
  *out_size = sizes[slot];
  binaries[slot] = *out_size ? gpu->host->allocate(gpu->host, *out_size) : NULL;
  if (binaries[slot] && device->cl.clGetProgramInfo(program, CL_PROGRAM_BINARIES, bytes, binaries,
                                                    NULL) != CL_SUCCESS) {
    tn_free(gpu->host, binaries[slot]);
    return NULL;
  }
  return binaries[slot];
}

static void *load(gpu_device *gpu, tn_bytes binary) {
  const ocl_device *device = (ocl_device *)gpu;
  const unsigned char *bytes = binary.data;
  const size_t size = binary.size;
  cl_program program = device->cl.clCreateProgramWithBinary(device->context, 1, &device->id, &size,
                                                            &bytes, NULL, NULL);
  if (program && build(device, program, false) != CL_SUCCESS) {
    device->cl.clReleaseProgram(program);
    return NULL;
  }
  return program;
}

static void free_program(gpu_device *gpu, void *program) {
  ((ocl_device *)gpu)->cl.clReleaseProgram(program);
}

static tn_status create_kernel(gpu_device *gpu, void *program, const char *name, void **out_kernel,
                               uint32_t *out_group_size) {
  const ocl_device *device = (ocl_device *)gpu;
  cl_int result = CL_SUCCESS;
  size_t most = device->group_size;
  cl_ulong local_bytes = 0;
  *out_kernel = device->cl.clCreateKernel(program, name, &result);
  TN_TRY(ocl_check(device->host, "clCreateKernel", result));
  (void)device->cl.clGetKernelWorkGroupInfo(*out_kernel, device->id, CL_KERNEL_WORK_GROUP_SIZE,
                                            sizeof most, &most, NULL);
  (void)device->cl.clGetKernelWorkGroupInfo(*out_kernel, device->id, CL_KERNEL_LOCAL_MEM_SIZE,
                                            sizeof local_bytes, &local_bytes, NULL);
  *out_group_size =
      local_bytes > device->local_bytes ? 0 : (uint32_t)tn_min((int64_t)most, device->group_size);
  return TN_OK;
}

static void free_kernel(gpu_device *gpu, void *kernel) {
  ((ocl_device *)gpu)->cl.clReleaseKernel(kernel);
}

static void *object_of(void *handle) {
  return ocl_object(handle);
}

tn_status ocl_set_arguments(const ocl_device *device, cl_kernel kernel, const gpu_launch *launch) {
  cl_uint index = 0;
  TN_TRY(OCL_CALL(device, clSetKernelArg, kernel, index++, launch->params_size, launch->params));
  for (uint32_t i = 0; i < launch->pointer_count; i++) {
    const gpu_address *place = &launch->pointers[i];
    cl_mem buffer = place->handle;
    TN_TRY(OCL_CALL(device, clSetKernelArg, kernel, index++, sizeof(cl_mem), &buffer));
    TN_TRY(OCL_CALL(device, clSetKernelArg, kernel, index++, sizeof place->offset, &place->offset));
  }
  if (launch->serial) {
    TN_TRY(OCL_CALL(device, clSetKernelArg, kernel, index, sizeof *launch->serial, launch->serial));
  }
  return TN_OK;
}

static tn_status launch_kernel(gpu_device *gpu, void *stream, void *kernel,
                               const gpu_launch *launch) {
  ocl_device *device = (ocl_device *)gpu;
  TN_TRY(ocl_set_arguments(device, kernel, launch));
  const size_t group_size = launch->group_size;
  const size_t items = group_size * launch->groups;
  device->launches++;
  return OCL_CALL(device, clEnqueueNDRangeKernel, ((ocl_stream *)stream)->queue, kernel, 1, NULL,
                  &items, &group_size, 0, NULL, NULL);
}

// The stream reads the buffer into the word before its next event.
typedef struct flare {
  ocl_memory memory;
  uint64_t word;
} flare;

static tn_status create_flare(gpu_device *gpu, gpu_flare *out_flare) {
  const ocl_device *device = (ocl_device *)gpu;
  cl_int result = CL_SUCCESS;
  flare *own = tn_calloc(gpu->host, 1, sizeof *own);
  if (!own) {
    return tn_out_of_memory(gpu);
  }
  own->memory.object = device->cl.clCreateBuffer(device->context, CL_MEM_COPY_HOST_PTR,
                                                 sizeof own->word, &own->word, &result);
  if (result != CL_SUCCESS) {
    tn_free(gpu->host, own);
    return ocl_check(gpu->host, "clCreateBuffer", result);
  }
  *out_flare = (gpu_flare){own, &own->word};
  return TN_OK;
}

static void free_flare(gpu_device *gpu, gpu_flare spent) {
  ((ocl_device *)gpu)->cl.clReleaseMemObject(ocl_object(spent.handle));
  tn_free(gpu->host, spent.handle);
}

const gpu_driver ocl_driver = {.identify = identify,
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
