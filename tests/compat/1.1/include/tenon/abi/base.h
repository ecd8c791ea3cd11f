// The ABI's version, statuses, element types and opaque handles.
#ifndef TENON_ABI_BASE_H
#define TENON_ABI_BASE_H

#include <stddef.h>
#include <stdint.h>

#define TN_ABI_MAJOR 1
#define TN_ABI_MINOR 1

#define TN_MAX_RANK 16 // never rises, so arrays may be sized by it

// TN_OK, or a failure. The list may grow.
typedef int32_t tn_status;

// X(constant, value, name)
#define TN_STATUS_LIST(X)                                                                          \
  X(TN_OK, 0, "ok")                                                                                \
  X(TN_DECLINED, 1, "declined")                                                                    \
  X(TN_INVALID_ARGUMENT, 2, "invalid argument")                                                    \
  X(TN_NOT_FOUND, 3, "not found")                                                                  \
  X(TN_CONFLICT, 4, "conflict")                                                                    \
  X(TN_OUT_OF_MEMORY, 5, "out of memory")                                                          \
  X(TN_UNSUPPORTED, 6, "unsupported")                                                              \
  X(TN_UNAVAILABLE, 7, "unavailable")                                                              \
  X(TN_DEVICE_LOST, 8, "device lost")                                                              \
  X(TN_IO_ERROR, 9, "input or output error")                                                       \
  X(TN_WRONG_STATE, 10, "wrong state")                                                             \
  X(TN_BAD_PLUGIN, 11, "bad plugin")                                                               \
  X(TN_FAILED, 12, "failed")                                                                       \
  X(TN_CANCELLED, 13, "cancelled")                                                                 \
  X(TN_TIMED_OUT, 14, "timed out")                                                                 \
  X(TN_WORKER_LOST, 15, "worker lost")

// An element type: DLPack's code, bits and lanes in one integer. Zero is no type.
typedef uint32_t tn_dtype;

#define TN_DTYPE(code, bits, lanes) ((code) | (bits) << 8 | (lanes) << 16)
#define TN_DTYPE_CODE(dtype) ((dtype)&0xffU)
#define TN_DTYPE_BITS(dtype) ((dtype) >> 8 & 0xffU)
#define TN_DTYPE_LANES(dtype) ((dtype) >> 16)
// Bytes in one element. Types narrower than a byte are packed by lanes: int4 is (0, 4, 2).
#define TN_DTYPE_SIZE(dtype) ((size_t)((TN_DTYPE_BITS(dtype) * TN_DTYPE_LANES(dtype) + 7) / 8))

enum { TN_CODE_INT = 0, TN_CODE_UINT = 1, TN_CODE_FLOAT = 2, TN_CODE_BFLOAT = 4, TN_CODE_BOOL = 6 };
// Since ABI 1.1.
enum {
  TN_CODE_E4M3FN = 10,
  TN_CODE_E4M3FNUZ = 11,
  TN_CODE_E5M2 = 12,
  TN_CODE_E5M2FNUZ = 13,
  TN_CODE_E8M0FNU = 14
};

// X(constant, value, name)
#define TN_DTYPE_LIST(X)                                                                           \
  X(TN_FLOAT32, TN_DTYPE(TN_CODE_FLOAT, 32, 1), "float32")                                         \
  X(TN_FLOAT64, TN_DTYPE(TN_CODE_FLOAT, 64, 1), "float64")                                         \
  X(TN_FLOAT16, TN_DTYPE(TN_CODE_FLOAT, 16, 1), "float16")                                         \
  X(TN_BFLOAT16, TN_DTYPE(TN_CODE_BFLOAT, 16, 1), "bfloat16")                                      \
  X(TN_INT8, TN_DTYPE(TN_CODE_INT, 8, 1), "int8")                                                  \
  X(TN_INT16, TN_DTYPE(TN_CODE_INT, 16, 1), "int16")                                               \
  X(TN_INT32, TN_DTYPE(TN_CODE_INT, 32, 1), "int32")                                               \
  X(TN_INT64, TN_DTYPE(TN_CODE_INT, 64, 1), "int64")                                               \
  X(TN_UINT8, TN_DTYPE(TN_CODE_UINT, 8, 1), "uint8")                                               \
  X(TN_UINT16, TN_DTYPE(TN_CODE_UINT, 16, 1), "uint16")                                            \
  X(TN_UINT32, TN_DTYPE(TN_CODE_UINT, 32, 1), "uint32")                                            \
  X(TN_UINT64, TN_DTYPE(TN_CODE_UINT, 64, 1), "uint64")                                            \
  X(TN_BOOL, TN_DTYPE(TN_CODE_BOOL, 8, 1), "bool")

// Since ABI 1.1: types that only store values, for Cast and the quantisation ops to convert. An
// element of a 4-bit type is a pair of neighbours along the last axis, the first in the low bits.
// Shapes, strides and view ops count such pairs. A row of odd length ends in four zero bits, and
// the ops that unpack one are told its length.
#define TN_NARROW_DTYPE_LIST(X)                                                                    \
  X(TN_INT4X2, TN_DTYPE(TN_CODE_INT, 4, 2), "int4x2")                                              \
  X(TN_UINT4X2, TN_DTYPE(TN_CODE_UINT, 4, 2), "uint4x2")                                           \
  X(TN_FLOAT8_E4M3FN, TN_DTYPE(TN_CODE_E4M3FN, 8, 1), "float8_e4m3fn")                             \
  X(TN_FLOAT8_E4M3FNUZ, TN_DTYPE(TN_CODE_E4M3FNUZ, 8, 1), "float8_e4m3fnuz")                       \
  X(TN_FLOAT8_E5M2, TN_DTYPE(TN_CODE_E5M2, 8, 1), "float8_e5m2")                                   \
  X(TN_FLOAT8_E5M2FNUZ, TN_DTYPE(TN_CODE_E5M2FNUZ, 8, 1), "float8_e5m2fnuz")                       \
  X(TN_FLOAT8_E8M0FNU, TN_DTYPE(TN_CODE_E8M0FNU, 8, 1), "float8_e8m0fnu")

#define TNI_ENUMERATOR(constant, value, name) constant = (value),
enum { TN_STATUS_LIST(TNI_ENUMERATOR) };
enum { TN_DTYPE_LIST(TNI_ENUMERATOR) TN_NARROW_DTYPE_LIST(TNI_ENUMERATOR) };
#undef TNI_ENUMERATOR

// Returns from the calling function if `expression` fails.
#define TN_TRY(expression)                                                                         \
  do {                                                                                             \
    const tn_status tni_tried = (expression);                                                      \
    if (tni_tried != TN_OK) {                                                                      \
      return tni_tried;                                                                            \
    }                                                                                              \
  } while (0)

// Whether a struct that the other side made reaches as far as one of its fields. Ask before you
// use a field that is newer than the oldest ABI you support: TN_HAS_FIELD(tn_host, host, log).
#define TN_HAS_FIELD(type, pointer, field)                                                         \
  ((pointer)->size >= offsetof(type, field) + sizeof((pointer)->field))

// An element of an array of structs that the other side made, whose stride may not be ours.
#define TN_ARRAY_AT(type, array, index)                                                            \
  ((const type *)((const char *)(array) + (size_t)(index) * (array)->size))

enum { TN_LOG_DEBUG = 0, TN_LOG_INFO = 1, TN_LOG_WARNING = 2, TN_LOG_ERROR = 3 };

typedef struct tn_tensor tn_tensor;
typedef struct tn_context tn_context;
typedef struct tn_host tn_host;

// An object of another API, such as an engine, a queue or an event. Each backend documents the
// kinds that it knows. A descriptor is stored as (void *)(intptr_t)fd. The object stays its
// maker's.
typedef struct tn_native {
  uint32_t size;
  uint32_t flags; // none yet
  const char *kind;
  void *handle;
} tn_native;

#endif
