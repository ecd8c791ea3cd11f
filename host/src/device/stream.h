// Streams, and the fences that stand for points in them.
//
// All the work that a stream is given shares its open fence. The fence gets its event when it is
// sealed: at the end of the outermost call, or earlier if someone has to wait for it. So a whole
// plan costs the device one event.
#ifndef DEVICE_STREAM_H
#define DEVICE_STREAM_H

#include "device/space.h"

enum fence_phase { FENCE_OPEN, FENCE_SEALED, FENCE_DONE };
enum { FAILURE_SIZE = 256 };
enum reserve { RESERVE_SCRATCH, RESERVE_ARENA, RESERVE_KINDS };

// A point in a stream. Its phase only moves forwards: open while work may join it, sealed once it
// has an event, and done when that has fired or failed.
struct fence {
  struct fence *next; // in its stream's queue
  atomic_uint refs;
  atomic_int phase;
  struct space *space;
  struct stream *stream; // null for the application's event
  void *event;
  VECTOR(struct fence *) awaited; // their events must last as long as the work that waits for them
  struct timestamp *timestamps;   // that its work reads
  tn_status status;               // once done
  char failure[FAILURE_SIZE];
};

// A device's queue. It belongs to its space, and is lent to one context at a time. Its sealed
// fences form a list from `oldest` to `newest`, which the device ends in that order.
struct stream {
  struct link link;
  struct space *space;
  uint64_t owner; // 0 when free; guarded by the space's lock

  pthread_mutex_t lock; // held while work is queued
  bool created;
  void *handle;
  tn_native native; // the application's, if it has a kind
  struct fence *open;
  struct fence *oldest, *newest; // sealed, and not known to be done
  uint32_t pending;
  atomic_bool failed;
  atomic_bool is_bound; // `native` has a kind

  // The first failure that its owner has not heard of; guarded by the space's lock.
  tn_status status;
  char failure[FAILURE_SIZE];

  // Kept for its owner between calls, which hold them while they run. Guarded by the space's lock.
  struct buffer *reserves[RESERVE_KINDS];
};

// Takes a free stream, or makes one. `native` is null unless the application supplies the queue.
tn_status stream_take(struct space *space, uint64_t owner, const tn_native *native,
                      struct stream **out_stream);
// Seals it, and lets others take it.
void stream_give(struct stream *stream);
// Waits for its work and frees its memory, and its hold on the application's queue.
void stream_reset(struct stream *stream);
void stream_destroy(struct stream *stream);
// Frees the reserves that nothing else holds. True if there were any.
bool stream_drop_idle(struct stream *stream);
// Stores a reserve, which may be null, and returns the one that was there.
struct buffer *stream_swap_reserve(struct stream *stream, enum reserve kind, struct buffer *buffer);
// Walks a space's streams, which last as long as it does. Begin with null.
struct stream *stream_next(struct space *space, struct stream *previous);

// Replaces the device's stream if it has failed, so that new work starts clean.
void stream_recover(struct stream *stream);

// Bracket the queueing of work. Between them `stream->open` is the fence of that work.
tn_status stream_begin(struct stream *stream);
void stream_end(struct stream *stream);

// Orders the stream's later work after a fence of any stream of the same space.
tn_status stream_await(struct stream *stream, struct fence *fence);
void stream_seal(struct stream *stream);
// Waits for all its work.
void stream_drain(struct stream *stream);
// Returns, once, the first failure of its work.
tn_status stream_report(struct stream *stream);
// Waits for all the work of all streams.
void space_drain(struct space *space);

tn_status fence_create(struct space *space, struct stream *stream, struct fence **out_fence);
tn_status fence_import(struct space *space, const tn_native *native, struct fence **out_fence);

static inline struct fence *fence_retain(struct fence *fence) {
  if (fence) {
    atomic_fetch_add(&fence->refs, 1);
  }
  return fence;
}

// Accepts null.
void fence_release(struct fence *fence);
void fence_seal(struct fence *fence);
// Marks a fence that never got an event as done.
void fence_finish(struct fence *fence, tn_status status);
// Neither seals nor blocks.
bool fence_poll(struct fence *fence);
// Blocks until it is done, and leaves the thread's error message alone.
void fence_block(struct fence *fence);
// Its failure, if it is known to have failed.
tn_status fence_status(struct fence *fence);

#endif
