// tenon list: the plugins, backends, ops, kernels and flags.
#include "inventory.h"
#include "report.h"
#include "session.h"

#include <string.h>

// Names the kernel's backend, and its plugin too if that is another.
static json_t *kernel_label(const json_t *kernel) {
  const char *backend = text_at(kernel, "backend");
  const char *plugin = text_at(kernel, "plugin");
  return strcmp(backend, plugin) == 0 ? json_string(backend)
                                      : json_format("%s (from %s)", backend, plugin);
}

static const char *kind_of(const json_t *op) {
  static const char *const kinds[] = {"view", "core", "decomposes"};
  for (size_t i = 0; i < COUNT(kinds); i++) {
    if (json_is_true(json_object_get(op, kinds[i]))) {
      return kinds[i];
    }
  }
  return "";
}

static void print_ops(const json_t *ops, const json_t *kernels) {
  json_t *rows = json_deep_copy(ops);
  json_t *labels_by_op = json_object();
  for (size_t i = 0; i < json_array_size(rows); i++) {
    json_t *row = json_array_get(rows, i);
    json_t *labels = json_is_true(json_object_get(row, "view"))
                         ? json_pack("[s]", "none needed: a view")
                         : json_array();
    json_object_set(labels_by_op, text_at(row, "name"), labels);
    json_object_set_new(row, "kernels", labels);
    json_object_set_new(row, "kind", json_string(kind_of(row)));
  }
  for (size_t i = 0; i < json_array_size(kernels); i++) {
    const json_t *kernel = json_array_get(kernels, i);
    json_t *labels = json_object_get(labels_by_op, text_at(kernel, "op"));
    json_t *label = kernel_label(kernel);
    if (!json_is_true(json_object_get(kernel, "dormant")) &&
        !json_equal(label, json_array_get(labels, json_array_size(labels) - 1))) {
      json_array_append(labels, label);
    }
    json_decref(label);
  }
  print_table("\nOps", rows, COLUMNS("name", "plugin", "kind", "kernels"));
  json_decref(labels_by_op);
  json_decref(rows);
}

// Prints the kernels whose member `key` has something to say, if there are any.
static void print_kernels_with(const char *title, const json_t *kernels, const char *key) {
  json_t *rows = json_array();
  for (size_t i = 0; i < json_array_size(kernels); i++) {
    if (*text_at(json_array_get(kernels, i), key)) {
      json_array_append(rows, json_array_get(kernels, i));
    }
  }
  if (json_array_size(rows) > 0) {
    print_table(title, rows, COLUMNS("op", "backend", "plugin", key));
  }
  json_decref(rows);
}

static void print_plugins(const json_t *plugins) {
  json_t *rows = json_deep_copy(plugins);
  for (size_t i = 0; i < json_array_size(rows); i++) {
    if (json_is_true(json_object_get(json_array_get(rows, i), "stands_by"))) {
      json_object_set_new(json_array_get(rows, i), "state", json_string("stands by"));
    } else if (json_is_true(json_object_get(json_array_get(rows, i), "isolated"))) {
      json_object_set_new(json_array_get(rows, i), "state", json_string("isolated"));
    }
  }
  print_table("Plugins", rows, COLUMNS("name", "version", "state", "path", "reason"));
  json_decref(rows);
}

static void print_inventory(const json_t *report) {
  const json_t *kernels = json_object_get(report, "kernels");
  print_plugins(json_object_get(report, "plugins"));
  print_table("\nLooked in", json_object_get(report, "folders"),
              COLUMNS("origin", "path", "problem"));
  print_table("\nBackends", json_object_get(report, "backends"),
              COLUMNS("name", "available", "priority", "extends", "description", "reason"));
  print_ops(json_object_get(report, "ops"), kernels);
  print_kernels_with("\nDormant kernels", kernels, "reason");
  print_kernels_with("\nOutdated kernels", kernels, "outdated");
  print_table("\nFlags", json_object_get(report, "flags"),
              COLUMNS("name", "value", "origin", "doc"));
}

static tn_status gather(const cli_session *session, json_t *report) {
  TN_TRY(add_plugins(session->runtime, report));
  TN_TRY(add_backends(session->runtime, report));
  TN_TRY(add_kernels(session->runtime, args_last(session->args, &backend_option), report));
  return add_flags(session->runtime, report);
}

static tn_status list(const cli_session *session) {
  json_t *report = json_object();
  return report_finish(session->args, gather(session, report), report, print_inventory);
}

static tn_status run(const cli_args *args) {
  return session_run(args, list);
}

const cli_command list_command = {.name = "list",
                                  .operands = "",
                                  .summary = "lists the plugins, backends, ops, kernels and flags",
                                  .options =
                                      OPTIONS(&backend_option, RUNTIME_OPTIONS, &json_option),
                                  .run = run};
