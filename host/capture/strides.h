// Gives an excerpt a tensor with the very strides that a kernel saw.
#ifndef CAPTURE_STRIDES_H
#define CAPTURE_STRIDES_H

#include "excerpt.h"

// The name of the nodes that this adds.
#define STRIDES_NODE "(strides)"

// Copies a tensor of any runtime. A file has no strides, so one that is not dense becomes a dense
// array, and view ops that pick it out again. Where no view ops can, it becomes dense.
tn_status excerpt_add_strided(struct excerpt *excerpt, tn_tensor *tensor, bool is_constant,
                              tn_value_id *out_value);

// Copies a tensor of any runtime into the later rows of a larger input, so that it has an offset.
tn_status excerpt_add_shifted(struct excerpt *excerpt, tn_tensor *tensor, tn_value_id *out_value);

#endif
