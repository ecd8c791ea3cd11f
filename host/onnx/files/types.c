// Element types, as ONNX numbers them and as NumPy spells them.
#include "files/types.h"

#include "files/skeleton.h"

#include <inttypes.h>
#include <string.h>

// By number, since the installed onnx.proto may lack the newer names.
static const element_type types[] = {
    [1] = {NULL, "f4", TN_FLOAT32, FIELD_FLOATS},
    [2] = {NULL, "u1", TN_UINT8, FIELD_INT32S},
    [3] = {NULL, "i1", TN_INT8, FIELD_INT32S},
    [4] = {NULL, "u2", TN_UINT16, FIELD_INT32S},
    [5] = {NULL, "i2", TN_INT16, FIELD_INT32S},
    [6] = {NULL, "i4", TN_INT32, FIELD_INT32S},
    [7] = {NULL, "i8", TN_INT64, FIELD_INT64S},
    [8] = {.name = "string"},
    [9] = {NULL, "b1", TN_BOOL, FIELD_INT32S},
    [10] = {NULL, "f2", TN_FLOAT16, FIELD_INT32S},
    [11] = {NULL, "f8", TN_FLOAT64, FIELD_DOUBLES},
    [12] = {NULL, "u4", TN_UINT32, FIELD_UINT64S},
    [13] = {NULL, "u8", TN_UINT64, FIELD_UINT64S},
    [14] = {.name = "complex64"},
    [15] = {.name = "complex128"},
    [16] = {NULL, "V2", TN_BFLOAT16, FIELD_INT32S}, // as NumPy saves the bfloat16 of ml_dtypes
    [17] = {NULL, NULL, TN_FLOAT8_E4M3FN, FIELD_INT32S},
    [18] = {NULL, NULL, TN_FLOAT8_E4M3FNUZ, FIELD_INT32S},
    [19] = {NULL, NULL, TN_FLOAT8_E5M2, FIELD_INT32S},
    [20] = {NULL, NULL, TN_FLOAT8_E5M2FNUZ, FIELD_INT32S},
    [21] = {NULL, NULL, TN_UINT4X2, FIELD_INT32S},
    [22] = {NULL, NULL, TN_INT4X2, FIELD_INT32S},
    [23] = {.name = "float4e2m1"},
    [24] = {NULL, NULL, TN_FLOAT8_E8M0FNU, FIELD_INT32S},
    [25] = {.name = "uint2"},
    [26] = {.name = "int2"},
    [27] = {.name = "float6e2m3"},
    [28] = {.name = "float6e3m2"},
};

const element_type *type_from_onnx(int64_t number) {
  return &types[(uint64_t)number < COUNT(types) ? number : 0];
}

const char *type_describe(struct arena *arena, int64_t number) {
  const char *name = type_from_onnx(number)->name;
  return name ? arena_format(arena, "the element type %s", name)
              : arena_format(arena, "the element type number %" PRId64, number);
}

int64_t type_to_onnx(tn_dtype dtype) {
  for (size_t i = 0; i < COUNT(types); i++) {
    if (types[i].dtype == dtype) {
      return (int64_t)i;
    }
  }
  return 0;
}

tn_dtype type_from_npy(const char *code) {
  for (size_t i = 0; i < COUNT(types); i++) {
    if (types[i].npy && strcmp(types[i].npy, code) == 0) {
      return types[i].dtype;
    }
  }
  return 0;
}

const char *type_to_npy(tn_dtype dtype) {
  return types[type_to_onnx(dtype)].npy;
}

tn_status type_count_elements(tn_dtype dtype, size_t rank, const int64_t *shape,
                              size_t *out_count) {
  if (rank > TN_MAX_RANK) {
    return fail(TN_UNSUPPORTED, "it has %zu axes, and the limit is %d", rank, TN_MAX_RANK);
  }
  int64_t bytes = (int64_t)TN_DTYPE_SIZE(dtype);
  size_t count = 1;
  for (size_t i = 0; i < rank; i++) {
    if (shape[i] < 0) {
      return invalid("its axis %zu has the negative size %" PRId64, i, shape[i]);
    }
    if (shape[i] > 0 && __builtin_mul_overflow(bytes, shape[i], &bytes)) {
      return invalid("its size overflows");
    }
    count *= (size_t)shape[i];
  }
  *out_count = count;
  return TN_OK;
}

void type_stored_shape(tn_dtype dtype, size_t rank, const int64_t *sizes, int64_t *out_shape) {
  for (size_t i = 0; i < rank; i++) {
    const bool is_paired = type_is_4_bit(dtype) && i + 1 == rank && sizes[i] > 0;
    out_shape[i] = is_paired ? sizes[i] - sizes[i] / 2 : sizes[i];
  }
}

void type_normalise(tn_dtype dtype, void *values, size_t count) {
  if (dtype != TN_BOOL) {
    return;
  }
  uint8_t *bytes = values;
  for (size_t i = 0; i < count; i++) {
    bytes[i] = bytes[i] != 0;
  }
}
