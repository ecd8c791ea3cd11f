// Finds whether two elements of a view are the same memory.
#include "tensor/lease.h"

#include <stdlib.h>

// An axis of more than one element. Its step is in elements, and its direction does not matter.
struct axis {
  int64_t size, step;
};

// Smallest step first.
static uint32_t sort_axes(const tn_view *view, struct axis *axes) {
  uint32_t count = 0;
  for (uint32_t i = 0; i < view->rank; i++) {
    if (view->shape[i] == 1) {
      continue;
    }
    const struct axis axis = {view->shape[i], llabs(view->strides[i])};
    uint32_t at = count++;
    for (; at != 0 && axes[at - 1].step > axis.step; at--) {
      axes[at] = axes[at - 1];
    }
    axes[at] = axis;
  }
  return count;
}

// Marks each element of the first `count` axes. True if one was marked already.
static bool meets_marked(const struct axis *axes, uint32_t count, int64_t at, uint8_t *marks) {
  if (count == 0) {
    const bool marked = marks[at / 8] >> at % 8 & 1;
    marks[at / 8] |= 1U << at % 8;
    return marked;
  }
  for (int64_t i = 0; i < axes[count - 1].size; i++) {
    if (meets_marked(axes, count - 1, at + i * axes[count - 1].step, marks)) {
      return true;
    }
  }
  return false;
}

tn_status require_distinct_elements(const tn_tensor *tensor) {
  const tn_view *view = &tensor->layout.view;
  if (is_dense(view)) {
    return TN_OK;
  }
  // An axis that steps over all the smaller ones adds no overlap. Only those up to the last that
  // does not need a closer look, and slicing and transposing make none.
  struct axis axes[TN_MAX_RANK];
  const uint32_t count = sort_axes(view, axes);
  uint32_t tangled = 0;
  int64_t tangled_reach = 0;
  int64_t reach = 1;
  for (uint32_t i = 0; i < count; i++) {
    const bool interleaves = axes[i].step < reach;
    reach += axes[i].step * (axes[i].size - 1);
    if (interleaves) {
      tangled = i + 1;
      tangled_reach = reach;
    }
  }
  if (tangled == 0) {
    return TN_OK;
  }
  const tn_platform *platform = &runtime_of(tensor->storage)->platform;
  uint8_t *marks = memory_new(platform, (size_t)tangled_reach / 8 + 1, 1);
  if (!marks) {
    return out_of_memory();
  }
  const bool overlaps = meets_marked(axes, tangled, 0, marks);
  memory_free(platform, marks);
  return overlaps ? invalid("the tensor cannot be written: it overlaps itself, as a broadcast view "
                            "does; write into a dense copy")
                  : TN_OK;
}
