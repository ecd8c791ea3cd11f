// Lends a tensor's memory to other code.
#include "tensor/attachment.h"
#include "tensor/foreign.h"

#include <tenon/tensor.h>

struct export_state {
  tn_export exported;
  tn_memory memory;
  tn_native ready;
  tn_view view;
  tn_tensor *tensor; // a view of its own, which no scope knows
  struct place place;
  struct fence *fence;
  bool is_home;
};

static bool is_writable(const struct export_state *state) {
  return state->exported.access & TN_ACCESS_WRITE;
}

// An image is lent as itself. Its unpacked copy would be of no use to its owner.
static bool take_image(struct export_state *state, const struct space *space) {
  if (!space || !(tag_of(state->tensor) & TAG_IMPORTED)) {
    return false;
  }
  struct edit edit;
  edit_begin(&edit, state->tensor->storage);
  if (edit.residency->image.format && space_of(edit.residency->home) == space &&
      pending_wait(&edit) == TN_OK) {
    state->place.buffer = buffer_retain(edit.residency->home.buffer);
    state->memory = edit.residency->image;
    state->memory.layout = TN_LAYOUT_PACKED;
    state->memory.offset = (uint64_t)state->tensor->offset;
  }
  edit_end(&edit);
  return state->place.buffer != NULL;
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

static tn_status describe_plain(struct export_state *state, struct space *space) {
  const tn_tensor *tensor = state->tensor;
  tn_memory *memory = &state->memory;
  *memory = (tn_memory){.size = sizeof *memory,
                        .layout = is_dense(&state->view) ? TN_LAYOUT_DENSE : TN_LAYOUT_PITCHED,
                        .kind = HOST_MEMORY_KIND,
                        .handle = space ? NULL : (char *)state->view.data - tensor->offset,
                        .offset = state->place.offset + (uint64_t)tensor->offset,
                        .row_pitch = row_pitch_of(&state->view)};
  if (space) {
    const tn_backend_call call = space_enter(space, NULL);
    const tn_status status =
        space->device->export_memory(&call, state->place.buffer->handle, memory);
    space_leave(space);
    TN_TRY(space_status(space, status, "exporting memory"));
  }
  memory->bytes = memory->offset - (uint64_t)tensor->offset + tensor->storage->bytes;
  return TN_OK;
}

static tn_status take_plain(struct export_state *state, struct workspace *workspace,
                            struct stream *stream) {
  if (stream && !stream->space->device->export_memory) {
    return fail(TN_UNSUPPORTED, "%s cannot export its memory", stream->space->name);
  }
  struct lease lease;
  TN_TRY(lease_take(&lease, workspace, stream, state->tensor, ACCESS_READ));
  state->view = lease.view;
  state->place = (struct place){buffer_retain(lease.place.buffer), lease.place.offset};
  TN_TRY(lease_end(&lease, NULL));
  return describe_plain(state, space_of(state->place));
}

// Gives the consumer an event that follows all our conflicting work, or else waits for that here.
static tn_status signal_ready(struct export_state *state, struct stream *stream) {
  struct space *space = stream->space;
  TN_TRY(buffer_order(state->place.buffer, stream, is_writable(state)));
  TN_TRY(stream_begin(stream));
  state->fence = fence_retain(stream->open);
  stream_end(stream);
  fence_seal(state->fence);
  if (!state->fence->event || !space->device->export_event) {
    fence_block(state->fence);
    return fence_status(state->fence);
  }
  state->ready.size = sizeof state->ready;
  const tn_backend_call call = space_enter(space, NULL);
  const tn_status status = space->device->export_event(&call, state->fence->event, &state->ready);
  space_leave(space);
  state->exported.ready = &state->ready;
  return space_status(space, status, "exporting an event");
}

static tn_status become_home(struct export_state *state) {
  struct storage *storage = state->tensor->storage;
  struct residency *residency = NULL;
  TN_TRY(residency_ensure(storage, &residency));
  struct edit edit;
  edit_begin(&edit, storage);
  const char *home = space_name(space_of(residency->home));
  state->is_home = !has_home(residency) || residency->home.buffer == state->place.buffer;
  if (state->is_home) {
    if (!has_home(residency)) {
      residency->home = (struct place){buffer_retain(state->place.buffer), state->place.offset};
    }
    residency->write_exports++;
    storage_set_tag(storage, state->place.buffer ? TAG_INDIRECT : 0, true);
    copies_return_home(&edit);
    attachments_drop(storage);
  }
  edit_end(&edit);
  return state->is_home ? TN_OK
                        : fail(TN_WRONG_STATE,
                               "the tensor's memory on %s is already shared, so it cannot be "
                               "exported for writing anywhere else",
                               home);
}

static void destroy(struct export_state *state) {
  tn_tensor *tensor = state->tensor;
  fence_release(state->fence);
  buffer_release(state->place.buffer);
  DELETE(runtime_of(tensor->storage), state);
  tensor_release(tensor);
}

static tn_status lend(struct export_state *state, struct workspace *workspace,
                      struct space *space) {
  struct stream *stream = NULL;
  if (space) {
    TN_TRY(workspace_stream(workspace, space, &stream));
  }
  state->view = state->tensor->layout.view;
  if (!take_image(state, space)) {
    TN_TRY(take_plain(state, workspace, stream));
  }
  if (stream) {
    TN_TRY(signal_ready(state, stream));
  }
  return is_writable(state) ? become_home(state) : TN_OK;
}

enum export_route export_route_to(const struct space *space, tn_tensor *tensor, bool writes) {
  if (!load_acquire(&tensor->storage->residency)) {
    return writes && (tag_of(tensor) & TAG_IMPORTED) ? EXPORT_OF_COPY : EXPORT_AFTER_TRANSFER;
  }
  struct edit edit;
  edit_begin(&edit, tensor->storage);
  struct residency *residency = edit.residency;
  const bool is_home = space_of(residency->home) == space;
  enum export_route route = EXPORT_AFTER_TRANSFER;
  if (residency->image.format || (writes && has_home(residency) && !is_home)) {
    route = EXPORT_OF_COPY;
  } else if (is_home || copy_in(residency, space)) {
    route = EXPORT_IN_PLACE;
  }
  edit_end(&edit);
  return route;
}

tn_status tensor_export(struct workspace *workspace, struct space *space, tn_tensor *tensor,
                        bool writes, tn_export **out_export) {
  if (writes) {
    TN_TRY(require_writable(tensor));
  }
  struct export_state *state = NEW(workspace->runtime, struct export_state);
  if (!state) {
    return out_of_memory();
  }
  state->exported = (tn_export){.size = sizeof(tn_export),
                                .access = TN_ACCESS_READ | (writes ? TN_ACCESS_WRITE : 0),
                                .memory = &state->memory,
                                .view = &state->view};
  tn_status status = tensor_new_view(workspace->pool, tensor, &tensor->layout, 0, &state->tensor);
  if (status != TN_OK) {
    DELETE(workspace->runtime, state);
    return status;
  }
  status = lend(state, workspace, space);
  if (status != TN_OK) {
    destroy(state);
    return status;
  }
  *out_export = &state->exported;
  return TN_OK;
}

tn_status export_wait(tn_export *exported) {
  const struct export_state *state = CONTAINER_OF(exported, struct export_state, exported);
  fence_block(state->fence);
  return fence_status(state->fence);
}

static tn_status take_back(struct export_state *state, const tn_native *done) {
  struct residency *residency = NULL;
  TN_TRY(residency_ensure(state->tensor->storage, &residency));
  struct edit edit;
  edit_begin(&edit, state->tensor->storage);
  tn_status status = done ? await_foreign(&edit, state->place.buffer, done, state->is_home) : TN_OK;
  // A descriptor holds back the storage, but not one of its copies, which could be freed meanwhile.
  status = status == TN_OK && state->place.buffer ? pending_wait(&edit) : status;
  if (status == TN_OK && state->is_home) {
    copies_return_home(&edit);
    attachments_drop(edit.storage);
    edit_note(&edit, TN_TRACKER_EVENT_WRITE, space_name(space_of(state->place)), NULL);
    residency->write_exports--;
    if (!has_home(residency)) {
      buffer_release(residency->home.buffer);
      residency->home = (struct place){0};
    }
  }
  edit_end(&edit);
  struct space *space = space_of(state->place);
  if (status == TN_OK && space && atomic_load(&space->instance->retired)) {
    evacuate(space); // the loan was all that kept it there
  }
  return status;
}

tn_status tn_export_release(tn_export *exported, const tn_native *done) {
  if (!exported) {
    return TN_OK;
  }
  struct export_state *state = CONTAINER_OF(exported, struct export_state, exported);
  if (done || state->is_home) {
    TN_TRY(take_back(state, done));
  }
  tn_runtime *runtime = runtime_hold(runtime_of(state->tensor->storage));
  destroy(state);
  reclaim_collect(runtime);
  runtime_drop(runtime);
  return TN_OK;
}
