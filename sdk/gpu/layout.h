// Turns shapes and strides into the 32-bit forms that kernels take.
#ifndef GPU_LAYOUT_H
#define GPU_LAYOUT_H

#include "gpu.h"
#include "kernels/params.h"

#include <tenon/sdk/window.h>

// Some axes, outermost first, with the strides of up to GPU_OPERANDS operands along them.
typedef struct gpu_axes {
  uint32_t rank;
  int64_t shape[TN_MAX_RANK];
  int64_t strides[GPU_OPERANDS][TN_MAX_RANK];
  int64_t first[GPU_OPERANDS];
} gpu_axes;

// Kernels get the lowest address that a view reaches, so that no index is negative. This is how
// many elements lie between that and the view's first.
int64_t gpu_first(const tn_view *view);
// Declines a view that 31 bits cannot index.
tn_status gpu_check_reach(const gpu_device *device, const tn_view *view);

// The axes of `shape`, to which the operands broadcast. An operand may be null.
gpu_axes gpu_axes_of(const tn_view *shape, const tn_view *a, const tn_view *b, const tn_view *c);
// Those axes that are in the mask.
gpu_axes gpu_axes_select(const gpu_axes *all, uint32_t mask);
// Merges what axes it can, and declines if too many remain.
tn_status gpu_walk_from(const gpu_device *device, const gpu_axes *axes, gpu_walk *out_walk);

// A vector of channels, as a view that broadcasts against [N, C, ...] of that rank.
typedef struct gpu_channels {
  tn_view view;
  int64_t shape[TN_MAX_RANK];
  int64_t strides[TN_MAX_RANK];
} gpu_channels;
const tn_view *gpu_channels_of(const tn_view *vector, uint32_t rank, gpu_channels *storage);

// A window's axis of `x`, counted from the last. One that it lacks has size 1.
tn_status gpu_slide_from(const gpu_device *device, const tn_window *window, const tn_view *x,
                         uint32_t from_last, gpu_slide *out_slide);

gpu_divisor gpu_divisor_of(int64_t value);

// The least n for which 2^n is at least `value`.
static inline uint32_t gpu_bits(int64_t value) {
  return value <= 1 ? 0 : 64 - (uint32_t)__builtin_clzll((uint64_t)value - 1);
}

// How many groups of 2^bits hold `count`.
static inline uint32_t gpu_groups(int64_t count, uint32_t bits) {
  return (uint32_t)tn_divide_up(count, (int64_t)1 << bits);
}

#endif
