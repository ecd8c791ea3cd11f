// Brings a tensor's values to where they are needed, and records what was done to them.
#include "tensor/lease.h"

#include "tensor/attachment.h"

tn_status require_writable(const tn_tensor *tensor) {
  const uint64_t tag = tag_of(tensor);
  if (tag & (TAG_FROZEN | TAG_READ_ONLY)) {
    return invalid("the tensor cannot be written: it is %s",
                   tag & TAG_FROZEN ? "frozen" : "read-only");
  }
  return TN_OK;
}

static bool needs_values(const struct lease *lease) {
  const tn_tensor *tensor = lease->view.tensor;
  return lease->access != ACCESS_OVERWRITE || !is_dense(&lease->view) ||
         dense_bytes(&lease->view) != tensor->storage->bytes;
}

// Notes that a copy of memory which its owner may refill is in use, until the call ends.
static tn_status visit(struct edit *edit, struct lease *lease, struct workspace *workspace) {
  if (!may_be_refilled(edit->residency)) {
    return TN_OK;
  }
  if (workspace) {
    if (!vector_push(&workspace->runtime->platform, &workspace->visited, edit->storage)) {
      return out_of_memory();
    }
    storage_retain(edit->storage);
    workspace->has_call_cleanup = true;
  }
  lease->visiting = !workspace;
  edit->residency->visitors++;
  return TN_OK;
}

tn_status storage_visit(struct storage *storage, struct workspace *workspace) {
  struct edit edit;
  edit_begin(&edit, storage);
  const tn_status status = visit(&edit, &(struct lease){0}, workspace);
  edit_end(&edit);
  if (status != TN_OK) {
    attachments_drop(storage);
  }
  return status;
}

// The buffer to use on the device, if the storage has one there.
static struct place existing_place(struct edit *edit, struct space *space) {
  struct residency *residency = edit->residency;
  struct place *copy = copy_in(residency, space);
  // An upload that shared its stream with failed work is simply done again.
  if (copy && copy->buffer != residency->home.buffer &&
      !(load_relaxed(&edit->storage->tag) & TAG_STALE) && buffer_status(copy->buffer) != TN_OK) {
    copy_drop(edit, copy);
    copy = NULL;
  }
  if (copy) {
    return *copy;
  }
  const bool at_home = space_of(residency->home) == space && !residency->image.format;
  return at_home ? residency->home : (struct place){0};
}

static tn_status take_on_device(struct edit *edit, struct lease *lease) {
  struct storage *storage = edit->storage;
  struct space *space = lease->stream->space;
  struct buffer *made = NULL;
  struct place place = existing_place(edit, space);
  if (!place.buffer) {
    edit_end(edit); // making room locks other storages
    const tn_status status = allocate_or_evict(space, storage->bytes, BUFFER_TENSOR, &made);
    edit_begin(edit, storage);
    edit->workspace = lease->workspace;
    TN_TRY(status);
    place = existing_place(edit, space);
    place = place.buffer ? place : (struct place){made, 0};
  }
  buffer_retain(place.buffer);
  buffer_release(made);
  lease->place = place;
  if (needs_values(lease) && !copy_in(edit->residency, space)) {
    TN_TRY(fetch_to_device(edit, place, lease->stream));
  }
  TN_TRY(buffer_order(place.buffer, lease->stream, lease->access != ACCESS_READ));
  lease->view.data = NULL;
  lease->view.handle = place.buffer->handle;
  lease->view.offset = place.offset + (uint64_t)lease->view.tensor->offset;
  return needs_values(lease) ? buffer_status(place.buffer) : TN_OK;
}

static tn_status take_on_host(struct edit *edit, struct lease *lease) {
  if (needs_values(lease)) {
    TN_TRY(fetch_to_host(edit));
  } else {
    TN_TRY(ensure_host_memory(edit));
  }
  lease->view.data = edit->storage->host + lease->view.tensor->offset;
  return TN_OK;
}

static tn_status take(struct lease *lease, struct workspace *workspace) {
  struct storage *storage = lease->view.tensor->storage;
  struct residency *residency = NULL;
  TN_TRY(residency_ensure(storage, &residency));
  struct edit edit;
  edit_begin(&edit, storage);
  edit.workspace = workspace;
  tn_status status = pending_wait(&edit);
  if (status == TN_OK) {
    status = visit(&edit, lease, workspace);
  }
  if (status == TN_OK) {
    status = lease->stream ? take_on_device(&edit, lease) : take_on_host(&edit, lease);
  }
  edit_end(&edit);
  return status;
}

tn_status lease_take(struct lease *lease, struct workspace *workspace, struct stream *stream,
                     tn_tensor *tensor, enum access access) {
  *lease = (struct lease){
      .view = tensor->layout.view, .workspace = workspace, .stream = stream, .access = access};
  tn_status status = access == ACCESS_READ ? TN_OK : require_writable(tensor);
  if (status == TN_OK && (stream || (tag_of(tensor) & TAG_NOT_READY_ON_HOST))) {
    status = take(lease, workspace);
  }
  if (status != TN_OK) {
    (void)lease_end(lease, NULL);
  }
  return status;
}

void lease_open(struct lease *lease) {
  if (!lease->view.tensor || lease->access == ACCESS_READ) {
    return;
  }
  struct storage *storage = lease->view.tensor->storage;
  const uint64_t tag = load_acquire(&storage->tag);
  lease->opened = true;
  lease->had_host_values = !(tag & TAG_STALE);
  if (tag & TAG_ATTACHED) {
    attachments_drop(storage);
  }
  if (lease->stream || (tag & (TAG_STALE | TAG_COPIED))) {
    struct edit edit;
    edit_begin(&edit, storage);
    copies_keep_only(&edit, lease->place);
    edit_end(&edit);
  }
}

static tn_status end_write(struct lease *lease) {
  tn_tensor *tensor = lease->view.tensor;
  struct storage *storage = tensor->storage;
  tn_status status = TN_OK;
  if (!tensor->uninitialised) {
    hooks_notify(storage, TN_TRACKER_EVENT_WRITE, space_name(space_of(lease->place)), NULL);
  }
  if (tag_of(tensor) & TAG_NOT_READY_ON_HOST) {
    struct edit edit;
    edit_begin(&edit, storage);
    edit.workspace = lease->workspace;
    status = has_home(edit.residency) ? write_home(&edit, lease->stream) : TN_OK;
    edit_end(&edit);
  }
  return status;
}

// Work that failed on a device has not touched the values elsewhere, so those count again.
static tn_status undo_write(struct lease *lease) {
  if (!lease->stream) {
    return end_write(lease);
  }
  struct edit edit;
  edit_begin(&edit, lease->view.tensor->storage);
  if (has_home(edit.residency)) {
    copies_return_home(&edit);
  } else if (lease->had_host_values) {
    copies_keep_only(&edit, (struct place){0});
  }
  edit_end(&edit);
  return TN_OK;
}

tn_status lease_end(struct lease *lease, struct fence *fence) {
  if (!lease->view.tensor) {
    return TN_OK;
  }
  if (fence && lease->place.buffer) {
    buffer_mark(lease->place.buffer, fence, lease->opened);
  }
  tn_status status = TN_OK;
  if (lease->opened) {
    status = lease->failed ? undo_write(lease) : end_write(lease);
  }
  buffer_release(lease->place.buffer);
  if (lease->visiting) {
    storage_end_visit(lease->view.tensor->storage);
  }
  lease->view.tensor = NULL;
  return status;
}

tn_status tensor_host_data(struct workspace *workspace, tn_tensor *tensor, void **out_data) {
  struct lease lease;
  TN_TRY(lease_take(&lease, workspace, NULL, tensor, ACCESS_READ));
  *out_data = lease.view.data;
  return lease_end(&lease, NULL);
}

static tn_status queue_copy(struct lease *to, struct lease *from, struct fence **out_fence) {
  struct stream *stream = to->stream;
  TN_TRY(stream_begin(stream));
  const tn_backend_call call = space_enter(stream->space, stream->handle);
  const tn_status status = stream->space->device->copy(&call, &to->view, &from->view);
  space_leave(stream->space);
  *out_fence = status == TN_DECLINED ? NULL : fence_retain(stream->open);
  stream_end(stream);
  return space_status(stream->space, status, "copying a tensor");
}

static tn_status copy_in_one_space(struct workspace *workspace, struct stream *stream,
                                   tn_tensor *target, tn_tensor *source) {
  struct lease from;
  struct lease to;
  struct fence *fence = NULL;
  TN_TRY(lease_take(&from, workspace, stream, source, ACCESS_READ));
  tn_status status = lease_take(&to, workspace, stream, target, ACCESS_OVERWRITE);
  struct timer timer = timer_start(runtime_of(source->storage), stream);
  if (status == TN_OK && stream) {
    status = queue_copy(&to, &from, &fence);
  }
  if (status == TN_OK) { // only now, since a device may decline
    lease_open(&to);
  }
  if (status == TN_OK && !stream) {
    strided_copy_on_threads(&workspace->runtime->platform, workspace->copy_threads, &to.view,
                            &from.view);
  }
  timer_mark_end(&timer);
  struct work work =
      copying_work(workspace, TN_WORK_COPY, space_name(stream ? stream->space : NULL),
                   dense_bytes(&source->layout.view));
  timer_record(&timer, status == TN_OK ? &work : NULL);
  (void)lease_end(&from, fence);
  const tn_status written = lease_end(&to, fence);
  fence_release(fence);
  return status != TN_OK ? status : written;
}

tn_status tensor_copy(struct workspace *workspace, struct stream *stream, tn_tensor *target,
                      tn_tensor *source) {
  if (target->layout.view.count == 0) {
    return require_writable(target);
  }
  const tn_status status = stream && stream->space->device->copy
                               ? copy_in_one_space(workspace, stream, target, source)
                               : TN_DECLINED;
  if (status != TN_DECLINED) {
    return status;
  }
  if (stream) {
    note_host_detour(stream->space, source);
  }
  return copy_in_one_space(workspace, NULL, target, source);
}

void note_host_detour(struct space *space, const tn_tensor *source) {
  if (!(tag_of(source) & TAG_STALE)) {
    return;
  }
  atomic_fetch_add(&space->runtime->host_detours, 1);
  if (!atomic_exchange(&space->warned_of_detour, true)) {
    log_message(space->runtime, TN_LOG_WARNING,
                "%s has no `copy` function that takes a tensor, so that goes through the host, "
                "which counts as a fallback",
                space->name);
  }
}

struct space *only_on(tn_tensor *tensor, struct space *space) {
  if (!space || !(tag_of(tensor) & TAG_STALE)) {
    return NULL;
  }
  struct edit edit;
  edit_begin(&edit, tensor->storage);
  const bool there = copy_in(edit.residency, space) || space_of(edit.residency->home) == space;
  edit_end(&edit);
  return there ? space : NULL;
}
