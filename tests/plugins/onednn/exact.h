// Holds the onednn backend to what the reference computes in float64, within the tolerances of the
// conformance kit.
#ifndef TESTS_PLUGINS_ONEDNN_EXACT_H
#define TESTS_PLUGINS_ONEDNN_EXACT_H

#include "plugins/onednn/compare.h"

// A call whose first input is the data. The others are weights, or lists.
typedef struct problem {
  const char *op;
  tn_tensor *const *inputs;
  uint32_t input_count;
  const tn_attr *attrs;
  uint32_t attr_count;
} problem;

#define PROBLEM(...) (&(const problem){__VA_ARGS__})

tn_tensor *level(float value, uint32_t rank, const int64_t *shape);

// Of float32 inputs, in float64. Integers stay as they are.
tn_tensor *exact_result(const problem *given);
// The largest error, as a multiple of what the kit allows that op.
double excess(const char *op, tn_tensor *got, tn_tensor *exact);

// The backend must give the exact result by itself: as a call with variable and with frozen
// weights, and as a graph; on one to three threads, and when OpenMP grants fewer than were planned.
void assert_exact(const problem *given);

// Runs a function on one thread of an OpenMP team of two, where no further team is to be had.
void inside_parallel_region(void (*function)(void *data), void *data);

#endif
