// Fails each allocation of the importer in turn. Under AddressSanitizer an arena takes every piece
// from the allocator, so there this reaches each place that allocates.
#include "onnx/builder.h"

#include <stdlib.h>

static long allocations, live_allocations, failing_allocation;

static void *allocate(void *data, size_t bytes, size_t alignment) {
  (void)data;
  void *memory = NULL;
  if (++allocations == failing_allocation || posix_memalign(&memory, alignment, bytes) != 0) {
    return NULL;
  }
  live_allocations++;
  return memory;
}

static void release(void *data, void *memory) {
  (void)data;
  live_allocations--;
  free(memory);
}

TestSuite(exhaustion, .init = enter_scratch, .fini = leave_model);

static tn_runtime *counted_runtime(void) {
  const tn_platform platform = {.size = sizeof platform, .allocate = allocate, .free = release};
  const tn_runtime_options options = {.size = sizeof options,
                                      .flags = TN_RUNTIME_NO_DISCOVERY,
                                      .platform = &platform,
                                      .plugins = STRINGS(BUNDLED("reference"))};
  tn_runtime *counted = NULL;
  assert_ok(tn_runtime_create(&options, &counted));
  return counted;
}

static void exhaust(const char *seed) {
  add_text("%s", read_file(seed, NULL));
  save_message("ModelProto", "model.onnx");
  tn_runtime *counted = counted_runtime();
  long failures = 0;
  for (bool reached = true; reached;) {
    tn_graph *loaded = NULL;
    allocations = 0;
    failing_allocation++;
    const tn_status status = tn_onnx_load(counted, "model.onnx", NULL, &loaded);
    cr_assert(status == TN_OK || status == TN_OUT_OF_MEMORY, "%s, allocation %ld: %s", seed,
              failing_allocation, tn_last_error());
    cr_assert_eq(loaded != NULL, status == TN_OK);
    failures += status != TN_OK;
    reached = allocations >= failing_allocation;
    tn_graph_release(loaded);
  }
  failing_allocation = 0;
  tn_runtime_release(counted);
  cr_assert_gt(failures, 10);
  cr_assert_eq(live_allocations, 0);
}

#define SEED(name) SOURCE_DIR "/tests/fuzz/models/" name ".txtpb"

Test(exhaustion, is_a_status_while_old_ops_are_adapted) {
  exhaust(SEED("old"));
}

Test(exhaustion, is_a_status_while_functions_are_inlined) {
  exhaust(SEED("functions"));
}

Test(exhaustion, is_a_status_while_ops_are_rewritten_or_lowered) {
  exhaust(SEED("decomposed"));
  exhaust(SEED("shapes"));
}
