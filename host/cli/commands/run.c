// tenon run: runs a model once, and can say where each node ran and where the time went.
#include "model.h"
#include "outputs.h"
#include "placement.h"
#include "profile.h"
#include "report.h"
#include "signals.h"

static const cli_option explain_option = {"explain", 0, OPTION_SWITCH, NULL,
                                          "shows where each node runs, and why"};
static const cli_option trace_option = {"trace", 0, OPTION_TEXT, "FILE",
                                        "writes a trace in Chrome's JSON format"};
static const cli_option draw_option = {"draw", 0, OPTION_TEXT, "FILE",
                                       "writes the plan as a Graphviz picture"};
static const cli_option profile_option = {"profile", 0, OPTION_SWITCH, NULL,
                                          "times a second run by node, op and backend"};
static const cli_option capture_option = {"capture", 0, OPTION_TEXT, "DIR",
                                          "writes each distinct call or region as a case there"};
static const cli_option timeout_option = {"timeout", 0, OPTION_COUNT, "SECONDS",
                                          "fails if planning and running take longer"};

static tn_status draw(const cli_model *model, const char *path) {
  signals_defer();
  const tn_status status =
      tn_graph_draw(model->session->context, model->graph, model->inputs, model->input_count, path);
  signals_resume();
  return status;
}

static tn_status run_traced(cli_model *model, const char *path) {
  TN_TRY(tn_trace_start(model->session->runtime));
  TN_TRY(model_run(model));
  signals_defer();
  const tn_status status = tn_trace_stop(model->session->runtime, path);
  signals_resume();
  return status;
}

static tn_status check_destinations(const cli_session *session) {
  TN_TRY(used_files_add_output(session->files, session->args, &draw_option));
  TN_TRY(used_files_add_output(session->files, session->args, &trace_option));
  return check_output_folder(session);
}

static tn_status plan_and_run(cli_model *model, json_t *report) {
  const cli_args *args = model->session->args;
  const char *trace = args_last(args, &trace_option);
  const char *picture = args_last(args, &draw_option);
  TN_TRY(add_placement(model, args_has(args, &explain_option), report));
  if (picture) {
    TN_TRY(draw(model, picture));
  }
  const char *capture = args_last(args, &capture_option);
  if (capture) {
    TN_TRY(tn_flag_set(model->session->runtime, "call.capture", *capture ? capture : "."));
  }
  return trace ? run_traced(model, trace) : model_run(model);
}

// The limit holds for planning too. Loading is over by now, and the outputs are read without one.
static tn_status run_in_time(cli_model *model, json_t *report) {
  const cli_session *session = model->session;
  const uint64_t seconds = args_count(session->args, &timeout_option, 0);
  if (seconds == 0) {
    return plan_and_run(model, report);
  }
  tn_cancellation *deadline = NULL;
  TN_TRY(tn_cancellation_create(session->runtime, NULL, seconds * 1000000000, &deadline));
  const tn_status status = tn_context_set_cancellation(session->context, deadline);
  tn_cancellation_release(deadline);
  TN_TRY(status);
  TN_TRY(plan_and_run(model, report));
  TN_TRY(tn_context_wait(session->context));
  return tn_context_set_cancellation(session->context, NULL);
}

static tn_status run_once(cli_model *model, json_t *report) {
  const cli_session *session = model->session;
  const char *backend = NULL;
  TN_TRY(model_require_inputs(model));
  TN_TRY(check_destinations(session));
  TN_TRY(tn_context_get_backend(session->context, &backend));
  json_object_set_new(report, "backend", json_text(backend));
  TN_TRY(run_in_time(model, report));
  TN_TRY(tn_tensors_to_host(session->context, model->outputs, model->output_count));

  json_t *outputs = json_array();
  json_object_set_new(report, "outputs", outputs);
  for (uint32_t i = 0; i < model->output_count; i++) {
    TN_TRY(describe_output(tn_graph_output(model->graph, i)->name, model->outputs[i], outputs));
  }
  // Reading the outputs has waited for the device. This reports a failure that none of them shows.
  TN_TRY(tn_context_wait(session->context));
  TN_TRY(save_outputs(session, model->outputs, outputs));
  if (!args_has(session->args, &profile_option)) {
    return TN_OK;
  }
  TN_TRY(tn_flag_set(session->runtime, "call.capture", "")); // its reading would be timed too
  return add_profile(model, report);
}

static void print_run(const json_t *report) {
  if (json_object_get(report, "nodes")) {
    print_placement(report);
  }
  print_outputs(json_object_get(report, "outputs"));
  if (json_object_get(report, "profile")) {
    print_profile(report);
  }
}

static tn_status report_run(cli_model *model) {
  json_t *report = json_object();
  return report_finish(model->session->args, run_once(model, report), report, print_run);
}

static tn_status load_and_run(const cli_session *session) {
  return model_use(session, report_run);
}

static tn_status run(const cli_args *args) {
  return session_run(args, load_and_run);
}

const cli_command run_command = {.name = "run",
                                 .operands = "MODEL.onnx",
                                 .summary = "runs a model",
                                 .min_operands = 1,
                                 .max_operands = 1,
                                 .options = OPTIONS(&input_option, &output_option, &explain_option,
                                                    &profile_option, &capture_option, &trace_option,
                                                    &draw_option, &timeout_option, CALL_OPTIONS,
                                                    &json_option),
                                 .run = run};
