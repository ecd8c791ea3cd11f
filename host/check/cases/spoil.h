// Cases that must fail: an index is out of range, or an integer divisor is zero. The host checks
// all else of a call, and leaves these values to the kernel.
#ifndef CHECK_SPOIL_H
#define CHECK_SPOIL_H

#include "cases/case.h"

// How many such cases an op has, where its first input may have these types.
uint32_t spoiled_count(const char *op, const tn_dtype *types);
// The type of the first input in one of them; 0 for the usual one.
tn_dtype spoiled_type(const char *op, const tn_dtype *types, uint32_t turn);

// Puts one bad value into a valid case, and says in `out_what` which. False if it has no place for
// one.
bool spoil(test_case *c, uint32_t turn, check_message *out_what);

#endif
