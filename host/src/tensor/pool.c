// Takes, recycles and frees blocks.
#include "tensor/pool.h"

#include "base/flags.h"
#include "base/heap.h"
#include "base/poison.h"
#include "tensor/tracker.h"

#include <inttypes.h>

enum { IDS_AT_ONCE = 1 << 16 };

// In `returned`, once nobody drains it.
#define CLOSED ((struct block *)1)

void pool_init(struct pool *pool, tn_runtime *runtime, uint64_t limit) {
  memset(pool, 0, sizeof *pool);
  pool->runtime = runtime;
  pool->limit = limit;
  ring_init(&pool->blocks);
  lock(&runtime->tracker->lock);
  ring_append(&runtime->tracker->pools, &pool->link);
  unlock(&runtime->tracker->lock);
}

tn_status pool_create(tn_runtime *runtime, struct pool **out_pool) {
  struct pool *pool = memory_aligned(&runtime->platform, round_up(sizeof *pool, CACHE_LINE));
  if (!pool) {
    return out_of_memory();
  }
  pool_init(pool, runtime_hold(runtime), (uint64_t)flag_host(runtime, FLAG_POOL_BYTES));
  *out_pool = pool;
  return TN_OK;
}

// Takes the tracker's lock from the caller.
static void unlock_and_free_if_done(struct pool *pool) {
  tn_runtime *runtime = pool->runtime;
  const bool done = pool->closed && ring_empty(&pool->blocks);
  if (done) {
    ring_remove(&pool->link);
  }
  unlock(&runtime->tracker->lock);
  if (done) {
    DELETE(runtime, pool);
    runtime_drop(runtime);
  }
}

static uint64_t uncharge(struct block *block) {
  const uint64_t charge = load_relaxed(&block->charge);
  store_relaxed(&block->charge, 0);
  return charge ? charge - 1 : 0;
}

static void free_block(struct block *block) {
  struct pool *pool = block->pool;
  if (block->release) {
    block->release(block->release_data);
  }
  if (block->data == (char *)(block + 1)) {
    ASAN_UNPOISON_MEMORY_REGION(block->data, block->capacity);
  }
  const uint64_t charge = uncharge(block);
  const tn_platform platform = pool->runtime->platform;
  lock(&pool->runtime->tracker->lock);
  atomic_fetch_add(&pool->freed_bytes, charge);
  if (pool->closed) {
    atomic_fetch_sub(&pool->runtime->tracker->peak_sum, charge);
  }
  ring_remove(&block->link);
  unlock_and_free_if_done(pool);
  memory_free(&platform, block);
}

static void free_chain(struct block *block) {
  for (struct block *next = NULL; block; block = next) {
    next = block->next;
    free_block(block);
  }
}

static void free_cached(struct pool *pool) {
  pool->cached_bytes = 0;
  for (size_t i = 0; i < SIZE_CLASSES; i++) {
    struct block *chain = pool->free[i];
    pool->free[i] = NULL;
    free_chain(chain);
  }
}

static void drain(struct pool *pool) {
  struct block *block = atomic_exchange_explicit(&pool->returned, NULL, memory_order_acquire);
  for (struct block *next = NULL; block; block = next) {
    next = block->next;
    pool->charged_bytes -= uncharge(block);
    block->next = pool->free[block->size_class];
    pool->free[block->size_class] = block;
    pool->cached_bytes += sizeof *block + block->capacity;
  }
  // All of it goes, so that sizes which are no longer asked for do not stay for good.
  if (UNLIKELY(pool->cached_bytes > pool->limit)) {
    free_cached(pool);
  }
}

void pool_trim(struct pool *pool) {
  drain(pool);
  free_cached(pool);
}

static uint64_t live_bytes(struct pool *pool) {
  return pool->charged_bytes - load_relaxed(&pool->freed_bytes);
}

void pool_close(struct pool *pool) {
  free_cached(pool);
  free_chain(atomic_exchange(&pool->returned, CLOSED));
  struct tracker *tracker = pool->runtime->tracker;
  lock(&tracker->lock);
  tracker->past_peak = tracker_peak(tracker);
  atomic_fetch_sub(&tracker->peak_sum, pool->peak_bytes - live_bytes(pool));
  pool->closed = true;
  unlock_and_free_if_done(pool);
}

static uint64_t class_capacity(uint32_t size_class) {
  return size_class ? (uint64_t)(5 + (size_class - 1) % 4) << ((size_class - 1) / 4 + 4)
                    : SMALLEST_BLOCK;
}

static struct block *no_memory_for(uint64_t bytes) {
  (void)tn_set_error(TN_FAILED, "out of memory for %" PRIu64 " bytes", bytes);
  return NULL;
}

struct block *pool_take_bare(struct pool *pool) {
  struct block *block = pool_take(pool, 0);
  // One that is itself a scrap of adopted memory goes back to its owner.
  while (block && block->data != (char *)(block + 1)) {
    block->uncached = true;
    pool_give(block);
    block = pool_take(pool, 0);
  }
  return block;
}

static struct block *borrow(struct pool *pool, uint64_t bytes, uint64_t capacity) {
  struct block *block = pool_take_bare(pool);
  if (!block) {
    return NULL;
  }
  const struct spare spare = spares_take(pool->runtime, bytes, capacity);
  if (!spare.data) {
    pool_give(block);
    return no_memory_for(bytes);
  }
  block->data = spare.data;
  block->uncached = bytes > pool->limit;
  store_relaxed(&block->borrowed, spare.capacity);
  return block;
}

static NOINLINE void return_borrowed(struct block *block) {
  const struct spare spare = {block->data, load_relaxed(&block->borrowed)};
  store_relaxed(&block->borrowed, 0);
  if (block->uncached || load_relaxed(&block->runtime->released)) {
    ASAN_UNPOISON_MEMORY_REGION(spare.data, spare.capacity);
    DELETE(block->runtime, spare.data);
  } else {
    spares_give(block->runtime, spare, block->storage.id == 0);
  }
  block->data = (char *)(block + 1);
  block->uncached = false;
}

static NOINLINE struct block *new_block(struct pool *pool, uint64_t bytes) {
  tn_runtime *runtime = pool->runtime;
  const bool uncached = bytes > pool->limit;
  const uint32_t size_class = uncached ? 0 : size_class_of(bytes);
  const uint64_t capacity = uncached ? bytes : class_capacity(size_class);
  if (bytes >= LARGE_BUFFER) {
    return borrow(pool, bytes, capacity);
  }
  struct block *block = memory_aligned(&runtime->platform, sizeof *block + capacity);
  if (!block && pool->cached_bytes != 0) {
    free_cached(pool);
    block = memory_aligned(&runtime->platform, sizeof *block + capacity);
  }
  if (!block) {
    return no_memory_for(bytes);
  }
  memset(block, 0, sizeof *block);
  block->pool = pool;
  block->runtime = runtime;
  block->data = (char *)(block + 1);
  block->capacity = capacity;
  block->size_class = size_class;
  block->uncached = uncached;
  ASAN_POISON_MEMORY_REGION(block->data + bytes, capacity - bytes);
  lock(&runtime->tracker->lock);
  ring_append(&pool->blocks, &block->link);
  unlock(&runtime->tracker->lock);
  return block;
}

struct block *pool_take(struct pool *pool, uint64_t bytes) {
  if (load_relaxed(&pool->returned)) {
    drain(pool);
  }
  const uint32_t size_class = size_class_of(bytes);
  struct block *block = size_class < SIZE_CLASSES ? pool->free[size_class] : NULL;
  if (UNLIKELY(!block || block->capacity < bytes)) { // an adopted block may be short of its class
    return new_block(pool, bytes);
  }
  pool->free[size_class] = block->next;
  pool->cached_bytes -= sizeof *block + block->capacity;
  ASAN_UNPOISON_MEMORY_REGION(block->data, bytes);
  return block;
}

struct block *pool_take_lasting(struct pool *pool, uint64_t bytes) {
  const uint32_t size_class = size_class_of(bytes);
  if (load_relaxed(&pool->returned)) {
    drain(pool);
  }
  const bool has_adopted = size_class < SIZE_CLASSES && pool->free[size_class];
  return bytes >= LARGE_BUFFER && !has_adopted ? borrow(pool, bytes, bytes)
                                               : pool_take(pool, bytes);
}

void pool_give(struct block *block) {
  struct pool *pool = block->pool;
  if (UNLIKELY(load_relaxed(&block->borrowed) != 0)) {
    return_borrowed(block);
  }
  if (block->data == (char *)(block + 1)) {
    ASAN_POISON_MEMORY_REGION(block->data, block->capacity);
  }
  struct block *head = load_relaxed(&pool->returned);
  do {
    if (UNLIKELY(block->uncached || head == CLOSED)) {
      free_block(block);
      return;
    }
    block->next = head;
  } while (!atomic_compare_exchange_weak_explicit(&pool->returned, &head, block,
                                                  memory_order_release, memory_order_relaxed));
}

void pool_charge(struct block *block, uint64_t bytes) {
  struct pool *pool = block->pool;
  store_relaxed(&block->charge, bytes + 1);
  pool->charged_bytes += bytes;
  const uint64_t live = live_bytes(pool);
  if (UNLIKELY(live > pool->peak_bytes)) {
    atomic_fetch_add(&pool->runtime->tracker->peak_sum, live - pool->peak_bytes);
    pool->peak_bytes = live;
  }
}

uint64_t pool_next_id(struct pool *pool) {
  if (UNLIKELY(pool->next_id == pool->end_id)) {
    pool->next_id = atomic_fetch_add(&pool->runtime->tracker->next_id, IDS_AT_ONCE) + 1;
    pool->end_id = pool->next_id + IDS_AT_ONCE;
  }
  return pool->next_id++;
}

struct storage *pool_memory(struct pool *pool, uint64_t bytes) {
  struct block *block = pool_take(pool, bytes);
  if (!block) {
    return NULL;
  }
  if (load_relaxed(&block->borrowed) != 0) {
    block->uncached = pool->limit == 0; // a large arena is worth keeping beyond the limit
  }
  block->storage.id = 0;
  block->storage.host = block->data;
  block->storage.bytes = bytes;
  store_relaxed(&block->storage.refs, 1);
  return &block->storage;
}
