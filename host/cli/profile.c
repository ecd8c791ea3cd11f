// Where a model's time goes, as members of the report of `run`.
#include "profile.h"

#include "report.h"

#include <string.h>

enum { SHOWN_NODES = 25 };

static const char *const kinds[] = {[TN_WORK_KERNEL] = "kernel",
                                    [TN_WORK_UPLOAD] = "upload",
                                    [TN_WORK_DOWNLOAD] = "download",
                                    [TN_WORK_COPY] = "copy"};

static tn_status time_runs(cli_model *model, uint32_t runs, double *out_ms) {
  *out_ms = 0;
  for (uint32_t i = 0; i < runs; i++) {
    double ms = 0;
    TN_TRY(tn_scope_begin(model->session->context));
    TN_TRY(model_time(model, &ms));
    TN_TRY(tn_scope_end(model->session->context));
    *out_ms += ms;
  }
  return TN_OK;
}

tn_status profile_runs(cli_model *model, uint32_t runs, tn_list **out_entries, double *out_ms) {
  TN_TRY(tn_profile_start(model->session->runtime));
  TN_TRY(time_runs(model, runs, out_ms)); // a failure ends the command, and the profile with it
  return tn_profile_stop(model->session->runtime, out_entries);
}

static json_t *entry_json(const tn_profile_entry *entry) {
  const bool is_kernel = entry->kind == TN_WORK_KERNEL;
  return json_pack(
      "{so si so so sf ss so so si sb sI sI sf sb}", "node", node_label(entry->name, entry->node),
      "index", entry->node, "op", json_text(is_kernel ? entry->op : kinds[entry->kind]), "backend",
      json_text(entry->backend), "ms", (double)entry->ns / 1e6, "kind", kinds[entry->kind],
      "plugin", json_text(is_kernel ? entry->plugin : ""), "part_of",
      json_text(is_kernel || *entry->part_of ? entry->part_of : entry->op), "nodes",
      is_kernel ? (int)entry->node_count : 0, "fallback", (entry->flags & TN_STEP_FALLBACK) != 0,
      "count", (json_int_t)entry->count, "bytes", (json_int_t)entry->bytes, "host_ms",
      (double)entry->host_ns / 1e6, "timestamps", (int)entry->has_timestamps);
}

// Transfers and copies are summed by themselves, so that no backend seems to have computed them.
static json_t *sum_up(const json_t *entries, bool by_op) {
  json_t *sums = json_object();
  for (size_t i = 0; i < json_array_size(entries); i++) {
    const json_t *entry = json_array_get(entries, i);
    const char *what = by_op ? "op" : "kind";
    json_t *key = json_format("%s\n%s", text_at(entry, what), text_at(entry, "backend"));
    json_t *sum = json_object_get(sums, json_string_value(key));
    if (!sum) {
      sum = json_pack("{ss ss}", what, text_at(entry, what), "backend", text_at(entry, "backend"));
      json_object_set_new(sums, json_string_value(key), sum);
    }
    json_decref(key);
    add_to_real(sum, "ms", number_at(entry, "ms"));
    add_to_integer(sum, "count", json_integer_value(json_object_get(entry, "count")));
    add_to_integer(sum, "bytes", json_integer_value(json_object_get(entry, "bytes")));
  }
  json_t *sorted = sorted_by(sums, "ms");
  json_decref(sums);
  return sorted;
}

tn_status add_profile(cli_model *model, json_t *report) {
  tn_list *list = NULL;
  double ms = 0;
  TN_TRY(profile_runs(model, 1, &list, &ms));
  json_t *entries = json_array();
  for (size_t i = 0; i < tn_list_count(list); i++) {
    json_array_append_new(entries, entry_json(tn_list_at(list, i)));
  }
  tn_list_release(list);
  json_object_set_new(report, "run_ms", json_real(ms));
  json_object_set_new(report, "profile", entries);
  json_object_set_new(report, "profile_by_op", sum_up(entries, true));
  json_object_set_new(report, "profile_by_backend", sum_up(entries, false));
  return TN_OK;
}

static json_t *row_note(const json_t *row) {
  if (number_at(row, "nodes") > 1) {
    return json_format("a region of %.0f nodes", number_at(row, "nodes"));
  }
  const bool is_kernel = strcmp(text_at(row, "kind"), "kernel") == 0;
  return *text_at(row, "part_of")
             ? json_format("%s %s", is_kernel ? "part of" : "for", text_at(row, "part_of"))
             : json_null();
}

static void print_times(const char *title, json_t *items, size_t most, double total,
                        const char *const *keys) {
  json_t *sorted = sorted_by(items, "ms");
  json_t *rows = json_array();
  for (size_t i = 0; i < json_array_size(sorted) && i < most; i++) {
    json_t *row = json_copy(json_array_get(sorted, i));
    const double ms = number_at(row, "ms");
    json_object_set_new(row, "note", row_note(row));
    json_object_set_new(row, "ms", json_rounded(ms));
    json_object_set_new(row, "share", json_format("%.1f%%", total > 0 ? 100 * ms / total : 0));
    if (number_at(row, "bytes") == 0) {
      json_object_del(row, "bytes");
    }
    json_array_append_new(rows, row);
  }
  print_table(title, rows, keys);
  if (json_array_size(sorted) > most) {
    printf("  and %zu more, which --json lists\n", json_array_size(sorted) - most);
  }
  json_decref(rows);
  json_decref(sorted);
}

void print_profile(const json_t *report) {
  json_t *entries = json_object_get(report, "profile");
  double total = 0;
  for (size_t i = 0; i < json_array_size(entries); i++) {
    total += number_at(json_array_get(entries, i), "ms");
  }
  print_times("\nTime by node", entries, SHOWN_NODES, total,
              COLUMNS("ms", "share", "op", "backend", "bytes", "node", "note"));
  print_times("\nTime by op", json_object_get(report, "profile_by_op"), SIZE_MAX, total,
              COLUMNS("ms", "share", "op", "backend", "count", "bytes"));
  print_times("\nTime by backend", json_object_get(report, "profile_by_backend"), SIZE_MAX, total,
              COLUMNS("ms", "share", "backend", "kind", "count", "bytes"));
  printf("\nThat is %.3f ms of work, in a warm run of %.3f ms.\n", total,
         number_at(report, "run_ms"));
}
