// The corners where ONNX Runtime gives other values than Tenon, though ONNX allows both.
//
// A corner that cannot be ruled out before the run counts as one.
#include "claim/claim.h"

#include <strings.h>

#define DEQUANTIZE " DequantizeLinear com.microsoft.DequantizeLinear "

static bool always(const struct model *model, const struct node *node) {
  (void)model;
  (void)node;
  return true;
}

static int64_t integer_at(const struct ort_tensor *tensor, size_t index) {
  return tensor->dtype == TN_INT32 ? ((const int32_t *)tensor->data)[index]
                                   : ((const int64_t *)tensor->data)[index];
}

static size_t count_of(const struct ort_tensor *tensor) {
  return tensor->bytes / TN_DTYPE_SIZE(tensor->dtype);
}

static bool may_train(const struct model *model, const struct node *node) {
  struct ort_tensor mode;
  return node_input(node, 2) &&
         !(constant_of(model, node->inputs[2], &mode) && mode.bytes == 1 && !*(char *)mode.data);
}

static bool may_slice_back_to_int_max(const struct model *model, const struct node *node) {
  struct ort_tensor steps;
  struct ort_tensor ends;
  if (!node_input(node, 4)) {
    return false;
  }
  const bool has_steps = constant_of(model, node->inputs[4], &steps);
  const bool has_ends = constant_of(model, node->inputs[2], &ends);
  if (!has_steps && !has_ends) {
    return true;
  }
  const size_t count = count_of(has_steps ? &steps : &ends);
  if (has_steps && has_ends && count_of(&ends) != count) {
    return true;
  }
  for (size_t i = 0; i < count; i++) {
    const int64_t end = has_ends ? integer_at(&ends, i) : INT64_MAX;
    if ((end == INT32_MAX || end == INT64_MAX) && (!has_steps || integer_at(&steps, i) < 0)) {
      return true;
    }
  }
  return false;
}

static bool has_old_mask(const struct model *model, const struct node *node) {
  bool is_old = false;
  for (size_t i = 0; i < model->opset_count; i++) {
    is_old = is_old || (!*model->opsets[i]->domain && model->opsets[i]->version < 12);
  }
  const struct value *mask = node->output_count > 1 ? node->outputs[1] : NULL;
  return is_old && mask && (mask->is_output || mask->reader_count != 0);
}

static int64_t int_at(const struct node *node, const char *name, size_t index, int64_t otherwise) {
  const Onnx__AttributeProto *attr = node_attr(node, name);
  return attr && index < attr->n_ints ? attr->ints[index] : otherwise;
}

static bool has_odd_same_padding(const struct model *model, const struct node *node) {
  (void)model;
  if (!node_says(node, "auto_pad", "SAME_UPPER") && !node_says(node, "auto_pad", "SAME_LOWER")) {
    return false;
  }
  const struct value *weights = node_input(node, node_is_any(node, " QLinearConv ") ? 3 : 1);
  for (int32_t axis = 0; axis < TN_MAX_RANK; axis++) {
    const bool has_size = weights && axis + 2 < weights->declared.rank;
    const int64_t kernel = int_at(node, "kernel_shape", (size_t)axis,
                                  has_size ? weights->declared.sizes[axis + 2] : 1);
    const int64_t stride = int_at(node, "strides", (size_t)axis, 1);
    if ((stride > 1 && stride > kernel) || int_at(node, "dilations", (size_t)axis, 1) > 1) {
      return true;
    }
  }
  return false;
}

static bool takes_floats(const struct model *model, const struct node *node) {
  (void)model;
  return is_float(node->inputs[0]->dtype);
}

static bool interpolates_integers(const struct model *model, const struct node *node) {
  return !takes_floats(model, node) && node_attr(node, "mode") &&
         !node_says(node, "mode", "nearest");
}

// ONNX Runtime copies the input whenever the sizes are the same, where a scale just above 1 or a
// region to crop would move the samples.
static bool may_resample_to_same_size(const struct model *model, const struct node *node) {
  struct ort_tensor scales;
  const struct value *given = node_input(node, node->proto.n_input == 2 ? 1 : 2);
  if (node_says(node, "coordinate_transformation_mode", "tf_crop_and_resize") ||
      node_says(node, "coordinate_transformation_mode", "tf_half_pixel_for_nn")) {
    return true;
  }
  if (node_input(node, 3) || !given) {
    return node_attr(node, "keep_aspect_ratio_policy") &&
           !node_says(node, "keep_aspect_ratio_policy", "stretch");
  }
  if (!constant_of(model, given, &scales) || scales.dtype != TN_FLOAT32) {
    return true;
  }
  const tn_view *input = node->inputs[0]->guess;
  const int32_t rank = node->inputs[0]->declared.rank;
  const bool is_by_axis = input && !node_attr(node, "axes") && count_of(&scales) == (size_t)rank;
  for (size_t i = 0; i < count_of(&scales); i++) {
    const float scale = ((const float *)scales.data)[i];
    const int64_t size = is_by_axis ? node->inputs[0]->declared.sizes[i] : -1;
    if (scale > 1 && (float)(size < 0 ? 1 : size) * (scale - 1) < 1) {
      return true;
    }
  }
  return false;
}

static bool rounds_to_8_bits(const struct model *model, const struct node *node) {
  (void)model;
  return node_int(node, "accuracy_level", 0) == 4;
}

// ONNX Runtime makes a MatMulNBits of it, which rounds the other input to 8 bits.
static bool has_only_quantised_weights(const struct model *model, const struct node *node) {
  (void)model;
  const struct node *left = node->inputs[0]->producer;
  const struct node *right = node->inputs[1]->producer;
  return right && node_is_any(right, DEQUANTIZE) && right->inputs[0]->is_constant &&
         !(left && node_is_any(left, DEQUANTIZE));
}

static bool gives_masked_scores(const struct model *model, const struct node *node) {
  (void)model;
  return node->output_count > 3 && node->outputs[3] &&
         node_int(node, "qk_matmul_output_mode", 0) == 2;
}

static bool may_have_more_new_keys_than_queries(const struct model *model,
                                                const struct node *node) {
  (void)model;
  const tn_view *queries = node->inputs[0]->guess;
  const tn_view *keys = node->inputs[1]->guess;
  const bool are_as_many = queries && keys && queries->rank >= 2 && keys->rank >= 2 &&
                           queries->shape[queries->rank - 2] == keys->shape[keys->rank - 2];
  return node_int(node, "is_causal", 0) != 0 && node_input(node, 4) && !are_as_many;
}

static bool takes_integers(const struct model *model, const struct node *node) {
  return !takes_floats(model, node);
}

// Such casts often meet values just out of range, as of pixels.
static bool narrows_floats(const struct model *model, const struct node *node) {
  static const tn_dtype narrow[] = {TN_INT8,   TN_UINT8,  TN_INT16,   TN_UINT16, TN_UINT32,
                                    TN_UINT64, TN_INT4X2, TN_UINT4X2, 0};
  return takes_floats(model, node) && has_type(narrow, node->outputs[0]->dtype);
}

static bool is_unsorted(const struct model *model, const struct node *node) {
  (void)model;
  return node_int(node, "sorted", 1) == 0;
}

static bool has_rare_activation(const struct model *model, const struct node *node) {
  (void)model;
  const Onnx__AttributeProto *attr = node_attr(node, "activations");
  for (size_t i = 0; attr && i < attr->n_strings; i++) {
    const char *name = (const char *)attr->strings[i].data;
    if (strcasecmp(name, "Sigmoid") != 0 && strcasecmp(name, "Tanh") != 0 &&
        strcasecmp(name, "Relu") != 0 && strcasecmp(name, "HardSigmoid") != 0) {
      return true;
    }
  }
  return false;
}

static bool is_unidirectional(const struct model *model, const struct node *node) {
  (void)model;
  return node_int(node, "unidirectional", 0) != 0;
}

static bool has_position_ids(const struct model *model, const struct node *node) {
  (void)model;
  return node_input(node, 9) != NULL;
}

static const struct corner {
  const char *ops;
  bool (*applies)(const struct model *model, const struct node *node);
  const char *reason;
} corners[] = {
    {" Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike ",
     always, "ONNX Runtime draws other random numbers"},
    {" Dropout ", may_train, "ONNX Runtime draws other random numbers"},
    {" Dropout ", has_old_mask, "before opset 12, ONNX Runtime gives a mask of zeros"},
    {" Slice ", may_slice_back_to_int_max,
     "ONNX Runtime reads a backward slice to INT_MAX otherwise"},
    {" AveragePool Conv ConvInteger ConvTranspose LpPool MaxPool QLinearConv "
     "com.microsoft.FusedConv com.microsoft.QLinearAveragePool ",
     has_odd_same_padding,
     "ONNX Runtime pads SAME otherwise with a dilation, or a stride above the kernel"},
    {" Resize Upsample ", interpolates_integers,
     "ONNX Runtime rounds otherwise when it interpolates integers"},
    {" Resize Upsample ", may_resample_to_same_size,
     "it may resample to the same size, which ONNX Runtime takes for a copy"},
    {" Range ", takes_floats, "ONNX Runtime may give a range of floats another length"},
    {" com.microsoft.MatMulNBits ", rounds_to_8_bits, "ONNX Runtime rounds its input to 8 bits"},
    {" Gemm MatMul ", has_only_quantised_weights, "ONNX Runtime may round its input to 8 bits"},
    {" Attention ", gives_masked_scores, "ONNX Runtime gives a masked score a finite value"},
    {" Attention ", may_have_more_new_keys_than_queries,
     "ONNX Runtime aligns a causal mask otherwise when there are more keys than queries"},
    {" com.microsoft.MultiHeadAttention ", is_unidirectional,
     "ONNX Runtime aligns a causal mask otherwise when there are more keys than queries"},
    {" com.microsoft.GroupQueryAttention ", has_position_ids,
     "ONNX Runtime reads only the first of a prompt's positions"},
    {" GRU LSTM RNN ", has_rare_activation,
     "ONNX Runtime has other defaults and limits for that activation"},
    {" Cast CastLike ", narrows_floats, "ONNX Runtime wraps a float that is out of range"},
    {" ReduceLogSum ReduceLogSumExp ", takes_integers,
     "ONNX Runtime rounds the logarithm of integers otherwise"},
    {" TopK ", is_unsorted, "ONNX Runtime gives unsorted results in another order"},
};

const char *corner_of(const struct model *model, const struct node *node) {
  for (const struct corner *corner = corners; corner < corners + COUNT(corners); corner++) {
    if (node_is_any(node, corner->ops) && corner->applies(model, node)) {
      return corner->reason;
    }
  }
  return NULL;
}
