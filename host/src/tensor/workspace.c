// A context's streams and working memory.
#include "tensor/workspace.h"

#include "tensor/tensor.h"

tn_status workspace_init(struct workspace *workspace, tn_runtime *runtime) {
  *workspace = (struct workspace){.runtime = runtime, .serial = next_serial(runtime)};
  TN_TRY(pool_create(runtime, &workspace->pool));
  atomic_fetch_add(&runtime->tracker->workspaces, 1);
  store_relaxed(&runtime->tracker->spares.limit, workspace->pool->limit);
  return TN_OK;
}

static struct stream_slot *find_slot(struct workspace *workspace, const struct space *space) {
  if (!space) {
    return NULL;
  }
  for (size_t i = 0; i < workspace->streams.count; i++) {
    if (workspace->streams.items[i].space_serial == space->serial) {
      return &workspace->streams.items[i];
    }
  }
  return NULL;
}

// Visits the streams whose devices are still there, and forgets the others.
static tn_status visit_streams(struct workspace *workspace, tn_status (*visit)(struct stream *)) {
  tn_status status = TN_OK;
  size_t alive = 0;
  if (workspace->streams.count == 0) {
    return TN_OK;
  }
  for (struct instance *at = NULL; (at = instance_next(workspace->runtime, at));) {
    struct stream_slot *slot = find_slot(workspace, at->space);
    if (slot && slot >= workspace->streams.items + alive) {
      const struct stream_slot found = *slot;
      *slot = workspace->streams.items[alive];
      workspace->streams.items[alive++] = found;
      const tn_status visited = visit ? visit(found.stream) : TN_OK;
      status = visited != TN_OK ? visited : status;
    }
  }
  workspace->streams.count = alive;
  return status;
}

static tn_status give_back(struct stream *stream) {
  stream_reset(stream);
  stream_give(stream);
  return TN_OK;
}

void workspace_destroy(struct workspace *workspace) {
  tn_runtime *runtime = workspace->runtime;
  assert(workspace->temporaries.count == 0 && workspace->visited.count == 0);
  while (workspace->scope_depth != 0) {
    (void)scope_end(workspace);
  }
  (void)visit_streams(workspace, give_back);
  DELETE(runtime, workspace->scope_marks.items);
  DELETE(runtime, workspace->streams.items);
  DELETE(runtime, workspace->bound.items);
  DELETE(runtime, workspace->visited.items);
  DELETE(runtime, workspace->temporaries.items);
  tn_cancellation_release(workspace->stop.cancellation);
  pool_close(workspace->pool);
  if (atomic_fetch_sub(&runtime->tracker->workspaces, 1) == 1) {
    spares_trim(runtime);
  }
}

static tn_status wait_and_report(struct stream *stream) {
  stream_drain(stream);
  buffers_collect(stream->space, false);
  return stream_report(stream);
}

tn_status workspace_wait(struct workspace *workspace) {
  return visit_streams(workspace, wait_and_report);
}

static struct bound_stream *find_bound(struct workspace *workspace, const struct space *space) {
  for (size_t i = 0; i < workspace->bound.count; i++) {
    if (workspace->bound.items[i].space == space->name) {
      return &workspace->bound.items[i];
    }
  }
  return NULL;
}

static tn_status add_slot(struct workspace *workspace, struct space *space, const tn_native *native,
                          struct stream_slot **out_slot) {
  (void)visit_streams(workspace, NULL);
  if (!vector_room(&workspace->runtime->platform, &workspace->streams)) {
    return out_of_memory();
  }
  struct stream_slot *slot = &workspace->streams.items[workspace->streams.count];
  *slot = (struct stream_slot){.space_serial = space->serial};
  TN_TRY(stream_take(space, workspace->serial, native, &slot->stream));
  workspace->streams.count++;
  *out_slot = slot;
  return TN_OK;
}

tn_status workspace_stream(struct workspace *workspace, struct space *space,
                           struct stream **out_stream) {
  TN_TRY(space_check(space));
  struct stream_slot *slot = find_slot(workspace, space);
  if (!slot) {
    const struct bound_stream *bound = find_bound(workspace, space);
    const tn_native *native = bound ? &bound->native : NULL;
    TN_TRY(add_slot(workspace, space, native, &slot));
  }
  // Never in the middle of a plan, where a clean stream would hide that an earlier step failed.
  if (!slot->used) {
    stream_recover(slot->stream);
  }
  slot->used = workspace->has_call_cleanup = true;
  *out_stream = slot->stream;
  return TN_OK;
}

static void drop_slot(struct workspace *workspace, struct stream_slot *slot) {
  if (slot) {
    (void)give_back(slot->stream);
    *slot = workspace->streams.items[--workspace->streams.count];
  }
}

tn_status workspace_bind_stream(struct workspace *workspace, struct space *space,
                                const tn_native *native) {
  struct bound_stream wanted = {space->name, *native};
  TN_TRY(atom_intern_text(workspace->runtime, native->kind, &wanted.native.kind));
  if (!vector_room(&workspace->runtime->platform, &workspace->bound)) {
    return out_of_memory();
  }
  drop_slot(workspace, find_slot(workspace, space));
  struct stream_slot *slot = NULL;
  TN_TRY(add_slot(workspace, space, &wanted.native, &slot));
  const tn_status status = stream_begin(slot->stream); // so that a wrong kind fails now
  if (status != TN_OK) {
    drop_slot(workspace, slot);
    return status;
  }
  stream_end(slot->stream);
  slot->used = workspace->has_call_cleanup = true;
  struct bound_stream *bound = find_bound(workspace, space);
  *(bound ? bound : &workspace->bound.items[workspace->bound.count++]) = wanted;
  return TN_OK;
}

void workspace_end_call(struct workspace *workspace) {
  workspace->has_call_cleanup = false;
  for (size_t i = 0; i < workspace->streams.count; i++) {
    struct stream_slot *slot = &workspace->streams.items[i];
    if (slot->used) {
      stream_seal(slot->stream);
    }
    slot->used = false;
  }
  while (workspace->temporaries.count != 0) {
    tensor_release(workspace->temporaries.items[--workspace->temporaries.count]);
  }
  while (workspace->visited.count != 0) {
    struct storage *storage = workspace->visited.items[--workspace->visited.count];
    storage_end_visit(storage);
    storage_release(storage);
  }
}

static bool is_large(const struct storage *memory) {
  return load_relaxed(&block_of(memory)->borrowed) != 0;
}

tn_status reserve_host(struct workspace *workspace, struct storage **memory, uint64_t bytes) {
  // If a kernel has kept a tensor that lies in it, the memory is left to that tensor.
  if (*memory && (*memory)->bytes >= bytes && load_acquire(&(*memory)->refs) == 1) {
    return TN_OK;
  }
  storage_release(*memory);
  *memory = pool_memory(workspace->pool, bytes);
  if (!*memory) {
    return TN_OUT_OF_MEMORY;
  }
  block_of(*memory)->uncached |= !is_large(*memory);
  return TN_OK;
}

void release_if_large(struct storage **memory) {
  if (*memory && is_large(*memory)) {
    storage_release(*memory);
    *memory = NULL;
  }
}

tn_status reserve_device(struct stream *stream, enum reserve kind, uint64_t bytes,
                         struct buffer **out_buffer) {
  struct buffer *buffer = stream_swap_reserve(stream, kind, NULL);
  if (!buffer || buffer->capacity < bytes || atomic_load(&buffer->refs) != 1) {
    buffer_release(buffer);
    TN_TRY(allocate_or_evict(stream->space, bytes, BUFFER_RESERVED, &buffer));
  }
  *out_buffer = buffer_retain(buffer);
  (void)stream_swap_reserve(stream, kind, buffer);
  return TN_OK;
}
