// Prints a benchmark's report for people.
#include "bench/tables.h"

#include "bench/kernels.h"
#include "bench/timing.h"
#include "report.h"

#include <string.h>

static bool has_same_kernels(const json_t *report) {
  return json_is_true(json_object_get(report, "same_kernels"));
}

static json_t *time_cell(const json_t *side) {
  return json_format("%.4g (%.4g to %.4g)", number_at(side, "median_ms"), number_at(side, "p10_ms"),
                     number_at(side, "p90_ms"));
}

static json_t *speedup_cell(const json_t *report) {
  return json_format("%.3g (%.3g to %.3g)", number_at(report, "speedup"),
                     number_at(report, "speedup_p10"), number_at(report, "speedup_p90"));
}

static const char *verdict_words(const json_t *report) {
  const char *verdict = text_at(report, "verdict");
  if (number_at(report, "rounds") < MIN_ROUNDS) {
    return "too briefly timed to judge";
  }
  return strcmp(verdict, "within_noise") == 0 ? "within the noise" : verdict;
}

static json_t *side_row(const char *name, const json_t *side) {
  json_t *row = json_deep_copy(side);
  json_object_set_new(row, "side", json_string(name));
  return row;
}

static void print_comparison(const json_t *report) {
  json_t *rows = json_pack("[o o]", side_row("chosen", report),
                           side_row("against", json_object_get(report, "against")));
  print_table("Times", rows,
              COLUMNS("side", "backend", "threads", "runs", "load_ms", "first_run_ms", "median_ms",
                      "min_ms", "p10_ms", "p90_ms"));
  json_t *speedup = speedup_cell(report);
  printf("Speedup: %s over %.0f rounds, so the chosen side is %s\n", json_string_value(speedup),
         number_at(report, "rounds"), verdict_words(report));
  json_decref(speedup);
  json_decref(rows);
}

static json_t *case_row(const json_t *item) {
  json_t *notes = json_array();
  json_t *row = json_pack("{ss so}", "case", text_at(item, "name"), ROW_NOTES, notes);
  if (!json_object_get(item, "runs")) {
    json_array_append_new(notes, json_format("not timed: %s", text_at(item, "problem")));
    return row;
  }
  json_object_set(row, "runs", json_object_get(item, "runs"));
  json_object_set_new(row, "median_ms", time_cell(item));
  const json_t *against = json_object_get(item, "against");
  if (!against) {
    return row;
  }
  json_object_update_new(row,
                         json_pack("{so so ss ss ss}", "against_ms", time_cell(against), "speedup",
                                   speedup_cell(item), "verdict", verdict_words(item), "kernels",
                                   has_same_kernels(item) ? "the same" : "", "results",
                                   *text_at(item, "difference") ? "differ" : ""));
  return row;
}

static void print_cases(const json_t *report) {
  const json_t *cases = json_object_get(report, "cases");
  json_t *rows = json_array();
  for (size_t i = 0; i < json_array_size(cases); i++) {
    json_array_append_new(rows, case_row(json_array_get(cases, i)));
  }
  print_members(report, COLUMNS("backend", "threads"));
  print_table("Cases", rows,
              COLUMNS("case", "runs", "median_ms", "against_ms", "speedup", "verdict", "kernels",
                      "results"));
  const json_t *against = json_object_get(report, "against");
  if (against && json_is_real(json_object_get(report, "speedup"))) {
    print_line(stdout, "Speedup against %s: %.3g, as the geometric mean",
               text_at(against, "backend"), number_at(report, "speedup"));
  }
  json_decref(rows);
}

void print_benchmark(const json_t *report) {
  if (json_object_get(report, "cases")) {
    print_cases(report);
  } else if (json_object_get(report, "against")) {
    print_comparison(report);
  } else {
    print_members(report, COLUMNS("op", "backend", "threads", "runs", "load_ms", "first_run_ms",
                                  "median_ms", "min_ms", "p10_ms", "p90_ms"));
  }
}

static void warn_of_stand_ins(const json_t *report, const char *what) {
  const json_t *const sides[] = {report, json_object_get(report, "against")};
  for (size_t i = 0; i < COUNT(sides); i++) {
    if (*stand_in_backend(sides[i])) {
      print_line(stderr, "tenon: warning: %s has no kernel for %s, so that time is %s's",
                 text_at(sides[i], "backend"), what, stand_in_backend(sides[i]));
    }
  }
}

void print_benchmark_warnings(const json_t *report) {
  warn_of_stand_ins(report, *text_at(report, "op") ? text_at(report, "op") : "any of the model");
  if (*text_at(report, "difference")) {
    print_line(stderr, "tenon: warning: the results differ: %s", text_at(report, "difference"));
  }
  const json_t *cases = json_object_get(report, "cases");
  bool are_all_same = cases || has_same_kernels(report);
  for (size_t i = 0; i < json_array_size(cases); i++) {
    const json_t *item = json_array_get(cases, i);
    are_all_same &= has_same_kernels(item) || !json_object_get(item, "runs");
    warn_of_stand_ins(item, text_at(item, "name"));
    if (*text_at(item, "difference")) {
      print_line(stderr, "tenon: warning: the results of %s differ: %s", text_at(item, "name"),
                 text_at(item, "difference"));
    }
  }
  if (are_all_same) {
    print_line(stderr, "tenon: warning: both sides run the very same kernels");
  }
}
