// Finds whether elements of one view, or of two, are the same memory.
#include "tensor/tensor.h"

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

// A bit for each byte of the addresses that two tensors both reach.
struct byte_marks {
  uintptr_t begin, end;
  uint8_t *bits;
};

// Tests the bytes of each element, from an axis on, or else marks them. True if it met a mark.
static bool visit_bytes(const tn_view *view, uint32_t axis, uintptr_t at, struct byte_marks *marks,
                        bool tests) {
  const uintptr_t size = TN_DTYPE_SIZE(view->dtype);
  if (axis < view->rank) {
    for (int64_t i = 0; i < view->shape[axis]; i++) {
      if (visit_bytes(view, axis + 1, at + (uintptr_t)(i * view->strides[axis]) * size, marks,
                      tests)) {
        return true;
      }
    }
    return false;
  }
  for (uintptr_t byte = at; byte < at + size; byte++) {
    if (byte < marks->begin || byte >= marks->end) {
      continue;
    }
    const uintptr_t bit = byte - marks->begin;
    if (!tests) {
      marks->bits[bit / 8] |= 1U << bit % 8;
    } else if (marks->bits[bit / 8] >> bit % 8 & 1) {
      return true;
    }
  }
  return false;
}

tn_status tensors_share_elements(const tn_tensor *a, const tn_tensor *b, bool *out_shared) {
  *out_shared = false;
  if (!tensors_overlap(a, b)) {
    return TN_OK;
  }
  const tn_platform *platform = &runtime_of(a->storage)->platform;
  struct byte_marks marks = {.begin = a->begin > b->begin ? a->begin : b->begin,
                             .end = a->end < b->end ? a->end : b->end};
  marks.bits = memory_new(platform, (marks.end - marks.begin) / 8 + 1, 1);
  if (!marks.bits) {
    return out_of_memory();
  }
  (void)visit_bytes(&a->layout.view, 0, a->begin - (uintptr_t)a->layout.low, &marks, false);
  *out_shared = visit_bytes(&b->layout.view, 0, b->begin - (uintptr_t)b->layout.low, &marks, true);
  memory_free(platform, marks.bits);
  return TN_OK;
}
