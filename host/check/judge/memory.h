// The allocator that the runtime under test gets: it guards, poisons and counts every block.
#ifndef CHECK_MEMORY_H
#define CHECK_MEMORY_H

#include "message.h"

#include <pthread.h>
#include <stdbool.h>
#include <tenon/tenon.h>

typedef struct watched_memory {
  pthread_mutex_t lock;
  struct watched_block *blocks;
  size_t bytes;
  uint32_t countdown;   // to an allocation that fails; 0 for none
  bool is_lasting;      // all later ones fail too
  check_message damage; // the first that was found
} watched_memory;

tn_platform memory_platform(watched_memory *memory);

// Makes that allocation from now fail, and with `is_lasting` all after it. With 0, none fails.
// Returns whether the one that was set before has been reached.
bool memory_fail_at(watched_memory *memory, uint32_t allocation, bool is_lasting);

// Looks at the guards of all blocks. Says, once, what was found since the last time.
bool memory_is_damaged(watched_memory *memory, check_message *out_damage);

typedef struct memory_use {
  int64_t host;   // bytes from the host's allocator
  int64_t malloc; // bytes from the C library's, those included
} memory_use;

memory_use memory_in_use(watched_memory *memory);

#endif
