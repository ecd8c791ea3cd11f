// Plans control nodes: takes a branch whose condition is constant, and infers what the rest give.
//
// An output's shape is known only if it is the same for either branch, or after any number of
// turns. A body that cannot be inferred is no error yet, since it may never run.
#include "graph/bodies.h"

#include "graph/planner.h"

static tn_status scan_axis(const struct control *control, uint32_t which, uint32_t rank,
                           uint32_t *out_axis) {
  const int64_t axis = control->def.kind == TN_CONTROL_SCAN ? control->def.axes[which] : 0;
  if (axis < -(int64_t)rank || axis >= rank) {
    return invalid("it goes along axis %lld of a tensor of rank %u", (long long)axis, rank);
  }
  *out_axis = (uint32_t)(axis < 0 ? axis + rank : axis);
  return TN_OK;
}

tn_status slicing_init(struct slicing *slicing, const struct control *control, uint32_t which,
                       const tn_view *whole) {
  uint32_t along = 0;
  int64_t shape[TN_MAX_RANK];
  int64_t strides[TN_MAX_RANK];
  TN_TRY(scan_axis(control, which, whole->rank, &along));
  for (uint32_t axis = 0; axis + 1 < whole->rank; axis++) {
    shape[axis] = whole->shape[axis + (axis >= along)];
    strides[axis] = whole->strides[axis + (axis >= along)];
  }
  const int64_t step =
      whole->count == 0 ? 0 : whole->strides[along] * (int64_t)TN_DTYPE_SIZE(whole->dtype);
  const bool backwards =
      control->def.kind == TN_CONTROL_SCAN && control->def.directions[which] != 0;
  slicing->count = whole->shape[along];
  slicing->first = backwards ? (slicing->count - 1) * step : 0;
  slicing->step = backwards ? -step : step;
  return layout_init(&slicing->slice, slicing->dims, whole->dtype, whole->rank - 1, shape, strides);
}

tn_status stack_layout(struct layout *layout, int64_t *dims, const struct control *control,
                       uint32_t stack, const tn_view *item, int64_t count) {
  uint32_t along = 0;
  int64_t shape[TN_MAX_RANK + 1];
  const uint32_t scanned = control->def.kind == TN_CONTROL_SCAN ? control->def.scanned_count : 0;
  TN_TRY(scan_axis(control, scanned + stack, item->rank + 1, &along));
  for (uint32_t axis = 0; axis < item->rank; axis++) {
    shape[axis + (axis >= along)] = item->shape[axis];
  }
  shape[along] = count;
  return layout_init(layout, dims, item->dtype, item->rank + 1, shape, NULL);
}

tn_status read_scalar(tn_context *context, tn_tensor *tensor, tn_dtype dtype, const char *what,
                      int64_t *out_value) {
  const tn_view *view = &tensor->layout.view;
  if (view->dtype != dtype || view->count != 1) {
    struct text text;
    text_clear(&text);
    text_add_view(&text, view);
    return invalid("its %s must be one %s, not %s", what, tn_dtype_name(dtype), text.data);
  }
  union {
    int64_t number;
    uint8_t truth;
  } value;
  TN_TRY(tensor_read(&context->workspace, tensor, &value, TN_DTYPE_SIZE(dtype)));
  *out_value = dtype == TN_BOOL ? value.truth : value.number;
  return TN_OK;
}

static tn_status first_turn_inputs(struct arena *arena, const struct control *control,
                                   struct argument *inputs) {
  const uint32_t first_scanned = control->carried_count;
  for (uint32_t i = 0; i < control->own_count; i++) {
    inputs[i] = (struct argument){.layout = inputs[i].layout};
  }
  if (control->def.kind == TN_CONTROL_LOOP) {
    struct slicing *turn = ARENA_NEW(arena, struct slicing, 1);
    TN_TRY(arena_status(arena));
    inputs[0].layout = &turn->slice;
    inputs[1] = (struct argument){&control->yes->layout, control->yes, true};
    return layout_init(&turn->slice, turn->dims, TN_INT64, turn_rank(control), &(int64_t){1}, NULL);
  }
  for (uint32_t i = first_scanned; i < control->own_count; i++) {
    struct slicing *slicing = ARENA_NEW(arena, struct slicing, 1);
    TN_TRY(arena_status(arena));
    if (inputs[i].layout) {
      TN_TRY(slicing_init(slicing, control, i - first_scanned, &inputs[i].layout->view));
      inputs[i].layout = &slicing->slice;
    }
  }
  return TN_OK;
}

tn_status plan_first_turn(tn_context *context, const struct control *control, tn_graph *body,
                          const struct argument *inputs, struct plan_request request,
                          struct plan **out_plan) {
  if (control->def.kind == TN_CONTROL_IF) {
    request.inputs = inputs + 1;
    return plan_create_apart(context, body, &request, out_plan);
  }
  struct arena arena = arena_make(&context->runtime->platform);
  struct argument *own = arena_copy(&arena, inputs, body->inputs.count, sizeof *inputs);
  tn_status status = own ? first_turn_inputs(&arena, control, own) : out_of_memory();
  request.inputs = own;
  if (status == TN_OK) {
    status = plan_create_apart(context, body, &request, out_plan);
  }
  arena_free(&arena);
  return status;
}

// Leaves the plan null if the body cannot be inferred.
static tn_status infer_body(struct planner *planner, uint32_t index, tn_graph *body,
                            struct plan **out_plan) {
  const struct plan_request request = {.setting = planner->plan->setting,
                                       .purpose = PLAN_FOR_SHAPES};
  *out_plan = NULL;
  const tn_status status =
      plan_first_turn(planner->context, node_at(planner, index)->control, body,
                      planner_request(planner, index).inputs, request, out_plan);
  return is_passing(status) ? status : stop_check(&planner->context->workspace.stop, false);
}

static const tn_view *output_shape(const struct plan *plan, uint32_t output) {
  return plan ? plan->shapes[plan->outputs[output]] : NULL;
}

static bool agree(const tn_view *a, const tn_view *b) {
  return a && b && same_type_and_shape(a, b);
}

static tn_status infer_branches(struct planner *planner, uint32_t index, struct plan *plans[2]) {
  const struct graph_node *node = node_at(planner, index);
  TN_TRY(infer_body(planner, index, node->control->def.body, &plans[0]));
  TN_TRY(infer_body(planner, index, node->control->def.else_body, &plans[1]));
  for (uint32_t i = 0; i < node->output_count; i++) {
    if (agree(output_shape(plans[0], i), output_shape(plans[1], i))) {
      TN_TRY(planner_set_dense(planner, index, i, output_shape(plans[0], i)));
    }
  }
  return TN_OK;
}

static bool is_constant_true(const struct planner *planner, tn_tensor *tensor) {
  int64_t truth = 0;
  return tensor && read_scalar(planner->context, tensor, TN_BOOL, "condition", &truth) == TN_OK &&
         truth;
}

// -1 if only the run tells.
static int64_t count_turns(const struct planner *planner, const struct graph_node *node,
                           const struct plan *body) {
  const struct control *control = node->control;
  if (control->def.kind == TN_CONTROL_SCAN) {
    const struct layout *scanned = value_at(planner, node->inputs[control->carried_count])->layout;
    struct slicing slicing;
    return scanned && slicing_init(&slicing, control, 0, &scanned->view) == TN_OK ? slicing.count
                                                                                  : -1;
  }
  tn_tensor *limit = planner_argument(planner, node->inputs[0]).tensor;
  int64_t turns = 0;
  if (!limit || read_scalar(planner->context, limit, TN_INT64, "limit", &turns) != TN_OK ||
      (node->inputs[1] >= 0 &&
       !is_constant_true(planner, value_at(planner, node->inputs[1])->constant)) ||
      !is_constant_true(planner, body->constants[body->outputs[0]])) {
    return -1;
  }
  return turns < 0 ? 0 : turns;
}

static tn_status infer_loop(struct planner *planner, uint32_t index, struct plan **out_body) {
  const struct graph_node *node = node_at(planner, index);
  const struct control *control = node->control;
  const uint32_t first = first_carried_output(control);
  TN_TRY(infer_body(planner, index, control->def.body, out_body));
  for (uint32_t i = 0; i < control->carried_count; i++) {
    const struct layout *initial =
        value_at(planner, node->inputs[first_carried_input(control) + i])->layout;
    if (!initial || !agree(&initial->view, output_shape(*out_body, first + i))) {
      return TN_OK; // the next turn has other shapes, and so may all that it gives
    }
  }
  const int64_t turns = *out_body ? count_turns(planner, node, *out_body) : -1;
  for (uint32_t i = 0; i < node->output_count; i++) {
    const tn_view *view = output_shape(*out_body, first + i);
    struct layout stack;
    int64_t dims[2 * TN_MAX_RANK];
    if (i < control->carried_count) {
      TN_TRY(planner_set_dense(planner, index, i, view));
    } else if (view && turns > 0 &&
               stack_layout(&stack, dims, control, i - control->carried_count, view, turns) ==
                   TN_OK) {
      TN_TRY(planner_set_dense(planner, index, i, &stack.view));
    }
  }
  return TN_OK;
}

static tn_status take_branch(struct planner *planner, uint32_t index, tn_tensor *condition) {
  const struct graph_node *node = node_at(planner, index);
  int64_t holds = 0;
  TN_TRY(planner_failure(planner, index,
                         read_scalar(planner->context, condition, TN_BOOL, "condition", &holds)));
  const tn_graph *body = holds ? node->control->def.body : node->control->def.else_body;
  return planner_splice(planner, index, body, node->inputs + 1, BRANCH_TAKEN);
}

tn_status planner_lower_control(struct planner *planner, uint32_t index) {
  const struct graph_node *node = node_at(planner, index);
  const bool is_branch = node->control->def.kind == TN_CONTROL_IF;
  if (is_branch && !state_at(planner, index)->ordered) {
    TN_TRY(planner_fold_value(planner, node->inputs[0]));
    if (value_at(planner, node->inputs[0])->constant) {
      return take_branch(planner, index, value_at(planner, node->inputs[0])->constant);
    }
  }
  for (uint32_t i = 0; i < node->input_count; i++) {
    TN_TRY(planner_fold_value(planner, node->inputs[i]));
  }
  struct plan *plans[2] = {NULL, NULL};
  const tn_status status =
      is_branch ? infer_branches(planner, index, plans) : infer_loop(planner, index, plans);
  plan_release(plans[0]);
  plan_release(plans[1]);
  error_deliver();
  return status;
}
