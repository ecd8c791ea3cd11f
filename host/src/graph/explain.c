// Says where each node of a plan runs.
#include "graph/explain.h"

#include "graph/bodies.h"
#include "graph/pad.h"
#include "graph/pieces.h"

#define CONVERTED "the converted variable of input"

struct explanation {
  tn_context *context;
  tn_list *list;
  const tn_graph *graph;
  const struct plan *plan;
};

static void name_first_candidate(const struct explanation *of, const struct atom *op,
                                 tn_node_info *info) {
  const struct op_slot *slot = snapshot_op(of->context->snapshot, op);
  struct target target;
  struct candidate first;
  if (!slot->schema || context_target(of->context, &of->plan->setting, &target) != TN_OK) {
    return;
  }
  struct choice choice = choice_begin(slot, target.slot);
  if (slot->schema->def.flags & TN_OP_VIEW) {
    info->placement = TN_PLACED_VIEW;
    info->backend = list_string(of->list, target.slot->backend->name->text);
  } else if (choice_next(&choice, &first)) {
    info->backend = list_string(of->list, first.kernel->def.backend);
    info->plugin = list_string(of->list, first.kernel->module->name);
    info->flags = first.flags;
    info->reason = first.flags == TN_CANDIDATE_FALLBACK ? NO_OWN_KERNEL : "";
  }
}

static const char *target_name(const struct explanation *of) {
  struct target target;
  const bool found = context_target(of->context, &of->plan->setting, &target) == TN_OK;
  return list_string(of->list, found ? target.slot->backend->name->text : NULL);
}

static const char *describe_outputs(const struct explanation *of,
                                    const struct node_placement *placed) {
  struct text outputs;
  text_clear(&outputs);
  for (uint32_t i = 0; i < placed->output_count; i++) {
    const tn_view *shape = of->plan->shapes[placed->first_output + (int32_t)i];
    text_separate(&outputs, ", ");
    if (shape) {
      text_add_view(&outputs, shape);
    } else {
      text_add(&outputs, "?");
    }
  }
  return list_string(of->list, outputs.data);
}

static void add_copy(const struct explanation *of, tn_node_info *info, const char *what,
                     uint32_t index, const tn_view *view) {
  struct text text;
  text_clear(&text);
  text_add(&text, "%s", info->copies);
  text_separate(&text, ", ");
  text_add(&text, "%s %u (", what, index);
  text_add_view(&text, view);
  text_add(&text, ")");
  info->copies = list_string(of->list, text.data);
  info->copied_bytes += dense_bytes(view);
}

// A constant's dense form is made once, and kept.
static void add_copies(const struct explanation *of, const struct node_placement *placed,
                       tn_node_info *info) {
  const struct signature *signature =
      placed->leads && placed->binding ? &placed->binding->signature : NULL;
  const uint32_t count = signature ? signature->given_count : 0;
  for (uint32_t i = 0; i < count; i++) {
    const struct operand *input = &signature->inputs[i];
    const bool is_copied = input->densify || (placed->binding->pieces.plan && input->present &&
                                              !is_dense(&input->layout.view));
    if (is_copied && !input->constant) {
      add_copy(of, info, "strided input", i, &input->layout.view);
    }
  }
}

// A branch or a loop makes what it captures dense, once for all its turns.
static void add_capture_copies(const struct explanation *of, const struct step *step,
                               tn_node_info *info) {
  if (!step || !step->late || !step->late->control) {
    return;
  }
  for (uint32_t i = step->late->control->own_count; i < step->input_count; i++) {
    const tn_view *shape = of->plan->shapes[step->inputs[i]];
    if (shape && !(shape->flags & TN_VIEW_DENSE) && !of->plan->constants[step->inputs[i]]) {
      add_copy(of, info, "strided input", i, shape);
    }
  }
}

static tn_node_info describe_node(const struct explanation *of,
                                  const struct node_placement *placed) {
  tn_list *list = of->list;
  const struct binding *binding = placed->binding;
  const bool runs = binding && placed->placement != TN_PLACED_FOLDED;
  tn_node_info info = {
      .size = sizeof info,
      .placement = placed->placement,
      .name = list_string(list, placed->name),
      .op = list_string(list, placed->op->text),
      .backend = list_string(list, binding ? binding->origin.backend : NULL),
      .plugin = list_string(list, binding ? binding->choice.plugin : NULL),
      .kernel = list_string(list, binding ? binding->choice.kernel : NULL),
      .implementation = list_string(list, binding ? binding->choice.implementation : NULL),
      .reason = list_string(list, runs ? binding->choice.rejections : placed->refusal),
      .outputs = describe_outputs(of, placed),
      .region = placed->region,
      .flags = runs ? binding->choice.candidate_flags : 0,
      .node = placed->origin,
      .depth = placed->depth,
      .copies = ""};
  if (placed->placement == TN_PLACED_DYNAMIC) {
    name_first_candidate(of, placed->op, &info);
  } else if (placed->placement == TN_PLACED_CONTROL) {
    info.backend = target_name(of);
  }
  add_copies(of, placed, &info);
  return info;
}

static bool is_live(const struct node_placement *placed) {
  return placed->rewrite == NOT_REWRITTEN && placed->placement != TN_PLACED_UNUSED;
}

// What a node's pieces come to, taken together.
static void sum_up(const struct explanation *of, const struct node_placement *first,
                   const struct node_placement *end, tn_node_info *info) {
  const bool is_branch = first->rewrite == BRANCH_TAKEN;
  *info = describe_node(of, first);
  info->placement = is_branch ? TN_PLACED_CONTROL : TN_PLACED_DECOMPOSED;
  info->backend = target_name(of);
  info->reason =
      is_branch ? "its condition is constant, so its branch is part of the plan" : NO_OWN_KERNEL;
  if (!is_branch) {
    const struct schema *schema = snapshot_op(of->context->snapshot, first->op)->schema;
    assert(schema); // the plan is current
    info->plugin = list_string(of->list, schema->module->name);
    info->kernel = "decomposition";
    info->flags = TN_CANDIDATE_DECOMPOSED;
  }
  for (const struct node_placement *piece = first; piece < end; piece++) {
    if (is_live(piece) && piece->binding && piece->placement != TN_PLACED_FOLDED) {
      info->flags |= piece->binding->choice.candidate_flags & TN_CANDIDATE_FALLBACK;
      add_copies(of, piece, info);
    } else if (piece->placement == TN_PLACED_NOWHERE) {
      info->placement = TN_PLACED_NOWHERE;
      info->reason = list_string(of->list, piece->refusal);
    }
  }
}

// A node that was only respelled is told of by the last node that does its work.
static tn_node_info describe_origin(const struct explanation *of, uint32_t origin) {
  const struct node_placement *first = of->plan->nodes + plan_first_node(of->plan, origin);
  const struct node_placement *end = of->plan->nodes + plan_first_node(of->plan, origin + 1);
  const struct node_placement *principal = NULL;
  bool has_pieces = false;
  for (const struct node_placement *at = first; at < end; at++) {
    has_pieces = has_pieces || at->rewrite == DECOMPOSED || at->rewrite == BRANCH_TAKEN;
    if (at->rewrite == NOT_REWRITTEN && !at->is_conversion && (!principal || is_live(at))) {
      principal = at;
    }
  }
  tn_node_info info = describe_node(of, principal ? principal : first);
  if (has_pieces) {
    sum_up(of, first, end, &info);
  } else if (!principal) {
    info.placement = TN_PLACED_VIEW; // its result is a value that was there already
    info.backend = target_name(of);
  }
  info.op = list_string(of->list, first->op->text);
  info.outputs = describe_outputs(of, first);
  return info;
}

static tn_node_info *info_of(const struct explanation *of, int32_t node) {
  return node < 0 ? NULL : (tn_node_info *)tn_list_at(of->list, (size_t)node);
}

// The run makes each strided input dense before its first reader, and each view dense for the
// caller.
static void add_border_copies(const struct explanation *of, tn_tensor *const *inputs) {
  const tn_graph *graph = of->graph;
  uint32_t *strided =
      ARENA_NEW(&of->list->arena, uint32_t, graph->values.count); // 1 more than the input
  if (!strided) {
    return;
  }
  for (uint32_t i = 0; inputs && i < graph->inputs.count; i++) {
    strided[graph->inputs.items[i].value] =
        inputs[i] && !is_dense(&inputs[i]->layout.view) ? i + 1 : 0;
  }
  for (int32_t i = 0; i < (int32_t)graph->nodes.count && info_of(of, i); i++) {
    const struct graph_node *node = &graph->nodes.items[i];
    for (const tn_value_id *value = node->inputs; value < node->inputs + node->input_count;
         value++) {
      if (*value >= 0 && strided[*value]) {
        add_copy(of, info_of(of, i), "the graph's strided input", strided[*value] - 1,
                 of->plan->shapes[*value]);
        strided[*value] = 0;
      }
    }
  }
  for (uint32_t i = 0; i < graph->outputs.count; i++) {
    tn_node_info *info = info_of(of, graph->values.items[graph->outputs.items[i].value].producer);
    const tn_view *shape = of->plan->shapes[of->plan->outputs[i]];
    if (info && shape && info->placement == TN_PLACED_VIEW && !(shape->flags & TN_VIEW_DENSE)) {
      add_copy(of, info, "the graph's strided output", i, shape);
    }
  }
}

// What a run with variables copies of them: one whose update is not in place, or that it converts.
static void add_variable_copies(const struct explanation *of, const struct step *step) {
  const struct node_placement *placed = &of->plan->nodes[step->node];
  tn_node_info *info = info_of(of, (int32_t)placed->origin);
  const uint32_t count = step->updates ? step->output_count : 0;
  for (uint32_t i = 0; i < count; i++) {
    const struct update *update = &step->updates[i];
    if (update->is_of_variable && (update->slot == 0 || !update->signature)) {
      add_copy(of, info, "the variable of input", update->input,
               of->plan->shapes[step->outputs[i]]);
    }
  }
  if (placed->converted_variable != 0) {
    add_copy(of, info, CONVERTED, placed->converted_variable - 1,
             of->plan->shapes[step->outputs[0]]);
  }
}

// These conversions are no steps, so the node that gives the variable's output tells of them.
static void add_other_forms(const struct explanation *of) {
  const size_t count = of->plan->wide_inputs ? of->graph->inputs.count : 0;
  for (uint32_t i = 0; i < count; i++) {
    const struct graph_port *input = &of->graph->inputs.items[i];
    const struct wide_input *wide = &of->plan->wide_inputs[i];
    if (wide->needs_both) {
      const tn_value_id output = of->graph->outputs.items[input->tie].value;
      add_copy(of, info_of(of, of->graph->values.items[output].producer), CONVERTED, i,
               of->plan->shapes[wide->is_kept ? input->value : wide->value]);
    }
  }
}

void explain_nodes(tn_context *context, tn_list *list, const tn_graph *graph,
                   const struct plan *plan, tn_tensor *const *inputs) {
  const struct explanation of = {context, list, graph, plan};
  for (uint32_t i = 0; i < graph->nodes.count; i++) {
    const tn_node_info info = describe_origin(&of, i);
    list_add(list, &info);
  }
  if (list->arena.failed) {
    return;
  }
  for (const struct step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
    add_capture_copies(&of, step, info_of(&of, (int32_t)plan->nodes[step->node].origin));
    add_variable_copies(&of, step);
  }
  add_other_forms(&of);
  add_border_copies(&of, inputs);
}

// Where a plan lies within the one that is being explained.
struct nest {
  uint32_t node, depth;
  bool is_within; // else it is that one
};

static tn_status list_pieces(const struct explanation *of, struct nest nest);

static tn_status list_body(const struct explanation *of, const struct control *control,
                           tn_graph *body, const struct argument *inputs, struct nest nest) {
  const struct plan_request request = {.setting = of->plan->setting, .purpose = PLAN_FOR_ADVICE};
  struct plan *plan = NULL;
  tn_status status =
      body ? plan_first_turn(of->context, control, body, inputs, request, &plan) : TN_OK;
  status = is_passing(status) ? status : TN_OK; // a body that does not fit may never run
  if (plan) {
    status = list_pieces(&(struct explanation){of->context, of->list, body, plan}, nest);
  }
  plan_release(plan);
  return status;
}

static tn_status list_bodies(const struct explanation *of, const struct step *step,
                             struct nest nest) {
  const struct control *control = step->late->control;
  struct argument *inputs = ARENA_NEW(&of->list->arena, struct argument, step->input_count);
  struct slicing *layouts = ARENA_NEW(&of->list->arena, struct slicing, step->input_count);
  TN_TRY(arena_status(&of->list->arena));
  for (uint32_t i = 0; i < step->input_count; i++) {
    const tn_view *shape = step->inputs[i] < 0 ? NULL : of->plan->shapes[step->inputs[i]];
    if (shape) {
      tn_tensor *constant = of->plan->constants[step->inputs[i]];
      layout_init_dense(&layouts[i].slice, layouts[i].dims, shape);
      inputs[i] = (struct argument){&layouts[i].slice, constant, constant != NULL};
    }
  }
  TN_TRY(list_body(of, control, control->def.body, inputs, nest));
  return list_body(of, control, control->def.else_body, inputs, nest);
}

static tn_status list_within(const struct explanation *of, const struct step *step,
                             struct nest nest) {
  const struct node_placement *placed = &of->plan->nodes[step->node];
  const struct nest inner = {nest.is_within ? nest.node : placed->origin,
                             nest.depth + placed->depth + 1, true};
  if (step->binding && step->binding->pieces.plan) {
    const struct binding_pieces *pieces = &step->binding->pieces;
    return list_pieces(&(struct explanation){of->context, of->list, pieces->graph, pieces->plan},
                       inner);
  }
  return step->late && step->late->control ? list_bodies(of, step, inner) : TN_OK;
}

static tn_status list_pieces(const struct explanation *of, struct nest nest) {
  const struct plan *plan = of->plan;
  const struct step **steps = ARENA_NEW(&of->list->arena, const struct step *, plan->node_count);
  TN_TRY(arena_status(&of->list->arena));
  for (uint32_t i = 0; i < plan->step_count; i++) {
    steps[plan->steps[i].node] = &plan->steps[i];
  }
  for (size_t i = 0; i < plan->node_count; i++) {
    const struct node_placement *placed = &plan->nodes[i];
    if (is_live(placed) && placed->placement != TN_PLACED_DECOMPOSED &&
        (nest.is_within || placed->ordinal != 0)) {
      tn_node_info info = describe_node(of, placed);
      info.node = nest.is_within ? nest.node : placed->origin;
      info.depth += nest.depth;
      add_capture_copies(of, steps[i], &info);
      list_add(of->list, &info);
    }
    if (steps[i]) {
      TN_TRY(list_within(of, steps[i], nest));
    }
  }
  return TN_OK;
}

static tn_status flag_fallback_in_bodies(const struct explanation *of) {
  if (of->graph->depth == 0) {
    return TN_OK;
  }
  struct explanation within = *of;
  TN_TRY(list_create(&of->context->runtime->platform, &within.list));
  tn_list *pieces = NULL;
  TN_TRY(list_finish(within.list, list_pieces(&within, (struct nest){0}), &pieces));
  for (size_t i = 0; i < tn_list_count(pieces); i++) {
    const tn_node_info *piece = tn_list_at(pieces, i);
    info_of(of, (int32_t)piece->node)->flags |= piece->flags & TN_CANDIDATE_FALLBACK;
  }
  tn_list_release(pieces);
  return TN_OK;
}

void explain_shape(tn_list *list, const tn_view *shape) {
  struct layout layout = {.view.size = sizeof(tn_view)};
  int64_t *dims = shape ? ARENA_NEW(&list->arena, int64_t, 2 * (size_t)shape->rank) : NULL;
  if (dims) {
    layout_init_dense(&layout, dims, shape);
  }
  list_add(list, &layout.view);
}

enum subject { OF_NODES, OF_PIECES, OF_OUTPUTS };

static tn_status list_plan(tn_context *context, tn_list *list, tn_graph *graph,
                           tn_tensor *const *inputs, uint32_t input_count, enum subject subject) {
  struct plan *plan = NULL;
  TN_TRY((subject == OF_OUTPUTS ? plan_for : plan_for_variables)(context, graph, inputs,
                                                                 input_count, &plan));
  const struct explanation of = {context, list, graph, plan};
  tn_status status = TN_OK;
  if (subject == OF_OUTPUTS) {
    for (size_t i = 0; i < graph->outputs.count; i++) {
      explain_shape(list, plan->shapes[plan->outputs[i]]);
    }
  } else if (subject == OF_PIECES) {
    status = list_pieces(&of, (struct nest){0});
  } else {
    explain_nodes(context, list, graph, plan, inputs);
    status = list->arena.failed ? TN_OK : flag_fallback_in_bodies(&of);
  }
  plan_release(plan);
  return status;
}

static tn_status explain(tn_context *context, tn_graph *graph, tn_tensor *const *inputs,
                         uint32_t input_count, enum subject subject, tn_list **out_list) {
  tn_list *list = NULL;
  TN_TRY(list_create(&context->runtime->platform, &list));
  tn_status status = context_begin(context);
  if (status == TN_OK) {
    struct padded padded;
    status = pad_inputs(context, graph, inputs, input_count, &padded);
    if (status == TN_OK) {
      status = list_plan(context, list, graph, padded.inputs, input_count, subject);
    }
    padded_release(&padded);
    status = context_end(context, status);
  }
  return list_finish(list, status, out_list);
}

tn_status tn_graph_explain(tn_context *context, tn_graph *graph, tn_tensor *const *inputs,
                           uint32_t input_count, tn_list **out_list) {
  REQUIRE(context && graph && out_list);
  return explain(context, graph, inputs, input_count, OF_NODES, out_list);
}

tn_status tn_graph_explain_pieces(tn_context *context, tn_graph *graph, tn_tensor *const *inputs,
                                  uint32_t input_count, tn_list **out_list) {
  REQUIRE(context && graph && out_list);
  return explain(context, graph, inputs, input_count, OF_PIECES, out_list);
}

tn_status tn_graph_plan(tn_context *context, tn_graph *graph, tn_tensor *const *inputs,
                        uint32_t input_count, tn_list **out_list) {
  REQUIRE(context && graph && out_list);
  return explain(context, graph, inputs, input_count, OF_OUTPUTS, out_list);
}
