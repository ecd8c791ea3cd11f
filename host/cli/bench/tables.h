// Prints a benchmark's report for people.
#ifndef CLI_BENCH_TABLES_H
#define CLI_BENCH_TABLES_H

#include <jansson.h>

void print_benchmark(const json_t *report);

// Says on standard error what makes a comparison misleading.
void print_benchmark_warnings(const json_t *report);

#endif
