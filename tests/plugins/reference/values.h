// Short ways to write tensors of any type, and to say what a call must give.
#ifndef TESTS_REFERENCE_VALUES_H
#define TESTS_REFERENCE_VALUES_H

#include "support/support.h"
#include <math.h>

#define SCALAR 0, NULL
#define NUMBERS(...) ((const double[]){__VA_ARGS__}), TN_COUNT(((const double[]){__VA_ARGS__}))
#define NOTHING NULL, 0

// A vector of that type, a float32 tensor of that shape, and a vector of exact int64 values.
#define VECTOR(dtype, ...)                                                                         \
  typed(dtype, SHAPE(TN_COUNT(((const double[]){__VA_ARGS__}))), NUMBERS(__VA_ARGS__))
#define F32(...) VECTOR(TN_FLOAT32, __VA_ARGS__)
#define I64(...)                                                                                   \
  tensor_of(TN_INT64, SHAPE(TN_COUNT(((const int64_t[]){__VA_ARGS__}))),                           \
            (const int64_t[]){__VA_ARGS__})

tn_tensor *typed(tn_dtype dtype, uint32_t rank, const int64_t *shape, const double *values,
                 size_t count);
// float32 values 0, 1, 2, ...
tn_tensor *counting(uint32_t rank, const int64_t *shape);

// assert_is(tensor, SHAPE(2), NUMBERS(1, NAN)): floats within 1e-6 of their size, integers exactly.
#define assert_is(tensor, ...) check_numbers(__FILE__, __LINE__, tensor, __VA_ARGS__)
#define assert_vector(tensor, ...)                                                                 \
  assert_is(tensor, SHAPE(TN_COUNT(((const double[]){__VA_ARGS__}))), NUMBERS(__VA_ARGS__))
void check_numbers(const char *file, int line, tn_tensor *tensor, uint32_t rank,
                   const int64_t *shape, const double *wanted, size_t count);
int64_t int64_at(tn_tensor *tensor, size_t position);

// assert_refused("out of range", "Gather", TENSORS(x, i), NO_ATTRS)
#define assert_refused(text, ...)                                                                  \
  assert_fails(tn_call_by_name(context, __VA_ARGS__, (tn_tensor *[1]){NULL}, 1),                   \
               TN_INVALID_ARGUMENT, text)

#endif
