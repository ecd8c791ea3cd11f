// Moves a storage's values between memory spaces. Between two devices they go through the host.
#include "tensor/residency.h"

// Owns the streams that are borrowed for one transfer.
#define ANYONE UINT64_MAX

enum transfer_kind { UPLOAD, DOWNLOAD, UNPACK, PACK };

static const tn_tensor *first_tensor(const struct edit *edit) {
  return &block_of(edit->storage)->tensor;
}

// What lies between the rows of imported memory is not ours to write.
static bool home_has_gaps(const struct edit *edit) {
  return edit->residency->imported && !edit->residency->image.format &&
         !is_dense(&first_tensor(edit)->layout.view);
}

// What a home holds, in it or in a copy of it: the imported tensor, or an image's dense array.
static tn_view home_view(const struct edit *edit, int64_t *dims, struct place place) {
  const struct residency *residency = edit->residency;
  assert(place.buffer); // only a home on a device is packed or unpacked
  if (!residency->image.format) {
    tn_view view = first_tensor(edit)->layout.view;
    view.handle = place.buffer->handle;
    view.offset = place.offset + (uint64_t)first_tensor(edit)->offset;
    view.tensor = NULL;
    return view;
  }
  const int64_t shape[] = {(int64_t)residency->image.height, (int64_t)residency->image.width,
                           residency->channels};
  const tn_dtype dtype = first_tensor(edit)->layout.view.dtype;
  struct layout layout;
  layout_init_dense(&layout, dims, &(tn_view){.dtype = dtype, .rank = 3, .shape = shape});
  layout.view.handle = place.buffer->handle;
  layout.view.offset = place.offset;
  layout.view.flags |= place.buffer == residency->home.buffer ? TN_VIEW_PACKED : 0;
  return layout.view;
}

static tn_status call_device(struct edit *edit, enum transfer_kind kind, struct place place,
                             struct stream *stream) {
  const tn_device_def *device = stream->space->device;
  const struct storage *storage = edit->storage;
  const tn_backend_call call = instance_call(stream->space->instance, stream->handle);
  if (storage->bytes == 0) {
    return TN_OK;
  }
  if (kind == UPLOAD) {
    return device->upload(&call, place.buffer->handle, place.offset, storage->host, storage->bytes);
  }
  if (kind == DOWNLOAD) {
    return device->download(&call, edit->download_target ? edit->download_target : storage->host,
                            place.buffer->handle, place.offset, storage->bytes);
  }
  int64_t dims[6];
  const tn_view dense = home_view(edit, dims, place);
  const tn_view image = home_view(edit, dims, edit->residency->home);
  return kind == PACK ? device->copy(&call, &image, &dense) : device->copy(&call, &dense, &image);
}

static tn_status queue(struct edit *edit, enum transfer_kind kind, struct place place,
                       struct stream *stream, struct timer *out_timer, struct fence **out_fence) {
  static const char *const names[] = {"copying a tensor to its memory",
                                      "copying a tensor from its memory", "unpacking an image",
                                      "packing an image"};
  const bool writes = kind == UPLOAD || kind == UNPACK;
  struct buffer *image = kind >= UNPACK ? edit->residency->home.buffer : NULL;
  struct buffer *source = writes ? image : place.buffer;
  TN_TRY(buffer_order(place.buffer, stream, writes));
  if (image) {
    TN_TRY(buffer_order(image, stream, !writes));
  }
  if (source) {
    TN_TRY(buffer_status(source));
  }
  *out_timer = timer_start(stream->space->runtime, stream);
  TN_TRY(stream_begin(stream));
  instance_enter(stream->space->instance);
  const tn_status status = call_device(edit, kind, place, stream);
  instance_leave(stream->space->instance);
  *out_fence = fence_retain(stream->open);
  stream_end(stream);
  timer_mark_end(out_timer);
  buffer_mark(place.buffer, *out_fence, writes);
  if (image) {
    buffer_mark(image, *out_fence, !writes);
  }
  return space_status(stream->space, status, names[kind]);
}

static void count_transfer(struct edit *edit, struct space *space, bool up) {
  tn_runtime *runtime = space->runtime;
  const uint64_t bytes = edit->storage->bytes;
  struct traffic *to = up ? &space->traffic : &runtime->tracker->traffic;
  struct traffic *from = up ? &runtime->tracker->traffic : &space->traffic;
  atomic_fetch_add(&to->transfers_in, 1);
  atomic_fetch_add(&to->bytes_in, bytes);
  atomic_fetch_add(&from->transfers_out, 1);
  atomic_fetch_add(&from->bytes_out, bytes);
  edit_note(edit, TN_TRACKER_EVENT_TRANSFER, space_name(up ? space : NULL),
            space_name(up ? NULL : space));
}

// The owner of shared memory orders its own work on it against the context's stream, by binding
// that or by waiting for the context. So a transfer to or from such memory goes there too.
static tn_status find_own_stream(const struct edit *edit, struct space *space,
                                 struct stream **inout_stream) {
  if (*inout_stream && (*inout_stream)->space == space) {
    return TN_OK;
  }
  *inout_stream = NULL;
  const bool is_shared = space_of(edit->residency->home) == space;
  if (!is_shared || !edit->workspace || atomic_load(&space->instance->retired)) {
    return TN_OK;
  }
  return workspace_stream(edit->workspace, space, inout_stream);
}

// Work on shared memory that no context would wait for has ended when this returns, and so has a
// download, unless it is given a stream. The rest is queued.
static tn_status move(struct edit *edit, enum transfer_kind kind, struct place place,
                      struct stream *own) {
  static const uint32_t works[] = {TN_WORK_UPLOAD, TN_WORK_DOWNLOAD, TN_WORK_COPY, TN_WORK_COPY};
  struct space *space = place.buffer->space;
  assert(space);
  const bool is_early = kind == DOWNLOAD && own;
  TN_TRY(find_own_stream(edit, space, &own));
  struct stream *stream = own;
  if (!stream) {
    TN_TRY(stream_take(space, ANYONE, NULL, &stream));
  }
  struct fence *fence = NULL;
  struct timer timer = {0};
  tn_status status = queue(edit, kind, place, stream, &timer, &fence);
  const bool is_unwatched = !own && space_of(edit->residency->home) == space;
  if (is_early && status == TN_OK) {
    edit->residency->arriving = fence_retain(fence);
  } else if (fence && (kind == DOWNLOAD || is_unwatched)) {
    fence_block(fence);
    if (status == TN_OK) {
      status = fence_status(fence);
    }
  }
  fence_release(fence);
  struct work work = copying_work(edit->workspace, works[kind], space->name, edit->storage->bytes);
  timer_record(&timer, status == TN_OK ? &work : NULL);
  if (!own) {
    stream_give(stream);
  }
  if (status == TN_OK && kind <= DOWNLOAD) {
    count_transfer(edit, space, kind == UPLOAD);
  }
  return status;
}

tn_status ensure_host_memory(struct edit *edit) {
  struct storage *storage = edit->storage;
  struct tracker *tracker = runtime_of(storage)->tracker;
  if (storage->host) {
    return TN_OK;
  }
  lock(&tracker->shared_lock);
  struct storage *memory = pool_memory(&tracker->shared, storage->bytes);
  if (memory) {
    pool_charge(block_of(memory), storage->bytes);
    storage->host = memory->host;
  }
  unlock(&tracker->shared_lock);
  edit->residency->host_memory = memory;
  return memory ? TN_OK : TN_OUT_OF_MEMORY;
}

// Gives a home a copy on its own device: unpacked, or else uploaded.
static tn_status stage(struct edit *edit, enum transfer_kind kind, struct stream *stream) {
  struct place dense = {0};
  TN_TRY(buffer_allocate(edit->residency->home.buffer->space, edit->storage->bytes, BUFFER_TENSOR,
                         &dense.buffer));
  const tn_status status = move(edit, kind, dense, stream);
  if (status == TN_OK) {
    copy_add(edit, dense);
  }
  buffer_release(dense.buffer);
  return status;
}

static tn_status download_around_gaps(struct edit *edit) {
  const tn_platform *platform = &runtime_of(edit->storage)->platform;
  const tn_tensor *imported = first_tensor(edit);
  edit->download_target = memory_aligned(platform, edit->storage->bytes);
  if (!edit->download_target) {
    return out_of_memory();
  }
  const tn_status status = move(edit, DOWNLOAD, edit->residency->copies[0], NULL);
  if (status == TN_OK) {
    tn_view landed = imported->layout.view;
    landed.data = edit->download_target + imported->offset;
    strided_copy(&imported->layout.view, &landed);
  }
  memory_free(platform, edit->download_target);
  edit->download_target = NULL;
  return status;
}

tn_status begin_fetch_to_host(struct edit *edit) {
  const struct residency *residency = edit->residency;
  struct stream *stream = NULL;
  if (!(load_relaxed(&edit->storage->tag) & TAG_STALE) || residency->arriving ||
      residency->copy_count == 0 || home_has_gaps(edit) ||
      atomic_load(&space_of(residency->copies[0])->instance->retired)) {
    return TN_OK;
  }
  TN_TRY(ensure_host_memory(edit));
  TN_TRY(workspace_stream(edit->workspace, space_of(residency->copies[0]), &stream));
  return move(edit, DOWNLOAD, residency->copies[0], stream);
}

// If it failed, perhaps for other work on its stream, a download by itself will tell.
static void await_arrival(struct edit *edit) {
  struct fence *fence = edit->residency->arriving;
  edit->residency->arriving = NULL;
  fence_block(fence);
  if (fence->status == TN_OK) {
    storage_set_tag(edit->storage, TAG_STALE, false);
  }
  fence_release(fence);
}

tn_status fetch_to_host(struct edit *edit) {
  struct residency *residency = edit->residency;
  if (residency->arriving) {
    await_arrival(edit);
  }
  if (!(load_relaxed(&edit->storage->tag) & TAG_STALE)) {
    return TN_OK;
  }
  TN_TRY(ensure_host_memory(edit));
  if (residency->copy_count == 0) {
    TN_TRY(stage(edit, UNPACK, NULL));
  }
  if (home_has_gaps(edit) && !residency->home.buffer) {
    TN_TRY(download_around_gaps(edit));
  } else {
    TN_TRY(move(edit, DOWNLOAD, residency->copies[0], NULL));
  }
  storage_set_tag(edit->storage, TAG_STALE, false);
  return TN_OK;
}

tn_status fetch_to_device(struct edit *edit, struct place target, struct stream *stream) {
  const struct residency *residency = edit->residency;
  if (residency->image.format && space_of(residency->home) == space_of(target)) {
    TN_TRY(move(edit, UNPACK, target, stream));
  } else {
    TN_TRY(fetch_to_host(edit));
    TN_TRY(move(edit, UPLOAD, target, stream));
  }
  copy_add(edit, target);
  return TN_OK;
}

static tn_status upload_around_gaps(struct edit *edit, struct stream *stream) {
  struct residency *residency = edit->residency;
  struct space *space = space_of(residency->home);
  TN_TRY(fetch_to_host(edit));
  TN_TRY(stage(edit, UPLOAD, stream));
  const tn_status status = move(edit, PACK, *copy_in(residency, space), stream);
  copy_drop(edit, copy_in(residency, space));
  if (status == TN_OK) {
    copy_add(edit, residency->home);
  }
  return status;
}

tn_status write_home(struct edit *edit, struct stream *stream) {
  struct residency *residency = edit->residency;
  struct space *space = space_of(residency->home);
  if (!space) {
    return residency->is_home_later ? TN_OK : fetch_to_host(edit);
  }
  if (residency->image.format) {
    if (!copy_in(residency, space)) {
      TN_TRY(fetch_to_host(edit));
      TN_TRY(stage(edit, UPLOAD, stream));
    }
    return move(edit, PACK, *copy_in(residency, space), stream);
  }
  if (copy_in(residency, space)) {
    return TN_OK;
  }
  // A device that cannot copy with strides gets the gaps back as they were when the call began.
  const tn_status status =
      home_has_gaps(edit) && space->device->copy ? upload_around_gaps(edit, stream) : TN_DECLINED;
  return status == TN_DECLINED ? fetch_to_device(edit, residency->home, stream) : status;
}
