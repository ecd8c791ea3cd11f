// Runs view ops, and copies results to where the caller wants them.
#include "call/execute.h"

tn_status check_supplied(const tn_context *context, const tn_tensor *supplied,
                         const tn_view *wanted, uint32_t index) {
  tn_status status = require_tensor_of(context->runtime, supplied);
  if (status == TN_OK) {
    status = require_assignable(supplied);
  }
  if (status == TN_OK && wanted && !same_type_and_shape(&supplied->layout.view, wanted)) {
    struct text text;
    text_clear(&text);
    text_add_view(&text, wanted);
    text_add(&text, ", but the tensor for it is ");
    text_add_view(&text, &supplied->layout.view);
    return invalid("output %u is %s", index, text.data);
  }
  return prefix_failure(status, "output %u", index);
}

static tn_status stream_for_copy(tn_context *context, struct space *space, tn_tensor *source,
                                 struct stream **out_stream) {
  *out_stream = NULL;
  return only_on(source, space) ? workspace_stream(&context->workspace, space, out_stream) : TN_OK;
}

// A few values that are broadcast to many had better cross first.
static bool grows_on(const struct space *space, const tn_tensor *source) {
  enum { FEW_BYTES = 256, MANY_BYTES = 16384 };
  return space && space->device->copy && source->storage->bytes <= FEW_BYTES &&
         dense_bytes(&source->layout.view) >= MANY_BYTES;
}

tn_status dense_copy(tn_context *context, struct space *space, tn_tensor *source,
                     tn_tensor **out_copy) {
  struct stream *stream = NULL;
  TN_TRY(grows_on(space, source) ? workspace_stream(&context->workspace, space, &stream)
                                 : stream_for_copy(context, space, source, &stream));
  return tensor_new_dense(&context->workspace, stream, source, out_copy);
}

tn_status copy_into_supplied(tn_context *context, struct space *space, tn_tensor *target,
                             tn_tensor *source) {
  struct stream *stream = NULL;
  tn_tensor *apart = NULL;
  TN_TRY(stream_for_copy(context, space, source, &stream));
  if (tensors_overlap(target, source)) {
    TN_TRY(tensor_new_dense(&context->workspace, stream, source, &apart));
  }
  const tn_status status = tensor_copy(&context->workspace, stream, target, apart ? apart : source);
  tensor_release(apart);
  return status;
}

static tn_status densify(tn_context *context, const struct binding *binding, tn_tensor *source,
                         tn_tensor **out_dense) {
  if (tag_of(source) & TAG_FROZEN) {
    TN_TRY(tensor_dense_constant(&context->workspace, source, out_dense));
    tensor_retain(*out_dense);
    return TN_OK;
  }
  const struct layout *layout = &binding->signature.inputs[0].kernel_layout;
  return is_dense(&layout->view)
             ? dense_copy(context, binding->space, source, out_dense)
             : tensor_new_copy(&context->workspace, NULL, source, layout, out_dense);
}

// A supplied output may overlap the source, and so spoil the outputs after it.
static bool spoils_source(const struct binding *binding, const tn_tensor *source,
                          tn_tensor *const *outputs) {
  bool spoils = false;
  for (uint32_t i = 0; i + 1 < binding->signature.output_count; i++) {
    spoils = spoils || (outputs[i] && tensors_overlap(outputs[i], source));
  }
  return spoils;
}

static tn_status make_views(tn_context *context, const struct binding *binding, tn_tensor *source,
                            tn_tensor **outputs, tn_tensor **views) {
  const struct signature *signature = &binding->signature;
  if (spoils_source(binding, source, outputs)) {
    return invalid("only the last output of a view op may overlap its input");
  }
  for (uint32_t i = 0; i < signature->output_count; i++) {
    const struct result *result = &signature->outputs[i];
    if (outputs[i]) {
      TN_TRY(check_supplied(context, outputs[i], &result->layout.view, i));
    }
    TN_TRY(tensor_new_view(context->workspace.pool, source, &result->layout, result->offset,
                           &views[i]));
  }
  for (uint32_t i = 0; i < signature->output_count; i++) {
    if (outputs[i]) {
      TN_TRY(copy_into_supplied(context, binding->space, outputs[i], views[i]));
    }
  }
  return TN_OK;
}

tn_status run_view(tn_context *context, const struct binding *binding, tn_tensor *source,
                   tn_tensor **outputs) {
  const uint32_t count = binding->signature.output_count;
  struct storage *memory = pool_memory(context->workspace.pool, count * sizeof(tn_tensor *));
  if (!memory) {
    return TN_OUT_OF_MEMORY;
  }
  tn_tensor **views = memset(memory->host, 0, memory->bytes);
  tn_tensor *dense = NULL;
  tn_status status =
      binding->signature.inputs[0].densify ? densify(context, binding, source, &dense) : TN_OK;
  if (status == TN_OK) {
    status = make_views(context, binding, dense ? dense : source, outputs, views);
  }
  for (uint32_t i = 0; i < count; i++) {
    if (status == TN_OK && !outputs[i]) {
      outputs[i] = views[i];
    } else {
      tensor_release(views[i]);
    }
  }
  tensor_release(dense);
  storage_release(memory);
  return status;
}
