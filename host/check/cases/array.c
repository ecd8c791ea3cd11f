// Reads and writes elements of any standard type, sharing no code with the kernels under test.
#include "cases/array.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void *worker_alloc(size_t bytes) {
  void *memory = calloc(1, bytes + 1);
  if (!memory) {
    _exit(EXIT_FAILURE);
  }
  return memory;
}

int64_t shape_count(const shape *of) {
  int64_t count = 1;
  for (uint32_t axis = 0; axis < of->rank; axis++) {
    count *= of->sizes[axis];
  }
  return count;
}

bool shape_equal(const shape *a, const shape *b) {
  return a->rank == b->rank && memcmp(a->sizes, b->sizes, a->rank * sizeof *a->sizes) == 0;
}

bool is_float(tn_dtype dtype) {
  return TN_DTYPE_CODE(dtype) == TN_CODE_FLOAT || TN_DTYPE_CODE(dtype) == TN_CODE_BFLOAT;
}

bool is_signed(tn_dtype dtype) {
  return is_float(dtype) || TN_DTYPE_CODE(dtype) == TN_CODE_INT;
}

size_t array_bytes(const case_array *a) {
  return (size_t)shape_count(&a->shape) * TN_DTYPE_SIZE(a->dtype);
}

case_array array_create(tn_dtype dtype, shape of) {
  case_array a = {dtype, of, NULL};
  a.data = worker_alloc(array_bytes(&a));
  return a;
}

tn_status array_read(tn_tensor *tensor, case_array *out) {
  const tn_view *view = tn_tensor_describe(tensor);
  shape of = {.rank = view->rank};
  for (uint32_t axis = 0; axis < view->rank; axis++) {
    of.sizes[axis] = view->shape[axis];
  }
  *out = array_create(view->dtype, of);
  return tn_tensor_read(tensor, out->data, array_bytes(out));
}

void array_free(case_array *a) {
  free(a->data);
  a->data = NULL;
}

// One element. The machines that Tenon runs on are little-endian.
typedef union element {
  uint64_t bits;
  double f64;
  float f32;
} element;

static element element_at(const case_array *a, int64_t position) {
  const size_t size = TN_DTYPE_SIZE(a->dtype);
  element e = {0};
  memcpy(&e, a->data + (size_t)position * size, size < sizeof e ? size : sizeof e);
  if (TN_DTYPE_CODE(a->dtype) == TN_CODE_INT && size < sizeof e && e.bits >> (8 * size - 1)) {
    e.bits |= UINT64_MAX << 8 * size;
  }
  return e;
}

static double from_float16(uint64_t bits) {
  const int exponent = (int)(bits >> 10 & 31);
  const double fraction = (double)(bits & 1023);
  const double finite = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
  const double special = fraction != 0 ? NAN : INFINITY;
  const double magnitude = exponent < 31 ? finite : special;
  return bits >> 15 ? -magnitude : magnitude;
}

static uint64_t to_float16(double value) {
  const uint64_t sign = signbit(value) ? 0x8000 : 0;
  if (!(fabs(value) < 65536)) {
    return sign | (isnan(value) ? 0x7e00 : 0x7c00);
  }
  const int exponent = fabs(value) < 0x1p-14 ? -14 : ilogb(value);
  return sign | (((uint64_t)(exponent + 14) << 10) + (uint64_t)ldexp(fabs(value), 10 - exponent));
}

double array_get(const case_array *a, int64_t position) {
  const element e = element_at(a, position);
  switch (a->dtype) {
  case TN_FLOAT64:
    return e.f64;
  case TN_FLOAT32:
    return e.f32;
  case TN_BFLOAT16:
    return (element){.bits = e.bits << 16}.f32;
  case TN_FLOAT16:
    return from_float16(e.bits);
  default:
    return is_signed(a->dtype) ? (double)(int64_t)e.bits : (double)e.bits;
  }
}

void array_set_bits(case_array *a, int64_t position, uint64_t bits) {
  const size_t size = TN_DTYPE_SIZE(a->dtype);
  bits = a->dtype == TN_BOOL ? bits & 1 : bits;
  memcpy(a->data + (size_t)position * size, &bits, size);
}

void array_set(case_array *a, int64_t position, double value) {
  element e = {0};
  if (a->dtype == TN_FLOAT64) {
    e.f64 = value;
  } else if (a->dtype == TN_FLOAT16) {
    e.bits = to_float16(value);
  } else if (is_float(a->dtype)) {
    e.f32 = (float)value;
    e.bits >>= a->dtype == TN_BFLOAT16 ? 16 : 0;
  } else {
    e.bits = (uint64_t)(int64_t)value;
  }
  array_set_bits(a, position, e.bits);
}

void message_add_type(check_message *to, const case_array *a) {
  message_add(to, "%s", tn_dtype_name(a->dtype));
  message_add_list(to, a->shape.sizes, a->shape.rank);
}

void message_add_element(check_message *to, const case_array *a, int64_t position) {
  if (is_float(a->dtype)) {
    message_add(to, "%.*g", a->dtype == TN_FLOAT64 ? 17 : 8, array_get(a, position));
  } else if (is_signed(a->dtype)) {
    message_add(to, "%lld", (long long)element_at(a, position).bits);
  } else {
    message_add(to, "%llu", (unsigned long long)element_at(a, position).bits);
  }
}
