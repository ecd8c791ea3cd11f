// The child that runs the model, and judges each of its steps.
#include "compare/walk.h"

#include "compare/verdict.h"
#include "model.h"
#include "progress.h"
#include "report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct walk {
  const walk_request *request;
  cli_model model;
  oracle oracle;
  struct source_graph baseline; // the reference's own run of the whole model
  struct excerpt baseline_values;
  json_int_t steps;
  size_t node_count;
  bool has_case;
} walk;

bool is_at_fault(const json_t *step) {
  const char *verdict = text_at(step, "verdict");
  return *verdict && strcmp(verdict, "right") != 0 && strcmp(verdict, "unjudged") != 0 &&
         strcmp(verdict, "reference") != 0;
}

// It takes as long as it takes, and needs no judge.
static bool is_reference(const tn_observation *step) {
  return strcmp(step->plugin, "reference") == 0;
}

static json_t *describe(const walk *w, const tn_observation *step, const char *stage) {
  const int32_t index = step->graph == w->model.graph ? step->node : -1;
  return json_pack("{ss so si so so so so so si sb}", "stage", stage, "node",
                   node_label(step->name, index), "index", index, "op", json_text(step->op),
                   "part_of", json_text(step->part_of), "backend", json_text(step->backend),
                   "plugin", json_text(step->plugin), "kernel", json_text(step->kernel), "nodes",
                   (int)step->node_count, "fallback", (step->flags & TN_STEP_FALLBACK) != 0);
}

static void save_case(walk *w, expectation *e) {
  w->has_case = true;
  child_enter(NULL, false);
  if (e->outputs && write_case(&w->oracle, &e->excerpt, e->outputs, e->known_error,
                               w->request->case_folder) == TN_OK) {
    child_tell(json_pack("{sb}", "has_case", true));
  } else {
    child_tell(json_pack("{so}", "case_problem",
                         e->outputs ? json_text(tn_last_error()) : json_incref(e->obstacle)));
  }
  child_leave(NULL);
}

// A plugin's own op is judged by more of that plugin's code, which may hang too.
static expectation *expect(const walk *w, const tn_observation *step) {
  expectation *e = allocate(1, sizeof *e);
  tn_graph *graph = NULL;
  if (tn_observation_graph(step, &graph) != TN_OK) {
    e->obstacle = json_text(tn_last_error());
    return e;
  }
  json_t *activity = NULL;
  if (oracle_for(&w->oracle, graph) == w->oracle.beside) {
    activity = describe(w, step, "judging");
    json_object_update_new(activity, json_pack("{ss ss}", "backend", "reference", "kernel",
                                               "its host kernel or decomposition"));
  }
  child_enter(activity, activity != NULL);
  expectation_form(e, &w->oracle, step, graph);
  child_leave(NULL);
  tn_graph_release(graph);
  return e;
}

static void show_step(const walk *w, const tn_observation *step) {
  if (step->graph == w->model.graph && step->node >= 0) {
    progress_show("node %d of %zu: %s", step->node + 1, w->node_count, step->op);
  }
}

static void begin_step(walk *w, tn_observation *step) {
  show_step(w, step);
  json_t *activity = describe(w, step, "step");
  json_object_set_new(activity, "number", json_integer(++w->steps));
  child_enter(activity, !is_reference(step));
  if (w->steps == w->request->fatal_step) {
    save_case(w, expect(w, step));
    _Exit(EXIT_SUCCESS);
  }
  if (!w->request->fatal_step && !is_reference(step)) {
    step->state = expect(w, step);
  }
}

// How far the step's outputs are from those of the reference's own run.
static json_t *drift_of(const walk *w, const tn_observation *step) {
  double drift = -1;
  const uint32_t count =
      step->outputs && w->baseline.values && step->graph == w->model.graph ? step->output_count : 0;
  for (uint32_t i = 0; i < count; i++) {
    tn_tensor *wanted = step->values[i] < 0 ? NULL : w->baseline.values[step->values[i]];
    drift = wanted ? fmax(drift, relative_error(step->outputs[i], wanted)) : drift;
  }
  return drift < 0 ? json_null() : json_real(drift);
}

static void end_step(walk *w, const tn_observation *step) {
  expectation *e = step->state;
  json_t *outcome = e ? judge_step(e, step) : json_pack("{ss}", "verdict", "reference");
  const bool needs_case = e && is_at_fault(outcome) && !w->has_case;
  json_object_set_new(outcome, "drift", drift_of(w, step));
  for (uint32_t i = 0; step->outputs && i < step->output_count; i++) {
    (void)tn_tensor_wait(step->outputs[i]); // so that a device hangs or crashes within this step
  }
  child_leave(outcome);
  if (needs_case) {
    save_case(w, e);
  }
  if (e) {
    expectation_release(e);
    free(e);
  }
}

// The others are the oracle's own, or the reference's work on constants.
static bool is_of_interest(const walk *w, const tn_observation *observation) {
  return observation->context == w->model.session->context &&
         !(is_reference(observation) && (observation->flags & TN_STEP_FOLDED));
}

static void begin(tn_observation *observation) {
  walk *w = observation->data;
  if (!is_of_interest(w, observation)) {
    child_enter(NULL, !is_reference(observation));
  } else if (observation->kind == TN_OBSERVE_PREPARE) {
    child_enter(describe(w, observation, "preparing"), !is_reference(observation));
  } else {
    begin_step(w, observation);
  }
}

static void end(const tn_observation *observation) {
  walk *w = observation->data;
  const tn_status status = observation->status;
  if (is_of_interest(w, observation) && observation->kind == TN_OBSERVE_STEP) {
    end_step(w, observation);
  } else if (status != TN_OK && status != TN_DECLINED && !is_reference(observation)) {
    child_leave(json_pack("{ss so}", "verdict", "failed", "message", json_text(tn_last_error())));
  } else {
    child_leave(NULL);
  }
}

// The steps can be judged without it.
static void run_baseline(walk *w) {
  progress_show("running the model on the reference");
  child_enter(json_pack("{ss}", "stage", "drift"), false);
  if (source_graph_open(&w->baseline, w->model.session->runtime, w->model.graph, w->model.inputs) !=
          TN_OK ||
      oracle_evaluate(&w->oracle, &w->baseline, false, &w->baseline_values) != TN_OK) {
    child_tell(json_pack("{so}", "drift_problem", json_text(tn_last_error())));
    source_graph_close(&w->baseline);
  }
  child_leave(NULL);
}

static void tell_outputs(const walk *w) {
  json_t *outputs = json_array();
  for (uint32_t i = 0; i < w->model.output_count; i++) {
    tn_tensor *wanted =
        w->baseline.values ? w->baseline.values[tn_graph_output_value(w->model.graph, i)] : NULL;
    const double drift = wanted ? relative_error(w->model.outputs[i], wanted) : -1;
    json_array_append_new(outputs, json_pack("{so so}", "name",
                                             json_text(tn_graph_output(w->model.graph, i)->name),
                                             "drift", drift < 0 ? json_null() : json_real(drift)));
  }
  child_tell(json_pack("{so}", "outputs", outputs));
}

static tn_status tell_backend(const cli_session *session) {
  const char *backend = NULL;
  tn_list *backends = NULL;
  TN_TRY(tn_context_get_backend(session->context, &backend));
  TN_TRY(tn_list_backends(session->runtime, &backends));
  for (size_t i = 0; i < tn_list_count(backends); i++) {
    const tn_backend_info *info = tn_list_at(backends, i);
    if (strlen(info->name) == strcspn(backend, ":") &&
        strncmp(info->name, backend, strlen(info->name)) == 0) {
      child_tell(
          json_pack("{so so}", "backend", json_text(backend), "plugin", json_text(info->plugin)));
    }
  }
  tn_list_release(backends);
  return TN_OK;
}

static tn_status start(walk *w, const cli_session *session) {
  child_enter(json_pack("{ss}", "stage", "starting"), true);
  TN_TRY(session_start_backend(session));
  child_enter(NULL, false);
  TN_TRY(model_open(&w->model, session, session->args->operands[0], 0));
  TN_TRY(model_bind_inputs(&w->model));
  TN_TRY(model_require_inputs(&w->model));
  TN_TRY(oracle_open(&w->oracle, session));
  tn_list *nodes = NULL;
  TN_TRY(tn_graph_list_nodes(w->model.graph, &nodes));
  w->node_count = tn_list_count(nodes);
  tn_list_release(nodes);
  child_leave(NULL);
  child_leave(NULL);
  return tell_backend(session);
}

tn_status walk_model(const cli_session *session, const void *request) {
  static walk w; // the observer has it until the process ends
  w.request = request;
  TN_TRY(start(&w, session));
  const tn_observer observer = {sizeof observer, TN_OBSERVE_STEP | TN_OBSERVE_PREPARE, begin, end,
                                &w};
  TN_TRY(tn_register_observer(session->runtime, &observer, NULL, NULL));
  if (!w.request->skips_drift) {
    run_baseline(&w);
  }
  const tn_status status = model_run(&w.model);
  if (status != TN_OK && status != TN_UNSUPPORTED && status != TN_OUT_OF_MEMORY &&
      w.baseline.values) {
    child_tell(json_pack("{sb}", "only_it_fails", true));
  }
  TN_TRY(status);
  TN_TRY(tn_context_wait(session->context));
  tell_outputs(&w);
  return TN_OK;
}
