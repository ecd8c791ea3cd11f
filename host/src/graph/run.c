// Runs a plan.
#include "call/cache.h"
#include "call/execute.h"
#include "graph/plan.h"

// One run of a plan. `values` has a tensor for each value that is alive, from the step that makes
// it to the last that reads it. Nothing here is shared with another run.
struct plan_run {
  tn_context *context;
  tn_graph *graph;
  tn_tensor *const *inputs;
  tn_tensor **outputs;
  uint32_t input_count, output_count;

  const struct plan *plan;
  tn_tensor **values;            // it holds all but the plan's constants
  tn_tensor **ports;             // of the step in hand
  tn_tensor **results;           // the new outputs
  struct buffer **tensor_arenas; // on devices; the host's is the context's
  struct ranges supplied;        // the caller's outputs
  bool uses_arenas;
};

static tn_status reserve_arenas(struct plan_run *run) {
  struct workspace *workspace = &run->context->workspace;
  // Beneath a kernel they may be in use by the plan above.
  run->uses_arenas = run->context->nesting == 0;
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
  const tn_tensor *input = run->inputs[index];
  TN_TRY(require_assignable(input));
  for (uint32_t i = 0; i < run->input_count; i++) {
    const tn_tensor *other = run->inputs[i];
    if (i == index || !other || (is_dense(&input->layout.view) && is_dense(&other->layout.view))) {
      continue;
    }
    bool shared = false;
    TN_TRY(tensors_share_elements(input, other, &shared));
    if (shared) {
      return invalid("the graph writes it, and it shares memory with input '%s', so both must be "
                     "dense",
                     run->graph->inputs.items[i].port.name);
    }
  }
  return TN_OK;
}

static tn_status take_inputs(struct plan_run *run) {
  for (uint32_t i = 0; i < run->input_count; i++) {
    tn_tensor **value = &run->values[run->graph->inputs.items[i].value];
    tn_tensor *input = run->inputs[i];
    if (!input) {
      continue;
    }
    if (run->plan->written_inputs[i]) {
      TN_TRY(prefix_failure(check_written_input(run, i), "input '%s'",
                            run->graph->inputs.items[i].port.name));
    }
    if (is_dense(&input->layout.view)) {
      *value = tensor_retain(input);
    } else {
      TN_TRY(dense_copy(run->context, run->plan->space, input, value));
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

// Where it is safe, the last kernel writes straight into the caller's tensor.
static tn_status take_outputs(struct plan_run *run) {
  bool has_supplied = false;
  for (uint32_t i = 0; i < run->output_count; i++) {
    if (run->outputs[i]) {
      const tn_view *wanted = run->plan->shapes[run->graph->outputs.items[i].value];
      TN_TRY(check_supplied(run->context, run->outputs[i], wanted, i));
      has_supplied = true;
    }
  }
  if (!has_supplied) {
    return TN_OK;
  }
  struct ranges inputs;
  TN_TRY(sort_ranges(run, run->outputs, run->output_count, &run->supplied));
  TN_TRY(sort_ranges(run, run->inputs, run->input_count, &inputs));
  for (uint32_t i = 0; i < run->output_count; i++) {
    const tn_value_id value = run->graph->outputs.items[i].value;
    tn_tensor *supplied = run->outputs[i];
    if (supplied && run->plan->is_kernel_output[value] && !run->values[value] &&
        is_dense(&supplied->layout.view) && !ranges_overlap(&inputs, supplied, UINT32_MAX) &&
        !ranges_overlap(&run->supplied, supplied, i)) {
      run->values[value] = tensor_retain(supplied);
    }
  }
  ranges_release(&inputs);
  return TN_OK;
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

static tn_status call_step(struct plan_run *run, const struct step *step, tn_tensor **outputs) {
  if (step->binding) {
    return binding_run(run->context, step->binding, run->ports, outputs);
  }
  const struct graph_node *node = &run->graph->nodes.items[step->node];
  return cache_call(run->context, &(struct invocation){.op = node->op,
                                                       .setting = run->plan->setting,
                                                       .inputs = run->ports,
                                                       .outputs = outputs,
                                                       .input_count = step->input_count,
                                                       .output_count = step->output_count,
                                                       .attrs = node->attrs});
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
    }
    outputs[i] = run->values[step->outputs[i]];
  }
  TN_TRY(call_step(run, step, outputs));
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

static bool is_private(const tn_tensor *tensor) {
  return is_dense(&tensor->layout.view) && !(tag_of(tensor) & TAG_FROZEN) && has_one_owner(tensor);
}

// An input that the graph updates in place was copied if it had strides, and must be copied back.
static tn_status return_inputs(struct plan_run *run) {
  for (uint32_t i = 0; i < run->input_count; i++) {
    tn_tensor *value = run->values[run->graph->inputs.items[i].value];
    if (run->plan->written_inputs[i] && run->inputs[i] && value != run->inputs[i]) {
      TN_TRY(copy_into_supplied(run->context, run->plan->space, run->inputs[i], value));
    }
  }
  return TN_OK;
}

// All results are first made safe from each other, since a supplied output may overlap an input.
static tn_status hand_over(struct plan_run *run) {
  for (uint32_t i = 0; i < run->output_count; i++) {
    tn_tensor *value = run->values[run->graph->outputs.items[i].value];
    tn_tensor *supplied = run->outputs[i];
    if (supplied) {
      TN_TRY(check_supplied(run->context, supplied, &value->layout.view, i));
    }
    if (supplied ? !ranges_overlap(&run->supplied, value, i) : is_private(value)) {
      run->results[i] = tensor_retain(value);
    } else {
      TN_TRY(dense_copy(run->context, run->plan->space, value, &run->results[i]));
    }
  }
  for (uint32_t i = 0; i < run->output_count; i++) {
    if (run->outputs[i] && run->outputs[i] != run->results[i]) {
      TN_TRY(copy_into_supplied(run->context, run->plan->space, run->outputs[i], run->results[i]));
    }
  }
  for (uint32_t i = 0; i < run->output_count; i++) {
    if (!run->outputs[i]) {
      run->outputs[i] = run->results[i];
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
    TN_TRY(node_failure(run->graph, step->node, run_step(run, step)));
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
  for (uint32_t i = 0; i < run->input_count; i++) {
    drop_value(run, run->graph->inputs.items[i].value);
  }
  for (uint32_t i = 0; i < run->output_count; i++) {
    drop_value(run, run->graph->outputs.items[i].value);
    tensor_release(run->results[i]);
  }
  for (size_t i = 0; i < run->plan->tensor_arenas.count; i++) {
    buffer_release(run->tensor_arenas[i]);
  }
  ranges_release(&run->supplied);
}

static tn_status run_plan(struct plan_run run, const struct plan *plan) {
  const size_t pointers =
      plan->value_count + plan->most_ports + run.output_count + plan->tensor_arenas.count;
  struct storage *memory = pool_memory(run.context->workspace.pool, pointers * sizeof(void *));
  if (!memory) {
    return TN_OUT_OF_MEMORY;
  }
  run.plan = plan;
  run.values = memcpy(memory->host, plan->constants, plan->value_count * sizeof(void *));
  run.ports =
      memset(run.values + plan->value_count, 0, (pointers - plan->value_count) * sizeof(void *));
  run.results = run.ports + plan->most_ports;
  run.tensor_arenas = (struct buffer **)(run.results + run.output_count);
  const tn_status status = run_steps(&run);
  clean_up(&run, status);
  storage_release(memory);
  return status;
}

static tn_status plan_and_run(tn_context *context, const void *data) {
  const struct plan_run *run = data;
  struct plan *plan = NULL;
  TN_TRY(plan_for(context, run->graph, run->inputs, run->input_count, &plan));
  const tn_status status = run_plan(*run, plan);
  plan_release(plan);
  spares_age(context->runtime);
  return status;
}

tn_status tn_graph_run(tn_context *context, tn_graph *graph, tn_tensor *const *inputs,
                       uint32_t input_count, tn_tensor **outputs, uint32_t output_count) {
  REQUIRE(context && graph && (outputs || output_count == 0));
  if (output_count != graph->outputs.count) {
    return invalid("the graph has %zu outputs, not %u", graph->outputs.count, output_count);
  }
  const struct plan_run run = {.context = context,
                               .graph = graph,
                               .inputs = inputs,
                               .outputs = outputs,
                               .input_count = input_count,
                               .output_count = output_count};
  return call_in_scope(context, outputs, output_count, plan_and_run, &run);
}
