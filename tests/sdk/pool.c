// The SDK's pool of blocks.
#include "plain_host.h"

#include <criterion/criterion.h>
#include <stdatomic.h>
#include <tenon/sdk/pool.h>

static tn_pool pool;
static uint64_t capacity = UINT64_MAX;
static _Atomic uint64_t held;

static tn_status allocate(void *data, uint64_t bytes, void **out_block) {
  (void)data;
  if (held + bytes > capacity) {
    return TN_OUT_OF_MEMORY;
  }
  held += bytes;
  *out_block = malloc(bytes);
  return TN_OK;
}

static void release(void *data, void *block, uint64_t bytes) {
  (void)data;
  held -= bytes;
  free(block);
}

static void start(uint64_t keep_bytes, uint64_t max_block) {
  tn_pool_init(&pool, &plain_host,
               &(tn_pool_source){allocate, release, NULL, keep_bytes, max_block});
}

static void assert_all_returns(void) {
  cr_assert_eq(tn_pool_get_stats(&pool).used_bytes, 0);
  tn_pool_destroy(&pool);
  cr_assert_eq(held, 0);
}

static void *take(uint64_t bytes) {
  void *block = NULL;
  cr_assert_eq(tn_pool_take(&pool, bytes, &block), TN_OK);
  return block;
}

Test(pool, a_block_serves_the_next_request_of_about_its_size) {
  start(1 << 20, 0);
  void *block = take(5000);
  tn_pool_give(&pool, block, 5000);
  void *larger = take(6000);
  cr_assert_neq(larger, block);
  cr_assert_eq(take(4500), block);
  cr_assert(tn_pool_get_stats(&pool).reuses == 1 && tn_pool_get_stats(&pool).allocations == 2);
  tn_pool_give(&pool, block, 4500);
  tn_pool_give(&pool, larger, 6000);
  assert_all_returns();
}

Test(pool, the_same_requests_get_the_same_blocks_however_those_came_back) {
  start(1 << 20, 0);
  void *const blocks[] = {take(100), take(100)};
  void *firsts[2];
  for (int order = 0; order < 2; order++) {
    tn_pool_give(&pool, blocks[order], 100);
    tn_pool_give(&pool, blocks[1 - order], 100);
    firsts[order] = take(100);
    (void)take(100);
  }
  cr_assert_eq(firsts[0], firsts[1]);
  tn_pool_give(&pool, blocks[0], 100);
  tn_pool_give(&pool, blocks[1], 100);
  assert_all_returns();
}

Test(pool, rounding_wastes_at_most_a_quarter_and_respects_the_largest_block) {
  start(UINT64_MAX, 1000000);
  for (uint64_t bytes = 1024; bytes <= 1000000; bytes += 97) {
    const uint64_t size = tn_pool_block_size(&pool, bytes);
    if (size < bytes || size > bytes + bytes / 4 || size > 1000000) {
      cr_assert_fail("%d bytes take %d", (int)bytes, (int)size);
    }
  }
  cr_assert_eq(tn_pool_block_size(&pool, UINT64_MAX), UINT64_MAX);
  assert_all_returns();
}

Test(pool, the_longest_idle_blocks_go_when_it_keeps_too_much) {
  start(2048, 0);
  void *blocks[] = {take(1024), take(1024), take(1024)};
  for (int i = 0; i < 3; i++) {
    tn_pool_give(&pool, blocks[i], 1024);
  }
  cr_assert_eq(held, 2048);
  const void *kept[] = {take(1024), take(1024)};
  cr_assert(tn_pool_get_stats(&pool).reuses == 2 && kept[0] != blocks[0] && kept[1] != blocks[0]);
  tn_pool_give(&pool, blocks[1], 1024);
  tn_pool_give(&pool, blocks[2], 1024);
  assert_all_returns();
}

Test(pool, one_that_keeps_nothing_asks_for_exact_sizes) {
  start(0, 0);
  void *block = take(7);
  cr_assert_eq(held, 7);
  tn_pool_give(&pool, block, 7);
  cr_assert_eq(held, 0);
  assert_all_returns();
}

Test(pool, idle_blocks_make_way_when_the_source_is_full) {
  void *block = NULL;
  capacity = 4096;
  start(1 << 20, 0);
  tn_pool_give(&pool, take(2048), 2048);
  tn_pool_give(&pool, take(4096), 4096);
  cr_assert_eq(tn_pool_take(&pool, 4097, &block), TN_OUT_OF_MEMORY);
  assert_all_returns();
}

// Each block must be this thread's alone while it has it.
static void *churn(void *mark) {
  for (uint64_t i = 0; i < 2000; i++) {
    const uint64_t bytes = 8 + i * 37 % 3000;
    void *block = NULL;
    if (tn_pool_take(&pool, bytes, &block) != TN_OK) {
      return mark;
    }
    *(void *volatile *)block = mark;
    sched_yield();
    const bool own = *(void *volatile *)block == mark;
    tn_pool_give(&pool, block, bytes);
    if (!own) {
      return mark;
    }
  }
  return NULL;
}

Test(pool, threads_share_it) {
  pthread_t threads[3];
  char marks[3];
  start(8192, 0);
  for (int i = 0; i < 3; i++) {
    pthread_create(&threads[i], NULL, churn, &marks[i]);
  }
  for (int i = 0; i < 3; i++) {
    void *failure = NULL;
    pthread_join(threads[i], &failure);
    cr_expect_null(failure);
  }
  assert_all_returns();
}
