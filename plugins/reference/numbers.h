// Kernels compute on 64-bit numbers, whatever the tensors' types. These move runs of them.
#ifndef REFERENCE_NUMBERS_H
#define REFERENCE_NUMBERS_H

#include <stdbool.h>
#include <tenon/sdk/narrow.h>

// Integers of either sign add and multiply in `u`, where overflow wraps. Booleans are 0 or 1.
typedef union ref_number {
  double f;
  int64_t i;
  uint64_t u;
} ref_number;

// Which member holds the values of a type.
typedef enum ref_domain { REF_REAL, REF_SIGNED, REF_UNSIGNED, REF_DOMAINS } ref_domain;

enum {
  REF_CHUNK = 256,    // numbers in a buffer on the stack
  REF_GRAIN = 1 << 15 // the fewest elements worth a thread
};

static inline ref_domain ref_domain_of(tn_dtype dtype) {
  const uint32_t code = TN_DTYPE_CODE(dtype);
  if (code == TN_CODE_FLOAT || code == TN_CODE_BFLOAT || tn_is_float8(dtype)) {
    return REF_REAL;
  }
  return code == TN_CODE_INT ? REF_SIGNED : REF_UNSIGNED;
}

// `count` elements from `first` on, `step` apart. Storing rounds a real, and wraps an integer.
void ref_load(const tn_view *view, int64_t first, int64_t step, int64_t count, ref_number *out);
void ref_store(const tn_view *view, int64_t first, int64_t step, int64_t count,
               const ref_number *values);

// The elements from `first` on, of `view` broadcast to the shape of `like`.
void ref_load_broadcast(const tn_view *view, const tn_view *like, int64_t first, int64_t count,
                        ref_number *out);

// Changes numbers to the domain of another type. A real becomes an integer by dropping its
// fraction; it saturates, and NaN gives 0.
void ref_convert(ref_number *values, int64_t count, ref_domain from, tn_dtype to);

// The smallest and the largest value of a type; infinite for floats.
ref_number ref_lowest(tn_dtype dtype);
ref_number ref_highest(tn_dtype dtype);

// The nearest value that a floating-point type holds.
double ref_round_to(tn_dtype dtype, double value);

// The sum of the products of two runs.
ref_number ref_dot(ref_domain domain, const ref_number *a, const ref_number *b, int64_t count);

// Single elements. The `real` forms convert from and to any type.
ref_number ref_get(const tn_view *view, int64_t position);
void ref_put(const tn_view *view, int64_t position, ref_number value);
double ref_get_real(const tn_view *view, int64_t position);
void ref_put_real(const tn_view *view, int64_t position, double value);

// a < b in an order where NaN is the largest.
static inline bool ref_below(ref_domain domain, ref_number a, ref_number b) {
  if (domain == REF_REAL) {
    return a.f < b.f || (__builtin_isnan(b.f) && !__builtin_isnan(a.f));
  }
  return domain == REF_SIGNED ? a.i < b.i : a.u < b.u;
}

// An operation on two numbers, for each domain.
typedef ref_number (*ref_operation)(ref_number a, ref_number b);
typedef ref_operation ref_operator[REF_DOMAINS];

// The last two give NaN if either operand is NaN.
extern const ref_operator ref_add, ref_multiply, ref_minimum, ref_maximum;

#endif
