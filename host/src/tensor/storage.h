// The structs of tensors and their storage, which share one block with their bytes.
#ifndef TENSOR_STORAGE_H
#define TENSOR_STORAGE_H

#include "base/reclaim.h"
#include "tensor/layout.h"

// A storage's tag says, in one load, whether a warm call may use it as it is. Above these bits is
// its identity if it is frozen, and otherwise its runtime's address.
enum {
  TAG_INDIRECT = 1 << 0, // its tensors have no usable address: ask its residency
  TAG_STALE = 1 << 1,    // host memory lacks the current values
  TAG_PENDING = 1 << 2,  // a descriptor must become readable first
  TAG_COPIED = 1 << 3,   // a device has a copy
  TAG_ATTACHED = 1 << 4,
  TAG_READ_ONLY = 1 << 5,
  TAG_IMPORTED = 1 << 6,
  TAG_FROZEN = 1 << 7,
  TAG_SHIFT = 8,

  TAG_NOT_READY_ON_HOST = TAG_INDIRECT | TAG_STALE | TAG_PENDING,
  TAG_HARMLESS_TO_READ = TAG_COPIED | TAG_ATTACHED | TAG_READ_ONLY | TAG_IMPORTED
};

// Who made a storage. Each is an atom's text, or null.
struct origin {
  const char *op, *backend, *plugin;
};

// The values behind one or more tensors. Plain host memory needs only `host`. A storage gets a
// residency when it first meets a device, an attachment or other code's memory, and keeps it. The
// tag's bits summarise the residency, so that a warm call need not lock it.
struct storage {
  _Atomic uint64_t tag;
  atomic_uint refs; // one for each tensor
  uint64_t id;      // 0 for the host's own working memory
  uint64_t bytes;
  char *host;
  _Atomic(struct residency *) residency; // null while it is plain host memory
  struct storage *base;                  // the arena that `host` lies in
  struct origin origin;
  struct deferred_ref later; // for a release on a plugin's thread
};

// A view of a storage. Its layout and offset never change, and lie wholly inside the storage.
struct tn_tensor {
  struct storage *storage;
  // The addresses that it reaches; offsets into the storage if it has no address.
  uintptr_t begin, end;
  struct layout layout;
  int64_t offset; // bytes from the storage's start to the first element
  atomic_uint refs;
  bool uninitialised;   // a plan made it for a step that has not run yet
  bool listed;          // in its context's list of scoped tensors, which holds it
  atomic_bool in_graph; // it is one of a graph's constants, given or folded
  uint32_t scope_depth; // of the scope that owns it, or 0
  tn_tensor *scope_next;
  _Atomic(struct plugin_hold *) holds; // those of its references that plugins have (holdings.h)
  int64_t dims[2 * TN_MAX_RANK];
};

// What a pool hands out: a storage, its first tensor and their bytes, in one allocation. A further
// view takes a block too, and leaves the storage in it unused. Large bytes lie apart, in a
// buffer that is borrowed from the runtime's spares for as long as the block is in use.
struct block {
  _Alignas(CACHE_LINE) struct storage storage;
  tn_tensor tensor;
  struct pool *pool;
  tn_runtime *runtime;
  struct block *next;      // while it is free
  _Atomic uint64_t charge; // 1 more than the bytes that it adds to the host's figures, or 0
  char *data;
  uint64_t capacity;
  _Atomic uint64_t borrowed; // the size of `data`, if that is a spare
  uint64_t counted_in;       // the last walk that has counted its storage; under the tracker's lock
  uint32_t size_class;
  bool uncached;               // it, or what it has borrowed, is freed at once, not kept for reuse
  void (*release)(void *data); // of adopted memory
  void *release_data;
  struct link link; // among all of its pool's
};

static inline struct block *block_of(const struct storage *storage) {
  return CONTAINER_OF(storage, struct block, storage);
}

static inline tn_runtime *runtime_of(const struct storage *storage) {
  return block_of(storage)->runtime;
}

static inline uint64_t plain_tag(const tn_runtime *runtime) {
  return (uint64_t)(uintptr_t)runtime << TAG_SHIFT;
}

static inline uint64_t tag_of(const tn_tensor *tensor) {
  return load_acquire(&tensor->storage->tag);
}

// The same for a storage all its life, once it is frozen.
static inline uint64_t identity_of(const tn_tensor *tensor) {
  return tag_of(tensor) & ~(uint64_t)(TAG_NOT_READY_ON_HOST | TAG_HARMLESS_TO_READ);
}

static inline void storage_set_tag(struct storage *storage, uint64_t bits, bool set) {
  if (set) {
    atomic_fetch_or(&storage->tag, bits);
  } else {
    atomic_fetch_and(&storage->tag, ~bits);
  }
}

static inline void storage_retain(struct storage *storage) {
  atomic_fetch_add(&storage->refs, 1);
}

// Accepts null.
void storage_release(struct storage *storage);

#endif
