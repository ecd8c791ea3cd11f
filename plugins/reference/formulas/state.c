// Layers that carry a state of fixed size from call to call: CausalConvWithState and
// LinearAttention.
#include "formulas.h"

enum { FILTERS = 1, BIAS, HISTORY };

static tn_status infer_convolution(const tn_call *call) {
  const tn_view *x = call->inputs[0];
  int64_t dilation = 0;
  int64_t history = 0;
  TN_TRY(CHECK_SHAPE(0, "input", -1, -1, -1));
  TN_TRY(CHECK_SHAPE(FILTERS, "weight", x->shape[1], 1, -1));
  TN_TRY(CHECK_SHAPE(BIAS, "bias", x->shape[1]));
  TN_TRY(ref_count_attr(call, "dilation", 1, &dilation));
  TN_TRY(PRODUCT_OF(&history, call->inputs[FILTERS]->shape[2] - 1, dilation));
  if (history < 0) {
    return tn_invalid(call, "'weight' has no taps");
  }
  TN_TRY(CHECK_SHAPE(HISTORY, "past_state", x->shape[0], x->shape[1], history));
  TN_TRY(SET_OUTPUT(1, x->dtype, x->shape[0], x->shape[1], history));
  return tn_set_output_like(call, 0, x);
}

static int32_t causal_convolution(const tn_call *call) {
  const int64_t *sizes = call->inputs[0]->shape;
  const int64_t history = call->outputs[1]->shape[2];
  const int32_t x = pieces_wide(call, 0);
  const int32_t all = tn_input(call, HISTORY) ? CONCAT(2, pieces_wide(call, HISTORY), x)
                                              : pieces_pad(call, x, 2, history, 0, NUMBER(x, 0));
  pieces_give(call, 1, pieces_slice(call, all, 2, sizes[2], history));
  if (sizes[2] == 0) {
    return x;
  }
  const int32_t y = WITH(
      "Conv",
      (TN_INT_ATTR("group", sizes[1]), TN_INTS_ATTR("dilations", tn_attr_int(call, "dilation"))),
      all, pieces_wide(call, FILTERS), pieces_wide(call, BIAS));
  return tn_attr_is(call, "activation", "none") ? y : OP("Mul", y, OP("Sigmoid", y));
}

enum { QUERY, KEY, VALUE, STATE, DECAY, RATE };

typedef struct recurrence {
  int64_t batch, steps;
  int64_t query_heads, key_heads, heads; // the last are the state's
  int64_t key_size, value_size;
} recurrence;

static tn_status read_heads(const tn_call *call, recurrence *r) {
  TN_TRY(ref_count_attr(call, "q_num_heads", 1, &r->query_heads));
  TN_TRY(ref_count_attr(call, "kv_num_heads", 1, &r->key_heads));
  TN_TRY(ref_count_attr(call, "v_num_heads", 0, &r->heads));
  const bool is_stated = r->heads != 0;
  r->heads = is_stated ? r->heads : r->key_heads;
  if (r->query_heads % r->key_heads != 0 || r->heads % r->key_heads != 0 ||
      (is_stated && r->query_heads != r->key_heads)) {
    return tn_invalid(call,
                      "either the query's heads or the value's may be a multiple of the key's");
  }
  TN_TRY(formula_head_size(call, "query", call->inputs[QUERY]->shape[2], r->query_heads,
                           &r->key_size));
  TN_TRY(formula_head_size(call, "value", call->inputs[VALUE]->shape[2], r->heads, &r->value_size));
  if (r->key_size == 0 || r->value_size == 0 || r->key_size > INT32_MAX ||
      r->value_size > INT32_MAX) {
    return tn_invalid(call, "a head is empty, or too large");
  }
  return TN_OK;
}

// An input that the rule needs has a value for each head, or has that other width.
static tn_status check_gate(const tn_call *call, const recurrence *r, uint32_t input,
                            const char *name, const char *rule, int64_t other_width) {
  if (!tn_input(call, input) != !strstr(tn_attr_string(call, "update_rule"), rule)) {
    return tn_invalid(
        call, "'%s' goes with the rules that have \"%s\" in their name, and no others", name, rule);
  }
  TN_TRY(CHECK_SHAPE(input, name, r->batch, r->steps, -1));
  const bool is_other = tn_input(call, input) && call->inputs[input]->shape[2] == other_width;
  return is_other ? TN_OK : CHECK_SHAPE(input, name, -1, -1, r->heads);
}

static tn_status read_recurrence(const tn_call *call, recurrence *r) {
  *r = (recurrence){0};
  TN_TRY(CHECK_SHAPE(QUERY, "query", -1, -1, -1));
  r->batch = call->inputs[QUERY]->shape[0];
  r->steps = call->inputs[QUERY]->shape[1];
  TN_TRY(CHECK_SHAPE(VALUE, "value", r->batch, r->steps, -1));
  TN_TRY(read_heads(call, r));
  TN_TRY(CHECK_SHAPE(KEY, "key", r->batch, r->steps, r->key_heads * r->key_size));
  TN_TRY(CHECK_SHAPE(STATE, "past_state", r->batch, r->heads, r->key_size, r->value_size));
  TN_TRY(check_gate(call, r, DECAY, "decay", "gated", r->heads * r->key_size));
  return check_gate(call, r, RATE, "beta", "delta", 1);
}

static tn_status infer_attention(const tn_call *call) {
  const tn_dtype of_state = call->inputs[tn_input(call, STATE) ? STATE : QUERY]->dtype;
  recurrence r;
  TN_TRY(read_recurrence(call, &r));
  TN_TRY(SET_OUTPUT(1, of_state, r.batch, r.heads, r.key_size, r.value_size));
  TN_TRY(SET_OUTPUT(2, of_state, r.batch, r.steps, r.heads, r.key_size, r.value_size));
  return SET_OUTPUT(0, call->inputs[QUERY]->dtype, r.batch, r.steps,
                    tn_max(r.query_heads, r.heads) * r.value_size);
}

// As [batch, steps, the state's heads, rows, size], from that many heads of its own.
static int32_t by_head(const tn_call *call, const recurrence *r, uint32_t input, int64_t heads) {
  if (!tn_input(call, input)) {
    return TN_BUILD_ABSENT;
  }
  const int64_t size = call->inputs[input]->shape[2] / heads;
  const int64_t repeats = tn_max(1, r->heads / heads);
  const int32_t x =
      OP("Expand", RESHAPE(pieces_wide(call, input), r->batch, r->steps, heads, 1, size),
         INTS(repeats, 1));
  return RESHAPE(x, r->batch, r->steps, r->heads, heads * repeats / r->heads, size);
}

// The state is [batch, 1, heads, key size, value size]. `parts` are one step's, by input.
static int32_t next_state(const tn_call *call, int32_t state, const int32_t *parts) {
  if (tn_input(call, DECAY)) {
    state = OP("Mul", state, pieces_flip_matrices(call, OP("Exp", parts[DECAY])));
  }
  int32_t written = parts[VALUE];
  if (tn_input(call, RATE)) {
    written = OP("Mul", parts[RATE], OP("Sub", written, OP("MatMul", parts[KEY], state)));
  }
  return OP("Add", state, OP("Mul", pieces_flip_matrices(call, parts[KEY]), written));
}

static int32_t linear_attention(const tn_call *call) {
  recurrence r;
  if (read_recurrence(call, &r) != TN_OK) {
    return PIECES_DECLINED;
  }
  if (r.steps > MOST_STEPS) {
    return pieces_decline(call, TOO_MANY_STEPS);
  }
  const int64_t rates = tn_input(call, RATE) ? call->inputs[RATE]->shape[2] : 1;
  const int32_t inputs[] = {
      by_head(call, &r, QUERY, r.query_heads), by_head(call, &r, KEY, r.key_heads),
      by_head(call, &r, VALUE, r.heads),       TN_BUILD_ABSENT,
      by_head(call, &r, DECAY, r.heads),       by_head(call, &r, RATE, rates)};
  const tn_shape shape = {5, {r.batch, 1, r.heads, r.key_size, r.value_size}};
  int32_t state = tn_input(call, STATE)
                      ? pieces_reshape(call, pieces_wide(call, STATE), shape.sizes, 5)
                      : pieces_zeros(call, TN_FLOAT32, &shape);
  pieces_row states = {.axis = 1, .count = 1, .values = {pieces_slice(call, state, 1, 0, 0)}};
  pieces_row outputs = {.axis = 1};
  for (int64_t step = 0; step < r.steps; step++) {
    int32_t parts[TN_COUNT(inputs)];
    for (uint32_t i = 0; i < TN_COUNT(inputs); i++) {
      parts[i] = inputs[i] == TN_BUILD_ABSENT ? TN_BUILD_ABSENT
                                              : pieces_slice(call, inputs[i], 1, step, 1);
    }
    state = next_state(call, state, parts);
    pieces_append(call, &states, state);
    pieces_append(call, &outputs, OP("MatMul", parts[QUERY], state));
  }
  pieces_give(call, 1, state);
  pieces_give(call, 2, pieces_join(call, &states));
  const double scale = tn_attr_float(call, "scale");
  if (r.steps == 0) {
    return QUERY;
  }
  return pieces_scale(call, pieces_join(call, &outputs),
                      scale != 0 ? scale : 1 / sqrt((double)r.key_size));
}

// clang-format off

static const tn_op_def ops[] = {
    TN_OP(.name = "CausalConvWithState", .infer = infer_convolution,
          FORMULA(causal_convolution, COMPUTES),
          .doc = "A depthwise convolution of [batch, channels, length] that sees only the past. The "
                 "state is the last inputs, or else zeros.",
          TN_INPUTS(SHORT("input", 0, "[2, C, L]"), SHORT("weight", 0, "[C, 1, 4]"),
                    SHORT("bias", TN_PORT_OPTIONAL, "[C]"),
                    SHORT("past_state", TN_PORT_OPTIONAL, "[2, C, 3]")),
          TN_OUTPUTS(OUT("output"), OUT("present_state")),
          TN_ATTRS(INT("dilation", 1), CHOICE("activation", "none", "none|silu|swish"))),
    TN_OP(.name = "LinearAttention", .infer = infer_attention, FORMULA(linear_attention, COMPUTES),
          .doc = "For each token, a head's state decays by exp(`decay`), gains the outer product of "
                 "key and value, and is read by the query. With a delta rule, the value is first "
                 "lessened by what the key recalls, and scaled by `beta`.",
          TN_INPUTS(SHORT("query", 0, "[2, 5, 2*K]"), SHORT("key", 0, "[2, 5, 2*K] -0.1 to 0.1"),
                    SHORT("value", 0, "[2, 5, 2*V]"),
                    HINTED("past_state", ref_short_floats, 0, TN_PORT_OPTIONAL, "[2, 2, K, V]"),
                    SHORT("decay", TN_PORT_OPTIONAL, "[2, 5, 2] -1 to 0"),
                    SHORT("beta", TN_PORT_OPTIONAL, "[2, 5, 2] 0 to 1")),
          TN_OUTPUTS(OUT("output"), OUT("present_state"), MAYBE_OUT("states")),
          TN_ATTRS(HINTED_REQUIRED("q_num_heads", TN_ATTR_INT, "2"),
                   HINTED_REQUIRED("kv_num_heads", TN_ATTR_INT, "2"),
                   HINTED_INT("v_num_heads", 0, "2"),
                   CHOICE("update_rule", "gated_delta", "linear|gated|delta|gated_delta"),
                   FLOAT("scale", 0), INT("chunk_size", 64))),
};
// clang-format on

const tn_manifest ref_state = TN_PART(TN_OPS(ops));
