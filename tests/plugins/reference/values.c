// Makes and reads small tensors of any type, without the kernels that are under test.
#include "values.h"

enum { MOST = 256 };

typedef union elements {
  float f32[MOST];
  double f64[MOST];
  uint16_t u16[MOST];
  int64_t i64[MOST];
  uint8_t bytes[8 * MOST];
} elements;

static int is_float(tn_dtype dtype) {
  return TN_DTYPE_CODE(dtype) == TN_CODE_FLOAT || dtype == TN_BFLOAT16;
}

tn_tensor *typed(tn_dtype dtype, uint32_t rank, const int64_t *shape, const double *values,
                 size_t count) {
  elements e = {0};
  for (size_t i = 0; i < count; i++) {
    if (dtype == TN_FLOAT32) {
      e.f32[i] = (float)values[i];
    } else if (dtype == TN_FLOAT64) {
      e.f64[i] = values[i];
    } else if (is_float(dtype)) {
      e.u16[i] = dtype == TN_FLOAT16 ? tn_float16_from_double(values[i])
                                     : tn_bfloat16_from_double(values[i]);
    } else {
      memcpy(e.bytes + i * TN_DTYPE_SIZE(dtype), &(int64_t){(int64_t)values[i]},
             TN_DTYPE_SIZE(dtype));
    }
  }
  return tensor_of(dtype, rank, shape, &e);
}

tn_tensor *counting(uint32_t rank, const int64_t *shape) {
  float values[MOST];
  for (int i = 0; i < MOST; i++) {
    values[i] = (float)i;
  }
  return floats(rank, shape, values);
}

static elements read_elements(tn_tensor *tensor) {
  elements e = {0};
  cr_assert_leq(tn_tensor_describe(tensor)->count, MOST);
  assert_ok(tn_tensor_read(tensor, &e, tn_view_bytes(tn_tensor_describe(tensor))));
  return e;
}

int64_t int64_at(tn_tensor *tensor, size_t position) {
  cr_assert_eq(tn_tensor_describe(tensor)->dtype, TN_INT64);
  return read_elements(tensor).i64[position];
}

static double number_at(const elements *e, tn_dtype dtype, size_t i) {
  if (dtype == TN_FLOAT32 || dtype == TN_FLOAT64) {
    return dtype == TN_FLOAT32 ? e->f32[i] : e->f64[i];
  }
  if (is_float(dtype)) {
    return dtype == TN_FLOAT16 ? tn_float16_to_float(e->u16[i]) : tn_bfloat16_to_float(e->u16[i]);
  }
  uint64_t bits = 0;
  memcpy(&bits, e->bytes + i * TN_DTYPE_SIZE(dtype), TN_DTYPE_SIZE(dtype));
  const uint32_t spare = 64 - TN_DTYPE_BITS(dtype);
  return TN_DTYPE_CODE(dtype) == TN_CODE_INT ? (double)((int64_t)(bits << spare) >> spare)
                                             : (double)bits;
}

void check_numbers(const char *file, int line, tn_tensor *tensor, uint32_t rank,
                   const int64_t *shape, const double *wanted, size_t count) {
  const tn_view *view = tn_tensor_describe(tensor);
  cr_assert(tn_same_shape(view, &(tn_view){.rank = rank, .shape = shape}), "%s:%d: wrong shape",
            file, line);
  cr_assert_eq((size_t)view->count, count, "%s:%d: wrong count", file, line);
  const elements e = read_elements(tensor);
  for (size_t i = 0; i < count; i++) {
    const double got = number_at(&e, view->dtype, i);
    const double allowed =
        is_float(view->dtype) && isfinite(wanted[i]) ? 1e-6 * fabs(wanted[i]) : 0;
    cr_assert(got == wanted[i] || (isnan(got) && isnan(wanted[i])) ||
                  fabs(got - wanted[i]) <= allowed,
              "%s:%d: element %zu is %.9g, not %.9g", file, line, i, got, wanted[i]);
  }
}
