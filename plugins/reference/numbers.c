// Converts between the tensors' types and 64-bit numbers, with one switch on the type for each run.
#include "reference.h"

#define SAME(value) (value)
#define TRUTH(value) ((value) != 0)

// X(type, element, member of ref_number, widening, narrowing)
#define ELEMENT_TYPES(X)                                                                           \
  X(TN_FLOAT32, float, f, SAME, SAME)                                                              \
  X(TN_FLOAT64, double, f, SAME, SAME)                                                             \
  X(TN_FLOAT16, uint16_t, f, tn_float16_to_float, tn_float16_from_double)                          \
  X(TN_BFLOAT16, uint16_t, f, tn_bfloat16_to_float, tn_bfloat16_from_double)                       \
  X(TN_INT8, int8_t, i, (int64_t), SAME)                                                           \
  X(TN_INT16, int16_t, i, SAME, SAME)                                                              \
  X(TN_INT32, int32_t, i, SAME, SAME)                                                              \
  X(TN_INT64, int64_t, i, SAME, SAME)                                                              \
  X(TN_UINT8, uint8_t, u, SAME, SAME)                                                              \
  X(TN_UINT16, uint16_t, u, SAME, SAME)                                                            \
  X(TN_UINT32, uint32_t, u, SAME, SAME)                                                            \
  X(TN_UINT64, uint64_t, u, SAME, SAME)                                                            \
  X(TN_BOOL, uint8_t, u, TRUTH, TRUTH)

#define LOAD(type, element, member, widen, narrow)                                                 \
  case type:                                                                                       \
    for (int64_t k = 0; k < count; k++) {                                                          \
      out[k].member = widen(((const element *)data)[first + k * step]);                            \
    }                                                                                              \
    break;

void ref_load(const tn_view *view, int64_t first, int64_t step, int64_t count, ref_number *out) {
  const void *data = view->data;
  switch (view->dtype) {
    ELEMENT_TYPES(LOAD)
  default:
    memset(out, 0, (size_t)count * sizeof *out);
  }
}

#define STORE(type, element, member, widen, narrow)                                                \
  case type:                                                                                       \
    for (int64_t k = 0; k < count; k++) {                                                          \
      ((element *)data)[first + k * step] = (element)narrow(values[k].member);                     \
    }                                                                                              \
    break;

void ref_store(const tn_view *view, int64_t first, int64_t step, int64_t count,
               const ref_number *values) {
  void *data = view->data;
  switch (view->dtype) {
    ELEMENT_TYPES(STORE)
  default:
    break;
  }
}

void ref_load_broadcast(const tn_view *view, const tn_view *like, int64_t first, int64_t count,
                        ref_number *out) {
  if (view->count == like->count) {
    ref_load(view, first, 1, count, out);
    return;
  }
  tn_loop loop;
  tn_loop_init(&loop, like->rank, like->shape, &view, 1);
  for (tn_run run = tn_loop_range(first, first + count); tn_loop_next(&loop, &run);) {
    ref_load(view, run.offsets[0], run.steps[0], run.count, out + (run.position - first));
  }
}

ref_number ref_highest(tn_dtype dtype) {
  const ref_domain domain = ref_domain_of(dtype);
  if (domain == REF_REAL) {
    return (ref_number){.f = INFINITY};
  }
  const uint32_t bits = dtype == TN_BOOL ? 1 : TN_DTYPE_BITS(dtype) - (domain == REF_SIGNED);
  return (ref_number){.u = UINT64_MAX >> (64 - bits)};
}

ref_number ref_lowest(tn_dtype dtype) {
  const ref_domain domain = ref_domain_of(dtype);
  if (domain == REF_REAL) {
    return (ref_number){.f = -INFINITY};
  }
  return (ref_number){.i = domain == REF_SIGNED ? -ref_highest(dtype).i - 1 : 0};
}

static void reals_to_integers(ref_number *values, int64_t count, tn_dtype to) {
  const ref_number lowest = ref_lowest(to);
  const ref_number highest = ref_highest(to);
  for (int64_t k = 0; k < count; k++) {
    const double value = values[k].f;
    if (to == TN_BOOL) {
      values[k].u = value != 0;
    } else if (isnan(value)) {
      values[k].u = 0;
    } else if (value <= (double)lowest.i) {
      values[k] = lowest;
    } else if (value >= (double)highest.u) {
      values[k] = highest;
    } else {
      values[k].u = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
    }
  }
}

static void integers_to_reals(ref_number *values, int64_t count, ref_domain from, tn_dtype to) {
  for (int64_t k = 0; k < count; k++) {
    if (to == TN_FLOAT32) { // going through double would round twice
      values[k].f = from == REF_SIGNED ? (float)values[k].i : (float)values[k].u;
    } else {
      values[k].f = from == REF_SIGNED ? (double)values[k].i : (double)values[k].u;
    }
  }
}

void ref_convert(ref_number *values, int64_t count, ref_domain from, tn_dtype to) {
  if (from == REF_REAL && ref_domain_of(to) != REF_REAL) {
    reals_to_integers(values, count, to);
  } else if (from != REF_REAL && ref_domain_of(to) == REF_REAL) {
    integers_to_reals(values, count, from, to);
  }
}

double ref_round_to(tn_dtype dtype, double value) {
  switch (dtype) {
  case TN_FLOAT32:
    return (float)value;
  case TN_FLOAT16:
    return tn_float16_to_float(tn_float16_from_double(value));
  case TN_BFLOAT16:
    return tn_bfloat16_to_float(tn_bfloat16_from_double(value));
  default:
    return value;
  }
}

// Several partial sums, so that each addition need not wait for the one before.
static double dot_of_reals(const ref_number *a, const ref_number *b, int64_t count) {
  double sums[4] = {0};
  int64_t k = 0;
  for (; k + 4 <= count; k += 4) {
    sums[0] += a[k].f * b[k].f;
    sums[1] += a[k + 1].f * b[k + 1].f;
    sums[2] += a[k + 2].f * b[k + 2].f;
    sums[3] += a[k + 3].f * b[k + 3].f;
  }
  for (; k < count; k++) {
    sums[0] += a[k].f * b[k].f;
  }
  return sums[0] + sums[1] + sums[2] + sums[3];
}

ref_number ref_dot(ref_domain domain, const ref_number *a, const ref_number *b, int64_t count) {
  if (domain == REF_REAL) {
    return (ref_number){.f = dot_of_reals(a, b, count)};
  }
  uint64_t sum = 0;
  for (int64_t k = 0; k < count; k++) {
    sum += a[k].u * b[k].u;
  }
  return (ref_number){.u = sum};
}

ref_number ref_get(const tn_view *view, int64_t position) {
  ref_number value = {0};
  ref_load(view, position, 1, 1, &value);
  return value;
}

void ref_put(const tn_view *view, int64_t position, ref_number value) {
  ref_store(view, position, 1, 1, &value);
}

double ref_get_real(const tn_view *view, int64_t position) {
  ref_number value = ref_get(view, position);
  ref_convert(&value, 1, ref_domain_of(view->dtype), TN_FLOAT64);
  return value.f;
}

void ref_put_real(const tn_view *view, int64_t position, double value) {
  ref_number number = {.f = value};
  ref_convert(&number, 1, REF_REAL, view->dtype);
  ref_put(view, position, number);
}
