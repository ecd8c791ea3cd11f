// Runs the steps whose shapes only the run tells, as single calls.
//
// Their types are not known in advance either. So what widen.c does for the others is done here as
// they run: a value that is float32 in place of float16 is marked, and narrowed for whoever needs
// that.
#include "call/cache.h"
#include "graph/run.h"

static tn_status convert(const struct plan_run *run, tn_tensor *source, tn_tensor **out_tensor) {
  return convert_whole(run->context, &run->plan->setting, source, out_tensor);
}

tn_status narrow_value(struct plan_run *run, tn_value_id value) {
  if (!run->is_wide || !run->is_wide[value]) {
    return TN_OK;
  }
  tn_tensor *narrow = NULL;
  TN_TRY(convert(run, run->values[value], &narrow));
  tensor_release(run->values[value]);
  run->values[value] = narrow;
  run->is_wide[value] = false;
  return TN_OK;
}

static tn_status call(struct plan_run *run, const struct step *step, tn_tensor *const *inputs,
                      tn_tensor **outputs) {
  if (step->late->control) {
    return run_control(run, step, inputs, outputs);
  }
  struct invocation invocation = {.op = step->late->op,
                                  .setting = run->plan->setting,
                                  .inputs = inputs,
                                  .outputs = outputs,
                                  .input_count = step->input_count,
                                  .output_count = step->output_count,
                                  .attrs = step->late->attrs};
  if (step->late->stays_on_host) {
    invocation.setting.folding = true;
    const tn_status status = cache_call(run->context, &invocation);
    if (status != TN_UNSUPPORTED) { // or else the op may be one that only the device has
      return status;
    }
    invocation.setting = run->plan->setting;
  }
  return cache_call(run->context, &invocation);
}

static bool reads_wide(const struct plan_run *run, const struct step *step, uint32_t slot) {
  return step->inputs[slot] >= 0 &&
         (run->is_wide[step->inputs[slot]] || (step->late->is_wide && step->late->is_wide[slot]));
}

static bool reads_half(const struct plan_run *run, uint32_t slot) {
  return run->ports[slot] && run->ports[slot]->layout.view.dtype == TN_FLOAT16;
}

// A call that has to do with float16.
struct half_call {
  struct plan_run *run;
  const struct step *step;
  struct schema *schema; // null unless it takes float32 in place of float16
  struct arena arena;
  tn_tensor **inputs; // as its kernel gets them; it holds those that differ from the run's
};

static tn_status convert_inputs(struct half_call *half) {
  struct plan_run *run = half->run;
  for (uint32_t i = 0; i < half->step->input_count; i++) {
    const tn_op_def *op = half->schema ? &half->schema->def : NULL;
    const bool widens = op && !(port_at(op->inputs, op->input_count, i)->flags & TN_PORT_VALUE);
    if (widens ? reads_half(run, i) : reads_wide(run, half->step, i)) {
      TN_TRY(convert(run, run->ports[i], &half->inputs[i]));
    }
  }
  return TN_OK;
}

// Checks the call as the graph has it, which tells which of its outputs are float16 there.
static tn_status infer_as_written(struct half_call *half, struct signature *out_signature) {
  struct plan_run *run = half->run;
  const struct step *step = half->step;
  struct argument *arguments = ARENA_NEW(&half->arena, struct argument, step->input_count);
  TN_TRY(arena_status(&half->arena));
  for (uint32_t i = 0; i < step->input_count; i++) {
    tn_tensor *input = reads_half(run, i) ? run->ports[i] : half->inputs[i];
    arguments[i] = (struct argument){input ? &input->layout : NULL, input, false};
    if (input && input == run->ports[i] && reads_wide(run, step, i)) {
      const tn_view *view = &input->layout.view;
      struct layout *layout = ARENA_NEW(&half->arena, struct layout, 1);
      int64_t *dims = ARENA_NEW(&half->arena, int64_t, 2 * (size_t)view->rank);
      TN_TRY(arena_status(&half->arena));
      TN_TRY(layout_init(layout, dims, TN_FLOAT16, view->rank, view->shape, view->strides));
      arguments[i] = (struct argument){.layout = layout};
    }
  }
  const struct request request = {.op = step->late->op,
                                  .setting = run->plan->setting,
                                  .inputs = arguments,
                                  .input_count = step->input_count,
                                  .output_count = step->output_count,
                                  .attrs = step->late->attrs};
  return signature_build(out_signature, &half->arena, run->context, half->schema, &request);
}

static tn_status call_converted(struct half_call *half, tn_tensor **outputs) {
  struct signature written;
  TN_TRY(convert_inputs(half));
  if (!half->schema) {
    return call(half->run, half->step, half->inputs, outputs);
  }
  TN_TRY(infer_as_written(half, &written));
  TN_TRY(call(half->run, half->step, half->inputs, outputs));
  for (uint32_t i = 0; i < half->step->output_count; i++) {
    half->run->is_wide[half->step->outputs[i]] =
        written.output_views[i]->dtype != outputs[i]->layout.view.dtype;
  }
  return TN_OK;
}

static tn_status call_with_half(struct plan_run *run, const struct step *step, bool widens,
                                tn_tensor **outputs) {
  struct half_call half = {
      .run = run,
      .step = step,
      .schema = widens ? snapshot_op(run->context->snapshot, step->late->op)->schema : NULL,
      .arena = arena_make(&run->context->runtime->platform)};
  half.inputs = arena_copy(&half.arena, run->ports, step->input_count, sizeof *run->ports);
  if (!half.inputs) {
    return out_of_memory();
  }
  const tn_status status = call_converted(&half, outputs);
  for (uint32_t i = 0; i < step->input_count; i++) {
    tensor_release(half.inputs[i] != run->ports[i] ? half.inputs[i] : NULL);
  }
  arena_free(&half.arena);
  return status;
}

tn_status run_late_step(struct plan_run *run, const struct step *step, tn_tensor **outputs) {
  bool has_wide = false;
  bool has_half = false;
  const uint32_t count = run->is_wide ? step->input_count : 0;
  for (uint32_t i = 0; i < count; i++) {
    has_wide = has_wide || reads_wide(run, step, i);
    has_half = has_half || reads_half(run, i);
  }
  const enum widening widening = step->late->widening;
  const bool widens =
      widening != WIDENS_NEVER && (has_wide || (has_half && widening == WIDENS_ALWAYS));
  return widens || has_wide ? call_with_half(run, step, widens, outputs)
                            : call(run, step, run->ports, outputs);
}
