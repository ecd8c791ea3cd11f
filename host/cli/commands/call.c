// tenon call: calls one op on tensors from files.
#include "op_call.h"
#include "outputs.h"
#include "report.h"

#include <limits.h>

static tn_status add_choice(const op_call *call, json_t *report) {
  tn_list *list = NULL;
  const tn_candidate_info *chosen = NULL;
  TN_TRY(op_call_choice(call, &list, &chosen));
  json_object_update_new(
      report, json_pack("{so so so so sb sb}", "backend", json_text(chosen->backend), "plugin",
                        json_text(chosen->plugin), "kernel", json_text(chosen->kernel),
                        "implementation", json_text(chosen->implementation), "decomposed",
                        (chosen->flags & TN_CANDIDATE_DECOMPOSED) != 0, "fallback",
                        (chosen->flags & TN_CANDIDATE_FALLBACK) != 0));
  tn_list_release(list);
  return TN_OK;
}

static tn_status deliver(const op_call *call, json_t *outputs) {
  const tn_op_def *schema = call->schema;
  for (uint32_t i = 0; i < call->output_count; i++) {
    const tn_port *port = TN_ARRAY_AT(tn_port, schema->outputs,
                                      i < schema->output_count ? i : schema->output_count - 1);
    TN_TRY(describe_output(port->name, call->outputs[i], outputs));
  }
  return save_outputs(call->session, call->outputs, outputs);
}

static tn_status make_call(const cli_session *session, op_call *call, json_t *report) {
  TN_TRY(op_call_open(session, call));
  TN_TRY(check_output_folder(session));
  TN_TRY(op_call_run(call));
  json_object_set_new(report, "op", json_text(call->schema->name));
  TN_TRY(add_choice(call, report));
  json_object_set_new(report, "outputs", json_array());
  return deliver(call, json_object_get(report, "outputs"));
}

static void print_call(const json_t *report) {
  const bool is_decomposed = json_is_true(json_object_get(report, "decomposed"));
  const bool has_fallback = is_decomposed && json_is_true(json_object_get(report, "fallback"));
  print_line(stdout, "%s on %s, %s the plugin %s%s", text_at(report, "op"),
             text_at(report, "backend"), is_decomposed ? "decomposed by" : "from",
             text_at(report, "plugin"), has_fallback ? ", with pieces on another backend" : "");
  print_outputs(json_object_get(report, "outputs"));
}

static tn_status report_call(const cli_session *session) {
  TN_TRY(session_start_backend(session));
  op_call call = {0};
  json_t *report = json_object();
  const tn_status status =
      report_finish(session->args, make_call(session, &call, report), report, print_call);
  op_call_close(&call);
  return status;
}

static tn_status run(const cli_args *args) {
  return session_run(args, report_call);
}

const cli_command call_command = {
    .name = "call",
    .operands = "OP IN...",
    .summary = "calls one op on .npy or .pb files; '' leaves an input out",
    .min_operands = 1,
    .max_operands = INT_MAX,
    .options = OPTIONS(&attr_option, &output_option, &outputs_option, CALL_OPTIONS, &json_option),
    .run = run};
