// An observed step as an excerpt.
#include "step.h"

#include "cut.h"
#include "strides.h"

// A graph of constants alone would be folded, and perhaps by another kernel. So one is an input.
static uint32_t input_to_free(const tn_observation *step) {
  uint32_t first = UINT32_MAX;
  for (uint32_t i = step->input_count; i-- > 0;) {
    if (step->inputs[i] && !(step->input_flags[i] & TN_STEP_INPUT_CONSTANT)) {
      return UINT32_MAX;
    }
    first = step->inputs[i] ? i : first;
  }
  return first;
}

static tn_status add_input(struct excerpt *excerpt, const tn_observation *step, uint32_t index,
                           const tn_graph_port *port, bool may_be_constant,
                           tn_value_id *out_value) {
  tn_tensor *tensor = step->inputs[index];
  const uint32_t flags = step->input_flags[index];
  if (tensor && !(flags & TN_STEP_INPUT_WRITTEN)) {
    return excerpt_add_strided(excerpt, tensor, may_be_constant && (flags & TN_STEP_INPUT_CONSTANT),
                               out_value);
  }
  if (tensor) {
    TN_TRY(tensor_duplicate(excerpt->context, step->inputs[index], &tensor));
  } else if (port->dtype) { // only its shape is read
    TN_TRY(tn_tensor_create(excerpt->context, port->dtype, (uint32_t)port->rank, port->shape, NULL,
                            &tensor));
  }
  return tensor ? excerpt_add_tensor(excerpt, tensor, false, out_value) : TN_OK;
}

static tn_status fill(struct excerpt *excerpt, const tn_observation *step,
                      const struct source_graph *source) {
  const tn_graph *graph = source->graph;
  const uint32_t freed = input_to_free(step);
  tn_value_id *map = new_value_map(&excerpt->arena, source->value_count);
  TN_TRY(arena_status(&excerpt->arena));
  for (uint32_t i = 0; i < step->input_count; i++) {
    TN_TRY(add_input(excerpt, step, i, tn_graph_input(graph, i), i != freed,
                     &map[tn_graph_input_value(graph, i)]));
  }
  TN_TRY(excerpt_add_nodes(excerpt, source, NULL, map));
  for (uint32_t i = 0; i < step->output_count; i++) {
    TN_TRY(excerpt_add_output(excerpt, map[tn_graph_output_value(graph, i)]));
  }
  for (uint32_t i = 0; i < step->input_count; i++) {
    if (step->inputs[i] && (step->input_flags[i] & TN_STEP_INPUT_WRITTEN)) {
      TN_TRY(excerpt_add_output(excerpt, map[tn_graph_input_value(graph, i)]));
    }
  }
  return TN_OK;
}

tn_status excerpt_add_step(struct excerpt *excerpt, const tn_observation *step,
                           const tn_graph *graph) {
  struct source_graph source;
  tn_status status = source_graph_open(&source, tn_context_runtime(step->context), graph, NULL);
  if (status == TN_OK) {
    status = fill(excerpt, step, &source);
  }
  source_graph_close(&source);
  return status;
}

tn_status step_results(struct excerpt *excerpt, const tn_observation *step,
                       tn_tensor ***out_results) {
  tn_tensor **next = *out_results =
      ARENA_NEW(&excerpt->arena, tn_tensor *, (size_t)step->output_count + step->input_count);
  TN_TRY(arena_status(&excerpt->arena));
  for (uint32_t i = 0; i < step->output_count; i++) {
    *next++ = step->outputs[i];
  }
  for (uint32_t i = 0; i < step->input_count; i++) {
    if (step->inputs[i] && (step->input_flags[i] & TN_STEP_INPUT_WRITTEN)) {
      *next++ = step->inputs[i];
    }
  }
  return TN_OK;
}
