// Prepared calls: a binding that the application holds, and that is swapped when it goes stale.
#include "call/cache.h"
#include "call/fast.h"

struct tn_prepared {
  _Atomic(struct binding *) binding;
  tn_runtime *runtime;
  uint32_t input_count, output_count;
};

static tn_status prepare(tn_context *context, const struct invocation *invocation,
                         tn_prepared *prepared) {
  struct request request;
  struct storage *memory = NULL;
  struct binding *binding = NULL;
  tn_status status = request_from(context, invocation, &request, &memory);
  request.output_count = prepared->output_count;
  if (status == TN_OK) {
    status = binding_create(context, &request, NULL, &binding);
  }
  storage_release(memory);
  atomic_init(&prepared->binding, binding);
  return status;
}

tn_status tn_prepared_create(tn_context *context, const tn_op *op, tn_tensor *const *inputs,
                             uint32_t input_count, const tn_attr *attrs, uint32_t attr_count,
                             uint32_t output_count, tn_prepared **out_prepared) {
  REQUIRE(context && op && out_prepared);
  const struct invocation invocation = {.op = (const struct atom *)op,
                                        .setting = context->setting,
                                        .inputs = inputs,
                                        .input_count = input_count,
                                        .attrs = {attrs, attr_count}};
  tn_prepared *prepared = NEW(context->runtime, tn_prepared);
  if (!prepared) {
    return out_of_memory();
  }
  prepared->runtime = context->runtime; // its binding holds that
  prepared->input_count = input_count;
  prepared->output_count = output_count;
  tn_status status = context_begin(context);
  if (status == TN_OK) {
    status = context_end(context, prepare(context, &invocation, prepared));
  }
  if (status != TN_OK) {
    DELETE(context->runtime, prepared);
    return status;
  }
  *out_prepared = prepared;
  return TN_OK;
}

void tn_prepared_release(tn_prepared *prepared) {
  if (prepared) {
    tn_runtime *runtime = runtime_hold(prepared->runtime);
    binding_release(atomic_load(&prepared->binding));
    DELETE(runtime, prepared);
    reclaim_collect(runtime);
    runtime_drop(runtime);
  }
}

struct prepared_run {
  tn_prepared *prepared;
  tn_tensor *const *inputs;
  tn_tensor **outputs;
};

static tn_status mismatch(const struct binding *binding, const struct request *request) {
  struct text made;
  struct text given;
  describe_signature(&made, &binding->signature);
  describe_request(&given, request);
  return invalid("the call was prepared as %s, and cannot run as %s", made.data, given.data);
}

static tn_status run_request(tn_context *context, const struct prepared_run *run,
                             struct binding *binding, const struct request *request) {
  enum fit fit = FIT_NOT;
  TN_TRY(binding_fit(context, binding, request->inputs, &fit));
  if (fit == FIT_NOT) {
    return mismatch(binding, request);
  }
  if (fit == FIT_EXACTLY && binding_is_current(context, binding)) {
    return binding_run(context, binding, run->inputs, run->outputs);
  }
  struct binding *next = NULL;
  struct binding *reusable = fit == FIT_EXACTLY ? binding : NULL;
  TN_TRY(binding_create(context, request, reusable, &next));
  struct binding *expected = binding;
  // Each swap leaves a binding that must wait for the calls in flight, however long one takes.
  const bool swaps = next != binding && (!reclaim_is_backed_up(context->runtime) ||
                                         !binding_is_current(context, binding));
  if (swaps && atomic_compare_exchange_strong(&run->prepared->binding, &expected, next)) {
    reclaim_later(context->runtime, &binding->ref); // other threads may be running it
    return binding_run(context, next, run->inputs, run->outputs);
  }
  const tn_status status = binding_run(context, next, run->inputs, run->outputs);
  binding_release(next);
  return status;
}

static tn_status run_checked(tn_context *context, const void *data) {
  const struct prepared_run *run = data;
  struct binding *binding = load_acquire(&run->prepared->binding);
  const struct invocation invocation = {.op = binding->signature.op,
                                        .setting = binding->setting,
                                        .inputs = run->inputs,
                                        .outputs = run->outputs,
                                        .input_count = run->prepared->input_count,
                                        .output_count = run->prepared->output_count,
                                        .attrs = binding->signature.given_attrs};
  struct request request;
  struct storage *memory = NULL;
  tn_status status = request_from(context, &invocation, &request, &memory);
  if (status == TN_OK) {
    status = run_request(context, run, binding, &request);
  }
  storage_release(memory);
  return status;
}

static NOINLINE tn_status run_generally(tn_context *context, tn_prepared *prepared,
                                        tn_tensor *const *inputs, tn_tensor **outputs) {
  if (!context || !prepared || prepared->runtime != context->runtime) {
    return invalid("a prepared call needs a context of its own runtime");
  }
  const struct prepared_run run = {prepared, inputs, outputs};
  return call_in_scope(context, outputs, prepared->output_count, run_checked, &run);
}

ALWAYS_INLINE tn_status run_fast(tn_context *context, tn_prepared *prepared,
                                 tn_tensor *const *inputs, uint32_t input_count,
                                 tn_tensor **outputs, uint32_t output_count) {
  context_enter(context);
  const struct binding *binding = load_acquire(&prepared->binding);
  tn_status status = FAST_MISS;
  if (LIKELY(load_acquire(&binding->version) >= context->fast_version && binding->fast.enabled)) {
    status = fast_run(context, binding, inputs, input_count, outputs, output_count, true);
  }
  context_leave(context);
  return LIKELY(status != FAST_MISS) ? status : run_generally(context, prepared, inputs, outputs);
}

static NOINLINE tn_status run_any_count(tn_context *context, tn_prepared *prepared,
                                        tn_tensor *const *inputs, tn_tensor **outputs) {
  return run_fast(context, prepared, inputs, prepared->input_count, outputs,
                  prepared->output_count);
}

tn_status tn_prepared_run(tn_context *context, tn_prepared *prepared, tn_tensor *const *inputs,
                          tn_tensor **outputs) {
  if (UNLIKELY(!context || !prepared || !inputs || !outputs ||
               prepared->runtime != context->runtime || !context_may_go_fast(context))) {
    return run_generally(context, prepared, inputs, outputs);
  }
  return LIKELY(prepared->input_count == 2 && prepared->output_count == 1)
             ? run_fast(context, prepared, inputs, 2, outputs, 1)
             : run_any_count(context, prepared, inputs, outputs);
}
