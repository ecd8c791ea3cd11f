// Plans the unary and broadcasting ops, Cast and BatchNormalization.
#include "ops/ops.h"

#include <math.h>
#include <tenon/sdk/narrow.h>

// clang-format off
#define REALS TN_FLOAT32, TN_FLOAT16, TN_FLOAT64
#define NUMBERS REALS, GPU_INTEGERS

#define UNARY_OPS(X) \
  X("Relu", GPU_RELU, NUMBERS) X("Abs", GPU_ABS, NUMBERS) X("Neg", GPU_NEG, NUMBERS) \
  X("Sign", GPU_SIGN, NUMBERS) X("LeakyRelu", GPU_LEAKY_RELU, REALS) X("Elu", GPU_ELU, REALS) \
  X("Sigmoid", GPU_SIGMOID, REALS) X("Tanh", GPU_TANH, REALS) X("Gelu", GPU_GELU, REALS) \
  X("HardSigmoid", GPU_HARD_SIGMOID, REALS) X("HardSwish", GPU_HARD_SWISH, REALS) \
  X("Softplus", GPU_SOFTPLUS, REALS) X("Floor", GPU_FLOOR, REALS) X("Ceil", GPU_CEIL, REALS) \
  X("Round", GPU_ROUND, REALS) X("Reciprocal", GPU_RECIPROCAL, REALS) X("Sqrt", GPU_SQRT, REALS) \
  X("Exp", GPU_EXP, REALS) X("Log", GPU_LOG, REALS) X("Erf", GPU_ERF, REALS) \
  X("Sin", GPU_SIN, REALS) X("Cos", GPU_COS, REALS) X("Dropout", GPU_IDENTITY, REALS) \
  X("IsNaN", GPU_IS_NAN, REALS) X("Not", GPU_NOT, TN_BOOL) X("Clip", GPU_CLIP, REALS)

#define BINARY_OPS(X) \
  X("Add", GPU_ADD, NUMBERS) X("Sub", GPU_SUB, NUMBERS) X("Mul", GPU_MUL, NUMBERS) \
  X("Div", GPU_DIV, NUMBERS) X("Mod", GPU_MOD, NUMBERS) X("Pow", GPU_POW, REALS) \
  X("Min", GPU_MIN, NUMBERS) X("Max", GPU_MAX, NUMBERS) \
  X("Sum", GPU_ADD, REALS) X("Mean", GPU_MEAN, REALS) X("Equal", GPU_EQUAL, NUMBERS, TN_BOOL) \
  X("Less", GPU_LESS, NUMBERS) X("LessOrEqual", GPU_LESS_OR_EQUAL, NUMBERS) \
  X("Greater", GPU_GREATER, NUMBERS) X("GreaterOrEqual", GPU_GREATER_OR_EQUAL, NUMBERS) \
  X("And", GPU_AND, TN_BOOL) X("Or", GPU_OR, TN_BOOL) X("Xor", GPU_XOR, TN_BOOL)

#define NAMED_OP(name, code, ...) {name, code},
static const struct {
  const char *name;
  gpu_op op;
} unary_ops[] = {UNARY_OPS(NAMED_OP)}, binary_ops[] = {BINARY_OPS(NAMED_OP)};

static const tn_dtype types[] = {
    [GPU_BOOL] = TN_BOOL,       [GPU_INT8] = TN_INT8,       [GPU_INT16] = TN_INT16,
    [GPU_INT32] = TN_INT32,     [GPU_INT64] = TN_INT64,     [GPU_UINT8] = TN_UINT8,
    [GPU_UINT16] = TN_UINT16,   [GPU_UINT32] = TN_UINT32,   [GPU_FLOAT16] = TN_FLOAT16,
    [GPU_FLOAT32] = TN_FLOAT32, [GPU_FLOAT64] = TN_FLOAT64};
// clang-format on

gpu_function gpu_function_of(gpu_operation operation) {
  gpu_function function = {GPU_IDENTITY, (float)tn_attr_float(&operation, "alpha"),
                           (float)tn_attr_float(&operation, "beta")};
  for (uint32_t i = 0; i < TN_COUNT(unary_ops); i++) {
    function.op = strcmp(unary_ops[i].name, operation.op) == 0 ? unary_ops[i].op : function.op;
  }
  if (function.op == GPU_GELU && tn_attr_is(&operation, "approximate", "tanh")) {
    function.op = GPU_GELU_TANH;
  }
  return function.op == GPU_CLIP ? (gpu_function){GPU_CLIP, -INFINITY, INFINITY} : function;
}

gpu_op gpu_binary_op_of(const char *name) {
  for (uint32_t i = 0; i < TN_COUNT(binary_ops); i++) {
    if (strcmp(binary_ops[i].name, name) == 0) {
      return binary_ops[i].op;
    }
  }
  return GPU_IDENTITY;
}

tn_status gpu_type_of(const tn_call *call, const tn_view *view, uint32_t *out_type) {
  for (*out_type = 0; *out_type < TN_COUNT(types); ++*out_type) {
    if (types[*out_type] == view->dtype) {
      return TN_OK;
    }
  }
  return tn_decline(call, "bfloat16, uint64 and the narrow types are not supported");
}

// Completes a step that maps `a` and `b` to the output, and adds it.
static tn_status add(tn_call *call, gpu_step *step, const tn_view *a, const tn_view *b) {
  const tn_view *y = call->outputs[0];
  const gpu_axes axes = gpu_axes_of(y, a, b, NULL);
  TN_TRY(gpu_walk_from(call->device_state, &axes, &step->params.map.walk));
  TN_TRY(gpu_type_of(call, a, &step->params.map.source));
  TN_TRY(gpu_type_of(call, y, &step->params.map.target));
  step->params_size = sizeof step->params.map;
  return gpu_add_map(call, step, y->count);
}

static bool is_real(const tn_view *view) {
  return TN_DTYPE_CODE(view->dtype) == TN_CODE_FLOAT;
}

static tn_status add_binary(tn_call *call, gpu_function function, const tn_view *a,
                            gpu_pointer from_a, uint32_t second) {
  const tn_view *b = call->inputs[second];
  if (a->dtype != b->dtype) {
    return tn_decline(call, "the inputs' types differ");
  }
  gpu_step step = {.source = "elementwise",
                   .name = call->outputs[0]->dtype == TN_BOOL ? "compare" : "binary",
                   .dtype = a->dtype,
                   .params.map.function = function,
                   .pointers = {from_a, gpu_input(call, second), gpu_output(call, 0)}};
  if (!is_real(a)) {
    const bool divides =
        function.op == GPU_DIV || function.op == GPU_MOD || function.op == GPU_FMOD;
    step.source = step.name = "integer";
    step.takes_alarm = true;
    step.cause = divides ? GPU_ZERO_DIVISOR : GPU_NO_CAUSE;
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

static tn_status plan_unary(tn_call *call, gpu_op op) {
  const tn_view *x = call->inputs[0];
  const gpu_function function = gpu_function_of(GPU_OPERATION(call));
  if (tn_output(call, 1)) {
    return tn_decline(call, "the mask is not computed");
  }
  TN_TRY(check_precision(call));
  if (!is_real(x) || op == GPU_IS_NAN) {
    return add_binary(call, function, x, gpu_input(call, 0), 0);
  }
  gpu_step step = {.source = "elementwise",
                   .name = "unary",
                   .dtype = x->dtype,
                   .params.map.function = function,
                   .pointers = {gpu_input(call, 0), gpu_output(call, 0)}};
  if (op == GPU_CLIP) {
    step.name = "clip_between";
    step.pointers[1] = gpu_input(call, 1);
    step.pointers[2] = gpu_input(call, 2);
    step.pointers[3] = gpu_output(call, 0);
  }
  return add(call, &step, x, NULL);
}

// Inputs after the second are folded into the output, one at a time.
static tn_status plan_binary(tn_call *call, gpu_op op) {
  const tn_view *first = call->inputs[0];
  const uint32_t count = call->input_count;
  if (op == GPU_MOD && tn_attr_int(call, "fmod")) {
    op = GPU_FMOD;
  } else if (op == GPU_MOD && is_real(first)) {
    return tn_decline(call, "floating-point Mod needs fmod=1");
  }
  if (count > 2 && first->dtype == TN_FLOAT16 && op != GPU_MIN && op != GPU_MAX) {
    return tn_decline(call, "the partial sums of more than two inputs would be rounded to float16");
  }
  if (count == 1) {
    return add_binary(call, (gpu_function){.op = GPU_MAX}, first, gpu_input(call, 0), 0);
  }
  for (uint32_t i = 1; i < count; i++) {
    const gpu_function function = {op == GPU_MEAN && i + 1 < count ? GPU_ADD : op, (float)count, 0};
    if (i == 1) {
      TN_TRY(add_binary(call, function, first, gpu_input(call, 0), i));
    } else {
      TN_TRY(add_binary(call, function, call->outputs[0], gpu_output(call, 0), i));
    }
  }
  return TN_OK;
}

static tn_status add_unpacking(tn_call *call, gpu_step *step) {
  TN_TRY(call->host->make_dense(call, 0));
  const tn_view *y = call->outputs[0];
  const int64_t length = y->rank ? y->shape[y->rank - 1] : 1;
  const gpu_axes axes = {.rank = 2,
                         .shape = {y->count / length, length},
                         .strides = {{tn_divide_up(length, 2), 0}, {0, 1}}};
  step->name = "unpack";
  step->pointers[0] = gpu_input(call, 0);
  step->params.map.source = call->inputs[0]->dtype == TN_INT4X2 ? GPU_INT8 : GPU_UINT8;
  step->params_size = sizeof step->params.map;
  TN_TRY(gpu_type_of(call, y, &step->params.map.target));
  TN_TRY(gpu_walk_from(call->device_state, &axes, &step->params.map.walk));
  return gpu_add_map(call, step, y->count);
}

static tn_status plan_cast(tn_call *call, gpu_op op) {
  (void)op;
  const bool wide = call->inputs[0]->dtype == TN_FLOAT64 || call->outputs[0]->dtype == TN_FLOAT64;
  gpu_step step = {.source = "cast",
                   .name = "cast",
                   .dtype = wide ? TN_FLOAT64 : TN_FLOAT32,
                   .pointers = {gpu_input(call, 0), gpu_output(call, 0)}};
  return tn_is_4_bit(call->inputs[0]->dtype) ? add_unpacking(call, &step)
                                             : add(call, &step, call->inputs[0], NULL);
}

static tn_status plan_batch_normalization(tn_call *call, gpu_op op) {
  (void)op;
  const tn_view *x = call->inputs[0];
  if (call->inputs[1]->dtype != x->dtype || call->inputs[3]->dtype != x->dtype) {
    return tn_decline(call, "the inputs' types differ");
  }
  TN_TRY(check_precision(call));
  gpu_step step = {.source = "elementwise",
                   .name = "batch_normalize",
                   .dtype = x->dtype,
                   .params.map.function.alpha = (float)tn_attr_float(call, "epsilon"),
                   .pointers = {gpu_input(call, 0), gpu_input(call, 1), gpu_input(call, 2),
                                gpu_input(call, 3), gpu_input(call, 4), gpu_output(call, 0)}};
  gpu_channels channels;
  return add(call, &step, x, gpu_channels_of(call->inputs[1], x->rank, &channels));
}

// clang-format off
#define UNARY(name, code, ...) \
  GPU_KERNEL(name, plan_unary, code, GPU_STRIDED, .types = TN_TYPES(__VA_ARGS__)),
#define BINARY(name, code, ...) \
  GPU_KERNEL(name, plan_binary, code, GPU_STRIDED, .types = TN_TYPES(__VA_ARGS__)),

static const tn_kernel_def kernels[] = {
    UNARY_OPS(UNARY)
    BINARY_OPS(BINARY)
    GPU_KERNEL("PRelu", plan_binary, GPU_PRELU, GPU_STRIDED, .types = TN_TYPES(REALS), .revision = 1),
    GPU_KERNEL("Cast", plan_cast, GPU_IDENTITY, GPU_STRIDED, .revision = 1,
              .types = TN_TYPES(NUMBERS, TN_BOOL, TN_INT4X2, TN_UINT4X2)),
    GPU_KERNEL("BatchNormalization", plan_batch_normalization, GPU_IDENTITY, GPU_DENSE,
              .types = TN_TYPES(REALS)),
};
// clang-format on

const tn_manifest gpu_elementwise = TN_PART(TN_KERNELS(kernels));
