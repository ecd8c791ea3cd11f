// A context's cache of bindings, and the call that goes through it.
#ifndef CALL_CACHE_H
#define CALL_CACHE_H

#include "call/binding.h"

// A call as its caller put it. It has `op`, or else `name`.
struct invocation {
  const struct atom *op;
  const char *name;
  struct setting setting;
  tn_tensor *const *inputs;
  tn_tensor **outputs;
  uint32_t input_count, output_count;
  struct attrs attrs;
};

void cache_init(struct cache *cache, size_t limit);
void cache_destroy(struct cache *cache, tn_runtime *runtime);

// All of a call's hash but the values that its schema reads.
ALWAYS_INLINE uint64_t call_hash(uint64_t op_hash, const struct setting *setting,
                                 tn_tensor *const *inputs, uint32_t count, struct attrs attrs) {
  uint64_t sum = op_hash + (uintptr_t)setting->backend;
  for (uint32_t i = 0; i < count; i++) {
    // The products do not depend on each other, so they are made side by side.
    const uint64_t input = inputs[i] ? inputs[i]->layout.key + identity_of(inputs[i]) : 0;
    sum += input * (0x9e3779b97f4a7c15U + 2 * (uint64_t)i * 0x2545f4914f6cdd1dU);
  }
  return attrs.count ? attrs_hash(sum, attrs) : sum;
}

ALWAYS_INLINE struct binding **cache_bucket(const struct cache *cache, uint64_t hash) {
  return &cache->buckets[(hash * 0x9e3779b97f4a7c15U) >> 54 & (CACHE_BUCKETS - 1)];
}

// Checks the arrays and the tensors' runtime, and finds the op. The request's inputs lie in
// `*out_memory`, which the caller releases.
tn_status request_from(tn_context *context, const struct invocation *invocation,
                       struct request *request, struct storage **out_memory);

// Finds or makes the binding, and runs it. Only inside a call. New outputs go to no scope.
tn_status cache_call(tn_context *context, const struct invocation *invocation);

// Runs `call`, and gives the outputs that it made to the open scope.
tn_status call_in_scope(tn_context *context, tn_tensor **outputs, uint32_t count,
                        tn_status (*call)(tn_context *context, const void *data), const void *data);

#endif
