// What the model builder makes a decoder's attention of: GroupQueryAttention and RotaryEmbedding.
#include "contrib.h"

enum {
  QUERY,
  KEY,
  VALUE,
  PAST_KEY,
  PAST_VALUE,
  LAST_POSITIONS,
  TOTAL,
  COSINES,
  SINES,
  POSITIONS,
  SCORE_BIAS,
  HEAD_SINK,
  KEY_SCALE,
  VALUE_SCALE,
  QUERY_NORM,
  KEY_NORM,
  QUERY_LENGTHS
};

typedef struct decoding {
  int64_t batch, length;
  int64_t heads, key_heads, size;
  int64_t capacity; // of the present
} decoding;

static tn_status check_supported(const tn_call *call) {
  TN_TRY(ref_refuse_if(call, tn_input(call, HEAD_SINK) || tn_attr_int(call, "smooth_softmax") == 1,
                       "a smooth softmax"));
  TN_TRY(ref_refuse_if(call, tn_input(call, KEY_SCALE) || tn_input(call, VALUE_SCALE),
                       "a quantised cache"));
  TN_TRY(ref_refuse_if(call, tn_attr_int(call, "sliding_window_cache"), "'sliding_window_cache'"));
  TN_TRY(
      ref_refuse_if(call, tn_attr_int(call, "qk_output") || call->output_count > 3, "'output_qk'"));
  return ref_refuse_if(call, tn_input(call, QUERY_LENGTHS), "'query_seqlens'");
}

static tn_status read_heads(const tn_call *call, decoding *d) {
  const int64_t *sizes = call->inputs[QUERY]->shape;
  TN_TRY(CHECK_SHAPE(QUERY, "query", -1, -1, -1));
  d->batch = sizes[0];
  d->length = sizes[1];
  TN_TRY(ref_count_attr(call, "num_heads", 1, &d->heads));
  TN_TRY(ref_count_attr(call, "kv_num_heads", 1, &d->key_heads));
  if (d->heads % d->key_heads != 0 || !tn_input(call, KEY) != !tn_input(call, VALUE)) {
    return tn_invalid(call, "'kv_num_heads' must divide 'num_heads', and a key needs a value");
  }
  const int64_t in_query = tn_input(call, KEY) ? d->heads : d->heads + 2 * d->key_heads;
  TN_TRY(formula_head_size(call, "query", sizes[2], in_query, &d->size));
  TN_TRY(CHECK_SHAPE(KEY, "key", d->batch, d->length, d->key_heads * d->size));
  TN_TRY(CHECK_SHAPE(VALUE, "value", d->batch, d->length, d->key_heads * d->size));
  TN_TRY(CHECK_SHAPE(QUERY_NORM, "q_norm_weight", d->size));
  return CHECK_SHAPE(KEY_NORM, "k_norm_weight", d->size);
}

// A model may leave even the size of a head open, so an empty past can have any shape.
static bool has_past(const tn_call *call) {
  return tn_input(call, PAST_KEY) &&
         (call->inputs[PAST_KEY]->count > 0 || call->inputs[PAST_VALUE]->count > 0);
}

static tn_status read_cache(const tn_call *call, decoding *d) {
  if (!tn_input(call, PAST_KEY) != !tn_input(call, PAST_VALUE)) {
    return tn_invalid(call, "'past_key' and 'past_value' come together");
  }
  int64_t past = 0;
  if (has_past(call)) {
    TN_TRY(CHECK_SHAPE(PAST_KEY, "past_key", d->batch, d->key_heads, -1, d->size));
    past = call->inputs[PAST_KEY]->shape[2];
    TN_TRY(CHECK_SHAPE(PAST_VALUE, "past_value", d->batch, d->key_heads, past, d->size));
  }
  TN_TRY(ref_check_scalar(call, TOTAL, "total_sequence_length"));
  const int64_t total = tn_index_at(call->inputs[TOTAL], 0);
  if (total < d->length || call->inputs[LAST_POSITIONS]->count != d->batch) {
    return tn_invalid(call,
                      "'total_sequence_length' must cover the query, and 'seqlens_k' the batch");
  }
  d->capacity = tn_max(past, total);
  return ref_check_broadcast(call, SCORE_BIAS, "attention_bias",
                             &(tn_shape){4, {d->batch, d->heads, d->length, total}});
}

static tn_status check_tables(const tn_call *call, const decoding *d) {
  if (!tn_attr_int(call, "do_rotary")) {
    return TN_OK;
  }
  if (!tn_input(call, COSINES) || !tn_input(call, SINES)) {
    return tn_invalid(call, "'do_rotary' needs 'cos_cache' and 'sin_cache'");
  }
  TN_TRY(CHECK_SHAPE(COSINES, "cos_cache", -1, -1));
  const int64_t *sizes = call->inputs[COSINES]->shape;
  if (sizes[1] < 1 || sizes[1] > d->size / 2) {
    return tn_invalid(call, "'cos_cache' must have from 1 column to one for each pair of a head");
  }
  TN_TRY(CHECK_SHAPE(SINES, "sin_cache", sizes[0], sizes[1]));
  return CHECK_SHAPE(POSITIONS, "position_ids", d->batch, d->length);
}

static tn_status read_decoding(const tn_call *call, decoding *d) {
  *d = (decoding){0};
  TN_TRY(check_supported(call));
  TN_TRY(read_heads(call, d));
  TN_TRY(read_cache(call, d));
  return check_tables(call, d);
}

static tn_status infer_decoding(const tn_call *call) {
  const tn_dtype dtype = call->inputs[QUERY]->dtype;
  decoding d;
  TN_TRY(read_decoding(call, &d));
  TN_TRY(SET_OUTPUT(1, dtype, d.batch, d.key_heads, d.capacity, d.size));
  TN_TRY(SET_OUTPUT(2, dtype, d.batch, d.key_heads, d.capacity, d.size));
  return SET_OUTPUT(0, dtype, d.batch, d.length, d.heads * d.size);
}

// The query, the key or the value, split into heads.
static int32_t part_of(const tn_call *call, const decoding *d, int32_t which) {
  const int64_t heads = which == QUERY ? d->heads : d->key_heads;
  if (tn_input(call, KEY)) {
    return formula_split_heads(call, which, heads);
  }
  const int64_t first = which == QUERY ? 0 : d->heads + (which - KEY) * d->key_heads;
  return pieces_slice(call, formula_split_heads(call, QUERY, d->heads + 2 * d->key_heads), 1, first,
                      heads);
}

// The query or the key, normalised and rotated as the call asks.
static int32_t prepared(const tn_call *call, const decoding *d, int32_t which, int32_t positions) {
  const char *own_epsilon = which == QUERY ? "q_norm_epsilon" : "k_norm_epsilon";
  int32_t x = part_of(call, d, which);
  if (tn_input(call, QUERY_NORM + which)) {
    const double epsilon =
        tn_attr_float(call, tn_attr_of(call, own_epsilon) ? own_epsilon : "qk_norm_epsilon");
    x = WITH("RMSNormalization", (TN_FLOAT_ATTR("epsilon", epsilon)), x, QUERY_NORM + which);
  }
  if (!tn_attr_int(call, "do_rotary")) {
    return x;
  }
  return WITH("RotaryEmbedding",
              (TN_INT_ATTR("interleaved", tn_attr_int(call, "rotary_interleaved")),
               TN_INT_ATTR("rotary_embedding_dim", 2 * call->inputs[COSINES]->shape[1])),
              x, COSINES, SINES, positions);
}

// A past that has room enough goes to TensorScatter as it is, so that it can be updated in place.
static int32_t append(const tn_call *call, const decoding *d, int32_t past, int32_t fresh,
                      int32_t starts) {
  const int32_t room =
      has_past(call) ? pieces_pad(call, past, 2, 0, d->capacity - call->inputs[past]->shape[2],
                                  NUMBER(past, 0))
                     : pieces_zeros(call, call->inputs[QUERY]->dtype,
                                    &(tn_shape){4, {d->batch, d->key_heads, d->capacity, d->size}});
  const int32_t present = OP("TensorScatter", room, fresh, starts);
  pieces_give(call, 1 + past - PAST_KEY, present);
  return present;
}

// A prompt's items start at 0, though the shorter ones end before the query does.
static int32_t group_query(const tn_call *call) {
  decoding d;
  if (read_decoding(call, &d) != TN_OK) {
    return PIECES_DECLINED;
  }
  const int32_t last = RESHAPE(CAST(LAST_POSITIONS, TN_INT64), d.batch);
  const int32_t starts = OP("Max", OP("Add", last, INTS(1 - d.length)), INTS(0));
  const int32_t positions = tn_input(call, POSITIONS) ? POSITIONS
                                                      : OP("Add", RESHAPE(starts, d.batch, 1),
                                                           pieces_iota(call, d.length));
  const int32_t query = prepared(call, &d, QUERY, positions);
  const int32_t keys = append(call, &d, PAST_KEY, prepared(call, &d, KEY, positions), starts);
  const int32_t values = append(call, &d, PAST_VALUE, part_of(call, &d, VALUE), starts);
  const bool is_causal = tn_attr_int(call, "causal");
  const int32_t ends = is_causal ? OP("Add", starts, INTS(d.length)) : OP("Add", last, INTS(1));
  const int64_t window = tn_attr_int(call, "local_window_size");
  const double scale = tn_attr_float(call, "scale");
  const int32_t bias = tn_input(call, SCORE_BIAS)
                           ? OP("Expand", SCORE_BIAS, INTS(tn_index_at(call->inputs[TOTAL], 0)))
                           : TN_BUILD_ABSENT;
  return formula_merge_heads(
      call, WITH("Attention",
                 (TN_INT_ATTR("is_causal", is_causal),
                  TN_INT_ATTR("left_window_size", window > 0 ? window - 1 : -1),
                  TN_FLOAT_ATTR("softcap", tn_attr_float(call, "softcap")),
                  TN_FLOAT_ATTR("scale", scale != 0 ? scale : 1 / sqrt((double)d.size))),
                 query, keys, values, bias, TN_BUILD_ABSENT, TN_BUILD_ABSENT, ends));
}

enum { ROTARY_POSITIONS = 1, ROTARY_COSINES, ROTARY_SINES };

// Without `num_heads`, the tables' width gives the size of a head.
static tn_status read_rotary(const tn_call *call, headed *x, int64_t *out_turned) {
  const tn_view *input = call->inputs[0];
  *x = (headed){0};
  TN_TRY(ref_count_attr(call, "rotary_embedding_dim", 0, out_turned));
  TN_TRY(ref_refuse_if(call, tn_attr_int(call, "is_packed_batching"), "'is_packed_batching'"));
  TN_TRY(CHECK_SHAPE(ROTARY_COSINES, "cos_cache", -1, -1));
  const int64_t *table = call->inputs[ROTARY_COSINES]->shape;
  TN_TRY(CHECK_SHAPE(ROTARY_SINES, "sin_cache", table[0], table[1]));
  if (input->rank == 3 && tn_attr_int(call, "num_heads") == 0) {
    *x = (headed){input->shape[0], input->shape[2] / 2 / tn_max(1, table[1]), input->shape[1], 0};
    TN_TRY(formula_head_size(call, "input", input->shape[2], x->heads, &x->size));
  } else {
    TN_TRY(formula_read_headed(call, 0, "input", "num_heads", x));
  }
  *out_turned = *out_turned == 0 ? x->size : *out_turned;
  if (*out_turned % 2 != 0 || *out_turned > x->size || *out_turned / 2 > table[1]) {
    return tn_invalid(
        call, "the part of a head that is rotated must be even, and fit the head and the tables");
  }
  const tn_view *positions = call->inputs[ROTARY_POSITIONS];
  return positions->rank < 2 ? ref_check_scalar(call, ROTARY_POSITIONS, "position_ids")
                             : CHECK_SHAPE(ROTARY_POSITIONS, "position_ids", x->batch, x->length);
}

static tn_status infer_rotary(const tn_call *call) {
  TN_TRY(read_rotary(call, &(headed){0}, &(int64_t){0}));
  return tn_set_output_like(call, 0, call->inputs[0]);
}

static int32_t rotary(const tn_call *call) {
  headed x;
  int64_t turned = 0;
  if (read_rotary(call, &x, &turned) != TN_OK) {
    return PIECES_DECLINED;
  }
  int32_t positions = ROTARY_POSITIONS;
  if (call->inputs[ROTARY_POSITIONS]->rank < 2) {
    positions =
        OP("Expand", OP("Add", positions, pieces_iota(call, x.length)), INTS(x.batch, x.length));
  }
  return WITH("RotaryEmbedding",
              (TN_INT_ATTR("interleaved", tn_attr_int(call, "interleaved")),
               TN_INT_ATTR("num_heads", x.heads), TN_INT_ATTR("rotary_embedding_dim", turned)),
              0, pieces_slice(call, ROTARY_COSINES, 1, 0, turned / 2),
              pieces_slice(call, ROTARY_SINES, 1, 0, turned / 2), positions);
}

// clang-format off
#define OPTIONAL(port) PORT(port, ref_short_floats, 'T', TN_PORT_OPTIONAL)

static const tn_op_def ops[] = {
    TN_OP(MICROSOFT("GroupQueryAttention"), .infer = infer_decoding, FORMULA(group_query, 0),
          .doc = "Rotates the query and the key, writes key and value into the past so that they "
                 "end at `seqlens_k`, and attends. The present is as long as the past or as "
                 "`total_sequence_length`, whichever is more. Without a key, the query holds all "
                 "three. All `position_ids` count, where ONNX Runtime counts on from a prompt's "
                 "first. A smooth softmax, a quantised or sliding cache, `query_seqlens` and "
                 "`output_qk` are refused.",
          TN_INPUTS(IN("query", ref_short_floats), OPTIONAL("key"), OPTIONAL("value"),
                    OPTIONAL("past_key"), OPTIONAL("past_value"), OTHER("seqlens_k", ref_int32, 0),
                    OTHER("total_sequence_length", ref_int32, TN_PORT_VALUE),
                    OPTIONAL("cos_cache"), OPTIONAL("sin_cache"),
                    OTHER("position_ids", ref_int64, TN_PORT_OPTIONAL), OPTIONAL("attention_bias"),
                    OPTIONAL("head_sink"), OTHER("k_scale", ref_float32, TN_PORT_OPTIONAL),
                    OTHER("v_scale", ref_float32, TN_PORT_OPTIONAL), OPTIONAL("q_norm_weight"),
                    OPTIONAL("k_norm_weight"), OTHER("query_seqlens", ref_int32, TN_PORT_OPTIONAL)),
          TN_OUTPUTS(OUT("output"), MAYBE_OUT("present_key"), MAYBE_OUT("present_value"),
                     MAYBE_OUT("output_qk")),
          TN_ATTRS(REQUIRED("num_heads", TN_ATTR_INT), REQUIRED("kv_num_heads", TN_ATTR_INT),
                   FLOAT("scale", 0), FLOAT("softcap", 0), INT("causal", 1),
                   INT("local_window_size", -1), INT("do_rotary", 0), INT("rotary_interleaved", 0),
                   FLOAT("qk_norm_epsilon", 1e-6), NO_DEFAULT("q_norm_epsilon", TN_ATTR_FLOAT),
                   NO_DEFAULT("k_norm_epsilon", TN_ATTR_FLOAT), INT("smooth_softmax", -1),
                   INT("sliding_window_cache", 0), INT("qk_output", 0),
                   CHOICE("k_quant_type", "NONE", "NONE"), CHOICE("v_quant_type", "NONE", "NONE"),
                   NO_DEFAULT("kv_cache_bit_width", TN_ATTR_INT))),
    TN_OP(MICROSOFT("RotaryEmbedding"), .infer = infer_rotary, FORMULA(rotary, COMPUTES),
          .doc = "RotaryEmbedding. One position alone is that of the first token. As in ONNX "
                 "Runtime, `scale` has no effect.",
          TN_INPUTS(SHORT("input", 0, "[2, 3, S, 2*P]"),
                    HINTED("position_ids", ref_int64, 0, 0, "[2, S] 0 to 19"),
                    SHORT("cos_cache", 0, "[20, P]"), SHORT("sin_cache", 0, "[20, P]")),
          TN_OUTPUTS(OUT("output")),
          TN_ATTRS(INT("interleaved", 0), INT("num_heads", 0), INT("rotary_embedding_dim", 0),
                   HINTED_INT("is_packed_batching", 0, "0"), FLOAT("scale", 1))),
};
// clang-format on

const tn_manifest contrib_decoding = TN_PART(TN_OPS(ops));
