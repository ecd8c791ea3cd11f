// Times the warm runs of one side, or of two in turn, and judges the difference.
#ifndef CLI_BENCH_TIMING_H
#define CLI_BENCH_TIMING_H

#include "bench/sides.h"
#include "bench/workload.h"

extern const cli_option runs_option;

enum { MIN_ROUNDS = 6 }; // for a verdict on two sides

// Sorts them, and gives their median. There is at least one.
double sort_for_median(double *numbers, size_t count);

// Adds each side's times to its report, and for two sides their comparison to the first's.
tn_status time_warm_runs(bench_workload *works, size_t count, json_t *const *reports);

#endif
