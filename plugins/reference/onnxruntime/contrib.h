// ONNX Runtime's own ops, which its quantiser, optimiser and model builder write into published
// files. Each is a formula of the standard ops that mean the same.
#ifndef REFERENCE_ONNXRUNTIME_CONTRIB_H
#define REFERENCE_ONNXRUNTIME_CONTRIB_H

#include "../formulas/formulas.h"

#define MICROSOFT(op) .name = "com.microsoft." op

// fused.c: the product of the first input and the one at `second`, as "transA" and its like turn
// them.
tn_status contrib_product_shape(const tn_call *call, uint32_t second, tn_shape *out_shape);
int32_t contrib_operand(const tn_call *call, uint32_t input);

// integers.c: int32 sums as float32, times the scales of both sides, plus a bias that may be
// absent.
int32_t contrib_rescale(const tn_call *call, int32_t sums, int32_t row_scale, uint32_t column_scale,
                        uint32_t bias);

#endif
