// A runtime whose allocator counts, and can fail.
#include "onnx/counted.h"

#include <malloc.h>
#include <stdlib.h>

struct allocator_counts counts;

static void *allocate(void *data, size_t bytes, size_t alignment) {
  (void)data;
  void *memory = NULL;
  if (++counts.allocations == counts.failing || posix_memalign(&memory, alignment, bytes) != 0) {
    return NULL;
  }
  counts.live_bytes += malloc_usable_size(memory);
  if (counts.live_bytes > counts.peak_bytes) {
    counts.peak_bytes = counts.live_bytes;
  }
  return memory;
}

static void release(void *data, void *memory) {
  (void)data;
  counts.live_bytes -= malloc_usable_size(memory);
  free(memory);
}

tn_runtime *counted_runtime(void) {
  const tn_platform platform = {.size = sizeof platform, .allocate = allocate, .free = release};
  const tn_runtime_options options = {.size = sizeof options,
                                      .flags = TN_RUNTIME_NO_DISCOVERY,
                                      .platform = &platform,
                                      .plugins = STRINGS(BUNDLED("reference"))};
  tn_runtime *counted = NULL;
  assert_ok(tn_runtime_create(&options, &counted));
  return counted;
}
