// The QLinear family: a standard op between DequantizeLinear and QuantizeLinear. Each quantised
// input is followed by its scale and its zero point.
#include "contrib.h"

enum { SCALE = 1, ZERO_POINT, OPERAND_PORTS };

// Checks the scale at that slot, and the zero point after it.
static tn_status check_parameters(const tn_call *call, uint32_t scale) {
  TN_TRY(ref_check_scalar(call, scale, "a scale"));
  return ref_check_scalar(call, scale + 1, "a zero point");
}

static int32_t real(const tn_call *call, int32_t input) {
  return OP("DequantizeLinear", input, input + SCALE, pieces_given(call, input + ZERO_POINT));
}

static int32_t quantized(const tn_call *call, int32_t y, int32_t scale) {
  const int64_t type = tn_dtype_to_onnx(call->outputs[0]->dtype);
  return WITH("QuantizeLinear", (TN_INT_ATTR("output_dtype", type)), y, scale,
              pieces_given(call, scale + 1));
}

// For the ops whose `count` operands start at `first`, and broadcast against any inputs before it.
static tn_status infer_broadcast(const tn_call *call, uint32_t first, uint32_t count) {
  tn_shape shape = ref_shape_of(call->inputs[0]);
  for (uint32_t input = first; input < first + count * OPERAND_PORTS; input += OPERAND_PORTS) {
    TN_TRY(check_parameters(call, input + SCALE));
    TN_TRY(tn_broadcast_with(call, &shape, call->inputs[input]->rank, call->inputs[input]->shape));
  }
  TN_TRY(check_parameters(call, first + count * OPERAND_PORTS));
  return ref_set_output(call, 0, call->inputs[first]->dtype, &shape);
}

static tn_status infer_unary(const tn_call *call) {
  return infer_broadcast(call, 0, 1);
}

static tn_status infer_binary(const tn_call *call) {
  return infer_broadcast(call, 0, 2);
}

static tn_status infer_where(const tn_call *call) {
  return infer_broadcast(call, 1, 2);
}

static const char *standard_op(const tn_call *call) {
  return call->op + strlen("com.microsoft.QLinear");
}

static int32_t unary(const tn_call *call) {
  return quantized(call, PASSING(standard_op(call), " alpha ", real(call, 0)), OPERAND_PORTS);
}

static int32_t binary(const tn_call *call) {
  const int32_t a = real(call, 0);
  return quantized(call, OP(standard_op(call), a, real(call, OPERAND_PORTS)), 2 * OPERAND_PORTS);
}

static int32_t where(const tn_call *call) {
  const int32_t x = real(call, 1);
  return quantized(call, OP("Where", 0, x, real(call, 1 + OPERAND_PORTS)), 1 + 2 * OPERAND_PORTS);
}

static tn_status infer_softmax(const tn_call *call) {
  TN_TRY(tn_check_axis(call, tn_attr_int(call, "axis"), call->inputs[0]->rank, &(uint32_t){0}));
  return infer_unary(call);
}

// Before opset 13 it went over all the axes from `axis` on.
static int32_t softmax(const tn_call *call) {
  const int32_t x = real(call, 0);
  const int32_t y = tn_attr_int(call, "opset") < 13 ? OP("Softmax", PASSING("Flatten", " axis ", x))
                                                    : PASSING("Softmax", " axis ", x);
  return quantized(call, y, OPERAND_PORTS);
}

static tn_status infer_mean(const tn_call *call) {
  uint32_t mask = 0;
  TN_TRY(infer_unary(call));
  TN_TRY(ref_axes_attr(call, &mask));
  return ref_set_reduced_output(call, mask, tn_attr_int(call, "keepdims"));
}

static int32_t mean(const tn_call *call) {
  uint32_t mask = 0;
  (void)ref_axes_attr(call, &mask); // `infer` has checked them
  return quantized(call, pieces_reduce(call, "ReduceMean", real(call, 0), mask), OPERAND_PORTS);
}

// The order of axes that brings the channels to the front, or that takes them back.
static void channel_order(const tn_call *call, bool goes_back, int64_t *order) {
  const uint32_t rank = call->inputs[0]->rank;
  const uint32_t turn = goes_back ? 1 : rank - 2;
  for (uint32_t axis = 0; axis < rank; axis++) {
    order[axis] =
        axis > 0 && tn_attr_int(call, "channels_last") ? 1 + (axis - 1 + turn) % (rank - 1) : axis;
  }
}

static tn_shape reordered(const tn_call *call, const int64_t *sizes, bool goes_back) {
  tn_shape shape = {.rank = call->inputs[0]->rank};
  int64_t order[TN_MAX_RANK];
  channel_order(call, goes_back, order);
  for (uint32_t axis = 0; axis < shape.rank; axis++) {
    shape.sizes[axis] = sizes[order[axis]];
  }
  return shape;
}

static tn_status infer_pool(const tn_call *call) {
  TN_TRY(ref_check_min_rank(call, 0, "X", 3));
  TN_TRY(infer_unary(call));
  tn_shape shape = reordered(call, call->inputs[0]->shape, false);
  tn_window w = {0};
  const bool is_global = !tn_attr_of(call, "kernel_shape");
  if (!is_global) {
    const tn_view image = {.rank = shape.rank, .shape = shape.sizes};
    TN_TRY(tn_pooling_window(call, call, &image, &w));
  }
  for (uint32_t axis = 2; axis < shape.rank; axis++) {
    shape.sizes[axis] = is_global ? 1 : w.output[axis - 2];
  }
  shape = reordered(call, shape.sizes, true);
  return ref_set_output(call, 0, call->inputs[0]->dtype, &shape);
}

static int32_t turned(const tn_call *call, int32_t x, bool goes_back) {
  int64_t order[TN_MAX_RANK];
  channel_order(call, goes_back, order);
  return tn_attr_int(call, "channels_last")
             ? pieces_transpose(call, x, order, call->inputs[0]->rank)
             : x;
}

static int32_t pool(const tn_call *call) {
  const int32_t y = PASSING(standard_op(call), WINDOW_NAMES "ceil_mode count_include_pad ",
                            turned(call, real(call, 0), false));
  return quantized(call, turned(call, y, true), OPERAND_PORTS);
}

enum { FIRST_JOINED = 2 };

static tn_status check_joined(const tn_call *call, uint32_t input, const tn_shape *shape) {
  const tn_dtype dtype = call->inputs[1]->dtype;
  if (input + OPERAND_PORTS > call->input_count || call->inputs[input]->dtype != dtype ||
      call->inputs[input + SCALE]->dtype != TN_FLOAT32 ||
      call->inputs[input + ZERO_POINT]->dtype != dtype) {
    return tn_invalid(
        call, "each input has the result's type, and is followed by its scale and its zero point");
  }
  TN_TRY(check_parameters(call, input + SCALE));
  return ref_check_shape(call, input, "an input", shape->sizes, shape->rank);
}

static tn_status infer_concat(const tn_call *call) {
  tn_shape shape = ref_shape_of(call->inputs[FIRST_JOINED]);
  uint32_t axis = 0;
  int64_t length = 0;
  TN_TRY(check_parameters(call, 0));
  TN_TRY(tn_check_axis(call, tn_attr_int(call, "axis"), shape.rank, &axis));
  shape.sizes[axis] = -1;
  for (uint32_t input = FIRST_JOINED; input < call->input_count; input += OPERAND_PORTS) {
    TN_TRY(check_joined(call, input, &shape));
    if (__builtin_add_overflow(length, call->inputs[input]->shape[axis], &length)) {
      return tn_invalid(call, "the size of axis %u overflows", axis);
    }
  }
  shape.sizes[axis] = length;
  return ref_set_output(call, 0, call->inputs[1]->dtype, &shape);
}

static int32_t concat(const tn_call *call) {
  pieces_row parts = {.axis = tn_axis(tn_attr_int(call, "axis"), call->outputs[0]->rank)};
  for (uint32_t input = FIRST_JOINED; input < call->input_count; input += OPERAND_PORTS) {
    pieces_append(call, &parts, quantized(call, real(call, (int32_t)input), 0));
  }
  return pieces_join(call, &parts);
}

static int32_t quantize(const tn_call *call) {
  return PASSING("QuantizeLinear", " axis ", 0, 1, pieces_given(call, 2));
}

static int32_t dequantize(const tn_call *call) {
  return PASSING("DequantizeLinear", " axis ", 0, 1, pieces_given(call, 2), pieces_given(call, 3));
}

static const tn_dtype codes[] = {TN_INT8, TN_UINT8, TN_INT16, TN_UINT16, TN_INT4X2, TN_UINT4X2, 0};
static const tn_dtype sums[] = {TN_INT8,   TN_UINT8,   TN_INT16, TN_UINT16,
                                TN_INT4X2, TN_UINT4X2, TN_INT32, 0};

// clang-format off
#define PARAMETERS(port) \
  HINTED(port "_scale", ref_float32, 0, 0, "[] 0.02 to 0.1"), \
  HINTED(port "_zero_point", ref_bytes, 'T', TN_PORT_OPTIONAL, "[] 0 to 99")
#define OPERAND(port) HINTED(port, ref_bytes, 'T', 0, "[2, 3, H, W] 0 to 127"), PARAMETERS(port)
#define QLINEAR(op, inference, function) \
  MICROSOFT("QLinear" op), .infer = (inference), FORMULA(function, 0), TN_OUTPUTS(OUT("Y")), \
  .doc = op ", between DequantizeLinear and QuantizeLinear."
#define ONE_OPERAND TN_INPUTS(OPERAND("X"), PARAMETERS("Y"))
#define TWO_OPERANDS TN_INPUTS(OPERAND("A"), OPERAND("B"), PARAMETERS("C"))

static const tn_op_def ops[] = {
    TN_OP(QLINEAR("Add", infer_binary, binary), TWO_OPERANDS),
    TN_OP(QLINEAR("Mul", infer_binary, binary), TWO_OPERANDS),
    TN_OP(QLINEAR("Sigmoid", infer_unary, unary), ONE_OPERAND),
    TN_OP(QLINEAR("LeakyRelu", infer_unary, unary), ONE_OPERAND, TN_ATTRS(FLOAT("alpha", 0.01))),
    TN_OP(QLINEAR("Softmax", infer_softmax, softmax), ONE_OPERAND,
          TN_ATTRS(INT("axis", -1), HINTED_REQUIRED("opset", TN_ATTR_INT, "12 to 13"))),
    TN_OP(QLINEAR("ReduceMean", infer_mean, mean), ONE_OPERAND,
          TN_ATTRS(REQUIRED("axes", TN_ATTR_INTS), INT("keepdims", 1))),
    TN_OP(QLINEAR("GlobalAveragePool", infer_pool, pool), ONE_OPERAND,
          TN_ATTRS(INT("channels_last", 0))),
    TN_OP(QLINEAR("AveragePool", infer_pool, pool), ONE_OPERAND,
          TN_ATTRS(POOL_ATTRS, INT("count_include_pad", 0), INT("channels_last", 0))),
    TN_OP(QLINEAR("Where", infer_where, where),
          TN_INPUTS(HINTED("condition", ref_bool, 0, 0, "[H, W]"), OPERAND("X"), OPERAND("Y"),
                    PARAMETERS("Z"))),
    TN_OP(QLINEAR("Concat", infer_concat, concat),
          TN_INPUTS(OTHER("Y_scale", ref_float32, 0), OTHER("Y_zero_point", ref_bytes, 0),
                    OTHER("inputs", TN_TYPES(TN_INT8, TN_UINT8, TN_FLOAT32), TN_PORT_VARIADIC)),
          TN_ATTRS(REQUIRED("axis", TN_ATTR_INT))),
    TN_OP(MICROSOFT("QuantizeLinear"), .infer = ref_infer_quantize, FORMULA(quantize, 0),
          .doc = "QuantizeLinear, for models whose opset lacks the type.",
          TN_INPUTS(IN("x", ref_short_floats), SHORT("y_scale", 0, "[] 0.02 to 0.1"),
                    HINTED("y_zero_point", codes, 0, TN_PORT_OPTIONAL, "[]")),
          TN_OUTPUTS(OUT("y")), TN_ATTRS(INT("axis", 1))),
    TN_OP(MICROSOFT("DequantizeLinear"), .infer = ref_infer_dequantize,
          FORMULA(dequantize, COMPUTES | TN_OP_TRAIT_UNPACKS),
          .doc = "DequantizeLinear, for models whose opset lacks the type.",
          TN_INPUTS(IN("x", sums), HINTED("x_scale", ref_short_floats, 0, 0, "[]"),
                    HINTED("x_zero_point", sums, 'T', TN_PORT_OPTIONAL, "[]"),
                    OTHER("length", ref_int64, OPTIONAL_VALUE)),
          TN_OUTPUTS(OUT("y")), TN_ATTRS(INT("axis", 1))),
};
// clang-format on

const tn_manifest contrib_qlinear = TN_PART(TN_OPS(ops));
