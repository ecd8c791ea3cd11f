// What the imaginary next release adds, besides the field `future` in every struct.
#ifndef TESTS_FUTURE_H
#define TESTS_FUTURE_H

#include <tenon/common.h>

#define TN_FUTURE_TABLE "tenon.future"

typedef struct tn_future_table {
  uint32_t size;
  uint32_t version;
  uint32_t (*answer)(void);
} tn_future_table;

enum { FUTURE_HOST_ANSWER = 10, FUTURE_TABLE_ANSWER = 200, FUTURE_KERNEL_FLAG = 1 << 30 };

// The sum of the `future` fields of all the manifests and kernels that the host has read.
TN_API uint64_t tn_future_sum(void);

#endif
