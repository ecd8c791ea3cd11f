// Cast, between any two types. Only the float64 module handles float64.
#include "common.h"

#include "integers.h"

INLINE real load_real(global const uchar *array, int index, uint type) {
  switch (type) {
  case GPU_FLOAT16:
    return vload_half(index, (global const half *)array);
  case GPU_FLOAT32:
    return ((global const float *)array)[index];
  case GPU_FLOAT64:
    return ((global const real *)array)[index];
  default:
    return load_integer(array, index, type);
  }
}

INLINE void store_real(global uchar *array, uint index, uint type, real value) {
  switch (type) {
  case GPU_FLOAT16:
    vstore_half_rte(value, index, (global half *)array);
    break;
  case GPU_FLOAT32:
    ((global float *)array)[index] = (float)value;
    break;
  case GPU_FLOAT64:
    ((global real *)array)[index] = value;
    break;
  default:
    store_integer(array, index, type, type == GPU_BOOL ? value != 0 : convert_long_sat(value));
  }
}

// From a dense 4-bit tensor. The walk is over the result, and its operands are the
// start of the row and the column.
kernel void unpack(gpu_map_params p, BUFFER(const uchar, x), BUFFER(uchar, y)) {
  SEEK(x), SEEK(y);
  const uint i = get_global_id(0);
  if (i >= p.walk.count) {
    return;
  }
  const int3 at = locate(&p.walk, i);
  const int code = x[at.x + at.y / 2] >> at.y % 2 * 4 & 15;
  store_real(y, i, p.target, p.source == GPU_INT8 ? (code ^ 8) - 8 : code);
}

kernel void cast(gpu_map_params p, BUFFER(const uchar, x), BUFFER(uchar, y)) {
  SEEK(x), SEEK(y);
  const uint i = get_global_id(0);
  if (i >= p.walk.count) {
    return;
  }
  const int at = locate(&p.walk, i).x;
  if (p.source < GPU_FLOAT16 && p.target < GPU_FLOAT16) {
    store_integer(y, i, p.target, load_integer(x, at, p.source));
  } else {
    store_real(y, i, p.target, load_real(x, at, p.source));
  }
}
