// The default parallel-for: a pool of helper threads, which the whole process shares.
//
// A caller borrows the helpers that are free, and works beside them. It never waits for one that
// has not begun: it takes that share back. So a busy machine, or a thread that cannot be created,
// costs only the parallelism. An idle helper spins briefly, then sleeps, and at last ends.
#ifndef BASE_PARALLEL_H
#define BASE_PARALLEL_H

#include <tenon/runtime.h>

enum { MOST_HELPERS = 1023 };

void parallel_for_on_pool(void *data, uint32_t workers, void (*task)(void *, uint32_t),
                          void *task_data);

// On the pool that was lent to the calling thread, or else on the platform's.
void parallel_run(const tn_platform *platform, uint32_t workers, void (*task)(void *, uint32_t),
                  void *task_data);

// Keeps a helper on one processor, from its next task on.
void parallel_pin(uint32_t helper, int processor);

// In a forked child, which has none of the helpers.
void parallel_after_fork(void);

#endif
