// How many threads the process should use, and where they run.
#ifndef BASE_CPU_H
#define BASE_CPU_H

#include "base/core.h"

enum { MAX_THREADS = 4096 };

// Notes OMP_NUM_THREADS, while the runtime has one thread: as it is made, and in a fork's child. A
// later value is meant for the processes that this one starts, as when Dask sets it for workers.
void cpu_read_environment(tn_runtime *runtime);

// OMP_NUM_THREADS, or else the physical cores within the affinity mask, capped by the cgroup's
// quota.
uint32_t cpu_default_threads(tn_runtime *runtime);

// Pins the calling thread and its workers, each to a core of its own.
void cpu_pin(tn_runtime *runtime, uint32_t workers);

#endif
