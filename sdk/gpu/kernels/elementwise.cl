// Unary and broadcasting ops on floating-point tensors: one work-item for each result.
#include "common.h"

#include "activations.h"

INLINE real apply_unary(gpu_function function, real x) {
  switch (function.op) {
  case GPU_ABS:
    return fabs(x);
  case GPU_NEG:
    return -x;
  case GPU_SIGN:
    return x > 0 || x < 0 ? copysign((real)1, x) : x;
  case GPU_FLOOR:
    return floor(x);
  case GPU_CEIL:
    return ceil(x);
  case GPU_ROUND:
    return rint(x);
  case GPU_RECIPROCAL:
    return 1 / x;
  case GPU_SQRT:
    return sqrt(x);
  case GPU_EXP:
    return exp(x);
  case GPU_LOG:
    return log(x);
  case GPU_ERF:
    return erf(x);
  case GPU_SIN:
    return sin(x);
  case GPU_COS:
    return cos(x);
  case GPU_SOFTPLUS:
    return (x > 0 ? x : 0) + log1p(exp(-fabs(x)));
  default:
    return activate(function, x);
  }
}

kernel void unary(gpu_map_params p, BUFFER(const stored, x), BUFFER(stored, y)) {
  SEEK(x), SEEK(y);
  const uint i = get_global_id(0);
  if (i < p.walk.count) {
    store(y, i, apply_unary(p.function, load(x, locate(&p.walk, i).x)));
  }
}

// Either bound may be null.
kernel void clip_between(gpu_map_params p, BUFFER(const stored, x), BUFFER(const stored, low),
                         BUFFER(const stored, high), BUFFER(stored, y)) {
  SEEK(x), SEEK(low), SEEK(high), SEEK(y);
  const uint i = get_global_id(0);
  if (i < p.walk.count) {
    const real value = load(x, locate(&p.walk, i).x);
    store(y, i, clip(value, low ? load(low, 0) : -INFINITY, high ? load(high, 0) : INFINITY));
  }
}

INLINE real apply_binary(gpu_function function, real a, real b) {
  switch (function.op) {
  case GPU_SUB:
    return a - b;
  case GPU_MUL:
    return a * b;
  case GPU_DIV:
    return a / b;
  case GPU_MIN:
    return smaller(a, b);
  case GPU_MAX:
    return larger(a, b);
  case GPU_POW:
    return b == 2 ? a * a : pow(a, b);
  case GPU_PRELU:
    return a < 0 ? a * b : a;
  case GPU_FMOD:
    return fmod(a, b);
  case GPU_MEAN:
    return (a + b) / function.alpha;
  default:
    return a + b;
  }
}

kernel void binary(gpu_map_params p, BUFFER(const stored, a), BUFFER(const stored, b),
                   BUFFER(stored, y)) {
  SEEK(a), SEEK(b), SEEK(y);
  const uint i = get_global_id(0);
  if (i < p.walk.count) {
    const int3 at = locate(&p.walk, i);
    store(y, i, apply_binary(p.function, load(a, at.x), load(b, at.y)));
  }
}

#ifndef STORE_f64
kernel void chain(gpu_chain_params p, BUFFER(const stored, a), BUFFER(const stored, b),
                  BUFFER(const stored, c), BUFFER(const stored, d), BUFFER(const stored, e),
                  BUFFER(stored, y)) {
  SEEK(a), SEEK(b), SEEK(c), SEEK(d), SEEK(e), SEEK(y);
  const uint i = get_global_id(0);
  if (i >= p.walks[0].count) {
    return;
  }
  const int3 at = locate(&p.walks[0], i);
  const int3 rest = locate(&p.walks[1], i);
  const float4 inputs = (float4)(a ? load(a, at.x) : 0, b ? load(b, at.y) : 0,
                                 c ? load(c, at.z) : 0, d ? load(d, rest.x) : 0);
  const float fifth = e ? load(e, rest.y) : 0;
  float8 constants = (float8)(p.constants[0], p.constants[1], p.constants[2], p.constants[3],
                              p.constants[4], p.constants[5], p.constants[6], p.constants[7]);
  float4 stack = 0; // its top is x
  for (uint next = 0; next < p.length; next++) {
    const gpu_function function = {(next < 8 ? p.code[0] : p.code[1]) >> next % 8 * 8 & 255, 0, 0};
    if (function.op >= GPU_PUSH_INPUT) {
      const uint n = function.op - GPU_PUSH_INPUT;
      const float2 pair = n & 2 ? inputs.zw : inputs.xy;
      stack = (float4)(n == 4 ? fifth : n & 1 ? pair.y : pair.x, stack.xyz);
    } else if (function.op == GPU_PUSH_CONSTANT) {
      stack = (float4)(constants.s0, stack.xyz);
      constants = constants.s12345670;
    } else if (function.op >= GPU_ADD) {
      stack = (float4)(apply_binary(function, stack.y, stack.x), stack.zww);
    } else {
      stack.x = apply_unary(function, stack.x);
    }
  }
  store(y, i, stack.x);
}
#endif

kernel void compare(gpu_map_params p, BUFFER(const stored, a), BUFFER(const stored, b),
                    BUFFER(uchar, y)) {
  SEEK(a), SEEK(b), SEEK(y);
  const uint i = get_global_id(0);
  if (i < p.walk.count) {
    const int3 at = locate(&p.walk, i);
    const uint op = p.function.op;
    const real left = load(a, at.x);
    const real right = load(b, at.y);
    y[i] =
        op == GPU_IS_NAN ? isnan(left) : holds(op, (left < right), left == right, (left > right));
  }
}

// The walk's second operand is the channel, and `alpha` is epsilon.
kernel void batch_normalize(gpu_map_params p, BUFFER(const stored, x), BUFFER(const stored, scale),
                            BUFFER(const stored, bias), BUFFER(const stored, mean),
                            BUFFER(const stored, variance), BUFFER(stored, y)) {
  SEEK(x), SEEK(scale), SEEK(bias), SEEK(mean), SEEK(variance), SEEK(y);
  const uint i = get_global_id(0);
  if (i < p.walk.count) {
    const int3 at = locate(&p.walk, i);
    const real factor = load(scale, at.y) / sqrt(load(variance, at.y) + p.function.alpha);
    store(y, i, (load(x, at.x) - load(mean, at.y)) * factor + load(bias, at.y));
  }
}

#ifndef STORE_f64
// The walk is over the heads of all tokens. Its operands are x, y and the token's number.
kernel void rotate_pairs(gpu_rotary_params p, BUFFER(const stored, x),
                         BUFFER(const stored, cosines), BUFFER(const stored, sines),
                         BUFFER(const long, positions), BUFFER(stored, y),
                         BUFFER(volatile ulong, alarm), ulong serial) {
  SEEK(x), SEEK(cosines), SEEK(sines), SEEK(positions), SEEK(y), SEEK(alarm);
  uint head = get_global_id(0);
  const int i = split_off(&head, p.size);
  if (head >= p.heads.count) {
    return;
  }
  const int3 at = locate(&p.heads, head);
  const long position = positions ? positions[at.z] : at.z;
  if (position < -p.rows || position >= p.rows) {
    raise_alarm(alarm, serial);
    return;
  }
  float value = load(x, at.x + i);
  if (i < 2 * p.pairs) {
    const bool is_second = p.is_interleaved ? i % 2 : i >= p.pairs;
    const int apart = p.is_interleaved ? 1 : p.pairs;
    const int pair = p.is_interleaved ? i / 2 : i - is_second * p.pairs;
    const int angle = ((int)position + (position < 0 ? p.rows : 0)) * p.pairs + pair;
    const float other = is_second ? load(x, at.x + i - apart) : -load(x, at.x + i + apart);
    value = value * load(cosines, angle) + other * load(sines, angle);
  }
  store(y, at.y + i, value);
}
#endif
