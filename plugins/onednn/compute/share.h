// A parallel loop for cores of unequal speed, as those of a shared machine are from moment to
// moment.
#ifndef ONEDNN_COMPUTE_SHARE_H
#define ONEDNN_COMPUTE_SHARE_H

#include "backend.h"

// As tn_parallel_for, each thread starts on its own stretch of the items, which is likely to be in
// its cache. But it takes that in ever smaller runs, and then takes runs from the end of another's.
// So `body` is called several times on a thread.
void dnn_share(const tn_call *call, int64_t count, int64_t grain, tn_range_fn body, void *data);

#endif
