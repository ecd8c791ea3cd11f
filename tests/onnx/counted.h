// A runtime whose allocator counts, and can fail.
#ifndef TESTS_ONNX_COUNTED_H
#define TESTS_ONNX_COUNTED_H

#include "support/support.h"

extern struct allocator_counts {
  long allocations;
  long failing; // the allocation that brings `allocations` to this, if it is positive
  size_t live_bytes, peak_bytes;
} counts;

// It has the reference plugin. The caller releases it.
tn_runtime *counted_runtime(void);

#endif
