// Ops that broadcast their inputs against each other, and combine them element by element.
#include "reference.h"

// The lowest integer divided by -1 overflows, and traps on x86.
static int64_t quotient(int64_t a, int64_t b) {
  return b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b;
}

static int64_t truncated_rest(int64_t a, int64_t b) {
  return b == -1 ? 0 : a % b;
}

static int64_t floored_rest(int64_t a, int64_t b) {
  const int64_t rest = truncated_rest(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static double floored_real_rest(double a, double b) {
  const double rest = fmod(a, b);
  if (rest == 0) {
    return copysign(0, b);
  }
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

static uint64_t shifted_left(ref_number a, ref_number b) {
  return b.u < 64 ? a.u << b.u : 0;
}

// clang-format off
#define OPERATION(name, member, formula) \
  static ref_number name(ref_number a, ref_number b) { \
    return (ref_number){.member = (formula)}; \
  }

// The formulas for reals, signed and unsigned integers. `member` holds the result for reals.
#define OPERATOR(linkage, name, member, real, with_sign, without_sign) \
  OPERATION(name##_real, member, real) \
  OPERATION(name##_signed, u, (uint64_t)(with_sign)) \
  OPERATION(name##_unsigned, u, without_sign) \
  linkage ref_operator name = {name##_real, name##_signed, name##_unsigned};

OPERATOR(const, ref_add, f, a.f + b.f, a.u + b.u, a.u + b.u)
OPERATOR(const, ref_multiply, f, a.f * b.f, a.u * b.u, a.u * b.u)
OPERATOR(const, ref_minimum, f, a.f < b.f || isnan(a.f) ? a.f : b.f, tn_min(a.i, b.i),
         a.u < b.u ? a.u : b.u)
OPERATOR(const, ref_maximum, f, a.f > b.f || isnan(a.f) ? a.f : b.f, tn_max(a.i, b.i),
         a.u > b.u ? a.u : b.u)
OPERATOR(static const, subtract, f, a.f - b.f, a.u - b.u, a.u - b.u)
OPERATOR(static const, divide, f, a.f / b.f, quotient(a.i, b.i), a.u / b.u)
OPERATOR(static const, truncated_mod, f, fmod(a.f, b.f), truncated_rest(a.i, b.i), a.u % b.u)
OPERATOR(static const, floored_mod, f, floored_real_rest(a.f, b.f), floored_rest(a.i, b.i),
         a.u % b.u)
OPERATOR(static const, prelu, f, a.f < 0 ? a.f * b.f : a.f, a.i < 0 ? a.u * b.u : a.u,
         ((void)b, a.u))
OPERATOR(static const, equal, u, a.f == b.f, a.i == b.i, a.u == b.u)
OPERATOR(static const, unequal, u, a.f != b.f, a.i != b.i, a.u != b.u)
OPERATOR(static const, less, u, a.f < b.f, a.i < b.i, a.u < b.u)
OPERATOR(static const, less_or_equal, u, a.f <= b.f, a.i <= b.i, a.u <= b.u)
OPERATOR(static const, greater, u, a.f > b.f, a.i > b.i, a.u > b.u)
OPERATOR(static const, greater_or_equal, u, a.f >= b.f, a.i >= b.i, a.u >= b.u)

#define INTEGER_OPERATOR(name, with_sign, without_sign) \
  OPERATION(name##_signed, u, (uint64_t)(with_sign)) \
  OPERATION(name##_unsigned, u, without_sign) \
  static const ref_operator name = {NULL, name##_signed, name##_unsigned};

INTEGER_OPERATOR(bitwise_and, a.u & b.u, a.u & b.u)
INTEGER_OPERATOR(bitwise_or, a.u | b.u, a.u | b.u)
INTEGER_OPERATOR(bitwise_xor, a.u ^ b.u, a.u ^ b.u)
INTEGER_OPERATOR(shift_left, shifted_left(a, b), shifted_left(a, b))
INTEGER_OPERATOR(shift_right, a.i >> (b.u < 64 ? b.u : 63), b.u < 64 ? a.u >> b.u : 0)
// clang-format on

typedef struct chunk {
  const tn_call *call;
  const ref_operation *operations;
  int64_t first;
  int64_t count;
} chunk;

// Computes a chunk of the output.
typedef void (*chunk_fn)(const chunk *at, ref_number *out);

typedef struct broadcast_job {
  const tn_call *call;
  const ref_operation *operations;
  chunk_fn compute;
} broadcast_job;

static void compute_range(void *data, int64_t begin, int64_t end, uint32_t worker) {
  (void)worker;
  const broadcast_job *job = data;
  ref_number values[REF_CHUNK];
  for (int64_t first = begin; first < end; first += REF_CHUNK) {
    const chunk at = {job->call, job->operations, first, tn_min(REF_CHUNK, end - first)};
    job->compute(&at, values);
    ref_store(job->call->outputs[0], first, 1, at.count, values);
  }
}

static tn_status run_chunks(const tn_call *call, chunk_fn compute,
                            const ref_operation *operations) {
  broadcast_job job = {call, operations, compute};
  tn_parallel_for(call, call->outputs[0]->count, REF_GRAIN, compute_range, &job);
  return TN_OK;
}

static void load_input(const chunk *at, uint32_t input, ref_number *out) {
  ref_load_broadcast(at->call->inputs[input], at->call->outputs[0], at->first, at->count, out);
}

static void fold(const chunk *at, ref_number *out) {
  const ref_operation combine = at->operations[ref_domain_of(at->call->inputs[0]->dtype)];
  ref_number next[REF_CHUNK];
  load_input(at, 0, out);
  for (uint32_t input = 1; input < at->call->input_count; input++) {
    load_input(at, input, next);
    for (int64_t k = 0; k < at->count; k++) {
      out[k] = combine(out[k], next[k]);
    }
  }
}

static void average(const chunk *at, ref_number *out) {
  fold(at, out);
  for (int64_t k = 0; k < at->count; k++) {
    out[k].f /= at->call->input_count;
  }
}

static void choose(const chunk *at, ref_number *out) {
  ref_number condition[REF_CHUNK];
  ref_number otherwise[REF_CHUNK];
  load_input(at, 0, condition);
  load_input(at, 1, out);
  load_input(at, 2, otherwise);
  for (int64_t k = 0; k < at->count; k++) {
    out[k] = condition[k].u ? out[k] : otherwise[k];
  }
}

static uint64_t integer_power(ref_number base, ref_number exponent, bool negative) {
  if (negative && base.i != 1 && base.i != -1) {
    return 0;
  }
  uint64_t result = 1;
  for (; exponent.u != 0; exponent.u >>= 1, base.u *= base.u) {
    result *= exponent.u & 1 ? base.u : 1;
  }
  return result;
}

static void power(const chunk *at, ref_number *out) {
  const tn_dtype dtype = at->call->inputs[0]->dtype;
  const ref_domain of_exponent = ref_domain_of(at->call->inputs[1]->dtype);
  ref_number exponents[REF_CHUNK];
  load_input(at, 0, out);
  load_input(at, 1, exponents);
  if (ref_domain_of(dtype) != REF_REAL && of_exponent != REF_REAL) {
    for (int64_t k = 0; k < at->count; k++) {
      const bool negative = of_exponent == REF_SIGNED && exponents[k].i < 0;
      out[k].u = integer_power(out[k], exponents[k], negative);
    }
    return;
  }
  ref_convert(out, at->count, ref_domain_of(dtype), TN_FLOAT64);
  ref_convert(exponents, at->count, of_exponent, TN_FLOAT64);
  for (int64_t k = 0; k < at->count; k++) {
    out[k].f = pow(out[k].f, exponents[k].f);
  }
  ref_convert(out, at->count, REF_REAL, dtype);
}

static tn_status run_fold(const tn_call *call) {
  return run_chunks(call, fold, call->data);
}

static tn_status run_division(const tn_call *call, const ref_operation *operations) {
  const tn_view *divisor = call->inputs[1];
  if (ref_domain_of(divisor->dtype) != REF_REAL) {
    for (int64_t k = 0; k < divisor->count; k++) {
      if (ref_get(divisor, k).u == 0) {
        return tn_invalid(call, "integer division by zero: element %lld of B is 0", (long long)k);
      }
    }
  }
  return run_chunks(call, fold, operations);
}

static tn_status run_div(const tn_call *call) {
  return run_division(call, divide);
}

static tn_status run_mod(const tn_call *call) {
  return run_division(call, tn_attr_int(call, "fmod") ? truncated_mod : floored_mod);
}

static tn_status run_shift(const tn_call *call) {
  return run_chunks(call, fold, tn_attr_is(call, "direction", "LEFT") ? shift_left : shift_right);
}

static tn_status run_mean(const tn_call *call) {
  return run_chunks(call, average, ref_add);
}

static tn_status run_pow(const tn_call *call) {
  return run_chunks(call, power, NULL);
}

static tn_status run_where(const tn_call *call) {
  return run_chunks(call, choose, NULL);
}

static tn_status infer_as(const tn_call *call, tn_dtype dtype) {
  tn_shape shape;
  TN_TRY(tn_broadcast_inputs(call, &shape));
  return ref_set_output(call, 0, dtype, &shape);
}

static tn_status infer_same(const tn_call *call) {
  return infer_as(call, call->inputs[0]->dtype);
}

static tn_status infer_bool(const tn_call *call) {
  return infer_as(call, TN_BOOL);
}

static tn_status infer_where(const tn_call *call) {
  return infer_as(call, call->inputs[1]->dtype);
}

static tn_status infer_mod(const tn_call *call) {
  const int64_t mode = tn_attr_int(call, "fmod");
  return mode == 0 || mode == 1 ? infer_same(call) : tn_invalid(call, "'fmod' must be 0 or 1");
}

static tn_status infer_prelu(const tn_call *call) {
  if (!tn_broadcasts_to(call->inputs[1], call->inputs[0]->rank, call->inputs[0]->shape)) {
    TN_TRY(ref_need_revision(call, 1));
  }
  return infer_same(call);
}

// clang-format off
#define BINARY(op, kind, types, inference, text) \
  .name = (op), .doc = (text), .infer = (inference), kind, \
  TN_INPUTS(IN("A", types), IN("B", types)), TN_OUTPUTS(OUT("C"))
#define VARIADIC(op, types, text, ...) \
  TN_OP(.name = (op), .doc = (text), .infer = infer_same, __VA_ARGS__, \
        TN_INPUTS(PORT("data", types, 'T', TN_PORT_VARIADIC)), TN_OUTPUTS(OUT("result")))
#define FOLD(op, operations) KERNEL(op, .run = run_fold, .data = (void *)(operations))

static const tn_op_def ops[] = {
    TN_OP(BINARY("Add", CORE(COMPUTES), ref_numbers, infer_same,
                 "A + B, broadcast. Integers wrap.")),
    TN_OP(BINARY("Sub", CORE(COMPUTES), ref_numbers, infer_same,
                 "A - B, broadcast. Integers wrap.")),
    TN_OP(BINARY("Mul", CORE(COMPUTES), ref_numbers, infer_same,
                 "A * B, broadcast. Integers wrap.")),
    TN_OP(BINARY("Div", CORE(COMPUTES), ref_numbers, infer_same,
                 "A / B, broadcast. Integers round toward zero, and a zero divisor is an error.")),
    TN_OP(BINARY("Mod", CORE(COMPUTES), ref_numbers, infer_mod,
                 "The remainder of A / B, broadcast, with the sign of B, or of A if `fmod` is 1. "
                 "An integer divisor of zero is an error."),
          TN_ATTRS(INT("fmod", 0))),
    TN_OP(BINARY("And", DECOMPOSED(0), ref_bool, infer_bool, "Logical and, broadcast.")),
    TN_OP(BINARY("Or", DECOMPOSED(0), ref_bool, infer_bool, "Logical or, broadcast.")),
    TN_OP(BINARY("Xor", DECOMPOSED(0), ref_bool, infer_bool, "Logical exclusive or, broadcast.")),
    TN_OP(BINARY("BitwiseAnd", NEW_DECOMPOSED(0), ref_integers, infer_same, "A & B, broadcast.")),
    TN_OP(BINARY("BitwiseOr", NEW_DECOMPOSED(0), ref_integers, infer_same, "A | B, broadcast.")),
    TN_OP(BINARY("BitwiseXor", NEW_DECOMPOSED(0), ref_integers, infer_same, "A ^ B, broadcast.")),
    TN_OP(BINARY("BitShift", NEW_DECOMPOSED(0), ref_integers, infer_same,
                 "A shifted by B bits, broadcast. A shift to the right extends the sign. A distance "
                 "that is negative, or the type's width or more, shifts all bits out."),
          TN_ATTRS(TN_ATTR(.name = "direction", .type = TN_ATTR_STRING, .flags = TN_ATTR_REQUIRED,
                           .choices = "LEFT|RIGHT"))),
    TN_OP(BINARY("Equal", CORE(SELECTS), ref_all, infer_bool,
                 "A == B, broadcast, as bool. NaN equals nothing.")),
    TN_OP(BINARY("Less", CORE(SELECTS), ref_numbers, infer_bool, "A < B, broadcast, as bool.")),
    TN_OP(BINARY("LessOrEqual", DECOMPOSED(SELECTS), ref_numbers, infer_bool,
                 "A <= B, broadcast, as bool.")),
    TN_OP(BINARY("Greater", DECOMPOSED(SELECTS), ref_numbers, infer_bool,
                 "A > B, broadcast, as bool.")),
    TN_OP(BINARY("GreaterOrEqual", DECOMPOSED(SELECTS), ref_numbers, infer_bool,
                 "A >= B, broadcast, as bool.")),
    VARIADIC("Min", ref_numbers, "The smallest of the inputs, broadcast; NaN if any is NaN.",
             CORE(COMPUTES)),
    VARIADIC("Max", ref_numbers, "The largest of the inputs, broadcast; NaN if any is NaN.",
             CORE(COMPUTES)),
    VARIADIC("Sum", ref_floats, "The sum of the inputs, broadcast.", DECOMPOSED(COMPUTES),
             .simplify = ref_simplify_sum),
    VARIADIC("Mean", ref_floats, "The mean of the inputs, broadcast.", DECOMPOSED(COMPUTES)),
    TN_OP(.name = "Pow", .infer = infer_same, CORE(COMPUTES),
          .doc = "X to the power of Y, broadcast, in the type of X. An integer result loses its "
                 "fraction.",
          TN_INPUTS(IN("X", TN_TYPES(TN_FLOAT32, TN_FLOAT64, TN_FLOAT16, TN_BFLOAT16, TN_INT32,
                                     TN_INT64)),
                    OTHER("Y", ref_numbers, 0)),
          TN_OUTPUTS(OUT("Z"))),
    TN_OP(.name = "PRelu", .infer = infer_prelu, .revision = 1, DECOMPOSED(COMPUTES),
          .doc = "slope * X below zero, else X. The slope broadcasts to the shape of X, and from "
                 "revision 1 X to that of the slope too.",
          TN_INPUTS(IN("X", ref_wide), IN("slope", ref_wide)), TN_OUTPUTS(OUT("Y"))),
    TN_OP(.name = "Where", .infer = infer_where, CORE(SELECTS),
          .doc = "X where the condition holds, else Y. All three broadcast.",
          TN_INPUTS(OTHER("condition", ref_bool, 0), IN("X", ref_all), IN("Y", ref_all)),
          TN_OUTPUTS(OUT("output"))),
};

static const tn_kernel_def kernels[] = {
    FOLD("Add", ref_add),
    FOLD("Sub", subtract),
    FOLD("Mul", ref_multiply),
    FOLD("And", ref_minimum),
    FOLD("Or", ref_maximum),
    FOLD("Xor", unequal),
    FOLD("Equal", equal),
    FOLD("Less", less),
    FOLD("LessOrEqual", less_or_equal),
    FOLD("Greater", greater),
    FOLD("GreaterOrEqual", greater_or_equal),
    FOLD("Min", ref_minimum),
    FOLD("Max", ref_maximum),
    FOLD("Sum", ref_add),
    KERNEL("PRelu", .revision = 1, .run = run_fold, .data = (void *)prelu),
    FOLD("BitwiseAnd", bitwise_and),
    FOLD("BitwiseOr", bitwise_or),
    FOLD("BitwiseXor", bitwise_xor),
    KERNEL("BitShift", .run = run_shift),
    KERNEL("Div", .run = run_div),
    KERNEL("Mod", .run = run_mod),
    KERNEL("Mean", .run = run_mean),
    KERNEL("Pow", .run = run_pow),
    KERNEL("Where", .run = run_where),
};
// clang-format on

const tn_manifest ref_binary = TN_PART(TN_OPS(ops), TN_KERNELS(kernels));
