// Prints the report of `compare`.
#include "compare/summary.h"

#include "compare/walk.h"
#include "report.h"

#include <string.h>

enum { SHOWN_FAULTS = 10 };

static json_t *step_row(json_t *step) {
  static const char *const figures[] = {"error", "drift"};
  json_t *row = json_copy(step);
  for (size_t i = 0; i < COUNT(figures); i++) {
    if (json_is_real(json_object_get(step, figures[i]))) {
      json_object_set_new(row, figures[i], json_format("%.1e", number_at(step, figures[i])));
    }
  }
  if (number_at(step, "nodes") > 1) {
    json_object_set_new(
        row, "op",
        json_format("%s and %.0f more", text_at(step, "op"), number_at(step, "nodes") - 1));
  }
  if (strcmp(text_at(step, "verdict"), "unjudged") == 0) {
    json_object_set_new(row, ROW_NOTES, json_pack("[s]", text_at(step, "message")));
  }
  return row;
}

static void print_steps(const json_t *steps, bool in_full) {
  json_t *rows = json_array();
  double shown_drift = 0;
  size_t faults = 0;
  size_t unjudged = 0;
  for (size_t i = 0; i < json_array_size(steps); i++) {
    json_t *step = json_array_get(steps, i);
    const bool is_unjudged = strcmp(text_at(step, "verdict"), "unjudged") == 0;
    const bool has_doubled = number_at(step, "drift") > 2 * shown_drift;
    faults += is_at_fault(step);
    unjudged += is_unjudged;
    shown_drift = has_doubled ? number_at(step, "drift") : shown_drift;
    if (in_full || has_doubled || (is_at_fault(step) && faults <= SHOWN_FAULTS) ||
        (is_unjudged && unjudged <= SHOWN_FAULTS) || i + 1 == json_array_size(steps)) {
      json_array_append_new(rows, step_row(step));
    }
  }
  print_table(in_full ? "Steps" : "Steps that stand out (-v shows all)", rows,
              COLUMNS("number", "op", "plugin", "verdict", "error", "drift", "node"));
  printf(
      "%zu steps: %zu at fault, %zu unjudged. The error is a step's own, on the same inputs; the\n"
      "drift is from the reference's run. Both are shares of the largest value.\n",
      json_array_size(steps), faults, unjudged);
  json_decref(rows);
}

static void print_outputs_drift(const json_t *report) {
  const json_t *outputs = json_object_get(report, "outputs");
  for (size_t i = 0; i < json_array_size(outputs); i++) {
    const json_t *output = json_array_get(outputs, i);
    if (json_is_real(json_object_get(output, "drift"))) {
      print_line(stdout, "The output '%s' has drifted by %.1e.", text_at(output, "name"),
                 number_at(output, "drift"));
    }
  }
  if (*text_at(report, "drift_problem")) {
    print_line(stdout, "There is no drift, since the reference cannot run the model: %s",
               text_at(report, "drift_problem"));
  }
}

static void print_culprit(const json_t *culprit) {
  json_t *shown = json_deep_copy(culprit);
  json_t *labels = json_array();
  const json_t *nodes = json_object_get(culprit, "narrowed_to");
  for (size_t i = 0; i < json_array_size(nodes); i++) {
    const json_t *node = json_array_get(nodes, i);
    json_array_append_new(labels,
                          json_format("%s '%s'", text_at(node, "op"), text_at(node, "node")));
  }
  if (json_is_true(json_object_get(culprit, "strided"))) {
    json_array_append_new(labels, json_string("with an input that has strides or an offset"));
  }
  json_object_set_new(shown, "narrowed_to", labels);
  printf("\nThe first that is wrong:\n");
  print_members(shown, COLUMNS("node", "op", "part_of", "backend", "plugin", "kernel", "verdict",
                               "message", "narrowed_to", "case", "repeat", "case_problem",
                               "device_problem"));
  json_decref(shown);
}

// Right steps can still add up to a wrong result, and the reader should not be left to think not.
static void print_leap(const json_t *steps) {
  for (size_t i = 0; i < json_array_size(steps); i++) {
    const json_t *step = json_array_get(steps, i);
    if (number_at(step, "drift") > 1e-2) {
      print_line(
          stdout,
          "But the drift passes 1%% at step %.0f, %s '%s'. The model magnifies rounding there, or "
          "something has changed its inputs.",
          number_at(step, "number"), text_at(step, "op"), text_at(step, "node"));
      return;
    }
  }
}

static void print_report(const json_t *report, bool in_full) {
  print_steps(json_object_get(report, "steps"), in_full);
  print_outputs_drift(report);
  const json_t *culprit = json_object_get(report, "first_wrong");
  if (json_is_object(culprit)) {
    print_culprit(culprit);
  } else {
    print_line(stdout, "No step is wrong on %s.", text_at(report, "backend"));
    print_leap(json_object_get(report, "steps"));
  }
}

void print_comparison(const json_t *report) {
  print_report(report, false);
}

void print_comparison_in_full(const json_t *report) {
  print_report(report, true);
}
