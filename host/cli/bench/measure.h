// Benchmarks one model, case or call on each side.
#ifndef CLI_BENCH_MEASURE_H
#define CLI_BENCH_MEASURE_H

#include "bench/sides.h"
#include "bench/workload.h"

// Fills in the report: the first side's members, and the second's under "against".
tn_status measure(const bench_sides *sides, workload_kind kind, const char *path, json_t *report);

// Adds a side's backend and threads.
tn_status describe_session(const cli_session *session, json_t *report);

#endif
