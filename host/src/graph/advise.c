// Answers what can be known of a graph without tensors: its shapes, and where its nodes would run.
#include "graph/explain.h"

struct question {
  tn_graph *graph;
  const tn_view *const *inputs; // null if none is given
  int64_t stand_in;
  enum plan_purpose purpose;
};

// Leaves the layout null if nothing says what the input is like.
static tn_status make_argument(struct arena *arena, const tn_graph_port *port, const tn_view *given,
                               int64_t stand_in, struct argument *argument) {
  if (!given && port->preset) {
    *argument = (struct argument){&port->preset->layout, port->preset, true};
    return TN_OK;
  }
  if (!given && (!port->dtype || port->rank == TN_ANY_RANK)) {
    return TN_OK;
  }
  struct layout *layout = ARENA_NEW(arena, struct layout, 1);
  int64_t *dims = ARENA_NEW(arena, int64_t, 2 * (size_t)TN_MAX_RANK);
  TN_TRY(arena_status(arena));
  argument->layout = layout;
  if (given) {
    TN_TRY(layout_init(layout, dims, given->dtype, given->rank, given->shape, NULL));
    return check_port(port, &layout->view);
  }
  int64_t shape[TN_MAX_RANK];
  for (int32_t axis = 0; axis < port->rank; axis++) {
    shape[axis] = port->shape[axis] < 0 ? stand_in : port->shape[axis];
  }
  return layout_init(layout, dims, port->dtype, (uint32_t)port->rank, shape, NULL);
}

static void list_shapes(tn_list *list, const tn_graph *graph, const struct plan *plan) {
  for (size_t i = 0; i < graph->values.count; i++) {
    explain_shape(list, plan->shapes[i]);
  }
}

static tn_status answer(tn_context *context, const struct question *question, struct arena *arena,
                        tn_list *list) {
  tn_graph *graph = question->graph;
  struct argument *inputs = ARENA_NEW(arena, struct argument, graph->inputs.count);
  TN_TRY(arena_status(arena));
  for (size_t i = 0; i < graph->inputs.count; i++) {
    const tn_view *given = question->inputs ? question->inputs[i] : NULL;
    TN_TRY(
        make_argument(arena, &graph->inputs.items[i].port, given, question->stand_in, &inputs[i]));
  }
  const struct plan_request request = {
      .setting = context->setting, .inputs = inputs, .purpose = question->purpose};
  struct plan *plan = NULL;
  TN_TRY(plan_create_apart(context, graph, &request, &plan));
  if (question->purpose == PLAN_FOR_SHAPES) {
    list_shapes(list, graph, plan);
  } else {
    explain_nodes(context, list, graph, plan, NULL);
  }
  plan_release(plan);
  return TN_OK;
}

static tn_status ask(tn_context *context, struct question question, uint32_t input_count,
                     tn_list **out_list) {
  const tn_graph *graph = question.graph;
  if (graph->runtime != context->runtime) {
    return invalid("the graph belongs to another runtime");
  }
  if (input_count != 0 && (input_count != graph->inputs.count || !question.inputs)) {
    return invalid("the graph has %zu inputs, not %u", graph->inputs.count,
                   question.inputs ? input_count : 0);
  }
  question.inputs = input_count ? question.inputs : NULL;
  tn_list *list = NULL;
  TN_TRY(list_create(&context->runtime->platform, &list));
  tn_status status = context_begin(context);
  if (status == TN_OK) {
    struct arena arena = arena_make(&context->runtime->platform);
    const bool was_asking = context->only_asks;
    context->only_asks = true;
    status = answer(context, &question, &arena, list);
    context->only_asks = was_asking;
    status = context_end(context, status);
    arena_free(&arena);
  }
  return list_finish(list, status, out_list);
}

tn_status tn_graph_infer(tn_context *context, tn_graph *graph, const tn_view *const *inputs,
                         uint32_t input_count, int64_t stand_in, tn_list **out_list) {
  REQUIRE(context && graph && stand_in >= 0 && out_list);
  return ask(context, (struct question){graph, inputs, stand_in, PLAN_FOR_SHAPES}, input_count,
             out_list);
}

tn_status tn_graph_advise(tn_context *context, tn_graph *graph, const tn_view *const *inputs,
                          uint32_t input_count, int64_t stand_in, tn_list **out_list) {
  REQUIRE(context && graph && stand_in >= 0 && out_list);
  return ask(context, (struct question){graph, inputs, stand_in, PLAN_FOR_ADVICE}, input_count,
             out_list);
}
