// Runs a sample as the application did.
#include "judge/replay.h"

#include "wire/build.h"

#include <monotonic.h>
#include <plan/planner.h>

enum { ONNX_FLOAT16 = 10 };

// A CPU keeps a float16 variable in float32, and that is how it was sampled.
static tn_status make_input(struct replay *replay, uint32_t index, const struct wire_tensor *sent) {
  tn_tensor **input = &replay->inputs[index];
  if (sent->place == PLACE_ABSENT) {
    return TN_OK;
  }
  const char *run = replay->bench->served->channel.data + sent->where;
  TN_TRY(copy_tensor(replay->context, sent, run, input));
  if (sent->dtype == TN_FLOAT32 && tn_graph_input(replay->graph, index)->dtype == TN_FLOAT16) {
    tn_tensor *wide = *input;
    *input = NULL;
    return tn_call_by_name(replay->context, "Cast", &wide, 1,
                           &(tn_attr)TN_INT_ATTR("to", ONNX_FLOAT16), 1, input, 1);
  }
  return TN_OK;
}

static tn_status arrange_inputs(struct replay *replay) {
  const tn_graph_node *call = replay->is_call ? tn_list_at(replay->nodes, 0) : NULL;
  replay->given_count = call ? call->input_count : replay->input_count;
  replay->given = ARENA_NEW(&replay->bench->served->arena, tn_tensor *, replay->given_count);
  TN_TRY(arena_status(&replay->bench->served->arena));
  for (uint32_t i = 0; i < replay->given_count; i++) {
    const bool is_variable = tn_graph_tied_output(replay->graph, i) >= 0;
    replay->given[i] = is_variable ? NULL : replay->inputs[i];
    if (is_variable && !replay->variables) {
      TN_TRY(tn_variables_create(replay->context, replay->graph, &replay->variables));
    }
  }
  return TN_OK;
}

tn_status replay_open(struct replay *replay, struct bench *bench, int side,
                      const struct wire_sample *sample) {
  struct arena *arena = &bench->served->arena;
  tn_graph *graph = bench->models[sample->slot][side == RIVAL ? CANDIDATE : side];
  *replay = (struct replay){.bench = bench,
                            .graph = graph,
                            .is_call = sample->slot == CALL_SLOT,
                            .input_count = tn_graph_input_count(graph),
                            .output_count = tn_graph_output_count(graph)};
  replay->inputs = ARENA_NEW(arena, tn_tensor *, replay->input_count);
  replay->outputs = ARENA_NEW(arena, tn_tensor *, replay->output_count);
  TN_TRY(arena_status(arena));
  TN_TRY(tn_graph_list_nodes(graph, &replay->nodes));
  TN_TRY(tn_scope_begin(bench->contexts[side]));
  replay->context = bench->contexts[side];
  TN_TRY(tn_context_set_backend(replay->context, sample->setting.backend));
  TN_TRY(tn_context_set_threads(replay->context, sample->setting.threads));
  TN_TRY(tn_context_set_fallback(replay->context, true));
  for (uint32_t i = 0; i < replay->input_count; i++) {
    TN_TRY(make_input(replay, i, &sample->inputs.items[i]));
  }
  TN_TRY(arrange_inputs(replay));
  return tn_context_set_fallback(replay->context, sample->setting.fallback);
}

void replay_close(struct replay *replay) {
  tn_variables_release(replay->variables);
  tn_list_release(replay->nodes);
  if (replay->context) {
    (void)tn_scope_end(replay->context);
  }
  *replay = (struct replay){0};
}

static tn_status set_variables(const struct replay *replay) {
  for (uint32_t i = 0; replay->variables && i < replay->input_count; i++) {
    if (tn_graph_tied_output(replay->graph, i) >= 0 && replay->inputs[i]) {
      TN_TRY(tn_variables_set(replay->context, replay->variables, i, replay->inputs[i]));
    }
  }
  return tn_context_wait(replay->context);
}

static tn_status keep_outputs(const struct replay *replay) {
  for (uint32_t i = 0; replay->variables && i < replay->input_count; i++) {
    const int32_t output = tn_graph_tied_output(replay->graph, i);
    if (output >= 0) {
      TN_TRY(tn_variables_get(replay->context, replay->variables, i, &replay->outputs[output]));
    }
  }
  for (uint32_t i = 0; i < replay->output_count; i++) {
    tn_tensor *output = replay->outputs[i];
    TN_TRY(output == replay->in_place ? TN_OK : tn_scope_keep(replay->context, output));
  }
  return TN_OK;
}

static tn_status run_once(const struct replay *replay) {
  memset((void *)replay->outputs, 0, replay->output_count * sizeof(tn_tensor *));
  if (replay->is_call) {
    const tn_graph_node *call = tn_list_at(replay->nodes, 0);
    if (replay->in_place) {
      replay->outputs[0] = replay->in_place;
    }
    return tn_call_by_name(replay->context, call->op, replay->given, replay->given_count,
                           call->attrs, call->attr_count, replay->outputs, replay->output_count);
  }
  return replay->variables
             ? tn_variables_run(replay->context, replay->variables, replay->given,
                                replay->given_count, replay->outputs, replay->output_count)
             : tn_graph_run(replay->context, replay->graph, replay->given, replay->given_count,
                            replay->outputs, replay->output_count);
}

tn_status replay_run(struct replay *replay, uint32_t repeats, uint64_t *out_ns) {
  repeats = replay->variables ? 1 : repeats; // each run must start from the sampled state
  TN_TRY(set_variables(replay));
  const uint64_t start = clock_ns();
  for (uint32_t left = repeats; left > 0; left--) {
    TN_TRY(tn_scope_begin(replay->context));
    tn_status status = run_once(replay);
    if (status == TN_OK && left == 1) {
      status = tn_context_wait(replay->context);
      *out_ns = (clock_ns() - start) / repeats + 1;
      status = status == TN_OK ? keep_outputs(replay) : status;
    }
    (void)tn_scope_end(replay->context);
    TN_TRY(status);
  }
  return TN_OK;
}

static double declared_tolerance(const struct replay *replay) {
  const char *chosen = NULL;
  tn_list *backends = NULL;
  double declared = 0;
  if (tn_context_get_backend(replay->context, &chosen) == TN_OK) {
    (void)tn_list_backends(tn_context_runtime(replay->context), &backends);
  }
  for (size_t i = 0; i < tn_list_count(backends); i++) {
    const tn_backend_info *backend = tn_list_at(backends, i);
    declared = names(chosen, backend->name) ? backend->tolerance : declared;
  }
  tn_list_release(backends);
  return declared;
}

tolerance replay_tolerance_of_op(const struct replay *replay, const char *op) {
  tn_list *ops = NULL;
  (void)tn_list_ops(tn_context_runtime(replay->context), op, &ops);
  const recipe *standard = tn_list_count(ops) ? recipe_for(tn_list_at(ops, 0)) : NULL;
  tn_list_release(ops);
  return (tolerance){standard ? standard->precision : OWN_OP, declared_tolerance(replay)};
}

// A graph is held to the class of a fused one, at its outputs' own scale.
tolerance replay_tolerance(const struct replay *replay, const struct wire_sample *sample,
                           tn_dtype output) {
  const bool is_of_codes = output == TN_INT8 || output == TN_UINT8;
  tolerance allowed = {is_of_codes ? QUANTIZED : OWN_OP, declared_tolerance(replay)};
  if (tn_list_count(replay->nodes) == 1) {
    const tn_graph_node *node = tn_list_at(replay->nodes, 0);
    allowed = replay_tolerance_of_op(replay, node->op);
  }
  if (sample->tolerance > 0) { // which is for floats
    allowed = (tolerance){is_of_codes ? allowed.precision : EXACT, sample->tolerance};
  }
  return allowed;
}
