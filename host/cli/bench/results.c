// Tells whether the two sides of a benchmark computed the same.
//
// Neither side is an oracle, so this looks only for what rounding cannot explain.
#include "bench/results.h"

#include "print.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/sdk/half.h>

// As a fraction of the largest value. Any other type must be equal.
static double tolerance_of(tn_dtype dtype) {
  switch (dtype) {
  case TN_FLOAT64:
  case TN_FLOAT32:
    return 1e-3;
  case TN_FLOAT16:
    return 1e-2;
  case TN_BFLOAT16:
    return 4e-2;
  default:
    return 0;
  }
}

static double real_at(tn_dtype dtype, const void *values, int64_t index) {
  switch (dtype) {
  case TN_FLOAT64:
    return ((const double *)values)[index];
  case TN_FLOAT32:
    return ((const float *)values)[index];
  case TN_FLOAT16:
    return tn_float16_to_float(((const uint16_t *)values)[index]);
  default:
    return tn_bfloat16_to_float(((const uint16_t *)values)[index]);
  }
}

// These two give null if the values agree.
static json_t *compare_reals(const tn_view *view, const void *ours, const void *theirs) {
  double largest = 0;
  for (int64_t i = 0; i < view->count; i++) {
    const double size = fabs(real_at(view->dtype, theirs, i));
    largest = isfinite(size) ? fmax(largest, size) : largest;
  }
  const double allowed = tolerance_of(view->dtype) * largest;
  for (int64_t i = 0; i < view->count; i++) {
    const double a = real_at(view->dtype, ours, i);
    const double b = real_at(view->dtype, theirs, i);
    if (a != b && !(isnan(a) && isnan(b)) && !(fabs(a - b) <= allowed)) {
      return json_format("element %" PRId64 " is %g against %g", i, a, b);
    }
  }
  return NULL;
}

static json_t *compare_bytes(const tn_view *view, const char *ours, const char *theirs) {
  const size_t size = TN_DTYPE_SIZE(view->dtype);
  for (size_t i = 0; i < (size_t)view->count; i++) {
    if (memcmp(ours + i * size, theirs + i * size, size) != 0) {
      return json_format("element %zu is not equal", i);
    }
  }
  return NULL;
}

static tn_status compare_tensors(tn_tensor *ours, tn_tensor *theirs, json_t **out_how) {
  const tn_view *view = tn_tensor_describe(ours);
  const tn_view *other = tn_tensor_describe(theirs);
  if (view->dtype != other->dtype || view->rank != other->rank ||
      (view->rank > 0 && memcmp(view->shape, other->shape, view->rank * sizeof(int64_t)) != 0)) {
    *out_how = json_string("the types or the shapes are not equal");
    return TN_OK;
  }
  const size_t bytes = (size_t)view->count * TN_DTYPE_SIZE(view->dtype);
  char *values = allocate(2, bytes);
  tn_status status = tn_tensor_read(ours, values, bytes);
  status = status == TN_OK ? tn_tensor_read(theirs, values + bytes, bytes) : status;
  if (status == TN_OK) {
    *out_how = tolerance_of(view->dtype) > 0 ? compare_reals(view, values, values + bytes)
                                             : compare_bytes(view, values, values + bytes);
  }
  free(values);
  return status;
}

tn_status compare_results(const bench_workload *first, const bench_workload *second,
                          json_t *report) {
  const bool has_as_many = first->output_count == second->output_count;
  json_object_set_new(report, "difference",
                      json_string(has_as_many ? "" : "the numbers of outputs are not equal"));
  if (!has_as_many) {
    return TN_OK;
  }
  for (uint32_t i = 0; i < first->output_count; i++) {
    json_t *how = NULL;
    TN_TRY(compare_tensors(first->outputs[i], second->outputs[i], &how));
    if (how) {
      json_object_set_new(report, "difference",
                          json_format("in output %u, %s", i, json_string_value(how)));
      json_decref(how);
      break;
    }
  }
  return TN_OK;
}
