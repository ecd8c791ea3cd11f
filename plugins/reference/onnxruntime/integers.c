// Products of 8-bit integers, with their scales and biases.
#include "contrib.h"

int32_t contrib_rescale(const tn_call *call, int32_t sums, int32_t row_scale, uint32_t column_scale,
                        uint32_t bias) {
  const int32_t scale = OP("Mul", row_scale, formula_side_parameter(call, column_scale, false));
  return pieces_add(call, OP("Mul", CAST(sums, TN_FLOAT32), scale), pieces_wide(call, bias));
}

// Checks B, which is the second input, with its parameters and the bias.
static tn_status infer_scaled(const tn_call *call, uint32_t scale, uint32_t zero, uint32_t bias) {
  const tn_view *b = call->inputs[1];
  tn_shape shape;
  TN_TRY(contrib_product_shape(call, 1, &shape));
  TN_TRY(formula_check_side(call, scale, "b_scale", b, false));
  TN_TRY(formula_check_side(call, zero, "b_zero_point", b, false));
  TN_TRY(CHECK_SHAPE(bias, "bias", b->rank > 1 ? b->shape[b->rank - 1] : 1));
  return ref_set_output(call, 0, call->inputs[scale]->dtype, &shape);
}

static tn_status infer_dynamic(const tn_call *call) {
  return infer_scaled(call, 2, 3, 4);
}

static int32_t dynamic_product(const tn_call *call) {
  enum { A, B, B_SCALE, B_ZERO, BIAS };
  int32_t a[3];
  tn_builder(call)->add_node(call, "DynamicQuantizeLinear", &(int32_t){A}, 1, NULL, 0, a, 3);
  return contrib_rescale(call, OP("MatMulInteger", a[0], B, a[2], pieces_given(call, B_ZERO)), a[1],
                         B_SCALE, BIAS);
}

static tn_status infer_to_float(const tn_call *call) {
  TN_TRY(formula_check_side(call, 2, "a_scale", call->inputs[0], true));
  TN_TRY(formula_check_side(call, 4, "a_zero_point", call->inputs[0], true));
  return infer_scaled(call, 3, 5, 6);
}

static int32_t product_to_float(const tn_call *call) {
  enum { A, B, A_SCALE, B_SCALE, A_ZERO, B_ZERO, BIAS };
  const int32_t sums =
      OP("MatMulInteger", A, B, pieces_given(call, A_ZERO), pieces_given(call, B_ZERO));
  return contrib_rescale(call, sums, formula_side_parameter(call, A_SCALE, true), B_SCALE, BIAS);
}

enum { A, A_SCALE, A_ZERO, B, B_SCALE, B_ZERO, C, Y_SCALE, Y_ZERO };

static tn_status infer_gemm(const tn_call *call) {
  tn_shape shape;
  TN_TRY(CHECK_SHAPE(A, "A", -1, -1));
  TN_TRY(CHECK_SHAPE(B, "B", -1, -1));
  TN_TRY(contrib_product_shape(call, B, &shape));
  TN_TRY(ref_check_scalar(call, A_SCALE, "a_scale"));
  TN_TRY(ref_check_scalar(call, A_ZERO, "a_zero_point"));
  TN_TRY(formula_check_parameter(call, B_SCALE, "b_scale", shape.sizes[1]));
  TN_TRY(formula_check_parameter(call, B_ZERO, "b_zero_point", shape.sizes[1]));
  TN_TRY(ref_check_broadcast(call, C, "C", &shape));
  TN_TRY(ref_check_scalar(call, Y_SCALE, "y_scale"));
  TN_TRY(ref_check_scalar(call, Y_ZERO, "y_zero_point"));
  if (!tn_input(call, Y_SCALE) != !tn_input(call, Y_ZERO)) {
    return tn_invalid(call, "'y_scale' and 'y_zero_point' come together");
  }
  return ref_set_output(call, 0, tn_input(call, Y_ZERO) ? call->inputs[Y_ZERO]->dtype : TN_FLOAT32,
                        &shape);
}

static int32_t gemm(const tn_call *call) {
  const int32_t a = contrib_operand(call, A);
  const int32_t product = OP("MatMulInteger", a, contrib_operand(call, B), A_ZERO, B_ZERO);
  const int32_t sums = pieces_add(call, product, pieces_given(call, C));
  const int32_t row_scale =
      pieces_scale(call, formula_side_parameter(call, A_SCALE, true), tn_attr_float(call, "alpha"));
  const int32_t scale = OP("Mul", row_scale, formula_side_parameter(call, B_SCALE, false));
  if (!tn_input(call, Y_SCALE)) {
    return OP("Mul", CAST(sums, TN_FLOAT32), scale);
  }
  return formula_requantize(call, sums,
                            OP("Div", scale, formula_side_parameter(call, Y_SCALE, false)), Y_ZERO);
}

// clang-format off
#define BYTES(port, tie, traits, shape) HINTED(port, ref_bytes, tie, traits, shape " 0 to 127")
#define SCALE(port, traits, shape) HINTED(port, ref_float32, 0, traits, shape " 0.01 to 0.1")

static const tn_op_def ops[] = {
    TN_OP(MICROSOFT("DynamicQuantizeMatMul"), .infer = infer_dynamic, FORMULA(dynamic_product, 0),
          .doc = "DynamicQuantizeLinear of A, and then MatMulIntegerToFloat.",
          TN_INPUTS(HINTED("A", ref_float32, 0, 0, "[M, K]"), BYTES("B", 'B', 0, "[K, N]"),
                    SCALE("b_scale", 0, "[N]"), BYTES("b_zero_point", 'B', TN_PORT_OPTIONAL, "[N]"),
                    HINTED("bias", ref_float32, 0, TN_PORT_OPTIONAL, "[N]")),
          TN_OUTPUTS(OUT("Y"))),
    TN_OP(MICROSOFT("MatMulIntegerToFloat"), .infer = infer_to_float,
          FORMULA(product_to_float, COMPUTES),
          .doc = "MatMulInteger, times both scales, plus the bias.",
          TN_INPUTS(BYTES("A", 'A', 0, "[M, K]"), BYTES("B", 'B', 0, "[K, N]"),
                    SHORT("a_scale", 0, "[] 0.01 to 0.1"), SHORT("b_scale", 0, "[N] 0.01 to 0.1"),
                    BYTES("a_zero_point", 'A', TN_PORT_OPTIONAL, "[]"),
                    BYTES("b_zero_point", 'B', TN_PORT_OPTIONAL, "[N]"),
                    SHORT("bias", TN_PORT_OPTIONAL, "[N]")),
          TN_OUTPUTS(OUT("Y"))),
    TN_OP(MICROSOFT("QGemm"), .infer = infer_gemm, FORMULA(gemm, 0),
          .doc = "MatMulInteger plus C, times alpha and both scales. With `y_scale` it is "
                 "quantised, and else float32.",
          TN_INPUTS(BYTES("A", 'A', 0, "[K, K]"), SCALE("a_scale", 0, "[]"),
                    BYTES("a_zero_point", 'A', 0, "[]"), BYTES("B", 'B', 0, "[K, K]"),
                    SCALE("b_scale", 0, "[K]"), BYTES("b_zero_point", 'B', 0, "[K]"),
                    HINTED("C", ref_int32, 0, TN_PORT_OPTIONAL, "[K]"),
                    SCALE("y_scale", TN_PORT_OPTIONAL, "[]"),
                    BYTES("y_zero_point", 0, TN_PORT_OPTIONAL, "[]")),
          TN_OUTPUTS(OUT("Y")), TN_ATTRS(FLOAT("alpha", 1), INT("transA", 0), INT("transB", 0))),
};
// clang-format on

const tn_manifest contrib_integers = TN_PART(TN_OPS(ops));
