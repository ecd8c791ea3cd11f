// Tells whether the two sides of a benchmark computed the same.
#ifndef CLI_BENCH_RESULTS_H
#define CLI_BENCH_RESULTS_H

#include "bench/workload.h"

#include <jansson.h>

// Sets the report's `difference`: how the first output that differs does so, or else nothing.
tn_status compare_results(const bench_workload *first, const bench_workload *second,
                          json_t *report);

#endif
