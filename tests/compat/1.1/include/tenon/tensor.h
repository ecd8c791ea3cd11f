// Tensors: counted references to views of a storage, which any backend can use.
//
// A storage may have any number of readers at once, or one writer. Tenon does not check that.
#ifndef TENON_TENSOR_H
#define TENON_TENSOR_H

#include <tenon/common.h>

// Makes a dense tensor in host memory: a copy of `data`, or zeros if that is null.
// Ownership: the tensor is the open scope's, or else the caller's. Threads: the context's.
TN_API tn_status tn_tensor_create(tn_context *context, tn_dtype dtype, uint32_t rank,
                                  const int64_t *shape, const void *data, tn_tensor **out_tensor);

// Makes another view of the same storage. Strides (null for dense) and offset count elements; the
// offset is from `tensor`'s first element. A view that leaves the storage is refused.
// Ownership: the view is the open scope's, or else the caller's. It keeps the storage.
// Threads: the context's.
TN_API tn_status tn_tensor_view(tn_context *context, tn_tensor *tensor, uint32_t rank,
                                const int64_t *shape, const int64_t *strides, int64_t offset,
                                tn_tensor **out_tensor);

// Adds a reference. Accepts null.
// Ownership: the caller releases it. Threads: any.
TN_API void tn_tensor_retain(tn_tensor *tensor);

// Drops a reference. The storage goes with its last view, once its device work is done.
// Ownership: ends one of the caller's. Threads: any.
TN_API void tn_tensor_release(tn_tensor *tensor);

// Type, shape and strides; null for null. For its values, map or read it.
// Ownership: borrowed, and valid as long as the tensor. Threads: any.
TN_API const tn_view *tn_tensor_describe(const tn_tensor *tensor);

// Copies the values out, dense and row-major, waiting for a device if need be. `bytes` must be
// their exact size.
// Ownership: keeps nothing. Threads: any, as a reader.
TN_API tn_status tn_tensor_read(tn_tensor *tensor, void *target, size_t bytes);

// Copies the values in, in the same form. A view that overlaps itself is refused.
// Ownership: keeps nothing. Threads: any, as the writer.
TN_API tn_status tn_tensor_write(tn_tensor *tensor, const void *source, size_t bytes);

enum { TN_ACCESS_READ = 1 << 0, TN_ACCESS_WRITE = 1 << 1 }; // writing includes reading

// The address of the first element in host memory; the tensor's strides apply.
// Ownership: borrowed, until the storage is next written, or next used at all if you asked to
// write. To share it for longer, export it.
// Threads: any, as a reader or the writer.
TN_API tn_status tn_tensor_map(tn_tensor *tensor, uint32_t access, void **out_data);

// Makes the storage constant for good, so that backends may pack it and plans may fold it.
// Ownership: keeps nothing. Threads: any, while no other writes it.
TN_API tn_status tn_tensor_freeze(tn_tensor *tensor);

// Has Tenon refuse every write to the storage, for good. Unlike freezing, it promises nothing of
// the values, so the owner of imported memory may still refill it. Since 1.1.
// Ownership: keeps nothing. Threads: any, while no other writes it.
TN_API tn_status tn_tensor_make_read_only(tn_tensor *tensor);

// Copies the storage to a backend's memory (null for the host's) now, rather than on first need.
// Ownership: the storage keeps the copy. Threads: the context's, as a reader.
TN_API tn_status tn_tensor_prefetch(tn_context *context, tn_tensor *tensor, const char *backend);

// Brings them all to host memory with one wait, where reading each would wait for each. A slot may
// be null. Since 1.1.
// Ownership: the storages keep the copies. Threads: the context's, as a reader.
TN_API tn_status tn_tensors_to_host(tn_context *context, tn_tensor *const *tensors, uint32_t count);

// Waits for the device work that reads or writes it, and returns its failure, if any.
// Ownership: keeps nothing. Threads: any.
TN_API tn_status tn_tensor_wait(tn_tensor *tensor);

enum { TN_TENSOR_FROZEN = 1 << 0, TN_TENSOR_READ_ONLY = 1 << 1, TN_TENSOR_IMPORTED = 1 << 2 };

typedef struct tn_tensor_state {
  uint32_t size; // set by the caller
  uint32_t flags;
  uint64_t storage; // as in tracker events
  uint32_t references;
  uint32_t copies;   // how many memory spaces hold the current values
  const char *space; // one of them: "host" if that does; valid as long as the tensor
} tn_tensor_state;

// Fills in `state`, as far as its `size` reaches.
// Ownership: keeps nothing. Threads: any.
TN_API tn_status tn_tensor_get_state(tn_tensor *tensor, tn_tensor_state *state);

#endif
