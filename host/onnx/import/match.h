// What the rewrites share: recognising small expressions, and replacing them.
#ifndef ONNX_IMPORT_MATCH_H
#define ONNX_IMPORT_MATCH_H

#include "import/model.h"

// The node, if it is that op with so many inputs, all present, one output and no attribute.
const model_node *match_node(const model_node *node, const char *op, uint32_t input_count);
// The same for a value's producer. `value` may be null.
const model_node *match_op(const model_value *value, const char *op, uint32_t input_count);

// Whether the value is one constant number that leaves the shape of `operand` alone. Only float32
// and float16 count: the fused ops would be less exact than a model in float64.
bool match_number(model *m, model_value *value, const model_value *operand, double *out_number);
// Whether a number is the wanted one, as closely as its type and its author would write it.
bool is_close(double number, double wanted, tn_dtype dtype);

// The value before any chain of these ops, each between spaces, that it is the first input of.
model_value *looking_through(model_value *value, const char *ops);

// Whether the node is that op, and its attribute "axis" is that axis of a tensor of that rank.
bool match_axis(const model_node *node, const char *op, int64_t axis, int64_t rank);

// As model_replace, and marks as dead the nodes that only the old form needed.
void rewrite_as(model *m, model_node *node, const char *op, model_value *const *inputs,
                size_t input_count);

#endif
