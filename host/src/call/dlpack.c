// DLPack in both its forms, over import and export.
#include "call/context.h"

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

static tn_status export(tn_context *context, tn_tensor *tensor, struct dlpack_export **out_holder,
                        DLTensor *target) {
  struct dlpack_export *holder = NEW(context->runtime, struct dlpack_export);
  if (!holder) {
    return out_of_memory();
  }
  holder->runtime = context->runtime;
  const uint32_t access = is_read_only(tensor) ? TN_ACCESS_READ : TN_ACCESS_WRITE;
  const tn_status status = tn_tensor_export(context, tensor, NULL, access, &holder->exported);
  if (status != TN_OK) {
    DELETE(context->runtime, holder);
    return status;
  }
  const tn_view *view = holder->exported->view;
  *target =
      (DLTensor){.data = view->count != 0 ? view->data : NULL,
                 .device = {kDLCPU, 0},
                 .ndim = (int)view->rank,
                 .dtype = {(uint8_t)TN_DTYPE_CODE(view->dtype), (uint8_t)TN_DTYPE_BITS(view->dtype),
                           (uint16_t)TN_DTYPE_LANES(view->dtype)},
                 .shape = (int64_t *)view->shape,
                 .strides = (int64_t *)view->strides};
  *out_holder = holder;
  return TN_OK;
}

tn_status tn_tensor_to_dlpack(tn_context *context, tn_tensor *tensor,
                              struct DLManagedTensor **out_managed) {
  REQUIRE(context && tensor && out_managed);
  if (is_read_only(tensor)) {
    return fail(TN_UNSUPPORTED, "the tensor is read-only, which only versioned DLPack can say");
  }
  struct dlpack_export *holder = NULL;
  DLTensor described;
  TN_TRY(export(context, tensor, &holder, &described));
  holder->plain = (struct DLManagedTensor){described, holder, release_plain};
  *out_managed = &holder->plain;
  return TN_OK;
}

tn_status tn_tensor_to_dlpack_versioned(tn_context *context, tn_tensor *tensor,
                                        struct DLManagedTensorVersioned **out_managed) {
  REQUIRE(context && tensor && out_managed);
  struct dlpack_export *holder = NULL;
  DLTensor described;
  TN_TRY(export(context, tensor, &holder, &described));
  holder->versioned = (struct DLManagedTensorVersioned){
      .version = {SUPPORTED_MAJOR, 0},
      .manager_ctx = holder,
      .deleter = release_versioned,
      .flags = is_read_only(tensor) ? DLPACK_FLAG_BITMASK_READ_ONLY : 0,
      .dl_tensor = described};
  *out_managed = &holder->versioned;
  return TN_OK;
}
