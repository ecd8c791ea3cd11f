// The life of a binding: its kernel's state, from `prepare` to `destroy`.
#include "call/binding.h"

void bindings_init(tn_runtime *runtime) {
  lock_init(&runtime->bindings->lock);
  ring_init(&runtime->bindings->all);
}

static void destroy_state(struct binding *binding) {
  struct instance *instance = binding->instance;
  if (binding->destroy && !(binding->space && binding->space->lost)) {
    struct frame frame = binding->frame;
    frame.phase = PHASE_DESTROY;
    frame.call.frame = &frame;
    frame.call.inputs = frame.call.outputs = NULL;
    frame.call.input_count = frame.call.output_count = 0;
    if (binding->space) {
      space_drain(binding->space);
    }
    instance_enter(instance);
    binding->destroy(&frame.call);
    instance_leave(instance);
  }
  instance_release(instance);
  module_drop(binding->module, HOLD_PREPARED);
}

static void finish(struct held *held) {
  struct binding *binding = CONTAINER_OF(held, struct binding, held);
  tn_runtime *runtime = binding->runtime;
  lock(&runtime->bindings->lock);
  const bool has_state = !ring_empty(&binding->link);
  ring_remove(&binding->link);
  unlock(&runtime->bindings->lock);
  if (has_state) {
    destroy_state(binding);
  }
  arena_free(&binding->arena);
  runtime_drop(runtime);
}

void bindings_drop_retired(tn_runtime *runtime) {
  struct link retired;
  ring_init(&retired);
  lock(&runtime->bindings->lock);
  RING_EACH(struct binding, binding, &runtime->bindings->all) {
    if ((atomic_load(&binding->module->retired) || atomic_load(&binding->instance->retired)) &&
        retain_if_alive(&binding->held.refs)) {
      ring_remove(&binding->link);
      ring_append(&retired, &binding->link);
    }
  }
  unlock(&runtime->bindings->lock);
  RING_EACH(struct binding, binding, &retired) {
    ring_remove(&binding->link);
    destroy_state(binding);
    binding_release(binding);
  }
}

tn_status binding_new(tn_context *context, const struct setting *setting,
                      struct binding **out_binding) {
  struct arena arena = arena_make(&context->runtime->platform);
  arena.total = 2 * sizeof(struct binding); // so that most need one allocation
  struct binding *binding = ARENA_NEW(&arena, struct binding, 1);
  if (!binding) {
    return out_of_memory();
  }
  binding->arena = arena;
  binding->runtime = runtime_hold(context->runtime);
  binding->setting = *setting;
  binding->implementation = binding->passed_over = "";
  atomic_init(&binding->version, context->snapshot->version);
  held_init(&binding->held, finish);
  ring_init(&binding->link);
  *out_binding = binding;
  return TN_OK;
}

static tn_status do_nothing(const tn_call *call) {
  (void)call;
  return TN_OK;
}

static bool has_nothing_to_do(const struct signature *signature) {
  bool empty = !signature->has_effects && !(signature->op_flags & TN_OP_DYNAMIC);
  for (uint32_t i = 0; i < signature->output_count; i++) {
    empty = empty && signature->outputs[i].layout.view.count == 0;
  }
  return empty;
}

static void open_gates(struct binding *binding) {
  const struct signature *signature = &binding->signature;
  binding->fast = !binding->space && !binding->instance->guarded &&
                  !(signature->op_flags & TN_OP_DYNAMIC) && signature->input_count <= FAST_INPUTS &&
                  signature->output_count <= FAST_OUTPUTS;
  binding->exact = true;
  for (uint32_t i = 0; binding->fast && i < signature->input_count; i++) {
    const struct operand *operand = &signature->inputs[i];
    const bool compares_value =
        (operand->port & TN_PORT_VALUE) && (!operand->constant || !is_dense(&operand->layout.view));
    binding->gates[i] = (struct gate){operand->layout.key, operand->identity};
    binding->fast = !operand->densify && !compares_value && !(operand->port & TN_PORT_WRITE);
    binding->exact = binding->exact && !operand->constant && !(operand->layout.key & KEY_INEXACT);
  }
  for (uint32_t i = 0; i < signature->output_count; i++) {
    binding->exact = binding->exact && !(signature->outputs[i].layout.key & KEY_INEXACT);
  }
}

static void take_state(struct binding *binding, const tn_kernel_def *kernel,
                       const tn_call *prepared) {
  tn_runtime *runtime = binding->runtime;
  binding->frame.call.state = prepared->state;
  binding->frame.call.scratch_size = prepared->scratch_size;
  binding->implementation = arena_string(&binding->arena, prepared->implementation);
  binding->kernel = arena_string(&binding->arena, kernel->name);
  binding->plugin = binding->module->name;
  binding->kernel_flags = kernel->flags;
  binding->run = has_nothing_to_do(&binding->signature) ? do_nothing : kernel->run;
  binding->destroy = kernel->destroy;
  open_gates(binding);
  module_hold(binding->module, HOLD_PREPARED);
  held_retain(&binding->instance->held);
  binding->serial = atomic_fetch_add(&runtime->prepares, 1) + 1;
  lock(&runtime->bindings->lock);
  ring_append(&runtime->bindings->all, &binding->link);
  unlock(&runtime->bindings->lock);
}

tn_status binding_prepare(struct binding *binding, tn_context *context, struct module *module,
                          struct instance *instance, const tn_kernel_def *kernel,
                          const struct request *request, const tn_region *region) {
  struct signature *signature = &binding->signature;
  TN_TRY(signature_present(signature, context, request->inputs, kernel->flags & TN_KERNEL_STRIDED));
  binding->module = module;
  binding->instance = instance;
  binding->space = instance->space;
  binding->origin = (struct origin){signature->op->text, instance->backend->name->text};
  binding->frame = (struct frame){.signature = signature, .phase = PHASE_RUN};
  binding->frame.call = call_of(signature, module, instance, binding->setting.threads);
  binding->frame.call.data = kernel->data;

  struct frame frame = binding->frame;
  frame.phase = PHASE_PREPARE;
  frame.context = context;
  frame.call.frame = &frame;
  frame.call.region = region;
  instance_enter(instance);
  const tn_status status = kernel->prepare ? plugin_status(kernel->prepare(&frame.call)) : TN_OK;
  instance_leave(instance);
  TN_TRY(status);
  take_state(binding, kernel, &frame.call);
  if (frame.call.scratch_size > (uint64_t)MAX_TENSOR_BYTES) {
    return fail(TN_OUT_OF_MEMORY, "the kernel asks for more scratch memory than can exist");
  }
  return arena_status(&binding->arena);
}

tn_status binding_create_region(tn_context *context, const struct request *request,
                                const struct layout *const *outputs, struct instance *instance,
                                const tn_region *region, struct binding **out_binding) {
  const tn_claim_def *claim = instance->backend->def.claim;
  const tn_kernel_def kernel = {.flags = claim->flags,
                                .name = "region",
                                .prepare = claim->prepare,
                                .run = claim->run,
                                .destroy = claim->destroy};
  struct binding *binding = NULL;
  TN_TRY(binding_new(context, &request->setting, &binding));
  tn_status status =
      signature_of_region(&binding->signature, &binding->arena, context, request, outputs);
  if (status == TN_OK) {
    status = binding_prepare(binding, context, instance->backend->module, instance, &kernel,
                             request, region);
  }
  if (status != TN_OK) {
    binding_release(binding);
    return status;
  }
  *out_binding = binding;
  return TN_OK;
}

tn_status binding_failure(const struct binding *binding, tn_status status) {
  struct text call;
  error_adopt(status);
  describe_signature(&call, &binding->signature);
  return fail_within(status == TN_DECLINED ? TN_FAILED : status, "%s on '%s' (%s/%s)", call.data,
                     binding->origin.backend, binding->plugin, binding->kernel);
}

tn_status value_on_host(tn_context *context, tn_tensor *tensor, tn_tensor **out_tensor,
                        const void **out_data) {
  tn_tensor *dense = tensor;
  if (is_dense(&tensor->layout.view)) {
    tensor_retain(tensor);
  } else {
    TN_TRY(tensor_new_dense(&context->workspace, NULL, tensor, &dense));
  }
  void *data = NULL;
  const tn_status status = tensor_host_data(&context->workspace, dense, &data);
  if (status != TN_OK) {
    tensor_release(dense);
    return status;
  }
  *out_tensor = dense;
  *out_data = data;
  return TN_OK;
}

static tn_status fit_input(tn_context *context, const struct operand *operand,
                           const struct argument *input, enum fit *out_fit) {
  if (!operand->present || !input->layout) {
    *out_fit = !operand->present && !input->layout ? FIT_EXACTLY : FIT_NOT;
    return TN_OK;
  }
  if (!same_layout(&operand->layout, input->layout)) {
    *out_fit =
        same_type_and_shape(&operand->layout.view, &input->layout->view) ? FIT_SHAPES : FIT_NOT;
    return TN_OK;
  }
  bool same = !operand->constant || (input->constant && input->tensor->offset == operand->offset &&
                                     identity_of(input->tensor) == operand->identity);
  if (!operand->constant && (operand->port & TN_PORT_VALUE)) {
    tn_tensor *value = NULL;
    const void *data = NULL;
    TN_TRY(value_on_host(context, input->tensor, &value, &data));
    same = same_bytes(data, operand->seen.view.data, dense_bytes(&operand->seen.view));
    tensor_release(value);
  }
  *out_fit = same ? FIT_EXACTLY : FIT_SHAPES;
  return TN_OK;
}

tn_status binding_fit(tn_context *context, const struct binding *binding,
                      const struct argument *inputs, enum fit *out_fit) {
  *out_fit = FIT_EXACTLY;
  for (uint32_t i = 0; i < binding->signature.given_count && *out_fit != FIT_NOT; i++) {
    enum fit fit = FIT_NOT;
    TN_TRY(fit_input(context, &binding->signature.inputs[i], &inputs[i], &fit));
    *out_fit = fit < *out_fit ? fit : *out_fit;
  }
  return TN_OK;
}
