// Attention.
#include "formulas.h"

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, LENGTHS };
enum { PRESENT_KEY = 1, PRESENT_VALUE, SCORES };
// What `qk_matmul_output_mode` chooses.
enum { SCALED, CAPPED, MASKED, PROBABILITIES };
// Many queries go in bands, so that the scores take bounded memory.
enum { BAND_SCORES = 1 << 24, MOST_BANDS = 256 };

typedef struct attention {
  headed q, k, v;
  int64_t past, total; // keys
} attention;

static tn_status read_past(const tn_call *call, attention *a) {
  if (!tn_input(call, PAST_KEY) != !tn_input(call, PAST_VALUE) ||
      (tn_input(call, PAST_KEY) && tn_input(call, LENGTHS))) {
    return tn_invalid(call,
                      "'past_key' and 'past_value' come together, and not with 'nonpad_kv_seqlen'");
  }
  TN_TRY(CHECK_SHAPE(PAST_KEY, "past_key", a->k.batch, a->k.heads, -1, a->k.size));
  a->past = tn_input(call, PAST_KEY) ? call->inputs[PAST_KEY]->shape[2] : 0;
  TN_TRY(CHECK_SHAPE(PAST_VALUE, "past_value", a->k.batch, a->k.heads, a->past, a->v.size));
  if (__builtin_add_overflow(a->past, a->k.length, &a->total)) {
    return tn_invalid(call, "the number of keys overflows");
  }
  return CHECK_SHAPE(LENGTHS, "nonpad_kv_seqlen", a->q.batch);
}

static tn_status read_attention(const tn_call *call, attention *a) {
  *a = (attention){0};
  TN_TRY(formula_read_headed(call, QUERY, "Q", "q_num_heads", &a->q));
  TN_TRY(formula_read_headed(call, KEY, "K", "kv_num_heads", &a->k));
  TN_TRY(formula_read_headed(call, VALUE, "V", "kv_num_heads", &a->v));
  if (a->k.size != a->q.size || a->v.heads != a->k.heads || a->v.length != a->k.length) {
    return tn_invalid(call, "K must have the head size of Q, and the heads and the length of V");
  }
  if (a->k.heads < 1 || a->q.heads % a->k.heads != 0) {
    return tn_invalid(call, "the heads of K must divide those of Q");
  }
  return read_past(call, a);
}

static tn_status check_options(const tn_call *call, const attention *a) {
  const tn_view *mask = tn_input(call, MASK);
  if (mask) {
    const int64_t keys = mask->rank > 0 ? tn_min(mask->shape[mask->rank - 1], a->total) : 1;
    TN_TRY(ref_check_broadcast(call, MASK, "attn_mask",
                               &(tn_shape){4, {a->q.batch, a->q.heads, a->q.length, keys}}));
  }
  const int64_t mode = tn_attr_int(call, "qk_matmul_output_mode");
  if (mode < SCALED || mode > PROBABILITIES) {
    return tn_invalid(call, "'qk_matmul_output_mode' must be 0 to 3");
  }
  if (tn_attr_int(call, "left_window_size") < -1 || tn_attr_int(call, "right_window_size") < -1) {
    return tn_invalid(call, "a window's size is -1 or more");
  }
  return TN_OK;
}

static tn_status infer_attention(const tn_call *call) {
  const tn_dtype dtype = call->inputs[QUERY]->dtype;
  attention a;
  TN_TRY(read_attention(call, &a));
  TN_TRY(check_options(call, &a));
  TN_TRY(SET_OUTPUT(PRESENT_KEY, dtype, a.q.batch, a.k.heads, a.total, a.k.size));
  TN_TRY(SET_OUTPUT(PRESENT_VALUE, call->inputs[VALUE]->dtype, a.q.batch, a.k.heads, a.total,
                    a.v.size));
  TN_TRY(SET_OUTPUT(SCORES, dtype, a.q.batch, a.q.heads, a.q.length, a.total));
  if (call->inputs[QUERY]->rank == 4) {
    return SET_OUTPUT(0, dtype, a.q.batch, a.q.heads, a.q.length, a.v.size);
  }
  int64_t width = 0;
  TN_TRY(PRODUCT_OF(&width, a.q.heads, a.v.size));
  return SET_OUTPUT(0, dtype, a.q.batch, a.q.length, width);
}

// Some of the queries.
typedef struct band {
  int64_t first, count;
} band;

static int32_t both(const tn_call *call, int32_t a, int32_t b) {
  return a == TN_BUILD_ABSENT ? b : OP("And", a, b);
}

// Which keys each query may see, going by their positions. Absent if that is all of them.
static int32_t visible_keys(const tn_call *call, const attention *a, band rows) {
  const int64_t left = tn_attr_int(call, "left_window_size");
  const int64_t right = tn_attr_int(call, "is_causal") ? 0 : tn_attr_int(call, "right_window_size");
  if (left < 0 && right < 0 && !tn_input(call, LENGTHS)) {
    return TN_BUILD_ABSENT;
  }
  const int32_t keys = pieces_iota(call, a->total);
  int32_t start = INTS(a->past + rows.first);
  int32_t visible = TN_BUILD_ABSENT;
  if (tn_input(call, LENGTHS)) {
    const int32_t lengths = RESHAPE(LENGTHS, a->q.batch, 1, 1, 1);
    visible = OP("Less", keys, lengths);
    start = OP("Add", lengths, INTS(rows.first - a->q.length));
  }
  const int32_t queries = OP("Add", RESHAPE(pieces_iota(call, rows.count), rows.count, 1), start);
  const int64_t farthest = a->total + a->q.length;
  if (right >= 0) {
    visible = both(call, visible,
                   OP("Less", keys, OP("Add", queries, INTS(tn_min(right, farthest) + 1))));
  }
  if (left >= 0) {
    visible =
        both(call, visible, OP("Less", OP("Sub", queries, INTS(tn_min(left, farthest) + 1)), keys));
  }
  return visible;
}

// What is added to the scores, in the type of `like`. It may be absent.
static int32_t bias_of(const tn_call *call, const attention *a, band rows, int32_t like) {
  const tn_view *given = tn_input(call, MASK);
  const int32_t never = NUMBER(like, -INFINITY);
  int32_t bias = TN_BUILD_ABSENT;
  if (given) {
    const uint32_t rank = given->rank;
    const int32_t mask = rank > 1 && given->shape[rank - 2] > 1
                             ? pieces_slice(call, MASK, rank - 2, rows.first, rows.count)
                             : MASK;
    bias =
        given->dtype == TN_BOOL ? OP("Where", mask, NUMBER(like, 0), never) : CAST_LIKE(mask, like);
    bias = rank > 0 ? pieces_pad(call, bias, rank - 1, 0, a->total - given->shape[rank - 1], never)
                    : RESHAPE(bias, 1);
  }
  const int32_t visible = visible_keys(call, a, rows);
  if (visible == TN_BUILD_ABSENT) {
    return bias;
  }
  return OP("Where", visible, given ? bias : NUMBER(like, 0), never);
}

// The heads that share their keys count as more rows of one, so the keys are never repeated.
static int32_t shared_product(const tn_call *call, const attention *a, int32_t x, int32_t shared) {
  const tn_shape shape = tn_build_shape_of(call, x);
  const int32_t rows =
      RESHAPE(x, a->q.batch, a->k.heads, a->q.heads / a->k.heads * shape.sizes[2], shape.sizes[3]);
  return RESHAPE(OP("MatMul", rows, shared), a->q.batch, a->q.heads, shape.sizes[2],
                 tn_build_shape_of(call, shared).sizes[3]);
}

static int32_t attend(const tn_call *call, const attention *a, band rows, const int32_t qkv[3]) {
  const double cap = tn_attr_float(call, "softcap");
  const double scale = tn_attr_of(call, "scale") ? tn_attr_float(call, "scale")
                                                 : 1 / sqrt((double)tn_max(1, a->q.size));
  const int32_t q =
      pieces_scale(call, pieces_slice(call, qkv[QUERY], 2, rows.first, rows.count), scale);
  const int32_t bias = bias_of(call, a, rows, q);
  int32_t stages[PROBABILITIES + 1];
  stages[CAPPED] = stages[SCALED] =
      shared_product(call, a, q, pieces_flip_matrices(call, qkv[KEY]));
  if (cap > 0) {
    stages[CAPPED] =
        pieces_scale(call, OP("Tanh", pieces_scale(call, stages[SCALED], 1 / cap)), cap);
  }
  stages[MASKED] = pieces_add(call, stages[CAPPED], bias);
  stages[PROBABILITIES] = OP("Softmax", stages[MASKED]);
  int32_t y = shared_product(call, a, stages[PROBABILITIES], qkv[VALUE]);
  if (bias != TN_BUILD_ABSENT) { // a query that sees no key gives zeros
    const int32_t is_blind = OP("Equal", OP("ReduceMax", bias, INTS(-1)), NUMBER(q, -INFINITY));
    y = OP("Where", is_blind, NUMBER(q, 0), y);
    stages[PROBABILITIES] = OP("Where", is_blind, NUMBER(q, 0), stages[PROBABILITIES]);
  }
  pieces_give(call, SCORES,
              stages[tn_clamp(tn_attr_int(call, "qk_matmul_output_mode"), SCALED, PROBABILITIES)]);
  return y;
}

static int32_t with_past(const tn_call *call, const attention *a, int32_t input, int32_t past,
                         uint32_t present) {
  const int32_t fresh = formula_split_heads(call, input, a->k.heads);
  const int32_t all = tn_input(call, past) ? CONCAT(2, past, fresh) : fresh;
  pieces_give(call, present, all);
  return all;
}

static int64_t band_length(const tn_call *call, const attention *a) {
  if (tn_output(call, SCORES)) {
    return tn_max(1, a->q.length);
  }
  const double each = fmax(1, (double)a->q.batch * (double)a->q.heads * (double)a->total);
  return tn_max(tn_max(1, (int64_t)(BAND_SCORES / each)), tn_divide_up(a->q.length, MOST_BANDS));
}

static int32_t attention_of(const tn_call *call) {
  attention a;
  if (read_attention(call, &a) != TN_OK) {
    return PIECES_DECLINED;
  }
  const bool is_double = tn_dtype_from_onnx(tn_attr_int(call, "softmax_precision")) == TN_FLOAT64;
  const int32_t q = is_double ? CAST(QUERY, TN_FLOAT64) : pieces_wide(call, QUERY);
  const int32_t keys = CAST_LIKE(with_past(call, &a, KEY, PAST_KEY, PRESENT_KEY), q);
  const int32_t values = CAST_LIKE(with_past(call, &a, VALUE, PAST_VALUE, PRESENT_VALUE), q);
  const int32_t qkv[] = {formula_split_heads(call, q, a.q.heads), keys, values};
  const int64_t length = band_length(call, &a);
  pieces_row bands = {.axis = 2};
  for (int64_t first = 0; first < tn_max(1, a.q.length); first += length) {
    pieces_append(call, &bands,
                  attend(call, &a, (band){first, tn_min(length, a.q.length - first)}, qkv));
  }
  const int32_t y = pieces_join(call, &bands);
  return call->inputs[QUERY]->rank == 4 ? y : formula_merge_heads(call, y);
}

// clang-format off
static const tn_op_def ops[] = {
    TN_OP(.name = "Attention", .infer = infer_attention, FORMULA(attention_of, COMPUTES),
          .doc = "Softmax(Q * K' * scale + mask) * V, on [batch, heads, length, size] or [batch, "
                 "length, heads * size]. Neighbouring heads of Q may share one of K and V. A bool "
                 "mask is true where a key counts, and keys beyond a mask's end or beyond "
                 "`nonpad_kv_seqlen` do not. For `is_causal` and the windows, the queries follow "
                 "the past, or end at `nonpad_kv_seqlen`. A query that sees no key gives zeros.",
          TN_INPUTS(IN("Q", ref_floats), IN("K", ref_floats), PORT("V", ref_floats, 'V', 0),
                    OTHER("attn_mask", ref_all, TN_PORT_OPTIONAL),
                    PORT("past_key", ref_floats, 'T', TN_PORT_OPTIONAL),
                    PORT("past_value", ref_floats, 'V', TN_PORT_OPTIONAL),
                    OTHER("nonpad_kv_seqlen", ref_int64, TN_PORT_OPTIONAL)),
          TN_OUTPUTS(OUT("Y"), MAYBE_OUT("present_key"), MAYBE_OUT("present_value"),
                     MAYBE_OUT("qk_matmul_output")),
          TN_ATTRS(INT("is_causal", 0), NO_DEFAULT("q_num_heads", TN_ATTR_INT),
                   NO_DEFAULT("kv_num_heads", TN_ATTR_INT), NO_DEFAULT("scale", TN_ATTR_FLOAT),
                   FLOAT("softcap", 0), NO_DEFAULT("softmax_precision", TN_ATTR_INT),
                   INT("qk_matmul_output_mode", 0), INT("left_window_size", -1),
                   INT("right_window_size", -1))),
};
// clang-format on

const tn_manifest ref_attention = TN_PART(TN_OPS(ops));
