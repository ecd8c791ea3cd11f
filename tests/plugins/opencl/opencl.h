// What the opencl tests share.
#ifndef TESTS_OPENCL_H
#define TESTS_OPENCL_H

#include "support/support.h"

#include <tenon/opencl.h>

#define PLUGINS STRINGS(BUNDLED("reference"), BUNDLED("opencl"))

// Sends the context's calls to the device, with no fallback.
static inline void use_opencl(void) {
  assert_ok(tn_context_set_backend(context, "opencl"));
  assert_ok(tn_context_set_fallback(context, 0));
}

static inline tn_opencl_stats stats(void) {
  const tn_opencl_stats_table *table = NULL;
  tn_opencl_stats figures = {.size = sizeof figures};
  assert_ok(
      tn_backend_get_table(runtime, "opencl", TN_OPENCL_STATS_TABLE, 1, (const void **)&table));
  table->get_stats(table, &figures);
  return figures;
}

static inline tn_tensor *negated(tn_tensor *x) {
  return call_op("Neg", &x, 1, NO_ATTRS);
}

#endif
