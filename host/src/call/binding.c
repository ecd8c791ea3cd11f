// The life of a binding: its kernel's state, from `prepare` to `destroy`.
#include "call/binding.h"

#include "base/fork_guard.h"
#include "base/ledger.h"
#include "call/fast.h"
#include "call/observers.h"
#include "call/order.h"

void bindings_init(tn_runtime *runtime) {
  lock_init(&runtime->bindings->lock);
  ring_init(&runtime->bindings->all);
}

static void destroy_state(struct binding *binding) {
  struct instance *instance = binding->kernel.instance;
  if (binding->kernel.destroy && !(binding->space && binding->space->lost)) {
    struct frame frame = binding->kernel.frame;
    frame.phase = PHASE_DESTROY;
    frame.call.frame = &frame;
    frame.call.inputs = frame.call.outputs = NULL;
    frame.call.input_count = frame.call.output_count = 0;
    if (binding->space) {
      space_drain(binding->space);
    }
    const struct actor outer = actor_enter(binding->kernel.module, binding->origin.op, "destroy");
    fork_guard_enter();
    instance_enter(instance);
    binding->kernel.destroy(&frame.call);
    instance_leave(instance);
    fork_guard_leave();
    (void)actor_swap(outer);
  }
  instance_release(instance);
  module_drop(binding->kernel.module, HOLD_PREPARED);
}

static void destroy_queued(struct deferred_ref *ref) {
  struct binding *binding = CONTAINER_OF(ref, struct binding, ref);
  tn_runtime *runtime = binding->runtime;
  lock(&runtime->bindings->lock);
  const bool has_state = !ring_empty(&binding->kernel.link);
  ring_remove(&binding->kernel.link);
  unlock(&runtime->bindings->lock);
  if (has_state) {
    destroy_state(binding);
  }
  if (binding->pieces.graph) {
    runtime->decomposer->release(&binding->pieces);
  }
  account_add(&runtime->ledger->bindings, -(binding->charged != 0), -binding->charged);
  arena_free(&binding->arena);
  runtime_drop(runtime);
}

bool is_binding(const struct deferred_ref *ref) {
  return ref->destroy == destroy_queued;
}

void bindings_drop_retired(tn_runtime *runtime) {
  struct link retired;
  ring_init(&retired);
  lock(&runtime->bindings->lock);
  RING_EACH(struct binding_kernel, kernel, &runtime->bindings->all) {
    struct binding *binding = CONTAINER_OF(kernel, struct binding, kernel);
    const bool is_retired =
        atomic_load(&kernel->module->retired) || atomic_load(&kernel->instance->retired);
    if (is_retired && retain_if_alive(&binding->ref.refs)) {
      ring_remove(&kernel->link);
      ring_append(&retired, &kernel->link);
    }
  }
  unlock(&runtime->bindings->lock);
  RING_EACH(struct binding_kernel, kernel, &retired) {
    struct binding *binding = CONTAINER_OF(kernel, struct binding, kernel);
    ring_remove(&kernel->link);
    destroy_state(binding);
    binding_release(binding);
  }
}

tn_status binding_new(tn_context *context, const struct setting *setting,
                      struct binding **out_binding) {
  assert(context_is_ours(context));
  struct arena arena = arena_make(&context->runtime->platform);
  arena.total = 2 * sizeof(struct binding); // so that most need one allocation
  struct binding *binding = ARENA_NEW(&arena, struct binding, 1);
  if (!binding) {
    return out_of_memory();
  }
  binding->arena = arena;
  binding->runtime = runtime_hold(context->runtime);
  binding->setting = *setting;
  binding->choice.implementation = binding->choice.rejections = "";
  atomic_init(&binding->version, context->snapshot->version);
  deferred_init(&binding->ref, destroy_queued);
  ring_init(&binding->kernel.link);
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

static void take_state(struct binding *binding, const tn_kernel_def *kernel,
                       const tn_call *prepared) {
  tn_runtime *runtime = binding->runtime;
  binding->kernel.frame.call.state = prepared->state;
  binding->kernel.frame.call.scratch_size = prepared->scratch_size;
  binding->choice.implementation = arena_string(&binding->arena, prepared->implementation);
  binding->choice.kernel = arena_string(&binding->arena, kernel->name);
  binding->choice.plugin = binding->kernel.module->name;
  binding->kernel.flags = kernel->flags;
  binding->kernel.run = has_nothing_to_do(&binding->signature) ? do_nothing : kernel->run;
  binding->kernel.destroy = kernel->destroy;
  if (!(kernel->traits & TN_KERNEL_TRAIT_UPDATES)) {
    for (uint32_t i = 0; i < binding->signature.output_count; i++) {
      binding->signature.outputs[i].updates = 0;
    }
  }
  fast_path_init(binding);
  binding->charged = (int64_t)binding->arena.total;
  account_add(&runtime->ledger->bindings, 1, binding->charged);
  module_hold(binding->kernel.module, HOLD_PREPARED);
  deferred_retain(&binding->kernel.instance->ref);
  binding->fast.serial = atomic_fetch_add(&runtime->prepares, 1) + 1;
  lock(&runtime->bindings->lock);
  ring_append(&runtime->bindings->all, &binding->kernel.link);
  unlock(&runtime->bindings->lock);
}

static tn_status prepare(const struct binding *binding, const tn_kernel_def *kernel,
                         struct frame *frame) {
  const struct actor outer = actor_enter(binding->kernel.module, binding->origin.op, "prepare");
  fork_guard_enter();
  instance_enter(binding->kernel.instance);
  error_deliver(); // why the kernel before it declined
  const tn_status status = kernel->prepare ? plugin_status(kernel->prepare(&frame->call)) : TN_OK;
  instance_leave(binding->kernel.instance);
  fork_guard_leave();
  (void)actor_swap(outer);
  return status;
}

static tn_status prepare_observed(const struct binding *binding, const tn_kernel_def *kernel,
                                  struct frame *frame) {
  struct observed observed;
  observed_init(&observed, frame->context, TN_OBSERVE_PREPARE);
  observed.observation.op = binding->origin.op;
  observed.observation.backend = binding->origin.backend;
  observed.observation.plugin = binding->kernel.module->name;
  observed.observation.kernel = or_empty(kernel->name);
  observed.observation.node_count = frame->call.region ? frame->call.region->node_count : 1;
  TN_TRY(observed_begin(&observed));
  return observed_end(&observed, prepare(binding, kernel, frame), NULL);
}

tn_status binding_prepare(struct binding *binding, tn_context *context, struct module *module,
                          struct instance *instance, const tn_kernel_def *kernel,
                          const struct request *request, const tn_region *region) {
  struct signature *signature = &binding->signature;
  TN_TRY(signature_set_kernel_views(signature, context, request->inputs,
                                    kernel->flags & TN_KERNEL_STRIDED));
  binding->kernel.module = module;
  binding->kernel.instance = instance;
  binding->space = instance->space;
  for (uint32_t i = 0; i < signature->output_count; i++) {
    signature->outputs[i].may_be_ordered &= !binding->space;
  }
  binding->origin =
      (struct origin){signature->op->text, instance->backend->name->text, module->name};
  binding->kernel.frame = (struct frame){.signature = signature, .phase = PHASE_RUN};
  binding->kernel.frame.call = call_of(signature, module, instance, binding->setting.threads);
  binding->kernel.frame.call.data = kernel->data;

  struct frame frame = binding->kernel.frame;
  frame.phase = PHASE_PREPARE;
  frame.context = context;
  frame.call.frame = &frame;
  frame.call.region = region;
  const tn_status status = context->observed ? prepare_observed(binding, kernel, &frame)
                                             : prepare(binding, kernel, &frame);
  if (status != TN_OK) {
    TN_TRY(order_forget(signature));
    return status;
  }
  take_state(binding, kernel, &frame.call);
  if (frame.call.scratch_size > (uint64_t)MAX_TENSOR_BYTES) {
    return fail(TN_OUT_OF_MEMORY, "the kernel asks for more scratch memory than can exist");
  }
  return arena_status(&binding->arena);
}

tn_status binding_create_region(tn_context *context, const struct request *request,
                                const struct result *outputs, struct instance *instance,
                                const tn_region *region, struct binding **out_binding) {
  const tn_claim_def *claim = instance->backend->def.claim;
  const tn_kernel_def kernel = {.flags = claim->flags,
                                .name = "region",
                                .prepare = claim->prepare,
                                .run = claim->run,
                                .destroy = claim->destroy,
                                .traits = claim->traits};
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

tn_status kernel_status(tn_context *context, tn_status returned) {
  const struct stop *stop = &context->workspace.stop;
  return load_relaxed(&stop->status) != TN_OK ? stop_failure(stop) : plugin_status(returned);
}

tn_status binding_failure(const struct binding *binding, tn_status status) {
  struct text call;
  describe_signature(&call, &binding->signature);
  return fail_within(status == TN_DECLINED ? TN_FAILED : status, "%s on '%s' (%s/%s)", call.data,
                     binding->origin.backend, binding->choice.plugin, binding->choice.kernel);
}
