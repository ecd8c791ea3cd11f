// Chooses the domain of each node, and the lowest opset that can say all that the graph does.
#include "export/saver.h"

#include <stdio.h>

enum { MAX_STANDARD_NAME = 64 };

// The ops of WRITTEN_OPSET, each between spaces. If, Loop and Scan are structure, and no calls.
static const char standard_ops[] =
    " Abs Acos Acosh Add AffineGrid And ArgMax ArgMin Asin Asinh Atan Atanh Attention "
    "AveragePool BatchNormalization Bernoulli BitShift BitwiseAnd BitwiseNot BitwiseOr "
    "BitwiseXor BlackmanWindow Cast CastLike Ceil Celu CenterCropPad Clip Col2Im Compress "
    "Concat ConcatFromSequence Constant ConstantOfShape Conv ConvInteger ConvTranspose Cos Cosh "
    "CumSum DFT DeformConv DepthToSpace DequantizeLinear Det Div Dropout DynamicQuantizeLinear "
    "Einsum Elu Equal Erf Exp Expand EyeLike Flatten Floor GRU Gather GatherElements GatherND "
    "Gelu Gemm GlobalAveragePool GlobalLpPool GlobalMaxPool Greater GreaterOrEqual GridSample "
    "GroupNormalization HammingWindow HannWindow HardSigmoid HardSwish Hardmax Identity "
    "ImageDecoder InstanceNormalization IsInf IsNaN LRN LSTM LayerNormalization LeakyRelu Less "
    "LessOrEqual Log LogSoftmax LpNormalization LpPool MatMul MatMulInteger Max MaxPool "
    "MaxRoiPool MaxUnpool Mean MeanVarianceNormalization MelWeightMatrix Min Mish Mod Mul "
    "Multinomial Neg NegativeLogLikelihoodLoss NonMaxSuppression NonZero Not OneHot Optional "
    "OptionalGetElement OptionalHasElement Or PRelu Pad Pow QLinearConv QLinearMatMul "
    "QuantizeLinear RMSNormalization RNN RandomNormal RandomNormalLike RandomUniform "
    "RandomUniformLike Range Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp "
    "ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare RegexFullMatch Relu "
    "Reshape Resize ReverseSequence RoiAlign RotaryEmbedding Round STFT ScatterElements "
    "ScatterND Selu SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert "
    "SequenceLength SequenceMap Shape Shrink Sigmoid Sign Sin Sinh Size Slice Softmax "
    "SoftmaxCrossEntropyLoss Softplus Softsign SpaceToDepth Split SplitToSequence Sqrt Squeeze "
    "StringConcat StringNormalizer StringSplit Sub Sum Swish Tan Tanh TensorScatter "
    "TfIdfVectorizer ThresholdedRelu Tile TopK Transpose Trilu Unique Unsqueeze Where Xor ";

static const struct {
  const char *op;
  int64_t since;
} later_ops[] = {{"BitCast", 26},
                 {"CumProd", 26},
                 {"CausalConvWithState", 27},
                 {"LinearAttention", 27},
                 {"SwiGLU", 28},
                 {"DequantizePacked", 29},
                 {"Expm1", 29},
                 {"GeGLU", 29},
                 {"GroupedMatMul", 29},
                 {"Log1p", 29},
                 {"LogCumSumExp", 29},
                 {"Pack", 29},
                 {"Unpack", 29},
                 // ONNX Runtime has it in ONNX's domain.
                 {"SimplifiedLayerNormalization", WRITTEN_OPSET}};

// 0 if ONNX has no op of that name.
static int64_t opset_of_op(const char *op) {
  char word[MAX_STANDARD_NAME];
  if (!strchr(op, ' ') && snprintf(word, sizeof word, " %s ", op) < MAX_STANDARD_NAME &&
      strstr(standard_ops, word)) {
    return WRITTEN_OPSET;
  }
  for (size_t i = 0; i < COUNT(later_ops); i++) {
    if (strcmp(op, later_ops[i].op) == 0) {
      return later_ops[i].since;
    }
  }
  return 0;
}

static bool ranges_over_halves(const saved_node *node, const saved_value *first) {
  return first->dtype == TN_FLOAT16 || first->dtype == TN_BFLOAT16 ||
         saved_attr(node, "stash_type");
}

static bool floors_floats(const saved_node *node, const saved_value *first) {
  const tn_attr *fmod = saved_attr(node, "fmod");
  const uint32_t code = TN_DTYPE_CODE(first->dtype);
  return (code == TN_CODE_FLOAT || code == TN_CODE_BFLOAT) && (!fmod || fmod->i == 0);
}

static bool multiplies_no_matrix(const saved_node *node, const saved_value *first) {
  (void)node;
  return first->rank != TN_ANY_RANK && first->rank != 2;
}

static bool averages(const saved_node *node, const saved_value *first) {
  (void)first;
  const tn_attr *reduction = saved_attr(node, "reduction");
  return reduction && reduction->type == TN_ATTR_STRING && strcmp(reduction->s, "mean") == 0;
}

static bool shifts_a_sign(const saved_node *node, const saved_value *first) {
  (void)node;
  return first->dtype && TN_DTYPE_CODE(first->dtype) == TN_CODE_INT;
}

static bool is_not_float32(const saved_node *node, const saved_value *first) {
  (void)node;
  return first->dtype && first->dtype != TN_FLOAT32;
}

static bool has_int32_indices(const saved_node *node, const saved_value *first) {
  (void)first;
  return saved_input(node, 1) && saved_input(node, 1)->dtype == TN_INT32;
}

static bool takes_bfloat16(const saved_node *node, const saved_value *first) {
  const saved_value *values = saved_is(node, "OneHot") ? saved_input(node, 2) : first;
  return values && values->dtype == TN_BFLOAT16;
}

static bool has_new_coefficients(const saved_node *node, const saved_value *first) {
  (void)first;
  const tn_attr *alpha = saved_attr(node, "alpha");
  const tn_attr *beta = saved_attr(node, "beta");
  return !alpha || !beta || alpha->f != OLD_HAMMING_ALPHA || beta->f != OLD_HAMMING_BETA;
}

static const struct {
  const char *op, *attr;
  int64_t since;
} later_attrs[] = {{"Attention", "left_window_size", 25},
                   {"Attention", "right_window_size", 25},
                   {"SpaceToDepth", "mode", 28},
                   {"MeanVarianceNormalization", "epsilon", 29},
                   {"CausalConvWithState", "dilation", 29},
                   {"LinearAttention", "v_num_heads", 29}};

// Tenon's schemas are those of the newest opset, which few readers know yet.
static const struct {
  const char *op;
  int64_t since;
  bool (*applies)(const saved_node *node, const saved_value *first);
} later_forms[] = {{"Range", 27, ranges_over_halves},
                   {"Mod", 28, floors_floats},
                   {"Gemm", 29, multiplies_no_matrix},
                   {"ScatterND", 29, averages},
                   {"ScatterElements", 29, averages},
                   {"BitShift", 28, shifts_a_sign},
                   {"Celu", 28, is_not_float32},
                   {"Compress", 28, takes_bfloat16},
                   {"Einsum", 28, takes_bfloat16},
                   {"OneHot", 28, takes_bfloat16},
                   {"ReverseSequence", 28, takes_bfloat16},
                   {"Unique", 28, takes_bfloat16},
                   {"GatherND", 29, has_int32_indices},
                   {"HammingWindow", HAMMING_OPSET, has_new_coefficients}};

// 0 if no standard op does what the node does.
static int64_t opset_of_node(const saved_node *node) {
  if (node->def->control) {
    return WRITTEN_OPSET;
  }
  if (!pairs_suit_onnx(node)) {
    return 0;
  }
  const saved_value *first = saved_input(node, 0);
  for (size_t i = 0; i < COUNT(later_forms); i++) {
    if (first && saved_is(node, later_forms[i].op) && later_forms[i].applies(node, first)) {
      return later_forms[i].since;
    }
  }
  for (size_t i = 0; i < COUNT(later_attrs); i++) {
    if (saved_is(node, later_attrs[i].op) && saved_attr(node, later_attrs[i].attr)) {
      return later_attrs[i].since;
    }
  }
  return opset_of_op(node->def->op);
}

static tn_status import_domain(saver *s, const char *domain) {
  if (map_get(&s->seen_domains, domain)) {
    return TN_OK;
  }
  s->domains = arena_grow(s->arena, s->domains, sizeof *s->domains, s->domain_count,
                          s->domain_count + 1, &s->domain_capacity);
  TN_TRY(arena_status(s->arena));
  s->domains[s->domain_count++] = domain;
  return map_put(s->arena, &s->seen_domains, domain, s);
}

// Whether the importer puts it before the node's type again.
static bool is_vendors(const char *domain) {
  return *domain && strcmp(domain, "ai.onnx") != 0 && strcmp(domain, OWN_DOMAIN) != 0;
}

static tn_status note_hamming_window(saver *s, Onnx__NodeProto *proto) {
  s->hamming_windows = arena_grow(s->arena, s->hamming_windows, sizeof *s->hamming_windows,
                                  s->hamming_count, s->hamming_count + 1, &s->hamming_capacity);
  TN_TRY(arena_status(s->arena));
  s->hamming_windows[s->hamming_count++] = proto;
  return TN_OK;
}

void suit_opset(const saver *s) {
  for (size_t i = 0; s->opset < HAMMING_OPSET && i < s->hamming_count; i++) {
    Onnx__NodeProto *proto = s->hamming_windows[i];
    size_t kept = 0;
    for (size_t k = 0; k < proto->n_attribute; k++) {
      const char *name = proto->attribute[k]->name;
      proto->attribute[kept] = proto->attribute[k];
      kept += strcmp(name, "alpha") != 0 && strcmp(name, "beta") != 0;
    }
    proto->n_attribute = kept;
  }
}

tn_status choose_domain(saver *s, const saved_node *node, Onnx__NodeProto *proto) {
  const char *op = node->def->op;
  const int64_t opset = opset_of_node(node);
  proto->op_type = (char *)op;
  if (opset != 0) {
    s->opset = opset > s->opset ? opset : s->opset;
    return saved_is(node, "HammingWindow") ? note_hamming_window(s, proto) : TN_OK;
  }
  const char *dot = strrchr(op, '.');
  const char *domain = dot && dot[1] ? arena_format(s->arena, "%.*s", (int)(dot - op), op) : "";
  proto->domain = OWN_DOMAIN;
  if (is_vendors(domain)) {
    proto->domain = (char *)domain;
    proto->op_type += strlen(domain) + 1;
  }
  return import_domain(s, proto->domain);
}
