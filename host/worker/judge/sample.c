// Judges a sample: it is run with and without the candidate, compared, and then timed in turns.
#include "judge/hearing.h"

enum {
  ROUNDS = 3,
  SHORTEST_TIMING_NS = 200000,
  MOST_REPEATS = 1000,
  LONG_SAMPLE_MS = 1000, // after which no further round begins
  GRACE_FACTOR = 20      // of the incumbent's time, for the candidate
};

static void note_step(tn_observation *step) {
  struct hearing *hearing = step->data;
  const bool is_its = strcmp(step->plugin, hearing->bench->candidate->load.name) == 0;
  hearing->has_run_plugin[hearing->side] |= is_its && step->kind == TN_OBSERVE_STEP;
  if (hearing->side == CANDIDATE) {
    note_activity(hearing->bench->served->channel.header, step->op);
  }
}

// An op's `infer` and its decomposition make no step.
static bool defines_an_op(const struct replay *replay, const char *plugin) {
  tn_list *ops = NULL;
  bool defines = false;
  (void)tn_list_ops(tn_context_runtime(replay->context), NULL, &ops);
  for (size_t i = 0; i < tn_list_count(ops); i++) {
    const tn_op_info *op = tn_list_at(ops, i);
    const size_t count = strcmp(op->plugin, plugin) == 0 ? tn_list_count(replay->nodes) : 0;
    for (size_t k = 0; !defines && k < count; k++) {
      defines =
          strcmp(((const tn_graph_node *)tn_list_at(replay->nodes, k))->op, op->schema->name) == 0;
    }
  }
  tn_list_release(ops);
  return defines;
}

static tn_status run_under(struct hearing *hearing, const tn_observer *observers, size_t count,
                           uint64_t *out_ns) {
  tn_runtime *runtime = runtime_at(hearing->bench, hearing->side);
  uint64_t ids[2] = {0};
  tn_status status = TN_OK;
  for (size_t i = 0; status == TN_OK && i < count; i++) {
    status = tn_register_observer(runtime, &observers[i], NULL, &ids[i]);
  }
  if (status == TN_OK) {
    status = hearing_check(hearing, replay_run(&hearing->sides[hearing->side], 1, out_ns));
  }
  for (size_t i = 0; i < count && ids[i] != 0; i++) {
    (void)tn_unregister(runtime, ids[i]);
  }
  return status;
}

static tn_status run_first(struct hearing *hearing, int side, uint64_t *out_ns) {
  struct replay *replay = &hearing->sides[side];
  const tn_observer observers[] = {{.size = sizeof(tn_observer),
                                    .kinds = TN_OBSERVE_STEP | TN_OBSERVE_PREPARE,
                                    .begin = note_step,
                                    .data = hearing},
                                   step_judge(hearing)};
  hearing_take_turn(hearing, side);
  TN_TRY(hearing_check(hearing, replay_open(replay, hearing->bench, side, hearing->sample)));
  hearing->has_run_plugin[side] = defines_an_op(replay, hearing->bench->candidate->load.name);
  hearing->is_judged_by_steps = side == CANDIDATE && !hearing->has_run_plugin[side] &&
                                hearing->sample->tolerance == 0 && is_quantized(replay);
  return run_under(hearing, observers, hearing->is_judged_by_steps ? 2 : 1, out_ns);
}

static tn_status compare_sides(struct hearing *hearing) {
  return hearing_compare(hearing, "it differs from the incumbent", &hearing->sides[INCUMBENT],
                         &hearing->sides[CANDIDATE]);
}

// The sides take turns at going first. Noise only ever adds time, so each side's best counts.
static tn_status time_sides(struct hearing *hearing, uint64_t first_ns) {
  uint64_t best[SIDES] = {UINT64_MAX, UINT64_MAX};
  uint64_t spent_ns = 0;
  for (uint32_t round = 0; round < ROUNDS && spent_ns / 1000000 < LONG_SAMPLE_MS; round++) {
    const uint64_t slower_ns = best[best[CANDIDATE] > best[INCUMBENT] ? CANDIDATE : INCUMBENT];
    const uint64_t expected_ns = round == 0 ? first_ns : slower_ns;
    const uint64_t fitting = SHORTEST_TIMING_NS / expected_ns + 1;
    const uint32_t repeats = fitting < MOST_REPEATS ? (uint32_t)fitting : MOST_REPEATS;
    for (uint32_t turn = 0; turn < SIDES; turn++) {
      const int side = (int)((turn + round + hearing->bench->samples) % SIDES);
      uint64_t ns = 0;
      hearing_take_turn(hearing, side);
      TN_TRY(hearing_check(hearing, replay_run(&hearing->sides[side], repeats, &ns)));
      best[side] = ns < best[side] ? ns : best[side];
      spent_ns += ns * repeats;
    }
  }
  hearing->finding->incumbent_ns = best[INCUMBENT];
  hearing->finding->candidate_ns = best[CANDIDATE];
  return TN_OK;
}

static tn_status hear(struct hearing *hearing) {
  uint64_t first_ns[SIDES] = {0};
  TN_TRY(run_first(hearing, INCUMBENT, &first_ns[INCUMBENT]));
  hearing->grace_ms = GRACE_FACTOR * first_ns[INCUMBENT] / 1000000;
  TN_TRY(run_first(hearing, CANDIDATE, &first_ns[CANDIDATE]));
  TN_TRY(compare_sides(hearing));
  hearing->finding->is_reached = hearing->has_run_plugin[CANDIDATE];
  if (!hearing->has_run_plugin[INCUMBENT] && !hearing->has_run_plugin[CANDIDATE]) {
    return hearing_conclude(hearing, FOUND_NO_DIFFERENCE, "", "");
  }
  if (hearing->sample->is_thorough && hearing->has_run_plugin[CANDIDATE]) {
    TN_TRY(judge_habits(hearing));
  }
  const bool is_candidate_slower = first_ns[CANDIDATE] > first_ns[INCUMBENT];
  TN_TRY(time_sides(hearing, first_ns[is_candidate_slower ? CANDIDATE : INCUMBENT]));
  return compare_sides(hearing); // it may be right only once
}

tn_status judge_sample(struct bench *bench, const struct wire_sample *sample,
                       struct wire_finding *finding) {
  struct hearing hearing = {.bench = bench, .sample = sample, .finding = finding};
  *finding = (struct wire_finding){.found = FOUND_AGREEMENT, .output = UINT32_MAX};
  bench->samples++;
  const tn_status status = hear(&hearing);
  begin_stage(bench, "the clean-up after a run", hearing.grace_ms);
  replay_close(&hearing.sides[CANDIDATE]);
  replay_close(&hearing.sides[INCUMBENT]);
  return status == TN_DECLINED ? TN_OK : status;
}
