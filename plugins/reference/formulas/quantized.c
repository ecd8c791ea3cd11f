// Products and convolutions of 8-bit integers. Their sums are exact, in int32.
#include "formulas.h"

tn_status formula_check_parameter(const tn_call *call, uint32_t input, const char *name,
                                  int64_t count) {
  const tn_view *view = tn_input(call, input);
  if (view && view->count != 1 && view->count != count) {
    return tn_invalid(call, "'%s' has %lld values, but needs one or %lld", name,
                      (long long)view->count, (long long)count);
  }
  return TN_OK;
}

// A scalar if it is one value, and else with `behind` axes of size 1 after it.
static int32_t spread(const tn_call *call, uint32_t input, uint32_t behind) {
  const tn_view *view = call->inputs[input];
  if (view->count == 1) {
    return pieces_reshape(call, (int32_t)input, NULL, 0);
  }
  return pieces_along(call, RESHAPE((int32_t)input, view->count), 0, 1 + behind);
}

int32_t formula_side_parameter(const tn_call *call, uint32_t input, bool is_of_rows) {
  const tn_view *view = call->inputs[input];
  return CAST(view->rank > 1 && view->count > 1 ? (int32_t)input : spread(call, input, is_of_rows),
              TN_FLOAT32);
}

int32_t formula_requantize(const tn_call *call, int32_t sums, int32_t factor, int32_t zero_point) {
  const int32_t scaled = OP("Mul", CAST(sums, TN_FLOAT32), factor);
  return OP("QuantizeLinear", scaled, NUMBER(scaled, 1), pieces_reshape(call, zero_point, NULL, 0));
}

enum { FILTERS = 1, IMAGE_ZERO, FILTERS_ZERO };

static tn_status infer_conv_integer(const tn_call *call) {
  tn_shape shape;
  TN_TRY(ref_conv_shape(call, call->inputs[0], call->inputs[FILTERS], &shape));
  TN_TRY(ref_check_scalar(call, IMAGE_ZERO, "x_zero_point"));
  TN_TRY(formula_check_parameter(call, FILTERS_ZERO, "w_zero_point", shape.sizes[1]));
  return ref_set_output(call, 0, TN_INT32, &shape);
}

static int32_t multiply_integers(const tn_call *call, int32_t filters, int32_t patches) {
  const tn_shape shape = tn_build_shape_of(call, filters);
  const bool has_many = tn_input(call, FILTERS_ZERO) && call->inputs[FILTERS_ZERO]->count > 1;
  const int32_t zeros = has_many ? RESHAPE(FILTERS_ZERO, shape.sizes[0], shape.sizes[1], 1)
                                 : pieces_given(call, FILTERS_ZERO);
  return OP("MatMulInteger", filters, patches, zeros, pieces_given(call, IMAGE_ZERO));
}

static int32_t conv_integer(const tn_call *call) {
  const tn_shape shape = ref_shape_of(call->outputs[0]);
  tn_window window;
  if (tn_conv_window(call, call, call->inputs[0], call->inputs[FILTERS], &window) != TN_OK) {
    return PIECES_DECLINED;
  }
  if (call->inputs[FILTERS]->count == 0) {
    return pieces_zeros(call, TN_INT32, &shape);
  }
  const int32_t fill = tn_input(call, IMAGE_ZERO) ? spread(call, IMAGE_ZERO, 0) : NUMBER(0, 0);
  return pieces_convolve(call, &window, false, &(convolver){0, FILTERS, fill, multiply_integers});
}

// The inputs of both QLinear ops.
enum { A, A_SCALE, A_ZERO, B, B_SCALE, B_ZERO, Y_SCALE, Y_ZERO, BIAS };

static tn_status check_result_parameters(const tn_call *call) {
  TN_TRY(ref_check_scalar(call, Y_SCALE, "y_scale"));
  return ref_check_scalar(call, Y_ZERO, "y_zero_point");
}

static tn_status infer_conv(const tn_call *call) {
  tn_shape shape;
  TN_TRY(ref_conv_shape(call, call->inputs[A], call->inputs[B], &shape));
  TN_TRY(ref_check_scalar(call, A_SCALE, "x_scale"));
  TN_TRY(ref_check_scalar(call, A_ZERO, "x_zero_point"));
  TN_TRY(formula_check_parameter(call, B_SCALE, "w_scale", shape.sizes[1]));
  TN_TRY(formula_check_parameter(call, B_ZERO, "w_zero_point", shape.sizes[1]));
  TN_TRY(check_result_parameters(call));
  TN_TRY(CHECK_SHAPE(BIAS, "B", shape.sizes[1]));
  return ref_set_output(call, 0, call->inputs[Y_ZERO]->dtype, &shape);
}

static int32_t linear_conv(const tn_call *call) {
  const uint32_t spatial = call->inputs[A]->rank - 2;
  int32_t sums = PASSING("ConvInteger", WINDOW_NAMES "group ", A, B, A_ZERO, B_ZERO);
  if (tn_input(call, BIAS)) {
    sums = OP("Add", sums, spread(call, BIAS, spatial));
  }
  const int32_t scale = OP("Mul", spread(call, A_SCALE, 0), spread(call, B_SCALE, spatial));
  return formula_requantize(call, sums, OP("Div", scale, spread(call, Y_SCALE, 0)), Y_ZERO);
}

tn_status formula_check_side(const tn_call *call, uint32_t input, const char *name,
                             const tn_view *matrix, bool is_of_rows) {
  const tn_view *view = tn_input(call, input);
  if (!view || view->count == 1 || matrix->rank < 2) {
    return ref_check_scalar(call, input, name);
  }
  tn_shape shape = ref_shape_of(matrix);
  if (view->rank == 1) {
    return formula_check_parameter(call, input, name, shape.sizes[shape.rank - 1 - is_of_rows]);
  }
  shape.sizes[shape.rank - 2 + is_of_rows] = 1;
  return ref_check_shape(call, input, name, shape.sizes, shape.rank);
}

static tn_status infer_product(const tn_call *call) {
  const tn_shape a = ref_shape_of(call->inputs[A]);
  const tn_shape b = ref_shape_of(call->inputs[B]);
  tn_shape shape;
  TN_TRY(ref_product_shape(call, &a, &b, &shape));
  TN_TRY(formula_check_side(call, A_SCALE, "a_scale", call->inputs[A], true));
  TN_TRY(formula_check_side(call, A_ZERO, "a_zero_point", call->inputs[A], true));
  TN_TRY(formula_check_side(call, B_SCALE, "b_scale", call->inputs[B], false));
  TN_TRY(formula_check_side(call, B_ZERO, "b_zero_point", call->inputs[B], false));
  TN_TRY(check_result_parameters(call));
  return ref_set_output(call, 0, call->inputs[Y_ZERO]->dtype, &shape);
}

static int32_t linear_product(const tn_call *call) {
  const int32_t scale = OP("Mul", formula_side_parameter(call, A_SCALE, true),
                           formula_side_parameter(call, B_SCALE, false));
  return formula_requantize(call, OP("MatMulInteger", A, B, A_ZERO, B_ZERO),
                            OP("Div", scale, formula_side_parameter(call, Y_SCALE, false)), Y_ZERO);
}

// clang-format off
#define QUANTIZED(port, scales, tie) \
  PORT(port, ref_bytes, tie, 0), OTHER(port "_scale", scales, 0), \
  PORT(port "_zero_point", ref_bytes, tie, 0)

static const tn_op_def ops[] = {
    TN_OP(.name = "ConvInteger", .infer = infer_conv_integer, FORMULA(conv_integer, 0),
          .doc = "Conv of 8-bit integers less their zero points, as int32. Each filter may have a "
                 "zero point of its own.",
          TN_INPUTS(PORT("x", ref_bytes, 'X', 0), PORT("w", ref_bytes, 'W', 0),
                    PORT("x_zero_point", ref_bytes, 'X', TN_PORT_OPTIONAL),
                    PORT("w_zero_point", ref_bytes, 'W', TN_PORT_OPTIONAL)),
          TN_OUTPUTS(OUT("y")), TN_ATTRS(CONV_ATTRS)),
    TN_OP(.name = "QLinearConv", .infer = infer_conv, FORMULA(linear_conv, 0),
          .doc = "ConvInteger plus B, times x_scale * w_scale / y_scale, and quantised. Each filter "
                 "may have a scale of its own.",
          TN_INPUTS(QUANTIZED("x", ref_float32, 'X'), QUANTIZED("w", ref_float32, 'W'),
                    OTHER("y_scale", ref_float32, 0), OTHER("y_zero_point", ref_bytes, 0),
                    OTHER("B", ref_int32, TN_PORT_OPTIONAL)),
          TN_OUTPUTS(OUT("y")), TN_ATTRS(CONV_ATTRS)),
    TN_OP(.name = "QLinearMatMul", .infer = infer_product, FORMULA(linear_product, 0),
          .doc = "MatMulInteger, times a_scale * b_scale / y_scale, and quantised.",
          TN_INPUTS(QUANTIZED("a", ref_short_floats, 'A'), QUANTIZED("b", ref_short_floats, 'B'),
                    OTHER("y_scale", ref_short_floats, 0), OTHER("y_zero_point", ref_bytes, 0)),
          TN_OUTPUTS(OUT("y"))),
};
// clang-format on

const tn_manifest ref_quantized = TN_PART(TN_OPS(ops));
