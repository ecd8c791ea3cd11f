// The default parallel-for: the only code that uses OpenMP.
#ifndef BASE_PARALLEL_H
#define BASE_PARALLEL_H

#include <stdint.h>

void parallel_for_openmp(void *data, uint32_t workers, void (*task)(void *, uint32_t),
                         void *task_data);

// Ends the calling thread's pool, which a forked child would wait for without end.
void parallel_before_fork(void);

#endif
