// Recognises attention, with the transposes that split and join its heads, in the forms that
// exporters write: Softmax(Q x K * scale + mask) x V.
//
// A claim hook tries match_attention on the nodes from last to first, and claims the match. Its
// `prepare` then reads the region with attention_of_region. The hook needs TN_KERNEL_STRIDED.
// Its patterns are compound literals, so it is for C only.
#ifndef COMMON_ATTENTION_PATTERN_H
#define COMMON_ATTENTION_PATTERN_H

#include <tenon/plugin.h>
#include <tenon/sdk/axes.h>
#include <tenon/sdk/broadcast.h>
#include <tenon/sdk/match.h>

enum { ATTENTION_FACTORS = 3 };

// Strides are in elements, by batch, head, row and column, and are 0 along an axis that repeats. No
// size is 0, and all the inputs have the output's type.
typedef struct attention_shape {
  int64_t batches;
  int64_t heads;
  int64_t queries;
  int64_t keys;
  int64_t depth;
  int64_t value_depth;
  int64_t q_strides[4];    // queries x depth
  int64_t k_strides[4];    // depth x keys
  int64_t v_strides[4];    // keys x value_depth
  int64_t mask_strides[4]; // queries x keys
  int64_t y_strides[4];    // queries x value_depth; its columns are adjacent
  int zero_for_nan;        // a row of weights that is NaN, as a wholly masked one is, becomes 0
} attention_shape;

// Which of the call's inputs each operand is; -1 for one that it lacks. The scale is the product
// of the factors, which have one element each.
typedef struct attention_operands {
  int32_t q, k, v, mask;
  int32_t factors[ATTENTION_FACTORS];
  int divides[ATTENTION_FACTORS]; // that factor is a divisor
} attention_operands;

// The rest, down to match_attention, is the patterns.
enum { ATTN_RANK = 4 };
enum {
  ATTN_Q = 1,
  ATTN_K,
  ATTN_V,
  ATTN_MASK,
  ATTN_ZERO,
  ATTN_SCORES,
  ATTN_WEIGHTS,
  ATTN_MIXED,
  ATTN_FACTOR,
  ATTN_SCALED = ATTN_FACTOR + ATTENTION_FACTORS
};

// The axis of its input that becomes `axis` of a Transpose node's output.
static inline uint32_t attn_transposed_axis(const tn_node *node, uint32_t rank, uint32_t axis) {
  const tn_attr *perm = tn_attr_of(node, "perm");
  return perm && perm->count > 0 ? tn_axis(perm->ints[axis], rank) : rank - 1 - axis;
}

static inline int attn_is_filled(const tn_graph_view *graph, int32_t value) {
  const tn_view *view = tn_value_view(graph, value);
  return view && view->count > 0;
}

static inline int attn_is_stack(const tn_graph_view *graph, int32_t value) {
  const tn_view *view = tn_value_view(graph, value);
  return attn_is_filled(graph, value) && view->rank >= 2 && view->rank <= ATTN_RANK;
}

static inline int attn_is_scalar(const tn_graph_view *graph, int32_t value) {
  const tn_view *view = tn_value_view(graph, value);
  return view && view->count == 1;
}

// The value has the shape of one input, and if it is a quotient, the other is the divisor.
static inline int attn_is_scaled(const tn_graph_view *graph, int32_t value) {
  const tn_node *node = tn_value_producer(graph, value);
  const int scalar = attn_is_scalar(graph, node->inputs[1]);
  const tn_view *scaled = tn_value_view(graph, node->inputs[!scalar]);
  return (scalar || tn_node_is(node, "Mul")) && scaled && scaled->count > 1 &&
         tn_same_shape(scaled, tn_value_view(graph, value));
}

static inline int attn_keeps_type(const tn_graph_view *graph, int32_t value) {
  const tn_view *before = tn_value_view(graph, tn_value_producer(graph, value)->inputs[0]);
  const tn_view *after = tn_value_view(graph, value);
  return before && after && before->dtype == after->dtype;
}

static inline int attn_is_by_rows(const tn_graph_view *graph, int32_t value) {
  if (!attn_is_stack(graph, value)) {
    return 0;
  }
  const uint32_t rank = tn_value_view(graph, value)->rank;
  return tn_axis(tn_attr_int(tn_value_producer(graph, value), "axis"), rank) == rank - 1;
}

static inline int attn_keeps_rows(const tn_graph_view *graph, int32_t value) {
  if (!attn_is_stack(graph, value)) {
    return 0;
  }
  const uint32_t rank = tn_value_view(graph, value)->rank;
  return attn_transposed_axis(tn_value_producer(graph, value), rank, rank - 1) == rank - 1;
}

static inline int attn_is_zero(const tn_graph_view *graph, int32_t value) {
  const tn_view *view = tn_value_view(graph, value);
  const uint64_t zero = 0;
  return attn_is_scalar(graph, value) && view->rank <= 2 && (view->flags & TN_VIEW_CONSTANT) &&
         TN_DTYPE_SIZE(view->dtype) <= sizeof zero &&
         memcmp(view->data, &zero, TN_DTYPE_SIZE(view->dtype)) == 0;
}

// Reshape(Transpose(Reshape(x))) that only swaps the last two of four axes.
static inline int attn_swaps_by_reshaping(const tn_graph_view *graph, int32_t value) {
  const tn_node *transpose = tn_value_producer(graph, tn_value_producer(graph, value)->inputs[0]);
  const tn_node *merge = transpose && tn_node_is(transpose, "Transpose")
                             ? tn_value_producer(graph, transpose->inputs[0])
                             : NULL;
  if (!merge || !tn_node_is(merge, "Reshape")) {
    return 0;
  }
  const tn_view *before = tn_value_view(graph, merge->inputs[0]);
  const tn_view *middle = tn_value_view(graph, merge->outputs[0]);
  const tn_view *after = tn_value_view(graph, value);
  return before && middle && before->rank == ATTN_RANK && middle->rank == 3 &&
         after->rank == ATTN_RANK && attn_transposed_axis(transpose, 3, 1) == 2 &&
         attn_transposed_axis(transpose, 3, 2) == 1 && middle->shape[1] == before->shape[2] &&
         middle->shape[2] == before->shape[3] && after->shape[0] == before->shape[0] &&
         after->shape[2] == before->shape[3] && after->shape[3] == before->shape[2];
}

// clang-format off
#define ATTN_OPTIONAL(ops, check, input) \
  {.op = (ops), .flags = TN_MATCH_OPTIONAL, .accept = (check), TN_FROM(input)}
#define ATTN_HEADS(index) \
  ATTN_OPTIONAL("Transpose", attn_is_stack, TN_MATCH(NULL, .slot = (index), .accept = attn_is_stack))
#define ATTN_SCALE(index, input) \
  {.op = "Mul|Div", .flags = TN_MATCH_OPTIONAL | TN_MATCH_COMMUTES, .slot = ATTN_SCALED + (index), \
   .accept = attn_is_scaled, \
   TN_FROM(input, TN_MATCH(NULL, .slot = ATTN_FACTOR + (index), .accept = attn_is_scalar))}

static const tn_pattern attn_q_heads = ATTN_HEADS(ATTN_Q);
static const tn_pattern attn_k_heads = ATTN_HEADS(ATTN_K);
static const tn_pattern attn_v_heads = ATTN_HEADS(ATTN_V);
static const tn_pattern attn_scaled_q = ATTN_SCALE(0, &attn_q_heads);
static const tn_pattern attn_any_mask = {.slot = ATTN_MASK, .accept = attn_is_filled};
static const tn_pattern attn_zero = {.slot = ATTN_ZERO, .accept = attn_is_zero};
static const tn_pattern attn_nan_test = {.op = "IsNaN", TN_FROM(TN_ANY(ATTN_WEIGHTS))};

// The two ways of transposing the keys.
static const tn_pattern attn_plain_keys = ATTN_OPTIONAL("Transpose", attn_is_stack, &attn_k_heads);
static const tn_pattern attn_reshaped_keys = {.op = "Reshape", .accept = attn_swaps_by_reshaping,
    TN_FROM(TN_MATCH("Transpose", TN_FROM(TN_MATCH("Reshape", TN_FROM(&attn_k_heads)))))};

#define ATTN_DEFINE_SOFTMAX(name, keys) \
  static const tn_pattern name##_k = ATTN_SCALE(1, &(keys)); \
  static const tn_pattern name##_scores = {.op = "MatMul", .slot = ATTN_SCORES, \
      .accept = attn_is_stack, TN_FROM(&attn_scaled_q, &name##_k)}; \
  static const tn_pattern name##_scaled = ATTN_SCALE(2, &name##_scores); \
  static const tn_pattern name = {.op = "Softmax", .slot = ATTN_WEIGHTS, .accept = attn_is_by_rows, \
      TN_FROM(TN_MATCH("Add", .flags = TN_MATCH_OPTIONAL | TN_MATCH_COMMUTES, \
                       TN_FROM(&name##_scaled, &attn_any_mask)))}

ATTN_DEFINE_SOFTMAX(attn_plain, attn_plain_keys);
ATTN_DEFINE_SOFTMAX(attn_reshaped, attn_reshaped_keys);
// PyTorch's way of giving a wholly masked row no weights.
static const tn_pattern attn_guarded_plain =
    {.op = "Where", TN_FROM(&attn_nan_test, &attn_zero, &attn_plain)};
static const tn_pattern attn_guarded_reshaped =
    {.op = "Where", TN_FROM(&attn_nan_test, &attn_zero, &attn_reshaped)};

#define ATTN_DEFINE_ATTENTION(weights) \
  static const tn_pattern weights##_cast = ATTN_OPTIONAL("Cast", attn_keeps_type, &(weights)); \
  static const tn_pattern weights##_recast = ATTN_OPTIONAL("Cast", attn_keeps_type, &weights##_cast); \
  static const tn_pattern weights##_attention = ATTN_OPTIONAL("Transpose", attn_keeps_rows, \
      TN_MATCH("MatMul", .slot = ATTN_MIXED, .accept = attn_is_stack, \
               TN_FROM(&weights##_recast, &attn_v_heads)))

ATTN_DEFINE_ATTENTION(attn_plain);
ATTN_DEFINE_ATTENTION(attn_reshaped);
ATTN_DEFINE_ATTENTION(attn_guarded_plain);
ATTN_DEFINE_ATTENTION(attn_guarded_reshaped);

static const tn_pattern *const attn_attentions[] = {
    &attn_reshaped_attention, &attn_plain_attention,
    &attn_guarded_reshaped_attention, &attn_guarded_plain_attention};
// clang-format on

static inline int64_t attn_size_from_end(const tn_view *view, uint32_t place) {
  return place <= view->rank ? view->shape[view->rank - place] : 1;
}

// A mask that stretched the scores' own rows or columns would make this something else.
static inline int attn_mask_fits(const tn_graph_view *graph, const tn_match *match) {
  const tn_view *scores = tn_value_view(graph, match->values[ATTN_SCORES]);
  const tn_view *weights = tn_value_view(graph, match->values[ATTN_WEIGHTS]);
  return attn_size_from_end(scores, 1) == attn_size_from_end(weights, 1) &&
         attn_size_from_end(scores, 2) == attn_size_from_end(weights, 2);
}

// The stride of a view as one of rank 4; 0 if it repeats along that axis.
static inline int64_t attn_broadcast_stride(const tn_view *view, uint32_t axis) {
  const uint32_t place = ATTN_RANK - axis;
  return attn_size_from_end(view, place) == 1 ? 0 : view->strides[view->rank - place];
}

static inline int32_t attn_input_of(const tn_call *call, int32_t value) {
  return tn_find_value(call->region->inputs, call->input_count, value);
}

// Follows an axis of `value` back to the region's input `source`, and gives its stride there.
static inline int64_t attn_trace_stride(const tn_call *call, int32_t value, int32_t source,
                                        uint32_t axis) {
  const tn_graph_view *graph = call->region->graph;
  while (value != source) {
    const tn_node *node = tn_value_producer(graph, value);
    const uint32_t rank = tn_value_view(graph, value)->rank;
    value = node->inputs[0];
    if (tn_node_is(node, "Transpose") && axis + rank >= ATTN_RANK) {
      axis = attn_transposed_axis(node, rank, axis + rank - ATTN_RANK) + ATTN_RANK - rank;
    } else if (tn_node_is(node, "Reshape")) {
      value = tn_value_producer(graph, tn_value_producer(graph, value)->inputs[0])->inputs[0];
      axis ^= axis >= 2;
    } else if (tn_node_is(node, "Mul") && attn_is_scalar(graph, value)) {
      value = node->inputs[1];
    }
  }
  return attn_broadcast_stride(tn_input(call, attn_input_of(call, source)), axis);
}

static inline attention_shape attn_describe_attention(const tn_call *call, const int32_t *values) {
  const tn_graph_view *graph = call->region->graph;
  const tn_node *score = tn_value_producer(graph, values[ATTN_SCORES]);
  const tn_node *mix = tn_value_producer(graph, values[ATTN_MIXED]);
  const tn_node *last = tn_value_producer(graph, call->region->outputs[0]);
  const tn_view *mixed = tn_value_view(graph, values[ATTN_MIXED]);
  const tn_view *mask = tn_input(call, attn_input_of(call, values[ATTN_MASK]));
  attention_shape result = {.batches = attn_size_from_end(mixed, 4),
                            .heads = attn_size_from_end(mixed, 3),
                            .queries = attn_size_from_end(mixed, 2),
                            .keys =
                                attn_size_from_end(tn_value_view(graph, values[ATTN_SCORES]), 1),
                            .depth = attn_size_from_end(tn_value_view(graph, score->inputs[0]), 1),
                            .value_depth = attn_size_from_end(mixed, 1),
                            .zero_for_nan = values[ATTN_ZERO] >= 0};
  const uint32_t added = ATTN_RANK - mixed->rank;
  for (uint32_t axis = 0; axis < ATTN_RANK; axis++) {
    result.q_strides[axis] = attn_trace_stride(call, score->inputs[0], values[ATTN_Q], axis);
    result.k_strides[axis] = attn_trace_stride(call, score->inputs[1], values[ATTN_K], axis);
    result.v_strides[axis] = attn_trace_stride(call, mix->inputs[1], values[ATTN_V], axis);
    result.mask_strides[axis] = mask ? attn_broadcast_stride(mask, axis) : 0;
    const uint32_t from = last == mix || axis < added
                              ? axis
                              : attn_transposed_axis(last, mixed->rank, axis - added) + added;
    result.y_strides[from] = attn_broadcast_stride(call->outputs[0], axis);
  }
  return result;
}

// For `claim`: whether attention of any type ends at `node`. It leaves what depends on constants
// alone, which is better folded.
static inline int match_attention(const tn_graph_view *graph, uint32_t node, tn_match *out_match) {
  const tn_node *last = graph->nodes[node];
  if (!tn_node_is(last, "MatMul|Transpose") || tn_value_is_constant(graph, last->outputs[0])) {
    return 0;
  }
  for (uint32_t i = 0; i < TN_COUNT(attn_attentions); i++) {
    if (tn_match_node(graph, node, attn_attentions[i], out_match)) {
      return attn_mask_fits(graph, out_match);
    }
  }
  return 0;
}

// For `prepare`: what the region of such a match computes.
static inline tn_status attention_of_region(const tn_call *call, attention_shape *out_attention,
                                            attention_operands *out_inputs) {
  const tn_region *region = call->region;
  const uint32_t last = region->nodes[region->node_count - 1];
  tn_match match;
  uint32_t form = 0;
  while (form < TN_COUNT(attn_attentions) &&
         !tn_match_region(region, last, attn_attentions[form], &match)) {
    form++;
  }
  if (form == TN_COUNT(attn_attentions) || match.node_count != region->node_count) {
    (void)tn_decline(call, "the region is no longer attention");
    return TN_DECLINED;
  }
  *out_attention = attn_describe_attention(call, match.values);
  out_inputs->q = attn_input_of(call, match.values[ATTN_Q]);
  out_inputs->k = attn_input_of(call, match.values[ATTN_K]);
  out_inputs->v = attn_input_of(call, match.values[ATTN_V]);
  out_inputs->mask = attn_input_of(call, match.values[ATTN_MASK]);
  for (int i = 0; i < ATTENTION_FACTORS; i++) {
    const tn_node *node = tn_value_producer(region->graph, match.values[ATTN_SCALED + i]);
    out_inputs->factors[i] = attn_input_of(call, match.values[ATTN_FACTOR + i]);
    out_inputs->divides[i] = node && tn_node_is(node, "Div");
  }
  return TN_OK;
}

#endif
