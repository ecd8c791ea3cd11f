// RNN, GRU and LSTM, unrolled: the inputs are projected at once, and each step is a few nodes.
#include "formulas.h"

#include <strings.h>

enum { X, WEIGHTS, RECURRENCE, BIAS, LENGTHS, INITIAL_H, INITIAL_C, PEEPHOLES };
enum { MOST_ACTIVATIONS = 3 };

// ONNX's functions for gates. The lists of alphas and betas go to those that take one, in turn.
static const struct function {
  const char *name;
  int parameters;
  double alpha, beta;
} functions[] = {{"Relu", 0, 0, 0},
                 {"Tanh", 0, 0, 0},
                 {"Sigmoid", 0, 0, 0},
                 {"Softsign", 0, 0, 0},
                 {"Softplus", 0, 0, 0},
                 {"LeakyRelu", 1, 0.01, 0},
                 {"ThresholdedRelu", 1, 1, 0},
                 {"Elu", 1, 1, 0},
                 {"HardSigmoid", 2, 0.2, 0.5},
                 {"Affine", 2, 1, 0},
                 {"ScaledTanh", 2, 1, 1}};

typedef struct function activation;

// One direction of a layer, and its state: each is [batch, hidden].
typedef struct pass {
  int64_t hidden;
  activation activations[MOST_ACTIVATIONS];
  int32_t recurrence; // [hidden, gates * hidden]
  int32_t bias;       // of the recurrence, if that is not in the projection
  int32_t peepholes;
  int32_t h, c;
} pass;

typedef struct cell {
  const char *op;
  int64_t gates;
  const char *defaults[MOST_ACTIVATIONS];
  void (*step)(const tn_call *call, pass *p, int32_t projected);
} cell;

static int32_t apply(const tn_call *call, const activation *f, int32_t x) {
  if (strcmp(f->name, "Affine") == 0) {
    return OP("Add", pieces_scale(call, x, f->alpha), NUMBER(x, f->beta));
  }
  if (strcmp(f->name, "ScaledTanh") == 0) {
    return pieces_scale(call, OP("Tanh", pieces_scale(call, x, f->beta)), f->alpha);
  }
  const tn_attr attrs[] = {TN_FLOAT_ATTR("alpha", f->alpha), TN_FLOAT_ATTR("beta", f->beta)};
  return tn_build_node(call, f->name, &x, 1, attrs, (uint32_t)f->parameters);
}

static int32_t gate(const tn_call *call, const activation *f, int32_t x) {
  const double bound = tn_attr_float(call, "clip");
  return apply(call, f,
               tn_attr_of(call, "clip") ? OP("Clip", x, NUMBER(x, -bound), NUMBER(x, bound)) : x);
}

// The columns of `count` gates, from `first` on. Absent stays absent.
static int32_t gates_of(const tn_call *call, const pass *p, int32_t x, int64_t first,
                        int64_t count) {
  return x == TN_BUILD_ABSENT ? x : pieces_slice(call, x, 1, first * p->hidden, count * p->hidden);
}

static void rnn_step(const tn_call *call, pass *p, int32_t projected) {
  p->h = gate(call, &p->activations[0], OP("Add", projected, OP("MatMul", p->h, p->recurrence)));
}

static void gru_step(const tn_call *call, pass *p, int32_t projected) {
  const bool resets_last = tn_attr_int(call, "linear_before_reset");
  const int64_t at_once = resets_last ? 3 : 2;
  const int32_t recurred =
      pieces_add(call, OP("MatMul", p->h, gates_of(call, p, p->recurrence, 0, at_once)), p->bias);
  const int32_t both =
      gate(call, &p->activations[0],
           OP("Add", gates_of(call, p, projected, 0, 2), gates_of(call, p, recurred, 0, 2)));
  const int32_t update = gates_of(call, p, both, 0, 1);
  const int32_t reset = gates_of(call, p, both, 1, 1);
  const int32_t recalled =
      resets_last ? OP("Mul", reset, gates_of(call, p, recurred, 2, 1))
                  : OP("MatMul", OP("Mul", reset, p->h), gates_of(call, p, p->recurrence, 2, 1));
  const int32_t candidate =
      gate(call, &p->activations[1], OP("Add", gates_of(call, p, projected, 2, 1), recalled));
  p->h = OP("Add", candidate, OP("Mul", update, OP("Sub", p->h, candidate)));
}

static int32_t peeping_gate(const tn_call *call, const pass *p, int32_t sums, int64_t which) {
  int32_t x = gates_of(call, p, sums, which, 1);
  if (p->peepholes != TN_BUILD_ABSENT) {
    x = OP("Add", x, OP("Mul", gates_of(call, p, p->peepholes, which, 1), p->c));
  }
  return gate(call, &p->activations[0], x);
}

static void lstm_step(const tn_call *call, pass *p, int32_t projected) {
  enum { INPUT, OUTPUT, FORGET, CELL };
  const int32_t sums = OP("Add", projected, OP("MatMul", p->h, p->recurrence));
  const int32_t input = peeping_gate(call, p, sums, INPUT);
  const int32_t forget = tn_attr_int(call, "input_forget") ? OP("Sub", NUMBER(input, 1), input)
                                                           : peeping_gate(call, p, sums, FORGET);
  const int32_t candidate = gate(call, &p->activations[1], gates_of(call, p, sums, CELL, 1));
  p->c = OP("Add", OP("Mul", forget, p->c), OP("Mul", input, candidate));
  const int32_t output = peeping_gate(call, p, sums, OUTPUT);
  p->h = OP("Mul", output, apply(call, &p->activations[2], p->c));
}

static const cell *cell_of(const tn_call *call) {
  static const cell cells[] = {{"RNN", 1, {"Tanh"}, rnn_step},
                               {"GRU", 3, {"Sigmoid", "Tanh"}, gru_step},
                               {"LSTM", 4, {"Sigmoid", "Tanh", "Tanh"}, lstm_step}};
  const cell *found = cells;
  while (found < cells + TN_COUNT(cells) - 1 && !is_op(call, found->op)) {
    found++;
  }
  return found;
}

typedef struct layer {
  const cell *cell;
  bool is_batch_first;
  int64_t steps, batch, hidden, directions;
  activation activations[2][MOST_ACTIVATIONS];
} layer;

static tn_status find_function(const tn_call *call, const char *name, activation *out) {
  for (uint32_t i = 0; i < TN_COUNT(functions); i++) {
    if (name && strcasecmp(name, functions[i].name) == 0) {
      *out = functions[i];
      return TN_OK;
    }
  }
  return name ? tn_invalid(call, "'%.40s' is no activation", name)
              : tn_invalid(call, "'activations' is too short");
}

static void take_parameter(const tn_call *call, const char *list, int64_t *taken, double *value) {
  const tn_attr *given = tn_attr_or_zero(tn_attr_of(call, list));
  if (*taken < given->count) {
    *value = given->floats[(*taken)++];
  }
}

static tn_status read_activations(const tn_call *call, layer *l) {
  const tn_attr *names = tn_attr_or_zero(tn_attr_of(call, "activations"));
  int64_t named = 0;
  int64_t alphas = 0;
  int64_t betas = 0;
  for (int64_t direction = 0; direction < l->directions; direction++) {
    for (int i = 0; i < MOST_ACTIVATIONS && l->cell->defaults[i]; i++) {
      activation *f = &l->activations[direction][i];
      const char *name =
          names->count > 0 ? tn_attr_string_at(names, named++) : l->cell->defaults[i];
      TN_TRY(find_function(call, name, f));
      if (f->parameters > 0) {
        take_parameter(call, "activation_alpha", &alphas, &f->alpha);
      }
      if (f->parameters > 1) {
        take_parameter(call, "activation_beta", &betas, &f->beta);
      }
    }
  }
  return TN_OK;
}

static tn_shape state_shape(const layer *l) {
  return l->is_batch_first ? (tn_shape){3, {l->batch, l->directions, l->hidden}}
                           : (tn_shape){3, {l->directions, l->batch, l->hidden}};
}

static tn_status read_layer(const tn_call *call, layer *l) {
  const int64_t *sizes = call->inputs[X]->shape;
  *l = (layer){.cell = cell_of(call),
               .is_batch_first = tn_attr_int(call, "layout"),
               .directions = 1 + tn_attr_is(call, "direction", "bidirectional")};
  TN_TRY(CHECK_SHAPE(X, "X", -1, -1, -1));
  TN_TRY(CHECK_SHAPE(RECURRENCE, "R", l->directions, -1, -1));
  l->steps = sizes[l->is_batch_first];
  l->batch = sizes[!l->is_batch_first];
  l->hidden = tn_attr_of(call, "hidden_size") ? tn_attr_int(call, "hidden_size")
                                              : call->inputs[RECURRENCE]->shape[2];
  if (l->hidden < 1 || l->hidden > INT32_MAX) {
    return tn_invalid(call, "the hidden size is %lld", (long long)l->hidden);
  }
  const int64_t width = l->cell->gates * l->hidden;
  const tn_shape state = state_shape(l);
  TN_TRY(CHECK_SHAPE(WEIGHTS, "W", l->directions, width, sizes[2]));
  TN_TRY(CHECK_SHAPE(RECURRENCE, "R", l->directions, width, l->hidden));
  TN_TRY(CHECK_SHAPE(BIAS, "B", l->directions, 2 * width));
  TN_TRY(CHECK_SHAPE(LENGTHS, "sequence_lens", l->batch));
  TN_TRY(ref_check_shape(call, INITIAL_H, "initial_h", state.sizes, 3));
  TN_TRY(ref_check_shape(call, INITIAL_C, "initial_c", state.sizes, 3));
  TN_TRY(CHECK_SHAPE(PEEPHOLES, "P", l->directions, 3 * l->hidden));
  return read_activations(call, l);
}

static tn_status infer(const tn_call *call) {
  const tn_dtype dtype = call->inputs[X]->dtype;
  layer l;
  TN_TRY(read_layer(call, &l));
  const tn_shape state = state_shape(&l);
  TN_TRY(ref_set_output(call, 1, dtype, &state));
  TN_TRY(ref_set_output(call, 2, dtype, &state));
  return l.is_batch_first ? SET_OUTPUT(0, dtype, l.batch, l.steps, l.directions, l.hidden)
                          : SET_OUTPUT(0, dtype, l.steps, l.directions, l.batch, l.hidden);
}

// Between the call's layout and the one with the steps, or the directions, first.
static int32_t relaid(const tn_call *call, const layer *l, int32_t x) {
  return l->is_batch_first ? TRANSPOSE(x, 1, 0, 2) : x;
}

// One direction's part of an input, as a matrix of that many rows. Absent stays absent.
static int32_t part_of(const tn_call *call, uint32_t input, int64_t direction, int64_t rows) {
  if (!tn_input(call, input)) {
    return TN_BUILD_ABSENT;
  }
  const tn_view *view = call->inputs[input];
  return RESHAPE(pieces_slice(call, pieces_wide(call, input), 0, direction, 1), rows,
                 view->shape[view->rank - 1]);
}

static int32_t initial_state(const tn_call *call, const layer *l, uint32_t input, int64_t direction,
                             int32_t like) {
  if (!tn_input(call, input)) {
    return pieces_expand(call, NUMBER(like, 0), &(tn_shape){2, {l->batch, l->hidden}});
  }
  return RESHAPE(pieces_slice(call, relaid(call, l, pieces_wide(call, input)), 0, direction, 1),
                 l->batch, l->hidden);
}

// Gives the projection of all the inputs, as [steps * batch, gates * hidden].
static int32_t begin_pass(const tn_call *call, const layer *l, int64_t direction, int32_t x,
                          pass *p) {
  const int64_t gates = l->cell->gates;
  *p =
      (pass){.hidden = l->hidden,
             .recurrence = TRANSPOSE(part_of(call, RECURRENCE, direction, gates * l->hidden), 1, 0),
             .bias = TN_BUILD_ABSENT,
             .peepholes = part_of(call, PEEPHOLES, direction, 1),
             .h = initial_state(call, l, INITIAL_H, direction, x),
             .c = initial_state(call, l, INITIAL_C, direction, x)};
  memcpy(p->activations, l->activations[direction], sizeof p->activations);
  const int32_t biases = part_of(call, BIAS, direction, 1);
  int32_t bias = gates_of(call, p, biases, 0, gates);
  if (tn_attr_int(call, "linear_before_reset")) {
    p->bias = gates_of(call, p, biases, gates, gates);
  } else {
    bias = pieces_add(call, bias, gates_of(call, p, biases, gates, gates));
  }
  return pieces_add(
      call, OP("MatMul", x, TRANSPOSE(part_of(call, WEIGHTS, direction, gates * l->hidden), 1, 0)),
      bias);
}

// Gives the step's output. An item that has ended keeps its state, and gives zeros.
static int32_t take_step(const tn_call *call, const layer *l, pass *p, int32_t projected,
                         int64_t step) {
  const pass before = *p;
  l->cell->step(call, p, pieces_slice(call, projected, 0, step * l->batch, l->batch));
  if (!tn_input(call, LENGTHS)) {
    return p->h;
  }
  const int32_t is_live = OP("Less", NUMBER(LENGTHS, step), RESHAPE(LENGTHS, l->batch, 1));
  const int32_t y = OP("Where", is_live, p->h, NUMBER(p->h, 0));
  p->h = OP("Where", is_live, p->h, before.h);
  p->c = OP("Where", is_live, p->c, before.c);
  return y;
}

// Gives [steps, 1, batch, hidden].
static int32_t run_pass(const tn_call *call, const layer *l, int64_t direction, int32_t x,
                        pass *p) {
  const bool is_reversed = direction == 1 || tn_attr_is(call, "direction", "reverse");
  const int32_t projected = begin_pass(call, l, direction, x, p);
  pieces_row outputs = {0};
  pieces_append(call, &outputs, pieces_slice(call, p->h, 0, 0, 0));
  for (int64_t k = 0; k < l->steps; k++) {
    pieces_append(call, &outputs,
                  take_step(call, l, p, projected, is_reversed ? l->steps - 1 - k : k));
  }
  const int32_t y = RESHAPE(pieces_join(call, &outputs), l->steps, 1, l->batch, l->hidden);
  return is_reversed ? OP("Slice", y, INTS(-1), INTS(INT64_MIN), INTS(0), INTS(-1)) : y;
}

// As in ONNX Runtime, an item of no steps ends in zeros.
static void give_states(const tn_call *call, const layer *l, uint32_t output,
                        const int32_t *states) {
  int32_t all = RESHAPE(pieces_concat(call, states, (uint32_t)l->directions, 0), l->directions,
                        l->batch, l->hidden);
  if (tn_input(call, LENGTHS)) {
    all = OP("Where", OP("Less", NUMBER(LENGTHS, 0), RESHAPE(LENGTHS, l->batch, 1)), all,
             NUMBER(all, 0));
  }
  pieces_give(call, output, relaid(call, l, all));
}

static int32_t recurrent(const tn_call *call) {
  layer l;
  if (read_layer(call, &l) != TN_OK) {
    return PIECES_DECLINED;
  }
  if (l.steps > MOST_STEPS) {
    return pieces_decline(call, TOO_MANY_STEPS);
  }
  const int32_t x =
      RESHAPE(relaid(call, &l, pieces_wide(call, X)), l.steps * l.batch, call->inputs[X]->shape[2]);
  int32_t outputs[2] = {0};
  int32_t h[2] = {0};
  int32_t c[2] = {0};
  for (int64_t direction = 0; direction < l.directions; direction++) {
    pass p;
    outputs[direction] = run_pass(call, &l, direction, x, &p);
    h[direction] = p.h;
    c[direction] = p.c;
  }
  give_states(call, &l, 1, h);
  give_states(call, &l, 2, c);
  const int32_t y = pieces_concat(call, outputs, (uint32_t)l.directions, 1);
  return l.is_batch_first ? TRANSPOSE(y, 2, 0, 1, 3) : y;
}

// clang-format off
#define LAYER(op) .name = (op), .infer = infer, FORMULA(recurrent, COMPUTES)
#define LAYER_INPUTS \
  IN("X", ref_floats), IN("W", ref_floats), IN("R", ref_floats), MAYBE("B"), \
  OTHER("sequence_lens", ref_int32, TN_PORT_OPTIONAL), MAYBE("initial_h")
#define LAYER_ATTRS \
  NO_DEFAULT("hidden_size", TN_ATTR_INT), \
  CHOICE("direction", "forward", "forward|reverse|bidirectional"), INT("layout", 0), \
  NO_DEFAULT("activations", TN_ATTR_STRINGS), NO_DEFAULT("activation_alpha", TN_ATTR_FLOATS), \
  NO_DEFAULT("activation_beta", TN_ATTR_FLOATS), NO_DEFAULT("clip", TN_ATTR_FLOAT)

static const tn_op_def ops[] = {
    TN_OP(LAYER("RNN"),
          .doc = "A recurrent layer over X [steps, batch, width], or with `layout` 1 [batch, steps, "
                 "width]. B has the biases of W and then those of R. Past an item's length, its "
                 "outputs are zeros.",
          TN_INPUTS(LAYER_INPUTS), TN_OUTPUTS(OUT("Y"), MAYBE_OUT("Y_h")), TN_ATTRS(LAYER_ATTRS)),
    TN_OP(LAYER("GRU"), .doc = "As RNN, with gates in the order update, reset, hidden.",
          TN_INPUTS(LAYER_INPUTS), TN_OUTPUTS(OUT("Y"), MAYBE_OUT("Y_h")),
          TN_ATTRS(LAYER_ATTRS, INT("linear_before_reset", 0))),
    TN_OP(LAYER("LSTM"),
          .doc = "As RNN, with gates in the order input, output, forget, cell. P has peepholes for "
                 "the first three.",
          TN_INPUTS(LAYER_INPUTS, MAYBE("initial_c"), MAYBE("P")),
          TN_OUTPUTS(OUT("Y"), MAYBE_OUT("Y_h"), MAYBE_OUT("Y_c")),
          TN_ATTRS(LAYER_ATTRS, INT("input_forget", 0))),
};
// clang-format on

const tn_manifest ref_recurrent = TN_PART(TN_OPS(ops));
