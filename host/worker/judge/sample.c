// Judges a sample: it is run with and without the candidate, compared, and then timed in turns.
#include "judge/replay.h"

enum {
  ROUNDS = 3,
  SHORTEST_TIMING_NS = 200000,
  MOST_REPEATS = 1000,
  LONG_SAMPLE_MS = 1000, // after which no further round begins
  GRACE_FACTOR = 20      // of the incumbent's time, for the candidate
};

struct hearing {
  struct bench *bench;
  const struct wire_sample *sample;
  struct wire_finding *finding;
  struct replay sides[SIDES];
  bool has_run_plugin[SIDES]; // the candidate, or the plugin whose name it has
  uint64_t grace_ms;
  int side; // whose turn it is
};

static tn_status conclude(const struct hearing *hearing, uint32_t found, const char *what,
                          const char *why) {
  hearing->finding->found = found;
  hearing->finding->reason = arena_format(&hearing->bench->served->arena, "%s%s", what, why);
  return TN_DECLINED;
}

// TN_DECLINED once there is a finding.
static tn_status check_run(const struct hearing *hearing, tn_status status) {
  if (status == TN_OK) {
    return TN_OK;
  }
  return hearing->side == CANDIDATE
             ? conclude(hearing, FOUND_DISAGREEMENT,
                        "it fails where the incumbent does not: ", tn_last_error())
             : conclude(hearing, FOUND_NO_WAY, "the worker cannot repeat it: ", tn_last_error());
}

static void take_turn(struct hearing *hearing, int side) {
  hearing->side = side;
  begin_stage(hearing->bench, side == CANDIDATE ? "a run with it" : "a run without it",
              side == CANDIDATE ? hearing->grace_ms : INCUMBENT_GRACE_MS);
}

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

static tn_status run_observed(struct hearing *hearing, int side, uint64_t *out_ns) {
  tn_runtime *runtime = runtime_at(hearing->bench, side);
  struct replay *replay = &hearing->sides[side];
  const tn_observer observer = {.size = sizeof observer,
                                .kinds = TN_OBSERVE_STEP | TN_OBSERVE_PREPARE,
                                .begin = note_step,
                                .data = hearing};
  uint64_t id = 0;
  take_turn(hearing, side);
  TN_TRY(check_run(hearing, replay_open(replay, hearing->bench, side, hearing->sample)));
  TN_TRY(tn_register_observer(runtime, &observer, NULL, &id));
  const tn_status status = check_run(hearing, replay_run(replay, 1, out_ns));
  TN_TRY(tn_unregister(runtime, id));
  hearing->has_run_plugin[side] |= defines_an_op(replay, hearing->bench->candidate->load.name);
  return status;
}

static tn_status compare(const struct hearing *hearing, const char *what, uint32_t index,
                         tn_tensor *wanted, tn_tensor *got) {
  case_array arrays[SIDES] = {0};
  check_message why = {{0}};
  tn_status status = array_read(wanted, &arrays[INCUMBENT]);
  status = status == TN_OK ? check_run(hearing, array_read(got, &arrays[CANDIDATE])) : status;
  message_add(&why, "%s %u: ", what, index);
  if (status == TN_OK &&
      !arrays_agree(&arrays[CANDIDATE], &arrays[INCUMBENT],
                    replay_tolerance(&hearing->sides[INCUMBENT], hearing->sample, arrays[0].dtype),
                    -1, &why)) {
    status = conclude(hearing, FOUND_DISAGREEMENT, "it differs from the incumbent in ", why.chars);
  }
  array_free(&arrays[INCUMBENT]);
  array_free(&arrays[CANDIDATE]);
  return status;
}

// The inputs too: an op may write some, and must leave the others alone.
static tn_status compare_sides(struct hearing *hearing) {
  const struct replay *incumbent = &hearing->sides[INCUMBENT];
  const struct replay *candidate = &hearing->sides[CANDIDATE];
  hearing->side = CANDIDATE;
  begin_stage(hearing->bench, "the comparison", INCUMBENT_GRACE_MS);
  for (uint32_t i = 0; i < incumbent->output_count; i++) {
    hearing->finding->output = i;
    TN_TRY(compare(hearing, "output", i, incumbent->outputs[i], candidate->outputs[i]));
  }
  hearing->finding->output = UINT32_MAX;
  for (uint32_t i = 0; i < incumbent->input_count; i++) {
    if (incumbent->inputs[i]) {
      TN_TRY(compare(hearing, "input", i, incumbent->inputs[i], candidate->inputs[i]));
    }
  }
  return TN_OK;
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
      take_turn(hearing, side);
      TN_TRY(check_run(hearing, replay_run(&hearing->sides[side], repeats, &ns)));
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
  TN_TRY(run_observed(hearing, INCUMBENT, &first_ns[INCUMBENT]));
  hearing->grace_ms = GRACE_FACTOR * first_ns[INCUMBENT] / 1000000;
  TN_TRY(run_observed(hearing, CANDIDATE, &first_ns[CANDIDATE]));
  TN_TRY(compare_sides(hearing));
  hearing->finding->is_reached = hearing->has_run_plugin[CANDIDATE];
  if (!hearing->has_run_plugin[INCUMBENT] && !hearing->has_run_plugin[CANDIDATE]) {
    return conclude(hearing, FOUND_NO_DIFFERENCE, "", "");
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
