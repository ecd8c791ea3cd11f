// In a quantised model, a difference in the last bit tips a rounding, and that changes all after
// it. So each of the candidate's steps is repeated by the incumbent, on that step's own inputs. If
// all could be, and agree, the model's outputs need only be near.
#include "judge/hearing.h"

bool is_quantized(const struct replay *replay) {
  for (size_t i = 0; !replay->is_call && i < tn_list_count(replay->nodes); i++) {
    const char *op = ((const tn_graph_node *)tn_list_at(replay->nodes, i))->op;
    if (strstr(op, "Quantize") || strstr(op, "QLinear")) {
      return true;
    }
  }
  return false;
}

static tn_status copy_to(tn_context *context, tn_tensor *tensor, tn_tensor **out_copy) {
  const tn_view *view = tn_tensor_describe(tensor);
  case_array array = {0};
  tn_status status = array_read(tensor, &array);
  if (status == TN_OK) {
    status = tn_tensor_create(context, view->dtype, view->rank, view->shape, array.data, out_copy);
  }
  array_free(&array);
  return status;
}

static tn_status repeat(tn_context *context, const tn_observation *step, tn_tensor **outputs) {
  tn_tensor **inputs = outputs + step->output_count;
  for (uint32_t i = 0; i < step->input_count; i++) {
    TN_TRY(step->inputs[i] ? copy_to(context, step->inputs[i], &inputs[i]) : TN_OK);
  }
  return tn_call_by_name(context, step->op, inputs, step->input_count, step->attrs,
                         step->attr_count, outputs, step->output_count);
}

static void begin(tn_observation *step) {
  struct hearing *hearing = step->data;
  tn_context *context = hearing->sides[INCUMBENT].context;
  if (!hearing->is_judged_by_steps ||
      strcmp(step->plugin, hearing->bench->candidate->load.name) != 0) {
    return;
  }
  tn_tensor **tensors = ARENA_NEW(&hearing->bench->served->arena, tn_tensor *,
                                  (size_t)step->output_count + step->input_count);
  if (!tensors || step->node_count != 1 || tn_scope_begin(context) != TN_OK) {
    hearing->is_judged_by_steps = false;
  } else if (repeat(context, step, tensors) != TN_OK) {
    hearing->is_judged_by_steps = false;
    (void)tn_scope_end(context);
  } else {
    step->state = (void *)tensors;
  }
}

static void end(const tn_observation *step) {
  struct hearing *hearing = step->data;
  const struct replay *incumbent = &hearing->sides[INCUMBENT];
  tn_tensor *const *wanted = (tn_tensor *const *)step->state;
  if (!wanted) {
    return;
  }
  // It may be a region of one node, which was repeated without its attributes. So the outputs
  // decide.
  struct hearing aside = *hearing;
  aside.finding = &(struct wire_finding){0};
  for (uint32_t i = 0; step->outputs && i < step->output_count; i++) {
    hearing->is_judged_by_steps &=
        hearing_compare_tensors(&aside, "", "output", i, wanted[i], step->outputs[i],
                                replay_tolerance_of_op(incumbent, step->op)) == TN_OK;
  }
  (void)tn_scope_end(incumbent->context);
}

tn_observer step_judge(struct hearing *hearing) {
  return (tn_observer){.size = sizeof(tn_observer),
                       .kinds = TN_OBSERVE_STEP,
                       .begin = begin,
                       .end = end,
                       .data = hearing};
}
