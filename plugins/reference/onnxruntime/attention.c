// MultiHeadAttention, and the ops that project its inputs first: Attention and QAttention.
#include "contrib.h"

// What the three have in common. The first two are inputs' slots.
typedef struct attending {
  uint32_t mask, bias;
  int64_t batch, heads, queries, keys; // the keys with the past ones
  int64_t key_size, value_size;
} attending;

enum { NO_SLOT = 99 };

static tn_status check_mask(const tn_call *call, const attending *a) {
  const tn_view *mask = tn_input(call, a->mask);
  const tn_shape scores = {4, {a->batch, a->heads, a->queries, a->keys}};
  TN_TRY(ref_check_broadcast(call, a->bias, "attention_bias", &scores));
  if (!mask) {
    return TN_OK;
  }
  if (mask->rank == 1) {
    const bool fits =
        mask->count == a->batch || mask->count == 2 * a->batch || mask->count == 3 * a->batch + 2;
    return fits ? TN_OK : tn_invalid(call, "the mask has no length for each item");
  }
  TN_TRY(ref_refuse_if(call, mask->rank == 4, "a mask of rank 4"));
  if (mask->rank == 3) {
    return CHECK_SHAPE(a->mask, "mask", a->batch, a->queries, a->keys);
  }
  TN_TRY(CHECK_SHAPE(a->mask, "mask", -1, -1));
  return ref_check_broadcast(call, a->mask, "mask", &(tn_shape){2, {a->batch, a->keys}});
}

// A list has each item's end, and then perhaps its start. Anything else is 0 where a key is left
// out.
static int32_t counting_keys(const tn_call *call, const attending *a) {
  const tn_view *view = call->inputs[a->mask];
  const int32_t mask = (int32_t)a->mask;
  if (view->rank > 1) {
    return OP("Less", NUMBER(mask, 0),
              RESHAPE(mask, view->shape[0], 1, view->rank == 3 ? a->queries : 1,
                      view->shape[view->rank - 1]));
  }
  const int32_t keys = CAST(pieces_iota(call, a->keys), TN_INT32);
  const int32_t limits = RESHAPE(mask, view->count, 1, 1, 1);
  const int32_t counts = OP("Less", keys, pieces_slice(call, limits, 0, 0, a->batch));
  if (view->count != 2 * a->batch) {
    return counts;
  }
  return OP("And", counts,
            OP("LessOrEqual", pieces_slice(call, limits, 0, a->batch, a->batch), keys));
}

// The standard op takes a mask that is too short to leave keys out, and not to broadcast.
static int32_t bias_of(const tn_call *call, const attending *a) {
  int32_t bias = pieces_wide(call, a->bias);
  if (tn_input(call, a->mask)) {
    const int32_t filter =
        tn_build_scalar(call, TN_FLOAT32, tn_attr_float(call, "mask_filter_value"));
    bias = pieces_add(call, bias, OP("Where", counting_keys(call, a), NUMBER(filter, 0), filter));
  }
  return bias == TN_BUILD_ABSENT ? bias : OP("Expand", bias, INTS(a->keys));
}

// From the standard op's first six inputs, with rank 4 and without the mask, to its outputs.
static void attend(const tn_call *call, const attending *a, int32_t inputs[6], int32_t *outputs,
                   uint32_t count) {
  enum { MASK = 3, MASKED_SCORES = 2 };
  const double scale = tn_attr_float(call, "scale");
  const tn_attr attrs[] = {
      TN_INT_ATTR("is_causal", tn_attr_int(call, "unidirectional") && a->queries > 1),
      TN_INT_ATTR("qk_matmul_output_mode", MASKED_SCORES), TN_FLOAT_ATTR("scale", scale)};
  inputs[MASK] = bias_of(call, a);
  tn_builder(call)->add_node(call, "Attention", inputs, 6, attrs, scale != 0 ? 3 : 2, outputs,
                             count);
  outputs[0] = formula_merge_heads(call, outputs[0]);
}

enum { QUERY, KEY, VALUE, BIAS, KEY_MASK, SCORE_BIAS, PAST_KEY, PAST_VALUE, PAST_LENGTH, BEAMS };

// A key or a value: [batch, length, heads * size], or [batch, heads, length, size].
static tn_status read_source(const tn_call *call, const attending *a, uint32_t input,
                             const char *name, headed *out) {
  const tn_view *x = tn_input(call, input);
  *out = (headed){0};
  if (!x) {
    return tn_invalid(call, "it needs '%s'", name);
  }
  if (x->rank == 4) {
    *out = (headed){x->shape[0], x->shape[1], x->shape[2], x->shape[3]};
    return CHECK_SHAPE(input, name, a->batch, a->heads, -1, -1);
  }
  TN_TRY(CHECK_SHAPE(input, name, a->batch, -1, -1));
  out->length = x->shape[1];
  return formula_head_size(call, name, x->shape[2], a->heads, &out->size);
}

static tn_status read_multi_head(const tn_call *call, attending *a) {
  const int64_t *sizes = call->inputs[QUERY]->shape;
  headed key;
  headed value;
  *a = (attending){.mask = KEY_MASK, .bias = SCORE_BIAS};
  TN_TRY(ref_refuse_if(call, !tn_input(call, KEY) || !tn_input(call, VALUE),
                       "packing the query, the key and the value"));
  TN_TRY(ref_refuse_if(call, tn_input(call, PAST_LENGTH) || tn_input(call, BEAMS),
                       "a shared buffer for the past"));
  TN_TRY(CHECK_SHAPE(QUERY, "query", -1, -1, -1));
  a->batch = sizes[0];
  a->queries = sizes[1];
  TN_TRY(ref_count_attr(call, "num_heads", 1, &a->heads));
  TN_TRY(formula_head_size(call, "query", sizes[2], a->heads, &a->key_size));
  TN_TRY(read_source(call, a, KEY, "key", &key));
  TN_TRY(read_source(call, a, VALUE, "value", &value));
  if (key.size != a->key_size || key.length != value.length ||
      !tn_input(call, PAST_KEY) != !tn_input(call, PAST_VALUE)) {
    return tn_invalid(call,
                      "the key must have the query's head size, and the value's length and past");
  }
  a->value_size = value.size;
  TN_TRY(CHECK_SHAPE(PAST_KEY, "past_key", a->batch, a->heads, -1, a->key_size));
  const int64_t past = tn_input(call, PAST_KEY) ? call->inputs[PAST_KEY]->shape[2] : 0;
  TN_TRY(CHECK_SHAPE(PAST_VALUE, "past_value", a->batch, a->heads, past, a->value_size));
  if (__builtin_add_overflow(past, key.length, &a->keys) || a->key_size > INT32_MAX / 2 ||
      a->value_size > INT32_MAX / 2) {
    return tn_invalid(call, "a size overflows");
  }
  TN_TRY(CHECK_SHAPE(BIAS, "bias", a->heads * (2 * a->key_size + a->value_size)));
  return check_mask(call, a);
}

static tn_status infer_multi_head(const tn_call *call) {
  const tn_dtype dtype = call->inputs[QUERY]->dtype;
  attending a;
  TN_TRY(read_multi_head(call, &a));
  TN_TRY(SET_OUTPUT(1, dtype, a.batch, a.heads, a.keys, a.key_size));
  TN_TRY(SET_OUTPUT(2, dtype, a.batch, a.heads, a.keys, a.value_size));
  TN_TRY(SET_OUTPUT(3, dtype, a.batch, a.heads, a.queries, a.keys));
  return SET_OUTPUT(0, dtype, a.batch, a.queries, a.heads * a.value_size);
}

// An input that is split into heads already has had its bias.
static int32_t with_bias(const tn_call *call, const attending *a, uint32_t input) {
  const tn_view *view = call->inputs[input];
  int32_t x = pieces_wide(call, input);
  if (tn_input(call, BIAS) && view->rank == 3) {
    x = OP("Add", x,
           pieces_slice(call, pieces_wide(call, BIAS), 0, input * a->heads * a->key_size,
                        view->shape[2]));
  }
  return formula_split_heads(call, x, a->heads);
}

static int32_t multi_head(const tn_call *call) {
  attending a;
  if (read_multi_head(call, &a) != TN_OK) {
    return PIECES_DECLINED;
  }
  int32_t inputs[] = {with_bias(call, &a, QUERY),  with_bias(call, &a, KEY),
                      with_bias(call, &a, VALUE),  TN_BUILD_ABSENT,
                      pieces_wide(call, PAST_KEY), pieces_wide(call, PAST_VALUE)};
  int32_t outputs[4] = {0};
  attend(call, &a, inputs, outputs, call->output_count);
  for (uint32_t i = 1; i < call->output_count; i++) {
    pieces_give(call, i, outputs[i]);
  }
  return outputs[0];
}

enum { INPUT, WEIGHTS, WEIGHTS_BIAS };
enum { FLOAT_MASK = 3, FLOAT_PAST, FLOAT_SCORE_BIAS };
enum { INPUT_SCALE = 3, WEIGHT_SCALE, QUANTIZED_MASK, INPUT_ZERO, WEIGHT_ZERO, QUANTIZED_PAST };

static bool is_quantized(const tn_call *call) {
  return !is_real(call->inputs[INPUT]);
}

static uint32_t past_slot(const tn_call *call) {
  return is_quantized(call) ? QUANTIZED_PAST : FLOAT_PAST;
}

static tn_status read_widths(const tn_call *call, attending *a) {
  const tn_attr *given = tn_attr_or_zero(tn_attr_of(call, "qkv_hidden_sizes"));
  const int64_t width = call->inputs[WEIGHTS]->shape[1];
  const int64_t key_width = given->count == 3 ? tn_clamp(given->ints[0], 0, width / 2) : width / 3;
  const int64_t value_width = width - 2 * key_width;
  const int64_t widths[] = {key_width, key_width, value_width};
  if (given->count == 0 ? value_width != key_width
                        : given->count != 3 || memcmp(given->ints, widths, sizeof widths) != 0) {
    return tn_invalid(
        call, "the weights do not divide into those of a query, a key as wide, and a value");
  }
  TN_TRY(ref_count_attr(call, "num_heads", 1, &a->heads));
  TN_TRY(formula_head_size(call, "the query", key_width, a->heads, &a->key_size));
  return formula_head_size(call, "the value", value_width, a->heads, &a->value_size);
}

static tn_status read_projecting(const tn_call *call, attending *a) {
  const int64_t *sizes = call->inputs[INPUT]->shape;
  const tn_view *past = tn_input(call, past_slot(call));
  *a = is_quantized(call) ? (attending){.mask = QUANTIZED_MASK, .bias = NO_SLOT}
                          : (attending){.mask = FLOAT_MASK, .bias = FLOAT_SCORE_BIAS};
  TN_TRY(ref_refuse_if(call, tn_attr_int(call, "do_rotary"), "'do_rotary'"));
  TN_TRY(ref_refuse_if(call, tn_attr_int(call, "past_present_share_buffer"),
                       "a shared buffer for the past"));
  TN_TRY(CHECK_SHAPE(INPUT, "input", -1, -1, -1));
  TN_TRY(CHECK_SHAPE(WEIGHTS, "weights", sizes[2], -1));
  TN_TRY(CHECK_SHAPE(WEIGHTS_BIAS, "bias", call->inputs[WEIGHTS]->shape[1]));
  TN_TRY(read_widths(call, a));
  a->batch = sizes[0];
  a->queries = sizes[1];
  TN_TRY(CHECK_SHAPE(past_slot(call), "past", 2, a->batch, a->heads, -1, a->key_size));
  if (((past || call->output_count > 1) && a->key_size != a->value_size) ||
      __builtin_add_overflow(a->queries, past ? past->shape[3] : 0, &a->keys)) {
    return tn_invalid(call, "the past is too long, or keys and values of two sizes would share it");
  }
  return check_mask(call, a);
}

static tn_status infer_projecting(const tn_call *call) {
  const tn_dtype dtype = call->inputs[is_quantized(call) ? WEIGHTS_BIAS : INPUT]->dtype;
  attending a;
  TN_TRY(read_projecting(call, &a));
  if (is_quantized(call)) {
    TN_TRY(ref_check_scalar(call, INPUT_SCALE, "input_scale"));
    TN_TRY(ref_check_scalar(call, INPUT_ZERO, "input_zero_point"));
    TN_TRY(formula_check_side(call, WEIGHT_SCALE, "weight_scale", call->inputs[WEIGHTS], false));
    TN_TRY(
        formula_check_side(call, WEIGHT_ZERO, "weight_zero_point", call->inputs[WEIGHTS], false));
  }
  TN_TRY(SET_OUTPUT(1, dtype, 2, a.batch, a.heads, a.keys, a.key_size));
  return SET_OUTPUT(0, dtype, a.batch, a.queries, a.heads * a.value_size);
}

static int32_t projection(const tn_call *call) {
  if (!is_quantized(call)) {
    return pieces_add(call, OP("MatMul", pieces_wide(call, INPUT), pieces_wide(call, WEIGHTS)),
                      pieces_wide(call, WEIGHTS_BIAS));
  }
  const int32_t sums = OP("MatMulInteger", INPUT, WEIGHTS, pieces_given(call, INPUT_ZERO),
                          pieces_given(call, WEIGHT_ZERO));
  return contrib_rescale(call, sums, formula_side_parameter(call, INPUT_SCALE, true), WEIGHT_SCALE,
                         WEIGHTS_BIAS);
}

static int32_t projecting(const tn_call *call) {
  attending a;
  if (read_projecting(call, &a) != TN_OK) {
    return PIECES_DECLINED;
  }
  const int32_t all = projection(call);
  const int32_t past = pieces_wide(call, past_slot(call));
  int32_t inputs[6];
  for (int64_t i = 0; i < 3; i++) {
    const int64_t width = a.heads * (i == VALUE ? a.value_size : a.key_size);
    inputs[i] = formula_split_heads(
        call, pieces_slice(call, all, 2, i * a.heads * a.key_size, width), a.heads);
  }
  for (int64_t i = 0; i < 2; i++) {
    inputs[4 + i] =
        past == TN_BUILD_ABSENT ? past : OP("Squeeze", pieces_slice(call, past, 0, i, 1), INTS(0));
  }
  int32_t outputs[3] = {0};
  attend(call, &a, inputs, outputs, tn_output(call, 1) ? 3 : 1);
  if (tn_output(call, 1)) {
    pieces_give(call, 1, CONCAT(0, outputs[1], outputs[2]));
  }
  return outputs[0];
}

// clang-format off
#define INTEGERS(port, text) HINTED(port, ref_int32, 0, TN_PORT_OPTIONAL, text)
#define SHARED_ATTRS \
  HINTED_REQUIRED("num_heads", TN_ATTR_INT, "2"), INT("unidirectional", 0), \
  NO_DEFAULT("scale", TN_ATTR_FLOAT), FLOAT("mask_filter_value", -10000)
#define PROJECTING(op) \
  MICROSOFT(op), .infer = infer_projecting, FORMULA(projecting, COMPUTES), \
  TN_OUTPUTS(OUT("output"), MAYBE_OUT("present"))
#define PROJECTING_ATTRS \
  SHARED_ATTRS, HINTED_INT("do_rotary", 0, "0"), HINTED_INT("past_present_share_buffer", 0, "0")

static const tn_op_def ops[] = {
    TN_OP(MICROSOFT("MultiHeadAttention"), .infer = infer_multi_head, FORMULA(multi_head, COMPUTES),
          .doc = "Attention, after `bias` is added to the three inputs. The mask has each item's "
                 "length, or is 0 for the keys that get `mask_filter_value`. Packed inputs and a "
                 "shared buffer for the past are refused.",
          TN_INPUTS(SHORT("query", 0, "[2, S, 16]"), SHORT("key", TN_PORT_OPTIONAL, "[2, T, 16]"),
                    SHORT("value", TN_PORT_OPTIONAL, "[2, T, 24]"),
                    SHORT("bias", TN_PORT_OPTIONAL, "[56]"),
                    INTEGERS("key_padding_mask", "[2] 1 to T"),
                    SHORT("attention_bias", TN_PORT_OPTIONAL, "[2, 1, S, T]"),
                    SHORT("past_key", TN_PORT_OPTIONAL, "[2, 2, 3, 8]"),
                    SHORT("past_value", TN_PORT_OPTIONAL, "[2, 2, 3, 12]"),
                    INTEGERS("past_sequence_length", "[1]"), INTEGERS("cache_indirection", "[1]")),
          TN_OUTPUTS(OUT("output"), MAYBE_OUT("present_key"), MAYBE_OUT("present_value"),
                     MAYBE_OUT("qk")),
          TN_ATTRS(SHARED_ATTRS)),
    TN_OP(PROJECTING("Attention"),
          .doc = "MultiHeadAttention of one projection of the input. The past has the keys, and "
                 "then the values. `do_rotary` and a shared buffer for the past are refused.",
          TN_INPUTS(SHORT("input", 0, "[2, S, K]"), SHORT("weights", 0, "[K, 48] -0.1 to 0.1"),
                    SHORT("bias", TN_PORT_OPTIONAL, "[48]"), INTEGERS("mask_index", "[2] 1 to S"),
                    SHORT("past", TN_PORT_OPTIONAL, "[2, 2, 2, 3, 8]"),
                    SHORT("attention_bias", TN_PORT_OPTIONAL, "[2, 1, S, S]"),
                    INTEGERS("past_sequence_length", "[1]")),
          TN_ATTRS(PROJECTING_ATTRS, NO_DEFAULT("qkv_hidden_sizes", TN_ATTR_INTS),
                   NO_DEFAULT("rotary_embedding_dim", TN_ATTR_INT))),
    TN_OP(PROJECTING("QAttention"),
          .doc = "com.microsoft.Attention, with MatMulIntegerToFloat for the projection.",
          TN_INPUTS(HINTED("input", ref_bytes, 'A', 0, "[2, S, K]"),
                    HINTED("weight", ref_bytes, 'B', 0, "[K, 48]"), SHORT("bias", 0, "[48]"),
                    SHORT("input_scale", 0, "[] 0.01 to 0.1"),
                    SHORT("weight_scale", 0, "[48] 0.01 to 0.1"),
                    INTEGERS("mask_index", "[2] 1 to S"),
                    HINTED("input_zero_point", ref_bytes, 'A', TN_PORT_OPTIONAL, "[]"),
                    HINTED("weight_zero_point", ref_bytes, 'B', TN_PORT_OPTIONAL, "[48]"),
                    SHORT("past", TN_PORT_OPTIONAL, "[2, 2, 2, 3, 8]")),
          TN_ATTRS(PROJECTING_ATTRS)),
};
// clang-format on

const tn_manifest contrib_attention = TN_PART(TN_OPS(ops));
