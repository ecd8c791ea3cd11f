// The innermost loops of a depthwise convolution. Each input is loaded once for a line of the
// window, and goes to all the pixels that it counts for.
#include "vector/activations.h"

enum { PIXELS = DNN_DEPTHWISE_PIXELS, WIDEST = 7 };

INLINE void add_line(vec *sums, const dnn_depthwise_tile *tile, int64_t at, const float *weights,
                     int width, int stride) {
  const uint32_t inside = (1U << tile->end) - (1U << tile->begin);
  vec taps[WIDEST];
  UNROLLED for (int tap = 0; tap < width; tap++) {
    taps[tap] = vec_load(weights + tap * tile->channels);
  }
  UNROLLED for (int i = 0; i < (PIXELS - 1) * stride + width; i++, at += tile->x_step) {
    if (__builtin_expect(inside >> i & 1, 1)) {
      const vec value = vec_load(tile->x + at);
      UNROLLED for (int tap = 0; tap < width; tap++) {
        if (i >= tap && (i - tap) % stride == 0 && (i - tap) / stride < PIXELS) {
          sums[(i - tap) / stride] = vec_fma(value, taps[tap], sums[(i - tap) / stride]);
        }
      }
    }
  }
}

// The same for any window, with a load for each product.
INLINE void add_any_line(vec *sums, const dnn_depthwise_tile *tile, int64_t at,
                         const float *weights) {
  const uint64_t count = (uint64_t)(tile->end - tile->begin);
  for (int64_t tap = 0; tap < tile->width; tap++, at += tile->x_step) {
    const vec weight = vec_load(weights + tap * tile->channels);
    UNROLLED for (int64_t i = 0; i < PIXELS; i++) {
      if (__builtin_expect((uint64_t)(tap + i * tile->stride - tile->begin) < count, 1)) {
        sums[i] =
            vec_fma(vec_load(tile->x + at + i * tile->stride * tile->x_step), weight, sums[i]);
      }
    }
  }
}

INLINE void store_pixels(vec *sums, const dnn_depthwise_tile *tile, int64_t channel) {
  const dnn_epilogue *epilogue = &tile->epilogue;
  const int clamps = epilogue->activation.kind == DNN_CLAMP;
  const vec scale = epilogue->scale ? vec_load(epilogue->scale + channel) : vec_set(1);
  const vec bias = epilogue->bias ? vec_load(epilogue->bias + channel) : vec_set(0);
  const vec low = vec_set(clamps ? epilogue->activation.a : -INFINITY);
  const vec high = vec_set(clamps ? epilogue->activation.b : INFINITY);
  UNROLLED for (int i = 0; i < PIXELS; i++) {
    if (i < tile->pixels) {
      const int64_t at = i * tile->y_step + channel;
      vec value = vec_fma(sums[i], scale, bias);
      if (epilogue->residual) {
        value += vec_load(epilogue->residual + at);
      }
      vec_store(tile->y + at, clamp(value, low, high));
    }
  }
}

// The last vector of channels overlaps the one before it. A width of 0 stands for any window.
INLINE void convolve(const dnn_depthwise_tile *given, int width, int stride) {
  const dnn_depthwise_tile tile = *given; // which the stores cannot change
  for (int64_t next = 0; next < tile.channels; next += LANES) {
    const int64_t channel = next + LANES <= tile.channels ? next : tile.channels - LANES;
    vec sums[PIXELS];
    UNROLLED for (int i = 0; i < PIXELS; i++) {
      sums[i] = vec_set(0);
    }
    for (int64_t line = 0; line < tile.lines; line++) {
      const int64_t at = tile.first + line * tile.x_line + channel;
      const float *weights = tile.weights + line * tile.width * tile.channels + channel;
      if (width) {
        add_line(sums, &tile, at, weights, width, stride);
      } else {
        add_any_line(sums, &tile, at, weights);
      }
    }
    store_pixels(sums, &tile, channel);
  }
}

void ISA(depthwise)(const dnn_depthwise_tile *tile) {
#define CASE(width, stride)                                                                        \
  case 2 * (width) + (stride):                                                                     \
    convolve(tile, width, stride);                                                                 \
    break
  switch (tile->stride <= 2 ? 2 * tile->width + tile->stride : 0) {
    CASE(3, 1);
    CASE(3, 2);
    CASE(5, 1);
    CASE(5, 2);
    CASE(7, 1);
  default:
    convolve(tile, 0, 0);
  }
#undef CASE
  if (has_long_activation(&tile->epilogue)) {
    ISA(activate_rows)
    (&tile->epilogue.activation, tile->y, tile->pixels, tile->y_step, tile->channels);
  }
}
