// Types, shapes and strides: checked once, and compared by a key.
#ifndef TENSOR_LAYOUT_H
#define TENSOR_LAYOUT_H

#include "base/error.h"
#include "base/platform.h"
#include "base/util.h"

// Far above any machine's memory, and low enough that sums of sizes cannot overflow.
#define MAX_TENSOR_BYTES ((int64_t)1 << 46)

// Most dense layouts fit in their key exactly. The others have a hash with this bit set.
#define KEY_INEXACT ((uint64_t)1 << 63)

// A view that has been checked: its sizes cannot overflow, and equal layouts have equal keys. It
// points to its shape and strides, which its owner keeps.
struct layout {
  tn_view view;
  uint64_t key; // never 0
  // The bytes that it reaches, from its first element: `low` is at most 0, and `high` is past the
  // last. Both are 0 if it is empty.
  int64_t low, high;
};

// Checks and fills in a layout. `dims` has room for twice the rank; null strides mean dense.
tn_status layout_init(struct layout *layout, int64_t *dims, tn_dtype dtype, uint32_t rank,
                      const int64_t *shape, const int64_t *strides);
// The dense layout of the same type and shape as one that has been checked.
void layout_init_dense(struct layout *layout, int64_t *dims, const tn_view *like);

tn_status offset_in_bytes(tn_dtype dtype, int64_t elements, int64_t *out_bytes);

static inline void layout_copy(struct layout *target, int64_t *dims, const struct layout *source) {
  const uint32_t rank = source->view.rank;
  *target = *source;
  for (uint32_t axis = 0; axis < rank; axis++) {
    dims[axis] = source->view.shape[axis];
    dims[rank + axis] = source->view.strides[axis];
  }
  target->view.shape = dims;
  target->view.strides = dims + rank;
}

static inline bool is_dense(const tn_view *view) {
  return view->flags & TN_VIEW_DENSE;
}

static inline uint64_t dense_bytes(const tn_view *view) {
  return (uint64_t)view->count * TN_DTYPE_SIZE(view->dtype);
}

static inline bool same_type_and_shape(const tn_view *a, const tn_view *b) {
  return a->dtype == b->dtype && a->rank == b->rank &&
         same_bytes(a->shape, b->shape, a->rank * sizeof *a->shape);
}

static inline bool same_layout(const struct layout *a, const struct layout *b) {
  return a->key == b->key &&
         (!(a->key & KEY_INEXACT) ||
          (same_type_and_shape(&a->view, &b->view) &&
           same_bytes(a->view.strides, b->view.strides, a->view.rank * sizeof(int64_t))));
}

// Copies between two views in host memory, of one type and shape, that do not overlap.
void strided_copy(const tn_view *target, const tn_view *source);
void strided_copy_on_threads(const tn_platform *platform, uint32_t threads, const tn_view *target,
                             const tn_view *source);

#endif
