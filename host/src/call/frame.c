// What the host does for a plugin's callback in progress: tensors, attachments and nested calls.
#include "call/frame.h"

#include "call/cache.h"
#include "call/execute.h"
#include "tensor/attachment.h"
#include "tensor/holdings.h"

#include <tenon/tensor.h>

tn_call call_of(const struct signature *signature, const struct module *module,
                const struct instance *instance, uint32_t threads) {
  return (tn_call){.size = sizeof(tn_call),
                   .threads = threads,
                   .host = module->host,
                   .plugin_state = module->state,
                   .backend_state = instance ? instance->state : NULL,
                   .device_state = instance ? instance->root->state : NULL,
                   .op = signature->op->text,
                   .inputs = signature->input_views,
                   .outputs = signature->output_views,
                   .attrs = signature->attrs,
                   .input_count = signature->input_count,
                   .output_count = signature->output_count,
                   .attr_count = signature->attr_count};
}

void frame_for_query(struct frame *frame, tn_context *context, const struct schema *schema,
                     struct signature *signature) {
  *frame = (struct frame){.call = call_of(signature, schema->module, NULL, 1),
                          .context = context,
                          .signature = signature,
                          .phase = PHASE_QUERY};
  frame->call.data = schema->def.data;
  frame->call.frame = frame;
}

void frame_suspend(struct frame *frame) {
  if (frame && frame->execution) {
    instance_leave(frame->execution->binding->kernel.instance);
    if (frame->execution->stream) {
      unlock(&frame->execution->stream->lock);
    }
    frame->context->frame = NULL;
  }
}

void frame_resume(struct frame *frame) {
  if (frame && frame->execution) {
    frame->context->frame = frame;
    if (frame->execution->stream) {
      lock(&frame->execution->stream->lock);
    }
    instance_enter(frame->execution->binding->kernel.instance);
  }
}

// Null for a schema's functions, and without a call.
static struct binding *binding_of(const tn_call *call) {
  const struct frame *frame = call ? call->frame : NULL;
  return frame && frame->phase != PHASE_INFER && frame->phase != PHASE_BUILD &&
                 frame->phase != PHASE_QUERY
             ? CONTAINER_OF(frame->signature, struct binding, signature)
             : NULL;
}

static struct frame *running(const tn_call *call) {
  struct frame *frame = call ? call->frame : NULL;
  return frame && frame->phase == PHASE_RUN ? frame : NULL;
}

void host_skip_input(const tn_call *call, uint32_t index) {
  const struct frame *frame = call ? call->frame : NULL;
  if (frame && frame->phase == PHASE_PREPARE && index < frame->signature->input_count) {
    frame->signature->inputs[index].skipped = frame->signature->inputs[index].constant;
  }
}

void *host_get_native(const tn_call *call, const char *kind) {
  const struct binding *binding = binding_of(call);
  return binding && kind ? instance_get_native(binding->kernel.instance, kind) : NULL;
}

// The application is asked only on its own thread, and while no lock of the host's is held.
int32_t host_is_cancelled(const tn_call *call) {
  const struct frame *frame = running(call);
  if (!frame || !stop_is_possible(&frame->context->workspace.stop)) {
    return 0;
  }
  const struct binding *binding = binding_of(call);
  return stop_is_due(&frame->context->workspace.stop, context_is_ours(frame->context) &&
                                                          !binding->space &&
                                                          !binding->kernel.instance->needs_enter);
}

static void hold_as(const tn_host *host, tn_tensor *tensor, const char *what) {
  const struct module *module = module_of(host);
  const struct actor actor = actor_current(module->runtime);
  holds_add(tensor, actor.plugin == module->name ? actor : (struct actor){.plugin = module->name},
            what);
}

static void retain(tn_tensor *tensor) {
  if (tensor) {
    holds_add(tensor_retain(tensor),
              actor_of_caller(runtime_of(tensor->storage), __builtin_return_address(0)),
              "tensors retained");
  }
}

static void release(tn_tensor *tensor) {
  if (tensor) {
    holds_remove(tensor, __builtin_return_address(0));
    tensor_release_later(tensor);
  }
}

// Without a context, the tensor gets a pool of its own, which goes when it does.
static tn_status create_alone(tn_runtime *runtime, tn_dtype dtype, uint32_t rank,
                              const int64_t *shape, const void *data, struct origin origin,
                              tn_tensor **out_tensor) {
  struct pool *pool = NULL;
  TN_TRY(pool_create(runtime, &pool));
  const tn_status status = tensor_new_from(pool, dtype, rank, shape, data, origin, out_tensor);
  pool_close(pool);
  return status;
}

static tn_status create(const tn_host *host, const tn_call *call, tn_dtype dtype, uint32_t rank,
                        const int64_t *shape, const void *data, tn_tensor **out_tensor) {
  REQUIRE(host && out_tensor);
  const struct binding *binding = binding_of(call);
  const struct origin origin =
      binding ? binding->origin : (struct origin){.plugin = module_of(host)->name};
  struct frame *frame = running(call);
  if (!frame) {
    TN_TRY(create_alone(module_of(host)->runtime, dtype, rank, shape, data, origin, out_tensor));
    hold_as(host, *out_tensor, "tensors made");
    return TN_OK;
  }
  struct workspace *workspace = &frame->context->workspace;
  if (!vector_room(&workspace->runtime->platform, &workspace->temporaries)) {
    return out_of_memory();
  }
  frame_suspend(frame); // hooks hear of it, and they are promised that no lock is held
  const tn_status status =
      tensor_new_from(workspace->pool, dtype, rank, shape, data, origin, out_tensor);
  frame_resume(frame);
  if (status == TN_OK && workspace->scope_depth != 0) {
    scope_adopt(workspace, *out_tensor);
  } else if (status == TN_OK) {
    workspace->temporaries.items[workspace->temporaries.count++] = *out_tensor;
    workspace->has_call_cleanup = frame->context->has_cleanup = true;
  }
  return status;
}

static tn_status read_values(const tn_call *call, tn_tensor *tensor, void *target, uint64_t bytes) {
  struct instance *entered =
      binding_of(call) && !running(call) ? binding_of(call)->kernel.instance : NULL;
  frame_suspend(running(call));
  instance_leave(entered);
  const tn_status status = tensor_read(NULL, tensor, target, bytes);
  instance_enter(entered);
  frame_resume(running(call));
  return status;
}

static struct attachment_key key_of(const tn_call *call, const void *key, uint64_t size) {
  const struct binding *binding = binding_of(call);
  return (struct attachment_key){binding ? binding->kernel.module : module_of(call->host),
                                 binding ? binding->kernel.instance : NULL, key, size};
}

static bool can_attach(const tn_call *call, const tn_tensor *tensor, const void *key,
                       uint64_t key_size) {
  return tensor && runtime_of(tensor->storage) == module_of(call->host)->runtime &&
         (key || key_size == 0) && key_size <= (uint64_t)MAX_TENSOR_BYTES;
}

static void *find_attachment(const tn_call *call, tn_tensor *tensor, const void *key,
                             uint64_t key_size) {
  if (!call || !can_attach(call, tensor, key, key_size)) {
    return NULL;
  }
  const struct attachment_key wanted = key_of(call, key, key_size);
  return attachment_find(tensor->storage, &wanted);
}

static tn_status attach(const tn_call *call, tn_tensor *tensor, const void *key, uint64_t key_size,
                        void (*destroy)(const tn_host *host, void *data), void **inout_data) {
  REQUIRE(call && destroy && inout_data);
  if (!can_attach(call, tensor, key, key_size)) {
    destroy(call->host, *inout_data);
    return invalid("an attachment needs a tensor of this runtime, and a key");
  }
  const struct attachment_key wanted = key_of(call, key, key_size);
  TN_TRY(attachment_add(tensor->storage, &wanted, destroy, inout_data));
  struct frame *frame = running(call);
  if (!frame || (tag_of(tensor) & TAG_FROZEN)) {
    return TN_OK;
  }
  // If its owner may refill it, the attachment is good for this call alone.
  frame_suspend(frame);
  const tn_status status = storage_visit(tensor->storage, &frame->context->workspace);
  frame_resume(frame);
  frame->context->has_cleanup = true;
  return status;
}

// The outputs that it makes are the plugin's to release.
static tn_status call_and_hold(const tn_host *host, tn_context *context,
                               const struct invocation *invocation) {
  const uint32_t count = invocation->output_count;
  TN_TRY(stop_check(&context->workspace.stop, false));
  if (!invocation->outputs || count > MAX_PORTS) {
    return cache_call(context, invocation); // which refuses it
  }
  struct storage *memory = pool_memory(context->workspace.pool, count * sizeof(tn_tensor *));
  if (!memory) {
    return TN_OUT_OF_MEMORY;
  }
  tn_tensor *const *supplied = memcpy(memory->host, invocation->outputs, memory->bytes);
  const tn_status status = cache_call(context, invocation);
  for (uint32_t i = 0; i < count; i++) {
    if (status == TN_OK && !supplied[i]) {
      hold_as(host, invocation->outputs[i], "results of calls");
    }
  }
  storage_release(memory);
  return status;
}

static tn_status call_nested(const tn_call *call, const char *backend, const char *op,
                             tn_tensor *const *inputs, uint32_t input_count, const tn_attr *attrs,
                             uint32_t attr_count, tn_tensor **outputs, uint32_t output_count) {
  REQUIRE(call && op);
  struct frame *frame = running(call);
  if (!frame) {
    return fail(TN_WRONG_STATE, "only a run function may call an op");
  }
  tn_context *context = frame->context;
  struct invocation invocation = {.name = op,
                                  .setting = binding_of(call)->setting,
                                  .inputs = inputs,
                                  .input_count = input_count,
                                  .attrs = {attrs, attr_count},
                                  .outputs = outputs,
                                  .output_count = output_count};
  struct atom *name = NULL;
  if (backend) {
    TN_TRY(atom_intern(context->runtime, backend, &name));
  }
  invocation.setting.backend = backend ? name : invocation.setting.backend;
  TN_TRY(context_begin(context));
  return context_end(context, call_and_hold(call->host, context, &invocation));
}

const tn_tensor_table tensor_table = {.size = sizeof(tn_tensor_table),
                                      .version = 1,
                                      .create = create,
                                      .retain = retain,
                                      .release = release,
                                      .describe = tn_tensor_describe,
                                      .read = read_values,
                                      .freeze = tensor_freeze,
                                      .find_attachment = find_attachment,
                                      .attach = attach,
                                      .call = call_nested};
