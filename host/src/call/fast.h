// The warm call in host memory: a few comparisons, and a jump. It takes no lock, allocates only
// from the context's pool, and writes nothing that another thread reads in a call.
#ifndef CALL_FAST_H
#define CALL_FAST_H

#include "call/binding.h"

// Not a status: the general path must take the call, and nothing has happened yet.
#define FAST_MISS ((tn_status)-1)

// The warm call is bound by its taken branches, so the hints below lay its commonest case out as
// one straight line.
#define UNROLL_TWO _Pragma("GCC unroll 2")

// Decides whether a binding that has just been prepared can take the fast path.
void fast_path_init(struct binding *binding);
// Compares in full what `struct expected_input` compares by hash.
bool fast_verify(const struct binding *binding, tn_tensor *const *inputs, tn_tensor *const *outputs,
                 const tn_runtime *runtime);
// Releases the outputs whose bits are set in `made`.
tn_status fast_undo(tn_context *context, tn_tensor **outputs, uint32_t made, tn_status status);

ALWAYS_INLINE bool may_share(const struct binding *binding, const tn_tensor *output,
                             const tn_tensor *input) {
  return (binding->kernel.flags & TN_KERNEL_IN_PLACE) && output->begin == input->begin &&
         same_layout(&output->layout, &input->layout);
}

// Not 0 if it differs. One branch serves for both comparisons.
ALWAYS_INLINE uint64_t input_differs(const struct expected_input *expected,
                                     const tn_tensor *input) {
  if (UNLIKELY(!input)) {
    return expected->layout_key;
  }
  return (input->layout.key ^ expected->layout_key) |
         ((tag_of(input) & ~(uint64_t)TAG_HARMLESS_TO_READ) ^ expected->tag);
}

ALWAYS_INLINE bool fast_output_fits(const tn_context *context, const struct binding *binding,
                                    uint32_t index, tn_tensor *const *inputs, uint32_t input_count,
                                    tn_tensor *const *outputs) {
  const tn_tensor *output = outputs[index];
  if (UNLIKELY((output->layout.key ^ binding->signature.outputs[index].layout.key) |
               ((tag_of(output) & ~(uint64_t)TAG_IMPORTED) ^ plain_tag(context->runtime)))) {
    return false;
  }
  UNROLL_TWO for (uint32_t i = 0; i < input_count; i++) {
    const tn_tensor *input = inputs[i];
    if (LIKELY(input) && UNLIKELY((output->begin < input->end) & (input->begin < output->end)) &&
        !may_share(binding, output, input)) {
      return false;
    }
  }
  for (uint32_t i = 0; i < index; i++) {
    if (outputs[i] && output->begin < outputs[i]->end && outputs[i]->begin < output->end) {
      return false;
    }
  }
  return true;
}

// The binding is current, its fast path is enabled, and the counts are its own. Callers pass
// constants for the commonest counts, which unrolls the loops. With `scoped`, new outputs go to the
// open scope.
ALWAYS_INLINE tn_status fast_run(tn_context *context, const struct binding *binding,
                                 tn_tensor *const *inputs, uint32_t input_count,
                                 tn_tensor **outputs, uint32_t output_count, bool scoped) {
  const tn_view *input_views[FAST_INPUTS];
  const tn_view *output_views[FAST_OUTPUTS];
  assert(binding->fast.enabled && context->nesting == 0 && !context_is_idle(context));
  assert(!atomic_load(&binding->kernel.module->retired));
  UNROLL_TWO for (uint32_t i = 0; i < input_count; i++) {
    const tn_tensor *input = inputs[i];
    if (UNLIKELY(input_differs(&binding->fast.inputs[i], input))) {
      return FAST_MISS;
    }
    input_views[i] = input ? &input->layout.view : NULL;
  }
  for (uint32_t i = input_count; UNLIKELY(i < binding->signature.input_count); i++) {
    input_views[i] = NULL;
  }
  for (uint32_t i = 0; i < output_count; i++) {
    if (LIKELY(outputs[i]) &&
        UNLIKELY(!fast_output_fits(context, binding, i, inputs, input_count, outputs))) {
      return FAST_MISS;
    }
  }
  if (UNLIKELY(!binding->fast.is_exact) &&
      !fast_verify(binding, inputs, outputs, context->runtime)) {
    return FAST_MISS;
  }
  tn_call *call = &context->fast_frame.call;
  if (UNLIKELY(context->fast_serial != binding->fast.serial)) {
    context->fast_serial = binding->fast.serial;
    context->fast_frame = binding->kernel.frame;
    context->fast_frame.context = context;
    context->reader.actor =
        (struct actor){context->runtime, binding->origin.plugin, binding->origin.op, "run", 0};
    call->frame = &context->fast_frame;
  }
  if (UNLIKELY(call->scratch_size != 0)) {
    const struct storage *scratch = context->scratch[0];
    if (UNLIKELY(!scratch || scratch->bytes < call->scratch_size)) {
      return FAST_MISS;
    }
    call->scratch = scratch->host;
  }
  uint32_t made = 0;
  for (uint32_t i = 0; i < output_count; i++) {
    if (UNLIKELY(!outputs[i])) {
      outputs[i] = tensor_new(context->workspace.pool, &binding->signature.outputs[i].layout,
                              binding->origin);
      if (UNLIKELY(!outputs[i])) {
        return fast_undo(context, outputs, made, binding_failure(binding, TN_OUT_OF_MEMORY));
      }
      made |= 1U << i;
    }
    output_views[i] = &outputs[i]->layout.view;
  }
  call->inputs = input_views;
  call->outputs = output_views;
  const tn_status status = binding->kernel.run(call);
  if (UNLIKELY((status | load_relaxed(&context->workspace.stop.status)) != TN_OK)) {
    return fast_undo(context, outputs, made,
                     binding_failure(binding, kernel_status(context, status)));
  }
  if (UNLIKELY(binding->choice.is_fallback)) {
    add_owned(&context->reader.fallbacks, 1);
  }
  for (uint32_t i = 0; i < output_count; i++) {
    if (scoped && UNLIKELY(made >> i & 1)) {
      scope_adopt(&context->workspace, outputs[i]);
    }
  }
  return TN_OK;
}

#endif
