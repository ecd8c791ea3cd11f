// Unary and broadcasting ops and reductions on integers and booleans, all computed in 64 bits.
#include "common.h"

#include "integers.h"

INLINE long negated(long a) {
  return (long)(0 - (ulong)a);
}

// Dividing the least number by -1 wraps around.
INLINE long divide(uint op, long a, long b) {
  if (b == 0 || b == -1) {
    return op == GPU_DIV && b ? negated(a) : 0;
  }
  const long quotient = a / b;
  const long rest = a - quotient * b;
  if (op == GPU_DIV) {
    return quotient;
  }
  return op == GPU_MOD && rest && (rest < 0) != (b < 0) ? rest + b : rest;
}

INLINE long apply(uint op, long a, long b) {
  switch (op) {
  case GPU_RELU:
    return max(a, 0L);
  case GPU_ABS:
    return (long)abs(a);
  case GPU_NEG:
    return negated(a);
  case GPU_SIGN:
    return (a > 0) - (a < 0);
  case GPU_ADD:
    return (long)((ulong)a + (ulong)b);
  case GPU_SUB:
    return (long)((ulong)a - (ulong)b);
  case GPU_MUL:
    return (long)((ulong)a * (ulong)b);
  case GPU_MIN:
    return min(a, b);
  case GPU_MAX:
    return max(a, b);
  case GPU_NOT:
    return !a;
  case GPU_AND:
    return a & b;
  case GPU_OR:
    return a | b;
  case GPU_XOR:
    return a ^ b;
  case GPU_DIV:
  case GPU_MOD:
  case GPU_FMOD:
    return divide(op, a, b);
  default:
    return holds(op, (a < b), a == b, (a > b));
  }
}

// `alarm` is null unless the op divides.
kernel void integer(gpu_map_params p, BUFFER(const uchar, a), BUFFER(const uchar, b),
                    BUFFER(uchar, y), BUFFER(volatile ulong, alarm), ulong serial) {
  SEEK(a), SEEK(b), SEEK(y), SEEK(alarm);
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

INLINE long join(uint op, long a, long b) {
  return op == GPU_ADD ? (long)((ulong)a + (ulong)b) : op == GPU_MAX ? max(a, b) : min(a, b);
}

// A work-group takes each row, and joins its results in a tree.
kernel void reduce_integers(gpu_rows_params p, BUFFER(const uchar, x), BUFFER(uchar, y)) {
  local long shared[GPU_MAX_GROUP];
  SEEK(x), SEEK(y);
  const uint lane = get_local_id(0);
  const int first = locate(&p.rows, get_group_id(0)).x;
  long total = p.op == GPU_ADD ? 0 : p.op == GPU_MAX ? LONG_MIN : LONG_MAX;
  for (uint i = lane; i < p.along.count; i += get_local_size(0)) {
    total = join(p.op, total, load_integer(x, first + locate(&p.along, i).x, p.type));
  }
  shared[lane] = total;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint reach = get_local_size(0) / 2; reach > 0; reach /= 2) {
    if (lane < reach) {
      shared[lane] = join(p.op, shared[lane], shared[lane + reach]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (lane == 0) {
    store_integer(y, get_group_id(0), p.type, shared[0]);
  }
}
