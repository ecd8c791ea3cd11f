// Runs the planned cases in a worker process, replaces the worker after each failure, and keeps the
// report.
#include "judge/tested.h"
#include "plan/plan.h"
#include "process.h"
#include <ctype.h>
#include <fail.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { DEFAULT_TIMEOUT = 30, MOST_HANGS = 2 };

typedef struct position {
  size_t group;
  uint32_t index;
} position;

typedef struct check_run {
  session session; // opened only in children
  double timeout;
  group *groups;
  size_t group_count;
  position *cases;
  size_t case_count;
  size_t next;
  size_t recorded; // 1 more than the last group that has a result
  process worker;
  tn_check_report *report;
} check_run;

// The planner sends one for each group, and then one with its status.
typedef struct plan_record {
  bool last;
  tn_status status;
  check_message error;
  group group;
} plan_record;

static void send_group(const group *g, void *pipe) {
  const plan_record record = {.group = *g};
  process_send(*(int *)pipe, &record, sizeof record);
}

static void plan_in_child(void *data, int pipe) {
  plan_record record = {.last = true};
  record.status = plan_groups(&((check_run *)data)->session, send_group, &pipe);
  message_add(&record.error, "%s", tn_last_error());
  process_send(pipe, &record, sizeof record);
}

static tn_status receive_plan(check_run *r) {
  const double patience = r->timeout > DEFAULT_TIMEOUT ? r->timeout : DEFAULT_TIMEOUT;
  TN_TRY(process_start(&r->worker, plan_in_child, r));
  for (size_t room = 0;;) {
    plan_record record;
    check_message fate = {{0}};
    if (process_receive(&r->worker, &record, sizeof record, patience, &fate) != ARRIVED) {
      return tn_set_error(TN_FAILED, "a plugin %s while %s", fate.chars, r->session.verdict->stage);
    }
    if (record.last) {
      process_stop(&r->worker);
      return record.status == TN_OK ? TN_OK : tn_set_error(record.status, "%s", record.error.chars);
    }
    if (r->group_count == room) {
      room = 2 * room + 64;
      group *grown = realloc(r->groups, room * sizeof *grown);
      if (!grown) {
        return out_of_memory();
      }
      r->groups = grown;
    }
    r->groups[r->group_count++] = record.group;
  }
}

static check_message case_name(const group *g, uint32_t index) {
  check_message name = {{0}};
  message_add(&name, "%s", g->summary.name);
  if (g->summary.kind == TN_CHECK_FILE) {
    message_add(&name, "/%s", file_parts[index]);
  } else if (g->summary.kind != TN_CHECK_FOLDER && g->summary.kind != TN_CHECK_LIFECYCLE) {
    message_add(&name, "/%u", index);
  }
  return name;
}

static bool is_selected(const group *g, uint32_t index, const char *only) {
  if (!only) {
    return true;
  }
  check_message whole = {{0}};
  check_message part = {{0}};
  message_add(&whole, "/%s/", case_name(g, index).chars);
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
  const char *only = r->session.options->only;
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

static void try_case(session *s, const group *g, uint32_t index) {
  static bool (*const judges[])(session *, const group *, uint32_t) = {
      [TN_CHECK_KERNEL] = judge_generated, [TN_CHECK_NODE] = judge_generated,
      [TN_CHECK_GRAPH] = judge_generated,  [TN_CHECK_FOLDER] = judge_folder,
      [TN_CHECK_DEVICE] = judge_device,    [TN_CHECK_LIFECYCLE] = judge_lifecycle,
      [TN_CHECK_FILE] = judge_file,        [TN_CHECK_DECOMPOSITION] = judge_generated};
  *s->verdict = (verdict){.outcome = TN_CHECK_PASSED};
  set_stage(s, "loading the plugins");
  if (g->obstacle[0]) {
    verdict_skip(s, "%s", g->obstacle);
  } else if (succeeds(s, session_open(s))) {
    judges[g->summary.kind](s, g, index);
  }
  check_message damage;
  if (memory_is_damaged(&s->memory, &damage)) {
    verdict_fail(s, "%s%s", s->verdict->message.chars[0] ? ". It also " : "", damage.chars);
  }
}

// It stops at a failure, since its memory can no longer be trusted.
static void work_in_child(void *data, int pipe) {
  check_run *r = data;
  for (size_t i = r->next; i < r->case_count; i++) {
    try_case(&r->session, &r->groups[r->cases[i].group], r->cases[i].index);
    process_send(pipe, r->session.verdict, sizeof(verdict));
    if (r->session.verdict->outcome == TN_CHECK_FAILED) {
      return;
    }
  }
}

static tn_status await_verdict(check_run *r, verdict *out, uint32_t *inout_hangs) {
  if (r->worker.id == 0) {
    TN_TRY(process_start(&r->worker, work_in_child, r));
  }
  check_message fate = {{0}};
  const arrival result = process_receive(&r->worker, out, sizeof *out, r->timeout, &fate);
  if (result != ARRIVED) {
    *out = *r->session.verdict;
    out->outcome = TN_CHECK_FAILED;
    message_add(&out->message, "%s%s while %s", out->message.chars[0] ? ". It then " : "",
                fate.chars, out->stage);
  }
  if (out->outcome == TN_CHECK_FAILED) {
    process_stop(&r->worker);
  }
  *inout_hangs += result == TIMED_OUT;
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

static tn_status record(check_run *r, const verdict *v, double seconds) {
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
                              strdup(case_name(&r->groups[at->group], at->index).chars),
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
    const double start = seconds_now();
    verdict v = {.outcome = TN_CHECK_SKIPPED};
    if (hangs < MOST_HANGS) {
      TN_TRY(await_verdict(r, &v, &hangs));
    } else {
      message_add(&v.message, "not run, after %d cases of its group hung", MOST_HANGS);
    }
    const bool counts = !v.is_moot || v.outcome == TN_CHECK_FAILED;
    if (counts) {
      TN_TRY(record(r, &v, seconds_now() - start));
    }
    const tn_check_options *options = r->session.options;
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
  const tn_check_options *options = r->session.options;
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
  TN_TRY(check_glibc_option(r->session.options->glibc));
  TN_TRY(receive_plan(r));
  TN_TRY(select_cases(r));
  TN_TRY(run_cases(r));
  return conclude(r);
}

tn_status tn_check_run(const tn_check_options *options, tn_check_report **out_report) {
  *out_report = NULL;
  verdict *shared =
      mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) {
    return out_of_memory();
  }
  check_run r = {
      .session = {.options = options, .memory.lock = PTHREAD_MUTEX_INITIALIZER, .verdict = shared},
      .timeout = options->timeout > 0 ? options->timeout : DEFAULT_TIMEOUT,
      .report = calloc(1, sizeof *r.report)};
  const tn_status status = r.report ? plan_and_run(&r) : out_of_memory();
  process_stop(&r.worker);
  munmap(shared, sizeof *shared);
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
