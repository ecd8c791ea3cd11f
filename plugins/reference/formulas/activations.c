// Elementwise ops that are formulas of others.
#include "../decompose/pieces.h"

static int32_t attribute(const tn_call *call, int32_t like, const char *name) {
  return NUMBER(like, tn_attr_float(call, name));
}

static int32_t celu(const tn_call *call) {
  const int32_t x = pieces_wide(call, 0);
  const int32_t alpha = attribute(call, x, "alpha");
  const int32_t curve = OP("Mul", alpha, pieces_expm1(call, OP("Div", x, alpha)));
  return OP("Where", OP("Less", x, NUMBER(x, 0)), curve, x);
}

static int32_t selu(const tn_call *call) {
  const int32_t x = pieces_wide(call, 0);
  return OP("Mul", PASSING("Elu", " alpha ", x), attribute(call, x, "gamma"));
}

static int32_t thresholded_relu(const tn_call *call) {
  const int32_t x = pieces_wide(call, 0);
  return OP("Where", OP("Less", attribute(call, x, "alpha"), x), x, NUMBER(x, 0));
}

static int32_t shrink(const tn_call *call) {
  const int32_t x = is_real(call->inputs[0]) ? pieces_wide(call, 0) : CAST(0, TN_FLOAT64);
  const int32_t bias = attribute(call, x, "bias");
  const int32_t bound = attribute(call, x, "lambd");
  const int32_t above = OP("Where", OP("Less", bound, x), OP("Sub", x, bias), NUMBER(x, 0));
  return OP("Where", OP("Less", x, OP("Neg", bound)), OP("Add", x, bias), above);
}

static int32_t softsign(const tn_call *call) {
  const int32_t x = pieces_wide(call, 0);
  return OP("Div", x, OP("Add", OP("Abs", x), NUMBER(x, 1)));
}

static int32_t mish(const tn_call *call) {
  const int32_t x = pieces_wide(call, 0);
  return OP("Mul", x, OP("Tanh", OP("Softplus", x)));
}

static int32_t swish(const tn_call *call) {
  const int32_t x = pieces_wide(call, 0);
  return OP("Mul", x, OP("Sigmoid", pieces_scale(call, x, tn_attr_float(call, "alpha"))));
}

static tn_status infer_gated(const tn_call *call) {
  TN_TRY(ref_check_shape(call, 1, "B", call->inputs[0]->shape, call->inputs[0]->rank));
  return tn_set_output_like(call, 0, call->inputs[0]);
}

static int32_t swiglu(const tn_call *call) {
  return OP("Mul", PASSING("Swish", " alpha ", pieces_wide(call, 0)), pieces_wide(call, 1));
}

static int32_t geglu(const tn_call *call) {
  return OP("Mul", PASSING("Gelu", " approximate ", pieces_wide(call, 0)), pieces_wide(call, 1));
}

static tn_status infer_is_inf(const tn_call *call) {
  return ref_set_output_type(call, 0, TN_BOOL);
}

// Nothing equals NaN, so that stands for an infinity that is not looked for.
static int32_t is_inf(const tn_call *call) {
  const int32_t x = pieces_wide(call, 0);
  const int32_t high = NUMBER(x, tn_attr_int(call, "detect_positive") ? INFINITY : NAN);
  const int32_t low = NUMBER(x, tn_attr_int(call, "detect_negative") ? -INFINITY : NAN);
  return OP("Or", OP("Equal", x, high), OP("Equal", x, low));
}

static tn_status infer_cast_like(const tn_call *call) {
  return ref_set_output_type(call, 0, call->inputs[1]->dtype);
}

static int32_t cast_like(const tn_call *call) {
  return WITH("Cast",
              (TN_INT_ATTR("to", tn_dtype_to_onnx(call->outputs[0]->dtype)),
               TN_INT_ATTR("saturate", tn_attr_int(call, "saturate")),
               TN_STRING_ATTR("round_mode", tn_attr_string(call, "round_mode"))),
              0);
}

// clang-format off
#define ACTIVATION(op, function, text) \
  .name = (op), .doc = (text), FORMULA(function, COMPUTES), TN_INPUTS(IN("X", ref_floats)), \
  TN_OUTPUTS(OUT("Y"))
#define GATED(op, function, text) \
  .name = (op), .doc = (text), .infer = infer_gated, FORMULA(function, COMPUTES), \
  TN_INPUTS(IN("A", ref_floats), IN("B", ref_floats)), TN_OUTPUTS(OUT("Y"))

static const tn_op_def ops[] = {
    TN_OP(ACTIVATION("Celu", celu, "alpha * (exp(x / alpha) - 1) below zero, else x."),
          TN_ATTRS(FLOAT("alpha", 1))),
    TN_OP(ACTIVATION("Selu", selu, "gamma * Elu(x)."),
          TN_ATTRS(FLOAT("alpha", 1.6732632423543772), FLOAT("gamma", 1.0507009873554805))),
    TN_OP(ACTIVATION("ThresholdedRelu", thresholded_relu, "x above alpha, else 0."),
          TN_ATTRS(FLOAT("alpha", 1))),
    TN_OP(ACTIVATION("Softsign", softsign, "x / (1 + |x|).")),
    TN_OP(ACTIVATION("Mish", mish, "x * tanh(Softplus(x)).")),
    TN_OP(ACTIVATION("Swish", swish, "x * Sigmoid(alpha * x)."), TN_ATTRS(FLOAT("alpha", 1))),
    TN_OP(GATED("SwiGLU", swiglu, "Swish(A) * B, of one shape."), TN_ATTRS(FLOAT("alpha", 1))),
    TN_OP(GATED("GeGLU", geglu, "Gelu(A) * B, of one shape."),
          TN_ATTRS(CHOICE("approximate", "none", "none|tanh"))),
    TN_OP(.name = "Shrink", FORMULA(shrink, COMPUTES),
          .doc = "x + bias below -lambd, x - bias above lambd, and else 0.",
          TN_INPUTS(IN("input", ref_numbers)), TN_OUTPUTS(OUT("output")),
          TN_ATTRS(FLOAT("bias", 0), FLOAT("lambd", 0.5))),
    TN_OP(.name = "IsInf", .infer = infer_is_inf, FORMULA(is_inf, SELECTS),
          .doc = "Whether each element is an infinity of a sign that is looked for, as bool.",
          TN_INPUTS(IN("X", TN_TYPES(TN_FLOAT32, TN_FLOAT64, TN_FLOAT16, TN_BFLOAT16,
                                     TN_FLOAT8_E4M3FN, TN_FLOAT8_E4M3FNUZ, TN_FLOAT8_E5M2,
                                     TN_FLOAT8_E5M2FNUZ))),
          TN_OUTPUTS(OUT("Y")), TN_ATTRS(INT("detect_negative", 1), INT("detect_positive", 1))),
    TN_OP(.name = "CastLike", .infer = infer_cast_like, FORMULA(cast_like, 0),
          .doc = "Cast to the type of the second input.",
          TN_INPUTS(IN("input", ref_whole_bytes),
                    OTHER("target_type", ref_whole_bytes, TN_PORT_SHAPE_ONLY)),
          TN_OUTPUTS(OUT("output")),
          TN_ATTRS(INT("saturate", 1), CHOICE("round_mode", "up", "up|down|nearest"))),
};
// clang-format on

const tn_manifest ref_activations = TN_PART(TN_OPS(ops));
