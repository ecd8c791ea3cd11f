// Queues uploads, downloads, strided copies, and the packing and unpacking of images.
#include "copy.h"

#include "memory.h"
#include "stream.h"

// An upload is staged in parts of at most this size, which the pool can reuse for any other.
#define STAGING_BYTES ((uint64_t)8 << 20)

static tn_status copy_bytes(const tn_backend_call *call, void *target, const void *source,
                            uint64_t bytes) {
  lz_device *device = call->backend_state;
  ze_command_list_handle_t list = NULL;
  if (bytes == 0) {
    return TN_OK;
  }
  TN_TRY(lz_stream_next(call->stream, &list));
  return LZ_CALL(device, zeCommandListAppendMemoryCopy, list, target, source, bytes, NULL, 0, NULL);
}

tn_status lz_upload(const tn_backend_call *call, void *handle, uint64_t offset, const void *source,
                    uint64_t bytes) {
  for (uint64_t done = 0; done < bytes; done += STAGING_BYTES) {
    const uint64_t part = bytes - done < STAGING_BYTES ? bytes - done : STAGING_BYTES;
    void *staged = NULL;
    TN_TRY(lz_stream_stage(call->stream, part, &staged));
    memcpy(staged, (const char *)source + done, part);
    TN_TRY(copy_bytes(call, lz_address(handle, offset + done), staged, part));
  }
  return TN_OK;
}

tn_status lz_download(const tn_backend_call *call, void *target, void *handle, uint64_t offset,
                      uint64_t bytes) {
  return copy_bytes(call, target, lz_address(handle, offset), bytes);
}

static tn_status copy_plain(const tn_backend_call *call, const tn_view *target,
                            const tn_view *source) {
  if (target->flags & source->flags & TN_VIEW_DENSE) {
    return copy_bytes(call, lz_address(target->handle, target->offset),
                      lz_address(source->handle, source->offset), tn_view_bytes(target));
  }
  return gpu_copy(call, target, source);
}

// The driver's own copies know each image's tiling, and need no image to be writable by kernels.
static tn_status copy_image(const tn_backend_call *call, const tn_view *image, const tn_view *dense,
                            bool unpack) {
  lz_device *device = call->backend_state;
  ze_image_handle_t handle = ((const lz_memory *)image->handle)->handle;
  void *address = lz_address(dense->handle, dense->offset);
  const ze_image_region_t region = {
      .width = (uint32_t)image->shape[1], .height = (uint32_t)image->shape[0], .depth = 1};
  ze_command_list_handle_t list = NULL;
  TN_TRY(lz_stream_next(call->stream, &list));
  return unpack ? LZ_CALL(device, zeCommandListAppendImageCopyToMemory, list, address, handle,
                          &region, NULL, 0, NULL)
                : LZ_CALL(device, zeCommandListAppendImageCopyFromMemory, list, handle, address,
                          &region, NULL, 0, NULL);
}

static bool is_packed(const tn_view *view) {
  return view->flags & TN_VIEW_PACKED;
}

static bool is_dense(const tn_view *view) {
  return (view->flags & TN_VIEW_DENSE) && !is_packed(view);
}

tn_status lz_copy(const tn_backend_call *call, const tn_view *target, const tn_view *source) {
  if (target->count == 0) {
    return TN_OK;
  }
  if (!is_packed(target) && !is_packed(source)) {
    return copy_plain(call, target, source);
  }
  if (is_dense(target)) {
    return copy_image(call, source, target, true);
  }
  return is_dense(source) ? copy_image(call, target, source, false)
                          : tn_decline(call, "an image is copied to or from dense memory only");
}
