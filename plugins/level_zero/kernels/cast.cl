// Cast, between any two types. Only the float64 module handles float64.
#include "common.h"

#include "integers.h"

INLINE real load_real(global const uchar *array, int index, uint type) {
  switch (type) {
  case LZ_FLOAT16:
    return vload_half(index, (global const half *)array);
  case LZ_FLOAT32:
    return ((global const float *)array)[index];
  case LZ_FLOAT64:
    return ((global const real *)array)[index];
  default:
    return load_integer(array, index, type);
  }
}

INLINE void store_real(global uchar *array, uint index, uint type, real value) {
  switch (type) {
  case LZ_FLOAT16:
    vstore_half_rte(value, index, (global half *)array);
    break;
  case LZ_FLOAT32:
    ((global float *)array)[index] = (float)value;
    break;
  case LZ_FLOAT64:
    ((global real *)array)[index] = value;
    break;
  default:
    store_integer(array, index, type, type == LZ_BOOL ? value != 0 : convert_long_sat(value));
  }
}

kernel void cast(lz_map_params p, global const uchar *x, global uchar *y) {
  const uint i = get_global_id(0);
  if (i >= p.walk.count) {
    return;
  }
  const int at = locate(&p.walk, i).x;
  if (p.source < LZ_FLOAT16 && p.target < LZ_FLOAT16) {
    store_integer(y, i, p.target, load_integer(x, at, p.source));
  } else {
    store_real(y, i, p.target, load_real(x, at, p.source));
  }
}
