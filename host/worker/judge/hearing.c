// What the parts of a hearing share: turns, comparisons and findings.
#include "judge/hearing.h"

// Of an output's largest value. Roundings that tip move a model's outputs by a few percent.
#define AFTER_STEPS_AGREE 0.1

tn_status hearing_conclude(const struct hearing *hearing, uint32_t found, const char *what,
                           const char *why) {
  hearing->finding->found = found;
  hearing->finding->reason = arena_format(&hearing->bench->served->arena, "%s%s", what, why);
  return TN_DECLINED;
}

tn_status hearing_check(const struct hearing *hearing, tn_status status) {
  if (status == TN_OK) {
    return TN_OK;
  }
  if (hearing->side != CANDIDATE) {
    return hearing_conclude(hearing, FOUND_NO_WAY,
                            "the worker cannot repeat it: ", tn_last_error());
  }
  if (status == TN_WORKER_LOST) { // it is isolated here too
    return hearing_conclude(hearing, FOUND_CRASH, "", tn_last_error());
  }
  return hearing_conclude(hearing, FOUND_DISAGREEMENT,
                          "it fails where the incumbent does not: ", tn_last_error());
}

void hearing_take_turn(struct hearing *hearing, int side) {
  hearing->side = side;
  begin_stage(hearing->bench, side == CANDIDATE ? "a run with it" : "a run without it",
              side == CANDIDATE ? hearing->grace_ms : INCUMBENT_GRACE_MS);
}

tn_status hearing_compare_tensors(const struct hearing *hearing, const char *how, const char *what,
                                  uint32_t index, tn_tensor *wanted, tn_tensor *got,
                                  tolerance allowed) {
  case_array arrays[SIDES] = {0};
  check_message why = {{0}};
  tn_status status = array_read(wanted, &arrays[INCUMBENT]);
  status = status == TN_OK ? hearing_check(hearing, array_read(got, &arrays[CANDIDATE])) : status;
  message_add(&why, " in %s %u: ", what, index);
  if (status == TN_OK && !arrays_agree(&arrays[CANDIDATE], &arrays[INCUMBENT], allowed, -1, &why)) {
    status = hearing_conclude(hearing, FOUND_DISAGREEMENT, how, why.chars);
  }
  array_free(&arrays[INCUMBENT]);
  array_free(&arrays[CANDIDATE]);
  return status;
}

static tolerance tolerance_for(const struct hearing *hearing, tn_tensor *wanted) {
  return replay_tolerance(&hearing->sides[INCUMBENT], hearing->sample,
                          tn_tensor_describe(wanted)->dtype);
}

// The inputs too: an op may write some, and must leave the others alone.
tn_status hearing_compare(struct hearing *hearing, const char *how, const struct replay *wanted,
                          const struct replay *got) {
  hearing->side = CANDIDATE;
  begin_stage(hearing->bench, "the comparison", INCUMBENT_GRACE_MS);
  for (uint32_t i = 0; i < wanted->output_count; i++) {
    tolerance allowed = tolerance_for(hearing, wanted->outputs[i]);
    if (hearing->is_judged_by_steps && wanted == &hearing->sides[INCUMBENT]) {
      allowed.declared = AFTER_STEPS_AGREE;
    }
    hearing->finding->output = i;
    TN_TRY(hearing_compare_tensors(hearing, how, "output", i, wanted->outputs[i], got->outputs[i],
                                   allowed));
  }
  hearing->finding->output = UINT32_MAX;
  for (uint32_t i = 0; i < wanted->input_count; i++) {
    if (wanted->inputs[i]) {
      TN_TRY(hearing_compare_tensors(hearing, how, "input", i, wanted->inputs[i], got->inputs[i],
                                     tolerance_for(hearing, wanted->inputs[i])));
    }
  }
  return TN_OK;
}
