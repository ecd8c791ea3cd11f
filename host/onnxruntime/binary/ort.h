// ONNX Runtime, as the provider calls it.
#ifndef ONNXRUNTIME_BINARY_ORT_H
#define ONNXRUNTIME_BINARY_ORT_H

#include "binary/interface.h"

#include <arena.h>
#include <tenon/graph.h>

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of declarations
#define ORT_ENUMERATOR(name, value) name = value,
#define ORT_TYPEDEF(name) typedef struct name name;
#define ORT_TYPEDEF_STRUCT(name, members) ORT_TYPEDEF(name)
#define ORT_DEFINE_STRUCT(name, members)                                                           \
  struct name {                                                                                    \
    ORT_MEMBERS(members)                                                                           \
  };
#define ORT_SLOT(slot, ...) ORT_DECLARE_FUNCTION(__VA_ARGS__)
#define ORT_EXPORT(result, name, parameters) TN_API result name parameters;
// NOLINTEND(bugprone-macro-parentheses)

enum { ORT_CONSTANTS(ORT_ENUMERATOR) };
ORT_HANDLES(ORT_TYPEDEF)
ORT_STRUCTS(ORT_TYPEDEF_STRUCT)
ORT_STRUCTS(ORT_DEFINE_STRUCT)
ORT_ENTRIES(ORT_EXPORT)

// One copy of ONNX Runtime. A process may have several, such as Python's and a C library's.
struct ort {
  const OrtApiBase *base;
  uint32_t version; // of the interface in use: 23 or 24
  ORT_FUNCTIONS(ORT_SLOT)
  ORT_FUNCTIONS_24(ORT_SLOT) // null in version 23
  ORT_EP_FUNCTIONS(ORT_SLOT)
};

// The refusal of one that is too old, or else null.
OrtStatus *ort_open(const OrtApiBase *base, struct ort *ort);

// Turn one side's failure into the other's. The first releases its argument.
tn_status ort_check(const struct ort *ort, OrtStatus *status);
OrtStatus *ort_status(const struct ort *ort, tn_status status);
#define ORT_TRY(ort, call) TN_TRY(ort_check(ort, (ort)->call))

// A provider that is chosen by name gets the process's logger, so it applies the session's level.
struct ort_log {
  const struct ort *ort;
  const OrtLogger *logger;
  int session_level; // or -1
};

void ort_log(const struct ort_log *log, unsigned level, const char *format, ...) PRINTF(3);

enum { ORT_OTHER_TYPE = 1000 }; // an element type that has no number here

// A tensor's type and shape, in ONNX's terms.
struct ort_shape {
  unsigned type;              // 0 if it is no tensor, or not known
  int32_t rank;               // or TN_ANY_RANK. Past TN_MAX_RANK, there are no sizes.
  int64_t sizes[TN_MAX_RANK]; // -1 for one that is open
};

// An OrtValue, in Tenon's terms: the shape of a 4-bit one counts pairs.
struct ort_tensor {
  tn_dtype dtype;
  uint32_t rank;
  int64_t shape[TN_MAX_RANK];
  void *data;
  size_t bytes;
};

tn_status ort_declared_shape(const struct ort *ort, const OrtValueInfo *info,
                             struct ort_shape *out_shape);
tn_status ort_value_shape(const struct ort *ort, const OrtValue *value,
                          struct ort_shape *out_shape);
// Fails for what no tensor of Tenon's can share.
tn_status ort_value_tensor(const struct ort *ort, const OrtValue *value,
                           struct ort_tensor *out_tensor);

// Shares the memory, unless it is misaligned. `flags` are an import's.
tn_status ort_tensor_import(tn_context *context, const struct ort_tensor *source, uint32_t flags,
                            tn_tensor **out_tensor);

#endif
