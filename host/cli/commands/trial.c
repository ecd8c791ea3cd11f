// tenon trial: judges a plugin on one model against what is in service, as a gate.
//
// It is an application like any other, which runs the model whenever the trial's worker is free.
// The candidate is never loaded here.
#include "clock.h"
#include "model.h"
#include "progress.h"
#include "report.h"

#include <fail.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_PATIENCE = 90, POLL_MS = 2 };

static const cli_option samples_option = {"samples", 0, OPTION_COUNT, "N",
                                          "requires this many runs to agree (default 16)"};
static const cli_option tolerance_option = {
    "tolerance", 0, OPTION_NUMBER, "X",
    "allows this fraction of an output's largest value (default: as check does)"};
static const cli_option speedup_option = {
    "speedup", 0, OPTION_NUMBER, "X", "requires it to be this many times as fast (default 0.95)"};
static const cli_option timeout_option = {"timeout", 0, OPTION_COUNT, "SECONDS",
                                          "takes a run that lasts longer to hang (default 10)"};
static const cli_option patience_option = {"patience", 0, OPTION_COUNT, "SECONDS",
                                           "gives up if there is no verdict by then (default 90)"};
static const cli_option case_folder_option = {"output-folder", 'o', OPTION_TEXT, "DIR",
                                              "writes a rejection's case there (default: TMPDIR)"};

struct gate {
  cli_model *model;
  uint64_t id;
  tn_list *list;
  const tn_trial_info *info;
  char *failure; // of the model without the candidate, or null
};

static tn_status look(struct gate *gate) {
  tn_list_release(gate->list);
  gate->list = NULL;
  TN_TRY(tn_list_trials(gate->model->session->runtime, gate->id, &gate->list));
  gate->info = tn_list_at(gate->list, 0);
  return TN_OK;
}

static void show_progress(const tn_trial_info *info) {
  if (info->agreed == 0) {
    progress_show("judging the first run");
  } else {
    progress_show("%llu runs agree, at %.2f times the speed", (unsigned long long)info->agreed,
                  info->speedup);
  }
}

// The model may need an op that only the candidate has, so its failure is kept for later.
static tn_status feed(struct gate *gate) {
  tn_context *context = gate->model->session->context;
  TN_TRY(tn_scope_begin(context));
  if (model_run(gate->model) != TN_OK || tn_context_wait(context) != TN_OK) {
    gate->failure = new_text("%s", tn_last_error());
  }
  return tn_scope_end(context);
}

// Every run is the same, so one that has not reached the candidate stands for all.
static bool is_hopeless(const struct gate *gate) {
  const tn_trial_info *info = gate->info;
  return gate->failure || (info->agreed == 0 && info->unreached + info->left_out != 0);
}

static tn_status follow(struct gate *gate) {
  const cli_session *session = gate->model->session;
  const double deadline =
      now_ms() + 1000.0 * args_count(session->args, &patience_option, DEFAULT_PATIENCE);
  for (;;) {
    (void)tn_trial_wait(session->runtime, gate->id, POLL_MS);
    TN_TRY(look(gate));
    if (gate->info->state != TN_TRIAL_WAITING) {
      return TN_OK;
    }
    show_progress(gate->info);
    if (gate->info->is_busy) {
      continue;
    }
    if (is_hopeless(gate) || now_ms() > deadline) {
      return TN_OK;
    }
    TN_TRY(feed(gate));
  }
}

static bool is_incumbent(const char *path, const tn_trial_info *info) {
  tn_list *list = NULL;
  const tn_file_info *file = tn_plugin_inspect(path, &list) == TN_OK ? tn_list_at(list, 0) : NULL;
  const bool has_its_name = file && strcmp(file->name, info->plugin) == 0;
  tn_list_release(list);
  return has_its_name;
}

static json_t *repeat_command(const cli_args *args, const tn_trial_info *info) {
  if (!*info->case_folder || info->state == TN_TRIAL_SLOWER) {
    return json_text("");
  }
  const cli_option *const kept[] = {&plugin_option, &isolate_option, &backend_option, &flag_option,
                                    &threads_option};
  char *command = with_option(new_text("tenon check"), "plugin", info->path);
  for (size_t i = 0; i < COUNT(kept); i++) {
    for (const char *const *value = args_all(args, kept[i]); *value; value++) {
      const bool is_plugin = kept[i] == &plugin_option || kept[i] == &isolate_option;
      if (!is_plugin || !is_incumbent(*value, info)) {
        command = with_option(command, kept[i]->name, *value);
      }
    }
  }
  command = with_option(command, "onnx", info->case_folder);
  json_t *text = json_text(command);
  free(command);
  return text;
}

static void print_verdict(const json_t *report) {
  print_members(report, COLUMNS("plugin", "verdict", "reason", "case", "repeat"));
}

static tn_status deliver(const struct gate *gate) {
  const cli_args *args = gate->model->session->args;
  const tn_trial_info *info = gate->info;
  const bool has_passed = info->state == TN_TRIAL_PASSED;
  if (info->state == TN_TRIAL_REFUSED) {
    return fail(TN_BAD_PLUGIN, "%s", info->reason);
  }
  if (gate->failure && info->state == TN_TRIAL_WAITING) {
    return fail(TN_FAILED, "the model fails without the candidate: %s; and %s", gate->failure,
                info->reason);
  }
  json_t *report =
      json_pack("{so ss so sI sf so so}", "plugin", json_text(info->plugin), "verdict",
                has_passed ? "promoted" : info->verdict, "reason", json_text(info->reason),
                "samples", (json_int_t)info->agreed, "speedup", info->speedup, "case",
                json_text(info->case_folder), "repeat", repeat_command(args, info));
  TN_TRY(report_finish(args, TN_OK, report, print_verdict));
  return has_passed ? TN_OK : fail(TN_FAILED, "%s", "");
}

static tn_status hold_trial(cli_model *model) {
  const cli_args *args = model->session->args;
  const uint32_t timeout = args_count(args, &timeout_option, 0);
  const tn_trial_policy policy = {.size = sizeof policy,
                                  .flags = TN_TRIAL_MANUAL,
                                  .sample_rate = 1,
                                  .tolerance = args_number(args, &tolerance_option),
                                  .speedup = args_number(args, &speedup_option),
                                  .samples = args_count(args, &samples_option, 0),
                                  .timeout_ms =
                                      timeout < UINT32_MAX / 1000 ? 1000 * timeout : UINT32_MAX,
                                  .sample_bytes = UINT64_MAX,
                                  .case_folder = args_last(args, &case_folder_option)};
  struct gate gate = {.model = model};
  TN_TRY(model_bind_inputs(model));
  TN_TRY(model_require_inputs(model));
  TN_TRY(tn_trial_start(model->session->runtime, args->operands[0], &policy, &gate.id));
  tn_status status = follow(&gate);
  progress_clear();
  status = status == TN_OK ? deliver(&gate) : status;
  tn_list_release(gate.list);
  free(gate.failure);
  return status;
}

static tn_status load_and_try(const cli_session *session) {
  cli_model model = {0};
  TN_TRY(session_start_backend(session));
  tn_status status =
      model_open(&model, session, session->args->operands[1], TN_ONNX_ALLOW_MISSING_OPS);
  status = status == TN_OK ? hold_trial(&model) : status;
  model_close(&model);
  return status;
}

static tn_status run(const cli_args *args) {
  return session_run(args, load_and_try);
}

const cli_command trial_command = {.name = "trial",
                                   .operands = "PLUGIN.so MODEL.onnx",
                                   .summary = "judges whether a plugin may take over a model",
                                   .min_operands = 2,
                                   .max_operands = 2,
                                   .options =
                                       OPTIONS(&input_option, &samples_option, &tolerance_option,
                                               &speedup_option, &timeout_option, &patience_option,
                                               &case_folder_option, CALL_OPTIONS, &json_option),
                                   .run = run};
