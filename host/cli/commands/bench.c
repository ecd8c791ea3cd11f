// tenon bench: times a model's first run, which includes planning, and its warm runs.
#include "model.h"
#include "report.h"

#include <stdlib.h>

// Unless told how many runs, it goes on for this long, within these limits.
enum { BUDGET_MS = 1000, MIN_RUNS = 5, MAX_RUNS = 100000 };

static const cli_option runs_option = {"runs", 0, OPTION_COUNT, "N",
                                       "times this many warm runs, not a second's worth"};

static tn_status time_run(cli_model *model, double *out_ms) {
  TN_TRY(tn_scope_begin(model->session->context));
  TN_TRY(model_time(model, out_ms));
  return tn_scope_end(model->session->context);
}

static int by_size(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static tn_status measure(cli_model *model, double *times, uint32_t limit, json_t *report) {
  const cli_session *session = model->session;
  const char *backend = NULL;
  double first = 0;
  TN_TRY(model_make_up_inputs(model));
  TN_TRY(tn_context_get_backend(session->context, &backend));
  TN_TRY(time_run(model, &first));

  const bool is_counted = args_has(session->args, &runs_option);
  uint32_t runs = 0;
  double total = 0;
  while (runs < limit && (is_counted || runs < MIN_RUNS || total < BUDGET_MS)) {
    TN_TRY(time_run(model, &times[runs]));
    total += times[runs++];
  }
  qsort(times, runs, sizeof *times, by_size);
  const double median = (times[(runs - 1) / 2] + times[runs / 2]) / 2;
  uint32_t threads = 0;
  TN_TRY(tn_context_get_threads(session->context, &threads));
  json_object_update_new(report, json_pack("{so si si sf sf sf sf}", "backend", json_text(backend),
                                           "threads", (int)threads, "runs", (int)runs, "load_ms",
                                           model->load_ms, "first_run_ms", first, "median_ms",
                                           median, "min_ms", times[0]));
  return TN_OK;
}

static void print_times(const json_t *report) {
  print_members(report, COLUMNS("backend", "threads", "runs", "load_ms", "first_run_ms",
                                "median_ms", "min_ms"));
}

static tn_status report_times(cli_model *model) {
  const cli_args *args = model->session->args;
  const uint32_t limit = args_count(args, &runs_option, MAX_RUNS);
  double *times = allocate(limit, sizeof *times);
  json_t *report = json_object();
  const tn_status status = measure(model, times, limit, report);
  free(times);
  return report_finish(args, status, report, print_times);
}

static tn_status load_and_time(const cli_session *session) {
  return model_use(session, report_times);
}

static tn_status run(const cli_args *args) {
  return session_run(args, load_and_time);
}

const cli_command bench_command = {
    .name = "bench",
    .operands = "MODEL.onnx",
    .summary = "times a model",
    .min_operands = 1,
    .max_operands = 1,
    .options = OPTIONS(&input_option, &runs_option, CALL_OPTIONS, &json_option),
    .run = run};
