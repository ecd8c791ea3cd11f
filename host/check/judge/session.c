// A worker's two runtimes: the one under test, and the one that gives the expected results.
#include "judge/judge.h"
#include <stdlib.h>
#include <string.h>

// A failing case says what matters; the warnings of thousands of cases would bury it.
static void log_nothing(void *data, uint32_t level, const char *message) {
  (void)data, (void)level, (void)message;
}

tn_status session_open(session *s) {
  if (s->runtime) {
    return TN_OK;
  }
  // Without the pool's rounding, a guard starts right where the scratch memory ends.
  size_t count = 0;
  while (s->options->settings && s->options->settings[count]) {
    count++;
  }
  const char **settings = worker_alloc((count + 2) * sizeof *settings);
  settings[0] = "memory.pool_bytes=0";
  for (size_t i = 0; i < count; i++) {
    settings[i + 1] = s->options->settings[i];
  }
  tn_platform platform = memory_platform(&s->memory);
  platform.log = s->warns || s->options->log ? s->options->log : log_nothing;
  const tn_runtime_options options = {.size = sizeof options,
                                      .platform = &platform,
                                      .plugins = s->options->plugins,
                                      .settings = settings,
                                      .isolated = s->options->isolated};
  const tn_status status = tn_runtime_create(&options, &s->runtime);
  free(settings);
  return status;
}

tn_status session_open_oracle(session *s) {
  if (s->oracle) {
    return TN_OK;
  }
  tn_list *plugins = NULL;
  TN_TRY(tn_list_plugins(s->runtime, &plugins));
  const char *paths[2] = {NULL};
  for (size_t i = 0; i < tn_list_count(plugins); i++) {
    const tn_plugin_info *plugin = tn_list_at(plugins, i);
    if (plugin->state == TN_PLUGIN_STATE_LOADED && strcmp(plugin->name, "reference") == 0) {
      paths[0] = plugin->path;
    }
  }
  const tn_runtime_options options = {
      .size = sizeof options, .flags = TN_RUNTIME_NO_DISCOVERY, .plugins = paths};
  const tn_status status =
      paths[0] ? tn_runtime_create(&options, &s->oracle)
               : tn_set_error(TN_NOT_FOUND, "there is no reference plugin to compare with");
  tn_list_release(plugins);
  return status;
}

void session_close(session *s) {
  tn_runtime_release(s->runtime);
  tn_runtime_release(s->oracle);
  s->runtime = NULL;
  s->oracle = NULL;
  s->equipped[0] = '\0';
}
