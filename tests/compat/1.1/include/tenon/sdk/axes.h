// Reads axes as ONNX writes them: negative ones count from the end. A set of axes is a bit mask.
// `args` is the argument of any callback, and receives the message of a failure.
#ifndef TENON_SDK_AXES_H
#define TENON_SDK_AXES_H

#include <tenon/sdk/services.h>

// An element of a dense int32 or int64 tensor in host memory.
static inline int64_t tn_index_at(const tn_view *view, int64_t position) {
  return view->dtype == TN_INT32 ? ((const int32_t *)view->data)[position]
                                 : ((const int64_t *)view->data)[position];
}

// For an axis that `infer` has checked.
static inline uint32_t tn_axis(int64_t axis, uint32_t rank) {
  return (uint32_t)(axis < 0 ? axis + rank : axis);
}

static inline int tn_has_axis(uint32_t mask, uint32_t axis) {
  return (int)(mask >> axis & 1U);
}

static inline tn_status tni_host_check_axis(const tn_host *host, int64_t axis, uint32_t rank,
                                            uint32_t *out_axis) {
  *out_axis = 0;
  if (axis < -(int64_t)rank || axis >= rank) {
    tn_set_message(host, "axis %lld is out of range for rank %u", (long long)axis, rank);
    return TN_INVALID_ARGUMENT;
  }
  *out_axis = tn_axis(axis, rank);
  return TN_OK;
}

static inline tn_status tni_host_add_axis(const tn_host *host, int64_t axis, uint32_t rank,
                                          uint32_t *mask, uint32_t *out_axis) {
  TN_TRY(tni_host_check_axis(host, axis, rank, out_axis));
  if (tn_has_axis(*mask, *out_axis)) {
    tn_set_message(host, "axis %u is given twice", *out_axis);
    return TN_INVALID_ARGUMENT;
  }
  *mask |= 1U << *out_axis;
  return TN_OK;
}

static inline tn_status tni_host_axes_mask(const tn_host *host, const tn_view *axes, uint32_t rank,
                                           uint32_t *out_mask) {
  *out_mask = 0;
  if (!axes) {
    return TN_OK;
  }
  for (int64_t i = 0; i < axes->count; i++) {
    uint32_t axis = 0;
    TN_TRY(tni_host_add_axis(host, tn_index_at(axes, i), rank, out_mask, &axis));
  }
  return TN_OK;
}

static inline tn_status tni_host_reduction_axes(const tn_host *host, const tn_view *axes,
                                                uint32_t rank, int64_t noop_with_empty_axes,
                                                uint32_t *out_mask) {
  TN_TRY(tni_host_axes_mask(host, axes, rank, out_mask));
  if (*out_mask == 0 && !noop_with_empty_axes) {
    *out_mask = (1U << rank) - 1;
  }
  return TN_OK;
}

// (args, axis, rank, &axis): fails if it is out of range.
#define tn_check_axis(args, ...) tni_host_check_axis((args)->host, __VA_ARGS__)
// (args, axis, rank, &mask, &axis): the same, and adds it to a set that must not have it yet.
#define tn_add_axis(args, ...) tni_host_add_axis((args)->host, __VA_ARGS__)
// (args, axes, rank, &mask): the set that a tensor of axes names. The tensor may be null.
#define tn_axes_mask(args, ...) tni_host_axes_mask((args)->host, __VA_ARGS__)
// (args, axes, rank, noop_with_empty_axes, &mask): the axes that a Reduce op removes.
#define tn_reduction_axes(args, ...) tni_host_reduction_axes((args)->host, __VA_ARGS__)

#endif
