// The platform's services, and their defaults.
#include "base/platform.h"

#include "base/clock.h"
#include "base/heap.h"
#include "base/parallel.h"
#include <plain.h>
#include <sized.h>

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static void default_log(void *data, uint32_t level, const char *message) {
  (void)data;
  if (level >= TN_LOG_WARNING) {
    (void)fprintf(stderr, "tenon: %s: %s\n", level == TN_LOG_WARNING ? "warning" : "error",
                  message);
  }
}

static uint64_t default_now(void *data) {
  (void)data;
  return clock_ns();
}

// A privileged process must not take plugins or flags from whoever started it.
static const char *default_get_env(void *data, const char *name) {
  (void)data;
  return secure_getenv(name);
}

tn_status platform_init(tn_platform *platform, const tn_platform *given) {
  *platform = (tn_platform){.size = sizeof *platform};
  if (given && (!sized_read(platform, sizeof *platform, given) || platform->flags != 0)) {
    return invalid("the platform has a wrong size, or unknown flags");
  }
  if (!platform->allocate != !platform->free) {
    return invalid("the platform must replace both allocate and free, or neither");
  }
  platform->allocate = platform->allocate ? platform->allocate : heap_allocate;
  platform->free = platform->free ? platform->free : heap_free;
  platform->log = platform->log ? platform->log : default_log;
  platform->now_ns = platform->now_ns ? platform->now_ns : default_now;
  platform->parallel_for = platform->parallel_for ? platform->parallel_for : parallel_for_on_pool;
  platform->get_env = platform->get_env ? platform->get_env : default_get_env;
  return TN_OK;
}

bool platform_has_default_allocator(const tn_platform *platform) {
  return platform->allocate == heap_allocate;
}

void *memory_new(const tn_platform *platform, size_t count, size_t size) {
  size_t bytes = 0;
  if (__builtin_mul_overflow(count, size, &bytes)) {
    return NULL;
  }
  void *memory = platform->allocate(platform->data, bytes ? bytes : 1, _Alignof(max_align_t));
  return memory ? memset(memory, 0, bytes) : NULL;
}

void *memory_aligned(const tn_platform *platform, size_t bytes) {
  return platform->allocate(platform->data, bytes ? bytes : 1, CACHE_LINE);
}

void memory_free(const tn_platform *platform, void *memory) {
  if (memory) {
    platform->free(platform->data, memory);
  }
}

bool vector_grow(const tn_platform *platform, void *items, size_t *capacity, size_t item_size) {
  const size_t wanted = *capacity ? *capacity * 2 : 8;
  void *grown = memory_new(platform, wanted, item_size);
  if (!grown) {
    return false;
  }
  void *old = NULL;
  memcpy(&old, items, sizeof old);
  if (old) {
    memcpy(grown, old, *capacity * item_size);
  }
  memory_free(platform, old);
  memcpy(items, &grown, sizeof grown);
  *capacity = wanted;
  return true;
}

void log_message(tn_runtime *runtime, uint32_t level, const char *format, ...) {
  char message[ERROR_SIZE];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  // Names come from files and plugins, and logs end up on terminals.
  char plain[ERROR_SIZE];
  plain_copy(plain, sizeof plain, message, PLAIN_ESCAPED);
  runtime->platform.log(runtime->platform.data, level, plain);
}
