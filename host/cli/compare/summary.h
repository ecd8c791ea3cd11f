// Prints the report of `compare`.
#ifndef CLI_COMPARE_SUMMARY_H
#define CLI_COMPARE_SUMMARY_H

#include <jansson.h>

// With the steps that are at fault or unjudged, and those at which the drift has doubled.
void print_comparison(const json_t *report);
void print_comparison_in_full(const json_t *report);

#endif
