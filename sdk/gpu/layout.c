// Shapes, strides and windows in the forms that kernels take.
#include "layout.h"

#include <tenon/sdk/axes.h>
#include <tenon/sdk/broadcast.h>

int64_t gpu_first(const tn_view *view) {
  int64_t first = 0;
  if (!view || view->count == 0) {
    return first;
  }
  for (uint32_t axis = 0; axis < view->rank; axis++) {
    first -= view->strides[axis] < 0 ? view->strides[axis] * (view->shape[axis] - 1) : 0;
  }
  return first;
}

tn_status gpu_check_reach(const gpu_device *device, const tn_view *view) {
  int64_t reach = 0;
  if (view->count != 0) {
    for (uint32_t axis = 0; axis < view->rank; axis++) {
      reach += view->shape[axis] > 1 ? llabs(view->strides[axis]) * (view->shape[axis] - 1) : 0;
    }
  }
  if (view->count > INT32_MAX || reach > INT32_MAX) {
    return tn_decline(device, "a tensor is over the kernels' limit of %d elements", INT32_MAX);
  }
  return TN_OK;
}

gpu_axes gpu_axes_of(const tn_view *shape, const tn_view *a, const tn_view *b, const tn_view *c) {
  const tn_view *operands[GPU_OPERANDS] = {a, b, c};
  gpu_axes axes = {.rank = shape->rank};
  for (uint32_t axis = 0; axis < shape->rank; axis++) {
    axes.shape[axis] = shape->shape[axis];
  }
  for (uint32_t i = 0; i < GPU_OPERANDS; i++) {
    if (operands[i]) {
      tn_broadcast_strides(operands[i], shape->rank, axes.strides[i]);
      axes.first[i] = gpu_first(operands[i]);
    }
  }
  return axes;
}

gpu_axes gpu_axes_select(const gpu_axes *all, uint32_t mask) {
  gpu_axes some = *all;
  some.rank = 0;
  for (uint32_t axis = 0; axis < all->rank; axis++) {
    if (!tn_has_axis(mask, axis)) {
      continue;
    }
    for (uint32_t i = 0; i < GPU_OPERANDS; i++) {
      some.strides[i][some.rank] = all->strides[i][axis];
    }
    some.shape[some.rank++] = all->shape[axis];
  }
  return some;
}

// Granlund and Montgomery's method. The full multiplier has 33 bits; kernels add the top one.
gpu_divisor gpu_divisor_of(int64_t value) {
  const uint64_t divisor = value > 0 ? (uint64_t)value : 1;
  const uint32_t shift = gpu_bits((int64_t)divisor);
  const uint64_t magic = (((UINT64_C(1) << shift) - divisor) << 32) / divisor + 1;
  return (gpu_divisor){(uint32_t)divisor, (uint32_t)magic, shift};
}

tn_status gpu_walk_from(const gpu_device *device, const gpu_axes *axes, gpu_walk *out_walk) {
  tn_view views[GPU_OPERANDS];
  const tn_view *operands[GPU_OPERANDS];
  for (uint32_t i = 0; i < GPU_OPERANDS; i++) {
    views[i] = (tn_view){.rank = axes->rank, .shape = axes->shape, .strides = axes->strides[i]};
    operands[i] = &views[i];
  }
  tn_loop loop;
  tn_loop_init(&loop, axes->rank, axes->shape, operands, GPU_OPERANDS);
  if (loop.rank > GPU_MAX_AXES) {
    return tn_decline(device, "more than %d axes cannot be merged", GPU_MAX_AXES);
  }
  *out_walk = (gpu_walk){.rank = loop.rank, .count = 1};
  for (uint32_t axis = 0; axis < loop.rank; axis++) {
    const uint32_t from = loop.rank - 1 - axis;
    out_walk->count *= (uint32_t)loop.shape[from];
    out_walk->sizes[axis] = gpu_divisor_of(loop.shape[from]);
    for (uint32_t i = 0; i < GPU_OPERANDS; i++) {
      out_walk->strides[i][axis] = loop.shape[from] > 1 ? (int32_t)loop.strides[i][from] : 0;
      out_walk->first[i] = (int32_t)axes->first[i];
    }
  }
  return TN_OK;
}

const tn_view *gpu_channels_of(const tn_view *vector, uint32_t rank, gpu_channels *storage) {
  for (uint32_t axis = 0; axis < TN_MAX_RANK; axis++) {
    storage->shape[axis] = axis == 0 ? vector->count : 1;
    storage->strides[axis] = vector->rank ? vector->strides[0] : 0;
  }
  storage->view = *vector;
  storage->view.rank = rank ? rank - 1 : 0;
  storage->view.shape = storage->shape;
  storage->view.strides = storage->strides;
  return &storage->view;
}

tn_status gpu_slide_from(const gpu_device *device, const tn_window *window, const tn_view *x,
                         uint32_t from_last, gpu_slide *out_slide) {
  if (from_last >= window->rank) {
    *out_slide = (gpu_slide){gpu_divisor_of(1), gpu_divisor_of(1), 1, 1, 1, 0, 0, 0};
    return TN_OK;
  }
  const uint32_t axis = window->rank - 1 - from_last;
  const int64_t padded = window->input[axis] + window->pad_begin[axis] + window->pad_end[axis];
  if (padded + window->overhang[axis] + window->dilations[axis] > INT32_MAX) {
    return tn_decline(device, "a padded axis is over the kernels' limit of %d", INT32_MAX);
  }
  *out_slide = (gpu_slide){.output = gpu_divisor_of(window->output[axis]),
                           .taps = gpu_divisor_of(window->kernel[axis]),
                           .input = (int32_t)window->input[axis],
                           .stride = (int32_t)window->strides[axis],
                           .dilation = (int32_t)window->dilations[axis],
                           .before = (int32_t)window->pad_begin[axis],
                           .after = (int32_t)window->pad_end[axis],
                           .step = (int32_t)x->strides[axis + 2]};
  return TN_OK;
}
