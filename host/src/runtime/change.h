// Changes what is registered, in one step.
#ifndef RUNTIME_CHANGE_H
#define RUNTIME_CHANGE_H

#include "runtime/generation.h"

// What a change took out of the registry.
struct departure {
  struct snapshot *snapshot;
  struct generation *generations;
};

// These need the plugins' lock.
struct generation *find_plugin(tn_runtime *runtime, const char *name);
// The registry as it would be with `joining`, and without `leaving`. Either may be null.
tn_status change_preview(tn_runtime *runtime, struct generation *joining,
                         const struct generation *leaving, struct snapshot **out_snapshot);
// Publishes that. What a plugin registered leaves with it.
tn_status change_publish(tn_runtime *runtime, struct generation *joining,
                         struct generation *leaving, struct departure *departure);
// Takes out a generation that was never published; with null, everything, for good.
void change_abandon(tn_runtime *runtime, struct generation *generation,
                    struct departure *departure);

// Without the lock: retires what left, once the calls in flight have ended. It waits for them if it
// may, and this thread is not inside one. Keeps the thread's error message.
void change_complete(tn_runtime *runtime, struct departure *departure, bool may_wait);

// Drops a generation that could not be published, and passes `status` on.
tn_status generation_discard(struct generation *generation, tn_status status);

#endif
