// Reads and restores the control bits of the floating-point unit, on each architecture.
#include "loader/image.h"

#if defined(__x86_64__)

enum { EXCEPTION_FLAGS = 0x3f };

uint64_t float_mode_get(void) {
  return __builtin_ia32_stmxcsr() & ~(uint32_t)EXCEPTION_FLAGS;
}

void float_mode_set(uint64_t mode) {
  __builtin_ia32_ldmxcsr((uint32_t)mode | (__builtin_ia32_stmxcsr() & EXCEPTION_FLAGS));
}

#elif defined(__aarch64__)

uint64_t float_mode_get(void) {
  uint64_t mode = 0;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}

void float_mode_set(uint64_t mode) {
  __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}

#else

uint64_t float_mode_get(void) {
  return 0;
}

void float_mode_set(uint64_t mode) {
  (void)mode;
}

#endif
