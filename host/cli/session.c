// The runtime and the context that a command works with, set up from the common options.
#include "session.h"

#include "generated.h"
#include "inventory.h"
#include "report.h"

#include <stdlib.h>
#include <string.h>
#include <tenon/onnx.h>

#define PROBE_FLAG "loader.probe"
#define PROBE_VARIABLE "TENON_LOADER_PROBE"

const cli_option backend_option = {"backend", 0, OPTION_TEXT, "NAME",
                                   "uses this backend; NAME:N picks a device"};
const cli_option plugin_option = {"plugin", 0, OPTION_TEXT, "FILE",
                                  "loads this plugin first (repeatable)"};
const cli_option isolate_option = {"isolate", 0, OPTION_TEXT, "FILE",
                                   "loads this plugin first, in a worker process (repeatable)"};
const cli_option flag_option = {"flag", 0, OPTION_PAIR, "NAME=VALUE",
                                "sets one of the flags that 'tenon list' shows (repeatable)"};
const cli_option log_option = {"log", 0, OPTION_TEXT, "LEVEL",
                               "shows messages from this level up: debug, info, warning or error"};
const cli_option threads_option = {"threads", 0, OPTION_COUNT, "N", "uses this many threads"};
const cli_option no_fallback_option = {"no-fallback", 0, OPTION_SWITCH, NULL,
                                       "fails rather than use another backend's kernel"};

static const char *const log_levels[] = {[TN_LOG_DEBUG] = "debug",
                                         [TN_LOG_INFO] = "info",
                                         [TN_LOG_WARNING] = "warning",
                                         [TN_LOG_ERROR] = "error"};
static uint32_t lowest_level = TN_LOG_WARNING;

static void log_plainly(void *data, uint32_t level, const char *message) {
  (void)data;
  if (level >= lowest_level) {
    print_line(stderr, "tenon: %s: %s", log_levels[level < TN_LOG_ERROR ? level : TN_LOG_ERROR],
               message);
  }
}

tn_status session_platform(const cli_args *args, const tn_platform **out_platform) {
  static const tn_platform platform = {.size = sizeof platform, .log = log_plainly};
  const char *wanted = args_last(args, &log_option);
  *out_platform = &platform;
  if (!wanted) {
    return TN_OK;
  }
  for (lowest_level = 0; lowest_level <= TN_LOG_ERROR; lowest_level++) {
    if (strcmp(wanted, log_levels[lowest_level]) == 0) {
      return TN_OK;
    }
  }
  return tn_set_error(TN_INVALID_ARGUMENT, "--log takes debug, info, warning or error, not '%s'",
                      wanted);
}

const char **session_settings(const cli_args *args) {
  const char *const *flags = args_all(args, &flag_option);
  const char *variable = getenv(PROBE_VARIABLE);
  bool has_probe = variable && *variable;
  size_t count = 0;
  for (; flags[count]; count++) {
    has_probe |= strncmp(flags[count], PROBE_FLAG "=", strlen(PROBE_FLAG "=")) == 0;
  }
  const char **settings = allocate(count + 2, sizeof *settings);
  memcpy(settings, flags, count * sizeof *settings);
  settings[count] = has_probe ? NULL : PROBE_FLAG "=true";
  return settings;
}

const char **session_plugin_files(const cli_args *args) {
  const char *const *const lists[] = {args_all(args, &isolate_option),
                                      args_all(args, &plugin_option)};
  const char **files = allocate(args_length(lists[0]) + args_length(lists[1]) + 1, sizeof *files);
  const char **next = files;
  for (size_t i = 0; i < COUNT(lists); i++) {
    for (const char *const *file = lists[i]; *file; file++) {
      *next++ = *file;
    }
  }
  return files;
}

tn_status session_begin(cli_session *session) {
  const tn_platform *platform = NULL;
  TN_TRY(session_platform(session->args, &platform));
  const char **settings = session_settings(session->args);
  const tn_runtime_options options = {.size = sizeof options,
                                      .platform = platform,
                                      .plugins = args_all(session->args, &plugin_option),
                                      .settings = settings,
                                      .isolated = args_all(session->args, &isolate_option)};
  const tn_status status = tn_runtime_create(&options, &session->runtime);
  free(settings);
  TN_TRY(status);
  TN_TRY(tn_context_create(session->runtime, &session->context));
  TN_TRY(tn_context_set_threads(session->context, args_count(session->args, &threads_option, 0)));
  if (args_has(session->args, &no_fallback_option)) {
    TN_TRY(tn_context_set_fallback(session->context, 0));
  }
  return tn_scope_begin(session->context);
}

void session_end(cli_session *session) {
  tn_context_release(session->context);
  tn_runtime_release(session->runtime);
}

tn_status session_run(const cli_args *args, tn_status (*work)(const cli_session *session)) {
  used_files files = {0};
  cli_session session = {.args = args, .files = &files};
  tn_status status = session_begin(&session);
  status = status == TN_OK ? work(&session) : status;
  if (status != TN_OK) {
    print_error();
  }
  session_end(&session);
  used_files_release(&files);
  return status;
}

// A plugin that is refused without a word would look like a slow or a missing backend.
static size_t count_loaded_and_warn(const json_t *plugins) {
  size_t loaded = 0;
  for (size_t i = 0; i < json_array_size(plugins); i++) {
    const json_t *plugin = json_array_get(plugins, i);
    loaded += strcmp(text_at(plugin, "state"), "loaded") == 0;
    if (strcmp(text_at(plugin, "state"), "refused") == 0) {
      print_line(stderr, "tenon: warning: refused %s: %s", text_at(plugin, "path"),
                 text_at(plugin, "reason"));
    }
  }
  return loaded;
}

static tn_status require_plugins(const json_t *report) {
  if (count_loaded_and_warn(json_object_get(report, "plugins")) > 0) {
    return TN_OK;
  }
  char *places = describe_search(json_object_get(report, "folders"));
  tn_set_error(TN_NOT_FOUND, "no plugin is loaded; %s", places);
  free(places);
  return TN_NOT_FOUND;
}

static tn_status note_plugin_files(const cli_session *session) {
  tn_list *plugins = NULL;
  TN_TRY(tn_list_plugins(session->runtime, &plugins));
  for (size_t i = 0; i < tn_list_count(plugins); i++) {
    const tn_plugin_info *plugin = tn_list_at(plugins, i);
    used_files_add(session->files, "a plugin", plugin->path);
  }
  tn_list_release(plugins);
  return TN_OK;
}

tn_status session_start_backend(const cli_session *session) {
  TN_TRY(note_plugin_files(session));
  json_t *report = json_object();
  tn_status status = add_plugins(session->runtime, report);
  status = status == TN_OK ? require_plugins(report) : status;
  json_decref(report);
  TN_TRY(status);
  TN_TRY(tn_context_set_backend(session->context, args_last(session->args, &backend_option)));
  const char *backend = NULL;
  return tn_context_get_backend(session->context, &backend);
}

static void note_data_file(void *files, const char *path) {
  used_files_add(files, "external data", path);
}

tn_onnx_options session_onnx_options(const cli_session *session) {
  return (tn_onnx_options){
      .size = sizeof(tn_onnx_options), .on_data_file = note_data_file, .data = session->files};
}

tn_status session_read_tensor(const cli_session *session, const char *path,
                              tn_tensor **out_tensor) {
  if (is_generated(path)) {
    return generate_tensor(session->context, path, out_tensor);
  }
  used_files_add(session->files, "an input", path);
  const tn_onnx_options options = session_onnx_options(session);
  return tn_onnx_read_tensor_with(session->context, path, &options, out_tensor);
}
