// Turns shapes and strides into the 32-bit forms that kernels take.
#ifndef LEVEL_ZERO_LAYOUT_H
#define LEVEL_ZERO_LAYOUT_H

#include "device.h"
#include "kernels/params.h"

#include <tenon/sdk/window.h>

// Some axes, outermost first, with the strides of up to LZ_OPERANDS operands along them.
typedef struct lz_axes {
  uint32_t rank;
  int64_t shape[TN_MAX_RANK];
  int64_t strides[LZ_OPERANDS][TN_MAX_RANK];
  int64_t first[LZ_OPERANDS];
} lz_axes;

// Kernels get the lowest address that a view reaches, so that no index is negative. This is how
// many elements lie between that and the view's first.
int64_t lz_first(const tn_view *view);
// Declines a view that 31 bits cannot index.
tn_status lz_check_reach(const lz_device *device, const tn_view *view);

// The axes of `shape`, to which the operands broadcast. An operand may be null.
lz_axes lz_axes_of(const tn_view *shape, const tn_view *a, const tn_view *b, const tn_view *c);
// Those axes that are in the mask.
lz_axes lz_axes_select(const lz_axes *all, uint32_t mask);
// Merges what axes it can, and declines if too many remain.
tn_status lz_walk_from(const lz_device *device, const lz_axes *axes, lz_walk *out_walk);

// A vector of channels, as a view that broadcasts against [N, C, ...] of that rank.
typedef struct lz_channels {
  tn_view view;
  int64_t shape[TN_MAX_RANK];
  int64_t strides[TN_MAX_RANK];
} lz_channels;
const tn_view *lz_channels_of(const tn_view *vector, uint32_t rank, lz_channels *storage);

// A window's axis of `x`, counted from the last. One that it lacks has size 1.
tn_status lz_slide_from(const lz_device *device, const tn_window *window, const tn_view *x,
                        uint32_t from_last, lz_slide *out_slide);

lz_divisor lz_divisor_of(int64_t value);

// The least n for which 2^n is at least `value`.
static inline uint32_t lz_bits(int64_t value) {
  return value <= 1 ? 0 : 64 - (uint32_t)__builtin_clzll((uint64_t)value - 1);
}

// How many groups of 2^bits hold `count`.
static inline uint32_t lz_groups(int64_t count, uint32_t bits) {
  return (uint32_t)tn_divide_up(count, (int64_t)1 << bits);
}

#endif
