// Queues uploads, downloads, strided copies, and the packing and unpacking of images.
#include "device.h"

// A source may change as soon as its upload is queued, so it is staged. Past this much in flight,
// as when a model's weights cross, the host waits instead.
#define MOST_STAGED ((uint64_t)32 << 20)

struct ocl_upload {
  struct ocl_upload *next;
  cl_event end;
  uint64_t size; // of its block, in which the bytes follow it
};

void ocl_reap_uploads(ocl_device *device, ocl_stream *stream) {
  while (stream->oldest && ocl_has_ended(device, stream->oldest->end)) {
    struct ocl_upload *ended = stream->oldest;
    stream->oldest = ended->next;
    stream->staged_bytes -= ended->size;
    device->cl.clReleaseEvent(ended->end);
    tn_pool_give(&device->staging, ended, ended->size);
  }
}

static tn_status upload_staged(ocl_device *device, ocl_stream *stream, cl_mem buffer,
                               uint64_t offset, tn_bytes source) {
  const uint64_t size = sizeof(struct ocl_upload) + source.size;
  void *block = NULL;
  TN_TRY(tn_pool_take(&device->staging, size, &block));
  struct ocl_upload *upload = block;
  *upload = (struct ocl_upload){.size = size};
  memcpy(upload + 1, source.data, source.size);
  const tn_status status = OCL_CALL(device, clEnqueueWriteBuffer, stream->queue, buffer, CL_FALSE,
                                    offset, source.size, upload + 1, 0, NULL, &upload->end);
  if (status != TN_OK) {
    tn_pool_give(&device->staging, block, size);
    return status;
  }
  *(stream->oldest ? &stream->newest->next : &stream->oldest) = upload;
  stream->newest = upload;
  stream->staged_bytes += size;
  return TN_OK;
}

tn_status ocl_upload(const tn_backend_call *call, void *handle, uint64_t offset, const void *source,
                     uint64_t bytes) {
  ocl_device *device = call->backend_state;
  ocl_stream *stream = call->stream;
  if (bytes == 0) {
    return TN_OK;
  }
  TN_TRY(gpu_flush(stream));
  device->uploaded_bytes += bytes;
  ocl_reap_uploads(device, stream);
  if (stream->staged_bytes + bytes <= MOST_STAGED) {
    return upload_staged(device, stream, ocl_object(handle), offset, (tn_bytes){source, bytes});
  }
  device->waits++;
  return OCL_CALL(device, clEnqueueWriteBuffer, stream->queue, ocl_object(handle), CL_TRUE, offset,
                  bytes, source, 0, NULL, NULL);
}

static cl_command_queue queue_of(const tn_backend_call *call) {
  return ((const ocl_stream *)call->stream)->queue;
}

tn_status ocl_download(const tn_backend_call *call, void *target, void *handle, uint64_t offset,
                       uint64_t bytes) {
  ocl_device *device = call->backend_state;
  TN_TRY(gpu_flush(call->stream));
  device->downloaded_bytes += bytes;
  return bytes == 0 ? TN_OK
                    : OCL_CALL(device, clEnqueueReadBuffer, queue_of(call), ocl_object(handle),
                               CL_FALSE, offset, bytes, target, 0, NULL, NULL);
}

static tn_status copy_image(const tn_backend_call *call, const tn_view *image, const tn_view *dense,
                            bool unpacks) {
  const ocl_device *device = call->backend_state;
  const size_t origin[3] = {0};
  const size_t region[3] = {(size_t)image->shape[1], (size_t)image->shape[0], 1};
  cl_mem pixels = ocl_object(image->handle);
  cl_mem buffer = ocl_object(dense->handle);
  TN_TRY(gpu_flush(call->stream));
  return unpacks ? OCL_CALL(device, clEnqueueCopyImageToBuffer, queue_of(call), pixels, buffer,
                            origin, region, dense->offset, 0, NULL, NULL)
                 : OCL_CALL(device, clEnqueueCopyBufferToImage, queue_of(call), buffer, pixels,
                            dense->offset, origin, region, 0, NULL, NULL);
}

static bool is_packed(const tn_view *view) {
  return view->flags & TN_VIEW_PACKED;
}

static bool is_dense(const tn_view *view) {
  return (view->flags & TN_VIEW_DENSE) && !is_packed(view);
}

tn_status ocl_copy(const tn_backend_call *call, const tn_view *target, const tn_view *source) {
  const ocl_device *device = call->backend_state;
  if (target->count == 0) {
    return TN_OK;
  }
  if (is_dense(target) && is_dense(source)) {
    TN_TRY(gpu_flush(call->stream));
    return OCL_CALL(device, clEnqueueCopyBuffer, queue_of(call), ocl_object(source->handle),
                    ocl_object(target->handle), source->offset, target->offset,
                    tn_view_bytes(target), 0, NULL, NULL);
  }
  if (!is_packed(target) && !is_packed(source)) {
    return gpu_copy(call, target, source);
  }
  if (is_dense(target)) {
    return copy_image(call, source, target, true);
  }
  return is_dense(source) ? copy_image(call, target, source, false)
                          : tn_decline(call, "an image is copied to or from dense memory only");
}
