// Small tools that every layer uses.
#ifndef BASE_UTIL_H
#define BASE_UTIL_H

#include <assert.h>
#include <macros.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))

#define load_relaxed(object) atomic_load_explicit(object, memory_order_relaxed)
#define load_acquire(object) atomic_load_explicit(object, memory_order_acquire)
#define store_relaxed(object, value) atomic_store_explicit(object, value, memory_order_relaxed)
#define store_release(object, value) atomic_store_explicit(object, value, memory_order_release)
// For a counter that one thread writes and others only read.
#define add_owned(object, value) store_relaxed(object, load_relaxed(object) + (value))

enum { CACHE_LINE = 64 };

static inline uint64_t round_up(uint64_t value, uint64_t step) {
  return (value + step - 1) / step * step;
}

static inline const char *or_empty(const char *text) {
  return text ? text : "";
}

// The C library's follow the application's locale, in which "i" may not be the small "I".
static inline char ascii_upper(char c) {
  return (char)(c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c);
}

static inline bool starts_like(const char *text, const char *start) {
  while (*start && ascii_upper(*text) == ascii_upper(*start)) {
    text++;
    start++;
  }
  return !*start;
}

static inline uint64_t hash_mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15U;
  return hash ^ hash >> 32;
}

static inline uint64_t hash_bytes(uint64_t hash, const void *data, size_t size) {
  const unsigned char *bytes = data;
  for (uint64_t word = 0; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
    memcpy(&word, bytes, sizeof word);
    hash = hash_mix(hash, word);
  }
  for (size_t i = 0; i < size; i++) {
    hash = hash_mix(hash, bytes[i]);
  }
  return hash;
}

static inline uint64_t hash_string(const char *text) {
  uint64_t hash = 0;
  for (; *text; text++) {
    hash = hash * 33 + (unsigned char)*text;
  }
  return hash;
}

// memcmp, for arrays that may be null when empty.
static inline bool same_bytes(const void *a, const void *b, size_t size) {
  return size == 0 || memcmp(a, b, size) == 0;
}

// Takes a reference unless the last one is gone.
static inline bool retain_if_alive(atomic_uint *refs) {
  unsigned count = load_relaxed(refs);
  while (count != 0 && !atomic_compare_exchange_weak(refs, &count, count + 1)) {
  }
  return count != 0;
}

static inline void lock(pthread_mutex_t *mutex) {
  (void)pthread_mutex_lock(mutex);
}

static inline void unlock(pthread_mutex_t *mutex) {
  (void)pthread_mutex_unlock(mutex);
}

// For assertions. It cannot tell which thread holds the lock, and is not for recursive ones.
static inline bool is_locked(pthread_mutex_t *mutex) {
  if (pthread_mutex_trylock(mutex) != 0) {
    return true;
  }
  unlock(mutex);
  return false;
}

static inline void lock_init(pthread_mutex_t *mutex) {
  *mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

static inline void lock_init_recursive(pthread_mutex_t *mutex) {
  *mutex = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

#endif
