// How close to the reference a backend must come, on a model's real values.
//
// The kit's classes of tolerance are made for values near 1. Here the share that a class allows is
// of the result's own scale, however small, and masks do not set that. But a result may also come
// from much larger values that cancel or are clipped. So each element is further allowed its
// spread: how far it moves when the reference itself errs, at each node, as that node's class
// allows.
#ifndef CLI_COMPARE_ALLOWANCE_H
#define CLI_COMPARE_ALLOWANCE_H

#include "compare/oracle.h"

#include <capture/case.h>
#include <check/judge/compare.h>

// The kit's class for one output of an excerpt.
precision precision_of(const struct excerpt *excerpt, tn_dtype output);

// Whether it rounds to integers and goes on from those, as a block of quantised layers does.
bool requantizes(const struct excerpt *excerpt);

// The largest size among the values that set the scale.
double scale_of(const case_array *values);

// Without the spread. `declared` is the backend's own tolerance.
stated_tolerance allowance_of(const case_array *wanted, precision of_class, double declared);

// Whether the excerpt has sums or several nodes, so that it has a spread at all.
bool has_spread(const struct excerpt *excerpt);

// Runs the excerpt twice with opposite errors, which `round` picks. Raises `spreads`, which has a
// float64 array for each output, or gets one where that has no data.
tn_status sample_spread(const oracle *o, const struct excerpt *excerpt, uint64_t round,
                        case_array *spreads);

// Writes the excerpt as a case in a new folder. One tolerance must do for all its elements, so that
// is the widest, but below `known_error` if that is not 0.
tn_status write_case(const oracle *o, struct excerpt *excerpt, tn_tensor *const *expected,
                     double known_error, const char *folder);

#endif
