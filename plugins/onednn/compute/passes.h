// Passes over whole float32 tensors, on the call's threads. Every result is dense.
#ifndef ONEDNN_COMPUTE_PASSES_H
#define ONEDNN_COMPUTE_PASSES_H

#include "backend.h"

#include <tenon/sdk/broadcast.h>

// y may be x.
void dnn_activate(const tn_call *call, const dnn_activation *activation, float *y, const float *x,
                  int64_t count);

// The loop has the operands a and b, each with a last stride of 0 or 1.
void dnn_combine(const tn_call *call, dnn_operator op, const tn_loop *loop, float *y,
                 const float *a, const float *b, int64_t count);

#endif
