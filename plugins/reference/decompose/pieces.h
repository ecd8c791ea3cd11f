// What the decompositions are written with. Each is a function that gives the value of the first
// output, and sets any others. The macros use the function's `call`.
#ifndef REFERENCE_DECOMPOSE_PIECES_H
#define REFERENCE_DECOMPOSE_PIECES_H

#include "../reference.h"

typedef struct decomposition {
  const char *op; // null ends a list
  int32_t (*build)(const tn_call *call);
} decomposition;

extern const decomposition ref_elementwise_pieces[], ref_generator_pieces[], ref_movement_pieces[],
    ref_normalization_pieces[], ref_product_pieces[], ref_quantization_pieces[],
    ref_reduction_pieces[], ref_resize_pieces[], ref_window_pieces[];

// clang-format off
#define OP(op, ...) tn_build(call, op, __VA_ARGS__)
// A scalar with the type of the value `like`.
#define NUMBER(like, number) tn_build_scalar(call, tn_build_type_of(call, like), (double)(number))
#define INTS(...) tn_build_ints(call, TNI_ITEMS(int64_t, __VA_ARGS__))
#define RESHAPE(value, ...) pieces_reshape(call, value, TNI_ITEMS(int64_t, __VA_ARGS__))
// clang-format on

// For a call that a decomposition does not cover: return pieces_decline(call, "why").
enum { PIECES_DECLINED = -2 };
int32_t pieces_decline(const tn_call *call, const char *reason);

// An input, as float32 if it is of 16 bits, so that the pieces round only once. Absent stays
// absent.
int32_t pieces_wide(const tn_call *call, uint32_t input);
// Sets an output, with whatever cast and reshape that takes. The value is ignored if there is no
// such output.
void pieces_give(const tn_call *call, uint32_t index, int32_t value);

int32_t pieces_reshape(const tn_call *call, int32_t value, const int64_t *sizes, uint32_t rank);
int32_t pieces_expand(const tn_call *call, int32_t value, const tn_shape *shape);
int32_t pieces_transpose(const tn_call *call, int32_t value, const int64_t *order, uint32_t rank);
int32_t pieces_slice(const tn_call *call, int32_t value, uint32_t axis, int64_t start,
                     int64_t count);
int32_t pieces_concat(const tn_call *call, const int32_t *values, uint32_t count, uint32_t axis);
int32_t pieces_gather(const tn_call *call, int32_t value, int32_t indices, uint32_t axis);
// Appends axes of size 1, so that the value's first lines up with `axis` in a tensor of that rank.
int32_t pieces_along(const tn_call *call, int32_t vector, uint32_t axis, uint32_t rank);
// A reduction that keeps its axes. With none it is the value itself.
int32_t pieces_reduce(const tn_call *call, const char *op, int32_t value, uint32_t mask);
// The value, with slices of the scalar `fill` before and after it.
int32_t pieces_pad(const tn_call *call, int32_t value, uint32_t axis, int64_t before, int64_t after,
                   int32_t fill);

int32_t pieces_constant(const tn_call *call, tn_dtype dtype, ref_number number);
// 0, 1, ... as int64.
int32_t pieces_iota(const tn_call *call, int64_t count);

// A constant matrix of int64 or float64, from a function that fills in each column.
typedef void (*column_fn)(const void *data, int64_t column, ref_number *entries, int64_t rows);
int32_t pieces_table(const tn_call *call, tn_dtype dtype, int64_t rows, int64_t columns,
                     column_fn fill, const void *data);

static inline bool is_real(const tn_view *view) {
  return ref_domain_of(view->dtype) == REF_REAL;
}

#endif
