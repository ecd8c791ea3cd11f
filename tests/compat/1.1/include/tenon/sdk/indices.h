// Checks an index that comes from a tensor's values. The host checks all else of a call, but one of
// these must fail it, and must never be used to reach memory.
//
// Code on a device cannot return a status. So it notes the index in a tn_index_fault that the host
// can read, such as one for each stream, and `wait_event` reports that.
#ifndef TENON_SDK_INDICES_H
#define TENON_SDK_INDICES_H

#include <tenon/sdk/services.h>

// The first index that was out of range. It starts as zeros. Read it once the work is done.
typedef struct tn_index_fault {
  int64_t index;
  int64_t size; // of the axis
  int32_t is_raised;
  int32_t padding;
} tn_index_fault;

// The position on an axis of that size; a negative index counts from the end. If it is out of
// range, the result is -1 and `fault` notes it. Several threads may share one fault.
static inline int64_t tn_checked_index(tn_index_fault *fault, int64_t index, int64_t size) {
  if (index >= -size && index < size) {
    return index < 0 ? index + size : index;
  }
  if (!__atomic_exchange_n(&fault->is_raised, 1, __ATOMIC_RELAXED)) {
    fault->index = index;
    fault->size = size;
  }
  return -1;
}

// The same two in OpenCL C, to put in front of a program's source.
#define TN_CHECKED_INDEX_OPENCL                                                                    \
  "typedef struct { long index, size; int is_raised, padding; } tn_index_fault;\n"                 \
  "long tn_checked_index(volatile __global tn_index_fault *fault, long index, long size) {\n"      \
  "  if (index >= -size && index < size) return index < 0 ? index + size : index;\n"               \
  "  if (!atomic_xchg(&fault->is_raised, 1)) { fault->index = index; fault->size = size; }\n"      \
  "  return -1;\n"                                                                                 \
  "}\n"

static inline tn_status tni_host_index_status(const tn_host *host, const tn_index_fault *fault) {
  if (!fault->is_raised) {
    return TN_OK;
  }
  tn_set_message(host, "index %lld is out of range for an axis of size %lld",
                 (long long)fault->index, (long long)fault->size);
  return TN_INVALID_ARGUMENT;
}

// (args, &fault): TN_OK, or TN_INVALID_ARGUMENT with a message if the fault has been raised. `args`
// is the argument of any callback.
#define tn_index_status(args, fault) tni_host_index_status((args)->host, (fault))

#endif
