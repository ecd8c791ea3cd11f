// The sides of a benchmark: what the options choose, and what --against compares that with.
#include "bench/sides.h"

#include "print.h"

#include <fail.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const cli_option against_option = {
    "against", 0, OPTION_TEXT, "OTHER",
    "compares with this backend, or this build (FILE.so) of a plugin (repeatable)"};

tn_status side_blame(size_t side, tn_status status) {
  return side == 0 ? status : prefix_failure(status, "--against");
}

static bool names_a_file(const char *word) {
  const char *dot = strrchr(word, '.');
  return strchr(word, '/') || (dot && strcmp(dot, ".so") == 0);
}

// Adds the file to a list of the second side's, unless that side has a plugin of its name already.
static tn_status add_plugin(const char **files, const char *path, json_t *names) {
  tn_list *list = NULL;
  TN_TRY(tn_plugin_inspect(path, &list));
  const char *name = ((const tn_file_info *)tn_list_at(list, 0))->name;
  if (!json_object_get(names, name)) {
    json_object_set_new_nocheck(names, name, json_true());
    files[args_length(files)] = path;
  }
  tn_list_release(list);
  return TN_OK;
}

static tn_status choose_other(bench_sides *sides, const cli_args *args, json_t *names) {
  const char *const *others = args_all(args, &against_option);
  const char *const *plugins = args_all(args, &plugin_option);
  sides->other_plugins = allocate(args_length(others) + args_length(plugins) + 1, sizeof(char *));
  const char *const *isolated = args_all(args, &isolate_option);
  sides->other_isolated = allocate(args_length(isolated) + 1, sizeof(char *));
  sides->other_backend[0] = args_last(args, &backend_option);
  for (; *others; others++) {
    if (names_a_file(*others)) {
      TN_TRY(add_plugin(sides->other_plugins, *others, names));
    } else {
      sides->other_backend[0] = *others;
    }
  }
  for (; *isolated; isolated++) {
    TN_TRY(add_plugin(sides->other_isolated, *isolated, names));
  }
  for (; *plugins; plugins++) {
    TN_TRY(add_plugin(sides->other_plugins, *plugins, names));
  }
  return TN_OK;
}

static void replace_option(cli_args *args, const cli_option *option, const char **values) {
  for (size_t i = 0; args->command->options[i]; i++) {
    if (args->command->options[i] == option) {
      args->values[i] = values;
    }
  }
}

static tn_status open_other(const cli_session *session, bench_sides *sides) {
  json_t *names = json_object();
  const tn_status status = choose_other(sides, session->args, names);
  json_decref(names);
  TN_TRY(status);
  sides->other_args = *session->args;
  replace_option(&sides->other_args, &plugin_option, sides->other_plugins);
  replace_option(&sides->other_args, &isolate_option, sides->other_isolated);
  replace_option(&sides->other_args, &backend_option, sides->other_backend);
  sides->other = (cli_session){.args = &sides->other_args, .files = session->files};
  TN_TRY(session_begin(&sides->other));
  return session_start_backend(&sides->other);
}

// FNV-1a of its bytes, so that a copy counts as the same build.
static json_t *fingerprint(const char *path) {
  FILE *file = fopen(path, "re");
  if (!file) {
    return json_text(path);
  }
  uint64_t hash = 0xcbf29ce484222325U;
  for (int byte = getc_unlocked(file); byte != EOF; byte = getc_unlocked(file)) {
    hash = (hash ^ (uint64_t)byte) * 0x100000001b3U;
  }
  fclose(file);
  return json_format("%" PRIx64, hash);
}

static tn_status note_builds(const cli_session *session, json_t *builds) {
  tn_list *plugins = NULL;
  TN_TRY(tn_list_plugins(session->runtime, &plugins));
  for (size_t i = 0; i < tn_list_count(plugins); i++) {
    const tn_plugin_info *plugin = tn_list_at(plugins, i);
    if (plugin->state == TN_PLUGIN_STATE_LOADED) {
      json_object_set_new_nocheck(builds, plugin->name, fingerprint(plugin->path));
    }
  }
  tn_list_release(plugins);
  return TN_OK;
}

tn_status sides_open(const cli_session *session, bench_sides *sides) {
  *sides = (bench_sides){.sessions = {session, &sides->other}, .count = 1};
  TN_TRY(session_start_backend(session));
  if (!args_has(session->args, &against_option)) {
    return TN_OK;
  }
  sides->count = MAX_SIDES;
  TN_TRY(side_blame(1, open_other(session, sides)));
  for (size_t i = 0; i < MAX_SIDES; i++) {
    sides->builds[i] = json_object();
    TN_TRY(note_builds(sides->sessions[i], sides->builds[i]));
  }
  return TN_OK;
}

void sides_close(bench_sides *sides) {
  session_end(&sides->other);
  free(sides->other_plugins);
  free(sides->other_isolated);
  for (size_t i = 0; i < MAX_SIDES; i++) {
    json_decref(sides->builds[i]);
  }
}
