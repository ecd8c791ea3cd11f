// Element types by ONNX's numbers, which attributes such as Cast's `to` hold.
#ifndef TENON_SDK_DTYPE_H
#define TENON_SDK_DTYPE_H

#include <tenon/abi.h>

enum { TNI_ONNX_TYPE_END = 25 };

// 0 for a number that names none of the standard or narrow types.
static inline tn_dtype tn_dtype_from_onnx(int64_t number) {
  static const tn_dtype types[TNI_ONNX_TYPE_END] = {0,
                                                    TN_FLOAT32,
                                                    TN_UINT8,
                                                    TN_INT8,
                                                    TN_UINT16,
                                                    TN_INT16,
                                                    TN_INT32,
                                                    TN_INT64,
                                                    0,
                                                    TN_BOOL,
                                                    TN_FLOAT16,
                                                    TN_FLOAT64,
                                                    TN_UINT32,
                                                    TN_UINT64,
                                                    0,
                                                    0,
                                                    TN_BFLOAT16,
                                                    TN_FLOAT8_E4M3FN,
                                                    TN_FLOAT8_E4M3FNUZ,
                                                    TN_FLOAT8_E5M2,
                                                    TN_FLOAT8_E5M2FNUZ,
                                                    TN_UINT4X2,
                                                    TN_INT4X2,
                                                    0,
                                                    TN_FLOAT8_E8M0FNU};
  return number >= 0 && number < TNI_ONNX_TYPE_END ? types[number] : 0;
}

// 0 for a type that is none of those.
static inline int64_t tn_dtype_to_onnx(tn_dtype dtype) {
  for (int64_t number = 0; number < TNI_ONNX_TYPE_END; number++) {
    if (tn_dtype_from_onnx(number) == dtype) {
      return number;
    }
  }
  return 0;
}

#endif
