// Copies between strided views in host memory, a plane of two axes at a time.
#include "base/parallel.h"
#include "tensor/layout.h"

#include <stdlib.h>

enum { TILE = 32, SHORT_RUN = 4, BYTES_FOR_A_THREAD = 64 << 10 };

// Its steps are in bytes.
struct axis {
  int64_t size, to, from;
};

struct copy {
  char *to;
  const char *from;
  int64_t element;
  struct axis axes[TN_MAX_RANK + 2]; // the innermost first
  uint32_t rank;                     // at least 2
  uint32_t workers;
};

// In the target's order, without axes of one element. Returns how many there are.
static uint32_t sort_axes(struct axis *axes, const tn_view *target, const tn_view *source) {
  const int64_t element = (int64_t)TN_DTYPE_SIZE(target->dtype);
  uint32_t count = 0;
  for (uint32_t i = target->rank; i-- > 0;) {
    if (target->shape[i] == 1) {
      continue;
    }
    const struct axis axis = {target->shape[i], target->strides[i] * element,
                              source->strides[i] * element};
    uint32_t place = count++;
    for (; place > 0 && llabs(axes[place - 1].to) > llabs(axis.to); place--) {
      axes[place] = axes[place - 1];
    }
    axes[place] = axis;
  }
  return count;
}

static void swap_axes(struct axis *a, struct axis *b) {
  const struct axis first = *a;
  *a = *b;
  *b = first;
}

// Joins the axes that follow each other in both views, and chooses the two of a plane.
static struct copy describe(const tn_view *target, const tn_view *source) {
  struct copy copy = {
      .to = target->data, .from = source->data, .element = (int64_t)TN_DTYPE_SIZE(target->dtype)};
  struct axis *axes = copy.axes;
  const uint32_t count = sort_axes(axes, target, source);
  for (uint32_t i = 0; i < count; i++) {
    struct axis *inner = copy.rank ? &axes[copy.rank - 1] : NULL;
    if (inner && axes[i].to == inner->to * inner->size &&
        axes[i].from == inner->from * inner->size) {
      inner->size *= axes[i].size;
    } else {
      axes[copy.rank++] = axes[i];
    }
  }
  while (copy.rank < 2) {
    axes[copy.rank++] = (struct axis){1, copy.element, copy.element};
  }
  // A transposition is quickest with the source's own innermost axis beside the target's.
  for (uint32_t i = 2; i < copy.rank && axes[0].from != copy.element; i++) {
    if (axes[i].from == copy.element) {
      swap_axes(&axes[1], &axes[i]);
    }
  }
  if (axes[0].size < SHORT_RUN && axes[1].size > axes[0].size) {
    swap_axes(&axes[0], &axes[1]);
  }
  return copy;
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

typedef uint32_t quad __attribute__((vector_size(16)));

ALWAYS_INLINE void interleave(quad a, quad b, quad *out) {
  out[0] = (quad){a[0], b[0], a[1], b[1]};
  out[1] = (quad){a[2], b[2], a[3], b[3]};
}

ALWAYS_INLINE quad load_quad(const char *from) {
  quad value;
  memcpy(&value, from, sizeof value);
  return value;
}

ALWAYS_INLINE void transpose_square(char *to, int64_t to_step, const char *from,
                                    int64_t from_step) {
  quad pairs[4];
  quad rows[4];
  interleave(load_quad(from), load_quad(from + 2 * from_step), pairs);
  interleave(load_quad(from + from_step), load_quad(from + 3 * from_step), pairs + 2);
  interleave(pairs[0], pairs[2], rows);
  interleave(pairs[1], pairs[3], rows + 2);
  memcpy(to, &rows[0], sizeof(quad));
  memcpy(to + to_step, &rows[1], sizeof(quad));
  memcpy(to + 2 * to_step, &rows[2], sizeof(quad));
  memcpy(to + 3 * to_step, &rows[3], sizeof(quad));
}

// Of 4-byte elements, which are adjacent along `inner` in the target and along `outer` in the
// source.
static void transpose_words(char *to, const char *from, struct axis inner, struct axis outer) {
  const int64_t columns = inner.size - inner.size % 4;
  const int64_t rows = outer.size - outer.size % 4;
  for (int64_t first = 0; first < columns; first += TILE) {
    const int64_t end = first + TILE < columns ? first + TILE : columns;
    for (int64_t row = 0; row < rows; row += 4) {
      for (int64_t i = first; i < end; i += 4) {
        transpose_square(to + row * outer.to + i * 4, outer.to, from + row * 4 + i * inner.from,
                         inner.from);
      }
    }
  }
  if (columns < inner.size) {
    copy_tiles(to + columns * 4, from + columns * inner.from,
               (struct axis){inner.size - columns, 4, inner.from}, outer, 4);
  }
  if (rows < outer.size) {
    copy_tiles(to + rows * outer.to, from + rows * 4, (struct axis){columns, 4, inner.from},
               (struct axis){outer.size - rows, outer.to, 4}, 4);
  }
}

// Two runs of 4-byte elements become one of pairs, as in a shuffle of two groups of channels.
static void interleave_words(char *to, const char *a, const char *b, int64_t count) {
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    quad pairs[2];
    interleave(load_quad(a + i * 4), load_quad(b + i * 4), pairs);
    memcpy(to + i * 8, &pairs[0], sizeof(quad));
    memcpy(to + i * 8 + sizeof(quad), &pairs[1], sizeof(quad));
  }
  for (; i < count; i++) {
    memcpy(to + i * 8, a + i * 4, 4);
    memcpy(to + i * 8 + 4, b + i * 4, 4);
  }
}

static void copy_words(char *to, const char *from, struct axis inner, struct axis outer) {
  if (inner.to == 4 && outer.from == 4) {
    transpose_words(to, from, inner, outer);
  } else if (inner.to == 8 && inner.from == 4 && outer.to == 4 && outer.size == 2) {
    interleave_words(to, from, from + outer.from, inner.size);
  } else {
    copy_tiles(to, from, inner, outer, 4);
  }
}

static void copy_plane(char *to, const char *from, struct axis inner, struct axis outer,
                       int64_t element) {
  if (inner.to == element && inner.from == element) {
    for (int64_t row = 0; row < outer.size; row++) {
      memcpy(to + row * outer.to, from + row * outer.from, (size_t)(inner.size * element));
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
    copy_words(to, from, inner, outer);
    break;
  case 8:
    copy_tiles(to, from, inner, outer, 8);
    break;
  default:
    copy_tiles(to, from, inner, outer, (size_t)element);
  }
}

static void copy_planes(const struct copy *copy) {
  const struct axis *axes = copy->axes;
  int64_t index[TN_MAX_RANK + 2] = {0};
  int64_t to = 0;
  int64_t from = 0;
  for (uint32_t axis = 0; axis < copy->rank;) {
    copy_plane(copy->to + to, copy->from + from, axes[0], axes[1], copy->element);
    for (axis = 2; axis < copy->rank && ++index[axis] == axes[axis].size; axis++) {
      index[axis] = 0;
      to -= axes[axis].to * (axes[axis].size - 1);
      from -= axes[axis].from * (axes[axis].size - 1);
    }
    if (axis < copy->rank) {
      to += axes[axis].to;
      from += axes[axis].from;
    }
  }
}

// Threads share the outermost axis that divides about evenly.
static void copy_share(void *data, uint32_t worker) {
  struct copy part = *(const struct copy *)data;
  struct axis *axis = &part.axes[part.rank - 1];
  while (axis > part.axes && axis->size % part.workers != 0 && axis->size < 6L * part.workers) {
    axis--;
  }
  const int64_t begin = axis->size * worker / part.workers;
  axis->size = axis->size * (worker + 1) / part.workers - begin;
  if (axis->size > 0) {
    part.to += begin * axis->to;
    part.from += begin * axis->from;
    copy_planes(&part);
  }
}

void strided_copy_on_threads(const tn_platform *platform, uint32_t threads, const tn_view *target,
                             const tn_view *source) {
  if (target->count == 0) {
    return;
  }
  struct copy copy = describe(target, source);
  const uint64_t most = dense_bytes(target) / BYTES_FOR_A_THREAD;
  copy.workers = most < threads ? (uint32_t)most : threads;
  if (copy.workers > 1) {
    parallel_run(platform, copy.workers, copy_share, &copy);
  } else {
    copy_planes(&copy);
  }
}

void strided_copy(const tn_view *target, const tn_view *source) {
  strided_copy_on_threads(NULL, 1, target, source);
}
