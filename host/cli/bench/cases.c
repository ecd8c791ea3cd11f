// Benchmarks a folder of cases in ONNX's test layout.
#include "bench/cases.h"

#include "bench/kernels.h"
#include "bench/measure.h"
#include "report.h"

#include <dirent.h>
#include <errno.h>
#include <fail.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void add_case(const bench_sides *sides, const char *folder, const char *name,
                     json_t *cases) {
  char model[3 * PATH_MAX];
  snprintf(model, sizeof model, "%s/model.onnx", folder);
  if (access(model, F_OK) != 0) {
    return;
  }
  json_t *row = json_pack("{so ss}", "name", json_text(name), "problem", "");
  json_t *times = json_object();
  if (measure(sides, WORKLOAD_CASE, folder, times) == TN_OK) {
    json_object_update(row, times);
  } else {
    json_object_set_new(row, "problem", json_text(tn_last_error()));
  }
  json_decref(times);
  json_array_append_new(cases, row);
}

static tn_status add_cases(const bench_sides *sides, const char *folder, json_t *cases) {
  char path[2 * PATH_MAX];
  struct dirent **entries = NULL;
  const int count = realpath(folder, path) ? scandir(folder, &entries, NULL, versionsort) : -1;
  if (count < 0) {
    return fail(TN_IO_ERROR, "cannot read the cases in %s: %s", folder, strerror(errno));
  }
  add_case(sides, folder, strrchr(path, '/') + 1, cases);
  for (int i = 0; i < count; i++) {
    if (entries[i]->d_name[0] != '.') {
      snprintf(path, sizeof path, "%s/%s", folder, entries[i]->d_name);
      add_case(sides, path, entries[i]->d_name, cases);
    }
    free(entries[i]);
  }
  free(entries);
  return TN_OK;
}

// The geometric mean, so that a case counts the same whichever side wins it. One that a side
// leaves wholly to another backend says nothing of that side.
static tn_status sum_up(const bench_sides *sides, const char *folder, json_t *report) {
  const json_t *cases = json_object_get(report, "cases");
  const json_t *first = json_array_get(cases, 0);
  if (!first) {
    return fail(TN_NOT_FOUND, "no folder in %s has a model.onnx", folder);
  }
  size_t timed = 0;
  size_t compared = 0;
  double logarithms = 0;
  for (size_t i = 0; i < json_array_size(cases); i++) {
    const json_t *item = json_array_get(cases, i);
    timed += json_object_get(item, "runs") != NULL;
    if (json_object_get(item, "speedup") && !*stand_in_backend(item) &&
        !*stand_in_backend(json_object_get(item, "against"))) {
      logarithms += log(number_at(item, "speedup"));
      compared++;
    }
  }
  if (timed == 0) {
    return fail(TN_FAILED, "no case could be timed: %s: %s", text_at(first, "name"),
                text_at(first, "problem"));
  }
  if (sides->count == MAX_SIDES) {
    json_object_set_new(report, "speedup",
                        compared ? json_real(exp(logarithms / (double)compared)) : json_null());
  }
  return TN_OK;
}

tn_status measure_cases(const bench_sides *sides, const char *folder, json_t *report) {
  TN_TRY(describe_session(sides->sessions[0], report));
  if (sides->count == MAX_SIDES) {
    json_object_set_new(report, "against", json_object());
    TN_TRY(describe_session(sides->sessions[1], json_object_get(report, "against")));
  }
  json_object_set_new(report, "cases", json_array());
  TN_TRY(add_cases(sides, folder, json_object_get(report, "cases")));
  return sum_up(sides, folder, report);
}
