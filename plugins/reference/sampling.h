// Where the outputs of Resize lie in its input, and how much each input counts.
#ifndef REFERENCE_SAMPLING_H
#define REFERENCE_SAMPLING_H

#include "reference.h"

typedef struct resized_axis {
  int64_t input;
  int64_t output;
  double scale;
  int64_t listed; // its place in `roi`, `scales` and `sizes`, or -1
} resized_axis;

typedef struct resizing {
  const tn_call *call;
  uint32_t rank;
  int64_t listed;
  resized_axis axes[TN_MAX_RANK];
} resizing;

tn_status resizing_read(const tn_call *call, resizing *r);
bool resizing_changes(const tn_call *call, const resized_axis *axis);
// The region of interest, if there is one and it counts.
const tn_view *resizing_region(const tn_call *call);

// Where an output lies in the input. NaN if it is outside the region of interest.
double resizing_source(const resizing *r, const resized_axis *axis, int64_t output);
double resizing_nearest(const tn_call *call, double position);
// How far from that position an input may still count.
double resizing_reach(const tn_call *call, const resized_axis *axis);
// An input's weight, before the weights are made to add up to 1. Beyond the ends, they repeat.
double resizing_weight(const tn_call *call, const resized_axis *axis, double position,
                       int64_t input);

#endif
