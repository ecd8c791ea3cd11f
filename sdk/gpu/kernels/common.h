// What all kernels share: their element type, and index arithmetic.
//
// A module is compiled once for each type that it stores: `stored` in memory, `real` in registers.
#include "params.h"

#define INLINE static inline __attribute__((always_inline))
#define UNUSED __attribute__((unused))

// A kernel's pointer. Where the API has only buffers, an offset in bytes follows each, and the
// kernel begins with a SEEK for it.
#ifdef GPU_OFFSETS
#define BUFFER(type, name) global type *name, ulong name##_offset
#define SEEK(name) name += name##_offset / sizeof *name
#else
#define BUFFER(type, name) global type *name
#define SEEK(name) (void)0
#endif

#if defined(STORE_f16)
typedef ushort stored;
typedef float real;
#define load(array, index) vload_half(index, (global const half *)(array))
#define store(array, index, value) vstore_half_rte(value, index, (global half *)(array))
#else
#if defined(STORE_f64)
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double stored;
#else
typedef float stored;
#endif
typedef stored real;
#define load(array, index) ((array)[index])
#define store(array, index, value) ((array)[index] = (value))
#endif

#if defined(STORE_f64)
#define REAL(literal) literal
#else
#define REAL(literal) literal##f
#endif

// Returns the remainder, and leaves the quotient in `*number`.
INLINE uint split_off(uint *number, gpu_divisor by) {
  const uint quotient = (mul_hi(*number, by.magic) + *number) >> by.shift;
  const uint rest = *number - quotient * by.value;
  *number = quotient;
  return rest;
}

// Unrolled, so that the arguments stay in registers.
INLINE int3 locate(const gpu_walk *walk, uint position) {
  int3 at = (int3)(walk->first[0], walk->first[1], walk->first[2]);
#pragma unroll
  for (uint axis = 0; axis < GPU_MAX_AXES; axis++) {
    if (axis < walk->rank) {
      const int index = axis + 1 < walk->rank ? split_off(&position, walk->sizes[axis]) : position;
      at += index * (int3)(walk->strides[0][axis], walk->strides[1][axis], walk->strides[2][axis]);
    }
  }
  return at;
}

// Reports bad input: leaves `serial` in the stream's alarm, unless an earlier launch has left its
// own. The work-items that race here all write the same value.
INLINE void raise_alarm(global volatile ulong *alarm, ulong serial) {
  if (*alarm == 0) {
    *alarm = serial;
  }
}

// Whether a comparison is true of two numbers of any type. With a NaN, none of the three facts is.
INLINE bool holds(uint comparison, bool less, bool equal, bool greater) {
  switch (comparison) {
  case GPU_LESS:
    return less;
  case GPU_LESS_OR_EQUAL:
    return less || equal;
  case GPU_GREATER:
    return greater;
  case GPU_GREATER_OR_EQUAL:
    return greater || equal;
  default:
    return equal;
  }
}

// Unlike fmax and fmin, these pass a NaN on.
INLINE real larger(real a, real b) {
  return a > b || isnan(a) ? a : b;
}

INLINE real smaller(real a, real b) {
  return a < b || isnan(a) ? a : b;
}

// Kahan's summation: `lost` keeps what the total has lost to rounding, for the next term. Without
// it, a long sum of like terms drifts.
INLINE void add_term(float *total, float *lost, float term) {
  const float corrected = term + *lost;
  const float next = *total + corrected;
  *lost = isfinite(next) ? corrected - (next - *total) : 0;
  *total = next;
}
