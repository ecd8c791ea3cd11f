// What the reference makes of a graph.
#include "compare/oracle.h"

#include <string.h>

#define REFERENCE "reference"

static tn_status open_runtime_apart(tn_runtime *tested, tn_runtime **out_runtime) {
  tn_list *plugins = NULL;
  TN_TRY(tn_list_plugins(tested, &plugins));
  const char *paths[2] = {NULL};
  for (size_t i = 0; i < tn_list_count(plugins); i++) {
    const tn_plugin_info *plugin = tn_list_at(plugins, i);
    if (plugin->state == TN_PLUGIN_STATE_LOADED && strcmp(plugin->name, REFERENCE) == 0) {
      paths[0] = plugin->path;
    }
  }
  const tn_runtime_options options = {.size = sizeof options,
                                      .flags = TN_RUNTIME_NO_DISCOVERY,
                                      .plugins = paths,
                                      .settings = (const char *const[]){"call.capture=", NULL}};
  const tn_status status = paths[0]
                               ? tn_runtime_create(&options, out_runtime)
                               : fail(TN_NOT_FOUND, "there is no reference plugin to compare with");
  tn_list_release(plugins);
  return status;
}

static tn_status open_context(tn_runtime *runtime, tn_context **out_context) {
  TN_TRY(tn_context_create(runtime, out_context));
  TN_TRY(tn_context_set_fallback(*out_context, 0));
  return tn_context_set_backend(*out_context, REFERENCE);
}

tn_status oracle_open(oracle *o, const cli_session *session) {
  tn_runtime *apart = NULL;
  TN_TRY(open_runtime_apart(session->runtime, &apart));
  TN_TRY(open_context(apart, &o->apart));
  return open_context(session->runtime, &o->beside);
}

typedef struct op_facts {
  bool is_standard, is_view;
} op_facts;

static op_facts look_up(tn_runtime *runtime, const char *op) {
  tn_list *list = NULL;
  op_facts facts = {0};
  if (tn_list_ops(runtime, op, &list) == TN_OK) {
    const tn_op_info *info = tn_list_at(list, 0);
    facts = (op_facts){strcmp(info->plugin, REFERENCE) == 0, info->schema->flags & TN_OP_VIEW};
  }
  tn_list_release(list);
  return facts;
}

bool is_view_op(tn_runtime *runtime, const char *op) {
  return look_up(runtime, op).is_view;
}

static bool has_only_standard_ops(tn_runtime *runtime, const tn_graph *graph) {
  tn_list *nodes = NULL;
  bool is_standard = !graph || tn_graph_list_nodes(graph, &nodes) == TN_OK;
  for (size_t i = 0; is_standard && i < tn_list_count(nodes); i++) {
    const tn_graph_node *node = tn_list_at(nodes, i);
    is_standard = node->control ? has_only_standard_ops(runtime, node->control->body) &&
                                      has_only_standard_ops(runtime, node->control->else_body)
                                : look_up(runtime, node->op).is_standard;
  }
  tn_list_release(nodes);
  return is_standard;
}

tn_context *oracle_for(const oracle *o, const tn_graph *graph) {
  return has_only_standard_ops(tn_context_runtime(o->beside), graph) ? o->apart : o->beside;
}

tn_status oracle_evaluate(const oracle *o, struct source_graph *source, bool with_constants,
                          struct excerpt *excerpt) {
  TN_TRY(excerpt_open(excerpt, source->runtime == tn_context_runtime(o->apart)
                                   ? o->apart
                                   : oracle_for(o, source->graph)));
  bool *is_wanted = ARENA_NEW(&excerpt->arena, bool, source->value_count);
  TN_TRY(arena_status(&excerpt->arena));
  for (size_t i = 0; i < source->value_count; i++) {
    is_wanted[i] = !source->values[i] && (with_constants || !source->is_constant[i]);
  }
  tn_tensor **results = NULL;
  TN_TRY(excerpt_add_cut(excerpt, source, NULL, is_wanted));
  TN_TRY(excerpt_run(excerpt, &results));
  for (size_t i = 0; i < source->value_count; i++) {
    if (is_wanted[i]) {
      source->values[i] = *results++;
    }
  }
  return TN_OK;
}
