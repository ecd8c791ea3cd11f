// Maps ONNX's elementwise ops onto the vector code, for single kernels and regions alike.
#ifndef ONEDNN_ELEMENTWISE_H
#define ONEDNN_ELEMENTWISE_H

#include "backend.h"

#define DNN_ACTIVATIONS "Relu|Clip|LeakyRelu|Gelu|Sigmoid|HardSigmoid|HardSwish"
#define DNN_OPERATORS "Add|Sub|Mul|Div|PRelu"

// The op is one of DNN_ACTIVATIONS.
dnn_activation dnn_activation_of(const char *op, const tn_attr *const *attrs, uint32_t attr_count);
// Sets Clip's bounds from its optional inputs, which have their values.
void dnn_set_bounds(dnn_activation *activation, const tn_view *low, const tn_view *high);
// The op is one of DNN_OPERATORS.
dnn_operator dnn_operator_of(const char *op);

#endif
