// Runs control nodes: a branch once, and the body of a loop or a scan turn by turn.
#include "graph/bodies.h"
#include "graph/run.h"

// One run of a control node. It holds the body's inputs, outputs and items.
struct turns {
  struct plan_run *run;
  const struct control *control;
  tn_graph *body;
  struct arena arena;
  tn_tensor **inputs, **outputs; // the body's
  bool *is_constant, *is_owned;  // by its input
  struct slicing *slicings;      // by scanned tensor
  VECTOR(tn_tensor *) items;     // turn after turn
  int64_t count;                 // of the turns so far
};

static void replace(tn_tensor **slot, tn_tensor *tensor) {
  tensor_release(*slot);
  *slot = tensor;
}

static tn_status run_body(struct turns *turns, tn_tensor **outputs, bool may_share) {
  tn_context *context = turns->run->context;
  struct plan *plan = NULL;
  TN_TRY(plan_for_body(context, turns->body, &turns->run->plan->setting, turns->inputs,
                       turns->is_constant, &plan));
  tn_status status = TN_OK;
  for (size_t i = 0; status == TN_OK && i < turns->body->inputs.count; i++) {
    if (plan->written_inputs[i]) {
      status = invalid("its body writes its input '%s'", turns->body->inputs.items[i].port.name);
    }
  }
  if (status == TN_OK) {
    status = plan_run(&(struct run_request){.context = context,
                                            .graph = turns->body,
                                            .plan = plan,
                                            .inputs = turns->inputs,
                                            .outputs = outputs,
                                            .is_nested = true,
                                            .is_owned = turns->is_owned,
                                            .may_share = may_share});
  }
  plan_release(plan);
  return status;
}

// The body may update a carried value in place, unless an item or the graph around it has it too.
static void find_owned(struct turns *turns) {
  const uint32_t first = first_carried_input(turns->control);
  for (uint32_t i = first; i < first + turns->control->carried_count; i++) {
    turns->is_owned[i] = is_private(turns->inputs[i]);
  }
}

static tn_status begin_turn(struct turns *turns, tn_tensor *const *inputs) {
  const struct control *control = turns->control;
  struct pool *pool = turns->run->context->workspace.pool;
  tn_tensor *tensor = NULL;
  if (control->def.kind == TN_CONTROL_LOOP) {
    TN_TRY(tensor_new_from(pool, TN_INT64, turn_rank(control), &(int64_t){1}, &turns->count,
                           (struct origin){0}, &tensor));
    replace(&turns->inputs[0], tensor);
    return TN_OK;
  }
  for (uint32_t i = 0; i < control->def.scanned_count; i++) {
    const struct slicing *slicing = &turns->slicings[i];
    const uint32_t slot = control->carried_count + i;
    TN_TRY(tensor_new_view(pool, inputs[slot], &slicing->slice,
                           slicing->first + turns->count * slicing->step, &tensor));
    replace(&turns->inputs[slot], tensor);
  }
  return TN_OK;
}

static tn_status keep_item(struct turns *turns, uint32_t stack, tn_tensor **item) {
  if (turns->count != 0 &&
      !same_type_and_shape(&turns->items.items[stack]->layout.view, &(*item)->layout.view)) {
    return invalid(
        "the item for its output %u has another type or shape in turn %lld than in the first",
        turns->control->carried_count + stack, (long long)turns->count);
  }
  if (!vector_push(&turns->run->context->runtime->platform, &turns->items, *item)) {
    return out_of_memory();
  }
  *item = NULL;
  return TN_OK;
}

static tn_status end_turn(struct turns *turns, int64_t *out_goes_on) {
  const struct control *control = turns->control;
  tn_tensor **carried = turns->outputs + first_carried_output(control);
  for (uint32_t i = 0; i < control->carried_count; i++) {
    replace(&turns->inputs[first_carried_input(control) + i], carried[i]);
    carried[i] = NULL;
  }
  for (uint32_t i = 0; i < control->stack_count; i++) {
    TN_TRY(keep_item(turns, i, &carried[control->carried_count + i]));
  }
  turns->count++;
  if (control->def.kind == TN_CONTROL_LOOP) {
    TN_TRY(read_scalar(turns->run->context, turns->outputs[0], TN_BOOL, "body's condition",
                       out_goes_on));
    replace(&turns->outputs[0], NULL);
  }
  return TN_OK;
}

static tn_status read_bounds(struct turns *turns, tn_tensor *const *inputs, int64_t *out_limit,
                             int64_t *out_goes_on) {
  const struct control *control = turns->control;
  tn_context *context = turns->run->context;
  if (control->def.kind == TN_CONTROL_LOOP) {
    turns->inputs[1] = tensor_retain(control->yes);
    turns->is_constant[1] = true;
    if (inputs[0]) {
      TN_TRY(read_scalar(context, inputs[0], TN_INT64, "limit", out_limit));
    }
    return inputs[1] ? read_scalar(context, inputs[1], TN_BOOL, "condition", out_goes_on) : TN_OK;
  }
  for (uint32_t i = 0; i < control->def.scanned_count; i++) {
    TN_TRY(slicing_init(&turns->slicings[i], control, i,
                        &inputs[control->carried_count + i]->layout.view));
    *out_limit = turns->slicings[0].count;
    if (turns->slicings[i].count != *out_limit) {
      return invalid("it scans tensors of the lengths %lld and %lld", (long long)*out_limit,
                     (long long)turns->slicings[i].count);
    }
  }
  return TN_OK;
}

// A plan takes dense inputs, so the body would copy a strided capture in every turn.
static tn_status densify_captures(struct turns *turns) {
  const size_t count = turns->body->inputs.count;
  for (size_t i = count - turns->control->def.capture_count; i < count; i++) {
    if (!turns->is_constant[i] && !is_dense(&turns->inputs[i]->layout.view)) {
      tn_tensor *dense = NULL;
      TN_TRY(dense_copy(turns->run->context, turns->run->plan->space, turns->inputs[i], &dense));
      replace(&turns->inputs[i], dense);
    }
  }
  return TN_OK;
}

// Each turn may have shapes of its own, and the plans that those push out must not pile up.
static bool is_plan_or_binding(const struct deferred_ref *ref) {
  return is_plan(ref) || is_binding(ref);
}

static tn_status take_turns(struct turns *turns, tn_tensor *const *inputs) {
  tn_context *context = turns->run->context;
  const uint32_t first = first_carried_input(turns->control);
  int64_t limit = INT64_MAX;
  int64_t goes_on = true;
  for (uint32_t i = first; i < first + turns->control->carried_count; i++) {
    turns->inputs[i] = tensor_retain(inputs[i]);
  }
  TN_TRY(read_bounds(turns, inputs, &limit, &goes_on));
  if (goes_on && limit > 0) {
    TN_TRY(densify_captures(turns));
  }
  while (goes_on && turns->count < limit) {
    TN_TRY(stop_check(&context->workspace.stop, true));
    TN_TRY(begin_turn(turns, inputs));
    find_owned(turns);
    TN_TRY(prefix_failure(run_body(turns, turns->outputs, true), "in turn %lld",
                          (long long)turns->count));
    TN_TRY(end_turn(turns, &goes_on));
    if (context->nesting == 0) {
      reclaim_collect_within(context->runtime, is_plan_or_binding);
    }
  }
  return TN_OK;
}

static tn_status copy_item(const struct turns *turns, tn_tensor *stack,
                           const struct slicing *slicing, int64_t turn, tn_tensor *item) {
  tn_context *context = turns->run->context;
  tn_tensor *slice = NULL;
  TN_TRY(tensor_new_view(context->workspace.pool, stack, &slicing->slice,
                         slicing->first + turn * slicing->step, &slice));
  slice->uninitialised = true;
  const tn_status status = copy_into_supplied(context, turns->run->plan->space, slice, item);
  tensor_release(slice);
  return status;
}

static tn_status make_stack(const struct turns *turns, uint32_t stack, const tn_view *item,
                            tn_tensor **out_stack) {
  const struct control *control = turns->control;
  struct layout layout;
  int64_t dims[2 * TN_MAX_RANK];
  struct slicing slicing;
  TN_TRY(stack_layout(&layout, dims, control, stack, item, turns->count));
  const uint32_t scanned = control->def.kind == TN_CONTROL_SCAN ? control->def.scanned_count : 0;
  TN_TRY(slicing_init(&slicing, control, scanned + stack, &layout.view));
  TN_TRY(tensor_new_from(turns->run->context->workspace.pool, item->dtype, layout.view.rank,
                         layout.view.shape, NULL, (struct origin){0}, out_stack));
  for (int64_t turn = 0; turn < turns->count; turn++) {
    TN_TRY(copy_item(turns, *out_stack, &slicing, turn,
                     turns->items.items[turn * control->stack_count + stack]));
  }
  return TN_OK;
}

// With no turn taken, an item is what the first would have given, or else what the body declares.
static tn_status make_empty_stack(const struct turns *turns, const struct plan *inferred,
                                  uint32_t stack, tn_tensor **out_stack) {
  const uint32_t output =
      first_carried_output(turns->control) + turns->control->carried_count + stack;
  const tn_view *item = inferred ? inferred->shapes[inferred->outputs[output]] : NULL;
  const tn_graph_port *port = &turns->body->outputs.items[output].port;
  int64_t shape[TN_MAX_RANK];
  const tn_view declared = {
      .dtype = port->dtype, .rank = port->rank < 0 ? 0 : (uint32_t)port->rank, .shape = shape};
  if (!item && !port->dtype) {
    return invalid("it takes no turn, and its body does not declare the type of '%s'", port->name);
  }
  for (uint32_t axis = 0; axis < declared.rank; axis++) {
    shape[axis] = port->shape[axis] < 0 ? 0 : port->shape[axis];
  }
  return make_stack(turns, stack, item ? item : &declared, out_stack);
}

static tn_status make_empty_stacks(struct turns *turns, tn_tensor *const *inputs,
                                   tn_tensor **stacks) {
  const size_t count = turns->body->inputs.count;
  struct argument *arguments = ARENA_NEW(&turns->arena, struct argument, count);
  TN_TRY(arena_status(&turns->arena));
  for (size_t i = 0; i < count; i++) {
    arguments[i] = (struct argument){inputs[i] ? &inputs[i]->layout : NULL, inputs[i],
                                     turns->is_constant[i] && inputs[i]};
  }
  const struct plan_request request = {.setting = turns->run->plan->setting,
                                       .purpose = PLAN_FOR_SHAPES};
  struct plan *inferred = NULL;
  tn_status status = plan_first_turn(turns->run->context, turns->control, turns->body, arguments,
                                     request, &inferred);
  status = is_passing(status) ? status : TN_OK;
  for (uint32_t i = 0; status == TN_OK && i < turns->control->stack_count; i++) {
    status = make_empty_stack(turns, inferred, i, &stacks[i]);
  }
  plan_release(inferred);
  return status;
}

static tn_status run_loop(struct turns *turns, tn_tensor *const *inputs, tn_tensor **outputs) {
  const struct control *control = turns->control;
  tn_tensor **stacks = outputs + control->carried_count;
  TN_TRY(take_turns(turns, inputs));
  for (uint32_t i = 0; i < control->carried_count; i++) {
    tn_tensor *last = turns->inputs[first_carried_input(control) + i];
    if (is_private(last)) {
      outputs[i] = tensor_retain(last);
    } else {
      TN_TRY(dense_copy(turns->run->context, turns->run->plan->space, last, &outputs[i]));
    }
  }
  if (turns->count == 0 && control->stack_count != 0) {
    return make_empty_stacks(turns, inputs, stacks);
  }
  for (uint32_t i = 0; i < control->stack_count; i++) {
    TN_TRY(make_stack(turns, i, &turns->items.items[i]->layout.view, &stacks[i]));
  }
  return TN_OK;
}

static tn_status run_bodies(struct turns *turns, const struct step *step, tn_tensor *const *inputs,
                            tn_tensor **outputs) {
  const struct control *control = turns->control;
  const uint32_t first_capture = (uint32_t)turns->body->inputs.count - control->def.capture_count;
  for (uint32_t i = 0; i < control->def.capture_count; i++) {
    const uint32_t slot = control->own_count + i;
    turns->inputs[first_capture + i] = tensor_retain(inputs[slot]);
    turns->is_constant[first_capture + i] =
        turns->run->plan->constants[step->inputs[slot]] == inputs[slot];
  }
  if (control->def.kind != TN_CONTROL_IF) {
    return run_loop(turns, inputs, outputs);
  }
  int64_t holds = 0;
  TN_TRY(read_scalar(turns->run->context, inputs[0], TN_BOOL, "condition", &holds));
  turns->body = holds ? control->def.body : control->def.else_body;
  return run_body(turns, outputs, false);
}

static void turns_free(struct turns *turns) {
  if (turns->inputs && turns->outputs) {
    for (size_t i = 0; i < turns->body->inputs.count; i++) {
      tensor_release(turns->inputs[i]);
    }
    for (size_t i = 0; i < turns->body->outputs.count; i++) {
      tensor_release(turns->outputs[i]);
    }
  }
  for (size_t i = 0; i < turns->items.count; i++) {
    tensor_release(turns->items.items[i]);
  }
  DELETE(turns->run->context->runtime, turns->items.items);
  arena_free(&turns->arena);
}

// The steps after it were bound to those.
static tn_status check_shapes(const struct plan_run *run, const struct step *step,
                              tn_tensor *const *outputs) {
  for (uint32_t i = 0; i < step->output_count; i++) {
    const tn_view *inferred = run->plan->shapes[step->outputs[i]];
    if (inferred && !same_type_and_shape(inferred, &outputs[i]->layout.view)) {
      return fail(TN_BAD_PLUGIN,
                  "its output %u has not the type and shape that were inferred for it", i);
    }
  }
  return TN_OK;
}

tn_status run_control(struct plan_run *run, const struct step *step, tn_tensor *const *inputs,
                      tn_tensor **outputs) {
  const struct control *control = step->late->control;
  struct turns turns = {.run = run,
                        .control = control,
                        .body = control->def.body,
                        .arena = arena_make(&run->context->runtime->platform)};
  turns.inputs = ARENA_NEW(&turns.arena, tn_tensor *, turns.body->inputs.count);
  turns.outputs = ARENA_NEW(&turns.arena, tn_tensor *, turns.body->outputs.count);
  turns.is_constant = ARENA_NEW(&turns.arena, bool, turns.body->inputs.count);
  turns.is_owned = ARENA_NEW(&turns.arena, bool, turns.body->inputs.count);
  turns.slicings = ARENA_NEW(&turns.arena, struct slicing,
                             control->def.kind == TN_CONTROL_SCAN ? control->def.scanned_count : 0);
  tn_status status = arena_status(&turns.arena);
  if (status == TN_OK) {
    status = run_bodies(&turns, step, inputs, outputs);
  }
  turns_free(&turns);
  if (status == TN_OK) {
    status = check_shapes(run, step, outputs);
  }
  if (status != TN_OK) {
    for (uint32_t i = 0; i < step->output_count; i++) {
      replace(&outputs[i], NULL);
    }
  }
  return status;
}
