// What formulas share with each other, and with those of ONNX Runtime's ops.
#ifndef REFERENCE_FORMULAS_H
#define REFERENCE_FORMULAS_H

#include "../decompose/pieces.h"

// An optional input of the op's main type.
#define MAYBE(port) PORT(port, ref_floats, 'T', TN_PORT_OPTIONAL)
// An input of that type, where it cannot be float64.
#define SHORT(port, traits, text) HINTED(port, ref_short_floats, 'T', traits, text)

// A recurrence is unrolled, so its plan grows with its steps.
enum { MOST_STEPS = 1 << 15 };
#define TOO_MANY_STEPS "it has over 32,768 steps"

// normalizations.c
// clang-format off
#define RMS_INPUTS \
  TN_INPUTS(HINTED("X", ref_floats, 'T', 0, "[..., N]"), HINTED("scale", ref_floats, 0, 0, "[N]"))
#define RMS_ATTRS TN_ATTRS(INT("axis", -1), FLOAT("epsilon", 1e-5), HINTED_INT("stash_type", 1, "1"))
// clang-format on
tn_status formula_infer_rms(const tn_call *call);
int32_t formula_inverse_rms(const tn_call *call, int32_t x, uint32_t axes);

// heads.c: between [batch, length, heads * size] and [batch, heads, length, size].
int32_t formula_split_heads(const tn_call *call, int32_t x, int64_t heads);
int32_t formula_merge_heads(const tn_call *call, int32_t x);
// The size of each head, if that many divide the width.
tn_status formula_head_size(const tn_call *call, const char *name, int64_t width, int64_t heads,
                            int64_t *out_size);

// An input of either rank, as [batch, heads, length, size].
typedef struct headed {
  int64_t batch, heads, length, size;
} headed;

// It has the rank and the batch of the first input. With rank 3, an attribute counts its heads.
tn_status formula_read_headed(const tn_call *call, uint32_t input, const char *name,
                              const char *heads_attr, headed *out);

// quantized.c. A parameter of a quantised tensor is one value, or `count` of them.
tn_status formula_check_parameter(const tn_call *call, uint32_t input, const char *name,
                                  int64_t count);
// A parameter of one side of a matrix product is one value, one for each of its rows or columns, or
// one for each of those in each matrix.
tn_status formula_check_side(const tn_call *call, uint32_t input, const char *name,
                             const tn_view *matrix, bool is_of_rows);
// It comes as float32, in a shape that broadcasts to the product.
int32_t formula_side_parameter(const tn_call *call, uint32_t input, bool is_of_rows);
// Rounds int32 sums times the factor, and adds the zero point.
int32_t formula_requantize(const tn_call *call, int32_t sums, int32_t factor, int32_t zero_point);

#endif
