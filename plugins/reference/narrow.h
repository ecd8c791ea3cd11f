// Tensors of any type, narrow ones too, by their values. A 4-bit tensor has two in each element, so
// its rows need their `length`.
#ifndef REFERENCE_NARROW_H
#define REFERENCE_NARROW_H

#include "reference.h"

// The shape of the first input's values. If it is of 4 bits, the input `length_slot` may shorten
// its rows by one.
tn_status ref_values_shape(const tn_call *call, uint32_t length_slot, tn_shape *out_shape);
// The shape of a tensor of that type that holds such values.
tn_shape ref_stored_shape(tn_dtype dtype, tn_shape values);

static inline int64_t ref_row_length(const tn_shape *values) {
  return values->rank == 0 ? 1 : values->sizes[values->rank - 1];
}

static inline tn_view ref_view_of_shape(const tn_shape *shape) {
  tn_view view = {.rank = shape->rank, .shape = shape->sizes};
  view.count = tn_view_span(&view, 0, view.rank);
  return view;
}

// As ref_load and ref_store. A 4-bit tensor must be stored in order, by one thread.
void ref_load_values(const tn_view *view, int64_t length, int64_t first, int64_t count,
                     ref_number *out);
void ref_store_values(const tn_view *view, int64_t length, int64_t first, int64_t count,
                      const ref_number *values);

// Applies the call's `saturate` and `round_mode` to reals that are to be stored as that type.
void ref_fit_float8(const tn_call *call, tn_dtype dtype, ref_number *values, int64_t count);

#endif
