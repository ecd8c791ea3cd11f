// Decompositions of the elementary functions that are not core ops. None cancels near zero, and
// none overflows before its result does.
#include "pieces.h"

// From here on x * x + 1 is x * x, even in float64.
static const double LARGE = 0x1p30;

int32_t pieces_expm1(const tn_call *call, int32_t x) {
  return OP("Mul", OP("Tanh", OP("Mul", x, NUMBER(x, 0.5))), OP("Add", OP("Exp", x), NUMBER(x, 1)));
}

// The logarithm is corrected by the rounding error of the sum.
int32_t pieces_log1p(const tn_call *call, int32_t x) {
  const int32_t one = NUMBER(x, 1);
  const int32_t sum = OP("Add", one, x);
  const int32_t corrected = OP("Mul", OP("Log", sum), OP("Div", x, OP("Sub", sum, one)));
  return OP("Where", OP("Equal", sum, one), x,
            OP("Where", OP("Equal", x, NUMBER(x, INFINITY)), x, corrected));
}

static int32_t exp_less_one(const tn_call *call) {
  return pieces_expm1(call, pieces_wide(call, 0));
}

static int32_t log_of_one_more(const tn_call *call) {
  return pieces_log1p(call, pieces_wide(call, 0));
}

static int32_t tangent(const tn_call *call) {
  const int32_t x = pieces_wide(call, 0);
  return OP("Div", OP("Sin", x), OP("Cos", x));
}

// Within [0, 1] a rational guess is good to 0.005, and each of Newton's steps squares that error.
static int32_t arctangent(const tn_call *call) {
  const int32_t x = pieces_wide(call, 0);
  const int32_t one = NUMBER(x, 1);
  const int32_t size = OP("Abs", x);
  const int32_t is_steep = OP("Less", one, size);
  const int32_t t = OP("Where", is_steep, OP("Div", one, size), size);
  int32_t y = OP("Div", t, OP("Add", one, OP("Mul", OP("Mul", t, t), NUMBER(x, 0.28))));
  const int steps = tn_build_type_of(call, x) == TN_FLOAT64 ? 3 : 2;
  for (int step = 0; step < steps; step++) {
    const int32_t cosine = OP("Cos", y);
    y = OP("Add", y, OP("Mul", cosine, OP("Sub", OP("Mul", t, cosine), OP("Sin", y))));
  }
  return OP("Mul", OP("Sign", x), OP("Where", is_steep, OP("Sub", NUMBER(x, M_PI_2), y), y));
}

static int32_t arcsine(const tn_call *call) {
  const int32_t x = pieces_wide(call, 0);
  const int32_t one = NUMBER(x, 1);
  return OP("Atan", OP("Div", x, OP("Sqrt", OP("Mul", OP("Sub", one, x), OP("Add", one, x)))));
}

static int32_t arccosine(const tn_call *call) {
  const int32_t x = pieces_wide(call, 0);
  const int32_t one = NUMBER(x, 1);
  const int32_t half =
      OP("Atan", OP("Div", OP("Sqrt", OP("Sub", one, x)), OP("Sqrt", OP("Add", one, x))));
  return OP("Add", half, half);
}

static int32_t cosh_of(const tn_call *call, int32_t x) {
  const int32_t half = NUMBER(x, 0.5);
  const int32_t root = OP("Exp", OP("Mul", OP("Abs", x), half));
  return OP("Add", OP("Mul", OP("Mul", root, half), root), OP("Div", OP("Div", half, root), root));
}

static int32_t hyperbolic_cosine(const tn_call *call) {
  return cosh_of(call, pieces_wide(call, 0));
}

static int32_t hyperbolic_sine(const tn_call *call) {
  const int32_t x = pieces_wide(call, 0);
  return OP("Mul", OP("Tanh", x), cosh_of(call, x));
}

// log(1 + excess), or log(2 * x) where that is the same and the excess may have overflowed.
static int32_t area(const tn_call *call, int32_t x, int32_t excess) {
  return OP("Where", OP("Less", NUMBER(x, LARGE), x), OP("Add", OP("Log", x), NUMBER(x, M_LN2)),
            pieces_log1p(call, excess));
}

static int32_t area_sine(const tn_call *call) {
  const int32_t x = pieces_wide(call, 0);
  const int32_t one = NUMBER(x, 1);
  const int32_t size = OP("Abs", x);
  const int32_t square = OP("Mul", x, x);
  const int32_t rise = OP("Div", square, OP("Add", one, OP("Sqrt", OP("Add", one, square))));
  return OP("Mul", OP("Sign", x), area(call, size, OP("Add", size, rise)));
}

static int32_t area_cosine(const tn_call *call) {
  const int32_t x = pieces_wide(call, 0);
  const int32_t one = NUMBER(x, 1);
  const int32_t less = OP("Sub", x, one);
  return area(call, x, OP("Add", less, OP("Mul", OP("Sqrt", less), OP("Sqrt", OP("Add", x, one)))));
}

static int32_t area_tangent(const tn_call *call) {
  const int32_t x = pieces_wide(call, 0);
  return OP("Mul", OP("Sub", pieces_log1p(call, x), pieces_log1p(call, OP("Neg", x))),
            NUMBER(x, 0.5));
}

const decomposition ref_function_pieces[] = {
    {"Expm1", exp_less_one},   {"Log1p", log_of_one_more},  {"Tan", tangent},
    {"Atan", arctangent},      {"Asin", arcsine},           {"Acos", arccosine},
    {"Sinh", hyperbolic_sine}, {"Cosh", hyperbolic_cosine}, {"Asinh", area_sine},
    {"Acosh", area_cosine},    {"Atanh", area_tangent},     {0},
};
