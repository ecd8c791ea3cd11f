// Infers types and ranks ahead of planning, as far as the adapters and rewrites need them.
//
// The old Softmax needs a rank to stay one node, and the old Clip a type for its bounds. Whatever
// is not certain stays unknown.
#include "files/types.h"
#include "import/passes.h"

typedef enum type_rule {
  FIRST,
  SECOND,
  BOOLEAN,
  INDEX,
  CAST,
  FILLED,
  QUANTIZED,
  UNTYPED
} type_rule;

static int64_t rank_at(const model_node *node, uint32_t index) {
  return node_input(node, index) ? node->inputs[index]->rank : UNKNOWN;
}

static int64_t count_at(const model_node *node, uint32_t index) {
  return node_input(node, index) ? node->inputs[index]->count : UNKNOWN;
}

static int64_t sum(int64_t a, int64_t b) {
  return a < 0 || b < 0 || a > INT32_MAX || b > INT32_MAX ? UNKNOWN : a + b;
}

static int64_t same(const model_node *node) {
  return rank_at(node, 0);
}

static int64_t broadcast(const model_node *node) {
  int64_t rank = 0;
  for (uint32_t i = 0; i < node->input_count; i++) {
    if (rank_at(node, i) == UNKNOWN) {
      return UNKNOWN;
    }
    rank = rank_at(node, i) > rank ? rank_at(node, i) : rank;
  }
  return rank;
}

static int64_t permuted(const model_node *node) {
  const tn_attr *perm = node_attr(node, "perm", TN_ATTR_INTS);
  return perm ? perm->count : same(node);
}

static int64_t joined(const model_node *node) {
  int64_t rank = UNKNOWN;
  for (uint32_t i = 0; i < node->input_count; i++) {
    rank = rank == UNKNOWN ? rank_at(node, i) : rank;
  }
  return rank;
}

static int64_t product(const model_node *node) {
  return rank_at(node, 0) >= 2 && rank_at(node, 1) >= 2 ? broadcast(node) : UNKNOWN;
}

static int64_t squeezed(const model_node *node) {
  return same(node) >= 0 && count_at(node, 1) > 0 ? same(node) - count_at(node, 1) : UNKNOWN;
}

static int64_t reduced(const model_node *node) {
  return node_int(node, "keepdims", 1) ? same(node) : squeezed(node);
}

static int64_t unsqueezed(const model_node *node) {
  return sum(same(node), count_at(node, 1));
}

static int64_t gathered(const model_node *node) {
  return sum(same(node) - 1, rank_at(node, 1));
}

static int64_t reshaped(const model_node *node) {
  return count_at(node, 1);
}

static int64_t expanded(const model_node *node) {
  if (same(node) == UNKNOWN || reshaped(node) == UNKNOWN) {
    return UNKNOWN;
  }
  return same(node) > reshaped(node) ? same(node) : reshaped(node);
}

static int64_t shaped(const model_node *node) {
  return count_at(node, 0);
}

static int64_t vector(const model_node *node) {
  (void)node;
  return 1;
}

static int64_t matrix(const model_node *node) {
  (void)node;
  return 2;
}

// Before opset 29, Gemm took only matrices.
static int64_t multiplied(const model_node *node) {
  return same(node) == UNKNOWN && node->opset < 29 ? 2 : same(node);
}

typedef struct rule {
  const char *ops; // each between spaces
  type_rule type;
  int64_t (*rank)(const model_node *node);
} rule;

static const rule rules[] = {
    {" Abs Neg Sign Floor Ceil Round Reciprocal Sqrt Exp Log Erf Sin Cos Tanh Sigmoid Relu "
     "LeakyRelu PRelu Elu Softplus HardSigmoid HardSwish Gelu Clip Not Identity Dropout CumSum "
     "TopK Softmax LogSoftmax Conv ConvTranspose MaxPool AveragePool GlobalAveragePool "
     "GlobalMaxPool BatchNormalization LayerNormalization InstanceNormalization LRN Resize "
     "Split Slice GatherElements ScatterND Tile Pad Trilu TensorScatter Hardmax RotaryEmbedding "
     "Attention com.microsoft.RotaryEmbedding com.microsoft.MatMulNBits "
     "com.microsoft.SkipLayerNormalization com.microsoft.SkipSimplifiedLayerNormalization ",
     FIRST, same},
    {" Add Sub Mul Div Pow Mod Min Max Sum Mean And Or Xor ", FIRST, broadcast},
    {" Equal Less LessOrEqual Greater GreaterOrEqual IsNaN ", BOOLEAN, broadcast},
    {" ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL2 ", FIRST, reduced},
    {" ArgMax ArgMin ", INDEX, reduced},
    {" Transpose ", FIRST, permuted},
    {" Concat ", FIRST, joined},
    {" RMSNormalization SimplifiedLayerNormalization ", SECOND, same},
    {" MatMulInteger ", UNTYPED, product},
    {" Where ", SECOND, broadcast},
    {" Cast ", CAST, same},
    {" MatMul ", FIRST, product},
    {" Gemm ", FIRST, multiplied},
    {" Flatten ", FIRST, matrix},
    {" Reshape ", FIRST, reshaped},
    {" Squeeze ", FIRST, squeezed},
    {" Unsqueeze ", FIRST, unsqueezed},
    {" Gather ", FIRST, gathered},
    {" Expand ", FIRST, expanded},
    {" Range ", FIRST, vector},
    {" Shape ", INDEX, vector},
    {" NonZero NonMaxSuppression ", INDEX, matrix},
    {" ConstantOfShape ", FILLED, shaped},
    {" QuantizeLinear com.microsoft.QuantizeLinear ", QUANTIZED, same},
    {" DequantizeLinear DynamicQuantizeLinear ", UNTYPED, same},
};

static const rule *find_rule(const model_node *node) {
  for (size_t i = 0; i < COUNT(rules); i++) {
    if (node_is_any(node, rules[i].ops)) {
      return &rules[i];
    }
  }
  return NULL;
}

static tn_dtype quantized_type(const model_node *node) {
  const tn_dtype named = type_from_onnx(node_int(node, "output_dtype", 0))->dtype;
  if (named) {
    return named;
  }
  return node_input(node, 2) ? node->inputs[2]->dtype : TN_UINT8;
}

static tn_dtype type_by(type_rule how, const model_node *node) {
  const tn_attr *filling = node_attr(node, "value", TN_ATTR_TENSOR);
  const model_value *like = node_input(node, how == SECOND);
  switch (how) {
  case FIRST:
  case SECOND:
    return like ? like->dtype : 0;
  case BOOLEAN:
    return TN_BOOL;
  case INDEX:
    return TN_INT64;
  case CAST:
    return type_from_onnx(node_int(node, "to", 0))->dtype;
  case FILLED:
    return filling ? filling->tensor->dtype : TN_FLOAT32;
  case QUANTIZED:
    return quantized_type(node);
  default:
    return 0;
  }
}

// Follows the short lists that become shapes, since their length is a Reshape's rank.
static int64_t count_of(const model_node *node) {
  if (node_is(node, "Shape")) {
    return node->attr_count == 0 ? same(node) : UNKNOWN;
  }
  if (node_is(node, "Unsqueeze") || node_is(node, "Cast") || node_is(node, "Identity")) {
    return count_at(node, 0);
  }
  if (node_is(node, "Gather") && same(node) == 1) {
    return count_at(node, 1);
  }
  int64_t count = node_is(node, "Concat") ? 0 : UNKNOWN;
  for (uint32_t i = 0; i < node->input_count; i++) {
    count = sum(count, count_at(node, i));
  }
  return count;
}

void infer_facts(const model_node *node) {
  const rule *found = find_rule(node);
  if (!found) {
    return;
  }
  const int64_t rank = found->rank(node);
  const tn_dtype dtype = type_by(found->type, node);
  const int64_t count = rank == 0 ? 1 : count_of(node);
  // The later outputs of other ops are indices, masks or statistics.
  const bool only_first = node->output_count > 1 && !node_is(node, "Split");
  const uint32_t described = only_first ? 1 : node->output_count;
  for (uint32_t i = 0; i < described; i++) {
    node->outputs[i]->dtype = dtype;
    node->outputs[i]->rank = rank >= 0 && rank <= TN_MAX_RANK ? rank : UNKNOWN;
    node->outputs[i]->count = count;
  }
}
