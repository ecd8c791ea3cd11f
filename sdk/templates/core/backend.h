// What the kernels share. They compute on double or on int64_t, whatever a tensor's type.
#ifndef BACKEND_H
#define BACKEND_H

#define TN_NEEDS_ABI "1.1" // an older host would decompose nothing
#include <math.h>
#include <stdbool.h>
#include <tenon/plugin.h>

// An operation on two numbers, for floats and for integers.
typedef struct operation {
  double (*real)(double a, double b);
  int64_t (*whole)(int64_t a, int64_t b);
} operation;

extern const operation op_add, op_subtract, op_multiply, op_min, op_max, op_equal, op_less,
    op_power;

tn_status run_function(const tn_call *call);  // `data` points to the function's address
tn_status run_operation(const tn_call *call); // `data` is the operation
tn_status run_div(const tn_call *call);
tn_status run_mod(const tn_call *call);
tn_status run_where(const tn_call *call);
tn_status prepare_cast(tn_call *call);
tn_status run_cast(const tn_call *call);
tn_status run_matmul(const tn_call *call);
tn_status prepare_reduce(tn_call *call);
tn_status run_reduce(const tn_call *call); // `data` is the operation
tn_status run_concat(const tn_call *call);
tn_status run_gather(const tn_call *call);
tn_status prepare_scatter(tn_call *call);
tn_status run_scatter(const tn_call *call);

static inline bool is_real(const tn_view *view) {
  const uint32_t code = TN_DTYPE_CODE(view->dtype);
  return code == TN_CODE_FLOAT || code == TN_CODE_BFLOAT || tn_is_float8(view->dtype);
}

static inline char *address_of(const tn_view *view, int64_t position) {
  return (char *)view->data + position * (int64_t)TN_DTYPE_SIZE(view->dtype);
}

static inline int64_t get_whole(const tn_view *view, int64_t position) {
  const void *at = address_of(view, position);
  const bool is_signed = TN_DTYPE_CODE(view->dtype) == TN_CODE_INT;
  switch (TN_DTYPE_BITS(view->dtype)) {
  case 8:
    return is_signed ? *(const int8_t *)at : *(const uint8_t *)at;
  case 16:
    return is_signed ? *(const int16_t *)at : *(const uint16_t *)at;
  case 32:
    return is_signed ? *(const int32_t *)at : (int64_t) * (const uint32_t *)at;
  default:
    return *(const int64_t *)at;
  }
}

static inline double get_real(const tn_view *view, int64_t position) {
  const void *at = address_of(view, position);
  switch (view->dtype) {
  case TN_FLOAT32:
    return *(const float *)at;
  case TN_FLOAT64:
    return *(const double *)at;
  case TN_FLOAT16:
    return tn_float16_to_float(*(const uint16_t *)at);
  case TN_BFLOAT16:
    return tn_bfloat16_to_float(*(const uint16_t *)at);
  default:
    return is_real(view) ? tn_float8_to_float(view->dtype, *(const uint8_t *)at)
                         : (double)get_whole(view, position);
  }
}

// An integer wraps: its low bytes come first.
static inline void put_whole(const tn_view *view, int64_t position, int64_t value) {
  value = view->dtype == TN_BOOL ? value != 0 : value;
  memcpy(address_of(view, position), &value, TN_DTYPE_SIZE(view->dtype));
}

static inline void put_real(const tn_view *view, int64_t position, double value) {
  void *at = address_of(view, position);
  if (view->dtype == TN_FLOAT32) {
    *(float *)at = (float)value;
  } else if (view->dtype == TN_FLOAT64) {
    *(double *)at = value;
  } else if (is_real(view)) {
    *(uint16_t *)at =
        view->dtype == TN_FLOAT16 ? tn_float16_from_double(value) : tn_bfloat16_from_double(value);
  } else if (view->dtype == TN_BOOL) {
    put_whole(view, position, value != 0);
  } else {
    put_whole(view, position, value >= -0x1p63 && value < 0x1p63 ? (int64_t)value : 0);
  }
}

// y[at] = a[i] op b[j]
static inline void combine(const operation *op, const tn_view *y, int64_t at, const tn_view *a,
                           int64_t i, const tn_view *b, int64_t j) {
  if (is_real(a) || is_real(b)) {
    put_real(y, at, op->real(get_real(a, i), get_real(b, j)));
  } else {
    put_whole(y, at, op->whole(get_whole(a, i), get_whole(b, j)));
  }
}

// An empty tensor may have no address.
static inline void copy(const tn_view *to, int64_t at, const tn_view *from, int64_t first,
                        int64_t count) {
  if (count > 0) {
    memcpy(address_of(to, at), address_of(from, first), (size_t)count * TN_DTYPE_SIZE(to->dtype));
  }
}

#endif
