// Ops that map each element on its own: arithmetic, activations, Clip and Dropout.
#include "reference.h"

// Changes a run of numbers in place, from the input's domain to the output's.
typedef void (*mapping)(const tn_call *call, ref_number *values, int64_t count);

typedef struct map_job {
  const tn_call *call;
  mapping map;
} map_job;

static void map_range(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const map_job *job = data;
  ref_number values[REF_CHUNK];
  for (int64_t first = begin; first < end; first += REF_CHUNK) {
    const int64_t count = tn_min(REF_CHUNK, end - first);
    ref_load(job->call->inputs[0], first, 1, count, values);
    job->map(job->call, values, count);
    ref_store(job->call->outputs[0], first, 1, count, values);
  }
}

static tn_status run_mapping(const tn_call *call, mapping map) {
  map_job job = {call, map};
  tn_parallel_for(call, call->outputs[0]->count, REF_GRAIN, map_range, &job);
  return TN_OK;
}

// NaN passes through.
static double clamp(double x, double low, double high) {
  const double raised = x < low ? low : x;
  return raised > high ? high : raised;
}

static double sign(double x) {
  return isnan(x) ? x : (double)((x > 0) - (x < 0));
}

static double softplus(double x) {
  return (x > 0 ? x : 0) + log1p(exp(-fabs(x)));
}

static double gelu(double x, bool approximate) {
  if (approximate) {
    return 0.5 * x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
  }
  return 0.5 * x * erfc(-x / M_SQRT2);
}

// clang-format off

// X(op, formula in x, doc, kind)
#define REAL_OPS(X) \
  X(Floor, floor(x), "Rounds down.", CORE) \
  X(Ceil, ceil(x), "Rounds up.", DECOMPOSED) \
  X(Round, nearbyint(x), "Rounds to the nearest integer, and halves to the even one.", DECOMPOSED) \
  X(Reciprocal, 1 / x, "1 / x.", DECOMPOSED) \
  X(Sqrt, sqrt(x), "The square root; NaN below zero.", CORE) \
  X(Exp, exp(x), "e to the power of x.", CORE) \
  X(Log, log(x), "The natural logarithm; NaN below zero.", CORE) \
  X(Erf, erf(x), "The error function.", CORE) \
  X(Sin, sin(x), "The sine of an angle in radians.", CORE) \
  X(Cos, cos(x), "The cosine of an angle in radians.", CORE) \
  X(Tanh, tanh(x), "The hyperbolic tangent.", CORE) \
  X(Tan, tan(x), "The tangent of an angle in radians.", NEW_DECOMPOSED) \
  X(Asin, asin(x), "The inverse of Sin.", NEW_DECOMPOSED) \
  X(Acos, acos(x), "The inverse of Cos.", NEW_DECOMPOSED) \
  X(Atan, atan(x), "The inverse of Tan.", NEW_DECOMPOSED) \
  X(Sinh, sinh(x), "The hyperbolic sine.", NEW_DECOMPOSED) \
  X(Cosh, cosh(x), "The hyperbolic cosine.", NEW_DECOMPOSED) \
  X(Asinh, asinh(x), "The inverse of Sinh.", NEW_DECOMPOSED) \
  X(Acosh, acosh(x), "The inverse of Cosh; NaN below 1.", NEW_DECOMPOSED) \
  X(Atanh, atanh(x), "The inverse of Tanh.", NEW_DECOMPOSED) \
  X(Expm1, expm1(x), "exp(x) - 1, which stays exact near zero.", NEW_DECOMPOSED) \
  X(Log1p, log1p(x), "log(1 + x), which stays exact near zero.", NEW_DECOMPOSED) \
  X(Sigmoid, 1 / (1 + exp(-x)), "1 / (1 + exp(-x)).", DECOMPOSED) \
  X(Softplus, softplus(x), "log(1 + exp(x)), without overflow.", DECOMPOSED) \
  X(HardSwish, x * clamp(x / 6 + 0.5, 0, 1), "x * max(0, min(1, x / 6 + 1 / 2)).", DECOMPOSED)

// X(op, formula in x, alpha, beta and approximate, doc, attributes)
#define ACTIVATIONS(X) \
  X(LeakyRelu, x < 0 ? alpha * x : x, "alpha * x below zero, else x.", FLOAT("alpha", 0.01)) \
  X(Elu, x < 0 ? alpha * expm1(x) : x, "alpha * (exp(x) - 1) below zero, else x.", \
    FLOAT("alpha", 1)) \
  X(HardSigmoid, clamp(alpha * x + beta, 0, 1), "max(0, min(1, alpha * x + beta)).", \
    FLOAT("alpha", 0.2), FLOAT("beta", 0.5)) \
  X(Gelu, gelu(x, approximate), \
    "x * (1 + erf(x / sqrt(2))) / 2, or its approximation with tanh.", \
    CHOICE("approximate", "none", "none|tanh"))

// X(op, formula in x, formula in u and negative, doc, types)
#define NUMBER_OPS(X) \
  X(Abs, fabs(x), negative ? -u : u, \
    "The absolute value. The lowest integer of a type stays as it is.", ref_numbers) \
  X(Neg, -x, -u, "-x. The lowest integer of a type stays as it is.", ref_signed) \
  X(Sign, sign(x), negative ? UINT64_MAX : u != 0, "-1, 0 or 1; NaN stays NaN.", ref_numbers) \
  X(Relu, x < 0 ? 0 : x, negative ? 0 : u, "max(0, x); NaN stays NaN.", ref_signed) \
  X(Not, x, !u, "Logical negation.", ref_bool)

#define DEFINE_RUN(op) \
  static tn_status run_##op(const tn_call *call) { \
    return run_mapping(call, map_##op); \
  }

#define DEFINE_REAL(op, formula, ...) \
  static void map_##op(const tn_call *call, ref_number *values, int64_t count) { \
    const double alpha = tn_attr_float(call, "alpha"); \
    const double beta = tn_attr_float(call, "beta"); \
    const bool approximate = tn_attr_is(call, "approximate", "tanh"); \
    (void)alpha, (void)beta, (void)approximate; \
    for (int64_t k = 0; k < count; k++) { \
      const double x = values[k].f; \
      values[k].f = (formula); \
    } \
  } \
  DEFINE_RUN(op)

#define DEFINE_NUMBER(op, real, integer, ...) \
  static void map_##op(const tn_call *call, ref_number *values, int64_t count) { \
    const ref_domain domain = ref_domain_of(call->inputs[0]->dtype); \
    for (int64_t k = 0; k < count; k++) { \
      const double x = values[k].f; \
      const uint64_t u = values[k].u; \
      const bool negative = domain == REF_SIGNED && values[k].i < 0; \
      (void)negative; \
      values[k] = domain == REF_REAL ? (ref_number){.f = (real)} : (ref_number){.u = (integer)}; \
    } \
  } \
  DEFINE_RUN(op)

REAL_OPS(DEFINE_REAL)
ACTIVATIONS(DEFINE_REAL)
NUMBER_OPS(DEFINE_NUMBER)

// clang-format on

static tn_status infer_is_nan(const tn_call *call) {
  return ref_set_output_type(call, 0, TN_BOOL);
}

static void map_IsNaN(const tn_call *call, ref_number *values, int64_t count) {
  (void)call;
  for (int64_t k = 0; k < count; k++) {
    values[k].u = isnan(values[k].f) != 0;
  }
}
DEFINE_RUN(IsNaN)

static void map_BitwiseNot(const tn_call *call, ref_number *values, int64_t count) {
  (void)call;
  for (int64_t k = 0; k < count; k++) {
    values[k].u = ~values[k].u;
  }
}
DEFINE_RUN(BitwiseNot)

static tn_status infer_clip(const tn_call *call) {
  TN_TRY(ref_check_scalar(call, 1, "min"));
  TN_TRY(ref_check_scalar(call, 2, "max"));
  return tn_set_output_like(call, 0, call->inputs[0]);
}

static void map_Clip(const tn_call *call, ref_number *values, int64_t count) {
  const tn_dtype dtype = call->inputs[0]->dtype;
  const ref_domain domain = ref_domain_of(dtype);
  const ref_number low = tn_input(call, 1) ? ref_get(call->inputs[1], 0) : ref_lowest(dtype);
  const ref_number high = tn_input(call, 2) ? ref_get(call->inputs[2], 0) : ref_highest(dtype);
  for (int64_t k = 0; k < count; k++) {
    values[k] = ref_minimum[domain](ref_maximum[domain](values[k], low), high);
  }
}
DEFINE_RUN(Clip)

static tn_status infer_dropout(const tn_call *call) {
  TN_TRY(ref_check_scalar(call, 1, "ratio"));
  TN_TRY(ref_check_scalar(call, 2, "training_mode"));
  const bool training = tn_input(call, 2) && ref_get(call->inputs[2], 0).u;
  const bool drops = !tn_input(call, 1) || ref_get_real(call->inputs[1], 0) != 0;
  if (training && drops) {
    return tn_fail(call, TN_UNSUPPORTED, "training mode is not supported");
  }
  TN_TRY(tn_set_output_like(call, 0, call->inputs[0]));
  return ref_set_output_type(call, 1, TN_BOOL);
}

static tn_status run_dropout(const tn_call *call) {
  ref_copy(call->outputs[0], 0, call->inputs[0], 0, call->inputs[0]->count);
  if (tn_output(call, 1)) {
    memset(call->outputs[1]->data, 1, (size_t)call->outputs[1]->count);
  }
  return TN_OK;
}

// clang-format off
#define UNARY(op, text, types) \
  .name = #op, .doc = (text), TN_INPUTS(IN("X", types)), TN_OUTPUTS(OUT("Y"))
#define REAL_OP(op, formula, text, kind) TN_OP(UNARY(op, text, ref_floats), kind(COMPUTES)),
#define ACTIVATION_OP(op, formula, text, ...) \
  TN_OP(UNARY(op, text, ref_floats), DECOMPOSED(COMPUTES), TN_ATTRS(__VA_ARGS__)),
#define NUMBER_OP(op, real, integer, text, types) \
  TN_OP(UNARY(op, text, types), DECOMPOSED(COMPUTES)),
#define UNARY_KERNEL(op, ...) KERNEL(#op, .run = run_##op),

static const tn_op_def ops[] = {
    REAL_OPS(REAL_OP)
    ACTIVATIONS(ACTIVATION_OP)
    NUMBER_OPS(NUMBER_OP)
    TN_OP(UNARY(IsNaN, "Whether each element is NaN, as bool.", ref_floats), .infer = infer_is_nan,
          DECOMPOSED(SELECTS)),
    TN_OP(UNARY(BitwiseNot, "Inverts every bit.", ref_integers), NEW_DECOMPOSED(0)),
    TN_OP(.name = "Clip", .infer = infer_clip, DECOMPOSED(COMPUTES),
          .doc = "min(max, max(min, input)), where each bound is one value. NaN stays NaN.",
          TN_INPUTS(IN("input", ref_numbers), PORT("min", ref_numbers, 'T', TN_PORT_OPTIONAL),
                    PORT("max", ref_numbers, 'T', TN_PORT_OPTIONAL)),
          TN_OUTPUTS(OUT("output"))),
    TN_OP(.name = "Dropout", .infer = infer_dropout, DECOMPOSED(SELECTS),
          .doc = "For inference: copies its input, and the mask is all true. Training mode is "
                 "refused, unless the ratio is 0.",
          TN_INPUTS(IN("data", ref_floats), OTHER("ratio", ref_floats, OPTIONAL_VALUE),
                    OTHER("training_mode", ref_bool, OPTIONAL_VALUE)),
          TN_OUTPUTS(OUT("output"), OTHER("mask", ref_bool, TN_PORT_OPTIONAL)),
          TN_ATTRS(NO_DEFAULT("seed", TN_ATTR_INT))),
};

static const tn_kernel_def kernels[] = {
    REAL_OPS(UNARY_KERNEL)
    ACTIVATIONS(UNARY_KERNEL)
    NUMBER_OPS(UNARY_KERNEL)
    KERNEL("IsNaN", .run = run_IsNaN),
    KERNEL("BitwiseNot", .run = run_BitwiseNot),
    KERNEL("Clip", .run = run_Clip),
    KERNEL("Dropout", .run = run_dropout),
};
// clang-format on

const tn_manifest ref_unary = TN_PART(TN_OPS(ops), TN_KERNELS(kernels));
