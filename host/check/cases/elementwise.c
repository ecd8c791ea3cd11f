// Cases for the ops that work element by element, quantisation included.
#include "cases/recipes.h"

static int any_input(test_case *c, range values) {
  return add_input(c, draw_shape(c, 0, 5), values);
}

static void unary(test_case *c) {
  NODE(c, c->op, any_input(c, ANY));
}

static void of_positive(test_case *c) {
  NODE(c, c->op, any_input(c, POSITIVE));
}

static void of_unit(test_case *c) {
  NODE(c, c->op, any_input(c, (range){-0.99, 0.99, 0}));
}

static void above_one(test_case *c) {
  NODE(c, c->op, any_input(c, (range){1.01, 9, 0}));
}

static void rounding(test_case *c) {
  NODE(c, c->op, any_input(c, (range){-6, 6, 0.25}));
}

static void with_alpha(test_case *c) {
  unary(c);
  if (!one_in(c, 4)) {
    set_float(c, "alpha", PICK(c, double, 0.1, 0.3, 1.5, -0.5));
  }
}

static void hard_sigmoid(test_case *c) {
  with_alpha(c);
  if (one_in(c, 2)) {
    set_float(c, "beta", PICK(c, double, 0.2, 0.7));
  }
}

static void gelu(test_case *c) {
  unary(c);
  if (!one_in(c, 4)) {
    set_string(c, "approximate", one_in(c, 2) ? "tanh" : "none");
  }
}

static void clip(test_case *c) {
  const int x = any_input(c, ANY);
  const double least = (double)draw(c, is_signed(c->dtype) ? -2 : 0, 1);
  const int low = one_in(c, 4) ? ABSENT : add_scalar(c, c->dtype, least);
  const int high = one_in(c, 4) ? ABSENT : add_scalar(c, c->dtype, (double)draw(c, 0, 3));
  NODE(c, c->op, x, low, high);
}

// Some cases of an op that has the narrow types use one, and so need its revision 1.
static bool goes_narrow(test_case *c) {
  return c->style == STYLE_ODD && one_in(c, 2);
}

// As ONNX numbers them.
static int64_t draw_narrow_type(test_case *c) {
  return PICK(c, int64_t, 17, 18, 19, 20, 21, 22, 22);
}

// Any bits for pairs, and for a float8 those of a finite value.
static int add_narrow(test_case *c, shape of) {
  const tn_dtype dtype = PICK(c, tn_dtype, TN_INT4X2, TN_INT4X2, TN_UINT4X2, TN_FLOAT8_E4M3FN,
                              TN_FLOAT8_E4M3FNUZ, TN_FLOAT8_E5M2, TN_FLOAT8_E5M2FNUZ);
  return add_data(c, dtype, of, (range){0, TN_DTYPE_LANES(dtype) == 2 ? 255 : 120, 1});
}

// Half of the rows of pairs have an odd length.
static int maybe_length(test_case *c, int x) {
  const case_array *pairs = &c->values[x].array;
  return TN_DTYPE_LANES(pairs->dtype) == 2 && one_in(c, 2)
             ? LIST(c, 2 * pairs->shape.sizes[pairs->shape.rank - 1] - 1)
             : ABSENT;
}

static void narrow_cast(test_case *c) {
  if (one_in(c, 2)) {
    const int x = add_narrow(c, draw_shape(c, 1, 3));
    NODE(c, c->op, x, maybe_length(c, x));
    set_int(c, "to", 1);
    return;
  }
  const int64_t to = draw_narrow_type(c);
  NODE(c, c->op, any_input(c, to > 20 ? (range){0, 7, 1} : (range){-120, 120, 0}));
  set_int(c, "to", to);
}

static void cast(test_case *c) {
  if (goes_narrow(c)) {
    narrow_cast(c);
    return;
  }
  const int64_t any = PICK(c, int64_t, 1, 1, 2, 3, 4, 5, 6, 6, 7, 7, 9, 10, 11, 12, 13, 16);
  // Only a float shows that the top bit of a uint64 was taken for a sign.
  const int64_t to = c->dtype == TN_UINT64 && one_in(c, 2) ? 1 : any;
  const bool to_unsigned = to == 2 || to == 4 || to == 12 || to == 13;
  // What a float becomes outside an integer type's range is left open.
  const bool to_real_or_bool = to == 1 || to == 9 || to == 10 || to == 11 || to == 16;
  c->specials = is_float(c->dtype) && !to_real_or_bool ? 0 : c->specials;
  const shape of = draw_shape(c, 0, 5);
  const style drawn = c->style;
  // A pair of types has few cases, so each of an unsigned type has values with the top bit.
  c->style = is_signed(c->dtype) ? drawn : STYLE_SPECIAL;
  const int x = add_input(c, of, (range){to_unsigned ? 0 : -100, 100, to == 9 ? 50 : 0});
  c->style = drawn;
  NODE(c, c->op, x);
  set_int(c, "to", to);
}

static void dropout(test_case *c) {
  const int x = any_input(c, ANY);
  NODE(c, c->op, x, one_in(c, 2) ? ABSENT : add_scalar(c, TN_FLOAT32, 0.25));
  set_output_count(c, (uint32_t)draw(c, 1, 2));
}

// Equal shapes, or broadcasting one way, the other way, or both.
static void draw_shapes(test_case *c, shape *shapes, uint32_t count) {
  const shape full = draw_shape(c, 0, 5);
  const bool equal = one_in(c, 3);
  for (uint32_t i = 0; i < count; i++) {
    shapes[i] = equal || (i == 0 && (is_long(c) || !one_in(c, 3))) ? full : draw_narrower(c, full);
  }
}

static int second_input(test_case *c, shape of, range values) {
  const int b = add_input(c, of, values);
  c->values[b].constant = one_in(c, 4);
  return b;
}

static void binary_of(test_case *c, range values) {
  shape shapes[2];
  draw_shapes(c, shapes, 2);
  const int a = add_input(c, shapes[0], values);
  NODE(c, c->op, a, second_input(c, shapes[1], values));
}

static void binary(test_case *c) {
  binary_of(c, ANY);
}

static void comparison(test_case *c) {
  binary_of(c, WITH_TIES);
}

static void division(test_case *c) {
  binary_of(c, (range){-20, 20, 0});
  case_array *divisor = &c->values[1].array;
  if (is_float(c->dtype)) {
    return;
  }
  for (int64_t i = 0; i < shape_count(&divisor->shape); i++) {
    if (array_get(divisor, i) == 0) {
      array_set(divisor, i, 3);
    }
  }
}

static void modulo(test_case *c) {
  division(c);
  maybe_flag(c, "fmod");
}

static void shift(test_case *c) {
  binary_of(c, (range){0, TN_DTYPE_BITS(c->dtype) - 1, 1});
  set_string(c, "direction", one_in(c, 2) ? "LEFT" : "RIGHT");
}

static void unpack(test_case *c) {
  const int64_t bits = PICK(c, int64_t, 1, 2, 4, 4);
  const shape of = draw_shape(c, 1, 3);
  const int64_t room = of.sizes[of.rank - 1] * 8 / bits;
  const int x = add_data(c, TN_UINT8, of, (range){0, 255, 1});
  NODE(c, c->op, x, add_scalar(c, TN_INT64, (double)(room - (room > 0 && one_in(c, 2)))));
  set_int(c, "bits", bits);
}

static void power(test_case *c) {
  shape shapes[2];
  draw_shapes(c, shapes, 2);
  const bool whole = !is_float(c->dtype) || one_in(c, 2);
  const int x = add_input(c, shapes[0], whole ? ANY : POSITIVE);
  const bool own_type = !whole || !one_in(c, 3);
  const tn_dtype dtype = own_type ? c->dtype : PICK(c, tn_dtype, TN_INT32, TN_INT64, TN_UINT8);
  NODE(c, c->op, x, add_weights(c, dtype, shapes[1], whole ? (range){0, 4, 1} : ANY));
}

static void prelu(test_case *c) {
  const shape full = draw_shape(c, 0, 5);
  const int x = add_input(c, full, ANY);
  NODE(c, c->op, x, add_weights(c, c->dtype, draw_narrower(c, full), ANY));
}

static void variadic(test_case *c) {
  const uint32_t count = PICK(c, uint32_t, 1, 2, 2, 2, 3, 4);
  shape shapes[4];
  int inputs[4];
  draw_shapes(c, shapes, count);
  for (uint32_t i = 0; i < count; i++) {
    inputs[i] = add_input(c, shapes[i], ANY);
  }
  add_node(c, c->op, inputs, count);
}

static void where(test_case *c) {
  shape shapes[3];
  draw_shapes(c, shapes, 3);
  const int condition = add_data(c, TN_BOOL, shapes[1], ANY);
  c->dtype = PICK(c, tn_dtype, TN_FLOAT32, TN_FLOAT32, TN_FLOAT32, TN_FLOAT16, TN_FLOAT64, TN_INT64,
                  TN_INT32, TN_UINT8, TN_BOOL);
  const int x = add_input(c, shapes[0], ANY);
  NODE(c, c->op, condition, x, second_input(c, shapes[2], ANY));
}

// Scales are powers of two, so that dividing and multiplying by the inverse round alike.
static void linear_quantization(test_case *c, range values, tn_dtype real, tn_dtype integer) {
  const shape full = draw_shape(c, 0, 4);
  const int x = add_input(c, full, values);
  const int64_t axis = full.rank > 0 && !one_in(c, 3) ? draw(c, 0, full.rank - 1) : ABSENT;
  const int64_t block = axis != ABSENT && one_in(c, 4) ? draw(c, 2, 4) : 0;
  shape each = axis == ABSENT ? SCALAR : SHAPE(full.sizes[axis]);
  if (block > 0) {
    each = full;
    each.sizes[axis] = (full.sizes[axis] + block - 1) / block;
  }
  const int scale = add_weights(c, real, each, ANY);
  for (int64_t i = 0; i < shape_count(&each); i++) {
    array_set(&c->values[scale].array, i, PICK(c, double, 0.125, 0.25, 0.5, 2));
  }
  const bool no_zero = integer == TN_INT32 || one_in(c, 4);
  NODE(c, c->op, x, scale, no_zero ? ABSENT : add_weights(c, integer, each, (range){-20, 20, 1}));
  if (axis != ABSENT) {
    set_int(c, "axis", spell_axis(c, axis, full.rank));
  }
  if (block > 0) {
    set_int(c, "block_size", block);
  }
}

static void quantize(test_case *c) {
  if (goes_narrow(c)) {
    const int x = any_input(c, (range){-300, 300, 0.25});
    NODE(c, c->op, x, add_scalar(c, TN_FLOAT32, PICK(c, double, 0.5, 16)));
    set_int(c, "output_dtype", draw_narrow_type(c));
    return;
  }
  const tn_dtype integer =
      PICK(c, tn_dtype, TN_INT8, TN_INT8, TN_UINT8, TN_UINT8, TN_INT16, TN_UINT16);
  linear_quantization(c, (range){-40, 40, 0.25}, is_float(c->dtype) ? c->dtype : TN_FLOAT32,
                      integer);
}

static void dequantize(test_case *c) {
  if (goes_narrow(c)) {
    const shape full = draw_shape(c, 2, 3);
    const int x = add_narrow(c, full);
    const int scale = add_weights(c, TN_FLOAT32, SHAPE(full.sizes[0]), POSITIVE);
    NODE(c, c->op, x, scale, ABSENT, maybe_length(c, x));
    set_int(c, "axis", 0);
    return;
  }
  linear_quantization(c, BYTES, one_in(c, 4) ? TN_FLOAT16 : TN_FLOAT32, c->dtype);
}

static void dynamic_quantize(test_case *c) {
  NODE(c, c->op, any_input(c, one_in(c, 3) ? POSITIVE : ANY));
  set_output_count(c, 3);
}

// ONNX does not say which operand a minimum or a maximum takes when one is NaN.
#define ORDERED (WITH_ALL & ~WITH_NAN)
#define FLOATS_ONLY (WITH_ALL & ~WITH_WIDE)

const recipe elementwise_recipes[] = {
    {"Abs", unary, EXACT, WITH_ALL, EITHER_END},
    {"Neg", unary, EXACT, WITH_ALL, EITHER_END},
    {"Sign", rounding, EXACT, ORDERED, EITHER_END},
    {"Floor", rounding, EXACT, WITH_ALL, EITHER_END},
    {"Ceil", rounding, EXACT, WITH_ALL, EITHER_END},
    {"Round", rounding, EXACT, WITH_ALL, EITHER_END},
    {"Reciprocal", unary, ROUNDED, WITH_ALL, EITHER_END},
    {"Sqrt", of_positive, ROUNDED, WITH_ALL, EITHER_END},
    {"Exp", unary, FUNCTION, WITH_ALL, EITHER_END},
    {"Log", of_positive, FUNCTION, WITH_ALL, EITHER_END},
    {"Erf", unary, FUNCTION, WITH_ALL, EITHER_END},
    {"Sin", unary, FUNCTION, WITH_ALL, EITHER_END},
    {"Cos", unary, FUNCTION, WITH_ALL, EITHER_END},
    {"Tanh", unary, FUNCTION, WITH_ALL, EITHER_END},
    {"Sigmoid", unary, FUNCTION, WITH_ALL, EITHER_END},
    {"Softplus", unary, FUNCTION, WITH_ALL, EITHER_END},
    {"Relu", unary, EXACT, ORDERED, EITHER_END},
    {"LeakyRelu", with_alpha, ROUNDED, WITH_ALL, EITHER_END},
    {"PRelu", prelu, ROUNDED, FLOATS_ONLY, EITHER_END},
    {"Elu", with_alpha, FUNCTION, WITH_ALL, EITHER_END},
    {"HardSigmoid", hard_sigmoid, FUNCTION, ORDERED, EITHER_END},
    {"HardSwish", unary, FUNCTION, WITH_NAN | WITH_EXTREMES, EITHER_END},
    {"Gelu", gelu, FUNCTION, WITH_NAN | WITH_EXTREMES, EITHER_END},
    {"Clip", clip, EXACT, ORDERED, EITHER_END},
    {"Not", unary, EXACT, 0, EITHER_END},
    {"IsNaN", unary, EXACT, WITH_ALL, EITHER_END},
    {"Cast", cast, ROUNDED, WITH_ALL, EITHER_END},
    {"Dropout", dropout, EXACT, WITH_ALL, EITHER_END},
    {"Add", binary, ROUNDED, WITH_ALL & ~WITH_TOP_BIT, EITHER_END},
    {"Sub", binary, ROUNDED, FLOATS_ONLY, EITHER_END},
    {"Mul", binary, ROUNDED, FLOATS_ONLY, EITHER_END},
    {"Div", division, ROUNDED, WITH_ALL, EITHER_END},
    {"Mod", modulo, ROUNDED, WITH_ALL, EITHER_END},
    {"Pow", power, FUNCTION, 0, EITHER_END},
    {"Min", variadic, EXACT, ORDERED, EITHER_END},
    {"Max", variadic, EXACT, ORDERED, EITHER_END},
    {"Sum", variadic, ACCUMULATED, WITH_NAN | WITH_INFINITY, EITHER_END},
    {"Mean", variadic, ACCUMULATED, WITH_NAN | WITH_INFINITY, EITHER_END},
    {"And", binary, EXACT, 0, EITHER_END},
    {"Or", binary, EXACT, 0, EITHER_END},
    {"Xor", binary, EXACT, 0, EITHER_END},
    {"Equal", comparison, EXACT, WITH_ALL, EITHER_END},
    {"Less", comparison, EXACT, WITH_ALL, EITHER_END},
    {"LessOrEqual", comparison, EXACT, WITH_ALL, EITHER_END},
    {"Greater", comparison, EXACT, WITH_ALL, EITHER_END},
    {"GreaterOrEqual", comparison, EXACT, WITH_ALL, EITHER_END},
    {"Where", where, EXACT, WITH_ALL, EITHER_END},
    {"QuantizeLinear", quantize, EXACT, 0, EITHER_END},
    {"DequantizeLinear", dequantize, ROUNDED, 0, EITHER_END},
    {"DynamicQuantizeLinear", dynamic_quantize, QUANTIZED, 0, EITHER_END},
    // These are rare, and their many pieces would make long cases slow.
    {"Asin", of_unit, FUNCTION, WITH_NAN, 0},
    {"Acos", of_unit, FUNCTION, WITH_NAN, 0},
    {"Atanh", of_unit, FUNCTION, WITH_NAN, 0},
    {"Tan", of_unit, FUNCTION, WITH_NAN, 0},
    {"Log1p", of_unit, FUNCTION, WITH_NAN, 0},
    {"Acosh", above_one, FUNCTION, WITH_NAN, 0},
    {"Atan", unary, FUNCTION, WITH_NAN | WITH_INFINITY, 0},
    {"Asinh", unary, FUNCTION, WITH_NAN | WITH_INFINITY, 0},
    {"Sinh", unary, FUNCTION, WITH_NAN | WITH_INFINITY, 0},
    {"Cosh", unary, FUNCTION, WITH_NAN | WITH_INFINITY, 0},
    {"Expm1", unary, FUNCTION, WITH_NAN | WITH_INFINITY, 0},
    {"BitwiseNot", unary, EXACT, WITH_ALL, 0},
    {"BitwiseAnd", binary, EXACT, WITH_ALL, 0},
    {"BitwiseOr", binary, EXACT, WITH_ALL, 0},
    {"BitwiseXor", binary, EXACT, WITH_ALL, 0},
    {"BitShift", shift, EXACT, 0, 0},
    {"Unpack", unpack, EXACT, 0, 0},
    {0},
};
