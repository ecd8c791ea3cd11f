// Linear quantisation, between float32 and the integers of up to 16 bits.
#include "common.h"

#include "integers.h"
#include "teams.h"

INLINE long quantized(float value, float scale, float zero, uint type) {
  const bool is_byte = type == GPU_INT8 || type == GPU_UINT8;
  const float count = is_byte ? 256 : 65536;
  const float lowest = type == GPU_INT8 || type == GPU_INT16 ? -count / 2 : 0;
  return convert_int_sat(smaller(larger(rint(value / scale) + zero, lowest), lowest + count - 1));
}

// In these two, the walk's second operand is the scale and the zero point, which may be null.
kernel void quantize(gpu_map_params p, BUFFER(const float, x), BUFFER(const float, scale),
                     BUFFER(const uchar, zero), BUFFER(uchar, y)) {
  SEEK(x), SEEK(scale), SEEK(zero), SEEK(y);
  const uint i = get_global_id(0);
  if (i < p.walk.count) {
    const int3 at = locate(&p.walk, i);
    const int offset = zero ? load_integer(zero, at.y, p.target) : 0;
    store_integer(y, i, p.target, quantized(x[at.x], scale[at.y], offset, p.target));
  }
}

kernel void dequantize(gpu_map_params p, BUFFER(const uchar, x), BUFFER(const float, scale),
                       BUFFER(const uchar, zero), BUFFER(float, y)) {
  SEEK(x), SEEK(scale), SEEK(zero), SEEK(y);
  const uint i = get_global_id(0);
  if (i < p.walk.count) {
    const int3 at = locate(&p.walk, i);
    const long offset = zero ? load_integer(zero, at.y, p.source) : 0;
    y[i] = (load_integer(x, at.x, p.source) - offset) * scale[at.y];
  }
}

// DynamicQuantizeLinear takes two launches. In the first, each work-group finds the range of a
// part.
kernel void find_ranges(gpu_range_params p, BUFFER(const float, x), BUFFER(float, ranges)) {
  local float shared[GPU_MAX_GROUP];
  SEEK(x), SEEK(ranges);
  float low = 0;
  float high = 0;
  for (uint i = get_global_id(0); i < p.count; i += get_global_size(0)) {
    low = fmin(low, x[i]);
    high = fmax(high, x[i]);
  }
  low = join_group(GPU_MIN, low, shared);
  high = join_group(GPU_MAX, high, shared);
  if (get_local_id(0) == 0) {
    vstore2((float2)(low, high), get_group_id(0), ranges);
  }
}

kernel void quantize_to_range(gpu_range_params p, BUFFER(const float, x),
                              BUFFER(const float, ranges), BUFFER(uchar, y),
                              BUFFER(float, out_scale), BUFFER(uchar, out_zero)) {
  SEEK(x), SEEK(ranges), SEEK(y), SEEK(out_scale), SEEK(out_zero);
  float low = 0;
  float high = 0;
  for (uint part = 0; part < p.parts; part++) {
    const float2 range = vload2(part, ranges);
    low = fmin(low, range.x);
    high = fmax(high, range.y);
  }
  const float scale = low < high ? (high - low) / 255 : 1;
  const int zero = quantized(-low, scale, 0, GPU_UINT8);
  for (uint i = get_global_id(0); i < p.count; i += get_global_size(0)) {
    y[i] = quantized(x[i], scale, zero, GPU_UINT8);
  }
  if (get_global_id(0) == 0) {
    *out_scale = scale;
    *out_zero = zero;
  }
}
