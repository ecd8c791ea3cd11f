// Keeps a float16 variable in float32 between runs, where float16 is only storage.
//
// Its readers want float32, and converting a whole cache for each token would cost more than they
// do. So if all that becomes of it is that ops move updates into it, only those are rounded, and it
// holds just the values that float16 would. widen.c rewrites those ops. The variable then has two
// values in the plan, and the run supplies whichever are read.
#include "call/cache.h"
#include "graph/planner.h"
#include "graph/run.h"
#include "graph/widen.h"

static bool is_half_variable(const struct graph_port *input) {
  return input->tie >= 0 && input->port.dtype == TN_FLOAT16;
}

bool has_half_variables(const tn_graph *graph) {
  bool found = false;
  for (size_t i = 0; i < graph->inputs.count; i++) {
    found = found || is_half_variable(&graph->inputs.items[i]);
  }
  return found;
}

// What a value is an update or a view of, or else -1. Lowering may drop a view that changes
// nothing.
static tn_value_id updated_value(const struct planner *planner, tn_value_id value) {
  const int32_t producer = value_at(planner, value)->producer;
  if (producer < 0) {
    return TN_NO_VALUE;
  }
  const uint32_t index = (uint32_t)producer;
  const struct graph_node *node = node_at(planner, index);
  return op_flags(planner, index) & TN_OP_VIEW
             ? node->inputs[0]
             : update_source(planner, index, (uint32_t)(value - node->first_output));
}

// Marks the updates that lead to a variable's output, and gives the value that they begin with. No
// value is walked over twice.
static tn_value_id trace_updates(struct planner *planner, tn_value_id value) {
  while (!value_at(planner, value)->is_cache && updated_value(planner, value) >= 0) {
    value_at(planner, value)->is_cache = true;
    value = updated_value(planner, value);
  }
  return value;
}

static tn_status add_wide_form(struct planner *planner, uint32_t index) {
  const tn_value_id half = planner->graph->inputs.items[index].value;
  const tn_view *view = &value_at(planner, half)->layout->view;
  struct layout *layout = ARENA_NEW(&planner->scratch, struct layout, 1);
  int64_t *dims = ARENA_NEW(&planner->scratch, int64_t, 2 * (size_t)view->rank);
  tn_value_id wide = TN_NO_VALUE;
  TN_TRY(arena_status(&planner->scratch));
  TN_TRY(layout_init(layout, dims, TN_FLOAT32, view->rank, view->shape, NULL));
  TN_TRY(planner_add_value(planner, NULL, &wide));
  value_at(planner, wide)->layout = layout;
  value_at(planner, half)->wide = planner->plan->wide_inputs[index].value = wide;
  value_at(planner, half)->was_narrowed = value_at(planner, half)->is_exact = true;
  return TN_OK;
}

tn_status planner_widen_variables(struct planner *planner) {
  const tn_graph *graph = planner->graph;
  struct plan *plan = planner->plan;
  if (!plan->is_for_half_variables || !planner->conversion) {
    return TN_OK;
  }
  plan->wide_inputs = ARENA_NEW(&plan->arena, struct wide_input, graph->inputs.count);
  TN_TRY(arena_status(&plan->arena));
  for (uint32_t i = 0; i < graph->inputs.count; i++) {
    const struct graph_port *input = &graph->inputs.items[i];
    const struct value_state *value = value_at(planner, input->value);
    plan->wide_inputs[i].value = TN_NO_VALUE;
    if (is_half_variable(input) && !value->constant && !value->written &&
        plan->outputs[input->tie] != input->value &&
        trace_updates(planner, plan->outputs[input->tie]) == input->value) {
      TN_TRY(add_wide_form(planner, i));
    }
  }
  return TN_OK;
}

void planner_keep_variables_wide(struct planner *planner) {
  struct plan *plan = planner->plan;
  const size_t count = plan->wide_inputs ? planner->graph->inputs.count : 0;
  for (size_t i = 0; i < count; i++) {
    if (plan->wide_inputs[i].value < 0) {
      continue;
    }
    tn_value_id *output = &plan->outputs[planner->graph->inputs.items[i].tie];
    if (value_at(planner, *output)->is_exact) {
      *output = value_at(planner, *output)->wide;
      plan->wide_inputs[i].is_kept = true;
    }
  }
}

void planner_find_other_forms(const struct planner *planner) {
  const size_t count = planner->plan->wide_inputs ? planner->graph->inputs.count : 0;
  for (size_t i = 0; i < count; i++) {
    struct wide_input *wide = &planner->plan->wide_inputs[i];
    const tn_value_id other = wide->is_kept ? planner->graph->inputs.items[i].value : wide->value;
    wide->needs_both = other >= 0 && value_at(planner, other)->needed;
  }
}

tn_status convert_whole(tn_context *context, const struct setting *setting, tn_tensor *source,
                        tn_tensor **out_tensor) {
  const struct schema *schema = context->snapshot->conversion;
  if (!schema) {
    return fail(
        TN_NOT_FOUND,
        "a float16 variable is kept in float32, and no loaded plugin has an op that converts it");
  }
  const tn_dtype dtype = source->layout.view.dtype == TN_FLOAT16 ? TN_FLOAT32 : TN_FLOAT16;
  const tn_attr attr = conversion_attr(schema->def.attrs[0].name, dtype);
  struct invocation invocation = {.op = schema->name,
                                  .setting = *setting,
                                  .inputs = &source,
                                  .outputs = out_tensor,
                                  .input_count = 1,
                                  .output_count = 1,
                                  .attrs = {&attr, 1}};
  invocation.setting.folding = true;
  *out_tensor = NULL;
  return cache_call(context, &invocation);
}

tn_status take_wide_input(struct plan_run *run, uint32_t index) {
  const struct wide_input *input = &run->plan->wide_inputs[index];
  tn_tensor **half = &run->values[run->request.graph->inputs.items[index].value];
  tn_tensor **wide = &run->values[input->value];
  tn_tensor *given = *half;
  if (input->is_kept) {
    *wide = given;
    *half = NULL;
  }
  tn_tensor **other = input->is_kept ? half : wide;
  return input->needs_both ? convert_whole(run->context, &run->plan->setting, given, other) : TN_OK;
}
