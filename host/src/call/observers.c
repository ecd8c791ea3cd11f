// Tells observers of calls, runs and steps.
#include "call/observers.h"

#include "base/ledger.h"

struct listener {
  struct observer *observer;
  void *state;
};

// What an observer does is not observed, on any context.
static _Thread_local bool is_in_observer;

void observers_init(tn_runtime *runtime) {
  lock_init(&runtime->observers->lock);
  ring_init(&runtime->observers->all);
}

void observers_add(struct observer *observer) {
  tn_runtime *runtime = observer->module->runtime;
  lock(&runtime->observers->lock);
  ring_append(&runtime->observers->all, &observer->link);
  atomic_fetch_add(&runtime->observer_count, 1);
  unlock(&runtime->observers->lock);
}

void observers_remove(struct observer *observer) {
  tn_runtime *runtime = observer->module->runtime;
  lock(&runtime->observers->lock);
  ring_remove(&observer->link);
  atomic_fetch_sub(&runtime->observer_count, 1);
  unlock(&runtime->observers->lock);
}

void observed_init(struct observed *observed, tn_context *context, uint32_t kind) {
  static const struct site nowhere = {.node = -1};
  const struct site *site = context->site ? context->site : &nowhere;
  *observed = (struct observed){.observation = {.size = sizeof(tn_observation),
                                                .kind = kind,
                                                .context = context,
                                                .op = "",
                                                .backend = "",
                                                .plugin = "",
                                                .kernel = "",
                                                .implementation = "",
                                                .flags = site->is_folding ? TN_STEP_FOLDED : 0,
                                                .graph = site->graph,
                                                .node = site->node,
                                                .name = or_empty(site->name),
                                                .part_of = or_empty(site->part_of),
                                                .depth = context->nesting,
                                                .frame = observed}};
}

// One that is added between the counting and the walk hears of the next.
static tn_status hold_listeners(struct observed *observed) {
  tn_context *context = observed->observation.context;
  struct observers *observers = context->runtime->observers;
  const size_t most = is_in_observer ? 0 : atomic_load(&context->runtime->observer_count);
  if (most == 0) {
    return TN_OK;
  }
  observed->memory = pool_memory(context->workspace.pool, most * sizeof(struct listener));
  if (!observed->memory) {
    return TN_OUT_OF_MEMORY;
  }
  observed->listeners = (struct listener *)observed->memory->host;
  lock(&observers->lock);
  RING_EACH(struct observer, observer, &observers->all) {
    if (observed->listener_count < most && (observer->def.kinds & observed->observation.kind) &&
        !atomic_load(&observer->module->removed)) {
      module_hold(observer->module, HOLD_HOOK);
      observed->listeners[observed->listener_count++] = (struct listener){observer, NULL};
    }
  }
  unlock(&observers->lock);
  return TN_OK;
}

// Each gets a copy of its own, and the message that there was before the one ahead of it.
static void tell(const struct observed *observed, struct listener *listener, bool is_end) {
  const tn_observer *def = &listener->observer->def;
  tn_observation observation = observed->observation;
  observation.data = def->data;
  observation.state = listener->state;
  struct saved_error error;
  error_save(&error);
  const struct actor outer = actor_enter(listener->observer->module, NULL, "its observer");
  is_in_observer = true;
  if (is_end && def->end) {
    def->end(&observation);
  } else if (!is_end && def->begin) {
    def->begin(&observation);
  }
  is_in_observer = false;
  (void)actor_swap(outer);
  error_restore(&error);
  listener->state = observation.state;
}

tn_status observed_begin(struct observed *observed) {
  struct workspace *workspace = &observed->observation.context->workspace;
  TN_TRY(hold_listeners(observed));
  for (size_t i = 0; i < observed->listener_count; i++) {
    tell(observed, &observed->listeners[i], false);
  }
  observed->outer = workspace->observation;
  workspace->observation = &observed->observation;
  return TN_OK;
}

tn_status observed_end(struct observed *observed, tn_status status, tn_tensor *const *outputs) {
  observed->observation.context->workspace.observation = observed->outer;
  observed->observation.status = status;
  observed->observation.outputs = status == TN_OK ? outputs : NULL;
  for (size_t i = observed->listener_count; i-- > 0;) {
    tell(observed, &observed->listeners[i], true);
    module_drop(observed->listeners[i].observer->module, HOLD_HOOK);
  }
  storage_release(observed->memory);
  return status;
}

static void describe_binding(struct observed *observed, const struct binding *binding,
                             tn_tensor *const *inputs) {
  const struct signature *signature = &binding->signature;
  tn_observation *observation = &observed->observation;
  observed->binding = binding;
  observed->setting = &binding->setting;
  observation->op = signature->op->text;
  observation->backend = or_empty(binding->origin.backend);
  observation->plugin = or_empty(binding->choice.plugin);
  observation->kernel = or_empty(binding->choice.kernel);
  observation->implementation = or_empty(binding->choice.implementation);
  observation->flags |= (binding->choice.is_fallback ? TN_STEP_FALLBACK : 0U) |
                        (signature->op_flags & TN_OP_IMPURE ? TN_STEP_IMPURE : 0U);
  observation->inputs = inputs;
  observation->attrs = signature->given_attrs.items;
  observation->input_count = signature->given_count;
  observation->output_count = signature->output_count;
  observation->attr_count = signature->given_attrs.count;
}

static bool may_be_reused(const struct signature *signature, const tn_tensor *input,
                          tn_tensor *const *inputs, tn_tensor *const *outputs) {
  for (uint32_t i = 0; i < signature->output_count; i++) {
    if (outputs[i] && tensors_overlap(outputs[i], input)) {
      return true;
    }
  }
  const uint32_t writable = signature->has_effects ? signature->given_count : 0;
  for (uint32_t i = 0; i < writable; i++) {
    if (inputs[i] && (signature->inputs[i].port & TN_PORT_WRITE) &&
        tensors_overlap(inputs[i], input)) {
      return true;
    }
  }
  return false;
}

static void flag_inputs(const struct binding *binding, tn_tensor *const *inputs,
                        tn_tensor *const *outputs, uint32_t *flags) {
  const struct signature *signature = &binding->signature;
  // Two places in a device's arena are storages of their own, so only the kernel's flag can tell.
  const bool shares_unseen = binding->space && (binding->kernel.flags & TN_KERNEL_IN_PLACE);
  for (uint32_t i = 0; i < signature->given_count; i++) {
    const struct operand *operand = &signature->inputs[i];
    const bool is_reused = inputs[i] && !operand->constant &&
                           (shares_unseen || may_be_reused(signature, inputs[i], inputs, outputs));
    flags[i] = (operand->constant ? TN_STEP_INPUT_CONSTANT : 0U) |
               (operand->port & TN_PORT_WRITE ? TN_STEP_INPUT_WRITTEN : 0U) |
               (is_reused ? TN_STEP_INPUT_REUSED : 0U);
  }
}

static void find_values(const struct site *site, uint32_t count, tn_value_id *values) {
  for (uint32_t i = 0; i < count; i++) {
    values[i] = TN_NO_VALUE;
    if (site && site->outputs) {
      values[i] = site->graph_values ? site->graph_values[site->outputs[i]] : site->outputs[i];
    }
  }
}

// A view is no step, so no observer hears of it. But the copy that it may need is its node's work.
static tn_status run_view_unheard(tn_context *context, struct binding *binding,
                                  tn_tensor *const *inputs, tn_tensor **outputs,
                                  binding_runner *run) {
  const tn_observation *outer = context->workspace.observation;
  struct observed view;
  observed_init(&view, context, TN_OBSERVE_STEP);
  describe_binding(&view, binding, inputs);
  context->workspace.observation = &view.observation;
  const tn_status status = run(context, binding, inputs, outputs);
  context->workspace.observation = outer;
  return status;
}

static tn_status observe_step(tn_context *context, struct binding *binding,
                              tn_tensor *const *inputs, tn_tensor **outputs, binding_runner *run) {
  const struct signature *signature = &binding->signature;
  if (binding->pieces.plan) {
    return run(context, binding, inputs, outputs);
  }
  if (signature->op_flags & TN_OP_VIEW) {
    return run_view_unheard(context, binding, inputs, outputs, run);
  }
  struct storage *memory =
      pool_memory(context->workspace.pool,
                  ((size_t)signature->given_count + signature->output_count) * sizeof(uint32_t));
  if (!memory) {
    return TN_OUT_OF_MEMORY;
  }
  uint32_t *flags = (uint32_t *)memory->host;
  tn_value_id *values = (tn_value_id *)(flags + signature->given_count);
  struct observed step;
  observed_init(&step, context, TN_OBSERVE_STEP);
  describe_binding(&step, binding, inputs);
  const struct site *site = context->site;
  step.site = site && site->op == signature->op && site->nesting == context->nesting ? site : NULL;
  const tn_observation *outer = context->workspace.observation;
  if (site && outer && outer->kind == TN_OBSERVE_CALL) { // a single call's pieces have no node
    step.observation.part_of = outer->op;
  }
  flag_inputs(binding, inputs, outputs, flags);
  find_values(step.site, signature->output_count, values);
  step.observation.input_flags = flags;
  step.observation.values = values;
  step.observation.node_count = step.site ? site->node_count : 1;
  tn_status status = observed_begin(&step);
  if (status == TN_OK) {
    status = observed_end(&step, run(context, binding, inputs, outputs), outputs);
  }
  storage_release(memory);
  return status;
}

tn_status observe_binding(tn_context *context, struct binding *binding, tn_tensor *const *inputs,
                          tn_tensor **outputs, binding_runner *run) {
  if (context->nesting != 0 || context->site || context->workspace.observation) {
    return observe_step(context, binding, inputs, outputs, run);
  }
  struct observed call;
  observed_init(&call, context, TN_OBSERVE_CALL);
  describe_binding(&call, binding, inputs);
  TN_TRY(observed_begin(&call));
  return observed_end(&call, observe_step(context, binding, inputs, outputs, run), outputs);
}
