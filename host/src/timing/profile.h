// Sums the time of work by node, kernel and kind.
#ifndef TIMING_PROFILE_H
#define TIMING_PROFILE_H

#include "timing/work.h"

struct profile_row {
  tn_profile_entry entry;
  uintptr_t graph;
  struct profile_row *next_alike; // in the same bucket
  struct profile_row *next;       // in the order of their first work
};

// Work whose device has not given its timestamps yet.
struct profile_debt {
  struct profile_row *row;
  struct interval interval;
};

// Its size follows the nodes that there are and the work that is queued, however long it runs.
struct profile {
  pthread_mutex_t lock;
  struct arena arena;
  struct profile_row **buckets; // null until the first work
  struct profile_row *first, *last;
  VECTOR(struct profile_debt) debts;
};

void profile_init(tn_runtime *runtime);
void profile_destroy(tn_runtime *runtime);
void profile_add(tn_runtime *runtime, const struct work *work);

#endif
