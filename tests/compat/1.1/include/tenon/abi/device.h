// What a backend with memory of its own implements: allocation, copies, streams and events.
#ifndef TENON_ABI_DEVICE_H
#define TENON_ABI_DEVICE_H

#include <tenon/abi/view.h>

// The first argument of a backend's and a device's functions.
typedef struct tn_backend_call {
  uint32_t size;
  uint32_t flags; // none yet
  const tn_host *host;
  void *plugin_state;
  void *backend_state;
  void *stream; // for the functions that queue work, and `destroy_stream`
} tn_backend_call;

enum {
  TN_LAYOUT_DENSE = 0,
  TN_LAYOUT_PITCHED = 1, // plain memory, with gaps or in another order: see the strides
  TN_LAYOUT_PACKED = 2   // an image, whose bytes only its device can address
};

// A piece of memory as another API knows it. Describing it passes no ownership.
typedef struct tn_memory {
  uint32_t size;
  uint32_t layout;  // set on export; on import, a `format` makes it packed
  const char *kind; // "host", or a kind that the backend lists
  void *handle;     // a pointer, an object, or (void *)(intptr_t)fd
  uint64_t bytes;   // of plain memory: its whole size
  uint64_t offset;  // bytes from its start to the tensor's first element
  // Bytes from one row to the next; 0 if rows are adjacent.
  uint64_t row_pitch;
  // An image counts as a dense array of height x width x channels elements of the tensor's type.
  const char *format;
  uint64_t width;
  uint64_t height;
} tn_memory;

// One thing that a device can import.
typedef struct tn_format {
  uint32_t size;
  uint32_t alignment; // in bytes, of the offset and the row pitch; 0 for the element's size
  const char *kind;
  const char *format; // of an image; null for plain memory
  tn_dtype dtype;     // of the tensor; 0 for any
  uint32_t channels;  // of an image
} tn_format;

// A stream runs its work in order. One thread at a time uses it, but not always the same one; all
// other functions may be called at once. When queued work fails, every later event of that stream
// fails too, as do those of streams that wait for one of them. The host then replaces the stream.
//
// Each allocation, import, stream and event that a function hands to the host comes back once, to
// `free`, `release_import`, `destroy_stream` or `destroy_event`, before the backend's `stop`.
//
// A device whose work is done when its functions return leaves streams and events null.
typedef struct tn_device_def {
  uint32_t size;
  uint32_t alignment; // of offsets into an allocation, a power of two; 0 for 64

  // Returns TN_OUT_OF_MEMORY when full: the host then makes room and asks again.
  tn_status (*allocate)(const tn_backend_call *call, uint64_t bytes, void **out_handle);
  // Called once no queued work uses the memory.
  void (*free)(const tn_backend_call *call, void *handle, uint64_t bytes);
  // Queues a copy to the device. `source` may be overwritten as soon as this returns.
  tn_status (*upload)(const tn_backend_call *call, void *handle, uint64_t offset,
                      const void *source, uint64_t bytes);
  // Queues a copy to the host. `target` stays valid until the stream's next event.
  tn_status (*download)(const tn_backend_call *call, void *target, void *handle, uint64_t offset,
                        uint64_t bytes);
  // Optional, unless images are imported. Queues a copy between two views of one type and shape,
  // with any strides; a packed one is a whole image. If it declines, the host copies instead.
  tn_status (*copy)(const tn_backend_call *call, const tn_view *target, const tn_view *source);

  // `native` is null, or the application's own queue, which is to be used and never destroyed.
  // Refuse a kind that you do not know, as in `import_event`.
  tn_status (*create_stream)(const tn_backend_call *call, const tn_native *native,
                             void **out_stream);
  // Called once the stream is idle. Its events may outlive it.
  void (*destroy_stream)(const tn_backend_call *call);
  // Makes an event that completes after all that the stream holds so far, and sets that work going.
  // If it fails, it must first wait for that work: the host takes it to be over, and to have
  // failed.
  tn_status (*record_event)(const tn_backend_call *call, void **out_event);
  // Makes the stream's later work wait for an event, without blocking.
  tn_status (*queue_wait)(const tn_backend_call *call, void *event);
  // Blocks until the event completes, and returns the failure of the work before it, if any.
  tn_status (*wait_event)(const tn_backend_call *call, void *event);
  // Nonzero if `wait_event` would not block.
  uint32_t (*event_done)(const tn_backend_call *call, void *event);
  // Called once the event, and all work that waits for it, is complete.
  void (*destroy_event)(const tn_backend_call *call, void *event);

  // The rest is optional.
  const tn_format *formats;
  uint64_t format_count;
  // Wraps memory of a listed kind in a handle like those of `allocate`. The host adds the offset.
  tn_status (*import_memory)(const tn_backend_call *call, const tn_memory *memory, tn_dtype dtype,
                             void **out_handle);
  // Undoes that, and leaves the memory itself alone.
  void (*release_import)(const tn_backend_call *call, void *handle);
  // Sets `kind` and `handle` of `memory`, and adds to `offset` if the allocation is part of a
  // larger one. They must stay valid as long as the allocation.
  tn_status (*export_memory)(const tn_backend_call *call, void *handle, tn_memory *memory);
  // Wraps the application's event. `destroy_event` frees the wrapper alone.
  tn_status (*import_event)(const tn_backend_call *call, const tn_native *native, void **out_event);
  // Sets `kind` and `handle` of `native`, valid as long as the event.
  tn_status (*export_event)(const tn_backend_call *call, void *event, tn_native *native);
  // Since ABI 1.1. Sets `kind` and `handle` of `native` to where one piece of work can be queued,
  // after all that the stream holds and before all that it will be given.
  tn_status (*export_queue)(const tn_backend_call *call, tn_native *native);
  // Since ABI 1.1, for traces and profiles. Queues a reading of the device's clock, in nanoseconds
  // from any origin, after all that the stream holds. `target` is as in `download`.
  tn_status (*queue_timestamp)(const tn_backend_call *call, uint64_t *target);
  // Since ABI 1.1. The DLDeviceType of the plain memory that `export_memory` describes, or 0 if
  // DLPack has none. Its `handle` and `offset` are then DLPack's `data` and `byte_offset`, and the
  // N of "name:N" is the `device_id`.
  int32_t dlpack_type;
  uint32_t padding;
} tn_device_def;

#endif
