// Guarded blocks for the runtime under test, and with it for its plugins' state and scratch memory.
#include "judge/memory.h"
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 64, HEADER = 64, GUARD = 128, GUARD_BYTE = 0xfd, POISON_BYTE = 0xff };

// Then come a guard, the caller's bytes and another guard.
typedef struct watched_block {
  struct watched_block *next;
  struct watched_block **link;
  size_t bytes;
  void *start;
} block;

bool memory_fail_at(watched_memory *memory, uint32_t allocation, bool is_lasting) {
  pthread_mutex_lock(&memory->lock);
  const bool is_reached = memory->countdown == 0;
  memory->countdown = allocation;
  memory->is_lasting = is_lasting;
  pthread_mutex_unlock(&memory->lock);
  return is_reached;
}

static bool is_to_fail(watched_memory *memory) {
  pthread_mutex_lock(&memory->lock);
  const bool fails = memory->countdown == 1 || (memory->countdown == 0 && memory->is_lasting);
  memory->countdown -= memory->countdown > 0;
  pthread_mutex_unlock(&memory->lock);
  return fails;
}

static void *allocate(void *data, size_t bytes, size_t alignment) {
  (void)alignment;
  watched_memory *memory = data;
  if (is_to_fail(memory)) {
    return NULL;
  }
  // Aligned by hand: the scraps that posix_memalign frees fill malloc's caches, and look like
  // leaks.
  uint8_t *start = bytes < SIZE_MAX / 2 ? malloc(ALIGNMENT + HEADER + GUARD + bytes + GUARD) : NULL;
  if (!start) {
    return NULL;
  }
  block *b = (block *)(start + -(uintptr_t)start % ALIGNMENT);
  uint8_t *usable = (uint8_t *)b + HEADER + GUARD;
  memset(usable - GUARD, GUARD_BYTE, GUARD);
  memset(usable, POISON_BYTE, bytes);
  memset(usable + bytes, GUARD_BYTE, GUARD);
  pthread_mutex_lock(&memory->lock);
  *b = (block){memory->blocks, &memory->blocks, bytes, start};
  if (b->next) {
    b->next->link = &b->next;
  }
  memory->blocks = b;
  memory->bytes += bytes;
  pthread_mutex_unlock(&memory->lock);
  return usable;
}

static bool is_intact(const uint8_t *guard) {
  return guard[0] == GUARD_BYTE && memcmp(guard, guard + 1, GUARD - 1) == 0;
}

static void inspect(watched_memory *memory, const block *b) {
  const uint8_t *usable = (const uint8_t *)b + HEADER + GUARD;
  const bool before = !is_intact(usable - GUARD);
  if (!memory->damage.chars[0] && (before || !is_intact(usable + b->bytes))) {
    message_add(&memory->damage,
                "wrote %s a block from the host, such as its scratch memory or its state",
                before ? "before the start of" : "past the end of");
  }
}

static void release(void *data, void *usable) {
  if (!usable) {
    return;
  }
  watched_memory *memory = data;
  block *b = (block *)((uint8_t *)usable - GUARD - HEADER);
  pthread_mutex_lock(&memory->lock);
  inspect(memory, b);
  *b->link = b->next;
  if (b->next) {
    b->next->link = b->link;
  }
  memory->bytes -= b->bytes;
  pthread_mutex_unlock(&memory->lock);
  free(b->start);
}

tn_platform memory_platform(watched_memory *memory) {
  return (tn_platform){
      .size = sizeof(tn_platform), .data = memory, .allocate = allocate, .free = release};
}

bool memory_is_damaged(watched_memory *memory, check_message *out_damage) {
  pthread_mutex_lock(&memory->lock);
  for (const block *b = memory->blocks; b; b = b->next) {
    inspect(memory, b);
  }
  *out_damage = memory->damage;
  memory->damage.chars[0] = '\0';
  pthread_mutex_unlock(&memory->lock);
  return out_damage->chars[0] != '\0';
}

// glibc counts the freed blocks in a thread's cache as in use, so a cache that fills slowly looks
// like a leak. A full one weighs the same in every reading.
static void fill_mallocs_cache(void) {
  enum { SMALLEST = 24, LARGEST = 1032, STEP = 16, ENOUGH = 32 };
  void *volatile blocks[ENOUGH];
  for (size_t bytes = SMALLEST; bytes <= LARGEST; bytes += STEP) {
    for (size_t i = 0; i < ENOUGH; i++) {
      blocks[i] = malloc(bytes);
    }
    for (size_t i = 0; i < ENOUGH; i++) {
      free(blocks[i]);
    }
  }
}

static int64_t heap_bytes(void) {
#if __GLIBC_PREREQ(2, 33)
  const struct mallinfo2 heap = mallinfo2();
  return (int64_t)(heap.uordblks + heap.hblkhd);
#else
  const struct mallinfo heap = mallinfo(); // whose counts wrap at 4 GiB
  return (int64_t)(unsigned)heap.uordblks + (unsigned)heap.hblkhd;
#endif
}

memory_use memory_in_use(watched_memory *memory) {
  fill_mallocs_cache();
  const int64_t heap = heap_bytes();
  pthread_mutex_lock(&memory->lock);
  const memory_use use = {(int64_t)memory->bytes, heap};
  pthread_mutex_unlock(&memory->lock);
  return use;
}
