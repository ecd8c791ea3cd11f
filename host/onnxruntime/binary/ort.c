// Finds ONNX Runtime's functions, and converts its statuses and tensors.
#include "binary/ort.h"

#include <files/types.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/interop.h>
#include <tenon/tensor.h>

enum { OLDEST = 23, NEWEST = 24 };
enum { LAST_COMMON_TYPE = 23 }; // ONNX Runtime numbers the later ones otherwise than ONNX does

#define TAKE(slot, result, name, parameters)                                                       \
  memcpy(&ort->name, table + (slot) * sizeof ort->name, sizeof ort->name);

// Its interface has the number of its minor version, and it prints if it is asked for a later one.
static uint32_t version_of(const OrtApiBase *base) {
  char *end = NULL;
  const unsigned long major = strtoul(base->GetVersionString(), &end, 10);
  const unsigned long minor = *end == '.' ? strtoul(end + 1, NULL, 10) : 0;
  return major > 1 || minor > NEWEST ? NEWEST : (uint32_t)minor;
}

OrtStatus *ort_open(const OrtApiBase *base, struct ort *ort) {
  *ort = (struct ort){.base = base, .version = version_of(base)};
  const char *table = (const char *)base->GetApi(ort->version < OLDEST ? 1 : ort->version);
  if (ort->version < OLDEST) {
    memcpy(&ort->CreateStatus, table, sizeof ort->CreateStatus);
    return ort_status(ort, fail(TN_UNSUPPORTED,
                                "the provider needs ONNX Runtime 1.%d or later, and this is %s",
                                OLDEST, base->GetVersionString()));
  }
  ORT_FUNCTIONS(TAKE)
  if (ort->version >= NEWEST) {
    ORT_FUNCTIONS_24(TAKE)
  }
  table = (const char *)ort->GetEpApi();
  ORT_EP_FUNCTIONS(TAKE)
  return NULL;
}

tn_status ort_check(const struct ort *ort, OrtStatus *status) {
  if (!status) {
    return TN_OK;
  }
  (void)tn_set_error(TN_FAILED, "%s", ort->GetErrorMessage(status));
  ort->ReleaseStatus(status);
  return TN_FAILED;
}

// Never ORT_EP_FAIL, on which Python drops the provider and runs the model again.
OrtStatus *ort_status(const struct ort *ort, tn_status status) {
  if (status == TN_OK) {
    return NULL;
  }
  error_prefix("Tenon");
  const unsigned code = status == TN_UNSUPPORTED ? ORT_NOT_IMPLEMENTED : ORT_FAIL;
  return ort->CreateStatus(status == TN_INVALID_ARGUMENT ? ORT_INVALID_ARGUMENT : code,
                           tn_last_error());
}

void ort_log(const struct ort_log *log, unsigned level, const char *format, ...) {
  const struct ort *ort = log->ort;
  char message[ERROR_SIZE];
  unsigned least = 0;
  if (log->session_level > (int)level) {
    return;
  }
  (void)ort_check(ort, ort->Logger_GetLoggingSeverityLevel(log->logger, &least));
  if (log->session_level >= 0 && level < least) {
    level = ORT_LOGGING_LEVEL_WARNING;
  }
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  (void)ort_check(ort, ort->Logger_LogMessage(log->logger, level, message, "tenon", 0, "provider"));
}

static tn_status read_shape(const struct ort *ort, const OrtTensorTypeAndShapeInfo *info,
                            struct ort_shape *shape) {
  size_t rank = 0;
  ORT_TRY(ort, GetTensorElementType(info, &shape->type));
  ORT_TRY(ort, GetDimensionsCount(info, &rank));
  shape->type = shape->type > LAST_COMMON_TYPE ? ORT_OTHER_TYPE : shape->type;
  shape->rank = (int32_t)rank;
  return rank > TN_MAX_RANK ? TN_OK : ort_check(ort, ort->GetDimensions(info, shape->sizes, rank));
}

tn_status ort_declared_shape(const struct ort *ort, const OrtValueInfo *info,
                             struct ort_shape *out_shape) {
  const OrtTypeInfo *type = NULL;
  const OrtTensorTypeAndShapeInfo *tensor = NULL;
  unsigned kind = 0;
  *out_shape = (struct ort_shape){.rank = TN_ANY_RANK};
  if (ort_check(ort, ort->GetValueInfoTypeInfo(info, &type)) != TN_OK || !type) {
    return TN_OK;
  }
  ORT_TRY(ort, GetOnnxTypeFromTypeInfo(type, &kind));
  ORT_TRY(ort, CastTypeInfoToTensorInfo(type, &tensor));
  if (kind != ONNX_TYPE_TENSOR || !tensor) {
    return TN_OK;
  }
  TN_TRY(read_shape(ort, tensor, out_shape));
  // Version 23 cannot tell a scalar from a tensor of unknown rank.
  if (out_shape->rank == 0 &&
      !(ort->TensorTypeAndShape_HasShape && ort->TensorTypeAndShape_HasShape(tensor))) {
    out_shape->rank = TN_ANY_RANK;
  }
  return TN_OK;
}

tn_status ort_value_shape(const struct ort *ort, const OrtValue *value,
                          struct ort_shape *out_shape) {
  OrtTensorTypeAndShapeInfo *info = NULL;
  ORT_TRY(ort, GetTensorTypeAndShape(value, &info));
  const tn_status status = read_shape(ort, info, out_shape);
  ort->ReleaseTensorTypeAndShapeInfo(info);
  return status;
}

tn_status ort_value_tensor(const struct ort *ort, const OrtValue *value,
                           struct ort_tensor *out_tensor) {
  struct ort_shape shape;
  size_t count = 0;
  TN_TRY(ort_value_shape(ort, value, &shape));
  const tn_dtype dtype = type_from_onnx(shape.type)->dtype;
  const size_t rank = (size_t)shape.rank;
  if (!dtype) {
    return fail(TN_UNSUPPORTED, "it has no tensors of that element type");
  }
  TN_TRY(type_count_elements(dtype, rank, shape.sizes, &count));
  if (type_is_4_bit(dtype) && (rank == 0 || shape.sizes[rank - 1] % 2 != 0)) {
    return fail(TN_UNSUPPORTED, "it cannot share a 4-bit tensor whose rows have an odd length");
  }
  *out_tensor = (struct ort_tensor){.dtype = dtype, .rank = (uint32_t)rank};
  out_tensor->bytes = type_is_4_bit(dtype) ? count / 2 : count * TN_DTYPE_SIZE(dtype);
  type_stored_shape(dtype, rank, shape.sizes, out_tensor->shape);
  return ort_check(ort, ort->GetTensorData(value, (const void **)&out_tensor->data));
}

tn_status ort_tensor_import(tn_context *context, const struct ort_tensor *source, uint32_t flags,
                            tn_tensor **out_tensor) {
  if (source->bytes == 0 || (uintptr_t)source->data % TN_DTYPE_SIZE(source->dtype) != 0) {
    return tn_tensor_create(context, source->dtype, source->rank, source->shape,
                            source->bytes == 0 ? NULL : source->data, out_tensor);
  }
  const tn_memory memory = {
      .size = sizeof memory, .kind = "host", .handle = source->data, .bytes = source->bytes};
  const tn_import import = {.size = sizeof import,
                            .flags = flags,
                            .memory = &memory,
                            .dtype = source->dtype,
                            .rank = source->rank,
                            .shape = source->shape};
  return tn_tensor_import(context, &import, out_tensor);
}
