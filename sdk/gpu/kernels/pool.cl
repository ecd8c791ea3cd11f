// MaxPool and AveragePool over up to three axes: one work-item for each result.
#include "common.h"

// The taps of a window that lie in the input, and how many an average that counts padding has.
typedef struct reach {
  int first;
  int taps;
  int padded_taps;
} reach;

// How many taps of a window that starts at `start` lie before `limit`.
INLINE int taps_before(gpu_slide axis, int start, int limit) {
  const int room = max(limit - start, 0);
  return min(axis.dilation == 1 ? room : (room + axis.dilation - 1) / axis.dilation,
             (int)axis.taps.value);
}

INLINE reach find_reach(gpu_slide axis, uint *position) {
  const int start = (int)split_off(position, axis.output) * axis.stride - axis.before;
  const int skipped = taps_before(axis, start, 0);
  const reach found = {start + skipped * axis.dilation,
                       taps_before(axis, start, axis.input) - skipped,
                       taps_before(axis, start, axis.input + axis.after)};
  return found;
}

kernel void pool(gpu_pool_params p, BUFFER(const stored, image), BUFFER(stored, result)) {
  SEEK(image), SEEK(result);
  const uint i = get_global_id(0);
  if (i >= p.count) {
    return;
  }
  uint plane = i;
  const reach x = find_reach(p.x, &plane);
  const reach y = find_reach(p.y, &plane);
  const reach z = find_reach(p.z, &plane);
  float total = p.op == GPU_MAX ? -INFINITY : 0;
  float lost = 0;
  for (int c = 0; c < z.taps; c++) {
    const int sheet = (int)plane * p.z.input + z.first + c * p.z.dilation;
    for (int b = 0; b < y.taps; b++) {
      const int line = sheet * p.y.input + y.first + b * p.y.dilation;
      for (int a = 0; a < x.taps; a++) {
        const float value = load(image, line * p.x.input + x.first + a * p.x.dilation);
        if (p.op == GPU_MAX) {
          total = larger(total, value);
        } else {
          add_term(&total, &lost, value);
        }
      }
    }
  }
  const float counted = p.count_padding ? (float)x.padded_taps * y.padded_taps * z.padded_taps
                                        : (float)x.taps * y.taps * z.taps;
  store(result, i, p.op == GPU_MAX ? total : total / counted);
}
