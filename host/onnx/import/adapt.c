// Maps each opset's spelling of an op onto its newest form, which is the one that plugins define.
#include "files/notes.h"
#include "files/types.h"
#include "import/passes.h"

#include <float.h>
#include <inttypes.h>

enum { OLDEST_OPSET = 7, EVERY_OPSET = INT32_MAX };

// The opset in which each op got the definition that is in force at opset 7, if that is earlier.
static const struct {
  const char *op;
  int64_t since;
} older_definitions[] = {
    // clang-format off
    {"ArgMax", 1}, {"ArgMin", 1}, {"Conv", 1}, {"ConvTranspose", 1}, {"Flatten", 1}, {"Gather", 1},
    {"GlobalAveragePool", 1}, {"GlobalMaxPool", 1}, {"Identity", 1}, {"LogSoftmax", 1}, {"LRN", 1},
    {"MatMul", 1}, {"MaxPool", 1}, {"Not", 1}, {"ReduceL2", 1}, {"ReduceMax", 1}, {"ReduceMean", 1},
    {"ReduceMin", 1}, {"ReduceProd", 1}, {"ReduceSum", 1}, {"Shape", 1}, {"Size", 1}, {"Slice", 1},
    {"Softmax", 1}, {"Softplus", 1}, {"Squeeze", 1}, {"TopK", 1}, {"Transpose", 1},
    {"Unsqueeze", 1}, {"Pad", 2}, {"Split", 2}, {"Concat", 4}, {"Reshape", 5}, {"Abs", 6},
    {"Cast", 6}, {"Ceil", 6}, {"Clip", 6}, {"Elu", 6}, {"Exp", 6}, {"Floor", 6}, {"HardSigmoid", 6},
    {"InstanceNormalization", 6}, {"LeakyRelu", 6}, {"Log", 6}, {"Max", 6}, {"Mean", 6}, {"Min", 6},
    {"Neg", 6}, {"Reciprocal", 6}, {"Relu", 6}, {"Sigmoid", 6}, {"Sqrt", 6}, {"Sum", 6},
    {"Tanh", 6}, {"Tile", 6},
    {"DepthToSpace", 1}, {"Hardmax", 1}, {"LpNormalization", 1}, {"MaxRoiPool", 1},
    {"RandomNormal", 1}, {"RandomNormalLike", 1}, {"RandomUniform", 1}, {"RandomUniformLike", 1},
    {"ReduceL1", 1}, {"ReduceLogSum", 1}, {"ReduceLogSumExp", 1}, {"ReduceSumSquare", 1},
    {"Softsign", 1}, {"SpaceToDepth", 1}, {"GlobalLpPool", 2}, {"LpPool", 2}, {"Selu", 6},
    // clang-format on
};

#define LATER_REDUCTIONS                                                                           \
  " ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "     \
  "ReduceSumSquare "

// Attributes that became inputs. A float one takes the type of the node's first input.
static const struct {
  const char *ops; // each between spaces
  int64_t before;
  const char *attr;
  uint32_t type;
  uint32_t input;
} moved_attrs[] = {
    {" Clip ", 11, "min", TN_ATTR_FLOAT, 1},
    {" Clip ", 11, "max", TN_ATTR_FLOAT, 2},
    {" Pad ", 11, "pads", TN_ATTR_INTS, 1},
    {" Pad ", 11, "value", TN_ATTR_FLOAT, 2},
    {LATER_REDUCTIONS, 18, "axes", TN_ATTR_INTS, 1},
    {" ReduceSum Squeeze Unsqueeze ", 13, "axes", TN_ATTR_INTS, 1},
    {" Slice ", 10, "starts", TN_ATTR_INTS, 1},
    {" Slice ", 10, "ends", TN_ATTR_INTS, 2},
    {" Slice ", 10, "axes", TN_ATTR_INTS, 3},
    {" Split ", 13, "split", TN_ATTR_INTS, 1},
    {" TopK ", 10, "k", TN_ATTR_INT, 1},
};

static bool is_too_old(const model_node *node) {
  if (node->opset >= OLDEST_OPSET) {
    return false;
  }
  for (size_t i = 0; i < COUNT(older_definitions); i++) {
    if (node_is(node, older_definitions[i].op)) {
      return node->opset < older_definitions[i].since;
    }
  }
  return true;
}

static model_value *cast_like_first(model *m, const model_node *node, model_value *value) {
  const tn_dtype dtype = node->inputs[0]->dtype ? node->inputs[0]->dtype : TN_FLOAT32;
  if (!value || value->dtype == dtype) {
    return value;
  }
  return model_cast(m, node, value, dtype);
}

static tn_status move_attr(model *m, model_node *node, tn_attr attr, uint32_t input) {
  if (!attr.type) {
    return TN_OK;
  }
  if (node_input(node, input)) {
    return invalid("it has '%s' both as an attribute and as an input", attr.name);
  }
  model_value *value = NULL;
  if (attr.type == TN_ATTR_FLOAT) {
    value = cast_like_first(m, node, model_scalar(m, TN_FLOAT32, &(float){(float)attr.f}));
  } else {
    value = attr.type == TN_ATTR_INT ? model_ints(m, INTS(attr.i))
                                     : model_ints(m, attr.ints, attr.count);
  }
  node_set_input(m, node, input, value);
  return model_status(m);
}

// Makes the node work on its input as a matrix, and gives the result the input's shape.
static tn_status on_matrix(model *m, model_node *node, int64_t axis) {
  model_value *input = node->inputs[0];
  model_value *shape = model_add(m, node, "Shape", OF(input));
  node->inputs[0] =
      with_attr(m, model_add(m, node, "Flatten", OF(input)), (tn_attr)TN_INT_ATTR("axis", axis));
  model_value *result = model_add(m, node, node->op, node->inputs, node->input_count);
  TN_TRY(model_status(m));
  result->producer->attrs = node->attrs;
  result->producer->attr_count = node->attr_count;
  model_replace(m, node, "Reshape", OF(result, shape));
  node_set_attr(m, node, (tn_attr)TN_INT_ATTR("allowzero", 1));
  return TN_OK;
}

// It normalised over all the axes from `axis` on.
static tn_status adapt_softmax(model *m, model_node *node) {
  const tn_attr given = node_take_attr(node, "axis", TN_ATTR_INT);
  const int64_t axis = given.type ? given.i : 1;
  const int64_t rank = node->inputs[0]->rank;
  if (axis == -1 || (axis >= 0 && axis == rank - 1)) {
    return TN_OK;
  }
  if (axis >= rank) { // Flatten takes the rank itself as an axis; Split into one part does not
    node->inputs[0] = with_attr(m, model_add(m, node, "Split", OF(node->inputs[0])),
                                (tn_attr)TN_INT_ATTR("axis", axis));
  }
  return on_matrix(m, node, axis);
}

// Its bounds defaulted to the largest finite floats, so it clipped infinities.
static tn_status adapt_clip(model *m, model_node *node) {
  for (uint32_t i = 1; i <= 2; i++) {
    if (!node_input(node, i) && node->inputs[0]->dtype != TN_FLOAT16) {
      const double bound = i == 1 ? -FLT_MAX : FLT_MAX;
      TN_TRY(move_attr(m, node, (tn_attr)TN_FLOAT_ATTR("bound", bound), i));
    }
  }
  return TN_OK;
}

static tn_status adapt_split(model *m, model_node *node) {
  if (!node_input(node, 1)) {
    node_set_attr(m, node, (tn_attr)TN_INT_ATTR("num_outputs", node->output_count));
  }
  return TN_OK;
}

// Exporters name optional outputs that nothing reads, which would rule out the fast kernels.
static tn_status drop_unused_outputs(model *m, model_node *node) {
  (void)m;
  while (node->output_count > 1 && node->outputs[node->output_count - 1]->uses == 0) {
    node->output_count--;
  }
  return TN_OK;
}

// Whether constants say that it drops values. Otherwise the op's schema judges each run's.
static bool always_drops(model *m, const model_node *node) {
  int64_t count = 0;
  const uint8_t *training = value_peek(m, node_input(node, 2), TN_BOOL, &count);
  if (!training || count != 1 || !*training) {
    return false;
  }
  const float *ratio = value_peek(m, node_input(node, 1), TN_FLOAT32, &count);
  return !node_input(node, 1) || (ratio && count == 1 && *ratio != 0);
}

static tn_status adapt_dropout(model *m, model_node *node) {
  if (node->opset < 12) {
    node_take_attr(node, "ratio", TN_ATTR_FLOAT); // has no effect on inference
  }
  if (always_drops(m, node)) {
    refuse(m, "the training mode of Dropout", node->name);
  }
  if (node->opset < 10 && node->output_count == 2) { // the mask had the input's type
    model_value *mask = model_new_value(m, "");
    model_value *cast = cast_like_first(m, node, mask);
    TN_TRY(model_status(m));
    mask->producer = node;
    cast->producer->outputs[0] = node->outputs[1];
    node->outputs[1]->producer = cast->producer;
    node->outputs[1] = mask;
  }
  return TN_OK;
}

static tn_status adapt_batch_norm(model *m, model_node *node) {
  if (node->output_count > 1 || node_int(node, "training_mode", 0) != 0) {
    refuse(m, "the training mode of BatchNormalization", node->name);
  }
  if (node->opset >= 9) {
    return TN_OK;
  }
  // When not spatial, it had statistics for each element of a sample.
  const tn_attr spatial = node_take_attr(node, "spatial", TN_ATTR_INT);
  if (spatial.type && spatial.i == 0) {
    for (uint32_t i = 1; i < node->input_count; i++) {
      node->inputs[i] = model_add(m, node, "Reshape", OF(node->inputs[i], model_ints(m, INTS(-1))));
    }
    return on_matrix(m, node, 1);
  }
  return TN_OK;
}

static tn_status check_target_type(model *m, model_node *node) {
  const int64_t type = node_int(node, node_is(node, "Cast") ? "to" : "output_dtype", 0);
  if (type != 0) {
    refuse_unless_supported(m, type, node->name);
  }
  return TN_OK;
}

// PyTorch stores equal weights once, and copies them with Identity.
static tn_status skip_copy_of_constant(model *m, model_node *node) {
  (void)m;
  if (value_is_constant(node->inputs[0]) && node->input_count == 1 && node->output_count == 1 &&
      node->attr_count == 0) {
    node->outputs[0]->same_as = node->inputs[0];
    node->is_dead = true;
  }
  return TN_OK;
}

// Every row that fits a node runs, in this order. The node has a first input and output.
static const struct {
  const char *ops;
  int64_t before;
  tn_status (*adapt)(model *m, model_node *node);
} adapters[] = {
    {" Dropout LayerNormalization MaxPool SimplifiedLayerNormalization Attention "
     "com.microsoft.Attention com.microsoft.MultiHeadAttention ",
     EVERY_OPSET, drop_unused_outputs},
    {" AveragePool MaxPool ", EVERY_OPSET, adapt_pooling},
    {" BatchNormalization ", EVERY_OPSET, adapt_batch_norm},
    {" CastLike ", EVERY_OPSET, adapt_cast_like},
    {" Cast DequantizeLinear QuantizeLinear ", EVERY_OPSET, check_target_type},
    {" Clip ", 11, adapt_clip},
    {" Conv ConvTranspose ", EVERY_OPSET, drop_empty_auto_pad},
    {" DFT ", 20, adapt_dft},
    {" Dropout ", EVERY_OPSET, adapt_dropout},
    {" GridSample ", 20, adapt_grid_sample},
    {" GroupNormalization ", 21, adapt_group_norm},
    {" HammingWindow ", HAMMING_OPSET, adapt_hamming},
    {" Hardmax LogSoftmax Softmax ", 13, adapt_softmax},
    {" Identity ", EVERY_OPSET, skip_copy_of_constant},
    {LATER_REDUCTIONS "ReduceSum Squeeze ", EVERY_OPSET, drop_repeated_axes},
    {" Resize ", 11, adapt_resize_10},
    {" Resize ", EVERY_OPSET, adapt_resize},
    {" RoiAlign ", 16, adapt_roi_align},
    {" Scatter ", EVERY_OPSET, adapt_scatter},
    {" Split ", 18, adapt_split},
    {" Upsample ", EVERY_OPSET, adapt_upsample},
};

static tn_status adapt_node(model *m, model_node *node) {
  if (node->control) {
    return adapt_bodies(m, node);
  }
  if (is_sequence_op(m, node)) {
    return lower_sequence_op(m, node);
  }
  for (uint32_t i = 0; i < node->input_count; i++) {
    refuse_sequence(m, node->inputs[i], node->op, node->name);
  }
  if (node->is_helper) {
    node->outputs[0]->same_as = node->inputs[0];
    node->is_dead = true;
  }
  if (node->is_verbatim) {
    const bool has_old_window = node_is(node, "HammingWindow") && node->opset < HAMMING_OPSET;
    return has_old_window ? adapt_hamming(m, node) : TN_OK;
  }
  if (is_too_old(node)) {
    refuse(m, arena_format(m->arena, "%s as opset %" PRId64 " defines it", node->op, node->opset),
           node->name);
    return TN_OK;
  }
  if (!node_input(node, 0) || node->output_count == 0 || is_taken_over(m, node)) {
    return TN_OK; // the op's schema will judge it
  }
  for (size_t i = 0; i < COUNT(moved_attrs); i++) {
    if (node->opset < moved_attrs[i].before && node_is_any(node, moved_attrs[i].ops)) {
      TN_TRY(move_attr(m, node, node_take_attr(node, moved_attrs[i].attr, moved_attrs[i].type),
                       moved_attrs[i].input));
    }
  }
  for (size_t i = 0; i < COUNT(adapters); i++) {
    const bool applies = adapters[i].before == EVERY_OPSET || node->opset < adapters[i].before;
    if (applies && node_is_any(node, adapters[i].ops)) {
      TN_TRY(adapters[i].adapt(m, node));
      TN_TRY(arena_status(m->arena));
    }
  }
  return TN_OK;
}

static void settle(model *m, model_value **value, const char *user) {
  if (*value && (*value)->same_as) {
    *value = (*value)->same_as;
  }
  if (*value && (*value)->stored) {
    refuse_unless_supported(m, (*value)->stored->data_type, user);
  }
}

static void describe_outputs(model *m, const model_node *node) {
  if (!is_taken_over(m, node) && !node->is_dead) {
    infer_facts(node);
    infer_sizes(m, node);
  }
}

tn_status adapt_nodes(model *m) {
  const size_t count = m->graph->node_count;
  for (size_t i = 0; i < count; i++) {
    model_node *node = m->graph->nodes[i];
    for (uint32_t j = 0; j < node->input_count; j++) {
      settle(m, &node->inputs[j], node->name);
    }
    const size_t first_helper = m->graph->node_count;
    TN_TRY(node_blame(node, adapt_node(m, node)));
    TN_TRY(model_status(m));
    for (size_t j = first_helper; j < m->graph->node_count; j++) {
      describe_outputs(m, m->graph->nodes[j]);
    }
    describe_outputs(m, node);
  }
  for (size_t i = 0; i < m->graph->output_count; i++) {
    settle(m, &m->graph->outputs[i].value, m->graph->outputs[i].port.name);
    if (!node_is(m->graph->owner, "If")) {
      refuse_sequence(m, m->graph->outputs[i].value, "a graph's outputs",
                      m->graph->outputs[i].port.name);
    }
  }
  return TN_OK;
}
