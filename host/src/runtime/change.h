// Changes what is registered, in one step.
//
// A change has two halves. change_publish swaps the snapshot, under the plugins' lock, and cannot
// fail half way. change_complete then waits for the calls in flight without that lock, since those
// calls may register things themselves.
#ifndef RUNTIME_CHANGE_H
#define RUNTIME_CHANGE_H

#include "runtime/generation.h"

// What a change took out of the registry.
struct removal {
  struct snapshot *snapshot;
  struct generation *generations;
};

// These need the plugins' lock.
struct generation *find_plugin(tn_runtime *runtime, const char *name);
// Whether it, or the plugin that registered it, yields to another plugin after such a change.
bool stands_by(const struct generation *generation, struct generation *incoming,
               const struct generation *outgoing);
// The registry as it would be with `incoming`, and without `outgoing`. Either may be null.
tn_status change_preview(tn_runtime *runtime, struct generation *incoming,
                         const struct generation *outgoing, struct snapshot **out_snapshot);
// The published registry, built now if that was put off.
struct snapshot *change_current(tn_runtime *runtime);
// Publishes the preview. What a plugin registered leaves with it.
tn_status change_publish(tn_runtime *runtime, struct generation *incoming,
                         struct generation *outgoing, struct removal *removal);
// Takes out a generation that was never published; with null, everything, for good.
void change_abandon(tn_runtime *runtime, struct generation *generation, struct removal *removal);

// Without the lock: retires what left, once the calls in flight have ended. It waits for them if it
// may, and this thread is not inside one. What outlasts its patience is retired later. Keeps the
// thread's error message.
void change_complete(tn_runtime *runtime, struct removal *removal, bool may_wait);

// How long a change waits for the calls in flight, in nanoseconds.
uint64_t change_patience(tn_runtime *runtime);

// Drops a generation that could not be published, and passes `status` on.
tn_status generation_discard(struct generation *generation, tn_status status);

#endif
