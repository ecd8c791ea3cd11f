// Lays out the values of a case in guarded memory, with the strides that the case asks for.
#include "judge/guarded.h"
#include <stdlib.h>
#include <string.h>

enum { GUARD = 256 };

int64_t choose_strides(const shape *of, layout order, int64_t *strides, int64_t *out_first) {
  int64_t span = order == GAPS ? 2 : 1;
  *out_first = 0;
  for (uint32_t step = 0; step < of->rank; step++) {
    // TRANSPOSED swaps the last two axes, as the operand of a matrix product often is.
    const uint32_t axis =
        of->rank - 1 - (order == TRANSPOSED && step < 2 && of->rank > 1 ? 1 - step : step);
    strides[axis] = order == REPEATED && axis == 0 ? 0 : span;
    if (order == REVERSED && step % 2 == 0) {
      strides[axis] = -span;
      *out_first += (of->sizes[axis] - 1) * span;
    }
    span = span * of->sizes[axis] + (order == GAPS ? 3 : 0);
  }
  return span;
}

tn_status guarded_create(tn_context *context, const case_array *like, layout order, bool unaligned,
                         guarded_tensor *out) {
  const size_t size = TN_DTYPE_SIZE(like->dtype);
  int64_t strides[TN_MAX_RANK] = {0};
  int64_t first = 0;
  order = shape_count(&like->shape) > 0 ? order : DENSE;
  const int64_t span = choose_strides(&like->shape, order, strides, &first);
  const int64_t guard = (int64_t)(GUARD / size) + unaligned;
  const int64_t count = span + 2 * guard;
  *out = (guarded_tensor){.bytes = (size_t)count * size, .guard = (size_t)guard * size};
  out->image = worker_alloc(out->bytes);
  TN_TRY(tn_tensor_create(context, like->dtype, 1, &count, NULL, &out->base));
  return tn_tensor_view(context, out->base, like->shape.rank, like->shape.sizes,
                        order == DENSE ? NULL : strides, guard + first, &out->view);
}

void guarded_release(guarded_tensor *p) {
  tn_tensor_release(p->view);
  tn_tensor_release(p->base);
  free(p->image);
  *p = (guarded_tensor){0};
}

static void scatter(const guarded_tensor *p, const case_array *values) {
  const tn_view *view = tn_tensor_describe(p->view);
  const size_t size = TN_DTYPE_SIZE(view->dtype);
  if (view->flags & TN_VIEW_DENSE) {
    memcpy(p->image + p->guard, values->data, array_bytes(values));
    return;
  }
  for (int64_t position = 0; position < view->count; position++) {
    int64_t offset = 0;
    int64_t rest = position;
    for (uint32_t axis = view->rank; axis-- > 0; rest /= view->shape[axis]) {
      const int64_t stride = view->strides[axis];
      offset += (rest % view->shape[axis] - (stride < 0 ? view->shape[axis] - 1 : 0)) * stride;
    }
    memcpy(p->image + p->guard + offset * size, values->data + position * size, size);
  }
}

tn_status guarded_fill(guarded_tensor *p, const case_array *values, uint8_t poison) {
  memset(p->image, poison, p->bytes);
  if (values) {
    scatter(p, values);
  }
  return tn_tensor_write(p->base, p->image, p->bytes);
}

static size_t first_difference(const uint8_t *a, const uint8_t *b, size_t begin, size_t end) {
  if (memcmp(a + begin, b + begin, end - begin) == 0) {
    return end;
  }
  while (a[begin] == b[begin]) {
    begin++;
  }
  return begin;
}

bool guarded_is_intact(const guarded_tensor *p, const uint8_t *now, bool writable,
                       check_message *out_damage) {
  const size_t end = p->bytes - p->guard;
  out_damage->chars[0] = '\0';
  if (first_difference(now, p->image, end, p->bytes) < p->bytes) {
    message_add(out_damage, "wrote past the end of");
  } else if (first_difference(now, p->image, 0, p->guard) < p->guard) {
    message_add(out_damage, "wrote before the start of");
  } else if (!writable && first_difference(now, p->image, p->guard, end) < end) {
    message_add(out_damage, "changed byte %zu of",
                first_difference(now, p->image, p->guard, end) - p->guard);
  }
  return !out_damage->chars[0];
}
