// Writes an op's `decompose` or `simplify` like a formula:
//
//   static tn_status decompose(const tn_call *call) { // x * sigmoid(x)
//     return tn_build_result(call, 0, tn_build(call, "Mul", 0, tn_build(call, "Sigmoid", 0)));
//   }
//
// Values are numbers, and the call's inputs have their own indices. After a failure the rest do
// nothing, and the host reports that failure, so there is nothing to check in between. Only a host
// of ABI 1.1 calls such a function.
#ifndef TENON_SDK_BUILDER_H
#define TENON_SDK_BUILDER_H

#include <tenon/sdk/access.h>
#include <tenon/sdk/broadcast.h>
#include <tenon/sdk/dtype.h>
#include <tenon/sdk/half.h>

enum { TN_BUILD_ABSENT = -1 }; // in the place of an optional input

static inline const tn_builder_table *tn_builder(const tn_call *call) {
  return (const tn_builder_table *)call->host->get_table(call->host, TN_BUILDER_TABLE, 1);
}

// Adds a node with one output.
static inline int32_t tn_build_node(const tn_call *call, const char *op, const int32_t *inputs,
                                    uint32_t input_count, const tn_attr *attrs,
                                    uint32_t attr_count) {
  int32_t value = TN_BUILD_ABSENT;
  tn_builder(call)->add_node(call, op, inputs, input_count, attrs, attr_count, &value, 1);
  return value;
}

// clang-format off
#define TNI_ITEMS(type, ...) \
  (const type[]){__VA_ARGS__}, (uint32_t)(sizeof((const type[]){__VA_ARGS__}) / sizeof(type))

// The same for C, with the inputs in place:
//   tn_build(call, "Add", a, b)
//   tn_build_with(call, "Softmax", TN_BUILD_ATTRS(TN_INT_ATTR("axis", 1)), x)
#define tn_build(call, op, ...) tn_build_node(call, op, TNI_ITEMS(int32_t, __VA_ARGS__), NULL, 0)
#define tn_build_with(call, op, attrs, ...) \
  tn_build_node(call, op, TNI_ITEMS(int32_t, __VA_ARGS__), attrs)
#define TN_BUILD_ATTRS(...) TNI_ITEMS(tn_attr, __VA_ARGS__)
// clang-format on

static inline tn_status tn_build_result(const tn_call *call, uint32_t index, int32_t value) {
  return tn_builder(call)->set_result(call, index, value);
}

// A value's type; 0 after a failure, or if only a run can tell.
static inline tn_dtype tn_build_type_of(const tn_call *call, int32_t value) {
  const tn_view *view = tn_builder(call)->describe(call, value);
  return view ? view->dtype : 0;
}

// A value's shape; in those cases, a scalar's. The sizes beyond its rank are 1.
static inline tn_shape tn_build_shape_of(const tn_call *call, int32_t value) {
  const tn_view *view = tn_builder(call)->describe(call, value);
  tn_shape shape;
  shape.rank = view ? view->rank : 0;
  for (uint32_t axis = 0; axis < TN_MAX_RANK; axis++) {
    shape.sizes[axis] = view && axis < view->rank ? view->shape[axis] : 1;
  }
  return shape;
}

// A constant list of int64, as for a shape or for axes.
static inline int32_t tn_build_ints(const tn_call *call, const int64_t *values, int64_t count) {
  return tn_builder(call)->add_constant(call, TN_INT64, 1, &count, values);
}

// A constant scalar of a standard type. An integer loses its fraction, and wraps.
static inline int32_t tn_build_scalar(const tn_call *call, tn_dtype dtype, double number) {
  uint64_t bits = 0; // its low bytes come first
  if (dtype == TN_FLOAT64) {
    memcpy(&bits, &number, sizeof number);
  } else if (dtype == TN_FLOAT32) {
    bits = tni_float_bits((float)number);
  } else if (dtype == TN_FLOAT16 || dtype == TN_BFLOAT16) {
    bits = dtype == TN_FLOAT16 ? tn_float16_from_double(number) : tn_bfloat16_from_double(number);
  } else if (dtype == TN_BOOL) {
    bits = number != 0;
  } else if (number >= (double)INT64_MIN && number < (double)UINT64_MAX) {
    bits = number < 0 ? (uint64_t)(int64_t)number : (uint64_t)number;
  }
  return tn_builder(call)->add_constant(call, dtype, 0, NULL, &bits);
}

static inline tn_attr tni_int_attr(const char *name, int64_t value) {
  tn_attr attr;
  memset(&attr, 0, sizeof attr);
  attr.size = sizeof attr;
  attr.type = TN_ATTR_INT;
  attr.name = name;
  attr.i = value;
  return attr;
}

// These two add no node for a value that is as wanted already.
static inline int32_t tn_build_cast(const tn_call *call, int32_t value, tn_dtype dtype) {
  const tn_attr to = tni_int_attr("to", tn_dtype_to_onnx(dtype));
  return tn_build_type_of(call, value) == dtype ? value
                                                : tn_build_node(call, "Cast", &value, 1, &to, 1);
}

static inline int32_t tn_build_reshape(const tn_call *call, int32_t value, uint32_t rank,
                                       const int64_t *sizes) {
  const tn_view *view = tn_builder(call)->describe(call, value);
  if (view && view->rank == rank &&
      (rank == 0 || memcmp(view->shape, sizes, rank * sizeof *sizes) == 0)) {
    return value;
  }
  const tn_attr literally = tni_int_attr("allowzero", 1);
  const int32_t inputs[] = {value, tn_build_ints(call, sizes, rank)};
  return tn_build_node(call, "Reshape", inputs, 2, &literally, 1);
}

#endif
