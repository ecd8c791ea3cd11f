// Which plugin holds which tensor, and for which op.
#ifndef TENSOR_HOLDINGS_H
#define TENSOR_HOLDINGS_H

#include "base/ledger.h"
#include "base/text.h"
#include "tensor/tracker.h"

// Some of a tensor's references, which one plugin took for one purpose. Guarded by the tracker's
// lock.
struct plugin_hold {
  struct plugin_hold *next;
  struct actor actor;
  const char *what;
  uint32_t count;
};

// Notes a reference that a plugin has been given. Without memory it goes unnoted.
void holds_add(tn_tensor *tensor, struct actor actor, const char *what);
// Notes that the plugin whose code this is gives one back.
void holds_remove(tn_tensor *tensor, const void *code);
// For a tensor whose last reference has gone.
void holds_forget(tn_tensor *tensor);
void holds_destroy(tn_runtime *runtime);

// Adds ", held by acme for Relu" for each. Needs the tracker's lock.
void holds_describe(struct text *text, const tn_tensor *tensor);

#endif
