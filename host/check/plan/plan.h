// Decides which groups of cases a run has.
#ifndef CHECK_PLAN_H
#define CHECK_PLAN_H

#include "judge/judge.h"

// Loads the plugins and starts the backends under test, so it runs in a child process. It gives
// the groups to `add`, in the order in which they are to run.
tn_status plan_groups(session *s, void (*add)(const group *g, void *data), void *data);

#endif
