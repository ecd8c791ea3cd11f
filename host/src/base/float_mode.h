// The control bits of the floating-point unit: rounding, traps, and flushing to zero.
//
// Each thread has its own, and an application may set them. Kernels are written for the default:
// vector code computes on lanes that it then discards, and rounds by adding constants. So a call
// runs in the default mode, on every thread, and the thread's own is restored afterwards.
#ifndef BASE_FLOAT_MODE_H
#define BASE_FLOAT_MODE_H

#include "base/processor.h"

ALWAYS_INLINE bool float_mode_is_default(void) {
  return float_mode_get() == FLOAT_MODE_DEFAULT;
}

// Sets the default, and returns the mode for float_mode_leave.
static inline uint32_t float_mode_enter(void) {
  const uint32_t mode = float_mode_get();
  if (mode != FLOAT_MODE_DEFAULT) {
    float_mode_set(FLOAT_MODE_DEFAULT);
  }
  return mode;
}

static inline void float_mode_leave(uint32_t mode) {
  if (mode != FLOAT_MODE_DEFAULT) {
    float_mode_set(mode);
  }
}

#endif
