// What the families of ops share: short forms for schemas, sets of types, and common checks.
#ifndef REFERENCE_H
#define REFERENCE_H

#include "numbers.h"
#include <math.h>
#include <stdbool.h>
#include <tenon/plugin.h>

// clang-format off
#define PORT(port, allowed, tie, traits) \
  TN_PORT(.name = (port), .types = (allowed), .group = (tie), .flags = (traits))
#define IN(port, allowed) PORT(port, allowed, 'T', 0) // of the op's main type
#define OTHER(port, allowed, traits) PORT(port, allowed, 0, traits)
#define OUT(port) PORT(port, NULL, 0, 0)
#define OPTIONAL_VALUE (TN_PORT_OPTIONAL | TN_PORT_VALUE)

#define INT(key, value) TN_ATTR(.name = (key), .type = TN_ATTR_INT, .i = (value))
// ONNX keeps its defaults as float32.
#define FLOAT(key, value) TN_ATTR(.name = (key), .type = TN_ATTR_FLOAT, .f = (float)(value))
#define CHOICE(key, value, all) \
  TN_ATTR(.name = (key), .type = TN_ATTR_STRING, .s = (value), .choices = (all))
#define REQUIRED(key, kind) TN_ATTR(.name = (key), .type = (kind), .flags = TN_ATTR_REQUIRED)
#define NO_DEFAULT(key, kind) TN_ATTR(.name = (key), .type = (kind), .flags = TN_ATTR_NO_DEFAULT)
#define WINDOW_ATTRS \
  CHOICE("auto_pad", "NOTSET", "NOTSET|SAME_UPPER|SAME_LOWER|VALID"), \
  NO_DEFAULT("dilations", TN_ATTR_INTS), NO_DEFAULT("pads", TN_ATTR_INTS), \
  NO_DEFAULT("strides", TN_ATTR_INTS)
#define POOL_ATTRS WINDOW_ATTRS, INT("ceil_mode", 0), REQUIRED("kernel_shape", TN_ATTR_INTS)
#define CONV_ATTRS WINDOW_ATTRS, INT("group", 1), NO_DEFAULT("kernel_shape", TN_ATTR_INTS)

// What an op does with float16 decides when a plan gives it float32 instead.
#define COMPUTES TN_OP_TRAIT_WIDENS_FLOAT16
#define SELECTS TNI_OP_TRAIT_FOLLOWS_FLOAT32 // or moves, or compares: it rounds nothing
// An op that has a kernel is one of these.
#define CORE(others) .traits = (TN_OP_TRAIT_CORE | (others))
#define DECOMPOSED(others) .traits = (others), .decompose = ref_decompose
#define HOST_ONLY(others) .traits = (others)
// The same for an op that came with ABI 1.1. A vendor may have had one of its name before.
#define SINCE_1_1(others) .revision = 1, .first_revision = 1, .traits = (TN_OP_TRAIT_YIELDS | (others))
#define NEW_DECOMPOSED(others) SINCE_1_1(others), .decompose = ref_decompose
#define NEW_HOST_ONLY(others) SINCE_1_1(others)

// A port with a hint, from which `tenon check` draws the op's cases.
#define HINTED(port, allowed, tie, traits, text) \
  TN_PORT(.name = (port), .types = (allowed), .group = (tie), .flags = (traits), .hint = (text))
#define HINTED_INT(key, value, text) \
  TN_ATTR(.name = (key), .type = TN_ATTR_INT, .i = (value), .hint = (text))
#define HINTED_REQUIRED(key, kind, text) \
  TN_ATTR(.name = (key), .type = (kind), .flags = TN_ATTR_REQUIRED, .hint = (text))
#define MAYBE_OUT(port) OTHER(port, NULL, TN_PORT_OPTIONAL)

// Short forms for `infer`. In CHECK_SHAPE a size of -1 stands for any.
#define CHECK_SHAPE(input, name, ...) ref_check_shape(call, input, name, TNI_ITEMS(int64_t, __VA_ARGS__))
#define SET_OUTPUT(index, dtype, ...) \
  ref_set_output_sizes(call, index, dtype, TNI_ITEMS(int64_t, __VA_ARGS__))
#define PRODUCT_OF(out, ...) ref_product(call, TNI_ITEMS(int64_t, __VA_ARGS__), out)

// A port that has taken more types since revision 1.
#define WIDENED(port, allowed, tie, port_flags, added) \
  TN_PORT(.name = (port), .types = (allowed), .group = (tie), .flags = (port_flags), \
          TN_ADDITIONS(TN_ADDITION(.revision = 1, .types = (added))))
#define LENGTH_PORT \
  TN_PORT(.name = "length", .types = ref_int64, .flags = OPTIONAL_VALUE, .revision = 1)

#define INDEX_RULE " A negative index counts from the end, and one out of range is an error."

#define KERNEL(op_name, ...) TN_KERNEL(.op = (op_name), .backend = "reference", __VA_ARGS__)
// clang-format on

extern const tn_dtype ref_all[], ref_numbers[], ref_floats[], ref_signed[];
extern const tn_dtype ref_wide[]; // floats, and integers of 32 and 64 bits
extern const tn_dtype ref_indices[], ref_bytes[], ref_bool[], ref_int64[], ref_float32[];
extern const tn_dtype ref_narrow[];
extern const tn_dtype ref_integers[], ref_int32[], ref_uint8[];
extern const tn_dtype ref_short_floats[]; // all but float64
extern const tn_dtype ref_whole_bytes[];  // all but the 4-bit types

// decompose/table.c: the `decompose` of every op that has one.
tn_status ref_decompose(const tn_call *call);

// embedding.c
tn_status ref_simplify_gather(const tn_call *call);

// simplify.c
tn_status ref_simplify_cast(const tn_call *call);
tn_status ref_simplify_sum(const tn_call *call);
tn_status ref_simplify_transpose(const tn_call *call);
tn_status ref_simplify_expand(const tn_call *call);

bool ref_has_type(const tn_dtype *types, tn_dtype dtype);

// The type that an attribute names by ONNX's number, which must be one of `allowed`.
tn_status ref_type_attr(const tn_call *call, const char *name, const tn_dtype *allowed,
                        tn_dtype *out_dtype);

// For `infer`: only kernels of that revision of the op, or a later one, may get this call.
tn_status ref_need_revision(const tn_call *call, uint32_t revision);

// Each passes an absent input.
tn_status ref_check_scalar(const tn_call *call, uint32_t input, const char *name);
tn_status ref_check_vector(const tn_call *call, uint32_t input, const char *name, int64_t count);
tn_status ref_check_min_rank(const tn_call *call, uint32_t input, const char *name, uint32_t rank);
tn_status ref_check_shape(const tn_call *call, uint32_t input, const char *name,
                          const int64_t *sizes, uint32_t rank);
tn_status ref_check_broadcast(const tn_call *call, uint32_t input, const char *name,
                              const tn_shape *to);

// An integer attribute that counts something: from `least` up to INT32_MAX.
tn_status ref_count_attr(const tn_call *call, const char *name, int64_t least, int64_t *out_count);
// For a part of an op's definition that Tenon leaves out.
tn_status ref_refuse_if(const tn_call *call, bool is_used, const char *what);

// Reads a shape from a list of sizes, none of them below `least`.
tn_status ref_read_shape(const tn_call *call, const tn_view *list, int64_t least, tn_shape *out);
tn_status ref_shape_attr(const tn_call *call, const char *name, tn_shape *out);
// The first input's axes that the attribute "axes" names; all of them if it is empty.
tn_status ref_axes_attr(const tn_call *call, uint32_t *out_mask);
// Multiplies sizes, and fails if that overflows.
tn_status ref_product(const tn_call *call, const int64_t *sizes, uint32_t count, int64_t *out);

// For `prepare`: asks for scratch memory of `rows` times `length` numbers.
tn_status ref_reserve(tn_call *call, int64_t rows, int64_t length);

static inline tn_shape ref_shape_of(const tn_view *view) {
  tn_shape shape = {.rank = view->rank};
  for (uint32_t axis = 0; axis < view->rank; axis++) {
    shape.sizes[axis] = view->shape[axis];
  }
  return shape;
}

static inline tn_status ref_set_output(const tn_call *call, uint32_t index, tn_dtype dtype,
                                       const tn_shape *shape) {
  return call->host->set_output(call, index, dtype, shape->rank, shape->sizes);
}

static inline tn_status ref_set_output_sizes(const tn_call *call, uint32_t index, tn_dtype dtype,
                                             const int64_t *sizes, uint32_t rank) {
  return call->host->set_output(call, index, dtype, rank, sizes);
}

// An output of the first input's shape.
static inline tn_status ref_set_output_type(const tn_call *call, uint32_t index, tn_dtype dtype) {
  return call->host->set_output(call, index, dtype, call->inputs[0]->rank, call->inputs[0]->shape);
}

static inline char *ref_address(const tn_view *view, int64_t position) {
  return (char *)view->data + position * (int64_t)TN_DTYPE_SIZE(view->dtype);
}

// Copies elements as they are. An empty tensor may have no address.
static inline void ref_copy(const tn_view *to, int64_t to_position, const tn_view *from,
                            int64_t from_position, int64_t count) {
  if (count > 0) {
    memcpy(ref_address(to, to_position), ref_address(from, from_position),
           (size_t)count * TN_DTYPE_SIZE(to->dtype));
  }
}

// Repeats the one element of `value`, or zero if that is null.
void ref_fill(const tn_view *to, int64_t position, int64_t count, const tn_view *value);

// A dense tensor as lines along one axis: `count` of them, of `length` elements, `step` apart.
typedef struct ref_axis_lines {
  uint32_t axis;
  int64_t count;
  int64_t length;
  int64_t step;
} ref_axis_lines;

ref_axis_lines ref_lines_along(const tn_view *view, int64_t axis);

// Where a line starts, in a tensor whose lines have that length.
static inline int64_t ref_line_start(const ref_axis_lines *lines, int64_t line, int64_t length) {
  return line / lines->step * length * lines->step + line % lines->step;
}

// The position in a channel that a tap of an output reads, or -1 for padding.
int64_t ref_window_source(const tn_window *w, bool transposed, int64_t output, int64_t tap);

// For the `infer` of ops that build on these.
tn_status ref_infer_pool(const tn_call *call);
tn_status ref_infer_quantize(const tn_call *call);
tn_status ref_infer_dequantize(const tn_call *call);
tn_status ref_check_element_indices(const tn_call *call);
tn_status ref_set_reduced_output(const tn_call *call, uint32_t mask, bool keeps_axes);
tn_status ref_conv_shape(const tn_call *call, const tn_view *x, const tn_view *w,
                         tn_shape *out_shape);
tn_status ref_product_shape(const tn_call *call, const tn_shape *a, const tn_shape *b,
                            tn_shape *out_shape);

// The axes that a reduction or a global pooling removes.
tn_status ref_reduced_axes(const tn_call *call, uint32_t *out_mask);

// Fills `order` with the positions of the `wanted` largest or smallest of `values`, the extreme
// first. Equal values keep their order, and NaN counts as the largest.
void ref_sort(ref_domain domain, const ref_number *values, int64_t count, int64_t wanted,
              bool largest_first, int64_t *order);

#endif
