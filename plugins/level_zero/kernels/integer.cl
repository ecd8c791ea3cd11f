// Unary and broadcasting ops on integers and booleans, all computed in 64 bits.
#include "common.h"

#include "integers.h"

INLINE long negated(long a) {
  return (long)(0 - (ulong)a);
}

// Dividing the least number by -1 wraps around.
INLINE long divide(uint op, long a, long b) {
  if (b == 0 || b == -1) {
    return op == LZ_DIV && b ? negated(a) : 0;
  }
  const long quotient = a / b;
  const long rest = a - quotient * b;
  if (op == LZ_DIV) {
    return quotient;
  }
  return op == LZ_MOD && rest && (rest < 0) != (b < 0) ? rest + b : rest;
}

INLINE long apply(uint op, long a, long b) {
  switch (op) {
  case LZ_RELU:
    return max(a, 0L);
  case LZ_ABS:
    return (long)abs(a);
  case LZ_NEG:
    return negated(a);
  case LZ_SIGN:
    return (a > 0) - (a < 0);
  case LZ_ADD:
    return (long)((ulong)a + (ulong)b);
  case LZ_SUB:
    return (long)((ulong)a - (ulong)b);
  case LZ_MUL:
    return (long)((ulong)a * (ulong)b);
  case LZ_MIN:
    return min(a, b);
  case LZ_MAX:
    return max(a, b);
  case LZ_NOT:
    return !a;
  case LZ_AND:
    return a & b;
  case LZ_OR:
    return a | b;
  case LZ_XOR:
    return a ^ b;
  case LZ_DIV:
  case LZ_MOD:
  case LZ_FMOD:
    return divide(op, a, b);
  default:
    return holds(op, (a < b), a == b, (a > b));
  }
}

// `alarm` is null unless the op divides.
kernel void integer(lz_map_params p, global const uchar *a, global const uchar *b, global uchar *y,
                    global volatile ulong *alarm, ulong serial) {
  const uint i = get_global_id(0);
  if (i >= p.walk.count) {
    return;
  }
  const int3 at = locate(&p.walk, i);
  const long right = load_integer(b, at.y, p.source);
  if (alarm && right == 0) {
    raise_alarm(alarm, serial);
  }
  store_integer(y, i, p.target, apply(p.function.op, load_integer(a, at.x, p.source), right));
}
