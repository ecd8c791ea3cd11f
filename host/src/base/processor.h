// What differs between processors: the floating-point control register, and the hint that a thread
// is spinning.
#ifndef BASE_PROCESSOR_H
#define BASE_PROCESSOR_H

#include "base/util.h"

#if defined(__x86_64__)

enum { FLOAT_MODE_DEFAULT = 0x1f80, FLOAT_EXCEPTION_FLAGS = 0x3f };

ALWAYS_INLINE uint32_t float_mode_get(void) {
  return __builtin_ia32_stmxcsr() & ~(uint32_t)FLOAT_EXCEPTION_FLAGS;
}

static inline void float_mode_set(uint32_t mode) {
  __builtin_ia32_ldmxcsr(mode | (__builtin_ia32_stmxcsr() & FLOAT_EXCEPTION_FLAGS));
}

ALWAYS_INLINE void spin_pause(void) {
  __builtin_ia32_pause();
}

#elif defined(__aarch64__)

enum { FLOAT_MODE_DEFAULT = 0 };

ALWAYS_INLINE uint32_t float_mode_get(void) {
  uint64_t mode = 0;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return (uint32_t)mode;
}

static inline void float_mode_set(uint32_t mode) {
  __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)mode));
}

ALWAYS_INLINE void spin_pause(void) {
  __asm__ volatile("isb");
}

#else

enum { FLOAT_MODE_DEFAULT = 0 };

ALWAYS_INLINE uint32_t float_mode_get(void) {
  return FLOAT_MODE_DEFAULT;
}

static inline void float_mode_set(uint32_t mode) {
  (void)mode;
}

ALWAYS_INLINE void spin_pause(void) {}

#endif

#endif
