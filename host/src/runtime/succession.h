// What passes from a generation to the one that replaces it: its running backends, the meaning of
// its ops, its state, and the way back.
#ifndef RUNTIME_SUCCESSION_H
#define RUNTIME_SUCCESSION_H

#include "runtime/install.h"

// A backend that was running on a device, and whose successor must therefore start.
struct running_backend {
  const struct atom *name;
  uint32_t device;
  bool is_own; // and not an extender's
  bool is_exclusive;
};

struct running_backends {
  struct running_backend *items;
  size_t count, capacity;
};

// Lists the plugin's, and those that extend them. Fails if the application shares a queue or memory
// with one, which a successor could not take over. Free the items even then.
tn_status running_backends_list(tn_runtime *runtime, const char *plugin,
                                struct running_backends *out_running);
// Starts their successors, so that a generation whose backend cannot start replaces nothing.
tn_status running_backends_restart(struct generation *generation,
                                   const struct running_backends *running);

// Lets the generation take over from `old`, which is in service or has just been closed. Needs the
// plugins' lock.
tn_status succeed(struct generation *generation, const struct generation *old, bool going_back,
                  bool keeps_previous);

#endif
