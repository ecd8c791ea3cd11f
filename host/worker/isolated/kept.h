// What a worker keeps for its application, under the application's ids.
#ifndef ISOLATED_KEPT_H
#define ISOLATED_KEPT_H

#include <stdbool.h>
#include <tenon/tenon.h>

// A constant, a prepared call or a region. It never changes once it is kept. The application has it
// forgotten only when no request uses it.
struct kept {
  uint64_t id;
  tn_prepared *prepared;
  tn_graph *graph;
  char *backend, *origin; // the latter is how the kernel's failures end their preamble
  uint32_t threads, fallback;
  uint32_t tensor_count;
  tn_tensor *tensors[]; // a constant's run of bytes, or by input a call's constants
};

// Null without memory.
struct kept *kept_new(uint64_t id, uint32_t tensor_count);
void kept_free(struct kept *kept);

// Takes it over. If its id is there already, that one stays.
tn_status kept_add(struct kept *kept);
tn_status kept_find(uint64_t id, const struct kept **out_kept);
void kept_forget(uint64_t id);
void kept_forget_all(void);

#endif
