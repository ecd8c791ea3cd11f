// Tells observers where in a graph the work is, and what a step computes.
#include "graph/run.h"

struct site site_of_node(const tn_context *context, const tn_graph *graph, bool is_own,
                         const struct node_placement *placed) {
  const struct site *outer = context->site;
  struct site site = {.node = -1, .op = placed->op, .nesting = context->nesting, .node_count = 1};
  if (outer && outer->node >= 0) {
    site.graph = outer->graph;
    site.node = outer->node;
    site.name = outer->name;
    site.part_of = outer->graph->nodes.items[outer->node].op->text;
    site.is_folding = outer->is_folding;
  } else if (is_own) {
    const struct graph_node *node = &graph->nodes.items[placed->origin];
    site.graph = (tn_graph *)graph;
    site.node = (int32_t)placed->origin;
    site.name = node->name;
    site.part_of = placed->depth != 0 || placed->op != node->op ? node->op->text : NULL;
  }
  return site;
}

struct site site_of_step(const struct plan_run *run, const struct step *step) {
  const struct site *outer = run->context->site;
  const uint32_t node = step->region ? step->region->leader : step->node;
  struct site site = site_of_node(run->context, run->request.graph, !run->request.is_nested,
                                  &run->plan->nodes[node]);
  site.region = step->region;
  site.node_count = step->region ? step->region->count : 1;
  if (site.graph == run->request.graph && !(outer && outer->node >= 0)) {
    site.outputs = step->outputs;
    site.graph_values = run->plan->graph_values;
  }
  return site;
}

tn_status plan_run_observed(const struct run_request *request) {
  tn_context *context = request->context;
  struct observed run;
  observed_init(&run, context, TN_OBSERVE_RUN);
  run.setting = &request->plan->setting;
  run.observation.graph = (tn_graph *)request->graph;
  run.observation.inputs = request->inputs;
  run.observation.input_count = (uint32_t)request->graph->inputs.count;
  run.observation.output_count = (uint32_t)request->graph->outputs.count;
  struct target target;
  TN_TRY(context_target(context, &request->plan->setting, &target));
  run.observation.backend = target.slot->backend->name->text;
  TN_TRY(observed_begin(&run));
  return observed_end(&run, plan_run(request), request->outputs);
}

static tn_status add_inputs(tn_graph *graph, const struct signature *signature,
                            tn_value_id *values) {
  for (uint32_t i = 0; i < signature->given_count; i++) {
    const struct operand *input = &signature->inputs[i];
    tn_graph_port port = {.size = sizeof port, .name = "", .rank = TN_ANY_RANK};
    if (input->present) {
      port.dtype = input->layout.view.dtype;
      port.rank = (int32_t)input->layout.view.rank;
      port.shape = input->layout.view.shape;
    }
    TN_TRY(tn_graph_add_input(graph, &port, &values[i]));
    values[i] = input->present ? values[i] : TN_NO_VALUE;
  }
  return TN_OK;
}

static tn_status add_region(tn_graph *graph, const struct region_calls *region) {
  for (const struct graph_node *node = region->nodes; node < region->nodes + region->count;
       node++) {
    tn_value_id *outputs = ARENA_NEW(&graph->arena, tn_value_id, node->output_count);
    TN_TRY(arena_status(&graph->arena));
    TN_TRY(tn_graph_add_node(graph, node->op->text, node->name, node->inputs, node->input_count,
                             node->attrs.items, node->attrs.count, outputs, node->output_count));
  }
  return TN_OK;
}

static tn_status fill(tn_graph *graph, const struct observed *step) {
  const tn_observation *observation = &step->observation;
  const struct region_calls *region = step->site ? step->site->region : NULL;
  tn_value_id *inputs = ARENA_NEW(&graph->arena, tn_value_id, observation->input_count);
  tn_value_id *outputs = ARENA_NEW(&graph->arena, tn_value_id, observation->output_count);
  TN_TRY(arena_status(&graph->arena));
  TN_TRY(add_inputs(graph, &step->binding->signature, inputs));
  if (region) {
    TN_TRY(add_region(graph, region));
    outputs = region->outputs;
  } else {
    TN_TRY(tn_graph_add_node(graph, observation->op, observation->name, inputs,
                             observation->input_count, observation->attrs, observation->attr_count,
                             outputs, observation->output_count));
  }
  for (uint32_t i = 0; i < observation->output_count; i++) {
    const tn_graph_port port = {.size = sizeof port, .name = "", .rank = TN_ANY_RANK};
    TN_TRY(tn_graph_add_output(graph, &port, outputs[i]));
  }
  return TN_OK;
}

tn_status tn_observation_graph(const tn_observation *observation, tn_graph **out_graph) {
  REQUIRE(observation && out_graph && observation->kind == TN_OBSERVE_STEP && observation->frame);
  tn_graph *graph = NULL;
  TN_TRY(tn_graph_create(observation->context->runtime, &graph));
  const tn_status status = fill(graph, observation->frame);
  if (status != TN_OK) {
    tn_graph_release(graph);
    return status;
  }
  *out_graph = graph;
  return TN_OK;
}
