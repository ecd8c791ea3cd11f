// Tensors and attributes on the wire.
#ifndef WIRE_VALUES_H
#define WIRE_VALUES_H

#include "codec.h"

// Where a tensor's values are.
enum {
  PLACE_ABSENT,   // there is no tensor, or the worker has it already
  PLACE_UNKNOWN,  // only its layout is known
  PLACE_INLINE,   // at `data`, which travels in the message
  PLACE_CHANNEL,  // in the channel, at the offset `where`
  PLACE_CONSTANT, // in the worker's constant of the id `where`
};

// Its values are a run of `bytes`, gaps included, whose first element lies `first` bytes in.
// Reading checks only the rank. Whoever acts on the rest must check it, as making a tensor does.
struct wire_tensor {
  uint32_t place;
  uint32_t is_frozen;
  tn_dtype dtype;
  uint32_t rank;
  uint64_t where, bytes, first;
  const void *data;
  int64_t shape[TN_MAX_RANK], strides[TN_MAX_RANK];
};

// With the view's strides. `data` is where its run begins, if it has an address.
struct wire_tensor wire_tensor_like(const tn_view *view, uint32_t place);
struct wire_tensor wire_tensor_dense(const tn_view *view, uint32_t place);

// Whether it is dense and `bytes` is its size, for a reader that trusts neither.
bool wire_tensor_is_whole(const struct wire_tensor *tensor);

void wire_tensor(struct wire *wire, struct wire_tensor *tensor);

struct wire_tensors {
  struct wire_tensor *items;
  uint32_t count;
};

void wire_tensors(struct wire *wire, struct wire_tensors *tensors);

// In this build's version of the struct. Each list that is read is as long as its count says.
void wire_attrs(struct wire *wire, const tn_attr *const *attrs, uint32_t *count);

// The attributes that have a value, out of the slots of a call or a node.
const tn_attr *attrs_of_slots(struct arena *arena, const tn_attr *const *slots, uint32_t slot_count,
                              uint32_t *out_count);

#endif
