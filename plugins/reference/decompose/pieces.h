// What the decompositions are written with. Each is a function that gives the value of the first
// output, and sets any others. The macros use the function's `call`.
#ifndef REFERENCE_DECOMPOSE_PIECES_H
#define REFERENCE_DECOMPOSE_PIECES_H

#include "../reference.h"

typedef struct decomposition {
  const char *op; // null ends a list
  int32_t (*build)(const tn_call *call);
} decomposition;

extern const decomposition ref_bit_pieces[], ref_elementwise_pieces[], ref_function_pieces[],
    ref_generator_pieces[], ref_movement_pieces[], ref_normalization_pieces[], ref_product_pieces[],
    ref_quantization_pieces[], ref_reduction_pieces[], ref_resize_pieces[], ref_window_pieces[];

// clang-format off
#define OP(op, ...) tn_build(call, op, __VA_ARGS__)
// A scalar with the type of the value `like`.
#define NUMBER(like, number) tn_build_scalar(call, tn_build_type_of(call, like), (double)(number))
#define INTS(...) tn_build_ints(call, TNI_ITEMS(int64_t, __VA_ARGS__))
#define RESHAPE(value, ...) pieces_reshape(call, value, TNI_ITEMS(int64_t, __VA_ARGS__))
#define TRANSPOSE(value, ...) pieces_transpose(call, value, TNI_ITEMS(int64_t, __VA_ARGS__))
#define CONCAT(axis, ...) pieces_concat(call, TNI_ITEMS(int32_t, __VA_ARGS__), axis)
#define CAST(value, dtype) tn_build_cast(call, value, dtype)
#define CAST_LIKE(value, like) tn_build_cast(call, value, tn_build_type_of(call, like))
// A node with attributes: WITH("Softmax", (TN_INT_ATTR("axis", 1)), x).
#define WITH(op, attrs, ...) tn_build_node(call, op, TNI_ITEMS(int32_t, __VA_ARGS__), TN_BUILD_ATTRS attrs)
// A node that gets those of the call's own attributes that `names` has, each between spaces.
#define PASSING(op, names, ...) pieces_passing(call, op, names, TNI_ITEMS(int32_t, __VA_ARGS__))

// In the schema of an op that is defined as a formula of others. It has no kernel: the function is
// its decomposition, and its oracle.
#define FORMULA(function, others) \
  SINCE_1_1(others), .decompose = ref_decompose_formula, \
  .data = (void *)&(const decomposition){.build = (function)}
#define WINDOW_NAMES " auto_pad dilations pads strides kernel_shape "
// clang-format on

tn_status ref_decompose_formula(const tn_call *call);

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

int32_t pieces_passing(const tn_call *call, const char *op, const char *names,
                       const int32_t *inputs, uint32_t count);
// Exchanges the last two axes.
int32_t pieces_flip_matrices(const tn_call *call, int32_t value);
int32_t pieces_zeros(const tn_call *call, tn_dtype dtype, const tn_shape *shape);
// The sum of those that are present.
int32_t pieces_add(const tn_call *call, int32_t a, int32_t b);
// It adds no node for a factor of 1.
int32_t pieces_scale(const tn_call *call, int32_t value, double factor);
// The largest along the axes, kept, or 1 where that is 0 or not finite: a unit in which no power of
// the values overflows.
int32_t pieces_unit(const tn_call *call, int32_t sizes, uint32_t mask);
// A 4-bit value as bytes, with rows of that length. Any other stays as it is.
int32_t pieces_unpaired(const tn_call *call, int32_t value, int64_t length);
// The input, or TN_BUILD_ABSENT.
int32_t pieces_given(const tn_call *call, uint32_t input);

// Joins any number of values along an axis, as they come. Start with all but `axis` zero.
typedef struct pieces_row {
  uint32_t axis;
  uint32_t count;
  int32_t values[1024];
} pieces_row;

void pieces_append(const tn_call *call, pieces_row *row, int32_t value);
int32_t pieces_join(const tn_call *call, const pieces_row *row);

// functions.c: Expm1 and Log1p spelled out, so that the ops of 1.0 rest on none that may yield.
int32_t pieces_expm1(const tn_call *call, int32_t x);
int32_t pieces_log1p(const tn_call *call, int32_t x);

// movement.c: where in the dense first input the elements lie that GatherElements reads.
int32_t pieces_element_positions(const tn_call *call);

// reductions.c: the running results along an axis, with the call's `exclusive` and `reverse`.
typedef int32_t (*combine_fn)(const tn_call *call, int32_t a, int32_t b);
int32_t pieces_scan(const tn_call *call, uint32_t axis, combine_fn combine, double identity);

// windows.c: the convolution that gives the call's output, without a bias.
// `multiply` gets [groups, filters, depth] and [N, groups, depth, outputs].
typedef struct convolver {
  int32_t image, filters;
  int32_t fill; // a scalar, for the padding
  combine_fn multiply;
} convolver;

int32_t pieces_convolve(const tn_call *call, const tn_window *window, bool transposed,
                        const convolver *how);

// phases.c: the call's ConvTranspose, with its bias, or TN_BUILD_ABSENT if its window does not
// suit.
int32_t pieces_convolve_phases(const tn_call *call, const tn_window *window);

static inline uint32_t axes_from(uint32_t first, uint32_t rank) {
  return ((1U << rank) - 1) & ~((1U << first) - 1);
}

static inline bool is_op(const tn_call *call, const char *op) {
  return strcmp(call->op, op) == 0;
}

static inline bool is_real(const tn_view *view) {
  return ref_domain_of(view->dtype) == REF_REAL;
}

#endif
