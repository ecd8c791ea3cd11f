// tenon check: runs the conformance kit, and reports as text, JSON or JUnit's XML.
#include "junit.h"
#include "progress.h"
#include "report.h"
#include "session.h"

#include <limits.h>
#include <shell.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/check.h>

enum { FAILURES_SHOWN = 3, REASON_WIDTH = 100 };

static const cli_option onnx_option = {"onnx", 0, OPTION_TEXT, "DIR",
                                       "runs the cases in this folder, in ONNX's test layout"};
static const cli_option case_option = {"case", 0, OPTION_TEXT, "NAME",
                                       "runs only these, such as Conv or onednn/Conv/7"};
static const cli_option seed_option = {"seed", 0, OPTION_COUNT, "N",
                                       "draws other cases (default 1)"};
static const cli_option case_count_option = {"case-count", 0, OPTION_COUNT, "N",
                                             "draws this many cases for each kernel and pattern"};
static const cli_option timeout_option = {"timeout", 0, OPTION_COUNT, "SECONDS",
                                          "fails a case that takes longer (default 30)"};
static const cli_option glibc_option = {"glibc", 0, OPTION_TEXT, "VERSION",
                                        "fails a plugin that needs a newer glibc"};
static const cli_option junit_option = {"junit", 0, OPTION_TEXT, "FILE",
                                        "also writes the results as JUnit's XML"};
static const cli_option fail_fast_option = {"fail-fast", 0, OPTION_SWITCH, NULL,
                                            "stops at the first case that fails"};
static const cli_option verbose_option = {"verbose", 'v', OPTION_SWITCH, NULL,
                                          "prints every failed and skipped case"};

static const char *const outcome_names[] = {"passed", "failed", "skipped"};

static void write_word(FILE *stream, const char *word) {
  char *quoted = allocate(SHELL_QUOTED_BYTES(strlen(word)), 1);
  fprintf(stream, " %s", shell_quote(quoted, word));
  free(quoted);
}

static json_t *repeat_command(const cli_args *args, const char *name) {
  static const cli_option *const kept[] = {&plugin_option,     &isolate_option, &backend_option,
                                           &flag_option,       &threads_option, &onnx_option,
                                           &case_count_option, &timeout_option, &glibc_option};
  char *text = NULL;
  size_t length = 0;
  FILE *stream = open_memstream(&text, &length);
  if (!stream) {
    return json_text(name);
  }
  fputs("tenon check", stream);
  for (size_t i = 0; i < COUNT(kept); i++) {
    for (const char *const *value = args_all(args, kept[i]); *value; value++) {
      fprintf(stream, " --%s", kept[i]->name);
      write_word(stream, *value);
    }
  }
  fprintf(stream, " --seed %u --case", args_count(args, &seed_option, 1));
  write_word(stream, name);
  fclose(stream);
  json_t *command = json_text(text);
  free(text);
  return command;
}

static json_t *describe_case(const cli_args *args, const tn_check_report *found,
                             const tn_check_result *result) {
  return json_pack("{so so ss so so sf so}", "name", json_text(result->name), "group",
                   json_text(found->groups[result->group].name), "outcome",
                   outcome_names[result->outcome], "description", json_text(result->description),
                   "message", json_text(result->message), "seconds", result->seconds, "repeat",
                   result->outcome == TN_CHECK_FAILED ? repeat_command(args, result->name)
                                                      : json_text(""));
}

static json_t *split_words(const char *text) {
  json_t *words = json_array();
  for (size_t length; (length = strcspn(text, " ")) > 0; text += length + (text[length] == ' ')) {
    json_array_append_new(words, json_format("%.*s", (int)length, text));
  }
  return words;
}

static json_t *describe_report(const cli_args *args, const tn_check_report *found) {
  json_t *report =
      json_pack("{sb so sI}", "ok", !found->problem, "problem", json_text(found->problem), "seed",
                (json_int_t)args_count(args, &seed_option, 1));
  json_t *groups = json_array();
  json_t *cases = json_array();
  for (int outcome = 0; outcome < TN_CHECK_OUTCOMES; outcome++) {
    json_object_set_new(report, outcome_names[outcome],
                        json_integer((json_int_t)found->counts[outcome]));
  }
  for (const tn_check_group *g = found->groups; g < found->groups + found->group_count; g++) {
    json_t *row = json_pack("{so so so}", "group", json_text(g->name), "tolerance",
                            json_text(g->tolerance), "dtypes", split_words(g->types));
    for (int outcome = 0; outcome < TN_CHECK_OUTCOMES; outcome++) {
      json_object_set_new(row, outcome_names[outcome], json_integer(g->counts[outcome]));
    }
    json_array_append_new(groups, row);
  }
  for (size_t i = 0; i < found->result_count; i++) {
    json_array_append_new(cases, describe_case(args, found, &found->results[i]));
  }
  json_object_set_new(report, "coverage", groups);
  json_object_set_new(report, "cases", cases);
  return report;
}

// A group's failures mostly have one cause, so only its first few are shown unless asked for.
static void print_cases(const tn_check_report *found, const json_t *report, bool verbose) {
  size_t failures = 0;
  for (size_t i = 0; i < found->result_count; i++) {
    const tn_check_result *result = &found->results[i];
    const tn_check_group *g = &found->groups[result->group];
    failures = i > 0 && result->group == result[-1].group ? failures : 0;
    if (result->outcome == TN_CHECK_FAILED && (failures++ < FAILURES_SHOWN || verbose)) {
      print_line(stdout, "FAILED %s: %s", result->name, result->message);
      print_line(stdout, "  case:   %s", result->description);
      print_line(stdout, "  repeat: %s",
                 text_at(json_array_get(json_object_get(report, "cases"), i), "repeat"));
    } else if (result->outcome == TN_CHECK_SKIPPED && (verbose || g->kind == TN_CHECK_FOLDER)) {
      print_line(stdout, "skipped %s: %s%s%s", result->name, result->message,
                 g->kind == TN_CHECK_FOLDER ? "" : ": ",
                 g->kind == TN_CHECK_FOLDER ? "" : result->description);
    }
  }
}

// Why the group's first case that was skipped was, or what one that passed has to say.
static json_t *note_of(const tn_check_report *found, size_t group) {
  if (found->groups[group].outdated[0] && found->groups[group].counts[TN_CHECK_SKIPPED] != 0) {
    return json_text(found->groups[group].outdated);
  }
  for (size_t i = 0; i < found->result_count; i++) {
    const tn_check_result *result = &found->results[i];
    if (result->group == group && result->outcome != TN_CHECK_FAILED && result->message[0]) {
      return json_format("%.*s", REASON_WIDTH, result->message);
    }
  }
  return json_text("");
}

static json_t *summary_row(json_t *rows, json_t **inout_row, const char *name) {
  if (!*inout_row) {
    *inout_row = json_pack("{ss si si si}", "group", name, "passed", 0, "failed", 0, "skipped", 0);
    json_array_append_new(rows, *inout_row);
  }
  return *inout_row;
}

// Cases from folders share one row, as do the ops that a claim hook never takes on their own.
static void print_coverage(const tn_check_report *found, const json_t *report) {
  json_t *rows = json_array();
  json_t *folders = NULL;
  json_t *unclaimed = NULL;
  for (size_t i = 0; i < found->group_count; i++) {
    const tn_check_group *g = &found->groups[i];
    json_t *row = json_array_get(json_object_get(report, "coverage"), i);
    const bool is_idle = !g->counts[TN_CHECK_PASSED] && !g->counts[TN_CHECK_FAILED];
    json_t *shared = NULL;
    if (g->kind == TN_CHECK_FOLDER) {
      shared = summary_row(rows, &folders, "(cases in folders)");
      json_object_set(shared, "tolerance", json_object_get(row, "tolerance"));
    } else if (g->kind == TN_CHECK_NODE && is_idle) {
      shared = summary_row(rows, &unclaimed, "(single nodes that are not claimed)");
    } else {
      json_object_set_new(row, "note", note_of(found, i));
      json_array_append(rows, row);
    }
    if (shared) {
      for (int outcome = 0; outcome < TN_CHECK_OUTCOMES; outcome++) {
        json_t *count = json_object_get(shared, outcome_names[outcome]);
        json_integer_set(count, json_integer_value(count) + g->counts[outcome]);
      }
    }
  }
  print_table("Coverage", rows,
              COLUMNS("group", "passed", "failed", "skipped", "tolerance", "dtypes", "note"));
  json_decref(rows);
  printf("%zu passed, %zu failed, %zu skipped\n", found->counts[TN_CHECK_PASSED],
         found->counts[TN_CHECK_FAILED], found->counts[TN_CHECK_SKIPPED]);
}

static void show_progress(const tn_check_result *result, size_t done, size_t total, void *data) {
  size_t *failed = data;
  *failed += result && result->outcome == TN_CHECK_FAILED;
  progress_show("%zu of %zu, %zu failed: %s", done, total, *failed, result ? result->name : "");
}

static bool ends_with(const char *text, const char *end) {
  return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

// The kit finds most of its files by itself, in other processes. This says which it may take.
static const char *role_in_check(const char *path, const char *cases) {
  char file[PATH_MAX];
  char folder[PATH_MAX];
  if (!realpath(path, file)) {
    return NULL;
  }
  if (ends_with(path, ".so") || ends_with(file, ".so")) {
    return "a plugin";
  }
  const bool is_among_cases = cases && realpath(cases, folder) &&
                              strncmp(file, folder, strlen(folder)) == 0 &&
                              file[strlen(folder)] == '/';
  return is_among_cases && !ends_with(file, ".xml") ? "a file of a case" : NULL;
}

static tn_status check_junit_path(const cli_args *args) {
  used_files files = {0};
  const char **plugins = session_plugin_files(args);
  for (const char **path = plugins; *path; path++) {
    used_files_add(&files, "a plugin", *path);
  }
  free((void *)plugins);
  const char *junit = args_last(args, &junit_option);
  const char *role = junit ? role_in_check(junit, args_last(args, &onnx_option)) : NULL;
  if (role) {
    used_files_add(&files, role, junit);
  }
  const tn_status status = used_files_add_output(&files, args, &junit_option);
  used_files_release(&files);
  return status;
}

static tn_status deliver(const cli_args *args, const tn_check_report *found) {
  json_t *report = describe_report(args, found);
  const char *junit = args_last(args, &junit_option);
  const tn_status status = junit ? write_junit(report, junit) : TN_OK;
  if (args_has(args, &json_option)) {
    report_finish(args, TN_OK, report, NULL);
  } else {
    print_cases(found, report, args_has(args, &verbose_option));
    print_coverage(found, report);
    json_decref(report);
  }
  fflush(stdout);
  TN_TRY(status);
  return found->problem ? tn_set_error(TN_FAILED, "the check failed: %s", found->problem) : TN_OK;
}

static tn_status run(const cli_args *args) {
  TN_TRY(check_junit_path(args));
  const tn_platform *platform = NULL;
  TN_TRY(session_platform(args, &platform));
  const char **settings = session_settings(args);
  size_t failed = 0;
  const tn_check_options options = {.backend = args_last(args, &backend_option),
                                    .plugins = args_all(args, &plugin_option),
                                    .isolated = args_all(args, &isolate_option),
                                    .settings = settings,
                                    .onnx_folder = args_last(args, &onnx_option),
                                    .only = args_last(args, &case_option),
                                    .glibc = args_last(args, &glibc_option),
                                    .seed = args_count(args, &seed_option, 1),
                                    .cases = args_count(args, &case_count_option, 0),
                                    .threads = args_count(args, &threads_option, 0),
                                    .timeout = args_count(args, &timeout_option, 0),
                                    .fails_fast = args_has(args, &fail_fast_option),
                                    .progress = show_progress,
                                    .progress_data = &failed,
                                    .log = args_has(args, &log_option) ? platform->log : NULL};
  tn_check_report *found = NULL;
  progress_show("drawing the cases");
  tn_status status = tn_check_run(&options, &found);
  progress_clear();
  status = status == TN_OK ? deliver(args, found) : status;
  tn_check_report_release(found);
  free(settings);
  return status;
}

const cli_command check_command = {
    .name = "check",
    .operands = "",
    .summary = "tests a backend, or what a plugin provides, against the reference",
    .options = OPTIONS(CALL_OPTIONS, &onnx_option, &case_option, &seed_option, &case_count_option,
                       &timeout_option, &glibc_option, &fail_fast_option, &verbose_option,
                       &json_option, &junit_option),
    .run = run};
