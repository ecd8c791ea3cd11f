// Recognises attention, with the transposes that split and join its heads, in the forms that
// exporters write.
#include "compute/attention.h"
#include "library/primitive.h"
#include "region.h"

#include <tenon/sdk/axes.h>

enum { RANK = 4, FACTORS = 3, ONNX_FLOAT = 1 };
enum { Q = 1, K, V, MASK, ZERO, SCORES, WEIGHTS, MIXED, FACTOR, SCALED = FACTOR + FACTORS };

typedef struct attention_state {
  const dnn_region_kind *kind;
  dnn_attention attention;
  int32_t slots[MASK + 1];
  int32_t factor_slots[FACTORS];
  int divides[FACTORS];
} attention_state;

// The axis of its input that becomes `axis` of a Transpose node's output.
static uint32_t transposed_axis(const tn_node *node, uint32_t rank, uint32_t axis) {
  const tn_attr *perm = tn_attr_of(node, "perm");
  return perm && perm->count > 0 ? tn_axis(perm->ints[axis], rank) : rank - 1 - axis;
}

static int is_stack(const tn_graph_view *graph, int32_t value) {
  const tn_view *view = tn_value_view(graph, value);
  return dnn_is_floats(graph, value) && view->rank >= 2 && view->rank <= RANK;
}

static int is_scalar(const tn_graph_view *graph, int32_t value) {
  const tn_view *view = tn_value_view(graph, value);
  return view && view->count == 1;
}

// The value has the shape of one input, and if it is a quotient, the other is the divisor.
static int is_scaled(const tn_graph_view *graph, int32_t value) {
  const tn_node *node = tn_value_producer(graph, value);
  const int scalar = is_scalar(graph, node->inputs[1]);
  const tn_view *scaled = tn_value_view(graph, node->inputs[!scalar]);
  return (scalar || tn_node_is(node, "Mul")) && scaled && scaled->count > 1 &&
         tn_same_shape(scaled, tn_value_view(graph, value));
}

static int keeps_type(const tn_graph_view *graph, int32_t value) {
  return tn_attr_int(tn_value_producer(graph, value), "to") == ONNX_FLOAT;
}

static int is_by_rows(const tn_graph_view *graph, int32_t value) {
  const uint32_t rank = tn_value_view(graph, value)->rank;
  return is_stack(graph, value) &&
         tn_axis(tn_attr_int(tn_value_producer(graph, value), "axis"), rank) == rank - 1;
}

static int keeps_rows(const tn_graph_view *graph, int32_t value) {
  const uint32_t rank = tn_value_view(graph, value)->rank;
  return is_stack(graph, value) &&
         transposed_axis(tn_value_producer(graph, value), rank, rank - 1) == rank - 1;
}

static int is_zero(const tn_graph_view *graph, int32_t value) {
  const tn_view *view = tn_value_view(graph, value);
  return is_scalar(graph, value) && view->rank <= 2 && view->dtype == TN_FLOAT32 &&
         (view->flags & TN_VIEW_CONSTANT) && *(const float *)view->data == 0;
}

// Reshape(Transpose(Reshape(x))) that only swaps the last two of four axes.
static int swaps_by_reshaping(const tn_graph_view *graph, int32_t value) {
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
  return before && middle && before->rank == RANK && middle->rank == 3 && after->rank == RANK &&
         transposed_axis(transpose, 3, 1) == 2 && transposed_axis(transpose, 3, 2) == 1 &&
         middle->shape[1] == before->shape[2] && middle->shape[2] == before->shape[3] &&
         after->shape[0] == before->shape[0] && after->shape[2] == before->shape[3] &&
         after->shape[3] == before->shape[2];
}

// clang-format off
#define OPTIONAL(ops, check, input) \
  {.op = (ops), .flags = TN_MATCH_OPTIONAL, .accept = (check), TN_FROM(input)}
#define HEADS(index) OPTIONAL("Transpose", is_stack, TN_MATCH(NULL, .slot = (index), .accept = is_stack))
#define SCALE(index, input) \
  {.op = "Mul|Div", .flags = TN_MATCH_OPTIONAL | TN_MATCH_COMMUTES, .slot = SCALED + (index), \
   .accept = is_scaled, TN_FROM(input, TN_MATCH(NULL, .slot = FACTOR + (index), .accept = is_scalar))}

static const tn_pattern q_heads = HEADS(Q);
static const tn_pattern k_heads = HEADS(K);
static const tn_pattern v_heads = HEADS(V);
static const tn_pattern scaled_q = SCALE(0, &q_heads);
static const tn_pattern any_mask = {.slot = MASK, .accept = dnn_is_floats};
static const tn_pattern zero = {.slot = ZERO, .accept = is_zero};
static const tn_pattern is_nan = {.op = "IsNaN", TN_FROM(TN_ANY(WEIGHTS))};

// The two ways of transposing the keys.
static const tn_pattern plain_keys = OPTIONAL("Transpose", is_stack, &k_heads);
static const tn_pattern reshaped_keys = {.op = "Reshape", .accept = swaps_by_reshaping, TN_FROM(
    TN_MATCH("Transpose", TN_FROM(TN_MATCH("Reshape", TN_FROM(&k_heads)))))};

#define DEFINE_SOFTMAX(name, keys) \
  static const tn_pattern name##_k = SCALE(1, &(keys)); \
  static const tn_pattern name##_scores = \
      {.op = "MatMul", .slot = SCORES, .accept = is_stack, TN_FROM(&scaled_q, &name##_k)}; \
  static const tn_pattern name##_scaled = SCALE(2, &name##_scores); \
  static const tn_pattern name = {.op = "Softmax", .slot = WEIGHTS, .accept = is_by_rows, TN_FROM( \
      TN_MATCH("Add", .flags = TN_MATCH_OPTIONAL | TN_MATCH_COMMUTES, \
               TN_FROM(&name##_scaled, &any_mask)))}

DEFINE_SOFTMAX(plain, plain_keys);
DEFINE_SOFTMAX(reshaped, reshaped_keys);
// PyTorch's way of giving a wholly masked row no weights.
static const tn_pattern guarded_plain = {.op = "Where", TN_FROM(&is_nan, &zero, &plain)};
static const tn_pattern guarded_reshaped = {.op = "Where", TN_FROM(&is_nan, &zero, &reshaped)};

#define DEFINE_ATTENTION(weights) \
  static const tn_pattern weights##_cast = OPTIONAL("Cast", keeps_type, &(weights)); \
  static const tn_pattern weights##_recast = OPTIONAL("Cast", keeps_type, &weights##_cast); \
  static const tn_pattern weights##_attention = OPTIONAL("Transpose", keeps_rows, \
      TN_MATCH("MatMul", .slot = MIXED, .accept = is_stack, TN_FROM(&weights##_recast, &v_heads)))

DEFINE_ATTENTION(plain);
DEFINE_ATTENTION(reshaped);
DEFINE_ATTENTION(guarded_plain);
DEFINE_ATTENTION(guarded_reshaped);

static const tn_pattern *const patterns[] = {
    &reshaped_attention, &plain_attention, &guarded_reshaped_attention, &guarded_plain_attention};
// clang-format on

static int64_t size_from_end(const tn_view *view, uint32_t place) {
  return place <= view->rank ? view->shape[view->rank - place] : 1;
}

// A mask that stretched the scores' own rows or columns would make this something else.
static int mask_fits(const tn_graph_view *graph, const tn_match *match) {
  const tn_view *scores = tn_value_view(graph, match->values[SCORES]);
  const tn_view *weights = tn_value_view(graph, match->values[WEIGHTS]);
  return size_from_end(scores, 1) == size_from_end(weights, 1) &&
         size_from_end(scores, 2) == size_from_end(weights, 2);
}

int dnn_match_attention(const tn_graph_view *graph, uint32_t node, tn_match *out_match) {
  const int may_end = tn_node_is(graph->nodes[node], "MatMul|Transpose");
  if (!may_end) {
    return 0;
  }
  for (uint32_t i = 0; i < TN_COUNT(patterns); i++) {
    if (tn_match_node(graph, node, patterns[i], out_match)) {
      return mask_fits(graph, out_match);
    }
  }
  return 0;
}

// The stride of a view as one of rank 4; 0 if it repeats along that axis.
static int64_t broadcast_stride(const tn_view *view, uint32_t axis) {
  const uint32_t place = RANK - axis;
  return size_from_end(view, place) == 1 ? 0 : view->strides[view->rank - place];
}

// Follows an axis of `value` back to the region's input `source`, and gives its stride there.
static int64_t trace_stride(const tn_call *call, int32_t value, int32_t source, uint32_t axis) {
  const tn_graph_view *graph = call->region->graph;
  while (value != source) {
    const tn_node *node = tn_value_producer(graph, value);
    const uint32_t rank = tn_value_view(graph, value)->rank;
    value = node->inputs[0];
    if (tn_node_is(node, "Transpose") && axis + rank >= RANK) {
      axis = transposed_axis(node, rank, axis + rank - RANK) + RANK - rank;
    } else if (tn_node_is(node, "Reshape")) {
      value = tn_value_producer(graph, tn_value_producer(graph, value)->inputs[0])->inputs[0];
      axis ^= axis >= 2;
    } else if (tn_node_is(node, "Mul") && is_scalar(graph, value)) {
      value = node->inputs[1];
    }
  }
  return broadcast_stride(dnn_input_view(call, source), axis);
}

static dnn_attention describe(const tn_call *call, const tn_match *match) {
  const tn_graph_view *graph = call->region->graph;
  const int32_t *values = match->values;
  const tn_node *score = tn_value_producer(graph, values[SCORES]);
  const tn_node *mix = tn_value_producer(graph, values[MIXED]);
  const tn_node *last = tn_value_producer(graph, call->region->outputs[0]);
  const tn_view *mixed = tn_value_view(graph, values[MIXED]);
  const tn_view *mask = dnn_input_view(call, values[MASK]);
  dnn_attention result = {.batches = size_from_end(mixed, 4),
                          .heads = size_from_end(mixed, 3),
                          .queries = size_from_end(mixed, 2),
                          .keys = size_from_end(tn_value_view(graph, values[SCORES]), 1),
                          .depth = size_from_end(tn_value_view(graph, score->inputs[0]), 1),
                          .value_depth = size_from_end(mixed, 1),
                          .zero_for_nan = values[ZERO] >= 0};
  const uint32_t added = RANK - mixed->rank;
  for (uint32_t axis = 0; axis < RANK; axis++) {
    result.q_strides[axis] = trace_stride(call, score->inputs[0], values[Q], axis);
    result.k_strides[axis] = trace_stride(call, score->inputs[1], values[K], axis);
    result.v_strides[axis] = trace_stride(call, mix->inputs[1], values[V], axis);
    result.mask_strides[axis] = mask ? broadcast_stride(mask, axis) : 0;
    const uint32_t from = last == mix || axis < added
                              ? axis
                              : transposed_axis(last, mixed->rank, axis - added) + added;
    result.y_strides[from] = broadcast_stride(call->outputs[0], axis);
  }
  return result;
}

static tn_status prepare(tn_call *call) {
  const tn_region *region = call->region;
  tn_match match;
  uint32_t form = 0;
  while (form < TN_COUNT(patterns) &&
         !tn_match_region(region, region->nodes[region->node_count - 1], patterns[form], &match)) {
    form++;
  }
  if (form == TN_COUNT(patterns) || match.node_count != region->node_count) {
    return tn_decline(call, "the region is no longer attention");
  }
  attention_state state = {.kind = &dnn_attention_region, .attention = describe(call, &match)};
  for (int slot = Q; slot <= MASK; slot++) {
    state.slots[slot] = dnn_input_slot(call, match.values[slot]);
  }
  for (int i = 0; i < FACTORS; i++) {
    const tn_node *node = tn_value_producer(region->graph, match.values[SCALED + i]);
    state.factor_slots[i] = dnn_input_slot(call, match.values[FACTOR + i]);
    state.divides[i] = node && tn_node_is(node, "Div");
  }
  call->scratch_size = dnn_attention_scratch(call, &state.attention);
  call->implementation = dnn_own_name(call, "attention");
  return dnn_keep_state(call, &state, sizeof state, NULL);
}

static const float *optional_input(const tn_call *call, int32_t slot) {
  return slot < 0 ? NULL : tn_in(call, slot, float);
}

static tn_status run(const tn_call *call) {
  const attention_state *state = call->state;
  dnn_attention_data data = {.q = tn_in(call, state->slots[Q], float),
                             .k = tn_in(call, state->slots[K], float),
                             .v = tn_in(call, state->slots[V], float),
                             .mask = optional_input(call, state->slots[MASK]),
                             .y = tn_out(call, 0, float),
                             .scale = 1,
                             .scratch = call->scratch};
  for (int i = 0; i < FACTORS; i++) {
    const float *factor = optional_input(call, state->factor_slots[i]);
    if (factor) {
      data.scale = state->divides[i] ? data.scale / *factor : data.scale * *factor;
    }
  }
  dnn_attention_run(call, &state->attention, &data);
  return TN_OK;
}

const dnn_region_kind dnn_attention_region = {prepare, run, tn_free_state};
