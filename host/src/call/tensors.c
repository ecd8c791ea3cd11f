// The functions that make or move tensors through a context.
#include "call/context.h"
#include "tensor/foreign.h"
#include "tensor/together.h"
#include <sized.h>

#include <tenon/tensor.h>

static tn_status hand_out(tn_context *context, tn_tensor *tensor, tn_tensor **out_tensor) {
  scope_adopt(&context->workspace, tensor);
  *out_tensor = tensor;
  return TN_OK;
}

tn_status tn_tensor_create(tn_context *context, tn_dtype dtype, uint32_t rank, const int64_t *shape,
                           const void *data, tn_tensor **out_tensor) {
  REQUIRE(context && out_tensor);
  TN_TRY(require_open(context->runtime));
  tn_tensor *tensor = NULL;
  TN_TRY(tensor_new_from(context->workspace.pool, dtype, rank, shape, data, (struct origin){0},
                         &tensor));
  return hand_out(context, tensor, out_tensor);
}

tn_status tn_tensor_view(tn_context *context, tn_tensor *tensor, uint32_t rank,
                         const int64_t *shape, const int64_t *strides, int64_t offset,
                         tn_tensor **out_tensor) {
  REQUIRE(context && tensor && out_tensor);
  TN_TRY(require_tensor_of(context->runtime, tensor));
  struct layout layout;
  int64_t dims[2 * TN_MAX_RANK];
  int64_t bytes = 0;
  TN_TRY(layout_init(&layout, dims, tensor->layout.view.dtype, rank, shape, strides));
  TN_TRY(offset_in_bytes(layout.view.dtype, offset, &bytes));
  tn_tensor *view = NULL;
  TN_TRY(tensor_new_view(context->workspace.pool, tensor, &layout, bytes, &view));
  return hand_out(context, view, out_tensor);
}

static tn_status prefetch(tn_context *context, tn_tensor *tensor, const char *backend) {
  struct space *space = NULL;
  struct stream *stream = NULL;
  struct lease lease;
  TN_TRY(context_space(context, backend, &space));
  if (space) {
    TN_TRY(workspace_stream(&context->workspace, space, &stream));
  }
  TN_TRY(lease_take(&lease, &context->workspace, stream, tensor, ACCESS_READ));
  return lease_end(&lease, NULL);
}

tn_status tn_tensor_prefetch(tn_context *context, tn_tensor *tensor, const char *backend) {
  REQUIRE(context && tensor);
  TN_TRY(require_tensor_of(context->runtime, tensor));
  TN_TRY(context_begin(context));
  return context_end(context, prefetch(context, tensor, backend));
}

tn_status tn_tensors_to_host(tn_context *context, tn_tensor *const *tensors, uint32_t count) {
  REQUIRE(context && (tensors || count == 0));
  for (uint32_t i = 0; i < count; i++) {
    TN_TRY(tensors[i] ? require_tensor_of(context->runtime, tensors[i]) : TN_OK);
  }
  TN_TRY(context_begin(context));
  return context_end(context, tensors_to_host(&context->workspace, tensors, count));
}

static tn_status import(tn_context *context, const tn_import *source, tn_tensor **out_tensor) {
  struct space *space = NULL;
  tn_tensor *tensor = NULL;
  TN_TRY(context_space(context, source->backend, &space));
  TN_TRY(tensor_import(&context->workspace, space, source, &tensor));
  return hand_out(context, tensor, out_tensor);
}

tn_status tn_tensor_import(tn_context *context, const tn_import *source, tn_tensor **out_tensor) {
  tn_import ours;
  REQUIRE(context && source && out_tensor && sized_read(&ours, sizeof ours, source));
  TN_TRY(context_begin(context));
  return context_end(context, import(context, &ours, out_tensor));
}

tn_status tn_tensor_export(tn_context *context, tn_tensor *tensor, const char *backend,
                           uint32_t access, tn_export **out_export) {
  REQUIRE(context && tensor && out_export);
  REQUIRE(access != 0 && access <= (TN_ACCESS_READ | TN_ACCESS_WRITE));
  TN_TRY(require_tensor_of(context->runtime, tensor));
  TN_TRY(context_begin(context));
  struct space *space = NULL;
  tn_status status = context_space(context, backend, &space);
  if (status == TN_OK) {
    status =
        tensor_export(&context->workspace, space, tensor, access & TN_ACCESS_WRITE, out_export);
  }
  return context_end(context, status);
}
