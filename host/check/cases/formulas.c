// Cases for the large ops that vendors write kernels for, though their decompositions define them.
#include "cases/recipes.h"

static int64_t few(test_case *c) {
  return draw(c, 1, is_large(c) ? 37 : 5);
}

static int64_t head_size(test_case *c) {
  return is_large(c) ? PICK(c, int64_t, 32, 64, 80) : PICK(c, int64_t, 8, 16);
}

static int filled_list(test_case *c, tn_dtype dtype, int64_t count, int64_t low, int64_t high) {
  const int list = add_data(c, dtype, SHAPE(count), (range){(double)low, (double)high, 1});
  c->values[list].fixed = true;
  return list;
}

typedef struct heads {
  int64_t batch, steps, past;
  int64_t queries, keys, size;
} heads;

// A third of them are a decoder's single step.
static heads draw_heads(test_case *c) {
  heads h = {.batch = draw(c, 1, 2)};
  h.steps = one_in(c, 3) ? 1 : few(c);
  h.past = few(c);
  h.keys = draw(c, 1, 2);
  h.queries = h.keys * draw(c, 1, 3);
  h.size = head_size(c);
  return h;
}

static int headed_input(test_case *c, const heads *h, int64_t count, int64_t length,
                        bool is_merged) {
  const shape of = is_merged ? SHAPE(h->batch, length, count * h->size)
                             : SHAPE(h->batch, count, length, h->size);
  return add_input(c, of, (range){-1, 1, 0});
}

static int maybe_mask(test_case *c, const heads *h, int64_t total) {
  if (one_in(c, 2)) {
    return ABSENT;
  }
  const shape of = one_in(c, 2) ? SHAPE(h->steps, total) : SHAPE(h->batch, 1, h->steps, total);
  return add_data(c, one_in(c, 2) ? TN_BOOL : c->dtype, of, ANY);
}

static void maybe_scale(test_case *c) {
  if (one_in(c, 3)) {
    set_float(c, "scale", 0.3);
  }
  if (one_in(c, 6)) {
    set_float(c, "softcap", 1.5);
  }
}

// With a past of its own, with a cache of which only a part counts, or with neither.
static void attention(test_case *c) {
  const heads h = draw_heads(c);
  const bool is_merged = one_in(c, 3);
  const bool has_past = one_in(c, 3);
  const int64_t total = h.past + h.steps;
  int inputs[7] = {ABSENT, ABSENT, ABSENT, ABSENT, ABSENT, ABSENT, ABSENT};
  inputs[0] = headed_input(c, &h, h.queries, h.steps, is_merged);
  for (int i = 0; i < 2; i++) {
    inputs[1 + i] = headed_input(c, &h, h.keys, has_past ? h.steps : total, is_merged);
    inputs[4 + i] = has_past ? headed_input(c, &h, h.keys, h.past, false) : ABSENT;
  }
  inputs[3] = maybe_mask(c, &h, total);
  if (!has_past && one_in(c, 2)) {
    inputs[6] = filled_list(c, TN_INT64, h.batch, h.steps, total);
  }
  add_node(c, c->op, inputs, COUNT(inputs));
  set_output_count(c, has_past ? 3 : 1);
  if (is_merged) {
    set_int(c, "q_num_heads", h.queries);
    set_int(c, "kv_num_heads", h.keys);
  }
  maybe_flag(c, "is_causal");
  maybe_scale(c);
}

static void group_query_attention(test_case *c) {
  const heads h = draw_heads(c);
  const bool is_packed = one_in(c, 2);
  const bool rotates = one_in(c, 2);
  const int64_t total = h.past + h.steps;
  int inputs[9] = {0};
  inputs[0] = headed_input(c, &h, h.queries + (is_packed ? 2 * h.keys : 0), h.steps, true);
  for (int i = 0; i < 2; i++) {
    inputs[1 + i] = is_packed ? ABSENT : headed_input(c, &h, h.keys, h.steps, true);
    inputs[3 + i] = headed_input(c, &h, h.keys, h.past, false);
    inputs[7 + i] =
        rotates ? add_weights(c, c->dtype, SHAPE(total, h.size / 2), (range){-1, 1, 0}) : ABSENT;
  }
  inputs[5] = filled_list(c, TN_INT32, h.batch, total - 1, total - 1);
  inputs[6] = add_scalar(c, TN_INT32, (double)total);
  c->values[inputs[6]].fixed = true;
  add_node(c, c->op, inputs, COUNT(inputs));
  set_output_count(c, 3);
  set_int(c, "num_heads", h.queries);
  set_int(c, "kv_num_heads", h.keys);
  set_int(c, "do_rotary", rotates);
  maybe_flag(c, "rotary_interleaved");
  maybe_scale(c);
}

static void rotary_embedding(test_case *c) {
  const heads h = draw_heads(c);
  const bool is_merged = one_in(c, 2);
  const bool has_positions = one_in(c, 2);
  const int64_t pairs = h.size / (one_in(c, 3) ? 4 : 2);
  const shape table = has_positions ? SHAPE(20, pairs) : SHAPE(h.batch, h.steps, pairs);
  const int x = headed_input(c, &h, h.queries, h.steps, is_merged);
  const int cosines = add_weights(c, c->dtype, table, (range){-1, 1, 0});
  const int sines = add_weights(c, c->dtype, table, (range){-1, 1, 0});
  NODE(c, c->op, x, cosines, sines,
       has_positions ? add_data(c, TN_INT64, SHAPE(h.batch, h.steps), (range){0, 19, 1}) : ABSENT);
  set_int(c, "num_heads", h.queries);
  set_int(c, "rotary_embedding_dim", 2 * pairs == h.size ? 0 : 2 * pairs);
  maybe_flag(c, "interleaved");
}

static void rms_normalization(test_case *c) {
  const int64_t rows = few(c);
  const int64_t width = draw_size(c);
  const int64_t axis = draw(c, 1, 2);
  const int x = add_input(c, SHAPE(2, rows, width), ANY);
  NODE(c, c->op, x, add_weights(c, c->dtype, axis == 1 ? SHAPE(rows, width) : SHAPE(width), ANY));
  set_int(c, "axis", spell_axis(c, axis, 3));
  if (one_in(c, 2)) {
    set_float(c, "epsilon", 0.5);
  }
}

// A row may end within a block, and its zero points within a byte.
static void matmul_n_bits(test_case *c) {
  const range bytes = {0, 255, 1};
  const int64_t bits = one_in(c, 4) ? 8 : 4;
  const int64_t block = PICK(c, int64_t, 16, 32, 32, 64, 128);
  const int64_t blocks = draw(c, 1, 5);
  const int64_t inner = blocks * block - (one_in(c, 4) ? draw(c, 1, block - 1) : 0);
  const int64_t rows = one_in(c, 3) ? 1 : few(c);
  const int64_t columns = few(c);
  const int a = add_input(c, one_in(c, 2) ? SHAPE(rows, inner) : SHAPE(2, rows, inner), ANY);
  const int b = add_weights(c, TN_UINT8, SHAPE(columns, blocks, block * bits / 8), bytes);
  const int scales = add_weights(c, c->dtype, SHAPE(columns, blocks), (range){-0.05, 0.05, 0});
  const int zeros = one_in(c, 2)
                        ? ABSENT
                        : add_weights(c, TN_UINT8, SHAPE(columns, (blocks * bits + 7) / 8), bytes);
  NODE(c, c->op, a, b, scales, zeros, ABSENT,
       one_in(c, 2) ? ABSENT : add_weights(c, c->dtype, SHAPE(columns), ANY));
  set_int(c, "K", inner);
  set_int(c, "N", columns);
  set_int(c, "bits", bits);
  set_int(c, "block_size", block);
}

// Adds integers, their scale and their zero point. Those two have the shape `each`.
static void add_quantized(test_case *c, tn_dtype dtype, const shape *of, shape each, int *inputs) {
  const range values = dtype == TN_INT8 ? BYTES : (range){0, 255, 1};
  if (of) {
    *inputs++ = add_weights(c, dtype, *of, values);
  }
  *inputs++ = add_weights(c, TN_FLOAT32, each, of ? (range){0.02, 0.05, 0} : (range){0.5, 1, 0});
  *inputs = add_weights(c, dtype, each, values);
}

static void qlinear_matmul(test_case *c) {
  const int64_t rows = few(c);
  const int64_t inner = few(c);
  const int64_t columns = few(c);
  const shape each = one_in(c, 2) ? SCALAR : SHAPE(columns);
  int inputs[8];
  add_quantized(c, c->dtype, &SHAPE(2, rows, inner), SCALAR, inputs);
  add_quantized(c, one_in(c, 2) ? TN_INT8 : TN_UINT8, &SHAPE(inner, columns), each, inputs + 3);
  add_quantized(c, c->dtype, NULL, SCALAR, inputs + 6);
  c->values[inputs[0]].constant = false;
  add_node(c, c->op, inputs, COUNT(inputs));
}

static void qlinear_conv(test_case *c) {
  const int64_t groups = draw(c, 1, 2);
  const int64_t channels = draw(c, 1, is_large(c) ? 17 : 3);
  const int64_t filters = groups * few(c);
  const int64_t width = 3 + few(c);
  const int64_t window = PICK(c, int64_t, 1, 3, 3);
  const int64_t pad = draw(c, 0, window / 2);
  const int64_t stride = draw(c, 1, 2);
  const shape each = one_in(c, 2) ? SCALAR : SHAPE(filters);
  int inputs[9];
  add_quantized(c, c->dtype, &SHAPE(2, groups * channels, 5, width), SCALAR, inputs);
  add_quantized(c, one_in(c, 2) ? TN_INT8 : TN_UINT8, &SHAPE(filters, channels, window, window),
                each, inputs + 3);
  add_quantized(c, c->dtype, NULL, SCALAR, inputs + 6);
  inputs[8] =
      one_in(c, 3) ? ABSENT : add_weights(c, TN_INT32, SHAPE(filters), (range){-9999, 9999, 1});
  c->values[inputs[0]].constant = false;
  if (c->op[0] == 'Q') {
    add_node(c, c->op, inputs, COUNT(inputs));
  } else {
    NODE(c, c->op, inputs[0], inputs[3], inputs[2], inputs[5]);
  }
  set_int(c, "group", groups);
  set_ints(c, "pads", (const int64_t[]){pad, pad, 0, pad}, 4);
  set_ints(c, "strides", (const int64_t[]){1, stride}, 2);
}

static void recurrent(test_case *c, int64_t gates) {
  static const char *const directions[] = {"forward", "reverse", "bidirectional"};
  const range small = {-0.5, 0.5, 0};
  const int64_t direction = draw(c, 0, 2);
  const int64_t ways = direction == 2 ? 2 : 1;
  const int64_t steps = draw(c, 1, 4);
  const int64_t width = few(c);
  const int64_t hidden = few(c);
  const int x = add_input(c, SHAPE(steps, 2, width), ANY);
  const int w = add_weights(c, c->dtype, SHAPE(ways, gates * hidden, width), small);
  const int r = add_weights(c, c->dtype, SHAPE(ways, gates * hidden, hidden), small);
  const int b =
      one_in(c, 3) ? ABSENT : add_weights(c, c->dtype, SHAPE(ways, 2 * gates * hidden), small);
  const int lengths = one_in(c, 2) ? ABSENT : filled_list(c, TN_INT32, 2, 1, steps);
  NODE(c, c->op, x, w, r, b, lengths,
       one_in(c, 2) ? ABSENT : add_input(c, SHAPE(ways, 2, hidden), small));
  set_output_count(c, 2);
  set_int(c, "hidden_size", hidden);
  set_string(c, "direction", directions[direction]);
}

static void lstm(test_case *c) {
  recurrent(c, 4);
  set_output_count(c, 3);
}

static void gru(test_case *c) {
  recurrent(c, 3);
  maybe_flag(c, "linear_before_reset");
}

const recipe formula_recipes[] = {
    {"Attention", attention, FUSED, 0, 0},
    {"com.microsoft.GroupQueryAttention", group_query_attention, FUSED, 0, 0},
    {"RotaryEmbedding", rotary_embedding, FUSED, 0, 0},
    {"RMSNormalization", rms_normalization, FUSED, 0, 0},
    {"com.microsoft.MatMulNBits", matmul_n_bits, FUSED, 0, 0},
    {"QLinearMatMul", qlinear_matmul, QUANTIZED, 0, 0},
    {"QLinearConv", qlinear_conv, QUANTIZED, 0, 0},
    {"ConvInteger", qlinear_conv, EXACT, 0, 0},
    {"LSTM", lstm, FUSED, 0, 0},
    {"GRU", gru, FUSED, 0, 0},
    {0},
};
