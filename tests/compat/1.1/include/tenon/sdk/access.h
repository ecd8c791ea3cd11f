// Typed access to the tensors and attributes of a call.
#ifndef TENON_SDK_ACCESS_H
#define TENON_SDK_ACCESS_H

#include <string.h>
#include <tenon/abi.h>

// The host fails a run that takes a device's memory for its own, and lends it some to get there.
static inline void *tni_host_data(const tn_call *call, const tn_view *view) {
  if (__builtin_expect(view->data || !view->handle, 1)) {
    return view->data;
  }
  return TN_HAS_FIELD(tn_host, call->host, report_host_access) && call->host->report_host_access
             ? call->host->report_host_access(call, view)
             : NULL;
}

// The elements of an input or an output in host memory: const float *x = tn_in(call, 0, float);
#define tn_in(call, index, type) ((const type *)tni_host_data(call, (call)->inputs[index]))
#define tn_out(call, index, type) ((type *)tni_host_data(call, (call)->outputs[index]))

// An input or an output, or null if it is absent.
static inline const tn_view *tn_input(const tn_call *call, uint32_t index) {
  return index < call->input_count ? call->inputs[index] : NULL;
}

static inline const tn_view *tn_output(const tn_call *call, uint32_t index) {
  return index < call->output_count ? call->outputs[index] : NULL;
}

// The size of the values if they were dense.
static inline size_t tn_view_bytes(const tn_view *view) {
  return (size_t)view->count * TN_DTYPE_SIZE(view->dtype);
}

// The product of the sizes of the axes from `first` up to, but without, `end`.
static inline int64_t tn_view_span(const tn_view *view, uint32_t first, uint32_t end) {
  int64_t product = 1;
  for (uint32_t axis = first; axis < end; axis++) {
    product *= view->shape[axis];
  }
  return product;
}

static inline int tn_same_shape(const tn_view *a, const tn_view *b) {
  return a->rank == b->rank &&
         (a->rank == 0 || memcmp(a->shape, b->shape, a->rank * sizeof *a->shape) == 0);
}

// For `infer`: gives an output the type and shape of another tensor.
static inline tn_status tn_set_output_like(const tn_call *call, uint32_t index,
                                           const tn_view *like) {
  return call->host->set_output(call, index, like->dtype, like->rank, like->shape);
}

static inline const tn_attr *tn_find_attr(const tn_attr *const *attrs, uint32_t count,
                                          const char *name) {
  for (uint32_t i = 0; i < count; i++) {
    if (attrs[i] && strcmp(attrs[i]->name, name) == 0) {
      return attrs[i];
    }
  }
  return NULL;
}

static inline const tn_attr *tn_attr_or_zero(const tn_attr *attr) {
  // C++11 cannot name the fields. Those left out are zero.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
  static const tn_attr zero = {sizeof(tn_attr), 0, "", 0, 0, ""};
#pragma GCC diagnostic pop
  return attr ? attr : &zero;
}

// An attribute of a call or a node, or null if it was not given and has no default.
#define tn_attr_of(owner, name) tn_find_attr((owner)->attrs, (owner)->attr_count, name)

// Its value; 0 or "" if there is none.
#define tn_attr_int(owner, name) (tn_attr_or_zero(tn_attr_of(owner, name))->i)
#define tn_attr_float(owner, name) (tn_attr_or_zero(tn_attr_of(owner, name))->f)
#define tn_attr_string(owner, name) (tn_attr_or_zero(tn_attr_of(owner, name))->s)
#define tn_attr_is(owner, name, text) (strcmp(tn_attr_string(owner, name), text) == 0)

// An item of a list of strings, or null past its end. The attribute may be null.
static inline const char *tn_attr_string_at(const tn_attr *attr, int64_t index) {
  if (!attr || attr->type != TN_ATTR_STRINGS || !attr->s || index < 0 || index >= attr->count) {
    return NULL;
  }
  const char *item = attr->s;
  for (; index > 0; index--) {
    item += strlen(item) + 1;
  }
  return item;
}

#endif
