// Lists the kernels that a side runs, to tell whether a comparison compares anything.
#ifndef CLI_BENCH_KERNELS_H
#define CLI_BENCH_KERNELS_H

#include "bench/sides.h"
#include "bench/workload.h"

// Appends each distinct one to the array.
tn_status list_kernels(const bench_workload *work, json_t *kernels);

// Whether both sides have the same kernels, from the same builds of their plugins.
bool are_same_kernels(const bench_sides *sides, const json_t *first, const json_t *second);

// The backend that ran in a side's place, if all its kernels are fallbacks; else empty.
const char *stand_in_backend(const json_t *side);

#endif
