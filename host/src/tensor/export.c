// Lends a tensor's memory to other code.
#include "tensor/attachment.h"
#include "tensor/foreign.h"

#include <tenon/tensor.h>

struct loan {
  tn_export exported;
  tn_memory memory;
  tn_native ready;
  tn_view view;
  tn_tensor *tensor; // a view of its own, which no scope knows
  struct place place;
  struct fence *fence;
  bool is_home;
};

static bool is_writable(const struct loan *loan) {
  return loan->exported.access & TN_ACCESS_WRITE;
}

// An image is lent as itself. Its unpacked copy would be of no use to its owner.
static bool take_image(struct loan *loan, const struct space *space) {
  if (!space || !(tag_of(loan->tensor) & TAG_IMPORTED)) {
    return false;
  }
  struct edit edit;
  edit_begin(&edit, loan->tensor->storage);
  if (edit.residency->image.format && space_of(edit.residency->home) == space &&
      pending_wait(&edit) == TN_OK) {
    loan->place.buffer = buffer_retain(edit.residency->home.buffer);
    loan->memory = edit.residency->image;
    loan->memory.layout = TN_LAYOUT_PACKED;
    loan->memory.offset = (uint64_t)loan->tensor->offset;
  }
  edit_end(&edit);
  return loan->place.buffer != NULL;
}

// The step between rows, if the layout is nothing but dense rows with gaps between them.
static uint64_t row_pitch_of(const tn_view *view) {
  int64_t expected = 1;
  int64_t pitch = 0;
  for (uint32_t axis = view->rank; axis-- > 0;) {
    if (view->shape[axis] > 1 && view->strides[axis] != expected) {
      if (pitch != 0 || view->strides[axis] < expected) {
        return 0;
      }
      expected = pitch = view->strides[axis];
    }
    if (__builtin_mul_overflow(expected, view->shape[axis], &expected)) {
      return 0;
    }
  }
  return (uint64_t)pitch * TN_DTYPE_SIZE(view->dtype);
}

static tn_status describe_plain(struct loan *loan, struct space *space) {
  const tn_tensor *tensor = loan->tensor;
  tn_memory *memory = &loan->memory;
  *memory = (tn_memory){.size = sizeof *memory,
                        .layout = is_dense(&loan->view) ? TN_LAYOUT_DENSE : TN_LAYOUT_PITCHED,
                        .kind = HOST_MEMORY_KIND,
                        .handle = space ? NULL : (char *)loan->view.data - tensor->offset,
                        .offset = loan->place.offset + (uint64_t)tensor->offset,
                        .row_pitch = row_pitch_of(&loan->view)};
  if (space) {
    const tn_backend_call call = space_enter(space, NULL);
    const tn_status status =
        space->device->export_memory(&call, loan->place.buffer->handle, memory);
    space_leave(space);
    TN_TRY(space_status(space, status, "exporting memory"));
  }
  memory->bytes = memory->offset - (uint64_t)tensor->offset + tensor->storage->bytes;
  return TN_OK;
}

static tn_status take_plain(struct loan *loan, struct workspace *workspace, struct stream *stream) {
  if (stream && !stream->space->device->export_memory) {
    return fail(TN_UNSUPPORTED, "%s cannot export its memory", stream->space->name);
  }
  struct lease lease;
  TN_TRY(lease_take(&lease, workspace, stream, loan->tensor, ACCESS_READ));
  loan->view = lease.view;
  loan->place = (struct place){buffer_retain(lease.place.buffer), lease.place.offset};
  TN_TRY(lease_end(&lease, NULL));
  return describe_plain(loan, space_of(loan->place));
}

// Gives the consumer an event that follows all our conflicting work, or else waits for that here.
static tn_status signal_ready(struct loan *loan, struct stream *stream) {
  struct space *space = stream->space;
  TN_TRY(buffer_order(loan->place.buffer, stream, is_writable(loan)));
  TN_TRY(stream_begin(stream));
  loan->fence = fence_retain(stream->open);
  stream_end(stream);
  fence_seal(loan->fence);
  if (!loan->fence->event || !space->device->export_event) {
    fence_block(loan->fence);
    return fence_status(loan->fence);
  }
  loan->ready.size = sizeof loan->ready;
  const tn_backend_call call = space_enter(space, NULL);
  const tn_status status = space->device->export_event(&call, loan->fence->event, &loan->ready);
  space_leave(space);
  loan->exported.ready = &loan->ready;
  return space_status(space, status, "exporting an event");
}

static tn_status become_home(struct loan *loan) {
  struct storage *storage = loan->tensor->storage;
  struct residency *residency = NULL;
  TN_TRY(residency_ensure(storage, &residency));
  struct edit edit;
  edit_begin(&edit, storage);
  const char *home = space_name(space_of(residency->home));
  loan->is_home = !has_home(residency) || residency->home.buffer == loan->place.buffer;
  if (loan->is_home) {
    if (!has_home(residency)) {
      residency->home = (struct place){buffer_retain(loan->place.buffer), loan->place.offset};
    }
    residency->write_exports++;
    storage_set_tag(storage, loan->place.buffer ? TAG_INDIRECT : 0, true);
    copies_return_home(&edit);
    attachments_drop(storage);
  }
  edit_end(&edit);
  return loan->is_home ? TN_OK
                       : fail(TN_WRONG_STATE,
                              "the tensor's memory on %s is already shared, so it cannot be "
                              "exported for writing anywhere else",
                              home);
}

static void destroy(struct loan *loan) {
  tn_tensor *tensor = loan->tensor;
  fence_release(loan->fence);
  buffer_release(loan->place.buffer);
  DELETE(runtime_of(tensor->storage), loan);
  tensor_release(tensor);
}

static tn_status lend(struct loan *loan, struct workspace *workspace, struct space *space) {
  struct stream *stream = NULL;
  if (space) {
    TN_TRY(workspace_stream(workspace, space, &stream));
  }
  loan->view = loan->tensor->layout.view;
  if (!take_image(loan, space)) {
    TN_TRY(take_plain(loan, workspace, stream));
  }
  if (stream) {
    TN_TRY(signal_ready(loan, stream));
  }
  return is_writable(loan) ? become_home(loan) : TN_OK;
}

tn_status tensor_export(struct workspace *workspace, struct space *space, tn_tensor *tensor,
                        bool writes, tn_export **out_export) {
  if (writes) {
    TN_TRY(require_writable(tensor));
  }
  struct loan *loan = NEW(workspace->runtime, struct loan);
  if (!loan) {
    return out_of_memory();
  }
  loan->exported = (tn_export){.size = sizeof(tn_export),
                               .access = TN_ACCESS_READ | (writes ? TN_ACCESS_WRITE : 0),
                               .memory = &loan->memory,
                               .view = &loan->view};
  tn_status status = tensor_new_view(workspace->pool, tensor, &tensor->layout, 0, &loan->tensor);
  if (status != TN_OK) {
    DELETE(workspace->runtime, loan);
    return status;
  }
  status = lend(loan, workspace, space);
  if (status != TN_OK) {
    destroy(loan);
    return status;
  }
  *out_export = &loan->exported;
  return TN_OK;
}

static tn_status take_back(struct loan *loan, const tn_native *done) {
  struct residency *residency = NULL;
  TN_TRY(residency_ensure(loan->tensor->storage, &residency));
  struct edit edit;
  edit_begin(&edit, loan->tensor->storage);
  tn_status status = done ? await_foreign(&edit, loan->place.buffer, done, loan->is_home) : TN_OK;
  // A descriptor holds back the storage, but not one of its copies, which could be freed meanwhile.
  status = status == TN_OK && loan->place.buffer ? pending_wait(&edit) : status;
  if (status == TN_OK && loan->is_home) {
    copies_return_home(&edit);
    attachments_drop(edit.storage);
    edit_note(&edit, TN_TRACKER_EVENT_WRITE, space_name(space_of(loan->place)), NULL);
    residency->write_exports--;
    if (!has_home(residency)) {
      buffer_release(residency->home.buffer);
      residency->home = (struct place){0};
    }
  }
  edit_end(&edit);
  struct space *space = space_of(loan->place);
  if (status == TN_OK && space && atomic_load(&space->instance->retired)) {
    evacuate(space); // the loan was all that kept it there
  }
  return status;
}

tn_status tn_export_release(tn_export *exported, const tn_native *done) {
  if (!exported) {
    return TN_OK;
  }
  struct loan *loan = CONTAINER_OF(exported, struct loan, exported);
  if (done || loan->is_home) {
    TN_TRY(take_back(loan, done));
  }
  tn_runtime *runtime = runtime_hold(runtime_of(loan->tensor->storage));
  destroy(loan);
  reclaim_collect(runtime);
  runtime_drop(runtime);
  return TN_OK;
}
