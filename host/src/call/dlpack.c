// DLPack in both its forms, over import and export.
#include "call/context.h"
#include "tensor/foreign.h"

#include <dlpack_versioned.h>
#include <tenon/interop.h>
#include <tenon/tensor.h>

enum { SUPPORTED_MAJOR = 1, PADDED_SUB_BYTE_FLAG = 1 << 2 };

// Memory that a GPU's driver has pinned, or migrates on demand, is the host's to use as well.
static bool is_host_memory(DLDeviceType type) {
  return type == kDLCPU || type == kDLCUDAHost || type == kDLROCMHost || type == kDLCUDAManaged;
}

static tn_status check_dlpack(const DLTensor *source) {
  if (!is_host_memory(source->device.device_type)) {
    return fail(TN_UNSUPPORTED,
                "a DLPack tensor must be in host memory, not on a device of type %d; import a "
                "device's memory through its backend",
                (int)source->device.device_type);
  }
  if (source->dtype.bits * source->dtype.lanes % 8 != 0) {
    return fail(TN_UNSUPPORTED, "a DLPack tensor's elements must be whole bytes");
  }
  return source->ndim < 0 ? invalid("a DLPack tensor has a negative rank") : TN_OK;
}

// DLPack does not say how large the memory is, so it is taken to be what the tensor reaches.
static tn_status import(tn_context *context, const DLTensor *source, uint32_t flags,
                        void (*release)(void *), void *managed, tn_tensor **out_tensor) {
  TN_TRY(check_dlpack(source));
  const tn_dtype dtype = TN_DTYPE((uint32_t)source->dtype.code, (uint32_t)source->dtype.bits,
                                  (uint32_t)source->dtype.lanes);
  struct layout layout;
  int64_t dims[2 * TN_MAX_RANK];
  TN_TRY(layout_init(&layout, dims, dtype, (uint32_t)source->ndim, source->shape, source->strides));
  const tn_memory memory = {
      .size = sizeof memory,
      .kind = "host",
      .handle = source->data ? (char *)source->data + source->byte_offset + layout.low : NULL,
      .bytes = (uint64_t)(layout.high - layout.low),
      .offset = (uint64_t)-layout.low};
  const tn_import request = {.size = sizeof request,
                             .flags = flags,
                             .memory = &memory,
                             .dtype = dtype,
                             .rank = layout.view.rank,
                             .shape = layout.view.shape,
                             .strides = layout.view.strides,
                             .release = release,
                             .release_data = managed};
  return tn_tensor_import(context, &request, out_tensor);
}

static void delete_plain(void *data) {
  struct DLManagedTensor *managed = data;
  if (managed->deleter) {
    managed->deleter(managed);
  }
}

static void delete_versioned(void *data) {
  struct DLManagedTensorVersioned *managed = data;
  if (managed->deleter) {
    managed->deleter(managed);
  }
}

tn_status tn_tensor_from_dlpack(tn_context *context, struct DLManagedTensor *source,
                                tn_tensor **out_tensor) {
  REQUIRE(context && source && out_tensor);
  return import(context, &source->dl_tensor, 0, delete_plain, source, out_tensor);
}

tn_status tn_tensor_from_dlpack_versioned(tn_context *context,
                                          struct DLManagedTensorVersioned *source,
                                          tn_tensor **out_tensor) {
  REQUIRE(context && source && out_tensor);
  if (source->version.major != SUPPORTED_MAJOR || (source->flags & PADDED_SUB_BYTE_FLAG)) {
    return fail(TN_UNSUPPORTED, "a DLPack tensor must be of version %d and unpadded; this is %u.%u",
                SUPPORTED_MAJOR, source->version.major, source->version.minor);
  }
  const uint32_t flags = source->flags & DLPACK_FLAG_BITMASK_READ_ONLY ? TN_IMPORT_READ_ONLY : 0;
  return import(context, &source->dl_tensor, flags, delete_versioned, source, out_tensor);
}

static const DLDevice host_device = {kDLCPU, 0};

struct dlpack_export {
  union {
    struct DLManagedTensor plain;
    struct DLManagedTensorVersioned versioned;
  };
  tn_runtime *runtime; // the export keeps it alive
  tn_export *exported;
};

static void free_holder(struct dlpack_export *holder) {
  tn_export *exported = holder->exported;
  DELETE(holder->runtime, holder);
  (void)tn_export_release(exported, NULL);
}

static void release_plain(struct DLManagedTensor *managed) {
  free_holder(managed->manager_ctx);
}

static void release_versioned(struct DLManagedTensorVersioned *managed) {
  free_holder(managed->manager_ctx);
}

static bool is_read_only(const tn_tensor *tensor) {
  return tag_of(tensor) & (TAG_FROZEN | TAG_READ_ONLY);
}

// Takes over the export, even if it fails.
static tn_status hold(tn_runtime *runtime, tn_export *exported, struct dlpack_export **out_holder) {
  struct dlpack_export *holder = NEW(runtime, struct dlpack_export);
  if (!holder) {
    (void)tn_export_release(exported, NULL);
    return out_of_memory();
  }
  holder->runtime = runtime;
  holder->exported = exported;
  *out_holder = holder;
  return TN_OK;
}

// A device's handle may be no address, so its offset stays apart.
static DLTensor describe(const tn_export *exported, DLDevice device) {
  const tn_view *view = exported->view;
  DLTensor result = {.device = device,
                     .ndim = (int)view->rank,
                     .dtype = {(uint8_t)TN_DTYPE_CODE(view->dtype),
                               (uint8_t)TN_DTYPE_BITS(view->dtype),
                               (uint16_t)TN_DTYPE_LANES(view->dtype)},
                     .shape = (int64_t *)view->shape,
                     .strides = (int64_t *)view->strides};
  if (view->count == 0) {
    return result;
  }
  if (device.device_type == kDLCPU) {
    result.data = view->data;
  } else {
    result.data = exported->memory->handle;
    result.byte_offset = exported->memory->offset;
  }
  return result;
}

static struct DLManagedTensorVersioned *as_versioned(struct dlpack_export *holder,
                                                     DLDevice device) {
  const bool is_writable = holder->exported->access & TN_ACCESS_WRITE;
  holder->versioned =
      (struct DLManagedTensorVersioned){.version = {SUPPORTED_MAJOR, 0},
                                        .manager_ctx = holder,
                                        .deleter = release_versioned,
                                        .flags = is_writable ? 0 : DLPACK_FLAG_BITMASK_READ_ONLY,
                                        .dl_tensor = describe(holder->exported, device)};
  return &holder->versioned;
}

static tn_status export_on_host(tn_context *context, tn_tensor *tensor,
                                struct dlpack_export **out_holder) {
  const uint32_t access = is_read_only(tensor) ? TN_ACCESS_READ : TN_ACCESS_WRITE;
  tn_export *exported = NULL;
  TN_TRY(tn_tensor_export(context, tensor, NULL, access, &exported));
  return hold(context->runtime, exported, out_holder);
}

tn_status tn_tensor_to_dlpack(tn_context *context, tn_tensor *tensor,
                              struct DLManagedTensor **out_managed) {
  REQUIRE(context && tensor && out_managed);
  if (is_read_only(tensor)) {
    return fail(TN_UNSUPPORTED, "the tensor is read-only, which only versioned DLPack can say");
  }
  struct dlpack_export *holder = NULL;
  TN_TRY(export_on_host(context, tensor, &holder));
  holder->plain =
      (struct DLManagedTensor){describe(holder->exported, host_device), holder, release_plain};
  *out_managed = &holder->plain;
  return TN_OK;
}

tn_status tn_tensor_to_dlpack_versioned(tn_context *context, tn_tensor *tensor,
                                        struct DLManagedTensorVersioned **out_managed) {
  REQUIRE(context && tensor && out_managed);
  struct dlpack_export *holder = NULL;
  TN_TRY(export_on_host(context, tensor, &holder));
  *out_managed = as_versioned(holder, host_device);
  return TN_OK;
}

static DLDevice device_of(const struct space *space) {
  if (!space || space->device->dlpack_type == 0 || !space->device->export_memory) {
    return host_device;
  }
  return (DLDevice){(DLDeviceType)space->device->dlpack_type, (int)space->instance->device};
}

tn_status tn_backend_get_dlpack_device(tn_context *context, const char *backend, int32_t *out_type,
                                       int32_t *out_id) {
  REQUIRE(context && backend && out_type && out_id);
  TN_TRY(context_begin(context));
  struct space *space = NULL;
  const tn_status status = context_space(context, backend, &space);
  if (status == TN_OK) {
    const DLDevice device = device_of(space);
    *out_type = (int32_t)device.device_type;
    *out_id = device.device_id;
  }
  return context_end(context, status);
}

// The tensor itself or a copy on the device, with a reference for the caller.
static tn_status choose_source(struct workspace *workspace, struct space *space, tn_tensor *tensor,
                               uint32_t flags, tn_tensor **out_source) {
  const enum export_route route = export_route_to(space, tensor, !is_read_only(tensor));
  if ((flags & TN_DLPACK_NO_COPY) && route != EXPORT_IN_PLACE && tensor->layout.view.count != 0) {
    return fail(TN_UNSUPPORTED, "the tensor cannot be exported on %s without a copy: %s",
                space->name,
                route == EXPORT_OF_COPY ? "it is an image, or its memory is shared elsewhere"
                                        : "its values are not there");
  }
  if (!(flags & TN_DLPACK_COPY) && route != EXPORT_OF_COPY) {
    *out_source = tensor_retain(tensor);
    return TN_OK;
  }
  struct stream *stream = NULL;
  TN_TRY(workspace_stream(workspace, space, &stream));
  return tensor_new_dense(workspace, stream, tensor, out_source);
}

static tn_status export_on_device(tn_context *context, tn_tensor *tensor, const char *backend,
                                  uint32_t flags, struct DLManagedTensorVersioned **out_managed) {
  struct space *space = NULL;
  TN_TRY(context_space(context, backend, &space));
  const DLDevice device = device_of(space);
  if (device.device_type == kDLCPU) {
    return fail(
        TN_UNSUPPORTED,
        "backend '%s' has no device that DLPack has a type for; export the tensor in host memory",
        backend);
  }
  tn_tensor *source = NULL;
  TN_TRY(choose_source(&context->workspace, space, tensor, flags, &source));
  const uint64_t copied = source == tensor ? 0 : DLPACK_FLAG_BITMASK_IS_COPIED;
  tn_export *exported = NULL;
  tn_status status =
      tensor_export(&context->workspace, space, source, !is_read_only(source), &exported);
  if (status == TN_OK && !(flags & TN_DLPACK_NO_WAIT)) {
    status = export_wait(exported); // DLPack has no place for the export's event
  }
  tensor_release(source);
  if (status != TN_OK) {
    (void)tn_export_release(exported, NULL);
    return status;
  }
  struct dlpack_export *holder = NULL;
  TN_TRY(hold(context->runtime, exported, &holder));
  *out_managed = as_versioned(holder, device);
  holder->versioned.flags |= copied;
  return TN_OK;
}

tn_status tn_tensor_to_dlpack_on_device(tn_context *context, tn_tensor *tensor, const char *backend,
                                        uint32_t flags,
                                        struct DLManagedTensorVersioned **out_managed) {
  REQUIRE(context && tensor && backend && out_managed);
  const uint32_t copying = flags & ~(uint32_t)TN_DLPACK_NO_WAIT;
  REQUIRE(copying == 0 || copying == TN_DLPACK_COPY || copying == TN_DLPACK_NO_COPY);
  TN_TRY(require_tensor_of(context->runtime, tensor));
  TN_TRY(context_begin(context));
  return context_end(context, export_on_device(context, tensor, backend, flags, out_managed));
}
