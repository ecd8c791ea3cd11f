// A worker's two runtimes, its verdicts, and the search for leaks that all trials share.
#include "trials/trial.h"
#include <stdarg.h>
#include <stdio.h>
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
  settings[0] = "memory.pool_limit=0";
  for (size_t i = 0; i < count; i++) {
    settings[i + 1] = s->options->settings[i];
  }
  tn_platform platform = memory_platform(&s->memory);
  platform.log = s->warns ? NULL : log_nothing;
  const tn_runtime_options options = {.size = sizeof options,
                                      .platform = &platform,
                                      .plugins = s->options->plugins,
                                      .settings = settings};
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
  s->touchable[0] = '\0';
}

void set_stage(session *s, const char *stage) {
  (void)snprintf(s->verdict->stage, sizeof s->verdict->stage, "%s", stage);
}

static void conclude(session *s, tn_check_outcome outcome, const char *format, va_list arguments) {
  text addition;
  (void)vsnprintf(addition.chars, sizeof addition.chars, format, arguments);
  text_add(&s->verdict->message, "%s", addition.chars);
  s->verdict->outcome = outcome;
}

bool fail(session *s, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  conclude(s, TN_CHECK_FAILED, format, arguments);
  va_end(arguments);
  return false;
}

bool skip(session *s, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  conclude(s, TN_CHECK_SKIPPED, format, arguments);
  va_end(arguments);
  return false;
}

bool succeeds(session *s, tn_status status) {
  return status == TN_OK || fail(s, "failed while %s: %s", s->verdict->stage, tn_last_error());
}

// Caches and pools grow too, but they stop. So a leak is what grows in every one of these rounds.
bool does_not_leak(session *s, bool (*step)(session *s, const void *data), const void *data,
                   const char *what) {
  static const int64_t rounds[] = {1, 2, 4, 8, 16, 32, 64, 64, 64};
  enum { SMALLEST_CHUNK = 24, HOST_ROUNDS = 7 }; // the host's count is exact, and malloc's is noisy
  bool through_host = true;
  bool through_malloc = true;
  memory_use each = {0};
  for (uint32_t round = 0; round < (through_host ? HOST_ROUNDS : COUNT(rounds)); round++) {
    const memory_use before = memory_in_use(&s->memory);
    for (int64_t i = 0; i < rounds[round]; i++) {
      if (!step(s, data)) {
        return false;
      }
    }
    const memory_use after = memory_in_use(&s->memory);
    each.host = (after.host - before.host) / rounds[round];
    each.malloc = (after.malloc - before.malloc) / rounds[round];
    through_host &= each.host > 0;
    through_malloc &= each.malloc >= SMALLEST_CHUNK;
    if (!through_host && !through_malloc) {
      return true;
    }
  }
  return fail(s, "leaks %lld bytes from %s each time %s",
              (long long)(through_host ? each.host : each.malloc),
              through_host ? "the host's allocator" : "malloc", what);
}

// Views and folded nodes have no kernel, so they belong to the plugin that defines their op.
static bool defines(session *s, const char *plugin, const char *op) {
  tn_list *ops = NULL;
  if (tn_list_ops(s->runtime, op, &ops) != TN_OK) {
    return false;
  }
  const bool same = strcmp(((const tn_op_info *)tn_list_at(ops, 0))->plugin, plugin) == 0;
  tn_list_release(ops);
  return same;
}

static bool is_subjects(session *s, const group *g, const tn_node_info *node) {
  if (g->summary.kind != TN_CHECK_FOLDER) {
    return node->placement == TN_PLACED_REGION && names(g->backend, node->backend);
  }
  if (node->placement == TN_PLACED_VIEW || node->placement == TN_PLACED_FOLDED) {
    return defines(s, g->plugin, node->op);
  }
  const bool any_plugin = !s->options->plugins || !s->options->plugins[0];
  return node->placement != TN_PLACED_UNUSED && names(g->backend, node->backend) &&
         (any_plugin || strcmp(node->plugin, g->plugin) == 0);
}

bool plan_uses_subject(session *s, const group *g, const tn_list *plan) {
  if (tn_list_count(plan) == 0 && defines(s, g->plugin, "Constant")) {
    return true; // the importer has turned its only node into a constant
  }
  for (size_t i = 0; i < tn_list_count(plan); i++) {
    if (is_subjects(s, g, tn_list_at(plan, i))) {
      return true;
    }
  }
  return skip(s, g->summary.kind == TN_CHECK_FOLDER ? "none of its own kernels serves it"
                                                    : "not claimed");
}
