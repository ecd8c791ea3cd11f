// Plans the unary and broadcasting ops, Cast and BatchNormalization.
#include "ops/ops.h"

#include <math.h>

// clang-format off
#define REALS TN_FLOAT32, TN_FLOAT16, TN_FLOAT64
#define INTEGERS TN_INT8, TN_INT16, TN_INT32, TN_INT64, TN_UINT8, TN_UINT16, TN_UINT32
#define NUMBERS REALS, INTEGERS

#define UNARY_OPS(X) \
  X("Relu", LZ_RELU, NUMBERS) X("Abs", LZ_ABS, NUMBERS) X("Neg", LZ_NEG, NUMBERS) \
  X("Sign", LZ_SIGN, NUMBERS) X("LeakyRelu", LZ_LEAKY_RELU, REALS) X("Elu", LZ_ELU, REALS) \
  X("Sigmoid", LZ_SIGMOID, REALS) X("Tanh", LZ_TANH, REALS) X("Gelu", LZ_GELU, REALS) \
  X("HardSigmoid", LZ_HARD_SIGMOID, REALS) X("HardSwish", LZ_HARD_SWISH, REALS) \
  X("Softplus", LZ_SOFTPLUS, REALS) X("Floor", LZ_FLOOR, REALS) X("Ceil", LZ_CEIL, REALS) \
  X("Round", LZ_ROUND, REALS) X("Reciprocal", LZ_RECIPROCAL, REALS) X("Sqrt", LZ_SQRT, REALS) \
  X("Exp", LZ_EXP, REALS) X("Log", LZ_LOG, REALS) X("Erf", LZ_ERF, REALS) \
  X("Sin", LZ_SIN, REALS) X("Cos", LZ_COS, REALS) X("Dropout", LZ_IDENTITY, REALS) \
  X("IsNaN", LZ_IS_NAN, REALS) X("Not", LZ_NOT, TN_BOOL) X("Clip", LZ_CLIP, REALS)

#define BINARY_OPS(X) \
  X("Add", LZ_ADD, NUMBERS) X("Sub", LZ_SUB, NUMBERS) X("Mul", LZ_MUL, NUMBERS) \
  X("Div", LZ_DIV, NUMBERS) X("Mod", LZ_MOD, NUMBERS) X("Pow", LZ_POW, REALS) \
  X("Min", LZ_MIN, NUMBERS) X("Max", LZ_MAX, NUMBERS) \
  X("Sum", LZ_ADD, REALS) X("Mean", LZ_MEAN, REALS) X("Equal", LZ_EQUAL, NUMBERS, TN_BOOL) \
  X("Less", LZ_LESS, NUMBERS) X("LessOrEqual", LZ_LESS_OR_EQUAL, NUMBERS) \
  X("Greater", LZ_GREATER, NUMBERS) X("GreaterOrEqual", LZ_GREATER_OR_EQUAL, NUMBERS) \
  X("And", LZ_AND, TN_BOOL) X("Or", LZ_OR, TN_BOOL) X("Xor", LZ_XOR, TN_BOOL)

#define NAMED_OP(name, code, ...) {name, code},
static const struct {
  const char *name;
  lz_op op;
} unary_ops[] = {UNARY_OPS(NAMED_OP)};

static const tn_dtype types[] = {
    [LZ_BOOL] = TN_BOOL,       [LZ_INT8] = TN_INT8,       [LZ_INT16] = TN_INT16,
    [LZ_INT32] = TN_INT32,     [LZ_INT64] = TN_INT64,     [LZ_UINT8] = TN_UINT8,
    [LZ_UINT16] = TN_UINT16,   [LZ_UINT32] = TN_UINT32,   [LZ_FLOAT16] = TN_FLOAT16,
    [LZ_FLOAT32] = TN_FLOAT32, [LZ_FLOAT64] = TN_FLOAT64};
// clang-format on

lz_function lz_function_of(lz_operation operation) {
  lz_function function = {LZ_IDENTITY, (float)tn_attr_float(&operation, "alpha"),
                          (float)tn_attr_float(&operation, "beta")};
  for (uint32_t i = 0; i < TN_COUNT(unary_ops); i++) {
    function.op = strcmp(unary_ops[i].name, operation.op) == 0 ? unary_ops[i].op : function.op;
  }
  if (function.op == LZ_GELU && tn_attr_is(&operation, "approximate", "tanh")) {
    function.op = LZ_GELU_TANH;
  }
  return function.op == LZ_CLIP ? (lz_function){LZ_CLIP, -INFINITY, INFINITY} : function;
}

static tn_status type_of(const tn_call *call, const tn_view *view, uint32_t *out_type) {
  for (*out_type = 0; *out_type < TN_COUNT(types); ++*out_type) {
    if (types[*out_type] == view->dtype) {
      return TN_OK;
    }
  }
  return tn_decline(call, "bfloat16, uint64 and the narrow types are not supported");
}

// Completes a step that maps `a` and `b` to the output, and adds it.
static tn_status add(tn_call *call, lz_step *step, const tn_view *a, const tn_view *b) {
  const tn_view *y = call->outputs[0];
  const lz_axes axes = lz_axes_of(y, a, b, NULL);
  TN_TRY(lz_walk_from(call->device_state, &axes, &step->params.map.walk));
  TN_TRY(type_of(call, a, &step->params.map.source));
  TN_TRY(type_of(call, y, &step->params.map.target));
  step->params_size = sizeof step->params.map;
  return lz_add_map(call, step, y->count);
}

static bool is_real(const tn_view *view) {
  return TN_DTYPE_CODE(view->dtype) == TN_CODE_FLOAT;
}

static tn_status add_binary(tn_call *call, lz_function function, const tn_view *a,
                            lz_pointer from_a, uint32_t second) {
  const tn_view *b = call->inputs[second];
  if (a->dtype != b->dtype) {
    return tn_decline(call, "the inputs' types differ");
  }
  lz_step step = {.source = "elementwise",
                  .name = call->outputs[0]->dtype == TN_BOOL ? "compare" : "binary",
                  .dtype = a->dtype,
                  .params.map.function = function,
                  .pointers = {from_a, lz_input(call, second), lz_output(call, 0)}};
  if (!is_real(a)) {
    const bool divides = function.op == LZ_DIV || function.op == LZ_MOD || function.op == LZ_FMOD;
    step.source = step.name = "integer";
    step.takes_alarm = true;
    step.cause = divides ? LZ_ZERO_DIVISOR : LZ_NO_CAUSE;
  }
  return add(call, &step, a, b);
}

// The kernels take attributes as float32, which is too coarse for float64 unless it is exact.
static tn_status check_precision(const tn_call *call) {
  if (call->inputs[0]->dtype != TN_FLOAT64) {
    return TN_OK;
  }
  for (uint32_t i = 0; i < call->attr_count; i++) {
    const tn_attr *attr = call->attrs[i];
    const bool matters = attr && attr->type == TN_ATTR_FLOAT && strcmp(attr->name, "momentum") != 0;
    if (matters && (float)attr->f != attr->f) {
      return tn_decline(call, "'%s' needs more precision than float32 has", attr->name);
    }
  }
  return TN_OK;
}

static tn_status plan_unary(tn_call *call, lz_op op) {
  const tn_view *x = call->inputs[0];
  const lz_function function = lz_function_of(LZ_OPERATION(call));
  if (tn_output(call, 1)) {
    return tn_decline(call, "the mask is not computed");
  }
  TN_TRY(check_precision(call));
  if (!is_real(x) || op == LZ_IS_NAN) {
    return add_binary(call, function, x, lz_input(call, 0), 0);
  }
  lz_step step = {.source = "elementwise",
                  .name = "unary",
                  .dtype = x->dtype,
                  .params.map.function = function,
                  .pointers = {lz_input(call, 0), lz_output(call, 0)}};
  if (op == LZ_CLIP) {
    step.name = "clip_between";
    step.pointers[1] = lz_input(call, 1);
    step.pointers[2] = lz_input(call, 2);
    step.pointers[3] = lz_output(call, 0);
  }
  return add(call, &step, x, NULL);
}

// Inputs after the second are folded into the output, one at a time.
static tn_status plan_binary(tn_call *call, lz_op op) {
  const tn_view *first = call->inputs[0];
  const uint32_t count = call->input_count;
  if (op == LZ_MOD && tn_attr_int(call, "fmod")) {
    op = LZ_FMOD;
  } else if (op == LZ_MOD && is_real(first)) {
    return tn_decline(call, "floating-point Mod needs fmod=1");
  }
  if (count > 2 && first->dtype == TN_FLOAT16 && op != LZ_MIN && op != LZ_MAX) {
    return tn_decline(call, "the partial sums of more than two inputs would be rounded to float16");
  }
  if (count == 1) {
    return add_binary(call, (lz_function){.op = LZ_MAX}, first, lz_input(call, 0), 0);
  }
  for (uint32_t i = 1; i < count; i++) {
    const lz_function function = {op == LZ_MEAN && i + 1 < count ? LZ_ADD : op, (float)count, 0};
    if (i == 1) {
      TN_TRY(add_binary(call, function, first, lz_input(call, 0), i));
    } else {
      TN_TRY(add_binary(call, function, call->outputs[0], lz_output(call, 0), i));
    }
  }
  return TN_OK;
}

static tn_status plan_cast(tn_call *call, lz_op op) {
  (void)op;
  const bool wide = call->inputs[0]->dtype == TN_FLOAT64 || call->outputs[0]->dtype == TN_FLOAT64;
  lz_step step = {.source = "cast",
                  .name = "cast",
                  .dtype = wide ? TN_FLOAT64 : TN_FLOAT32,
                  .pointers = {lz_input(call, 0), lz_output(call, 0)}};
  return add(call, &step, call->inputs[0], NULL);
}

static tn_status plan_batch_normalization(tn_call *call, lz_op op) {
  (void)op;
  const tn_view *x = call->inputs[0];
  if (call->inputs[1]->dtype != x->dtype || call->inputs[3]->dtype != x->dtype) {
    return tn_decline(call, "the inputs' types differ");
  }
  TN_TRY(check_precision(call));
  lz_step step = {.source = "elementwise",
                  .name = "batch_normalize",
                  .dtype = x->dtype,
                  .params.map.function.alpha = (float)tn_attr_float(call, "epsilon"),
                  .pointers = {lz_input(call, 0), lz_input(call, 1), lz_input(call, 2),
                               lz_input(call, 3), lz_input(call, 4), lz_output(call, 0)}};
  lz_channels channels;
  return add(call, &step, x, lz_channels_of(call->inputs[1], x->rank, &channels));
}

// clang-format off
#define UNARY(name, code, ...) \
  LZ_KERNEL(name, plan_unary, code, LZ_STRIDED, .types = TN_TYPES(__VA_ARGS__)),
#define BINARY(name, code, ...) \
  LZ_KERNEL(name, plan_binary, code, LZ_STRIDED, .types = TN_TYPES(__VA_ARGS__)),

static const tn_kernel_def kernels[] = {
    UNARY_OPS(UNARY)
    BINARY_OPS(BINARY)
    LZ_KERNEL("PRelu", plan_binary, LZ_PRELU, LZ_STRIDED, .types = TN_TYPES(REALS), .revision = 1),
    LZ_KERNEL("Cast", plan_cast, LZ_IDENTITY, LZ_STRIDED, .types = TN_TYPES(NUMBERS, TN_BOOL),
              .revision = 1),
    LZ_KERNEL("BatchNormalization", plan_batch_normalization, LZ_IDENTITY, LZ_DENSE,
              .types = TN_TYPES(REALS)),
};
// clang-format on

const tn_manifest lz_elementwise = TN_PART(TN_KERNELS(kernels));
