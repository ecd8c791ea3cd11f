// A context's blocks. Its thread takes them without a lock, and any thread may give them back.
#ifndef TENSOR_POOL_H
#define TENSOR_POOL_H

#include "tensor/storage.h"

enum { SMALLEST_BLOCK = 64, SIZE_CLASSES = 168 };

// Free lists of blocks, by size class. Only the owning thread touches `free`. Any thread gives a
// block back by pushing it on `returned`, which the owner drains as it takes the next. A closed
// pool lives on until its last block is freed, since tensors may outlive their context.
struct pool {
  _Atomic(struct block *) returned;
  _Atomic uint64_t freed_bytes; // charges of the blocks that were freed instead of returned

  tn_runtime *runtime;
  uint64_t charged_bytes, peak_bytes;
  uint64_t cached_bytes, limit;
  uint64_t next_id, end_id;
  struct block *free[SIZE_CLASSES];

  // Guarded by the tracker's lock.
  struct link link, blocks;
  bool closed;
};

void pool_init(struct pool *pool, tn_runtime *runtime, uint64_t limit);
tn_status pool_create(tn_runtime *runtime, struct pool **out_pool);
// The pool goes with its last block.
void pool_close(struct pool *pool);
// Frees the blocks that are not in use.
void pool_trim(struct pool *pool);

// Four classes to each doubling.
static inline uint32_t size_class_of(uint64_t bytes) {
  if (bytes <= SMALLEST_BLOCK) {
    return 0;
  }
  const uint32_t power = 63 - (uint32_t)__builtin_clzll(bytes - 1);
  return (power - 6) * 4 + (uint32_t)((bytes - 1) >> (power - 2) & 3) + 1;
}

// A block with room for `bytes`, whose storage and tensor are unused; null with the error set.
struct block *pool_take(struct pool *pool, uint64_t bytes);
// The same without room to grow, for what may well stay for long, as weights do.
struct block *pool_take_lasting(struct pool *pool, uint64_t bytes);
// The same with no bytes, and with its own `data`, which the caller may point elsewhere.
struct block *pool_take_bare(struct pool *pool);
void pool_give(struct block *block);
// Counts the block's storage among the host's bytes, until it is given back.
void pool_charge(struct block *block, uint64_t bytes);
uint64_t pool_next_id(struct pool *pool);

// Working memory, at `host`, for storage_release to give back; null with the error set.
struct storage *pool_memory(struct pool *pool, uint64_t bytes);

#endif
