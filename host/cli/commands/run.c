// tenon run: runs a model once, and can say where each node ran.
#include "inventory.h"
#include "model.h"
#include "outputs.h"
#include "report.h"
#include "signals.h"

#include <string.h>

static const cli_option explain_option = {"explain", 0, OPTION_SWITCH, NULL,
                                          "shows where each node runs, and why"};
static const cli_option trace_option = {"trace", 0, OPTION_TEXT, "FILE",
                                        "writes a Chrome trace, which Perfetto opens"};
static const cli_option draw_option = {"draw", 0, OPTION_TEXT, "FILE",
                                       "writes the plan as a Graphviz picture"};

static json_t *node_json(const void *item) {
  static const char *const placements[] = {
      [TN_PLACED_KERNEL] = "kernel", [TN_PLACED_REGION] = "region",
      [TN_PLACED_VIEW] = "view",     [TN_PLACED_FOLDED] = "folded",
      [TN_PLACED_UNUSED] = "unused", [TN_PLACED_DYNAMIC] = "dynamic"};
  const tn_node_info *node = item;
  return json_pack(
      "{so so so so so so so so sb sb so so}", "name", json_text(node->name), "op",
      json_text(node->op), "placement",
      json_text(node->placement < COUNT(placements) ? placements[node->placement] : NULL), "region",
      node->region >= 0 ? json_integer(node->region) : json_null(), "backend",
      json_text(node->backend), "plugin", json_text(node->plugin), "kernel",
      json_text(node->kernel), "implementation", json_text(node->implementation), "inherited",
      (node->flags & TN_CANDIDATE_INHERITED) != 0, "fallback",
      (node->flags & TN_CANDIDATE_FALLBACK) != 0, "outputs", json_text(node->outputs), "reason",
      json_text(node->reason));
}

// Counts the nodes that each backend runs. Views and folded nodes run nowhere.
static json_t *placement_of(const tn_list *nodes) {
  json_t *placement = json_object();
  for (size_t i = 0; i < tn_list_count(nodes); i++) {
    const tn_node_info *node = tn_list_at(nodes, i);
    const bool runs = node->placement == TN_PLACED_KERNEL || node->placement == TN_PLACED_REGION ||
                      node->placement == TN_PLACED_DYNAMIC;
    if (runs && *node->backend) {
      const json_int_t count = json_integer_value(json_object_get(placement, node->backend));
      json_object_set_new(placement, node->backend, json_integer(count + 1));
    }
  }
  return placement;
}

static tn_status explain(const cli_model *model, json_t *report) {
  const cli_session *session = model->session;
  tn_list *nodes = NULL;
  TN_TRY(
      tn_graph_explain(session->context, model->graph, model->inputs, model->input_count, &nodes));
  json_object_set_new(report, "placement", placement_of(nodes));
  if (args_has(session->args, &explain_option)) {
    add_items(report, "nodes", nodes, node_json);
  } else {
    tn_list_release(nodes);
  }
  return TN_OK;
}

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

static tn_status run_once(cli_model *model, json_t *report) {
  const cli_session *session = model->session;
  const char *trace = args_last(session->args, &trace_option);
  const char *picture = args_last(session->args, &draw_option);
  const char *backend = NULL;
  TN_TRY(model_require_inputs(model));
  TN_TRY(check_destinations(session));
  TN_TRY(tn_context_get_backend(session->context, &backend));
  json_object_set_new(report, "backend", json_text(backend));
  TN_TRY(explain(model, report));
  if (picture) {
    TN_TRY(draw(model, picture));
  }
  if (trace) {
    TN_TRY(run_traced(model, trace));
  } else {
    TN_TRY(model_run(model));
  }

  json_t *outputs = json_array();
  json_object_set_new(report, "outputs", outputs);
  for (uint32_t i = 0; i < model->output_count; i++) {
    TN_TRY(describe_output(tn_graph_output(model->graph, i)->name, model->outputs[i], outputs));
  }
  // Reading the outputs has waited for the device. This reports a failure that none of them shows.
  TN_TRY(tn_context_wait(session->context));
  return save_outputs(session, model->outputs, outputs);
}

// A plugin is named only where it says more than the backend does, as for an overridden kernel.
static void print_nodes(const json_t *nodes) {
  json_t *rows = json_deep_copy(nodes);
  for (size_t i = 0; i < json_array_size(rows); i++) {
    json_t *row = json_array_get(rows, i);
    const char *placed = text_at(row, "placement");
    const bool runs = strcmp(placed, "kernel") == 0 || strcmp(placed, "region") == 0;
    if (!runs || strcmp(text_at(row, "plugin"), text_at(row, "backend")) == 0) {
      json_object_set_new(row, "plugin", json_text(""));
    }
  }
  print_table("Nodes", rows,
              COLUMNS("op", "placement", "region", "backend", "plugin", "implementation", "outputs",
                      "name", "reason"));
  json_decref(rows);
}

static void print_run(const json_t *report) {
  if (json_object_get(report, "nodes")) {
    print_nodes(json_object_get(report, "nodes"));
    const char *backend = NULL;
    json_t *count = NULL;
    json_object_foreach(json_object_get(report, "placement"), backend, count) {
      print_line(stdout, "%s runs %" JSON_INTEGER_FORMAT " of them", backend,
                 json_integer_value(count));
    }
    putchar('\n');
  }
  print_outputs(json_object_get(report, "outputs"));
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
                                                    &trace_option, &draw_option, CALL_OPTIONS,
                                                    &json_option),
                                 .run = run};
