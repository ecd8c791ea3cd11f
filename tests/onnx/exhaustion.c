// Fails each allocation of the importer and the writer in turn. Under AddressSanitizer an arena
// takes every piece from the allocator, so there this reaches each place that allocates.
#include "onnx/builder.h"
#include "onnx/counted.h"

TestSuite(exhaustion, .init = enter_scratch, .fini = leave_model);

static void exhaust(const char *seed) {
  add_text("%s", read_file(seed, NULL));
  save_message("ModelProto", "model.onnx");
  tn_runtime *counted = counted_runtime();
  long failures = 0;
  for (bool reached = true; reached;) {
    tn_graph *loaded = NULL;
    counts.allocations = 0;
    counts.failing++;
    const tn_status status = tn_onnx_load(counted, "model.onnx", NULL, &loaded);
    reached = counts.allocations >= counts.failing;
    cr_assert_eq(status, reached ? TN_OUT_OF_MEMORY : TN_OK, "%s, allocation %ld: %s", seed,
                 counts.failing, tn_last_error());
    cr_assert_eq(loaded != NULL, status == TN_OK);
    failures += status != TN_OK;
    tn_graph_release(loaded);
  }
  counts.failing = 0;
  tn_runtime_release(counted);
  cr_assert_gt(failures, 10);
  cr_assert_eq(counts.live_bytes, 0);
}

static void exhaust_saving(const char *seed) {
  add_text("%s", read_file(seed, NULL));
  save_message("ModelProto", "model.onnx");
  tn_runtime *counted = counted_runtime();
  tn_context *saving = NULL;
  tn_graph *loaded = NULL;
  assert_ok(tn_context_create(counted, &saving));
  assert_ok(tn_onnx_load(counted, "model.onnx", NULL, &loaded));
  long failures = 0;
  for (bool reached = true; reached;) {
    counts.allocations = 0;
    counts.failing++;
    const tn_status status = tn_onnx_save(saving, loaded, "saved.onnx", NULL);
    reached = counts.allocations >= counts.failing;
    cr_assert(status == TN_OK || (reached && status == TN_OUT_OF_MEMORY), "%s", tn_last_error());
    cr_assert_eq(remove("saved.onnx") == 0, status == TN_OK);
    failures += status != TN_OK;
  }
  counts.failing = 0;
  tn_graph_release(loaded);
  tn_context_release(saving);
  tn_runtime_release(counted);
  cr_assert_gt(failures, 10);
  cr_assert_eq(counts.live_bytes, 0);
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

Test(exhaustion, is_a_status_while_bodies_are_imported) {
  exhaust(SEED("control"));
  exhaust(SEED("batched_scan"));
}

Test(exhaustion, is_a_status_while_4_bit_values_are_lowered) {
  exhaust(SEED("narrow"));
}

Test(exhaustion, is_a_status_while_a_graph_is_saved) {
  exhaust_saving(SEED("control"));
  exhaust_saving(SEED("narrow"));
}
