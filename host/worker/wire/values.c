// Tensors and attributes on the wire.
#include "values.h"

#include <string.h>

struct wire_tensor wire_tensor_dense(const tn_view *view, uint32_t place) {
  struct wire_tensor tensor = {.place = place,
                               .dtype = view->dtype,
                               .rank = view->rank,
                               .bytes = TN_DTYPE_SIZE(view->dtype),
                               .data = view->data};
  uint64_t stride = 1;
  for (uint32_t axis = view->rank; axis-- > 0;) {
    tensor.shape[axis] = view->shape[axis];
    tensor.strides[axis] = (int64_t)stride;
    stride *= (uint64_t)view->shape[axis];
  }
  tensor.bytes *= stride;
  return tensor;
}

struct wire_tensor wire_tensor_like(const tn_view *view, uint32_t place) {
  struct wire_tensor tensor = wire_tensor_dense(view, place);
  if (tensor.bytes == 0) {
    return tensor;
  }
  const int64_t size = (int64_t)TN_DTYPE_SIZE(view->dtype);
  tensor.bytes = (uint64_t)size;
  for (uint32_t axis = 0; axis < view->rank; axis++) {
    const int64_t reach = (view->shape[axis] - 1) * view->strides[axis] * size;
    tensor.strides[axis] = view->strides[axis];
    tensor.bytes += (uint64_t)(reach < 0 ? -reach : reach);
    tensor.first += (uint64_t)(reach < 0 ? -reach : 0);
  }
  tensor.data = view->data ? (const char *)view->data - tensor.first : NULL;
  return tensor;
}

bool wire_tensor_is_whole(const struct wire_tensor *tensor) {
  uint64_t bytes = TN_DTYPE_SIZE(tensor->dtype);
  bool overflows = false;
  for (uint32_t axis = 0; axis < tensor->rank; axis++) {
    if (tensor->shape[axis] < 0) {
      return false;
    }
    overflows |= __builtin_mul_overflow(bytes, (uint64_t)tensor->shape[axis], &bytes);
  }
  return tensor->bytes == bytes && (!overflows || bytes == 0) && tensor->first == 0;
}

void wire_tensor(struct wire *wire, struct wire_tensor *tensor) {
  WIRE(wire, tensor->place);
  WIRE(wire, tensor->is_frozen);
  if (tensor->place == PLACE_ABSENT) {
    return;
  }
  WIRE(wire, tensor->dtype);
  WIRE(wire, tensor->rank);
  WIRE(wire, tensor->where);
  WIRE(wire, tensor->bytes);
  WIRE(wire, tensor->first);
  if (!wire_require(wire, tensor->rank <= TN_MAX_RANK)) {
    return;
  }
  wire_bytes(wire, tensor->shape, tensor->rank * sizeof *tensor->shape);
  wire_bytes(wire, tensor->strides, tensor->rank * sizeof *tensor->strides);
  if (tensor->place == PLACE_INLINE) {
    wire_numbers(wire, (const void *)&tensor->data, tensor->bytes, 1);
  }
}

void wire_tensors(struct wire *wire, struct wire_tensors *tensors) {
  const size_t count = WIRE_ITEMS(wire, tensors->items, tensors->count);
  for (size_t i = 0; i < count; i++) {
    wire_tensor(wire, &tensors->items[i]);
  }
}

// They lie in a row in the message, as they do in memory.
static void wire_strings(struct wire *wire, tn_attr *attr) {
  const char *next = attr->s;
  if (wire->is_reading) {
    attr->s = wire->bytes + wire->at;
  }
  for (int64_t i = 0; i < attr->count && !wire->is_broken; i++) {
    wire_string(wire, &next);
    next += strlen(next) + 1;
  }
}

static void wire_tensor_attr(struct wire *wire, tn_attr *attr) {
  if (!wire->is_reading) {
    struct wire_tensor tensor = wire_tensor_dense(attr->tensor, PLACE_INLINE);
    wire_tensor(wire, &tensor);
    return;
  }
  struct wire_tensor *tensor = ARENA_NEW(wire->arena, struct wire_tensor, 1);
  tn_view *view = ARENA_NEW(wire->arena, tn_view, 1);
  if (!wire_require(wire, tensor && view)) {
    return;
  }
  wire_tensor(wire, tensor);
  (void)wire_require(wire, !wire->is_broken && tensor->place == PLACE_INLINE &&
                               wire_tensor_is_whole(tensor));
  *view = (tn_view){.size = sizeof *view,
                    .dtype = tensor->dtype,
                    .rank = tensor->rank,
                    .shape = tensor->shape,
                    .data = (void *)tensor->data};
  attr->tensor = view;
}

static void wire_attr(struct wire *wire, tn_attr *attr) {
  WIRE(wire, attr->size);
  WIRE(wire, attr->type);
  WIRE(wire, attr->count);
  wire_string(wire, &attr->name);
  (void)wire_require(wire, attr->size == sizeof *attr);
  switch (attr->type) {
  case TN_ATTR_INT:
    WIRE(wire, attr->i);
    break;
  case TN_ATTR_FLOAT:
    WIRE(wire, attr->f);
    break;
  case TN_ATTR_STRING:
    wire_string(wire, &attr->s);
    break;
  case TN_ATTR_INTS:
    WIRE_NUMBERS(wire, attr->ints, (uint64_t)attr->count);
    break;
  case TN_ATTR_FLOATS:
    WIRE_NUMBERS(wire, attr->floats, (uint64_t)attr->count);
    break;
  case TN_ATTR_TENSOR:
    wire_tensor_attr(wire, attr);
    break;
  default:
    if (wire_require(wire, attr->type == TN_ATTR_STRINGS && attr->count >= 0)) {
      wire_strings(wire, attr);
    }
  }
}

void wire_attrs(struct wire *wire, const tn_attr *const *attrs, uint32_t *count) {
  const size_t described = WIRE_ITEMS(wire, *attrs, *count);
  for (size_t i = 0; i < described; i++) {
    wire_attr(wire, (tn_attr *)&(*attrs)[i]);
  }
}

const tn_attr *attrs_of_slots(struct arena *arena, const tn_attr *const *slots, uint32_t slot_count,
                              uint32_t *out_count) {
  tn_attr *attrs = ARENA_NEW(arena, tn_attr, slot_count);
  *out_count = 0;
  for (uint32_t i = 0; attrs && i < slot_count; i++) {
    if (slots[i]) {
      attrs[(*out_count)++] = *slots[i];
    }
  }
  return attrs;
}
