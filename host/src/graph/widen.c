// On a CPU, float16 is storage: between a graph's inputs, outputs and own casts, values are
// float32.
//
// A node that computes on float16 is replaced by a twin that takes float32. Each of the twin's
// results is narrowed for whoever wants float16, but the next twin reads it as it is. So most of
// those conversions end up with no reader, and are dropped.
#include "graph/widen.h"

#include "call/frame.h"
#include "graph/planner.h"

// A backend with a kernel for float16 and none for float32 means that kernel to run.
static bool has_half_kernel(const struct planner *planner, uint32_t index) {
  const struct op_slot *slot = snapshot_op(planner->context->snapshot, node_at(planner, index)->op);
  struct choice choice = choice_begin(slot, planner->target.slot);
  for (struct candidate own; choice_next(&choice, &own) && !own.is_foreign;) {
    if (kernel_takes_type(own.kernel, TN_FLOAT16) && !kernel_takes_type(own.kernel, TN_FLOAT32)) {
      return true;
    }
  }
  return false;
}

enum widening planner_widening(const struct planner *planner, uint32_t index) {
  const struct node_state *state = state_at(planner, index);
  const tn_op_def *op = &state->schema->def;
  if (!planner->conversion || state->ordered || state->is_widened || (op->flags & TN_OP_DYNAMIC)) {
    return WIDENS_NEVER;
  }
  if (op->flags & TN_OP_VIEW) {
    return WIDENS_ALONG;
  }
  if (has_half_kernel(planner, index)) {
    return WIDENS_NEVER;
  }
  if (op->traits & TN_OP_TRAIT_WIDENS_FLOAT16) {
    return WIDENS_ALWAYS;
  }
  return op->traits & TNI_OP_TRAIT_FOLLOWS_FLOAT32 ? WIDENS_ALONG : WIDENS_NEVER;
}

// Null unless the node reads float16 in that slot, and could read float32.
static struct value_state *half_input(const struct planner *planner, uint32_t index,
                                      uint32_t slot) {
  const tn_value_id id = node_at(planner, index)->inputs[slot];
  struct value_state *value = id < 0 ? NULL : value_at(planner, id);
  return value && value->layout && value->layout->view.dtype == TN_FLOAT16 &&
                 !(port_flags(planner, index, slot) & TN_PORT_VALUE)
             ? value
             : NULL;
}

static tn_status convert(struct planner *planner, uint32_t index, tn_value_id source,
                         tn_dtype dtype, tn_value_id *out_value) {
  const struct schema *schema = planner->conversion;
  const tn_attr attr = conversion_attr(schema->def.attrs[0].name, dtype);
  const struct graph_node call = {
      .op = schema->name,
      .inputs = arena_copy(&planner->plan->arena, &source, 1, sizeof source),
      .input_count = 1,
      .output_count = 1,
      .attrs = {arena_copy(&planner->scratch, &attr, 1, sizeof attr), 1}};
  TN_TRY(arena_status(&planner->plan->arena));
  TN_TRY(arena_status(&planner->scratch));
  uint32_t added = 0;
  TN_TRY(planner_add_node(planner, index, call, &added));
  state_at(planner, added)->placed.is_conversion = true;
  *out_value = node_at(planner, added)->first_output;
  TN_TRY(planner_infer(planner, added));
  return planner_settle(planner, added);
}

// The node's inputs, with the float32 form of each that is float16. With `exactly`, that has been
// rounded to float16 on its way.
static tn_status widen_inputs(struct planner *planner, uint32_t index, bool exactly,
                              tn_value_id **out_inputs) {
  const struct graph_node node = *node_at(planner, index);
  tn_value_id *inputs =
      arena_copy(&planner->plan->arena, node.inputs, node.input_count, sizeof *inputs);
  TN_TRY(arena_status(&planner->plan->arena));
  for (uint32_t i = 0; i < node.input_count; i++) {
    if (!half_input(planner, index, i)) {
      continue;
    }
    const struct value_state *half = value_at(planner, inputs[i]);
    tn_value_id wide = half->wide;
    if (exactly && half->was_narrowed && !half->is_exact) {
      TN_TRY(convert(planner, index, inputs[i], TN_FLOAT32, &wide));
    } else if (wide < 0) {
      TN_TRY(convert(planner, index, inputs[i], TN_FLOAT32, &wide));
      value_at(planner, inputs[i])->wide = wide;
    }
    inputs[i] = wide;
  }
  *out_inputs = inputs;
  return TN_OK;
}

static tn_status replace_output(struct planner *planner, uint32_t index, uint32_t output,
                                tn_value_id result) {
  const struct layout *wanted = output_at(planner, index, output)->layout;
  if (wanted && wanted->view.dtype != value_at(planner, result)->layout->view.dtype) {
    const tn_value_id wide = result;
    TN_TRY(convert(planner, index, wide, TN_FLOAT16, &result));
    value_at(planner, result)->wide = wide;
    value_at(planner, result)->was_narrowed = true;
  }
  output_at(planner, index, output)->replacement = result;
  return TN_OK;
}

// The twin of a node whose shapes are not known narrows its own results, in the run.
static tn_status mark_wide_inputs(struct planner *planner, uint32_t index, uint32_t twin) {
  const uint32_t count = node_at(planner, index)->input_count;
  bool *is_wide = ARENA_NEW(&planner->plan->arena, bool, count);
  TN_TRY(arena_status(&planner->plan->arena));
  for (uint32_t i = 0; i < count; i++) {
    is_wide[i] = half_input(planner, index, i) != NULL;
  }
  state_at(planner, twin)->is_wide = is_wide;
  return TN_OK;
}

static tn_status replace_by_twin(struct planner *planner, uint32_t index, bool exactly) {
  struct graph_node call = *node_at(planner, index);
  tn_value_id *inputs = NULL;
  uint32_t twin = 0;
  TN_TRY(widen_inputs(planner, index, exactly, &inputs));
  call.inputs = inputs;
  call.name = NULL;
  TN_TRY(planner_add_node(planner, index, call, &twin));
  state_at(planner, index)->placed.rewrite = RESPELLED;
  if (state_at(planner, index)->signature) {
    state_at(planner, twin)->is_widened = true;
    TN_TRY(planner_lower_node(planner, twin));
  } else {
    TN_TRY(mark_wide_inputs(planner, index, twin));
  }
  for (uint32_t i = 0; i < call.output_count; i++) {
    TN_TRY(replace_output(planner, index, i, output_at(planner, twin, i)->replacement));
  }
  return TN_OK;
}

// A kernel may as well have float16 itself, if it rounds only what goes straight to the caller.
static bool feeds_other_nodes(const struct planner *planner, uint32_t index) {
  bool feeds = false;
  for (uint32_t i = 0; i < node_at(planner, index)->output_count; i++) {
    feeds = feeds || output_at(planner, index, i)->is_read;
  }
  return feeds;
}

// Whether the backend has a kernel for the node only once it takes float32.
static bool gains_a_kernel(const struct planner *planner, uint32_t index) {
  const struct op_slot *slot = snapshot_op(planner->context->snapshot, node_at(planner, index)->op);
  struct candidate half;
  struct candidate wide;
  return choice_first(slot, planner->target.slot, TN_FLOAT32, 0, &wide) && !wide.is_foreign &&
         (!choice_first(slot, planner->target.slot, TN_FLOAT16, 0, &half) || half.is_foreign);
}

// Whether the node moves an update into a float16 variable that has an exact float32 form.
static bool updates_wide_variable(const struct planner *planner, uint32_t index) {
  const struct node_state *state = state_at(planner, index);
  if (!state->signature || state->call.output_count != 1 ||
      !output_at(planner, index, 0)->is_cache || !state->schema->def.only_moves ||
      !value_at(planner, state->call.inputs[state->signature->outputs[0].updates - 1])->is_exact ||
      has_half_kernel(planner, index)) {
    return false;
  }
  struct frame frame;
  frame_for_query(&frame, planner->context, state->schema, state->signature);
  return state->schema->def.only_moves(&frame.call) != 0;
}

tn_status planner_widen(struct planner *planner, uint32_t index) {
  if (updates_wide_variable(planner, index)) {
    TN_TRY(replace_by_twin(planner, index, true));
    value_at(planner, output_at(planner, index, 0)->replacement)->is_exact = true;
    return TN_OK;
  }
  bool reads_half = false;
  bool reads_narrowed = false;
  for (uint32_t i = 0; i < node_at(planner, index)->input_count; i++) {
    const struct value_state *input = half_input(planner, index, i);
    reads_half = reads_half || input;
    reads_narrowed = reads_narrowed || (input && input->was_narrowed);
  }
  const enum widening widening = reads_half ? planner_widening(planner, index) : WIDENS_NEVER;
  const bool is_worthwhile = widening == WIDENS_ALWAYS &&
                             (feeds_other_nodes(planner, index) || gains_a_kernel(planner, index));
  const bool is_due = is_worthwhile || (widening != WIDENS_NEVER && reads_narrowed);
  return is_due ? replace_by_twin(planner, index, false) : TN_OK;
}
