// A call, a region or a part of a model as data: a graph, with the inputs for one run.
#include "excerpt.h"

tn_status excerpt_open(struct excerpt *excerpt, tn_context *context) {
  tn_runtime *runtime = tn_context_runtime(context);
  *excerpt = (struct excerpt){.arena = arena_make(tn_runtime_platform(runtime))};
  TN_TRY(tn_scope_begin(context));
  excerpt->context = context;
  return tn_graph_create(runtime, &excerpt->graph);
}

void excerpt_close(struct excerpt *excerpt) {
  if (excerpt->context) {
    tn_graph_release(excerpt->graph);
    (void)tn_scope_end(excerpt->context);
    arena_free(&excerpt->arena);
  }
  *excerpt = (struct excerpt){0};
}

tn_status excerpt_add_tensor(struct excerpt *excerpt, tn_tensor *tensor, bool is_constant,
                             tn_value_id *out_value) {
  if (is_constant) {
    return tn_graph_add_constant(excerpt->graph, tensor, out_value);
  }
  const size_t index = excerpt->input_count;
  const tn_view *view = tn_tensor_describe(tensor);
  const tn_graph_port port = {.size = sizeof port,
                              .name = arena_format(&excerpt->arena, "input_%zu", index),
                              .dtype = view->dtype,
                              .rank = (int32_t)view->rank,
                              .shape = view->shape};
  excerpt->inputs = arena_grow(&excerpt->arena, excerpt->inputs, sizeof *excerpt->inputs, index,
                               index + 1, &excerpt->input_capacity);
  TN_TRY(arena_status(&excerpt->arena));
  excerpt->inputs[excerpt->input_count++] = tensor;
  return tn_graph_add_input(excerpt->graph, &port, out_value);
}

tn_status excerpt_add_output(struct excerpt *excerpt, tn_value_id value) {
  tn_graph_port port = {
      .size = sizeof port,
      .name = arena_format(&excerpt->arena, "output_%u", tn_graph_output_count(excerpt->graph)),
      .rank = TN_ANY_RANK};
  for (uint32_t i = 0; i < excerpt->input_count; i++) {
    if (tn_graph_input_value(excerpt->graph, i) == value) {
      port = *tn_graph_input(excerpt->graph, i);
    }
  }
  TN_TRY(arena_status(&excerpt->arena));
  return tn_graph_add_output(excerpt->graph, &port, value);
}

tn_status excerpt_run(struct excerpt *excerpt, tn_tensor ***out_outputs) {
  const uint32_t output_count = tn_graph_output_count(excerpt->graph);
  tn_tensor **inputs = ARENA_NEW(&excerpt->arena, tn_tensor *, excerpt->input_count);
  tn_tensor **outputs = ARENA_NEW(&excerpt->arena, tn_tensor *, output_count);
  TN_TRY(arena_status(&excerpt->arena));
  for (size_t i = 0; i < excerpt->input_count; i++) {
    TN_TRY(tensor_duplicate(excerpt->context, excerpt->inputs[i], &inputs[i]));
  }
  TN_TRY(tn_graph_run(excerpt->context, excerpt->graph, inputs, (uint32_t)excerpt->input_count,
                      outputs, output_count));
  *out_outputs = outputs;
  return TN_OK;
}

tn_status tensor_duplicate(tn_context *context, tn_tensor *source, tn_tensor **out_copy) {
  const tn_view *view = tn_tensor_describe(source);
  void *data = NULL;
  TN_TRY(tn_tensor_create(context, view->dtype, view->rank, view->shape, NULL, out_copy));
  TN_TRY(tn_tensor_map(*out_copy, TN_ACCESS_WRITE, &data));
  return tn_tensor_read(source, data, tensor_bytes(source));
}

bool gives_back_an_input(const tn_graph *graph) {
  for (uint32_t i = 0; i < tn_graph_input_count(graph); i++) {
    for (uint32_t k = 0; k < tn_graph_output_count(graph); k++) {
      if (tn_graph_input_value(graph, i) == tn_graph_output_value(graph, k)) {
        return true;
      }
    }
  }
  return false;
}
