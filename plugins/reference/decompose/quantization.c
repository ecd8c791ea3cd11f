// Decompositions of the quantisation ops.
#include "../narrow.h"
#include "pieces.h"

enum { SCALE = 1, ZERO_POINT = 2 };

// An input's values in a standard type. `values` is their shape.
static int32_t unpack(const tn_call *call, int32_t input, const tn_shape *values, tn_dtype dtype) {
  const int64_t length = ref_row_length(values);
  if (!tn_is_4_bit(call->inputs[input]->dtype) || length % 2 == 0) {
    return tn_build_cast(call, input, dtype);
  }
  return tn_build_with(call, "Cast", TN_BUILD_ATTRS(TN_INT_ATTR("to", tn_dtype_to_onnx(dtype))),
                       input, INTS(length));
}

static void block_of(const void *block_size, int64_t index, ref_number *entries, int64_t rows) {
  (void)rows;
  entries[0].i = index / *(const int64_t *)block_size;
}

// The scale or the zero point, in a shape that broadcasts to the values of x.
static int32_t parameter(const tn_call *call, int32_t input, const tn_view *values,
                         tn_dtype dtype) {
  const tn_shape shape = ref_shape_of(call->inputs[SCALE]);
  const int32_t value = unpack(call, input, &shape, dtype);
  const int64_t block = tn_attr_int(call, "block_size");
  if (call->inputs[SCALE]->count == 1) {
    return pieces_reshape(call, value, NULL, 0);
  }
  const uint32_t axis = tn_axis(tn_attr_int(call, "axis"), values->rank);
  if (block == 0) {
    return pieces_along(call, value, axis, values->rank);
  }
  const int32_t blocks = pieces_table(call, TN_INT64, 1, values->shape[axis], block_of, &block);
  return pieces_gather(call, value, RESHAPE(blocks, -1), axis);
}

static int32_t dequantize(const tn_call *call) {
  const tn_view *y = call->outputs[0];
  const tn_shape shape = ref_shape_of(y);
  int32_t x = unpack(call, 0, &shape, TN_FLOAT32);
  if (tn_input(call, ZERO_POINT)) {
    x = OP("Sub", x, parameter(call, ZERO_POINT, y, TN_FLOAT32));
  }
  return OP("Mul", x, parameter(call, SCALE, y, TN_FLOAT32));
}

static tn_dtype precision_of(const tn_call *call) {
  const tn_dtype of_scale = call->inputs[SCALE]->dtype;
  if (tn_attr_int(call, "precision")) {
    return tn_dtype_from_onnx(tn_attr_int(call, "precision"));
  }
  if (of_scale == TN_INT32) {
    return TN_FLOAT64;
  }
  return of_scale == TN_FLOAT8_E8M0FNU ? TN_FLOAT32 : of_scale;
}

// x / scale, as it comes out in the op's precision. The result is float32 at least.
static int32_t ratio(const tn_call *call) {
  const tn_dtype precision = precision_of(call);
  const tn_dtype wide = precision == TN_FLOAT64 ? TN_FLOAT64 : TN_FLOAT32;
  const int32_t x = tn_build_cast(call, tn_build_cast(call, 0, precision), wide);
  const int32_t scale =
      tn_build_cast(call, parameter(call, SCALE, call->inputs[0], precision), wide);
  return tn_build_cast(call, tn_build_cast(call, OP("Div", x, scale), precision), wide);
}

static int32_t quantize(const tn_call *call) {
  const tn_dtype dtype = call->outputs[0]->dtype;
  int32_t y = tn_is_float8(dtype) ? ratio(call) : OP("Round", ratio(call));
  if (tn_input(call, ZERO_POINT)) {
    y = OP("Add", y, parameter(call, ZERO_POINT, call->inputs[0], tn_build_type_of(call, y)));
  }
  if (!tn_is_float8(dtype)) {
    return OP("Clip", y, NUMBER(y, ref_lowest(dtype).i), NUMBER(y, ref_highest(dtype).i));
  }
  return tn_build_with(call, "Cast",
                       TN_BUILD_ATTRS(TN_INT_ATTR("to", tn_dtype_to_onnx(dtype)),
                                      TN_INT_ATTR("saturate", tn_attr_int(call, "saturate"))),
                       y);
}

static int32_t dynamic_quantize(const tn_call *call) {
  const int32_t all = RESHAPE(0, call->inputs[0]->count);
  const int32_t low = OP("Min", pieces_reduce(call, "ReduceMin", all, 1), NUMBER(0, 0));
  const int32_t high = OP("Max", pieces_reduce(call, "ReduceMax", all, 1), NUMBER(0, 0));
  const int32_t step = OP("Div", OP("Sub", high, low), NUMBER(0, UINT8_MAX));
  const int32_t scale = OP("Where", OP("Less", low, high), step, NUMBER(0, 1));
  const int32_t zero = OP("QuantizeLinear", OP("Neg", low), scale);
  pieces_give(call, 1, scale);
  pieces_give(call, 2, zero);
  return OP("QuantizeLinear", 0, scale, zero);
}

const decomposition ref_quantization_pieces[] = {
    {"DequantizeLinear", dequantize},
    {"QuantizeLinear", quantize},
    {"DynamicQuantizeLinear", dynamic_quantize},
    {0},
};
