// Takes copies off a device: the spare ones when it is full, and all of them when it is retired.
#include "tensor/residency.h"

// Holds the storage that was looked at longest ago, and sends it to the back.
static struct storage *hold_next(struct tracker *tracker) {
  struct storage *storage = NULL;
  lock(&tracker->lock);
  if (!ring_empty(&tracker->residencies)) {
    struct residency *residency = CONTAINER_OF(tracker->residencies.next, struct residency, link);
    ring_remove(&residency->link);
    ring_append(&tracker->residencies, &residency->link);
    // One with no copy is left alone, since its lock may be held for as long as its producer likes.
    const bool copied = load_acquire(&residency->storage->tag) & TAG_COPIED;
    storage = copied && retain_if_alive(&residency->storage->refs) ? residency->storage : NULL;
  }
  unlock(&tracker->lock);
  return storage;
}

// Offers `can_go` each copy on the device that is not a home, until `enough` bytes have gone.
static uint64_t drop_copies(struct space *space, uint64_t enough,
                            bool (*can_go)(struct edit *edit, struct place *copy)) {
  struct tracker *tracker = space->runtime->tracker;
  uint64_t dropped = 0;
  lock(&tracker->walk_lock);
  lock(&tracker->lock);
  size_t left = tracker->residency_count;
  unlock(&tracker->lock);
  for (; left != 0 && dropped < enough; left--) {
    struct storage *storage = hold_next(tracker);
    if (!storage) {
      continue;
    }
    struct edit edit;
    edit_begin(&edit, storage);
    struct place *copy = copy_in(edit.residency, space);
    if (copy && copy->buffer != edit.residency->home.buffer && can_go(&edit, copy)) {
      dropped += copy->buffer->capacity;
      copy_drop(&edit, copy);
    }
    edit_end(&edit);
    storage_release(storage);
  }
  unlock(&tracker->walk_lock);
  return dropped;
}

static bool exists_elsewhere(const struct edit *edit) {
  return !(load_relaxed(&edit->storage->tag) & TAG_STALE) || edit->residency->copy_count > 1 ||
         edit->residency->image.format;
}

static bool is_spare(struct edit *edit, struct place *copy) {
  return atomic_load(&copy->buffer->refs) == 1 && exists_elsewhere(edit);
}

// Scratch memory and arenas that no call is using.
static bool drop_idle_reserves(struct space *space) {
  bool dropped = false;
  for (struct stream *stream = NULL; (stream = stream_next(space, stream));) {
    dropped |= stream_drop_idle(stream);
  }
  return dropped;
}

tn_status allocate_or_evict(struct space *space, uint64_t bytes, enum buffer_use use,
                            struct buffer **out_buffer) {
  tn_status status = buffer_allocate(space, bytes, use, out_buffer);
  while (status == TN_OUT_OF_MEMORY && drop_copies(space, bytes + 1, is_spare) != 0) {
    status = buffer_allocate(space, bytes, use, out_buffer);
  }
  return status == TN_OUT_OF_MEMORY && drop_idle_reserves(space)
             ? buffer_allocate(space, bytes, use, out_buffer)
             : status;
}

// A copy that cannot be moved stays, and keeps the device's memory functions loaded.
static bool move_out(struct edit *edit, struct place *copy) {
  if (exists_elsewhere(edit) || (pending_wait(edit) == TN_OK && fetch_to_host(edit) == TN_OK)) {
    return true;
  }
  log_message(copy->buffer->space->runtime, TN_LOG_WARNING, "a tensor stays on %s: %s",
              copy->buffer->space->name, tn_last_error());
  return false;
}

void evacuate(struct space *space) {
  (void)drop_copies(space, UINT64_MAX, move_out);
}
