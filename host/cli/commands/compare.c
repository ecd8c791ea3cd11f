// tenon compare: finds the first kernel that makes a model wrong, and writes a case that shows it.
//
// This process loads no plugin. Its children do, so a crash or a hang is a finding like any other.
#include "compare/narrow.h"
#include "compare/summary.h"
#include "compare/walk.h"
#include "model.h"
#include "report.h"
#include "signals.h"

#include <capture/case.h>
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <trees.h>

// A hang is tried many times while it is narrowed, so each try waits less.
enum { DEFAULT_TIMEOUT = 30, HANG_RETRY_TIMEOUT = 5, MOST_CASES = 100000 };

static const cli_option case_folder_option = {"output-folder", 'o', OPTION_TEXT, "DIR",
                                              "writes the first wrong step there, as a case"};
static const cli_option timeout_option = {"timeout", 0, OPTION_COUNT, "SECONDS",
                                          "takes a step that lasts longer to hang (default 30)"};
static const cli_option verbose_option = {"verbose", 'v', OPTION_SWITCH, NULL, "prints every step"};

typedef struct comparison {
  const cli_args *args;
  double timeout;
  char *case_folder, *spare_folder; // both in a private folder, which goes at the end
  child_report walk;
  json_t *culprit; // null if there is none
  bool has_case;
} comparison;

static bool has_stage(const json_t *activity, const char *stage) {
  return strcmp(text_at(activity, "stage"), stage) == 0;
}

static json_t *last_with_stage(const json_t *activities, const char *stage) {
  for (size_t i = json_array_size(activities); i-- > 0;) {
    if (has_stage(json_array_get(activities, i), stage)) {
      return json_array_get(activities, i);
    }
  }
  return NULL;
}

static tn_status walk(comparison *c) {
  walk_request request = {.case_folder = c->case_folder};
  TN_TRY(child_run(c->args, walk_model, &request, c->timeout, &c->walk));
  if (c->walk.fate && last_with_stage(c->walk.open, "drift")) { // in a kernel of a plugin's own op
    json_t *problem = json_incref(json_object_get(c->walk.fate, "message"));
    child_report_release(&c->walk);
    request.skips_drift = true;
    const tn_status status = child_run(c->args, walk_model, &request, c->timeout, &c->walk);
    json_object_set_new(c->walk.result, "drift_problem", problem);
    TN_TRY(status);
  }
  if (c->walk.fate && !json_object_get(c->walk.result, "backend")) {
    return fail(TN_FAILED, "the backend did not start: %s", text_at(c->walk.fate, "message"));
  }
  return TN_OK;
}

static json_t *blame_planning(const comparison *c) {
  return json_pack("{ss ss si ss ss ss si}", "stage", "planning", "node", "", "index", -1, "op", "",
                   "backend", text_at(c->walk.result, "backend"), "plugin",
                   text_at(c->walk.result, "plugin"), "nodes", 0);
}

// What the child died in. Between steps that is the backend's claim hook, or else a plugin has
// damaged the process earlier, and the last one that ran is the likeliest.
static json_t *find_fatal(const comparison *c, const json_t *steps) {
  for (size_t i = json_array_size(c->walk.open); i-- > 0;) {
    if (json_is_object(json_array_get(c->walk.open, i))) {
      return json_incref(json_array_get(c->walk.open, i));
    }
  }
  for (size_t i = json_array_size(steps); i-- > 0;) {
    if (strcmp(text_at(json_array_get(steps, i), "plugin"), "reference") != 0) {
      return json_copy(json_array_get(steps, i));
    }
  }
  return blame_planning(c);
}

// A kernel may have failed to prepare, or a claim hook may have failed.
static json_t *find_failure(const comparison *c, const json_t *steps) {
  json_t *last = json_array_get(c->walk.finished, json_array_size(c->walk.finished) - 1);
  if (has_stage(last, "preparing") && is_at_fault(last)) {
    return json_incref(last);
  }
  if (!json_object_get(c->walk.result, "only_it_fails") ||
      strcmp(text_at(json_array_get(steps, json_array_size(steps) - 1), "verdict"), "failed") ==
          0) {
    return NULL;
  }
  json_t *planning = blame_planning(c);
  json_object_update_new(planning, json_pack("{ss ss}", "verdict", "failed", "message",
                                             text_at(c->walk.result, "error")));
  return planning;
}

static json_t *list_steps(comparison *c) {
  json_t *steps = json_array();
  for (size_t i = 0; i < json_array_size(c->walk.finished); i++) {
    json_t *activity = json_array_get(c->walk.finished, i);
    if (has_stage(activity, "step")) {
      json_array_append(steps, activity);
    }
  }
  json_t *last = NULL;
  if (c->walk.fate) {
    last = find_fatal(c, steps);
    json_object_update(last, c->walk.fate);
  } else if (json_object_get(c->walk.result, "error")) {
    last = find_failure(c, steps);
  }
  if (last) {
    json_array_append_new(steps, last);
  }
  for (size_t i = json_array_size(steps); i-- > 0;) {
    c->culprit = is_at_fault(json_array_get(steps, i)) ? json_array_get(steps, i) : c->culprit;
  }
  c->culprit = json_deep_copy(c->culprit);
  return steps;
}

static void take_case_from(comparison *c, const child_report *walked) {
  c->has_case = json_is_true(json_object_get(walked->result, "has_case"));
  if (json_object_get(walked->result, "case_problem")) {
    json_object_set(c->culprit, "case_problem", json_object_get(walked->result, "case_problem"));
  }
}

// A step that killed the walk has no case yet. Another walk stops just short of it.
static tn_status find_case_of_step(comparison *c) {
  take_case_from(c, &c->walk);
  if (c->has_case || json_object_get(c->culprit, "case_problem")) {
    return TN_OK;
  }
  remove_folder(c->case_folder);
  const walk_request request = {c->case_folder, true,
                                json_integer_value(json_object_get(c->culprit, "number"))};
  child_report again;
  const tn_status status = child_run(c->args, walk_model, &request, c->timeout, &again);
  take_case_from(c, &again);
  child_report_release(&again);
  return status;
}

// Of a region, or of a whole model, the first node that is left and does any work is at fault.
static void take_narrowed_nodes(json_t *culprit, json_t *nodes) {
  const bool was_one = number_at(culprit, "nodes") == 1;
  json_t *leader = NULL;
  for (size_t i = json_array_size(nodes); i-- > 0;) {
    json_t *node = json_array_get(nodes, i);
    const bool is_view = json_is_true(json_object_get(node, "is_view"));
    json_object_del(node, "is_view");
    if (!was_one && (!is_view || json_array_size(nodes) == 1)) {
      leader = node;
    }
  }
  if (leader && !json_equal(json_object_get(leader, "node"), json_object_get(culprit, "node"))) {
    json_object_update_new(culprit,
                           json_pack("{ss si}", "part_of", "", "index", -1)); // they were another's
  }
  json_object_update(culprit, leader);
  json_object_set(culprit, "narrowed_to", nodes);
}

static json_t *repeat_command(const comparison *c, const json_t *narrowed, const char *folder) {
  const cli_option *const kept[] = {&plugin_option, &isolate_option, &flag_option, &threads_option,
                                    &timeout_option};
  char *command = with_option(new_text("tenon check"), "backend", text_at(narrowed, "backend"));
  for (size_t i = json_is_true(json_object_get(narrowed, "with_plugins")) ? 0 : 2; i < COUNT(kept);
       i++) {
    for (const char *const *value = args_all(c->args, kept[i]); *value; value++) {
      command = with_option(command, kept[i]->name, *value);
    }
  }
  command = with_option(command, "onnx", folder);
  json_t *text = json_text(command);
  free(command);
  return text;
}

// It takes the first name that is free, so it replaces nothing.
static tn_status deliver_case(comparison *c, const char *folder, const json_t *narrowed) {
  char op[NAME_MAX / 2];
  case_name(op, sizeof op, text_at(c->culprit, "op"));
  for (int number = 1; number < MOST_CASES; number++) {
    char path[PATH_MAX + NAME_MAX]; // a folder that is too long has been refused
    (void)snprintf(path, sizeof path, "%s/%s_%d", folder, op, number);
    if (rename(c->case_folder, path) == 0) {
      json_object_set_new(c->culprit, "case", json_text(path));
      if (json_is_true(json_object_get(narrowed, "fails"))) {
        json_object_set_new(c->culprit, "repeat", repeat_command(c, narrowed, path));
      }
      return TN_OK;
    }
    if (errno != EEXIST && errno != ENOTEMPTY && errno != ENOTDIR) {
      break;
    }
  }
  return fail(TN_IO_ERROR, "cannot put the case in %s: %s", folder, strerror(errno));
}

static tn_status take_narrowed(comparison *c, const child_report *narrowed) {
  const json_t *result = narrowed->result;
  if (json_is_true(json_object_get(result, "fails"))) {
    c->has_case = true;
    take_narrowed_nodes(c->culprit, json_object_get(result, "nodes"));
    json_object_set(c->culprit, "strided", json_object_get(result, "strided"));
  } else {
    const char *problem =
        narrowed->fate ? text_at(narrowed->fate, "message") : text_at(result, "error");
    json_object_set_new(
        c->culprit, "case_problem",
        *problem
            ? json_format("it could not be narrowed: %s", problem)
            : json_text(
                  "it does not fail by itself: it may depend on an earlier call, or on chance"));
  }
  if (json_object_get(result, "device_problem")) {
    json_object_set(c->culprit, "device_problem", json_object_get(result, "device_problem"));
  }
  const char *folder = args_last(c->args, &case_folder_option);
  return folder && c->has_case ? deliver_case(c, folder, result) : TN_OK;
}

static tn_status make_case(comparison *c) {
  if (has_stage(c->culprit, "step")) {
    TN_TRY(find_case_of_step(c));
    if (!c->has_case) {
      return TN_OK;
    }
  }
  const bool has_hung = strcmp(text_at(c->culprit, "verdict"), "hung") == 0;
  const narrowing_request request = {.culprit = c->culprit,
                                     .backend = text_at(c->walk.result, "backend"),
                                     .case_folder = c->case_folder,
                                     .spare_folder = c->spare_folder,
                                     .has_case = c->has_case,
                                     .timeout = has_hung ? fmin(c->timeout, HANG_RETRY_TIMEOUT)
                                                         : c->timeout};
  child_report narrowed;
  tn_status status = child_run(c->args, narrow_case, &request, c->timeout, &narrowed);
  if (status == TN_OK) {
    status = take_narrowed(c, &narrowed);
  }
  child_report_release(&narrowed);
  return status;
}

// Without --backend, a new backend is loaded and never asked. `steps` is null after a failure.
static void warn_of_idle_plugins(const cli_args *args, const json_t *steps) {
  const char **plugins = session_plugin_files(args);
  for (const char **path = plugins; steps && *path; path++) {
    tn_list *file = NULL;
    const char *name = tn_plugin_inspect(*path, &file) == TN_OK
                           ? ((const tn_file_info *)tn_list_at(file, 0))->name
                           : "";
    bool has_run = false;
    for (size_t i = 0; i < json_array_size(steps); i++) {
      has_run |= strcmp(text_at(json_array_get(steps, i), "plugin"), name) == 0;
    }
    if (!has_run) {
      print_line(stderr, "tenon: warning: the plugin %s ran no step%s", name,
                 args_has(args, &backend_option) ? "" : "; choose its backend with --backend");
    }
    tn_list_release(file);
  }
  free((void *)plugins);
}

static tn_status compare(comparison *c, json_t *report) {
  TN_TRY(walk(c));
  const json_t *result = c->walk.result;
  json_t *outputs = json_object_get(result, "outputs");
  json_object_update_new(report,
                         json_pack("{ss sn so so ss}", "backend", text_at(result, "backend"),
                                   "first_wrong", "steps", list_steps(c), "outputs",
                                   outputs ? json_incref(outputs) : json_array(), "drift_problem",
                                   text_at(result, "drift_problem")));
  if (!c->culprit) {
    warn_of_idle_plugins(c->args, outputs ? json_object_get(report, "steps") : NULL);
    return json_object_get(result, "error") ? fail(TN_FAILED, "%s", text_at(result, "error"))
                                            : TN_OK;
  }
  json_object_set(report, "first_wrong", c->culprit);
  return make_case(c);
}

// In the folder of -o, so that the case gets there by a rename.
static tn_status make_work_folder(comparison *c, char **out_folder) {
  const char *parent = args_last(c->args, &case_folder_option);
  if (parent) {
    TN_TRY(make_private_folder(parent));
  } else {
    parent = getenv("TMPDIR");
    parent = parent && *parent ? parent : P_tmpdir;
  }
  *out_folder = new_text("%s/.tenon-compare-XXXXXX", parent);
  if (!mkdtemp(*out_folder)) {
    return fail(TN_IO_ERROR, "cannot write in %s: %s", parent, strerror(errno));
  }
  c->case_folder = new_text("%s/case", *out_folder);
  c->spare_folder = new_text("%s/try", *out_folder);
  return TN_OK;
}

static tn_status run(const cli_args *args) {
  comparison c = {.args = args, .timeout = args_count(args, &timeout_option, DEFAULT_TIMEOUT)};
  char *work_folder = NULL;
  json_t *report = json_object();
  signals_defer(); // the folder holds the user's data
  tn_status status = make_work_folder(&c, &work_folder);
  if (status == TN_OK) {
    status = compare(&c, report);
    remove_folder(work_folder);
  }
  signals_resume();
  status =
      report_finish(args, status, report,
                    args_has(args, &verbose_option) ? print_comparison_in_full : print_comparison);
  if (status == TN_OK && c.culprit) {
    status = fail(TN_FAILED, "the plugin %s is at fault, in %s", text_at(c.culprit, "plugin"),
                  *text_at(c.culprit, "op") ? text_at(c.culprit, "op") : "planning");
  }
  json_decref(c.culprit);
  child_report_release(&c.walk);
  free(c.spare_folder);
  free(c.case_folder);
  free(work_folder);
  return status;
}

const cli_command compare_command = {.name = "compare",
                                     .operands = "MODEL.onnx",
                                     .summary = "finds the first kernel that makes a model wrong",
                                     .min_operands = 1,
                                     .max_operands = 1,
                                     .options = OPTIONS(&input_option, &case_folder_option,
                                                        &timeout_option, CALL_OPTIONS,
                                                        &verbose_option, &json_option),
                                     .run = run};
