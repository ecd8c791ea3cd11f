// Times the warm runs of one side, or of two in turn, and judges the difference.
//
// A machine's speed drifts, so the sides take turns, in rounds, and only times of one round are
// compared. A turn has several runs, since each side leaves the caches cold for the other.
#include "bench/timing.h"

#include <math.h>
#include <stdlib.h>

// Unless told how many runs, each side goes on for this long, within these limits.
enum { BUDGET_MS = 1000, CASE_BUDGET_MS = 200, MIN_RUNS = 5, MAX_RUNS = 100000 };
// By chance alone, one side wins all of six rounds once in 32 times.
enum { MAX_ROUNDS = 20 };
// The same code can differ a little from one place in memory to another, in every round alike.
static const double least_speedup = 1.03;

const cli_option runs_option = {"runs", 0, OPTION_COUNT, "N",
                                "times this many warm runs, not a second's worth"};

typedef struct side_times {
  double *ms; // of each run
  size_t count;
  double total_ms;
  double medians[MAX_ROUNDS];
} side_times;

typedef struct timing {
  bench_workload *works;
  side_times sides[MAX_SIDES];
  size_t side_count;
  size_t run_limit; // of each side
  size_t round_limit;
  size_t rounds;
  double budget_ms; // of each side; infinite if the runs are counted
} timing;

static int by_size(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double sort_for_median(double *numbers, size_t count) {
  qsort(numbers, count, sizeof *numbers, by_size);
  return (numbers[(count - 1) / 2] + numbers[count / 2]) / 2;
}

static tn_status take_turn(timing *t, size_t side) {
  side_times *times = &t->sides[side];
  tn_context *context = t->works[side].session->context;
  const size_t first = times->count;
  const size_t end = t->run_limit * (t->rounds + 1) / t->round_limit;
  const size_t most = isinf(t->budget_ms) ? end - first : t->run_limit / t->round_limit;
  const double until_ms = times->total_ms + t->budget_ms / MAX_ROUNDS;
  do {
    TN_TRY(tn_scope_begin(context));
    const tn_status status = workload_time(&t->works[side], &times->ms[times->count]);
    (void)tn_scope_end(context);
    TN_TRY(status);
    times->total_ms += times->ms[times->count++];
  } while (times->count - first < most && times->total_ms < until_ms);
  times->medians[t->rounds] = sort_for_median(times->ms + first, times->count - first);
  return TN_OK;
}

static bool is_done(const timing *t) {
  double total_ms = 0;
  for (size_t side = 0; side < t->side_count; side++) {
    total_ms += t->sides[side].total_ms;
  }
  const size_t fewest = t->side_count == 1 ? MIN_RUNS : MIN_ROUNDS;
  return t->rounds == t->round_limit ||
         (t->rounds >= fewest && total_ms >= t->budget_ms * (double)t->side_count);
}

static tn_status run_rounds(timing *t) {
  for (; !is_done(t); t->rounds++) {
    for (size_t turn = 0; turn < t->side_count; turn++) {
      const size_t side = (turn + t->rounds) % t->side_count; // each goes first as often
      TN_TRY(side_blame(side, take_turn(t, side)));
    }
  }
  return TN_OK;
}

static void describe_side(side_times *times, json_t *report) {
  const double median = sort_for_median(times->ms, times->count);
  const size_t tenth = times->count / 10;
  json_object_update_new(report,
                         json_pack("{si sf sf sf sf}", "runs", (int)times->count, "median_ms",
                                   median, "min_ms", times->ms[0], "p10_ms", times->ms[tenth],
                                   "p90_ms", times->ms[times->count - 1 - tenth]));
}

static const char *verdict_of(size_t rounds, double low, double high) {
  if (rounds >= MIN_ROUNDS && low > least_speedup) {
    return "faster";
  }
  return rounds >= MIN_ROUNDS && high < 1 / least_speedup ? "slower" : "within_noise";
}

static void describe_comparison(const timing *t, json_t *report) {
  static const double tick_ms = 1e-6; // a coarse clock may give 0
  double speedups[MAX_ROUNDS];
  for (size_t i = 0; i < t->rounds; i++) {
    speedups[i] = fmax(t->sides[1].medians[i], tick_ms) / fmax(t->sides[0].medians[i], tick_ms);
  }
  const double median = sort_for_median(speedups, t->rounds);
  const double low = speedups[t->rounds / 10];
  const double high = speedups[t->rounds - 1 - t->rounds / 10];
  json_object_update_new(report, json_pack("{si sf sf sf ss}", "rounds", (int)t->rounds, "speedup",
                                           median, "speedup_p10", low, "speedup_p90", high,
                                           "verdict", verdict_of(t->rounds, low, high)));
}

tn_status time_warm_runs(bench_workload *works, size_t count, json_t *const *reports) {
  const cli_args *args = works->session->args;
  timing t = {.works = works,
              .side_count = count,
              .run_limit = args_count(args, &runs_option, MAX_RUNS),
              .budget_ms = works->kind == WORKLOAD_CASE ? CASE_BUDGET_MS : BUDGET_MS};
  t.round_limit = t.run_limit < MAX_ROUNDS ? t.run_limit : MAX_ROUNDS;
  t.budget_ms = args_has(args, &runs_option) ? INFINITY : t.budget_ms;
  for (size_t side = 0; side < count; side++) {
    t.sides[side].ms = allocate(t.run_limit, sizeof(double));
  }
  const tn_status status = run_rounds(&t);
  for (size_t side = 0; side < count; side++) {
    if (status == TN_OK) {
      describe_side(&t.sides[side], reports[side]);
    }
    free(t.sides[side].ms);
  }
  if (status == TN_OK && count == MAX_SIDES) {
    describe_comparison(&t, reports[0]);
  }
  return status;
}
