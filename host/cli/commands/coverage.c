// tenon coverage: which kernel a backend should get next, for these models.
#include "gaps.h"
#include "report.h"

#include <fail.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static tn_status survey_open_model(cli_model *model, bool *is_taken, json_t *gaps,
                                   json_t *summary) {
  TN_TRY(model->session->args->operand_count == 1 ? model_bind_inputs(model)
                                                  : model_bind_fitting_inputs(model, is_taken));
  TN_TRY(model_make_up_inputs(model));
  return find_gaps(model, gaps, summary);
}

static tn_status survey_model(const cli_session *session, const char *path, bool *is_taken,
                              json_t *gaps, json_t *summaries) {
  json_t *summary = json_pack("{so si si sn ss}", "path", json_text(path), "nodes", 0, "covered", 0,
                              "ms", "problem", "");
  json_array_append_new(summaries, summary);
  TN_TRY(tn_scope_begin(session->context));
  cli_model model;
  tn_status status = model_open(&model, session, path, TN_ONNX_ALLOW_MISSING_OPS);
  if (status == TN_OK) {
    status = prefix_failure(survey_open_model(&model, is_taken, gaps, summary), "%s", path);
  }
  model_close(&model);
  return status == TN_OK ? tn_scope_end(session->context) : status;
}

static tn_status survey_models(const cli_session *session, bool *is_taken, json_t *gaps,
                               json_t *summaries) {
  const cli_args *args = session->args;
  for (int i = 0; i < args->operand_count; i++) {
    TN_TRY(survey_model(session, args->operands[i], is_taken, gaps, summaries));
  }
  const char *const *inputs = args_all(args, &input_option);
  for (size_t i = 0; inputs[i]; i++) {
    if (args->operand_count > 1 && !is_taken[i]) {
      return invalid("no model has a free input of the name, type and shape of -i %s", inputs[i]);
    }
  }
  return TN_OK;
}

// What keeps a model from running comes before all that only slows one. Where there are no times,
// the number of nodes decides.
static json_t *rank(json_t *gaps) {
  json_t *by_nodes = sorted_by(gaps, "nodes");
  json_t *by_time = sorted_by(by_nodes, "ms");
  json_t *ranked = json_array();
  for (int blocking = 1; blocking >= 0; blocking--) {
    for (size_t i = 0; i < json_array_size(by_time); i++) {
      json_t *gap = json_array_get(by_time, i);
      if ((strcmp(text_at(gap, "state"), "unsupported") == 0) == blocking) {
        json_array_append(ranked, gap);
      }
    }
  }
  json_decref(by_time);
  json_decref(by_nodes);
  return ranked;
}

static void warn_of_other_backends(const cli_session *session, const char *chosen) {
  const bool has_plugin =
      args_has(session->args, &plugin_option) || args_has(session->args, &isolate_option);
  if (has_plugin && !args_has(session->args, &backend_option)) {
    print_line(stderr, "tenon: this is for %s, the default backend; --backend chooses another",
               chosen);
  }
}

static tn_status gather(const cli_session *session, json_t *report) {
  const char *backend = NULL;
  TN_TRY(session_start_backend(session));
  TN_TRY(tn_context_get_backend(session->context, &backend));
  warn_of_other_backends(session, backend);
  json_object_update_new(report, json_pack("{so s[]}", "backend", json_text(backend), "models"));
  size_t input_count = 0;
  while (args_all(session->args, &input_option)[input_count]) {
    input_count++;
  }
  bool *is_taken = allocate(input_count, sizeof *is_taken);
  json_t *gaps = json_object();
  const tn_status status =
      survey_models(session, is_taken, gaps, json_object_get(report, "models"));
  json_object_set_new(report, "missing", rank(gaps));
  json_decref(gaps);
  free(is_taken);
  return status;
}

static double print_models(const json_t *models) {
  double total_ms = 0;
  for (size_t i = 0; i < json_array_size(models); i++) {
    const json_t *model = json_array_get(models, i);
    json_t *outcome = *text_at(model, "problem")
                          ? json_format("cannot run: %s", text_at(model, "problem"))
                          : json_format("takes %.3f ms", number_at(model, "ms"));
    print_line(stdout, "%s has kernels for %.0f of %.0f nodes, and %s", text_at(model, "path"),
               number_at(model, "covered"), number_at(model, "nodes"), json_string_value(outcome));
    json_decref(outcome);
    total_ms += number_at(model, "ms");
  }
  return total_ms;
}

static void print_coverage(const json_t *report) {
  const double total_ms = print_models(json_object_get(report, "models"));
  json_t *rows = json_deep_copy(json_object_get(report, "missing"));
  for (size_t i = 0; i < json_array_size(rows); i++) {
    json_t *row = json_array_get(rows, i);
    const double ms = number_at(row, "ms");
    json_object_set_new(row, "ms", ms > 0 ? json_rounded(ms) : json_null());
    json_object_set_new(row, "share",
                        ms > 0 ? json_format("%.1f%%", 100 * ms / total_ms) : json_null());
    if (strstr(text_at(row, "reason"), "declined")) { // so there is a kernel to improve
      json_object_set_new(row, ROW_NOTES, json_pack("[s]", text_at(row, "reason")));
    }
    if (number_at(row, "transfers") == 0) {
      json_object_del(row, "transfers");
      json_object_del(row, "bytes");
    }
  }
  json_t *title =
      json_format("\nKernels that %s lacks, the most valuable first", text_at(report, "backend"));
  print_table(
      json_string_value(title), rows,
      COLUMNS("op", "dtypes", "nodes", "state", "ms", "share", "transfers", "bytes", "lacks"));
  json_decref(title);
  json_decref(rows);
}

static tn_status report_coverage(const cli_session *session) {
  json_t *report = json_object();
  return report_finish(session->args, gather(session, report), report, print_coverage);
}

static tn_status run(const cli_args *args) {
  return session_run(args, report_coverage);
}

const cli_command coverage_command = {
    .name = "coverage",
    .operands = "MODEL.onnx...",
    .summary = "ranks the kernels that a backend lacks by what they would save",
    .min_operands = 1,
    .max_operands = INT_MAX,
    .options = OPTIONS(&input_option, CALL_OPTIONS, &json_option),
    .run = run};
