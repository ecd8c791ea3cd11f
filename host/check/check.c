// Runs the planned cases in a worker process, replaces the worker after each failure, and keeps the
// report.
#include "child.h"
#include "judge/tested.h"
#include <ctype.h>
#include <fail.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_TIMEOUT = 30, MOST_HANGS = 2 };

typedef struct position {
  size_t group;
  uint32_t index;
} position;

typedef struct check_run {
  const tn_check_options *options;
  double timeout;
  group *groups;
  size_t group_count;
  position *cases;
  size_t case_count;
  size_t next;
  size_t recorded; // 1 more than the last group that has a result
  check_child child;
  tn_check_report *report;
} check_run;

static tn_status receive_plan(check_run *r) {
  const double patience = r->timeout > DEFAULT_TIMEOUT ? r->timeout : DEFAULT_TIMEOUT;
  TN_TRY(child_order(&r->child, &(order){.is_to_plan = true}));
  for (size_t room = 0;;) {
    record got;
    check_message fate = {{0}};
    if (child_await(&r->child, patience, &got, &fate) != CHILD_ANSWERED) {
      const char *stage = r->child.page->stage;
      return *stage ? tn_set_error(TN_FAILED, "a plugin %s while %.95s", fate.chars, stage)
                    : tn_set_error(TN_FAILED, "tenon-worker %s as it started", fate.chars);
    }
    if (got.kind != RECORD_GROUP) {
      child_stop(&r->child);
      return got.code == TN_OK ? TN_OK : tn_set_error(got.code, "%.4000s", got.text);
    }
    if (r->group_count == room) {
      room = 2 * room + 64;
      group *grown = realloc(r->groups, room * sizeof *grown);
      if (!grown) {
        return out_of_memory();
      }
      r->groups = grown;
    }
    r->groups[r->group_count++] = got.group;
  }
}

static bool is_selected(const group *g, uint32_t index, const char *only) {
  if (!only) {
    return true;
  }
  check_message whole = {{0}};
  check_message part = {{0}};
  message_add(&whole, "/%s/", name_of_case(g, index).chars);
  message_add(&part, "/%s/", only);
  return strstr(whole.chars, part.chars) != NULL;
}

static tn_status select_cases(check_run *r) {
  size_t most = 1;
  for (size_t i = 0; i < r->group_count; i++) {
    most += r->groups[i].count;
  }
  r->cases = calloc(most, sizeof *r->cases);
  r->report->results = calloc(most, sizeof *r->report->results);
  r->report->groups = calloc(r->group_count + 1, sizeof *r->report->groups);
  if (!r->cases || !r->report->results || !r->report->groups) {
    return out_of_memory();
  }
  const char *only = r->options->only;
  for (size_t i = 0; i < r->group_count; i++) {
    for (uint32_t index = 0; index < r->groups[i].count; index++) {
      if (is_selected(&r->groups[i], index, only)) {
        r->cases[r->case_count++] = (position){i, index};
      }
    }
  }
  return only && r->case_count == 0 ? tn_set_error(TN_NOT_FOUND, "no case is named '%s'", only)
                                    : TN_OK;
}

// A worker is stopped at a failure, since its memory can no longer be trusted.
static tn_status await_verdict(check_run *r, verdict *out, uint32_t *inout_hangs) {
  const position *at = &r->cases[r->next];
  TN_TRY(child_order(&r->child, &(order){false, at->group, at->index, r->groups[at->group]}));
  check_message fate = {{0}};
  const child_news news = child_await(&r->child, r->timeout, &(record){0}, &fate);
  *out = *r->child.page;
  if (news != CHILD_ANSWERED) {
    out->outcome = TN_CHECK_FAILED;
    message_add(&out->message, "%s%s while %s", out->message.chars[0] ? ". It then " : "",
                fate.chars, out->stage);
  }
  if (out->outcome == TN_CHECK_FAILED) {
    child_stop(&r->child);
  }
  *inout_hangs += news == CHILD_HUNG;
  return TN_OK;
}

static void add_type(tn_check_group *g, tn_dtype dtype) {
  check_message known = {{0}};
  check_message word = {{0}};
  message_add(&known, " %s ", g->types);
  message_add(&word, " %s ", tn_dtype_name(dtype));
  const size_t used = strlen(g->types);
  if (!strstr(known.chars, word.chars)) {
    (void)snprintf(g->types + used, sizeof g->types - used, "%s%s", used ? " " : "",
                   tn_dtype_name(dtype));
  }
}

static tn_status add_result(check_run *r, const verdict *v, double seconds) {
  tn_check_report *report = r->report;
  const position *at = &r->cases[r->next];
  if (r->recorded != at->group + 1) {
    r->recorded = at->group + 1;
    report->groups[report->group_count++] = r->groups[at->group].summary;
  }
  tn_check_group *g = &report->groups[report->group_count - 1];
  tn_check_result *result = &report->results[report->result_count++];
  *result = (tn_check_result){report->group_count - 1,
                              v->outcome,
                              strdup(name_of_case(&r->groups[at->group], at->index).chars),
                              strdup(v->description.chars),
                              strdup(v->message.chars),
                              seconds};
  if (!result->name || !result->description || !result->message) {
    return out_of_memory();
  }
  g->counts[v->outcome]++;
  report->counts[v->outcome] += v->outcome != TN_CHECK_PASSED || g->kind < TN_CHECK_LIFECYCLE;
  if (v->outcome == TN_CHECK_PASSED && v->dtype) {
    add_type(g, v->dtype);
  }
  if (v->outcome == TN_CHECK_PASSED) {
    tested_note(r->groups, r->group_count, &r->groups[at->group], v);
  }
  return TN_OK;
}

static tn_status run_cases(check_run *r) {
  for (uint32_t hangs = 0; r->next < r->case_count; r->next++) {
    const position *at = &r->cases[r->next];
    hangs = r->next > 0 && at->group == at[-1].group ? hangs : 0;
    const double start = check_seconds();
    verdict v = {.outcome = TN_CHECK_SKIPPED};
    if (hangs < MOST_HANGS) {
      TN_TRY(await_verdict(r, &v, &hangs));
    } else {
      message_add(&v.message, "not run, after %d cases of its group hung", MOST_HANGS);
    }
    const bool counts = !v.is_moot || v.outcome == TN_CHECK_FAILED;
    if (counts) {
      TN_TRY(add_result(r, &v, check_seconds() - start));
    }
    const tn_check_options *options = r->options;
    if (options->progress) {
      const tn_check_result *result =
          counts ? &r->report->results[r->report->result_count - 1] : NULL;
      options->progress(result, r->next + 1, r->case_count, options->progress_data);
    }
    if (options->fails_fast && v.outcome == TN_CHECK_FAILED) {
      break;
    }
  }
  return TN_OK;
}

// A sound device does not make up for kernels that were never tried.
static const char *problem_of(const tn_check_report *report, bool selected) {
  size_t computed = 0;
  size_t checked = 0;
  bool computes = false;
  for (const tn_check_group *g = report->groups; g < report->groups + report->group_count; g++) {
    computes |= g->kind < TN_CHECK_DEVICE;
    computed += g->kind < TN_CHECK_DEVICE ? g->counts[TN_CHECK_PASSED] : 0;
    checked += g->kind == TN_CHECK_DEVICE || selected ? g->counts[TN_CHECK_PASSED] : 0;
  }
  if (report->counts[TN_CHECK_FAILED] > 0) {
    return "cases failed";
  }
  if ((computes ? computed : checked) == 0) {
    return report->counts[TN_CHECK_PASSED] > 0 ? "no kernel or region passed" : "nothing passed";
  }
  return NULL;
}

// Other text would sort after every version, and so let every plugin pass.
static tn_status check_glibc_option(const char *version) {
  if (!version || (isdigit((unsigned char)version[0]) && !version[strspn(version, "0123456789.")] &&
                   strchr(version, '.'))) {
    return TN_OK;
  }
  return tn_set_error(TN_INVALID_ARGUMENT, "'%s' is not a version of glibc, such as 2.31", version);
}

static tn_status conclude(check_run *r) {
  const tn_check_options *options = r->options;
  const char *problem = problem_of(r->report, options->only != NULL);
  check_message untested = {{0}};
  check_message whole = {{0}};
  message_add(&whole, "%s", problem ? problem : "");
  if (!options->only && !options->onnx_folder && r->report->counts[TN_CHECK_FAILED] == 0 &&
      tested_find_missing(r->groups, r->group_count, &untested)) {
    message_add(&whole, "%s%s", problem ? ", and " : "", untested.chars);
  }
  if (!whole.chars[0]) {
    return TN_OK;
  }
  r->report->problem = strdup(whole.chars);
  return r->report->problem ? TN_OK : out_of_memory();
}

static tn_status plan_and_run(check_run *r) {
  TN_TRY(check_glibc_option(r->options->glibc));
  TN_TRY(receive_plan(r));
  TN_TRY(select_cases(r));
  TN_TRY(run_cases(r));
  return conclude(r);
}

tn_status tn_check_run(const tn_check_options *options, tn_check_report **out_report) {
  *out_report = NULL;
  check_run r = {.options = options,
                 .timeout = options->timeout > 0 ? options->timeout : DEFAULT_TIMEOUT,
                 .report = calloc(1, sizeof *r.report)};
  tn_status status = child_open(&r.child, options);
  if (status == TN_OK) {
    status = r.report ? plan_and_run(&r) : out_of_memory();
  }
  child_close(&r.child);
  free(r.groups);
  free(r.cases);
  if (status != TN_OK) {
    tn_check_report_release(r.report);
    return status;
  }
  *out_report = r.report;
  return TN_OK;
}

void tn_check_report_release(tn_check_report *report) {
  if (!report) {
    return;
  }
  for (size_t i = 0; i < report->result_count; i++) {
    free(report->results[i].name);
    free(report->results[i].description);
    free(report->results[i].message);
  }
  free(report->problem);
  free(report->results);
  free(report->groups);
  free(report);
}
