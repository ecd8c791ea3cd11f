// The processors that the process may use.
#ifndef BASE_AFFINITY_H
#define BASE_AFFINITY_H

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

// The main thread's mask, as it was before OpenMP bound that thread. False if it cannot be read.
bool affinity_of_process(cpu_set_t *out_set);
// Those, and the calling thread's.
bool affinity_for_helpers(cpu_set_t *out_set);
// How many the latter are; at least 1.
uint32_t affinity_count(void);

// Keeps the calling thread on one processor.
void affinity_pin(int processor);

#endif
