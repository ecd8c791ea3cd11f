// Unary and broadcasting ops on floating-point tensors: one work-item for each result.
#include "common.h"

#include "activations.h"

INLINE real apply_unary(lz_function function, real x) {
  switch (function.op) {
  case LZ_ABS:
    return fabs(x);
  case LZ_NEG:
    return -x;
  case LZ_SIGN:
    return x > 0 || x < 0 ? copysign((real)1, x) : x;
  case LZ_FLOOR:
    return floor(x);
  case LZ_CEIL:
    return ceil(x);
  case LZ_ROUND:
    return rint(x);
  case LZ_RECIPROCAL:
    return 1 / x;
  case LZ_SQRT:
    return sqrt(x);
  case LZ_EXP:
    return exp(x);
  case LZ_LOG:
    return log(x);
  case LZ_ERF:
    return erf(x);
  case LZ_SIN:
    return sin(x);
  case LZ_COS:
    return cos(x);
  case LZ_SOFTPLUS:
    return (x > 0 ? x : 0) + log1p(exp(-fabs(x)));
  default:
    return activate(function, x);
  }
}

kernel void unary(lz_map_params p, global const stored *x, global stored *y) {
  const uint i = get_global_id(0);
  if (i < p.walk.count) {
    store(y, i, apply_unary(p.function, load(x, locate(&p.walk, i).x)));
  }
}

// Either bound may be null.
kernel void clip_between(lz_map_params p, global const stored *x, global const stored *low,
                         global const stored *high, global stored *y) {
  const uint i = get_global_id(0);
  if (i < p.walk.count) {
    const real value = load(x, locate(&p.walk, i).x);
    store(y, i, clip(value, low ? load(low, 0) : -INFINITY, high ? load(high, 0) : INFINITY));
  }
}

INLINE real apply_binary(lz_function function, real a, real b) {
  switch (function.op) {
  case LZ_SUB:
    return a - b;
  case LZ_MUL:
    return a * b;
  case LZ_DIV:
    return a / b;
  case LZ_MIN:
    return smaller(a, b);
  case LZ_MAX:
    return larger(a, b);
  case LZ_POW:
    return b == 2 ? a * a : pow(a, b);
  case LZ_PRELU:
    return a < 0 ? a * b : a;
  case LZ_FMOD:
    return fmod(a, b);
  case LZ_MEAN:
    return (a + b) / function.alpha;
  default:
    return a + b;
  }
}

kernel void binary(lz_map_params p, global const stored *a, global const stored *b,
                   global stored *y) {
  const uint i = get_global_id(0);
  if (i < p.walk.count) {
    const int3 at = locate(&p.walk, i);
    store(y, i, apply_binary(p.function, load(a, at.x), load(b, at.y)));
  }
}

kernel void compare(lz_map_params p, global const stored *a, global const stored *b,
                    global uchar *y) {
  const uint i = get_global_id(0);
  if (i < p.walk.count) {
    const int3 at = locate(&p.walk, i);
    const uint op = p.function.op;
    const real left = load(a, at.x);
    const real right = load(b, at.y);
    y[i] = op == LZ_IS_NAN ? isnan(left) : holds(op, (left < right), left == right, (left > right));
  }
}

// The walk's second operand is the channel, and `alpha` is epsilon.
kernel void batch_normalize(lz_map_params p, global const stored *x, global const stored *scale,
                            global const stored *bias, global const stored *mean,
                            global const stored *variance, global stored *y) {
  const uint i = get_global_id(0);
  if (i < p.walk.count) {
    const int3 at = locate(&p.walk, i);
    const real factor = load(scale, at.y) / sqrt(load(variance, at.y) + p.function.alpha);
    store(y, i, (load(x, at.x) - load(mean, at.y)) * factor + load(bias, at.y));
  }
}
