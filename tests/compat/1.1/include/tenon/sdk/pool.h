// A pool that keeps freed blocks for reuse, in front of an allocator that is slow to call.
#ifndef TENON_SDK_POOL_H
#define TENON_SDK_POOL_H

#include <pthread.h>
#include <tenon/sdk/services.h>

// Where blocks come from. A block is opaque: it may be an address or a device's handle.
typedef struct tn_pool_source {
  // Returns TN_OUT_OF_MEMORY when full: the pool then frees what it keeps, and asks again.
  tn_status (*allocate)(void *data, uint64_t bytes, void **out_block);
  void (*free)(void *data, void *block, uint64_t bytes);
  void *data;
  uint64_t keep_bytes; // the most to keep idle; with 0, blocks have exactly the size asked for
  uint64_t max_block;  // no size is rounded up beyond this; 0 for no limit
} tn_pool_source;

typedef struct tn_pool_stats {
  uint64_t used_bytes; // handed out, with their rounding
  uint64_t idle_bytes;
  uint64_t allocations; // blocks that came from the source
  uint64_t reuses;
} tn_pool_stats;

typedef struct tni_pool_entry {
  struct tni_pool_entry *next_of_size;
  struct tni_pool_entry *older;
  struct tni_pool_entry *newer;
  void *block;
  uint64_t bytes;
} tni_pool_entry;

#define TNI_POOL_MEMORY "idle blocks in its pools"

enum { TNI_POOL_SMALLEST = 256, TNI_POOL_BINS = 64, TNI_POOL_ORDERED = 256 };

// Its fields are private. Any number of threads may use it at once.
typedef struct tn_pool {
  const tn_host *host;
  tn_pool_source source;
  pthread_mutex_t lock;
  tni_pool_entry *bins[TNI_POOL_BINS]; // by the logarithm of the size
  tni_pool_entry *oldest;
  tni_pool_entry *newest;
  tni_pool_entry *spare; // so that a warm pool does not call the host's allocator either
  tn_pool_stats stats;
} tn_pool;

static inline void tn_pool_init(tn_pool *pool, const tn_host *host, const tn_pool_source *source) {
  memset(pool, 0, sizeof *pool);
  pool->host = host;
  pool->source = *source;
  pthread_mutex_init(&pool->lock, NULL);
}

static inline int tni_pool_bin(uint64_t bytes) {
  return 63 - __builtin_clzll(bytes | 1);
}

// The size of the block that serves `bytes`. There are four sizes to each doubling, so a block is
// at most a quarter too large.
static inline uint64_t tn_pool_block_size(const tn_pool *pool, uint64_t bytes) {
  if (bytes > pool->source.keep_bytes || bytes > UINT64_MAX / 2) {
    return bytes;
  }
  const uint64_t quarter = (UINT64_C(1) << tni_pool_bin(bytes)) / 4;
  const uint64_t step = quarter > TNI_POOL_SMALLEST ? quarter : (uint64_t)TNI_POOL_SMALLEST;
  const uint64_t rounded = (bytes + step - 1) / step * step;
  return pool->source.max_block && rounded > pool->source.max_block ? bytes : rounded;
}

// With the lock held: takes an idle entry out of both lists, and returns its block.
static inline void *tni_pool_unlink(tn_pool *pool, tni_pool_entry *entry) {
  tni_pool_entry **link = &pool->bins[tni_pool_bin(entry->bytes)];
  while (*link != entry) {
    link = &(*link)->next_of_size;
  }
  *link = entry->next_of_size;
  *(entry->older ? &entry->older->newer : &pool->oldest) = entry->newer;
  *(entry->newer ? &entry->newer->older : &pool->newest) = entry->older;
  pool->stats.idle_bytes -= entry->bytes;
  tn_report_memory(pool->host, NULL, TNI_POOL_MEMORY, -1, -(int64_t)entry->bytes);
  entry->next_of_size = pool->spare;
  pool->spare = entry;
  return entry->block;
}

// Frees idle blocks, the longest idle first, until at most `keep_bytes` remain.
static inline void tn_pool_trim(tn_pool *pool, uint64_t keep_bytes) {
  pthread_mutex_lock(&pool->lock);
  while (pool->oldest && pool->stats.idle_bytes > keep_bytes) {
    const uint64_t bytes = pool->oldest->bytes;
    void *block = tni_pool_unlink(pool, pool->oldest);
    pthread_mutex_unlock(&pool->lock);
    pool->source.free(pool->source.data, block, bytes);
    pthread_mutex_lock(&pool->lock);
  }
  pthread_mutex_unlock(&pool->lock);
}

// A block of at least `bytes`, which is not 0. Its contents are whatever they were.
static inline tn_status tn_pool_take(tn_pool *pool, uint64_t bytes, void **out_block) {
  const uint64_t size = tn_pool_block_size(pool, bytes);
  pthread_mutex_lock(&pool->lock);
  tni_pool_entry *entry = pool->bins[tni_pool_bin(size)];
  while (entry && entry->bytes != size) {
    entry = entry->next_of_size;
  }
  if (entry) {
    *out_block = tni_pool_unlink(pool, entry);
    pool->stats.used_bytes += size;
    pool->stats.reuses++;
  }
  pthread_mutex_unlock(&pool->lock);
  if (entry) {
    return TN_OK;
  }
  tn_status status = pool->source.allocate(pool->source.data, size, out_block);
  if (status == TN_OUT_OF_MEMORY) {
    tn_pool_trim(pool, 0);
    status = pool->source.allocate(pool->source.data, size, out_block);
  }
  if (status == TN_OK) {
    pthread_mutex_lock(&pool->lock);
    pool->stats.used_bytes += size;
    pool->stats.allocations++;
    pthread_mutex_unlock(&pool->lock);
  }
  return status;
}

// With the lock held: adds a block to the idle ones, unless there is no memory to note it in.
static inline int tni_pool_keep(tn_pool *pool, void *block, uint64_t size) {
  tni_pool_entry *entry = pool->spare;
  if (entry) {
    pool->spare = entry->next_of_size;
  } else {
    entry = (tni_pool_entry *)tn_calloc(pool->host, 1, sizeof *entry);
  }
  if (!entry) {
    return 0;
  }
  tni_pool_entry **bin = &pool->bins[tni_pool_bin(size)];
  // In order of address, so that work which repeats gets the same blocks, however they came back.
  for (int i = 0; i < TNI_POOL_ORDERED && *bin && (uintptr_t)(*bin)->block < (uintptr_t)block;
       i++) {
    bin = &(*bin)->next_of_size;
  }
  const tni_pool_entry filled = {*bin, pool->newest, NULL, block, size};
  *entry = filled;
  *bin = entry;
  *(pool->newest ? &pool->newest->newer : &pool->oldest) = entry;
  pool->newest = entry;
  pool->stats.idle_bytes += size;
  tn_report_memory(pool->host, NULL, TNI_POOL_MEMORY, 1, (int64_t)size);
  return 1;
}

// Returns a block that no work uses any more. `bytes` is what was asked of tn_pool_take.
static inline void tn_pool_give(tn_pool *pool, void *block, uint64_t bytes) {
  const uint64_t size = tn_pool_block_size(pool, bytes);
  pthread_mutex_lock(&pool->lock);
  pool->stats.used_bytes -= size;
  const int kept = size <= pool->source.keep_bytes && tni_pool_keep(pool, block, size);
  pthread_mutex_unlock(&pool->lock);
  if (kept) {
    tn_pool_trim(pool, pool->source.keep_bytes);
  } else {
    pool->source.free(pool->source.data, block, size);
  }
}

static inline tn_pool_stats tn_pool_get_stats(tn_pool *pool) {
  pthread_mutex_lock(&pool->lock);
  const tn_pool_stats stats = pool->stats;
  pthread_mutex_unlock(&pool->lock);
  return stats;
}

// Frees all that is idle. Every block must have been given back.
static inline void tn_pool_destroy(tn_pool *pool) {
  tn_pool_trim(pool, 0);
  while (pool->spare) {
    tni_pool_entry *entry = pool->spare;
    pool->spare = entry->next_of_size;
    tn_free(pool->host, entry);
  }
  pthread_mutex_destroy(&pool->lock);
}

#endif
