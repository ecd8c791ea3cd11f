// Variables: inputs of a graph that take the values of its outputs from one run to the next.
#include "call/cache.h"
#include "graph/pad.h"
#include "graph/run.h"

#include <tenon/variables.h>

// Nothing else ever has a reference to one of its values, except a kernel or a hook that has kept
// one. So a run may update them in place, and `undo` has what it overwrote until it has succeeded.
struct tn_variables {
  tn_graph *graph;
  struct undo_log undo;
  bool *is_tied;       // by input
  bool *is_wide;       // by input: it is float32 in place of float16, as the last plan wanted
  tn_tensor *values[]; // by input; null for one that is no variable, or has no value yet
};

tn_status tn_graph_tie(tn_graph *graph, uint32_t input, uint32_t output) {
  REQUIRE(graph);
  TN_TRY(graph_require_unfinished(graph));
  if (input >= graph->inputs.count || output >= graph->outputs.count) {
    return invalid("the graph has no input %u, or no output %u", input, output);
  }
  struct graph_port *ports[] = {&graph->inputs.items[input], &graph->outputs.items[output]};
  if (ports[0]->tie >= 0 || ports[1]->tie >= 0) {
    return invalid("input '%s' or output '%s' is tied already", ports[0]->port.name,
                   ports[1]->port.name);
  }
  if (ports[0]->port.flags != 0) {
    return invalid("input '%s' %s, so it cannot be a variable", ports[0]->port.name,
                   ports[0]->port.flags & TN_GRAPH_PORT_PADDED ? "is padded" : "holds sizes");
  }
  ports[0]->tie = (int32_t)output;
  ports[1]->tie = (int32_t)input;
  return TN_OK;
}

int32_t tn_graph_tied_output(const tn_graph *graph, uint32_t input) {
  return input < tn_graph_input_count(graph) ? graph->inputs.items[input].tie : -1;
}

void tn_variables_release(tn_variables *variables) {
  if (!variables) {
    return;
  }
  tn_graph *graph = variables->graph;
  for (size_t i = 0; i < graph->inputs.count; i++) {
    tensor_release(variables->values[i]);
  }
  undo_free(graph->runtime, &variables->undo);
  DELETE(graph->runtime, variables);
  tn_graph_release(graph);
}

static tn_status start_value(tn_context *context, const tn_graph_port *port,
                             tn_tensor **out_value) {
  if (port->preset) {
    return dense_copy(context, NULL, port->preset, out_value);
  }
  bool is_whole = port->dtype != 0 && port->rank != TN_ANY_RANK;
  for (int32_t axis = 0; axis < port->rank; axis++) {
    is_whole = is_whole && port->shape[axis] >= 0;
  }
  return is_whole ? tensor_new_from(context->workspace.pool, port->dtype, (uint32_t)port->rank,
                                    port->shape, NULL, (struct origin){0}, out_value)
                  : TN_OK;
}

static tn_status start_values(tn_context *context, tn_variables *variables) {
  const tn_graph *graph = variables->graph;
  for (size_t i = 0; i < graph->inputs.count; i++) {
    variables->is_tied[i] = graph->inputs.items[i].tie >= 0;
    if (variables->is_tied[i]) {
      TN_TRY(start_value(context, &graph->inputs.items[i].port, &variables->values[i]));
    }
  }
  return TN_OK;
}

static tn_status require_runtime(const tn_context *context, const tn_graph *graph) {
  return graph->runtime == context->runtime ? TN_OK
                                            : invalid("the graph belongs to another runtime");
}

tn_status tn_variables_create(tn_context *context, tn_graph *graph, tn_variables **out_variables) {
  REQUIRE(context && graph && out_variables);
  TN_TRY(require_runtime(context, graph));
  tn_variables *variables = memory_new(
      &graph->runtime->platform, 1,
      sizeof *variables + graph->inputs.count * (sizeof(tn_tensor *) + 2 * sizeof(bool)));
  if (!variables) {
    return out_of_memory();
  }
  variables->graph = graph_retain(graph);
  variables->is_tied = (bool *)(variables->values + graph->inputs.count);
  variables->is_wide = variables->is_tied + graph->inputs.count;
  tn_status status = context_begin(context);
  if (status == TN_OK) {
    status = context_end(context, start_values(context, variables));
  }
  if (status != TN_OK) {
    tn_variables_release(variables);
    return status;
  }
  atomic_store(&graph->finished, true);
  *out_variables = variables;
  return TN_OK;
}

static tn_status require_variable(const tn_context *context, const tn_variables *variables,
                                  uint32_t input) {
  TN_TRY(require_runtime(context, variables->graph));
  return tn_graph_tied_output(variables->graph, input) >= 0
             ? TN_OK
             : invalid("input %u is no variable", input);
}

static tn_status require_value(const tn_variables *variables, uint32_t input) {
  return variables->values[input] ? TN_OK
                                  : fail(TN_WRONG_STATE,
                                         "the variable '%s' has no value yet: its shape is open, "
                                         "or a device lost it, so set one",
                                         variables->graph->inputs.items[input].port.name);
}

// On the context's device, if the values are there.
static tn_status copy_value(tn_context *context, tn_tensor *source, tn_tensor **out_copy) {
  struct target target;
  TN_TRY(context_begin(context));
  tn_status status = context_target(context, &context->setting, &target);
  if (status == TN_OK) {
    status = dense_copy(context, target.instance->space, source, out_copy);
  }
  return context_end(context, status);
}

static tn_status narrow_copy(tn_context *context, tn_tensor *source, tn_tensor **out_copy) {
  TN_TRY(context_begin(context));
  return context_end(context, convert_whole(context, &context->setting, source, out_copy));
}

tn_status tn_variables_set(tn_context *context, tn_variables *variables, uint32_t input,
                           tn_tensor *value) {
  REQUIRE(context && variables && value);
  TN_TRY(require_variable(context, variables, input));
  TN_TRY(require_tensor_of(context->runtime, value));
  TN_TRY(check_port(&variables->graph->inputs.items[input].port, &value->layout.view));
  tn_tensor *copy = NULL;
  TN_TRY(copy_value(context, value, &copy));
  tensor_release(variables->values[input]);
  variables->values[input] = copy;
  variables->is_wide[input] = false;
  return TN_OK;
}

tn_status tn_variables_get(tn_context *context, tn_variables *variables, uint32_t input,
                           tn_tensor **out_value) {
  REQUIRE(context && variables && out_value);
  TN_TRY(require_variable(context, variables, input));
  TN_TRY(require_value(variables, input));
  if (variables->is_wide[input]) {
    TN_TRY(narrow_copy(context, variables->values[input], out_value));
  } else {
    TN_TRY(copy_value(context, variables->values[input], out_value));
  }
  scope_adopt(&context->workspace, *out_value);
  return TN_OK;
}

struct variables_run {
  tn_variables *variables;
  tn_tensor *const *inputs;
  tn_tensor **outputs;
};

static tn_status gather_ports(const struct variables_run *run, tn_tensor **inputs,
                              tn_tensor **outputs) {
  const tn_graph *graph = run->variables->graph;
  for (uint32_t i = 0; i < graph->inputs.count; i++) {
    const struct graph_port *input = &graph->inputs.items[i];
    inputs[i] = input->tie < 0 ? run->inputs[i] : run->variables->values[i];
    if (input->tie < 0) {
      continue;
    }
    TN_TRY(require_value(run->variables, i));
    if (run->inputs[i] || run->outputs[input->tie]) {
      return invalid("'%s' is a variable, so its slot and its output's must be null",
                     input->port.name);
    }
  }
  for (size_t i = 0; i < graph->outputs.count; i++) {
    outputs[i] = run->outputs[i];
  }
  return TN_OK;
}

// A plan is asked for by the declared types, so a wide variable is shown as a view of that type.
static tn_status show_as_half(tn_context *context, tn_tensor *wide, tn_tensor **out_view) {
  struct layout layout;
  int64_t dims[2 * TN_MAX_RANK];
  const tn_view *view = &wide->layout.view;
  TN_TRY(layout_init(&layout, dims, TN_FLOAT16, view->rank, view->shape, NULL));
  return tensor_new_view(context->workspace.pool, wide, &layout, 0, out_view);
}

static tn_status find_plan(tn_context *context, const tn_variables *variables, tn_tensor **inputs,
                           struct plan **out_plan) {
  const uint32_t count = (uint32_t)variables->graph->inputs.count;
  tn_status status = TN_OK;
  for (uint32_t i = 0; status == TN_OK && i < count; i++) {
    if (variables->is_wide[i]) {
      status = show_as_half(context, variables->values[i], &inputs[i]);
    }
  }
  if (status == TN_OK) {
    status = plan_for_variables(context, variables->graph, inputs, count, out_plan);
  }
  for (uint32_t i = 0; i < count; i++) {
    if (variables->is_wide[i] && inputs[i] != variables->values[i]) {
      tensor_release(inputs[i]);
      inputs[i] = variables->values[i];
    }
  }
  return status;
}

// Either way this changes no value. It is due in the first run, and after a change of backend.
static tn_status convert_for(tn_context *context, const struct plan *plan, tn_variables *variables,
                             tn_tensor **inputs) {
  for (size_t i = 0; i < variables->graph->inputs.count; i++) {
    if (variables->is_wide[i] != plan_takes_wide(plan, i)) {
      TN_TRY(convert_whole(context, &plan->setting, variables->values[i], &inputs[i]));
      tensor_release(variables->values[i]);
      variables->values[i] = inputs[i];
      variables->is_wide[i] = !variables->is_wide[i];
    }
  }
  return TN_OK;
}

// Only a device that has failed can keep a part from being put back. That variable is dropped, so
// that no run goes on from half a state.
static void roll_back(tn_context *context, tn_variables *variables, tn_status status) {
  struct text cause;
  text_clear(&cause);
  text_add(&cause, "%s", tn_last_error());
  for (size_t i = variables->undo.parts.count; i-- > 0;) {
    const struct saved_part *part = &variables->undo.parts.items[i];
    if (variables->values[part->input] && undo_restore(context, part) != TN_OK) {
      tensor_release(variables->values[part->input]);
      variables->values[part->input] = NULL;
      (void)fail(status, "%s; and the variable '%s' is lost", cause.data,
                 variables->graph->inputs.items[part->input].port.name);
    }
  }
}

static tn_status run_with_ports(tn_context *context, const struct variables_run *run,
                                tn_tensor **inputs, tn_tensor **outputs) {
  tn_variables *variables = run->variables;
  tn_graph *graph = variables->graph;
  struct plan *plan = NULL;
  TN_TRY(gather_ports(run, inputs, outputs));
  TN_TRY(find_plan(context, variables, inputs, &plan));
  tn_status status = convert_for(context, plan, variables, inputs);
  if (status == TN_OK) {
    status = plan_run_for_caller(&(struct run_request){.context = context,
                                                       .graph = graph,
                                                       .plan = plan,
                                                       .inputs = inputs,
                                                       .outputs = outputs,
                                                       .is_owned = variables->is_tied,
                                                       .undo = &variables->undo});
  }
  if (status != TN_OK) {
    roll_back(context, variables, status);
  }
  undo_clear(&variables->undo);
  plan_release(plan);
  spares_age(context->runtime);
  TN_TRY(status);
  for (size_t i = 0; i < graph->outputs.count; i++) {
    const int32_t input = graph->outputs.items[i].tie;
    if (input >= 0) {
      tensor_release(variables->values[input]);
      variables->values[input] = outputs[i];
    } else if (!run->outputs[i]) {
      run->outputs[i] = outputs[i];
      scope_adopt(&context->workspace, outputs[i]);
    }
  }
  return TN_OK;
}

static tn_status run_variables(tn_context *context, const void *data) {
  const struct variables_run *run = data;
  const tn_graph *graph = run->variables->graph;
  struct storage *memory = pool_memory(
      context->workspace.pool, (graph->inputs.count + graph->outputs.count) * sizeof(tn_tensor *));
  if (!memory) {
    return TN_OUT_OF_MEMORY;
  }
  tn_tensor **ports = (tn_tensor **)memory->host;
  struct padded padded;
  tn_status status =
      pad_inputs(context, graph, run->inputs, (uint32_t)graph->inputs.count, &padded);
  if (status == TN_OK) {
    status = run_with_ports(context,
                            &(struct variables_run){run->variables, padded.inputs, run->outputs},
                            ports, ports + graph->inputs.count);
  }
  padded_release(&padded);
  storage_release(memory);
  return status;
}

tn_status tn_variables_run(tn_context *context, tn_variables *variables, tn_tensor *const *inputs,
                           uint32_t input_count, tn_tensor **outputs, uint32_t output_count) {
  REQUIRE(context && variables && (inputs || input_count == 0) && (outputs || output_count == 0));
  const tn_graph *graph = variables->graph;
  TN_TRY(require_runtime(context, graph));
  if (input_count != graph->inputs.count || output_count != graph->outputs.count) {
    return invalid("the graph has %zu inputs and %zu outputs, not %u and %u", graph->inputs.count,
                   graph->outputs.count, input_count, output_count);
  }
  return call_in_scope(context, NULL, 0, run_variables,
                       &(struct variables_run){variables, inputs, outputs});
}
