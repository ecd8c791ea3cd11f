// Three settings that ONNX Runtime's interface can write, but not read.
//
// No layout is assumed. Each is set in an object of our own until the place that follows it is
// found. Where there is none, as a later version might have it, the setting reads as its default.
#ifndef ONNXRUNTIME_BINARY_FIELDS_H
#define ONNXRUNTIME_BINARY_FIELDS_H

#include "binary/ort.h"

// Offsets in bytes, or -1.
struct fields {
  ptrdiff_t threads;
  ptrdiff_t log_level;
  ptrdiff_t terminate;
};

tn_status fields_find(const struct ort *ort, struct fields *out_fields);

// The size of the session's pool, or 0 for the default.
uint32_t fields_threads(const struct fields *fields, const OrtSessionOptions *options);
// The least level of the session's log, or -1 for the default.
int fields_log_level(const struct fields *fields, const OrtSessionOptions *options);
// The flag that any thread may set during the run, or null.
const volatile bool *fields_terminate(const struct fields *fields, const OrtRunOptions *options);

#endif
