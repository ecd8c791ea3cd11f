// The three transforms of Winograd's convolution, across channels.
//
// F(2, 3) interpolates at 0, 1, -1 and infinity. F(4, 3) uses 0, +-NEAR, +-FAR and infinity, which
// round several times less than the usual 1 and 2.
#include "vector/activations.h"

#define NEAR 0.625F
#define FAR 1.5F

enum { MOST = 6 }; // points in a side of a transformed tile

// Each pixel of a tile is off by a rounding error of the tile's largest sum. That stays within the
// conformance kit's tolerance of a pixel that is at most this many times smaller.
#define WIDEST_RANGE 24

INLINE vec scaled_sum(float factor, vec x, vec y) {
  return vec_fma(vec_set(factor), x, y);
}

// Each of the three works along one axis, and writes every `step`th vector.
INLINE void spread_taps(int size, vec *u, int64_t step, const vec *g) {
  const float points[2] = {size == 2 ? 1 : NEAR, FAR};
  const float gap = NEAR * NEAR - FAR * FAR;
  const float norms[2] = {size == 2 ? 2 : 2 * NEAR * NEAR * gap, -2 * FAR * FAR * gap};
  u[0] = size == 2 ? g[0] : g[0] * vec_set(1 / (NEAR * NEAR * FAR * FAR));
  UNROLLED for (int64_t i = 0; i < size / 2; i++) {
    const vec even = scaled_sum(points[i] * points[i], g[2], g[0]);
    u[(2 * i + 1) * step] = scaled_sum(points[i], g[1], even) * vec_set(1 / norms[i]);
    u[(2 * i + 2) * step] = scaled_sum(-points[i], g[1], even) * vec_set(1 / norms[i]);
  }
  u[(size + 1) * step] = g[2];
}

INLINE void spread_pixels(int size, vec *v, int64_t step, const vec *d) {
  if (size == 2) {
    v[0] = d[0] - d[2];
    v[step] = d[2] + d[1];
    v[2 * step] = d[2] - d[1];
    v[3 * step] = d[3] - d[1];
    return;
  }
  const vec near_even = scaled_sum(-FAR * FAR, d[2], d[4]);
  const vec near_odd = scaled_sum(-FAR * FAR, d[1], d[3]);
  const vec far_even = scaled_sum(-NEAR * NEAR, d[2], d[4]);
  const vec far_odd = scaled_sum(-NEAR * NEAR, d[1], d[3]);
  const float product = NEAR * NEAR * FAR * FAR;
  const float sum = NEAR * NEAR + FAR * FAR;
  v[0] = scaled_sum(product, d[0], scaled_sum(-sum, d[2], d[4]));
  v[step] = scaled_sum(NEAR, near_odd, near_even);
  v[2 * step] = scaled_sum(-NEAR, near_odd, near_even);
  v[3 * step] = scaled_sum(FAR, far_odd, far_even);
  v[4 * step] = scaled_sum(-FAR, far_odd, far_even);
  v[5 * step] = scaled_sum(product, d[1], scaled_sum(-sum, d[3], d[5]));
}

INLINE void gather_sums(int size, vec *y, int64_t step, const vec *m) {
  const vec near_even = m[1] + m[2];
  const vec near_odd = m[1] - m[2];
  if (size == 2) {
    y[0] = m[0] + near_even;
    y[step] = near_odd + m[3];
    return;
  }
  const vec far_even = m[3] + m[4];
  const vec far_odd = m[3] - m[4];
  y[0] = m[0] + near_even + far_even;
  y[step] = scaled_sum(NEAR, near_odd, far_odd * vec_set(FAR));
  y[2 * step] = scaled_sum(NEAR * NEAR, near_even, far_even * vec_set(FAR * FAR));
  y[3 * step] =
      scaled_sum(NEAR * NEAR * NEAR, near_odd, scaled_sum(FAR * FAR * FAR, far_odd, m[5]));
}

INLINE void transform_weights(int size, float *planes, int64_t plane_stride, const float *taps,
                              int64_t count) {
  const int64_t side = size + 2;
  for (int64_t at = 0; at < count; at += LANES) {
    vec half[MOST * 3];
    vec line[MOST];
    UNROLLED for (int64_t column = 0; column < 3; column++) {
      UNROLLED for (int64_t row = 0; row < 3; row++) {
        line[row] = vec_load(taps + (row * 3 + column) * count + at);
      }
      spread_taps(size, half + column, 3, line);
    }
    UNROLLED for (int64_t row = 0; row < side; row++) {
      spread_taps(size, line, 1, half + row * 3);
      UNROLLED for (int64_t column = 0; column < side; column++) {
        vec_store(planes + (row * side + column) * plane_stride + at, line[column]);
      }
    }
  }
}

void ISA(winograd_weights)(int size, float *planes, int64_t plane_stride, const float *taps,
                           int64_t count) {
  if (size == 2) {
    transform_weights(2, planes, plane_stride, taps, count);
  } else {
    transform_weights(4, planes, plane_stride, taps, count);
  }
}

INLINE void transform_input(int size, const dnn_winograd_tile tile, float *planes,
                            const float *image, int64_t channel, int64_t left, int inside) {
  const int64_t side = size + 2;
  vec half[MOST * MOST];
  vec line[MOST];
  for (int64_t row = 0; row < side; row++) {
    const int64_t y = tile.top + row;
    UNROLLED for (int64_t column = 0; column < side; column++) {
      const int64_t x = tile.left + column;
      line[column] =
          inside || (y >= 0 && y < tile.height && x >= 0 && x < tile.width)
              ? vec_read(image + (y * tile.width + x) * tile.pixel_stride + channel, left)
              : vec_set(0);
    }
    spread_pixels(size, half + row, side, line);
  }
  for (int64_t column = 0; column < side; column++) {
    spread_pixels(size, line, 1, half + column * side);
    UNROLLED for (int64_t row = 0; row < side; row++) {
      vec_write(planes + (row * side + column) * tile.plane_stride + channel, line[row], left);
    }
  }
}

INLINE void transform_inputs(int size, const dnn_winograd_tile tile, float *planes,
                             const float *image) {
  const int inside = tile.top >= 0 && tile.top + size + 2 <= tile.height && tile.left >= 0 &&
                     tile.left + size + 2 <= tile.width;
  int64_t channel = 0;
  if (inside) {
    for (; channel + LANES <= tile.channels; channel += LANES) {
      transform_input(size, tile, planes, image, channel, LANES, 1);
    }
  }
  for (; channel < tile.channels; channel += LANES) {
    transform_input(size, tile, planes, image, channel, tile.channels - channel, 0);
  }
}

void ISA(winograd_input)(const dnn_winograd_tile *tile, float *planes, const float *image) {
  if (tile->size == 2) {
    transform_inputs(2, *tile, planes, image);
  } else {
    transform_inputs(4, *tile, planes, image);
  }
}

// The sizes of a tile's sums, each the largest over the channels so far.
typedef struct sizes {
  vec zeros; // unless one was not finite
  vec planes;
  vec pixels[4 * 4];
} sizes;

INLINE void transform_output(int size, const dnn_winograd_tile tile, float *image,
                             const float *planes, const dnn_epilogue *epilogue, int64_t channel,
                             int64_t left, sizes *seen) {
  const int64_t side = size + 2;
  vec half[MOST * MOST];
  vec line[MOST];
  vec peak = vec_set(0);
  for (int64_t column = 0; column < side; column++) {
    UNROLLED for (int64_t row = 0; row < side; row++) {
      line[row] = vec_read(planes + (row * side + column) * tile.plane_stride + channel, left);
    }
    // A pixel that reaches the far points reaches the near ones too.
    peak = vec_max(peak, vec_max(magnitude(line[0]), magnitude(line[side - 1])));
    peak = vec_max(peak, vec_max(magnitude(line[1]), magnitude(line[2])));
    gather_sums(size, half + column, side, line);
  }
  vec total = vec_set(0);
  for (int64_t row = 0; row < size && tile.top + row < tile.height; row++) {
    gather_sums(size, line, 1, half + row * side);
    UNROLLED for (int64_t column = 0; column < size; column++) {
      const int64_t pixel = (tile.top + row) * tile.width + tile.left + column;
      const int64_t at = pixel * tile.pixel_stride + channel;
      if (tile.left + column < tile.width) {
        vec *largest = &seen->pixels[row * size + column];
        *largest = vec_max(*largest, magnitude(line[column]));
        total += line[column];
        vec_write(image + at, apply_short_epilogue(epilogue, line[column], channel, at, left),
                  left);
      }
    }
  }
  seen->planes = vec_max(seen->planes, peak);
  seen->zeros += total * vec_set(0);
}

// Each pixel must stand out against the tile's largest sum in some channel. One loud channel would
// satisfy that for all, so the pixel must also stand out lane by lane, in more than a few.
INLINE int is_accurate(int size, const dnn_winograd_tile tile, const sizes *seen) {
  const vec least_by_lane = seen->planes * vec_set(1.0F / WIDEST_RANGE);
  const vec least = vec_set(vec_largest(least_by_lane));
  int accurate = vec_sum(seen->zeros) == 0;
  for (int64_t row = 0; row < size && tile.top + row < tile.height; row++) {
    for (int64_t column = 0; column < size && tile.left + column < tile.width; column++) {
      const vec pixel = seen->pixels[row * size + column];
      accurate &= vec_count_at_least(pixel, least) > 0;
      accurate &= vec_count_at_least(pixel, least_by_lane) > LANES / 4;
    }
  }
  return accurate;
}

INLINE int transform_outputs(int size, const dnn_winograd_tile tile, float *image,
                             const float *planes, const dnn_epilogue epilogue) {
  sizes seen;
  seen.zeros = seen.planes = vec_set(0);
  UNROLLED for (int i = 0; i < size * size; i++) {
    seen.pixels[i] = vec_set(0);
  }
  int64_t channel = 0;
  for (; channel + LANES <= tile.channels; channel += LANES) {
    transform_output(size, tile, image, planes, &epilogue, channel, LANES, &seen);
  }
  if (channel < tile.channels) {
    transform_output(size, tile, image, planes, &epilogue, channel, tile.channels - channel, &seen);
  }
  const int64_t columns = tile.width - tile.left < size ? tile.width - tile.left : size;
  if (has_long_activation(&epilogue)) {
    for (int64_t y = tile.top; y < tile.top + size && y < tile.height; y++) {
      float *run = image + (y * tile.width + tile.left) * tile.pixel_stride;
      ISA(activate_rows)(&epilogue.activation, run, columns, tile.pixel_stride, tile.channels);
    }
  }
  return is_accurate(size, tile, &seen);
}

int ISA(winograd_output)(const dnn_winograd_tile *tile, float *image, const float *planes,
                         const dnn_epilogue *epilogue) {
  return tile->size == 2 ? transform_outputs(2, *tile, image, planes, *epilogue)
                         : transform_outputs(4, *tile, image, planes, *epilogue);
}
