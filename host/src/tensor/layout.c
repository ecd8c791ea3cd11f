// Checks layouts, and packs them into keys.
#include "tensor/layout.h"

#include "base/text.h"

enum { SHAPE_BITS = 52 };

// From the top: the inexact bit, a 1, 3 bits of type code, 4 of bytes, 3 of rank, and the sizes.
static uint64_t exact_key(const tn_view *view) {
  const tn_dtype dtype = view->dtype;
  const uint32_t bits = TN_DTYPE_BITS(dtype);
  if (!is_dense(view) || view->rank > 7 || TN_DTYPE_CODE(dtype) > 7 || TN_DTYPE_LANES(dtype) != 1 ||
      bits % 8 != 0 || bits > 64) {
    return 0;
  }
  const uint32_t width = view->rank ? SHAPE_BITS / view->rank : 0;
  uint64_t sizes = 0;
  for (uint32_t axis = 0; axis < view->rank; axis++) {
    if ((uint64_t)view->shape[axis] >> width) {
      return 0;
    }
    sizes = sizes << width | (uint64_t)view->shape[axis];
  }
  const uint64_t head = 1U << 10 | TN_DTYPE_CODE(dtype) << 7 | bits / 8 << 3 | view->rank;
  return head << SHAPE_BITS | sizes;
}

static uint64_t key_of(const tn_view *view) {
  const uint64_t exact = exact_key(view);
  if (exact != 0) {
    return exact;
  }
  const size_t size = view->rank * sizeof(int64_t);
  return hash_bytes(hash_bytes(view->dtype, view->shape, size), view->strides, size) | KEY_INEXACT;
}

static void fill_dense(struct layout *layout, int64_t *dims, tn_dtype dtype, uint32_t rank,
                       const int64_t *shape) {
  int64_t stride = 1;
  int64_t count = 1;
  for (uint32_t axis = rank; axis-- > 0;) {
    dims[axis] = shape[axis];
    dims[rank + axis] = stride;
    stride *= shape[axis] ? shape[axis] : 1;
    count *= shape[axis];
  }
  layout->view = (tn_view){.size = sizeof(tn_view),
                           .flags = TN_VIEW_DENSE,
                           .dtype = dtype,
                           .rank = rank,
                           .shape = dims,
                           .strides = dims + rank,
                           .count = count};
  layout->low = 0;
  layout->high = (int64_t)dense_bytes(&layout->view);
}

void layout_init_dense(struct layout *layout, int64_t *dims, const tn_view *like) {
  fill_dense(layout, dims, like->dtype, like->rank, like->shape);
  layout->key = key_of(&layout->view);
}

static tn_status refuse_shape(const char *why, tn_dtype dtype, uint32_t rank,
                              const int64_t *shape) {
  struct text text;
  text_clear(&text);
  text_add_view(&text, &(tn_view){.dtype = dtype, .rank = rank, .shape = shape});
  return invalid("%s %s", text.data, why);
}

static tn_status check_shape(tn_dtype dtype, uint32_t rank, const int64_t *shape) {
  if (TN_DTYPE_SIZE(dtype) == 0) {
    return invalid("%#x is not an element type", dtype);
  }
  if (rank > TN_MAX_RANK) {
    return invalid("a rank of %u is over the limit of %d", rank, TN_MAX_RANK);
  }
  if (rank != 0 && !shape) {
    return invalid("a tensor of rank %u has no shape", rank);
  }
  int64_t bytes = (int64_t)TN_DTYPE_SIZE(dtype);
  bool empty = false;
  bool overflows = false;
  for (uint32_t axis = 0; axis < rank; axis++) {
    if (shape[axis] < 0) {
      return refuse_shape("has a negative size", dtype, rank, shape);
    }
    empty = empty || shape[axis] == 0;
    overflows = overflows || __builtin_mul_overflow(bytes, shape[axis] ? shape[axis] : 1, &bytes);
  }
  if (overflows || (!empty && bytes > MAX_TENSOR_BYTES)) {
    return refuse_shape("is too large: its size overflows the limit of 64 TiB", dtype, rank, shape);
  }
  return TN_OK;
}

// An axis of one element keeps its dense stride, so that equal layouts compare equal.
static tn_status apply_strides(struct layout *layout, int64_t *own, const int64_t *strides) {
  tn_view *view = &layout->view;
  const int64_t element = (int64_t)TN_DTYPE_SIZE(view->dtype);
  layout->high = element;
  for (uint32_t axis = 0; axis < view->rank; axis++) {
    int64_t reach = 0;
    if (__builtin_mul_overflow(strides[axis], (view->shape[axis] - 1) * element, &reach) ||
        reach > MAX_TENSOR_BYTES || reach < -MAX_TENSOR_BYTES) {
      return refuse_shape("has strides that reach too far", view->dtype, view->rank, view->shape);
    }
    *(reach < 0 ? &layout->low : &layout->high) += reach;
    if (view->shape[axis] > 1 && strides[axis] != own[axis]) {
      own[axis] = strides[axis];
      view->flags &= ~(uint32_t)TN_VIEW_DENSE;
    }
  }
  return TN_OK;
}

tn_status layout_init(struct layout *layout, int64_t *dims, tn_dtype dtype, uint32_t rank,
                      const int64_t *shape, const int64_t *strides) {
  TN_TRY(check_shape(dtype, rank, shape));
  fill_dense(layout, dims, dtype, rank, shape);
  if (strides && layout->view.count != 0) {
    TN_TRY(apply_strides(layout, dims + rank, strides));
  }
  layout->key = key_of(&layout->view);
  return TN_OK;
}

tn_status offset_in_bytes(tn_dtype dtype, int64_t elements, int64_t *out_bytes) {
  if (__builtin_mul_overflow(elements, (int64_t)TN_DTYPE_SIZE(dtype), out_bytes) ||
      *out_bytes > MAX_TENSOR_BYTES || *out_bytes < -MAX_TENSOR_BYTES) {
    return invalid("a view's offset reaches too far");
  }
  return TN_OK;
}
