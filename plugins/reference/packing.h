// The layout that Pack writes and Unpack reads.
#ifndef REFERENCE_PACKING_H
#define REFERENCE_PACKING_H

#include "reference.h"

// Along the axis, each `group_size` codes are the digits of one number of `width` bits. Those
// numbers follow each other with no gaps, the low bits first.
typedef struct packing {
  uint32_t axis;
  int64_t radix;
  int64_t group_size;
  int64_t width;
} packing;

tn_status ref_read_packing(const tn_call *call, packing *out);

#endif
