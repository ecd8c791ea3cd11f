// Writes a sample as a case, with the incumbent's results as the expected ones.
#include "judge/replay.h"

#include <capture/case.h>
#include <capture/cut.h>
#include <capture/strides.h>
#include <math.h>

static bool writes_slot(tn_runtime *runtime, const tn_graph_node *node, uint32_t slot) {
  tn_list *ops = NULL;
  if (node->control || tn_list_ops(runtime, node->op, &ops) != TN_OK) {
    return false;
  }
  const tn_op_def *op = ((const tn_op_info *)tn_list_at(ops, 0))->schema;
  const uint32_t port = slot < op->input_count ? slot : op->input_count - 1;
  const bool writes = TN_ARRAY_AT(tn_port, op->inputs, port)->flags & TN_PORT_WRITE;
  tn_list_release(ops);
  return writes;
}

static bool is_written(const struct source_graph *source, tn_value_id value) {
  for (size_t i = 0; i < tn_list_count(source->nodes); i++) {
    const tn_graph_node *node = source_node(source, i);
    for (uint32_t slot = 0; slot < node->input_count; slot++) {
      if (node->inputs[slot] == value && writes_slot(source->runtime, node, slot)) {
        return true;
      }
    }
  }
  return false;
}

// The first input is never a constant, or all of it might be folded.
static tn_status add_inputs(struct excerpt *excerpt, const struct replay *replay,
                            const struct wire_sample *sample, tn_value_id *map) {
  for (uint32_t i = 0; i < replay->input_count; i++) {
    if (replay->inputs[i]) {
      TN_TRY(excerpt_add_strided(excerpt, replay->inputs[i],
                                 sample->inputs.items[i].is_frozen && excerpt->input_count != 0,
                                 &map[tn_graph_input_value(replay->graph, i)]));
    }
  }
  return TN_OK;
}

// `*inout_output` becomes that output's index in the excerpt, which has none that is a constant.
static tn_status fill(struct excerpt *excerpt, const struct replay *replay,
                      const struct wire_sample *sample, const struct source_graph *source,
                      uint32_t *inout_output) {
  const uint32_t wrong = *inout_output;
  tn_value_id *map = new_value_map(&excerpt->arena, source->value_count);
  TN_TRY(arena_status(&excerpt->arena));
  TN_TRY(add_inputs(excerpt, replay, sample, map));
  TN_TRY(excerpt_add_nodes(excerpt, source, NULL, map));
  for (uint32_t i = 0; i < replay->output_count; i++) {
    const tn_value_id value = map[tn_graph_output_value(replay->graph, i)];
    *inout_output = i == wrong ? tn_graph_output_count(excerpt->graph) : *inout_output;
    TN_TRY(value >= 0 ? excerpt_add_output(excerpt, value) : TN_OK);
  }
  for (uint32_t i = 0; i < replay->input_count; i++) {
    const tn_value_id value = tn_graph_input_value(replay->graph, i);
    TN_TRY(replay->inputs[i] && is_written(source, value) ? excerpt_add_output(excerpt, map[value])
                                                          : TN_OK);
  }
  return TN_OK;
}

// A case has one tolerance. It is that of the output that was wrong, or else the widest.
static tn_status write_files(struct excerpt *excerpt, const struct replay *replay,
                             const struct wire_sample *sample, uint32_t wrong, const char *folder) {
  tn_tensor **outputs = NULL;
  struct case_tolerance widest = {0};
  TN_TRY(excerpt_run(excerpt, &outputs));
  for (uint32_t i = 0; i < tn_graph_output_count(excerpt->graph); i++) {
    if (wrong != UINT32_MAX && wrong != i) {
      continue;
    }
    case_array wanted = {0};
    TN_TRY(array_read(outputs[i], &wanted));
    const stated_tolerance own =
        tolerance_to_state(&wanted, replay_tolerance(replay, sample, wanted.dtype));
    array_free(&wanted);
    widest = (struct case_tolerance){fmax(widest.relative, own.relative),
                                     fmax(widest.absolute, own.absolute)};
  }
  TN_TRY(case_write_question(excerpt, folder));
  return case_write_answer(excerpt, folder, outputs, widest);
}

tn_status write_sample(struct bench *bench, const struct wire_sample *sample, uint32_t output,
                       const char *folder) {
  struct replay replay;
  struct source_graph source = {0};
  struct excerpt excerpt = {0};
  begin_stage(bench, "the writing of a case", INCUMBENT_GRACE_MS);
  tn_status status = replay_open(&replay, bench, INCUMBENT, sample);
  if (status == TN_OK) {
    status = source_graph_open(&source, runtime_at(bench, INCUMBENT), replay.graph, replay.inputs);
  }
  status = status == TN_OK ? excerpt_open(&excerpt, replay.context) : status;
  status = status == TN_OK ? fill(&excerpt, &replay, sample, &source, &output) : status;
  status = status == TN_OK ? write_files(&excerpt, &replay, sample, output, folder) : status;
  excerpt_close(&excerpt);
  source_graph_close(&source);
  replay_close(&replay);
  return status;
}
