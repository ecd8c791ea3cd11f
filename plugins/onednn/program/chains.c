// Gathers elementwise nodes into chains, and translates each into instructions.
#include "program/compiler.h"

#include <math.h>

enum { MOST_OPERANDS = 6, MOST_NODES = 24 }; // of a node, and of a chain

typedef enum typing {
  OF_FLOATS,
  COMPARES, // floats, and gives truth values
  OF_TRUTHS,
  SPECIAL
} typing;

typedef struct link {
  const char *op;
  typing types;
  dnn_activation_kind function; // of one operand; or else
  dnn_operator binary;
  int swaps;
} link;

// By name, for a binary search. DNN_ACTIVATIONS have their parameters in dnn_activation_of.
// clang-format off
static const link links[] = {
    {"Abs", OF_FLOATS, DNN_ABS, 0, 0},
    {"Add", OF_FLOATS, 0, DNN_ADD, 0},
    {"And", OF_TRUTHS, 0, DNN_MUL, 0},
    {"BatchNormalization", SPECIAL, 0, 0, 0},
    {"Cast", SPECIAL, 0, 0, 0},
    {"Ceil", OF_FLOATS, DNN_CEIL, 0, 0},
    {"Clip", OF_FLOATS, DNN_CLAMP, 0, 0},
    {"Cos", OF_FLOATS, DNN_COS, 0, 0},
    {"DequantizeLinear", SPECIAL, 0, 0, 0},
    {"Div", OF_FLOATS, 0, DNN_DIV, 0},
    {"Equal", COMPARES, 0, DNN_EQUAL, 0},
    {"Erf", OF_FLOATS, DNN_ERF, 0, 0},
    {"Exp", OF_FLOATS, DNN_EXP, 0, 0},
    {"Floor", OF_FLOATS, DNN_FLOOR, 0, 0},
    {"Gelu", OF_FLOATS, DNN_GELU, 0, 0},
    {"Greater", COMPARES, 0, DNN_LESS, 1},
    {"GreaterOrEqual", COMPARES, 0, DNN_LESS_OR_EQUAL, 1},
    {"HardSigmoid", OF_FLOATS, DNN_HARD_SIGMOID, 0, 0},
    {"HardSwish", OF_FLOATS, DNN_HARD_SWISH, 0, 0},
    {"IsNaN", COMPARES, DNN_IS_NAN, 0, 0},
    {"LeakyRelu", OF_FLOATS, DNN_LEAKY, 0, 0},
    {"Less", COMPARES, 0, DNN_LESS, 0},
    {"LessOrEqual", COMPARES, 0, DNN_LESS_OR_EQUAL, 0},
    {"Log", OF_FLOATS, DNN_LOG, 0, 0},
    {"Max", OF_FLOATS, 0, DNN_MAX, 0},
    {"Min", OF_FLOATS, 0, DNN_MIN, 0},
    {"Mul", OF_FLOATS, 0, DNN_MUL, 0},
    {"Neg", OF_FLOATS, DNN_NEGATE, 0, 0},
    {"Not", OF_TRUTHS, DNN_IS_ZERO, 0, 0},
    {"Or", OF_TRUTHS, 0, DNN_MAX, 0},
    {"PRelu", OF_FLOATS, 0, DNN_PRELU, 0},
    {"Pow", SPECIAL, 0, DNN_POW, 0},
    {"QuantizeLinear", SPECIAL, 0, 0, 0},
    {"Reciprocal", OF_FLOATS, DNN_RECIPROCAL, 0, 0},
    {"Relu", OF_FLOATS, DNN_CLAMP, 0, 0},
    {"Round", OF_FLOATS, DNN_ROUND, 0, 0},
    {"Sigmoid", OF_FLOATS, DNN_SIGMOID, 0, 0},
    {"Sign", OF_FLOATS, DNN_SIGN, 0, 0},
    {"Sin", OF_FLOATS, DNN_SIN, 0, 0},
    {"Sqrt", OF_FLOATS, DNN_SQRT, 0, 0},
    {"Sub", OF_FLOATS, 0, DNN_SUB, 0},
    {"Sum", OF_FLOATS, 0, DNN_ADD, 0},
    {"Tanh", OF_FLOATS, DNN_TANH, 0, 0},
    {"Where", SPECIAL, 0, 0, 0},
    {"Xor", OF_TRUTHS, 0, DNN_UNEQUAL, 0},
};
// clang-format on

static int compare_names(const void *op, const void *entry) {
  return strcmp(op, ((const link *)entry)->op);
}

static const link *link_of(const tn_node *node) {
  return bsearch(node->op, links, TN_COUNT(links), sizeof *links, compare_names);
}

static tn_dtype type_of(const tn_graph_view *graph, int32_t value) {
  return value < 0 ? 0 : tn_value_view(graph, value)->dtype;
}

static int are_fixed_floats(const tn_graph_view *graph, const tn_node *node) {
  int fixed = 1;
  for (uint32_t slot = 1; slot < node->input_count; slot++) {
    const int32_t input = node->inputs[slot];
    fixed &=
        input < 0 || (type_of(graph, input) == TN_FLOAT32 && tn_value_is_constant(graph, input));
  }
  return fixed;
}

// Its terms are worked out before its chain, so they cannot be results of that.
static int has_plain_statistics(const tn_graph_view *graph, const tn_node *norm) {
  int plain = 1;
  for (uint32_t slot = 1; slot < norm->input_count; slot++) {
    const int32_t input = norm->inputs[slot];
    plain &= type_of(graph, input) == TN_FLOAT32 &&
             (tn_value_is_constant(graph, input) || dnn_is_given(graph, input));
  }
  return plain;
}

static int is_loaded(tn_dtype dtype) {
  return dtype == TN_FLOAT32 || dtype == TN_FLOAT16 || dtype == TN_BFLOAT16 || dtype == TN_BOOL ||
         dtype == TN_INT32 || dtype == TN_INT64 || dnn_is_bytes(dtype);
}

// Such a value ends its chain.
static int is_rounded_by_store(tn_dtype dtype) {
  return dtype == TN_FLOAT16 || dtype == TN_BFLOAT16 || dtype == TN_INT32 || dtype == TN_INT64;
}

static int takes_special(const tn_graph_view *graph, const tn_node *node) {
  const tn_dtype x = type_of(graph, node->inputs[0]);
  const tn_dtype y = type_of(graph, node->outputs[0]);
  const tn_dtype second = type_of(graph, tn_node_input(node, 1));
  if (tn_node_is(node, "Cast")) {
    return (x == TN_FLOAT32 && is_rounded_by_store(y)) ||
           (is_loaded(x) && (y == TN_FLOAT32 || y == TN_BOOL));
  }
  if (tn_node_is(node, "QuantizeLinear|DequantizeLinear")) {
    return ((x == TN_FLOAT32 && dnn_is_bytes(y)) || (dnn_is_bytes(x) && y == TN_FLOAT32)) &&
           second == TN_FLOAT32 && !tn_attr_int(node, "block_size") &&
           !tn_attr_int(node, "precision");
  }
  if (tn_node_is(node, "BatchNormalization")) {
    return y == TN_FLOAT32 && tn_value_view(graph, node->inputs[0])->rank >= 2 &&
           has_plain_statistics(graph, node);
  }
  const tn_view *exponent = tn_value_view(graph, node->inputs[1]); // of Pow; Where's is a float32
  const int fits = second == TN_INT64 && dnn_is_known_number(exponent) &&
                   fabs(dnn_number_at(exponent, 0)) <= 0x1p24;
  return y == TN_FLOAT32 && (second == TN_FLOAT32 || fits);
}

int dnn_chain_takes(const tn_graph_view *graph, const tn_node *node) {
  const link *found = link_of(node);
  if (!found || node->input_count > MOST_OPERANDS || node->output_count != 1 ||
      !tn_value_view(graph, node->outputs[0])) {
    return 0;
  }
  if (found->types == SPECIAL) {
    return takes_special(graph, node);
  }
  return type_of(graph, node->inputs[0]) == (found->types == OF_TRUTHS ? TN_BOOL : TN_FLOAT32) &&
         (!tn_node_is(node, "Clip") || are_fixed_floats(graph, node));
}

dnn_activation dnn_quantization_of(const tn_graph_view *graph, const tn_node *node) {
  const int is_signed =
      type_of(graph, node->inputs[0]) == TN_INT8 || type_of(graph, node->outputs[0]) == TN_INT8;
  return (dnn_activation){is_signed ? DNN_QUANTIZE_SIGNED : DNN_QUANTIZE,
                          (float)dnn_number_at(tn_value_view(graph, node->inputs[1]), 0),
                          (float)dnn_number_at(tn_value_view(graph, tn_node_input(node, 2)), 0)};
}

dnn_activation dnn_function_of(const dnn_compiler *compiler, const tn_node *node) {
  if (!tn_node_is(node, DNN_ACTIVATIONS)) {
    return (dnn_activation){link_of(node)->function, 0, 0};
  }
  dnn_activation activation = dnn_activation_of(node->op, node->attrs, node->attr_count);
  dnn_set_bounds(&activation, dnn_input_view(compiler->call, tn_node_input(node, 1)),
                 dnn_input_view(compiler->call, tn_node_input(node, 2)));
  return activation;
}

// The chain runs at the turn of its last node, so no other group may need the value before that.
static int may_join(const dnn_compiler *compiler, const dnn_value *value, const dnn_value *last,
                    int *out_is_stored) {
  const tn_value *made = compiler->graph.view->values[value->node->outputs[0]];
  if (value->role != DNN_ROLE_ELEMENTWISE || value->is_grouped ||
      !tn_same_shape(value->view, last->view) || is_rounded_by_store(value->view->dtype)) {
    return 0;
  }
  int is_read = 0;
  *out_is_stored = (made->flags & TN_VALUE_OUTPUT) != 0;
  for (uint32_t i = 0; i < made->user_count; i++) {
    const dnn_value *user = dnn_value_of_node(compiler, (int32_t)made->users[i]);
    if (user && user->group < last->group) {
      return 0;
    }
    is_read |= user && user->group == last->group;
    *out_is_stored |= !user || user->group != last->group;
  }
  return is_read;
}

static void group_chain(dnn_compiler *compiler, dnn_value *last) {
  uint32_t ports = last->node->input_count + 1; // at most
  int nodes = 1;
  last->is_grouped = 1;
  for (uint32_t position = last->group; position-- > 0 && nodes < MOST_NODES;) {
    dnn_value *value = &compiler->values[position];
    int is_stored = 0;
    if (ports + value->node->input_count <= DNN_CHAIN_PORTS &&
        may_join(compiler, value, last, &is_stored)) {
      ports += value->node->input_count - 1 + is_stored;
      nodes++;
      value->is_grouped = 1;
      value->is_stored = is_stored;
      value->group = last->group;
      last->first = position;
    }
  }
}

void dnn_group_chains(dnn_compiler *compiler) {
  for (uint32_t position = compiler->call->region->node_count; position-- > 0;) {
    dnn_value *value = &compiler->values[position];
    if (value->role == DNN_ROLE_ELEMENTWISE && !value->is_grouped) {
      group_chain(compiler, value);
    }
  }
}

// The chain in hand, and which values it has loaded.
typedef struct writer {
  dnn_compiler *compiler;
  uint32_t group;
  dnn_draft draft;
  int load_count;
  int32_t loaded[DNN_CHAIN_PORTS];
  int loads[DNN_CHAIN_PORTS];
} writer;

static int operand(writer *w, int32_t value) {
  const dnn_value *made = dnn_value_of(w->compiler, value);
  if (made && made->group == w->group) {
    return made->instruction;
  }
  for (int i = 0; i < w->load_count; i++) {
    if (w->loaded[i] == value) {
      return w->loads[i];
    }
  }
  const dnn_tensor tensor = dnn_read(w->compiler, value);
  w->loaded[w->load_count] = value;
  return w->loads[w->load_count++] = dnn_draft_load(&w->draft, &tensor);
}

// A vector that lies along one axis of the chain.
static int load_along(writer *w, dnn_tensor vector, uint32_t axis) {
  vector.rank = w->draft.chain.rank - axis;
  for (uint32_t i = 1; i < vector.rank; i++) {
    vector.shape[i] = 1;
  }
  return dnn_draft_load(&w->draft, &vector);
}

// A scale or a zero point.
static int parameter(writer *w, const tn_node *node, uint32_t slot) {
  const tn_view *view = tn_value_view(w->compiler->graph.view, node->inputs[slot]);
  const uint32_t axis = tn_axis(tn_attr_int(node, "axis"), w->draft.chain.rank);
  return view->count == 1 || axis + 1 == w->draft.chain.rank
             ? operand(w, node->inputs[slot])
             : load_along(w, dnn_read(w->compiler, node->inputs[slot]), axis);
}

static int quantize(writer *w, const tn_node *node, int x) {
  const tn_graph_view *graph = w->compiler->graph.view;
  if (dnn_has_fixed_scale(graph, node)) {
    return dnn_draft_unary(&w->draft, dnn_quantization_of(graph, node), x);
  }
  x = dnn_draft_binary(&w->draft, DNN_DIV, x, parameter(w, node, 1));
  if (tn_node_input(node, 2) >= 0) {
    x = dnn_draft_unary(&w->draft, (dnn_activation){DNN_ROUND, 0, 0}, x);
    x = dnn_draft_binary(&w->draft, DNN_ADD, x, parameter(w, node, 2));
  }
  const int is_signed = type_of(graph, node->outputs[0]) == TN_INT8;
  return dnn_draft_unary(&w->draft,
                         (dnn_activation){is_signed ? DNN_QUANTIZE_SIGNED : DNN_QUANTIZE, 1, 0}, x);
}

static int dequantize(writer *w, const tn_node *node, int x) {
  if (tn_node_input(node, 2) >= 0) {
    x = dnn_draft_binary(&w->draft, DNN_SUB, x, parameter(w, node, 2));
  }
  return dnn_draft_binary(&w->draft, DNN_MUL, x, parameter(w, node, 1));
}

// The mean comes off first, since it may be far larger than the spread.
static tn_status normalize(writer *w, const tn_node *node, int *inout_x) {
  dnn_tensor factors = dnn_read(w->compiler, node->inputs[1]);
  factors.strides[0] = 1;
  TN_TRY(dnn_emit_norm_terms(w->compiler, node, &factors.place, NULL));
  const int mean = load_along(w, dnn_read(w->compiler, node->inputs[3]), 1);
  const int shift = load_along(w, dnn_read(w->compiler, node->inputs[2]), 1);
  const int centred = dnn_draft_binary(&w->draft, DNN_SUB, *inout_x, mean);
  const int scaled = dnn_draft_binary(&w->draft, DNN_MUL, centred, load_along(w, factors, 1));
  *inout_x = dnn_draft_binary(&w->draft, DNN_ADD, scaled, shift);
  return TN_OK;
}

static int power(writer *w, const tn_node *node, int x) {
  const tn_view *exponent = dnn_input_view(w->compiler->call, node->inputs[1]);
  const double n = exponent && dnn_is_known_number(exponent) ? dnn_number_at(exponent, 0) : 0;
  if (n != 2 && n != 3) {
    return dnn_draft_binary(&w->draft, DNN_POW, x, operand(w, node->inputs[1]));
  }
  const int square = dnn_draft_binary(&w->draft, DNN_MUL, x, x);
  return n == 2 ? square : dnn_draft_binary(&w->draft, DNN_MUL, square, x);
}

static tn_status translate_special(writer *w, const dnn_value *value, int *inout_x) {
  const tn_node *node = value->node;
  if (tn_node_is(node, "BatchNormalization")) {
    return normalize(w, node, inout_x);
  }
  if (tn_node_is(node, "QuantizeLinear")) {
    *inout_x = quantize(w, node, *inout_x);
  } else if (tn_node_is(node, "DequantizeLinear")) {
    *inout_x = dequantize(w, node, *inout_x);
  } else if (tn_node_is(node, "Pow")) {
    *inout_x = power(w, node, *inout_x);
  } else if (tn_node_is(node, "Where")) {
    const int yes = operand(w, node->inputs[1]);
    *inout_x = dnn_draft_select(&w->draft, *inout_x, yes, operand(w, node->inputs[2]));
  } else if (value->view->dtype == TN_BOOL) { // any other Cast is its load, or its store
    *inout_x = dnn_draft_unary(&w->draft, (dnn_activation){DNN_IS_NONZERO, 0, 0}, *inout_x);
  }
  return TN_OK;
}

static tn_status translate(writer *w, dnn_value *value) {
  const tn_node *node = value->node;
  const link *found = link_of(node);
  int x = operand(w, node->inputs[0]);
  if (found->types == SPECIAL) {
    TN_TRY(translate_special(w, value, &x));
  } else if (found->function) {
    x = dnn_draft_unary(&w->draft, dnn_function_of(w->compiler, node), x);
  } else {
    for (uint32_t slot = 1; slot < node->input_count; slot++) {
      const int other = operand(w, node->inputs[slot]);
      x = dnn_draft_binary(&w->draft, found->binary, found->swaps ? other : x,
                           found->swaps ? x : other);
    }
  }
  value->instruction = x;
  return TN_OK;
}

tn_status dnn_emit_chain(dnn_compiler *compiler, dnn_value *last) {
  writer w;
  w.compiler = compiler;
  w.group = last->group;
  w.load_count = 0;
  dnn_draft_init(&w.draft, last->view->rank, last->view->shape);
  for (dnn_value *value = &compiler->values[last->first]; value <= last; value++) {
    if (value->group != last->group) {
      continue;
    }
    TN_TRY(translate(&w, value));
    if (value->is_stored) {
      const dnn_tensor home = dnn_home_of(compiler, value);
      dnn_draft_store(&w.draft, &home, value->instruction);
    }
  }
  return dnn_emit_draft(compiler, &w.draft);
}
