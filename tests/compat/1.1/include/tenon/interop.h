// Sharing memory with other code, without copies: import, export and DLPack.
#ifndef TENON_INTEROP_H
#define TENON_INTEROP_H

#include <tenon/common.h>

enum {
  TN_IMPORT_READ_ONLY = 1 << 0,
  TN_IMPORT_FROZEN = 1 << 1, // its values never change: as tn_tensor_freeze
  // The owner calls tn_tensor_mark_written after each refill, so copies may be kept between calls.
  TN_IMPORT_REPORTS_WRITES = 1 << 2,
  // When its last reference goes, the memory joins the pool instead of going back to its owner.
  TN_IMPORT_ADOPT = 1 << 3
};

// Memory to wrap. It is read during tn_tensor_import alone.
typedef struct tn_import {
  uint32_t size;
  uint32_t flags;
  const char *backend; // whose device knows the memory and the event; null for host memory
  const tn_memory *memory;
  tn_dtype dtype;
  uint32_t rank;
  const int64_t *shape;
  // The layout is dense, unless one of these or the memory's `row_pitch` is given.
  const int64_t *strides;        // in elements
  const int64_t *physical_shape; // of the dense array whose corner the tensor is
  uint32_t row_rank;             // how many of the last axes make up a row of `row_pitch`; 0 for 1
  uint32_t padding;
  // Completes when the values are there: an event of the backend's, or of the kind "fd", which is a
  // descriptor that becomes readable. Keep a backend's event alive until `release`.
  const tn_native *ready;
  void (*release)(void *release_data);
  void *release_data;
} tn_import;

// Wraps memory without copying it.
// Ownership: the tensor is the open scope's, or else the caller's. `release` runs once, on any
// thread, when Tenon and all its queued work are done with the memory. On failure it does not run,
// and the memory is still the caller's.
// Threads: the context's.
TN_API tn_status tn_tensor_import(tn_context *context, const tn_import *source,
                                  tn_tensor **out_tensor);

// Reports that the owner has refilled imported memory, or will have when `ready` (optional, as in
// tn_import) completes.
// Ownership: `ready` stays the caller's, as in tn_import. Threads: any, as the writer.
TN_API tn_status tn_tensor_mark_written(tn_tensor *tensor, const tn_native *ready);

// What a backend can import, as tn_format items. Host memory is always among them, and is all that
// null gives. Starts the backend.
// Ownership: the caller releases the list. Threads: any.
TN_API tn_status tn_list_formats(tn_runtime *runtime, const char *backend, tn_list **out_list);

// A loan. It and all that it points to are Tenon's, and valid until tn_export_release.
typedef struct tn_export {
  uint32_t size;
  uint32_t access;
  const tn_memory *memory;
  const tn_view *view;    // type, shape and strides
  const tn_native *ready; // wait for this before using the memory; null if there is no need
} tn_export;

// Lends out the tensor's memory on a backend (null for the host), moving it there if need be. While
// an export for writing exists, Tenon keeps no other copy between calls.
// Ownership: the caller releases the export, which keeps the storage until then.
// Threads: the context's, as a reader or the writer.
TN_API tn_status tn_tensor_export(tn_context *context, tn_tensor *tensor, const char *backend,
                                  uint32_t access, tn_export **out_export);

// Ends the loan. `done` (optional, as `ready` in tn_import) completes when the consumer's work on
// the memory has. For a device's memory, a descriptor is waited for here.
// Ownership: ends the caller's, unless this fails. Keep `done` alive until the tensor has been
// waited for or is gone.
// Threads: any.
TN_API tn_status tn_export_release(tn_export *exported, const tn_native *done);

struct DLManagedTensor;
struct DLManagedTensorVersioned;

// Wraps a DLPack tensor in host memory, which may be pinned or managed by CUDA or ROCm.
// Ownership: as in tn_tensor_import, with the deleter as `release`. Threads: the context's.
TN_API tn_status tn_tensor_from_dlpack(tn_context *context, struct DLManagedTensor *source,
                                       tn_tensor **out_tensor);

// The same for DLPack's versioned form, which may be read-only.
// Ownership: as in tn_tensor_import, with the deleter as `release`. Threads: the context's.
TN_API tn_status tn_tensor_from_dlpack_versioned(tn_context *context,
                                                 struct DLManagedTensorVersioned *source,
                                                 tn_tensor **out_tensor);

// Exports the tensor in host memory, for writing. This form cannot say "read-only", so it refuses a
// read-only or frozen tensor.
// Ownership: the caller calls the result's deleter, on any thread. Threads: the context's.
TN_API tn_status tn_tensor_to_dlpack(tn_context *context, tn_tensor *tensor,
                                     struct DLManagedTensor **out_managed);

// The same in DLPack's versioned form, which takes any tensor.
// Ownership: the caller calls the result's deleter, on any thread. Threads: the context's.
TN_API tn_status tn_tensor_to_dlpack_versioned(tn_context *context, tn_tensor *tensor,
                                               struct DLManagedTensorVersioned **out_managed);

// The DLDeviceType and the number of a backend's device. They are kDLCPU and 0 if it computes in
// host memory, or if DLPack has no type for its memory. Starts the backend. Since 1.1.
// Ownership: keeps nothing. Threads: the context's.
TN_API tn_status tn_backend_get_dlpack_device(tn_context *context, const char *backend,
                                              int32_t *out_type, int32_t *out_id);

enum {
  TN_DLPACK_COPY = 1 << 0,    // exports a dense copy, which is made on the device
  TN_DLPACK_NO_COPY = 1 << 1, // fails with TN_UNSUPPORTED rather than copy or upload anything
  TN_DLPACK_NO_WAIT = 1 << 2  // the consumer orders its work after Tenon's, as on a bound queue
};

// Exports the tensor in the memory of a backend's device, moving it there if need be, and waits for
// the work on it. It is TN_UNSUPPORTED if DLPack has no type for that device. What cannot be shared
// there is copied, and flagged so: an image, or a writable tensor whose memory is already shared
// elsewhere. Since 1.1.
// Ownership: the caller calls the result's deleter, on any thread, once its own work on the memory
// is done. Threads: the context's.
TN_API tn_status tn_tensor_to_dlpack_on_device(tn_context *context, tn_tensor *tensor,
                                               const char *backend, uint32_t flags,
                                               struct DLManagedTensorVersioned **out_managed);

#endif
