// Moves the values of the narrow types.
#include "narrow.h"

tn_status ref_values_shape(const tn_call *call, uint32_t length_slot, tn_shape *out_shape) {
  const tn_view *x = call->inputs[0];
  const tn_view *given = tn_input(call, length_slot);
  *out_shape = ref_shape_of(x);
  if (!tn_is_4_bit(x->dtype)) {
    return given ? tn_invalid(call, "'length' is for the 4-bit types") : TN_OK;
  }
  TN_TRY(ref_check_scalar(call, length_slot, "length"));
  int64_t most = 1; // in a scalar
  if (x->rank != 0) {
    TN_TRY(ref_product(call, (const int64_t[]){2, x->shape[x->rank - 1]}, 2, &most));
  }
  const int64_t length = given ? tn_index_at(given, 0) : most;
  if (length < 0 || (length != most && (x->rank == 0 || length != most - 1))) {
    return tn_invalid(
        call,
        "'length' is %lld, but a row has room for %lld values, and at most the last is unused",
        (long long)length, (long long)most);
  }
  if (x->rank != 0) {
    out_shape->sizes[x->rank - 1] = length;
  }
  return TN_OK;
}

tn_shape ref_stored_shape(tn_dtype dtype, tn_shape values) {
  if (tn_is_4_bit(dtype) && values.rank != 0) {
    values.sizes[values.rank - 1] = tn_divide_up(values.sizes[values.rank - 1], 2);
  }
  return values;
}

void ref_load_values(const tn_view *view, int64_t length, int64_t first, int64_t count,
                     ref_number *out) {
  if (tn_is_4_bit(view->dtype)) {
    for (int64_t k = 0; k < count; k++) {
      out[k].i = tn_4_bit_at(view, length, first + k);
    }
  } else if (tn_is_float8(view->dtype)) {
    for (int64_t k = 0; k < count; k++) {
      out[k].f = tn_float8_to_float(view->dtype, ((const uint8_t *)view->data)[first + k]);
    }
  } else {
    ref_load(view, first, 1, count, out);
  }
}

void ref_store_values(const tn_view *view, int64_t length, int64_t first, int64_t count,
                      const ref_number *values) {
  uint8_t *bytes = view->data;
  if (tn_is_4_bit(view->dtype)) {
    for (int64_t k = 0; k < count; k++) {
      const int64_t index = tn_4_bit_index(length, first + k);
      const uint64_t bits = values[k].u & 15;
      bytes[index / 2] = (uint8_t)(index % 2 == 0 ? bits : bytes[index / 2] | bits << 4);
    }
  } else if (tn_is_float8(view->dtype)) {
    for (int64_t k = 0; k < count; k++) {
      bytes[first + k] = tn_float8_from_double(view->dtype, values[k].f);
    }
  } else {
    ref_store(view, first, 1, count, values);
  }
}

static double to_power_of_two(const tn_call *call, double x) {
  if (x == 0 || !isfinite(x)) {
    return x;
  }
  const double below = ldexp(1, ilogb(x));
  if (tn_attr_is(call, "round_mode", "nearest")) {
    return x < 1.5 * below ? below : 2 * below;
  }
  return x == below || tn_attr_is(call, "round_mode", "down") ? below : 2 * below;
}

void ref_fit_float8(const tn_call *call, tn_dtype dtype, ref_number *values, int64_t count) {
  if (!tn_is_float8(dtype)) {
    return;
  }
  const bool saturates = tn_attr_int(call, "saturate");
  const bool is_power = dtype == TN_FLOAT8_E8M0FNU;
  const double high = tn_float8_largest(dtype);
  const double low = is_power ? 1 / high : -high;
  for (int64_t k = 0; k < count; k++) {
    const double x = is_power ? to_power_of_two(call, fabs(values[k].f)) : values[k].f;
    values[k].f = saturates && !isnan(x) ? fmin(fmax(x, low), high) : x;
  }
}
