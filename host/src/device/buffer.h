// Counted pieces of a device's memory, which remember the work that reads and writes them.
#ifndef DEVICE_BUFFER_H
#define DEVICE_BUFFER_H

#include "device/stream.h"

enum buffer_use {
  BUFFER_TENSOR,
  BUFFER_RESERVED // scratch memory, an arena, or adopted memory that lies in the pool
};

// One allocation or import on a device. `write` and `reads` cover all the queued work that uses it,
// so the device's memory is freed only when they are done. Queue work on it in three steps:
// buffer_order, the work itself, and buffer_mark with the work's fence.
struct buffer {
  struct link link; // among the space's released or reusable ones
  atomic_uint refs;
  struct space *space; // it holds that space's instance
  void *handle;
  uint64_t capacity;
  uint64_t bytes; // as counted
  enum buffer_use use;

  struct fence *write;
  VECTOR(struct fence *) reads; // since then; one for each stream

  bool imported, adopted;
  bool is_shared; // it still serves the tensor that it was imported for
  void (*release)(void *data);
  void *release_data;
};

// Fails with TN_OUT_OF_MEMORY only after it has freed all that was merely waiting.
tn_status buffer_allocate(struct space *space, uint64_t bytes, enum buffer_use use,
                          struct buffer **out_buffer);
// The caller then sets `release` and `adopted`, once nothing else can fail.
tn_status buffer_import(struct space *space, const tn_memory *memory, tn_dtype dtype,
                        uint64_t bytes, struct buffer **out_buffer);

static inline struct buffer *buffer_retain(struct buffer *buffer) {
  if (buffer) {
    atomic_fetch_add(&buffer->refs, 1);
  }
  return buffer;
}

// Accepts null. The memory is freed once its work has ended.
void buffer_release(struct buffer *buffer);
// Frees the released buffers whose work has ended; with `all`, waits for the rest and empties the
// pool.
void buffers_collect(struct space *space, bool all);

// Orders the stream after the work that conflicts with reading the buffer, or with writing it.
tn_status buffer_order(struct buffer *buffer, struct stream *stream, bool write);
// Notes that the work of a fence uses the buffer. buffer_order has made room for that.
void buffer_mark(struct buffer *buffer, struct fence *fence, bool write);
// The same for an event of the application's.
tn_status buffer_mark_foreign(struct buffer *buffer, const tn_native *event, bool write);

// The failure of the work that wrote it, if that is known.
tn_status buffer_status(struct buffer *buffer);
// Waits for all its work, and returns that failure.
tn_status buffer_wait(struct buffer *buffer);

#endif
