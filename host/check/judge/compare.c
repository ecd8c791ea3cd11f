// The tolerances, and the message for a result that is outside them. docs/check.md has the table.
#include "judge/compare.h"
#include <math.h>
#include <string.h>

enum { ENOUGH_FOR_A_SCALE = 32 };

static const tn_dtype float_types[] = {TN_FLOAT32, TN_FLOAT64, TN_FLOAT16, TN_BFLOAT16};

// The absolute part of ROUNDED lets a backend flush subnormal numbers to zero.
// clang-format off
static const struct {
  const char *name;
  bound bounds[COUNT(float_types)];
} precisions[] = {
    [EXACT] = {"exact", {{0, 0, 0}}},
    [ROUNDED] = {"rounded", {{5e-7, 2e-38, 0}, {1e-15, 3e-308, 0}, {2e-3, 7e-5, 0}, {1.6e-2, 2e-38, 0}}},
    [FUNCTION] = {"function", {{1e-5, 2e-6, 0}, {1e-12, 1e-13, 0}, {4e-3, 1e-3, 0}, {1.6e-2, 8e-3, 0}}},
    [ACCUMULATED] = {"accumulated", {{0, 0, 2e-5}, {0, 0, 1e-12}, {0, 0, 5e-3}, {0, 0, 3e-2}}},
    [QUANTIZED] = {"quantised", {{0, 0, 2e-5}, {0, 0, 1e-6}, {0, 0, 5e-3}, {0, 0, 3e-2}}},
    [FUSED] = {"fused", {{0, 0, 1e-4}, {0, 0, 1e-10}, {0, 0, 1e-2}, {0, 0, 5e-2}}},
    [OWN_OP] = {"own op", {{0, 2e-38, 1e-4}, {0, 3e-308, 1e-10}, {0, 7e-5, 1e-2}, {0, 2e-38, 5e-2}}},
    [ONNX_SUITE] = {"ONNX's", {{1e-3, 1e-7, 0}, {1e-3, 1e-7, 0}, {1e-3, 1e-7, 0}, {0x1p-6, 1e-7, 0}}},
};
// clang-format on

const char *precision_name(precision p) {
  return precisions[p].name;
}

bound bound_of(precision p, tn_dtype dtype) {
  for (uint32_t i = 0; i < COUNT(float_types); i++) {
    if (dtype == float_types[i]) {
      return precisions[p].bounds[i];
    }
  }
  return (bound){0, 0, 0};
}

typedef struct comparison {
  const case_array *got;
  const case_array *wanted;
  bound bound;
  double largest;
  double declared;
  double least_scale; // what stands in for a largest value that is smaller
} comparison;

static comparison begin_comparison(const case_array *got, const case_array *wanted,
                                   tolerance allowed, stated_tolerance stated) {
  comparison c = {got, wanted, {0, allowed.precision == QUANTIZED, 0}, 0, 0, 1};
  for (uint32_t i = 0; i < COUNT(float_types); i++) {
    if (wanted->dtype == float_types[i]) {
      c.bound = precisions[allowed.precision].bounds[i];
      c.bound.relative = stated.relative < 0 ? c.bound.relative : stated.relative;
      c.bound.absolute = stated.absolute < 0 ? c.bound.absolute : stated.absolute;
      c.declared = allowed.declared;
    }
  }
  for (int64_t i = 0, count = shape_count(&wanted->shape); i < count; i++) {
    const double size = fabs(array_get(wanted, i));
    c.largest = isfinite(size) && size > c.largest ? size : c.largest;
  }
  // Nobody has said that a plugin's op gives values near 1. A few small ones may just be chance.
  if (allowed.precision == OWN_OP && shape_count(&wanted->shape) >= ENOUGH_FOR_A_SCALE &&
      c.largest > 0) {
    c.least_scale = fmin(1, 100 * c.largest);
  }
  return c;
}

static double allowance(const comparison *c, double wanted) {
  const double standard = c->bound.relative * fabs(wanted) + c->bound.absolute +
                          c->bound.of_largest * fmax(c->least_scale, c->largest);
  return fmax(standard, c->declared * c->largest);
}

stated_tolerance tolerance_to_state(const case_array *wanted, tolerance allowed) {
  const comparison c = begin_comparison(wanted, wanted, allowed, NOTHING_STATED);
  return (stated_tolerance){c.bound.relative, is_float(wanted->dtype) ? allowance(&c, 0) : 0};
}

static bool element_agrees(const comparison *c, int64_t position) {
  const size_t size = TN_DTYPE_SIZE(c->got->dtype);
  if (memcmp(c->got->data + position * size, c->wanted->data + position * size, size) == 0) {
    return true;
  }
  if (c->got->dtype == TN_FLOAT8_E5M2) { // it has several NaNs, above infinity's bits
    return (c->got->data[position] & 0x7f) > 0x7c && (c->wanted->data[position] & 0x7f) > 0x7c;
  }
  if (!is_float(c->got->dtype) && c->bound.absolute == 0) {
    return false;
  }
  const double got = array_get(c->got, position);
  const double wanted = array_get(c->wanted, position);
  if (!isfinite(wanted)) {
    return isnan(wanted) && isnan(got);
  }
  return fabs(got - wanted) <= allowance(c, wanted);
}

static bool holds_poison(const case_array *a, int64_t position, int poison) {
  const size_t size = TN_DTYPE_SIZE(a->dtype);
  const uint8_t *bytes = a->data + position * size;
  return bytes[0] == poison && memcmp(bytes, bytes + 1, size - 1) == 0;
}

static void describe_element(const comparison *c, int64_t position, bool unwritten,
                             check_message *why) {
  shape index = c->got->shape;
  int64_t rest = position;
  for (uint32_t axis = index.rank; axis-- > 0; rest /= c->got->shape.sizes[axis]) {
    index.sizes[axis] = rest % c->got->shape.sizes[axis];
  }
  message_add(why, "element ");
  message_add_list(why, index.sizes, index.rank);
  if (unwritten) {
    const bool last = position + 1 == shape_count(&c->got->shape);
    message_add(why, "%s was never written", last ? ", the last," : "");
    return;
  }
  message_add(why, " is ");
  message_add_element(why, c->got, position);
  message_add(why, ", but should be ");
  message_add_element(why, c->wanted, position);
  const double allowed = allowance(c, array_get(c->wanted, position));
  if (allowed > 0 && isfinite(allowed)) {
    message_add(why, " within %.2g", allowed);
  }
}

bool arrays_agree(const case_array *got, const case_array *wanted, tolerance allowed, int poison,
                  check_message *why) {
  return arrays_agree_as_stated(got, wanted, allowed, NOTHING_STATED, poison, why);
}

bool arrays_agree_as_stated(const case_array *got, const case_array *wanted, tolerance allowed,
                            stated_tolerance stated, int poison, check_message *why) {
  check_message unheard = {{0}};
  why = why ? why : &unheard;
  if (got->dtype != wanted->dtype || !shape_equal(&got->shape, &wanted->shape)) {
    message_add(why, "it is ");
    message_add_type(why, got);
    message_add(why, ", but should be ");
    message_add_type(why, wanted);
    return false;
  }
  if (memcmp(got->data, wanted->data, array_bytes(got)) == 0) {
    return true;
  }
  const comparison c = begin_comparison(got, wanted, allowed, stated);
  const int64_t count = shape_count(&got->shape);
  int64_t first = 0;
  int64_t wrong = 0;
  bool unwritten = true;
  for (int64_t i = 0; i < count; i++) {
    if (!element_agrees(&c, i)) {
      first = wrong++ == 0 ? i : first;
      unwritten &= holds_poison(got, i, poison);
    }
  }
  if (wrong > 0) {
    describe_element(&c, first, unwritten, why);
    message_add(why, " (%lld of %lld are wrong)", (long long)wrong, (long long)count);
  }
  return wrong == 0;
}
