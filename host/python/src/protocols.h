// The two ways in which Python libraries share arrays: DLPack capsules, and buffers.
#ifndef TENON_PYTHON_PROTOCOLS_H
#define TENON_PYTHON_PROTOCOLS_H

#include "core.h"

#include <dlpack_versioned.h>

#define PLAIN_CAPSULE "dltensor"
#define VERSIONED_CAPSULE "dltensor_versioned"

// The first format of a type is the one to export. NumPy takes "l" for its own int64.
static const struct buffer_format {
  const char *format;
  tn_dtype dtype;
} buffer_formats[] = {{"f", TN_FLOAT32},
                      {"d", TN_FLOAT64},
                      {"e", TN_FLOAT16},
                      {"?", TN_BOOL},
                      {"b", TN_INT8},
                      {"B", TN_UINT8},
                      {"h", TN_INT16},
                      {"H", TN_UINT16},
                      {"i", TN_INT32},
                      {"I", TN_UINT32},
                      {"l", sizeof(long) == 8 ? TN_INT64 : TN_INT32},
                      {"L", sizeof(long) == 8 ? TN_UINT64 : TN_UINT32},
                      {"q", TN_INT64},
                      {"Q", TN_UINT64}};

#endif
