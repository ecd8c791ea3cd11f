// Benchmarks a folder of cases in ONNX's test layout.
#ifndef CLI_BENCH_CASES_H
#define CLI_BENCH_CASES_H

#include "bench/sides.h"

// The folder is one case, or holds one in each of its folders. A case that cannot run is reported
// with its problem, and that is a failure only if none can.
tn_status measure_cases(const bench_sides *sides, const char *folder, json_t *report);

#endif
