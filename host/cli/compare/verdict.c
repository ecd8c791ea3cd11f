// Judges one step against the reference, on the step's own inputs.
#include "compare/verdict.h"

#include "compare/child.h"
#include "print.h"

#include <capture/step.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { SPREADS_ALLOWED = 4, MOST_SAMPLES = 4, FEW = 16 };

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
    if (step->inputs[i] &&
        !(step->input_flags[i] & (TN_STEP_INPUT_WRITTEN | TN_STEP_INPUT_REUSED))) {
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
  *e = (expectation){.oracle = o};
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
  const double scale = scale_of(wanted);
  double error = 0;
  for (int64_t i = 0, count = shape_count(&got->shape); i < count; i++) {
    const double x = array_get(got, i);
    const double y = array_get(wanted, i);
    const double size = fmax(scale, fabs(y));
    if (isfinite(x) && isfinite(y)) {
      error = fmax(error, fabs(x - y) / (size > 0 ? size : 1));
    } else if (x != y && !(isnan(x) && isnan(y))) {
      error = fmax(error, 1);
    }
  }
  return fmin(error, 1e300);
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

// One output, as the step gave it and as it should be.
typedef struct output_pair {
  case_array got, wanted;
  precision precision;
  stated_tolerance allowed;
} output_pair;

static bool agrees(const output_pair *pair, check_message *why) {
  const precision for_integers = pair->precision == QUANTIZED ? QUANTIZED : EXACT;
  const tolerance base = {is_float(pair->wanted.dtype) ? EXACT : for_integers, 0};
  return arrays_agree_as_stated(&pair->got, &pair->wanted, base, pair->allowed, -1, why);
}

// Puts right the elements that are within their spread, which may have no data. Returns how many
// are still off, and raises `*inout_worst` to the largest of their errors.
static int64_t forgive(output_pair *pair, const case_array *spread, double *inout_worst) {
  if (pair->got.dtype != pair->wanted.dtype ||
      !shape_equal(&pair->got.shape, &pair->wanted.shape)) {
    return 0;
  }
  const size_t size = TN_DTYPE_SIZE(pair->got.dtype);
  int64_t off = 0;
  for (int64_t i = 0, count = shape_count(&pair->got.shape); i < count; i++) {
    const double wanted = array_get(&pair->wanted, i);
    const double excess =
        fabs(array_get(&pair->got, i) - wanted) - pair->allowed.relative * fabs(wanted);
    if (excess > pair->allowed.absolute && spread->data &&
        excess <= pair->allowed.absolute + SPREADS_ALLOWED * array_get(spread, i)) {
      memcpy(pair->got.data + i * size, pair->wanted.data + i * size, size);
    } else if (excess > pair->allowed.absolute) {
      off++;
      *inout_worst = isfinite(excess) ? fmax(*inout_worst, excess) : *inout_worst;
    }
  }
  return off;
}

// A rounding that tips within a step moves a few of its results by a few levels of a byte.
static void forgive_tipped(output_pair *pair) {
  enum { MOST_LEVELS = 4, ONE_IN = 20 };
  const int64_t count = shape_count(&pair->got.shape);
  if (pair->got.dtype != pair->wanted.dtype ||
      !shape_equal(&pair->got.shape, &pair->wanted.shape)) {
    return;
  }
  const double level = is_float(pair->wanted.dtype) ? scale_of(&pair->wanted) / INT8_MAX : 1;
  int64_t moved = 0;
  for (int64_t i = 0; i < count; i++) {
    const double wanted = array_get(&pair->wanted, i);
    const double error = fabs(array_get(&pair->got, i) - wanted);
    if (!(error <= MOST_LEVELS * level)) {
      return;
    }
    moved += error > pair->allowed.absolute + pair->allowed.relative * fabs(wanted);
  }
  if (moved <= count / ONE_IN) {
    memcpy(pair->got.data, pair->wanted.data, count * TN_DTYPE_SIZE(pair->got.dtype));
  }
}

// One sample may miss an element's spread by chance, so it takes more for as long as they help.
// Returns the largest error that is left.
static double allow_for_spread(const expectation *e, output_pair *pairs, uint32_t count) {
  case_array *spreads = allocate(count, sizeof *spreads);
  double worst = 0;
  int64_t before = INT64_MAX;
  for (uint64_t round = 1;; round++) {
    int64_t off = 0;
    worst = 0;
    for (uint32_t i = 0; i < count; i++) {
      off += forgive(&pairs[i], &spreads[i], &worst);
    }
    const bool has_helped = off < before || off <= FEW;
    if (off == 0 || !has_helped || round > MOST_SAMPLES || !has_spread(&e->excerpt) ||
        sample_spread(e->oracle, &e->excerpt, round, spreads) != TN_OK) {
      break;
    }
    before = off / 2;
  }
  for (uint32_t i = 0; i < count; i++) {
    array_free(&spreads[i]);
  }
  free(spreads);
  return worst;
}

// A device's failure shows only here, when its result is read.
static tn_status read_outputs(expectation *e, const tn_observation *step, output_pair *pairs) {
  const double declared = declared_tolerance(step);
  tn_tensor **results = NULL;
  TN_TRY(step_results(&e->excerpt, step, &results));
  for (uint32_t i = 0; i < tn_graph_output_count(e->excerpt.graph); i++) {
    TN_TRY(array_read(results[i], &pairs[i].got));
    TN_TRY(array_read(e->outputs[i], &pairs[i].wanted));
    pairs[i].precision = precision_of(&e->excerpt, pairs[i].wanted.dtype);
    pairs[i].allowed = allowance_of(&pairs[i].wanted, pairs[i].precision, declared);
  }
  return TN_OK;
}

static void judge_outputs(expectation *e, output_pair *pairs, uint32_t count, json_t *outcome) {
  double error = 0;
  const bool may_tip = requantizes(&e->excerpt);
  for (uint32_t i = 0; i < count; i++) {
    error = fmax(error, array_error(&pairs[i].got, &pairs[i].wanted));
    if (may_tip) {
      forgive_tipped(&pairs[i]);
    }
  }
  json_object_set_new(outcome, "error", json_real(error));
  child_enter(NULL, false);
  e->known_error = allow_for_spread(e, pairs, count);
  child_leave(NULL);
  const char *judge =
      e->excerpt.context == e->oracle->beside
          ? "it disagrees with the op's host kernel on 'reference', or its decomposition: "
          : "";
  for (uint32_t i = count; i-- > 0;) {
    check_message why = {{0}};
    if (!agrees(&pairs[i], &why)) {
      json_object_set_new(outcome, "message", json_format("%soutput %u: %s", judge, i, why.chars));
    }
  }
}

static tn_status check_outputs(expectation *e, const tn_observation *step, json_t *outcome) {
  const uint32_t count = tn_graph_output_count(e->excerpt.graph);
  output_pair *pairs = allocate(count, sizeof *pairs);
  const tn_status status = read_outputs(e, step, pairs);
  if (status == TN_OK) {
    judge_outputs(e, pairs, count, outcome);
  }
  for (uint32_t i = 0; i < count; i++) {
    array_free(&pairs[i].got);
    array_free(&pairs[i].wanted);
  }
  free(pairs);
  return status;
}

static tn_status check_input(const expectation *e, const tn_observation *step, uint32_t index,
                             json_t *outcome) {
  output_pair pair = {.precision = EXACT};
  check_message why = {{0}};
  tn_status status = array_read(step->inputs[index], &pair.got);
  if (status == TN_OK) {
    status = array_read(e->inputs[index], &pair.wanted);
  }
  if (status == TN_OK && !agrees(&pair, &why)) {
    json_object_set_new(outcome, "message",
                        json_format("it changed its input %u: %s", index, why.chars));
  }
  array_free(&pair.got);
  array_free(&pair.wanted);
  return status;
}

static tn_status check_inputs(const expectation *e, const tn_observation *step, json_t *outcome) {
  for (uint32_t i = 0; i < step->input_count && !json_object_get(outcome, "message"); i++) {
    if (e->inputs[i]) {
      TN_TRY(check_input(e, step, i, outcome));
    }
  }
  return TN_OK;
}

json_t *judge_step(expectation *e, const tn_observation *step) {
  if (!e->outputs) {
    return json_pack("{ss sO}", "verdict", "unjudged", "message", e->obstacle);
  }
  json_t *outcome = json_object();
  if (step->status != TN_OK || check_outputs(e, step, outcome) != TN_OK ||
      check_inputs(e, step, outcome) != TN_OK) {
    json_object_update_new(
        outcome, json_pack("{ss so}", "verdict", "failed", "message", json_text(tn_last_error())));
  } else {
    json_object_set_new(outcome, "verdict",
                        json_string(json_object_get(outcome, "message") ? "wrong" : "right"));
  }
  return outcome;
}
