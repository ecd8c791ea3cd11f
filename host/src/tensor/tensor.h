// Makes and releases tensors. None of these gives its result to a scope.
#ifndef TENSOR_TENSOR_H
#define TENSOR_TENSOR_H

#include "tensor/lease.h"

// In host memory and not initialised; null with the error set. `layout` is dense.
tn_tensor *tensor_new(struct pool *pool, const struct layout *layout, struct origin origin);
// The same on a device, if `space` is not null.
tn_status tensor_new_in(struct pool *pool, struct space *space, const struct layout *layout,
                        struct origin origin, tn_tensor **out_tensor);
// The same at an offset into an arena: a storage in host memory, or else a place on a device.
tn_status tensor_new_in_arena(struct pool *pool, struct storage *host, struct place place,
                              const struct layout *layout, struct origin origin,
                              tn_tensor **out_tensor);
// Checks the shape. `data` is copied; null gives zeros.
tn_status tensor_new_from(struct pool *pool, tn_dtype dtype, uint32_t rank, const int64_t *shape,
                          const void *data, struct origin origin, tn_tensor **out_tensor);
// `offset` is in bytes, from `source`'s first element.
tn_status tensor_new_view(struct pool *pool, tn_tensor *source, const struct layout *layout,
                          int64_t offset, tn_tensor **out_tensor);
static inline bool is_same_view(const tn_tensor *a, const tn_tensor *b) {
  return a == b || (a->storage == b->storage && a->offset == b->offset &&
                    same_layout(&a->layout, &b->layout));
}
// A dense copy, made on the stream's device, or on the host if `stream` is null.
tn_status tensor_new_dense(struct workspace *workspace, struct stream *stream, tn_tensor *source,
                           tn_tensor **out_tensor);
// The same in a layout that has no gaps.
tn_status tensor_new_copy(struct workspace *workspace, struct stream *stream, tn_tensor *source,
                          const struct layout *layout, tn_tensor **out_tensor);
// The same, but with the source's strides, for a kernel that was prepared for those.
tn_status tensor_new_strided_copy(struct workspace *workspace, struct stream *stream,
                                  tn_tensor *source, tn_tensor **out_tensor);

// For imports: fills in a block's storage and tensor. `host` is null for a device's memory.
tn_tensor *tensor_in_block(struct block *block, char *host, uint64_t bytes,
                           const struct layout *layout, int64_t offset);

static inline tn_tensor *tensor_retain(tn_tensor *tensor) {
  atomic_fetch_add(&tensor->refs, 1);
  return tensor;
}

// Accepts null.
void tensor_release(tn_tensor *tensor);
// For plugins: it only queues whatever would call out of the host.
void tensor_release_later(tn_tensor *tensor);

static inline bool tensors_overlap(const tn_tensor *a, const tn_tensor *b) {
  return a->begin < b->end && b->begin < a->end &&
         (a->storage == b->storage || (a->layout.view.data && b->layout.view.data));
}

// Exactly, where tensors_overlap only compares ranges. It visits every element of both.
tn_status tensors_share_elements(const tn_tensor *a, const tn_tensor *b, bool *out_shared);

static inline tn_status require_tensor_of(const tn_runtime *runtime, const tn_tensor *tensor) {
  return runtime_of(tensor->storage) == runtime ? TN_OK
                                                : invalid("the tensor belongs to another runtime");
}

// The public functions of these names, without their collecting.
tn_status tensor_read(struct workspace *workspace, tn_tensor *tensor, void *target, size_t bytes);
tn_status tensor_freeze(tn_tensor *tensor);

// The dense form of a frozen tensor: itself, or a copy that lasts as long as its storage.
tn_status tensor_dense_constant(struct workspace *workspace, tn_tensor *constant,
                                tn_tensor **out_tensor);

#endif
