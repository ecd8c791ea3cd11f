// Keeps runtimes usable in the child of a fork.
#ifndef RUNTIME_FORK_H
#define RUNTIME_FORK_H

#include "base/core.h"

struct fork_entry {
  struct link link;
  tn_runtime *runtime;
};

void fork_watch(struct fork_entry *entry, tn_runtime *runtime);
void fork_forget(struct fork_entry *entry);

#endif
