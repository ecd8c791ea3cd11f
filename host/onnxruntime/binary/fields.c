// Finds where ONNX Runtime keeps a session's thread count and log level, and a run's terminate
// flag.
#include "binary/fields.h"

#include <string.h>

// A search ends at its field. These bound one that finds none, and are below the objects' sizes.
enum { SESSION_OPTIONS_BYTES = 512, RUN_OPTIONS_BYTES = 64 };
enum { UNLIKELY = 0x54454e };

static int int_at(const void *object, ptrdiff_t offset) {
  int value = 0;
  memcpy(&value, (const char *)object + offset, sizeof value);
  return value;
}

static tn_status find_int(const struct ort *ort, OrtStatus *(*set)(OrtSessionOptions *, int),
                          OrtSessionOptions *options, ptrdiff_t *out_offset) {
  for (ptrdiff_t at = 0; at < SESSION_OPTIONS_BYTES; at += sizeof(int)) {
    TN_TRY(ort_check(ort, set(options, 0)));
    const int before = int_at(options, at);
    TN_TRY(ort_check(ort, set(options, UNLIKELY)));
    if (before == 0 && int_at(options, at) == UNLIKELY) {
      *out_offset = at;
      break;
    }
  }
  return TN_OK;
}

static tn_status find_terminate(const struct ort *ort, OrtRunOptions *options,
                                ptrdiff_t *out_offset) {
  const volatile unsigned char *bytes = (const volatile unsigned char *)options;
  for (ptrdiff_t at = 0; at < RUN_OPTIONS_BYTES; at++) {
    ORT_TRY(ort, RunOptionsUnsetTerminate(options));
    const unsigned char before = bytes[at];
    ORT_TRY(ort, RunOptionsSetTerminate(options));
    if (before == 0 && bytes[at] == 1) {
      *out_offset = at;
      break;
    }
  }
  return TN_OK;
}

tn_status fields_find(const struct ort *ort, struct fields *out_fields) {
  OrtSessionOptions *session = NULL;
  OrtRunOptions *run = NULL;
  *out_fields = (struct fields){-1, -1, -1};
  ORT_TRY(ort, CreateSessionOptions(&session));
  tn_status status = find_int(ort, ort->SetIntraOpNumThreads, session, &out_fields->threads);
  if (status == TN_OK) {
    status = find_int(ort, ort->SetSessionLogSeverityLevel, session, &out_fields->log_level);
  }
  ort->ReleaseSessionOptions(session);
  TN_TRY(status);
  ORT_TRY(ort, CreateRunOptions(&run));
  status = find_terminate(ort, run, &out_fields->terminate);
  ort->ReleaseRunOptions(run);
  return status;
}

uint32_t fields_threads(const struct fields *fields, const OrtSessionOptions *options) {
  const int threads = fields->threads < 0 ? 0 : int_at(options, fields->threads);
  return threads > 0 ? (uint32_t)threads : 0;
}

int fields_log_level(const struct fields *fields, const OrtSessionOptions *options) {
  return fields->log_level < 0 ? -1 : int_at(options, fields->log_level);
}

const volatile bool *fields_terminate(const struct fields *fields, const OrtRunOptions *options) {
  return options && fields->terminate >= 0
             ? (const volatile bool *)((const char *)options + fields->terminate)
             : NULL;
}
