// Decompositions of the ops that work element by element.
#include "pieces.h"

static int32_t negate(const tn_call *call) {
  return OP("Mul", 0, NUMBER(0, -1));
}

// 0 - x, so that either zero gives the positive one.
static int32_t absolute(const tn_call *call) {
  const int32_t zero = NUMBER(0, 0);
  return OP("Where", OP("Less", zero, 0), 0, OP("Sub", zero, 0));
}

static int32_t sign(const tn_call *call) {
  const int32_t zero = NUMBER(0, 0);
  return OP("Where", OP("Less", zero, 0), NUMBER(0, 1),
            OP("Where", OP("Less", 0, zero), NUMBER(0, -1), 0));
}

static int32_t ceiling(const tn_call *call) {
  return OP("Neg", OP("Floor", OP("Neg", 0)));
}

static int32_t round_to_even(const tn_call *call) {
  const int32_t x = pieces_wide(call, 0);
  const int32_t zero = NUMBER(x, 0);
  const int32_t half = NUMBER(x, 0.5);
  const int32_t below = OP("Floor", x);
  const int32_t rest = OP("Sub", x, below);
  const int32_t pairs = OP("Floor", OP("Mul", below, half));
  const int32_t is_odd = OP("Sub", below, OP("Add", pairs, pairs));
  const int32_t step = OP("Where", OP("Equal", rest, half), is_odd,
                          OP("Where", OP("Less", half, rest), NUMBER(x, 1), zero));
  const int32_t rounded = OP("Add", below, step);
  return OP("Where", OP("Equal", rounded, zero), OP("Mul", x, zero),
            rounded); // zero keeps the sign
}

static int32_t reciprocal(const tn_call *call) {
  return OP("Div", NUMBER(0, 1), 0);
}

static int32_t sigmoid(const tn_call *call) {
  const int32_t x = pieces_wide(call, 0);
  return OP("Reciprocal", OP("Add", NUMBER(x, 1), OP("Exp", OP("Neg", x))));
}

static int32_t softplus(const tn_call *call) {
  const int32_t x = pieces_wide(call, 0);
  return OP("Add", OP("Relu", x), pieces_log1p(call, OP("Exp", OP("Neg", OP("Abs", x)))));
}

static int32_t relu(const tn_call *call) {
  return OP("Max", 0, NUMBER(0, 0));
}

static int32_t below_zero(const tn_call *call, int32_t x, int32_t value) {
  return OP("Where", OP("Less", x, NUMBER(x, 0)), value, x);
}

static int32_t leaky_relu(const tn_call *call) {
  const int32_t x = pieces_wide(call, 0);
  return below_zero(call, x, OP("Mul", x, NUMBER(x, tn_attr_float(call, "alpha"))));
}

static int32_t prelu(const tn_call *call) {
  return below_zero(call, 0, OP("Mul", 0, 1));
}

static int32_t elu(const tn_call *call) {
  const int32_t x = pieces_wide(call, 0);
  return below_zero(call, x,
                    OP("Mul", pieces_expm1(call, x), NUMBER(x, tn_attr_float(call, "alpha"))));
}

static int32_t ramp(const tn_call *call, int32_t x, double alpha, double beta) {
  return OP("Clip", OP("Add", OP("Mul", x, NUMBER(x, alpha)), NUMBER(x, beta)), NUMBER(x, 0),
            NUMBER(x, 1));
}

static int32_t hard_sigmoid(const tn_call *call) {
  return ramp(call, pieces_wide(call, 0), tn_attr_float(call, "alpha"),
              tn_attr_float(call, "beta"));
}

static int32_t hard_swish(const tn_call *call) {
  const int32_t x = pieces_wide(call, 0);
  return OP("Mul", x, ramp(call, x, 1.0 / 6, 0.5));
}

static int32_t gelu(const tn_call *call) {
  const int32_t x = pieces_wide(call, 0);
  int32_t curve = TN_BUILD_ABSENT;
  if (tn_attr_is(call, "approximate", "tanh")) {
    const double factor = sqrt(2 / M_PI);
    const int32_t square = OP("Mul", OP("Mul", x, x), NUMBER(x, 0.044715 * factor));
    curve = OP("Tanh", OP("Mul", x, OP("Add", square, NUMBER(x, factor))));
  } else {
    curve = OP("Erf", OP("Mul", x, NUMBER(x, M_SQRT1_2)));
  }
  return OP("Mul", OP("Mul", x, NUMBER(x, 0.5)), OP("Add", curve, NUMBER(x, 1)));
}

static int32_t clip(const tn_call *call) {
  const int32_t raised = tn_input(call, 1) ? OP("Max", 0, pieces_reshape(call, 1, NULL, 0)) : 0;
  return tn_input(call, 2) ? OP("Min", raised, pieces_reshape(call, 2, NULL, 0)) : raised;
}

static int32_t dropout(const tn_call *call) {
  if (tn_output(call, 1)) {
    const tn_shape shape = ref_shape_of(call->inputs[0]);
    pieces_give(call, 1, pieces_expand(call, tn_build_scalar(call, TN_BOOL, true), &shape));
  }
  return 0;
}

static int32_t sum(const tn_call *call) {
  int32_t total = pieces_wide(call, 0);
  for (uint32_t i = 1; i < call->input_count; i++) {
    total = OP("Add", total, pieces_wide(call, i));
  }
  return total;
}

static int32_t mean(const tn_call *call) {
  const int32_t total = sum(call);
  return OP("Div", total, NUMBER(total, call->input_count));
}

static int32_t logical_not(const tn_call *call) {
  return OP("Where", 0, NUMBER(0, false), NUMBER(0, true));
}

static int32_t logical_and(const tn_call *call) {
  return OP("Where", 0, 1, NUMBER(0, false));
}

static int32_t logical_or(const tn_call *call) {
  return OP("Where", 0, NUMBER(0, true), 1);
}

static int32_t logical_xor(const tn_call *call) {
  return OP("Where", 0, OP("Not", 1), 1);
}

static int32_t is_nan(const tn_call *call) {
  return OP("Not", OP("Equal", 0, 0));
}

static int32_t greater(const tn_call *call) {
  return OP("Less", 1, 0);
}

static int32_t less_or_equal(const tn_call *call) {
  return OP("Or", OP("Less", 0, 1), OP("Equal", 0, 1));
}

static int32_t greater_or_equal(const tn_call *call) {
  return OP("LessOrEqual", 1, 0);
}

const decomposition ref_elementwise_pieces[] = {
    {"Neg", negate},
    {"Abs", absolute},
    {"Sign", sign},
    {"Ceil", ceiling},
    {"Round", round_to_even},
    {"Reciprocal", reciprocal},
    {"Sigmoid", sigmoid},
    {"Softplus", softplus},
    {"Relu", relu},
    {"LeakyRelu", leaky_relu},
    {"PRelu", prelu},
    {"Elu", elu},
    {"HardSigmoid", hard_sigmoid},
    {"HardSwish", hard_swish},
    {"Gelu", gelu},
    {"Clip", clip},
    {"Dropout", dropout},
    {"Sum", sum},
    {"Mean", mean},
    {"Not", logical_not},
    {"And", logical_and},
    {"Or", logical_or},
    {"Xor", logical_xor},
    {"IsNaN", is_nan},
    {"Greater", greater},
    {"LessOrEqual", less_or_equal},
    {"GreaterOrEqual", greater_or_equal},
    {0},
};
