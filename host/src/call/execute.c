// The general path of a call: it brings each tensor to the kernel's memory space, in the form that
// the kernel needs, and takes the results back.
#include "call/execute.h"

#include "base/ledger.h"
#include "call/fast.h"
#include "call/native.h"
#include "call/observers.h"

// A kernel that writes one input while it reads the same memory as another would read its own
// results.
static bool is_overwritten(const struct signature *signature, tn_tensor *const *inputs,
                           const tn_tensor *tensor) {
  if (!signature->has_effects) {
    return false;
  }
  for (uint32_t i = 0; i < signature->given_count; i++) {
    const struct operand *other = &signature->inputs[i];
    if (other->present && (other->port & TN_PORT_WRITE) && tensors_overlap(inputs[i], tensor)) {
      return true;
    }
  }
  return false;
}

static tn_status take_input(struct execution *execution, tn_tensor *const *inputs, uint32_t index) {
  tn_tensor *tensor = inputs[index];
  struct workspace *workspace = &execution->context->workspace;
  const struct operand *operand = &execution->binding->signature.inputs[index];
  struct slot *slot = &execution->inputs[index];
  const bool writes = operand->port & TN_PORT_WRITE;
  execution->views[index] = &slot->lease.view;
  if (operand->skipped || (operand->port & (TN_PORT_VALUE | TN_PORT_SHAPE_ONLY))) {
    slot->lease.view = operand->kernel_layout.view;
    slot->lease.view.tensor = NULL;
    slot->lease.view.data = operand->port & TN_PORT_VALUE ? operand->kernel_layout.view.data : NULL;
    return TN_OK;
  }
  if (writes) {
    TN_TRY(prefix_failure(require_assignable(tensor), "input %u", index));
    slot->given = tensor;
  }
  if (operand->densify && operand->constant) {
    tensor = operand->kernel_layout.view.tensor; // it lasts as long as the constant
  } else if (operand->densify) {
    TN_TRY(tensor_new_dense(workspace, execution->stream, tensor, &slot->own));
    tensor = slot->own;
  } else if (!writes && is_overwritten(&execution->binding->signature, inputs, tensor)) {
    TN_TRY(tensor_new_strided_copy(workspace, execution->stream, tensor, &slot->own));
    tensor = slot->own;
  }
  return lease_take(&slot->lease, workspace, execution->stream, tensor,
                    writes ? ACCESS_UPDATE : ACCESS_READ);
}

static bool updates_in_place(const struct binding *binding, uint32_t index, const tn_tensor *output,
                             uint32_t slot, const tn_tensor *input) {
  return binding->signature.outputs[index].updates == TN_UPDATES(slot) &&
         output->begin == input->begin && same_layout(&output->layout, &input->layout);
}

static bool can_be_written_directly(const struct execution *execution, uint32_t index) {
  const struct binding *binding = execution->binding;
  const tn_tensor *output = execution->outputs[index].given;
  const struct layout *wanted = &binding->signature.outputs[index].layout;
  const bool fits = is_dense(&wanted->view) ? is_dense(&output->layout.view)
                                            : same_layout(&output->layout, wanted);
  if (execution->ranges.memory && !ranges_overlap(&execution->ranges, output, index)) {
    return fits;
  }
  for (uint32_t i = 0; i < binding->signature.input_count; i++) {
    const tn_tensor *input = execution->inputs[i].lease.view.tensor;
    if (input && tensors_overlap(output, input) && !may_share(binding, output, input) &&
        !updates_in_place(binding, index, output, i, input)) {
      return false;
    }
  }
  for (uint32_t i = 0; i < index; i++) {
    if (execution->outputs[i].given && tensors_overlap(output, execution->outputs[i].given)) {
      return false;
    }
  }
  return fits;
}

// With many outputs, comparing each with every other tensor would take too long.
static tn_status index_tensors(struct execution *execution) {
  const struct signature *signature = &execution->binding->signature;
  struct ranges *ranges = &execution->ranges;
  if (signature->output_count <= FAST_OUTPUTS) {
    return TN_OK;
  }
  TN_TRY(ranges_init(ranges, execution->context->workspace.pool,
                     (size_t)signature->input_count + signature->output_count));
  for (uint32_t i = 0; i < signature->input_count; i++) {
    ranges_add(ranges, execution->inputs[i].lease.view.tensor, UINT32_MAX);
  }
  for (uint32_t i = 0; i < signature->output_count; i++) {
    ranges_add(ranges, execution->outputs[i].given, i);
  }
  ranges_sort(ranges);
  return TN_OK;
}

static tn_status take_output(struct execution *execution, uint32_t index,
                             const struct layout *layout) {
  const struct binding *binding = execution->binding;
  struct workspace *workspace = &execution->context->workspace;
  struct slot *slot = &execution->outputs[index];
  if (slot->given) {
    TN_TRY(check_supplied(execution->context, slot->given, &layout->view, index));
  }
  if (!slot->given || !can_be_written_directly(execution, index)) {
    TN_TRY(tensor_new_in(workspace->pool, binding->space, layout, binding->origin, &slot->own));
    slot->own->uninitialised = true;
  }
  tn_tensor *target = slot->own ? slot->own : slot->given;
  TN_TRY(lease_take(&slot->lease, workspace, execution->stream, target, ACCESS_OVERWRITE));
  execution->views[binding->signature.input_count + index] = &slot->lease.view;
  return TN_OK;
}

static tn_status allocate_output(struct execution *execution, uint32_t index,
                                 const int64_t *shape) {
  const struct signature *signature = &execution->binding->signature;
  if (index >= signature->output_count || execution->outputs[index].lease.view.tensor) {
    return invalid("output %u was not asked for, or has been allocated already", index);
  }
  const tn_view *inferred = &signature->outputs[index].layout.view;
  struct layout layout;
  int64_t dims[2 * TN_MAX_RANK];
  TN_TRY(layout_init(&layout, dims, inferred->dtype, inferred->rank, shape, NULL));
  TN_TRY(take_output(execution, index, &layout));
  lease_open(&execution->outputs[index].lease);
  return TN_OK;
}

tn_status host_allocate_output(const tn_call *call, uint32_t index, const int64_t *shape,
                               const tn_view **out_view) {
  REQUIRE(call && out_view);
  struct frame *frame = call->frame;
  if (!frame->execution || !(frame->signature->op_flags & TN_OP_DYNAMIC)) {
    return fail(TN_WRONG_STATE, "allocate_output is for the run function of a dynamic op");
  }
  frame_suspend(frame);
  const tn_status status = allocate_output(frame->execution, index, shape);
  frame_resume(frame);
  if (status == TN_OK) {
    *out_view = &frame->execution->outputs[index].lease.view;
  }
  return status;
}

// A nested call cannot share the scratch memory of the kernel that it is beneath.
static tn_status take_scratch(struct execution *execution, tn_call *call, struct buffer **buffer) {
  tn_context *context = execution->context;
  struct stream *stream = execution->stream;
  if (call->scratch_size == 0) {
    return TN_OK;
  }
  if (!stream) {
    struct storage **scratch = &context->scratch[context->nesting];
    if (context->nesting > context->deepest_scratch) {
      context->deepest_scratch = context->nesting;
    }
    TN_TRY(reserve_host(&context->workspace, scratch, call->scratch_size));
    call->scratch = (*scratch)->host;
    return TN_OK;
  }
  TN_TRY(reserve_device(stream, RESERVE_SCRATCH, call->scratch_size, buffer));
  call->scratch = (*buffer)->handle;
  return buffer_order(*buffer, stream, true);
}

static NOINLINE void record_kernel(const struct execution *execution, struct timer *timer) {
  const struct binding *binding = execution->binding;
  const struct workspace *workspace = &execution->context->workspace;
  timer_mark_end(timer);
  struct text detail;
  text_clear(&detail);
  if (is_recording(binding->runtime, RECORDS_TRACE)) {
    describe_signature(&detail, &binding->signature);
    text_add(&detail, " by %s/%s %s", binding->choice.plugin, binding->choice.kernel,
             binding->choice.implementation);
  }
  timer_record(timer, &(struct work){
                          .kind = TN_WORK_KERNEL,
                          .step = workspace->observation,
                          .place = binding->origin.backend,
                          .detail = detail.data,
                          .reason = binding->choice.is_fallback ? binding->choice.rejections : NULL,
                          .is_within_kernel = workspace->running_kernels != 0});
}

static tn_status launch(struct execution *execution, struct frame *frame,
                        struct fence **out_fence) {
  const struct binding *binding = execution->binding;
  const struct signature *signature = &binding->signature;
  struct stream *stream = execution->stream;
  if (stream) {
    TN_TRY(stream_begin(stream)); // the last thing that can fail with every tensor intact
    stream_end(stream);
    frame->call.stream = stream->handle;
  }
  for (uint32_t i = 0; i < signature->input_count + signature->output_count; i++) {
    lease_open(&execution->inputs[i].lease);
  }
  struct workspace *workspace = &execution->context->workspace;
  struct timer timer =
      workspace->observation ? timer_start(binding->runtime, stream) : (struct timer){0};
  workspace->running_kernels++;
  const struct actor outer = actor_enter(binding->kernel.module, binding->origin.op, "run");
  frame_resume(frame);
  tn_status status = kernel_status(execution->context, binding->kernel.run(&frame->call));
  status = host_access_status(execution, status);
  frame_suspend(frame);
  (void)actor_swap(outer);
  workspace->running_kernels--;
  if (timer.runtime) {
    record_kernel(execution, &timer);
  }
  add_owned(&execution->context->reader.fallbacks, binding->choice.is_fallback);
  if (stream) {
    TN_TRY(stream_begin(stream));
    *out_fence = fence_retain(stream->open);
    stream_end(stream);
  }
  return status;
}

static tn_status run_kernel(struct execution *execution, tn_tensor *const *inputs,
                            struct fence **out_fence) {
  const struct signature *signature = &execution->binding->signature;
  const bool dynamic = signature->op_flags & TN_OP_DYNAMIC;
  for (uint32_t i = 0; i < signature->given_count; i++) {
    if (signature->inputs[i].present) {
      TN_TRY(take_input(execution, inputs, i));
    }
  }
  TN_TRY(index_tensors(execution));
  for (uint32_t i = 0; i < signature->output_count; i++) {
    execution->views[signature->input_count + i] = signature->output_views[i];
    if (!dynamic) {
      TN_TRY(take_output(execution, i, &signature->outputs[i].layout));
    }
  }
  struct frame frame = execution->binding->kernel.frame;
  frame.context = execution->context;
  frame.execution = execution;
  frame.call.frame = &frame;
  frame.call.inputs = execution->views;
  frame.call.outputs = execution->views + signature->input_count;
  struct buffer *scratch = NULL;
  tn_status status = take_scratch(execution, &frame.call, &scratch);
  if (status == TN_OK) {
    status = launch(execution, &frame, out_fence);
  }
  if (scratch && *out_fence) {
    buffer_mark(scratch, *out_fence, true);
  }
  buffer_release(scratch);
  TN_TRY(status);
  for (uint32_t i = 0; i < signature->output_count; i++) {
    if (!execution->outputs[i].lease.view.tensor) {
      return fail(TN_BAD_PLUGIN, "the kernel did not allocate output %u", i);
    }
  }
  return TN_OK;
}

static tn_status finish(struct execution *execution, struct fence *fence, tn_tensor **outputs,
                        tn_status status) {
  const struct signature *signature = &execution->binding->signature;
  struct slot *const end = execution->outputs + signature->output_count;
  const bool failed = status != TN_OK;
  for (struct slot *slot = execution->inputs; slot < end; slot++) {
    slot->lease.failed = failed;
    const tn_status ended = lease_end(&slot->lease, fence);
    status = status != TN_OK ? status : ended;
  }
  for (struct slot *slot = execution->inputs; status == TN_OK && slot < end; slot++) {
    if (slot->own && slot->given) {
      status =
          copy_into_supplied(execution->context, execution->binding->space, slot->given, slot->own);
    }
  }
  for (struct slot *slot = execution->inputs; slot < end; slot++) {
    if (status == TN_OK && slot >= execution->outputs && slot->own && !slot->given) {
      slot->own->uninitialised = false;
      outputs[slot - execution->outputs] = slot->own;
    } else {
      tensor_release(slot->own);
    }
  }
  return status;
}

static tn_status execute(tn_context *context, struct binding *binding, tn_tensor *const *inputs,
                         tn_tensor **outputs) {
  const struct signature *signature = &binding->signature;
  const size_t count = (size_t)signature->input_count + signature->output_count;
  struct execution execution = {.context = context, .binding = binding};
  if (binding->space) {
    TN_TRY(workspace_stream(&context->workspace, binding->space, &execution.stream));
  }
  struct storage *memory =
      pool_memory(context->workspace.pool, count * (sizeof(struct slot) + sizeof(tn_view *)));
  if (!memory) {
    return TN_OUT_OF_MEMORY;
  }
  execution.inputs = memset(memory->host, 0, memory->bytes);
  execution.outputs = execution.inputs + signature->input_count;
  execution.views = (const tn_view **)(execution.inputs + count);
  for (uint32_t i = 0; i < signature->output_count; i++) {
    execution.outputs[i].given = outputs[i];
  }
  struct fence *fence = NULL;
  tn_status status = run_kernel(&execution, inputs, &fence);
  status = finish(&execution, fence, outputs, status);
  fence_release(fence);
  ranges_release(&execution.ranges);
  storage_release(memory);
  return status;
}

static tn_status run_generally(tn_context *context, struct binding *binding,
                               tn_tensor *const *inputs, tn_tensor **outputs) {
  if (binding->pieces.plan) {
    return binding->runtime->decomposer->run(context, binding, inputs, outputs);
  }
  const uint32_t outer_threads = context->workspace.copy_threads;
  context->workspace.copy_threads = binding->setting.threads;
  const tn_status status = binding->signature.op_flags & TN_OP_VIEW
                               ? run_view(context, binding, inputs[0], outputs)
                               : execute(context, binding, inputs, outputs);
  context->workspace.copy_threads = outer_threads;
  return status == TN_OK ? TN_OK : binding_failure(binding, status);
}

tn_status binding_run(tn_context *context, struct binding *binding, tn_tensor *const *inputs,
                      tn_tensor **outputs) {
  const struct signature *signature = &binding->signature;
  assert(context_is_ours(context));
  assert(!binding->kernel.module || !atomic_load(&binding->kernel.module->retired));
  if (UNLIKELY(context->observed)) {
    return observe_binding(context, binding, inputs, outputs, run_generally);
  }
  tn_status status = FAST_MISS;
  if (binding->fast.enabled && context->nesting == 0) {
    status = fast_run(context, binding, inputs, signature->given_count, outputs,
                      signature->output_count, false);
  }
  return status != FAST_MISS ? status : run_generally(context, binding, inputs, outputs);
}
