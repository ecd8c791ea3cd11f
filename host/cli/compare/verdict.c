// Judges one step against the reference, on the step's own inputs.
#include "compare/verdict.h"

#include "print.h"

#include <capture/step.h>
#include <math.h>
#include <string.h>

// A host kernel of a plugin's own op would only be compared with itself.
static tn_status decompose(expectation *e, const tn_observation *step) {
  struct excerpt *excerpt = &e->excerpt;
  tn_tensor **given = ARENA_NEW(&excerpt->arena, tn_tensor *, step->input_count);
  tn_tensor **outputs = ARENA_NEW(&excerpt->arena, tn_tensor *, step->output_count);
  TN_TRY(arena_status(&excerpt->arena));
  uint32_t count = 0;
  for (uint32_t i = 0; i < step->input_count; i++) {
    if (step->inputs[i]) {
      given[count++] = step->inputs[i];
    }
  }
  tn_graph *pieces = NULL;
  tn_status status =
      tn_graph_from_decomposition(excerpt->context, step->op, step->inputs, step->input_count,
                                  step->attrs, step->attr_count, step->output_count, &pieces);
  if (status == TN_OK) {
    status = tn_graph_run(excerpt->context, pieces, given, count, outputs, step->output_count);
  }
  tn_graph_release(pieces);
  e->outputs = status == TN_OK ? outputs : NULL;
  return status;
}

static tn_status keep_inputs(expectation *e, const tn_observation *step) {
  e->inputs = ARENA_NEW(&e->excerpt.arena, tn_tensor *, step->input_count);
  TN_TRY(arena_status(&e->excerpt.arena));
  for (uint32_t i = 0; i < step->input_count; i++) {
    if (step->inputs[i] && !(step->input_flags[i] & (TN_INPUT_WRITTEN | TN_INPUT_REUSED))) {
      TN_TRY(tensor_duplicate(e->excerpt.context, step->inputs[i], &e->inputs[i]));
    }
  }
  return TN_OK;
}

static tn_status find_outputs(expectation *e, const oracle *o, const tn_observation *step,
                              const tn_graph *graph) {
  if (step->flags & TN_STEP_IMPURE) {
    return fail(TN_UNSUPPORTED, "its op is impure");
  }
  TN_TRY(excerpt_open(&e->excerpt, oracle_for(o, graph)));
  TN_TRY(excerpt_add_step(&e->excerpt, step, graph));
  TN_TRY(keep_inputs(e, step));
  if (e->excerpt.context == o->beside && strcmp(step->backend, "reference") == 0) {
    return prefix_failure(tn_graph_output_count(e->excerpt.graph) == step->output_count
                              ? decompose(e, step)
                              : fail(TN_UNSUPPORTED, "it writes an input"),
                          "it is its op's own host kernel");
  }
  return prefix_failure(excerpt_run(&e->excerpt, &e->outputs), "the reference cannot run it");
}

void expectation_form(expectation *e, const oracle *o, const tn_observation *step,
                      const tn_graph *graph) {
  *e = (expectation){0};
  if (find_outputs(e, o, step, graph) != TN_OK) {
    e->obstacle = json_text(tn_last_error());
  }
}

void expectation_release(expectation *e) {
  excerpt_close(&e->excerpt);
  json_decref(e->obstacle);
}

static double array_error(const case_array *got, const case_array *wanted) {
  if (!shape_equal(&got->shape, &wanted->shape)) {
    return -1;
  }
  double largest = 0;
  double difference = 0;
  bool differs_in_kind = false;
  for (int64_t i = 0, count = shape_count(&got->shape); i < count; i++) {
    const double x = array_get(got, i);
    const double y = array_get(wanted, i);
    if (isfinite(x) && isfinite(y)) {
      largest = fmax(largest, fabs(y));
      difference = fmax(difference, fabs(x - y));
    } else {
      differs_in_kind |= x != y && !(isnan(x) && isnan(y));
    }
  }
  return fmin(fmax(largest > 0 ? difference / largest : difference, differs_in_kind), 1e300);
}

double relative_error(tn_tensor *got, tn_tensor *wanted) {
  case_array arrays[2] = {0};
  const bool is_read =
      array_read(got, &arrays[0]) == TN_OK && array_read(wanted, &arrays[1]) == TN_OK;
  const double error = is_read ? array_error(&arrays[0], &arrays[1]) : -1;
  array_free(&arrays[0]);
  array_free(&arrays[1]);
  return error;
}

static double declared_tolerance(const tn_observation *step) {
  tn_list *backends = NULL;
  double declared = 0;
  (void)tn_list_backends(tn_context_runtime(step->context), &backends);
  for (size_t i = 0; i < tn_list_count(backends); i++) {
    const tn_backend_info *backend = tn_list_at(backends, i);
    declared = strcmp(backend->name, step->backend) == 0 ? backend->tolerance : declared;
  }
  tn_list_release(backends);
  return declared;
}

// A device's failure shows only here, when its result is read.
static tn_status compare(tn_tensor *got, tn_tensor *wanted, tolerance allowed, check_message *why,
                         double *inout_error) {
  case_array arrays[2] = {0};
  tn_status status = array_read(got, &arrays[0]);
  if (status == TN_OK) {
    status = array_read(wanted, &arrays[1]);
  }
  if (status == TN_OK) {
    (void)arrays_agree(&arrays[0], &arrays[1], allowed, -1, why);
    *inout_error = fmax(*inout_error, array_error(&arrays[0], &arrays[1]));
  }
  array_free(&arrays[0]);
  array_free(&arrays[1]);
  return status;
}

static tn_status check_outputs(expectation *e, const tn_observation *step, json_t *outcome,
                               int32_t *out_decisive) {
  const double declared = declared_tolerance(step);
  tn_tensor **results = NULL;
  double error = 0;
  TN_TRY(step_results(&e->excerpt, step, &results));
  for (uint32_t i = 0; i < tn_graph_output_count(e->excerpt.graph); i++) {
    check_message why = {{0}};
    TN_TRY(compare(results[i], e->outputs[i],
                   (tolerance){precision_of(&e->excerpt, e->outputs[i]), declared}, &why, &error));
    if (*why.chars && *out_decisive < 0) {
      *out_decisive = (int32_t)i;
      json_object_set_new(outcome, "message", json_format("output %u: %s", i, why.chars));
    }
  }
  json_object_set_new(outcome, "error", json_real(error));
  return TN_OK;
}

static tn_status check_inputs(const expectation *e, const tn_observation *step, json_t *outcome) {
  for (uint32_t i = 0; i < step->input_count; i++) {
    check_message why = {{0}};
    if (e->inputs[i]) {
      TN_TRY(compare(step->inputs[i], e->inputs[i], (tolerance){EXACT, 0}, &why, &(double){0}));
    }
    if (*why.chars && !json_object_get(outcome, "message")) {
      json_object_set_new(outcome, "message",
                          json_format("it changed its input %u: %s", i, why.chars));
    }
  }
  return TN_OK;
}

json_t *judge_step(expectation *e, const tn_observation *step, int32_t *out_decisive) {
  *out_decisive = -1;
  if (!e->outputs) {
    return json_pack("{ss sO}", "verdict", "unjudged", "message", e->obstacle);
  }
  json_t *outcome = json_object();
  if (step->status != TN_OK || check_outputs(e, step, outcome, out_decisive) != TN_OK ||
      check_inputs(e, step, outcome) != TN_OK) {
    json_object_update_new(
        outcome, json_pack("{ss so}", "verdict", "failed", "message", json_text(tn_last_error())));
  } else {
    json_object_set_new(outcome, "verdict",
                        json_string(json_object_get(outcome, "message") ? "wrong" : "right"));
  }
  return outcome;
}
