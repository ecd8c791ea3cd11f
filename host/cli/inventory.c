// What a runtime has, as members of a JSON report.
#include "inventory.h"

#include "report.h"

// Sets the member `key` to an array of the list's items, and releases the list.
static void add_items(json_t *report, const char *key, tn_list *list,
                      json_t *(*convert)(const void *item)) {
  json_t *items = json_array();
  for (size_t i = 0; i < tn_list_count(list); i++) {
    json_array_append_new(items, convert(tn_list_at(list, i)));
  }
  json_object_set_new(report, key, items);
  tn_list_release(list);
}

static json_t *folder_json(const void *item) {
  const tn_folder_info *folder = item;
  return json_pack("{so so so}", "path", json_text(folder->path), "origin",
                   json_text(folder->origin), "problem", json_text(folder->problem));
}

static json_t *plugin_json(const void *item) {
  static const char *const states[] = {[TN_PLUGIN_STATE_LOADED] = "loaded",
                                       [TN_PLUGIN_STATE_REFUSED] = "refused",
                                       [TN_PLUGIN_STATE_SHADOWED] = "shadowed",
                                       [TN_PLUGIN_STATE_RETIRING] = "retiring"};
  const tn_plugin_info *plugin = item;
  // A file that is merely shadowed was never loaded.
  const bool stands_by = plugin->state == TN_PLUGIN_STATE_SHADOWED && plugin->generation != 0;
  return json_pack("{so so so so so sb sb}", "name", json_text(plugin->name), "version",
                   json_text(plugin->version), "path", json_text(plugin->path), "state",
                   json_text(plugin->state < COUNT(states) ? states[plugin->state] : NULL),
                   "reason", json_text(plugin->reason), "stands_by", stands_by, "isolated",
                   plugin->is_isolated);
}

tn_status add_plugins(tn_runtime *runtime, json_t *report) {
  tn_list *list = NULL;
  TN_TRY(tn_list_folders(runtime, &list));
  add_items(report, "folders", list, folder_json);
  TN_TRY(tn_list_plugins(runtime, &list));
  add_items(report, "plugins", list, plugin_json);
  return TN_OK;
}

char *describe_search(const json_t *folders) {
  json_t *places = json_array();
  for (size_t i = 0; i < json_array_size(folders); i++) {
    const json_t *folder = json_array_get(folders, i);
    const char *problem = text_at(folder, "problem");
    json_array_append_new(places, json_format("%s%s (%s%s%s)", i ? "" : "looked in ",
                                              text_at(folder, "path"), text_at(folder, "origin"),
                                              *problem ? ": " : "", problem));
  }
  json_array_append_new(places,
                        json_string("and TENON_PLUGIN_PATH or --plugin can name other places"));
  char *text = cell_text(places);
  json_decref(places);
  return text;
}

static json_t *backend_json(tn_runtime *runtime, const tn_backend_info *backend) {
  const bool is_available = tn_backend_start(runtime, backend->name) == TN_OK;
  const char *failure = *backend->reason ? backend->reason : tn_last_error();
  json_t *reason = json_text(is_available ? "" : failure);
  return json_pack("{so sb so so si so so so}", "name", json_text(backend->name), "available",
                   is_available, "reason", reason, "plugin", json_text(backend->plugin), "priority",
                   backend->priority, "extends", json_text(backend->extends), "doc",
                   json_text(backend->doc), "description", json_text(backend->description));
}

tn_status add_backends(tn_runtime *runtime, json_t *report) {
  tn_list *list = NULL;
  TN_TRY(tn_list_backends(runtime, &list));
  for (size_t i = 0; i < tn_list_count(list); i++) {
    tn_backend_start(runtime, ((const tn_backend_info *)tn_list_at(list, i))->name);
  }
  tn_list_release(list);
  // Starting has filled in the descriptions and the reasons.
  TN_TRY(tn_list_backends(runtime, &list));
  json_t *backends = json_array();
  for (size_t i = 0; i < tn_list_count(list); i++) {
    json_array_append_new(backends, backend_json(runtime, tn_list_at(list, i)));
  }
  json_object_set_new(report, "backends", backends);
  tn_list_release(list);
  return TN_OK;
}

static json_t *op_json(const void *item) {
  const tn_op_info *op = item;
  return json_pack("{so so sb sb sb so}", "name", json_text(op->schema->name), "plugin",
                   json_text(op->plugin), "view", (op->schema->flags & TN_OP_VIEW) != 0, "core",
                   (op->schema->traits & TN_OP_TRAIT_CORE) != 0, "decomposes",
                   (op->flags & TN_OP_INFO_DECOMPOSES) != 0, "doc", json_text(op->schema->doc));
}

static json_t *kernel_json(const void *item) {
  const tn_kernel_info *kernel = item;
  json_t *types = json_array();
  if (kernel->types) {
    for (const tn_dtype *type = kernel->types; *type; type++) {
      json_array_append_new(types, json_string(tn_dtype_name(*type)));
    }
  }
  return json_pack("{so so so so si so sb so so}", "op", json_text(kernel->op), "backend",
                   json_text(kernel->backend), "plugin", json_text(kernel->plugin), "name",
                   json_text(kernel->name), "priority", kernel->priority, "dtypes", types,
                   "dormant", *kernel->dormant != 0, "reason", json_text(kernel->dormant),
                   "outdated", json_text(kernel->outdated));
}

tn_status add_kernels(tn_runtime *runtime, const char *backend, json_t *report) {
  tn_list *list = NULL;
  TN_TRY(tn_list_ops(runtime, NULL, &list));
  add_items(report, "ops", list, op_json);
  TN_TRY(tn_list_kernels(runtime, backend, &list));
  add_items(report, "kernels", list, kernel_json);
  return TN_OK;
}

static json_t *flag_json(const void *item) {
  static const char *const types[] = {
      [TN_FLAG_BOOL] = "bool", [TN_FLAG_INT] = "int", [TN_FLAG_STRING] = "string"};
  const tn_flag_info *flag = item;
  return json_pack("{so so so so so so}", "name", json_text(flag->name), "type",
                   json_text(flag->type < COUNT(types) ? types[flag->type] : NULL), "value",
                   json_text(flag->value), "origin", json_text(flag->origin), "variable",
                   json_text(flag->variable), "doc", json_text(flag->doc));
}

tn_status add_flags(tn_runtime *runtime, json_t *report) {
  tn_list *list = NULL;
  TN_TRY(tn_list_flags(runtime, &list));
  add_items(report, "flags", list, flag_json);
  return TN_OK;
}
