// Benchmarks one model, case or call on each side.
#include "bench/measure.h"

#include "bench/kernels.h"
#include "bench/results.h"
#include "bench/timing.h"
#include "print.h"

#include <assert.h>

tn_status describe_session(const cli_session *session, json_t *report) {
  const char *backend = NULL;
  uint32_t threads = 0;
  TN_TRY(tn_context_get_backend(session->context, &backend));
  TN_TRY(tn_context_get_threads(session->context, &threads));
  json_object_update_new(
      report, json_pack("{so si}", "backend", json_text(backend), "threads", (int)threads));
  return TN_OK;
}

// Nothing is asked of the runtime before it, since this run is to include the planning.
static tn_status run_first(bench_workload *work, json_t *report) {
  double first_ms = 0;
  TN_TRY(describe_session(work->session, report));
  TN_TRY(workload_time(work, &first_ms));
  if (work->kind == WORKLOAD_OP) {
    json_object_set_new(report, "op", json_text(work->call.schema->name));
  } else {
    json_object_set_new(report, "load_ms", json_real(work->model.load_ms));
  }
  json_object_set_new(report, "first_run_ms", json_real(first_ms));
  json_object_set_new(report, "kernels", json_array());
  return list_kernels(work, json_object_get(report, "kernels"));
}

static tn_status measure_works(const bench_sides *sides, workload_kind kind, const char *path,
                               bench_workload *works, json_t *const *reports) {
  assert(sides->count <= MAX_SIDES);
  for (size_t i = 0; i < sides->count; i++) {
    TN_TRY(side_blame(i, workload_open(sides->sessions[i], kind, path, &works[i])));
    TN_TRY(side_blame(i, run_first(&works[i], reports[i])));
  }
  if (sides->count == MAX_SIDES) {
    const bool are_same = are_same_kernels(sides, json_object_get(reports[0], "kernels"),
                                           json_object_get(reports[1], "kernels"));
    json_object_set_new(reports[0], "same_kernels", json_boolean(are_same));
    TN_TRY(compare_results(&works[0], &works[1], reports[0]));
  }
  return time_warm_runs(works, sides->count, reports);
}

tn_status measure(const bench_sides *sides, workload_kind kind, const char *path, json_t *report) {
  bench_workload works[MAX_SIDES] = {0};
  json_t *const reports[MAX_SIDES] = {report, json_object()};
  tn_status status = TN_OK;
  size_t scopes = 0;
  while (status == TN_OK && scopes < sides->count) {
    status = tn_scope_begin(sides->sessions[scopes]->context);
    scopes += status == TN_OK;
  }
  status = status == TN_OK ? measure_works(sides, kind, path, works, reports) : status;
  for (size_t i = 0; i < scopes; i++) {
    workload_close(&works[i]);
    (void)tn_scope_end(sides->sessions[i]->context);
  }
  if (sides->count == MAX_SIDES) {
    json_object_set(report, "against", reports[1]);
  }
  json_decref(reports[1]);
  return status;
}
