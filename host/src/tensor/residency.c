// The list of a storage's copies.
#include "tensor/residency.h"

#include "tensor/attachment.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

tn_status residency_ensure(struct storage *storage, struct residency **out_residency) {
  *out_residency = load_acquire(&storage->residency);
  if (*out_residency) {
    return TN_OK;
  }
  tn_runtime *runtime = runtime_of(storage);
  struct tracker *tracker = runtime->tracker;
  struct residency *made = free_list_take(runtime, &tracker->spare_residencies, sizeof *made);
  if (!made) {
    return out_of_memory();
  }
  memset(made, 0, sizeof *made);
  made->storage = storage;
  lock_init(&made->lock);
  ring_init(&made->attachments);
  lock(&tracker->lock);
  if (!load_relaxed(&storage->residency)) {
    ring_append(&tracker->residencies, &made->link);
    tracker->residency_count++;
    store_release(&storage->residency, made);
  }
  *out_residency = load_relaxed(&storage->residency);
  unlock(&tracker->lock);
  if (*out_residency != made) {
    free_list_give(&tracker->spare_residencies, made);
  }
  return TN_OK;
}

void residency_destroy(struct storage *storage) {
  struct tracker *tracker = runtime_of(storage)->tracker;
  struct residency *residency = load_relaxed(&storage->residency);
  attachments_drop(storage);
  lock(&tracker->lock);
  ring_remove(&residency->link);
  tracker->residency_count--;
  unlock(&tracker->lock);

  struct edit edit;
  edit_begin(&edit, storage);
  // Borrowed memory goes back to its owner, who knows what it is waiting for. Ours is reused.
  const bool adopted = block_of(storage)->data != (char *)(block_of(storage) + 1) ||
                       (residency->home.buffer && residency->home.buffer->adopted);
  if (!residency->imported || adopted) {
    (void)pending_wait(&edit);
  }
  if (load_relaxed(&storage->tag) & TAG_PENDING) {
    (void)close(residency->pending_fd);
  }
  while (residency->copy_count != 0) {
    copy_drop(&edit, &residency->copies[0]);
  }
  edit_end(&edit);

  buffer_release(residency->home.buffer);
  storage_release(residency->host_memory);
  if (residency->release) {
    residency->release(residency->release_data);
  }
  store_relaxed(&storage->residency, NULL);
  (void)pthread_mutex_destroy(&residency->lock);
  free_list_give(&tracker->spare_residencies, residency);
}

void edit_begin(struct edit *edit, struct storage *storage) {
  edit->storage = storage;
  edit->residency = load_acquire(&storage->residency);
  edit->workspace = NULL;
  edit->download_target = NULL;
  edit->count = 0;
  lock(&edit->residency->lock);
}

void edit_note(struct edit *edit, uint32_t kind, const char *space, const char *source) {
  if (edit->count < COUNT(edit->events)) {
    edit->events[edit->count].kind = kind;
    edit->events[edit->count].space = space;
    edit->events[edit->count++].source = source;
  }
}

void edit_end(struct edit *edit) {
  unlock(&edit->residency->lock);
  for (uint32_t i = 0; i < edit->count; i++) {
    hooks_notify(edit->storage, edit->events[i].kind, edit->events[i].space,
                 edit->events[i].source);
  }
}

struct place *copy_in(struct residency *residency, const struct space *space) {
  for (uint32_t i = 0; i < residency->copy_count; i++) {
    if (residency->copies[i].buffer->space == space) {
      return &residency->copies[i];
    }
  }
  return NULL;
}

void copy_add(struct edit *edit, struct place place) {
  struct residency *residency = edit->residency;
  assert(is_locked(&residency->lock) && !copy_in(residency, place.buffer->space));
  if (residency->copy_count == MAX_COPIES) {
    copy_drop(edit, &residency->copies[residency->copies[0].buffer == residency->home.buffer]);
  }
  buffer_retain(place.buffer);
  residency->copies[residency->copy_count++] = place;
  storage_set_tag(edit->storage, TAG_COPIED, true);
}

void copy_drop(struct edit *edit, struct place *copy) {
  struct residency *residency = edit->residency;
  assert(is_locked(&residency->lock));
  edit_note(edit, TN_TRACKER_EVENT_DROP, copy->buffer->space->name, NULL);
  buffer_release(copy->buffer);
  *copy = residency->copies[--residency->copy_count];
  storage_set_tag(edit->storage, TAG_COPIED, residency->copy_count != 0);
}

void copies_keep_only(struct edit *edit, struct place place) {
  struct residency *residency = edit->residency;
  for (uint32_t i = residency->copy_count; i-- > 0;) {
    if (residency->copies[i].buffer != place.buffer) {
      copy_drop(edit, &residency->copies[i]);
    }
  }
  const bool is_image = residency->image.format && place.buffer == residency->home.buffer;
  if (place.buffer && !is_image && residency->copy_count == 0) {
    copy_add(edit, place);
  }
  storage_set_tag(edit->storage, TAG_STALE, place.buffer != NULL);
}

void copies_return_home(struct edit *edit) {
  copies_keep_only(edit, edit->residency->home);
}

tn_status pending_wait(struct edit *edit) {
  if (!(load_relaxed(&edit->storage->tag) & TAG_PENDING)) {
    return TN_OK;
  }
  struct pollfd wanted = {.fd = edit->residency->pending_fd, .events = POLLIN};
  enum { LOOK_UP_MS = 10 };
  struct stop *stop = edit->workspace ? &edit->workspace->stop : NULL;
  const bool may_stop = stop && stop_is_possible(stop);
  for (int ready = 0; (ready = poll(&wanted, 1, may_stop ? LOOK_UP_MS : -1)) <= 0;) {
    if (ready < 0 && errno != EINTR) {
      return fail(TN_IO_ERROR, "cannot wait for the tensor's ready event: %s", system_error());
    }
    if (may_stop) {
      TN_TRY(stop_check(stop, true));
    }
  }
  (void)close(wanted.fd);
  storage_set_tag(edit->storage, TAG_PENDING, false);
  return TN_OK;
}

void storage_end_visit(struct storage *storage) {
  struct edit edit;
  edit_begin(&edit, storage);
  assert(edit.residency->visitors != 0);
  if (--edit.residency->visitors == 0 && may_be_refilled(edit.residency)) {
    copies_return_home(&edit);
    attachments_drop(storage);
  }
  edit_end(&edit);
}
