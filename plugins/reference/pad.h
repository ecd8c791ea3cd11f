// Where the elements of a padded or tiled tensor come from.
#ifndef REFERENCE_PAD_H
#define REFERENCE_PAD_H

#include "reference.h"

typedef enum pad_mode { CONSTANT, REFLECT, EDGE, WRAP } pad_mode;

// Along an axis, `kept` inputs from `first` on come after `before` elements of padding.
typedef struct padded_axis {
  int64_t first;
  int64_t kept;
  int64_t before;
} padded_axis;

typedef struct padding {
  pad_mode mode;
  tn_shape shape;
  padded_axis axes[TN_MAX_RANK];
} padding;

tn_status ref_read_padding(const tn_call *call, padding *p);
// The input that an output repeats, or -1 for the constant.
int64_t ref_padded_source(pad_mode mode, const padded_axis *axis, int64_t output);

#endif
