// How close to the reference a backend must come, on a model's real values.
#include "compare/allowance.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// A shorter input is a setting, such as an exponent, a bound or Resize's scales, and is left exact.
enum { LEAST_DATA = 9 };

// The errors are this part of what a class allows, since their effects add up.
static const double error_share = 0.25;
// Of the scale. A greater spread comes from a jump, as in rounding, and is no measure for the rest.
static const double widest_spread = 1e-2;

static precision precision_of_op(tn_runtime *runtime, const char *op) {
  const recipe *known = find_op_recipe(op);
  if (known) {
    return known->precision;
  }
  return is_view_op(runtime, op) ? EXACT : FUSED;
}

precision precision_of(const struct excerpt *excerpt, tn_dtype output) {
  tn_runtime *runtime = tn_context_runtime(excerpt->context);
  tn_list *nodes = NULL;
  precision only = FUSED;
  size_t working = 0;
  bool quantizes = false;
  (void)tn_graph_list_nodes(excerpt->graph, &nodes);
  for (size_t i = 0; i < tn_list_count(nodes); i++) {
    const char *op = ((const tn_graph_node *)tn_list_at(nodes, i))->op;
    if (!is_view_op(runtime, op)) {
      only = precision_of_op(runtime, op);
      working++;
      quantizes |= strstr(op, "QuantizeLinear") != NULL;
    }
  }
  tn_list_release(nodes);
  if (working == 1) {
    return only;
  }
  // What was computed in another order may round to the next integer.
  return quantizes && !is_float(output) ? QUANTIZED : FUSED;
}

bool requantizes(const struct excerpt *excerpt) {
  tn_list *nodes = NULL;
  bool has_rounded = false;
  bool goes_on = false;
  (void)tn_graph_list_nodes(excerpt->graph, &nodes);
  for (size_t i = 0; i < tn_list_count(nodes); i++) {
    const char *op = ((const tn_graph_node *)tn_list_at(nodes, i))->op;
    has_rounded |= strcmp(op, "QuantizeLinear") == 0;
    goes_on |= has_rounded && strcmp(op, "DequantizeLinear") == 0;
  }
  tn_list_release(nodes);
  return goes_on;
}

double scale_of(const case_array *values) {
  double scale = 0;
  for (int64_t i = 0, count = shape_count(&values->shape); i < count; i++) {
    const double value = array_get(values, i);
    scale = sets_the_scale(value) ? fmax(scale, fabs(value)) : scale;
  }
  return scale;
}

stated_tolerance allowance_of(const case_array *wanted, precision of_class, double declared) {
  if (!is_float(wanted->dtype)) {
    return (stated_tolerance){0, 0};
  }
  const bound own = bound_of(of_class, wanted->dtype);
  const double share = fmax(own.of_largest, declared);
  const double subnormal = share > 0 ? bound_of(ROUNDED, wanted->dtype).absolute : 0;
  return (stated_tolerance){own.relative + share,
                            fmax(own.absolute, subnormal) + share * scale_of(wanted)};
}

bool has_spread(const struct excerpt *excerpt) {
  return bound_of(precision_of(excerpt, TN_FLOAT32), TN_FLOAT32).of_largest > 0;
}

// One run with errors. `exact` has all the values of the run without.
typedef struct erring_run {
  const struct source_graph *exact;
  struct excerpt excerpt;
  tn_value_id *map;
  uint64_t random;
  double sign;
} erring_run;

// Adds an error of a random sign to each element of one value.
static tn_status add_errors(erring_run *run, tn_value_id value, const case_array *exact,
                            stated_tolerance size) {
  case_array errors = array_create(exact->dtype, exact->shape);
  for (int64_t i = 0, count = shape_count(&exact->shape); i < count; i++) {
    run->random = run->random * 6364136223846793005U + 1442695040888963407U;
    const double error = error_share * (size.relative * fabs(array_get(exact, i)) + size.absolute);
    array_set(&errors, i,
              isfinite(error) ? error * (run->random >> 63 ? run->sign : -run->sign) : 0);
  }
  tn_tensor *tensor = NULL;
  tn_value_id terms[2] = {run->map[value]};
  const tn_status status = tn_tensor_create(run->excerpt.context, errors.dtype, errors.shape.rank,
                                            errors.shape.sizes, errors.data, &tensor);
  array_free(&errors);
  TN_TRY(status);
  TN_TRY(excerpt_add_tensor(&run->excerpt, tensor, true, &terms[1]));
  return tn_graph_add_node(run->excerpt.graph, "Add", NULL, terms, 2, NULL, 0, &run->map[value], 1);
}

// The errors in an input stand for those of each term in a sum.
static tn_status disturb(erring_run *run, tn_value_id value, precision of_class, bool is_input) {
  tn_tensor *tensor = run->exact->values[value];
  const tn_view *view = tn_tensor_describe(tensor);
  if (of_class == EXACT || !is_float(view->dtype) || TN_DTYPE_BITS(view->dtype) < 16 ||
      (is_input && view->count < LEAST_DATA)) {
    return TN_OK;
  }
  case_array exact = {0};
  tn_status status = array_read(tensor, &exact);
  if (status == TN_OK) {
    const stated_tolerance size = allowance_of(&exact, of_class, 0);
    status = add_errors(run, value, &exact,
                        (stated_tolerance){size.relative, is_input ? 0 : size.absolute});
  }
  array_free(&exact);
  return status;
}

static tn_status add_erring_node(erring_run *run, size_t index, bool *keeps) {
  const tn_graph_node *node = source_node(run->exact, index);
  for (const tn_value_id *input = node->inputs; input < node->inputs + node->input_count; input++) {
    if (*input >= 0 && run->map[*input] < 0) {
      tn_tensor *copy = NULL;
      TN_TRY(tensor_duplicate(run->excerpt.context, run->exact->values[*input], &copy));
      TN_TRY(excerpt_add_tensor(&run->excerpt, copy, run->exact->is_constant[*input],
                                &run->map[*input]));
      TN_TRY(disturb(run, *input, ACCUMULATED, true));
    }
  }
  keeps[index] = true;
  TN_TRY(excerpt_add_nodes(&run->excerpt, run->exact, keeps, run->map));
  keeps[index] = false;
  for (uint32_t i = 0; i < node->output_count; i++) {
    TN_TRY(disturb(run, node->first_output + (int32_t)i,
                   precision_of_op(run->exact->runtime, node->op), false));
  }
  return TN_OK;
}

static tn_status raise_spread(tn_tensor *erring, tn_tensor *exact, case_array *spread) {
  case_array values[2] = {0};
  tn_status status = array_read(erring, &values[0]);
  if (status == TN_OK) {
    status = array_read(exact, &values[1]);
  }
  if (status == TN_OK && !spread->data) {
    *spread = array_create(TN_FLOAT64, values[1].shape);
  }
  const bool are_alike = status == TN_OK && shape_equal(&values[0].shape, &values[1].shape);
  for (int64_t i = 0, count = are_alike ? shape_count(&spread->shape) : 0; i < count; i++) {
    const double moved = fabs(array_get(&values[0], i) - array_get(&values[1], i));
    array_set(spread, i, fmax(array_get(spread, i), isfinite(moved) ? moved : 0));
  }
  array_free(&values[0]);
  array_free(&values[1]);
  return status;
}

static tn_status run_with_errors(erring_run *run, tn_context *context, case_array *spreads) {
  const struct source_graph *exact = run->exact;
  TN_TRY(excerpt_open(&run->excerpt, context));
  run->map = new_value_map(&run->excerpt.arena, exact->value_count);
  bool *keeps = ARENA_NEW(&run->excerpt.arena, bool, tn_list_count(exact->nodes));
  TN_TRY(arena_status(&run->excerpt.arena));
  for (size_t i = 0; i < tn_list_count(exact->nodes); i++) {
    TN_TRY(add_erring_node(run, i, keeps));
  }
  const uint32_t count = tn_graph_output_count(exact->graph);
  for (uint32_t i = 0; i < count; i++) {
    TN_TRY(excerpt_add_output(&run->excerpt, run->map[tn_graph_output_value(exact->graph, i)]));
  }
  tn_tensor **outputs = NULL;
  TN_TRY(excerpt_run(&run->excerpt, &outputs));
  for (uint32_t i = 0; i < count; i++) {
    TN_TRY(raise_spread(outputs[i], exact->values[tn_graph_output_value(exact->graph, i)],
                        &spreads[i]));
  }
  return TN_OK;
}

tn_status sample_spread(const oracle *o, const struct excerpt *excerpt, uint64_t round,
                        case_array *spreads) {
  if (gives_back_an_input(excerpt->graph)) {
    return fail(TN_UNSUPPORTED, "it writes an input");
  }
  struct source_graph exact;
  struct excerpt values = {0};
  tn_status status = source_graph_open(&exact, tn_context_runtime(excerpt->context), excerpt->graph,
                                       excerpt->inputs);
  if (status == TN_OK) {
    status = oracle_evaluate(o, &exact, true, &values);
  }
  for (int sign = -1; status == TN_OK && sign <= 1; sign += 2) {
    erring_run run = {.exact = &exact, .random = round, .sign = sign};
    status = run_with_errors(&run, values.context, spreads);
    excerpt_close(&run.excerpt);
  }
  excerpt_close(&values);
  source_graph_close(&exact);
  return status;
}

static tn_status widen(struct case_tolerance *widest, const struct excerpt *excerpt,
                       tn_tensor *expected, const case_array *spread, double known_error) {
  case_array wanted = {0};
  TN_TRY(array_read(expected, &wanted));
  const stated_tolerance own = allowance_of(&wanted, precision_of(excerpt, wanted.dtype), 0);
  double most = 0;
  for (int64_t i = 0; spread->data && is_float(wanted.dtype) && i < shape_count(&wanted.shape);
       i++) {
    most = sets_the_scale(array_get(&wanted, i)) ? fmax(most, array_get(spread, i)) : most;
  }
  const double absolute = own.absolute + fmin(most, widest_spread * scale_of(&wanted));
  widest->relative = fmax(widest->relative, own.relative);
  widest->absolute =
      fmax(widest->absolute,
           known_error > 0 ? fmin(absolute, fmax(known_error / 2, own.absolute)) : absolute);
  array_free(&wanted);
  return TN_OK;
}

tn_status write_case(const oracle *o, struct excerpt *excerpt, tn_tensor *const *expected,
                     double known_error, const char *folder) {
  const uint32_t count = tn_graph_output_count(excerpt->graph);
  case_array *spreads = allocate(count, sizeof *spreads);
  struct case_tolerance widest = {0};
  if (has_spread(excerpt)) {
    (void)sample_spread(o, excerpt, 0, spreads); // without it the case is only stricter
  }
  tn_status status = TN_OK;
  for (uint32_t i = 0; i < count; i++) {
    status =
        status == TN_OK ? widen(&widest, excerpt, expected[i], &spreads[i], known_error) : status;
    array_free(&spreads[i]);
  }
  free(spreads);
  TN_TRY(status);
  if (known_error > 0 && count > 1) { // another output's scale must not hide it
    widest.absolute = fmin(widest.absolute, known_error / 2);
  }
  TN_TRY(make_private_folder(folder));
  TN_TRY(case_write_question(excerpt, folder));
  return case_write_answer(excerpt, folder, expected, widest);
}
