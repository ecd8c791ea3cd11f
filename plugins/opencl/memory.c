// Allocates, imports and exports a device's memory.
#include "device.h"

#include <inttypes.h>

// clang-format off
#define IMAGE(name, type, count) \
  {.size = sizeof(tn_format), .kind = TN_CL_IMAGE, .format = (name), .dtype = (type), .channels = (count)}

const tn_format ocl_formats[] = {
    {.size = sizeof(tn_format), .kind = TN_CL_BUFFER},
    IMAGE("r8", TN_UINT8, 1),     IMAGE("rgba8", TN_UINT8, 4),
    IMAGE("r16f", TN_FLOAT16, 1), IMAGE("rgba16f", TN_FLOAT16, 4),
    IMAGE("r32f", TN_FLOAT32, 1), IMAGE("rgba32f", TN_FLOAT32, 4),
};
// clang-format on

// Drivers allocate at a buffer's first use, which is too late to make room. So we keep count.
static tn_status create_buffer(void *data, uint64_t bytes, void **out_block) {
  ocl_device *device = data;
  cl_int result = CL_MEM_OBJECT_ALLOCATION_FAILURE;
  if (atomic_fetch_add(&device->created_bytes, bytes) + bytes <= device->capacity) {
    *out_block =
        device->cl.clCreateBuffer(device->context, CL_MEM_READ_WRITE, bytes, NULL, &result);
  }
  if (result != CL_SUCCESS) {
    device->created_bytes -= bytes;
  }
  return ocl_check(device->host, "clCreateBuffer", result);
}

static void release_buffer(void *data, void *block, uint64_t bytes) {
  ocl_device *device = data;
  gpu_forget_memory(&device->gpu, block);
  device->cl.clReleaseMemObject(block);
  device->created_bytes -= bytes;
}

static tn_status allocate_on_host(void *data, uint64_t bytes, void **out_block) {
  const ocl_device *device = data;
  *out_block = device->host->allocate(device->host, bytes);
  return *out_block ? TN_OK : tn_out_of_memory(device);
}

static void free_on_host(void *data, void *block, uint64_t bytes) {
  (void)bytes;
  tn_free(((const ocl_device *)data)->host, block);
}

void ocl_memory_start(ocl_device *device, uint64_t pool_bytes) {
  const tn_pool_source buffers = {create_buffer, release_buffer, device, pool_bytes,
                                  device->max_allocation};
  const tn_pool_source staging = {allocate_on_host, free_on_host, device, pool_bytes / 4, 0};
  tn_pool_init(&device->memory, device->host, &buffers);
  tn_pool_init(&device->staging, device->host, &staging);
}

tn_status ocl_allocate(const tn_backend_call *call, uint64_t bytes, void **out_handle) {
  ocl_device *device = call->backend_state;
  void *block = NULL;
  if (bytes > device->max_allocation) {
    return tn_fail(call, TN_UNSUPPORTED,
                   "a buffer of %" PRIu64 " bytes is over the device's limit of %" PRIu64, bytes,
                   device->max_allocation);
  }
  ocl_memory *memory = tn_calloc(call->host, 1, sizeof *memory);
  if (!memory) {
    return tn_out_of_memory(call);
  }
  const tn_status status = tn_pool_take(&device->memory, bytes ? bytes : 1, &block);
  if (status != TN_OK) {
    tn_free(call->host, memory);
    return status;
  }
  *memory = (ocl_memory){block, TN_CL_BUFFER};
  *out_handle = memory;
  return TN_OK;
}

void ocl_free(const tn_backend_call *call, void *handle, uint64_t bytes) {
  ocl_device *device = call->backend_state;
  tn_pool_give(&device->memory, ocl_object(handle), bytes ? bytes : 1);
  tn_free(call->host, handle);
}

static tn_status check_buffer(const ocl_device *device, const tn_memory *given) {
  size_t size = 0;
  TN_TRY(OCL_INFO(device, clGetMemObjectInfo, given->handle, CL_MEM_SIZE, size));
  return given->bytes <= size
             ? TN_OK
             : tn_invalid(device, "the buffer has %zu bytes, not %" PRIu64, size, given->bytes);
}

static bool stores(cl_channel_type type, tn_dtype dtype) {
  if (dtype == TN_UINT8) {
    return type == CL_UNORM_INT8 || type == CL_UNSIGNED_INT8;
  }
  return type == (dtype == TN_FLOAT16 ? CL_HALF_FLOAT : CL_FLOAT);
}

static tn_status check_image(const ocl_device *device, const tn_memory *given, tn_dtype dtype) {
  size_t width = 0;
  size_t height = 0;
  cl_image_format format = {0};
  if (!device->has_images) {
    return tn_fail(device, TN_UNSUPPORTED, "%s has no images, or " GPU_BACKEND ".images is off",
                   device->name);
  }
  TN_TRY(OCL_INFO(device, clGetImageInfo, given->handle, CL_IMAGE_WIDTH, width));
  TN_TRY(OCL_INFO(device, clGetImageInfo, given->handle, CL_IMAGE_HEIGHT, height));
  TN_TRY(OCL_INFO(device, clGetImageInfo, given->handle, CL_IMAGE_FORMAT, format));
  if (width != given->width || height != given->height) {
    return tn_invalid(device, "the image is %zu by %zu, not %" PRIu64 " by %" PRIu64, width, height,
                      given->width, given->height);
  }
  const cl_channel_order order = strncmp(given->format, "rgba", 4) == 0 ? CL_RGBA : CL_R;
  return format.image_channel_order == order && stores(format.image_channel_data_type, dtype)
             ? TN_OK
             : tn_invalid(device, "the image's format is not %s", given->format);
}

static tn_status check_import(const ocl_device *device, const tn_memory *given, tn_dtype dtype) {
  const bool is_image = strcmp(given->kind, TN_CL_IMAGE) == 0;
  cl_context context = NULL;
  cl_mem_object_type type = 0;
  TN_TRY(OCL_INFO(device, clGetMemObjectInfo, given->handle, CL_MEM_CONTEXT, context));
  TN_TRY(OCL_INFO(device, clGetMemObjectInfo, given->handle, CL_MEM_TYPE, type));
  if (context != device->context) {
    return tn_invalid(device, "the memory is of another context than the backend's");
  }
  if (type != (is_image ? CL_MEM_OBJECT_IMAGE2D : CL_MEM_OBJECT_BUFFER)) {
    return tn_invalid(device, "the memory is no %s", is_image ? "2-D image" : "buffer");
  }
  return is_image ? check_image(device, given, dtype) : check_buffer(device, given);
}

tn_status ocl_import_memory(const tn_backend_call *call, const tn_memory *memory, tn_dtype dtype,
                            void **out_handle) {
  const ocl_device *device = call->backend_state;
  TN_TRY(check_import(device, memory, dtype));
  ocl_memory *imported = tn_calloc(call->host, 1, sizeof *imported);
  if (!imported) {
    return tn_out_of_memory(call);
  }
  *imported = (ocl_memory){memory->handle, memory->format ? TN_CL_IMAGE : TN_CL_BUFFER};
  device->cl.clRetainMemObject(imported->object);
  *out_handle = imported;
  return TN_OK;
}

void ocl_release_import(const tn_backend_call *call, void *handle) {
  gpu_forget_memory(call->backend_state, ocl_object(handle));
  ((const ocl_device *)call->backend_state)->cl.clReleaseMemObject(ocl_object(handle));
  tn_free(call->host, handle);
}

tn_status ocl_export_memory(const tn_backend_call *call, void *handle, tn_memory *memory) {
  const ocl_memory *own = handle;
  (void)call;
  memory->kind = own->kind;
  memory->handle = own->object;
  return TN_OK;
}
