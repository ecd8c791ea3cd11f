// Copies between strided views in host memory.
#include "tensor/layout.h"

enum { TILE = 32 };

// Its steps are in bytes.
struct axis {
  int64_t size, to, from;
};

// Drops axes of one element and joins those that follow each other in both views. The innermost
// comes first, and there are at least two.
static uint32_t simplify(struct axis *axes, const tn_view *target, const tn_view *source) {
  const int64_t element = (int64_t)TN_DTYPE_SIZE(target->dtype);
  uint32_t count = 0;
  for (uint32_t i = target->rank; i-- > 0;) {
    const struct axis axis = {target->shape[i], target->strides[i] * element,
                              source->strides[i] * element};
    struct axis *inner = count ? &axes[count - 1] : NULL;
    if (inner && axis.to == inner->to * inner->size && axis.from == inner->from * inner->size) {
      inner->size *= axis.size;
    } else if (axis.size != 1) {
      axes[count++] = axis;
    }
  }
  while (count < 2) {
    axes[count++] = (struct axis){1, element, element};
  }
  // A transposition is quickest with the source's own innermost axis beside the target's.
  for (uint32_t i = 2; i < count && axes[0].from != element; i++) {
    if (axes[i].from == element) {
      const struct axis second = axes[1];
      axes[1] = axes[i];
      axes[i] = second;
    }
  }
  return count;
}

ALWAYS_INLINE void copy_tiles(char *to, const char *from, struct axis inner, struct axis outer,
                              size_t element) {
  for (int64_t first = 0; first < inner.size; first += TILE) {
    const int64_t end = first + TILE < inner.size ? first + TILE : inner.size;
    for (int64_t row = 0; row < outer.size; row++) {
      for (int64_t i = first; i < end; i++) {
        memcpy(to + row * outer.to + i * inner.to, from + row * outer.from + i * inner.from,
               element);
      }
    }
  }
}

static void copy_plane(char *to, const char *from, struct axis inner, struct axis outer,
                       size_t element) {
  if (inner.to == (int64_t)element && inner.from == (int64_t)element) {
    for (int64_t row = 0; row < outer.size; row++) {
      memcpy(to + row * outer.to, from + row * outer.from, (size_t)inner.size * element);
    }
    return;
  }
  // Constant sizes turn memcpy into one load and one store.
  switch (element) {
  case 1:
    copy_tiles(to, from, inner, outer, 1);
    break;
  case 2:
    copy_tiles(to, from, inner, outer, 2);
    break;
  case 4:
    copy_tiles(to, from, inner, outer, 4);
    break;
  case 8:
    copy_tiles(to, from, inner, outer, 8);
    break;
  default:
    copy_tiles(to, from, inner, outer, element);
  }
}

void strided_copy(const tn_view *target, const tn_view *source) {
  if (target->count == 0) {
    return;
  }
  struct axis axes[TN_MAX_RANK + 2];
  int64_t index[TN_MAX_RANK + 2] = {0};
  const uint32_t count = simplify(axes, target, source);
  int64_t to = 0;
  int64_t from = 0;
  for (uint32_t axis = 0; axis < count;) {
    copy_plane((char *)target->data + to, (const char *)source->data + from, axes[0], axes[1],
               TN_DTYPE_SIZE(target->dtype));
    for (axis = 2; axis < count && ++index[axis] == axes[axis].size; axis++) {
      index[axis] = 0;
      to -= axes[axis].to * (axes[axis].size - 1);
      from -= axes[axis].from * (axes[axis].size - 1);
    }
    if (axis < count) {
      to += axes[axis].to;
      from += axes[axis].from;
    }
  }
}
