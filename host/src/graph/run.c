// Runs a plan.
#include "graph/run.h"

#include "call/cache.h"
#include "graph/pad.h"
#include "tensor/together.h"

static uint32_t input_count(const struct plan_run *run) {
  return (uint32_t)run->request.graph->inputs.count;
}

static uint32_t output_count(const struct plan_run *run) {
  return (uint32_t)run->request.graph->outputs.count;
}

static tn_status reserve_arenas(struct plan_run *run) {
  struct workspace *workspace = &run->context->workspace;
  // Beneath a kernel they may be in use by the plan above.
  run->uses_arenas = run->context->nesting == 0 && !run->request.is_nested;
  if (!run->uses_arenas) {
    return TN_OK;
  }
  if (run->plan->scratch_bytes != 0) {
    TN_TRY(reserve_host(workspace, &run->context->scratch[0], run->plan->scratch_bytes));
  }
  for (size_t i = 0; i < run->plan->tensor_arenas.count; i++) {
    const struct tensor_arena *arena = &run->plan->tensor_arenas.items[i];
    struct stream *stream = NULL;
    if (arena->bytes != 0 && !arena->space) {
      TN_TRY(reserve_host(workspace, &run->context->tensor_arena, arena->bytes));
    } else if (arena->bytes != 0) {
      TN_TRY(workspace_stream(workspace, arena->space, &stream));
      TN_TRY(reserve_device(stream, RESERVE_ARENA, arena->bytes, &run->tensor_arenas[i]));
    }
  }
  return TN_OK;
}

// A strided input runs as a dense copy, which would part it from an input of the same memory.
static tn_status check_written_input(const struct plan_run *run, uint32_t index) {
  const tn_tensor *input = run->request.inputs[index];
  TN_TRY(require_assignable(input));
  for (uint32_t i = 0; i < input_count(run); i++) {
    const tn_tensor *other = run->request.inputs[i];
    if (i == index || !other || (is_dense(&input->layout.view) && is_dense(&other->layout.view))) {
      continue;
    }
    bool shared = false;
    TN_TRY(tensors_share_elements(input, other, &shared));
    if (shared) {
      return invalid("the graph writes it, and it shares memory with input '%s', so both must be "
                     "dense",
                     run->request.graph->inputs.items[i].port.name);
    }
  }
  return TN_OK;
}

static bool has_wide_form(const struct plan_run *run, uint32_t input) {
  return run->plan->wide_inputs && run->plan->wide_inputs[input].value >= 0;
}

static tn_status take_inputs(struct plan_run *run) {
  for (uint32_t i = 0; i < input_count(run); i++) {
    tn_tensor **value = &run->values[run->request.graph->inputs.items[i].value];
    tn_tensor *input = run->request.inputs[i];
    if (!input || run->plan->inputs[i].key == 0) {
      continue;
    }
    if (run->plan->written_inputs[i]) {
      TN_TRY(prefix_failure(check_written_input(run, i), "input '%s'",
                            run->request.graph->inputs.items[i].port.name));
    }
    if (is_dense(&input->layout.view)) {
      *value = tensor_retain(input);
    } else {
      TN_TRY(dense_copy(run->context, run->plan->space, input, value));
    }
    if (has_wide_form(run, i)) {
      TN_TRY(take_wide_input(run, i));
    }
  }
  return TN_OK;
}

static tn_status sort_ranges(struct plan_run *run, tn_tensor *const *tensors, uint32_t count,
                             struct ranges *out_ranges) {
  TN_TRY(ranges_init(out_ranges, run->context->workspace.pool, count));
  for (uint32_t i = 0; i < count; i++) {
    ranges_add(out_ranges, tensors[i], i);
  }
  ranges_sort(out_ranges);
  return TN_OK;
}

static tn_status write_in_place(struct plan_run *run, uint32_t output) {
  const tn_value_id root = run->plan->output_roots[output];
  tn_tensor *supplied = run->request.outputs[output];
  if (root == run->plan->outputs[output]) {
    run->values[root] = tensor_retain(supplied);
    return TN_OK;
  }
  struct layout layout;
  int64_t dims[2 * TN_MAX_RANK];
  layout_init_dense(&layout, dims, run->plan->shapes[root]);
  return tensor_new_view(run->context->workspace.pool, supplied, &layout, 0, &run->values[root]);
}

// Where it is safe, the last kernel writes straight into the caller's tensor.
static tn_status take_outputs(struct plan_run *run) {
  bool has_supplied = false;
  for (uint32_t i = 0; i < output_count(run); i++) {
    if (run->request.outputs[i]) {
      const tn_view *wanted = run->plan->shapes[run->plan->outputs[i]];
      TN_TRY(check_supplied(run->context, run->request.outputs[i], wanted, i));
      has_supplied = true;
    }
  }
  if (!has_supplied) {
    return TN_OK;
  }
  struct ranges inputs;
  TN_TRY(sort_ranges(run, run->request.outputs, output_count(run), &run->supplied));
  TN_TRY(sort_ranges(run, run->request.inputs, input_count(run), &inputs));
  tn_status status = TN_OK;
  for (uint32_t i = 0; status == TN_OK && i < output_count(run); i++) {
    const tn_value_id value = run->plan->output_roots[i];
    tn_tensor *supplied = run->request.outputs[i];
    if (!supplied || ranges_overlap(&inputs, supplied, UINT32_MAX) ||
        ranges_overlap(&run->supplied, supplied, i)) {
      continue;
    }
    if (run->plan->space && output_count(run) > 1) {
      run->owes_homes = true;
      tensor_put_off_home(supplied);
    }
    if (run->plan->is_kernel_output[value] && !run->values[value] &&
        is_dense(&supplied->layout.view)) {
      status = write_in_place(run, i);
    }
  }
  ranges_release(&inputs);
  return status;
}

static tn_status place_in_arena(struct plan_run *run, const struct step *step, uint32_t index) {
  const struct binding *binding = step->binding;
  tn_tensor **value = &run->values[step->outputs[index]];
  assert(step->offsets[index] + (uint64_t)binding->signature.outputs[index].layout.high <=
         run->plan->tensor_arenas.items[step->tensor_arena].bytes);
  const struct place place = {run->tensor_arenas[step->tensor_arena], step->offsets[index]};
  struct storage *host = place.buffer ? NULL : run->context->tensor_arena;
  TN_TRY(tensor_new_in_arena(run->context->workspace.pool, host, place,
                             &binding->signature.outputs[index].layout, binding->origin, value));
  (*value)->uninitialised = true;
  return TN_OK;
}

static void drop_value(struct plan_run *run, tn_value_id value) {
  if (!run->plan->constants[value]) {
    tensor_release(run->values[value]);
    run->values[value] = NULL;
  }
}

static bool has_one_owner(const tn_tensor *tensor) {
  return load_acquire(&tensor->refs) == 1 && load_acquire(&tensor->storage->refs) == 1;
}

// If a kernel or a hook has kept the value, it keeps the arena too, and the run goes on without.
static void release_place(struct plan_run *run, tn_value_id value) {
  if (!has_one_owner(run->values[value])) {
    run->uses_arenas = false;
  }
  drop_value(run, value);
}

// A view op may have had to copy its input first, and a write to that copy would be lost.
static tn_status check_write_path(const struct plan_run *run, const struct step *step,
                                  uint32_t index) {
  const tn_tensor *view = run->values[step->outputs[index]];
  if (run->plan->is_write_path[step->outputs[index]] && view->storage != run->ports[0]->storage) {
    return invalid("it has to copy a strided view of an input, so the input would not get what a "
                   "later node writes to the result");
  }
  return TN_OK;
}

// Has an output take the memory of the input that it updates, if the run may write to that. A
// device would tell of a bad index only after the run, so its updates are checked in any case.
static tn_status place_update(struct plan_run *run, const struct step *step, uint32_t index) {
  const struct run_request *request = &run->request;
  const struct update *update = &step->updates[index];
  tn_tensor **value = &run->values[step->outputs[index]];
  tn_tensor *source = update->slot == 0 || *value ? NULL : run->ports[update->slot - 1];
  const bool is_given = source && source == request->inputs[update->input];
  bool in_place = is_given ? request->is_owned && request->is_owned[update->input]
                           : source && is_private(source);
  const bool saves = request->undo && is_given && in_place;
  if (saves || (request->undo && step->binding->space)) {
    const tn_status status = undo_find_footprint(run->context, request->undo, update, run->values);
    if (status != TN_OK && status != TN_DECLINED) {
      return binding_failure(step->binding, status);
    }
    in_place = in_place && (status == TN_OK || !saves);
  }
  if (in_place && saves) {
    TN_TRY(undo_save(run->context, request->undo, step->binding->space, source, update->input));
  }
  if (in_place) {
    *value = tensor_retain(source);
  }
  return TN_OK;
}

static tn_status run_step(struct plan_run *run, const struct step *step) {
  tn_tensor **outputs = run->ports + step->input_count;
  TN_TRY(stop_check(&run->context->workspace.stop, true));
  for (uint32_t i = 0; i < step->input_count; i++) {
    run->ports[i] = step->inputs[i] < 0 ? NULL : run->values[step->inputs[i]];
  }
  for (uint32_t i = 0; i < step->output_count; i++) {
    const bool in_arena = run->uses_arenas && step->offsets && step->offsets[i] != NOT_IN_ARENA;
    if (in_arena) {
      TN_TRY(place_in_arena(run, step, i));
    } else if (step->updates) {
      TN_TRY(place_update(run, step, i));
    }
    outputs[i] = run->values[step->outputs[i]];
  }
  if (step->binding) {
    TN_TRY(binding_run(run->context, step->binding, run->ports, outputs));
  } else {
    TN_TRY(run_late_step(run, step, outputs));
  }
  for (uint32_t i = 0; i < step->output_count; i++) {
    run->values[step->outputs[i]] = outputs[i];
    outputs[i]->uninitialised = false;
  }
  for (uint32_t i = 0; i < step->output_count; i++) {
    TN_TRY(check_write_path(run, step, i));
  }
  for (uint32_t i = 0; i < step->last_use_count; i++) {
    drop_value(run, step->last_uses[i]);
  }
  for (uint32_t i = 0; i < step->released_place_count; i++) {
    release_place(run, step->released_places[i]);
  }
  return TN_OK;
}

static NOINLINE tn_status run_step_observed(struct plan_run *run, const struct step *step) {
  const struct site *outer = run->context->site;
  const struct site site = site_of_step(run, step);
  run->context->site = &site;
  const tn_status status = run_step(run, step);
  run->context->site = outer;
  return status;
}

bool is_private(const tn_tensor *tensor) {
  return is_dense(&tensor->layout.view) && !(tag_of(tensor) & TAG_FROZEN) && has_one_owner(tensor);
}

// An input that the graph updates in place was copied if it had strides, and must be copied back.
static tn_status return_inputs(struct plan_run *run) {
  for (uint32_t i = 0; i < input_count(run); i++) {
    tn_tensor *value = run->values[run->request.graph->inputs.items[i].value];
    if (run->plan->written_inputs[i] && run->plan->inputs[i].key != 0 &&
        value != run->request.inputs[i]) {
      TN_TRY(copy_into_supplied(run->context, run->plan->space, run->request.inputs[i], value));
    }
  }
  return TN_OK;
}

// A variable that was updated in place, or left alone, is its own result.
static bool is_own_variable(const struct plan_run *run, uint32_t output, const tn_tensor *value) {
  const int32_t input = run->request.graph->outputs.items[output].tie;
  return run->request.undo && input >= 0 && value == run->request.inputs[input];
}

static tn_status take_result(struct plan_run *run, uint32_t index) {
  TN_TRY(narrow_value(run, run->plan->outputs[index]));
  tn_tensor *value = run->values[run->plan->outputs[index]];
  tn_tensor *supplied = run->request.outputs[index];
  if (run->request.promised &&
      !same_type_and_shape(run->request.promised[index], &value->layout.view)) {
    return fail(TN_BAD_PLUGIN, "output %u has not the type and shape that were inferred for it",
                index);
  }
  if (supplied) {
    TN_TRY(check_supplied(run->context, supplied, &value->layout.view, index));
  }
  if (supplied
          ? !ranges_overlap(&run->supplied, value, index)
          : run->request.may_share || is_private(value) || is_own_variable(run, index, value)) {
    run->results[index] = tensor_retain(value);
    return TN_OK;
  }
  return dense_copy(run->context, run->plan->space, value, &run->results[index]);
}

// The outputs in shared host memory come from the device together. The first failure counts.
static tn_status write_homes(struct plan_run *run, tn_status status) {
  if (!run->owes_homes) {
    return status;
  }
  struct saved_error error;
  error_save(&error);
  run->owes_homes = false;
  const tn_status written =
      tensors_write_home(&run->context->workspace, run->request.outputs, output_count(run));
  if (status == TN_OK) {
    return written;
  }
  error_restore(&error);
  return status;
}

// All results are first made safe from each other, since a supplied output may overlap an input.
static tn_status hand_over(struct plan_run *run) {
  for (uint32_t i = 0; i < output_count(run); i++) {
    TN_TRY(take_result(run, i));
  }
  for (uint32_t i = 0; i < output_count(run); i++) {
    if (run->request.outputs[i] && !is_same_view(run->request.outputs[i], run->results[i])) {
      TN_TRY(copy_into_supplied(run->context, run->plan->space, run->request.outputs[i],
                                run->results[i]));
    }
  }
  TN_TRY(write_homes(run, TN_OK));
  for (uint32_t i = 0; i < output_count(run); i++) {
    if (!run->request.outputs[i]) {
      run->request.outputs[i] = run->results[i];
      run->results[i] = NULL;
    }
  }
  return TN_OK;
}

static tn_status run_steps(struct plan_run *run) {
  TN_TRY(reserve_arenas(run));
  TN_TRY(take_inputs(run));
  TN_TRY(take_outputs(run));
  for (const struct step *step = run->plan->steps; step < run->plan->steps + run->plan->step_count;
       step++) {
    const tn_status status =
        UNLIKELY(run->context->observed) ? run_step_observed(run, step) : run_step(run, step);
    if (status != TN_OK) {
      return placement_failure(run->request.graph, &run->plan->nodes[step->node], status);
    }
  }
  TN_TRY(return_inputs(run));
  return hand_over(run);
}

static void clean_up(struct plan_run *run, tn_status status) {
  if (status != TN_OK) {
    for (size_t i = 0; i < run->plan->value_count; i++) {
      drop_value(run, (tn_value_id)i);
    }
  }
  for (uint32_t i = 0; i < input_count(run); i++) {
    drop_value(run, run->request.graph->inputs.items[i].value);
    if (has_wide_form(run, i)) {
      drop_value(run, run->plan->wide_inputs[i].value);
    }
  }
  for (uint32_t i = 0; i < output_count(run); i++) {
    drop_value(run, run->plan->outputs[i]);
    tensor_release(run->results[i]);
  }
  for (size_t i = 0; i < run->plan->tensor_arenas.count; i++) {
    buffer_release(run->tensor_arenas[i]);
  }
  ranges_release(&run->supplied);
}

tn_status plan_run(const struct run_request *request) {
  const struct plan *plan = request->plan;
  struct plan_run run = {.request = *request, .context = request->context, .plan = plan};
  const size_t others = plan->most_ports + output_count(&run) + plan->tensor_arenas.count;
  const size_t other_bytes = others * sizeof(void *) + (plan->conversion ? plan->value_count : 0);
  struct storage *memory =
      pool_memory(run.context->workspace.pool, plan->value_count * sizeof(void *) + other_bytes);
  if (!memory) {
    return TN_OUT_OF_MEMORY;
  }
  run.values = memcpy(memory->host, plan->constants, plan->value_count * sizeof(void *));
  run.ports = memset(run.values + plan->value_count, 0, other_bytes);
  run.results = run.ports + plan->most_ports;
  run.tensor_arenas = (struct buffer **)(run.results + output_count(&run));
  run.is_wide = plan->conversion ? (bool *)(run.ports + others) : NULL;
  run.context->plan_depth += request->is_nested;
  const uint32_t outer_threads = run.context->workspace.copy_threads;
  run.context->workspace.copy_threads = plan->setting.threads;
  const tn_status status = write_homes(&run, run_steps(&run));
  run.context->workspace.copy_threads = outer_threads;
  run.context->plan_depth -= request->is_nested;
  clean_up(&run, status);
  storage_release(memory);
  return status;
}

struct graph_run {
  tn_graph *graph;
  tn_tensor *const *inputs;
  tn_tensor **outputs;
  uint32_t input_count;
};

static tn_status plan_and_run(tn_context *context, const struct graph_run *run) {
  struct plan *plan = NULL;
  TN_TRY(plan_for(context, run->graph, run->inputs, run->input_count, &plan));
  const tn_status status = plan_run_for_caller(&(struct run_request){.context = context,
                                                                     .graph = run->graph,
                                                                     .plan = plan,
                                                                     .inputs = run->inputs,
                                                                     .outputs = run->outputs});
  plan_release(plan);
  spares_age(context->runtime);
  return status;
}

static tn_status pad_and_run(tn_context *context, const void *data) {
  struct graph_run run = *(const struct graph_run *)data;
  struct padded padded;
  tn_status status = pad_inputs(context, run.graph, run.inputs, run.input_count, &padded);
  run.inputs = padded.inputs;
  status = status == TN_OK ? plan_and_run(context, &run) : status;
  padded_release(&padded);
  return status;
}

tn_status tn_graph_run(tn_context *context, tn_graph *graph, tn_tensor *const *inputs,
                       uint32_t input_count, tn_tensor **outputs, uint32_t output_count) {
  REQUIRE(context && graph && (outputs || output_count == 0));
  if (output_count != graph->outputs.count) {
    return invalid("the graph has %zu outputs, not %u", graph->outputs.count, output_count);
  }
  return call_in_scope(context, outputs, output_count, pad_and_run,
                       &(struct graph_run){graph, inputs, outputs, input_count});
}
