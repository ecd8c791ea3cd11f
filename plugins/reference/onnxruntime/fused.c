// Activations, and products or convolutions with something fused into them.
#include "contrib.h"

static tn_status infer_biased(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  TN_TRY(ref_check_min_rank(call, 0, "X", 1));
  TN_TRY(CHECK_SHAPE(1, "bias", x->shape[x->rank - 1]));
  return tn_set_output_like(call, 0, x);
}

static int32_t biased(const tn_call *call) {
  return pieces_add(call, pieces_wide(call, 0), pieces_wide(call, 1));
}

static int32_t gelu(const tn_call *call) {
  return OP("Gelu", biased(call));
}

static int32_t fast_gelu(const tn_call *call) {
  return WITH("Gelu", (TN_STRING_ATTR("approximate", "tanh")), biased(call));
}

static int32_t quick_gelu(const tn_call *call) {
  return PASSING("Swish", " alpha ", 0);
}

// The order in which FusedMatMul takes an input's axes. With "transBatch", the rows come first.
static void order_of(const tn_call *call, uint32_t input, int64_t *order) {
  const uint32_t rank = call->inputs[input]->rank;
  const bool rolls = rank > 2 && tn_attr_int(call, input == 0 ? "transBatchA" : "transBatchB");
  for (uint32_t axis = 0; axis < rank; axis++) {
    order[axis] = rolls && axis + 1 < rank ? (axis + 1) % (rank - 1) : axis;
  }
  if (rank > 1 && tn_attr_int(call, input == 0 ? "transA" : "transB")) {
    const int64_t rows = order[rank - 2];
    order[rank - 2] = order[rank - 1];
    order[rank - 1] = rows;
  }
}

tn_status contrib_product_shape(const tn_call *call, uint32_t second, tn_shape *out_shape) {
  tn_shape shapes[2] = {{0}, {0}};
  for (uint32_t side = 0; side < 2; side++) {
    const uint32_t input = side == 0 ? 0 : second;
    const tn_view *x = call->inputs[input];
    int64_t order[TN_MAX_RANK];
    order_of(call, input, order);
    for (; shapes[side].rank < x->rank; shapes[side].rank++) {
      shapes[side].sizes[shapes[side].rank] = x->shape[order[shapes[side].rank]];
    }
  }
  return ref_product_shape(call, &shapes[0], &shapes[1], out_shape);
}

int32_t contrib_operand(const tn_call *call, uint32_t input) {
  const uint32_t rank = call->inputs[input]->rank;
  int64_t order[TN_MAX_RANK];
  order_of(call, input, order);
  const bool moves = rank > 1 && order[rank - 2] != rank - 2;
  return moves ? pieces_transpose(call, pieces_wide(call, input), order, rank)
               : pieces_wide(call, input);
}

static tn_status infer_product(const tn_call *call) {
  tn_shape shape;
  TN_TRY(contrib_product_shape(call, 1, &shape));
  TN_TRY(ref_check_broadcast(call, 2, "C", &shape));
  return ref_set_output(call, 0, call->inputs[0]->dtype, &shape);
}

static int32_t fused_product(const tn_call *call) {
  const int32_t a = contrib_operand(call, 0);
  return pieces_scale(call, OP("MatMul", a, contrib_operand(call, 1)),
                      tn_attr_float(call, "alpha"));
}

// The op that "activation" names, with as many parameters as are given.
static int32_t activated(const tn_call *call, int32_t x, const double *parameters, uint32_t count) {
  const char *op = tn_attr_string(call, "activation");
  const double first = count > 0 ? parameters[0] : 0;
  const double second = count > 1 ? parameters[1] : 0;
  if (strcmp(op, "Clip") == 0 && count > 1) {
    return OP(op, x, NUMBER(x, first), NUMBER(x, second));
  }
  const tn_attr attrs[] = {TN_FLOAT_ATTR("alpha", first),
                           TN_FLOAT_ATTR(strcmp(op, "Selu") == 0 ? "gamma" : "beta", second)};
  return *op ? tn_build_node(call, op, &x, 1, attrs, (uint32_t)tn_min(count, 2)) : x;
}

static int32_t fused_gemm(const tn_call *call) {
  static const char *const names[] = {"activation_alpha", "activation_beta", "activation_gamma"};
  double parameters[TN_COUNT(names)] = {0};
  uint32_t count = 0;
  for (uint32_t i = 0; i < TN_COUNT(names); i++) {
    parameters[count] = tn_attr_float(call, names[i]);
    count += tn_attr_of(call, names[i]) != NULL;
  }
  const int32_t y = PASSING("Gemm", " alpha beta transA transB ", pieces_wide(call, 0),
                            pieces_wide(call, 1), pieces_wide(call, 2));
  return activated(call, y, parameters, count);
}

static tn_status infer_conv(const tn_call *call) {
  tn_shape shape;
  TN_TRY(ref_conv_shape(call, call->inputs[0], call->inputs[1], &shape));
  TN_TRY(CHECK_SHAPE(2, "B", shape.sizes[1]));
  TN_TRY(ref_check_shape(call, 3, "Z", shape.sizes, shape.rank));
  return ref_set_output(call, 0, call->inputs[0]->dtype, &shape);
}

static int32_t fused_conv(const tn_call *call) {
  const tn_attr *parameters = tn_attr_or_zero(tn_attr_of(call, "activation_params"));
  const int32_t y = PASSING("Conv", WINDOW_NAMES "group ", pieces_wide(call, 0),
                            pieces_wide(call, 1), pieces_wide(call, 2));
  return activated(call, pieces_add(call, y, pieces_wide(call, 3)), parameters->floats,
                   (uint32_t)tn_min(parameters->count, 2));
}

// clang-format off
#define ROWS(port) HINTED(port, ref_floats, 'T', 0, "[..., N]")
#define ACTIVATION(names) \
  TN_ATTR(.name = "activation", .type = TN_ATTR_STRING, .flags = TN_ATTR_NO_DEFAULT, \
          .choices = "Relu|LeakyRelu|Tanh|Sigmoid|HardSigmoid|HardSwish|" names)

static const tn_op_def ops[] = {
    TN_OP(MICROSOFT("Gelu"), FORMULA(gelu, COMPUTES), .doc = "Gelu.",
          TN_INPUTS(IN("X", ref_floats)), TN_OUTPUTS(OUT("Y"))),
    TN_OP(MICROSOFT("BiasGelu"), .infer = infer_biased, FORMULA(gelu, COMPUTES),
          .doc = "Gelu of A plus the row B.",
          TN_INPUTS(ROWS("A"), HINTED("B", ref_floats, 'T', 0, "[N]")), TN_OUTPUTS(OUT("C"))),
    TN_OP(MICROSOFT("FastGelu"), .infer = infer_biased, FORMULA(fast_gelu, COMPUTES),
          .doc = "Gelu's approximation with tanh, of X plus the row `bias`.",
          TN_INPUTS(ROWS("X"), HINTED("bias", ref_floats, 'T', TN_PORT_OPTIONAL, "[N]")),
          TN_OUTPUTS(OUT("Y"))),
    TN_OP(MICROSOFT("QuickGelu"), FORMULA(quick_gelu, COMPUTES), .doc = "Swish.",
          TN_INPUTS(IN("X", ref_floats)), TN_OUTPUTS(OUT("Y")), TN_ATTRS(FLOAT("alpha", 1.702))),
    TN_OP(MICROSOFT("FusedMatMul"), .infer = infer_product, FORMULA(fused_product, COMPUTES),
          .doc = "alpha * MatMul, of inputs that are transposed on request. With `transBatchA` or "
                 "`transBatchB`, an input's first axis moves behind its batch axes before that.",
          TN_INPUTS(HINTED("A", ref_floats, 'T', 0, "[..., N, N]"),
                    HINTED("B", ref_floats, 'T', 0, "[..., N, N]")),
          TN_OUTPUTS(OUT("Y")),
          TN_ATTRS(FLOAT("alpha", 1), INT("transA", 0), INT("transB", 0), INT("transBatchA", 0),
                   INT("transBatchB", 0))),
    TN_OP(MICROSOFT("FusedGemm"), .infer = infer_product, FORMULA(fused_gemm, COMPUTES),
          .doc = "Gemm, and then the op that `activation` names.",
          TN_INPUTS(IN("A", ref_floats), IN("B", ref_floats), MAYBE("C")), TN_OUTPUTS(OUT("Y")),
          TN_ATTRS(FLOAT("alpha", 1), FLOAT("beta", 1), INT("transA", 0), INT("transB", 0),
                   ACTIVATION("Elu|Selu|Softplus|Softsign|ThresholdedRelu"),
                   NO_DEFAULT("activation_alpha", TN_ATTR_FLOAT),
                   NO_DEFAULT("activation_beta", TN_ATTR_FLOAT),
                   NO_DEFAULT("activation_gamma", TN_ATTR_FLOAT))),
    TN_OP(MICROSOFT("FusedConv"), .infer = infer_conv, FORMULA(fused_conv, COMPUTES),
          .doc = "Conv plus Z, and then the op that `activation` names.",
          TN_INPUTS(HINTED("X", ref_floats, 'T', 0, "[1, C, 6, 7]"),
                    HINTED("W", ref_floats, 'T', 0, "[M, C, 3, 3]"),
                    HINTED("B", ref_floats, 'T', TN_PORT_OPTIONAL, "[M]"),
                    HINTED("Z", ref_floats, 'T', TN_PORT_OPTIONAL, "[1, M, 4, 5]")),
          TN_OUTPUTS(OUT("Y")),
          TN_ATTRS(CONV_ATTRS, ACTIVATION("Clip"), NO_DEFAULT("activation_params", TN_ATTR_FLOATS))),
};
// clang-format on

const tn_manifest contrib_fused = TN_PART(TN_OPS(ops));
