// Element types, as ONNX numbers them and as NumPy spells them.
#ifndef ONNX_FILES_TYPES_H
#define ONNX_FILES_TYPES_H

#include <arena.h>

typedef struct element_type {
  const char *name; // only of one that Tenon lacks
  const char *npy;  // NumPy's kind and size, such as "f4"; null if it has none
  tn_dtype dtype;   // 0 if Tenon lacks it
  uint32_t field;   // of TensorProto, that holds such values unless they are raw
} element_type;

// Never null: a number that is not known gives a type that Tenon lacks.
const element_type *type_from_onnx(int64_t number);
// Its name in messages.
const char *type_describe(struct arena *arena, int64_t number);

// These give 0 or null if there is no such type.
int64_t type_to_onnx(tn_dtype dtype);
tn_dtype type_from_npy(const char *code);
const char *type_to_npy(tn_dtype dtype);

// The number of elements, if a tensor can have this type and shape.
tn_status type_count_elements(tn_dtype dtype, size_t rank, const int64_t *shape, size_t *out_count);

static inline bool type_is_4_bit(tn_dtype dtype) {
  return dtype == TN_INT4X2 || dtype == TN_UINT4X2;
}

// The shape of the tensor that holds values of ONNX's `sizes`. A 4-bit one counts pairs.
void type_stored_shape(tn_dtype dtype, size_t rank, const int64_t *sizes, int64_t *out_shape);

// The other way: how many 4-bit values a row of that many pairs holds, or -1 if that overflows.
static inline int64_t type_row_length(int64_t pairs, bool is_odd) {
  if (pairs > INT64_MAX / 2) {
    return -1;
  }
  return pairs > 0 ? 2 * pairs - is_odd : pairs;
}

// Files may hold any nonzero byte for true, where kernels expect 1.
void type_normalise(tn_dtype dtype, void *values, size_t count);

#endif
